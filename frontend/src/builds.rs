//! What the options and `#pragma OPENCL FP_CONTRACT` allow at each place of a unit.

use clstep_ir::{Build, Builds, Language, Span};

use crate::context::Context;
use crate::lexer::TokenKind;
use crate::preprocessor::Preprocessed;

/// A pragma holds until the next one, or to the end of the block that it stands in.
pub fn of_unit(cx: &Context, text: &Preprocessed) -> Builds {
    let options = &cx.options;
    let build = |is_pragma_on: bool| Build {
        language: Language::OpenClC(options.standard.number()),
        is_precompiled: false,
        allows_contraction: is_pragma_on || options.mad_enable,
        allows_flushing: options.denorms_are_zero,
        allows_unsafe_math: options.unsafe_math_optimizations,
        assumes_finite: options.finite_math_only,
        has_exact_divide_sqrt: options.correctly_rounded_divide_sqrt,
    };
    let mut builds = Builds::default();
    for (file, _) in cx.sources.iter() {
        builds.set(Span::empty(file, 0), build(true));
    }
    if text.contractions.is_empty() {
        return builds;
    }
    let mut pragmas = text.contractions.iter().peekable();
    let (mut is_on, mut outer_blocks) = (true, Vec::new());
    for (index, token) in text.tokens.iter().enumerate() {
        while let Some(&(_, turns_on)) = pragmas.next_if(|&&(before, _)| before == index) {
            is_on = turns_on;
        }
        if builds.at(token.loc.span) != build(is_on) {
            builds.set(token.loc.span, build(is_on));
        }
        match token.kind {
            TokenKind::LeftBrace => outer_blocks.push(is_on),
            TokenKind::RightBrace => is_on = outer_blocks.pop().unwrap_or(is_on),
            _ => {}
        }
    }
    builds
}
