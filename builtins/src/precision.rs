//! The names of the shared math functions, and how far the specification lets a device's stray.

use clstep_ir::Scalar;

/// The functions that also exist with `native_` and `half_` before their names.
const RELAXED: [&str; 14] = [
    "cos", "divide", "exp", "exp2", "exp10", "log", "log2", "log10", "powr", "recip", "rsqrt",
    "sin", "sqrt", "tan",
];

const SUFFIXES: [(Scalar, &str); 3] = [
    (Scalar::Half, "f16"),
    (Scalar::Float, "f32"),
    (Scalar::Double, "f64"),
];

pub(crate) fn function_name(name: &str, scalar: Scalar) -> String {
    let suffix = SUFFIXES.iter().find(|(known, _)| *known == scalar);
    format!("{name}.{}", suffix.expect("math functions take floats").1)
}

/// The built-in and the type behind the name of an IR function, such as `exp.f32`. Its parameters
/// have that type, but for the `int` of `ldexp`, `pown` and `rootn`.
pub fn split_function_name(name: &str) -> Option<(&str, Scalar)> {
    let (name, suffix) = name.split_once('.')?;
    Some((name, SUFFIXES.iter().find(|(_, known)| *known == suffix)?.0))
}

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

/// The greatest error in ulp that the full profile allows a shared function. `None` where it sets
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
