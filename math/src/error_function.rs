//! The formulas of `erf` and `erfc`.

use std::f64::consts;

use crate::exponential::exponential;
use crate::real::{Pair, Real, Series, integrated, inverse_factorials, select};

const FRAC_2_SQRT_PI: Pair = Pair::new(consts::FRAC_2_SQRT_PI, 1.533545961316588e-17);
/// Beyond this, `erf` rounds to 1.
const LIMIT: f64 = 6.5;

/// From tools/polynomials.py: `erfc(x) e^(x²) (x + 4)`, in powers of `(x - 4) / (x + 4)`.
const ERFC: [Pair; 26] = [
    Pair::new(1.095995661000491, 5.756857203073478e-17),
    Pair::new(-0.976548729080882, -1.4646641874760087e-17),
    Pair::new(0.7732087022652372, -4.900982063899988e-17),
    Pair::new(-0.5408538313132364, -2.4785831308122936e-17),
    Pair::new(0.33085158787800556, 8.136096069175385e-18),
    Pair::new(-0.1740109372398739, 2.9352570467646627e-18),
    Pair::new(0.07638151490956563, -1.4006739940190245e-18),
    Pair::new(-0.026370053341541733, 1.2341854269883025e-18),
    Pair::new(0.0061120556511543595, -1.0134381794421367e-19),
    Pair::new(-0.00028095885237589804, 2.3508136378166166e-20),
    Pair::new(-0.00045505264025863464, 1.2808621646335077e-20),
    Pair::new(0.00017681273450045337, -9.740752106611182e-21),
    Pair::new(-3.6354275465581127e-06, 1.779993471908757e-22),
    Pair::new(-1.8860550071446548e-05, 1.034554932360146e-21),
    Pair::new(4.695385728905309e-06, -3.8621634698205322e-22),
    Pair::new(1.4233329798483275e-06, -1.9293519324236328e-23),
    Pair::new(-8.486333780640425e-07, -4.0966136652318096e-23),
    Pair::new(-7.415605138507872e-08, 1.921824998058624e-24),
    Pair::new(1.2810979322346422e-07, -7.031892599717526e-24),
    Pair::new(-3.7155198803175227e-10, 6.927669665488971e-27),
    Pair::new(-1.937301719452751e-08, -4.398904683218974e-25),
    Pair::new(5.66196500564016e-10, -5.1497874184632535e-26),
    Pair::new(3.0199937351673935e-09, 1.8374276203556144e-25),
    Pair::new(1.2658412869856625e-10, 1.6426977083455187e-27),
    Pair::new(-3.738327886547125e-10, -1.3578629934047324e-26),
    Pair::new(-8.273974163409442e-11, 4.832013754462456e-27),
];
const TAIL: Series<26> = Series {
    terms: ERFC,
    for_float: 26,
    large: 12,
    is_falling: false,
};
/// `√π erf(x) / 2 x`, in powers of `x²`, up to a quarter.
const NEAR_ZERO: Series<10> = Series::falling(integrated(inverse_factorials(0, 1, -1.0)), 7, 2);

/// `erfc` of a magnitude.
#[inline(always)]
fn tail<R: Real>(x: f64) -> R {
    let inverse = R::from(1.0) / (R::from(x) + 4.0);
    (inverse.scaled(-8.0) + 1.0).sum(&TAIL) * inverse * exponential(R::from(x) * -x)
}

#[inline(always)]
pub fn erf<R: Real>(x: f64) -> f64 {
    let a = select(x.abs() > LIMIT, LIMIT, x.abs());
    let near = (R::from(a) * a).sum(&NEAR_ZERO) * (R::constant(FRAC_2_SQRT_PI) * a);
    (R::from(1.0) - tail(a))
        .unless(a < 0.25, near)
        .rounded()
        .copysign(x)
}

#[inline(always)]
pub fn erfc<R: Real>(x: f64) -> f64 {
    let tail = tail::<R>(select(x < -LIMIT, LIMIT, x.abs()));
    tail.unless(x < 0.0, R::from(2.0) - tail).rounded()
}
