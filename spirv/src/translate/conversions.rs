//! Conversions between numbers, casts of pointers, and bit casts.

use clstep_ir::{Binary, Cast, Compare, Op as IrOp, Space, Ty, Value, Values};

use super::source_types::space_of;
use super::{Body, Sign};
use crate::error::{malformed, unsupported};
use crate::names::{Decoration, MemorySemantics, Op, StorageClass};
use crate::scalar::{self, Lane};
use crate::{Inst, Kind, Number, Result, Type};

/// The suffixes of OpenCL C, in the order of `FPRoundingMode`.
pub(super) const ROUNDINGS: [&str; 4] = ["_rte", "_rtz", "_rtp", "_rtn"];

/// The type, the width and the count of the lanes of numbers or pointers.
fn bit_lanes(ty: &Type) -> Result<(Ty, u32, usize)> {
    match ty.parts()[..] {
        [Ty::Ptr, ref rest @ ..] if !ty.is_aggregate() => Ok((Ty::Ptr, 64, rest.len() + 1)),
        _ => ty
            .numbers()
            .map(|(number, count)| (number.ty(), number.bits(), count)),
    }
}

impl Body<'_, '_> {
    pub(super) fn conversion(&mut self, inst: Inst) -> Result<bool> {
        let parts = match inst.op {
            Op::SatConvertSToU | Op::SatConvertUToS => self.convert(inst)?,
            op if scalar::is_conversion(op) => self.convert(inst)?,
            Op::PtrCastToGeneric
            | Op::GenericCastToPtr
            | Op::PtrCastToCrossWorkgroupINTEL
            | Op::CrossWorkgroupCastToPtrINTEL => self.get(inst.word(0)?)?.parts,
            Op::GenericCastToPtrExplicit => {
                let class = StorageClass::from_u32(inst.word(1)?);
                let pointer = self.pointer(inst.word(0)?)?.0;
                let is_inside = self.is_in(pointer, class.map_or(Space::Global, space_of));
                let null = self.code.constant(Ty::Ptr, 0);
                [self.code.select(is_inside, pointer, null)][..].into()
            }
            Op::GenericPtrMemSemantics => {
                let pointer = self.pointer(inst.word(0)?)?.0;
                let is_local = self.is_in(pointer, Space::Local);
                let [local, global] = [
                    MemorySemantics::WORKGROUP_MEMORY,
                    MemorySemantics::CROSS_WORKGROUP_MEMORY,
                ]
                .map(|it| self.code.constant(Ty::I32, it.bits().into()));
                [self.code.select(is_local, local, global)][..].into()
            }
            Op::ConvertPtrToU => {
                let (value, to) = (
                    self.get(inst.word(0)?)?,
                    self.result_type(inst)?.numbers()?.0,
                );
                let convert = |&pointer: &Value| {
                    let bits = self.reinterpret(pointer, Ty::I64);
                    let resized = self.code.resize(bits, to.ty(), false);
                    scalar::trimmed(&mut self.code, to, resized)
                };
                value.parts.iter().map(convert).collect()
            }
            Op::ConvertUToPtr => {
                let convert = |bits: Value, body: &mut Self| {
                    let wide = body.code.resize(bits, Ty::I64, false);
                    body.reinterpret(wide, Ty::Ptr)
                };
                let parts = self.get(inst.word(0)?)?.parts;
                parts.into_iter().map(|it| convert(it, self)).collect()
            }
            Op::Bitcast => self.bitcast(inst)?,
            _ => return Ok(false),
        };
        self.finish(inst, parts).map(|()| true)
    }

    fn is_in(&mut self, pointer: Value, space: Space) -> Value {
        self.code
            .value(IrOp::IsInSpace(space), &[pointer], Ty::Bool)
    }

    fn convert(&mut self, inst: Inst) -> Result<Values> {
        let (value, to) = (
            self.get(inst.word(0)?)?,
            self.result_type(inst)?.numbers()?.0,
        );
        let convert = |lane: Lane| match self.is_undefined(lane.1) {
            true => Ok(self.undefined(to.ty())),
            false => self.convert_lane(inst, lane, to),
        };
        value.lanes()?.map(convert).collect()
    }

    fn convert_lane(&mut self, inst: Inst, lane: Lane, to: Number) -> Result<Value> {
        use Sign::{Signed, Unsigned};
        let binary = self.t.binary;
        let (from_sign, to_sign) = match inst.op {
            Op::UConvert | Op::ConvertUToF | Op::ConvertFToU => (Unsigned, Unsigned),
            Op::SatConvertSToU => (Signed, Unsigned),
            Op::SatConvertUToS => (Unsigned, Signed),
            _ => (Signed, Signed),
        };
        let rounding = binary.literal(inst.result, Decoration::FPRoundingMode);
        let saturates = from_sign != to_sign
            || binary
                .decoration(inst.result, Decoration::SaturatedConversion)
                .is_some();
        // An optimiser converts before it knows whether the result is wanted.
        let is_checked = lane.0.is_float() && to.is_int() && !to.is_odd() && !self.is_optimized();
        if rounding.is_none() && !saturates {
            if is_checked {
                let cast = match to_sign {
                    Signed => Cast::FloatToSigned,
                    Unsigned => Cast::FloatToUnsigned,
                };
                let wide = scalar::widened(&mut self.code, lane);
                return Ok(self.code.cast(cast, wide, to.ty()));
            }
            return match scalar::apply(&mut self.code, inst.op, to, &[lane])? {
                Some(converted) => Ok(converted),
                None => malformed!("it cannot convert between these types"),
            };
        }
        let rounding = rounding.map_or(Some(&""), |it| ROUNDINGS.get(it as usize));
        let Some(rounding) = rounding.filter(|_| !to.is_odd()) else {
            unsupported!("this rounding or saturation");
        };
        let saturates = to.is_int() && (saturates || lane.0.is_float() && !is_checked);
        let saturation = if saturates { "_sat" } else { "" };
        let name = format!("convert_{}{saturation}{rounding}", to_sign.of(to).name());
        self.builtin_on_lanes(&name, &[lane], from_sign)
    }

    /// Whether a cast is one by which C gets from a struct's array to the rest of the struct: to
    /// bytes or to another struct.
    fn may_leave_array(&self, cast: Inst, from: &Type) -> bool {
        let declarations = self.t.declarations;
        let to = self
            .result_type(cast)
            .and_then(|it| declarations.pointee(it));
        let (Ok(from), Ok(to)) = (declarations.pointee(from), to) else {
            return false;
        };
        let is_variable = cast
            .word(0)
            .is_ok_and(|id| self.variables.contains_key(&id));
        self.bounds_members()
            && !is_variable
            && (matches!(to.kind, Kind::Struct(_)) || to.size == 1 && from.size != 1)
    }

    /// Lower lanes hold lower bits.
    fn bitcast(&mut self, inst: Inst) -> Result<Values> {
        let value = self.get(inst.word(0)?)?;
        if value.ty.parts() == self.result_type(inst)?.parts() {
            if self.may_leave_array(inst, &value.ty) {
                return Ok([self.confine(value.parts[0], 0, None)][..].into());
            }
            return Ok(value.parts);
        }
        let (_, from_bits, from_count) = bit_lanes(&value.ty)?;
        let (to, bits, count) = bit_lanes(self.result_type(inst)?)?;
        if from_bits * from_count as u32 != bits * count as u32 {
            malformed!("its types differ in size");
        }
        let lane = |index: u32| {
            let (start, end) = (index * bits, (index + 1) * bits);
            let mut joined = None;
            for source in start / from_bits..end.div_ceil(from_bits) {
                let part = value.parts[source as usize];
                if self.is_undefined(part) {
                    continue;
                }
                if from_bits == bits {
                    return self.reinterpret(part, to);
                }
                let placed =
                    self.placed(part, i64::from(source * from_bits) - i64::from(start), to);
                joined =
                    Some(joined.map_or(placed, |low| self.code.binary(Binary::Or, low, placed)));
            }
            let Some(mut joined) = joined else {
                return self.undefined(to);
            };
            if bits != to.as_int().bits() {
                joined = scalar::with(&mut self.code, Binary::And, joined, u64::MAX >> (64 - bits));
            }
            match to {
                Ty::Bool => scalar::is(&mut self.code, joined, Compare::Ne, 0),
                _ => self.reinterpret(joined, to),
            }
        };
        Ok((0..count as u32).map(lane).collect())
    }

    /// The bits of a value, moved up or down, in an integer of the size of `to`.
    fn placed(&mut self, value: Value, distance: i64, to: Ty) -> Value {
        let mut bits = match self.code.ty(value) {
            Ty::Bool => value,
            ty => self.reinterpret(value, ty.as_int()),
        };
        if distance < 0 {
            bits = scalar::with(&mut self.code, Binary::UShr, bits, distance.unsigned_abs());
        }
        bits = self.code.resize(bits, to.as_int(), false);
        if distance > 0 {
            bits = scalar::with(&mut self.code, Binary::Shl, bits, distance as u64);
        }
        bits
    }
}
