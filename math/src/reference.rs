//! The references that `pxfm`, which rounds correctly, and `libm` do not have as OpenCL wants them.

pub fn significand(x: f64) -> f64 {
    libm::frexp(x).0
}

pub fn logb(x: f64) -> f64 {
    match x {
        0.0 => f64::NEG_INFINITY,
        _ if x.is_finite() => (libm::frexp(x).1 - 1).into(),
        _ => x.abs(),
    }
}

pub fn gamma_sign(x: f64) -> f64 {
    let is_pole = x <= 0.0 && x == libm::floor(x);
    if is_pole || x.is_nan() {
        0.0
    } else {
        libm::lgamma_r(x).1.into()
    }
}

/// The sign and the low seven bits of the quotient.
pub fn quotient(x: f64, y: f64) -> f64 {
    (libm::remquo(x, y).1 % 128).into()
}

pub fn powr(x: f64, y: f64) -> f64 {
    let is_indeterminate =
        (y == 0.0 && (x == 0.0 || x.is_infinite())) || (x == 1.0 && y.is_infinite());
    if x < 0.0 || x.is_nan() || y.is_nan() || is_indeterminate {
        return f64::NAN;
    }
    pxfm::f_pow(x.abs(), y)
}

pub fn rootn(x: f64, n: i32) -> f64 {
    let is_odd = n % 2 != 0;
    if n == 0 || (x < 0.0 && !is_odd) {
        return f64::NAN;
    }
    let (magnitude, n) = (x.abs(), f64::from(n));
    let mut root = pxfm::f_pow(magnitude, 1.0 / n);
    if root.is_normal() {
        // What was lost in rounding 1/n, times the logarithm, is the relative error so far.
        let lost = libm::fma(-1.0 / n, n, 1.0) / n;
        root = libm::fma(root, lost * pxfm::f_log(magnitude), root);
    }
    if is_odd { root.copysign(x) } else { root }
}

// The specification fixes the signs of the next three functions' zeros and infinities.

pub fn sinpi(x: f64) -> f64 {
    if libm::fmod(x, 1.0) == 0.0 {
        0.0f64.copysign(x)
    } else {
        pxfm::f_sinpi(x)
    }
}

pub fn cospi(x: f64) -> f64 {
    if libm::fmod(x.abs(), 1.0) == 0.5 {
        0.0
    } else {
        pxfm::f_cospi(x)
    }
}

pub fn tanpi(x: f64) -> f64 {
    if libm::fmod(x, 0.5) == 0.0 {
        sinpi(x) / cospi(x)
    } else {
        pxfm::f_tanpi(x)
    }
}
