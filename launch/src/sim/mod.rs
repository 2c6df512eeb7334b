//! Oclgrind's `.sim` files.

mod dump;

use std::iter::Peekable;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clstep_ir::{Scalar, Space, Type};

pub use self::dump::Dump;
use crate::contents::pack;
use crate::data::read_text;
use crate::number::{self, from_float, integer_range, to_float, to_integer};
use crate::value::Table;
use crate::{Layout, NamedValue, Range, Signature, Source, Value};

const TYPES: [Scalar; 10] = {
    use Scalar::*;
    [
        Char, UChar, Short, UShort, Int, UInt, Long, ULong, Float, Double,
    ]
};

pub(crate) struct Simulation {
    pub source: Source,
    pub kernel: String,
    pub range: Range,
    pub arguments: Arguments,
}

/// The rest of the file, which makes sense only with the kernel's signature.
pub(crate) struct Arguments {
    path: PathBuf,
    tokens: Vec<Token>,
}

/// A word, or a whole header with its brackets.
struct Token {
    line: usize,
    text: String,
}

pub(crate) fn read(path: &Path) -> Result<Simulation> {
    let mut tokens = tokenize(&read_text(path)?);
    let name = path.display();
    let opening: Vec<Token> = tokens.drain(..tokens.len().min(8)).collect();
    let [program, kernel, sizes @ ..] = opening.as_slice() else {
        bail!("{name}: expected a source file and a kernel's name");
    };
    ensure!(
        sizes.len() == 6,
        "{name}: expected a global and a local size, of three numbers each"
    );
    let size =
        |token: &Token| number::parse_count(&token.text).context(format!("{name}:{}", token.line));
    let sizes = sizes.iter().map(size).collect::<Result<Vec<_>>>()?;

    // Oclgrind looks in the working folder alone.
    let (here, beside) = (
        PathBuf::from(&program.text),
        path.with_file_name("").join(&program.text),
    );
    let source = Source::read(if !here.exists() && beside.exists() {
        &beside
    } else {
        &here
    })?;
    Ok(Simulation {
        source,
        kernel: kernel.text.clone(),
        range: Range {
            global: sizes[..3].into(),
            local: Some(sizes[3..].into()),
            offset: Vec::new(),
        },
        arguments: Arguments {
            path: path.into(),
            tokens,
        },
    })
}

fn tokenize(text: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    for (line, row) in (1..).zip(text.lines()) {
        let row = row.split('#').next().unwrap_or_default();
        let header = row
            .find('<')
            .zip(row.rfind('>'))
            .filter(|(open, close)| open < close);
        let (before, header, after) = match header {
            Some((open, close)) => (&row[..open], Some(&row[open..=close]), &row[close + 1..]),
            None => (row, None, ""),
        };
        let words = before
            .split_whitespace()
            .chain(header)
            .chain(after.split_whitespace());
        tokens.extend(words.map(|text| Token {
            line,
            text: text.into(),
        }));
    }
    tokens
}

impl Arguments {
    pub fn bind(&self, signature: Signature) -> Result<(Vec<NamedValue>, Vec<Dump>)> {
        let (mut given, mut dumps) = (Vec::new(), Vec::new());
        let mut tokens = self.tokens.iter().peekable();
        let file = self.path.display();
        for index in 0..signature.kernel.params.len() {
            let name = signature.name_of(index);
            let token = tokens.next();
            let token =
                token.ok_or_else(|| anyhow!("{file}: no header for '{name}'\n  {signature}"))?;
            let mut argument = || {
                let header = Header::parse(&token.text)?;
                let scalar = header.scalar(signature, index)?;
                if header.is_dumped {
                    dumps.push(Dump {
                        index,
                        scalar,
                        is_hex: header.is_hex,
                    });
                }
                header.value(signature.resolved(index), scalar, &mut tokens)
            };
            let value =
                argument().with_context(|| format!("{file}:{}: argument '{name}'", token.line))?;
            given.push(NamedValue {
                name: index.to_string(),
                value,
                folder: PathBuf::new(),
            });
        }
        // Oclgrind ignores the rest of the last line that it needs.
        let used = self.tokens.len() - tokens.len();
        let last_line = self.tokens[..used].last().map(|token| token.line);
        match tokens.find(|token| Some(token.line) != last_line) {
            Some(Token { line, text }) => {
                bail!("{file}:{line}: '{text}' follows the last argument")
            }
            None => Ok((given, dumps)),
        }
    }
}

#[derive(Default)]
struct Header<'a> {
    size: Option<u64>,
    scalar: Option<Scalar>,
    initial: Option<Initial<'a>>,
    access: Option<&'static str>,
    is_hex: bool,
    is_dumped: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Initial<'a> {
    Fill(&'a str),
    Range(&'a str),
    Unwritten,
    Null,
}

impl<'a> Header<'a> {
    fn parse(text: &'a str) -> Result<Header<'a>> {
        fn once<T>(place: &mut Option<T>, value: T, what: &str) -> Result<()> {
            ensure!(
                place.replace(value).is_none(),
                "only one of {what} can be given"
            );
            Ok(())
        }
        const INITIALS: &str = "fill, range, noinit and null";
        let inside = text
            .strip_prefix('<')
            .and_then(|rest| rest.strip_suffix('>'));
        let inside =
            inside.ok_or_else(|| anyhow!("expected a header such as <size=4>, not '{text}'"))?;
        let mut header = Header::default();
        for word in inside.split_whitespace() {
            match (word.split_once('='), word) {
                (Some(("size", size)), _) => header.size = Some(number::parse_count(size)?),
                (Some(("fill", value)), _) => {
                    once(&mut header.initial, Initial::Fill(value), INITIALS)?
                }
                (Some(("range", range)), _) => {
                    once(&mut header.initial, Initial::Range(range), INITIALS)?
                }
                (_, "noinit") => once(&mut header.initial, Initial::Unwritten, INITIALS)?,
                (_, "null") => once(&mut header.initial, Initial::Null, INITIALS)?,
                (_, "ro") => once(&mut header.access, "read-only", "ro and wo")?,
                (_, "wo") => once(&mut header.access, "write-only", "ro and wo")?,
                (_, "hex") => header.is_hex = true,
                (_, "dump") => header.is_dumped = true,
                _ => match TYPES.into_iter().find(|scalar| scalar.name() == word) {
                    Some(scalar) => once(&mut header.scalar, scalar, "the types")?,
                    None => bail!("unknown attribute '{word}'"),
                },
            }
        }
        Ok(header)
    }

    fn scalar(&self, signature: Signature, index: usize) -> Result<Scalar> {
        ensure!(
            !matches!(signature.resolved(index), Type::Image(..) | Type::Sampler),
            "a .sim file cannot give an image or a sampler: write a launch file with `clstep init`"
        );
        let implied = signature
            .element(index)
            .layout
            .uniform_scalar()
            .filter(|s| TYPES.contains(s));
        self.scalar
            .or(implied)
            .context("its header needs a type, such as uchar")
    }

    fn value<'t>(
        &self,
        ty: &Type,
        scalar: Scalar,
        tokens: &mut Peekable<impl Iterator<Item = &'t Token>>,
    ) -> Result<Value> {
        let word = |text: &str| Value::Word(text.into());
        let space = match ty {
            Type::Pointer { space, .. } => *space,
            _ => Space::Private,
        };
        let is_buffer = matches!(space, Space::Global | Space::Constant);
        let needs_buffer = matches!(self.initial, Some(Initial::Unwritten | Initial::Null));
        ensure!(
            is_buffer || !(needs_buffer || self.is_dumped || self.access.is_some()),
            "noinit, null, dump, ro and wo are for global and constant pointers"
        );
        if self.initial == Some(Initial::Null) {
            ensure!(
                self.size.is_none() && !self.is_dumped,
                "null excludes size and dump"
            );
            return Ok(word("null"));
        }
        let size = self.size.context("its header needs size=BYTES")?;
        ensure!(
            size % scalar.size() == 0,
            "the size is not a multiple of {}'s",
            scalar.name()
        );
        if space == Space::Local {
            return Ok(Value::Table(Table::from([(
                "local_bytes".into(),
                word(&size.to_string()),
            )])));
        }

        let (layout, count) = (Layout::scalar(scalar), (size / scalar.size()) as usize);
        let bytes = match self.initial {
            Some(Initial::Fill(value)) => {
                let bits = self.number(scalar, value)?;
                pack(&layout, count, |_, _| Ok(bits))?
            }
            Some(Initial::Range(range)) => self.range(scalar, range, count)?,
            Some(_) => crate::snapshot::zeroed(size, 1)?,
            None => pack(&layout, count, |at, _| {
                match tokens.next_if(|token| !token.text.starts_with('<')) {
                    Some(token) => self.number(scalar, &token.text),
                    None => bail!("expected {count} values, but found {at}"),
                }
            })?,
        };
        if !is_buffer {
            return Ok(Value::Bytes(bytes));
        }
        let mut table = Table::from([("buffer".into(), Value::Bytes(bytes))]);
        table.extend(self.access.map(|access| ("access".into(), word(access))));
        if self.initial == Some(Initial::Unwritten) {
            let everything = Value::List(vec![word("0"), word(&size.to_string())]);
            table.insert("unwritten".into(), Value::List(vec![everything]));
        }
        Ok(Value::Table(table))
    }

    fn integer(&self, text: &str) -> Result<i128> {
        let (sign, digits) = text
            .strip_prefix('-')
            .map_or((1, text), |digits| (-1, digits));
        let magnitude = match self.is_hex {
            true => {
                u64::from_str_radix(digits.trim_start_matches("0x").trim_start_matches("0X"), 16)
            }
            false => digits.parse(),
        };
        Ok(sign * i128::from(magnitude.map_err(|_| anyhow!("'{text}' is not an integer"))?))
    }

    fn number(&self, scalar: Scalar, text: &str) -> Result<u64> {
        if scalar.is_float() {
            return number::parse(scalar, text);
        }
        let value = self.integer(text)?;
        let wraps = !scalar.is_signed() && scalar.size() > 1;
        let fits = integer_range(scalar).contains(&if wraps { value.abs() } else { value });
        ensure!(fits, "{text} is outside the range of {}", scalar.name());
        Ok(value as u64 & scalar.ty().mask())
    }

    fn range(&self, scalar: Scalar, range: &str, count: usize) -> Result<Vec<u8>> {
        let [first, step, last] = range.split(':').collect::<Vec<_>>()[..] else {
            bail!("expected range=FIRST:STEP:LAST");
        };
        let (mut next, last) = (self.number(scalar, first)?, self.number(scalar, last)?);
        let (step, steps) = if scalar.is_float() {
            let step = self.number(scalar, step)?;
            let [first, by, last] = [next, step, last].map(|bits| to_float(scalar, bits));
            (step, ((last - first) / by + 1e-3).floor() as i64 as i128)
        } else {
            let (step, length) = (
                self.integer(step)?,
                to_integer(scalar, last) - to_integer(scalar, next),
            );
            (
                step as u64,
                length.checked_div(step).context("the range's step is 0")?,
            )
        };
        ensure!(
            steps + 1 == count as i128,
            "the range gives {} values, but the size needs {count}",
            steps + 1
        );
        // Oclgrind adds the step up, so its rounding errors add up too.
        pack(&Layout::scalar(scalar), count, |_, _| {
            let following = match scalar.is_float() {
                true => from_float(scalar, to_float(scalar, next) + to_float(scalar, step)),
                false => next.wrapping_add(step),
            };
            Ok(std::mem::replace(&mut next, following))
        })
    }
}
