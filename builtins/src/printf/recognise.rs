//! Tells a kernel's prints from other text, by its formats.
//!
//! A driver prints to the process's stdout, as the program's own threads do, and nothing says who
//! wrote a byte. Text that one of the kernel's formats could have printed counts as the kernel's.

use clstep_ir::{Module, Print, Space};

use super::Format;
use super::conversion::Conversion;

/// How far the search for the end of a string goes, unless the module holds that string.
const LONGEST_STRING: usize = 1024;

/// The parts of `text` that the module's calls of `printf` could have printed.
pub fn printed_by(module: &Module, text: &[u8]) -> Vec<u8> {
    let formats = module.prints.values().filter_map(|print| match print {
        Print::Format { format, args } => Format::new(format, args).ok(),
        Print::Probe { .. } => None,
    });
    let variables = module.variables.values();
    let constants = variables.filter(|variable| variable.space == Space::Constant);
    let strings = constants.filter_map(|it| it.initial.bytes.split(|&byte| byte == 0).next());
    matching_parts(&Vec::from_iter(formats), &Vec::from_iter(strings), text)
}

fn matching_parts(formats: &[Format], strings: &[&[u8]], text: &[u8]) -> Vec<u8> {
    let mut follows_call = vec![false; text.len() + 1];
    let (mut kept, mut kept_until) = (Vec::new(), 0);
    for at in 0..text.len() {
        let is_boundary = at == 0 || text[at - 1] == b'\n' || follows_call[at];
        // A call may land inside a line that a thread has half written. Only words show that.
        let possible = |format: &&Format| is_boundary || format.starts_with_word();
        for format in formats.iter().filter(possible) {
            for end in format.ends(text, at, strings) {
                follows_call[end] = true;
                kept_until = kept_until.max(end);
            }
        }
        if at < kept_until {
            kept.push(text[at]);
        }
    }
    kept
}

impl Format {
    fn literals(&self) -> impl Iterator<Item = &Vec<u8>> {
        let before = self.conversions.iter().map(|(text, _)| text);
        before.chain([&self.tail])
    }

    fn starts_with_word(&self) -> bool {
        (self.literals().next()).is_some_and(|text| !text.trim_ascii().is_empty())
    }

    /// Where a call that printed from `start` on could have ended.
    fn ends(&self, text: &[u8], start: usize, strings: &[&[u8]]) -> Vec<usize> {
        // NVIDIA's driver drops the text around a vector, and a comparison should show what is left.
        let may_drop_text = self.conversions.iter().any(|(_, it)| it.lanes.is_some());
        let has_words = self.literals().any(|text| !text.trim_ascii().is_empty());
        let mut ends = vec![start];
        for (index, literal) in self.literals().enumerate() {
            let fitting = ends.iter().filter(|&&at| text[at..].starts_with(literal));
            let mut next = Vec::from_iter(fitting.map(|at| at + literal.len()));
            if may_drop_text {
                next.append(&mut ends);
            }
            ends = match self.conversions.get(index) {
                None => next,
                Some((_, conversion)) => {
                    let after = |at: usize| {
                        let lengths = conversion.lengths(&text[at..], strings, has_words);
                        lengths.into_iter().map(move |length| at + length)
                    };
                    next.into_iter().flat_map(after).collect()
                }
            };
            ends.sort_unstable();
            ends.dedup();
            if ends.is_empty() {
                break;
            }
        }
        ends
    }
}

impl Conversion {
    /// The lengths of the starts of `text` that it could have printed. Without words around it, a
    /// string must be one of `strings`, or it would match every line.
    fn lengths(&self, text: &[u8], strings: &[&[u8]], has_words: bool) -> Vec<usize> {
        let letters: &[u8] = match self.letter.to_ascii_lowercase() {
            b'c' => return Vec::from_iter(Some(self.width.max(1)).filter(|&n| n <= text.len())),
            b's' => return self.string_lengths(text, strings, has_words),
            b'x' => b"abcdefx",
            b'p' => b"abcdefx(nil)",
            b'a' => b"abcdefxp.+-infinity(nan)",
            b'e' | b'f' | b'g' => b"e.+-infinity(nan)",
            _ => b"+-",
        };
        let is_padded = self.width > 0 || self.positive_sign == " ";
        let fits = |byte: &&u8| match **byte {
            b' ' => is_padded,
            b',' => self.lanes.is_some(),
            byte => byte.is_ascii_digit() || letters.contains(&byte.to_ascii_lowercase()),
        };
        // The largest double has 309 digits before its point.
        let longest = self.width.max(320 + self.precision.unwrap_or(6)) + 1;
        let within = text.iter().take(longest * self.lanes.unwrap_or(1));
        let shortest = self.width.max((self.precision != Some(0)).into());
        (shortest..=within.take_while(fits).count()).collect()
    }

    fn string_lengths(&self, text: &[u8], strings: &[&[u8]], has_words: bool) -> Vec<usize> {
        let known = strings
            .iter()
            .copied()
            .chain([&[][..]])
            .filter_map(|string| {
                let shown = &string[..string.len().min(self.precision.unwrap_or(usize::MAX))];
                let field = text.get(..shown.len().max(self.width))?;
                (field.starts_with(shown) || field.ends_with(shown)).then_some(field.len())
            });
        let mut lengths = Vec::from_iter(known);
        if has_words {
            let line = text.iter().take(LONGEST_STRING);
            lengths.extend(0..=line.take_while(|&&byte| byte != b'\n').count());
        }
        lengths
    }
}

#[cfg(test)]
mod tests {
    use clstep_ir::{PrintArg, Scalar};

    use super::*;

    fn number(scalar: Scalar, lanes: u8) -> PrintArg {
        PrintArg::Number { scalar, lanes }
    }

    fn kept(calls: &[(&str, &[PrintArg])], text: &str) -> String {
        let formats = calls.iter();
        let formats = formats.map(|(format, args)| Format::new(format.as_bytes(), args).unwrap());
        let kept = matching_parts(&Vec::from_iter(formats), &[b"odd"], text.as_bytes());
        String::from_utf8(kept).unwrap()
    }

    #[test]
    fn other_text_is_left_out() {
        let int = &[number(Scalar::Int, 1)][..];
        assert_eq!(kept(&[("%d\n", int)], "1\nstep 2\n-3\n"), "1\n-3\n");
        assert_eq!(kept(&[("at %d\n", int)], "stat 1\nep 2\n"), "at 1\n");
        let string = &[PrintArg::Pointer][..];
        assert_eq!(kept(&[("%s\n", string)], "step 2\nodd\n"), "odd\n");
    }

    #[test]
    fn all_that_a_kernel_prints_is_kept() {
        let calls = [
            ("%d", &[number(Scalar::Int, 1)][..]),
            ("1x\n", &[]),
            ("%-8.2f|\n", &[number(Scalar::Float, 1)]),
            ("%#v2hlx;", &[number(Scalar::UInt, 2)]),
            ("%c is %5s\n", &[number(Scalar::Int, 1), PrintArg::Pointer]),
        ];
        let text = "51x\n-nan    |\n0xff,0;1.50    |\nq is  even\n";
        assert_eq!(kept(&calls, text), text);
    }
}
