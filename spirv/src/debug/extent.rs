//! Widens a place to the text that it stands for, which findings underline and `why` quotes.
//!
//! A module gives only where an operation's name or operator starts. The rest is read off the line,
//! as far as its brackets and operators show it. No verdict depends on this.

use std::ops::Range;

use clstep_ir::{Sources, Span};

/// Of a longer line, which a generator made, only the place itself is marked.
const LONGEST_LINE: usize = 1000;

/// Binary operators, from those that bind least.
const LEVELS: [&[&str]; 11] = [
    &[
        "=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=",
    ],
    &["?", ":"],
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!=", "<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];
const JOINS: [&str; 3] = [".", "->", "::"];

/// The tokens of one line, without its comment.
pub struct Line<'a> {
    text: &'a str,
    start: Span,
    tokens: Vec<Range<usize>>,
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

impl<'a> Line<'a> {
    /// `None` if there is no text.
    pub fn around(sources: &'a Sources, place: Span) -> Option<Line<'a>> {
        let file = &sources[place.file];
        let index = file.line_index(place.start);
        let start = Span::empty(place.file, *file.line_starts().get(index)?);
        let next = file.line_starts().get(index + 1);
        if next.map_or(file.text.len(), |&it| it as usize) - start.start as usize > LONGEST_LINE {
            return None;
        }
        let (text, mut tokens, mut at) = (file.line_text(index), Vec::new(), 0);
        while let Some(first) = text[at..].chars().next() {
            let rest = &text[at..];
            let operators = LEVELS
                .iter()
                .copied()
                .flatten()
                .chain(&JOINS)
                .chain(&["++", "--"]);
            let length = match first {
                _ if rest.starts_with("//") => break,
                '"' => rest[1..].find('"').map_or(rest.len(), |end| end + 2),
                _ if is_in_word(first) => rest.find(|it| !is_in_word(it)).unwrap_or(rest.len()),
                _ => (operators
                    .filter(|it| rest.starts_with(**it))
                    .map(|it| it.len())
                    .max())
                .unwrap_or(first.len_utf8()),
            };
            tokens.extend((!first.is_whitespace()).then_some(at..at + length));
            at += length;
        }
        (!tokens.is_empty()).then_some(Line {
            text,
            start,
            tokens,
        })
    }

    /// Empty past either end.
    fn token(&self, index: usize) -> &'a str {
        self.tokens
            .get(index)
            .map_or("", |it| &self.text[it.clone()])
    }

    fn before(&self, index: usize) -> &'a str {
        self.token(index.wrapping_sub(1))
    }

    fn index_at(&self, place: Span) -> usize {
        let offset = (place.start - self.start.start) as usize;
        let index = self.tokens.partition_point(|it| it.end <= offset);
        index.min(self.tokens.len() - 1)
    }

    fn span(&self, first: usize, last: usize) -> Span {
        Span {
            start: self.start.start + self.tokens[first].start as u32,
            end: self.start.start + self.tokens[last.max(first)].end as u32,
            ..self.start
        }
    }

    pub fn token_at(&self, place: Span) -> &'a str {
        self.token(self.index_at(place))
    }

    pub fn whole(&self) -> Span {
        self.span(0, self.tokens.len() - 1)
    }

    pub fn last_token(&self) -> Span {
        self.span(self.tokens.len() - 1, 0)
    }

    pub fn occurrences(&self, word: &str) -> impl Iterator<Item = Span> {
        let found = (0..self.tokens.len()).filter(move |&it| self.token(it) == word);
        found.map(|it| self.span(it, it))
    }

    /// The condition of the line's `if`, `while`, `switch` or `for`.
    pub fn condition(&self) -> Option<Span> {
        let is_keyword = |&it: &usize| matches!(self.token(it), "if" | "while" | "switch" | "for");
        let keyword = (0..self.tokens.len()).find(is_keyword)?;
        let close = self.partner(keyword + 1)?;
        let mut semicolons = (keyword..close).filter(|&it| self.token(it) == ";");
        let (before, after) = match self.token(keyword) {
            "for" => (semicolons.next()?, semicolons.next()?),
            _ => (keyword + 1, close),
        };
        (before + 1 < after).then(|| self.span(before + 1, after - 1))
    }

    /// The expression whose name or operator is at a place. Of an access, only the lvalue.
    pub fn expression(&self, place: Span, is_access: bool) -> Span {
        let at = self.index_at(place);
        let token = self.token(at);
        let follows_operand = self.ends_operand(at.wrapping_sub(1));
        let (first, last) = match self.level(at) {
            _ if token.starts_with(is_in_word) => {
                (self.operand_start(at), self.past_brackets(at, is_access))
            }
            _ if token == "(" => (
                at,
                self.past_brackets(self.partner(at).unwrap_or(at), is_access),
            ),
            Some(0) if is_access => (self.reach(at, 0, false), at - 1),
            Some(level) => (
                self.reach(at, level, false),
                self.reach(at, level + 1, true),
            ),
            None if !matches!(token, "*" | "&" | "-" | "!" | "~" | "++" | "--") => (at, at),
            None if follows_operand => (self.operand_start(at - 1), at - usize::from(is_access)),
            None => (at, self.reach(at, LEVELS.len(), true)),
        };
        self.span(first, last)
    }

    fn ends_operand(&self, index: usize) -> bool {
        let token = self.token(index);
        matches!(token, ")" | "]") || token.starts_with(is_in_word) && token != "return"
    }

    /// How tightly a token binds, if it is a binary operator here.
    fn level(&self, index: usize) -> Option<usize> {
        let level = LEVELS.iter().position(|it| it.contains(&self.token(index)));
        level.filter(|_| self.ends_operand(index.wrapping_sub(1)))
    }

    /// The bracket that matches one.
    fn partner(&self, bracket: usize) -> Option<usize> {
        let step = match self.token(bracket) {
            "(" | "[" => 1,
            ")" | "]" => -1,
            _ => return None,
        };
        let (mut index, mut depth) = (bracket, 0);
        loop {
            depth += match self.token(index) {
                "" => return None,
                "(" | "[" => 1,
                ")" | "]" => -1,
                _ => 0,
            };
            if depth == 0 {
                return Some(index);
            }
            index = index.wrapping_add_signed(step);
        }
    }

    /// The last token of the calls, subscripts and perhaps members that follow a name.
    fn past_brackets(&self, mut last: usize, has_members: bool) -> usize {
        loop {
            last = match self.token(last + 1) {
                "::" if self.ends_operand(last + 2) => last + 2,
                "." | "->" if has_members && self.ends_operand(last + 2) => last + 2,
                "(" | "[" if let Some(close) = self.partner(last + 1) => close,
                _ => return last,
            };
        }
    }

    /// The first token of the names, members and subscripts that end with a token.
    fn operand_start(&self, mut first: usize) -> usize {
        loop {
            first = match self.token(first) {
                ")" | "]" if let Some(open) = self.partner(first) => open,
                "(" | "[" if self.ends_operand(first.wrapping_sub(1)) => first - 1,
                _ if JOINS.contains(&self.before(first)) && first >= 2 => first - 2,
                _ => return first,
            };
        }
    }

    /// The furthest token on one side of an operator, before one that binds less than `level`.
    fn reach(&self, operator: usize, level: usize, is_forwards: bool) -> usize {
        let (step, opening) = match is_forwards {
            true => (1, ["(", "["]),
            false => (-1, [")", "]"]),
        };
        let mut furthest = operator;
        loop {
            let next = furthest.wrapping_add_signed(step);
            let token = self.token(next);
            let is_head = |open| matches!(self.before(open), "if" | "for" | "while");
            furthest = match self.partner(next) {
                Some(other) if opening.contains(&token) && !is_head(other) => other,
                _ if matches!(token, "" | "(" | ")" | "[" | "]" | "{" | "}" | "," | ";") => break,
                _ if matches!(token, "return" | "else") => break,
                _ if self.level(next).is_some_and(|it| it < level.max(1)) => break,
                _ => next,
            };
        }
        furthest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The place is marked with `@`.
    fn widened(marked: &str, is_access: bool) -> String {
        let mut sources = Sources::default();
        let file = sources.add("k.cpp", marked.replace('@', ""));
        let place = Span::empty(file, marked.find('@').unwrap() as u32);
        let line = Line::around(&sources, place).unwrap();
        sources.text(line.expression(place, is_access)).into()
    }

    #[test]
    fn accesses_are_their_lvalues() {
        for (marked, wanted) in [
            ("float next = @in[i + 1]; // read", "in[i + 1]"),
            ("if (i < n) out[i][j].x @+= 2;", "out[i][j].x"),
            ("sum += list[k]->@items[3] * 2;", "list[k]->items[3]"),
            ("return @*(p + 1) - 2;", "*(p + 1)"),
            ("return @cell.weights[k];", "cell.weights[k]"),
            ("counts[bin]@++;", "counts[bin]"),
            ("@=", "="),
        ] {
            assert_eq!(widened(marked, true), wanted);
        }
    }

    #[test]
    fn operators_take_their_operands() {
        for (marked, wanted) in [
            ("if (ok && a[i] * 2 @< -n || done) {", "a[i] * 2 < -n"),
            ("x = 1 + total @/ f(a, b) - 2;", "total / f(a, b)"),
            ("y = @sycl::sqrt(x) + 1;", "sycl::sqrt(x)"),
        ] {
            assert_eq!(widened(marked, false), wanted);
        }
    }
}
