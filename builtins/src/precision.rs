//! How far a device's result for a built-in may be from the exact one.

use clstep_ir::Scalar;

/// The error of each step of a formula such as `dot` or `mix`, and of converting a pixel.
pub const STEP_ULP: u32 = 2;
/// The same for `fast_length` and its kin, which may use `half_sqrt`.
pub(crate) const FAST_STEP_ULP: u32 = 4096;
/// Devices weigh the pixels of a linear filter with 8 bits, of a float's 23.
pub const LINEAR_FILTER_ULP: u32 = 1 << 15;

/// The functions that also exist with `native_` and `half_` before their names.
const RELAXED: [&str; 14] = [
    "cos", "divide", "exp", "exp2", "exp10", "log", "log2", "log10", "powr", "recip", "rsqrt",
    "sin", "sqrt", "tan",
];

/// What computes a built-in of this name: `native_sin` is as precise as `sin`.
pub(crate) fn full_function(name: &str) -> Option<&str> {
    match name.split_once('_') {
        Some(("native" | "half", full)) => RELAXED.contains(&full).then_some(full),
        _ => (!matches!(name, "divide" | "recip")).then_some(name),
    }
}

pub(crate) fn significant_bits(scalar: Scalar) -> i32 {
    match scalar {
        Scalar::Half => 11,
        Scalar::Float => 24,
        _ => 53,
    }
}

/// The greatest error in ulp that the full profile allows a math function. `None` where it sets
/// no bound: `lgamma`, `mad` and `native_*`.
pub fn ulp_bound(name: &str, scalar: Scalar) -> Option<f64> {
    let [half, float, double] = match name {
        "fmod" | "frexp" | "logb" | "remainder" => [0.0; 3],
        "ldexp" => [0.5; 3],
        "sqrt" => [1.5, 3.0, 0.5],
        "rsqrt" => [1.0, 2.0, 2.0],
        "cbrt" | "log1p" => [2.0; 3],
        "exp" | "exp2" | "exp10" | "expm1" | "log" | "log2" | "log10" => [2.0, 3.0, 3.0],
        "acos" | "acosh" | "asin" | "asinh" | "cos" | "cosh" | "cospi" | "hypot" | "sin"
        | "sinh" | "sinpi" => [2.0, 4.0, 4.0],
        "acospi" | "asinpi" | "atan" | "atanh" | "atanpi" | "tanh" => [2.0, 5.0, 5.0],
        "tan" => [2.5, 5.0, 5.0],
        "atan2" | "atan2pi" | "tanpi" => [2.0, 6.0, 6.0],
        "erf" | "erfc" | "pow" | "pown" | "powr" | "rootn" | "tgamma" => [4.0, 16.0, 16.0],
        _ if name.starts_with("half_") => [8192.0; 3],
        _ => return None,
    };
    Some(match scalar {
        Scalar::Half => half,
        Scalar::Float => float,
        _ => double,
    })
}
