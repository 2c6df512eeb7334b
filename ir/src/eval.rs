//! The meaning of the arithmetic operations, on bits. Generated code must agree with it.

use half::f16;

use crate::{Binary, Cast, Compare, Op, Ty, Unary, address};

/// The result of an operation that needs nothing but its operands, which are zero-extended bits.
/// `operand` is the type of the first of them.
pub fn pure(op: &Op, args: &[u64], operand: Ty, result: Ty) -> Option<u64> {
    let arg = |index: usize| args.get(index).copied().unwrap_or(0);
    let (a, b, c) = (arg(0), arg(1), arg(2));
    let bits = match *op {
        Op::Const(bits) => bits,
        Op::Unary(op) => unary(op, operand, a),
        Op::Binary(op) => binary(op, operand, a, b),
        Op::Compare(op) => compare(op, operand, a, b).into(),
        Op::Cast(op) => cast(op, operand, result, a),
        Op::Select if a != 0 => b,
        Op::Select => c,
        // `mul_add` calls the C library, and MinGW's rounds twice.
        Op::Fma if result == Ty::F32 => {
            libm::fmaf(single(a), single(b), single(c)).to_bits().into()
        }
        Op::Fma => libm::fma(f64::from_bits(a), f64::from_bits(b), f64::from_bits(c)).to_bits(),
        Op::Native(native) => (native.call)(a, b, c),
        Op::Address(variable) => address::Allocation::Variable(variable).base(),
        Op::Confine { .. } => a,
        Op::Field(offset) => address::advance(a, offset),
        Op::Index { stride, .. } => address::advance(a, b.wrapping_mul(stride)),
        _ => return None,
    };
    Some(bits & result.mask())
}

/// The bits as a signed integer of their type.
pub fn signed(ty: Ty, bits: u64) -> i64 {
    (bits as i64) << (64 - ty.bits()) >> (64 - ty.bits())
}

/// The bits of an `F32` or an `F64` as a number.
pub fn float(ty: Ty, bits: u64) -> f64 {
    if ty == Ty::F32 {
        single(bits).into()
    } else {
        f64::from_bits(bits)
    }
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

/// For `+`, `-`, `*`, `/` and square roots, rounding a double's result gives the float's.
fn float_bits(ty: Ty, value: f64) -> u64 {
    if ty == Ty::F32 {
        (value as f32).to_bits().into()
    } else {
        value.to_bits()
    }
}

fn unary(op: Unary, ty: Ty, a: u64) -> u64 {
    let sign = 1 << (ty.bits() - 1);
    let on_float = |function: fn(f64) -> f64| float_bits(ty, function(float(ty, a)));
    match op {
        Unary::Not => !a,
        Unary::Clz => (a.leading_zeros() - (64 - ty.bits())).into(),
        Unary::Ctz => a.trailing_zeros().min(ty.bits()).into(),
        Unary::Popcount => a.count_ones().into(),
        Unary::FNeg => a ^ sign,
        Unary::FAbs => a & !sign,
        Unary::Sqrt => on_float(f64::sqrt),
        Unary::Floor => on_float(f64::floor),
        Unary::Ceil => on_float(f64::ceil),
        Unary::Trunc => on_float(f64::trunc),
        Unary::Rint => on_float(f64::round_ties_even),
    }
}

/// The bits above the type's are unspecified.
pub fn binary(op: Binary, ty: Ty, a: u64, b: u64) -> u64 {
    let (signed_a, signed_b) = (signed(ty, a), signed(ty, b));
    let count = (b % u64::from(ty.bits())) as u32;
    match op {
        Binary::Add | Binary::SAdd => a.wrapping_add(b),
        Binary::Sub | Binary::SSub => a.wrapping_sub(b),
        Binary::Mul | Binary::SMul | Binary::SMul24 | Binary::UMul24 => a.wrapping_mul(b),
        Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem if b == 0 => 0,
        Binary::SDiv => signed_a.wrapping_div(signed_b) as u64,
        Binary::UDiv => a / b,
        Binary::SRem => signed_a.wrapping_rem(signed_b) as u64,
        Binary::URem => a % b,
        Binary::SMulHigh => ((i128::from(signed_a) * i128::from(signed_b)) >> ty.bits()) as u64,
        Binary::UMulHigh => ((u128::from(a) * u128::from(b)) >> ty.bits()) as u64,
        Binary::SMin => signed_a.min(signed_b) as u64,
        Binary::UMin => a.min(b),
        Binary::SMax => signed_a.max(signed_b) as u64,
        Binary::UMax => a.max(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << count,
        Binary::SShr => (signed_a >> count) as u64,
        Binary::UShr => a >> count,
        Binary::RotateLeft => a << count | a.unbounded_shr(ty.bits() - count),
        Binary::FAdd => float_bits(ty, float(ty, a) + float(ty, b)),
        Binary::FSub => float_bits(ty, float(ty, a) - float(ty, b)),
        Binary::FMul => float_bits(ty, float(ty, a) * float(ty, b)),
        Binary::FDiv => float_bits(ty, float(ty, a) / float(ty, b)),
    }
}

fn compare(op: Compare, ty: Ty, a: u64, b: u64) -> bool {
    match op {
        Compare::Eq => a == b,
        Compare::Ne => a != b,
        Compare::SLt => signed(ty, a) < signed(ty, b),
        Compare::SLe => signed(ty, a) <= signed(ty, b),
        Compare::ULt => a < b,
        Compare::ULe => a <= b,
        Compare::FEq => float(ty, a) == float(ty, b),
        Compare::FNe => float(ty, a) != float(ty, b),
        Compare::FLt => float(ty, a) < float(ty, b),
        Compare::FLe => float(ty, a) <= float(ty, b),
    }
}

/// The bits above the result's are unspecified.
pub fn cast(op: Cast, from: Ty, to: Ty, a: u64) -> u64 {
    match op {
        Cast::ZeroExtend | Cast::Truncate | Cast::Bits => a,
        Cast::SignExtend => signed(from, a) as u64,
        Cast::SignedToFloat if to == Ty::F32 => (signed(from, a) as f32).to_bits().into(),
        Cast::SignedToFloat => (signed(from, a) as f64).to_bits(),
        Cast::UnsignedToFloat if to == Ty::F32 => (a as f32).to_bits().into(),
        Cast::UnsignedToFloat => (a as f64).to_bits(),
        Cast::FloatToSigned | Cast::FloatToSignedSat => {
            let most = (to.mask() >> 1) as i64;
            (float(from, a) as i64).clamp(-most - 1, most) as u64
        }
        Cast::FloatToUnsigned | Cast::FloatToUnsignedSat => (float(from, a) as u64).min(to.mask()),
        Cast::FloatToFloat => float_bits(to, float(from, a)),
        Cast::HalfToFloat => f16::from_bits(a as u16).to_f32().to_bits().into(),
        Cast::FloatToHalf => f16::from_f32(round_to_odd(float(from, a))).to_bits().into(),
    }
}

/// Narrows so that a second rounding, to half, gives what a single one would.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    let overshot = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(overshot)) | 1)
}
