//! The common float functions, in 32-bit operations alone.
//!
//! Each reduces its argument to a small interval, keeps what that loses in a second float, and
//! evaluates a polynomial. Where the exact result is a float, such as `pow(10, 2)`, it is returned.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, LN_2, LN_10, LOG2_E, LOG10_E, PI};

use clstep_ir::{Scalar, Unary};

use super::host;
use crate::lane::Lane;

/// Takes floats or doubles.
pub(crate) type Formula = for<'a> fn(&[Lane<'a>]) -> Lane<'a>;

// From tools/polynomials.py, lowest power first.
const EXP: &[f64] = &[
    4.99999881e-01,
    1.66665182e-01,
    4.16696556e-02,
    8.36896524e-03,
    1.37448544e-03,
];
const LOG: &[f64] = &[
    -5.00000000e-01,
    3.33333105e-01,
    -2.50000149e-01,
    2.00022280e-01,
    -1.66677296e-01,
    1.42175153e-01,
    -1.24096230e-01,
    1.19057283e-01,
    -1.16562784e-01,
    6.68487251e-02,
];
const ATANH: &[f64] = &[4.00001556e-01, 2.85468400e-01, 2.34247386e-01];
const SIN: &[f64] = &[
    -1.66666672e-01,
    8.33337102e-03,
    -1.98494381e-04,
    2.79496612e-06,
];
const COS: &[f64] = &[4.16666456e-02, -1.38872990e-03, 2.44302191e-05];
const TANH: &[f64] = &[
    -3.33332926e-01,
    1.33322924e-01,
    -5.38765527e-02,
    2.14772560e-02,
    -7.93227181e-03,
    2.29130732e-03,
    -3.55584343e-04,
];
const ATAN: &[f64] = &[
    -3.33332926e-01,
    1.99983597e-01,
    -1.42622903e-01,
    1.09422199e-01,
    -8.37495103e-02,
    5.74789420e-02,
    -3.07090040e-02,
    1.06667401e-02,
    -1.73897319e-03,
];

/// The first 16 bits of ln 2, whose product with any exponent is exact.
const LN_2_SHORT: f64 = 45426.0 / 65536.0;
/// π/2 minus the double nearest to it.
const FRAC_PI_2_REST: f64 = 6.123233995736766e-17;
/// Beyond this, the exponential function overflows or vanishes.
const EXP_LIMIT: f64 = 110.0;
/// Beyond this, reducing an argument needs more bits of π/2 than three floats hold.
const TRIGONOMETRY_LIMIT: f64 = 131072.0;
/// Up to this, every integer is a float.
const EXACT_INTEGERS: f64 = (1 << 24) as f64;

pub(super) fn find(name: &str) -> Option<Formula> {
    Some(match name {
        "exp" => |x| exp(x[0]),
        "exp2" => |x| exp_of_pair(times_constant(x[0], LN_2)),
        "exp10" => |x| exp_of_pair(times_constant(x[0], LN_10)),
        "log" => |x| log(x[0]),
        "log2" => |x| log_in_base(x[0], LOG2_E),
        "log10" => |x| log_in_base(x[0], LOG10_E),
        "pow" => |x| pow(x[0], x[1]),
        "powr" => |x| power_of_magnitude(x[0], x[1]).unless(x[0].below(0.0), f64::NAN),
        "pown" => |x| {
            let n = x[1].to(Scalar::Float);
            or_host(pow(x[0], n), n, EXACT_INTEGERS, "pown", x)
        },
        "sin" => |x| periodic(sine(x[0], 0).unless(x[0].equals(0.0), x[0]), "sin", x),
        "cos" => |x| periodic(sine(x[0], 1), "cos", x),
        "tan" => |x| periodic(tan(x[0]), "tan", x),
        "tanh" => |x| tanh(x[0]),
        "atan" => |x| atan2(x[0], x[0].literal(1.0)),
        "atan2" => |x| atan2(x[0], x[1]),
        _ => return None,
    })
}

/// `result`, or the host's result in its place where `watched` reaches the limit.
fn or_host<'a>(
    result: Lane<'a>,
    watched: Lane<'a>,
    limit: f64,
    name: &str,
    args: &[Lane<'a>],
) -> Lane<'a> {
    let function = host::find(name).expect("the host has every function");
    result.unless_rarely(watched.abs().at_least(limit), || function.call(args))
}

fn periodic<'a>(result: Lane<'a>, name: &str, args: &[Lane<'a>]) -> Lane<'a> {
    or_host(result, args[0], TRIGONOMETRY_LIMIT, name, args)
}

pub(super) fn polynomial<'a>(x: Lane<'a>, coefficients: &[f64]) -> Lane<'a> {
    let (&highest, lower) = coefficients.split_last().expect("a polynomial has terms");
    lower
        .iter()
        .rev()
        .fold(x.literal(highest), |sum, &coefficient| {
            sum.fma(x, coefficient)
        })
}

/// `x + x³ P(x²)`.
fn odd_polynomial<'a>(x: Lane<'a>, coefficients: &[f64]) -> Lane<'a> {
    let square = x * x;
    (square * polynomial(square, coefficients)).fma(x, x)
}

/// A constant minus the float nearest to it.
fn rest(constant: f64) -> f64 {
    constant - f64::from(constant as f32)
}

/// A number as the sum of two floats, of which the second is much the smaller.
#[derive(Clone, Copy)]
struct Pair<'a> {
    high: Lane<'a>,
    low: Lane<'a>,
}

impl<'a> Pair<'a> {
    /// Exact, if `large` is zero or no smaller than `small`.
    fn sum(large: Lane<'a>, small: Lane<'a>) -> Pair<'a> {
        let high = large + small;
        Pair {
            high,
            low: (large - high) + small,
        }
    }

    /// Exact.
    fn product(x: Lane<'a>, y: Lane<'a>) -> Pair<'a> {
        let high = x * y;
        Pair {
            high,
            low: x.fma(y, -high),
        }
    }

    /// Adds a product that is about as small as the low part.
    fn plus_product(self, x: Lane<'a>, y: Lane<'a>) -> Pair<'a> {
        Pair {
            high: self.high,
            low: x.fma(y, self.low),
        }
    }

    fn times_constant(self, constant: f64) -> Pair<'a> {
        times_constant(self.high, constant).plus_product(self.low, self.low.literal(constant))
    }

    fn rounded(self) -> Lane<'a> {
        self.high + self.low
    }
}

fn times_constant(x: Lane, constant: f64) -> Pair {
    Pair::product(x, x.literal(constant)).plus_product(x, x.literal(rest(constant)))
}

/// The integer nearest to `x * factor`, as a float and as an `int`, if it is below 2^22.
fn nearest_integer(x: Lane, factor: f64) -> [Lane; 2] {
    // Floats of this size are one apart, so the sum's low bits are the integer.
    const SHIFTER: f32 = (3 << 22) as f32;
    let shifted = x.fma(factor, f64::from(SHIFTER));
    [
        shifted - f64::from(SHIFTER),
        shifted.signed() - i64::from(SHIFTER.to_bits()),
    ]
}

fn exp(x: Lane) -> Lane {
    exp_of_sum(x, x.literal(0.0))
}

/// If the high part is out of range, the low part is ignored.
fn exp_of_pair(x: Pair) -> Lane {
    exp_of_sum(x.high, x.high.abs().below(EXP_LIMIT).select(x.low, 0.0))
}

/// `2^n e^r`, with `r` within ln 2 / 2 of zero.
fn exp_of_sum<'a>(high: Lane<'a>, low: Lane<'a>) -> Lane<'a> {
    let high = high.min(EXP_LIMIT).max(-EXP_LIMIT);
    let [n, exponent] = nearest_integer(high, LOG2_E);
    let (high, low) = (n.fma(-LN_2, high), n.fma(-rest(LN_2), low));
    let r = high + low;
    let significand = (high + (r * r).fma(polynomial(r, EXP), low)) + 1.0;
    // 2^n may be outside a float's range, so it is applied as two factors.
    let half = exponent >> 1;
    let [first, second] =
        [half, exponent - half].map(|e| ((e + 127) << 23).reinterpret(Scalar::Float));
    significand * first * second
}

/// `e` and `f` such that `x = 2^e (1 + f)`, with `1 + f` between √½ and √2.
fn split_exponent(x: Lane) -> [Lane; 2] {
    let is_subnormal = x.below(f64::from(f32::MIN_POSITIVE));
    let bits = x.unless(is_subnormal, x * EXACT_INTEGERS).signed();
    let exponent = (bits - i64::from((FRAC_1_SQRT_2 as f32).to_bits())) >> 23;
    let significand = (bits - (exponent << 23)).reinterpret(Scalar::Float);
    [
        (exponent - (is_subnormal.to_mask(Scalar::Int) & 24)).to(Scalar::Float),
        significand - 1.0,
    ]
}

/// Corrects a logarithm for arguments that are not positive and finite.
fn with_log_limits<'a>(x: Lane<'a>, logarithm: Lane<'a>) -> Lane<'a> {
    let outside = x.equals(0.0).select(x.literal(f64::NEG_INFINITY), f64::NAN);
    x.above(0.0)
        .select(logarithm.unless(x.equals(f64::INFINITY), x), outside)
}

fn log(x: Lane) -> Lane {
    let [e, f] = split_exponent(x);
    let small = (f * polynomial(f, LOG)).fma(f, e * (LN_2 - LN_2_SHORT));
    with_log_limits(x, e.fma(LN_2_SHORT, f + small))
}

/// The natural logarithm to about 34 bits, from `ln(1 + f) = 2 atanh(s)` with `s = f / (2 + f)`.
fn precise_log(x: Lane) -> Pair {
    let [e, f] = split_exponent(x);
    let divisor = Pair::sum(f.literal(2.0), f);
    let inverse = f.literal(1.0) / divisor.high;
    let s = f * inverse;
    let s_low = (-s).fma(divisor.low, (-s).fma(divisor.high, f)) * inverse;

    let square = Pair::product(s, s);
    let cube = Pair::product(square.high, s).plus_product(square.low, s);
    // The derivative of the series, which is about 2 (1 + s²), carries the low part of `s`.
    let cubic = cube
        .times_constant(2.0 / 3.0)
        .plus_product(s_low, square.high.fma(2.0, 2.0))
        .plus_product(cube.high * square.high, polynomial(square.high, ATANH));

    let series = Pair::sum(s + s, cubic.high);
    let total = Pair::sum(e * LN_2_SHORT, series.high);
    Pair::sum(
        total.high,
        e.fma(LN_2 - LN_2_SHORT, total.low + series.low + cubic.low),
    )
}

fn log_in_base(x: Lane, log_of_e: f64) -> Lane {
    with_log_limits(x, precise_log(x).times_constant(log_of_e).rounded())
}

/// `e^(y ln |x|)`, which is a NaN where that product is.
fn power_of_magnitude<'a>(x: Lane<'a>, y: Lane<'a>) -> Lane<'a> {
    let logarithm = precise_log(x.abs());
    let high = with_log_limits(x.abs(), logarithm.high);
    exp_of_pair(Pair::product(y, high).plus_product(y, logarithm.low))
}

fn pow<'a>(x: Lane<'a>, y: Lane<'a>) -> Lane<'a> {
    let is_whole = |y: Lane<'a>| y.unary(Unary::Trunc).equals(y);
    let (is_integer, magnitude) = (is_whole(y), power_of_magnitude(x, y));
    let is_odd = is_integer & !is_whole(y * 0.5);
    let is_complex = x.below(0.0) & x.above(f64::NEG_INFINITY) & !is_integer;
    let is_one = y.equals(0.0) | x.equals(1.0) | (x.equals(-1.0) & y.is_infinite());
    magnitude
        .unless(is_odd & x.sign_bit(), -magnitude)
        .unless(is_complex, f64::NAN)
        .unless(is_one, 1.0)
}

/// The number of quarter turns in `x`, and the sine and cosine of what is left.
fn quarter_turns(x: Lane) -> (Lane, Pair, Pair) {
    let [n, turns] = nearest_integer(x, FRAC_2_PI);
    let second = Pair::product(n, x.literal(-rest(FRAC_PI_2)));
    let angle = Pair::sum(n.fma(-FRAC_PI_2, x), second.high);
    let third = rest(rest(FRAC_PI_2)) + FRAC_PI_2_REST;
    let (r, low) = (angle.high, n.fma(-third, angle.low + second.low));

    let (square, half) = (r * r, r * -0.5);
    let parabola = half.fma(r, 1.0);
    let sine = Pair {
        high: r,
        low: (square * polynomial(square, SIN)).fma(r, low * parabola),
    };
    let cosine = Pair {
        high: parabola,
        low: half.fma(r, r.literal(1.0) - parabola),
    }
    .plus_product(-r, low)
    .plus_product(square * square, polynomial(square, COS));
    (turns, sine, cosine)
}

/// The sine of `x` plus some quarter turns.
fn sine(x: Lane, more_turns: i64) -> Lane {
    let (turns, sine, cosine) = quarter_turns(x);
    let turns = turns + more_turns;
    let magnitude = (turns & 1)
        .equals(0)
        .select(sine.rounded(), cosine.rounded());
    (magnitude.signed() ^ ((turns >> 1) << 31)).reinterpret(Scalar::Float)
}

fn tan(x: Lane) -> Lane {
    let (turns, sine, cosine) = quarter_turns(x);
    let is_even = (turns & 1).equals(0);
    let [above, below] = [(sine, cosine), (cosine, sine)].map(|(even, odd)| {
        Pair::sum(
            is_even.select(even.high, odd.high),
            is_even.select(even.low, odd.low),
        )
    });
    let quotient = above.high / below.high;
    let remainder = (-quotient).fma(
        below.low,
        (-quotient).fma(below.high, above.high) + above.low,
    );
    let quotient = quotient + remainder / below.high;
    is_even.select(quotient, -quotient).unless(x.equals(0.0), x)
}

fn tanh(x: Lane) -> Lane {
    // From 10 on, the result rounds to 1.
    let magnitude = x.abs().min(10.0);
    let far = x.literal(1.0) - x.literal(2.0) / (exp(magnitude + magnitude) + 1.0);
    far.unless(magnitude.below(1.0), odd_polynomial(magnitude, TANH))
        .copysign(x)
}

fn atan2<'a>(y: Lane<'a>, x: Lane<'a>) -> Lane<'a> {
    let is_steep = y.abs().above(x.abs());
    let [short, long] = [is_steep.select(x, y), is_steep.select(y, x)].map(Lane::abs);
    // The quotient of two zeros is taken as 0, and that of two infinities as 1.
    let slope = (short / long).unless(
        short.equals(long),
        long.above(0.0).select(x.literal(1.0), 0.0),
    );
    let angle = odd_polynomial(slope, ATAN);
    let angle = angle.unless(is_steep, (x.literal(rest(FRAC_PI_2)) - angle) + FRAC_PI_2);
    angle
        .unless(x.sign_bit(), (x.literal(rest(PI)) - angle) + PI)
        .copysign(y)
}
