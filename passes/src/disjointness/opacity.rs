//! Which values a launch's sizes and arguments cannot tell: those that depend on memory or on floats.

use clstep_ir::machine::Machine;
use clstep_ir::{Binary, Block, Function, Graph, Inst, Op, Ty, Unary, Value};
use cranelift_entity::SecondaryMap;

use super::regions::Region;

/// Whether one operand can settle it while the other is not known, as in `false && x`.
pub(super) fn is_logical(function: &Function, inst: &Inst) -> bool {
    let is_logic = matches!(
        inst.op,
        Op::Binary(Binary::And | Binary::Or) | Op::Unary(Unary::Not)
    );
    is_logic && function.values[inst.results[0]] == Ty::Bool
}

/// Where an opaque branch may end a loop, all that the loop's rounds differ in is opaque too. One
/// round then stands for all.
pub(super) fn opaque_values(
    function: &Function,
    graph: &Graph,
    regions: &SecondaryMap<Block, Option<Region>>,
) -> SecondaryMap<Value, bool> {
    let mut is_opaque = SecondaryMap::with_capacity(function.values.len());
    let mut is_forked = SecondaryMap::<Block, bool>::new();
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for &block in &graph.order {
            let data = &function.blocks[block];
            for inst in &data.insts {
                if !is_integral(function, inst) || inst.args.iter().any(|&arg| is_opaque[arg]) {
                    inst.results.iter().for_each(|&it| is_opaque[it] = true);
                }
            }
            let mut params = Vec::new();
            for edge in data.end.edges() {
                let passed = function.blocks[edge.block].params.iter().zip(&edge.args);
                params.extend(passed.filter(|(_, arg)| is_opaque[**arg]).map(|it| *it.0));
            }
            if let Some(region) = &regions[block]
                && is_opaque[data.end.operands()[0]]
                && !std::mem::replace(&mut is_forked[block], true)
            {
                let heads = (region.blocks.iter()).filter(|&&it| graph.dominates(it, block));
                params.extend(
                    (heads.chain(&region.join)).flat_map(|&it| &function.blocks[it].params),
                );
            }
            for param in params {
                has_grown |= !std::mem::replace(&mut is_opaque[param], true);
            }
        }
    }
    is_opaque
}

fn is_integral(function: &Function, inst: &Inst) -> bool {
    use Machine::{Argument, Number, Undefined};
    let is_simple = match inst.op {
        Op::Machine(op) => matches!(op, Argument(_) | Number(_) | Undefined(_)),
        ref op => op.is_pure(),
    };
    is_simple && !function.values[inst.results[0]].is_float()
}
