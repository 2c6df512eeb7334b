//! Math functions. Those that are exact in a few operations are emitted here; the others are in
//! [`crate::math`].

use clstep_ir::{Scalar, Unary};

use super::family::{BINARY, BINARY_OR_SCALAR, Family, TERNARY, UNARY};
use crate::lane::{Lane, Lanes};
use crate::math;
use crate::precision;
use crate::signature::FLOATS;
use crate::site::Site;

pub(super) fn find(name: &str) -> Option<Family> {
    let unary = |op| Family::new(FLOATS, UNARY, move |s| s.map(|[x]| x.unary(op)));
    Some(match name {
        "fabs" => unary(Unary::FAbs),
        "ceil" => unary(Unary::Ceil),
        "floor" => unary(Unary::Floor),
        "trunc" => unary(Unary::Trunc),
        "rint" => unary(Unary::Rint),
        "round" => Family::new(FLOATS, UNARY, |s| {
            s.map(|[x]| (x + just_below(0.5, x.scalar, x).copysign(x)).unary(Unary::Trunc))
        }),
        "copysign" => Family::new(FLOATS, BINARY, |s| s.map_bits(|[x, y]| x.copysign(y))),
        "fmin" => Family::new(FLOATS, BINARY_OR_SCALAR, |s| s.map(|[x, y]| x.fmin(y))),
        "fmax" => Family::new(FLOATS, BINARY_OR_SCALAR, |s| s.map(|[x, y]| x.fmax(y))),
        "minmag" => Family::new(FLOATS, BINARY, |s| {
            s.map(|[x, y]| {
                x.fmin(y)
                    .unless(x.abs().below(y.abs()), x)
                    .unless(y.abs().below(x.abs()), y)
            })
        }),
        "maxmag" => Family::new(FLOATS, BINARY, |s| {
            s.map(|[x, y]| {
                x.fmax(y)
                    .unless(x.abs().above(y.abs()), x)
                    .unless(y.abs().above(x.abs()), y)
            })
        }),
        "fdim" => Family::new(FLOATS, BINARY, |s| {
            s.map(|[x, y]| (x - y).unless(x.at_most(y), 0.0))
        }),
        "fma" => Family::new(FLOATS, TERNARY, |s| {
            s.map_bits(|row| {
                // Through a float, a half would be rounded twice.
                let [x, y, z] = row.map(|x| {
                    if x.scalar == Scalar::Half {
                        x.to(Scalar::Double)
                    } else {
                        x
                    }
                });
                x.fma(y, z).to(s.result().0)
            })
        }),
        "nan" => Family::new(FLOATS, &["Tn(Un)"], |s| {
            s.map_bits(|[code]| nan(code, s.result().0))
        }),
        "nextafter" => Family::new(FLOATS, BINARY, |s| s.map_bits(next_after)),
        "fract" => Family::new(FLOATS, &["Tn(Tn, Tn*)"], |s| split(s, Unary::Floor)),
        "modf" => Family::new(FLOATS, &["Tn(Tn, Tn*)"], |s| split(s, Unary::Trunc)),
        "ilogb" => Family::new(FLOATS, &["intn(Tn)"], |s| s.map(|[x]| math::ilogb(x))),
        "frexp" => with_integer("frexp", "Tn(Tn, intn*)", math::exponent),
        "lgamma_r" => with_integer("lgamma", "Tn(Tn, intn*)", math::gamma_sign),
        "remquo" => with_integer("remainder", "Tn(Tn, Tn, intn*)", math::quotient),
        "sincos" => Family::new(FLOATS, &["Tn(Tn, Tn*)"], |s| {
            s.store_result(&each_lane(s, "cos"));
            each_lane(s, "sin")
        }),
        _ => return shared(name),
    })
}

fn shared(name: &str) -> Option<Family> {
    let full_name = precision::full_function(name).filter(|it| math::is_function(it))?;
    let forms: &[&str] = match full_name {
        "mad" => TERNARY,
        "atan2" | "atan2pi" | "divide" | "fmod" | "hypot" | "pow" | "powr" | "remainder" => BINARY,
        "ldexp" => &["Tn(Tn, intn)", "Tn(Tn, int)"],
        "pown" | "rootn" => &["Tn(Tn, intn)"],
        _ => UNARY,
    };
    // Some vendors add doubles to `native_` and `half_`, but with them `native_sqrt(2)` would be
    // ambiguous. A double is converted, as on the others.
    let scalars = if name == full_name {
        FLOATS
    } else {
        &[Scalar::Float]
    };
    Some(Family::new(scalars, forms, |s| each_lane(s, &s.call.name)))
}

fn each_lane<'a>(site: &Site<'a>, name: &str) -> Lanes<'a> {
    math::call(site, name, &site.rows())
}

/// A function that also stores an integer for each lane.
fn with_integer(
    name: &'static str,
    form: &str,
    second: for<'a> fn(&[Lane<'a>]) -> Lane<'a>,
) -> Family {
    Family::new(FLOATS, &[form], move |s| {
        s.store_result(&s.rows().iter().map(|row| second(row)).collect::<Lanes>());
        each_lane(s, name)
    })
}

/// The greatest value of type `scalar` below a power of two, as a constant like `model`.
fn just_below(power: f64, scalar: Scalar, model: Lane) -> Lane {
    model.literal(power - libm::scalbn(power, -precision::significant_bits(scalar)))
}

fn nan(code: Lane, scalar: Scalar) -> Lane {
    let quiet_bit = precision::significant_bits(scalar) - 2;
    let all_but_sign = i64::MAX >> (64 - code.bit_count());
    ((code | (-1 << quiet_bit)) & all_but_sign).reinterpret(scalar)
}

fn next_after<'a>([from, to]: [Lane<'a>; 2]) -> Lane<'a> {
    let (x, y, bits) = (from.widened(), to.widened(), from.signed());
    let upwards = from.sign_bit().select(bits.literal(-1), 1);
    let stepped = x
        .below(y)
        .select(bits + upwards, bits - upwards)
        .reinterpret(from.scalar);
    let least = from.code.constant(from.scalar, 1).copysign(to);
    stepped
        .unless(x.equals(0.0), least)
        .unless(x.equals(y) | y.is_nan(), to)
        .unless(x.is_nan(), from)
}

/// `fract` and `modf`: stores the whole part, and gives the rest.
fn split<'a>(site: &Site<'a>, whole: Unary) -> Lanes<'a> {
    site.store_result(&site.map(|[x]| x.unary(whole)));
    site.map(|[x]| {
        let finite = x.unless(x.is_infinite(), x.literal(0.0).copysign(x));
        let rest = finite - finite.unary(whole);
        match whole {
            Unary::Floor => rest
                .min(just_below(1.0, site.result().0, x))
                .unless(finite.equals(0.0), finite),
            _ => rest.copysign(x),
        }
    })
}
