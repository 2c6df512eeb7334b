//! The math functions that take more than a few operations, for one value or for many lanes.
//!
//! Each has a *formula* without branches or tables, which the Rust compiler turns into the widest
//! vector instructions that the processor has. A formula gives a NaN where it is not sure of its
//! result, and a slower *reference* then decides. Formulas use nothing but IEEE 754's operations, so
//! a result has the same bits however it is computed.

mod circular;
mod error_function;
mod exact;
mod exponential;
mod lanes;
mod powers;
mod real;
mod reference;
mod single;

use lanes::Definition;
pub use lanes::Slots;
use real::{Pair, is_moderate};

/// Its result has the type of its first operand.
pub struct Function {
    /// As in OpenCL C, and then `.f32` or `.f64`. `gamma_sign` and `quotient` are the second
    /// results of `lgamma_r` and `remquo`.
    pub name: &'static str,
    /// Operands and the result are bits, zero-extended.
    pub for_one: extern "C" fn(u64, u64, u64) -> u64,
    /// Takes one bit for each lane that is wanted.
    pub for_lanes: extern "C" fn(&mut Slots, u32),
}

/// `Same` stands for the type of the first operand.
macro_rules! function {
    (@runner pow $($rest:tt)*) => { function!(powers, pow $($rest)*) };
    (@runner pown $($rest:tt)*) => { function!(powers, pown $($rest)*) };
    (@runner $($rest:tt)*) => { function!(lanes, $($rest)*) };
    ($runner:ident, $name:ident $suffix:literal, $ty:ty, ($x:ident $(, $y:ident: $second:ty)?), $formula:expr, $reference:path) => {{
        type Same = $ty;
        struct This;
        impl Definition for This {
            type First = Same;
            type Second = function!(@or $($second,)? Same);
            const IS_BINARY: bool = function!(@is_given $($y)?);

            #[inline(always)]
            fn formula($x: Same, _second: Self::Second) -> Same {
                $(let $y = _second;)?
                $formula
            }

            fn reference($x: Same, _second: Self::Second) -> Same {
                $(let $y = _second;)?
                $reference($x.into() $(, $y.into())?) as Same
            }
        }
        Function {
            name: concat!(stringify!($name), $suffix),
            for_one: $runner::for_one::<This>,
            for_lanes: $runner::for_lanes::<This>,
        }
    }};
    (@or $first:ty $(, $other:ty)?) => { $first };
    (@is_given) => { false };
    (@is_given $y:ident) => { true };
}

/// The formula of a row of the table, for floats (`f32`) or for doubles (`f64`).
macro_rules! formula {
    (f32 [$($any:tt)*] ($x:ident $(, $y:ident: $second:ty)?) $single:path) => { $single($x $(, $y)?) };
    ($ty:ident [] ($x:ident $(, $y:ident: $second:ty)?)) => {{
        let _ = ($x, $($y)?);
        $ty::NAN
    }};
    ($ty:ident [exact::$name:ident] ($x:ident $(, $y:ident: $second:ty)?)) => {
        exact::$name($x.into() $(, $y.into())?) as $ty
    };
    (f32 [$module:ident::$name:ident] ($x:ident $(, $y:ident: $second:ty)?)) => {{
        let result = $module::$name::<f64>($x.into() $(, $y.into())?);
        real::sure_if($x.is_finite() $(& f64::from($y).is_finite())?, result) as f32
    }};
    (f64 [$module:ident::$name:ident] ($x:ident $(, $y:ident: $second:ty)?) $($single:path)?) => {{
        let result = $module::$name::<Pair>($x $(, $y.into())?);
        real::sure_if(is_moderate($x) $(& is_moderate($y.into()))?, result)
    }};
}

/// A row has the reference, the formula in brackets, and any formula that floats have to themselves.
macro_rules! functions {
    ($($name:ident $params:tt = $reference:path, $formula:tt $(, $single:path)?;)*) => {
        pub static FUNCTIONS: &[Function] = &[$(
            function!(lanes, $name ".f32", f32, $params, formula!(f32 $formula $params $($single)?), $reference),
            function!(@runner $name ".f64", f64, $params, formula!(f64 $formula $params $($single)?), $reference),
        )*];
    };
}

functions! {
    acos(x) = pxfm::f_acos, [circular::acos];
    acosh(x) = pxfm::f_acosh, [exponential::acosh];
    acospi(x) = pxfm::f_acospi, [circular::acospi];
    asin(x) = pxfm::f_asin, [circular::asin];
    asinh(x) = pxfm::f_asinh, [exponential::asinh];
    asinpi(x) = pxfm::f_asinpi, [circular::asinpi];
    atan(x) = pxfm::f_atan, [circular::atan], single::atan;
    atan2(y, x: Same) = pxfm::f_atan2, [circular::atan2], single::atan2;
    atan2pi(y, x: Same) = pxfm::f_atan2pi, [circular::atan2pi];
    atanh(x) = pxfm::f_atanh, [exponential::atanh];
    atanpi(x) = pxfm::f_atanpi, [circular::atanpi];
    cbrt(x) = pxfm::f_cbrt, [exponential::cbrt];
    cos(x) = pxfm::f_cos, [circular::cos], single::cos;
    cosh(x) = pxfm::f_cosh, [exponential::cosh];
    cospi(x) = reference::cospi, [circular::cospi];
    erf(x) = libm::erf, [error_function::erf];
    erfc(x) = libm::erfc, [error_function::erfc];
    exp(x) = pxfm::f_exp, [exponential::exp], single::exp;
    exp10(x) = pxfm::f_exp10, [exponential::exp10], single::exp10;
    exp2(x) = pxfm::f_exp2, [exponential::exp2], single::exp2;
    expm1(x) = pxfm::f_expm1, [exponential::expm1];
    fmod(x, y: Same) = libm::fmod, [exact::fmod];
    frexp(x) = reference::significand, [exact::significand];
    hypot(x, y: Same) = libm::hypot, [circular::hypot];
    ldexp(x, n: i32) = libm::scalbn, [exact::ldexp];
    lgamma(x) = libm::lgamma, [];
    gamma_sign(x) = reference::gamma_sign, [];
    log(x) = pxfm::f_log, [exponential::log], single::log;
    log10(x) = pxfm::f_log10, [exponential::log10], single::log10;
    log1p(x) = pxfm::f_log1p, [exponential::log1p];
    log2(x) = pxfm::f_log2, [exponential::log2], single::log2;
    logb(x) = reference::logb, [exact::logb];
    pow(x, y: Same) = pxfm::f_pow, [exponential::pow], single::pow;
    pown(x, n: i32) = pxfm::f_pow, [exponential::pow], single::pown;
    powr(x, y: Same) = reference::powr, [exponential::powr], single::powr;
    remainder(x, y: Same) = libm::remainder, [exact::remainder];
    quotient(x, y: Same) = reference::quotient, [exact::quotient];
    rootn(x, n: i32) = reference::rootn, [exponential::rootn];
    sin(x) = pxfm::f_sin, [circular::sin], single::sin;
    sinh(x) = pxfm::f_sinh, [exponential::sinh];
    sinpi(x) = reference::sinpi, [circular::sinpi];
    tan(x) = pxfm::f_tan, [circular::tan], single::tan;
    tanh(x) = pxfm::f_tanh, [exponential::tanh], single::tanh;
    tanpi(x) = reference::tanpi, [circular::tanpi];
    tgamma(x) = libm::tgamma, [];
}
