//! Where each of our values lives in Cranelift's function.

use clstep_ir::{Inst, Op, Value};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use cranelift_frontend::Variable;
use smallvec::SmallVec;

use super::{Emitter, PLAIN, Parts};

#[derive(Clone, Default)]
pub enum Home<'a> {
    #[default]
    NotYet,
    /// Cheaper to make again at each use than to keep.
    Leaf(&'a Inst),
    Registers(Parts),
    /// Live across a suspension: each part is stored at an offset of the frame when it is defined.
    Frame(SmallVec<[(Variable, i32); 1]>),
}

impl Emitter<'_, '_> {
    pub(super) fn find_leaves(&mut self) {
        for inst in self.function.blocks[clstep_ir::Block::ENTRY]
            .insts
            .iter()
            .filter(|inst| inst.op.is_pure())
        {
            let is_query =
                matches!(inst.op, Op::WorkItem(_)) && self.constant(inst.args[0]).is_some();
            if inst.args.is_empty() || is_query {
                self.homes[inst.results[0]] = Home::Leaf(inst);
            }
        }
    }

    pub(super) fn keep_in_frame(&mut self) {
        let mut kept: Vec<Value> = self.across.values().flatten().copied().collect();
        kept.sort();
        kept.dedup();
        for value in kept {
            let slots = self.part_types(value).into_iter().map(|ty| {
                (
                    self.b.declare_var(ty),
                    self.shared.layout.reserve(ty.bytes().into()) as i32,
                )
            });
            self.homes[value] = Home::Frame(slots.collect());
        }
    }

    pub(super) fn reload(&mut self, value: Value) {
        let Home::Frame(slots) = self.homes[value].clone() else {
            unreachable!("it is live across a suspension")
        };
        for ((variable, offset), ty) in slots.into_iter().zip(self.part_types(value)) {
            let part = self.b.ins().load(ty, PLAIN, self.frame, offset);
            self.b.def_var(variable, part);
        }
    }

    pub(super) fn part_types(&self, value: Value) -> SmallVec<[clif::Type; 8]> {
        self.spread_types(self.function.values[value], self.spread(value))
    }

    pub(super) fn define(&mut self, value: Value, parts: &[clif::Value]) {
        let Home::Frame(slots) = &self.homes[value] else {
            self.homes[value] = Home::Registers(parts.into());
            return;
        };
        for (&(variable, offset), &part) in slots.iter().zip(parts) {
            self.b.def_var(variable, part);
            self.b.ins().store(PLAIN, part, self.frame, offset);
        }
    }

    /// `parts` holds those of each value in turn.
    pub(super) fn define_all(&mut self, values: &[Value], mut parts: &[clif::Value]) {
        for &value in values {
            let own;
            (own, parts) = parts.split_at(self.part_types(value).len());
            self.define(value, own);
        }
    }

    pub(super) fn parts(&mut self, value: Value) -> Parts {
        match &self.homes[value] {
            Home::NotYet => unreachable!("{value} is used before its definition"),
            &Home::Leaf(inst) => self.pure(inst),
            Home::Registers(parts) => parts.clone(),
            Home::Frame(slots) => slots
                .iter()
                .map(|&(variable, _)| self.b.use_var(variable))
                .collect(),
        }
    }

    /// A value that is the same in every lane.
    pub(super) fn scalar(&mut self, value: Value) -> clif::Value {
        self.parts(value)[0]
    }

    pub(super) fn constant(&self, value: Value) -> Option<u64> {
        match self.homes[value] {
            Home::Leaf(&Inst {
                op: Op::Const(bits),
                ..
            }) => Some(bits),
            _ => None,
        }
    }

    /// An argument, spread as its parameter is.
    pub(super) fn parts_for(&mut self, param: Value, arg: Value) -> Parts {
        if self.spread(param) == self.spread(arg) {
            self.parts(arg)
        } else {
            self.vectors(arg)
        }
    }
}
