//! Typed scalar values whose operators append instructions, so that code reads as its formula.

use std::cell::RefCell;
use std::ops;

use clstep_ir::{
    Binary, Builder, Cast, Compare, Edge, Native, Op, Scalar, Ty, Unary, Value, Values,
};

use crate::signature::integer;

/// Where the instructions go.
#[derive(Clone, Copy)]
pub(crate) struct Code<'a>(pub &'a RefCell<&'a mut Builder>);

impl<'a> Code<'a> {
    pub fn lane(self, scalar: Scalar, value: Value) -> Lane<'a> {
        Lane {
            code: self,
            scalar,
            value,
        }
    }

    pub fn constant(self, scalar: Scalar, bits: u64) -> Lane<'a> {
        self.compute(scalar, Op::Const(bits & scalar.ty().mask()), &[])
    }

    pub fn compute(self, scalar: Scalar, op: Op, args: &[Value]) -> Lane<'a> {
        self.lane(scalar, self.inst(op, args, &[scalar.ty()])[0])
    }

    pub fn test(self, op: Op, args: &[Value]) -> Test<'a> {
        Test {
            code: self,
            value: self.inst(op, args, &[Ty::Bool])[0],
        }
    }

    pub fn inst(self, op: Op, args: &[Value], results: &[Ty]) -> Values {
        self.0.borrow_mut().inst(op, args, results)
    }

    pub fn native(self, scalar: Scalar, native: &'static Native, args: &[Lane]) -> Lane<'a> {
        self.compute(scalar, Op::Native(native), &values(args))
    }
}

pub(crate) fn values(lanes: &[Lane]) -> Values {
    lanes.iter().map(|lane| lane.value).collect()
}

/// A number. Integers wrap. A half has no arithmetic: it is [`widened`](Lane::widened) first.
#[derive(Clone, Copy)]
pub(crate) struct Lane<'a> {
    pub code: Code<'a>,
    pub scalar: Scalar,
    pub value: Value,
}

/// A scalar or a vector.
pub(crate) type Lanes<'a> = Vec<Lane<'a>>;

/// The outcome of a comparison.
#[derive(Clone, Copy)]
pub(crate) struct Test<'a> {
    code: Code<'a>,
    pub value: Value,
}

/// A lane, or a literal that takes the type of the lane beside it.
pub(crate) trait Operand<'a>: Copy {
    fn like(self, model: Lane<'a>) -> Lane<'a>;
}

impl<'a> Operand<'a> for Lane<'a> {
    fn like(self, _: Lane<'a>) -> Lane<'a> {
        self
    }
}

impl<'a> Operand<'a> for i64 {
    fn like(self, model: Lane<'a>) -> Lane<'a> {
        debug_assert!(!model.scalar.is_float());
        model.code.constant(model.scalar, self as u64)
    }
}

impl<'a> Operand<'a> for f64 {
    fn like(self, model: Lane<'a>) -> Lane<'a> {
        let bits = match model.scalar {
            Scalar::Float => (self as f32).to_bits().into(),
            Scalar::Double => self.to_bits(),
            other => unreachable!("a {} has no float arithmetic", other.name()),
        };
        model.code.constant(model.scalar, bits)
    }
}

/// The least and the greatest value of an integer type.
pub(crate) fn limits(scalar: Scalar) -> (i128, i128) {
    let count = 1i128 << scalar.ty().bits();
    if scalar.is_signed() {
        (-count / 2, count / 2 - 1)
    } else {
        (0, count - 1)
    }
}

impl<'a> Lane<'a> {
    /// A constant of this lane's type.
    pub fn literal(self, value: impl Operand<'a>) -> Lane<'a> {
        value.like(self)
    }

    pub fn bit_count(self) -> i64 {
        self.scalar.ty().bits().into()
    }

    pub fn unary(self, op: Unary) -> Lane<'a> {
        self.code.compute(self.scalar, Op::Unary(op), &[self.value])
    }

    pub fn binary(self, op: Binary, other: impl Operand<'a>) -> Lane<'a> {
        self.code.compute(
            self.scalar,
            Op::Binary(op),
            &[self.value, other.like(self).value],
        )
    }

    pub fn cast(self, op: Cast, to: Scalar) -> Lane<'a> {
        self.code.compute(to, Op::Cast(op), &[self.value])
    }

    /// The one of three choices that suits this lane's type.
    pub fn by_kind<T>(self, float: T, signed: T, unsigned: T) -> T {
        match self.scalar {
            scalar if scalar.is_float() => float,
            scalar if scalar.is_signed() => signed,
            _ => unsigned,
        }
    }

    /// `self * factor + addend`, rounded once.
    pub fn fma(self, factor: impl Operand<'a>, addend: impl Operand<'a>) -> Lane<'a> {
        let args = values(&[self, factor.like(self), addend.like(self)]);
        self.code.compute(self.scalar, Op::Fma, &args)
    }

    /// Converts as a C cast does, except that floats saturate to integers.
    pub fn to(self, to: Scalar) -> Lane<'a> {
        use Scalar::{Float, Half};
        match (self.scalar.is_float(), to.is_float()) {
            _ if self.scalar == to => self,
            _ if self.scalar == Half => self.cast(Cast::HalfToFloat, Float).to(to),
            (true, _) if to == Half => self.cast(Cast::FloatToHalf, to),
            // An integer within a half's range is exact in a float, so this rounds once.
            (false, _) if to == Half => self.to(Float).to(to),
            (true, true) => self.cast(Cast::FloatToFloat, to),
            (true, false) if to.is_signed() => self.cast(Cast::FloatToSignedSat, to),
            (true, false) => self.cast(Cast::FloatToUnsignedSat, to),
            (false, true) if self.scalar.is_signed() => self.cast(Cast::SignedToFloat, to),
            (false, true) => self.cast(Cast::UnsignedToFloat, to),
            (false, false) => {
                let mut builder = self.code.0.borrow_mut();
                self.code.lane(
                    to,
                    builder.resize(self.value, to.ty(), self.scalar.is_signed()),
                )
            }
        }
    }

    /// A half as a float; any other type as it is.
    pub fn widened(self) -> Lane<'a> {
        if self.scalar == Scalar::Half {
            self.to(Scalar::Float)
        } else {
            self
        }
    }

    /// The same bits in another type of the same size.
    pub fn reinterpret(self, to: Scalar) -> Lane<'a> {
        if self.scalar.ty() == to.ty() {
            self.code.lane(to, self.value)
        } else {
            self.cast(Cast::Bits, to)
        }
    }

    pub fn signed(self) -> Lane<'a> {
        self.reinterpret(integer(self.scalar.size(), true))
    }

    pub fn unsigned(self) -> Lane<'a> {
        self.reinterpret(integer(self.scalar.size(), false))
    }

    fn compare(self, op: Compare, other: impl Operand<'a>) -> Test<'a> {
        self.code
            .test(Op::Compare(op), &[self.value, other.like(self).value])
    }

    pub fn equals(self, other: impl Operand<'a>) -> Test<'a> {
        self.compare(self.by_kind(Compare::FEq, Compare::Eq, Compare::Eq), other)
    }

    pub fn differs(self, other: impl Operand<'a>) -> Test<'a> {
        self.compare(self.by_kind(Compare::FNe, Compare::Ne, Compare::Ne), other)
    }

    pub fn below(self, other: impl Operand<'a>) -> Test<'a> {
        self.compare(
            self.by_kind(Compare::FLt, Compare::SLt, Compare::ULt),
            other,
        )
    }

    pub fn at_most(self, other: impl Operand<'a>) -> Test<'a> {
        self.compare(
            self.by_kind(Compare::FLe, Compare::SLe, Compare::ULe),
            other,
        )
    }

    pub fn above(self, other: impl Operand<'a>) -> Test<'a> {
        other.like(self).below(self)
    }

    pub fn at_least(self, other: impl Operand<'a>) -> Test<'a> {
        other.like(self).at_most(self)
    }

    pub fn is_nan(self) -> Test<'a> {
        self.differs(self)
    }

    pub fn is_infinite(self) -> Test<'a> {
        self.abs().equals(f64::INFINITY)
    }

    pub fn sign_bit(self) -> Test<'a> {
        self.signed().below(0)
    }

    /// This lane, but `replacement` where the test holds.
    pub fn unless(self, test: Test<'a>, replacement: impl Operand<'a>) -> Lane<'a> {
        test.select(replacement.like(self), self)
    }

    /// Like [`unless`](Lane::unless), but with a branch, so that the replacement costs nothing
    /// until it is needed.
    pub fn unless_rarely(self, test: Test<'a>, replacement: impl FnOnce() -> Lane<'a>) -> Lane<'a> {
        let mut builder = self.code.0.borrow_mut();
        let (rare, join) = (
            builder.add_block(&[]),
            builder.add_block(&[self.scalar.ty()]),
        );
        builder.branch(
            test.value,
            rare,
            Edge {
                block: join,
                args: values(&[self]),
            },
        );
        builder.switch_to(rare);
        drop(builder);
        let replacement = replacement();
        let mut builder = self.code.0.borrow_mut();
        builder.jump(join, &[replacement.value]);
        self.code.lane(self.scalar, builder.switch_to(join)[0])
    }

    /// If either is a NaN, this lane.
    pub fn min(self, other: impl Operand<'a>) -> Lane<'a> {
        let other = other.like(self);
        match self.by_kind(None, Some(Binary::SMin), Some(Binary::UMin)) {
            Some(op) => self.binary(op, other),
            None => self.unless(other.below(self), other),
        }
    }

    /// If either is a NaN, this lane.
    pub fn max(self, other: impl Operand<'a>) -> Lane<'a> {
        let other = other.like(self);
        match self.by_kind(None, Some(Binary::SMax), Some(Binary::UMax)) {
            Some(op) => self.binary(op, other),
            None => self.unless(self.below(other), other),
        }
    }

    /// If one is a NaN, the other.
    pub fn fmin(self, other: Lane<'a>) -> Lane<'a> {
        self.min(other).unless(self.is_nan(), other)
    }

    /// If one is a NaN, the other.
    pub fn fmax(self, other: Lane<'a>) -> Lane<'a> {
        self.max(other).unless(self.is_nan(), other)
    }

    /// Of a float.
    pub fn abs(self) -> Lane<'a> {
        self.unary(Unary::FAbs)
    }

    /// The distance between two integers, unsigned.
    pub fn abs_diff(self, other: Lane<'a>) -> Lane<'a> {
        (self.max(other) - self.min(other)).unsigned()
    }

    /// The bits of `chosen` where the mask has ones, and of this lane elsewhere.
    pub fn merge_bits(self, chosen: Lane<'a>, mask: impl Operand<'a>) -> Lane<'a> {
        let (kept, chosen) = (self.unsigned(), chosen.unsigned());
        let mask = mask.like(kept).unsigned();
        ((kept & !mask) | (chosen & mask)).reinterpret(self.scalar)
    }

    pub fn copysign(self, sign: Lane<'a>) -> Lane<'a> {
        self.merge_bits(sign, 1 << (self.bit_count() - 1))
    }
}

impl<'a> Test<'a> {
    pub fn select(self, then: Lane<'a>, otherwise: impl Operand<'a>) -> Lane<'a> {
        let args = [self.value, then.value, otherwise.like(then).value];
        self.code.compute(then.scalar, Op::Select, &args)
    }

    /// 1 or 0.
    pub fn to(self, scalar: Scalar) -> Lane<'a> {
        self.code
            .compute(scalar, Op::Cast(Cast::ZeroExtend), &[self.value])
    }

    /// All ones or 0.
    pub fn to_mask(self, scalar: Scalar) -> Lane<'a> {
        self.code
            .compute(scalar, Op::Cast(Cast::SignExtend), &[self.value])
    }
}

macro_rules! lane_operators {
    ($($name:ident $method:ident: $float:ident $signed:ident $unsigned:ident;)*) => {$(
        impl<'a, T: Operand<'a>> ops::$name<T> for Lane<'a> {
            type Output = Lane<'a>;

            fn $method(self, other: T) -> Lane<'a> {
                self.binary(self.by_kind(Binary::$float, Binary::$signed, Binary::$unsigned), other)
            }
        }
    )*};
}

lane_operators! {
    Add add: FAdd Add Add;
    Sub sub: FSub Sub Sub;
    Mul mul: FMul Mul Mul;
    Div div: FDiv SDiv UDiv;
    BitAnd bitand: And And And;
    BitOr bitor: Or Or Or;
    BitXor bitxor: Xor Xor Xor;
    Shl shl: Shl Shl Shl;
    Shr shr: UShr SShr UShr;
}

impl<'a> ops::Neg for Lane<'a> {
    type Output = Lane<'a>;

    fn neg(self) -> Lane<'a> {
        if self.scalar.is_float() {
            self.unary(Unary::FNeg)
        } else {
            self.literal(0) - self
        }
    }
}

impl<'a> ops::Not for Lane<'a> {
    type Output = Lane<'a>;

    fn not(self) -> Lane<'a> {
        self.unary(Unary::Not)
    }
}

impl<'a> ops::BitAnd for Test<'a> {
    type Output = Test<'a>;

    fn bitand(self, other: Test<'a>) -> Test<'a> {
        self.code
            .test(Op::Binary(Binary::And), &[self.value, other.value])
    }
}

impl<'a> ops::BitOr for Test<'a> {
    type Output = Test<'a>;

    fn bitor(self, other: Test<'a>) -> Test<'a> {
        self.code
            .test(Op::Binary(Binary::Or), &[self.value, other.value])
    }
}

impl<'a> ops::Not for Test<'a> {
    type Output = Test<'a>;

    fn not(self) -> Test<'a> {
        self.code.test(Op::Unary(Unary::Not), &[self.value])
    }
}
