//! Guesses by how much a value grows from lane to lane, where that holds for most batches only.
//!
//! `min(x + 1, width - 1)` and `id % width` count the lanes, except at the end of a row. Generated
//! code tests the guess, so a wrong one costs only time.

use clstep_ir::{Binary, Block, Cast, Function, Inst, Op, Value};
use cranelift_entity::SecondaryMap;

use super::Spread;
use crate::simplify::Fact;

pub fn strides(
    function: &Function,
    order: &[Block],
    spreads: &SecondaryMap<Value, Option<Spread>>,
    facts: &SecondaryMap<Value, Option<Fact>>,
    lanes: u32,
) -> SecondaryMap<Value, Option<i64>> {
    let mut strides = SecondaryMap::with_capacity(function.values.len());
    for (value, spread) in spreads.iter() {
        strides[value] = match *spread {
            Some(Spread::Uniform) => Some(0),
            Some(Spread::Affine(stride)) => Some(stride),
            _ => None,
        };
    }
    for inst in order.iter().flat_map(|&it| &function.blocks[it].insts) {
        if inst.op.is_pure() && strides[inst.results[0]].is_none() {
            let constant = inst.args.get(1).and_then(|&it| facts[it]?.constant());
            strides[inst.results[0]] = guess(inst, &strides, constant, lanes.into());
        }
    }
    strides
}

/// `constant` is the second operand, if that is known.
fn guess(
    inst: &Inst,
    strides: &SecondaryMap<Value, Option<i64>>,
    constant: Option<u64>,
    lanes: u64,
) -> Option<i64> {
    use Binary::*;
    let stride = |index: usize| strides[*inst.args.get(index)?];
    let either = |a: i64, b: i64| match (a, b) {
        (0, other) | (other, 0) => Some(other),
        _ => (a == b).then_some(a),
    };
    let op = match inst.op {
        Op::Cast(Cast::SignExtend | Cast::ZeroExtend | Cast::Truncate) => return stride(0),
        Op::Select => return either(stride(1)?, stride(2)?),
        Op::Binary(op) => op,
        _ => return None,
    };
    let (a, b) = (stride(0)?, stride(1)?);
    let holds_a_batch = |period: fn(u64) -> u64| constant.is_none_or(|it| period(it) >= lanes);
    match (op, a, b) {
        (_, 0, 0) => Some(0),
        (Add, ..) => a.checked_add(b),
        (Sub, ..) => a.checked_sub(b),
        (Mul, _, 0) => a.checked_mul(constant? as i64),
        (Shl, _, 0) => a.checked_mul(1i64.checked_shl(constant? as u32)?),
        (SMin | SMax | UMin | UMax, ..) => either(a, b),
        (SRem | URem, 1, 0) if holds_a_batch(|it| it) => Some(1),
        (And, 1, 0) if holds_a_batch(|mask| (mask ^ mask.wrapping_add(1)) / 2 + 1) => Some(1),
        (SDiv | UDiv, 1, 0) if holds_a_batch(|it| it) => Some(0),
        (SShr | UShr, 1, 0) if holds_a_batch(|count| 1 << (count % 64)) => Some(0),
        _ => None,
    }
}
