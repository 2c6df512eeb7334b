//! The lines that start with `#`.

use clstep_ir::LineMark;

use super::Preprocessor;
use super::definition::{Macro, Source};
use super::error::Problem;
use crate::lexer::{Token, TokenKind};
use crate::limits::MAX_TOKENS;
use crate::literal;
use crate::location::Loc;

/// An `#if` whose `#endif` is still to come.
pub(super) struct Conditional {
    pub loc: Loc,
    was_taken: bool,
    has_else: bool,
}

impl Preprocessor<'_> {
    /// Carries out the directive that starts with `hash`.
    pub(super) fn directive(&mut self, hash: Token) {
        let line = self.rest_of_line();
        let Some((&name, operands)) = line.split_first() else {
            return;
        };
        let loc = hash.loc.to(name.loc);
        let directive = self.spelling(&name).to_owned();
        match directive.as_str() {
            "define" => self.define(operands, loc),
            "undef" => {
                if let Some(name) = self.only_macro_name(operands, loc) {
                    self.cx.macros.set(name.spelling, None);
                }
            }
            "include" => self.include(operands, loc),
            "if" | "ifdef" | "ifndef" => {
                self.file().conditionals.push(Conditional {
                    loc,
                    was_taken: false,
                    has_else: false,
                });
                self.enter_group(&directive, operands, loc);
            }
            "elif" | "elifdef" | "elifndef" | "else" => self.enter_group(&directive, operands, loc),
            "endif" => match self.file().conditionals.pop() {
                Some(_) => self.expect_nothing(operands),
                None => self.error(loc, Problem::WithoutIf(directive)),
            },
            "line" => self.line(operands, loc),
            // The form that other preprocessors write: `# 12 "file" 2`.
            _ if name.kind == TokenKind::Number => self.line(&line, loc),
            "error" => self.error(loc, Problem::FromSource("error", self.spell(operands))),
            "warning" => self.warn(loc, Problem::FromSource("warning", self.spell(operands))),
            "pragma" => self.pragma(operands),
            "ident" => {}
            _ => self.error(loc, Problem::UnknownDirective(directive)),
        }
    }

    fn rest_of_line(&mut self) -> Vec<Token> {
        let lexer = &mut self.files.last_mut().expect("a file is open").lexer;
        let tokens = std::iter::from_fn(|| lexer.take_in_line(&mut self.cx.names));
        let mut line: Vec<_> = tokens.take(MAX_TOKENS).collect();
        if line.len() == MAX_TOKENS {
            self.stop(line[0].loc, Problem::TooManyTokens);
        }
        if let Some(comment) = line.pop_if(|last| self.spelling(last).starts_with("/*")) {
            self.stop(comment.loc, Problem::UnterminatedComment);
        }
        line
    }

    pub(super) fn expect_nothing(&mut self, rest: &[Token]) {
        if let Some(extra) = rest.first() {
            self.warn(extra.loc, Problem::ExtraTokens);
        }
    }

    fn macro_name(&mut self, operands: &[Token], loc: Loc) -> Option<Token> {
        let first = operands.first().copied();
        let name =
            first.filter(|it| it.kind == TokenKind::Identifier && self.spelling(it) != "defined");
        if name.is_none() {
            self.error(
                first.map_or(loc, |it| it.loc),
                Problem::Expected("the name of a macro"),
            );
        }
        name
    }

    fn only_macro_name(&mut self, operands: &[Token], loc: Loc) -> Option<Token> {
        let name = self.macro_name(operands, loc)?;
        self.expect_nothing(&operands[1..]);
        Some(name)
    }

    fn define(&mut self, operands: &[Token], loc: Loc) {
        let Some(name) = self.macro_name(operands, loc) else {
            return;
        };
        self.spend(2 * operands.len(), loc);
        let definition = match Macro::parse(name, &operands[1..], Source::User, &mut self.cx.names)
        {
            Ok(definition) => definition,
            Err((loc, problem)) => return self.error(loc, problem),
        };
        if let Some(old) = self.cx.macros.lookup(name.spelling, &mut self.cx.names) {
            let old = self.cx.macros.definition(old).clone();
            // Kernels define `M_PI` and its kin for the devices that lack them.
            if old.source == Source::User && !old.is_same_as(&definition) {
                self.warn(
                    name.loc,
                    Problem::Redefined(self.spelling(&name).to_owned()),
                );
                self.cx
                    .diagnostics
                    .note(old.name.loc, "the earlier definition");
            }
        }
        let id = self.cx.macros.add(definition);
        self.cx.macros.set(name.spelling, Some(id));
    }

    /// Starts a group of the innermost conditional, and skips it unless it is the one to take.
    fn enter_group(&mut self, directive: &str, operands: &[Token], loc: Loc) {
        let Some(mut conditional) = self.file().conditionals.pop() else {
            return self.error(loc, Problem::WithoutIf(directive.to_owned()));
        };
        if conditional.has_else {
            self.error(loc, Problem::AfterElse(directive.to_owned()));
        }
        let is_taken = match directive {
            "else" => {
                self.expect_nothing(operands);
                conditional.has_else = true;
                !conditional.was_taken
            }
            _ if conditional.was_taken => false,
            "if" | "elif" => self.condition(operands, loc),
            _ => self.only_macro_name(operands, loc).is_some_and(|name| {
                let is_defined = self
                    .cx
                    .macros
                    .test(name.spelling, &mut self.cx.names)
                    .is_some();
                is_defined != directive.ends_with("ndef")
            }),
        };
        conditional.was_taken |= is_taken;
        self.file().conditionals.push(conditional);
        if !is_taken {
            self.skip_group();
        }
    }

    /// Moves to the directive that ends the current group.
    fn skip_group(&mut self) {
        let lexer = &mut self.files.last_mut().expect("a file is open").lexer;
        let names = &mut self.cx.names;
        let start = lexer.peek().loc.span;
        if let Some(end) = self.group_ends.get(&(start.file, start.start)) {
            self.source_bytes -= (end.peek().loc.span.start - start.start) as usize;
            *lexer = end.clone();
            return;
        }
        let mut depth = 0;
        loop {
            lexer.skip_to_directive(names);
            let mut ahead = lexer.clone();
            if ahead.take(names).kind == TokenKind::End {
                break;
            }
            match ahead.take_in_line(names).map(|name| &names[name.spelling]) {
                Some("if" | "ifdef" | "ifndef") => depth += 1,
                Some("elif" | "elifdef" | "elifndef" | "else" | "endif") if depth == 0 => break,
                Some("endif") => depth -= 1,
                _ => {}
            }
            *lexer = ahead;
        }
        self.group_ends
            .insert((start.file, start.start), lexer.clone());
    }

    fn line(&mut self, operands: &[Token], loc: Loc) {
        let operands = self.expand_line(operands, loc);
        let Some(line) = operands
            .first()
            .and_then(|number| self.spelling(number).parse().ok())
        else {
            return self.error(loc, Problem::Expected("a line number after #line"));
        };
        let name = match operands.get(1) {
            None => self.cx.sources.position(loc.span).file.to_owned(),
            Some(name) if name.kind == TokenKind::String => {
                let spelling = self.spelling(name);
                // A Windows path is often pasted in with no thought of escapes.
                literal::string(spelling).map_or_else(
                    |_| literal::quoted_text(spelling).to_owned(),
                    |bytes| String::from_utf8_lossy(&bytes).into_owned(),
                )
            }
            Some(other) => {
                return self.error(other.loc, Problem::Expected("a file name in quotes"));
            }
        };
        self.spend(name.len(), loc);
        let offset = self.file().lexer.next_line();
        if offset > loc.span.start {
            self.cx
                .sources
                .mark_line(loc.span.file, LineMark { offset, name, line });
        }
    }
}
