//! The preprocessor's output as source text, which any OpenCL compiler can build.

use std::fmt::Write;

use clstep_ir::Position;

use super::Preprocessed;
use super::definition::Source;
use crate::context::Context;
use crate::includes::Includes;
use crate::lexer::Token;
use crate::literal::quote;
use crate::options::Options;
use crate::target::Target;

/// The source with its headers included and its macros expanded, or else the build log.
///
/// Pragmas are kept, and `#line` directives keep each token on its line. The language's own
/// constants, such as `CLK_FILTER_LINEAR`, keep their names: each vendor has its own values.
pub fn preprocess(
    name: &str,
    text: &str,
    options: &Options,
    target: &Target,
    includes: &Includes,
) -> Result<String, String> {
    let mut cx = Context::new(options, target);
    let preprocessed = cx.preprocess(name, text, includes);
    if cx.diagnostics.has_errors() {
        return Err(cx.log());
    }
    Ok(write(&cx, &preprocessed))
}

fn write(cx: &Context, preprocessed: &Preprocessed) -> String {
    /// A gap of more lines is shorter as a directive.
    const MAX_BLANK_LINES: u32 = 8;
    let mut text = String::new();
    let mut pragmas = preprocessed.pragmas.iter().peekable();
    let mut current: Option<Position> = None;
    for (index, token) in preprocessed.tokens.iter().enumerate() {
        while let Some((_, pragma)) = pragmas.next_if(|&&(before, _)| before == index) {
            _ = write!(text, "\n#pragma {pragma}");
            current = None;
        }
        let Some(spelling) = portable_spelling(cx, token) else {
            continue;
        };
        let position = cx.sources.position(token.loc.span);
        let same_file = current.filter(|current| current.file == position.file);
        match same_file.and_then(|current| position.line.checked_sub(current.line)) {
            Some(0) => text.push(' '),
            Some(gap @ ..=MAX_BLANK_LINES) => text.extend((0..gap).map(|_| '\n')),
            _ => _ = write!(text, "\n#line {} {}\n", position.line, quote(position.file)),
        }
        current = Some(position);
        text += spelling;
    }
    text + "\n"
}

/// A token's text for another compiler. A predefined constant keeps its name: that replaces the
/// first token of its expansion, and the others are dropped.
fn portable_spelling<'a>(cx: &'a Context, token: &Token) -> Option<&'a str> {
    match cx.macros.source_of(token.loc.origin) {
        Some((definition, index, _))
            if definition.source == Source::Language && definition.parameters.is_none() =>
        {
            (index == 0).then(|| &cx.names[definition.name.spelling])
        }
        _ => Some(&cx.names[token.spelling]),
    }
}
