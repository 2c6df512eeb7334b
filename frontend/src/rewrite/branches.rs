//! Has a compiler say which branches of the preprocessor's conditionals it took.

use clstep_ir::{Sources, Span};

use super::edits::Edits;
use super::written::Written;
use crate::lexer::TokenKind;

/// The kernel that [`report_branches`] adds.
pub const BRANCH_KERNEL: &str = "clstep_branches";

/// A directive that starts a branch: `#if`, `#else` and their kin.
#[derive(Clone, Debug)]
pub struct Conditional {
    pub span: Span,
    /// The identifiers in its condition.
    pub names: Vec<String>,
}

/// The conditionals of all files, in order, whether they were reached or not.
pub fn conditionals(sources: &Sources) -> Vec<Conditional> {
    let files = sources
        .iter()
        .map(|(id, file)| Written::new(id, &file.text));
    let directives = files.flat_map(|written| written.directives);
    let found = directives.filter_map(|tokens| {
        let starts_branch = matches!(
            tokens.get(1)?.text,
            "if" | "ifdef" | "ifndef" | "elif" | "elifdef" | "elifndef" | "else"
        );
        let names = tokens[2..]
            .iter()
            .filter(|token| token.kind == TokenKind::Identifier);
        starts_branch.then(|| Conditional {
            span: tokens[0].span.to(tokens[tokens.len() - 1].span),
            names: names.map(|token| token.text.into()).collect(),
        })
    });
    found.collect()
}

/// Adds a kernel for one work-item to the file that holds these conditionals. Its buffer has a byte
/// for each of them, which it sets to 1 if that branch was compiled.
pub fn report_branches(text: &str, conditionals: &[Conditional]) -> String {
    let (mut edits, mut body) = (Edits::default(), String::new());
    for (at, conditional) in conditionals.iter().enumerate() {
        edits.insert(conditional.span.end, format!("\n#define CLSTEP_TOOK_{at} "));
        body += &format!("#ifdef CLSTEP_TOOK_{at}\nclstep_took[{at}] = 1;\n#endif\n");
    }
    let text = edits.apply(text);
    format!("{text}\n\nkernel void {BRANCH_KERNEL}(global uchar *clstep_took) {{\n{body}}}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_directives_are_conditionals() {
        let mut sources = Sources::default();
        let text =
            "/*\n#if IN_COMMENT\n*/\n# /**/ if A && \\\n B // C\n#else\n#endif\n#define iffy\n";
        sources.add("k.cl", text);
        let found = conditionals(&sources);
        let names: Vec<_> = found.iter().map(|it| it.names.join(" ")).collect();
        assert_eq!(names, ["A B", ""]);
        assert!(report_branches(text, &found).contains(" B\n#define CLSTEP_TOOK_0  // C\n"));
    }
}
