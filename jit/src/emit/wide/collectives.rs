//! The collectives of a sub-group that is one batch. The hook does the rare ones, and any call with
//! an argument that may be wrong or a value that is uninitialised.

use clstep_ir::machine::EventId;
use clstep_ir::{Binary, Combine, Compare, Inst, Pattern, Ty, Value};
use clstep_passes::combining;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};

use crate::emit::{Emitter, PLAIN, Parts, scalar_type};
use crate::{Action, lane_size};

type Slow = Option<clif::Block>;

impl Emitter<'_, '_> {
    pub(in crate::emit) fn collective(
        &mut self,
        inst: &Inst,
        event: EventId,
        pattern: Pattern,
        combine: Combine,
    ) {
        let (value, argument) = (inst.args[1], inst.args[2]);
        let by_hook = |this: &mut Self| {
            let lanes = this.active_lanes();
            this.call_hook(inst, Action::Hook(event), lanes, &inst.args[1..])
        };
        let is_usual = match pattern {
            Pattern::Ballot => self.constant(argument).is_some(),
            Pattern::Broadcast => self.is_uniform(&[argument]),
            Pattern::ClusteredReduce | Pattern::Uniform | Pattern::Block => false,
            _ => true,
        };
        if !is_usual {
            let results = by_hook(self);
            return self.define_all(&inst.results, &results);
        }
        let directly = |this: &mut Self, slow: &mut Slow| {
            let shadow = inst.args.get(3);
            if let Some(&shadow) = shadow.filter(|&&it| this.constant(it) != Some(0)) {
                let (clean, active) = (this.lanes_equal(shadow, 0), this.active_lanes());
                let is_clean = this.b.ins().icmp(IntCC::Equal, clean, active);
                this.require(is_clean, slow);
            }
            let mut results = match pattern {
                Pattern::Ballot => this.ballot(value, argument),
                Pattern::Broadcast | Pattern::Shuffle if this.is_uniform(&[argument]) => {
                    this.broadcast(value, argument, slow)
                }
                Pattern::Shuffle => this.permute(value, argument, slow),
                _ => this.accumulate(value, pattern, combine),
            };
            for &shadow in &inst.results[1..] {
                let types = this.part_types(shadow);
                results.extend(types.into_iter().map(|ty| this.zero(ty)));
            }
            results
        };
        self.with_fallback(inst, directly, by_hook);
    }

    fn ballot(&mut self, value: Value, first: Value) -> Parts {
        let (against, active) = (self.lanes_equal(value, 0), self.active_lanes());
        let votes = self.b.ins().bxor(against, active);
        let votes = self.b.ins().uextend(I64, votes);
        let first = self.constant(first).expect("the caller has looked");
        Parts::from_elem(self.b.ins().ushr_imm_u(votes, first.min(63) as i64), 1)
    }

    fn broadcast(&mut self, value: Value, id: Value, slow: &mut Slow) -> Parts {
        let (id, active) = (self.scalar(id), self.active_lanes());
        let lanes = self.lanes() as i64;
        let is_lane = self.b.ins().icmp_imm_u(IntCC::UnsignedLessThan, id, lanes);
        self.require(is_lane, slow);
        let from_there = self.b.ins().ushr(active, id);
        let is_active = self.b.ins().band_imm_u(from_there, 1);
        self.require(is_active, slow);
        let vectors = self.vectors(value);
        let spilled = self.spill(&vectors);
        Parts::from_elem(
            self.spilled_lane(self.function.values[value], spilled, id),
            1,
        )
    }

    fn permute(&mut self, value: Value, ids: Value, slow: &mut Slow) -> Parts {
        if !self.is_full() {
            let (active, every_lane) = (self.active_lanes(), self.every_lane());
            let is_whole = self.b.ins().icmp_imm_u(IntCC::Equal, active, every_lane);
            self.require(is_whole, slow);
        }
        let (ids, last) = (
            self.capped_words(ids),
            self.repeat(Ty::I32, self.lanes() as u64 - 1)[0],
        );
        let greatest = (ids.iter()).fold(last, |most, &part| self.b.ins().umax(most, part));
        let are_lanes = self.b.ins().icmp(IntCC::Equal, greatest, last);
        let are_lanes = self.b.ins().vall_true(are_lanes);
        self.require(are_lanes, slow);
        let (ty, vectors) = (self.function.values[value], self.vectors(value));
        let (values, ids) = (self.spill(&vectors), self.spill(&ids));
        self.assemble(ty, |this, lane| {
            let id = this.b.ins().load(I32, PLAIN, ids, 4 * lane as i32);
            this.spilled_lane(ty, values, id)
        })
    }

    /// From the lowest lane to the highest, as the runtime does it.
    fn accumulate(&mut self, value: Value, pattern: Pattern, combine: Combine) -> Parts {
        let (ty, vectors) = (self.function.values[value], self.vectors(value));
        let (spilled, total) = (self.spill(&vectors), self.b.declare_var(scalar_type(ty)));
        let active = self.active_lanes();
        let lowest = self.b.ins().ctz(active);
        let first = self.spilled_lane(ty, spilled, lowest);
        self.b.def_var(total, first);
        let replace = |this: &mut Self, lane, value| {
            let address = this.add_scaled(spilled, lane, lane_size(ty) as i64);
            this.b.ins().store(PLAIN, value, address, 0);
        };
        if pattern == Pattern::ScanExclusive {
            let identity = self.scalar_constant(ty, combining::identity(combine, ty));
            replace(self, lowest, identity);
        }
        let step = |this: &mut Self, lane| {
            let (before, own) = (this.b.use_var(total), this.spilled_lane(ty, spilled, lane));
            let after = this.combine(combine, ty, before, own);
            this.b.def_var(total, after);
            match pattern {
                Pattern::ScanInclusive => replace(this, lane, after),
                Pattern::ScanExclusive => replace(this, lane, before),
                _ => {}
            }
        };
        if self.is_full() {
            for lane in 1..self.lanes() {
                let lane = self.b.ins().iconst(I64, lane as i64);
                step(self, lane);
            }
        } else {
            let (below, done) = (self.b.ins().iadd_imm_s(active, -1), self.b.create_block());
            let others = self.b.ins().band(active, below);
            self.continue_if(others, done);
            self.for_each_lane(others, step);
            self.b.ins().jump(done, &[]);
            self.b.switch_to_block(done);
        }
        match pattern {
            Pattern::Reduce => Parts::from_elem(self.b.use_var(total), 1),
            _ => self.load_lanes(ty, spilled, 0),
        }
    }

    fn combine(&mut self, combine: Combine, ty: Ty, a: clif::Value, b: clif::Value) -> clif::Value {
        if let Some(op) = combining::operation(combine, ty) {
            return self.binary(op, a, b);
        }
        let [low, high] = if combine == Combine::SMin {
            [b, a]
        } else {
            [a, b]
        };
        let (is_better, is_nan) = (
            self.compare(Compare::FLt, low, high),
            self.compare(Compare::FNe, a, a),
        );
        let is_taken = self.binary(Binary::Or, is_better, is_nan);
        self.b.ins().select(is_taken, b, a)
    }
}
