//! How `--kernel` and `--launch` name a kernel.

use std::path::Path;

use clstep_ir::{Kernel, Module, Span, demangle};

/// A kernel that is being launched.
#[derive(Clone, Copy)]
pub struct LaunchedKernel<'a> {
    pub symbol: &'a str,
    /// Without it, no line names the kernel.
    pub code: Option<(&'a Module, &'a Kernel)>,
}

impl<'a> From<&'a str> for LaunchedKernel<'a> {
    fn from(symbol: &'a str) -> LaunchedKernel<'a> {
        LaunchedKernel { symbol, code: None }
    }
}

impl<'a> From<&'a String> for LaunchedKernel<'a> {
    fn from(symbol: &'a String) -> LaunchedKernel<'a> {
        symbol.as_str().into()
    }
}

impl<'a> From<(&'a Module, &'a Kernel)> for LaunchedKernel<'a> {
    fn from(code: (&'a Module, &'a Kernel)) -> LaunchedKernel<'a> {
        LaunchedKernel {
            symbol: &code.1.name,
            code: Some(code),
        }
    }
}

impl LaunchedKernel<'_> {
    /// A pattern is a kernel's name, whole words of a C++ kernel's name, or `[FILE:]LINE`.
    pub fn is_named_by(&self, pattern: &str) -> bool {
        let (file, line) = pattern.rsplit_once(':').unwrap_or(("", pattern));
        if let Ok(line) = line.parse() {
            return self.has_line(Path::new(file), line);
        }
        let title = demangle::kernel(self.symbol);
        pattern == self.symbol || title != self.symbol && has_words(&title, pattern)
    }

    /// Whether the line lies in a function that the kernel may run.
    fn has_line(&self, file: &Path, line: u32) -> bool {
        let Some((module, kernel)) = self.code else {
            return false;
        };
        let mut reached = module.reached_from(kernel.function);
        reached.retain(|&id| module.functions[id].first_statement().is_some());
        let mut scopes = module.scopes.values();
        scopes.any(|scope| {
            let [first, last] = [scope.span.start, scope.span.end]
                .map(|at| module.sources.position(Span::empty(scope.span.file, at)));
            (first.line..=last.line).contains(&line)
                && (Path::new(first.file).ends_with(file) || file.ends_with(first.file))
                && reached.contains(&scope.function)
        })
    }
}

/// `lambda(id<1>)` is no part of `lambda(id<1>)#2`.
fn has_words(title: &str, words: &str) -> bool {
    let is_in_word = |it: char| it.is_alphanumeric() || it == '_' || it == '#';
    title.match_indices(words).any(|(at, _)| {
        !words.is_empty()
            && !title[..at].ends_with(is_in_word)
            && !title[at + words.len()..].starts_with(is_in_word)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_mangled_name_is_matched_in_part() {
        let second = LaunchedKernel::from("_ZTSZ5solveEUlN4sycl3_V12idILi1EEEE0_");
        for pattern in ["solve", "solve::lambda(id<1>)#2", second.symbol] {
            assert!(second.is_named_by(pattern), "{pattern}");
        }
        for pattern in ["solv", "solve::lambda(id<1>)", "", "12"] {
            assert!(!second.is_named_by(pattern), "{pattern}");
        }
        assert!(LaunchedKernel::from("blur.x").is_named_by("blur.x"));
        assert!(!LaunchedKernel::from("blur.x").is_named_by("blur"));
    }
}
