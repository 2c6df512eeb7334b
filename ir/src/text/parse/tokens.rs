//! Tokens, and taking them one at a time.

use std::ops::Range;

use logos::Logos;

use super::{Parser, Result};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\u{feff}]+")]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
pub(super) enum TokenKind {
    #[regex(r"[A-Za-z_][A-Za-z0-9_.]*")]
    Word,
    #[regex(r"-?[0-9]([0-9A-Za-z.]|e-)*")]
    Number,
    #[regex(r#""([^"\\\n]|\\[^\n])*""#)]
    String,
    #[regex(r"[(){}\[\]:,=*@#]|->")]
    Punctuation,
    #[token("\n")]
    LineEnd,
    Stray,
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub range: Range<usize>,
}

/// The last two are a `LineEnd` and the `End`.
pub(super) fn tokens(text: &str) -> Vec<Token<'_>> {
    let found = TokenKind::lexer(text).spanned();
    let found = found.map(|(kind, range)| (kind.unwrap_or(TokenKind::Stray), range));
    let ends = [TokenKind::LineEnd, TokenKind::End].map(|kind| (kind, text.len()..text.len()));
    let token = |(kind, range): (_, Range<usize>)| Token {
        kind,
        text: &text[text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end)],
        range,
    };
    found.chain(ends).map(token).collect()
}

impl<'a> Parser<'a> {
    /// The token that lies this many after the next.
    pub(super) fn peek(&self, ahead: usize) -> &Token<'a> {
        &self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    pub(super) fn is_at(&self, kind: TokenKind) -> bool {
        self.peek(0).kind == kind
    }

    pub(super) fn expected<T>(&self, what: &str) -> Result<T> {
        let found = match self.peek(0).kind {
            TokenKind::LineEnd => "the end of the line".into(),
            TokenKind::End => "the end of the text".into(),
            _ => format!("`{}`", self.peek(0).text),
        };
        self.fail_at(self.next, format!("expected {what}, but found {found}"))
    }

    pub(super) fn take(&mut self, kind: TokenKind, what: &str) -> Result<&'a str> {
        self.take_as(kind, what, Some)
    }

    /// Takes the next token, if it is of this kind and `read` makes something of it.
    pub(super) fn take_as<T>(
        &mut self,
        kind: TokenKind,
        what: &str,
        read: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<T> {
        let text = self.is_at(kind).then_some(self.peek(0).text);
        let Some(meaning) = text.and_then(read) else {
            return self.expected(what);
        };
        self.next += 1;
        Ok(meaning)
    }

    /// Takes a keyword or a punctuation mark, if it comes next.
    pub(super) fn accept(&mut self, text: &str) -> bool {
        let is_next = self.peek(0).text == text;
        self.next += usize::from(is_next);
        is_next
    }

    pub(super) fn expect(&mut self, text: &str) -> Result<()> {
        if self.accept(text) {
            return Ok(());
        }
        self.expected(&format!("`{text}`"))
    }

    /// What follows `keyword`, which must come next.
    pub(super) fn after<T>(&mut self, keyword: &str, read: Reader<'a, T>) -> Result<T> {
        self.expect(keyword)?;
        read(self)
    }

    /// What follows `keyword`, if that comes next.
    pub(super) fn clause<T>(&mut self, keyword: &str, read: Reader<'a, T>) -> Result<Option<T>> {
        self.accept(keyword).then(|| read(self)).transpose()
    }

    /// The case of an enum that the next word names.
    pub(super) fn one_of<T: Copy>(
        &mut self,
        cases: &[T],
        name: fn(T) -> &'static str,
    ) -> Result<T> {
        let word = self.peek(0).text;
        let Some(&case) = cases.iter().find(|&&case| name(case) == word) else {
            let names: Vec<_> = cases.iter().map(|&case| name(case)).collect();
            return self.expected(&format!("one of {}", names.join(", ")));
        };
        self.next += 1;
        Ok(case)
    }

    pub(super) fn number<T: TryFrom<i128>>(&mut self) -> Result<T> {
        let what = format!("a number that fits {}", std::any::type_name::<T>());
        self.take_as(TokenKind::Number, &what, |it| integer(it)?.try_into().ok())
    }

    pub(super) fn bytes(&mut self) -> Result<Vec<u8>> {
        self.take_as(TokenKind::String, "a string with valid escapes", unquote)
    }

    pub(super) fn string(&mut self) -> Result<String> {
        self.take_as(TokenKind::String, "a string of UTF-8", |text| {
            String::from_utf8(unquote(text)?).ok()
        })
    }

    /// A word or a string.
    pub(super) fn name(&mut self) -> Result<String> {
        if self.is_at(TokenKind::String) {
            return self.string();
        }
        self.take(TokenKind::Word, "a name").map(str::to_owned)
    }

    /// The string that comes next, or else the label.
    pub(super) fn name_or(&mut self, label: &str) -> Result<String> {
        if self.is_at(TokenKind::String) {
            return self.string();
        }
        Ok(label.to_owned())
    }

    pub(super) fn end_of_line(&mut self) -> Result<()> {
        self.take(TokenKind::LineEnd, "the end of the line")?;
        self.skip_blank_lines();
        Ok(())
    }

    pub(super) fn skip_blank_lines(&mut self) {
        while self.is_at(TokenKind::LineEnd) {
            self.next += 1;
        }
    }

    /// One or more items, with commas between them.
    pub(super) fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.accept(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A list in parentheses. An empty one may be left out.
    pub(super) fn parenthesized<T>(
        &mut self,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        if !self.accept("(") || self.accept(")") {
            return Ok(Vec::new());
        }
        let items = self.list(item)?;
        self.expect(")")?;
        Ok(items)
    }

    /// One item on each line, between braces.
    pub(super) fn braced<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect("{")?;
        self.end_of_line()?;
        let mut items = Vec::new();
        while !self.accept("}") {
            items.push(item(self)?);
            self.end_of_line()?;
        }
        Ok(items)
    }
}

type Reader<'a, T> = fn(&mut Parser<'a>) -> Result<T>;

pub(super) fn integer(text: &str) -> Option<i128> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(i128::from),
        None => text.parse().ok(),
    }
}

/// Undoes `escape_ascii`.
fn unquote(literal: &str) -> Option<Vec<u8>> {
    let mut rest = literal.as_bytes()[1..literal.len() - 1].iter().copied();
    let mut bytes = Vec::new();
    while let Some(byte) = rest.next() {
        if byte != b'\\' {
            bytes.push(byte);
            continue;
        }
        bytes.push(match rest.next()? {
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            b'x' => {
                let mut digit = || char::from(rest.next()?).to_digit(16);
                (digit()? * 16 + digit()?) as u8
            }
            plain @ (b'\\' | b'\'' | b'"') => plain,
            _ => return None,
        });
    }
    Some(bytes)
}
