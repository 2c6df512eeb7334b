//! Statements and their control flow.

use std::collections::BTreeMap;

use clstep_ir::{Block, Op, Scalar, Scope, Terminator};

use super::expressions::Rvalue;
use super::{Lowerer, Reported, Result};
use crate::ast::{DeclId, ExprId, Label, Name, Stmt, StmtId, StmtKind};
use crate::limits::MAX_RANGE;
use crate::location::Loc;
use crate::names::Symbol;

/// Where the jumps of a function lead.
#[derive(Debug, Default)]
pub(super) struct Jumps {
    breaks: Vec<Block>,
    continues: Vec<Block>,
    switches: Vec<Switch>,
    labels: BTreeMap<Symbol, NamedLabel>,
    /// The statement expressions that are open. No jump may enter one.
    enclosing: Vec<StmtId>,
}

#[derive(Debug)]
struct Switch {
    scalar: Scalar,
    cases: BTreeMap<u64, Block>,
    default: Option<Block>,
    enclosing: usize,
}

#[derive(Debug)]
struct NamedLabel {
    block: Block,
    /// Once it is defined, the statement expressions around it.
    enclosing: Option<Vec<StmtId>>,
    gotos: Vec<(Loc, Vec<StmtId>)>,
}

impl Lowerer<'_> {
    fn jumps(&mut self) -> &mut Jumps {
        &mut self
            .body
            .as_mut()
            .expect("statements stand in functions")
            .jumps
    }

    /// The statements of a block, in the current scope.
    pub(super) fn block_items(&mut self, block: StmtId) {
        if let StmtKind::Block(items) = &self.ast.stmts[block].kind {
            items.iter().for_each(|&item| self.statement(item));
        }
    }

    fn in_scope<T>(&mut self, loc: Loc, lower: impl FnOnce(&mut Self) -> T) -> T {
        let function = self
            .body
            .as_ref()
            .expect("statements stand in functions")
            .id;
        let scope = Scope {
            function,
            parent: self.scopes.current(),
            span: self.span(loc),
        };
        self.scopes.enter(self.linker.module.scopes.push(scope));
        let result = lower(self);
        self.scopes.leave();
        result
    }

    /// Marks a place where a debugger may stop, and prints the probes of its line.
    fn stop_point(&mut self, loc: Loc) {
        self.mark(loc);
        self.place_probes(loc);
    }

    fn mark(&mut self, loc: Loc) {
        self.at(loc);
        if let Some(scope) = self.scopes.current() {
            self.code.effect(Op::Statement(scope), &[]);
        }
    }

    fn statement(&mut self, id: StmtId) {
        // After an error the code is thrown away, and the next statement is checked all the same.
        if !self.diagnostics.is_full() {
            let _ = self.try_statement(id);
        }
    }

    fn try_statement(&mut self, id: StmtId) -> Result<()> {
        let Stmt { ref kind, loc } = self.ast.stmts[id];
        match *kind {
            StmtKind::Empty => {}
            StmtKind::Expr(expr) => {
                self.stop_point(loc);
                self.operand(expr)?;
            }
            StmtKind::Declaration(declaration) => {
                if self.has_initializer(declaration) {
                    self.mark(loc);
                }
                self.place_probes(loc);
                self.declaration(declaration);
            }
            StmtKind::Block(_) => self.in_scope(loc, |this| this.block_items(id)),
            StmtKind::If {
                condition,
                then,
                otherwise,
            } => self.if_statement(condition, then, otherwise),
            StmtKind::Switch { value, body } => self.switch(value, body)?,
            StmtKind::While { condition, body } => self.head_loop(Some(condition), None, body, loc),
            StmtKind::DoWhile { body, condition } => self.tail_loop(body, condition, loc),
            StmtKind::For {
                init,
                condition,
                step,
                body,
            } => self.in_scope(loc, |this| {
                this.loop_start(init);
                this.head_loop(condition, step, body, loc);
            }),
            StmtKind::Labelled { label, body } => {
                let placed = self.label(label, loc);
                self.statement(body);
                placed?;
            }
            StmtKind::Goto(name) => {
                let enclosing = self.jumps().enclosing.clone();
                let label = self.named_label(name);
                label.gotos.push((name.loc, enclosing));
                let target = label.block;
                self.leave_for(target, loc);
            }
            StmtKind::Continue => match self.jumps().continues.last() {
                Some(&target) => self.leave_for(target, loc),
                None => return self.fail(loc, "this `continue` is not in a loop"),
            },
            StmtKind::Break => match self.jumps().breaks.last() {
                Some(&target) => self.leave_for(target, loc),
                None => return self.fail(loc, "this `break` is not in a loop or a `switch`"),
            },
            StmtKind::Return(value) => {
                self.stop_point(loc);
                self.return_statement(value, loc)?;
            }
            StmtKind::Asm(ref operands) => {
                self.stop_point(loc);
                for &operand in operands {
                    self.unevaluated(|this| this.operand(operand))?;
                }
                self.code
                    .effect(Op::Unsupported("inline assembly".into()), &[]);
            }
        }
        Ok(())
    }

    fn has_initializer(&self, declaration: DeclId) -> bool {
        self.ast.decls[declaration]
            .declarators
            .iter()
            .any(|each| each.initializer.is_some())
    }

    fn leave_for(&mut self, target: Block, loc: Loc) {
        self.stop_point(loc);
        self.code.jump(target, &[]);
        self.code.start_dead_block();
    }

    /// An error in a condition does not keep its body from being checked.
    fn test(&mut self, condition: ExprId, then: Block, otherwise: Block) {
        self.stop_point(self.loc(condition));
        let _ = self.branch_on(condition, then, otherwise);
    }

    fn if_statement(&mut self, condition: ExprId, then: StmtId, otherwise: Option<StmtId>) {
        let (taken, end) = (self.code.add_block(&[]), self.code.add_block(&[]));
        let skipped = otherwise.map_or(end, |_| self.code.add_block(&[]));
        self.test(condition, taken, skipped);
        for (block, branch) in [(taken, Some(then)), (skipped, otherwise)] {
            if let Some(branch) = branch {
                self.code.switch_to(block);
                self.statement(branch);
                self.code.jump(end, &[]);
            }
        }
        self.code.switch_to(end);
    }

    /// The first clause of a `for`. The probes of its line wait for the condition, in each round.
    fn loop_start(&mut self, init: StmtId) {
        let Stmt { ref kind, loc } = self.ast.stmts[init];
        match *kind {
            StmtKind::Expr(expr) => {
                self.mark(loc);
                let _ = self.operand(expr);
            }
            StmtKind::Declaration(declaration) => {
                self.mark(loc);
                self.declaration(declaration);
            }
            _ => {}
        }
    }

    fn head_loop(
        &mut self,
        condition: Option<ExprId>,
        step: Option<ExprId>,
        body: StmtId,
        loc: Loc,
    ) {
        let [head, first, latch, end] = [(); 4].map(|()| self.code.add_block(&[]));
        self.code.fall_into(head);
        match condition {
            Some(condition) => self.test(condition, first, end),
            None => {
                self.stop_point(loc);
                self.code.jump(first, &[]);
            }
        }
        self.code.switch_to(first);
        self.loop_body(body, latch, end);
        if let Some(step) = step {
            self.stop_point(self.loc(step));
            let _ = self.operand(step);
        }
        self.at(condition.map_or(loc, |condition| self.loc(condition)));
        self.code.jump(head, &[]);
        self.code.switch_to(end);
    }

    fn tail_loop(&mut self, body: StmtId, condition: ExprId, loc: Loc) {
        let [first, latch, end] = [(); 3].map(|()| self.code.add_block(&[]));
        self.code.fall_into(first);
        self.place_probes(loc);
        self.loop_body(body, latch, end);
        self.test(condition, first, end);
        self.code.switch_to(end);
    }

    fn loop_body(&mut self, body: StmtId, latch: Block, end: Block) {
        self.jumps().breaks.push(end);
        self.jumps().continues.push(latch);
        self.statement(body);
        self.jumps().breaks.pop();
        self.jumps().continues.pop();
        self.code.fall_into(latch);
    }

    fn switch(&mut self, control: ExprId, body: StmtId) -> Result<()> {
        let loc = self.loc(control);
        self.stop_point(loc);
        let value = self.value(control)?;
        let Some(from) = self.integer(value.ty) else {
            return self.fail(
                loc,
                format!("a `switch` takes an integer, not {}", self.a(value.ty)),
            );
        };
        let scalar = from.max(Scalar::Int);
        let value = self.convert_lane(value.lanes[0], from, scalar);
        let (dispatch, end) = (self.code.block, self.code.add_block(&[]));

        let jumps = self.jumps();
        let enclosing = jumps.enclosing.len();
        jumps.switches.push(Switch {
            scalar,
            cases: BTreeMap::new(),
            default: None,
            enclosing,
        });
        jumps.breaks.push(end);
        self.code.start_dead_block();
        self.statement(body);
        self.code.jump(end, &[]);
        self.jumps().breaks.pop();
        let switch = self.jumps().switches.pop().ok_or(Reported)?;

        self.code.switch_to(dispatch);
        self.at(loc);
        let cases = switch
            .cases
            .into_iter()
            .map(|(bits, block)| (bits, block.into()))
            .collect();
        let default = switch.default.unwrap_or(end).into();
        self.code.end(Terminator::Switch {
            value,
            cases,
            default,
        });
        self.code.switch_to(end);
        Ok(())
    }

    fn label(&mut self, label: Label, loc: Loc) -> Result<()> {
        let (values, loc) = match label {
            Label::Named(name) => return self.define_label(name),
            Label::Default => (None, loc),
            Label::Case(value) => (
                Some(self.constant_integer(value).map(|v| v..=v)?),
                self.loc(value),
            ),
            Label::CaseRange(first, last) => {
                let values = self.constant_integer(first)?..=self.constant_integer(last)?;
                let earlier = self
                    .jumps()
                    .switches
                    .last()
                    .map_or(0, |open| open.cases.len());
                if values.end() - values.start() + earlier as i128 >= MAX_RANGE.into() {
                    return self.fail(
                        loc,
                        format!("the ranges of a `switch` span at most {MAX_RANGE} values"),
                    );
                }
                (Some(values), self.loc(first))
            }
        };
        let block = self.code.add_block(&[]);
        self.code.fall_into(block);
        let Jumps {
            switches,
            enclosing,
            ..
        } = self.jumps();
        let Some(switch) = switches
            .last_mut()
            .filter(|open| open.enclosing == enclosing.len())
        else {
            return self.fail(loc, "this label is not in a `switch`");
        };
        let mask = switch.scalar.ty().mask();
        let repeated = match values {
            None => switch
                .default
                .replace(block)
                .map(|_| "a `default`".to_owned()),
            Some(mut values) => values
                .find(|&value| switch.cases.insert(value as u64 & mask, block).is_some())
                .map(|value| format!("a case {value}")),
        };
        repeated.map_or(Ok(()), |what| {
            self.fail(loc, format!("this `switch` already has {what}"))
        })
    }

    fn named_label(&mut self, name: Name) -> &mut NamedLabel {
        let block = self.code.add_block(&[]);
        let new = NamedLabel {
            block,
            enclosing: None,
            gotos: Vec::new(),
        };
        self.jumps().labels.entry(name.symbol).or_insert(new)
    }

    fn define_label(&mut self, name: Name) -> Result<()> {
        let enclosing = self.jumps().enclosing.clone();
        let label = self.named_label(name);
        let block = label.block;
        if label.enclosing.replace(enclosing).is_some() {
            return self.fail(
                name.loc,
                format!("there is already a label `{}`", self.text(name.symbol)),
            );
        }
        self.code.fall_into(block);
        Ok(())
    }

    /// Checks the `goto`s, once the whole function has been seen.
    pub(super) fn check_labels(&mut self) {
        for (symbol, label) in std::mem::take(&mut self.jumps().labels) {
            for (loc, from) in label.gotos {
                let problem = match &label.enclosing {
                    None => "is not in this function",
                    Some(enclosing) if !from.starts_with(enclosing) => "is inside an expression",
                    Some(_) => continue,
                };
                self.diagnostics
                    .error(loc, format!("the label `{}` {problem}", self.text(symbol)));
            }
        }
    }

    /// `({ … })`, whose value is that of its last statement.
    pub(super) fn statement_expression(&mut self, block: StmtId, loc: Loc) -> Result<Rvalue> {
        let (Some(body), StmtKind::Block(items)) = (&mut self.body, &self.ast.stmts[block].kind)
        else {
            return self.fail(loc, "statements can only stand in a function");
        };
        // Code that is thrown away has blocks of its own, so it must not see the function's.
        let outer = self
            .code
            .is_scratch()
            .then(|| std::mem::take(&mut body.jumps));
        let result_pointer = body.result.take_if(|_| outer.is_some());
        body.jumps.enclosing.push(block);
        let value = self.in_scope(loc, |this| {
            let last = items.last().map(|&last| &this.ast.stmts[last]);
            let Some(&Stmt {
                kind: StmtKind::Expr(expr),
                loc,
            }) = last
            else {
                this.block_items(block);
                return Ok(this.void());
            };
            items[..items.len() - 1]
                .iter()
                .for_each(|&item| this.statement(item));
            this.stop_point(loc);
            this.value(expr)
        });
        self.jumps().enclosing.pop();
        if let (Some(body), Some(outer)) = (&mut self.body, outer) {
            (body.jumps, body.result) = (outer, result_pointer);
        }
        value
    }
}
