//! Arithmetic, comparisons and assignments.

use clstep_ir::{Binary, Cast, Compare, Scalar, Ty, Unary, Value, Values};

use super::conversions::encloses;
use super::expressions::Rvalue;
use super::typing::{Number, Pointer};
use super::{Lowerer, Result};
use crate::ast::{BinaryOp, ExprId, UnaryOp};
use crate::location::Loc;

impl BinaryOp {
    fn is_comparison(self) -> bool {
        use BinaryOp::*;
        matches!(self, Lt | Gt | Le | Ge | Eq | Ne)
    }

    pub(super) fn spelling(self) -> &'static str {
        match self {
            BinaryOp::Mul => "*",
            BinaryOp::Div => "/",
            BinaryOp::Rem => "%",
            BinaryOp::Add => "+",
            BinaryOp::Sub => "-",
            BinaryOp::Shl => "<<",
            BinaryOp::Shr => ">>",
            BinaryOp::Lt => "<",
            BinaryOp::Gt => ">",
            BinaryOp::Le => "<=",
            BinaryOp::Ge => ">=",
            BinaryOp::Eq => "==",
            BinaryOp::Ne => "!=",
            BinaryOp::BitAnd => "&",
            BinaryOp::BitXor => "^",
            BinaryOp::BitOr => "|",
            BinaryOp::And => "&&",
            BinaryOp::Or => "||",
        }
    }

    /// The instruction for an arithmetic operator, if it takes this type.
    fn instruction(self, scalar: Scalar) -> Option<Binary> {
        let (float, signed, unsigned) = match self {
            BinaryOp::Add => (Some(Binary::FAdd), Binary::SAdd, Binary::Add),
            BinaryOp::Sub => (Some(Binary::FSub), Binary::SSub, Binary::Sub),
            BinaryOp::Mul => (Some(Binary::FMul), Binary::SMul, Binary::Mul),
            BinaryOp::Div => (Some(Binary::FDiv), Binary::SDiv, Binary::UDiv),
            BinaryOp::Rem => (None, Binary::SRem, Binary::URem),
            BinaryOp::Shl => (None, Binary::Shl, Binary::Shl),
            BinaryOp::Shr => (None, Binary::SShr, Binary::UShr),
            BinaryOp::BitAnd => (None, Binary::And, Binary::And),
            BinaryOp::BitXor => (None, Binary::Xor, Binary::Xor),
            BinaryOp::BitOr => (None, Binary::Or, Binary::Or),
            _ => return None,
        };
        match scalar {
            _ if scalar.is_float() => float,
            _ if scalar.is_signed() => Some(signed),
            _ => Some(unsigned),
        }
    }
}

impl Lowerer<'_> {
    /// `+`, `-`, `~` and `!`.
    pub(super) fn unary(&mut self, op: UnaryOp, value: Rvalue, loc: Loc) -> Result<Rvalue> {
        self.at(loc);
        if op == UnaryOp::Not {
            let (truths, ty) = self.lane_truths(&value, loc)?;
            let negated: Values = truths
                .iter()
                .map(|&t| self.code.unary(Unary::Not, t))
                .collect();
            return Ok(self.truth_value(&negated, ty));
        }
        let is_complement = op == UnaryOp::Complement;
        let Some(from) = self
            .number(value.ty)
            .filter(|n| n.is_integer() || !is_complement)
        else {
            return self.fail(
                loc,
                format!("this operator cannot take {}", self.with_article(value.ty)),
            );
        };
        let number = from.promoted();
        let mut lanes = self.convert_lanes(&value.lanes, from.scalar, number);
        for lane in &mut lanes {
            *lane = match op {
                UnaryOp::Complement => self.code.unary(Unary::Not, *lane),
                UnaryOp::Minus => self.negate(*lane, number.scalar),
                _ => *lane,
            };
        }
        Ok(Rvalue::new(self.number_type(number), lanes))
    }

    fn negate(&mut self, lane: Value, scalar: Scalar) -> Value {
        match scalar {
            Scalar::Float | Scalar::Double => self.code.unary(Unary::FNeg, lane),
            Scalar::Half => {
                let sign = self.code.constant(Ty::I16, 0x8000);
                self.code.binary(Binary::Xor, lane, sign)
            }
            _ => {
                let zero = self.code.constant(scalar.ty(), 0);
                let op = if scalar.is_signed() {
                    Binary::SSub
                } else {
                    Binary::Sub
                };
                self.code.binary(op, zero, lane)
            }
        }
    }

    /// Any binary operator but `&&` and `||`.
    pub(super) fn binary(
        &mut self,
        op: BinaryOp,
        a: Rvalue,
        b: Rvalue,
        loc: Loc,
    ) -> Result<Rvalue> {
        self.at(loc);
        let (Some(left), Some(right)) = (self.number(a.ty), self.number(b.ty)) else {
            return self.pointer_binary(op, &a, &b, loc);
        };
        let number = if matches!(op, BinaryOp::Shl | BinaryOp::Shr) {
            if !right.is_integer() || right.is_vector() && right.lanes != left.lanes {
                return self.bad_operands(op.spelling(), &a, &b, loc);
            }
            left.promoted()
        } else {
            self.common_number(op.spelling(), &a, &b, loc)?
        };
        let xs = self.convert_lanes(&a.lanes, left.scalar, number);
        let ys = self.convert_lanes(&b.lanes, right.scalar, number);
        let pairs = xs.into_iter().zip(ys);
        if op.is_comparison() {
            let truths: Values = pairs
                .map(|(x, y)| self.compare(op, number.scalar, x, y))
                .collect();
            return Ok(self.truth_value(&truths, number.truth()));
        }
        let Some(instruction) = op.instruction(number.scalar) else {
            return self.bad_operands(op.spelling(), &a, &b, loc);
        };
        let lanes = pairs
            .map(|(x, y)| self.arithmetic(instruction, number.scalar, x, y))
            .collect();
        Ok(Rvalue::new(self.number_type(number), lanes))
    }

    fn arithmetic(&mut self, op: Binary, scalar: Scalar, a: Value, b: Value) -> Value {
        let (a, b) = (self.widen_half(a, scalar), self.widen_half(b, scalar));
        let result = self.code.binary(op, a, b);
        if scalar == Scalar::Half {
            self.code.cast(Cast::FloatToHalf, result, Ty::I16)
        } else {
            result
        }
    }

    fn compare(&mut self, op: BinaryOp, scalar: Scalar, a: Value, b: Value) -> Value {
        let (a, b) = (self.widen_half(a, scalar), self.widen_half(b, scalar));
        let (a, b) = if matches!(op, BinaryOp::Gt | BinaryOp::Ge) {
            (b, a)
        } else {
            (a, b)
        };
        let (float, signed, unsigned) = match op {
            BinaryOp::Lt | BinaryOp::Gt => (Compare::FLt, Compare::SLt, Compare::ULt),
            BinaryOp::Le | BinaryOp::Ge => (Compare::FLe, Compare::SLe, Compare::ULe),
            BinaryOp::Eq => (Compare::FEq, Compare::Eq, Compare::Eq),
            _ => (Compare::FNe, Compare::Ne, Compare::Ne),
        };
        let integer = if scalar.is_signed() { signed } else { unsigned };
        self.code
            .compare(if scalar.is_float() { float } else { integer }, a, b)
    }

    /// The usual arithmetic conversions, with OpenCL's rules for vectors.
    pub(super) fn common_number(
        &mut self,
        operator: &str,
        a: &Rvalue,
        b: &Rvalue,
        loc: Loc,
    ) -> Result<Number> {
        let (Some(left), Some(right)) = (self.number(a.ty), self.number(b.ty)) else {
            return self.bad_operands(operator, a, b, loc);
        };
        let (vector, scalar, lane) = match (left.is_vector(), right.is_vector()) {
            // Scalars are declared in the order of their rank.
            (false, false) => return Ok(Number::from(left.scalar.max(right.scalar)).promoted()),
            (true, true) if left == right => return Ok(left),
            (true, true) => return self.bad_operands(operator, a, b, loc),
            (true, false) => (left, right.scalar, b.lanes[0]),
            (false, true) => (right, left.scalar, a.lanes[0]),
        };
        if scalar > vector.scalar {
            let wide = self.number_type(scalar);
            let (wide, narrow) = (self.with_article(wide), vector.scalar.name());
            let message = format!("{wide} outranks the `{narrow}` components of the vector");
            // Some devices accept a wider constant, as in `v * 0.5`, so that is only a warning.
            if self.code.bits(lane).is_none() || scalar.is_float() != vector.scalar.is_float() {
                return self.fail(loc, format!("{message}; cast one of them"));
            }
            self.warn(loc, format!("{message}, which some devices refuse"));
        }
        Ok(vector)
    }

    pub(super) fn bad_operands<T>(
        &mut self,
        operator: &str,
        a: &Rvalue,
        b: &Rvalue,
        loc: Loc,
    ) -> Result<T> {
        let (a, b) = (self.name(a.ty), self.name(b.ty));
        self.fail(loc, format!("`{operator}` cannot take `{a}` and `{b}`"))
    }

    fn pointer_binary(&mut self, op: BinaryOp, a: &Rvalue, b: &Rvalue, loc: Loc) -> Result<Rvalue> {
        let (left, right) = (self.pointer(a.ty), self.pointer(b.ty));
        match (op, left, right, self.integer(a.ty), self.integer(b.ty)) {
            (BinaryOp::Add | BinaryOp::Sub, Some(pointer), _, _, Some(count)) => {
                let mut count = self.convert_lane(b.lanes[0], count, Scalar::Long);
                if op == BinaryOp::Sub {
                    count = self.negate(count, Scalar::ULong);
                }
                let stride = self.stride(pointer, loc)?;
                Ok(Rvalue::single(
                    a.ty,
                    self.code.index(a.lanes[0], count, stride, None),
                ))
            }
            (BinaryOp::Add, _, Some(_), Some(_), _) => self.pointer_binary(op, b, a, loc),
            (BinaryOp::Sub, Some(left), Some(right), ..)
                if self.is_same(left.pointee, right.pointee) =>
            {
                let stride = self.stride(left, loc)?.max(1);
                let [x, y] = [a, b].map(|end| self.code.cast(Cast::Bits, end.lanes[0], Ty::I64));
                let bytes = self.code.binary(Binary::Sub, x, y);
                let stride = self.code.constant(Ty::I64, stride);
                let count = self.code.binary(Binary::SDiv, bytes, stride);
                Ok(Rvalue::single(
                    self.predeclared_type("ptrdiff_t", loc)?,
                    count,
                ))
            }
            (_, Some(_), Some(_), ..)
            | (_, Some(_), _, _, Some(_))
            | (_, _, Some(_), Some(_), _)
                if op.is_comparison() =>
            {
                if let (Some(left), Some(right)) = (left, right)
                    && !(encloses(left.space, right.space) || encloses(right.space, left.space))
                    && !(self.is_null(a) || self.is_null(b))
                {
                    return self.changes_space(right, left, loc);
                }
                let x = self.as_pointer(a, b, loc)?;
                let y = self.as_pointer(b, a, loc)?;
                let truth = self.compare(op, Scalar::ULong, x, y);
                Ok(self.truth_value(&[truth], Scalar::Int.into()))
            }
            _ => self.bad_operands(op.spelling(), a, b, loc),
        }
    }

    /// One side of a comparison in which it or the other is a pointer.
    fn as_pointer(&mut self, side: &Rvalue, other: &Rvalue, loc: Loc) -> Result<Value> {
        match self.pointer(side.ty) {
            Some(_) => Ok(side.lanes[0]),
            None => Ok(self.convert(side.clone(), other.ty, loc)?.lanes[0]),
        }
    }

    /// As in GNU C, a `void *` moves by bytes.
    fn stride(&mut self, pointer: Pointer, loc: Loc) -> Result<u64> {
        if !self.is_void(pointer.pointee) {
            self.require_complete(pointer.pointee, loc)?;
        }
        Ok(self.size(pointer.pointee))
    }

    pub(super) fn assign(
        &mut self,
        op: Option<BinaryOp>,
        target: ExprId,
        source: ExprId,
        loc: Loc,
    ) -> Result<Rvalue> {
        let (value, place) = (self.value(source), self.modifiable(target));
        let (mut value, place) = (value?, place?);
        let mut value_loc = self.loc(source);
        if let Some(op) = op {
            let old = self.load(&place, self.loc(target))?;
            (value, value_loc) = (self.binary(op, old, value, loc)?, loc);
        }
        let value = self.convert(value, place.ty, value_loc)?;
        self.at(self.loc(target));
        self.store(&place, &value);
        // A struct's assignment yields its target, since another work-item may be changing its
        // source.
        if self.is_aggregate(place.ty) {
            self.load(&place, loc)
        } else {
            Ok(value)
        }
    }

    /// `++` and `--`, before or after their operand.
    pub(super) fn increment(&mut self, op: UnaryOp, target: ExprId, loc: Loc) -> Result<Rvalue> {
        let place = self.modifiable(target)?;
        let old = self.load(&place, self.loc(target))?;
        let scalar = self
            .number(old.ty)
            .map_or(Scalar::Long, |number| number.scalar);
        if self.number(old.ty).is_none() && self.pointer(old.ty).is_none() {
            return self.fail(
                loc,
                format!("this operator cannot take {}", self.with_article(old.ty)),
            );
        }
        let one = self.integer_constant(1, Scalar::Int);
        let one = self.convert_lane(one.lanes[0], Scalar::Int, scalar);
        let one = Rvalue::single(self.number_type(scalar), one);
        let goes_up = matches!(op, UnaryOp::PreIncrement | UnaryOp::PostIncrement);
        let step = if goes_up {
            BinaryOp::Add
        } else {
            BinaryOp::Sub
        };
        let new = self.binary(step, old.clone(), one, loc)?;
        let new = self.convert(new, place.ty, loc)?;
        self.at(self.loc(target));
        self.store(&place, &new);
        Ok(
            if matches!(op, UnaryOp::PreIncrement | UnaryOp::PreDecrement) {
                new
            } else {
                old
            },
        )
    }
}
