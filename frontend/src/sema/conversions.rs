//! Implicit conversions and casts.

use clstep_ir::{Cast, Compare, Scalar, Space, Ty, Type, TypeId, Value, Values};

use super::code::Known;
use super::expressions::Rvalue;
use super::typing::{Number, Pointer};
use super::{Lowerer, Result};
use crate::location::Loc;

/// Whether a pointer into `from` converts to one into `to` without a cast.
pub(super) fn encloses(to: Space, from: Space) -> bool {
    to == from || to == Space::Generic && from != Space::Constant
}

impl Lowerer<'_> {
    /// Whether a lane of this type is not zero, as a `Bool`.
    pub(super) fn is_nonzero(&mut self, lane: Value, scalar: Scalar) -> Value {
        if let Known::Truth(truth) = self.code.known(lane) {
            return truth;
        }
        let lane = self.widen_half(lane, scalar);
        let ty = self.code.ty(lane);
        let zero = self.code.constant(ty, 0);
        self.code.compare(
            if ty.is_float() {
                Compare::FNe
            } else {
                Compare::Ne
            },
            lane,
            zero,
        )
    }

    /// Arithmetic on halves is done on floats, which hold its exact results closely enough.
    pub(super) fn widen_half(&mut self, lane: Value, scalar: Scalar) -> Value {
        if scalar == Scalar::Half {
            self.code.cast(Cast::HalfToFloat, lane, Ty::F32)
        } else {
            lane
        }
    }

    pub(super) fn convert_lane(&mut self, lane: Value, from: Scalar, to: Scalar) -> Value {
        match (from, to) {
            _ if from == to => lane,
            (_, Scalar::Bool) => {
                let truth = self.is_nonzero(lane, from);
                self.code.cast(Cast::ZeroExtend, truth, to.ty())
            }
            (Scalar::Half, _) => {
                let single = self.widen_half(lane, from);
                self.convert_lane(single, Scalar::Float, to)
            }
            (_, Scalar::Half) => {
                // A float holds every integer that does not overflow a half.
                let float = self.convert_lane(lane, from, from.max(Scalar::Float));
                self.code.cast(Cast::FloatToHalf, float, to.ty())
            }
            _ => {
                let cast = match (from.is_float(), to.is_float()) {
                    (false, false) => return self.code.resize(lane, to.ty(), from.is_signed()),
                    (true, true) => Cast::FloatToFloat,
                    (false, true) if from.is_signed() => Cast::SignedToFloat,
                    (false, true) => Cast::UnsignedToFloat,
                    (true, false) if to.is_signed() => Cast::FloatToSigned,
                    (true, false) => Cast::FloatToUnsigned,
                };
                self.code.cast(cast, lane, to.ty())
            }
        }
    }

    /// Converts each lane, and repeats a scalar to fill a vector.
    pub(super) fn convert_lanes(&mut self, lanes: &[Value], from: Scalar, to: Number) -> Values {
        let convert = |&lane: &Value| self.convert_lane(lane, from, to.scalar);
        let mut lanes: Values = lanes.iter().map(convert).collect();
        lanes.resize(to.lanes.into(), lanes[0]);
        lanes
    }

    /// Whether it is a constant 0, or that cast to `void *`.
    pub(super) fn is_null(&self, value: &Rvalue) -> bool {
        let is_void_pointer = self
            .pointer(value.ty)
            .is_some_and(|to| self.is_void(to.pointee));
        (is_void_pointer || self.integer(value.ty).is_some())
            && self.code.bits(value.lanes[0]) == Some(0)
    }

    /// Converts as an assignment does.
    pub(super) fn convert(&mut self, value: Rvalue, to: TypeId, loc: Loc) -> Result<Rvalue> {
        if self.is_same(value.ty, to) {
            return Ok(Rvalue { ty: to, ..value });
        }
        self.at(loc);
        let problem = match (self.pointer(value.ty), self.pointer(to)) {
            _ if self.is_null(&value) => None,
            (Some(from), Some(to)) if !encloses(to.space, from.space) => {
                return self.changes_space(from, to, loc);
            }
            (Some(from), Some(to)) => self.pointer_mismatch(from, to),
            (Some(_), None) if self.integer(to).is_some_and(|to| to != Scalar::Bool) => {
                Some("makes an integer of a pointer")
            }
            (None, Some(_)) if self.integer(value.ty).is_some() => {
                Some("makes a pointer of an integer")
            }
            _ => None,
        };
        if let Some(problem) = problem {
            let (from, to) = (self.name(value.ty), self.name(to));
            self.warn(loc, format!("converting `{from}` to `{to}` {problem}"));
        }
        self.reinterpret(value, to, loc)
    }

    fn pointer_mismatch(&self, from: Pointer, to: Pointer) -> Option<&'static str> {
        let is_untyped = self.is_void(from.pointee) || self.is_void(to.pointee);
        if !is_untyped && !self.is_same(from.pointee, to.pointee) {
            Some("changes the type that is pointed to")
        } else if from.qualifiers.is_const && !to.qualifiers.is_const && to.space != Space::Constant
        {
            Some("drops `const`")
        } else if from.qualifiers.is_volatile && !to.qualifiers.is_volatile {
            Some("drops `volatile`")
        } else {
            None
        }
    }

    pub(super) fn changes_space<T>(&mut self, from: Pointer, to: Pointer, loc: Loc) -> Result<T> {
        let (from, to) = (from.space.name(), to.space.name());
        self.fail(
            loc,
            format!("a pointer to {from} memory cannot become one to {to} memory"),
        )
    }

    /// Converts as a cast does.
    pub(super) fn convert_explicitly(
        &mut self,
        value: Rvalue,
        to: TypeId,
        loc: Loc,
    ) -> Result<Rvalue> {
        self.at(loc);
        if self.is_void(to) {
            return Ok(Rvalue::new(to, Values::new()));
        }
        if self.is_same(value.ty, to) {
            return Ok(Rvalue { ty: to, ..value });
        }
        if let (Some(from), Some(to)) = (self.pointer(value.ty), self.pointer(to))
            && !(encloses(to.space, from.space) || encloses(from.space, to.space))
            && !self.is_null(&value)
        {
            return self.changes_space(from, to, loc);
        }
        self.reinterpret(value, to, loc)
    }

    /// Whether a conversion between pointers is one by which C code gets from a struct's array to
    /// the rest of the struct: to bytes, to `void` or to another struct.
    fn may_leave_array(&self, from: TypeId, to: TypeId) -> bool {
        let Some((from, to)) = self.pointer(from).zip(self.pointer(to)) else {
            return false;
        };
        let is_byte = |ty| self.number(ty).is_some() && self.size(ty) == 1;
        match self.resolve(to.pointee) {
            _ if self.is_same(from.pointee, to.pointee) => false,
            Type::Void | Type::Record(_) => true,
            _ => is_byte(to.pointee) && !is_byte(from.pointee),
        }
    }

    /// The conversions that assignments and casts share, between types that differ.
    fn reinterpret(&mut self, value: Rvalue, to: TypeId, loc: Loc) -> Result<Rvalue> {
        let is_pointer = self.pointer(value.ty).is_some();
        let lane = match (self.scalar(value.ty), self.resolve(to)) {
            // A true `bool` becomes -1 in a vector.
            (Some(Scalar::Bool), _) if let Some(vector) = self.vector(to) => {
                let truth = self.is_nonzero(value.lanes[0], Scalar::Bool);
                let lane = self.code.cast(Cast::SignExtend, truth, Ty::I32);
                return Ok(Rvalue::new(
                    to,
                    self.convert_lanes(&[lane], Scalar::Int, vector),
                ));
            }
            (Some(from), _) if let Some(number) = self.number(to) => {
                return Ok(Rvalue::new(
                    to,
                    self.convert_lanes(&value.lanes, from, number),
                ));
            }
            (Some(from), Type::Pointer { .. }) if !from.is_float() => {
                let wide = self.convert_lane(value.lanes[0], from, Scalar::Long);
                self.code.cast(Cast::Bits, wide, Ty::Ptr)
            }
            (Some(from), Type::Sampler) if !from.is_float() => {
                self.convert_lane(value.lanes[0], from, Scalar::UInt)
            }
            (Some(_), Type::Event) if self.is_null(&value) => self.code.constant(Ty::I64, 0),
            (None, Type::Pointer { .. }) if is_pointer => {
                match self.may_leave_array(value.ty, to) {
                    true => self.code.confine(value.lanes[0], 0, None),
                    false => value.lanes[0],
                }
            }
            (None, _) if is_pointer && let Some(scalar) = self.integer(to) => {
                let bits = self.code.cast(Cast::Bits, value.lanes[0], Ty::I64);
                self.convert_lane(bits, Scalar::ULong, scalar)
            }
            _ => return self.inconvertible(value.ty, to, loc),
        };
        Ok(Rvalue::single(to, lane))
    }

    fn inconvertible<T>(&mut self, from: TypeId, to: TypeId, loc: Loc) -> Result<T> {
        let is_image_of = |shape| matches!(*self.resolve(to), Type::Image(it, _) if it == shape);
        let hint = match (self.vector(from), self.vector(to), self.resolve(from)) {
            (Some(from), Some(to), _) if from.lanes == to.lanes => {
                format!("; use `convert_{}{}`", to.scalar.name(), to.lanes)
            }
            (.., &Type::Image(shape, _)) if is_image_of(shape) => {
                " with another access qualifier".into()
            }
            (.., Type::Atomic(_)) => "; use `atomic_load`".into(),
            _ => String::new(),
        };
        let (from, to) = (self.name(from), self.name(to));
        self.fail(loc, format!("cannot convert `{from}` to `{to}`{hint}"))
    }
}
