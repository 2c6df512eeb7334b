//! Syntax errors, in the user's terms rather than the grammar's.

use clstep_ir::Span;

use super::classifier::Classifier;
use super::terminal::{Keyword, Terminal};
use crate::lexer::{Token, TokenKind};
use crate::limits::{MAX_BRACKET_DEPTH, MAX_SPECIFIERS, MAX_STRING_BYTES, MAX_TREE_DEPTH};
use crate::literal::LiteralError;
use crate::location::{Loc, Origin};
use crate::names::Names;

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("expected {expected}, found {found}")]
    Expected {
        expected: &'static str,
        found: String,
    },
    #[error("expected ';' after '{0}'")]
    MissingSemicolon(String),
    #[error("unknown type name '{0}'")]
    UnknownType(String),
    #[error("'{0}' is a keyword of OpenCL C, and cannot be used as a name")]
    KeywordAsName(String),
    #[error("this declaration has no type")]
    NoType,
    #[error("this declaration has no type, so 'int' is assumed")]
    ImplicitInt,
    #[error("only a function can have a body; is its list of parameters or an '=' missing?")]
    BodyWithoutParameters,
    #[error("this '{{' is never closed")]
    UnclosedBrace,
    #[error("this comment never ends")]
    UnterminatedComment,
    #[error("the closing {0} is missing from this line")]
    UnterminatedQuote(char),
    #[error("the character {0:?} (U+{code:04X}) cannot stand in a program", code = u32::from(*.0))]
    Stray(char),
    #[error("there is no expression")]
    Empty,
    #[error(transparent)]
    Literal(#[from] LiteralError),
    #[error("brackets are nested more than {MAX_BRACKET_DEPTH} deep")]
    BracketsTooDeep,
    #[error("this declarator has more than {MAX_BRACKET_DEPTH} pointers and dimensions")]
    DeclaratorTooDeep,
    #[error("this declaration has more than {MAX_SPECIFIERS} specifiers")]
    TooManySpecifiers,
    #[error("the string literals exceed the limit of {} MiB", MAX_STRING_BYTES >> 20)]
    StringsTooLong,
    #[error("this is nested or chained more than {MAX_TREE_DEPTH} deep; split it into parts")]
    TreeTooDeep,
}

/// Whether an error at token `index` is likely to be a mere result of the one at `previous`.
pub fn follows_from(
    tokens: &[Token],
    classifier: &mut Classifier,
    previous: usize,
    index: usize,
) -> bool {
    let Some(between) = tokens.get(previous + 1..=index) else {
        return true;
    };
    let is_same_line = between.iter().all(|token| !token.starts_line);
    // Error recovery may skip an `if` or a `{`, which leaves its `else` or `}` unmatched.
    let is_orphan = matches!(
        classifier.terminal(index),
        Terminal::Keyword(Keyword::Else) | Terminal::Other(TokenKind::RightBrace)
    );
    is_same_line || is_orphan
}

/// The error for a token that the grammar refuses; `index` may be one past the last token.
pub fn explain(
    tokens: &[Token],
    names: &Names,
    classifier: &mut Classifier,
    index: usize,
    expected: &[String],
) -> (Loc, Problem) {
    let accepts = |terminal: &str| expected.iter().any(|it| it.trim_matches('"') == terminal);
    let spelling = |index: usize| names[tokens[index].spelling].to_owned();
    let expected = describe(accepts);
    let Some(token) = tokens.get(index) else {
        return match unclosed_brace(tokens) {
            Some(brace) => (brace.loc, Problem::UnclosedBrace),
            None => {
                let found = "the end of the input".to_owned();
                (
                    after(tokens[index - 1].loc),
                    Problem::Expected { expected, found },
                )
            }
        };
    };
    if token.kind == TokenKind::Stray {
        return (token.loc, stray(&names[token.spelling]));
    }

    let mut before = |back: usize| {
        index
            .checked_sub(back)
            .map(|index| classifier.terminal(index))
    };
    let [found, previous, second_previous] = [0, 1, 2].map(&mut before);
    let is_name = |terminal| terminal == Some(Terminal::NAME);
    let starts_declaration = matches!(
        second_previous,
        None | Some(Terminal::Qualifier(_) | Terminal::Storage(_))
            | Some(Terminal::Keyword(Keyword::Inline | Keyword::Kernel))
            | Some(Terminal::Other(
                TokenKind::Semicolon
                    | TokenKind::LeftBrace
                    | TokenKind::RightBrace
                    | TokenKind::LeftParen
            ))
    );
    let starts_declarator = is_name(found)
        || token.kind == TokenKind::Star
        || matches!(found, Some(Terminal::Qualifier(_)));
    let is_modifier = |terminal| {
        matches!(
            terminal,
            Some(Terminal::Qualifier(_) | Terminal::Keyword(Keyword::Kernel))
        )
    };
    if is_name(found) && accepts("type name") && !accepts("name") {
        (token.loc, Problem::UnknownType(spelling(index)))
    } else if is_name(previous) && starts_declaration && starts_declarator && !token.starts_line {
        (
            tokens[index - 1].loc,
            Problem::UnknownType(spelling(index - 1)),
        )
    } else if is_modifier(previous)
        && matches!(
            token.kind,
            TokenKind::Assign | TokenKind::LeftBracket | TokenKind::Comma
        )
    {
        (
            tokens[index - 1].loc,
            Problem::KeywordAsName(spelling(index - 1)),
        )
    } else if expected == "';'" && token.starts_line {
        (
            after(tokens[index - 1].loc),
            Problem::MissingSemicolon(spelling(index - 1)),
        )
    } else {
        let found = format!("'{}'", spelling(index));
        (token.loc, Problem::Expected { expected, found })
    }
}

/// Names the most likely of the many terminals that could have come.
fn describe(accepts: impl Fn(&str) -> bool) -> &'static str {
    const BY_LIKELIHOOD: &[(&[&str], &str)] = &[
        (&["if"], "a statement"),
        (&["constant"], "an expression"),
        (&["_Static_assert"], "a declaration"),
        (&["name"], "a name"),
        (&["type name"], "a type"),
        (&[";"], "';'"),
        (&[")"], "')'"),
        (&["]"], "']'"),
        (&[",", "}"], "',' or '}'"),
        (&[":"], "':'"),
        (&["||"], "the end of the expression"),
        (&["="], "'='"),
        (&[","], "','"),
        (&["("], "'('"),
        (&["{"], "'{'"),
        (&["while"], "'while'"),
        (&["string"], "a string"),
    ];
    let mut possible = BY_LIKELIHOOD
        .iter()
        .filter(|(all, _)| all.iter().all(|it| accepts(it)));
    possible
        .next()
        .map_or("something else", |&(_, description)| description)
}

fn stray(spelling: &str) -> Problem {
    match spelling.chars().next().unwrap_or_default() {
        '/' => Problem::UnterminatedComment,
        quote @ ('"' | '\'') => Problem::UnterminatedQuote(quote),
        other => Problem::Stray(other),
    }
}

fn unclosed_brace(tokens: &[Token]) -> Option<&Token> {
    let mut closed = 0;
    tokens.iter().rev().find(|token| {
        closed += i32::from(token.kind == TokenKind::RightBrace)
            - i32::from(token.kind == TokenKind::LeftBrace);
        closed < 0
    })
}

/// The point just after a token, where something is missing.
fn after(loc: Loc) -> Loc {
    if loc.origin != Origin::SOURCE {
        return loc;
    }
    Span {
        start: loc.span.end,
        ..loc.span
    }
    .into()
}
