//! The preprocessor of C99, with the GNU extensions that kernels use.
//!
//! Tokens come from a stack of pending ones, and from the innermost open file when that is empty.
//! A macro's expansion is pushed on the stack above a marker, and the macro is disabled until the
//! marker is popped. That gives hide sets' results at the cost of one flag per name.

mod condition;
mod definition;
mod directive;
mod error;
mod expand;
mod include;
mod macros;
mod pragma;
mod predefined;
#[cfg(test)]
mod tests;
mod text;

use std::collections::BTreeSet;
use std::fmt::Write;

use clstep_ir::FileId;
use rustc_hash::{FxHashMap, FxHashSet};

use self::directive::Conditional;
use self::error::Problem;
use self::macros::MacroId;
pub use self::macros::Macros;
pub use self::text::preprocess;
use crate::context::Context;
use crate::includes::{Found, Includes};
use crate::lexer::{Lexer, Token, TokenKind};
use crate::limits::{MAX_SOURCE_BYTES, MAX_TOKENS};
use crate::location::Loc;
use crate::names::Symbol;
use crate::options::{MacroOption, Options};

pub struct Preprocessed {
    /// Empty if an error stopped the preprocessor.
    pub tokens: Vec<Token>,
    /// All that was included, enough to build again with no disk.
    pub includes: Includes,
    /// The macros that the source tested or used, and whose values are up to the device.
    pub tested_macros: BTreeSet<String>,
    /// The text of each `#pragma`, with the number of tokens before it.
    pragmas: Vec<(usize, String)>,
    /// Whether each `#pragma OPENCL FP_CONTRACT` allows contraction, likewise.
    pub contractions: Vec<(usize, bool)>,
}

impl Context {
    /// Preprocesses the main file, which becomes the next of `self.sources`.
    pub fn preprocess(&mut self, name: &str, text: &str, includes: &Includes) -> Preprocessed {
        let command_line = command_line(&self.options);
        let mut preprocessor = Preprocessor::new(self, includes);
        preprocessor.open_text(name, text);
        if !command_line.is_empty() {
            preprocessor.open_text("<command line>", &command_line);
        }
        preprocessor.run()
    }

    /// Preprocesses more text, with the macros of a generation.
    pub fn preprocess_snippet(&mut self, name: &str, text: &str, generation: u32) -> Vec<Token> {
        let nothing = Includes::nothing();
        let present = self.macros.rewind(generation);
        let mut preprocessor = Preprocessor::new(self, &nothing);
        preprocessor.open_text(name, text);
        let tokens = preprocessor.run().tokens;
        self.macros.restore(present);
        tokens
    }
}

/// The directives that the options stand for.
fn command_line(options: &Options) -> String {
    let mut text = String::new();
    for option in &options.macros {
        let directive = match option {
            MacroOption::Define { name, value } => format!("#define {name} {value}"),
            MacroOption::Undefine(name) => format!("#undef {name}"),
        };
        // The empty line keeps a final backslash from joining the next directive.
        _ = writeln!(text, "{}\n", directive.replace(['\r', '\n'], " "));
    }
    for header in &options.forced_includes {
        _ = writeln!(text, "#include \"{header}\"");
    }
    text
}

struct OpenFile {
    lexer: Lexer,
    conditionals: Vec<Conditional>,
}

struct Preprocessor<'a> {
    cx: &'a mut Context,
    includes: &'a Includes,
    output: Preprocessed,
    /// Innermost last.
    files: Vec<OpenFile>,
    /// Tokens to read before the file's, the next one last.
    pending: Vec<Token>,
    /// The start of each file that has been read.
    known_files: FxHashMap<Found, Lexer>,
    /// The files that said `#pragma once`.
    once: FxHashSet<FileId>,
    /// What `#pragma push_macro` has saved, latest last.
    pushed: FxHashMap<Symbol, Vec<Option<MacroId>>>,
    pushed_packings: Vec<(Option<String>, Option<u32>)>,
    /// Where the group that is skipped from an offset ends. It makes include guards cheap.
    group_ends: FxHashMap<(FileId, u32), Lexer>,
    /// The value of `__COUNTER__`.
    counter: u32,
    source_bytes: usize,
    expanded_tokens: usize,
    /// Tokens in the arguments of the macros that are being expanded.
    held_tokens: usize,
    argument_depth: usize,
    is_stopped: bool,
}

impl<'a> Preprocessor<'a> {
    fn new(cx: &'a mut Context, includes: &'a Includes) -> Preprocessor<'a> {
        Preprocessor {
            cx,
            includes,
            output: Preprocessed {
                tokens: Vec::new(),
                includes: Includes::nothing(),
                tested_macros: BTreeSet::new(),
                pragmas: Vec::new(),
                contractions: Vec::new(),
            },
            files: Vec::new(),
            pending: Vec::new(),
            known_files: FxHashMap::default(),
            once: FxHashSet::default(),
            pushed: FxHashMap::default(),
            pushed_packings: Vec::new(),
            group_ends: FxHashMap::default(),
            counter: 0,
            source_bytes: 0,
            expanded_tokens: 0,
            held_tokens: 0,
            argument_depth: 0,
            is_stopped: false,
        }
    }

    fn run(mut self) -> Preprocessed {
        let pragma_operator = self.cx.names.intern("_Pragma");
        while !self.files.is_empty() && !self.is_stopped {
            let mut token = self.next_expanded();
            token.loc.macro_generation = self.cx.macros.generation();
            match token.kind {
                TokenKind::End => self.close_file(),
                _ if token.spelling == pragma_operator => self.pragma_operator(token),
                _ if self.output.tokens.len() == MAX_TOKENS => {
                    self.stop(token.loc, Problem::TooManyTokens);
                }
                _ => self.output.tokens.push(token),
            }
        }
        if self.is_stopped {
            self.output.tokens = Vec::new();
        }
        self.output.tested_macros = self.cx.macros.tested(&self.cx.names);
        self.output
    }

    fn open_text(&mut self, name: &str, text: &str) {
        let fits = text.len() <= MAX_SOURCE_BYTES;
        let lexer = self.add_file(name, if fits { text } else { "" });
        if !fits {
            self.stop(lexer.peek().loc, Problem::SourceTooLarge);
        }
        self.open(lexer);
    }

    fn add_file(&mut self, name: &str, text: &str) -> Lexer {
        let file = self.cx.sources.add(name, text);
        Lexer::new(file, text, &mut self.cx.names)
    }

    fn open(&mut self, lexer: Lexer) {
        self.source_bytes += self.cx.sources[lexer.file()].text.len();
        self.files.push(OpenFile {
            lexer,
            conditionals: Vec::new(),
        });
    }

    fn close_file(&mut self) {
        let file = self.files.pop().expect("a file is open");
        for conditional in file.conditionals {
            self.error(conditional.loc, Problem::UnterminatedConditional);
        }
    }

    fn file(&mut self) -> &mut OpenFile {
        self.files.last_mut().expect("a file is open")
    }

    /// The next token of the innermost file, after any directives.
    fn next_from_file(&mut self) -> Token {
        loop {
            let file = self.files.last_mut().expect("a file is open");
            let token = file.lexer.take(&mut self.cx.names);
            if !token.starts_directive() || self.is_stopped {
                return token;
            }
            self.directive(token);
        }
    }

    fn spelling(&self, token: &Token) -> &str {
        &self.cx.names[token.spelling]
    }

    /// The text of some tokens, with one space wherever there was any.
    fn spell(&self, tokens: &[Token]) -> String {
        let mut text = String::new();
        for token in tokens {
            if token.follows_space && !text.is_empty() {
                text.push(' ');
            }
            text += self.spelling(token);
            // A few huge tokens could fill memory, and every caller refuses a text this long
            // anyway.
            if text.len() > MAX_SOURCE_BYTES {
                break;
            }
        }
        text
    }

    fn error(&mut self, loc: Loc, problem: Problem) {
        if !self.is_stopped {
            self.cx.diagnostics.error(loc, problem);
            self.is_stopped = self.cx.diagnostics.is_full();
        }
    }

    fn warn(&mut self, loc: Loc, problem: Problem) {
        self.cx.diagnostics.warning(loc, problem);
    }

    /// Reports an error after which nothing more is worth reading.
    fn stop(&mut self, loc: Loc, problem: Problem) {
        self.error(loc, problem);
        self.is_stopped = true;
    }
}
