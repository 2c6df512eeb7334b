//! The dumps that a `.sim` file asks for.

use std::io::{self, Write};

use clstep_ir::Scalar;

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
    let mut text = [0u8; 32];
    // SAFETY: the format takes one double, and `snprintf` keeps within the length that it is given.
    let length =
        unsafe { libc::snprintf(text.as_mut_ptr().cast(), text.len(), c"%g".as_ptr(), value) };
    String::from_utf8_lossy(&text[..length as usize]).into_owned()
}
