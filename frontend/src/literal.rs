//! The values of numbers, characters and strings.

use clstep_ir::Scalar;
use clstep_ir::encoding::to_bytes;
use half::f16;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LiteralError {
    #[error("'{0}' is not a valid number")]
    Malformed(String),
    #[error("invalid suffix '{0}' on an integer constant")]
    IntegerSuffix(String),
    #[error("invalid suffix '{0}' on a floating-point constant")]
    FloatSuffix(String),
    #[error("this integer constant does not fit in 64 bits")]
    TooLarge,
    #[error("a character constant cannot be empty")]
    EmptyCharacter,
    #[error("this escape sequence is incomplete or out of range")]
    Escape,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(u64, Scalar),
    /// Rounded to the type that its suffix names, or to a double without one.
    Float(f64, Option<Scalar>),
}

pub fn number(spelling: &str) -> Result<Number, LiteralError> {
    let (radix, rest) = match spelling.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &spelling[2..]),
        [b'0', b'b' | b'B', ..] => (2, &spelling[2..]),
        _ => (10, spelling),
    };
    let (digits, suffix) = split_digits(rest, radix.max(10));
    let malformed = || LiteralError::Malformed(spelling.to_owned());
    match (radix, suffix.as_bytes().first()) {
        (10, Some(b'.' | b'e' | b'E')) | (16, Some(b'.' | b'p' | b'P')) => {
            let parts = FloatParts::split(rest, radix).ok_or_else(malformed)?;
            parts.value(rest, radix)
        }
        _ => {
            let radix = if radix == 10 && digits.starts_with('0') {
                8
            } else {
                radix
            };
            let value = u64::from_str_radix(digits, radix).map_err(|error| match error.kind() {
                std::num::IntErrorKind::PosOverflow => LiteralError::TooLarge,
                _ => malformed(),
            })?;
            Ok(Number::Integer(value, integer_type(value, radix, suffix)?))
        }
    }
}

fn split_digits(text: &str, radix: u32) -> (&str, &str) {
    text.split_at(
        text.find(|c: char| !c.is_digit(radix))
            .unwrap_or(text.len()),
    )
}

/// The first type of C99's list that holds the value. `long long` is taken as `long`.
fn integer_type(value: u64, radix: u32, suffix: &str) -> Result<Scalar, LiteralError> {
    let unsigned = suffix
        .strip_prefix(['u', 'U'])
        .or(suffix.strip_suffix(['u', 'U']));
    let is_long = match unsigned.unwrap_or(suffix) {
        "" => false,
        "l" | "L" | "ll" | "LL" => true,
        _ => return Err(LiteralError::IntegerSuffix(suffix.to_owned())),
    };
    let is_signed = unsigned.is_none();
    Ok(if !is_long && is_signed && value <= i32::MAX as u64 {
        Scalar::Int
    } else if !is_long && (!is_signed || radix != 10) && value <= u32::MAX.into() {
        Scalar::UInt
    } else if is_signed && value <= i64::MAX as u64 {
        Scalar::Long
    } else {
        Scalar::ULong
    })
}

struct FloatParts<'a> {
    whole: &'a str,
    fraction: &'a str,
    exponent: i64,
    suffix: &'a str,
}

impl<'a> FloatParts<'a> {
    fn split(text: &'a str, radix: u32) -> Option<FloatParts<'a>> {
        let (whole, rest) = split_digits(text, radix);
        let (fraction, rest) = split_digits(rest.strip_prefix('.').unwrap_or(rest), radix);
        let marks = if radix == 16 { ['p', 'P'] } else { ['e', 'E'] };
        let (exponent, suffix) = match rest.strip_prefix(marks) {
            Some(signed) => {
                let unsigned = signed.strip_prefix(['+', '-']).unwrap_or(signed);
                let (_, suffix) = split_digits(unsigned, 10);
                // As a float, because the digits may be too many for any integer.
                let exponent: f64 = signed[..signed.len() - suffix.len()].parse().ok()?;
                (i64::from(exponent as i32), suffix)
            }
            None if radix == 16 => return None,
            None => (0, rest),
        };
        let has_digits = !(whole.is_empty() && fraction.is_empty());
        has_digits.then_some(FloatParts {
            whole,
            fraction,
            exponent,
            suffix,
        })
    }

    fn value(&self, text: &str, radix: u32) -> Result<Number, LiteralError> {
        let scalar = match self.suffix {
            "" => None,
            "f" | "F" => Some(Scalar::Float),
            "h" | "H" => Some(Scalar::Half),
            "l" | "L" => Some(Scalar::Double),
            suffix => return Err(LiteralError::FloatSuffix(suffix.to_owned())),
        };
        let digits = &text[..text.len() - self.suffix.len()];
        let checked = "the syntax was checked when it was split";
        let value = match (radix, scalar) {
            (16, Some(Scalar::Half)) => f16::from_f64(self.hexadecimal(11, -24)).to_f64(),
            (16, Some(Scalar::Float)) => f64::from(self.hexadecimal(24, -149) as f32),
            (16, _) => self.hexadecimal(53, -1074),
            (_, Some(Scalar::Half)) => f16::from_f64(digits.parse().expect(checked)).to_f64(),
            (_, Some(Scalar::Float)) => digits.parse::<f32>().expect(checked).into(),
            _ => digits.parse().expect(checked),
        };
        Ok(Number::Float(value, scalar))
    }

    /// Rounds to nearest even, to `precision` bits, none of them below 2 to the `least`.
    fn hexadecimal(&self, precision: i64, least: i64) -> f64 {
        let mut mantissa = 0u128;
        let mut exponent = self.exponent - 4 * self.fraction.len() as i64;
        let digits = self.whole.chars().chain(self.fraction.chars());
        for digit in digits.filter_map(|digit| digit.to_digit(16)) {
            if mantissa >> 100 == 0 {
                mantissa = mantissa << 4 | u128::from(digit);
            } else {
                mantissa |= u128::from(digit != 0);
                exponent += 4;
            }
        }
        let bits = i64::from(u128::BITS - mantissa.leading_zeros());
        let dropped = (bits - precision).max(least - exponent).clamp(0, 127);
        if dropped > 0 {
            let is_odd = mantissa >> dropped & 1;
            mantissa = (mantissa + (1 << (dropped - 1)) - 1 + is_odd) >> dropped;
        }
        // Two factors, since one power of two cannot span all of a double's range.
        let exponent = (exponent + dropped).clamp(-2000, 2000);
        let power = |exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52);
        mantissa as f64 * power(exponent / 2) * power(exponent - exponent / 2)
    }
}

/// The `int` that a character constant stands for. `char` is signed.
pub fn character(spelling: &str) -> Result<i32, LiteralError> {
    match string(spelling)?[..] {
        [] => Err(LiteralError::EmptyCharacter),
        [byte] => Ok((byte as i8).into()),
        ref bytes => Ok(bytes
            .iter()
            .fold(0, |value, &byte| value << 8 | i32::from(byte))),
    }
}

/// What stands between the quotes of a string or a character constant.
pub fn quoted_text(spelling: &str) -> &str {
    let quoted = spelling.trim_start_matches('L');
    &quoted[1..quoted.len() - 1]
}

/// The bytes of a string, with no final NUL.
pub fn string(spelling: &str) -> Result<Vec<u8>, LiteralError> {
    let mut bytes = Vec::new();
    let mut rest = quoted_text(spelling);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(to_bytes(plain));
        rest = escape(escaped, &mut bytes).ok_or(LiteralError::Escape)?;
    }
    bytes.extend(to_bytes(rest));
    Ok(bytes)
}

/// Decodes what follows a backslash, and returns the text after it.
fn escape<'a>(text: &'a str, bytes: &mut Vec<u8>) -> Option<&'a str> {
    let mut characters = text.chars();
    let first = characters.next()?;
    let mut rest = characters.as_str();
    let character = match first {
        '0'..='7' | 'x' => {
            let (text, radix, most) = match first {
                'x' => (rest, 16, usize::MAX),
                _ => (text, 8, 3),
            };
            let (digits, rest) = text.split_at(split_digits(text, radix).0.len().min(most));
            bytes.push(u8::from_str_radix(digits, radix).ok()?);
            return Some(rest);
        }
        'u' | 'U' => {
            let digits;
            (digits, rest) = rest.split_at_checked(if first == 'u' { 4 } else { 8 })?;
            char::from_u32(u32::from_str_radix(digits, 16).ok()?)?
        }
        'a' => '\x07',
        'b' => '\x08',
        'e' => '\x1b',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        other => other,
    };
    bytes.extend(to_bytes(character.encode_utf8(&mut [0; 4])));
    Some(rest)
}

/// The string literal that stands for a text.
pub fn quote(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{}\"", escaped.replace('\n', "\\n").replace('\r', "\\r"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_take_the_first_type_that_fits() {
        for (spelling, value, scalar) in [
            ("0", 0, Scalar::Int),
            ("017", 15, Scalar::Int),
            ("0b101u", 5, Scalar::UInt),
            ("2147483648", 1 << 31, Scalar::Long),
            ("0x80000000", 1 << 31, Scalar::UInt),
            ("0x100000000U", 1 << 32, Scalar::ULong),
            ("1LL", 1, Scalar::Long),
            ("1lu", 1, Scalar::ULong),
            ("0xffffffffffffffffL", u64::MAX, Scalar::ULong),
        ] {
            assert_eq!(
                number(spelling),
                Ok(Number::Integer(value, scalar)),
                "{spelling}"
            );
        }
    }

    #[test]
    fn floats_are_rounded_once() {
        let float = Some(Scalar::Float);
        for (spelling, value, scalar) in [
            ("09.5", 9.5, None),
            ("1.e2", 100.0, None),
            (".1f", 0.1f32.into(), float),
            (
                "1.00000005960464477539062500001f",
                1.0000001f32.into(),
                float,
            ),
            ("0.1h", 0.0999755859375, Some(Scalar::Half)),
            ("0x1.fffffep127f", f32::MAX.into(), float),
            ("0x1.ffffffp127f", f64::INFINITY, float),
            ("0x1.000001p0f", 1.0, float),
            (
                "0x1.0000010000000000000000000000000001p0f",
                1.0000001f32.into(),
                float,
            ),
            ("0x1.8p-149f", f32::from_bits(2).into(), float),
            ("0x.8p-1073", f64::from_bits(1), None),
            ("0x1.fffffffffffffp1023", f64::MAX, None),
            ("0x1p-99999999999999999999", 0.0, None),
        ] {
            assert_eq!(
                number(spelling),
                Ok(Number::Float(value, scalar)),
                "{spelling}"
            );
        }
    }

    #[test]
    fn bad_numbers() {
        for spelling in ["08", "0x", "1e", "1e+", "0x1.8", "0x.p1", "0b2"] {
            assert_eq!(
                number(spelling),
                Err(LiteralError::Malformed(spelling.into()))
            );
        }
        assert_eq!(number("1f"), Err(LiteralError::IntegerSuffix("f".into())));
        assert_eq!(number("1.0.0"), Err(LiteralError::FloatSuffix(".0".into())));
        assert_eq!(number("18446744073709551616"), Err(LiteralError::TooLarge));
    }

    #[test]
    fn escapes() {
        assert_eq!(
            string(r#""a\n\1011\x41\u00e9\\\"""#).unwrap(),
            "a\nA1Aé\\\"".as_bytes()
        );
        assert_eq!(string(r#""\x100""#), Err(LiteralError::Escape));
        assert_eq!(character(r"'\377'"), Ok(-1));
        assert_eq!(character("'ab'"), Ok(0x6162));
        assert_eq!(character("''"), Err(LiteralError::EmptyCharacter));
    }
}
