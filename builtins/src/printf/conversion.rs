//! Reads one conversion of a format, and checks it against its argument.

use clstep_ir::{PrintArg, Scalar};

use crate::signature::number_name;

/// The greatest width or precision.
const MAX_FIELD: usize = 16384;

/// `%[flags][width][.precision][vN][length]letter`
#[derive(Clone, Debug, Default)]
pub(super) struct Conversion {
    pub is_left: bool,
    pub is_zero_padded: bool,
    pub is_alternative: bool,
    /// What a number that is not negative starts with.
    pub positive_sign: &'static str,
    pub width: usize,
    pub precision: Option<usize>,
    pub lanes: Option<usize>,
    length: &'static str,
    pub letter: u8,
}

pub(super) fn scalar_of(arg: PrintArg) -> Scalar {
    match arg {
        PrintArg::Number { scalar, .. } => scalar,
        PrintArg::Pointer => Scalar::ULong,
    }
}

pub(super) fn lanes_of(arg: PrintArg) -> u8 {
    match arg {
        PrintArg::Number { lanes, .. } => lanes,
        PrintArg::Pointer => 1,
    }
}

fn skip(rest: &mut &[u8], prefix: &str) -> bool {
    rest.strip_prefix(prefix.as_bytes())
        .map(|after| *rest = after)
        .is_some()
}

fn number(rest: &mut &[u8]) -> usize {
    let digits;
    (digits, *rest) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    digits.iter().fold(0, |n, digit| {
        (n * 10 + usize::from(digit - b'0')).min(MAX_FIELD + 1)
    })
}

impl Conversion {
    /// Reads what follows a `%`. At the format's end, the letter is 0.
    pub fn read(rest: &mut &[u8]) -> Conversion {
        let mut conversion = Conversion::default();
        while let Some((flag, after)) = rest.split_first() {
            match flag {
                b'-' => conversion.is_left = true,
                b'0' => conversion.is_zero_padded = true,
                b'#' => conversion.is_alternative = true,
                b'+' => conversion.positive_sign = "+",
                b' ' if conversion.positive_sign.is_empty() => conversion.positive_sign = " ",
                b' ' => {}
                _ => break,
            }
            *rest = after;
        }
        conversion.width = number(rest);
        conversion.precision = skip(rest, ".").then(|| number(rest));
        conversion.lanes = skip(rest, "v").then(|| number(rest));
        let lengths = ["hh", "hl", "h", "ll", "l", "j", "z", "t", "L"];
        conversion.length = lengths
            .into_iter()
            .find(|length| skip(rest, length))
            .unwrap_or("");
        conversion.letter = rest.split_off_first().copied().unwrap_or(0);
        conversion
    }

    pub fn is_float(&self) -> bool {
        b"aefg".contains(&self.letter.to_ascii_lowercase())
    }

    /// The bytes of an integer, or of a lane, that it prints.
    pub fn size(&self, given: Scalar) -> u64 {
        match self.length {
            "" if self.lanes.is_some() => given.size(),
            "hh" => 1,
            "h" => 2,
            "" | "hl" => 4,
            _ => 8,
        }
    }

    pub fn is_within_limit(&self) -> bool {
        self.width.max(self.precision.unwrap_or(0)) <= MAX_FIELD
    }

    /// An error, a warning, or neither.
    pub fn check(&self, arg: PrintArg) -> Result<Option<String>, String> {
        if !self.is_within_limit() {
            return Err(format!(
                "has a width or precision above the limit of {MAX_FIELD}"
            ));
        }
        let (scalar, is_pointer) = (scalar_of(arg), arg == PrintArg::Pointer);
        let advice = |verdict: &str| {
            let given = if is_pointer {
                "pointer".into()
            } else {
                number_name(scalar, lanes_of(arg))
            };
            format!(
                "{verdict} an argument of type {given}; use `{}`",
                self.suited_to(arg)
            )
        };
        let is_vector = self.lanes.is_some();
        let fits = match self.letter {
            b's' => is_pointer && !is_vector,
            b'c' | b'p' => !scalar.is_float() && !is_vector,
            _ => self.is_float() == scalar.is_float(),
        };
        let has_lanes = self.lanes == Some(lanes_of(arg).into()).filter(|&lanes| lanes > 1);
        if !fits || !has_lanes || (is_vector && self.size(scalar) != scalar.size()) {
            return Err(advice("cannot print"));
        }
        let is_portable = match self.letter {
            b's' | b'p' => is_pointer && self.length.is_empty(),
            _ if is_pointer => false,
            _ if is_vector => self.length == length_of(scalar),
            _ if self.is_float() => matches!(self.length, "" | "l"),
            _ if scalar.size() == 8 => self.length == "l",
            _ => matches!(self.length, "" | "h" | "hh"),
        };
        Ok((!is_portable).then(|| advice("is undefined on devices for")))
    }

    /// The nearest conversion that is right for the argument.
    fn suited_to(&self, arg: PrintArg) -> String {
        let PrintArg::Number { scalar, lanes } = arg else {
            return if self.letter == b's' { "%s" } else { "%p" }.into();
        };
        let letter = match self.letter {
            letter if scalar.is_float() && self.is_float() => letter.into(),
            _ if scalar.is_float() => 'f',
            letter @ (b'o' | b'x' | b'X') => letter.into(),
            _ if scalar.is_signed() => 'd',
            _ => 'u',
        };
        match scalar {
            _ if lanes > 1 => format!("%v{lanes}{}{letter}", length_of(scalar)),
            Scalar::Long | Scalar::ULong => format!("%l{letter}"),
            _ => format!("%{letter}"),
        }
    }
}

/// The length for a vector of this type.
fn length_of(scalar: Scalar) -> &'static str {
    ["hh", "h", "hl", "l"][scalar.size().ilog2() as usize]
}
