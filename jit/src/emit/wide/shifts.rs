//! Shifts whose count differs between lanes. Cranelift has none, so they are multiplications.

use clstep_ir::{Binary, Ty};
use cranelift_codegen::ir::types::{I8X16, I32X4};
use cranelift_codegen::ir::{self as clif, InstBuilder};

use crate::emit::{Emitter, Parts};

impl Emitter<'_, '_> {
    /// `None` where there is no vector form. For `SShr`, narrow lanes must be sign-extended.
    pub(super) fn shift_each(
        &mut self,
        op: Binary,
        ty: Ty,
        a: &[clif::Value],
        counts: &[clif::Value],
    ) -> Option<Parts> {
        if ty == Ty::I64 || op == Binary::RotateLeft && ty != Ty::I32 {
            return None;
        }
        let most = self.repeat(Ty::I32, (ty.bits() - 1).into());
        let counts = self.zip(counts, &most, |this, n, most| this.b.ins().band(n, most));
        Some(match op {
            Binary::Shl => {
                let factors = self.powers_of_two(&counts);
                self.zip(a, &factors, |this, a, factor| this.b.ins().imul(a, factor))
            }
            Binary::RotateLeft => {
                let factors = self.powers_of_two(&counts);
                let products = self.wide_products(a, &factors, false);
                let [low, high] = [0, 1].map(|half| self.halves(&products, half));
                self.zip(&low, &high, |this, low, high| this.b.ins().bor(low, high))
            }
            Binary::UShr => self.shift_each_down(a, &counts),
            _ => {
                let signs = self.shift(Binary::SShr, a, 31);
                let flip = |this: &mut Self, a, sign| this.b.ins().bxor(a, sign);
                let magnitudes = self.zip(a, &signs, flip);
                let shifted = self.shift_each_down(&magnitudes, &counts);
                self.zip(&shifted, &signs, flip)
            }
        })
    }

    fn shift_each_down(&mut self, a: &[clif::Value], counts: &[clif::Value]) -> Parts {
        let most = self.repeat(Ty::I32, 31);
        let rest = self.zip(counts, &most, |this, n, most| this.b.ins().bxor(n, most));
        let factors = self.powers_of_two(&rest);
        let products = self.wide_products(a, &factors, false);
        let shifted = self.shift(Binary::UShr, &products, 31);
        self.halves(&shifted, 0)
    }

    /// Each byte of a lane looks up its own eight bits, in a table that gives zero beyond them.
    fn powers_of_two(&mut self, exponents: &[clif::Value]) -> Parts {
        let table = self.constants(Ty::I64, |lane| [0x8040_2010_0804_0201, 0][lane % 2])[0];
        let starts = self.repeat(Ty::I32, 0x1810_0800)[0];
        let [table, starts] = [table, starts].map(|it| self.reinterpret(it, I8X16));
        let lowest: Vec<u8> = (0..16).map(|byte| byte & !3).collect();
        let lowest = self.b.func.dfg.immediates.push(lowest.into());
        self.map(exponents, |this, exponents| {
            let bytes = this.reinterpret(exponents, I8X16);
            let spread = this.b.ins().shuffle(bytes, bytes, lowest);
            let places = this.b.ins().isub(spread, starts);
            let powers = this.b.ins().swizzle(table, places);
            this.reinterpret(powers, I32X4)
        })
    }
}
