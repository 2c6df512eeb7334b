//! Finds the variables that can be used without their declaration having been reached.

use clstep_ir::{Block, Function, Graph, Module, Op, Space, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

/// Temporaries, parameters, and variables whose declaration a jump skips. Declaring them at the
/// entry keeps one work-item from seeing what another left in their memory.
pub fn missing(module: &Module, function: &Function, graph: &Graph) -> Vec<VarId> {
    let mut declared = FxHashMap::<VarId, Block>::default();
    let (mut missing, mut seen) = (Vec::new(), FxHashSet::default());
    for &block in &graph.order {
        for inst in &function.blocks[block].insts {
            match inst.op {
                Op::Declare(variable) => {
                    declared.entry(variable).or_insert(block);
                }
                Op::Address(variable) if module.variables[variable].space == Space::Private => {
                    let is_declared = declared
                        .get(&variable)
                        .is_some_and(|&at| graph.dominates(at, block));
                    if !is_declared && seen.insert(variable) {
                        missing.push(variable);
                    }
                }
                _ => {}
            }
        }
    }
    missing
}
