//! Geometric functions.

use clstep_ir::Scalar;

use super::family::Family;
use super::integer_dot;
use crate::lane::{Lane, Lanes};
use crate::math;
use crate::precision::{FAST_STEP_ULP, STEP_ULP};
use crate::signature::FLOATS;
use crate::site::Site;

pub(super) fn find(name: &str) -> Option<Family> {
    let (name, is_fast) = name
        .strip_prefix("fast_")
        .map_or((name, false), |name| (name, true));
    let family = match name {
        "dot" if !is_fast => Family::new(FLOATS, &["T(Tn, Tn)"], |s| {
            narrowed(s, [dot(&widened(s, 0), &widened(s, 1))])
        }),
        "cross" if !is_fast => Family::new(FLOATS, &["T3(T3, T3)", "T4(T4, T4)"], cross),
        "length" => Family::new(FLOATS, &["T(Tn)"], move |s| {
            narrowed(s, [length(s, &widened(s, 0), is_fast)])
        }),
        "distance" => Family::new(FLOATS, &["T(Tn, Tn)"], move |s| {
            let differences = s.map_bits(|[x, y]| x.widened() - y.widened());
            narrowed(s, [length(s, &differences, is_fast)])
        }),
        "normalize" => Family::new(FLOATS, &["Tn(Tn)"], move |s| {
            narrowed(s, normalize(s, widened(s, 0), is_fast))
        }),
        _ => return None,
    };
    let (scalars, ulp) = match is_fast {
        true => (&[Scalar::Float][..], FAST_STEP_ULP),
        false => (FLOATS, STEP_ULP),
    };
    let family = Family { scalars, ..family };
    let family = family.widths(&[1, 2, 3, 4]).formula(ulp);
    Some(match name {
        "dot" => integer_dot::with_bytes(family),
        _ => family,
    })
}

pub(crate) fn widened<'a>(site: &Site<'a>, index: usize) -> Lanes<'a> {
    site.lanes(index).into_iter().map(Lane::widened).collect()
}

pub(crate) fn narrowed<'a>(
    site: &Site<'a>,
    lanes: impl IntoIterator<Item = Lane<'a>>,
) -> Lanes<'a> {
    lanes
        .into_iter()
        .map(|lane| lane.to(site.result().0))
        .collect()
}

pub(crate) fn dot<'a>(x: &[Lane<'a>], y: &[Lane<'a>]) -> Lane<'a> {
    (1..x.len()).fold(x[0] * y[0], |sum, i| sum + x[i] * y[i])
}

fn cross<'a>(site: &Site<'a>) -> Lanes<'a> {
    let (x, y) = (widened(site, 0), widened(site, 1));
    let minors = [(1, 2), (2, 0), (0, 1)].map(|(i, j)| x[i] * y[j] - x[j] * y[i]);
    narrowed(
        site,
        minors
            .into_iter()
            .chain((x.len() == 4).then(|| x[0].literal(0.0))),
    )
}

fn largest<'a>(lanes: &[Lane<'a>]) -> Lane<'a> {
    lanes[1..]
        .iter()
        .fold(lanes[0].abs(), |largest, lane| largest.max(lane.abs()))
}

/// A power of two that keeps squares from overflowing or vanishing, and its inverse. Both are 1
/// for ordinary magnitudes.
fn scale(largest: Lane) -> [Lane; 2] {
    let (limit, shift) = if largest.scalar == Scalar::Float {
        (50, 95)
    } else {
        (450, 600)
    };
    let power = |exponent| libm::scalbn(1.0, exponent);
    let (is_huge, is_tiny) = (largest.above(power(limit)), largest.below(power(-limit)));
    [shift, -shift].map(|up| {
        largest
            .literal(1.0)
            .unless(is_huge, power(-up))
            .unless(is_tiny, power(up))
    })
}

fn length<'a>(site: &Site<'a>, lanes: &[Lane<'a>], is_fast: bool) -> Lane<'a> {
    if is_fast {
        return math::call(site, "sqrt", &[vec![dot(lanes, lanes)]])[0];
    }
    let [factor, inverse] = scale(largest(lanes));
    let scaled: Lanes = lanes.iter().map(|&lane| lane * factor).collect();
    length(site, &scaled, true) * inverse
}

fn normalize<'a>(site: &Site<'a>, mut lanes: Lanes<'a>, is_fast: bool) -> Lanes<'a> {
    let divisor = |lanes: &[Lane<'a>]| {
        let length = length(site, lanes, true);
        length.unless(length.equals(0.0), 1.0)
    };
    if is_fast {
        let divisor = divisor(&lanes);
        return lanes.into_iter().map(|lane| lane / divisor).collect();
    }
    let largest = largest(&lanes);
    let (has_infinity, [factor, _]) = (largest.equals(f64::INFINITY), scale(largest));
    // If any lane is infinite, the infinite lanes count as ±1 and the others as 0.
    let up = factor.max(1.0).unless(has_infinity, 0.0);
    let down = factor.min(1.0).unless(has_infinity, 1.0);
    for lane in &mut lanes {
        let is_infinite = lane.is_infinite();
        let finite = lane.unless(is_infinite, lane.literal(1.0).copysign(*lane));
        *lane = finite * up.unless(is_infinite, 1.0);
    }
    // A lane is scaled down only after its division, so that a small one does not vanish first.
    let divisor = divisor(&lanes.iter().map(|&lane| lane * down).collect::<Lanes>());
    lanes.into_iter().map(|x| x / divisor * down).collect()
}
