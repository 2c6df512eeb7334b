//! The functions of `GLSL.std.450` that OpenCL C lacks, or defines otherwise.
//!
//! Each follows the formula from which Vulkan derives its precision. A function with two results
//! gives the lanes of the first and then those of the second.

mod geometric;
mod matrix;
mod packing;

use clstep_ir::Unary;

use crate::lane::{Lane, Lanes};
use crate::math;
use crate::precision::STEP_ULP;
use crate::signature::{FLOATS, INTEGERS};
use crate::table::{self, BINARY, Family, TERNARY, UNARY};

/// Any other name is that of OpenCL C's function.
pub(crate) fn find(name: &str) -> Option<Family> {
    let sections = [
        common,
        geometric::find,
        matrix::find,
        packing::find,
        table::find,
    ];
    sections.iter().find_map(|find| find(name))
}

fn common(name: &str) -> Option<Family> {
    Some(match name {
        "fract" => Family::new(FLOATS, UNARY, |s| s.map(|[x]| x - x.unary(Unary::Floor))),
        "mix" => Family::new(FLOATS, TERNARY, |s| {
            s.map(|[x, y, part]| x * (x.literal(1.0) - part) + y * part)
        })
        .formula(STEP_ULP),
        "mod" => remainder(Unary::Floor),
        "rem" => remainder(Unary::Trunc),
        "modf" => Family::new(FLOATS, UNARY, |s| {
            let fraction = s.map(|[x]| {
                let rest = (x - x.unary(Unary::Trunc)).unless(x.is_infinite(), 0.0);
                rest.copysign(x)
            });
            [fraction, s.map(|[x]| x.unary(Unary::Trunc))].concat()
        }),
        "frexp" => Family::new(FLOATS, UNARY, |s| {
            let rows = s.rows();
            let exponents: Lanes = (rows.iter()).map(|row| math::exponent(row)).collect();
            [math::call(s, "frexp", &rows), exponents].concat()
        }),
        "isign" => Family::new(INTEGERS, UNARY, |s| s.map(|[x]| x.max(-1).min(1))),
        "findLSB" => Family::new(INTEGERS, UNARY, |s| {
            s.map(|[x]| x.unary(Unary::Ctz).unless(x.equals(0), -1))
        }),
        "findMSB" => Family::new(INTEGERS, UNARY, |s| s.map(|[x]| highest_bit(x))),
        _ => return None,
    })
}

fn remainder(whole: Unary) -> Family {
    Family::new(FLOATS, BINARY, move |s| {
        s.map(|[x, y]| x - y * (x / y).unary(whole))
    })
}

/// The highest bit that differs from the sign, or -1.
fn highest_bit(x: Lane) -> Lane {
    let last = x.bit_count() - 1;
    let bits = if x.scalar.is_signed() {
        x ^ (x >> last)
    } else {
        x
    };
    x.literal(last) - bits.unary(Unary::Clz)
}
