//! Undoes LLVM's ways of spelling arithmetic on indices, which hide how an address depends on the
//! work-item. Without this an optimised kernel is neither widened well nor proved free of races.
//!
//! | LLVM writes | for |
//! |---|---|
//! | `((x << 32) + (1 << 32)) >> 32` | `(long)((int)x + 1)` |
//! | `x & 0xffffffff` | `(ulong)(uint)x` |
//! | `2 * x \| 1` | `2 * x + 1` |

use clstep_ir::{Binary, Ty, Value};

use super::Body;
use crate::names::Op;
use crate::{Id, Inst, Kind, Result, scalar};

/// How many instructions back an operand is followed.
const MAX_DEPTH: u32 = 4;

impl Body<'_, '_> {
    /// The result, if the instruction ends an idiom.
    pub(super) fn idiom(&mut self, inst: Inst) -> Result<Option<Value>> {
        let declarations = self.t.declarations;
        let (Ok(ty), &[a, b]) = (declarations.ty(inst.result_type), inst.operands) else {
            return Ok(None);
        };
        let (Kind::Number(number), Some(constant)) = (&ty.kind, declarations.integer(b)) else {
            return Ok(None);
        };
        let has_type = declarations.type_of(a).is_ok_and(|it| it.id == ty.id);
        if !self.is_optimized() || !number.is_int() || number.is_odd() || !has_type {
            return Ok(None);
        }
        Ok(Some(match (inst.op, number.bits(), constant) {
            (Op::ShiftRightArithmetic | Op::ShiftRightLogical, 64, 1..=32)
                if self.low_zeros(a, MAX_DEPTH) >= 32 =>
            {
                let high = self.high_half(a, MAX_DEPTH)?;
                let wide = (self.code).resize(high, Ty::I64, inst.op == Op::ShiftRightArithmetic);
                scalar::with(&mut self.code, Binary::Shl, wide, 32 - constant)
            }
            (Op::BitwiseAnd, 64, 0xffff_ffff) => {
                let low = self.integer(a, Ty::I32, false)?;
                self.code.resize(low, Ty::I64, false)
            }
            (Op::BitwiseOr, ..)
                if 64 - constant.leading_zeros() <= self.low_zeros(a, MAX_DEPTH) =>
            {
                let value = self.scalar(a)?;
                scalar::with(&mut self.code, Binary::Add, value, constant)
            }
            _ => return Ok(None),
        }))
    }

    /// How many of an integer's lowest bits are sure to be zero.
    fn low_zeros(&self, id: Id, depth: u32) -> u32 {
        let declarations = self.t.declarations;
        if let Some(bits) = declarations.integer(id) {
            return bits.trailing_zeros();
        }
        let Some(inst) = self.t.binary.definition(id).ok().filter(|_| depth > 0) else {
            return 0;
        };
        let bits = declarations.type_of(id).ok().and_then(|it| it.lanes());
        let bits = bits.map_or(0, |it| it.0.bits());
        let of = |id| self.low_zeros(id, depth - 1);
        let zeros = match (inst.op, inst.operands) {
            (Op::ShiftLeftLogical, &[a, count]) => {
                let count = declarations.integer(count).filter(|&it| it < bits.into());
                of(a) + count.unwrap_or(0) as u32
            }
            (Op::IMul, &[a, b]) => of(a) + of(b),
            (Op::IAdd | Op::ISub | Op::BitwiseOr, &[a, b]) => of(a).min(of(b)),
            (Op::BitwiseAnd, &[a, b]) => of(a).max(of(b)),
            (Op::SConvert | Op::UConvert, &[a]) => of(a),
            _ => 0,
        };
        zeros.min(bits)
    }

    /// The upper 32 bits of a 64-bit integer.
    fn high_half(&mut self, id: Id, depth: u32) -> Result<Value> {
        let inst = self.t.binary.definition(id)?;
        let is_high = |id| depth > 0 && self.low_zeros(id, depth - 1) >= 32;
        let (op, high, other) = match (inst.op, inst.operands) {
            (Op::ShiftLeftLogical, &[a, count])
                if let Some(count @ 32..64) = self.t.declarations.integer(count) =>
            {
                let low = self.integer(a, Ty::I32, false)?;
                return Ok(scalar::with(&mut self.code, Binary::Shl, low, count - 32));
            }
            (Op::IAdd, &[a, b]) if is_high(b) => (Binary::Add, a, self.high_half(b, depth - 1)?),
            (Op::ISub, &[a, b]) if is_high(b) => (Binary::Sub, a, self.high_half(b, depth - 1)?),
            (Op::IMul, &[a, b]) if is_high(a) => (Binary::Mul, a, self.integer(b, Ty::I32, false)?),
            (Op::IMul, &[a, b]) if is_high(b) => (Binary::Mul, b, self.integer(a, Ty::I32, false)?),
            _ => {
                let whole = self.integer(id, Ty::I64, false)?;
                let lowered = scalar::with(&mut self.code, Binary::UShr, whole, 32);
                return Ok(self.code.resize(lowered, Ty::I32, false));
            }
        };
        let high = self.high_half(high, depth - 1)?;
        Ok(self.code.binary(op, high, other))
    }
}
