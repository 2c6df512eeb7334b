//! Calls of the runtime's hook.

use std::mem::offset_of;

use clstep_ir::machine::EventId;
use clstep_ir::{Inst, Value};
use clstep_passes::Spread;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};

use super::{Emitter, PLAIN, Parts};
use crate::abi::status;
use crate::{Action, Context, Form, Site, lane_size};

impl Emitter<'_, '_> {
    /// Where the condition does not hold there are no results to give: only an event that is
    /// always taken has any.
    pub(super) fn hook(&mut self, inst: &Inst, event: EventId) {
        let (action, operands) = (Action::Hook(event), &inst.args[1..]);
        if let clstep_passes::Event::Count(_) = self.shared.unit.tables.events[event] {
            return self.count(inst, action);
        }
        let notice = self.notice_of(inst, event);
        if self.constant(inst.args[0]) == Some(1) {
            let lanes = self.active_lanes();
            if let Some(notice) = notice {
                return self.post(inst, notice, lanes);
            }
            let results = self.call_hook(inst, action, lanes, operands);
            if matches!(
                self.shared.unit.tables.events[event],
                clstep_passes::Event::Unsupported(_)
            ) {
                self.rarely(lanes, |this, _| this.leave(status::STOPPED));
            }
            return self.define_all(&inst.results, &results);
        }
        let is_uniform = self.is_uniform(&inst.args[..1]);
        let hint = self.may_hold(inst.args[0]);
        let condition = match hint {
            _ if is_uniform => self.scalar(inst.args[0]),
            Some(hint) => hint,
            None => self.lanes_where(inst.args[0]),
        };
        self.rarely(condition, |this, next| {
            let lanes = if is_uniform {
                this.active_lanes()
            } else if hint.is_some() {
                let (lanes, taken) = (this.lanes_where(inst.args[0]), this.cold_block());
                this.b.ins().brif(lanes, taken, &[], next, &[]);
                this.b.switch_to_block(taken);
                lanes
            } else {
                condition
            };
            match notice {
                Some(notice) => this.post(inst, notice, lanes),
                None => drop(this.call_hook(inst, action, lanes, operands)),
            }
            this.b.ins().jump(next, &[]);
        });
    }

    /// Adds the lanes in which the condition holds to the site's counter.
    fn count(&mut self, inst: &Inst, action: Action) {
        let lanes = match self.is_uniform(&inst.args[..1]) {
            true => {
                let (condition, active) = (self.scalar(inst.args[0]), self.active_lanes());
                let mask = self.b.ins().bmask(I32, condition);
                self.b.ins().band(mask, active)
            }
            false => self.lanes_where(inst.args[0]),
        };
        let more = self.b.ins().popcnt(lanes);
        let more = self.b.ins().uextend(I64, more);
        let at = 8 * self.add_site(inst, action, &[]) as i32;
        let counters = offset_of!(Context, counters) as i32;
        let counters = self.b.ins().load(I64, PLAIN, self.context, counters);
        let count = self.b.ins().load(I64, PLAIN, counters, at);
        let count = self.b.ins().iadd(count, more);
        self.b.ins().store(PLAIN, count, counters, at);
    }

    pub(super) fn poll(&mut self, inst: &Inst) {
        let flag = self.context_field(offset_of!(Context, stop));
        let flag = self.b.ins().load(I32, PLAIN, flag, 0);
        self.rarely(flag, |this, _| {
            let lanes = this.active_lanes();
            this.call_hook(inst, Action::Stopped, lanes, &[]);
            this.leave(status::STOPPED);
        });
    }

    /// Returns the parts of the instruction's results.
    pub(super) fn call_hook(
        &mut self,
        inst: &Inst,
        action: Action,
        lanes: clif::Value,
        operands: &[Value],
    ) -> Parts {
        let slot_size = 8 * self.shared.layout.lanes as usize;
        // Loaded each time: a rare path is not worth a register.
        let scratch = self.b.ins().load(
            I64,
            PLAIN,
            self.context,
            offset_of!(Context, scratch) as i32,
        );
        let site = self.add_site(inst, action, operands);
        if self.shared.unit.wide.is_some() {
            let slots = (0..).step_by(slot_size).zip(operands);
            let forms = slots
                .map(|(at, &it)| self.leave_operand(it, scratch, at))
                .collect();
            self.shared.sites[site as usize].forms = forms;
        } else {
            self.store_operands(operands, scratch, 0);
        }
        let site = self.b.ins().iconst(I32, i64::from(site));
        self.b
            .ins()
            .call(self.trampoline, &[self.context, site, lanes]);
        let mut results = Parts::new();
        for (index, &result) in inst.results.iter().enumerate() {
            // Only the active lanes have been given what all have in common.
            let mut scratch = scratch;
            if self.shared.unit.wide.is_some() && self.is_uniform(&[result]) {
                let lane = self.b.ins().ctz(lanes);
                scratch = self.add_scaled(
                    scratch,
                    lane,
                    lane_size(self.function.values[result]) as i64,
                );
            }
            for (part, ty) in self.part_types(result).into_iter().enumerate() {
                results.push(self.b.ins().load(
                    ty,
                    PLAIN,
                    scratch,
                    (index * slot_size + part * 16) as i32,
                ));
            }
        }
        results
    }

    fn leave_operand(&mut self, operand: Value, scratch: clif::Value, at: i32) -> Form {
        if let Some(bits) = self.constant(operand) {
            return Form::Constant(bits);
        }
        let (spread, parts) = (self.spread(operand), self.parts(operand));
        if spread == Spread::Varying {
            self.store_lanes(&parts, scratch, at);
        } else {
            let first = self.widen_bits(parts[0], I64);
            self.b.ins().store(PLAIN, first, scratch, at);
            self.store_lanes(
                &parts[1..],
                scratch,
                at + 4 * self.shared.layout.lanes as i32,
            );
        }
        Form::Stored(spread)
    }

    /// Lays values out as [`Site::operands`] says, from `start` bytes after an address.
    pub(super) fn store_operands(
        &mut self,
        operands: &[Value],
        address: clif::Value,
        start: usize,
    ) {
        let slot_size = 8 * self.shared.layout.lanes as usize;
        for (index, &operand) in operands.iter().enumerate() {
            let parts = if self.shared.unit.wide.is_some() {
                self.vectors(operand)
            } else {
                let (bits, size) = (
                    self.scalar(operand),
                    lane_size(self.function.values[operand]),
                );
                Parts::from_elem(self.widen_bits(bits, if size == 4 { I32 } else { I64 }), 1)
            };
            for (part, bits) in parts.into_iter().enumerate() {
                let at = start + index * slot_size + part * 16;
                self.b.ins().store(PLAIN, bits, address, at as i32);
            }
        }
    }

    pub(super) fn add_site(&mut self, inst: &Inst, action: Action, operands: &[Value]) -> u32 {
        let types = |values: &[Value]| {
            values
                .iter()
                .map(|&value| self.function.values[value])
                .collect()
        };
        let (operands, results) = (types(operands), types(&inst.results));
        self.shared.sites.push(Site {
            action,
            function: self.id,
            span: inst.span,
            inlined: inst.inlined,
            operands,
            forms: Box::default(),
            results,
        });
        self.shared.sites.len() as u32 - 1
    }
}
