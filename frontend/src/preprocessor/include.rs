//! `#include`.

use super::Preprocessor;
use super::error::Problem;
use crate::includes::Found;
use crate::lexer::{Lexer, Token, TokenKind};
use crate::limits::{MAX_INCLUDE_DEPTH, MAX_SOURCE_BYTES};
use crate::literal;
use crate::location::Loc;

/// Each search for a file counts as this many bytes against the limit on source text, so that
/// endless failing searches stop too.
const BYTES_PER_SEARCH: usize = 256;

impl Preprocessor<'_> {
    pub(super) fn include(&mut self, operands: &[Token], directive: Loc) {
        let loc = operands
            .iter()
            .map(|token| token.loc)
            .reduce(Loc::to)
            .unwrap_or(directive);
        let operands = match operands.first().map(|token| token.kind) {
            Some(TokenKind::Less) => operands.to_vec(),
            _ => self.expand_line(operands, loc),
        };
        let Some((name, rest)) = self.header_name(&operands) else {
            return self.stop(loc, Problem::Expected("\"FILE\" or <FILE> after #include"));
        };
        self.expect_nothing(rest);
        if self.files.len() > MAX_INCLUDE_DEPTH {
            return self.stop(loc, Problem::IncludeTooDeep);
        }
        match self.load(&name) {
            Ok(lexer) if self.once.contains(&lexer.file()) => {}
            Ok(lexer) => self.open(lexer),
            Err(problem) => self.stop(loc, problem),
        }
    }

    /// Splits `"name"` or `<name>` from the front of some tokens.
    pub(super) fn header_name<'t>(&self, tokens: &'t [Token]) -> Option<(String, &'t [Token])> {
        let (first, rest) = tokens.split_first()?;
        match first.kind {
            TokenKind::String => {
                Some((literal::quoted_text(self.spelling(first)).to_owned(), rest))
            }
            TokenKind::Less => {
                let end = rest
                    .iter()
                    .position(|token| token.kind == TokenKind::Greater)?;
                Some((self.spell(&rest[..end]), &rest[end + 1..]))
            }
            _ => None,
        }
    }

    /// The start of the file that the current one includes as `name`.
    pub(super) fn load(&mut self, name: &str) -> Result<Lexer, Problem> {
        self.source_bytes += BYTES_PER_SEARCH;
        if self.source_bytes > MAX_SOURCE_BYTES {
            return Err(Problem::SourceTooLarge);
        }
        let includer = self.file().lexer.file();
        let includer = &self.cx.sources[includer].name;
        let found = self
            .includes
            .find(name, includer, &self.cx.options.include_dirs);
        let found = found.ok_or_else(|| Problem::NotFound(name.to_owned()))?;
        if let Some(lexer) = self.known_files.get(&found) {
            return Ok(lexer.clone());
        }
        let (Found::Header(path) | Found::File(path)) = &found;
        let text = self.includes.read(&found, name, &mut self.output.includes);
        let text = text.map_err(|error| Problem::Unreadable(path.clone(), error))?;
        let lexer = self.add_file(path, &text);
        // A file can be reached by many paths, so it is recognised by its text.
        if self
            .once
            .iter()
            .any(|&file| *self.cx.sources[file].text == text)
        {
            self.once.insert(lexer.file());
        }
        self.known_files.insert(found, lexer.clone());
        Ok(lexer)
    }
}
