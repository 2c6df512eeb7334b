//! Finds the statements of a function in its text, and what each of them does.

use std::collections::BTreeMap;

use clstep_ir::{Function, Module, Op, Span, Ty, TypeId};

use super::written::Written;
use crate::lexer::TokenKind::{Assign, Comma, Semicolon};

/// What a statement does.
#[derive(Default)]
pub(super) struct Effects {
    /// Each lvalue that it stores to, with its type and its count of lanes.
    pub stores: BTreeMap<Span, (Ty, usize)>,
    /// The variables that it declares with an initialiser.
    pub declared: Vec<(String, TypeId)>,
    pub is_barrier: bool,
    /// Its atomics, prints and calls of the user's functions.
    calls: Vec<Span>,
}

impl Effects {
    /// Whether evaluating one of its lvalues a second time changes nothing.
    pub fn is_repeatable(&self, lvalue: Span) -> bool {
        let other_stores = self.stores.keys().filter(|&&store| store != lvalue);
        !other_stores
            .chain(&self.calls)
            .any(|&span| contains(lvalue, span))
    }
}

pub(super) struct Statements {
    /// The statements, conditions and steps of loops that have text of their own.
    pub found: BTreeMap<Span, Effects>,
    /// False if others lie in macros or in other files.
    pub is_complete: bool,
}

impl Statements {
    pub fn of(module: &Module, function: &Function, written: &Written) -> Statements {
        let mut statements = Statements::find(function, written);
        for inst in function.insts() {
            let Some((_, effects)) = statements.around(inst.span) else {
                continue;
            };
            match inst.op {
                Op::Store(_) => {
                    let ty = function.values[inst.args[1]];
                    let (_, lanes) = effects.stores.entry(inst.span).or_insert((ty, 0));
                    *lanes += inst.args.len() - 1;
                }
                Op::Barrier(_) => effects.is_barrier = true,
                Op::Call(callee) if module.functions[callee].is_builtin => {}
                Op::Call(_) | Op::Atomic(_) | Op::Print(_) => effects.calls.push(inst.span),
                _ => {}
            }
        }
        for variable in module.variables.values().filter(|it| !it.name.is_empty()) {
            let Some((statement, effects)) = statements.around(variable.span) else {
                continue;
            };
            let rest = Span {
                start: variable.span.end,
                ..statement
            };
            let mut kinds = written.within(rest).iter().map(|token| token.kind);
            if kinds.find(|kind| matches!(kind, Assign | Comma | Semicolon)) == Some(Assign) {
                effects.declared.push((variable.name.clone(), variable.ty));
            }
            effects.stores.clear();
        }
        statements
    }

    fn find(function: &Function, written: &Written) -> Statements {
        let marks = function
            .insts()
            .filter(|inst| matches!(inst.op, Op::Statement(_)));
        let mut spans: Vec<Span> = marks.map(|inst| inst.span).collect();
        let is_here = |span: Span| span.file == function.span.file;
        // The mark of a loop with no condition covers its whole body.
        let is_loop = |span: Span| is_here(span) && written.first_word(span) == "for";
        spans.retain(|&span| span != function.span && !is_loop(span));
        spans.sort();

        // Statements that share text come from one macro.
        let overlaps_next = |at: usize| {
            spans
                .get(at + 1)
                .is_some_and(|next| spans[at].end > next.start)
        };
        let is_alone = |at: usize| !overlaps_next(at) && (at == 0 || !overlaps_next(at - 1));
        let found: BTreeMap<Span, Effects> = (0..spans.len())
            .filter(|&at| is_here(spans[at]) && is_alone(at))
            .map(|at| (spans[at], Effects::default()))
            .collect();
        let is_complete = found.len() == spans.len();
        Statements { found, is_complete }
    }

    /// The statement that holds a span.
    fn around(&mut self, span: Span) -> Option<(Span, &mut Effects)> {
        let last_possible = Span {
            end: u32::MAX,
            ..span
        };
        let (&statement, effects) = self.found.range_mut(..=last_possible).next_back()?;
        contains(statement, span).then_some((statement, effects))
    }
}

fn contains(outer: Span, inner: Span) -> bool {
    outer.file == inner.file && outer.start <= inner.start && inner.end <= outer.end
}
