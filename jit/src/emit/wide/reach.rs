//! Where the lanes of an access reach, once one check has passed them all.

use clstep_ir::{Inst, Ty, Value};
use clstep_passes::{Shape, Spread};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};

use crate::emit::memory::Target;
use crate::emit::{Emitter, Parts};

/// A lane's bytes lie at `first + lane * stride + index[lane] * scale`. That is within bounds for
/// every lane, whether it is active or not.
#[derive(Clone)]
pub struct Reach {
    pub first: clif::Value,
    pub stride: i64,
    /// Unsigned, with its scale.
    pub index: Option<(Parts, i64)>,
    /// How far apart the bytes of one lane lie: more than 1 if lanes are interleaved.
    pub spacing: i64,
}

type Slow = Option<clif::Block>;

impl Emitter<'_, '_> {
    pub(super) fn reach(
        &mut self,
        inst: &Inst,
        shape: &Shape,
        target: Target,
        is_guessed: bool,
        slow: &mut Slow,
    ) -> Reach {
        let (offset, size) = (inst.args[2], u64::from(shape.size));
        self.require_guard(inst.args[0], slow);
        // An idle lane holds any offset, so a proof that offsets are in bounds needs every lane active.
        let checked = Target {
            is_within: target.is_within && self.is_full(),
            ..target
        };
        let (parts, spread) = match is_guessed {
            true => self.as_neighbours(offset, size as i64, slow),
            false => (self.parts(offset), self.spread(offset)),
        };
        let mut reach = match spread {
            Spread::Uniform => self.strided(target, size, parts[0], 0, slow),
            Spread::Affine(stride) => self.strided(checked, size, parts[0], stride, slow),
            Spread::Scaled {
                stride: Some(stride),
                is_signed,
                scale,
            } => {
                let index = self.unwrapped(parts[1], stride, is_signed, checked, slow);
                let bytes = self.b.ins().imul_imm_s(index, scale);
                let first = self.b.ins().iadd(parts[0], bytes);
                self.strided(checked, size, first, stride * scale, slow)
            }
            Spread::Scaled {
                stride: None,
                is_signed,
                scale,
            } => self.indexed(
                target,
                size,
                parts[0],
                (&parts[1..], scale),
                is_signed,
                slow,
            ),
            Spread::Varying => {
                let index = self.capped_words(offset);
                let base = self.b.ins().iconst(I64, 0);
                self.indexed(target, size, base, (&index, 1), false, slow)
            }
        };
        if let Some(private) = target.private {
            let (granule, lanes) = (i64::from(private.granule), self.lanes() as i64);
            reach.spacing = if private.room as i64 > granule * lanes {
                lanes
            } else {
                1
            };
            reach.first = self.b.ins().imul_imm_s(reach.first, reach.spacing);
            reach.stride = reach.stride * reach.spacing + granule;
            reach
                .index
                .iter_mut()
                .for_each(|(_, scale)| *scale *= reach.spacing);
        }
        reach
    }

    /// Whether the lanes of an access are likely, but not known, to lie side by side.
    pub(super) fn may_be_neighbours(&self, inst: &Inst, shape: &Shape) -> bool {
        let (offset, size) = (inst.args[2], i64::from(shape.size));
        let is_open = match self.spread(offset) {
            Spread::Scaled {
                stride: None,
                scale,
                ..
            } => size % scale == 0,
            spread => spread == Spread::Varying,
        };
        is_open && self.wide().likely_stride(offset) == Some(size)
    }

    /// An offset in the form that shows this stride, or else the slow path.
    fn as_neighbours(&mut self, offset: Value, stride: i64, slow: &mut Slow) -> (Parts, Spread) {
        let parts = self.parts(offset);
        let (base, index, is_signed, scale) = match self.spread(offset) {
            Spread::Scaled {
                is_signed, scale, ..
            } => (parts[0], parts[1..].into(), is_signed, scale),
            // What does not fit is negative then, and so out of bounds.
            _ => (
                self.b.ins().iconst(I64, 0),
                self.capped_words(offset),
                true,
                1,
            ),
        };
        let (first, stride) = (self.lane(Ty::I32, &index, 0), stride / scale);
        let wanted = self.ramp(Ty::I32, first, stride);
        let errors = self.zip(&index, &wanted, |this, a, b| this.b.ins().bxor(a, b));
        let all = errors.into_iter().reduce(|a, b| self.b.ins().bor(a, b));
        let is_wrong = self.b.ins().vany_true(all.expect("there are lanes"));
        let is_right = self.b.ins().icmp_imm_u(IntCC::Equal, is_wrong, 0);
        self.require(is_right, slow);
        let stride = Some(stride);
        (
            [base, first][..].into(),
            Spread::Scaled {
                stride,
                is_signed,
                scale,
            },
        )
    }

    fn require_guard(&mut self, guard: Value, slow: &mut Slow) {
        if self.constant(guard) == Some(1) {
            return;
        }
        let holds = if self.is_uniform(&[guard]) {
            self.scalar(guard)
        } else {
            let (lanes, active) = (self.lanes_where(guard), self.active_lanes());
            self.b.ins().icmp(IntCC::Equal, lanes, active)
        };
        self.require(holds, slow);
    }

    /// The first lane's index, extended, if no later lane's wraps around.
    fn unwrapped(
        &mut self,
        index: clif::Value,
        stride: i64,
        is_signed: bool,
        target: Target,
        slow: &mut Slow,
    ) -> clif::Value {
        let first = self.resize(index, I64, is_signed);
        if !target.is_within {
            let rise = stride * (self.lanes() as i64 - 1);
            let (least, most) = if is_signed {
                (i32::MIN.into(), i32::MAX.into())
            } else {
                (0, u32::MAX.into())
            };
            let (order, end): (_, i64) = if rise > 0 {
                (IntCC::SignedLessThanOrEqual, most)
            } else {
                (IntCC::SignedGreaterThanOrEqual, least)
            };
            let holds = self.b.ins().icmp_imm_s(order, first, end - rise);
            self.require(holds, slow);
        }
        first
    }

    fn strided(
        &mut self,
        target: Target,
        size: u64,
        first: clif::Value,
        stride: i64,
        slow: &mut Slow,
    ) -> Reach {
        let rise = stride * (self.lanes() as i64 - 1);
        let lowest = self.b.ins().iadd_imm_s(first, rise.min(0));
        self.require_within(target, lowest, size + rise.unsigned_abs(), slow);
        Reach {
            first,
            stride,
            index: None,
            spacing: 1,
        }
    }

    /// Counts indices from the least that is within bounds, so that one unsigned comparison does.
    fn indexed(
        &mut self,
        target: Target,
        size: u64,
        base: clif::Value,
        (index, scale): (&[clif::Value], i64),
        is_signed: bool,
        slow: &mut Slow,
    ) -> Reach {
        let [lowest, highest] = [if is_signed { i32::MIN } else { 0 }, i32::MAX]
            .map(|end| self.b.ins().iconst(I64, i64::from(end)));
        let least = self.b.ins().sdiv_imm_s(base, scale);
        let least = self.b.ins().ineg(least);
        let least = self.b.ins().smax(least, lowest);
        let least = self.b.ins().smin(least, highest);
        let bytes = self.b.ins().imul_imm_s(least, scale);
        let first = self.b.ins().iadd(base, bytes);
        self.require_within(
            Target {
                is_within: false,
                ..target
            },
            first,
            size,
            slow,
        );

        let narrow = self.b.ins().ireduce(I32, least);
        let origin = self.splat(Ty::I32, narrow);
        let mut index = self.zip(index, &origin, |this, index, origin| {
            this.b.ins().isub(index, origin)
        });
        if !self.is_full() {
            let active = self.active_lanes();
            let masks = self.masks(active);
            index = self.zip(&index, &masks, |this, index, mask| {
                this.b.ins().band(index, mask)
            });
        }
        if !target.is_within {
            let last = self.b.ins().iadd_imm_s(target.end, -(size as i64));
            let room = self.b.ins().isub(last, first);
            let (most, unwrapped) = (
                self.b.ins().udiv_imm_u(room, scale),
                self.b.ins().isub(highest, least),
            );
            let most = self.b.ins().umin(most, unwrapped);
            let most = self.b.ins().ireduce(I32, most);
            let most = self.splat(Ty::I32, most)[0];
            let greatest = index
                .iter()
                .fold(most, |greatest, &part| self.b.ins().umax(greatest, part));
            let is_within = self.b.ins().icmp(IntCC::Equal, greatest, most);
            let is_within = self.b.ins().vall_true(is_within);
            self.require(is_within, slow);
        }
        Reach {
            first,
            stride: 0,
            index: Some((index, scale)),
            spacing: 1,
        }
    }
}
