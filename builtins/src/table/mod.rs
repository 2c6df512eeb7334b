//! Every built-in function: its forms, in the notation of [`crate::signature`], and its code.
//! Each module is one section of the specification.

mod atomic;
mod common;
mod convert;
mod geometric;
mod image;
mod integer;
mod math;
mod media;
mod memory;
mod relational;
mod work_item;

use clstep_ir::Scalar;

use crate::emit::{Lanes, Site};
use crate::signature::WIDTHS;

const UNARY: &[&str] = &["Tn(Tn)"];
const BINARY: &[&str] = &["Tn(Tn, Tn)"];
const TERNARY: &[&str] = &["Tn(Tn, Tn, Tn)"];
const BINARY_OR_SCALAR: &[&str] = &["Tn(Tn, Tn)", "Tn(Tn, T)"];

type Body = dyn for<'a> Fn(&Site<'a>) -> Lanes<'a>;

/// All the overloads of one name.
pub(crate) struct Family {
    /// What `T` can be.
    pub scalars: &'static [Scalar],
    /// What `n` and `m` can be.
    pub widths: &'static [u8],
    pub forms: Vec<String>,
    /// The version of OpenCL C that it needs.
    pub since: u32,
    /// Whether an argument may be converted to its parameter's type.
    pub converts: bool,
    pub body: Box<Body>,
}

impl Family {
    fn new(
        scalars: &'static [Scalar],
        forms: &[impl AsRef<str>],
        body: impl for<'a> Fn(&Site<'a>) -> Lanes<'a> + 'static,
    ) -> Family {
        let forms = forms.iter().map(|form| form.as_ref().into()).collect();
        Family {
            scalars,
            widths: WIDTHS,
            forms,
            since: 100,
            converts: true,
            body: Box::new(body),
        }
    }

    /// A family whose forms have no `T`.
    fn fixed(
        forms: &[impl AsRef<str>],
        body: impl for<'a> Fn(&Site<'a>) -> Lanes<'a> + 'static,
    ) -> Family {
        Family::new(&[Scalar::Int], forms, body)
    }

    fn widths(self, widths: &'static [u8]) -> Family {
        Family { widths, ..self }
    }

    fn without_conversions(self) -> Family {
        Family {
            converts: false,
            ..self
        }
    }

    fn since(self, since: u32) -> Family {
        Family { since, ..self }
    }
}

pub(crate) fn find(name: &str) -> Option<Family> {
    let sections = [
        work_item::find,
        integer::find,
        common::find,
        math::find,
        geometric::find,
        relational::find,
        convert::find,
        memory::find,
        atomic::find,
        image::find,
        media::find,
    ];
    sections.iter().find_map(|find| find(name))
}
