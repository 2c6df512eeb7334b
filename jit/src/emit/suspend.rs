//! Waits, stops and calls: the places at which a batch leaves and later goes on.

use std::mem::offset_of;

use clstep_ir::machine::{EventId, Machine};
use clstep_ir::{Block, FuncId, Inst, Op, Value};
use clstep_passes::Event;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder, JumpTableData};

use super::{Emitter, PLAIN, scalar_type};
use crate::abi::status;
use crate::{Action, Context, FrameHeader};

impl Emitter<'_, '_> {
    pub(super) fn suspends(&self, inst: &Inst) -> bool {
        match inst.op {
            Op::Machine(Machine::Invoke(callee, _)) => self.shared.suspending.contains(&callee),
            Op::Machine(op) => matches!(op, Machine::Wait(_) | Machine::Stop(_)),
            _ => false,
        }
    }

    pub(super) fn wait(&mut self, inst: &Inst, event: EventId, at: (Block, usize)) {
        let exchange = |index: usize| (offset_of!(FrameHeader, exchange) + 8 * index) as i32;
        for (index, &operand) in inst.args.iter().enumerate() {
            let bits = self.scalar(operand);
            let bits = self.widen_bits(bits, I64);
            self.b.ins().store(PLAIN, bits, self.frame, exchange(index));
        }
        let next = self.b.create_block();
        self.suspend(inst, event, at, next);
        self.b.switch_to_block(next);
        for (index, &result) in inst.results.iter().enumerate() {
            let value = self.b.ins().load(
                scalar_type(self.function.values[result]),
                PLAIN,
                self.frame,
                exchange(1 + index),
            );
            self.define(result, &[value]);
        }
    }

    pub(super) fn stop(&mut self, inst: &Inst, event: EventId, at: (Block, usize)) {
        let is_taken = if matches!(self.shared.unit.tables.events[event], Event::Statement) {
            let field = offset_of!(Context, budget) as i32;
            let budget = self.b.ins().load(I64, PLAIN, self.context, field);
            let budget = self.b.ins().iadd_imm_s(budget, -1);
            self.b.ins().store(PLAIN, budget, self.context, field);
            let armed = self.context_field(offset_of!(Context, armed));
            let is_armed = self.b.ins().load(I8, PLAIN, armed, event.as_u32() as i32);
            let is_spent = self.b.ins().icmp_imm_u(IntCC::Equal, budget, 0);
            self.b.ins().bor(is_armed, is_spent)
        } else {
            self.b
                .ins()
                .load(I32, PLAIN, self.context, offset_of!(Context, pause) as i32)
        };
        self.rarely(is_taken, |this, next| this.suspend(inst, event, at, next));
    }

    fn suspend(&mut self, inst: &Inst, event: EventId, at: (Block, usize), next: clif::Block) {
        let resume = self.b.create_block();
        self.enter_state(inst, Action::Suspend(event), Some(resume));
        self.leave(status::SUSPENDED);
        self.resume(resume, at, next);
    }

    fn resume(&mut self, resume: clif::Block, at: (Block, usize), next: clif::Block) {
        self.b.switch_to_block(resume);
        for value in self.across.remove(&at).unwrap_or_default() {
            self.reload(value);
        }
        self.b.ins().jump(next, &[]);
    }

    pub(super) fn invoke(
        &mut self,
        inst: &Inst,
        callee: FuncId,
        event: EventId,
        at: (Block, usize),
    ) {
        self.send(callee, &inst.args);
        let resume = self.suspends(inst).then(|| self.b.create_block());
        self.enter_state(inst, Action::Invoke(callee, event), resume);
        if let Some(resume) = resume {
            let call = self.b.create_block();
            self.set_state(callee, 0);
            self.b.ins().jump(call, &[]);
            self.resume(resume, at, call);
            self.b.switch_to_block(call);
        }
        let function = self.shared.import(self.shared.ids[&callee], self.b.func);
        let call = self.b.ins().call(function, &[self.context]);
        let outcome = self.b.inst_results(call)[0];
        self.rarely(outcome, |this, _| {
            let (is_suspended, stopped) = (
                this.b
                    .ins()
                    .icmp_imm_u(IntCC::Equal, outcome, status::SUSPENDED),
                this.cold_block(),
            );
            this.continue_if(is_suspended, stopped);
            this.leave(status::SUSPENDED);
            this.b.switch_to_block(stopped);
            this.leave(status::STOPPED);
        });
        self.receive(callee, &inst.results);
    }

    /// Puts a function's arguments or results in the frame.
    pub(super) fn send(&mut self, function: FuncId, values: &[Value]) {
        let exchange = self.shared.layout.functions[&function].exchange as usize;
        for (index, &value) in values.iter().enumerate() {
            let value = self.scalar(value);
            self.b
                .ins()
                .store(PLAIN, value, self.frame, (exchange + 8 * index) as i32);
        }
    }

    pub(super) fn receive(&mut self, function: FuncId, values: &[Value]) {
        let exchange = self.shared.layout.functions[&function].exchange as usize;
        for (index, &value) in values.iter().enumerate() {
            let part = self.b.ins().load(
                scalar_type(self.function.values[value]),
                PLAIN,
                self.frame,
                (exchange + 8 * index) as i32,
            );
            self.define(value, &[part]);
        }
    }

    /// The states of all functions together are a batch's call stack.
    fn enter_state(&mut self, inst: &Inst, action: Action, resume: Option<clif::Block>) {
        self.add_state(inst, action, resume);
        self.set_state(self.id, self.resumes.len() as u32);
    }

    pub(super) fn add_state(&mut self, inst: &Inst, action: Action, resume: Option<clif::Block>) {
        let site = self.add_site(inst, action, &[]);
        self.shared
            .layout
            .functions
            .entry(self.id)
            .or_default()
            .resume_points
            .push(site);
        self.resumes.push(resume);
    }

    pub(super) fn set_state(&mut self, function: FuncId, state: u32) {
        let state = self.b.ins().iconst(I32, i64::from(state));
        self.b.ins().store(
            PLAIN,
            state,
            self.frame,
            self.shared.layout.functions[&function].state as i32,
        );
    }

    /// A batch that has finished leaves at once.
    pub(super) fn dispatch(&mut self, start: clif::Block) {
        if !self.shared.suspending.contains(&self.id) {
            self.b.ins().jump(start, &[]);
            return;
        }
        let finished = self.b.create_block();
        let state = self.b.ins().load(
            I32,
            PLAIN,
            self.frame,
            self.shared.layout.functions[&self.id].state as i32,
        );
        let targets = std::iter::once(start)
            .chain(self.resumes.iter().map(|resume| resume.unwrap_or(finished)));
        // A few comparisons are quicker than a jump through a table.
        if self.resumes.len() <= 3 {
            let targets: Vec<_> = targets.enumerate().collect();
            for (own, target) in targets.into_iter().rev() {
                let is_other = self.b.ins().icmp_imm_u(IntCC::NotEqual, state, own as i64);
                self.continue_if(is_other, target);
            }
            self.b.ins().jump(finished, &[]);
            self.b.switch_to_block(finished);
            return self.leave(status::RETURNED);
        }
        let targets: Vec<_> = targets
            .map(|target| self.b.func.dfg.block_call(target, &[]))
            .collect();
        let default = self.b.func.dfg.block_call(finished, &[]);
        let table = self
            .b
            .create_jump_table(JumpTableData::new(default, &targets));
        self.b.ins().br_table(state, table);
        self.b.switch_to_block(finished);
        self.leave(status::RETURNED);
    }
}
