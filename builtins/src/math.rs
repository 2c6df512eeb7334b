//! Calls of the math functions that take more than a few operations. Halves are computed as floats.

use std::sync::LazyLock;

use clstep_ir::{Freedom, MathFunction, Native, Scalar, Unary};

use crate::lane::{Lane, Lanes};
use crate::precision;
use crate::site::Site;

/// Takes floats or doubles.
type Formula = for<'a> fn(&[Lane<'a>]) -> Lane<'a>;

static NATIVES: LazyLock<Vec<Native>> = LazyLock::new(|| {
    let native = |function: &clstep_math::Function| Native {
        name: function.name,
        call: function.for_one,
        in_lanes: Some(function.for_lanes),
    };
    clstep_math::FUNCTIONS.iter().map(native).collect()
});

fn find_native(name: &str, scalar: Scalar) -> Option<&'static Native> {
    let suffix = if scalar == Scalar::Double {
        ".f64"
    } else {
        ".f32"
    };
    (NATIVES.iter()).find(|native| native.name.strip_suffix(suffix) == Some(name))
}

fn native<'a>(name: &str, args: &[Lane<'a>]) -> Lane<'a> {
    let args: Lanes = args.iter().map(|arg| arg.widened()).collect();
    let Lane { code, scalar, .. } = args[0];
    let native = find_native(name, scalar).expect("it is a math function");
    code.native(scalar, native, &args)
}

/// Whether OpenCL C has it.
pub(crate) fn is_function(name: &str) -> bool {
    let is_native = || find_native(name, Scalar::Float).is_some();
    formula(name).is_some() || is_native() && !matches!(name, "gamma_sign" | "quotient")
}

/// `FP_ILOGB0` is `INT_MIN` and `FP_ILOGBNAN` is `INT_MAX`.
pub(crate) fn ilogb(x: Lane) -> Lane {
    let exponent = native("logb", &[x]);
    (exponent.to(Scalar::Int)).unless(exponent.is_nan(), i64::from(i32::MAX))
}

/// The second result of `frexp`.
pub(crate) fn exponent<'a>(args: &[Lane<'a>]) -> Lane<'a> {
    let below = native("logb", args);
    (below.abs().below(f64::INFINITY).select(below + 1.0, 0.0)).to(Scalar::Int)
}

/// The second result of `lgamma_r`.
pub(crate) fn gamma_sign<'a>(args: &[Lane<'a>]) -> Lane<'a> {
    native("gamma_sign", args).to(Scalar::Int)
}

/// The second result of `remquo`.
pub(crate) fn quotient<'a>(args: &[Lane<'a>]) -> Lane<'a> {
    native("quotient", args).to(Scalar::Int)
}

fn formula(name: &str) -> Option<Formula> {
    Some(match name {
        "sqrt" => |x| x[0].unary(Unary::Sqrt),
        "rsqrt" => |x| x[0].literal(1.0) / x[0].unary(Unary::Sqrt),
        "recip" => |x| x[0].literal(1.0) / x[0],
        "divide" => |x| x[0] / x[1],
        "mad" => |x| x[0] * x[1] + x[2],
        _ => return None,
    })
}

/// Calls a math function once for each row of operands, with the freedom that a device has in it.
pub(crate) fn call<'a>(site: &Site<'a>, name: &str, rows: &[Lanes<'a>]) -> Lanes<'a> {
    let calls = || rows.iter().map(|row| call_once(site, name, row)).collect();
    let scalar = rows[0][0].scalar;
    let freedom = match (name, scalar) {
        // It is exact.
        ("frexp", _) => return calls(),
        // The IR cannot round it once.
        ("mad", Scalar::Half) => Freedom::Formula {
            name: name.into(),
            ulp: 1,
        },
        ("mad", _) => Freedom::MultiplyAdd,
        _ => Freedom::Function {
            function: MathFunction {
                name: name.into(),
                scalar,
                lanes: rows.len() as u8,
                ulp: precision::ulp_bound(name, scalar),
                is_basic: name == "sqrt",
            },
            formula: site.freedom(),
        },
    };
    site.with_freedom(freedom, calls)
}

fn call_once<'a>(site: &Site<'a>, name: &str, args: &[Lane<'a>]) -> Lane<'a> {
    site.call_shared(name, args, |args| {
        let name = precision::full_function(name).unwrap_or(name);
        let args: Lanes = args.iter().map(|arg| arg.widened()).collect();
        formula(name).map_or_else(|| native(name, &args), |formula| formula(&args))
    })
}
