//! The expressions of `#if` and `#elif`, computed in 64 bits.

use super::Preprocessor;
use super::error::Problem;
use crate::lexer::{Token, TokenKind};
use crate::limits::MAX_MACRO_NESTING;
use crate::literal::{self, Number};
use crate::location::Loc;

type Result<T> = std::result::Result<T, (Loc, Problem)>;

#[derive(Clone, Copy)]
struct Value {
    bits: u64,
    is_unsigned: bool,
}

impl Value {
    fn signed(value: impl Into<i64>) -> Value {
        Value {
            bits: value.into() as u64,
            is_unsigned: false,
        }
    }

    fn is_true(self) -> bool {
        self.bits != 0
    }
}

impl Preprocessor<'_> {
    /// The truth of a condition. One with an error is false.
    pub(super) fn condition(&mut self, tokens: &[Token], directive: Loc) -> bool {
        self.isolate(tokens, tokens.last().map_or(directive, |last| last.loc));
        let mut evaluator = Evaluator {
            next: self.next_expanded(),
            preprocessor: self,
            depth: 0,
        };
        let result = evaluator.whole();
        while evaluator.next.kind != TokenKind::End {
            evaluator.take_unexpanded();
        }
        result.unwrap_or_else(|(loc, problem)| {
            self.error(loc, problem);
            false
        })
    }
}

/// Expands macros only as it reads, since the operand of `defined` must stay as it is. Where
/// `is_live` is false, the value will not be used, and division by zero is no error.
struct Evaluator<'p, 'a> {
    preprocessor: &'p mut Preprocessor<'a>,
    next: Token,
    depth: usize,
}

impl Evaluator<'_, '_> {
    fn take(&mut self) -> Token {
        std::mem::replace(&mut self.next, self.preprocessor.next_expanded())
    }

    /// Like `take`, but leaves the token after it unexpanded.
    fn take_unexpanded(&mut self) -> Token {
        std::mem::replace(&mut self.next, self.preprocessor.next_unexpanded())
    }

    fn expect(&mut self, kind: TokenKind, description: &'static str) -> Result<Token> {
        if self.next.kind != kind {
            return Err((self.next.loc, Problem::Expected(description)));
        }
        Ok(self.take())
    }

    fn unexpected(&self) -> (Loc, Problem) {
        let problem = match self.next.kind {
            TokenKind::End => Problem::Expected("a value at the end of the condition"),
            _ => Problem::UnexpectedInCondition(self.preprocessor.spelling(&self.next).to_owned()),
        };
        (self.next.loc, problem)
    }

    fn whole(&mut self) -> Result<bool> {
        let value = self.expression(0, true)?;
        if self.next.kind != TokenKind::End {
            return Err(self.unexpected());
        }
        Ok(value.is_true())
    }

    /// An expression whose operators all bind more tightly than `floor`.
    fn expression(&mut self, floor: u8, is_live: bool) -> Result<Value> {
        if self.depth == MAX_MACRO_NESTING {
            return Err((
                self.next.loc,
                Problem::NestedTooDeep("the terms of the condition"),
            ));
        }
        self.depth += 1;
        let mut left = self.operand(is_live)?;
        while precedence(self.next.kind) > floor {
            let operator = self.take();
            left = if operator.kind == TokenKind::Question {
                self.choice(left.is_true(), is_live)?
            } else {
                let is_decided = operator.kind
                    == if left.is_true() {
                        TokenKind::Or
                    } else {
                        TokenKind::And
                    };
                let right = self.expression(precedence(operator.kind), is_live && !is_decided)?;
                match binary(operator.kind, left, right) {
                    None if is_live => return Err((operator.loc, Problem::DivisionByZero)),
                    value => value.unwrap_or(left),
                }
            };
        }
        self.depth -= 1;
        Ok(left)
    }

    /// What follows a `?`.
    fn choice(&mut self, condition: bool, is_live: bool) -> Result<Value> {
        let then = self.expression(0, is_live && condition)?;
        self.expect(TokenKind::Colon, "':' in the condition")?;
        let otherwise = self.expression(precedence(TokenKind::Comma), is_live && !condition)?;
        Ok(Value {
            bits: if condition { then.bits } else { otherwise.bits },
            is_unsigned: then.is_unsigned || otherwise.is_unsigned,
        })
    }

    fn operand(&mut self, is_live: bool) -> Result<Value> {
        let token = self.next;
        let spelling = self.preprocessor.spelling(&token);
        let invalid = |error: literal::LiteralError| (token.loc, error.into());
        let value = match token.kind {
            TokenKind::Plus | TokenKind::Minus | TokenKind::Tilde | TokenKind::Bang => {
                self.take();
                let value = self.expression(u8::MAX, is_live)?;
                return Ok(match token.kind {
                    TokenKind::Minus => Value {
                        bits: value.bits.wrapping_neg(),
                        ..value
                    },
                    TokenKind::Tilde => Value {
                        bits: !value.bits,
                        ..value
                    },
                    TokenKind::Bang => Value::signed(!value.is_true()),
                    _ => value,
                });
            }
            TokenKind::LeftParen => {
                self.take();
                let value = self.expression(0, is_live)?;
                self.expect(TokenKind::RightParen, "')' in the condition")?;
                return Ok(value);
            }
            TokenKind::Number => match literal::number(spelling).map_err(invalid)? {
                Number::Integer(bits, _) => Value {
                    bits,
                    is_unsigned: spelling.contains(['u', 'U']) || bits > i64::MAX as u64,
                },
                Number::Float(..) => return Err((token.loc, Problem::FloatInCondition)),
            },
            TokenKind::Character => Value::signed(literal::character(spelling).map_err(invalid)?),
            TokenKind::Identifier => match spelling {
                "defined" => return self.defined().map(Value::signed),
                "__has_include" => return self.has_include().map(Value::signed),
                "true" => Value::signed(1),
                "false" => Value::signed(0),
                _ => {
                    self.is_defined(token);
                    Value::signed(0)
                }
            },
            _ => return Err(self.unexpected()),
        };
        self.take();
        Ok(value)
    }

    fn is_defined(&mut self, name: Token) -> bool {
        let cx = &mut *self.preprocessor.cx;
        cx.macros.test(name.spelling, &mut cx.names).is_some()
    }

    fn defined(&mut self) -> Result<bool> {
        self.take_unexpanded();
        let has_parens = self.next.kind == TokenKind::LeftParen;
        if has_parens {
            self.take_unexpanded();
        }
        let name = self.expect(TokenKind::Identifier, "the name of a macro after 'defined'")?;
        if has_parens {
            self.expect(TokenKind::RightParen, "')' after the macro's name")?;
        }
        Ok(self.is_defined(name))
    }

    fn has_include(&mut self) -> Result<bool> {
        let operator = self.take();
        self.expect(TokenKind::LeftParen, "'(' after __has_include")?;
        let mut tokens = Vec::new();
        while !matches!(self.next.kind, TokenKind::RightParen | TokenKind::End) {
            tokens.push(self.take_unexpanded());
        }
        self.expect(TokenKind::RightParen, "')' after the file's name")?;
        match self.preprocessor.header_name(&tokens) {
            // Loading the file records it, so that a build with no disk gets the same answer.
            Some((name, [])) => Ok(self.preprocessor.load(&name).is_ok()),
            _ => Err((
                operator.loc,
                Problem::Expected("\"FILE\" or <FILE> in __has_include"),
            )),
        }
    }
}

/// Zero for what is no binary operator.
fn precedence(kind: TokenKind) -> u8 {
    match kind {
        TokenKind::Comma => 1,
        TokenKind::Question => 2,
        TokenKind::Or => 3,
        TokenKind::And => 4,
        TokenKind::Bar => 5,
        TokenKind::Caret => 6,
        TokenKind::Ampersand => 7,
        TokenKind::Equal | TokenKind::NotEqual => 8,
        TokenKind::Less | TokenKind::Greater | TokenKind::LessEqual | TokenKind::GreaterEqual => 9,
        TokenKind::ShiftLeft | TokenKind::ShiftRight => 10,
        TokenKind::Plus | TokenKind::Minus => 11,
        TokenKind::Star | TokenKind::Slash | TokenKind::Percent => 12,
        _ => 0,
    }
}

/// `None` for a division by zero.
fn binary(operator: TokenKind, left: Value, right: Value) -> Option<Value> {
    let is_shift = matches!(operator, TokenKind::ShiftLeft | TokenKind::ShiftRight);
    let is_unsigned = left.is_unsigned || (right.is_unsigned && !is_shift);
    let [a, b] = [left.bits, right.bits].map(|bits| match is_unsigned {
        true => i128::from(bits),
        false => i128::from(bits as i64),
    });
    let truth = |value: bool| Some(Value::signed(value));
    let wide = match operator {
        TokenKind::Or => return truth(a != 0 || b != 0),
        TokenKind::And => return truth(a != 0 && b != 0),
        TokenKind::Equal => return truth(a == b),
        TokenKind::NotEqual => return truth(a != b),
        TokenKind::Less => return truth(a < b),
        TokenKind::Greater => return truth(a > b),
        TokenKind::LessEqual => return truth(a <= b),
        TokenKind::GreaterEqual => return truth(a >= b),
        TokenKind::Comma => return Some(right),
        TokenKind::Bar => a | b,
        TokenKind::Caret => a ^ b,
        TokenKind::Ampersand => a & b,
        TokenKind::ShiftLeft => a << right.bits.min(64),
        TokenKind::ShiftRight => a >> right.bits.min(64),
        TokenKind::Plus => a + b,
        TokenKind::Minus => a - b,
        TokenKind::Star => a.wrapping_mul(b),
        TokenKind::Slash => a.checked_div(b)?,
        TokenKind::Percent => a.checked_rem(b)?,
        _ => unreachable!("{operator:?} has no precedence"),
    };
    Some(Value {
        bits: wide as u64,
        is_unsigned,
    })
}
