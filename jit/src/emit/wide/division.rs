//! Integer division in lanes, for which processors have no instruction.

use clstep_ir::{Binary, Ty, Value};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::F64X2;
use cranelift_codegen::ir::{self as clif, InstBuilder};

use crate::emit::{Emitter, Parts};

/// Adding this to a whole double of up to 51 bits leaves it in the low bits, in two's complement.
const SHIFTER: f64 = (3u64 << 51) as f64;

impl Emitter<'_, '_> {
    /// `None` where the operands need more than 32 bits.
    pub(super) fn wide_division(
        &mut self,
        op: Binary,
        ty: Ty,
        dividend: Value,
        divisor: Value,
    ) -> Option<Parts> {
        let is_signed = matches!(op, Binary::SDiv | Binary::SRem);
        let is_small = self.wide().is_small(dividend);
        let (a, b) = match ty {
            Ty::I64 if is_small && !is_signed && self.is_uniform(&[divisor]) => {
                (self.low_words(dividend), self.saturated(divisor, false))
            }
            Ty::I64 => return None,
            _ if is_signed => (self.signed_vectors(dividend), self.signed_vectors(divisor)),
            _ => (self.vectors(dividend), self.vectors(divisor)),
        };
        let quotients = match self.constant(divisor) {
            Some(known @ 2..0x8000_0000) if ty.size() >= 4 && (is_signed || is_small) => {
                self.divide_by_constant(&a, known)
            }
            _ => self.divide_in_doubles(&a, &b, is_signed, self.is_uniform(&[divisor])),
        };
        let mut results = quotients;
        if matches!(op, Binary::SRem | Binary::URem) {
            let multiples = self.zip(&results, &b, |this, quotient, b| {
                this.b.ins().imul(quotient, b)
            });
            results = self.zip(&a, &multiples, |this, a, multiple| {
                this.b.ins().isub(a, multiple)
            });
        }
        if self.constant(divisor).is_none_or(|known| known == 0) {
            let zero = self.repeat(Ty::I32, 0)[0];
            results = self.zip(&results, &b, |this, result, b| {
                let is_zero = this.b.ins().icmp(IntCC::Equal, b, zero);
                this.b.ins().band_not(result, is_zero)
            });
        }
        Some(if ty == Ty::I64 {
            self.extend(&results, false)
        } else {
            self.trim(ty, results)
        })
    }

    /// Multiplies by the reciprocal, which is exact for magnitudes up to 2^31.
    fn divide_by_constant(&mut self, a: &[clif::Value], divisor: u64) -> Parts {
        let shift = 31 + divisor.next_power_of_two().ilog2();
        let magnitudes = self.map(a, |this, a| this.b.ins().iabs(a));
        let reciprocal = self.repeat(Ty::I32, (1u64 << shift).div_ceil(divisor));
        let products = self.wide_products(&magnitudes, &reciprocal, false);
        let high = self.halves(&products, 1);
        let (quotients, signs) = (
            self.shift(Binary::UShr, &high, shift - 32),
            self.shift(Binary::SShr, a, 31),
        );
        self.zip(&quotients, &signs, |this, quotient, sign| {
            let flipped = this.b.ins().bxor(quotient, sign);
            this.b.ins().isub(flipped, sign)
        })
    }

    /// A double's quotient of 32-bit integers truncates to theirs. So does a product with the
    /// reciprocal, once that is raised by more than its rounding and less than one part in 2^32.
    fn divide_in_doubles(
        &mut self,
        a: &[clif::Value],
        b: &[clif::Value],
        is_signed: bool,
        is_uniform: bool,
    ) -> Parts {
        let [a, b] = [a, b].map(|words| self.doubles(words, is_signed));
        let quotients = if is_uniform {
            let (raised_one, divisor) = (
                self.b.ins().f64const(1.0 + 2f64.powi(-40)),
                self.b.ins().extractlane(b[0], 0),
            );
            let reciprocal = self.b.ins().fdiv(raised_one, divisor);
            let reciprocal = self.b.ins().splat(F64X2, reciprocal);
            self.map(&a, |this, a| this.b.ins().fmul(a, reciprocal))
        } else {
            self.zip(&a, &b, |this, a, b| this.b.ins().fdiv(a, b))
        };
        let shifter = self.repeat(Ty::F64, SHIFTER.to_bits())[0];
        let shifted = self.map(&quotients, |this, quotient| {
            let whole = this.b.ins().trunc(quotient);
            this.b.ins().fadd(whole, shifter)
        });
        self.halves(&shifted, 0)
    }

    /// Converts 32-bit integers.
    pub(super) fn doubles(&mut self, words: &[clif::Value], is_signed: bool) -> Parts {
        let (wide, bits) = (
            self.extend(words, is_signed),
            self.repeat(Ty::I64, SHIFTER.to_bits())[0],
        );
        let shifter = self.reinterpret(bits, F64X2);
        self.map(&wide, |this, wide| {
            let shifted = this.b.ins().iadd(wide, bits);
            let shifted = this.reinterpret(shifted, F64X2);
            this.b.ins().fsub(shifted, shifter)
        })
    }
}
