//! The formulas of exponentials, logarithms, powers and hyperbolic functions.

use std::f64::consts;

use crate::real::{
    Pair, Real, SHIFTER, Series, integrated, inverse_factorials, power_of_two, select, sure_if,
    to_double,
};

const LN_2: Pair = Pair::new(consts::LN_2, 2.3190468138462996e-17);
const LN_10: Pair = Pair::new(consts::LN_10, -2.1707562233822494e-16);
const LOG2_E: Pair = Pair::new(consts::LOG2_E, 2.0355273740931033e-17);
const LOG10_E: Pair = Pair::new(consts::LOG10_E, 1.098319650216765e-17);
/// Beyond this, the low part of an exponential could be subnormal.
const EXP_LIMIT: f64 = 650.0;

/// `(e^x - 1) / x`.
const EXPM1: Series<15> = Series::falling(inverse_factorials(1, 1, 1.0), 10, 4);
/// `atanh(x) / x`, in powers of `x²`.
const ATANH: Series<12> = Series::falling(integrated([Pair::ONE; _]), 8, 2);
/// The same for a power, which multiplies the error by up to [`EXP_LIMIT`].
const PRECISE_ATANH: Series<14> = Series::falling(integrated([Pair::ONE; _]), 9, 4);

/// `s` and `p` such that `e^x = s (1 + p)`, where `s` is a power of two and `p` is small.
#[inline(always)]
fn split_exp<R: Real>(x: R) -> (f64, R) {
    let shifted = x.high().mul_add(consts::LOG2_E, SHIFTER);
    let rest = x + R::constant(LN_2) * (SHIFTER - shifted);
    let scale = sure_if(x.high().abs() < EXP_LIMIT, power_of_two(shifted.to_bits()));
    (scale, rest.sum(&EXPM1) * rest)
}

#[inline(always)]
pub fn exponential<R: Real>(x: R) -> R {
    let (scale, small) = split_exp(x);
    (small + 1.0).scaled(scale)
}

/// `e^x - 1`.
#[inline(always)]
fn growth<R: Real>(x: f64) -> R {
    let (scale, small) = split_exp(R::from(x));
    small.scaled(scale) + (R::from(scale) + -1.0)
}

/// From `ln(m) = 2 atanh((m - 1) / (m + 1))`. `excess` is `x - 1`, where that has more bits.
#[inline(always)]
fn logarithm<R: Real, const N: usize>(x: R, excess: Option<R>, atanh: &Series<N>) -> R {
    const TO_ONE: u64 = 1f64.to_bits() - consts::FRAC_1_SQRT_2.to_bits();
    let exponent = (x.high().to_bits().wrapping_add(TO_ONE) >> 52).wrapping_sub(1023);
    let is_inside = (x.high() > 1e-300) & (x.high() < 1e300);
    let significand = x.scaled(sure_if(is_inside, power_of_two(exponent.wrapping_neg())));
    let mut above = significand + -1.0;
    if let Some(excess) = excess {
        above = above.unless(exponent == 0, excess);
    }
    let s = above / (significand + 1.0);
    (s * s).sum(atanh) * s.scaled(2.0) + R::constant(LN_2) * to_double(exponent)
}

#[inline(always)]
fn ln<R: Real>(x: f64) -> R {
    logarithm(R::from(x), None, &ATANH)
}

#[inline(always)]
fn ln_of_one_plus<R: Real>(x: R) -> R {
    logarithm(x + 1.0, Some(x), &ATANH)
}

#[inline(always)]
fn precise_ln<R: Real>(x: f64) -> R {
    logarithm(R::from(x), None, &PRECISE_ATANH)
}

#[inline(always)]
pub fn exp<R: Real>(x: f64) -> f64 {
    exponential(R::from(x)).rounded()
}

#[inline(always)]
pub fn exp2<R: Real>(x: f64) -> f64 {
    exponential(R::constant(LN_2) * x).rounded()
}

#[inline(always)]
pub fn exp10<R: Real>(x: f64) -> f64 {
    exponential(R::constant(LN_10) * x).rounded()
}

#[inline(always)]
pub fn expm1<R: Real>(x: f64) -> f64 {
    growth::<R>(x).rounded().copysign(x)
}

#[inline(always)]
pub fn log<R: Real>(x: f64) -> f64 {
    ln::<R>(x).rounded()
}

#[inline(always)]
pub fn log2<R: Real>(x: f64) -> f64 {
    (ln::<R>(x) * R::constant(LOG2_E)).rounded()
}

#[inline(always)]
pub fn log10<R: Real>(x: f64) -> f64 {
    (ln::<R>(x) * R::constant(LOG10_E)).rounded()
}

#[inline(always)]
pub fn log1p<R: Real>(x: f64) -> f64 {
    ln_of_one_plus(R::from(x)).rounded().copysign(x)
}

#[inline(always)]
pub fn powr<R: Real>(x: f64, y: f64) -> f64 {
    exponential(precise_ln::<R>(x) * y).rounded()
}

#[inline(always)]
fn is_whole(x: f64) -> bool {
    x.trunc() == x
}

#[inline(always)]
pub fn pow<R: Real>(x: f64, y: f64) -> f64 {
    let magnitude = sure_if((x > 0.0) | is_whole(y), powr::<R>(x.abs(), y));
    select(is_whole(y * 0.5), magnitude, magnitude.copysign(x))
}

#[inline(always)]
pub fn rootn<R: Real>(x: f64, n: f64) -> f64 {
    let magnitude = exponential(precise_ln::<R>(x.abs()) / R::from(n)).rounded();
    sure_if((x > 0.0) | !is_whole(n * 0.5), magnitude.copysign(x))
}

#[inline(always)]
pub fn cbrt<R: Real>(x: f64) -> f64 {
    const THIRD: Pair = ATANH.terms[1];
    exponential(ln::<R>(x.abs()) * R::constant(THIRD))
        .rounded()
        .copysign(x)
}

#[inline(always)]
pub fn sinh<R: Real>(x: f64) -> f64 {
    let grown = growth::<R>(x.abs());
    (grown + grown / (grown + 1.0))
        .scaled(0.5)
        .rounded()
        .copysign(x)
}

#[inline(always)]
pub fn cosh<R: Real>(x: f64) -> f64 {
    let power = exponential(R::from(x.abs()));
    (power + R::from(1.0) / power).scaled(0.5).rounded()
}

#[inline(always)]
pub fn tanh<R: Real>(x: f64) -> f64 {
    // From 20 on, the result rounds to 1.
    let grown = growth::<R>(2.0 * select(x.abs() > 20.0, 20.0, x.abs()));
    (grown / (grown + 2.0)).rounded().copysign(x)
}

#[inline(always)]
pub fn asinh<R: Real>(x: f64) -> f64 {
    let square = R::from(x) * x;
    let more = square / ((square + 1.0).sqrt() + 1.0);
    ln_of_one_plus(more + x.abs()).rounded().copysign(x)
}

#[inline(always)]
pub fn acosh<R: Real>(x: f64) -> f64 {
    let excess = R::from(x) + -1.0;
    sure_if(
        x >= 1.0,
        ln_of_one_plus(excess + (excess * (excess + 2.0)).sqrt()).rounded(),
    )
}

#[inline(always)]
pub fn atanh<R: Real>(x: f64) -> f64 {
    let excess = R::from(2.0 * x.abs()) / (R::from(1.0) + -x.abs());
    sure_if(
        x.abs() < 1.0,
        ln_of_one_plus(excess).scaled(0.5).rounded().copysign(x),
    )
}
