//! Conversions between halves and floats, in lanes. A NaN keeps its payload, and becomes quiet.

use clstep_ir::{Binary, Cast, Ty};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, F32X4, I16, I32, I32X4};
use cranelift_codegen::ir::{self as clif, InstBuilder};

use crate::emit::Emitter;

/// The significant bits that a float has more than a half.
const EXTRA_BITS: u32 = 13;
/// The difference between their exponents' biases, in a float's place.
const BIAS: u32 = 112 << 23;
/// As floats: the least normal half, and infinity.
const LEAST_NORMAL: u32 = 113 << 23;
const INFINITY: u32 = 255 << 23;

impl Emitter<'_, '_> {
    /// A call would make the code around it spill its vectors.
    pub(in crate::emit) fn convert_one_half(&mut self, op: Cast, a: clif::Value) -> clif::Value {
        let bits = self.widen_bits(a, I32);
        let words = self.b.ins().scalar_to_vector(I32X4, bits);
        let converted = self.convert_halves(op, words);
        let converted = self.reinterpret(converted, I32X4);
        let bits = self.b.ins().extractlane(converted, 0);
        match op {
            Cast::HalfToFloat => self.reinterpret(bits, F32),
            _ => self.b.ins().ireduce(I16, bits),
        }
    }

    pub(super) fn convert_halves(&mut self, op: Cast, a: clif::Value) -> clif::Value {
        let words = self.reinterpret(a, I32X4);
        match op {
            Cast::HalfToFloat => self.halves_to_floats(words),
            _ => self.floats_to_halves(words),
        }
    }

    fn halves_to_floats(&mut self, halves: clif::Value) -> clif::Value {
        let magnitude = self.with_word(Binary::And, halves, 0x7fff);
        let moved = self.shift(Binary::Shl, &[magnitude], EXTRA_BITS)[0];
        let normal = self.with_word(Binary::Add, moved, BIAS);
        let raised = self.with_word(Binary::Add, moved, LEAST_NORMAL);
        let subnormal = self.with_float(Binary::FSub, raised, LEAST_NORMAL);
        let finite = self.if_above(magnitude, 0x3ff, normal, subnormal);
        let [beyond, quiet] = [(0x7bff, INFINITY), (0x7c00, 1 << 22)].map(|(limit, bits)| {
            let is_above = self.is_above(magnitude, limit);
            self.with_word(Binary::And, is_above, bits)
        });
        let sign = self.b.ins().bxor(halves, magnitude);
        let sign = self.shift(Binary::Shl, &[sign], 16)[0];
        let parts = [beyond, quiet, sign].into_iter();
        let bits = parts.fold(finite, |all, part| self.b.ins().bor(all, part));
        self.reinterpret(bits, F32X4)
    }

    fn floats_to_halves(&mut self, floats: clif::Value) -> clif::Value {
        // Floats of this size are as far apart as subnormal halves, so an addition rounds.
        const SHIFTER: u32 = 0.5f32.to_bits();
        let magnitude = self.with_word(Binary::And, floats, u32::MAX >> 1);
        let shifted = self.with_float(Binary::FAdd, magnitude, SHIFTER);
        let subnormal = self.with_word(Binary::Sub, shifted, SHIFTER);
        let kept = self.shift(Binary::UShr, &[magnitude], EXTRA_BITS)[0];
        let is_odd = self.with_word(Binary::And, kept, 1);
        let rounded = self.with_word(Binary::Sub, magnitude, BIAS - 0xfff);
        let rounded = self.b.ins().iadd(rounded, is_odd);
        let normal = self.shift(Binary::UShr, &[rounded], EXTRA_BITS)[0];
        let normal = self.with_word(Binary::UMin, normal, 0x7c00);
        let number = self.if_above(magnitude, LEAST_NORMAL - 1, normal, subnormal);
        let payload = self.with_word(Binary::And, kept, 0x3ff);
        let nan = self.with_word(Binary::Or, payload, 0x7e00);
        let half = self.if_above(magnitude, INFINITY, nan, number);
        let sign = self.b.ins().bxor(floats, magnitude);
        let sign = self.shift(Binary::UShr, &[sign], 16)[0];
        self.b.ins().bor(half, sign)
    }

    fn with_word(&mut self, op: Binary, words: clif::Value, word: u32) -> clif::Value {
        let word = self.repeat(Ty::I32, word.into())[0];
        self.binary(op, words, word)
    }

    /// Takes and gives the bits of floats.
    fn with_float(&mut self, op: Binary, words: clif::Value, bits: u32) -> clif::Value {
        let (floats, other) = (
            self.reinterpret(words, F32X4),
            self.repeat(Ty::F32, bits.into()),
        );
        let result = self.binary(op, floats, other[0]);
        self.reinterpret(result, I32X4)
    }

    fn is_above(&mut self, magnitude: clif::Value, limit: u32) -> clif::Value {
        let limit = self.repeat(Ty::I32, limit.into())[0];
        self.b
            .ins()
            .icmp(IntCC::SignedGreaterThan, magnitude, limit)
    }

    fn if_above(
        &mut self,
        magnitude: clif::Value,
        limit: u32,
        then: clif::Value,
        otherwise: clif::Value,
    ) -> clif::Value {
        let is_above = self.is_above(magnitude, limit);
        self.b.ins().bitselect(is_above, then, otherwise)
    }
}
