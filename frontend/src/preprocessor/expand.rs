//! Macro replacement.

use std::ops::Range;

use clstep_ir::Span;
use smallvec::SmallVec;

use super::Preprocessor;
use super::definition::{Computed, Macro, Parameters, Source};
use super::error::Problem;
use super::macros::MacroId;
use crate::lexer::{Token, TokenKind, first_token};
use crate::limits::{MAX_EXPANDED_TOKENS, MAX_MACRO_NESTING, MAX_TOKENS};
use crate::literal::quote;
use crate::location::{Loc, Origin};
use crate::names::Symbol;

/// The length in bytes up to which a token costs one step.
const LONG_TOKEN: usize = 64;

/// The arguments of one invocation.
#[derive(Default)]
struct Arguments {
    /// Each argument as written, and then the expansions of those that need one.
    tokens: Vec<Token>,
    written: SmallVec<[Range<usize>; 8]>,
    expanded: SmallVec<[Option<Range<usize>>; 8]>,
}

impl Preprocessor<'_> {
    /// The next token that is no macro invocation.
    pub(super) fn next_expanded(&mut self) -> Token {
        loop {
            let token = self.next_unexpanded();
            if token.kind != TokenKind::Identifier || token.is_painted {
                return token;
            }
            match self.cx.macros.lookup(token.spelling, &mut self.cx.names) {
                Some(id) if self.expand(token, id) => {}
                _ => return token,
            }
        }
    }

    pub(super) fn next_unexpanded(&mut self) -> Token {
        self.leave_finished_macros();
        let mut token = match self.pending.pop() {
            Some(token) => {
                // A long token counts as several steps, since later phases reread it each time that
                // a macro repeats it.
                self.spend(
                    self.spelling(&token).len().saturating_sub(LONG_TOKEN),
                    token.loc,
                );
                token
            }
            None => self.next_from_file(),
        };
        match token.kind {
            _ if self.is_stopped => token.kind = TokenKind::End,
            TokenKind::Identifier => {
                token.is_painted |= self.cx.macros.is_expanding(token.spelling)
            }
            _ => {}
        }
        token
    }

    fn leave_finished_macros(&mut self) {
        while let Some(end) = self
            .pending
            .pop_if(|token| token.kind == TokenKind::MacroEnd)
        {
            self.cx.macros.set_expanding(end.spelling, false);
        }
    }

    /// Makes `tokens`, and then an `End` at `end`, the next to be read.
    pub(super) fn isolate(&mut self, tokens: &[Token], end: Loc) {
        self.pending
            .push(Token::new(TokenKind::End, Symbol::default(), end));
        self.pending.extend(tokens.iter().rev());
    }

    /// Expands all that is left up to the next `End`.
    pub(super) fn expand_rest(&mut self, into: &mut Vec<Token>) {
        loop {
            let token = self.next_expanded();
            if token.kind == TokenKind::End {
                return;
            }
            into.push(token);
            self.check_size(into.len(), token.loc);
        }
    }

    pub(super) fn expand_line(&mut self, tokens: &[Token], end: Loc) -> Vec<Token> {
        let mut expanded = Vec::new();
        self.isolate(tokens, end);
        self.expand_rest(&mut expanded);
        expanded
    }

    /// Replaces an invocation by its expansion. Fails if the name needs arguments and has none.
    fn expand(&mut self, name: Token, id: MacroId) -> bool {
        let definition = self.cx.macros.definition(id).clone();
        match definition.source {
            Source::Computed(what) => {
                let token = self.compute(what, name);
                self.pending.push(token);
                return true;
            }
            Source::Device => _ = self.cx.macros.test(name.spelling, &mut self.cx.names),
            Source::User | Source::Language => {}
        }
        let mut invocation = name.loc;
        let mut arguments = Arguments::default();
        if let Some(parameters) = definition.parameters {
            if !self.take_open_paren() {
                return false;
            }
            match self.collect(name, parameters, &mut arguments) {
                Some(close) => invocation = invocation.to(close),
                None => return true,
            }
        }
        let first = self.cx.macros.record(id, invocation.origin);
        let mut tokens = self.substitute(&definition, &mut arguments, invocation.span, first);
        if let Some(first) = tokens.first_mut() {
            first.follows_space = name.follows_space;
        }
        self.spend(
            1 + arguments.tokens.len() + definition.body.len() + tokens.len(),
            name.loc,
        );
        self.check_size(tokens.len(), name.loc);
        self.cx.macros.set_expanding(name.spelling, true);
        self.pending.push(Token {
            kind: TokenKind::MacroEnd,
            ..name
        });
        self.pending.extend(tokens.iter().rev());
        true
    }

    fn take_open_paren(&mut self) -> bool {
        self.leave_finished_macros();
        let next = match self.pending.last() {
            Some(token) => token.kind,
            None => self.file().lexer.peek().kind,
        };
        next == TokenKind::LeftParen && self.next_unexpanded().kind == TokenKind::LeftParen
    }

    /// Reads the arguments after the `(`, and returns the place of the `)` if all is well.
    fn collect(
        &mut self,
        name: Token,
        parameters: Parameters,
        into: &mut Arguments,
    ) -> Option<Loc> {
        let Arguments {
            tokens,
            written,
            expanded,
        } = into;
        let (mut depth, mut start) = (0, 0);
        let close = loop {
            let token = self.next_unexpanded();
            let is_in_rest = parameters.is_variadic && written.len() + 1 == parameters.count;
            match token.kind {
                TokenKind::End => {
                    self.pending.push(token);
                    let spelling = self.spelling(&name).to_owned();
                    self.stop(name.loc, Problem::UnterminatedArguments(spelling));
                    return None;
                }
                TokenKind::RightParen if depth == 0 => break token.loc,
                TokenKind::Comma if depth == 0 && !is_in_rest => {
                    written.push(start..tokens.len());
                    start = tokens.len();
                    continue;
                }
                TokenKind::LeftParen => depth += 1,
                TokenKind::RightParen => depth -= 1,
                _ => {}
            }
            tokens.push(token);
            self.check_size(tokens.len(), name.loc);
        };
        if parameters.count > 0 || !tokens.is_empty() || !written.is_empty() {
            written.push(start..tokens.len());
        }
        if parameters.is_variadic && written.len() + 1 == parameters.count {
            written.push(0..0);
        }
        if written.len() != parameters.count {
            let problem = Problem::ArgumentCount {
                name: self.spelling(&name).to_owned(),
                expected: parameters.count - usize::from(parameters.is_variadic),
                given: written.len(),
            };
            self.error(name.loc.to(close), problem);
            // Leave the macro's name in place of the bad invocation, so that the parser adds no
            // error of its own.
            self.pending.push(Token {
                is_painted: true,
                ..name
            });
            return None;
        }
        expanded.resize(written.len(), None);
        Some(close)
    }

    /// The macro's body, with its parameters replaced and `#` and `##` carried out.
    fn substitute(
        &mut self,
        definition: &Macro,
        arguments: &mut Arguments,
        span: Span,
        first: Origin,
    ) -> Vec<Token> {
        let body = &definition.body;
        let is_paste = |index: usize| {
            body.get(index)
                .is_some_and(|it| it.token.kind == TokenKind::HashHash)
        };
        let rest = definition
            .parameters
            .filter(|it| it.is_variadic)
            .map(|it| it.count - 1);
        let mut result = Vec::with_capacity(body.len() + arguments.tokens.len());
        // Where the operands of the current run of `##` start in the result.
        let mut run_start = 0;
        let mut parts = body.iter().enumerate();
        while let Some((index, part)) = parts.next().filter(|_| !self.is_stopped) {
            let origin = Origin(first.0 + index as u32);
            let here = Token {
                loc: Loc {
                    origin,
                    ..span.into()
                },
                ..part.token
            };
            let mut follows_paste = index > 0 && is_paste(index - 1);
            let start = result.len();
            match (part.token.kind, part.parameter) {
                (TokenKind::HashHash, _) => continue,
                _ if part.is_optional
                    && rest.is_some_and(|rest| {
                        self.expand_argument(arguments, rest, start, here.loc)
                            .is_empty()
                    }) => {}
                (TokenKind::Hash, _) if definition.parameters.is_some() => {
                    let parameter = parts.next().and_then(|(_, next)| next.parameter);
                    let parameter = parameter.expect("checked by the definition") as usize;
                    let range = arguments.written[parameter].clone();
                    result.push(self.stringify(&arguments.tokens[range], here));
                }
                (_, Some(parameter)) => {
                    let parameter = parameter as usize;
                    let range = if follows_paste || is_paste(index + 1) {
                        arguments.written[parameter].clone()
                    } else {
                        self.expand_argument(arguments, parameter, result.len(), here.loc)
                    };
                    // GNU's `, ## __VA_ARGS__` pastes nothing, and drops a comma that would dangle.
                    if follows_paste
                        && rest == Some(parameter)
                        && body[index - 2].token.kind == TokenKind::Comma
                    {
                        follows_paste = false;
                        if range.is_empty() {
                            result.pop();
                        }
                    }
                    result.extend(arguments.tokens[range].iter().map(|&(mut token)| {
                        if token.loc.origin == Origin::SOURCE {
                            token.loc.origin = origin;
                        }
                        token
                    }));
                    if let Some(first) = result.get_mut(start) {
                        first.follows_space = here.follows_space;
                    }
                    self.check_size(result.len(), here.loc);
                }
                (_, None) => result.push(here),
            }
            if !follows_paste {
                run_start = start;
            } else if run_start < start && start < result.len() {
                let right = result.remove(start);
                result[start - 1] = self.paste(result[start - 1], right, here.loc);
            }
        }
        result
    }

    /// Expands an argument on its own, the first time that it is needed.
    fn expand_argument(
        &mut self,
        arguments: &mut Arguments,
        parameter: usize,
        also_held: usize,
        loc: Loc,
    ) -> Range<usize> {
        if let Some(range) = &arguments.expanded[parameter] {
            return range.clone();
        }
        if self.argument_depth == MAX_MACRO_NESTING {
            self.stop(loc, Problem::NestedTooDeep("the arguments of macros"));
            return 0..0;
        }
        let start = arguments.tokens.len();
        self.isolate(&arguments.tokens[arguments.written[parameter].clone()], loc);
        self.argument_depth += 1;
        self.held_tokens += start + also_held;
        self.expand_rest(&mut arguments.tokens);
        self.held_tokens -= start + also_held;
        self.argument_depth -= 1;
        arguments.expanded[parameter]
            .insert(start..arguments.tokens.len())
            .clone()
    }

    fn stringify(&mut self, tokens: &[Token], at: Token) -> Token {
        let mut text = String::from('"');
        for (index, token) in tokens.iter().enumerate() {
            self.spend(self.spelling(token).len(), at.loc);
            if self.is_stopped {
                break;
            }
            if token.follows_space && index > 0 {
                text.push(' ');
            }
            for character in self.spelling(token).chars() {
                let is_quoted = matches!(token.kind, TokenKind::String | TokenKind::Character);
                if character == '"' || (character == '\\' && is_quoted) {
                    text.push('\\');
                }
                text.push(character);
            }
        }
        text.push('"');
        self.respell(at, TokenKind::String, &text)
    }

    fn paste(&mut self, left: Token, right: Token, loc: Loc) -> Token {
        let text = [self.spelling(&left), self.spelling(&right)].concat();
        self.spend(text.len(), loc);
        match first_token(&text) {
            (kind, length)
                if length == text.len() && !matches!(kind, TokenKind::Space | TokenKind::Stray) =>
            {
                self.respell(Token { loc, ..left }, kind, &text)
            }
            _ => {
                self.error(loc, Problem::InvalidPaste(text));
                left
            }
        }
    }

    fn compute(&mut self, what: Computed, name: Token) -> Token {
        let (kind, text) = match what {
            Computed::File => (
                TokenKind::String,
                quote(self.cx.sources.position(name.loc.span).file),
            ),
            Computed::Line => (
                TokenKind::Number,
                self.cx.sources.position(name.loc.span).line.to_string(),
            ),
            Computed::Counter => {
                self.counter += 1;
                (TokenKind::Number, (self.counter - 1).to_string())
            }
        };
        self.spend(text.len(), name.loc);
        self.respell(name, kind, &text)
    }

    fn respell(&mut self, token: Token, kind: TokenKind, text: &str) -> Token {
        Token {
            follows_space: token.follows_space,
            ..Token::new(kind, self.cx.names.intern(text), token.loc)
        }
    }

    /// Counts work against the limit on time. A step is one token moved, or one byte of a new
    /// token.
    pub(super) fn spend(&mut self, steps: usize, loc: Loc) {
        self.expanded_tokens += steps;
        if self.expanded_tokens > MAX_EXPANDED_TOKENS {
            self.stop(loc, Problem::TooMuchExpansion);
        }
    }

    /// Bounds the memory, given the length of the list that is growing.
    fn check_size(&mut self, growing: usize, loc: Loc) {
        if growing + self.held_tokens + self.pending.len() > 2 * MAX_TOKENS {
            self.stop(loc, Problem::TooManyTokens);
        }
    }
}
