//! `convert_` and `as_`.

use clstep_ir::{Cast, Scalar, Unary};

use super::family::Family;
use crate::lane::{Lane, Lanes, Test, limits};
use crate::signature::{
    ArgType, NUMBERS, WIDTHS, integer, number_name, number_size, scalar_named, split_lanes,
};
use crate::site::Site;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rounding {
    Nearest,
    TowardsZero,
    Up,
    Down,
}

impl Rounding {
    /// Splits a suffix such as `_rte` off a name.
    pub fn split(name: &str) -> (&str, Option<Rounding>) {
        match name.rsplit_once('_') {
            Some((rest, "rte")) => (rest, Some(Rounding::Nearest)),
            Some((rest, "rtz")) => (rest, Some(Rounding::TowardsZero)),
            Some((rest, "rtp")) => (rest, Some(Rounding::Up)),
            Some((rest, "rtn")) => (rest, Some(Rounding::Down)),
            _ => (name, None),
        }
    }
}

pub(super) fn find(name: &str) -> Option<Family> {
    match name.split_once('_')? {
        ("convert", rest) => conversion(rest),
        ("as", rest) => reinterpretation(rest),
        _ => None,
    }
}

fn conversion(name: &str) -> Option<Family> {
    let (name, rounding) = Rounding::split(name);
    let (name, saturates) = name
        .strip_suffix("_sat")
        .map_or((name, false), |name| (name, true));
    let (base, lanes) = split_lanes(name)?;
    let to = scalar_named(base).filter(|to| !(to.is_float() && saturates))?;
    let form = format!(
        "{name}({})",
        if lanes == 1 {
            "T".into()
        } else {
            format!("T{lanes}")
        }
    );
    Some(Family::new(NUMBERS, &[form], move |s| {
        s.map_bits(|[x]| match x.scalar.is_float() {
            _ if to.is_float() => to_float(x, to, rounding),
            true => float_to_integer(x.widened(), to, rounding, saturates),
            false if saturates => saturate(x, to),
            false => x.to(to),
        })
    }))
}

/// From one integer type to another.
pub(super) fn saturate(mut x: Lane, to: Scalar) -> Lane {
    let ((from_least, from_greatest), (least, greatest)) = (limits(x.scalar), limits(to));
    if least > from_least {
        x = x.max(least as i64);
    }
    if greatest < from_greatest {
        x = x.min(greatest as i64);
    }
    x.to(to)
}

fn float_to_integer(x: Lane, to: Scalar, rounding: Option<Rounding>, saturates: bool) -> Lane {
    let whole = match rounding {
        Some(Rounding::Nearest) => x.unary(Unary::Rint),
        Some(Rounding::Up) => x.unary(Unary::Ceil),
        Some(Rounding::Down) => x.unary(Unary::Floor),
        Some(Rounding::TowardsZero) | None => x,
    };
    match (saturates, to.is_signed()) {
        (true, _) => whole.to(to),
        (false, true) => whole.cast(Cast::FloatToSigned, to),
        (false, false) => whole.cast(Cast::FloatToUnsigned, to),
    }
}

/// Rounds to the nearest, and steps to the neighbour if that lies on the wrong side.
pub(super) fn to_float(x: Lane, to: Scalar, rounding: Option<Rounding>) -> Lane {
    let nearest = x.to(to);
    let is_exact = x.scalar.size() < to.size() || x.scalar == to;
    let Some(rounding) = rounding.filter(|&r| r != Rounding::Nearest && !is_exact) else {
        return nearest;
    };
    let (is_below, is_above) = compare_exactly(nearest, x);
    let (bits, is_negative) = (nearest.signed(), nearest.sign_bit());
    let upwards = is_negative.select(bits.literal(-1), 1);
    let stepped = match rounding {
        Rounding::Up => bits.unless(is_below, bits + upwards),
        Rounding::Down => bits.unless(is_above, bits - upwards),
        _ => bits.unless(
            (is_negative & is_below) | (!is_negative & is_above),
            bits - 1,
        ),
    };
    stepped.reinterpret(to)
}

/// Whether the float that `x` was rounded to is below it, and whether above.
fn compare_exactly<'a>(rounded: Lane<'a>, x: Lane<'a>) -> (Test<'a>, Test<'a>) {
    let back = rounded.to(x.scalar);
    let (is_below, is_above) = (back.below(x), back.above(x));
    if x.scalar.is_float() {
        return (is_below, is_above);
    }
    // On the way back, a value beyond the integer's range has saturated.
    let (rounded, (least, greatest)) = (rounded.widened(), limits(x.scalar));
    (
        is_below | rounded.below(least as f64),
        is_above | rounded.at_least((greatest + 1) as f64),
    )
}

fn reinterpretation(name: &str) -> Option<Family> {
    let (base, lanes) = split_lanes(name)?;
    let size = number_size(scalar_named(base)?, lanes);
    let types = NUMBERS
        .iter()
        .flat_map(|&scalar| WIDTHS.iter().map(move |&n| (scalar, n)));
    let mut forms: Vec<String> = types
        .filter(|&(scalar, lanes)| number_size(scalar, lanes) == size)
        .map(|(scalar, lanes)| format!("{name}({})", number_name(scalar, lanes)))
        .collect();
    if size == 8 {
        forms.push(format!("{name}(const void*)"));
    }
    Some(Family::fixed(&forms, reinterpret).without_conversions())
}

/// Devices are little-endian, and the padding of three lanes reads as zero.
fn reinterpret<'a>(site: &Site<'a>) -> Lanes<'a> {
    let from = match site.call.params[0] {
        ArgType::Pointer { .. } => {
            vec![
                site.code
                    .lane(Scalar::ULong, site.raw(0))
                    .cast(Cast::Bits, Scalar::ULong),
            ]
        }
        _ => site.lanes(0),
    };
    let (to, lanes) = site.result();
    let (from_size, size) = (from[0].scalar.size() as usize, to.size() as usize);
    let bits = integer(to.size(), false);
    let lane_at = |start: usize| {
        let parts = from
            .iter()
            .skip(start / from_size)
            .take(size.div_ceil(from_size));
        let placed = parts
            .enumerate()
            .map(|(i, part)| match (start % from_size, i * from_size) {
                (0, 0) => part.unsigned().to(bits),
                (0, offset) => part.unsigned().to(bits) << (offset as i64 * 8),
                (offset, _) => (part.unsigned() >> (offset as i64 * 8)).to(bits),
            });
        placed
            .reduce(|a, b| a | b)
            .unwrap_or_else(|| site.code.constant(bits, 0))
            .reinterpret(to)
    };
    (0..usize::from(lanes))
        .map(|lane| lane_at(lane * size))
        .collect()
}
