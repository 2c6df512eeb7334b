//! The formulas of the trigonometric functions, of their inverses, and of `hypot`.

use std::f64::consts;

use crate::real::{Pair, Real, SHIFTER, Series, integrated, inverse_factorials, select, sure_if};

const FRAC_PI_2: Pair = Pair::new(consts::FRAC_PI_2, 6.123233995736766e-17);
/// What that pair lacks.
const FRAC_PI_2_REST: f64 = -1.4973849048591698e-33;
const FRAC_1_PI: Pair = Pair::new(consts::FRAC_1_PI, -1.9678676675182486e-17);
/// Beyond this, reducing an argument needs more bits of π/2 than three doubles hold.
const LIMIT: f64 = 1e9;

/// `sin(x) / x`, `cos(x)` and `atan(x) / x`, in powers of `x²`, or of `-x²` for the last.
const SIN: Series<10> = Series::falling(inverse_factorials(1, 2, -1.0), 7, 4);
const COS: Series<10> = Series {
    terms: inverse_factorials(0, 2, -1.0),
    ..SIN
};
const ATAN: Series<11> = Series::falling(integrated([Pair::ONE; _]), 7, 2);
/// The arctangents of one to four quarters.
const ANGLES: [Pair; 4] = [
    Pair::new(0.24497866312686414, 1.0698755618734451e-17),
    Pair::new(0.4636476090008061, 2.2698777452961687e-17),
    Pair::new(0.6435011087932844, 1.5834785051444286e-17),
    Pair::new(consts::FRAC_PI_4, 3.061616997868383e-17),
];

/// Quarter turns, of which only the low bits count, and at most an eighth of a turn more or less.
#[derive(Clone, Copy)]
struct Angle<R> {
    turns: u64,
    rest: R,
}

impl<R: Real> Angle<R> {
    #[inline(always)]
    fn from_radians(x: f64) -> Angle<R> {
        let shifted = x.mul_add(consts::FRAC_2_PI, SHIFTER);
        let back = sure_if(x.abs() < LIMIT, SHIFTER - shifted);
        let small = Pair::new(FRAC_PI_2.low, FRAC_PI_2_REST);
        // The first product's sum with `x` is exact.
        let rest = R::constant(small) * back + back.mul_add(FRAC_PI_2.high, x);
        Angle {
            turns: shifted.to_bits(),
            rest,
        }
    }

    /// The reference knows the signs of the zeros and poles.
    #[inline(always)]
    fn from_half_turns(x: f64) -> Angle<R> {
        let shifted = x.mul_add(2.0, SHIFTER);
        let rest = x.mul_add(2.0, SHIFTER - shifted);
        let rest = sure_if((x.abs() < LIMIT) & (rest != 0.0), rest);
        Angle {
            turns: shifted.to_bits(),
            rest: R::constant(FRAC_PI_2) * rest,
        }
    }

    #[inline(always)]
    fn sine(self, more_turns: u64) -> f64 {
        let (turns, rest) = (self.turns.wrapping_add(more_turns), self.rest);
        let is_odd = turns & 1 != 0;
        let value = (rest * rest).either(is_odd, &COS, &SIN) * rest.unless(is_odd, R::from(1.0));
        f64::from_bits(value.rounded().to_bits() ^ (turns >> 1) << 63)
    }

    #[inline(always)]
    fn tangent(self) -> f64 {
        let (square, is_odd) = (self.rest * self.rest, self.turns & 1 != 0);
        let (sine, cosine) = (square.sum(&SIN) * self.rest, square.sum(&COS));
        let value = (sine.unless(is_odd, cosine) / cosine.unless(is_odd, sine)).rounded();
        select(is_odd, -value, value)
    }
}

#[inline(always)]
pub fn sin<R: Real>(x: f64) -> f64 {
    select(x == 0.0, x, Angle::<R>::from_radians(x).sine(0))
}

#[inline(always)]
pub fn cos<R: Real>(x: f64) -> f64 {
    Angle::<R>::from_radians(x).sine(1)
}

#[inline(always)]
pub fn tan<R: Real>(x: f64) -> f64 {
    select(x == 0.0, x, Angle::<R>::from_radians(x).tangent())
}

#[inline(always)]
pub fn sinpi<R: Real>(x: f64) -> f64 {
    Angle::<R>::from_half_turns(x).sine(0)
}

#[inline(always)]
pub fn cospi<R: Real>(x: f64) -> f64 {
    Angle::<R>::from_half_turns(x).sine(1)
}

#[inline(always)]
pub fn tanpi<R: Real>(x: f64) -> f64 {
    Angle::<R>::from_half_turns(x).tangent()
}

/// Of the point `(x, y)`, where `y` is not negative.
#[inline(always)]
fn direction<R: Real>(y: R, x: R) -> R {
    let (is_left, across) = (x.high() < 0.0, x.scaled(1f64.copysign(x.high())));
    let is_steep = y.high() > across.high();
    let (short, long) = (y.unless(is_steep, across), across.unless(is_steep, y));
    // Turning back by the nearest of the known angles leaves a slope of at most an eighth.
    let (mut slope, mut known) = (0.0, R::from(0.0));
    for (index, &angle) in ANGLES.iter().enumerate() {
        let own = (index + 1) as f64 / 4.0;
        let is_reached = short.high() > long.high() * (own - 0.125);
        slope = select(is_reached, own, slope);
        known = known.unless(is_reached, R::constant(angle));
    }
    let rest = (short - long * slope) / (long + short * slope);
    let angle = (rest * rest).scaled(-1.0).sum(&ATAN) * rest + known;
    let turns = select(is_steep, 1.0, select(is_left, 2.0, 0.0));
    R::constant(FRAC_PI_2).scaled(turns) + angle.scaled(select(is_steep != is_left, -1.0, 1.0))
}

/// The other side of a right triangle whose longest is 1.
#[inline(always)]
fn other_side<R: Real>(x: f64) -> R {
    ((R::from(1.0) + -x) * (R::from(1.0) + x)).sqrt()
}

#[inline(always)]
fn in_half_turns<R: Real>(angle: R) -> f64 {
    (angle * R::constant(FRAC_1_PI)).rounded()
}

#[inline(always)]
pub fn asin<R: Real>(x: f64) -> f64 {
    direction(R::from(x.abs()), other_side(x))
        .rounded()
        .copysign(x)
}

#[inline(always)]
pub fn asinpi<R: Real>(x: f64) -> f64 {
    in_half_turns(direction(R::from(x.abs()), other_side(x))).copysign(x)
}

#[inline(always)]
pub fn acos<R: Real>(x: f64) -> f64 {
    direction(other_side(x), R::from(x)).rounded()
}

#[inline(always)]
pub fn acospi<R: Real>(x: f64) -> f64 {
    in_half_turns(direction(other_side(x), R::from(x)))
}

#[inline(always)]
pub fn atan<R: Real>(x: f64) -> f64 {
    atan2::<R>(x, 1.0)
}

#[inline(always)]
pub fn atanpi<R: Real>(x: f64) -> f64 {
    atan2pi::<R>(x, 1.0)
}

#[inline(always)]
pub fn atan2<R: Real>(y: f64, x: f64) -> f64 {
    direction(R::from(y.abs()), R::from(x))
        .rounded()
        .copysign(y)
}

#[inline(always)]
pub fn atan2pi<R: Real>(y: f64, x: f64) -> f64 {
    in_half_turns(direction(R::from(y.abs()), R::from(x))).copysign(y)
}

#[inline(always)]
pub fn hypot<R: Real>(x: f64, y: f64) -> f64 {
    (R::from(x) * x + R::from(y) * y).sqrt().rounded()
}
