//! How each value differs between the lanes that compute it.

use clstep_ir::machine::Machine;
use clstep_ir::{Binary, Block, Cast, Function, Inst, Op, Query, Ty, Value, eval};
use cranelift_entity::SecondaryMap;

use super::Flow;
use crate::simplify::Fact;

/// Larger strides and scales are no use, and could overflow.
const MAX_FACTOR: i64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
    Uniform,
    /// An integer that grows by this much, never zero, from each lane to the next.
    Affine(i64),
    /// An `I64` that is a uniform base plus `scale` times an extended `I32` index. That keeps an
    /// address in narrow lanes. The index is affine if it has a stride.
    Scaled {
        stride: Option<i64>,
        is_signed: bool,
        scale: i64,
    },
    Varying,
}

type Facts = SecondaryMap<Value, Option<Fact>>;

pub(super) fn is_small(facts: &Facts, value: Value) -> bool {
    facts[value].is_some_and(|fact| fact.max < i32::MAX as u64)
}

/// Starts from uniform values and plain branches, and worsens both to a fixed point.
pub(super) fn analyze(
    function: &Function,
    order: Vec<Block>,
    facts: &Facts,
    is_private: impl Fn(Value) -> bool,
) -> (SecondaryMap<Value, Option<Spread>>, Flow) {
    let mut spreads = SecondaryMap::<Value, Option<Spread>>::new();
    let mut flow = Flow::new(order);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for index in 0..flow.order.len() {
            let block = flow.order[index];
            let data = &function.blocks[block];
            if flow.is_join(block) {
                data.params
                    .iter()
                    .for_each(|&param| spreads[param] = Some(Spread::Varying));
            }
            for inst in &data.insts {
                let spread = derive(
                    function,
                    inst,
                    facts,
                    &|value| spreads[value].unwrap_or(Spread::Uniform),
                    &is_private,
                );
                inst.results
                    .iter()
                    .for_each(|&result| spreads[result] = Some(spread));
            }
            let splits = data
                .end
                .operands()
                .iter()
                .any(|&value| spreads[value] != Some(Spread::Uniform));
            changed |= flow.advance(function, block, splits);
            for edge in data.end.edges() {
                for (&param, &arg) in function.blocks[edge.block].params.iter().zip(&edge.args) {
                    let (old, passed) = (spreads[param], spreads[arg]);
                    spreads[param] = if old.is_none() || old == passed {
                        passed
                    } else {
                        Some(Spread::Varying)
                    };
                    changed |= old.is_some() && spreads[param] != old;
                }
            }
        }
    }
    (spreads, flow)
}

fn derive(
    function: &Function,
    inst: &Inst,
    facts: &Facts,
    spread: &dyn Fn(Value) -> Spread,
    is_private: impl Fn(Value) -> bool,
) -> Spread {
    let constant = |index: usize| facts[inst.args[index]]?.constant();
    match inst.op {
        Op::WorkItem(Query::GlobalId | Query::LocalId) if constant(0) == Some(0) => {
            return Spread::Affine(1);
        }
        Op::WorkItem(Query::LocalLinearId) => return Spread::Affine(1),
        Op::Machine(Machine::Update(..) | Machine::Hook(_)) => return Spread::Varying,
        Op::Machine(Machine::Read(_)) if is_private(inst.args[1]) => return Spread::Varying,
        _ if inst.args.iter().all(|&arg| spread(arg) == Spread::Uniform) => return Spread::Uniform,
        _ => {}
    }
    let Some(&result) = inst.results.first() else {
        return Spread::Varying;
    };
    let (ty, first) = (function.values[result], spread(inst.args[0]));
    let affine = |stride: i64| match eval::signed(ty, stride as u64) {
        0 => Spread::Uniform,
        stride if stride.unsigned_abs() <= MAX_FACTOR as u64 => Spread::Affine(stride),
        _ => Spread::Varying,
    };
    let times = |factor: i64| match first {
        Spread::Affine(stride) => affine(stride.wrapping_mul(factor)),
        Spread::Scaled {
            stride,
            is_signed,
            scale,
        } if (1..=MAX_FACTOR / scale).contains(&factor) => Spread::Scaled {
            stride,
            is_signed,
            scale: scale * factor,
        },
        _ => Spread::Varying,
    };
    let stride = |spread| match spread {
        Spread::Uniform => Some(0),
        Spread::Affine(stride) => Some(stride),
        _ => None,
    };
    match inst.op {
        Op::Binary(op @ (Binary::Add | Binary::Sub)) => match (first, spread(inst.args[1])) {
            (a, b) if let (Some(a), Some(b)) = (stride(a), stride(b)) => {
                affine(if op == Binary::Add { a + b } else { a - b })
            }
            (scaled @ Spread::Scaled { .. }, Spread::Uniform) => scaled,
            (Spread::Uniform, scaled @ Spread::Scaled { .. }) if op == Binary::Add => scaled,
            _ => Spread::Varying,
        },
        Op::Binary(Binary::Mul)
            if spread(inst.args[1]) == Spread::Uniform
                && let Some(factor) = constant(1) =>
        {
            times(factor as i64)
        }
        Op::Binary(Binary::Shl)
            if spread(inst.args[1]) == Spread::Uniform
                && let Some(count) = constant(1) =>
        {
            times(1 << (count % u64::from(ty.bits())))
        }
        Op::Cast(Cast::Truncate) if ty == Ty::I32 => stride(first).map_or(Spread::Varying, affine),
        Op::Cast(op @ (Cast::SignExtend | Cast::ZeroExtend))
            if ty == Ty::I64 && function.values[inst.args[0]] != Ty::Bool =>
        {
            match first {
                Spread::Affine(_) if is_small(facts, inst.args[0]) => first,
                _ => Spread::Scaled {
                    stride: stride(first),
                    is_signed: op == Cast::SignExtend,
                    scale: 1,
                },
            }
        }
        _ => Spread::Varying,
    }
}
