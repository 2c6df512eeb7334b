//! The arithmetic of work-group and sub-group functions, on values and on their shadows.

use clstep_ir::{Binary, Combine, Pattern, Ty, eval};
use clstep_passes::Unit;

#[derive(Clone, Copy, Default)]
pub struct Datum {
    pub value: u64,
    pub shadow: u64,
}

/// What one work-item brings to a collective.
pub struct Member {
    pub id: u32,
    pub datum: Datum,
    pub argument: u64,
}

const UNDEFINED: Datum = Datum {
    value: 0,
    shadow: u64::from_ne_bytes([Unit::UNDEFINED_MARK; 8]),
};

/// Each member's result. The members are in the order of their ids, and there is at least one.
pub fn results(pattern: Pattern, combine: Combine, ty: Ty, members: &[Member]) -> Vec<Datum> {
    let step = |total: Datum, member: &Member| Datum {
        value: apply(combine, ty, total.value, member.datum.value),
        shadow: either(total.shadow, member.datum.shadow),
    };
    let scan = |members: &[Member]| -> Vec<Datum> {
        let mut total = None;
        let next = |member: &Member| {
            let sum = total.map_or(member.datum, |total| step(total, member));
            *total.insert(sum)
        };
        members.iter().map(next).collect()
    };
    let reduce =
        |members: &[Member]| vec![members[1..].iter().fold(members[0].datum, step); members.len()];
    match pattern {
        Pattern::Broadcast | Pattern::Shuffle => {
            let named = |id| members.binary_search_by_key(&id, |member| member.id.into());
            let datum = |it: &Member| named(it.argument).map_or(UNDEFINED, |at| members[at].datum);
            members.iter().map(datum).collect()
        }
        Pattern::Reduce => reduce(members),
        Pattern::ClusteredReduce => {
            let cluster = |member: &Member| u64::from(member.id) / members[0].argument.max(1);
            let clusters = members.chunk_by(|a, b| cluster(a) == cluster(b));
            clusters.flat_map(reduce).collect()
        }
        Pattern::ScanInclusive => scan(members),
        Pattern::ScanExclusive => {
            let value = identity(combine, ty);
            let first = std::iter::once(Datum { value, shadow: 0 });
            first.chain(scan(&members[..members.len() - 1])).collect()
        }
        Pattern::Ballot => vec![ballot(members); members.len()],
        Pattern::Uniform | Pattern::Block => members.iter().map(|member| member.datum).collect(),
    }
}

/// The shadow of what depends on two values.
fn either(a: u64, b: u64) -> u64 {
    let (a, b) = (a.to_le_bytes(), b.to_le_bytes());
    u64::from_le_bytes(std::array::from_fn(|byte| a[byte].max(b[byte])))
}

fn ballot(members: &[Member]) -> Datum {
    let mut ballot = Datum::default();
    for member in members {
        if let Some(bit @ ..64) = u64::from(member.id).checked_sub(member.argument) {
            let mark = member
                .datum
                .shadow
                .to_le_bytes()
                .into_iter()
                .fold(0, u8::max);
            ballot.value |= u64::from(member.datum.value != 0) << bit;
            ballot.shadow = either(ballot.shadow, u64::from(mark) << (bit & !7));
        }
    }
    ballot
}

fn apply(combine: Combine, ty: Ty, a: u64, b: u64) -> u64 {
    let op = match combine {
        Combine::Add if ty.is_float() => Binary::FAdd,
        Combine::Mul if ty.is_float() => Binary::FMul,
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
        Combine::Mul => Binary::Mul,
        Combine::SMin => Binary::SMin,
        Combine::UMin => Binary::UMin,
        Combine::SMax => Binary::SMax,
        Combine::UMax => Binary::UMax,
        Combine::And => Binary::And,
        Combine::Or => Binary::Or,
        Combine::Xor => Binary::Xor,
    };
    eval::binary(op, ty, a, b) & ty.mask()
}

fn identity(combine: Combine, ty: Ty) -> u64 {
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
