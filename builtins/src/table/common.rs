//! Common functions, with the integer forms of `min`, `max` and `clamp`.

use std::f64::consts::PI;

use super::family::{BINARY_OR_SCALAR, Family, UNARY};
use crate::precision::STEP_ULP;
use crate::signature::{FLOATS, NUMBERS};

pub(super) fn find(name: &str) -> Option<Family> {
    Some(match name {
        "min" => Family::new(NUMBERS, BINARY_OR_SCALAR, |s| s.map(|[x, y]| x.min(y))),
        "max" => Family::new(NUMBERS, BINARY_OR_SCALAR, |s| s.map(|[x, y]| x.max(y))),
        "clamp" => Family::new(NUMBERS, &["Tn(Tn, Tn, Tn)", "Tn(Tn, T, T)"], |s| {
            s.map(|[x, low, high]| match x.scalar.is_float() {
                true => x.fmax(low).fmin(high),
                false => x.max(low).min(high),
            })
        }),
        "degrees" => {
            Family::new(FLOATS, UNARY, |s| s.map(|[x]| x * (180.0 / PI))).formula(STEP_ULP)
        }
        "radians" => {
            Family::new(FLOATS, UNARY, |s| s.map(|[x]| x * (PI / 180.0))).formula(STEP_ULP)
        }
        "mix" => Family::new(FLOATS, &["Tn(Tn, Tn, Tn)", "Tn(Tn, Tn, T)"], |s| {
            s.map(|[x, y, part]| x + (y - x) * part)
        })
        .formula(STEP_ULP),
        "step" => Family::new(FLOATS, &["Tn(Tn, Tn)", "Tn(T, Tn)"], |s| {
            s.map(|[edge, x]| x.below(edge).select(x.literal(0.0), 1.0))
        }),
        "smoothstep" => Family::new(FLOATS, &["Tn(Tn, Tn, Tn)", "Tn(T, T, Tn)"], |s| {
            s.map(|[low, high, x]| {
                let t = ((x - low) / (high - low)).fmax(x.literal(0.0)).min(1.0);
                t * t * t.fma(-2.0, 3.0)
            })
        })
        .formula(STEP_ULP),
        "sign" => Family::new(FLOATS, UNARY, |s| {
            s.map(|[x]| {
                x.abs()
                    .above(0.0)
                    .select(x.literal(1.0).copysign(x), x)
                    .unless(x.is_nan(), 0.0)
            })
        }),
        _ => return None,
    })
}
