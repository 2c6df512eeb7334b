//! Accesses at one address. Whatever fails the quick check goes to the hook, which decides.

use std::mem::offset_of;

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{Atomic, Binary, Inst, Op, Space, Value, VarId};
use clstep_passes::{Flavour, Shape};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I8X16, I64};
use cranelift_codegen::ir::{self as clif, AtomicRmwOp, InstBuilder};

use super::{Emitter, PLAIN, Parts, block_args, scalar_type};
use crate::{Action, Private, Region};

/// An allocation, as one access sees it.
#[derive(Clone, Copy)]
pub struct Target {
    pub start: clif::Value,
    pub shadow: clif::Value,
    /// To be applied to an offset into the shadow, where there might be none.
    pub shadow_reach: Option<clif::Value>,
    /// The size up to which the access may be done here.
    pub end: clif::Value,
    /// Whether it is known not to go beyond that.
    pub is_within: bool,
    /// The start and the end of bytes that may not be accessed here.
    pub watched: Option<[clif::Value; 2]>,
    /// Whether no other thread can reach it.
    pub is_exclusive: bool,
    /// Set if it is known to be a private variable.
    pub private: Option<Private>,
}

impl<'b> Emitter<'_, 'b> {
    pub(super) fn action(&self, inst: &Inst) -> (Action, &'b Shape) {
        let (action, access) = match inst.op {
            Op::Machine(Machine::Read(access)) => (Action::Read(access), access),
            Op::Machine(Machine::Write(access)) => (Action::Write(access), access),
            Op::Machine(Machine::Update(op, access)) => (Action::Update(op, access), access),
            _ => unreachable!("it is an access"),
        };
        (action, &self.shared.unit.tables.accesses[access])
    }

    pub(super) fn access(&mut self, inst: &Inst) {
        let (action, shape) = self.action(inst);
        self.with_slow_path(inst, |this, slow| {
            let target = this.target(inst.args[1], action, shape);
            if this.constant(inst.args[0]).is_none_or(|guard| guard == 0) {
                let guard = this.scalar(inst.args[0]);
                this.require(guard, slow);
            }
            let offset = this.scalar(inst.args[2]);
            this.require_within(target, offset, shape.size.into(), slow);
            let values: Parts = inst.args[3..]
                .iter()
                .map(|&value| this.scalar(value))
                .collect();
            this.transfer(action, shape, target, offset, &values)
        });
    }

    /// `fast` gives the results' parts, and may leave for the slow path through [`Self::require`].
    pub(super) fn with_slow_path(
        &mut self,
        inst: &Inst,
        fast: impl FnOnce(&mut Self, &mut Option<clif::Block>) -> Parts,
    ) {
        self.with_fallback(inst, fast, |this| this.access_by_hook(inst));
    }

    pub(super) fn with_fallback(
        &mut self,
        inst: &Inst,
        fast: impl FnOnce(&mut Self, &mut Option<clif::Block>) -> Parts,
        fallback: impl FnOnce(&mut Self) -> Parts,
    ) {
        let results = self.or_else(fast, fallback);
        self.define_all(&inst.results, &results);
    }

    /// Likewise, but gives the parts.
    pub(super) fn or_else(
        &mut self,
        fast: impl FnOnce(&mut Self, &mut Option<clif::Block>) -> Parts,
        fallback: impl FnOnce(&mut Self) -> Parts,
    ) -> Parts {
        let mut slow = None;
        let results = fast(self, &mut slow);
        let Some(slow) = slow else {
            return results;
        };
        let next = self.b.create_block();
        let merged: Parts = results
            .iter()
            .map(|&part| self.b.append_block_param(next, self.type_of(part)))
            .collect();
        self.b.ins().jump(next, &block_args(&results));
        self.b.switch_to_block(slow);
        let results = fallback(self);
        self.b.ins().jump(next, &block_args(&results));
        self.b.switch_to_block(next);
        merged
    }

    pub(super) fn access_by_hook(&mut self, inst: &Inst) -> Parts {
        let lanes = self.active_lanes();
        self.call_hook(inst, self.action(inst).0, lanes, &inst.args)
    }

    pub(super) fn require(&mut self, condition: clif::Value, slow: &mut Option<clif::Block>) {
        let slow = *slow.get_or_insert_with(|| self.cold_block());
        self.continue_if(condition, slow);
    }

    pub(super) fn require_within(
        &mut self,
        target: Target,
        offset: clif::Value,
        size: u64,
        slow: &mut Option<clif::Block>,
    ) {
        if !target.is_within {
            let limit = self.limit(target.end, size);
            let is_within = self.b.ins().icmp(IntCC::UnsignedLessThan, offset, limit);
            self.require(is_within, slow);
        }
        if let Some([start, end]) = target.watched {
            let own_end = self.b.ins().iadd_imm_u(offset, size as i64);
            let is_before = self
                .b
                .ins()
                .icmp(IntCC::UnsignedLessThanOrEqual, own_end, start);
            let is_after = self
                .b
                .ins()
                .icmp(IntCC::UnsignedLessThanOrEqual, end, offset);
            let is_apart = self.b.ins().bor(is_before, is_after);
            self.require(is_apart, slow);
        }
    }

    /// The least offset at which `size` bytes no longer fit.
    pub(super) fn limit(&mut self, end: clif::Value, size: u64) -> clif::Value {
        let (limit, zero) = (
            self.b.ins().iadd_imm_s(end, 1 - size as i64),
            self.b.ins().iconst(I64, 0),
        );
        self.b.ins().smax(limit, zero)
    }

    pub(super) fn target(&mut self, number: Value, action: Action, shape: &Shape) -> Target {
        let (known, number) = (self.numbers[number], self.scalar(number));
        self.target_of(number, known, action, shape)
    }

    pub(super) fn target_of(
        &mut self,
        number: clif::Value,
        known: Option<Allocation>,
        action: Action,
        shape: &Shape,
    ) -> Target {
        let region = self.region(number, known);
        let end = match action {
            Action::Read(_) | Action::Update(Atomic::Load, _) => offset_of!(Region, read_end),
            _ => offset_of!(Region, write_end),
        };
        let [mut start, mut shadow, mut end] =
            [offset_of!(Region, start), offset_of!(Region, shadow), end]
                .map(|field| self.region_field(region, field));
        if matches!(action, Action::Update(..)) {
            let read_end = self.region_field(region, offset_of!(Region, read_end));
            end = self.b.ins().umin(end, read_end);
        }
        let mut shadow_reach = None;
        match known {
            Some(Allocation::Variable(id))
                if let Some(&private) = self.shared.layout.privates.get(&id) =>
            {
                [start, shadow] = [0, private.room].map(|more| {
                    self.b
                        .ins()
                        .iadd_imm_u(self.frame, (private.offset + more) as i64)
                });
                if self.shared.flavour != Flavour::Debug {
                    let source = self.shared.source;
                    end = self
                        .b
                        .ins()
                        .iconst(I64, source.types.size(source.variables[id].ty) as i64);
                }
            }
            Some(_) => {}
            None => {
                let private = self.region_field(region, offset_of!(Region, private));
                let frame = self.b.ins().band(self.frame, private);
                [start, shadow] = [start, shadow].map(|part| self.b.ins().iadd(part, frame));
                shadow_reach = Some(self.region_field(region, offset_of!(Region, shadow_reach)));
            }
        }
        let space = known.and_then(|known| self.shared.unit.space(self.shared.source, known));
        let is_exclusive = matches!(space, Some(Space::Local | Space::Private));
        let may_be_watched =
            self.shared.flavour == Flavour::Observed && space != Some(Space::Private);
        let fields = [
            offset_of!(Region, watched_start),
            offset_of!(Region, watched_end),
        ];
        Target {
            start,
            shadow,
            shadow_reach,
            end,
            watched: may_be_watched.then(|| fields.map(|field| self.region_field(region, field))),
            is_within: shape.is_within,
            is_exclusive,
            private: known.and_then(|known| match known {
                Allocation::Variable(id) => self.shared.layout.privates.get(&id).copied(),
                _ => None,
            }),
        }
    }

    /// The addresses of an offset in the data, and in the shadow if the access has one.
    pub(super) fn addresses(
        &mut self,
        target: Target,
        shape: &Shape,
        offset: clif::Value,
    ) -> Parts {
        let mut addresses = Parts::from_elem(self.b.ins().iadd(target.start, offset), 1);
        if shape.is_shadowed {
            let offset = target
                .shadow_reach
                .map_or(offset, |reach| self.b.ins().band(offset, reach));
            addresses.push(self.b.ins().iadd(target.shadow, offset));
        }
        addresses
    }

    /// Does an access that is known to be allowed, for one lane.
    pub(super) fn transfer(
        &mut self,
        action: Action,
        shape: &Shape,
        target: Target,
        offset: clif::Value,
        values: &[clif::Value],
    ) -> Parts {
        let addresses = self.addresses(target, shape, offset);
        if let Action::Update(op, _) = action {
            return Parts::from_elem(
                self.update(
                    op,
                    scalar_type(shape.pieces[0].ty),
                    addresses[0],
                    values,
                    target.is_exclusive,
                ),
                1,
            );
        }
        let (mut values, mut results) = (values.iter(), Parts::new());
        for (plane, address) in addresses.into_iter().enumerate() {
            for piece in &shape.pieces {
                let ty = scalar_type(if plane == 0 {
                    piece.ty
                } else {
                    piece.ty.as_int()
                });
                match values.next() {
                    Some(&value) => {
                        self.b
                            .ins()
                            .store(PLAIN, value, address, piece.offset as i32);
                    }
                    None => {
                        results.push(self.b.ins().load(ty, PLAIN, address, piece.offset as i32))
                    }
                }
            }
        }
        results
    }

    pub(super) fn update(
        &mut self,
        op: Atomic,
        ty: clif::Type,
        address: clif::Value,
        operands: &[clif::Value],
        is_exclusive: bool,
    ) -> clif::Value {
        let (atomic, plain) = match op {
            Atomic::Load => return self.b.ins().atomic_load(ty, PLAIN, address),
            Atomic::CompareExchange if is_exclusive => {
                let old = self.b.ins().load(ty, PLAIN, address, 0);
                let is_expected = self.b.ins().icmp(IntCC::Equal, old, operands[0]);
                let new = self.b.ins().select(is_expected, operands[1], old);
                self.b.ins().store(PLAIN, new, address, 0);
                return old;
            }
            // Lanes that retry at one address mostly fail, and a load shows that sooner.
            Atomic::CompareExchange => {
                let (seen, done) = (
                    self.b.ins().atomic_load(ty, PLAIN, address),
                    self.b.create_block(),
                );
                let (old, swap) = (self.b.append_block_param(done, ty), self.b.create_block());
                let is_expected = self.b.ins().icmp(IntCC::Equal, seen, operands[0]);
                self.b
                    .ins()
                    .brif(is_expected, swap, &[], done, &[seen.into()]);
                self.b.switch_to_block(swap);
                let found = (self.b.ins()).atomic_cas(PLAIN, address, operands[0], operands[1]);
                self.b.ins().jump(done, &[found.into()]);
                self.b.switch_to_block(done);
                return old;
            }
            Atomic::Store | Atomic::Exchange => (AtomicRmwOp::Xchg, None),
            Atomic::Add => (AtomicRmwOp::Add, Some(Binary::Add)),
            Atomic::Sub => (AtomicRmwOp::Sub, Some(Binary::Sub)),
            Atomic::And => (AtomicRmwOp::And, Some(Binary::And)),
            Atomic::Or => (AtomicRmwOp::Or, Some(Binary::Or)),
            Atomic::Xor => (AtomicRmwOp::Xor, Some(Binary::Xor)),
            Atomic::SMin => (AtomicRmwOp::Smin, Some(Binary::SMin)),
            Atomic::UMin => (AtomicRmwOp::Umin, Some(Binary::UMin)),
            Atomic::SMax => (AtomicRmwOp::Smax, Some(Binary::SMax)),
            Atomic::UMax => (AtomicRmwOp::Umax, Some(Binary::UMax)),
        };
        if !is_exclusive {
            return self
                .b
                .ins()
                .atomic_rmw(ty, PLAIN, atomic, address, operands[0]);
        }
        let old = self.b.ins().load(ty, PLAIN, address, 0);
        let new = plain.map_or(operands[0], |plain| self.binary(plain, old, operands[0]));
        self.b.ins().store(PLAIN, new, address, 0);
        old
    }

    /// Zeroes a private variable, and fills its shadow with a mark.
    pub(super) fn reset(&mut self, variable: VarId, mark: u8) {
        let private = self.shared.layout.privates[&variable];
        self.fill(private.offset, private.room, 0);
        if self.shared.unit.has_shadows {
            self.fill(private.offset + private.room, private.room, mark);
        }
    }

    fn fill(&mut self, offset: u64, size: u64, byte: u8) {
        const UNROLLED: u64 = 128;
        let pattern = if size == 8 {
            self.b.ins().iconst(I64, i64::from_ne_bytes([byte; 8]))
        } else {
            let byte = self.b.ins().iconst(I8, i64::from(byte));
            self.b.ins().splat(I8X16, byte)
        };
        let store = |this: &mut Self, at: clif::Value, size: u64| {
            for more in (0..size).step_by(16) {
                this.b.ins().store(PLAIN, pattern, at, more as i32);
            }
        };
        let looped = if size > 2 * UNROLLED {
            size / UNROLLED * UNROLLED
        } else {
            0
        };
        let [start, rest] = [offset, offset + looped]
            .map(|offset| self.b.ins().iadd_imm_u(self.frame, offset as i64));
        store(self, rest, size - looped);
        if looped > 0 {
            let (again, done) = (self.b.create_block(), self.b.create_block());
            let at = self.b.append_block_param(again, I64);
            self.b.ins().jump(again, &[start.into()]);
            self.b.switch_to_block(again);
            store(self, at, UNROLLED);
            let next = self.b.ins().iadd_imm_u(at, UNROLLED as i64);
            let is_more = self.b.ins().icmp(IntCC::NotEqual, next, rest);
            self.b.ins().brif(is_more, again, &[next.into()], done, &[]);
            self.b.switch_to_block(done);
        }
    }
}
