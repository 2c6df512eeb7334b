//! `#pragma` and `_Pragma`.

use super::Preprocessor;
use super::error::Problem;
use crate::lexer::{Lexer, Token, TokenKind};
use crate::literal;

impl Preprocessor<'_> {
    /// Carries out `_Pragma("…")`, whose first token has been read.
    pub(super) fn pragma_operator(&mut self, operator: Token) {
        let mut text = String::new();
        for kind in [
            TokenKind::LeftParen,
            TokenKind::String,
            TokenKind::RightParen,
        ] {
            let token = self.next_expanded();
            if token.kind != kind {
                return self.stop(operator.loc, Problem::Expected("(\"…\") after _Pragma"));
            } else if kind == TokenKind::String {
                let quoted = literal::quoted_text(self.spelling(&token));
                text = quoted.replace("\\\"", "\"").replace("\\\\", "\\");
            }
        }
        self.spend(text.len(), operator.loc);
        let tokens = Lexer::tokens_at(&text, operator.loc, &mut self.cx.names);
        self.pragma(&tokens);
    }

    /// Carries out a pragma. Those that a compiler acts on are also kept for a real device's.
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
                if tokens[2].kind == TokenKind::String =>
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
                    self.cx.macros.set(name, definition);
                }
                return;
            }
            ["OPENCL", "EXTENSION", name, ":", "enable"]
                if !self.cx.macros.predefined.can_enable(name) =>
            {
                self.warn(tokens[2].loc, Problem::UnknownExtension(name.to_owned()));
            }
            ["OPENCL", "FP_CONTRACT", switch @ ("ON" | "OFF" | "DEFAULT")] => {
                let change = (self.output.tokens.len(), switch != "OFF");
                self.output.contractions.push(change);
            }
            ["pack", ..] => {
                let arguments = self.expand_line(&tokens[1..], tokens[0].loc);
                text = format!("pack{}", self.spell(&arguments));
                if self.pack(&arguments).is_none() {
                    let form =
                        "`([push|pop][, NAME][, N])` after `#pragma pack`, with an N of up to 16";
                    self.warn(tokens[0].loc, Problem::Expected(form));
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
        let text = self.spell(arguments);
        let (inside, _) = text.trim().strip_prefix('(')?.split_once(')')?;
        let mut words: Vec<_> = inside.split(',').map(str::trim).collect();
        let number =
            words.pop_if(|word| !word.starts_with(|c: char| c.is_alphabetic() || c == '_'));
        let number = match number.map(|word| word.trim_start_matches("0x")) {
            None => None,
            Some("" | "0") => Some(None),
            Some(word @ ("1" | "2" | "4" | "8" | "16")) => Some(word.parse().ok()),
            Some(_) => return None,
        };
        let mut packing = self.cx.packings.last().and_then(|&(_, packing)| packing);
        let (pushed, label) = (
            &mut self.pushed_packings,
            words.get(1).map(|it| it.to_string()),
        );
        match words[..] {
            [] => {}
            ["push"] | ["push", _] => pushed.push((label, packing)),
            ["pop"] | ["pop", _] => {
                let at = pushed
                    .iter()
                    .rposition(|(own, _)| label.is_none() || *own == label)?;
                packing = pushed.split_off(at)[0].1;
            }
            _ => return None,
        }
        let packing = number.unwrap_or(packing);
        self.cx.packings.push((self.output.tokens.len(), packing));
        Some(())
    }
}
