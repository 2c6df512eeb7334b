//! The common float functions, in 32-bit operations alone.
//!
//! Each reduces its argument to a small interval, keeps what that loses in a second float, and
//! evaluates a polynomial. Where the exact result is a float, such as `pow(10, 2)`, it is returned.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, LN_2, LN_10, LOG2_E, LOG10_E, PI};

use crate::real::select;

// From tools/polynomials.py, lowest power first.
const EXP: &[f32] = &[
    0.49999988,
    0.16666518,
    0.041669656,
    0.008368965,
    0.0013744854,
];
const LOG: &[f32] = &[
    -0.5,
    0.3333331,
    -0.25000015,
    0.20002228,
    -0.1666773,
    0.14217515,
    -0.12409623,
    0.11905728,
    -0.11656278,
    0.066848725,
];
const ATANH: &[f32] = &[0.40000156, 0.2854684, 0.23424739];
const SIN: &[f32] = &[-0.16666667, 0.008333371, -0.00019849438, 2.7949661e-06];
const COS: &[f32] = &[0.041666646, -0.0013887299, 2.443022e-05];
const TANH: &[f32] = &[
    -0.33333293,
    0.13332292,
    -0.053876553,
    0.021477256,
    -0.007932272,
    0.0022913073,
    -0.00035558434,
];
const ATAN: &[f32] = &[
    -0.33333293,
    0.1999836,
    -0.1426229,
    0.1094222,
    -0.08374951,
    0.057478942,
    -0.030709004,
    0.01066674,
    -0.0017389732,
];

/// The first 16 bits of ln 2, whose product with any exponent is exact, and the others.
const LN_2_SHORT: f32 = 45426.0 / 65536.0;
const LN_2_REST: f32 = (LN_2 - LN_2_SHORT as f64) as f32;
/// π/2 minus the double nearest to it.
const FRAC_PI_2_REST: f64 = 6.123233995736766e-17;
/// Beyond this, the exponential function overflows or vanishes.
const EXP_LIMIT: f32 = 110.0;
/// Beyond this, reducing an argument needs more bits of π/2 than three floats hold.
const TRIGONOMETRY_LIMIT: f32 = 131072.0;
/// Up to this, every integer is a float.
const EXACT_INTEGERS: f32 = (1 << 24) as f32;

#[inline(always)]
fn polynomial(x: f32, coefficients: &[f32]) -> f32 {
    let mut sum = coefficients[coefficients.len() - 1];
    for index in (0..coefficients.len() - 1).rev() {
        sum = sum.mul_add(x, coefficients[index]);
    }
    sum
}

/// `x + x³ P(x²)`.
#[inline(always)]
fn odd_polynomial(x: f32, coefficients: &[f32]) -> f32 {
    let square = x * x;
    (square * polynomial(square, coefficients)).mul_add(x, x)
}

/// A constant minus the float nearest to it.
#[inline(always)]
fn rest(constant: f64) -> f64 {
    constant - f64::from(constant as f32)
}

/// A number as the sum of two floats, of which the second is much the smaller.
#[derive(Clone, Copy)]
struct Pair {
    high: f32,
    low: f32,
}

impl Pair {
    /// Exact, if `large` is zero or no smaller than `small`.
    #[inline(always)]
    fn sum(large: f32, small: f32) -> Pair {
        let high = large + small;
        Pair {
            high,
            low: (large - high) + small,
        }
    }

    /// Exact.
    #[inline(always)]
    fn product(x: f32, y: f32) -> Pair {
        let high = x * y;
        Pair {
            high,
            low: x.mul_add(y, -high),
        }
    }

    /// Adds a product that is about as small as the low part.
    #[inline(always)]
    fn plus_product(self, x: f32, y: f32) -> Pair {
        Pair {
            high: self.high,
            low: x.mul_add(y, self.low),
        }
    }

    #[inline(always)]
    fn times_constant(self, constant: f64) -> Pair {
        times_constant(self.high, constant).plus_product(self.low, constant as f32)
    }

    #[inline(always)]
    fn rounded(self) -> f32 {
        self.high + self.low
    }
}

#[inline(always)]
fn times_constant(x: f32, constant: f64) -> Pair {
    Pair::product(x, constant as f32).plus_product(x, rest(constant) as f32)
}

/// The integer nearest to `x * factor`, as a float and as an integer, if it is below 2^22.
#[inline(always)]
fn nearest_integer(x: f32, factor: f64) -> (f32, i32) {
    // Floats of this size are one apart, so the sum's low bits are the integer.
    const SHIFTER: f32 = (3 << 22) as f32;
    let shifted = x.mul_add(factor as f32, SHIFTER);
    (
        shifted - SHIFTER,
        shifted.to_bits().wrapping_sub(SHIFTER.to_bits()) as i32,
    )
}

#[inline(always)]
pub fn exp(x: f32) -> f32 {
    exp_of_sum(x, 0.0)
}

#[inline(always)]
pub fn exp2(x: f32) -> f32 {
    exp_of_pair(times_constant(x, LN_2))
}

#[inline(always)]
pub fn exp10(x: f32) -> f32 {
    exp_of_pair(times_constant(x, LN_10))
}

/// If the high part is out of range, the low part is ignored.
#[inline(always)]
fn exp_of_pair(x: Pair) -> f32 {
    exp_of_sum(x.high, select(x.high.abs() < EXP_LIMIT, x.low, 0.0))
}

/// `2^n e^r`, with `r` within ln 2 / 2 of zero.
#[inline(always)]
fn exp_of_sum(high: f32, low: f32) -> f32 {
    let high = high.clamp(-EXP_LIMIT, EXP_LIMIT);
    let (n, exponent) = nearest_integer(high, LOG2_E);
    let (high, low) = (
        n.mul_add(-LN_2 as f32, high),
        n.mul_add(-rest(LN_2) as f32, low),
    );
    let r = high + low;
    let significand = (high + (r * r).mul_add(polynomial(r, EXP), low)) + 1.0;
    // 2^n may be outside a float's range, so it is applied as two factors.
    let half = exponent >> 1;
    significand * power_of_two(half) * power_of_two(exponent - half)
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent + 127) << 23) as u32)
}

/// `e` and `f` such that `x = 2^e (1 + f)`, with `1 + f` between √½ and √2.
#[inline(always)]
fn split_exponent(x: f32) -> (f32, f32) {
    let is_subnormal = x < f32::MIN_POSITIVE;
    let bits = select(is_subnormal, x * EXACT_INTEGERS, x).to_bits();
    let exponent = bits.wrapping_sub((FRAC_1_SQRT_2 as f32).to_bits()) as i32 >> 23;
    let significand = f32::from_bits(bits.wrapping_sub((exponent << 23) as u32));
    (
        (exponent - select(is_subnormal, 24, 0)) as f32,
        significand - 1.0,
    )
}

/// Corrects a logarithm for arguments that are not positive and finite.
#[inline(always)]
fn with_log_limits(x: f32, logarithm: f32) -> f32 {
    let outside = select(x == 0.0, f32::NEG_INFINITY, f32::NAN);
    select(x > 0.0, select(x == f32::INFINITY, x, logarithm), outside)
}

#[inline(always)]
pub fn log(x: f32) -> f32 {
    let (e, f) = split_exponent(x);
    let small = (f * polynomial(f, LOG)).mul_add(f, e * LN_2_REST);
    with_log_limits(x, e.mul_add(LN_2_SHORT, f + small))
}

/// The natural logarithm to about 34 bits, from `ln(1 + f) = 2 atanh(s)` with `s = f / (2 + f)`.
#[inline(always)]
fn precise_log(x: f32) -> Pair {
    let (e, f) = split_exponent(x);
    let divisor = Pair::sum(2.0, f);
    let inverse = 1.0 / divisor.high;
    let s = f * inverse;
    let s_low = (-s).mul_add(divisor.low, (-s).mul_add(divisor.high, f)) * inverse;

    let square = Pair::product(s, s);
    let cube = Pair::product(square.high, s).plus_product(square.low, s);
    // The derivative of the series, which is about 2 (1 + s²), carries the low part of `s`.
    let cubic = cube
        .times_constant(2.0 / 3.0)
        .plus_product(s_low, square.high.mul_add(2.0, 2.0))
        .plus_product(cube.high * square.high, polynomial(square.high, ATANH));

    let series = Pair::sum(s + s, cubic.high);
    let total = Pair::sum(e * LN_2_SHORT, series.high);
    Pair::sum(
        total.high,
        e.mul_add(LN_2_REST, total.low + series.low + cubic.low),
    )
}

#[inline(always)]
pub fn log2(x: f32) -> f32 {
    with_log_limits(x, precise_log(x).times_constant(LOG2_E).rounded())
}

#[inline(always)]
pub fn log10(x: f32) -> f32 {
    with_log_limits(x, precise_log(x).times_constant(LOG10_E).rounded())
}

/// `e^(y ln |x|)`, which is a NaN where that product is.
#[inline(always)]
fn power_of_magnitude(x: f32, y: f32) -> f32 {
    let logarithm = precise_log(x.abs());
    let high = with_log_limits(x.abs(), logarithm.high);
    exp_of_pair(Pair::product(y, high).plus_product(y, logarithm.low))
}

#[inline(always)]
pub fn pow(x: f32, y: f32) -> f32 {
    let (is_integer, magnitude) = (y.trunc() == y, power_of_magnitude(x, y));
    let is_odd = is_integer & ((y * 0.5).trunc() != y * 0.5);
    let is_complex = (x < 0.0) & (x > f32::NEG_INFINITY) & !is_integer;
    let power = select(is_odd & x.is_sign_negative(), -magnitude, magnitude);
    select(
        (y == 0.0) | (x == 1.0),
        1.0,
        select(is_complex, f32::NAN, power),
    )
}

#[inline(always)]
pub fn powr(x: f32, y: f32) -> f32 {
    select(x < 0.0, f32::NAN, power_of_magnitude(x, y))
}

#[inline(always)]
pub fn pown(x: f32, n: i32) -> f32 {
    let n = n as f32;
    select(n.abs() < EXACT_INTEGERS, pow(x, n), f32::NAN)
}

/// The number of quarter turns in `x`, and the sine and cosine of what is left.
#[inline(always)]
fn quarter_turns(x: f32) -> (i32, Pair, Pair) {
    let x = select(x.abs() < TRIGONOMETRY_LIMIT, x, f32::NAN);
    let (n, turns) = nearest_integer(x, FRAC_2_PI);
    let second = Pair::product(n, -rest(FRAC_PI_2) as f32);
    let angle = Pair::sum(n.mul_add(-FRAC_PI_2 as f32, x), second.high);
    let third = (rest(rest(FRAC_PI_2)) + FRAC_PI_2_REST) as f32;
    let (r, low) = (angle.high, n.mul_add(-third, angle.low + second.low));

    let (square, half) = (r * r, r * -0.5);
    let parabola = half.mul_add(r, 1.0);
    let sine = Pair {
        high: r,
        low: (square * polynomial(square, SIN)).mul_add(r, low * parabola),
    };
    let cosine = Pair {
        high: parabola,
        low: half.mul_add(r, 1.0 - parabola),
    }
    .plus_product(-r, low)
    .plus_product(square * square, polynomial(square, COS));
    (turns, sine, cosine)
}

/// The sine of `x` plus some quarter turns.
#[inline(always)]
fn sine(x: f32, more_turns: i32) -> f32 {
    let (turns, sine, cosine) = quarter_turns(x);
    let turns = turns.wrapping_add(more_turns);
    let magnitude = select(turns & 1 == 0, sine.rounded(), cosine.rounded());
    f32::from_bits(magnitude.to_bits() ^ ((turns >> 1) << 31) as u32)
}

#[inline(always)]
pub fn sin(x: f32) -> f32 {
    select(x == 0.0, x, sine(x, 0))
}

#[inline(always)]
pub fn cos(x: f32) -> f32 {
    sine(x, 1)
}

#[inline(always)]
pub fn tan(x: f32) -> f32 {
    let (turns, sine, cosine) = quarter_turns(x);
    let is_even = turns & 1 == 0;
    let [above, below] = [
        Pair::sum(
            select(is_even, sine.high, cosine.high),
            select(is_even, sine.low, cosine.low),
        ),
        Pair::sum(
            select(is_even, cosine.high, sine.high),
            select(is_even, cosine.low, sine.low),
        ),
    ];
    let quotient = above.high / below.high;
    let remainder = (-quotient).mul_add(below.high, above.high) + above.low;
    let quotient = quotient + (-quotient).mul_add(below.low, remainder) / below.high;
    select(x == 0.0, x, select(is_even, quotient, -quotient))
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    // From 10 on, the result rounds to 1.
    let magnitude = select(x.abs() > 10.0, 10.0, x.abs());
    let far = 1.0 - 2.0 / (exp(magnitude + magnitude) + 1.0);
    select(magnitude < 1.0, odd_polynomial(magnitude, TANH), far).copysign(x)
}

#[inline(always)]
pub fn atan(x: f32) -> f32 {
    atan2(x, 1.0)
}

#[inline(always)]
pub fn atan2(y: f32, x: f32) -> f32 {
    let is_steep = y.abs() > x.abs();
    let (short, long) = (select(is_steep, x, y).abs(), select(is_steep, y, x).abs());
    // The quotient of two zeros is taken as 0, and that of two infinities as 1.
    let slope = select(short == long, select(long > 0.0, 1.0, 0.0), short / long);
    let angle = odd_polynomial(slope, ATAN);
    let angle = select(
        is_steep,
        (rest(FRAC_PI_2) as f32 - angle) + FRAC_PI_2 as f32,
        angle,
    );
    select(
        x.is_sign_negative(),
        (rest(PI) as f32 - angle) + PI as f32,
        angle,
    )
    .copysign(y)
}
