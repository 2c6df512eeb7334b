//! Several small numbers in one word, the first in its lowest bits.

use clstep_ir::Scalar::{self, Char, Float, Half, Short, UChar, UInt, ULong, UShort};
use clstep_ir::Unary;

use crate::lane::{Lane, limits};
use crate::precision::STEP_ULP;
use crate::table::Family;

pub(super) fn find(name: &str) -> Option<Family> {
    let (verb, layout) = name.split_once("pack")?;
    let (word, part, whole, given) = match layout {
        "Snorm4x8" => ("uint", Char, UInt, "float4"),
        "Unorm4x8" => ("uint", UChar, UInt, "float4"),
        "Snorm2x16" => ("uint", Short, UInt, "float2"),
        "Unorm2x16" => ("uint", UShort, UInt, "float2"),
        "Half2x16" => ("uint", Half, UInt, "float2"),
        "Double2x32" => ("double", UInt, ULong, "uint2"),
        _ => return None,
    };
    let shifts = move || (0..whole.ty().bits().into()).step_by(part.ty().bits() as usize);
    let family = match verb {
        "" => Family::fixed(&[format!("{word}({given})")], move |s| {
            let parts = s.lanes(0).into_iter().zip(shifts());
            let placed =
                parts.map(|(x, shift): (_, i64)| encode(x, part).unsigned().to(whole) << shift);
            Vec::from_iter(
                placed
                    .reduce(|a, b| a | b)
                    .map(|it| it.reinterpret(s.result().0)),
            )
        }),
        "un" => Family::fixed(&[format!("{given}({word})")], move |s| {
            shifts()
                .map(|shift| decode(s.scalar(0).unsigned() >> shift, part))
                .collect()
        }),
        _ => return None,
    };
    // Only a normalised number is divided.
    Some(match verb == "un" && layout.contains("norm") {
        true => family.formula(STEP_ULP),
        false => family,
    })
}

/// The least value that a normalised integer stands for, and the integer that stands for 1.
fn range(part: Scalar) -> (f64, f64) {
    let (least, greatest) = limits(part);
    (least.signum() as f64, greatest as f64)
}

fn encode(x: Lane, part: Scalar) -> Lane {
    if matches!(part, Half | UInt) {
        return x.to(part);
    }
    let (least, one) = range(part);
    (x.max(least).min(1.0) * one).unary(Unary::Rint).to(part)
}

/// Takes the lowest bits.
fn decode(bits: Lane, part: Scalar) -> Lane {
    match part {
        UInt => bits.to(UInt),
        Half => bits.to(UShort).reinterpret(Half).to(Float),
        _ => {
            let (least, one) = range(part);
            (bits.to(part).to(Float) / one).max(least)
        }
    }
}
