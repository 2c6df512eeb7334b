//! Math that runs as Rust: from `pxfm`, which rounds correctly, or else from `libm`.

use clstep_ir::{Native, Scalar};

use crate::lane::{Lane, Lanes};

/// A number as natives pass it.
trait Bits {
    fn unpack(bits: u64) -> Self;
    fn pack(self) -> u64;
}

impl Bits for f32 {
    fn unpack(bits: u64) -> f32 {
        f32::from_bits(bits as u32)
    }

    fn pack(self) -> u64 {
        self.to_bits().into()
    }
}

impl Bits for f64 {
    fn unpack(bits: u64) -> f64 {
        f64::from_bits(bits)
    }

    fn pack(self) -> u64 {
        self.to_bits()
    }
}

impl Bits for i32 {
    fn unpack(bits: u64) -> i32 {
        bits as i32
    }

    fn pack(self) -> u64 {
        (self as u32).into()
    }
}

/// Wraps a Rust function, given with the names of its one or two parameters.
macro_rules! native {
    ($name:expr, $function:path, $x:ident $(, $y:ident)?) => {{
        extern "C" fn call($x: u64, second: u64, _: u64) -> u64 {
            let _ = second;
            $(let $y = second;)?
            $function(Bits::unpack($x) $(, Bits::unpack($y))?).pack()
        }
        Native { name: $name, call }
    }};
}

/// A function whose result has the type of its first argument.
pub(crate) struct Function {
    /// Without it, floats are computed as doubles.
    single: Option<Native>,
    double: Native,
}

impl Function {
    pub fn call<'a>(&'static self, args: &[Lane<'a>]) -> Lane<'a> {
        let Lane { code, scalar, .. } = args[0];
        match &self.single {
            Some(single) if scalar == Scalar::Float => code.native(scalar, single, args),
            _ => code
                .native(Scalar::Double, &self.double, &doubles(args))
                .to(scalar),
        }
    }
}

/// A function from doubles to an `int`.
pub(crate) struct Integer(Native);

impl Integer {
    pub fn integer<'a>(&'static self, args: &[Lane<'a>]) -> Lane<'a> {
        args[0].code.native(Scalar::Int, &self.0, &doubles(args))
    }
}

fn doubles<'a>(args: &[Lane<'a>]) -> Lanes<'a> {
    args.iter()
        .map(|&x| {
            if x.scalar.is_float() {
                x.to(Scalar::Double)
            } else {
                x
            }
        })
        .collect()
}

macro_rules! functions {
    ($($name:ident $params:tt = $double:path $(, $single:path)?;)*) => {
        pub(crate) fn find(name: &str) -> Option<&'static Function> {
            match name {
                $(stringify!($name) => {
                    static FUNCTION: Function = Function {
                        single: functions!(@single $name $params $($single)?),
                        double: functions!(@native $name ".f64" $params $double),
                    };
                    Some(&FUNCTION)
                })*
                _ => None,
            }
        }
    };
    (@single $name:ident $params:tt) => { None };
    (@single $name:ident $params:tt $function:path) => {
        Some(functions!(@native $name ".f32" $params $function))
    };
    (@native $name:ident $suffix:literal ($($param:ident),*) $function:path) => {
        native!(concat!(stringify!($name), $suffix), $function, $($param),*)
    };
}

functions! {
    acos(x) = pxfm::f_acos;
    acosh(x) = pxfm::f_acosh;
    acospi(x) = pxfm::f_acospi;
    asin(x) = pxfm::f_asin;
    asinh(x) = pxfm::f_asinh;
    asinpi(x) = pxfm::f_asinpi;
    atan(x) = pxfm::f_atan;
    atan2(y, x) = pxfm::f_atan2;
    atan2pi(y, x) = pxfm::f_atan2pi, pxfm::f_atan2pif;
    atanh(x) = pxfm::f_atanh;
    atanpi(x) = pxfm::f_atanpi, pxfm::f_atanpif;
    cbrt(x) = pxfm::f_cbrt;
    cos(x) = pxfm::f_cos, pxfm::f_cosf;
    cosh(x) = pxfm::f_cosh;
    cospi(x) = cospi;
    erf(x) = libm::erf;
    erfc(x) = libm::erfc;
    exp(x) = pxfm::f_exp;
    exp10(x) = pxfm::f_exp10;
    exp2(x) = pxfm::f_exp2;
    expm1(x) = pxfm::f_expm1;
    fmod(x, y) = libm::fmod, libm::fmodf;
    frexp(x) = significand;
    hypot(x, y) = libm::hypot;
    ldexp(x, n) = libm::scalbn;
    lgamma(x) = libm::lgamma;
    log(x) = pxfm::f_log;
    log10(x) = pxfm::f_log10;
    log1p(x) = pxfm::f_log1p;
    log2(x) = pxfm::f_log2;
    logb(x) = logb;
    pow(x, y) = pxfm::f_pow;
    pown(x, n) = pown;
    powr(x, y) = powr;
    remainder(x, y) = libm::remainder;
    rootn(x, n) = rootn;
    sin(x) = pxfm::f_sin, pxfm::f_sinf;
    sinh(x) = pxfm::f_sinh;
    sinpi(x) = sinpi;
    tan(x) = pxfm::f_tan, pxfm::f_tanf;
    tanh(x) = pxfm::f_tanh;
    tanpi(x) = tanpi;
    tgamma(x) = libm::tgamma;
}

pub(crate) static ILOGB: Integer = Integer(native!("ilogb", ilogb, x));
pub(crate) static FREXP_EXPONENT: Integer = Integer(native!("frexp.exponent", exponent, x));
pub(crate) static GAMMA_SIGN: Integer = Integer(native!("lgamma_r.sign", gamma_sign, x));
pub(crate) static QUOTIENT: Integer = Integer(native!("remquo.quotient", quotient, x, y));

fn significand(x: f64) -> f64 {
    libm::frexp(x).0
}

fn exponent(x: f64) -> i32 {
    libm::frexp(x).1
}

/// `FP_ILOGB0` is `INT_MIN` and `FP_ILOGBNAN` is `INT_MAX`.
fn ilogb(x: f64) -> i32 {
    if x.is_nan() { i32::MAX } else { logb(x) as i32 }
}

fn logb(x: f64) -> f64 {
    match x {
        0.0 => f64::NEG_INFINITY,
        _ if x.is_finite() => (exponent(x) - 1).into(),
        _ => x.abs(),
    }
}

fn gamma_sign(x: f64) -> i32 {
    let is_pole = x <= 0.0 && x == libm::floor(x);
    if is_pole || x.is_nan() {
        0
    } else {
        libm::lgamma_r(x).1
    }
}

/// The sign and the low seven bits of the quotient.
fn quotient(x: f64, y: f64) -> i32 {
    libm::remquo(x, y).1 % 128
}

fn pown(x: f64, n: i32) -> f64 {
    pxfm::f_pow(x, n.into())
}

fn powr(x: f64, y: f64) -> f64 {
    let is_indeterminate =
        (y == 0.0 && (x == 0.0 || x.is_infinite())) || (x == 1.0 && y.is_infinite());
    if x < 0.0 || x.is_nan() || y.is_nan() || is_indeterminate {
        return f64::NAN;
    }
    pxfm::f_pow(x.abs(), y)
}

fn rootn(x: f64, n: i32) -> f64 {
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

fn sinpi(x: f64) -> f64 {
    if libm::fmod(x, 1.0) == 0.0 {
        0.0f64.copysign(x)
    } else {
        pxfm::f_sinpi(x)
    }
}

fn cospi(x: f64) -> f64 {
    if libm::fmod(x.abs(), 1.0) == 0.5 {
        0.0
    } else {
        pxfm::f_cospi(x)
    }
}

fn tanpi(x: f64) -> f64 {
    if libm::fmod(x, 0.5) == 0.0 {
        sinpi(x) / cospi(x)
    } else {
        pxfm::f_tanpi(x)
    }
}
