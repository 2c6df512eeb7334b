//! Preprocessed tokens to a syntax tree.
//!
//! After an error the parser skips to the next `;` or brace and goes on, so that one build reports
//! several. The tree is then incomplete, and good for nothing but finding them.

mod builder;
mod classifier;
mod error;
mod terminal;
#[cfg(test)]
mod tests;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, unused_imports)]
    grammar,
    "/parser/grammar.rs"
);

use clstep_ir::Span;

use self::builder::Builder;
use self::classifier::Classifier;
use self::error::Problem;
use self::terminal::Terminal;
use crate::ast::{Ast, ExprId};
use crate::context::Context;
use crate::lexer::Token;
use crate::names::Symbol;
use crate::options::Standard;
use crate::sema::is_builtin_type;

pub fn is_keyword(word: &str) -> bool {
    Terminal::of_keyword(word, Standard::Cl3_0).is_some()
}

pub fn parse_unit(cx: &mut Context, tokens: &[Token]) -> Ast {
    let mut ast = Ast::default();
    parse(cx, tokens, &mut ast, Terminal::StartOfUnit, &|_| false);
    ast
}

/// Adds a lone expression, from the latest snippet, to a tree. `is_typedef` tells which names
/// are those of the program's types where the expression is to stand.
pub fn parse_expression(
    cx: &mut Context,
    tokens: &[Token],
    ast: &mut Ast,
    is_typedef: &dyn Fn(Symbol) -> bool,
) -> Option<ExprId> {
    if tokens.is_empty() && !cx.diagnostics.has_errors() {
        let (file, _) = cx.sources.iter().last()?;
        cx.diagnostics.error(
            Span {
                file,
                start: 0,
                end: 0,
            }
            .into(),
            Problem::Empty,
        );
    }
    tokens.first()?;
    let expression = parse(cx, tokens, ast, Terminal::StartOfExpression, is_typedef);
    expression.filter(|_| !cx.diagnostics.has_errors())
}

fn parse(
    cx: &mut Context,
    tokens: &[Token],
    ast: &mut Ast,
    start: Terminal,
    is_typedef: &dyn Fn(Symbol) -> bool,
) -> Option<ExprId> {
    let (names, standard) = (&cx.names, cx.options.standard);
    let is_type = |name| is_typedef(name) || is_builtin_type(&names[name], standard);
    let classifier = Classifier::new(tokens, names, standard, &is_type);
    let packings = std::mem::take(&mut cx.packings);
    let builder = Builder::new(
        tokens,
        &packings,
        names,
        classifier,
        ast,
        &mut cx.diagnostics,
    );
    let terminals =
        std::iter::once((0, start, 0)).chain(std::iter::from_fn(|| builder.next_terminal()));
    let result = grammar::StartParser::new().parse(&builder, terminals);
    let expression = result.map_err(|error| builder.syntax_error(error));
    builder.finish();
    expression.ok().flatten()
}
