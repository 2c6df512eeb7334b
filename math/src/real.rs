//! Numbers with more bits than a result needs: a double for a float, and a pair for a double.
//!
//! A formula is written once for both. It is sure of a result only if all numbers within its error
//! round alike, and that result is then the correctly rounded one.

use std::hint::select_unpredictable;
use std::ops::{Add, Div, Mul, Sub};

/// Doubles of this size are one apart, so the low bits of a sum with it are the nearest integer.
pub const SHIFTER: f64 = (3u64 << 51) as f64;

/// Has no branch, which would keep a formula out of vectors.
#[inline(always)]
pub fn select<T>(condition: bool, then: T, otherwise: T) -> T {
    select_unpredictable(condition, then, otherwise)
}

#[inline(always)]
pub fn sure_if(condition: bool, result: f64) -> f64 {
    select(condition, result, f64::NAN)
}

/// Whether the low parts of its square and of its quotients stay within a double's range.
#[inline(always)]
pub fn is_moderate(x: f64) -> bool {
    (x == 0.0) | (x.abs() > 1e-100) & (x.abs() < 1e100)
}

/// Only the low bits of the exponent count.
#[inline(always)]
pub fn power_of_two(exponent: u64) -> f64 {
    f64::from_bits(exponent.wrapping_add(1023) << 52)
}

/// The opposite of adding [`SHIFTER`] and taking the bits.
#[inline(always)]
pub fn to_double(small: u64) -> f64 {
    f64::from_bits(small.wrapping_add(SHIFTER.to_bits())) - SHIFTER
}

/// A polynomial, lowest power first.
pub struct Series<const N: usize> {
    pub terms: [Pair; N],
    /// How many of them a float needs.
    pub for_float: usize,
    /// How many are so large that a double needs more than a double's bits of them.
    pub large: usize,
    /// Whether each term outweighs the sum of those that follow it.
    pub is_falling: bool,
}

impl<const N: usize> Series<N> {
    pub const fn falling(terms: [Pair; N], for_float: usize, large: usize) -> Series<N> {
        Series {
            terms,
            for_float,
            large,
            is_falling: true,
        }
    }
}

/// The terms `sign^n / (first + step n)!`.
pub const fn inverse_factorials<const N: usize>(first: usize, step: usize, sign: f64) -> [Pair; N] {
    let (mut terms, mut term, mut n, mut factor) = ([Pair::ONE; N], Pair::ONE, 0, 1);
    while n < N {
        while factor <= first + step * n {
            term = term.over(factor as f64);
            factor += 1;
        }
        terms[n] = term;
        term = term.over(sign);
        n += 1;
    }
    terms
}

/// Divides each term by `2 n + 1`, which integrates a series in `x²`.
pub const fn integrated<const N: usize>(mut terms: [Pair; N]) -> [Pair; N] {
    let mut n = 0;
    while n < N {
        terms[n] = terms[n].over((2 * n + 1) as f64);
        n += 1;
    }
    terms
}

pub trait Real:
    Copy
    + From<f64>
    + Add<Output = Self>
    + Add<f64, Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Mul<f64, Output = Self>
    + Div<Output = Self>
{
    fn constant(value: Pair) -> Self;
    /// About its value.
    fn high(self) -> f64;
    /// The product with a power of two, of either sign.
    fn scaled(self, factor: f64) -> Self;
    fn unless(self, condition: bool, other: Self) -> Self;
    fn sqrt(self) -> Self;
    /// Sums the series that `choice` picks. They must have the same counts.
    fn either<const N: usize>(self, choice: bool, then: &Series<N>, otherwise: &Series<N>) -> Self;
    /// A double that rounds to the result, or else a NaN.
    fn rounded(self) -> f64;

    #[inline(always)]
    fn sum<const N: usize>(self, series: &Series<N>) -> Self {
        self.either(true, series, series)
    }
}

/// The sum of the terms in a range, divided by the first one's power of `x`.
#[inline(always)]
fn horner<const N: usize>(
    x: f64,
    choice: bool,
    both: [&Series<N>; 2],
    first: usize,
    end: usize,
) -> f64 {
    let [then, otherwise] = both;
    // The even and the odd terms do not wait for each other.
    let (square, mut sums) = (x * x, [0f64; 2]);
    for n in (first..end).rev() {
        let term = select(choice, then.terms[n].high, otherwise.terms[n].high);
        let sum = &mut sums[(n - first) % 2];
        *sum = if n + 2 < end {
            sum.mul_add(square, term)
        } else {
            term
        };
    }
    sums[1].mul_add(x, sums[0])
}

impl Real for f64 {
    #[inline(always)]
    fn constant(value: Pair) -> f64 {
        value.high
    }

    #[inline(always)]
    fn high(self) -> f64 {
        self
    }

    #[inline(always)]
    fn scaled(self, factor: f64) -> f64 {
        self * factor
    }

    #[inline(always)]
    fn unless(self, condition: bool, other: f64) -> f64 {
        select(condition, other, self)
    }

    #[inline(always)]
    fn sqrt(self) -> f64 {
        f64::sqrt(self)
    }

    #[inline(always)]
    fn either<const N: usize>(self, choice: bool, then: &Series<N>, otherwise: &Series<N>) -> f64 {
        horner(self, choice, [then, otherwise], 0, then.for_float)
    }

    #[inline(always)]
    fn rounded(self) -> f64 {
        const ERROR: f64 = 1.0 / (1u64 << 36) as f64;
        sure_if(
            (self * (1.0 + ERROR)) as f32 == (self * (1.0 - ERROR)) as f32,
            self,
        )
    }
}

/// A number as the sum of two doubles, of which the second is much the smaller.
#[derive(Clone, Copy)]
pub struct Pair {
    pub high: f64,
    pub low: f64,
}

impl Pair {
    pub const ONE: Pair = Pair::new(1.0, 0.0);

    #[inline(always)]
    pub const fn new(high: f64, low: f64) -> Pair {
        Pair { high, low }
    }

    const fn over(self, divisor: f64) -> Pair {
        let high = self.high / divisor;
        let low = ((-high).mul_add(divisor, self.high) + self.low) / divisor;
        Pair::ordered_sum(high, low)
    }

    /// Exact.
    #[inline(always)]
    fn exact_sum(a: f64, b: f64) -> Pair {
        let high = a + b;
        let taken = high - a;
        Pair::new(high, (a - (high - taken)) + (b - taken))
    }

    /// Exact, if `large` is zero or no smaller than `small`.
    #[inline(always)]
    const fn ordered_sum(large: f64, small: f64) -> Pair {
        let high = large + small;
        Pair::new(high, (large - high) + small)
    }
}

impl From<f64> for Pair {
    #[inline(always)]
    fn from(high: f64) -> Pair {
        // Adding a negative zero changes nothing, so the compiler leaves it out.
        Pair::new(high, -0.0)
    }
}

impl Add for Pair {
    type Output = Pair;

    #[inline(always)]
    fn add(self, other: Pair) -> Pair {
        let sum = Pair::exact_sum(self.high, other.high);
        Pair::ordered_sum(sum.high, sum.low + (self.low + other.low))
    }
}

impl Add<f64> for Pair {
    type Output = Pair;

    #[inline(always)]
    fn add(self, other: f64) -> Pair {
        self + Pair::from(other)
    }
}

impl Sub for Pair {
    type Output = Pair;

    #[inline(always)]
    fn sub(self, other: Pair) -> Pair {
        self + Pair::new(-other.high, -other.low)
    }
}

impl Mul<f64> for Pair {
    type Output = Pair;

    #[inline(always)]
    fn mul(self, other: f64) -> Pair {
        let high = self.high * other;
        Pair::new(
            high,
            self.low.mul_add(other, self.high.mul_add(other, -high)),
        )
    }
}

impl Mul for Pair {
    type Output = Pair;

    #[inline(always)]
    fn mul(self, other: Pair) -> Pair {
        let Pair { high, low } = self * other.high;
        Pair::new(high, self.high.mul_add(other.low, low))
    }
}

impl Div for Pair {
    type Output = Pair;

    #[inline(always)]
    fn div(self, other: Pair) -> Pair {
        let inverse = 1.0 / other.high;
        let high = self.high * inverse;
        let rest = (-high).mul_add(other.high, self.high) + self.low;
        Pair::new(high, (-high).mul_add(other.low, rest) * inverse)
    }
}

impl Real for Pair {
    #[inline(always)]
    fn constant(value: Pair) -> Pair {
        value
    }

    #[inline(always)]
    fn high(self) -> f64 {
        self.high
    }

    #[inline(always)]
    fn scaled(self, factor: f64) -> Pair {
        Pair::new(self.high * factor, self.low * factor)
    }

    #[inline(always)]
    fn unless(self, condition: bool, other: Pair) -> Pair {
        Pair::new(
            select(condition, other.high, self.high),
            select(condition, other.low, self.low),
        )
    }

    #[inline(always)]
    fn sqrt(self) -> Pair {
        let high = self.high.sqrt();
        let rest = (-high).mul_add(high, self.high) + self.low;
        Pair::new(high, rest / high.mul_add(2.0, f64::MIN_POSITIVE))
    }

    #[inline(always)]
    fn either<const N: usize>(self, choice: bool, then: &Series<N>, otherwise: &Series<N>) -> Pair {
        let small = horner(self.high, choice, [then, otherwise], then.large, N);
        let mut sum = Pair::from(small);
        for n in (0..then.large).rev() {
            let (term, product) = (otherwise.terms[n].unless(choice, then.terms[n]), self * sum);
            let Pair { high, low } = match then.is_falling {
                true => Pair::ordered_sum(term.high, product.high),
                false => Pair::exact_sum(term.high, product.high),
            };
            sum = Pair::new(high, low + term.low + product.low);
        }
        sum
    }

    #[inline(always)]
    fn rounded(self) -> f64 {
        const ERROR: f64 = 1.0 / (1u64 << 61) as f64;
        let result = self.high + self.high.mul_add(ERROR, self.low);
        sure_if(
            result == self.high + self.high.mul_add(-ERROR, self.low),
            result,
        )
    }
}
