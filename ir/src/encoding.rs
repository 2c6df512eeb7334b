//! Source text as bytes, and as it may be shown.
//!
//! A source need not be UTF-8, and a string literal must keep its bytes. So each byte that is not
//! UTF-8 is carried in a `str` as one of the last 128 private-use characters, much as Python carries
//! it as a lone surrogate.

use std::borrow::Cow;

/// The character for a byte is this plus the byte.
const CARRIERS: u32 = 0x10_ff00;

fn carried_byte(character: char) -> Option<u8> {
    let byte = u32::from(character).checked_sub(CARRIERS)? as u8;
    (!byte.is_ascii()).then_some(byte)
}

/// The inverse of [`to_bytes`], for any bytes.
pub fn from_bytes(bytes: &[u8]) -> String {
    let carry = |byte: u8| {
        char::from_u32(CARRIERS + u32::from(byte)).expect("it is below the last character")
    };
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match carried_byte(character) {
                Some(_) => text.extend(character.encode_utf8(&mut [0; 4]).bytes().map(carry)),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().copied().map(carry));
    }
    text
}

pub fn to_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match carried_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes
}

/// With U+FFFD for the bytes that are not UTF-8.
pub fn lossy(text: &str) -> String {
    String::from_utf8_lossy(&to_bytes(text)).into_owned()
}

/// With `?` for each character that a terminal would obey rather than show, but for tabs and line ends.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |c: char| c.is_control() && !matches!(c, '\n' | '\t') || carried_byte(c).is_some();
    match text.contains(is_unsafe) {
        true => text.replace("\r\n", "\n").replace(is_unsafe, "?").into(),
        false => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_come_back() {
        let carrier = "\u{10ffe4}".as_bytes();
        for bytes in [b"plain", "grün".as_bytes(), b"gr\xfcn \xe2\x82", carrier] {
            assert_eq!(to_bytes(&from_bytes(bytes)), bytes);
        }
        assert_eq!(lossy(&from_bytes(b"a\xe2\x82b")), "a\u{fffd}b");
    }

    #[test]
    fn a_terminal_gets_no_command() {
        assert_eq!(printable("a\x1b[2J\u{9b}\r\x07\tü\r\n"), "a?[2J???\tü\n");
    }
}
