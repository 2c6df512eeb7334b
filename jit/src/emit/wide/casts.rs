//! Conversions in lanes.

use clstep_ir::{Cast, Ty, Value};
use clstep_passes::Spread;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32X4, I32, I32X4};
use cranelift_codegen::ir::{self as clif, InstBuilder};

use super::vector_type;
use crate::emit::{Emitter, Parts};

impl Emitter<'_, '_> {
    /// `None` where there is no vector form.
    pub(super) fn wide_cast(&mut self, op: Cast, a: Value, to: Ty) -> Option<Parts> {
        let from = self.function.values[a];
        Some(match op {
            Cast::ZeroExtend | Cast::SignExtend => {
                let is_signed = op == Cast::SignExtend;
                let mut words = if is_signed {
                    self.signed_vectors(a)
                } else {
                    self.vectors(a)
                };
                if from == Ty::Bool && !is_signed {
                    words = self.map(&words, |this, mask| this.b.ins().ineg(mask));
                }
                match to {
                    Ty::I64 => self.extend(&words, is_signed),
                    _ if is_signed => self.trim(to, words),
                    _ => words,
                }
            }
            Cast::Truncate => {
                let words = self.low_words(a);
                self.trim(to, words)
            }
            Cast::Bits => {
                let vectors = self.vectors(a);
                self.map(&vectors, |this, part| {
                    this.reinterpret(part, vector_type(to))
                })
            }
            Cast::SignedToFloat | Cast::UnsignedToFloat => {
                self.integer_to_float(a, to, op == Cast::SignedToFloat)?
            }
            Cast::FloatToSigned | Cast::FloatToSignedSat if from == Ty::F32 && to != Ty::I64 => {
                self.float_to_integer(a, to, true)
            }
            Cast::FloatToUnsigned | Cast::FloatToUnsignedSat
                if from == Ty::F32 && to != Ty::I64 =>
            {
                self.float_to_integer(a, to, false)
            }
            Cast::HalfToFloat | Cast::FloatToHalf => {
                let vectors = self.vectors(a);
                self.map(&vectors, |this, part| this.convert_halves(op, part))
            }
            Cast::FloatToFloat if to == Ty::F64 => {
                let vectors = self.vectors(a);
                let pairs = self.pairs(&vectors);
                self.map(&pairs, |this, pair| this.b.ins().fvpromote_low(pair))
            }
            Cast::FloatToFloat => {
                let vectors = self.vectors(a);
                let pairs = self.map(&vectors, |this, part| this.b.ins().fvdemote(part));
                pairs
                    .chunks(2)
                    .map(|two| self.shuffle(two[0], two[1], [0, 1, 4, 5], F32X4))
                    .collect()
            }
            _ => return None,
        })
    }

    fn integer_to_float(&mut self, a: Value, to: Ty, is_signed: bool) -> Option<Parts> {
        let (from, is_small) = (self.function.values[a], self.wide().is_small(a));
        let words = match from {
            Ty::I64 if is_small => self.low_words(a),
            Ty::I64 => return None,
            _ if is_signed => self.signed_vectors(a),
            _ => self.vectors(a),
        };
        match (to, is_signed || is_small) {
            (Ty::F32, true) => Some(self.map(&words, |this, part| {
                this.b.ins().fcvt_from_sint(F32X4, part)
            })),
            (Ty::F32, false) => Some(self.map(&words, |this, part| {
                this.b.ins().fcvt_from_uint(F32X4, part)
            })),
            _ => Some(self.doubles(&words, is_signed)),
        }
    }

    fn float_to_integer(&mut self, a: Value, to: Ty, is_signed: bool) -> Parts {
        let floats = self.vectors(a);
        if to == Ty::I32 && !is_signed {
            return self.map(&floats, |this, part| {
                this.b.ins().fcvt_to_uint_sat(I32X4, part)
            });
        }
        let words = self.map(&floats, |this, part| {
            this.b.ins().fcvt_to_sint_sat(I32X4, part)
        });
        if to == Ty::I32 {
            return words;
        }
        let most = to.mask() >> u32::from(is_signed);
        let [least, most] =
            [if is_signed { !most } else { 0 }, most].map(|end| self.repeat(Ty::I32, end)[0]);
        let clamped = self.map(&words, |this, part| {
            let raised = this.b.ins().smax(part, least);
            this.b.ins().smin(raised, most)
        });
        self.trim(to, clamped)
    }

    /// Each two lanes, at the start of a vector of their own.
    fn pairs(&mut self, vectors: &[clif::Value]) -> Parts {
        vectors
            .iter()
            .flat_map(|&part| {
                [
                    part,
                    self.shuffle(part, part, [2, 3, 2, 3], self.type_of(part)),
                ]
            })
            .collect()
    }

    /// From 32-bit lanes to 64-bit ones.
    pub(super) fn extend(&mut self, words: &[clif::Value], is_signed: bool) -> Parts {
        let both = |&part: &clif::Value| match is_signed {
            true => [
                self.b.ins().swiden_low(part),
                self.b.ins().swiden_high(part),
            ],
            false => [
                self.b.ins().uwiden_low(part),
                self.b.ins().uwiden_high(part),
            ],
        };
        words.iter().flat_map(both).collect()
    }

    /// The low (0) or the high (1) half of each 64-bit lane.
    pub(super) fn halves(&mut self, vectors: &[clif::Value], half: u8) -> Parts {
        vectors
            .chunks(2)
            .map(|two| self.shuffle(two[0], two[1], [0, 2, 4, 6].map(|word| word + half), I32X4))
            .collect()
    }

    /// An `I64` in 32 bits, which are all ones if it needs more.
    pub(super) fn capped_words(&mut self, value: Value) -> Parts {
        if self.wide().is_narrow(value) {
            return self.low_words(value);
        }
        let (parts, zero) = (self.vectors(value), self.repeat(Ty::I32, 0)[0]);
        let [low, high] = [0, 1].map(|half| self.halves(&parts, half));
        self.zip(&low, &high, |this, low, high| {
            let is_far = this.b.ins().icmp(IntCC::NotEqual, high, zero);
            this.b.ins().bor(low, is_far)
        })
    }

    /// The low 32 bits of an integer, without making wider lanes first.
    pub(super) fn low_words(&mut self, value: Value) -> Parts {
        if self.function.values[value] != Ty::I64 {
            return self.vectors(value);
        }
        let parts = self.parts(value);
        let (index, scale) = match self.spread(value) {
            Spread::Varying => return self.halves(&parts, 0),
            Spread::Uniform => (self.repeat(Ty::I32, 0), 1),
            Spread::Affine(stride) => (
                self.constants(Ty::I32, |lane| (lane as i64 * stride) as u64),
                1,
            ),
            Spread::Scaled {
                stride: Some(stride),
                scale,
                ..
            } => (self.ramp(Ty::I32, parts[1], stride), scale),
            Spread::Scaled {
                stride: None,
                scale,
                ..
            } => (parts[1..].into(), scale),
        };
        let (scaled, base) = (
            self.multiply(Ty::I32, &index, scale as u64),
            self.b.ins().ireduce(I32, parts[0]),
        );
        let base = self.splat(Ty::I32, base);
        self.zip(&base, &scaled, |this, base, scaled| {
            this.b.ins().iadd(base, scaled)
        })
    }
}
