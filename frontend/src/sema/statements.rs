//! Statements, and the places where a debugger may stop.

use clstep_ir::{Block, Op, Scope};

use super::expressions::Rvalue;
use super::{Lowerer, Result};
use crate::ast::{DeclId, ExprId, Stmt, StmtId, StmtKind};
use crate::limits::MAX_LOOP_DEPTH;
use crate::location::Loc;

impl Lowerer<'_> {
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
            macro_generation: self.macro_generation(loc),
        };
        self.scopes.enter(self.linker.module.scopes.push(scope));
        let result = lower(self);
        self.scopes.leave();
        result
    }

    /// Marks a place where a debugger may stop, and prints the probes of its line.
    pub(super) fn stop_point(&mut self, loc: Loc) {
        self.mark(loc);
        self.place_probes(loc);
    }

    fn mark(&mut self, loc: Loc) {
        self.at(loc);
        let Some(mut scope) = self.scopes.current() else {
            return;
        };
        let (span, macro_generation) = (self.span(loc), self.macro_generation(loc));
        let scopes = &mut self.linker.module.scopes;
        if scopes[scope].macro_generation != macro_generation {
            scope = scopes.push(Scope {
                function: scopes[scope].function,
                parent: Some(scope),
                span,
                macro_generation,
            });
        }
        self.code.effect(Op::Statement(scope), &[]);
    }

    pub(super) fn macro_generation(&self, loc: Loc) -> u32 {
        self.linker.macro_generations.start + loc.macro_generation
    }

    pub(super) fn statement(&mut self, id: StmtId) {
        // After an error the code is thrown away, and the next statement is checked all the same.
        if !self.diagnostics.is_full() {
            let _ = self.try_statement(id);
        }
    }

    fn try_statement(&mut self, id: StmtId) -> Result<()> {
        let Stmt { ref kind, loc } = self.ast.stmts[id];
        self.check_code_size(loc)?;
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
            StmtKind::Goto(name) => self.goto(name, loc),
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

    /// The first clause of a `for`. Probes on its line print before each test of the condition, not
    /// here.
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
        if self.jumps().continues.len() > MAX_LOOP_DEPTH {
            let message = format!("loops nest more than {MAX_LOOP_DEPTH} deep");
            let _ = self.fail::<()>(self.ast.stmts[body].loc, message);
        } else {
            self.statement(body);
        }
        self.jumps().breaks.pop();
        self.jumps().continues.pop();
        self.code.fall_into(latch);
    }

    /// `({ … })`, whose value is that of its last statement.
    pub(super) fn statement_expression(&mut self, block: StmtId, loc: Loc) -> Result<Rvalue> {
        let (Some(body), StmtKind::Block(items)) = (&mut self.body, &self.ast.stmts[block].kind)
        else {
            return self.fail(loc, "statements can only stand in a function");
        };
        // Unevaluated code, as in `sizeof`, has its own blocks, so it must not see the function's
        // labels or its result pointer.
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
