//! Where the loops of a kernel that uses sub-groups must wait.
//!
//! - A loop with a function of the active work-items has an [`Event::Reconverge`] at its head, so
//!   that those of a sub-group are always in the same iteration.
//! - Any other loop that may spin on memory has an [`Event::Yield`] there, so that sub-groups make
//!   progress independently. A kernel that never asks about sub-groups cannot rely on that.

use std::collections::{BTreeMap, BTreeSet};

use clstep_ir::{Block, FuncId, Function, Inst, Module, Op, Query, Team, Value};
use cranelift_entity::SecondaryMap;

use crate::Event;

#[derive(Default)]
pub struct SubGroupFlow {
    /// The functions that reach a collective of the active work-items.
    non_uniform: BTreeSet<FuncId>,
    /// The functions that may read what another sub-group is changing.
    polling: BTreeSet<FuncId>,
}

impl SubGroupFlow {
    /// `functions` are all those of the kernel, callees first.
    pub fn new(module: &Module, functions: &[FuncId]) -> SubGroupFlow {
        let mut flow = SubGroupFlow::default();
        let mut insts = (functions.iter()).flat_map(|&id| module.functions[id].insts());
        if !insts.any(uses_sub_groups) {
            return flow;
        }
        for &id in functions {
            let function = &module.functions[id];
            if function.insts().any(|inst| flow.is_non_uniform(inst)) {
                flow.non_uniform.insert(id);
            }
            let is_used = used_values(function);
            if function.insts().any(|inst| flow.polls(inst, &is_used)) {
                flow.polling.insert(id);
            }
        }
        flow
    }

    /// The runtime tells which work-items are behind by the places of their calls, so the calls
    /// that lead to a collective of the active work-items must stay calls.
    pub fn may_inline(&self, callee: FuncId) -> bool {
        !self.non_uniform.contains(&callee)
    }

    /// The wait with which each head of a loop starts, if it has one.
    pub fn loop_waits(&self, id: FuncId, function: &Function) -> BTreeMap<Block, Event> {
        if !self.non_uniform.contains(&id) && !self.polling.contains(&id) {
            return BTreeMap::new();
        }
        let is_used = used_values(function);
        let mut loops = BTreeMap::new();
        let (mut non_uniform, mut polling) = (BTreeSet::new(), BTreeSet::new());
        for (block, data) in &function.blocks {
            let backward = data.end.edges().filter(|edge| edge.block <= block);
            loops.extend(backward.map(|edge| (edge.block, block)));
            if data.insts.iter().any(|inst| self.is_non_uniform(inst)) {
                non_uniform.insert(block);
            }
            if data.insts.iter().any(|inst| self.polls(inst, &is_used)) {
                polling.insert(block);
            }
        }
        let wait = |(head, last)| {
            let holds = |blocks: &BTreeSet<Block>| blocks.range(head..=last).next().is_some();
            match holds(&non_uniform) {
                true => Some((head, Event::Reconverge { last })),
                false => holds(&polling).then_some((head, Event::Yield)),
            }
        };
        loops.into_iter().filter_map(wait).collect()
    }

    fn is_non_uniform(&self, inst: &Inst) -> bool {
        match inst.op {
            Op::Collective { team, .. } => team == Team::Active,
            Op::Call(callee) => self.non_uniform.contains(&callee),
            _ => false,
        }
    }

    fn polls(&self, inst: &Inst, is_used: &SecondaryMap<Value, bool>) -> bool {
        match inst.op {
            Op::Atomic(_) => is_used[inst.results[0]],
            Op::Load(access) => access.is_volatile,
            Op::Call(callee) => self.polling.contains(&callee),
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

fn used_values(function: &Function) -> SecondaryMap<Value, bool> {
    let mut is_used = SecondaryMap::new();
    let operands = function.insts().flat_map(|inst| inst.args.iter().copied());
    let passed = function.blocks.values().flat_map(|data| data.end.uses());
    operands
        .chain(passed)
        .for_each(|value| is_used[value] = true);
    is_used
}
