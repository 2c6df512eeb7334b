//! Waits in lanes.
//!
//! The whole batch is suspended, with any lanes that are parked elsewhere. If the wait needs those to
//! go on first, the runtime copies the frame, and gives them to the copy in the following state.

use std::mem::offset_of;

use clstep_ir::machine::{EventId, Machine};
use clstep_ir::{Block, Inst, Op, Pattern, Team, Ty};
use clstep_passes::Event;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};

use crate::abi::status;
use crate::emit::{Emitter, PLAIN, Parts, block_args, scalar_type};
use crate::{Action, Context, FrameHeader, lane_size};

/// After about this many instructions, a second's worth, a batch is lingering.
const PATIENCE: i64 = 1 << 30;

impl Emitter<'_, '_> {
    pub(in crate::emit) fn wide_wait(&mut self, inst: &Inst, id: EventId, at: (Block, usize)) {
        let event = &self.shared.unit.tables.events[id];
        let may_pass = match *event {
            Event::Collective { team, .. } => team != Team::WorkGroup,
            _ => matches!(event, Event::Reconverge { .. }),
        };
        if !may_pass || !self.wide().holds_sub_group {
            return self.suspend_batch(inst, id, at);
        }
        let present = match event.is_of_active() {
            true => self.lanes_of_batch(),
            false => self.active_lanes(),
        };
        let (every_lane, waiting, next) =
            (self.every_lane(), self.cold_block(), self.b.create_block());
        let is_whole = self.b.ins().icmp_imm_u(IntCC::Equal, present, every_lane);
        self.continue_if(is_whole, waiting);
        if let Event::Collective {
            pattern, combine, ..
        } = *event
        {
            let mut hook = inst.clone();
            hook.args.remove(3);
            self.collective(&hook, id, pattern, combine);
        }
        let outcome = |this: &mut Self| -> Parts {
            let active = this.active;
            let results = inst.results.iter().flat_map(|&result| this.parts(result));
            results.chain(active).collect()
        };
        let passed = outcome(self);
        let merged = self.map(&passed, |this, part| {
            let ty = this.type_of(part);
            this.b.append_block_param(next, ty)
        });
        self.b.ins().jump(next, &block_args(&passed));
        self.b.switch_to_block(waiting);
        self.suspend_batch(inst, id, at);
        let passed = outcome(self);
        self.b.ins().jump(next, &block_args(&passed));
        self.b.switch_to_block(next);
        self.define_all(&inst.results, &merged);
        self.active = self.active.and(merged.last().copied());
    }

    fn suspend_batch(&mut self, inst: &Inst, id: EventId, at: (Block, usize)) {
        let event = &self.shared.unit.tables.events[id];
        self.bring_operands(inst, event);
        let (waiting, active) = (offset_of!(FrameHeader, waiting) as i32, self.active_lanes());
        self.b.ins().store(PLAIN, active, self.frame, waiting);
        let parked = self.parked_during(at.0);
        parked.iter().for_each(|&block| self.save_gate(block));

        let onward = parked.first().filter(|_| !event.is_of_active());
        let [own, others] = [true, onward.is_some()].map(|it| it.then(|| self.b.create_block()));
        let (state, rank) = (self.resumes.len() as u32 + 1, self.rank_of_wait(event, at));
        for resume in [own, others].into_iter().flatten() {
            self.add_state(inst, Action::Suspend(id), Some(resume));
            self.shared.layout.ranks.push(rank);
        }
        self.set_state(self.id, state);
        self.leave(status::SUSPENDED);

        let live = self.across.remove(&at).unwrap_or_default();
        for resume in [others, own].into_iter().flatten() {
            self.b.switch_to_block(resume);
            live.iter().for_each(|&value| self.reload(value));
            parked.iter().for_each(|&block| self.restore_gate(block));
            if let Some(&next) = onward.filter(|_| Some(resume) == others) {
                self.jump_to_gate(next);
            }
        }
        if self.active.is_some() {
            self.active = Some(self.b.ins().load(I32, PLAIN, self.frame, waiting));
        }
        self.take_results(inst);
    }

    /// Where lanes may be parked while a block runs.
    pub(in crate::emit) fn parked_during(&self, block: Block) -> Vec<Block> {
        let wide = self.shared.unit.wide.iter();
        wide.flat_map(|wide| wide.flow.elsewhere(block)).collect()
    }

    /// Lanes that wait together are in the same round of each loop, so one token serves for all.
    fn bring_operands(&mut self, inst: &Inst, event: &Event) {
        let pattern = match *event {
            Event::Collective { pattern, .. } => Some(pattern),
            _ => None,
        };
        if pattern.is_some() && self.shared.layout.exchange == 0 {
            self.shared.layout.exchange = self.shared.layout.reserve(24 * self.lanes() as u64);
        }
        for (index, &operand) in inst.args.iter().enumerate() {
            let slot = match (pattern, index) {
                (Some(Pattern::Reduce | Pattern::ScanInclusive | Pattern::ScanExclusive), 2) => {
                    continue;
                }
                (Some(_), 1 | 2 | 4) => (index - 1).min(2),
                _ => {
                    let bits = if self.is_uniform(&[operand]) {
                        self.scalar(operand)
                    } else {
                        let vectors = self.vectors(operand);
                        self.of_first_active(Ty::I64, &vectors)
                    };
                    let bits = self.widen_bits(bits, I64);
                    let at = offset_of!(FrameHeader, exchange) + 8 * index;
                    self.b.ins().store(PLAIN, bits, self.frame, at as i32);
                    continue;
                }
            };
            let (vectors, offset) = (self.vectors(operand), self.exchange_slot(slot));
            self.store_lanes(&vectors, self.frame, offset);
        }
    }

    fn take_results(&mut self, inst: &Inst) {
        for (&result, slot) in inst.results.iter().zip([0, 2]) {
            let (ty, offset) = (self.function.values[result], self.exchange_slot(slot));
            if self.is_uniform(&[result]) {
                let active = self.active_lanes();
                let lane = self.b.ins().ctz(active);
                let address = self.add_scaled(self.frame, lane, lane_size(ty) as i64);
                let value = self.b.ins().load(scalar_type(ty), PLAIN, address, offset);
                self.define(result, &[value]);
            } else {
                let vectors = self.load_lanes(ty, self.frame, offset);
                self.define(result, &vectors);
            }
        }
    }

    fn exchange_slot(&self, slot: usize) -> i32 {
        (self.shared.layout.exchange as usize + slot * 8 * self.lanes()) as i32
    }

    /// The wait at the head of a loop counts as at its end.
    fn rank_of_wait(&self, event: &Event, (block, index): (Block, usize)) -> u32 {
        let (flow, blocks) = (&self.wide().flow, &self.function.blocks);
        let events = &self.shared.unit.tables.events;
        let is_first = !blocks[block].insts[..index].iter().any(
            |inst| matches!(inst.op, Op::Machine(Machine::Wait(it)) if events[it].is_of_active()),
        );
        let later = &flow.order[flow.rank(block) as usize..];
        let leads_back = |from: &&Block| blocks[**from].end.edges().any(|it| it.block == block);
        let is_head = is_first && matches!(event, Event::Reconverge { .. });
        let latch = is_head.then(|| later.iter().find(leads_back)).flatten();
        flow.rank(latch.copied().unwrap_or(block))
    }

    /// Prints are held until all lanes have ended, to be put in order. A lane that hangs must not
    /// hide them, so a kernel that prints counts what its loops do.
    pub(in crate::emit) fn time_loops(&mut self) {
        let unit = self.shared.unit;
        let prints = |inst: &Inst| matches!(inst.op, Op::Machine(Machine::Hook(it)) if matches!(unit.tables.events[it], Event::Print(_)));
        if unit.wide.is_none() || !unit.insts().any(prints) {
            return;
        }
        let loops = self.loops;
        for &block in &loops.graph.order {
            if let Some(header) = loops.around(block).next() {
                self.loop_sizes[header] += self.function.blocks[block].insts.len() as u32 + 1;
            }
        }
        let patience = self.b.ins().iconst(I64, PATIENCE);
        self.set_budget(patience);
    }

    pub(in crate::emit) fn count_round(&mut self, poll: &Inst, header: Block) {
        let size = self.loop_sizes[header];
        if size == 0 {
            return;
        }
        let budget =
            (self.b.ins()).load(I64, PLAIN, self.context, offset_of!(Context, budget) as i32);
        let budget = self.b.ins().iadd_imm_s(budget, -i64::from(size));
        self.set_budget(budget);
        let is_spent = self.b.ins().icmp_imm_s(IntCC::SignedLessThan, budget, 0);
        self.rarely(is_spent, |this, next| {
            let (patience, lanes) = (this.b.ins().iconst(I64, PATIENCE), this.active_lanes());
            this.set_budget(patience);
            this.call_hook(poll, Action::Lingering, lanes, &[]);
            this.b.ins().jump(next, &[]);
        });
    }

    fn set_budget(&mut self, budget: clif::Value) {
        let field = offset_of!(Context, budget) as i32;
        self.b.ins().store(PLAIN, budget, self.context, field);
    }
}
