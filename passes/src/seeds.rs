//! Finds the plain loads whose value a compare-and-swap of the same bytes then expects, as at the start
//! of the usual retry loop.

use clstep_ir::machine::Machine;
use clstep_ir::{Atomic, Block, Cast, Function, Inst, Op, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::Tables;

/// The most values that are followed back from one swap.
const MAX_VALUES: usize = 16;

/// Each by its block and its index there.
pub fn seeds(function: &Function, tables: &Tables) -> FxHashSet<(Block, usize)> {
    let is_swap = |inst: &&Inst| {
        matches!(
            inst.op,
            Op::Machine(Machine::Update(Atomic::CompareExchange, _))
        )
    };
    let swaps: Vec<_> = function.insts().filter(is_swap).collect();
    if swaps.is_empty() {
        return FxHashSet::default();
    }
    let mut copied_from = SecondaryMap::<Value, SmallVec<[Value; 2]>>::new();
    let mut loads = SecondaryMap::<Value, Option<(Block, usize)>>::new();
    for (block, data) in &function.blocks {
        for (index, inst) in data.insts.iter().enumerate() {
            match inst.op {
                Op::Cast(Cast::Bits) => copied_from[inst.results[0]].push(inst.args[0]),
                Op::Machine(Machine::Read(access)) if tables.accesses[access].pieces.len() == 1 => {
                    loads[inst.results[0]] = Some((block, index))
                }
                _ => {}
            }
        }
        for edge in data.end.edges() {
            let passed = function.blocks[edge.block].params.iter().zip(&edge.args);
            passed.for_each(|(&param, &arg)| copied_from[param].push(arg));
        }
    }
    let mut seeds = FxHashSet::default();
    for swap in swaps {
        let mut values = vec![swap.args[3]];
        for next in 0..MAX_VALUES {
            let Some(&value) = values.get(next) else {
                break;
            };
            let is_alike = |&(block, index): &(Block, usize)| {
                function.blocks[block].insts[index].args[1..3] == swap.args[1..3]
            };
            seeds.extend(loads[value].filter(is_alike));
            let sources = copied_from[value].iter().filter(|it| !values.contains(it));
            values.extend(sources.collect::<Vec<_>>());
        }
    }
    seeds
}
