//! `#pragma` and `_Pragma`.

use super::Preprocessor;
use super::error::Problem;
use crate::lexer::{Kind, Lexer, Token};
use crate::literal;

impl Preprocessor<'_> {
    /// Carries out `_Pragma("…")`, whose first token has been read.
    pub(super) fn pragma_operator(&mut self, operator: Token) {
        let mut text = String::new();
        for kind in [Kind::LeftParen, Kind::String, Kind::RightParen] {
            let token = self.next_expanded();
            if token.kind != kind {
                return self.stop(operator.loc, Problem::Expected("(\"…\") after _Pragma"));
            } else if kind == Kind::String {
                let quoted = literal::quoted_text(self.spelling(&token));
                text = quoted.replace("\\\"", "\"").replace("\\\\", "\\");
            }
        }
        self.spend(text.len(), operator.loc);
        let tokens = Lexer::tokens_at(&text, operator.loc, &mut self.cx.names);
        self.pragma(&tokens);
    }

    /// Those for the compiler are kept for a real device's. Here, only `pack` changes anything.
    pub(super) fn pragma(&mut self, tokens: &[Token]) {
        let words: Vec<_> = tokens.iter().map(|token| self.spelling(token)).collect();
        let mut text = self.spell(tokens);
        match words[..] {
            ["once"] => {
                let file = self.file().lexer.file();
                self.once.insert(file);
                return;
            }
            [action @ ("push_macro" | "pop_macro"), "(", name, ")"]
                if tokens[2].kind == Kind::String =>
            {
                let (is_push, name) = (
                    action == "push_macro",
                    literal::quoted_text(name).to_owned(),
                );
                let name = self.cx.names.intern(&name);
                let saved = self.pushed.entry(name).or_default();
                if is_push {
                    saved.push(self.cx.macros.lookup(name, &mut self.cx.names));
                } else if let Some(definition) = saved.pop() {
                    self.cx.macros.set(name, definition, tokens[0].loc.span);
                }
                return;
            }
            ["OPENCL", "EXTENSION", name, ":", "enable"]
                if !self.cx.macros.predefined.can_enable(name) =>
            {
                self.warn(tokens[2].loc, Problem::UnknownExtension(name.to_owned()));
            }
            ["pack", ..] => {
                let arguments = self.expand_line(&tokens[1..], tokens[0].loc);
                text = format!("pack{}", self.spell(&arguments));
                if self.pack(&arguments).is_none() {
                    let forms = "`()`, `(N)`, `(push)`, `(push, N)` or `(pop)` after `#pragma pack`, where N is 1, 2, 4, 8 or 16";
                    self.stop(tokens[0].loc, Problem::Expected(forms));
                }
            }
            ["unroll", ..] => {
                let count = self.expand_line(&tokens[1..], tokens[0].loc);
                text = format!("unroll {}", self.spell(&count));
            }
            _ => {}
        }
        self.output.pragmas.push((self.output.tokens.len(), text));
    }

    /// Sets the greatest alignment of the members of later structs.
    fn pack(&mut self, arguments: &[Token]) -> Option<()> {
        let words: Vec<_> = arguments.iter().map(|token| self.spelling(token)).collect();
        let number = |text: &str| text.parse().ok().filter(|n| [1, 2, 4, 8, 16].contains(n));
        let present = self.cx.packings.last().and_then(|&(_, packing)| packing);
        let packing = match words[..] {
            ["(", ")"] => None,
            ["(", "pop", ")"] => self.pushed_packings.pop().unwrap_or(present),
            ["(", "push", ")"] => {
                self.pushed_packings.push(present);
                present
            }
            ["(", "push", ",", text, ")"] => {
                let packing = number(text)?;
                self.pushed_packings.push(present);
                Some(packing)
            }
            ["(", text, ")"] => Some(number(text)?),
            _ => return None,
        };
        self.cx.packings.push((self.output.tokens.len(), packing));
        Some(())
    }
}
