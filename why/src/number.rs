//! A scalar value with its source type.

use std::fmt;

use clstep_ir::{Cast, Scalar, Ty, eval};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    pub scalar: Scalar,
    pub bits: u64,
}

impl Number {
    /// For a value whose source type is not known.
    pub(crate) fn untyped(ty: Ty, bits: u64) -> Number {
        let scalar = match ty {
            Ty::Bool => Scalar::Bool,
            Ty::I8 => Scalar::UChar,
            Ty::I16 => Scalar::Short,
            Ty::I32 => Scalar::Int,
            Ty::I64 => Scalar::Long,
            Ty::Ptr => Scalar::ULong,
            Ty::F32 => Scalar::Float,
            Ty::F64 => Scalar::Double,
        };
        Number { scalar, bits }
    }

    pub(crate) fn from_bytes(scalar: Scalar, bytes: &[u8]) -> Number {
        let mut bits = [0; 8];
        bits[..bytes.len()].copy_from_slice(bytes);
        Number {
            scalar,
            bits: u64::from_le_bytes(bits),
        }
    }

    /// A 1 of the same type.
    pub(crate) fn one(self) -> Number {
        self.with(match self.scalar {
            Scalar::Half => eval::cast(Cast::FloatToHalf, Ty::F64, Ty::I16, 1f64.to_bits()),
            Scalar::Float => 1f32.to_bits().into(),
            Scalar::Double => 1f64.to_bits(),
            _ => 1,
        })
    }

    pub(crate) fn with(self, bits: u64) -> Number {
        Number { bits, ..self }
    }

    pub fn to_f64(self) -> f64 {
        let ty = self.scalar.ty();
        match self.scalar {
            Scalar::Half => eval::float(
                Ty::F32,
                eval::cast(Cast::HalfToFloat, ty, Ty::F32, self.bits),
            ),
            Scalar::Float | Scalar::Double => eval::float(ty, self.bits),
            scalar if scalar.is_signed() => eval::signed(ty, self.bits) as f64,
            _ => self.bits as f64,
        }
    }

    pub fn is_finite(self) -> bool {
        self.to_f64().is_finite()
    }

    /// Whether a reader would take the two for the same, as when a device rounds otherwise.
    pub(crate) fn is_near(self, other: Number) -> bool {
        let [own, theirs] = [self, other].map(Number::to_f64);
        let is_close = (own - theirs).abs() <= 1e-3 * own.abs().min(theirs.abs());
        self == other || self.scalar.is_float() && (is_close || own.is_nan() && theirs.is_nan())
    }

    pub(crate) fn left_by_device(self) -> String {
        format!("the device left {self} there, and the program went on with that")
    }

    /// A JSON number, or a string for what JSON has none for.
    pub fn to_json(self) -> serde_json::Value {
        let text = self.to_string();
        serde_json::from_str(&text).unwrap_or(text.into())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&clstep_builtins::text::scalar(self.scalar, self.bits))
    }
}
