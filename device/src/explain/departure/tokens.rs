//! Splits a source as it is written, macros and all, far enough to match its brackets.

pub(super) struct Token<'a> {
    pub text: &'a str,
    pub at: usize,
    pub is_in_directive: bool,
}

pub(super) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub(super) fn leading_word(text: &str) -> &str {
    text.split(|c| !is_word(c)).next().unwrap_or_default()
}

/// Words, literals and single marks, without comments.
pub(super) fn tokens(text: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut at, mut is_in_directive) = (Vec::new(), 0, false);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let (length, is_token) = match first {
            '/' if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), false),
            '/' if rest.starts_with("/*") => (
                rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
                false,
            ),
            '\\' => (rest.find('\n').map_or(1, |end| end + 1), false),
            '"' | '\'' => {
                let mut is_escaped = true;
                let end = rest.find(|c| {
                    let was_escaped = std::mem::take(&mut is_escaped);
                    is_escaped = c == '\\' && !was_escaped;
                    c == '\n' || c == first && !was_escaped
                });
                (
                    end.map_or(rest.len(), |end| {
                        end + usize::from(rest[end..].starts_with(first))
                    }),
                    true,
                )
            }
            _ if is_word(first) => (leading_word(rest).len(), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        is_in_directive = first == '#' || is_in_directive && first != '\n';
        tokens.extend(is_token.then_some(Token {
            text: &rest[..length],
            at,
            is_in_directive,
        }));
        at += length;
    }
    tokens
}

/// Whether an expression has a comma outside all brackets.
pub(super) fn has_comma_operator(text: &str) -> bool {
    let mut depth = 0;
    tokens(text).iter().any(|token| {
        match token.text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            _ => {}
        }
        token.text == "," && depth == 0
    })
}
