//! A macro, as `#define` describes it.

use rustc_hash::FxHashMap;

use super::error::Problem;
use crate::lexer::{Token, TokenKind};
use crate::location::Loc;
use crate::names::{Names, Symbol};

/// Who defined a macro.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// A directive or an option.
    User,
    /// OpenCL C: it means the same on every device.
    Language,
    /// The device: versions, extensions and features.
    Device,
    /// The preprocessor, anew at each use.
    Computed(Computed),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Computed {
    File,
    Line,
    Counter,
}

#[derive(Debug)]
pub(super) struct Macro {
    pub name: Token,
    pub source: Source,
    /// `None` for an object-like macro.
    pub parameters: Option<Parameters>,
    pub body: Vec<BodyToken>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Parameters {
    /// Counts `...` as one.
    pub count: usize,
    pub is_variadic: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct BodyToken {
    pub token: Token,
    /// The index of the parameter that it names.
    pub parameter: Option<u32>,
    /// It stood in `__VA_OPT__(…)`, and is left out where there are no variable arguments.
    pub is_optional: bool,
}

type Failure = (Loc, Problem);

impl Macro {
    /// Reads what follows the name in a `#define`.
    pub fn parse(
        name: Token,
        mut rest: &[Token],
        source: Source,
        names: &mut Names,
    ) -> Result<Macro, Failure> {
        let mut indices = FxHashMap::default();
        let parameters = match rest {
            [open, ..] if open.kind == TokenKind::LeftParen && !open.follows_space => {
                Some(parse_parameters(&mut rest, &mut indices, names)?)
            }
            _ => None,
        };
        let optional = parameters
            .filter(|it| it.is_variadic)
            .and(names.get("__VA_OPT__"));
        let body = parse_body(rest, &indices, optional)?;

        let mut edges = body.first().into_iter().chain(body.last());
        if let Some(paste) = edges.find(|part| part.token.kind == TokenKind::HashHash) {
            return Err((paste.token.loc, Problem::PasteAtEdge));
        }
        for (index, BodyToken { token, .. }) in body.iter().enumerate() {
            let precedes_parameter = body
                .get(index + 1)
                .is_some_and(|next| next.parameter.is_some());
            if token.kind == TokenKind::Hash && parameters.is_some() && !precedes_parameter {
                return Err((
                    token.loc,
                    Problem::Expected("a parameter of the macro after '#'"),
                ));
            }
        }
        Ok(Macro {
            name,
            source,
            parameters,
            body,
        })
    }

    /// Whether two definitions are the same, so that one may repeat the other.
    pub fn is_same_as(&self, other: &Macro) -> bool {
        let essence = |(index, part): (usize, &BodyToken)| {
            (
                part.token.spelling,
                part.parameter,
                index > 0 && part.token.follows_space,
            )
        };
        let [ours, theirs] = [self, other].map(|it| it.body.iter().enumerate().map(essence));
        self.parameters == other.parameters && ours.eq(theirs)
    }
}

/// `optional` is the symbol of `__VA_OPT__`, where that is an operator.
fn parse_body(
    tokens: &[Token],
    indices: &FxHashMap<Symbol, u32>,
    optional: Option<Symbol>,
) -> Result<Vec<BodyToken>, Failure> {
    let mut body = Vec::with_capacity(tokens.len());
    // The parentheses that are open in a `__VA_OPT__`, with its own.
    let mut depth = 0;
    let mut rest = tokens.iter().peekable();
    while let Some(&token) = rest.next() {
        if depth > 0 {
            depth += i32::from(token.kind == TokenKind::LeftParen)
                - i32::from(token.kind == TokenKind::RightParen);
            if depth == 0 {
                continue;
            }
        } else if Some(token.spelling) == optional
            && rest
                .next_if(|next| next.kind == TokenKind::LeftParen)
                .is_some()
        {
            depth = 1;
            continue;
        }
        body.push(BodyToken {
            token,
            parameter: indices.get(&token.spelling).copied(),
            is_optional: depth > 0,
        });
    }
    match tokens.last() {
        Some(last) if depth > 0 => Err((last.loc, Problem::Expected("')' to end __VA_OPT__"))),
        _ => Ok(body),
    }
}

/// Takes the list in parentheses from the front of `rest`.
fn parse_parameters(
    rest: &mut &[Token],
    indices: &mut FxHashMap<Symbol, u32>,
    names: &mut Names,
) -> Result<Parameters, Failure> {
    let last = rest[rest.len() - 1];
    let mut next = || {
        *rest
            .split_off_first()
            .unwrap_or(&Token::new(TokenKind::End, last.spelling, last.loc))
    };
    next();
    let mut is_variadic = false;
    let mut token = next();
    while !(indices.is_empty() && token.kind == TokenKind::RightParen) {
        let name = match token.kind {
            TokenKind::Identifier => token.spelling,
            TokenKind::Ellipsis => names.intern("__VA_ARGS__"),
            _ => return Err((token.loc, Problem::Expected("the name of a parameter"))),
        };
        if indices.insert(name, indices.len() as u32).is_some() {
            return Err((
                token.loc,
                Problem::DuplicateParameter(names[name].to_owned()),
            ));
        }
        if token.kind == TokenKind::Identifier {
            token = next();
        }
        if token.kind == TokenKind::Ellipsis {
            is_variadic = true;
            token = next();
        }
        match token.kind {
            TokenKind::RightParen => break,
            TokenKind::Comma if !is_variadic => token = next(),
            _ => {
                return Err((
                    token.loc,
                    Problem::Expected("')' after the macro's parameters"),
                ));
            }
        }
    }
    Ok(Parameters {
        count: indices.len(),
        is_variadic,
    })
}
