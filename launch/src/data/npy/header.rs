//! The header of a `.npy` file, which is a Python literal.
//!
//! `npyz` cannot read it for us: it refuses fields with titles, which pyopencl's vectors have, and
//! its parser takes time exponential in the nesting of a dtype.

use std::iter::Peekable;

use anyhow::{Context, Result, bail, ensure};
use logos::{Lexer, Logos};
use npyz::{DType, Field};

const MAX_DEPTH: usize = 256;

pub(super) struct Header {
    pub dtype: DType,
    pub shape: Vec<u64>,
    pub is_fortran_order: bool,
    /// Where the data starts.
    pub size: usize,
}

#[derive(Clone, Copy, Logos, PartialEq)]
#[logos(skip r"[ \t\r\n,:]+")]
enum Token<'a> {
    #[regex(r"[(\[{]")]
    Open,
    #[regex(r"[)\]}]")]
    Close,
    /// Python 2 wrote `u'x'` and `3L`.
    #[regex(r#"u?('([^'\\]|\\.)*'|"([^"\\]|\\.)*")"#, |it| it.slice().trim_start_matches('u').trim_matches(['\'', '"']))]
    Text(&'a str),
    #[regex("[0-9]+L?", |it| it.slice().trim_end_matches('L').parse().ok())]
    Number(u64),
    #[token("True", |_| true)]
    #[token("False", |_| false)]
    Bool(bool),
}

/// A tuple, a list and a dictionary are all sequences.
enum Literal<'a> {
    Atom(Token<'a>),
    Sequence(Vec<Literal<'a>>),
}

impl Header {
    pub fn read(file: &[u8]) -> Result<Header> {
        let (length, rest) = match file.strip_prefix(b"\x93NUMPY") {
            Some([1, _, a, b, rest @ ..]) => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
            Some([2 | 3, _, a, b, c, d, rest @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
            _ => bail!("it does not start as one"),
        };
        let (text, data) = rest
            .split_at_checked(length as usize)
            .context("its header is cut short")?;
        let text = String::from_utf8_lossy(text);
        let Literal::Sequence(entries) = literal(&mut Token::lexer(&text).peekable(), 0)? else {
            bail!("its header is no dictionary");
        };
        let entry = |key| {
            let mut pairs = entries.as_chunks().0.iter();
            let pair = pairs
                .find(|[name, _]| matches!(name, Literal::Atom(Token::Text(it)) if *it == key));
            pair.map(|[_, value]| value)
                .with_context(|| format!("its header has no '{key}'"))
        };
        Ok(Header {
            dtype: dtype(entry("descr")?)?,
            shape: shape(entry("shape")?)?,
            is_fortran_order: matches!(entry("fortran_order")?, Literal::Atom(Token::Bool(true))),
            size: file.len() - data.len(),
        })
    }
}

fn literal<'a>(tokens: &mut Peekable<Lexer<'a, Token<'a>>>, depth: usize) -> Result<Literal<'a>> {
    ensure!(depth < MAX_DEPTH, "its dtype is nested too deeply");
    match tokens.next() {
        Some(Ok(Token::Open)) => {
            let mut items = Vec::new();
            while tokens.next_if_eq(&Ok(Token::Close)).is_none() {
                items.push(literal(tokens, depth + 1)?);
            }
            Ok(Literal::Sequence(items))
        }
        Some(Ok(atom)) if atom != Token::Close => Ok(Literal::Atom(atom)),
        _ => bail!("its header is damaged"),
    }
}

fn shape(literal: &Literal) -> Result<Vec<u64>> {
    let length = |item: &Literal| match *item {
        Literal::Atom(Token::Number(length)) => Ok(length),
        _ => bail!("a shape in its header is not made of numbers"),
    };
    match literal {
        Literal::Sequence(items) => items.iter().map(length).collect(),
        atom => Ok(vec![length(atom)?]),
    }
}

fn dtype(literal: &Literal) -> Result<DType> {
    match literal {
        Literal::Atom(Token::Text(name)) => Ok(DType::Plain(name.parse()?)),
        Literal::Sequence(fields) => Ok(DType::Record(
            fields.iter().map(field).collect::<Result<_>>()?,
        )),
        Literal::Atom(_) => bail!("its dtype is damaged"),
    }
}

/// `(name, dtype)` or `(name, dtype, shape)`, where the name may be `(title, name)`.
fn field(literal: &Literal) -> Result<Field> {
    let Literal::Sequence(parts) = literal else {
        bail!("its dtype is damaged");
    };
    let [name, element, lengths @ ..] = &parts[..] else {
        bail!("its dtype is damaged");
    };
    let name = match name {
        Literal::Sequence(titled) => titled.last(),
        name => Some(name),
    };
    let Some(&Literal::Atom(Token::Text(name))) = name else {
        bail!("a field of its dtype has no name");
    };
    let mut dtype = dtype(element)?;
    if let Some(lengths) = lengths.first() {
        let count = shape(lengths)?.into_iter().fold(1, u64::saturating_mul);
        dtype = DType::Array(count, dtype.into());
    }
    let name = name.into();
    Ok(Field { name, dtype })
}
