//! The formulas whose results need no rounding, or only that of one operation.

use crate::real::{power_of_two, select, sure_if, to_double};

/// What is left of `x` beside a whole quotient. It is exact if it is smaller than `y`.
#[inline(always)]
fn left_over(x: f64, y: f64, quotient: f64) -> f64 {
    (-quotient).mul_add(y.abs(), x.abs())
}

#[inline(always)]
pub fn fmod(x: f64, y: f64) -> f64 {
    let left = left_over(x, y, (x / y).abs().trunc());
    sure_if((left >= 0.0) & (left < y.abs()), left.copysign(x))
}

#[inline(always)]
fn nearest_quotient(x: f64, y: f64) -> f64 {
    let quotient = (x / y).abs().round_ties_even();
    sure_if(2.0 * left_over(x, y, quotient).abs() < y.abs(), quotient)
}

#[inline(always)]
pub fn remainder(x: f64, y: f64) -> f64 {
    left_over(x, y, nearest_quotient(x, y)) * 1f64.copysign(x)
}

/// The sign and the low seven bits of the quotient.
#[inline(always)]
pub fn quotient(x: f64, y: f64) -> f64 {
    let whole = nearest_quotient(x, y);
    let low = (whole / 128.0).trunc().mul_add(-128.0, whole);
    select(x.is_sign_negative() != y.is_sign_negative(), 0.0 - low, low)
}

#[inline(always)]
pub fn ldexp(x: f64, n: i32) -> f64 {
    sure_if(n.unsigned_abs() < 1023, x * power_of_two(n as u64))
}

#[inline(always)]
fn is_normal(x: f64) -> bool {
    (x.abs() >= f64::MIN_POSITIVE) & (x.abs() <= f64::MAX)
}

#[inline(always)]
pub fn logb(x: f64) -> f64 {
    sure_if(is_normal(x), to_double(x.abs().to_bits() >> 52) - 1023.0)
}

#[inline(always)]
pub fn significand(x: f64) -> f64 {
    let bits = x.to_bits() & !f64::INFINITY.to_bits() | 0.5f64.to_bits();
    sure_if(is_normal(x), f64::from_bits(bits))
}
