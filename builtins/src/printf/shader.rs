//! The formats of `debugPrintfEXT`, rewritten as those of `printf`.
//!
//! A running program cannot be refused, so no format is an error. As in Khronos' validation layer,
//! lanes are separated by a comma and a space, and a conversion takes its argument's bits whatever
//! their type. What is no conversion, or has no argument, prints as it is.

use clstep_ir::{PrintArg, Scalar};

use super::conversion::Conversion;
use crate::signature::integer;

/// One lane that a call prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Printed {
    pub argument: usize,
    pub lane: usize,
    /// The type in which it is printed, which has the size of its own.
    pub scalar: Scalar,
}

/// The format for `printf`, and its arguments. `args` has the type and the lanes of each of the call's.
pub fn from_shader(format: &[u8], args: &[(Scalar, usize)]) -> (Vec<u8>, Vec<Printed>) {
    let (mut rest, mut args) = (format, args.iter().enumerate());
    let (mut text, mut printed) = (Vec::new(), Vec::new());
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'%' {
            text.push(byte);
            continue;
        }
        let mut after = rest;
        let conversion = Conversion::read(&mut after);
        let is_valid =
            b"diouxXpaAeEfFgG".contains(&conversion.letter) && conversion.is_within_limit();
        let Some((argument, &(given, lanes))) = is_valid.then(|| args.next()).flatten() else {
            text.extend(b"%%");
            rest = rest.strip_prefix(b"%").unwrap_or(rest);
            continue;
        };
        let options = rest.iter().take_while(|it| b"-+ #.0123456789".contains(it));
        let (scalar, ending) = suited(conversion.letter, given);
        for lane in 0..lanes.min(conversion.lanes.unwrap_or(1)) {
            text.extend(if lane == 0 { &b"%"[..] } else { b", %" });
            text.extend(options.clone().chain(&ending));
            printed.push(Printed {
                argument,
                lane,
                scalar,
            });
        }
        // `%ul` is an older spelling of `%lu`.
        let is_long = conversion.letter == b'u' && given.size() == 8;
        rest = after
            .strip_prefix(b"l")
            .filter(|_| is_long)
            .unwrap_or(after);
    }
    (text, printed)
}

impl Printed {
    pub fn arg(self) -> PrintArg {
        PrintArg::Number {
            scalar: self.scalar,
            lanes: 1,
        }
    }
}

/// The type in which a letter prints a lane, and the length and the letter for that.
fn suited(letter: u8, given: Scalar) -> (Scalar, Vec<u8>) {
    let size = given.size();
    let float = [Scalar::Half, Scalar::Float, Scalar::Double]
        .into_iter()
        .find(|it| it.size() == size);
    let length = if size == 8 { &b"l"[..] } else { b"" };
    match (letter, float) {
        (b'p', _) => (integer(size, false), vec![letter]),
        (b'd' | b'i', _) if given.is_float() || size >= 4 => {
            (integer(size, true), [length, &[letter]].concat())
        }
        (b'd' | b'i', _) => (given, vec![letter]),
        (b'o' | b'u' | b'x' | b'X', _) => (integer(size, false), [length, &[letter]].concat()),
        (_, Some(float)) => (float, vec![letter]),
        // No float has one byte.
        (_, None) => (given, vec![b'd']),
    }
}
