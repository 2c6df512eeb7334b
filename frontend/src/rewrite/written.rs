//! A file's tokens as the user wrote them, before macros are expanded.

use clstep_ir::{FileId, Span};

use crate::lexer::{Lexer, TokenKind};
use crate::names::Names;

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub span: Span,
}

pub(super) struct Written<'a> {
    /// The tokens outside directives, those of skipped groups too.
    pub code: Vec<Token<'a>>,
    /// The tokens of each directive, from its `#` on.
    pub directives: Vec<Vec<Token<'a>>>,
}

impl<'a> Written<'a> {
    pub fn new(file: FileId, text: &'a str) -> Written<'a> {
        let written = |token: crate::lexer::Token| {
            let span = token.loc.span;
            Token {
                kind: token.kind,
                text: &text[span.start as usize..span.end as usize],
                span,
            }
        };
        let mut names = Names::default();
        let mut lexer = Lexer::new(file, text, &mut names);
        let (mut code, mut directives) = (Vec::new(), Vec::new());
        while lexer.peek().kind != TokenKind::End {
            let token = lexer.take(&mut names);
            if token.starts_directive() {
                let rest = std::iter::from_fn(|| lexer.take_in_line(&mut names));
                directives.push(std::iter::once(token).chain(rest).map(written).collect());
            } else {
                code.push(written(token));
            }
        }
        Written { code, directives }
    }

    pub fn within(&self, span: Span) -> &[Token<'a>] {
        &self.code[self.index(span.start)..self.index(span.end)]
    }

    pub fn before(&self, span: Span) -> Option<TokenKind> {
        Some(self.code[..self.index(span.start)].last()?.kind)
    }

    pub fn after(&self, span: Span) -> Option<TokenKind> {
        Some(self.code.get(self.index(span.end))?.kind)
    }

    pub fn first_word(&self, span: Span) -> &'a str {
        self.within(span).first().map_or("", |token| token.text)
    }

    /// The text of a span on one line, without its comments.
    pub fn spell(&self, span: Span) -> String {
        let (mut text, mut end) = (String::new(), span.start);
        for token in self.within(span) {
            if token.span.start > end {
                text.push(' ');
            }
            text += token.text;
            end = token.span.end;
        }
        text
    }

    /// Whether an expression has a comma outside all brackets.
    pub fn has_comma_operator(&self, span: Span) -> bool {
        use TokenKind::*;
        let mut depth = 0;
        self.within(span).iter().any(|token| {
            match token.kind {
                LeftParen | LeftBracket | LeftBrace => depth += 1,
                RightParen | RightBracket | RightBrace => depth -= 1,
                _ => {}
            }
            token.kind == Comma && depth == 0
        })
    }

    /// The first token that starts at this offset or after it.
    fn index(&self, offset: u32) -> usize {
        self.code.partition_point(|token| token.span.start < offset)
    }
}
