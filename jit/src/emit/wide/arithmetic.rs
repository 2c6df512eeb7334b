//! Pure operations in lanes. What has no vector form is done for one lane after another.

use clstep_ir::machine::Machine;
use clstep_ir::{Binary, Cast, Compare, Inst, Native, Op, Ty, Unary, Value};
use clstep_passes::Spread;
use cranelift_codegen::ir::types::{I8X16, I32, I32X4, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use smallvec::smallvec;

use crate::emit::{Emitter, Parts};

impl Emitter<'_, '_> {
    pub(in crate::emit) fn wide_op(&mut self, inst: &Inst) -> Parts {
        if matches!(self.spread(inst.results[0]), Spread::Scaled { .. }) {
            return self.scaled_op(inst);
        }
        let (args, ty) = (&inst.args[..], self.function.values[inst.results[0]]);
        if let Op::Native(&Native {
            in_lanes: Some(function),
            ..
        }) = inst.op
        {
            return self.call_in_lanes(function as usize, args, ty);
        }
        let is_long = match inst.op {
            Op::Cast(Cast::FloatToHalf) => self.function.values[args[0]] == Ty::F64,
            Op::Machine(Machine::Describe(_)) if let Some(all) = self.wide().choices(args[0]) => {
                return self.for_each_choice(inst, all);
            }
            // Nothing else makes the address of a known allocation differ between lanes.
            Op::Machine(Machine::Pack)
                if self.numbers[args[0]].is_some() && self.is_uniform(args) =>
            {
                return self.pack_private(inst);
            }
            Op::Machine(Machine::Pack) => {
                self.wide().may_be_private(args[0]) || !self.is_uniform(&args[..1])
            }
            ref op => matches!(op, Op::Native(_) | Op::Machine(_)),
        };
        if is_long {
            return self.in_a_loop(inst, ty);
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

    /// For an operation that takes longer than the loop does. Only active lanes pay for it.
    fn in_a_loop(&mut self, inst: &Inst, ty: Ty) -> Parts {
        let operands: Vec<Parts> = inst.args.iter().map(|&arg| self.vectors(arg)).collect();
        self.for_each_result(ty, &operands, |this, lane, spilled| {
            let types = inst.args.iter().map(|&arg| this.function.values[arg]);
            let args: Parts = types
                .zip(spilled)
                .map(|(ty, &spilled)| this.spilled_lane(ty, spilled, lane))
                .collect();
            this.scalar_op(inst, &args)
        })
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
                (_, Cast::SignExtend) => self.signed_vectors(index),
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
            return (ty == Ty::I32).then(|| self.count_bits(op, a));
        }
        let a = self.vectors(a);
        let result = self.map(&a, |this, a| this.unary(op, a));
        Some(self.trim(ty, result))
    }

    /// Each is a count of the ones in some mask.
    fn count_bits(&mut self, op: Unary, a: Value) -> Parts {
        let (words, ones) = (self.vectors(a), self.repeat(Ty::I32, 0x0101_0101)[0]);
        self.map(&words, |this, word| {
            let mask = match op {
                Unary::Clz => {
                    let smeared = [1, 2, 4, 8, 16].into_iter().fold(word, |word, count| {
                        let lower = this.shift(Binary::UShr, &[word], count)[0];
                        this.b.ins().bor(word, lower)
                    });
                    this.b.ins().bnot(smeared)
                }
                Unary::Ctz => {
                    let negated = this.b.ins().ineg(word);
                    let from_lowest = this.b.ins().bor(word, negated);
                    this.b.ins().bnot(from_lowest)
                }
                _ => word,
            };
            let bytes = this.reinterpret(mask, I8X16);
            let counts = this.b.ins().popcnt(bytes);
            let counts = this.reinterpret(counts, I32X4);
            let sums = this.b.ins().imul(counts, ones);
            this.shift(Binary::UShr, &[sums], 24)[0]
        })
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
            SDiv | UDiv | SRem | URem => return self.wide_division(op, ty, a, b),
            SMulHigh | UMulHigh if ty == Ty::I32 => {
                let [a, b] = [a, b].map(|value| self.vectors(value));
                let products = self.wide_products(&a, &b, op == SMulHigh);
                self.halves(&products, 1)
            }
            SMulHigh | UMulHigh => return None,
            Shl | SShr | UShr | RotateLeft if !self.is_uniform(&[b]) => {
                let (a, counts) = (vectors(self, a), self.vectors(b));
                self.shift_each(op, ty, &a, &counts)?
            }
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

    pub(super) fn shift(&mut self, op: Binary, a: &[clif::Value], count: u32) -> Parts {
        let amount = self.b.ins().iconst(I32, i64::from(count));
        self.map(a, |this, a| {
            if count == 0 {
                a
            } else {
                this.binary(op, a, amount)
            }
        })
    }

    pub(super) fn wide_products(
        &mut self,
        a: &[clif::Value],
        b: &[clif::Value],
        is_signed: bool,
    ) -> Parts {
        let [a, b] = [a, b].map(|parts| self.extend(parts, is_signed));
        self.zip(&a, &b, |this, a, b| this.b.ins().imul(a, b))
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
    pub(super) fn saturated(&mut self, value: Value, is_signed: bool) -> Parts {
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
