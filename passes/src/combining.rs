//! What the reductions and scans of collectives do, for generated code and the runtime alike.

use clstep_ir::{Binary, Combine, Ty};

/// `None` for the minimum and the maximum of floats, which pass over a NaN.
#[inline]
pub fn operation(combine: Combine, ty: Ty) -> Option<Binary> {
    Some(match combine {
        Combine::Add if ty.is_float() => Binary::FAdd,
        Combine::Mul if ty.is_float() => Binary::FMul,
        _ if ty.is_float() => return None,
        Combine::Add => Binary::Add,
        Combine::Mul => Binary::Mul,
        Combine::SMin => Binary::SMin,
        Combine::UMin => Binary::UMin,
        Combine::SMax => Binary::SMax,
        Combine::UMax => Binary::UMax,
        Combine::And => Binary::And,
        Combine::Or => Binary::Or,
        Combine::Xor => Binary::Xor,
    })
}

/// What an exclusive scan starts with.
pub fn identity(combine: Combine, ty: Ty) -> u64 {
    let sign = 1 << (ty.bits() - 1);
    let float = |value: f32| match ty {
        Ty::F32 => value.to_bits().into(),
        _ => f64::from(value).to_bits(),
    };
    match combine {
        Combine::Mul if ty.is_float() => float(1.0),
        Combine::SMin if ty.is_float() => float(f32::INFINITY),
        Combine::SMax if ty.is_float() => float(f32::NEG_INFINITY),
        Combine::Add | Combine::UMax | Combine::Or | Combine::Xor => 0,
        Combine::Mul => 1,
        Combine::SMin => sign - 1,
        Combine::SMax => sign,
        Combine::UMin | Combine::And => ty.mask(),
    }
}
