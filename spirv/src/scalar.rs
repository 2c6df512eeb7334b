//! The instructions that work on each lane by itself, for functions and for constants alike.
//!
//! An integer of an odd width is kept zero-extended. A half is computed as a float, which rounds
//! each of these operations as a half would be.

use clstep_ir::{Binary, Builder, Cast, Compare, Function, Span, Ty, Unary, Value, eval};
use cranelift_entity::SecondaryMap;

use crate::error::malformed;
use crate::names::Op;
use crate::{Number, Result};

/// One lane of an operand.
pub type Lane = (Number, Value);

/// The lane of the result; `None` if the operation is of another sort.
pub fn apply(code: &mut Builder, op: Op, result: Number, args: &[Lane]) -> Result<Option<Value>> {
    let all = |test: fn(Number) -> bool| args.iter().all(|arg| test(arg.0));
    let value = match *args {
        [(Number::Bool, condition), a, b] if op == Op::Select && a.0.ty() == b.0.ty() => {
            Some(code.select(condition, a.1, b.1))
        }
        [a] if result != Number::Bool && a.0 != Number::Bool && is_conversion(op) => {
            convert(code, op, a, result)
        }
        _ if all(Number::is_float) => float(code, op, result, args),
        _ if all(Number::is_int) => integer(code, op, result, args),
        _ if all(|number| number == Number::Bool) => logical(code, op, args),
        _ => None,
    };
    if value.is_some_and(|value| code.ty(value) != result.ty()) {
        malformed!("the result of Op{op:?} does not suit its operands");
    }
    Ok(value)
}

/// A place for code on constants, which [`evaluate`] then runs.
pub fn scratch() -> Builder {
    Builder::new(Function::new("", Span::default(), &[], &[]))
}

pub fn evaluate(code: &Builder, wanted: Value) -> Option<u64> {
    let mut known = SecondaryMap::<Value, u64>::new();
    for inst in code.function.insts() {
        let result = inst.results[0];
        let operand = code.ty(*inst.args.first().unwrap_or(&result));
        let args: Vec<u64> = inst.args.iter().map(|&arg| known[arg]).collect();
        known[result] = eval::pure(&inst.op, &args, operand, code.ty(result))?;
    }
    Some(known[wanted])
}

/// The value with its sign in the spare bits, if it has any.
pub fn signed(code: &mut Builder, (number, value): Lane) -> Value {
    if !number.is_odd() {
        return value;
    }
    let spare = code.constant(number.ty(), (number.ty().bits() - number.bits()).into());
    let raised = code.binary(Binary::Shl, value, spare);
    code.binary(Binary::SShr, raised, spare)
}

/// The value without what has spilled into the spare bits.
pub fn trimmed(code: &mut Builder, number: Number, value: Value) -> Value {
    if !number.is_odd() {
        return value;
    }
    with(code, Binary::And, value, number.mask())
}

/// An operation whose second operand is a constant.
pub fn with(code: &mut Builder, op: Binary, value: Value, bits: u64) -> Value {
    let constant = code.constant(code.ty(value), bits);
    code.binary(op, value, constant)
}

/// A comparison with a constant.
pub fn is(code: &mut Builder, value: Value, op: Compare, bits: u64) -> Value {
    let constant = code.constant(code.ty(value), bits);
    code.compare(op, value, constant)
}

/// A half as a float; another float as it is.
pub fn widened(code: &mut Builder, (number, value): Lane) -> Value {
    match number.bits() {
        16 => code.cast(Cast::HalfToFloat, value, Ty::F32),
        _ => value,
    }
}

/// A float or a double as a float of this type.
pub fn rounded(code: &mut Builder, value: Value, to: Number) -> Value {
    match to.ty() {
        ty if ty == code.ty(value) => value,
        Ty::I16 => code.cast(Cast::FloatToHalf, value, Ty::I16),
        ty => code.cast(Cast::FloatToFloat, value, ty),
    }
}

fn logical(code: &mut Builder, op: Op, args: &[Lane]) -> Option<Value> {
    Some(match (op, args) {
        (Op::LogicalNot | Op::Not, &[(_, a)]) => code.unary(Unary::Not, a),
        (Op::LogicalAnd | Op::BitwiseAnd, &[(_, a), (_, b)]) => code.binary(Binary::And, a, b),
        (Op::LogicalOr | Op::BitwiseOr, &[(_, a), (_, b)]) => code.binary(Binary::Or, a, b),
        (Op::LogicalNotEqual | Op::BitwiseXor | Op::INotEqual, &[(_, a), (_, b)]) => {
            code.binary(Binary::Xor, a, b)
        }
        (Op::LogicalEqual | Op::IEqual, &[(_, a), (_, b)]) => {
            let differs = code.binary(Binary::Xor, a, b);
            code.unary(Unary::Not, differs)
        }
        _ => return None,
    })
}

fn integer(code: &mut Builder, op: Op, result: Number, args: &[Lane]) -> Option<Value> {
    let value = match (op, args) {
        (Op::SNegate, &[(number, a)]) => {
            let zero = code.constant(number.ty(), 0);
            code.binary(Binary::Sub, zero, a)
        }
        (Op::Not, &[(_, a)]) => code.unary(Unary::Not, a),
        (Op::BitCount, &[(_, a)]) if result.is_int() => {
            let count = code.unary(Unary::Popcount, a);
            code.resize(count, result.ty(), false)
        }
        (Op::BitReverse, &[a]) => reversed(code, a),
        (Op::ShiftLeftLogical, &[a, count]) => shift(code, Binary::Shl, a.1, count),
        (Op::ShiftRightLogical, &[a, count]) => shift(code, Binary::UShr, a.1, count),
        (Op::ShiftRightArithmetic, &[a, count]) => {
            let a = signed(code, a);
            shift(code, Binary::SShr, a, count)
        }
        (Op::BitFieldUExtract, &[a, offset, count]) => {
            let (moved, mask) = (shift(code, Binary::UShr, a.1, offset), ones(code, a, count));
            code.binary(Binary::And, moved, mask)
        }
        (Op::BitFieldSExtract, &[a, offset, count]) => {
            let (moved, mask) = (shift(code, Binary::UShr, a.1, offset), ones(code, a, count));
            let field = code.binary(Binary::And, moved, mask);
            let below_sign = with(code, Binary::UShr, mask, 1);
            let sign = code.binary(Binary::Xor, mask, below_sign);
            let flipped = code.binary(Binary::Xor, field, sign);
            code.binary(Binary::Sub, flipped, sign)
        }
        (Op::BitFieldInsert, &[a, new, offset, count]) if a.0.bits() == new.0.bits() => {
            let mask = ones(code, a, count);
            let [mask, new] = [mask, new.1].map(|it| shift(code, Binary::Shl, it, offset));
            let others = code.unary(Unary::Not, mask);
            let kept = code.binary(Binary::And, a.1, others);
            let new = code.binary(Binary::And, new, mask);
            code.binary(Binary::Or, kept, new)
        }
        (_, &[a, b]) if a.0.bits() == b.0.bits() => integer_pair(code, op, a, b)?,
        _ => return None,
    };
    Some(match code.ty(value) == result.ty() {
        true => trimmed(code, result, value),
        false => value,
    })
}

fn integer_pair(code: &mut Builder, op: Op, a: Lane, b: Lane) -> Option<Value> {
    use Op::*;
    let is_signed = matches!(
        op,
        SDiv | SRem | SMod | SLessThan | SLessThanEqual | SGreaterThan | SGreaterThanEqual
    );
    let [a, b] = [a, b].map(|it| if is_signed { signed(code, it) } else { it.1 });
    Some(match op {
        IAdd => code.binary(Binary::Add, a, b),
        ISub => code.binary(Binary::Sub, a, b),
        IMul => code.binary(Binary::Mul, a, b),
        UDiv => code.binary(Binary::UDiv, a, b),
        SDiv => code.binary(Binary::SDiv, a, b),
        UMod => code.binary(Binary::URem, a, b),
        SRem => code.binary(Binary::SRem, a, b),
        SMod => {
            let rest = code.binary(Binary::SRem, a, b);
            let signs = code.binary(Binary::Xor, rest, b);
            let differs = is(code, signs, Compare::SLt, 0);
            let is_some = is(code, rest, Compare::Ne, 0);
            let moves = code.binary(Binary::And, differs, is_some);
            let moved = code.binary(Binary::Add, rest, b);
            code.select(moves, moved, rest)
        }
        BitwiseAnd => code.binary(Binary::And, a, b),
        BitwiseOr => code.binary(Binary::Or, a, b),
        BitwiseXor => code.binary(Binary::Xor, a, b),
        IEqual => code.compare(Compare::Eq, a, b),
        INotEqual => code.compare(Compare::Ne, a, b),
        ULessThan => code.compare(Compare::ULt, a, b),
        ULessThanEqual => code.compare(Compare::ULe, a, b),
        UGreaterThan => code.compare(Compare::ULt, b, a),
        UGreaterThanEqual => code.compare(Compare::ULe, b, a),
        SLessThan => code.compare(Compare::SLt, a, b),
        SLessThanEqual => code.compare(Compare::SLe, a, b),
        SGreaterThan => code.compare(Compare::SLt, b, a),
        SGreaterThanEqual => code.compare(Compare::SLe, b, a),
        _ => return None,
    })
}

fn shift(code: &mut Builder, op: Binary, value: Value, count: Lane) -> Value {
    let count = code.resize(count.1, code.ty(value), false);
    code.binary(op, value, count)
}

/// A value like `model` with this many low bits set.
fn ones(code: &mut Builder, model: Lane, count: Lane) -> Value {
    let all = code.constant(model.0.ty(), u64::MAX);
    let high = shift(code, Binary::Shl, all, count);
    let low = code.unary(Unary::Not, high);
    let is_part = is(code, count.1, Compare::ULt, model.0.ty().bits().into());
    code.select(is_part, low, all)
}

/// Swaps neighbouring bits, then pairs of them, and so on.
fn reversed(code: &mut Builder, (number, mut value): Lane) -> Value {
    let bits = number.ty().bits();
    for width in (0..bits.ilog2()).map(|step| 1 << step) {
        let mask = u64::MAX / ((1 << width) + 1);
        let low = with(code, Binary::And, value, mask);
        let raised = with(code, Binary::Shl, low, width);
        let lowered = with(code, Binary::UShr, value, width);
        let lowered = with(code, Binary::And, lowered, mask);
        value = code.binary(Binary::Or, raised, lowered);
    }
    with(code, Binary::UShr, value, (bits - number.bits()).into())
}

fn float(code: &mut Builder, op: Op, result: Number, args: &[Lane]) -> Option<Value> {
    let value = match (op, args) {
        (Op::FNegate, &[(Number::Float { bits: 16 }, a)]) => {
            return Some(with(code, Binary::Xor, a, 0x8000));
        }
        (Op::FNegate, &[(_, a)]) => code.unary(Unary::FNeg, a),
        (Op::QuantizeToF16, &[(Number::Float { bits: 32 }, a)]) => quantized(code, a),
        (Op::FAdd | Op::FSub | Op::FMul | Op::FDiv, &[a, b]) if a.0 == b.0 => {
            let op = match op {
                Op::FAdd => Binary::FAdd,
                Op::FSub => Binary::FSub,
                Op::FMul => Binary::FMul,
                _ => Binary::FDiv,
            };
            let [a, b] = [a, b].map(|it| widened(code, it));
            code.binary(op, a, b)
        }
        (_, &[a, b]) if a.0 == b.0 => return compare_floats(code, op, a, b),
        _ => return None,
    };
    Some(match result.is_float() {
        true => rounded(code, value, result),
        false => value,
    })
}

/// What is too small for a normal half becomes zero.
fn quantized(code: &mut Builder, value: Value) -> Value {
    let half = code.cast(Cast::FloatToHalf, value, Ty::I16);
    let exponent = with(code, Binary::And, half, 0x7c00);
    let is_small = is(code, exponent, Compare::Eq, 0);
    let zero = with(code, Binary::And, half, 0x8000);
    let half = code.select(is_small, zero, half);
    code.cast(Cast::HalfToFloat, half, Ty::F32)
}

fn compare_floats(code: &mut Builder, op: Op, a: Lane, b: Lane) -> Option<Value> {
    use Compare::{FEq, FLe, FLt, FNe};
    // Each is one or two comparisons, of which any must hold or none; 0 is `a`, and 1 is `b`.
    let (tests, is_negated): (&[(Compare, usize, usize)], _) = match op {
        Op::FOrdEqual => (&[(FEq, 0, 1)], false),
        Op::FUnordNotEqual => (&[(FNe, 0, 1)], false),
        Op::FOrdNotEqual | Op::LessOrGreater => (&[(FLt, 0, 1), (FLt, 1, 0)], false),
        Op::FUnordEqual => (&[(FLt, 0, 1), (FLt, 1, 0)], true),
        Op::FOrdLessThan => (&[(FLt, 0, 1)], false),
        Op::FOrdLessThanEqual => (&[(FLe, 0, 1)], false),
        Op::FOrdGreaterThan => (&[(FLt, 1, 0)], false),
        Op::FOrdGreaterThanEqual => (&[(FLe, 1, 0)], false),
        Op::FUnordLessThan => (&[(FLe, 1, 0)], true),
        Op::FUnordLessThanEqual => (&[(FLt, 1, 0)], true),
        Op::FUnordGreaterThan => (&[(FLe, 0, 1)], true),
        Op::FUnordGreaterThanEqual => (&[(FLt, 0, 1)], true),
        Op::Unordered => (&[(FNe, 0, 0), (FNe, 1, 1)], false),
        Op::Ordered => (&[(FNe, 0, 0), (FNe, 1, 1)], true),
        _ => return None,
    };
    let sides = [a, b].map(|it| widened(code, it));
    let mut any = None;
    for &(test, left, right) in tests {
        let holds = code.compare(test, sides[left], sides[right]);
        any = Some(any.map_or(holds, |other| code.binary(Binary::Or, other, holds)));
    }
    any.map(|it| {
        if is_negated {
            code.unary(Unary::Not, it)
        } else {
            it
        }
    })
}

pub fn is_conversion(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        UConvert | SConvert | FConvert | ConvertFToU | ConvertFToS | ConvertUToF | ConvertSToF
    )
}

/// Floats saturate to integers.
fn convert(code: &mut Builder, op: Op, from: Lane, to: Number) -> Option<Value> {
    let is_signed = matches!(op, Op::SConvert | Op::ConvertSToF);
    let value = match from.0 {
        Number::Float { .. } => widened(code, from),
        _ if is_signed => signed(code, from),
        _ => from.1,
    };
    let converted = match (op, from.0.is_float(), to.is_float()) {
        (Op::UConvert | Op::SConvert, false, false) => code.resize(value, to.ty(), is_signed),
        (Op::ConvertFToS, true, false) => code.cast(Cast::FloatToSignedSat, value, to.ty()),
        (Op::ConvertFToU, true, false) => code.cast(Cast::FloatToUnsignedSat, value, to.ty()),
        (Op::FConvert, true, true) => rounded(code, value, to),
        (Op::ConvertSToF | Op::ConvertUToF, false, true) => {
            let cast = match is_signed {
                true => Cast::SignedToFloat,
                false => Cast::UnsignedToFloat,
            };
            let wide = code.cast(cast, value, to.ty().max(Ty::F32));
            rounded(code, wide, to)
        }
        _ => return None,
    };
    Some(trimmed(code, to, converted))
}
