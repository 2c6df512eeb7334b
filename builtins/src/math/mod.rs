//! The math functions that take more than a few operations.
//!
//! Most float functions are straight-line IR, which inlines and widens. The others, and the
//! double functions, call the host. Halves are computed as floats.

pub(crate) mod host;
mod in_doubles;
mod single;

use clstep_ir::{Freedom, MathFunction, Scalar, Unary};

use self::single::Formula;
use crate::lane::{Lane, Lanes};
use crate::precision;
use crate::site::Site;

pub(crate) enum Definition {
    Formula(Formula),
    Host(&'static host::Function),
}

pub(crate) fn find(name: &str) -> Option<Definition> {
    Some(Definition::Formula(match name {
        "sqrt" => |x| x[0].unary(Unary::Sqrt),
        "rsqrt" => |x| x[0].literal(1.0) / x[0].unary(Unary::Sqrt),
        "recip" => |x| x[0].literal(1.0) / x[0],
        "divide" => |x| x[0] / x[1],
        "mad" => |x| x[0] * x[1] + x[2],
        _ => return host::find(name).map(Definition::Host),
    }))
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
        let inline = single::find(name).or_else(|| in_doubles::find(name));
        if let Some(formula) = inline.filter(|_| args[0].scalar == Scalar::Float) {
            return formula(&args).to(Scalar::Float);
        }
        match find(name) {
            Some(Definition::Formula(formula)) => formula(&args),
            Some(Definition::Host(function)) => function.call(&args),
            None => unreachable!("{name} is a math function"),
        }
    })
}
