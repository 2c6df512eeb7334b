//! Cheaper ways to tell in which lanes a condition holds than through its vectors.

use clstep_ir::{Binary, Compare, Inst, Op, Ty, Unary, Value};
use clstep_passes::Spread;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};

use crate::emit::Emitter;
use crate::emit::values::Home;

#[derive(Clone, Copy, Default)]
pub enum Shortcut {
    #[default]
    None,
    /// Those lanes, whether they are active or not.
    Lanes(clif::Value),
    /// A vector that is zero if it holds in none.
    Witness(clif::Value),
}

impl Emitter<'_, '_> {
    /// Cranelift drops whichever of this and the vectors is not used.
    pub(in crate::emit) fn find_shortcut(&mut self, inst: &Inst) {
        let result = inst.results[0];
        let is_kept = matches!(self.homes[result], Home::Frame(_));
        if self.function.values[result] != Ty::Bool || self.is_uniform(&[result]) || is_kept {
            return;
        }
        let lanes = match (&inst.op, &inst.args[..]) {
            (&Op::Compare(op), &[a, b]) => self.compare_ids(op, a, b),
            (Op::Unary(Unary::Not), &[a]) => self.known_lanes(a).map(|it| self.other_lanes(it)),
            (&Op::Binary(op @ (Binary::And | Binary::Or)), &[a, b]) => {
                let both = self.known_lanes(a).zip(self.known_lanes(b));
                both.map(|(a, b)| self.binary(op, a, b))
            }
            _ => None,
        };
        self.shortcuts[result] = match (lanes, &inst.op, &inst.args[..]) {
            (Some(lanes), ..) => Shortcut::Lanes(lanes),
            (_, Op::Compare(Compare::Ne), &[a, b]) if self.constant(b) == Some(0) => {
                let parts = self.vectors(a).into_iter();
                let all = parts.reduce(|a, b| self.b.ins().bor(a, b));
                all.map_or(Shortcut::None, Shortcut::Witness)
            }
            _ => Shortcut::None,
        };
    }

    pub(super) fn known_lanes(&mut self, condition: Value) -> Option<clif::Value> {
        if let Shortcut::Lanes(lanes) = self.shortcuts[condition] {
            return Some(lanes);
        }
        self.is_uniform(&[condition]).then(|| {
            let (holds, every_lane) = (self.scalar(condition), self.every_lane());
            let mask = self.b.ins().bmask(I32, holds);
            self.b.ins().band_imm_u(mask, every_lane)
        })
    }

    /// Holds if the condition does in any lane, and perhaps for an idle one.
    pub(in crate::emit) fn may_hold(&mut self, condition: Value) -> Option<clif::Value> {
        match self.shortcuts[condition] {
            Shortcut::Witness(vector) => Some(self.b.ins().vany_true(vector)),
            _ => None,
        }
    }

    fn other_lanes(&mut self, lanes: clif::Value) -> clif::Value {
        let every_lane = self.every_lane();
        self.b.ins().bxor_imm_u(lanes, every_lane)
    }

    /// A bound parts the lanes of an id in two runs.
    fn compare_ids(&mut self, op: Compare, a: Value, b: Value) -> Option<clif::Value> {
        let is_id = |it| self.spread(it) == Spread::Affine(1) && self.wide().is_small(it);
        let is_first = is_id(a);
        let (id, bound) = if is_first { (a, b) } else { (b, a) };
        if !is_id(id) || !self.is_uniform(&[bound]) {
            return None;
        }
        let is_signed = matches!(op, Compare::SLt | Compare::SLe);
        let (first, bound) = (self.scalar(id), self.scalar(bound));
        let (first, mut bound) = (
            self.resize(first, I64, false),
            self.resize(bound, I64, is_signed),
        );
        if self.function.values[id] == Ty::I64 {
            let [least, most] = [-1, 1 << 32].map(|end| self.b.ins().iconst(I64, end));
            bound = match is_signed {
                true => self.b.ins().smin(bound, most),
                false => self.b.ins().umin(bound, most),
            };
            if is_signed {
                bound = self.b.ins().smax(bound, least);
            }
        }
        let distance = self.b.ins().isub(bound, first);
        let [below, up_to] = [0, 1].map(|more| self.first_lanes(distance, more));
        Some(match (op, is_first) {
            (Compare::Eq, _) => self.b.ins().bxor(below, up_to),
            (Compare::Ne, _) => {
                let equal = self.b.ins().bxor(below, up_to);
                self.other_lanes(equal)
            }
            (Compare::SLt | Compare::ULt, true) => below,
            (Compare::SLt | Compare::ULt, false) => self.other_lanes(up_to),
            (_, true) => up_to,
            (_, false) => self.other_lanes(below),
        })
    }

    /// As many as there are of the first `count + more`.
    fn first_lanes(&mut self, count: clif::Value, more: i64) -> clif::Value {
        let [none, one, all] = [0, 1, self.lanes() as i64].map(|it| self.b.ins().iconst(I64, it));
        let count = self.b.ins().iadd_imm_s(count, more);
        let count = self.b.ins().smax(count, none);
        let count = self.b.ins().smin(count, all);
        let beyond = self.b.ins().ishl(one, count);
        let lanes = self.b.ins().isub(beyond, one);
        self.b.ins().ireduce(I32, lanes)
    }
}
