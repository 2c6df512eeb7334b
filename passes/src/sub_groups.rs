//! Where the loops of a kernel that uses sub-groups must wait.
//!
//! A loop with a function of the active work-items has an [`Event::Reconverge`] at its head, so
//! that those of a sub-group are always in the same iteration.

use std::collections::{BTreeMap, BTreeSet};

use clstep_ir::{Block, FuncId, Function, Inst, Module, Op, Query, Team};

use crate::Event;

#[derive(Default)]
pub struct SubGroupFlow {
    /// The functions that reach a collective of the active work-items.
    non_uniform: BTreeSet<FuncId>,
    /// Whether the kernel asks about sub-groups at all.
    pub is_used: bool,
}

impl SubGroupFlow {
    /// `functions` are all those of the kernel, callees first.
    pub fn new(module: &Module, functions: &[FuncId]) -> SubGroupFlow {
        let mut flow = SubGroupFlow::default();
        let mut insts = (functions.iter()).flat_map(|&id| module.functions[id].insts());
        flow.is_used = insts.any(uses_sub_groups);
        if !flow.is_used {
            return flow;
        }
        for &id in functions {
            let function = &module.functions[id];
            if function.insts().any(|inst| flow.is_non_uniform(inst)) {
                flow.non_uniform.insert(id);
            }
        }
        flow
    }

    /// The wait with which each head of a loop starts, if it has one.
    pub fn loop_waits(&self, id: FuncId, function: &Function) -> BTreeMap<Block, Event> {
        if !self.non_uniform.contains(&id) {
            return BTreeMap::new();
        }
        let (mut loops, mut non_uniform) = (BTreeMap::new(), BTreeSet::new());
        for (block, data) in &function.blocks {
            let backward = data.end.edges().filter(|edge| edge.block <= block);
            loops.extend(backward.map(|edge| (edge.block, block)));
            if data.insts.iter().any(|inst| self.is_non_uniform(inst)) {
                non_uniform.insert(block);
            }
        }
        let wait = |(head, last)| {
            non_uniform.range(head..=last).next()?;
            Some((head, Event::Reconverge { last }))
        };
        loops.into_iter().filter_map(wait).collect()
    }

    fn is_non_uniform(&self, inst: &Inst) -> bool {
        match inst.op {
            Op::Barrier(team) | Op::Collective { team, .. } => team == Team::Active,
            Op::Call(callee) => self.non_uniform.contains(&callee),
            _ => false,
        }
    }
}

fn uses_sub_groups(inst: &Inst) -> bool {
    match inst.op {
        Op::Barrier(team) | Op::Collective { team, .. } => team != Team::WorkGroup,
        _ => inst.op == Op::WorkItem(Query::MaxSubGroupSize),
    }
}
