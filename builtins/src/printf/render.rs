//! Writes one lane of one conversion, as C99 does.

use std::fmt::Arguments;
use std::io::Write;
use std::iter::repeat_n;

use clstep_ir::{Scalar, eval};

use super::conversion::Conversion;

/// Appends the string that a pointer names, without its NUL.
pub type ReadString<'a> = dyn FnMut(u64, &mut Vec<u8>) + 'a;

fn put(out: &mut Vec<u8>, text: Arguments) {
    out.write_fmt(text).expect("a vector takes any bytes");
}

fn insert(out: &mut Vec<u8>, at: usize, byte: u8, count: usize) {
    if count > 0 {
        out.splice(at..at, repeat_n(byte, count));
    }
}

impl Conversion {
    pub(super) fn render(
        &self,
        scalar: Scalar,
        bits: u64,
        strings: &mut ReadString,
        out: &mut Vec<u8>,
    ) {
        let start = out.len();
        // Where zeros would go, if the field may be padded with them.
        let mut digits = None;
        match self.letter {
            b'c' => out.push(bits as u8),
            b'p' => put(out, format_args!("{bits:#x}")),
            b's' => {
                strings(bits, out);
                out.truncate(
                    self.precision
                        .map_or(usize::MAX, |precision| start + precision),
                );
            }
            _ if self.is_float() => digits = self.float(scalar, bits, out),
            _ => digits = self.integer(scalar, bits, out),
        }
        if self.letter.is_ascii_uppercase() {
            out[start..].make_ascii_uppercase();
        }
        let padding = self.width.saturating_sub(out.len() - start);
        match digits {
            _ if self.is_left => out.resize(out.len() + padding, b' '),
            Some(digits) if self.is_zero_padded => insert(out, digits, b'0', padding),
            _ => insert(out, start, b' ', padding),
        }
    }

    fn sign(&self, is_negative: bool, out: &mut Vec<u8>) {
        out.extend_from_slice(if is_negative {
            b"-"
        } else {
            self.positive_sign.as_bytes()
        });
    }

    fn integer(&self, scalar: Scalar, bits: u64, out: &mut Vec<u8>) -> Option<usize> {
        let promoted = if scalar.is_signed() {
            eval::signed(scalar.ty(), bits) as u64
        } else {
            bits
        };
        let unused = 64 - 8 * self.size(scalar);
        let magnitude = if matches!(self.letter, b'd' | b'i') {
            let value = (promoted << unused) as i64 >> unused;
            self.sign(value < 0, out);
            value.unsigned_abs()
        } else {
            promoted << unused >> unused
        };
        if self.is_alternative && matches!(self.letter, b'x' | b'X') && magnitude != 0 {
            out.extend_from_slice(b"0x");
        }
        let digits = out.len();
        match self.letter {
            _ if magnitude == 0 => {}
            b'o' => put(out, format_args!("{magnitude:o}")),
            b'x' | b'X' => put(out, format_args!("{magnitude:x}")),
            _ => put(out, format_args!("{magnitude}")),
        }
        let zeros = self
            .precision
            .unwrap_or(1)
            .saturating_sub(out.len() - digits);
        insert(
            out,
            digits,
            b'0',
            zeros.max((self.is_alternative && self.letter == b'o').into()),
        );
        self.precision.is_none().then_some(digits)
    }

    fn float(&self, scalar: Scalar, bits: u64, out: &mut Vec<u8>) -> Option<usize> {
        let value = match scalar {
            Scalar::Half => half::f16::from_bits(bits as u16).to_f64(),
            _ => eval::float(scalar.ty(), bits),
        };
        // The sign of a new NaN depends on the processor, so it is not shown.
        self.sign(value.is_sign_negative() && !value.is_nan(), out);
        if !value.is_finite() {
            out.extend_from_slice(if value.is_nan() { b"nan" } else { b"inf" });
            return None;
        }
        let letter = self.letter.to_ascii_lowercase();
        if letter == b'a' {
            out.extend_from_slice(b"0x");
        }
        let (digits, value, precision) = (out.len(), value.abs(), self.precision.unwrap_or(6));
        let exponent = match letter {
            b'f' => fixed(value, precision, out),
            b'e' => Some(scientific(value, precision, out)),
            b'g' => general(value, precision.max(1) - 1, out),
            _ => Some(hexadecimal(value, self.precision, out)),
        };
        let has_point = out[digits..].contains(&b'.');
        if self.is_alternative && !has_point {
            out.push(b'.');
        }
        let is_trimmed = match letter {
            b'g' => !self.is_alternative,
            _ => letter == b'a' && self.precision.is_none(),
        };
        if is_trimmed && has_point {
            while out.pop_if(|byte| *byte == b'0').is_some() {}
            out.pop_if(|byte| *byte == b'.' && !self.is_alternative);
        }
        match exponent {
            Some(exponent) if letter == b'a' => put(out, format_args!("p{exponent:+}")),
            Some(exponent) => put(out, format_args!("e{exponent:+03}")),
            None => {}
        }
        Some(digits)
    }
}

// Each of these writes the digits, and gives the exponent that belongs after them.

fn fixed(value: f64, precision: usize, out: &mut Vec<u8>) -> Option<i32> {
    put(out, format_args!("{value:.precision$}"));
    None
}

fn scientific(value: f64, precision: usize, out: &mut Vec<u8>) -> i32 {
    let text = format!("{value:.precision$e}");
    let (digits, exponent) = text
        .split_once('e')
        .expect("a finite number has an exponent");
    out.extend_from_slice(digits.as_bytes());
    exponent.parse().expect("an exponent is a number")
}

/// `precision` counts the significant digits after the first.
fn general(value: f64, precision: usize, out: &mut Vec<u8>) -> Option<i32> {
    let start = out.len();
    let exponent = scientific(value, precision, out);
    match precision.checked_add_signed(-exponent as isize) {
        Some(decimals) if exponent >= -4 => {
            out.truncate(start);
            fixed(value, decimals, out)
        }
        _ => Some(exponent),
    }
}

fn hexadecimal(value: f64, precision: Option<usize>, out: &mut Vec<u8>) -> i32 {
    const DIGITS: usize = 13;
    let (biased, fraction) = (value.to_bits() >> 52, value.to_bits() & ((1 << 52) - 1));
    let precision = precision.unwrap_or(DIGITS);
    let kept = precision.min(DIGITS);
    let significand = (fraction | u64::from(biased > 0) << 52) as f64;
    let rounded = libm::rint(libm::scalbn(significand, -4 * (DIGITS - kept) as i32)) as u64;
    let start = out.len();
    put(out, format_args!("{rounded:0width$x}", width = kept + 1));
    insert(out, start + 1, b'.', (precision > 0).into());
    out.extend(repeat_n(b'0', precision - kept));
    if value == 0.0 {
        0
    } else {
        biased.max(1) as i32 - 1023
    }
}
