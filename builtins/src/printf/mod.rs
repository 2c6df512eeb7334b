//! `printf`: a format is checked against its arguments once, and then rendered for each call.
//!
//! A format whose output would be garbage on a device is an error. One that the specification
//! leaves undefined, but that has an evident meaning, is a warning.

mod conversion;
mod recognise;
mod render;
pub mod shader;

use std::mem::take;

use clstep_ir::PrintArg;
use serde_json::Value;

use self::conversion::{Conversion, lanes_of, scalar_of};
pub use self::recognise::printed_by;
pub use self::render::ReadString;
use crate::json;
use crate::signature::number_name;

#[derive(Clone, Debug)]
pub struct Format {
    /// Each conversion, with the text before it. The nth takes the nth argument.
    conversions: Vec<(Vec<u8>, Conversion)>,
    tail: Vec<u8>,
    args: Vec<PrintArg>,
    warnings: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub message: String,
    /// The index of the argument at fault, not counting the format.
    pub argument: Option<usize>,
}

/// An argument of one call.
#[derive(Clone, Debug, PartialEq)]
pub struct TypedValue {
    /// As in the source, or `string` or `pointer`.
    pub type_name: String,
    /// A vector is an array. What JSON has no number for is a string: `nan`, `-inf`, `0x1000`.
    pub value: Value,
}

impl Format {
    pub fn new(format: &[u8], args: &[PrintArg]) -> Result<Format, Problem> {
        let mut rest = format.split(|&byte| byte == 0).next().unwrap_or_default();
        let (mut conversions, mut warnings, mut text) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(percent) = rest.iter().position(|&byte| byte == b'%') {
            text.extend_from_slice(&rest[..percent]);
            let start = &rest[percent..];
            rest = &start[1..];
            let conversion = Conversion::read(&mut rest);
            let written = &start[..start.len() - rest.len()];
            let problem = |argument, message: &str| Problem {
                message: format!("`{}` {message}", written.escape_ascii()),
                argument,
            };
            match conversion.letter {
                b'%' => text.push(b'%'),
                b'*' => {
                    return Err(problem(
                        None,
                        "is not in OpenCL C: write the number in the format",
                    ));
                }
                b'n' => return Err(problem(None, "is not in OpenCL C")),
                letter if !b"diouxXcspaAeEfFgG".contains(&letter) => {
                    warnings.push(problem(
                        None,
                        "is no conversion, and prints as it is; `%%` prints `%`",
                    ));
                    text.extend_from_slice(written);
                }
                _ => {
                    let index = conversions.len();
                    let &arg = args
                        .get(index)
                        .ok_or_else(|| problem(None, "has no argument"))?;
                    let warning = conversion
                        .check(arg)
                        .map_err(|error| problem(Some(index), &error))?;
                    warnings.extend(warning.map(|warning| problem(Some(index), &warning)));
                    conversions.push((take(&mut text), conversion));
                }
            }
        }
        text.extend_from_slice(rest);
        if conversions.len() < args.len() {
            let message = "the format has no conversion for this argument".into();
            warnings.push(Problem {
                message,
                argument: Some(conversions.len()),
            });
        }
        Ok(Format {
            conversions,
            tail: text,
            args: args.to_vec(),
            warnings,
        })
    }

    pub fn warnings(&self) -> &[Problem] {
        &self.warnings
    }

    /// Appends the output of one call. `operands` holds the bits of every argument's lanes.
    pub fn render(&self, operands: &[u64], strings: &mut ReadString, out: &mut Vec<u8>) {
        for ((text, conversion), (arg, lanes)) in self.conversions.iter().zip(self.split(operands))
        {
            out.extend_from_slice(text);
            for (index, &bits) in lanes.iter().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                conversion.render(scalar_of(arg), bits, strings, out);
            }
        }
        out.extend_from_slice(&self.tail);
    }

    /// The arguments that one call prints, in their own types.
    pub fn values(&self, operands: &[u64], strings: &mut ReadString) -> Vec<TypedValue> {
        let typed = |((_, conversion), (arg, bits)): (&(_, Conversion), (_, &[u64]))| {
            let (type_name, value) = match arg {
                PrintArg::Number { scalar, lanes: 1 } => {
                    (scalar.name().into(), json::scalar(scalar, bits[0]))
                }
                PrintArg::Number { scalar, lanes } => (
                    number_name(scalar, lanes),
                    bits.iter().map(|&b| json::scalar(scalar, b)).collect(),
                ),
                PrintArg::Pointer if conversion.letter == b's' => {
                    let mut string = Vec::new();
                    strings(bits[0], &mut string);
                    ("string".into(), String::from_utf8_lossy(&string).into())
                }
                PrintArg::Pointer => ("pointer".into(), format!("{:#x}", bits[0]).into()),
            };
            TypedValue { type_name, value }
        };
        self.conversions
            .iter()
            .zip(self.split(operands))
            .map(typed)
            .collect()
    }

    /// Each argument with its operands.
    fn split<'a>(&'a self, mut operands: &'a [u64]) -> impl Iterator<Item = (PrintArg, &'a [u64])> {
        self.args.iter().map(move |&arg| {
            let lanes;
            (lanes, operands) = operands.split_at(lanes_of(arg).into());
            (arg, lanes)
        })
    }
}
