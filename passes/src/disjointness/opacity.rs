//! Which values a proof cannot know: floats, and what depends on memory. It does know the integers that
//! all work-items read from the same place of a memory that the kernel never writes, such as a
//! struct of parameters.

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{Binary, Block, Function, Graph, Inst, Op, Query, Ty, Unary, Value};
use cranelift_entity::SecondaryMap;

use super::regions::Region;
use crate::{Shape, Tables, edit};

/// By value: the allocation whose number it is, if the kernel never writes that.
pub(super) type Constants = SecondaryMap<Value, Option<Allocation>>;

/// How much is known of a value. An operation's result is no better than its operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Clarity {
    /// It is not computed from the ids.
    #[default]
    Common,
    Individual,
    Opaque,
}

/// Whether one operand can settle it while the other is not known, as in `false && x`.
pub(super) fn is_logical(function: &Function, inst: &Inst) -> bool {
    let is_logic = matches!(
        inst.op,
        Op::Binary(Binary::And | Binary::Or) | Op::Unary(Unary::Not)
    );
    is_logic && function.values[inst.results[0]] == Ty::Bool
}

pub(super) fn constant_load<'a>(
    inst: &Inst,
    tables: &'a Tables,
    constants: &Constants,
) -> Option<(Allocation, &'a Shape)> {
    let (shape, is_write) = edit::plain_access(inst, tables)?;
    Some((constants[inst.args[1]]?, shape)).filter(|_| !is_write && !shape.is_volatile)
}

/// Where an opaque branch may end a loop, all that the loop's rounds differ in is opaque too. One
/// round then stands for all.
pub(super) fn clarities(
    function: &Function,
    graph: &Graph,
    regions: &SecondaryMap<Block, Option<Region>>,
    (tables, constants): (&Tables, &Constants),
) -> SecondaryMap<Value, Clarity> {
    let mut clarities = SecondaryMap::<Value, Clarity>::with_capacity(function.values.len());
    let mut is_forked = SecondaryMap::<Block, bool>::new();
    let mut has_worsened = true;
    while std::mem::take(&mut has_worsened) {
        for &block in &graph.order {
            let data = &function.blocks[block];
            for inst in &data.insts {
                let (own, known) = match constant_load(inst, tables, constants) {
                    Some((_, shape)) if clarities[inst.args[2]] == Clarity::Common => {
                        (Clarity::Common, shape.pieces.len())
                    }
                    _ => (clarity_of(&inst.op), 1),
                };
                let clarity = inst
                    .args
                    .iter()
                    .map(|&arg| clarities[arg])
                    .fold(own, Ord::max);
                for (index, &result) in inst.results.iter().enumerate() {
                    let is_known = index < known && !function.values[result].is_float();
                    clarities[result] = if is_known { clarity } else { Clarity::Opaque };
                }
            }
            let mut params = Vec::new();
            for edge in data.end.edges() {
                let passed = edge.args.iter().map(|&arg| clarities[arg]);
                params.extend(function.blocks[edge.block].params.iter().zip(passed));
            }
            if let Some(region) = &regions[block]
                && clarities[data.end.operands()[0]] == Clarity::Opaque
                && !std::mem::replace(&mut is_forked[block], true)
            {
                let decided = region.heads.iter().chain(&region.join);
                let decided = decided.flat_map(|&it| &function.blocks[it].params);
                params.extend(decided.map(|param| (param, Clarity::Opaque)));
            }
            for (&param, clarity) in params {
                has_worsened |= clarity > clarities[param];
                clarities[param] = clarity.max(clarities[param]);
            }
        }
    }
    clarities
}

fn clarity_of(op: &Op) -> Clarity {
    use Query::{GlobalId, GroupId, LocalId, LocalLinearId};
    match op {
        Op::WorkItem(GlobalId | GroupId | LocalId | LocalLinearId) => Clarity::Individual,
        Op::Machine(Machine::Argument(_) | Machine::Number(_) | Machine::Undefined(_)) => {
            Clarity::Common
        }
        Op::Machine(_) => Clarity::Opaque,
        op if op.is_pure() => Clarity::Common,
        _ => Clarity::Opaque,
    }
}
