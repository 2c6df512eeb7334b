//! The overloads of one built-in, and the forms that many share.

use clstep_ir::{Freedom, Scalar};

use crate::lane::Lanes;
use crate::signature::WIDTHS;
use crate::site::Site;

pub(crate) const UNARY: &[&str] = &["Tn(Tn)"];
pub(crate) const BINARY: &[&str] = &["Tn(Tn, Tn)"];
pub(crate) const TERNARY: &[&str] = &["Tn(Tn, Tn, Tn)"];
pub(crate) const BINARY_OR_SCALAR: &[&str] = &["Tn(Tn, Tn)", "Tn(Tn, T)"];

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
    pub(crate) fn new(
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
    pub(crate) fn fixed(
        forms: &[impl AsRef<str>],
        body: impl for<'a> Fn(&Site<'a>) -> Lanes<'a> + 'static,
    ) -> Family {
        Family::new(&[Scalar::Int], forms, body)
    }

    /// Marks it as a formula that a device may compute by other steps, each off by up to `ulp`.
    pub(crate) fn formula(self, ulp: u32) -> Family {
        let steps = self.body;
        let body: Box<Body> = Box::new(move |site| {
            let name = site.call.name.clone();
            site.with_freedom(Freedom::Formula { name, ulp }, || steps(site))
        });
        Family { body, ..self }
    }

    pub(crate) fn widths(self, widths: &'static [u8]) -> Family {
        Family { widths, ..self }
    }

    pub(crate) fn without_conversions(self) -> Family {
        Family {
            converts: false,
            ..self
        }
    }

    pub(crate) fn since(self, since: u32) -> Family {
        Family { since, ..self }
    }
}
