//! Accesses whose lanes may reach different allocations.

use std::mem::offset_of;

use clstep_ir::address::{Allocation, PRIVATE_ITEM_SHIFT};
use clstep_ir::{Inst, Ty, Value};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};

use crate::emit::memory::Target;
use crate::emit::{Emitter, PLAIN, Parts, block_args};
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

    /// Does the access to each of a few private variables, for the lanes that have chosen it.
    pub(super) fn access_each_choice(&mut self, inst: &Inst, choices: &[Allocation]) -> Parts {
        let ((action, shape), number, outer) = (self.action(inst), inst.args[1], self.active);
        let types = inst.results.iter().flat_map(|&it| self.part_types(it));
        let types: Vec<clif::Type> = types.collect();
        let mut results: Parts = types.iter().map(|&ty| self.zero(ty)).collect();
        let is_uniform = self.is_uniform(&[number]);
        for &choice in choices {
            let own = i64::from(choice.number());
            let is_chosen = if is_uniform {
                let number = self.scalar(number);
                self.b.ins().icmp_imm_u(IntCC::Equal, number, own)
            } else {
                self.lanes_equal(number, own as u64)
            };
            let [chosen, next] = [(); 2].map(|()| self.b.create_block());
            (self.b.ins()).brif(is_chosen, chosen, &[], next, &block_args(&results));
            self.b.switch_to_block(chosen);
            self.active = if is_uniform { outer } else { Some(is_chosen) };
            let own = self.b.ins().iconst(I64, own);
            let target = self.target_of(own, Some(choice), action, shape);
            let mut found = match choice {
                Allocation::Null => self.access_by_hook(inst),
                _ => self.access_target(inst, target),
            };
            self.active = outer;
            if !is_uniform {
                found = self.blend_results(inst, is_chosen, &found, &results);
            }
            self.b.ins().jump(next, &block_args(&found));
            self.b.switch_to_block(next);
            results = (types.iter().map(|&ty| self.b.append_block_param(next, ty))).collect();
        }
        results
    }

    fn blend_results(
        &mut self,
        inst: &Inst,
        lanes: clif::Value,
        own: &[clif::Value],
        others: &[clif::Value],
    ) -> Parts {
        let (masks, mut all) = (self.masks(lanes), Parts::new());
        for &result in &inst.results {
            let parts = all.len()..all.len() + self.part_types(result).len();
            all.extend(self.blend(&masks, &own[parts.clone()], &others[parts]));
        }
        all
    }

    /// What an operation on a number gives, where that is one of a few.
    pub(super) fn for_each_choice(&mut self, inst: &Inst, choices: &[Allocation]) -> Parts {
        let numbers = self.vectors(inst.args[0]);
        let mut results = self.repeat(Ty::I64, 0);
        for choice in choices {
            let own = self.b.ins().iconst(I64, i64::from(choice.number()));
            let answer = self.scalar_op(inst, &[own]);
            let [own, answer] = [own, answer].map(|it| self.splat(Ty::I64, it));
            let masks = self.zip(&numbers, &own, |this, a, b| {
                this.b.ins().icmp(IntCC::Equal, a, b)
            });
            results = self.blend(&masks, &answer, &results);
        }
        results
    }

    /// The address of a place in a private variable, which each work-item has elsewhere.
    pub(super) fn pack_private(&mut self, inst: &Inst) -> Parts {
        let args = [0, 1].map(|index| self.scalar(inst.args[index]));
        let first = self.scalar_op(inst, &args);
        self.ramp(Ty::I64, first, 1 << PRIVATE_ITEM_SHIFT)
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
