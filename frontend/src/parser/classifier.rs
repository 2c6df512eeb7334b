//! Turns tokens into the grammar's terminals. It tracks scopes to tell typedef names from other
//! identifiers, which is known as the lexer hack.
//!
//! The grammar reads one token ahead, so a scope that ended with a rule would end too late for the
//! name after its `}`. Braces therefore open and close scopes here, as they are handed over, and the
//! scope of a `for` closes here if a name follows the statement.

use cranelift_entity::SecondaryMap;

use super::error::Problem;
use super::terminal::{Keyword, Terminal};
use crate::ast::Qualifier;
use crate::lexer::{Token, TokenKind};
use crate::limits::MAX_BRACKET_DEPTH;
use crate::names::{Names, Symbol};
use crate::options::Standard;

pub struct Classifier<'a> {
    tokens: &'a [Token],
    names: &'a Names,
    standard: Standard,
    is_outer_type: &'a dyn Fn(Symbol) -> bool,
    /// The terminal that each identifier is now, if it has been met.
    meanings: SecondaryMap<Symbol, Option<Terminal>>,
    /// The meanings that declarations have hidden, latest last.
    hidden: Vec<(Symbol, Terminal)>,
    /// For each open brace, the mark of the scope that it opened, if it opened one.
    braces: Vec<Option<usize>>,
    /// For each `for` statement that the grammar has not ended, its bracket depth and its mark.
    loops: Vec<(usize, usize)>,
    /// The bracket depth of the latest `for`.
    for_depth: usize,
    bracket_depth: usize,
    /// The bracket depth of a `struct`, `union` or `enum` whose `{` may yet come, and whether its
    /// tag has come.
    tagged: Option<(usize, bool)>,
    position: usize,
}

impl<'a> Classifier<'a> {
    pub fn new(
        tokens: &'a [Token],
        names: &'a Names,
        standard: Standard,
        is_outer_type: &'a dyn Fn(Symbol) -> bool,
    ) -> Classifier<'a> {
        Classifier {
            tokens,
            names,
            standard,
            is_outer_type,
            meanings: SecondaryMap::new(),
            hidden: Vec::new(),
            braces: Vec::new(),
            loops: Vec::new(),
            for_depth: 0,
            bracket_depth: 0,
            tagged: None,
            position: 0,
        }
    }

    /// The index of the next token.
    pub fn position(&self) -> usize {
        self.position
    }

    /// The next terminal, with the index of its token.
    pub fn next(&mut self) -> Result<Option<(usize, Terminal)>, Problem> {
        while self.position < self.tokens.len() {
            let index = self.position;
            self.position += 1;
            self.end_loops_before(index);
            let terminal = self.terminal(index);
            if terminal == Terminal::Keyword(Keyword::For) {
                self.for_depth = self.bracket_depth;
            }
            if terminal != Terminal::Ignored {
                return Ok(Some((index, self.track_brackets(terminal)?)));
            }
        }
        Ok(None)
    }

    /// A name after a `;` or a `}` starts a new statement, so the loops at its depth have ended.
    fn end_loops_before(&mut self, index: usize) {
        let [.., previous, token] = &self.tokens[..=index] else {
            return;
        };
        let starts_statement =
            matches!(previous.kind, TokenKind::Semicolon | TokenKind::RightBrace)
                && token.kind == TokenKind::Identifier
                && matches!(
                    self.meaning(token.spelling),
                    Terminal::NAME | Terminal::TypeName
                );
        let outer = (self.loops).partition_point(|&(depth, _)| depth < self.bracket_depth);
        if starts_statement && let Some(&(_, scope)) = self.loops.get(outer) {
            self.leave_scope(scope);
        }
    }

    /// The terminal that a token is in the current scope.
    pub fn terminal(&mut self, index: usize) -> Terminal {
        let token = &self.tokens[index];
        if token.kind != TokenKind::Identifier {
            return Terminal::of_kind(token.kind);
        }
        let before = index.checked_sub(1).map(|it| self.tokens[it].kind);
        match self.meaning(token.spelling) {
            // A struct of another language may have a member such as `local`.
            _ if matches!(before, Some(TokenKind::Dot | TokenKind::Arrow)) => Terminal::NAME,
            // OpenCL C does not reserve these two, so they may be the names of variables.
            Terminal::Keyword(Keyword::Asm | Keyword::TypeOf) if !self.has_operands(index) => {
                Terminal::NAME
            }
            terminal => terminal,
        }
    }

    fn has_operands(&mut self, keyword: usize) -> bool {
        self.tokens
            .get(keyword + 1)
            .is_some_and(|next| match next.kind {
                TokenKind::Identifier => {
                    self.meaning(next.spelling) == Terminal::Qualifier(Qualifier::Volatile)
                }
                kind => kind == TokenKind::LeftParen,
            })
    }

    fn meaning(&mut self, name: Symbol) -> Terminal {
        *self.meanings[name].get_or_insert_with(|| {
            match Terminal::of_keyword(&self.names[name], self.standard) {
                Some(keyword) => keyword,
                None if (self.is_outer_type)(name) => Terminal::TypeName,
                None => Terminal::NAME,
            }
        })
    }

    fn track_brackets(&mut self, mut terminal: Terminal) -> Result<Terminal, Problem> {
        let was_tagged = self
            .tagged
            .is_some_and(|(depth, _)| depth == self.bracket_depth);
        self.tagged = match (terminal, self.tagged) {
            (Terminal::Record(_) | Terminal::Keyword(Keyword::Enum), None) => {
                Some((self.bracket_depth, false))
            }
            // Inside an attribute between the keyword and the tag.
            _ if !was_tagged => self.tagged,
            (
                Terminal::Keyword(Keyword::Attribute) | Terminal::Other(TokenKind::LeftParen),
                Some((_, false)),
            ) => self.tagged,
            (Terminal::NAME | Terminal::TypeName, Some((depth, false))) => Some((depth, true)),
            _ => None,
        };
        let Terminal::Other(kind) = terminal else {
            return Ok(terminal);
        };
        match kind {
            TokenKind::LeftBrace if was_tagged => {
                self.braces.push(None);
                terminal = Terminal::MembersBrace;
            }
            TokenKind::LeftBrace => self.braces.push(Some(self.enter_scope())),
            TokenKind::RightBrace => {
                if let Some(Some(scope)) = self.braces.pop() {
                    self.leave_scope(scope);
                }
            }
            _ => {}
        }
        match kind {
            TokenKind::LeftParen | TokenKind::LeftBracket | TokenKind::LeftBrace => {
                self.bracket_depth += 1
            }
            TokenKind::RightParen | TokenKind::RightBracket | TokenKind::RightBrace => {
                self.bracket_depth = self.bracket_depth.saturating_sub(1);
            }
            _ => {}
        }
        if self.bracket_depth > MAX_BRACKET_DEPTH {
            return Err(Problem::BracketsTooDeep);
        }
        Ok(terminal)
    }

    pub fn declare(&mut self, name: Symbol, is_type: bool) {
        let (old, new) = (
            self.meaning(name),
            if is_type {
                Terminal::TypeName
            } else {
                Terminal::NAME
            },
        );
        if old != new && matches!(old, Terminal::NAME | Terminal::TypeName) {
            self.hidden.push((name, old));
            self.meanings[name] = Some(new);
        }
    }

    /// Opens the scope of the latest `for`, and gives the mark that `leave_loop` closes it with.
    pub fn enter_loop(&mut self) -> usize {
        self.loops.push((self.for_depth, self.enter_scope()));
        self.loops.len() - 1
    }

    pub fn leave_loop(&mut self, mark: usize) {
        if let Some(&(_, scope)) = self.loops.get(mark) {
            self.loops.truncate(mark);
            self.leave_scope(scope);
        }
    }

    /// Opens a scope, and gives the mark that `leave_scope` closes it with.
    fn enter_scope(&self) -> usize {
        self.hidden.len()
    }

    fn leave_scope(&mut self, scope: usize) {
        while self.hidden.len() > scope {
            let (name, meaning) = self.hidden.pop().expect("longer than the scope");
            self.meanings[name] = Some(meaning);
        }
        // The `{` after a `for` statement has been handed over before that statement ends.
        if let Some(Some(inner)) = self.braces.last_mut() {
            *inner = scope.min(*inner);
        }
    }
}
