//! Makes a loop that may spin yield to the other work-items now and then.

use std::collections::BTreeMap;

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{Access, Binary, Block, Cast, Compare, Ty, Value, Values};

use super::{Lowering, access, pieces};
use crate::edit::Edit;
use crate::spins::Spin;
use crate::{Event, Shape, inline};

/// It yields after this many iterations in a row that leave its state as it was.
const IDLE_TURN: u64 = 16;
/// And after this many in any case.
const BUSY_TURN: u64 = 4096;

/// For the header of each such loop: a hash of its state, for how many iterations that has been the
/// same, and how many iterations there have been. They are the header's last parameters until it is
/// lowered, and then what the next iteration gets.
pub(super) type Counters = BTreeMap<Block, [Value; 3]>;

impl Lowering<'_> {
    /// Starts the header of a loop, and goes on in a new block.
    pub(super) fn yield_at_times(&mut self, header: Block, spin: &Spin) {
        self.b.follow(spin.poll);
        let [previous, idle, iterations] = self.counters[&header];
        let hash = self.hash_state(header, spin);
        let b = &mut self.b;
        let (is_same, zero) = (b.compare(Compare::Eq, hash, previous), b.int(Ty::I64, 0));
        let [idle, iterations] = [idle, iterations].map(|it| b.binary_with(Binary::Add, it, 1));
        let idle = b.select(is_same, idle, zero);
        self.counters.insert(header, [hash, idle, iterations]);

        let [is_idle_due, is_busy_due] =
            [(idle, IDLE_TURN), (iterations, BUSY_TURN)].map(|(count, turn)| {
                let within = b.binary_with(Binary::And, count, turn - 1);
                let is_whole = b.compare_with(Compare::Eq, within, 0);
                let has_started = b.compare_with(Compare::Ne, count, 0);
                b.binary(Binary::And, is_whole, has_started)
            });
        let is_due = b.binary(Binary::Or, is_idle_due, is_busy_due);
        let [pause, rest] = [(); 2].map(|()| b.add_block(&[]));
        // The state may be uninitialised, and this branch is not the user's.
        b.span = inline::inside_builtin();
        b.branch(is_due, pause, rest);

        b.block = pause;
        b.follow(spin.poll);
        let turn = b.constant(Ty::I64, IDLE_TURN);
        let is_idle = b.compare(Compare::ULt, turn, idle);
        let is_idle = b.binary_with(Binary::And, is_idle, spin.is_state_whole.into());
        let is_idle = b.cast(Cast::ZeroExtend, is_idle, Ty::I64);
        self.wait(Event::Yield, &[is_idle], &[]);
        self.b.end(clstep_ir::Terminator::Jump(rest.into()));
        self.b.block = rest;
    }

    /// What an edge from the present block passes for its target's [`Counters`].
    pub(super) fn counters_for(&mut self, to: Block) -> Values {
        match self.counters.get(&to) {
            None => Values::new(),
            Some(next) if self.loops.contains(to, self.place.block) => next[..].into(),
            Some(_) => [0, -1, 0].map(|it| self.b.int(Ty::I64, it))[..].into(),
        }
    }

    fn hash_state(&mut self, header: Block, spin: &Spin) -> Value {
        let mut parts = self.parts(&self.source.blocks[header].params);
        for &variable in &spin.state {
            let ty = self.module.variables[variable].ty;
            let pieces = pieces::pieces_of(&self.module.types, ty);
            let types: Vec<Ty> = pieces.iter().map(|piece| piece.ty).collect();
            let shape = Shape {
                is_silent: true,
                ..access::shape(pieces, Access::aligned(1))
            };
            let read = clstep_ir::Op::Machine(Machine::Read(self.tables.access(shape)));
            let [number, offset] = self.start_of(Allocation::Variable(variable));
            let always = self.b.constant(Ty::Bool, 1);
            if !types.is_empty() {
                parts.extend(self.b.inst(read, &[always, number, offset], &types));
            }
        }
        let b = &mut self.b;
        let start = b.int(Ty::I64, 0);
        parts.into_iter().fold(start, |hash, mut part| {
            if b.ty(part).is_float() {
                part = b.cast(Cast::Bits, part, b.ty(part).as_int());
            }
            let part = b.resize(part, Ty::I64, false);
            let turned = b.binary_with(Binary::RotateLeft, hash, 29);
            crate::waits::mix(b, turned, part)
        })
    }
}
