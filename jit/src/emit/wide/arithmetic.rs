//! Pure operations in lanes. What has no vector form is done for one lane after another.

use clstep_ir::{Binary, Compare, Inst, Op, Ty, Unary, Value};
use clstep_passes::Spread;
use cranelift_codegen::ir::types::{I32, I32X4, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use smallvec::smallvec;

use crate::Action;
use crate::emit::scalar::half_conversion;
use crate::emit::{Emitter, Parts};

impl Emitter<'_, '_> {
    pub(in crate::emit) fn wide_op(&mut self, inst: &Inst) -> Parts {
        if matches!(self.spread(inst.results[0]), Spread::Scaled { .. }) {
            return self.scaled_op(inst);
        }
        let (args, ty) = (&inst.args[..], self.function.values[inst.results[0]]);
        let native = match inst.op {
            Op::Native(native) => Some(native),
            Op::Cast(cast) => half_conversion(cast, self.function.values[args[0]]),
            _ => None,
        };
        if let Some(native) = native {
            let lanes = self.active_lanes();
            return self.call_hook(inst, Action::Native(native), lanes, args);
        }
        let vectors = match inst.op {
            Op::Unary(op) => self.wide_unary(op, ty, args[0]),
            Op::Binary(op) => self.wide_binary(op, ty, args[0], args[1]),
            Op::Compare(op) => Some(self.wide_compare(op, args[0], args[1])),
            Op::Cast(op) => self.wide_cast(op, args[0], ty),
            Op::Select => {
                let [masks, then, otherwise] = [0, 1, 2].map(|index| self.vectors(args[index]));
                Some(self.blend(&masks, &then, &otherwise))
            }
            Op::Fma => {
                let [a, b, c] = [0, 1, 2].map(|index| self.vectors(args[index]));
                Some(
                    (0..a.len())
                        .map(|part| self.b.ins().fma(a[part], b[part], c[part]))
                        .collect(),
                )
            }
            _ => None,
        };
        vectors.unwrap_or_else(|| self.lane_by_lane(inst, ty))
    }

    fn lane_by_lane(&mut self, inst: &Inst, ty: Ty) -> Parts {
        let operand = |&arg: &Value| {
            if self.is_uniform(&[arg]) {
                Err(self.scalar(arg))
            } else {
                Ok(self.vectors(arg))
            }
        };
        let operands: Vec<_> = inst.args.iter().map(operand).collect();
        self.assemble(ty, |this, lane| {
            let args = inst
                .args
                .iter()
                .zip(&operands)
                .map(|(&arg, operand)| match operand {
                    Ok(vectors) => this.lane(this.function.values[arg], vectors, lane),
                    Err(scalar) => *scalar,
                });
            let args: Parts = args.collect();
            this.scalar_op(inst, &args)
        })
    }

    /// Extends an index, or works on the base and leaves the index alone.
    fn scaled_op(&mut self, inst: &Inst) -> Parts {
        if let Op::Cast(cast) = inst.op {
            let (index, mut parts): (_, Parts) =
                (inst.args[0], smallvec![self.b.ins().iconst(I64, 0)]);
            parts.extend(match (self.spread(index), cast) {
                (Spread::Affine(_), _) => self.parts(index),
                (_, clstep_ir::Cast::SignExtend) => self.signed_vectors(index),
                _ => self.vectors(index),
            });
            return parts;
        }
        let scaled = if self.is_uniform(&inst.args[..1]) {
            inst.args[1]
        } else {
            inst.args[0]
        };
        let (mut parts, bases) = (
            self.parts(scaled),
            [0, 1].map(|index| self.scalar(inst.args[index])),
        );
        parts[0] = self.scalar_op(inst, &bases);
        parts
    }

    fn wide_unary(&mut self, op: Unary, ty: Ty, a: Value) -> Option<Parts> {
        if matches!(op, Unary::Clz | Unary::Ctz | Unary::Popcount) {
            return None;
        }
        let a = self.vectors(a);
        let result = self.map(&a, |this, a| this.unary(op, a));
        Some(self.trim(ty, result))
    }

    fn wide_binary(&mut self, op: Binary, ty: Ty, a: Value, b: Value) -> Option<Parts> {
        use Binary::*;
        let is_signed = matches!(op, SMin | SMax | SShr);
        let vectors = |this: &mut Self, value| {
            if is_signed {
                this.signed_vectors(value)
            } else {
                this.vectors(value)
            }
        };
        let result = match op {
            SDiv | UDiv | SRem | URem => {
                return self.divide_by_constant(op, ty, a, self.constant(b)?);
            }
            SMulHigh | UMulHigh if ty == Ty::I32 => {
                let [a, b] = [a, b].map(|value| self.vectors(value));
                let products = self.wide_products(&a, &b, op == SMulHigh);
                self.halves(&products, 1)
            }
            SMulHigh | UMulHigh => return None,
            Shl | SShr | UShr | RotateLeft if !self.is_uniform(&[b]) => return None,
            Shl | SShr | UShr | RotateLeft => {
                let (a, count) = (vectors(self, a), self.scalar(b));
                let count = self.resize(count, I32, false);
                let count = self.b.ins().band_imm_u(count, i64::from(ty.bits() - 1));
                self.map(&a, |this, a| {
                    if op == RotateLeft {
                        this.rotate(ty, a, count)
                    } else {
                        this.binary(op, a, count)
                    }
                })
            }
            Mul if let Some(factor) = self.constant(b) => {
                let a = self.vectors(a);
                self.multiply(ty, &a, factor)
            }
            SMin | SMax | UMin | UMax if ty == Ty::I64 => {
                let [a, b] = [a, b].map(|value| self.vectors(value));
                self.zip(&a, &b, |this, a, b| {
                    let is_less = this.compare(
                        if is_signed {
                            Compare::SLt
                        } else {
                            Compare::ULt
                        },
                        a,
                        b,
                    );
                    let (then, otherwise) = if matches!(op, SMin | UMin) {
                        (a, b)
                    } else {
                        (b, a)
                    };
                    this.b.ins().bitselect(is_less, then, otherwise)
                })
            }
            _ => {
                let [a, b] = [a, b].map(|value| vectors(self, value));
                self.zip(&a, &b, |this, a, b| this.binary(op, a, b))
            }
        };
        Some(if matches!(op, And | Or | Xor | UShr | UMin | UMax) {
            result
        } else {
            self.trim(ty, result)
        })
    }

    fn rotate(&mut self, ty: Ty, a: clif::Value, count: clif::Value) -> clif::Value {
        let width = self.b.ins().iconst(I32, i64::from(ty.bits()));
        let rest = self.b.ins().isub(width, count);
        let (high, low) = (self.b.ins().ishl(a, count), self.b.ins().ushr(a, rest));
        self.b.ins().bor(high, low)
    }

    pub(super) fn multiply(&mut self, ty: Ty, a: &[clif::Value], factor: u64) -> Parts {
        if factor.is_power_of_two() {
            return self.shift(Binary::Shl, a, factor.ilog2());
        }
        let factor = self.repeat(ty, factor);
        self.zip(a, &factor, |this, a, factor| this.b.ins().imul(a, factor))
    }

    fn shift(&mut self, op: Binary, a: &[clif::Value], count: u32) -> Parts {
        let amount = self.b.ins().iconst(I32, i64::from(count));
        self.map(a, |this, a| {
            if count == 0 {
                a
            } else {
                this.binary(op, a, amount)
            }
        })
    }

    fn wide_products(&mut self, a: &[clif::Value], b: &[clif::Value], is_signed: bool) -> Parts {
        let [a, b] = [a, b].map(|parts| self.extend(parts, is_signed));
        self.zip(&a, &b, |this, a, b| this.b.ins().imul(a, b))
    }

    /// Multiplies by the reciprocal, which is exact for magnitudes up to 2^31.
    fn divide_by_constant(
        &mut self,
        op: Binary,
        ty: Ty,
        dividend: Value,
        divisor: u64,
    ) -> Option<Parts> {
        let is_signed = matches!(op, Binary::SDiv | Binary::SRem);
        if ty != Ty::I32
            || !(2..1 << 31).contains(&divisor)
            || !(is_signed || self.wide().is_small(dividend))
        {
            return None;
        }
        let (a, shift) = (
            self.vectors(dividend),
            31 + divisor.next_power_of_two().ilog2(),
        );
        let (magnitudes, reciprocal) = (
            self.map(&a, |this, a| this.b.ins().iabs(a)),
            self.repeat(ty, (1u64 << shift).div_ceil(divisor)),
        );
        let products = self.wide_products(&magnitudes, &reciprocal, false);
        let high = self.halves(&products, 1);
        let (quotients, signs) = (
            self.shift(Binary::UShr, &high, shift - 32),
            self.shift(Binary::SShr, &a, 31),
        );
        let quotients = self.zip(&quotients, &signs, |this, quotient, sign| {
            let flipped = this.b.ins().bxor(quotient, sign);
            this.b.ins().isub(flipped, sign)
        });
        if matches!(op, Binary::SDiv | Binary::UDiv) {
            return Some(quotients);
        }
        let multiples = self.multiply(ty, &quotients, divisor);
        Some(self.zip(&a, &multiples, |this, a, multiple| {
            this.b.ins().isub(a, multiple)
        }))
    }

    fn wide_compare(&mut self, op: Compare, a: Value, b: Value) -> Parts {
        let is_signed = matches!(op, Compare::SLt | Compare::SLe);
        let fits = |value| self.wide().is_small(value) || self.is_uniform(&[value]);
        // Ids are 64 bits wide in the source, but far smaller in fact.
        if self.function.values[a] == Ty::I64 && fits(a) && fits(b) {
            let [a, b] = [a, b].map(|value| self.saturated(value, is_signed));
            let op = match op {
                Compare::ULt => Compare::SLt,
                Compare::ULe => Compare::SLe,
                op => op,
            };
            return self.zip(&a, &b, |this, a, b| this.compare(op, a, b));
        }
        let [a, b] = [a, b].map(|value| {
            if is_signed {
                self.signed_vectors(value)
            } else {
                self.vectors(value)
            }
        });
        let masks = self.zip(&a, &b, |this, a, b| this.compare(op, a, b));
        if self.type_of(masks[0]) == I32X4 {
            masks
        } else {
            self.halves(&masks, 0)
        }
    }

    /// An `I64` in narrow lanes, where it compares with small values as it did.
    fn saturated(&mut self, value: Value, is_signed: bool) -> Parts {
        if self.wide().is_small(value) {
            return self.low_words(value);
        }
        let (scalar, [least, most]) = (
            self.scalar(value),
            [-1, i32::MAX.into()].map(|end: i64| self.b.ins().iconst(I64, end)),
        );
        let scalar = if is_signed {
            self.b.ins().smax(scalar, least)
        } else {
            scalar
        };
        let scalar = self.binary(
            if is_signed {
                Binary::SMin
            } else {
                Binary::UMin
            },
            scalar,
            most,
        );
        let scalar = self.b.ins().ireduce(I32, scalar);
        self.splat(Ty::I32, scalar)
    }

    /// Like [`Self::vectors`], with narrow types sign-extended.
    pub(super) fn signed_vectors(&mut self, value: Value) -> Parts {
        let (ty, vectors) = (self.function.values[value], self.vectors(value));
        let spare = if matches!(ty, Ty::I8 | Ty::I16) {
            32 - ty.bits()
        } else {
            0
        };
        let raised = self.shift(Binary::Shl, &vectors, spare);
        self.shift(Binary::SShr, &raised, spare)
    }

    /// Clears the bits of the lanes that a narrow type does not have.
    pub(super) fn trim(&mut self, ty: Ty, vectors: Parts) -> Parts {
        if !matches!(ty, Ty::I8 | Ty::I16) {
            return vectors;
        }
        let mask = self.repeat(ty, ty.mask());
        self.zip(&vectors, &mask, |this, a, mask| this.b.ins().band(a, mask))
    }
}
