//! Arithmetic, comparisons and logic on scalars and vectors.

use clstep_ir::address::OFFSET_BITS;
use clstep_ir::{Binary, Compare, Ty, Unary, Value, Values};

use super::{Body, Sign, Val};
use crate::error::{malformed, unsupported};
use crate::names::{Decoration, FPRoundingMode, Op};
use crate::scalar::{self, Lane};
use crate::{Inst, Number, Result};

impl Body<'_, '_> {
    pub(super) fn arithmetic(&mut self, inst: Inst) -> Result<bool> {
        let parts = match inst.op {
            Op::Any => self.quantify(inst, Binary::Or)?,
            Op::All => self.quantify(inst, Binary::And)?,
            Op::Dot => self.dot(inst)?,
            Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => {
                self.integer_dot(inst)?
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                self.in_two_words(inst)?
            }
            Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff => self.on_pointers(inst)?,
            _ if let Some(value) = self.idiom(inst)? => [value][..].into(),
            _ => match self.lane_by_lane(inst)? {
                Some(lanes) => lanes,
                None => return Ok(false),
            },
        };
        self.finish(inst, parts).map(|()| true)
    }

    /// `None` for an instruction of another sort.
    fn lane_by_lane(&mut self, inst: Inst) -> Result<Option<Values>> {
        let declarations = self.t.declarations;
        let lanes_of = |ty: Result<&std::sync::Arc<crate::Type>>| ty.ok().and_then(|it| it.lanes());
        let Some((result, count)) = lanes_of(declarations.ty(inst.result_type)) else {
            return Ok(None);
        };
        let are_numbers =
            (inst.operands.iter()).all(|&id| lanes_of(declarations.type_of(id)).is_some());
        if !are_numbers || !(1..=4).contains(&inst.operands.len()) {
            return Ok(None);
        }
        let rounding = self
            .t
            .binary
            .literal(inst.result, Decoration::FPRoundingMode);
        if rounding.is_some_and(|it| it != FPRoundingMode::RTE as u32) {
            unsupported!("{} with a rounding mode", inst.name());
        }
        let args = inst.operands.iter().map(|&id| self.get(id));
        let args = args.collect::<Result<Vec<Val>>>()?;
        let mut lanes = Values::new();
        for index in 0..count {
            // A scalar among vectors stands for every lane.
            let lane = |arg: &Val| Ok((arg.ty.numbers()?.0, arg.parts[index % arg.parts.len()]));
            let row = args.iter().map(lane).collect::<Result<Vec<Lane>>>()?;
            // The padding of three lanes stays padding, and is no divisor.
            let is_padding =
                index == 3 && count == 4 && row.iter().any(|it| self.is_undefined(it.1));
            let is_masked = matches!(
                inst.op,
                Op::BitwiseAnd | Op::BitwiseOr | Op::LogicalAnd | Op::LogicalOr
            );
            match self.lane_unless(is_padding && !is_masked, inst, result, &row)? {
                Some(lane) => lanes.push(lane),
                None => return Ok(None),
            }
        }
        Ok(Some(lanes))
    }

    fn lane_unless(
        &mut self,
        is_padding: bool,
        inst: Inst,
        result: Number,
        row: &[Lane],
    ) -> Result<Option<Value>> {
        if is_padding {
            return Ok(Some(self.undefined(result.ty())));
        }
        let class = match (inst.op, row) {
            (Op::IsNan, [_]) => "isnan",
            (Op::IsInf, [_]) => "isinf",
            (Op::IsFinite, [_]) => "isfinite",
            (Op::IsNormal, [_]) => "isnormal",
            (Op::SignBitSet, [_]) => "signbit",
            (Op::FRem, [_, _]) => {
                return self.builtin_on_lanes("fmod", row, Sign::Signed).map(Some);
            }
            (Op::FMod, &[a, b]) => return self.modulo(a, b).map(Some),
            (Op::FmaKHR, _) => return self.builtin_on_lanes("fma", row, Sign::Signed).map(Some),
            (Op::VectorTimesScalar, _) => {
                return scalar::apply(&mut self.code, Op::FMul, result, row);
            }
            _ if let Some(checked) = self.without_overflow(inst, result, row) => {
                return Ok(Some(checked));
            }
            _ => return scalar::apply(&mut self.code, inst.op, result, row),
        };
        let truth = self.builtin_on_lanes(class, row, Sign::Signed)?;
        Ok(Some(scalar::is(&mut self.code, truth, Compare::Ne, 0)))
    }

    /// Signed arithmetic that the `overflow` check watches. An optimiser moves such arithmetic in
    /// front of the test that guards it.
    fn without_overflow(&mut self, inst: Inst, result: Number, row: &[Lane]) -> Option<Value> {
        self.t
            .binary
            .decoration(inst.result, Decoration::NoSignedWrap)?;
        if self.is_optimized() || result.is_odd() || !result.is_int() {
            return None;
        }
        let (op, a, b) = match (inst.op, row) {
            (Op::IAdd, [a, b]) => (Binary::SAdd, a.1, b.1),
            (Op::ISub, [a, b]) => (Binary::SSub, a.1, b.1),
            (Op::IMul, [a, b]) => (Binary::SMul, a.1, b.1),
            (Op::SNegate, [a]) => (Binary::SSub, self.code.constant(result.ty(), 0), a.1),
            _ => return None,
        };
        Some(self.code.binary(op, a, b))
    }

    /// The remainder that has the sign of the divisor.
    fn modulo(&mut self, a: Lane, b: Lane) -> Result<Value> {
        let rest = self.builtin_on_lanes("fmod", &[a, b], Sign::Signed)?;
        let code = &mut self.code;
        let [rest, divisor] = [(a.0, rest), b].map(|it| scalar::widened(code, it));
        let [is_negative, wants_negative] =
            [rest, divisor].map(|it| scalar::is(code, it, Compare::FLt, 0));
        let differs = code.binary(Binary::Xor, is_negative, wants_negative);
        let is_some = scalar::is(code, rest, Compare::FNe, 0);
        let moves = code.binary(Binary::And, differs, is_some);
        let moved = code.binary(Binary::FAdd, rest, divisor);
        let result = code.select(moves, moved, rest);
        Ok(scalar::rounded(code, result, a.0))
    }

    fn quantify(&mut self, inst: Inst, join: Binary) -> Result<Values> {
        let lanes = self.get(inst.word(0)?)?.parts.into_iter();
        Ok(lanes
            .reduce(|a, b| self.code.binary(join, a, b))
            .into_iter()
            .collect())
    }

    fn pair(&mut self, inst: Inst) -> Result<[Val; 2]> {
        let [a, b] = inst.words()?;
        let pair = [self.get(a)?, self.get(b)?];
        if pair[0].ty.parts() != pair[1].ty.parts() {
            malformed!("its operands differ in type");
        }
        Ok(pair)
    }

    /// Longer vectors than OpenCL C's `dot` takes are summed in fours.
    fn dot(&mut self, inst: Inst) -> Result<Values> {
        let [a, b] = self.pair(inst)?;
        let (number, mut sum) = (a.ty.numbers()?.0, None);
        for (a, b) in a.parts.chunks(4).zip(b.parts.chunks(4)) {
            let args = [a, b].map(|it| super::built_ins::numbers(number.scalar(), it));
            if !number.is_float() {
                malformed!("its operands are no floats");
            }
            let part = (number, self.call_builtin("dot", &args)?[0]);
            sum = match sum {
                Some(earlier) => {
                    scalar::apply(&mut self.code, Op::FAdd, number, &[(number, earlier), part])?
                }
                None => Some(part.1),
            };
        }
        Ok(sum.into_iter().collect())
    }

    fn integer_dot(&mut self, inst: Inst) -> Result<Values> {
        let signs = match inst.op {
            Op::SDot | Op::SDotAccSat => [true, true],
            Op::UDot | Op::UDotAccSat => [false, false],
            _ => [true, false],
        };
        let result = self.result_type(inst)?.numbers()?.0;
        let mut factors = [Values::new(), Values::new()];
        for ((value, is_signed), lanes) in self.pair(inst)?.iter().zip(signs).zip(&mut factors) {
            let code = &mut self.code;
            *lanes = match value.parts[..] {
                [packed] => (0..4)
                    .map(|byte| {
                        let lowered = scalar::with(code, Binary::UShr, packed, 8 * byte);
                        code.resize(lowered, Ty::I8, false)
                    })
                    .collect(),
                _ => value.parts.clone(),
            };
            (lanes.iter_mut()).for_each(|it| *it = code.resize(*it, result.ty(), is_signed));
        }
        let mut sum = self.code.constant(result.ty(), 0);
        for (&a, &b) in factors[0].iter().zip(&factors[1]) {
            let product = self.code.binary(Binary::Mul, a, b);
            sum = self.code.binary(Binary::Add, sum, product);
        }
        if matches!(inst.op, Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat) {
            let sign = if signs[0] {
                Sign::Signed
            } else {
                Sign::Unsigned
            };
            let earlier = self.integer(inst.word(2)?, result.ty(), false)?;
            sum = self.builtin_on_lanes("add_sat", &[(result, sum), (result, earlier)], sign)?;
        }
        Ok([sum][..].into())
    }

    /// The low words of all lanes, and then their carries or high words.
    fn in_two_words(&mut self, inst: Inst) -> Result<Values> {
        let [a, b] = self.pair(inst)?;
        if a.ty.numbers()?.0.is_odd() {
            unsupported!("{} on an odd number of bits", inst.name());
        }
        let (code, mut lows, mut highs) = (&mut self.code, Values::new(), Values::new());
        for (a, b) in a.parts.into_iter().zip(b.parts) {
            let (low, high) = match inst.op {
                Op::IAddCarry => {
                    let sum = code.binary(Binary::Add, a, b);
                    (sum, code.compare(Compare::ULt, sum, a))
                }
                Op::ISubBorrow => (
                    code.binary(Binary::Sub, a, b),
                    code.compare(Compare::ULt, a, b),
                ),
                Op::UMulExtended => (
                    code.binary(Binary::Mul, a, b),
                    code.binary(Binary::UMulHigh, a, b),
                ),
                _ => (
                    code.binary(Binary::Mul, a, b),
                    code.binary(Binary::SMulHigh, a, b),
                ),
            };
            lows.push(low);
            highs.push(code.resize(high, code.ty(low), false));
        }
        lows.extend(highs);
        Ok(lows)
    }

    fn on_pointers(&mut self, inst: Inst) -> Result<Values> {
        let ((a, pointee), (b, _)) = (self.pointer(inst.word(0)?)?, self.pointer(inst.word(1)?)?);
        let is_equal = self.code.compare(Compare::Eq, a, b);
        let result = match inst.op {
            Op::PtrEqual => is_equal,
            Op::PtrNotEqual => self.code.unary(Unary::Not, is_equal),
            _ => {
                let pointer = self.t.declarations.type_of(inst.word(0)?)?;
                let stride = self.t.binary.literal(pointer.id, Decoration::ArrayStride);
                let stride = stride.map_or(pointee.size, u64::from).max(1);
                let [a, b] = [a, b].map(|it| self.reinterpret(it, Ty::I64));
                let bytes = self.code.binary(Binary::Sub, a, b);
                let count = scalar::with(&mut self.code, Binary::SDiv, bytes, stride);
                // Between two buffers it is undefined, but must not look like 0 in its low bits.
                let buffers = scalar::with(&mut self.code, Binary::SDiv, bytes, 1 << OFFSET_BITS);
                let count = self.code.binary(Binary::Add, count, buffers);
                let to = self.result_type(inst)?.numbers()?.0;
                let count = self.code.resize(count, to.ty(), true);
                scalar::trimmed(&mut self.code, to, count)
            }
        };
        Ok([result][..].into())
    }
}
