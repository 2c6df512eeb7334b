//! Relational functions, and the others that choose between lanes.

use clstep_ir::Scalar;

use super::family::{Family, TERNARY};
use crate::lane::{Lane, Lanes, Test};
use crate::signature::{FLOATS, INTEGERS, NUMBERS};
use crate::site::Site;

pub(super) fn find(name: &str) -> Option<Family> {
    let class = |test: for<'a> fn(Lane<'a>) -> Test<'a>| {
        Family::new(FLOATS, &["Rn(Tn)"], move |s| {
            s.map_bits(|[x]| truth(s, test(x)))
        })
    };
    let relation = |test: for<'a> fn(Lane<'a>, Lane<'a>) -> Test<'a>| {
        Family::new(FLOATS, &["Rn(Tn, Tn)"], move |s| {
            s.map(|[x, y]| truth(s, test(x, y)))
        })
    };
    let quantifier = |join: for<'a> fn(Test<'a>, Test<'a>) -> Test<'a>| {
        Family::new(INTEGERS, &["int(Tn)"], move |s| {
            let joined = s.lanes(0).into_iter().map(Lane::sign_bit).reduce(join);
            joined
                .map(|test| test.to(Scalar::Int))
                .into_iter()
                .collect()
        })
    };
    Some(match name {
        "isequal" => relation(|x, y| x.equals(y)),
        "isnotequal" => relation(|x, y| x.differs(y)),
        "isgreater" => relation(|x, y| x.above(y)),
        "isgreaterequal" => relation(|x, y| x.at_least(y)),
        "isless" => relation(|x, y| x.below(y)),
        "islessequal" => relation(|x, y| x.at_most(y)),
        "islessgreater" => relation(|x, y| x.below(y) | x.above(y)),
        "isordered" => relation(|x, y| x.equals(x) & y.equals(y)),
        "isunordered" => relation(|x, y| x.is_nan() | y.is_nan()),
        "isfinite" => class(|x| x.widened().abs().below(f64::INFINITY)),
        "isinf" => class(|x| x.widened().is_infinite()),
        "isnan" => class(|x| x.widened().is_nan()),
        "isnormal" => class(is_normal),
        "signbit" => class(|x| x.sign_bit()),
        "any" => quantifier(|a, b| a | b),
        "all" => quantifier(|a, b| a & b),
        "bitselect" => Family::new(NUMBERS, TERNARY, |s| {
            s.map_bits(|[x, y, mask]| x.merge_bits(y, mask))
        }),
        "select" => Family::new(NUMBERS, &["Tn(Tn, Tn, In)", "Tn(Tn, Tn, Un)"], |s| {
            let is_vector = s.result().1 > 1;
            s.map_bits(|[x, y, c]| {
                x.unless(
                    if is_vector {
                        c.sign_bit()
                    } else {
                        c.differs(0)
                    },
                    y,
                )
            })
        }),
        "shuffle" => Family::new(NUMBERS, &["Tn(Tm, Un)"], shuffle).widths(&[2, 4, 8, 16]),
        "shuffle2" => Family::new(NUMBERS, &["Tn(Tm, Tm, Un)"], shuffle).widths(&[2, 4, 8, 16]),
        _ => return None,
    })
}

/// Truth is 1 in a scalar and -1 in a vector.
fn truth<'a>(site: &Site<'a>, test: Test<'a>) -> Lane<'a> {
    match site.result() {
        (scalar, 1) => test.to(scalar),
        (scalar, _) => test.to_mask(scalar),
    }
}

fn is_normal(x: Lane) -> Test {
    let least = match x.scalar {
        Scalar::Half => half::f16::MIN_POSITIVE.into(),
        Scalar::Float => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    };
    let magnitude = x.widened().abs();
    magnitude.at_least(least) & magnitude.below(f64::INFINITY)
}

fn shuffle<'a>(site: &Site<'a>) -> Lanes<'a> {
    let mask = site.arg_count() - 1;
    let sources: Lanes = (0..mask).flat_map(|index| site.lanes(index)).collect();
    // A tree of selects, with one level for each bit of the index.
    let pick = |index: Lane<'a>| {
        let mut choices = sources.clone();
        for bit in 0..sources.len().ilog2() {
            let is_odd = (index & (1 << bit)).differs(0);
            choices = choices
                .chunks(2)
                .map(|pair| is_odd.select(pair[1], pair[0]))
                .collect();
        }
        choices[0]
    };
    site.lanes(mask).into_iter().map(pick).collect()
}
