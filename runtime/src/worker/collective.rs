//! The arithmetic of work-group and sub-group functions.

use clstep_ir::{Binary, Combine, Pattern, Ty, eval};

/// Each member's result, from each member's value and the member that it names.
pub fn compute(pattern: Pattern, combine: Combine, ty: Ty, members: &[(u64, u64)]) -> Vec<u64> {
    let values = members.iter().map(|&(value, _)| value);
    let running = values.scan(None, |total: &mut Option<u64>, value| {
        *total = Some(total.map_or(value, |total| apply(combine, ty, total, value)));
        *total
    });
    match pattern {
        Pattern::Broadcast => members
            .iter()
            .map(|&(_, from)| members.get(from as usize).map_or(0, |member| member.0))
            .collect(),
        Pattern::Reduce => vec![running.last().unwrap_or(0); members.len()],
        Pattern::ScanInclusive => running.collect(),
        Pattern::ScanExclusive => std::iter::once(identity(combine, ty))
            .chain(running)
            .take(members.len())
            .collect(),
    }
}

fn apply(combine: Combine, ty: Ty, a: u64, b: u64) -> u64 {
    let op = match combine {
        Combine::Add if ty.is_float() => Binary::FAdd,
        _ if ty.is_float() => {
            let (x, y) = (eval::float(ty, a), eval::float(ty, b));
            let is_better = if combine == Combine::SMin {
                y < x
            } else {
                y > x
            };
            return if is_better || x.is_nan() { b } else { a };
        }
        Combine::Add => Binary::Add,
        Combine::SMin => Binary::SMin,
        Combine::UMin => Binary::UMin,
        Combine::SMax => Binary::SMax,
        Combine::UMax => Binary::UMax,
    };
    eval::binary(op, ty, a, b) & ty.mask()
}

fn identity(combine: Combine, ty: Ty) -> u64 {
    let (sign, infinity) = (
        1 << (ty.bits() - 1),
        if ty == Ty::F32 {
            f32::INFINITY.to_bits().into()
        } else {
            f64::INFINITY.to_bits()
        },
    );
    match combine {
        Combine::Add | Combine::UMax => 0,
        Combine::SMin if ty.is_float() => infinity,
        Combine::SMax if ty.is_float() => infinity | sign,
        Combine::SMin => sign - 1,
        Combine::SMax => sign,
        Combine::UMin => ty.mask(),
    }
}
