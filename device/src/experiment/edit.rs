//! Reading and changing a kernel's IR for an experiment.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use clstep_ir::{Builder, FuncId, Function, Inst, Module, Op, Query, Span, Team, Verified};
use clstep_runtime::Program;

pub(crate) fn program_of(module: Module) -> Result<Arc<Program>> {
    let verified = Verified::new(module).map_err(|error| anyhow!("internal error: {error}"))?;
    Ok(Program::new(verified)?)
}

/// The program with the global variables of a kernel as they were at first.
pub(crate) fn fresh(program: &Arc<Program>, kernel: &str) -> Result<Arc<Program>> {
    match program.module().has_state(kernel) {
        true => program_of(program.module().clone()),
        false => Ok(program.clone()),
    }
}

/// Whether a result may depend on the size of sub-groups.
pub fn uses_sub_groups(module: &Module) -> bool {
    let mut insts = module.functions.values().flat_map(Function::insts);
    insts.any(|inst| match inst.op {
        Op::Barrier(team) | Op::Collective { team, .. } => team != Team::WorkGroup,
        Op::WorkItem(query) => query == Query::MaxSubGroupSize,
        _ => false,
    })
}

/// Lends a function to a builder.
pub(crate) fn with_builder(function: &mut Function, edit: impl FnOnce(&mut Builder)) {
    let empty = Function::new("", Span::default(), &[], &[]);
    let mut builder = Builder::new(std::mem::replace(function, empty));
    edit(&mut builder);
    *function = builder.function;
}

/// The instructions of a function and of all the user's functions that it calls.
pub(crate) fn reached_insts(module: &Module, root: FuncId) -> Vec<&Inst> {
    let (mut reached, mut insts) = (vec![root], Vec::new());
    let mut done = 0;
    while let Some(&function) = reached.get(done) {
        for inst in module.functions[function].insts() {
            if let Op::Call(callee) = inst.op
                && !reached.contains(&callee)
                && !module.functions[callee].is_builtin
            {
                reached.push(callee);
            }
            insts.push(inst);
        }
        done += 1;
    }
    insts
}
