//! Text to preprocessing tokens: translation phases 1 to 3 of C99.

use std::sync::Arc;

use clstep_ir::{FileId, Span};
use logos::Logos;

use crate::location::Loc;
use crate::names::{Names, Symbol};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum TokenKind {
    #[regex(r"[A-Za-z_$\u{AA}\u{B5}\u{BA}\u{C0}-\u{D6}\u{D8}-\u{F6}\u{F8}-\u{1FFF}\u{3040}-\u{D7FF}]", identifier)]
    Identifier,
    #[regex(r"\.?[0-9]([eEpP][+-]|[0-9A-Za-z_.])*")]
    Number,
    #[regex(r"L?'([^'\\\r\n]|\\[^\r\n])*'")]
    Character,
    #[regex(r#"L?"([^"\\\r\n]|\\[^\r\n])*""#)]
    String,

    #[token("(")] LeftParen,
    #[token(")")] RightParen,
    #[token("[")] #[token("<:")] LeftBracket,
    #[token("]")] #[token(":>")] RightBracket,
    #[token("{")] #[token("<%")] LeftBrace,
    #[token("}")] #[token("%>")] RightBrace,
    #[token("#")] #[token("%:")] Hash,
    #[token("##")] #[token("%:%:")] HashHash,
    #[token(".")] Dot,
    #[token("...")] Ellipsis,
    #[token("->")] Arrow,
    #[token(",")] Comma,
    #[token(";")] Semicolon,
    #[token(":")] Colon,
    #[token("?")] Question,
    #[token("++")] Increment,
    #[token("--")] Decrement,
    #[token("~")] Tilde,
    #[token("!")] Bang,
    #[token("*")] Star,
    #[token("/")] Slash,
    #[token("%")] Percent,
    #[token("+")] Plus,
    #[token("-")] Minus,
    #[token("<<")] ShiftLeft,
    #[token(">>")] ShiftRight,
    #[token("<")] Less,
    #[token(">")] Greater,
    #[token("<=")] LessEqual,
    #[token(">=")] GreaterEqual,
    #[token("==")] Equal,
    #[token("!=")] NotEqual,
    #[token("&")] Ampersand,
    #[token("^")] Caret,
    #[token("|")] Bar,
    #[token("&&")] And,
    #[token("||")] Or,
    #[token("=")] Assign,
    #[token("*=")] StarAssign,
    #[token("/=")] SlashAssign,
    #[token("%=")] PercentAssign,
    #[token("+=")] PlusAssign,
    #[token("-=")] MinusAssign,
    #[token("<<=")] ShiftLeftAssign,
    #[token(">>=")] ShiftRightAssign,
    #[token("&=")] AmpersandAssign,
    #[token("^=")] CaretAssign,
    #[token("|=")] BarAssign,

    /// NUL, Ctrl-Z and byte-order marks are left behind by editors and by joining files.
    #[regex(r"[ \t\x0B\x0C\x00\x1A\u{A0}\u{FEFF}]+")]
    #[token("//", line_comment)]
    #[token("/*", block_comment)]
    Space,
    #[regex(r"[\r\n]")]
    Newline,

    /// A character that starts no token. It is an error only if it reaches the parser.
    Stray,
    /// The end of a file, or of a list of tokens that is expanded on its own.
    End,
    /// Follows the tokens of an expansion; its symbol is the macro's name.
    MacroEnd,
}

fn identifier(lexer: &mut logos::Lexer<TokenKind>) {
    let rest = lexer.remainder();
    let ends = |c: char| !(c.is_alphanumeric() || c == '_' || c == '$');
    lexer.bump(rest.find(ends).unwrap_or(rest.len()));
}

fn line_comment(lexer: &mut logos::Lexer<TokenKind>) {
    let rest = lexer.remainder();
    lexer.bump(rest.find(['\r', '\n']).unwrap_or(rest.len()));
}

/// Fails, having taken the rest of the text, where the comment never ends.
fn block_comment(lexer: &mut logos::Lexer<TokenKind>) -> bool {
    let rest = lexer.remainder();
    let end = rest.find("*/");
    lexer.bump(end.map_or(rest.len(), |end| end + 2));
    end.is_some()
}

/// The kind and length of the token at the start of `text`.
pub fn first_token(text: &str) -> (TokenKind, usize) {
    let mut lexer = TokenKind::lexer(text);
    match lexer.next() {
        None => (TokenKind::End, 0),
        Some(Ok(kind)) => (kind, lexer.span().end),
        // A lone quote takes the rest of its line, where it is harmless in `#error` and `#if 0`.
        Some(Err(())) => (TokenKind::Stray, text.ceil_char_boundary(lexer.span().end)),
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub spelling: Symbol,
    pub loc: Loc,
    pub follows_space: bool,
    pub starts_line: bool,
    /// It is "painted blue": a macro's name that was met inside that macro's own expansion, and so
    /// never expands again.
    pub is_painted: bool,
}

impl Token {
    pub fn new(kind: TokenKind, spelling: Symbol, loc: Loc) -> Token {
        Token {
            kind,
            spelling,
            loc,
            follows_space: false,
            starts_line: false,
            is_painted: false,
        }
    }

    pub fn starts_directive(&self) -> bool {
        self.starts_line && self.kind == TokenKind::Hash
    }
}

/// A text with its trigraphs replaced and its continued lines joined.
#[derive(Debug)]
struct Spliced {
    text: String,
    /// Pairs of an offset in `text` and the number of bytes that were removed before it.
    shifts: Vec<(u32, u32)>,
}

impl Spliced {
    fn new(original: &str) -> Spliced {
        let mut text = String::with_capacity(original.len());
        let mut shifts = Vec::new();
        let mut rest = original;
        while let Some(at) = rest.bytes().position(|byte| byte == b'\\' || byte == b'?') {
            text += &rest[..at];
            let (character, after) = split_trigraph(&rest[at..]);
            // Like other compilers, forgive blanks between the backslash and the line's end.
            let line_end = after.trim_start_matches([' ', '\t']);
            let next_line = ["\r\n", "\n", "\r"]
                .iter()
                .find_map(|end| line_end.strip_prefix(end));
            match next_line {
                Some(next_line) if character == '\\' => rest = next_line,
                _ => {
                    text.push(character);
                    rest = after;
                }
            }
            let shift = original.len() - rest.len() - text.len();
            if shift as u32 != shifts.last().map_or(0, |&(_, shift)| shift) {
                shifts.push((text.len() as u32, shift as u32));
            }
        }
        text += rest;
        Spliced { text, shifts }
    }
}

/// Splits off the first character, which must be ASCII. A trigraph counts as the one that it stands
/// for.
fn split_trigraph(text: &str) -> (char, &str) {
    if let [b'?', b'?', third, ..] = text.as_bytes()
        && let Some(index) = b"=/'()!<>-".iter().position(|known| known == third)
    {
        return (b"#\\^[]|{}~"[index].into(), &text[3..]);
    }
    (text.as_bytes()[0].into(), &text[1..])
}

/// A position in a file's tokens. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Lexer {
    spliced: Arc<Spliced>,
    file: FileId,
    offset: usize,
    shifts_passed: usize,
    next: Token,
    /// The offset at which the line after the last finished one starts. It is valid while `next` is
    /// the first token of a line.
    next_line: u32,
}

impl Lexer {
    pub fn new(file: FileId, text: &str, names: &mut Names) -> Lexer {
        let mut lexer = Lexer {
            spliced: Arc::new(Spliced::new(text)),
            file,
            offset: 0,
            shifts_passed: 0,
            next: Token::new(TokenKind::End, Symbol::default(), Loc::default()),
            next_line: 0,
        };
        lexer.advance(names, |_, _| true);
        lexer.next.starts_line = true;
        lexer
    }

    /// All tokens of a text that lies in no file, at one place.
    pub fn tokens_at(text: &str, loc: Loc, names: &mut Names) -> Vec<Token> {
        let mut lexer = Lexer::new(loc.span.file, text, names);
        std::iter::repeat_with(|| lexer.take(names))
            .take_while(|token| token.kind != TokenKind::End)
            .map(|token| Token { loc, ..token })
            .collect()
    }

    pub fn file(&self) -> FileId {
        self.file
    }

    pub fn peek(&self) -> &Token {
        &self.next
    }

    pub fn take(&mut self, names: &mut Names) -> Token {
        let token = self.next;
        self.advance(names, |_, _| true);
        token
    }

    pub fn take_in_line(&mut self, names: &mut Names) -> Option<Token> {
        (!self.next.starts_line).then(|| self.take(names))
    }

    /// The offset of the line after the one that has just been read to its end.
    pub fn next_line(&self) -> u32 {
        self.next_line
    }

    pub fn skip_to_directive(&mut self, names: &mut Names) {
        if !self.next.starts_directive() {
            self.advance(names, |kind, starts_line| {
                starts_line && kind == TokenKind::Hash
            });
        }
    }

    /// Moves to the next token that is wanted, by its kind and whether it starts a line.
    fn advance(&mut self, names: &mut Names, is_wanted: impl Fn(TokenKind, bool) -> bool) {
        let (mut follows_space, mut starts_line) = (false, false);
        loop {
            let start = self.offset;
            let (kind, length) = first_token(&self.spliced.text[start..]);
            self.offset += length;
            match kind {
                TokenKind::Space => follows_space = true,
                TokenKind::Newline => {
                    if !starts_line {
                        let is_crlf = self.spliced.text[start..].starts_with("\r\n");
                        self.next_line = self.original_offset(start) + 1 + u32::from(is_crlf);
                    }
                    (follows_space, starts_line) = (true, true);
                }
                _ if kind == TokenKind::End || is_wanted(kind, starts_line) => {
                    let span = Span {
                        file: self.file,
                        start: self.original_offset(start),
                        end: self.original_offset(start + length.max(1) - 1)
                            + u32::from(length > 0),
                    };
                    let spelling = names.intern(&self.spliced.text[start..self.offset]);
                    self.next = Token {
                        follows_space,
                        starts_line: starts_line || kind == TokenKind::End,
                        ..Token::new(kind, spelling, span.into())
                    };
                    return;
                }
                _ => starts_line = false,
            }
        }
    }

    /// Offsets must be asked for in rising order.
    fn original_offset(&mut self, offset: usize) -> u32 {
        let (shifts, offset) = (&self.spliced.shifts, offset as u32);
        while shifts
            .get(self.shifts_passed)
            .is_some_and(|&(from, _)| from <= offset)
        {
            self.shifts_passed += 1;
        }
        offset
            + shifts[..self.shifts_passed]
                .last()
                .map_or(0, |&(_, shift)| shift)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spellings(text: &str) -> Vec<String> {
        let mut names = Names::default();
        let tokens = Lexer::tokens_at(text, Loc::default(), &mut names);
        tokens
            .iter()
            .map(|token| names[token.spelling].to_owned())
            .collect()
    }

    #[test]
    fn the_longest_token_wins() {
        assert_eq!(
            spellings("a+++b<<=c..d"),
            ["a", "++", "+", "b", "<<=", "c", ".", ".", "d"]
        );
        assert_eq!(
            spellings("1e+3f 0xe+1 .5.x v.s0"),
            ["1e+3f", "0xe+1", ".5.x", "v", ".", "s0"]
        );
        assert_eq!(spellings("Lx L'a' größe"), ["Lx", "L'a'", "größe"]);
    }

    #[test]
    fn comments_end_where_they_should() {
        assert_eq!(
            spellings("a/*/ */b// c \\\r\n d\re \"//\""),
            ["a", "b", "e", "\"//\""]
        );
    }

    #[test]
    fn spliced_tokens_keep_their_place() {
        let text = "a ??( lo\\ \r\nng b";
        let mut names = Names::default();
        let mut lexer = Lexer::new(FileId::default(), text, &mut names);
        let tokens = [(); 4].map(|()| lexer.take(&mut names));
        assert_eq!(
            tokens.map(|token| &names[token.spelling]),
            ["a", "[", "long", "b"]
        );
        assert_eq!(tokens.map(|token| token.loc.span.start), [0, 2, 6, 15]);
        assert_eq!(tokens[2].loc.span.end, 14);
    }

    #[test]
    fn a_lone_quote_stays_in_its_line() {
        assert_eq!(spellings("don't do\nit"), ["don", "'t do", "it"]);
    }
}
