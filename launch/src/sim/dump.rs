//! The dumps that a `.sim` file asks for.

use std::io::{self, Write};

use clstep_builtins::printf::Format;
use clstep_ir::{PrintArg, Scalar};

use crate::Layout;
use crate::number::{to_float, to_integer};

/// A buffer to print after the launch.
#[derive(Clone, Copy, Debug)]
pub struct Dump {
    /// Its parameter.
    pub index: usize,
    pub(super) scalar: Scalar,
    pub(super) is_hex: bool,
}

impl Dump {
    /// Prints the buffer exactly as Oclgrind does.
    pub fn write(&self, out: &mut impl Write, name: &str, bytes: &[u8]) -> io::Result<()> {
        writeln!(out, "\nArgument '{name}': {} bytes", bytes.len())?;
        let width = self.scalar.size() as usize * 2;
        for (index, (scalar, bits)) in Layout::scalar(self.scalar).numbers(bytes).enumerate() {
            let text = match scalar {
                _ if scalar.is_float() => general(to_float(scalar, bits)),
                _ if !self.is_hex => to_integer(scalar, bits).to_string(),
                Scalar::Char => format!("{:x}", i32::from(bits as i8)),
                _ => format!("{bits:x}"),
            };
            match self.is_hex {
                true => writeln!(out, "  {name}[{index}] = 0x{text:0>width$}")?,
                false => writeln!(out, "  {name}[{index}] = {text}")?,
            }
        }
        writeln!(out)
    }
}

/// C's `%g`.
fn general(value: f64) -> String {
    let double = PrintArg::Number {
        scalar: Scalar::Double,
        lanes: 1,
    };
    let format = Format::new(b"%g", &[double]).expect("it takes a double");
    let mut text = Vec::new();
    format.render(&[value.to_bits()], &mut |_, _| (), &mut text);
    String::from_utf8_lossy(&text).into_owned()
}
