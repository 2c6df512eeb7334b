//! Single numbers: text and arithmetic values to a scalar's bits, and back.

use std::ops::RangeInclusive;

use anyhow::{Result, anyhow, bail, ensure};
use clstep_ir::Scalar;
use half::f16;

/// The bits of the value that `text` spells, which must fit the type.
pub(crate) fn parse(scalar: Scalar, text: &str) -> Result<u64> {
    let name = scalar.name();
    if scalar.is_float() {
        let wide = parse_float(text)?;
        // Rounding the text to a double first could round twice.
        let bits = match (scalar, text.parse::<f32>()) {
            (Scalar::Float, Ok(narrow)) => narrow.to_bits().into(),
            _ => from_float(scalar, wide),
        };
        ensure!(
            to_float(scalar, bits).is_finite() || !wide.is_finite(),
            "{text} is too large for a {name}"
        );
        return Ok(bits);
    }
    let value = parse_integer(text).map_err(|error| anyhow!("{error}, and the type is {name}"))?;
    let (range, mask) = (integer_range(scalar), scalar.ty().mask());
    let is_bit_pattern = text.starts_with("0x") && value <= mask.into();
    if !range.contains(&value) && !is_bit_pattern {
        bail!(
            "{text} is outside the range of {name}, {} to {}",
            range.start(),
            range.end()
        );
    }
    Ok(value as u64 & mask)
}

pub(crate) fn parse_float(text: &str) -> Result<f64> {
    let without_suffix = || text.strip_suffix(['f', 'F'])?.parse().ok();
    let number = text
        .parse()
        .ok()
        .or_else(|| Some(integer_literal(text)? as f64));
    number
        .or_else(without_suffix)
        .ok_or_else(|| anyhow!("'{text}' is not a number"))
}

/// Also takes `1e6` and `2.0`.
pub(crate) fn parse_integer(text: &str) -> Result<i128> {
    if let Some(value) = integer_literal(text) {
        return Ok(value);
    }
    let value = parse_float(text)?;
    ensure!(value.fract() == 0.0, "{text} is not a whole number");
    Ok(value as i128)
}

pub(crate) fn parse_count(text: &str) -> Result<u64> {
    let count = parse_integer(text)
        .ok()
        .and_then(|count| u64::try_from(count).ok());
    count.ok_or_else(|| anyhow!("'{text}' is not a count"))
}

fn integer_literal(text: &str) -> Option<i128> {
    let (sign, digits) = text
        .strip_prefix('-')
        .map_or((1, text), |digits| (-1, digits));
    let digits = digits.trim_end_matches(['u', 'U', 'l', 'L']);
    let magnitude = match digits
        .strip_prefix("0x")
        .or_else(|| digits.strip_prefix("0X"))
    {
        Some(hex) => u64::from_str_radix(hex, 16).ok()?,
        None if text == "true" => 1,
        None if text == "false" => 0,
        None => digits.parse().ok()?,
    };
    Some(sign * i128::from(magnitude))
}

pub(crate) fn integer_range(scalar: Scalar) -> RangeInclusive<i128> {
    let bits = scalar.size() * 8;
    match scalar {
        Scalar::Bool => 0..=1,
        _ if scalar.is_signed() => -(1 << (bits - 1))..=(1 << (bits - 1)) - 1,
        _ => 0..=(1 << bits) - 1,
    }
}

/// The nearest value of a float type.
#[inline]
pub fn from_float(scalar: Scalar, value: f64) -> u64 {
    match scalar {
        Scalar::Half => f16::from_f64(value).to_bits().into(),
        Scalar::Float => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// The value of any scalar.
#[inline]
pub fn to_float(scalar: Scalar, bits: u64) -> f64 {
    match scalar {
        Scalar::Half => f16::from_bits(bits as u16).into(),
        Scalar::Float => f32::from_bits(bits as u32).into(),
        Scalar::Double => f64::from_bits(bits),
        _ => to_integer(scalar, bits) as f64,
    }
}

/// The value of an integer.
#[inline]
pub fn to_integer(scalar: Scalar, bits: u64) -> i128 {
    let unused = 64 - scalar.size() * 8;
    if scalar.is_signed() {
        ((bits << unused) as i64 >> unused).into()
    } else {
        bits.into()
    }
}

/// How many values of a float type lie between two. Any two NaNs are 0 apart, and so are the two
/// zeros; `None` if only one is a NaN.
pub fn ulp_distance(scalar: Scalar, a: u64, b: u64) -> Option<u64> {
    let sign = 1 << (scalar.size() * 8 - 1);
    let rank = |bits: u64| {
        if bits & sign == 0 {
            bits as i64
        } else {
            -((bits ^ sign) as i64)
        }
    };
    match (to_float(scalar, a).is_nan(), to_float(scalar, b).is_nan()) {
        (true, true) => Some(0),
        (false, false) => Some(rank(a).abs_diff(rank(b))),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_must_fit() {
        assert_eq!(parse(Scalar::Char, "-128").unwrap(), 0x80);
        assert_eq!(parse(Scalar::Int, "0xffffffff").unwrap(), 0xffff_ffff);
        assert_eq!(
            parse(Scalar::ULong, "18446744073709551615").unwrap(),
            u64::MAX
        );
        assert_eq!(parse(Scalar::UInt, "1e3").unwrap(), 1000);
        for text in ["256", "-1", "0x100", "2.5", "nan", "inf", "", "x"] {
            assert!(parse(Scalar::UChar, text).is_err(), "{text}");
        }
    }

    #[test]
    fn floats_round_once() {
        let just_above_a_tie = "1.00000005960464477539062500001";
        assert_eq!(parse(Scalar::Float, just_above_a_tie).unwrap(), 0x3f80_0001);
        assert_eq!(parse(Scalar::Float, "2.5f").unwrap(), 0x4020_0000);
        assert_eq!(parse(Scalar::Half, "-inf").unwrap(), 0xfc00);
        assert!(parse(Scalar::Float, "1e39").is_err());
    }

    #[test]
    fn distances_cross_zero() {
        assert_eq!(ulp_distance(Scalar::Float, 0x8000_0001, 2), Some(3));
        assert_eq!(
            ulp_distance(Scalar::Float, 0x7fff_ffff, 0xffc0_0000),
            Some(0)
        );
        assert_eq!(ulp_distance(Scalar::Float, 0x7fff_ffff, 0), None);
    }
}
