//! The rarer float functions, computed in doubles to about 40 bits and then rounded.
//!
//! That leaves room for plain series, and is nearly always the correctly rounded result.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, FRAC_2_SQRT_PI, FRAC_PI_2, LN_2, LOG2_E, PI};

use clstep_ir::{Scalar, Unary};

use super::host;
use super::single::{Formula, polynomial};
use crate::lane::Lane;

/// From tools/polynomials.py: `erfc(x) e^(x²) / t`, in powers of `t = 3 / (3 + x)`.
const ERFC: &[f64] = &[
    0.18806222455251717,
    0.18809348271332313,
    0.1771841001358228,
    0.16042691771184195,
    0.10560383141188119,
    0.18133448602631838,
    -0.2138162069611421,
    0.6394568297568733,
    -1.030533771018355,
    1.2757541712754326,
    -1.1436414797248722,
    0.6652693646805516,
    -0.23509558124803753,
    0.04553469924103978,
    -0.003633068552972783,
];
/// Beyond this, `erfc` is less than any float.
const ERFC_LIMIT: f64 = 10.2;
/// And beyond this, the exponential function is outside their range.
const EXP_LIMIT: f64 = 110.0;
/// Below this, a quotient of floats is no nearer to an integer than a double can tell.
const QUOTIENT_LIMIT: f64 = (1 << 26) as f64;

pub(super) fn find(name: &str) -> Option<Formula> {
    Some(match name {
        "expm1" => |x| expm1(double(x)).unless(double(x).equals(0.0), double(x)),
        "log1p" => |x| log1p(double(x)).unless(double(x).equals(0.0), double(x)),
        "sinh" => |x| {
            odd(x, |a| {
                let grown = expm1(a);
                (grown + grown / (grown + 1.0)) * 0.5
            })
        },
        "cosh" => |x| {
            let power = exp(double(x).abs());
            (power + power.literal(1.0) / power) * 0.5
        },
        "asinh" => |x| {
            odd(x, |a| {
                let more = a * a / (sqrt(a.fma(a, 1.0)) + 1.0);
                log1p(a + more).unless(a.is_infinite(), a)
            })
        },
        "acosh" => |x| {
            let excess = double(x) - 1.0;
            log1p(excess + sqrt(excess * (excess + 2.0))).unless(excess.below(0.0), f64::NAN)
        },
        "atanh" => |x| odd(x, |a| log1p((a + a) / (a.literal(1.0) - a)) * 0.5),
        "cbrt" => |x| {
            odd(x, |a| {
                let is_plain = a.above(0.0) & a.below(f64::INFINITY);
                is_plain.select(exp(log(a) * (1.0 / 3.0)), a)
            })
        },
        "asin" => |x| odd(x, asin),
        "asinpi" => |x| odd(x, asin) * FRAC_1_PI,
        "acos" => |x| acos(double(x)),
        "acospi" => |x| acos(double(x)) * FRAC_1_PI,
        "sinpi" => |x| sinpi(double(x)),
        "cospi" => |x| cospi(double(x)),
        "tanpi" => |x| sinpi(double(x)) / cospi(double(x)),
        "erf" => |x| odd(x, erf),
        "erfc" => |x| {
            let tail = erfc(double(x).abs());
            tail.unless(double(x).below(0.0), tail.literal(2.0) - tail)
        },
        "hypot" => |x| {
            let (a, b) = (double(x), double(&x[1..]));
            sqrt(a.fma(a, b * b)).unless(x[0].is_infinite() | x[1].is_infinite(), f64::INFINITY)
        },
        "ldexp" => |x| double(x) * power_of_two(x[1].max(-300).min(300).to(Scalar::Long)),
        "fmod" => |x| modulo(x, Unary::Trunc, "fmod"),
        "remainder" => |x| modulo(x, Unary::Rint, "remainder"),
        _ => return None,
    })
}

fn double<'a>(args: &[Lane<'a>]) -> Lane<'a> {
    args[0].to(Scalar::Double)
}

/// An odd function, from what it is for magnitudes.
fn odd<'a>(args: &[Lane<'a>], function: impl Fn(Lane<'a>) -> Lane<'a>) -> Lane<'a> {
    function(double(args).abs()).copysign(double(args))
}

fn sqrt(x: Lane) -> Lane {
    x.unary(Unary::Sqrt)
}

/// The sum of `term(n) xⁿ`.
fn series(x: Lane, terms: u32, term: impl Fn(u32) -> f64) -> Lane {
    polynomial(x, &(0..terms).map(term).collect::<Vec<_>>())
}

fn factorial(n: u32) -> f64 {
    (1..=n).map(f64::from).product()
}

fn alternating(n: u32) -> f64 {
    if n.is_multiple_of(2) { 1.0 } else { -1.0 }
}

/// Only the low bits of the exponent count.
fn power_of_two(exponent: Lane) -> Lane {
    ((exponent + 1023) << 52).reinterpret(Scalar::Double)
}

/// `s` and `p` such that `e^x = s (1 + p)`, where `s` is a power of two and `p` is small.
fn split_exp(x: Lane) -> [Lane; 2] {
    // Doubles of this size are one apart, so the sum's low bits are the nearest integer.
    const SHIFTER: f64 = (3u64 << 51) as f64;
    let x = x.min(EXP_LIMIT).max(-EXP_LIMIT);
    let shifted = x.fma(LOG2_E, SHIFTER);
    let rest = (shifted - SHIFTER).fma(-LN_2, x);
    let small = series(rest, 10, |n| 1.0 / factorial(n + 1)) * rest;
    [power_of_two(shifted.signed()), small]
}

fn exp(x: Lane) -> Lane {
    let [scale, small] = split_exp(x);
    scale.fma(small, scale)
}

fn expm1(x: Lane) -> Lane {
    let [scale, small] = split_exp(x);
    scale.fma(small, scale - 1.0)
}

/// Of a positive and normal number, from `ln(m) = 2 atanh((m - 1) / (m + 1))`.
fn log(x: Lane) -> Lane {
    const WHOLE: f64 = (1u64 << 52) as f64;
    let to_one = (1f64.to_bits() - FRAC_1_SQRT_2.to_bits()) as i64;
    let biased = (x.unsigned() + to_one) >> 52;
    let significand = (x.unsigned() - ((biased - 1023) << 52)).reinterpret(Scalar::Double);
    let exponent = (biased | WHOLE.to_bits() as i64).reinterpret(Scalar::Double) - (WHOLE + 1023.0);
    let s = (significand - 1.0) / (significand + 1.0);
    exponent.fma(LN_2, series(s * s, 8, |n| 2.0 / f64::from(2 * n + 1)) * s)
}

fn log1p(x: Lane) -> Lane {
    let sum = x + 1.0;
    let logarithm = log(sum) + (x - (sum - 1.0)) / sum;
    let outside = sum
        .equals(0.0)
        .select(x.literal(f64::NEG_INFINITY), f64::NAN);
    (sum.above(0.0)).select(logarithm.unless(x.equals(f64::INFINITY), x), outside)
}

/// The arcsine of `a` up to a half. Beyond that, half of its arccosine.
fn reduced_asin(a: Lane) -> Lane {
    let (is_far, half_gap) = (a.above(0.5), a.fma(-0.5, 0.5));
    let term = |n| {
        factorial(2 * n)
            / (libm::ldexp(factorial(n) * factorial(n), 2 * n as i32) * f64::from(2 * n + 1))
    };
    series(is_far.select(half_gap, a * a), 16, term) * is_far.select(sqrt(half_gap), a)
}

fn asin(a: Lane) -> Lane {
    let angle = reduced_asin(a);
    angle.unless(a.above(0.5), angle.fma(-2.0, FRAC_PI_2))
}

fn acos(x: Lane) -> Lane {
    let angle = reduced_asin(x.abs());
    let far = x.below(0.0).select(angle.fma(-2.0, PI), angle + angle);
    (x.abs().above(0.5)).select(far, x.literal(FRAC_PI_2) - angle.copysign(x))
}

/// The sine of `π (n + reduce(r))`, where `x = n + r` and `n` is the nearest integer.
fn half_turns<'a>(x: Lane<'a>, reduce: impl Fn(Lane<'a>) -> Lane<'a>) -> Lane<'a> {
    let whole = x.unary(Unary::Rint);
    let angle = reduce(x - whole) * PI;
    let sine = series(angle * angle, 9, |n| alternating(n) / factorial(2 * n + 1)) * angle;
    let half = whole * 0.5;
    // A subtraction keeps a zero positive.
    sine.unless(
        half.unary(Unary::Trunc).differs(half),
        x.literal(0.0) - sine,
    )
}

fn sinpi(x: Lane) -> Lane {
    let sine = half_turns(x, |rest| rest);
    sine.unless(sine.equals(0.0), sine.copysign(x))
}

fn cospi(x: Lane) -> Lane {
    half_turns(x, |rest| rest.literal(0.5) - rest.abs())
}

fn erfc(a: Lane) -> Lane {
    let t = a.literal(3.0) / (a.min(ERFC_LIMIT) + 3.0);
    exp(-(a * a)) * t * polynomial(t, ERFC)
}

fn erf(a: Lane) -> Lane {
    let term = |n| alternating(n) * FRAC_2_SQRT_PI / (factorial(n) * f64::from(2 * n + 1));
    (a.below(0.25)).select(series(a * a, 7, term) * a, a.literal(1.0) - erfc(a))
}

/// What is left of `x` once its quotient by `y` is rounded. It is exact.
fn modulo<'a>(args: &[Lane<'a>], rounding: Unary, name: &str) -> Lane<'a> {
    let (x, y) = (double(args), double(&args[1..]));
    let quotient = (x / y).unary(rounding);
    let left = (-quotient).fma(y, x).to(Scalar::Float);
    let is_rare = !quotient.abs().below(QUOTIENT_LIMIT) | args[1].is_infinite();
    let function = host::find(name).expect("the host has every function");
    (left.unless(left.equals(0.0), left.copysign(args[0])))
        .unless_rarely(is_rare, || function.call(args))
}
