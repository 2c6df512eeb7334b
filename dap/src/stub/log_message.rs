//! A logpoint's message: text with expressions in braces.

#[derive(Debug, PartialEq, Eq)]
pub enum Part<'a> {
    Text(&'a str),
    Expression(&'a str),
}

/// `{{` and `}}` are braces. Within an expression, braces nest.
pub fn parse(mut rest: &str) -> Result<Vec<Part<'_>>, String> {
    let mut parts = Vec::new();
    while let Some(start) = rest.find(['{', '}']) {
        let (text, from_brace) = rest.split_at(start);
        let (part, length) = match from_brace.as_bytes() {
            [b'{', b'{', ..] | [b'}', b'}', ..] => (Part::Text(&from_brace[..1]), 2),
            [b'}', ..] => (Part::Text("}"), 1),
            _ => {
                let end = closing_brace(from_brace)
                    .ok_or("a `{` in the message is not closed; write `{{` for a brace")?;
                (Part::Expression(&from_brace[1..end]), end + 1)
            }
        };
        parts.extend([Part::Text(text), part]);
        rest = &from_brace[length..];
    }
    parts.push(Part::Text(rest));
    Ok(parts)
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 0;
    text.bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_nest_in_an_expression_and_are_doubled_outside() {
        let show = |part| match part {
            Part::Text(text) => text.to_string(),
            Part::Expression(text) => format!("<{text}>"),
        };
        let parts = parse("{{é {i}}} {(S){1, 2}.a}").unwrap();
        let shown: String = parts.into_iter().map(show).collect();
        assert_eq!(shown, "{é <i>} <(S){1, 2}.a>");
        assert!(parse("i = {i").is_err());
    }
}
