//! Accesses whose lanes may reach different allocations.

use std::mem::offset_of;

use clstep_ir::{Inst, Ty, Value};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};

use crate::emit::memory::Target;
use crate::emit::{Emitter, PLAIN, Parts};
use crate::{Region, lane_size};

impl Emitter<'_, '_> {
    /// The number that all active lanes have, or else the slow path.
    pub(super) fn common_number(
        &mut self,
        number: Value,
        slow: &mut Option<clif::Block>,
    ) -> clif::Value {
        let (words, active) = (self.low_words(number), self.active_lanes());
        let first = self.of_first_active(Ty::I32, &words);
        let all = self.splat(Ty::I32, first);
        let masks = self.zip(&words, &all, |this, a, b| {
            this.b.ins().icmp(IntCC::Equal, a, b)
        });
        let equal = self.bits(&masks);
        let equal = self.active_among(equal);
        let is_common = self.b.ins().icmp(IntCC::Equal, equal, active);
        self.require(is_common, slow);
        self.b.ins().uextend(I64, first)
    }

    pub(super) fn of_first_active(&mut self, ty: Ty, vectors: &[clif::Value]) -> clif::Value {
        if self.is_full() {
            return self.lane(ty, vectors, 0);
        }
        let (spilled, active) = (self.spill(vectors), self.active_lanes());
        let lane = self.b.ins().ctz(active);
        self.spilled_lane(ty, spilled, lane)
    }

    /// Does the access for one lane after another, and leaves to the hook those that fail the check.
    pub(super) fn access_by_lane(&mut self, inst: &Inst) -> Parts {
        let (action, shape) = self.action(inst);
        let mut operands = Vec::new();
        for &arg in &inst.args {
            operands.push(if self.is_uniform(&[arg]) {
                (None, self.scalar(arg))
            } else {
                let vectors = self.vectors(arg);
                (Some(self.function.values[arg]), self.spill(&vectors))
            });
        }
        let mut results = Vec::new();
        for &result in &inst.results {
            let ty = self.function.values[result];
            let zeros = self.repeat(ty, 0);
            results.push((ty, self.spill(&zeros)));
        }
        let (failed, none) = (self.b.declare_var(I32), self.b.ins().iconst(I32, 0));
        self.b.def_var(failed, none);
        self.for_each_active(|this, lane| {
            let own =
                |&(ty, at): &(Option<Ty>, _)| ty.map_or(at, |ty| this.spilled_lane(ty, at, lane));
            let args: Parts = operands.iter().map(own).collect();
            let mut target = this.target_of(args[1], None, action, shape);
            if this.wide().may_be_private(inst.args[1]) {
                this.move_to_own_copy(&mut target, args[1], lane);
            }
            let (refused, next) = (this.cold_block(), this.b.create_block());
            this.continue_if(args[0], refused);
            this.require_within(target, args[2], shape.size.into(), &mut Some(refused));
            let values = this.transfer(action, shape, target, args[2], &args[3..]);
            for (&(ty, spilled), value) in results.iter().zip(values) {
                let address = this.add_scaled(spilled, lane, lane_size(ty) as i64);
                this.b.ins().store(PLAIN, value, address, 0);
            }
            this.b.ins().jump(next, &[]);
            this.b.switch_to_block(refused);
            let (one, before) = (this.b.ins().iconst(I32, 1), this.b.use_var(failed));
            let bit = this.b.ins().ishl(one, lane);
            let all = this.b.ins().bor(before, bit);
            this.b.def_var(failed, all);
            this.b.ins().jump(next, &[]);
            this.b.switch_to_block(next);
        });
        let failed = self.b.use_var(failed);
        self.rarely(failed, |this, next| {
            let answers = this.call_hook(inst, action, failed, &inst.args);
            let (masks, mut answers) = (this.masks(failed), &answers[..]);
            for &(ty, spilled) in &results {
                let others = this.load_lanes(ty, spilled, 0);
                let own;
                (own, answers) = answers.split_at(others.len());
                let all = this.blend(&masks, own, &others);
                this.store_lanes(&all, spilled, 0);
            }
            this.b.ins().jump(next, &[]);
        });
        let load = |(ty, spilled)| self.load_lanes(ty, spilled, 0);
        results.into_iter().flat_map(load).collect()
    }

    /// A private variable that a pointer may reach is not interleaved: its copies lie end to end.
    fn move_to_own_copy(&mut self, target: &mut Target, number: clif::Value, lane: clif::Value) {
        let region = self.region(number, None);
        let [size, private] = [offset_of!(Region, size), offset_of!(Region, private)]
            .map(|field| self.region_field(region, field));
        let rounded = self.b.ins().iadd_imm_u(size, 7);
        let pitch = self.b.ins().band_imm_s(rounded, -8);
        let pitch = self.b.ins().band(pitch, private);
        let bytes = self.b.ins().imul(pitch, lane);
        target.start = self.b.ins().iadd(target.start, bytes);
        target.shadow = self.b.ins().iadd(target.shadow, bytes);
    }
}
