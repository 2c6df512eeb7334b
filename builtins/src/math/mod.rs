//! The math functions that take more than a few operations.
//!
//! The common float functions are straight-line IR, which inlines and widens. The others, and the
//! double functions, call the host. Halves are computed as floats.

pub(crate) mod host;
mod single;

use clstep_ir::{Scalar, Unary};

use crate::emit::{Lanes, Site};
use crate::lane::Lane;
use crate::precision;

/// Takes floats or doubles.
type Formula = for<'a> fn(&[Lane<'a>]) -> Lane<'a>;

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

/// Calls the shared function of that name on one lane of each argument.
pub(crate) fn call<'a>(site: &Site<'a>, name: &str, args: &[Lane<'a>]) -> Lane<'a> {
    site.call_shared(name, args, |args| {
        let name = precision::full_function(name).unwrap_or(name);
        let args: Lanes = args.iter().map(|arg| arg.widened()).collect();
        let inline = single::find(name).filter(|_| args[0].scalar == Scalar::Float);
        match inline.map(Definition::Formula).or_else(|| find(name)) {
            Some(Definition::Formula(formula)) => formula(&args),
            Some(Definition::Host(function)) => function.call(&args),
            None => unreachable!("{name} is a math function"),
        }
    })
}
