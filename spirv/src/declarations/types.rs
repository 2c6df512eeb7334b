//! A module's types, with their layout in memory and as values.

use std::sync::Arc;

use clstep_ir::{Scalar, Ty};

use crate::error::{malformed, unsupported};
use crate::limits::MAX_FLAT_SCALARS;
use crate::names::StorageClass;
use crate::{Id, Result};

#[derive(Clone, Debug)]
pub struct Type {
    /// The instruction that declares it. Copies with other layouts share the id.
    pub id: Id,
    pub kind: Kind,
    /// How far apart two of them lie, unless an array says otherwise.
    pub size: u64,
    pub align: u32,
    /// The end of its last byte, which leaves out final padding.
    pub extent: u64,
    /// How many scalars it holds. The count sticks at its greatest value.
    pub(crate) scalars: u64,
    pub(super) depth: u32,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Void,
    Number(Number),
    /// The lanes lie apart only in a column of a row-major matrix.
    Vector {
        element: Arc<Type>,
        count: u32,
        stride: u64,
    },
    Matrix {
        column: Arc<Type>,
        count: u32,
        stride: u64,
    },
    /// With no length, it reaches to the end of its buffer.
    Array {
        element: Arc<Type>,
        length: Option<u64>,
        stride: u64,
    },
    Struct(Vec<Member>),
    Pointer {
        class: StorageClass,
        /// It may be declared later, or hold this pointer.
        pointee: Id,
        /// The pointee as an access chain found it, with the layout of any matrices in it.
        laid_out: Option<Arc<Type>>,
    },
    Image(Image),
    Sampler,
    SampledImage(Arc<Type>),
    Event,
    Function {
        result: Arc<Type>,
        params: Vec<Arc<Type>>,
    },
    /// A type that we lack, or that holds one, by the name of what we lack.
    Lacking(String),
}

#[derive(Clone, Debug)]
pub struct Member {
    pub ty: Arc<Type>,
    pub offset: u64,
}

/// The operands of `OpTypeImage`.
#[derive(Clone, Copy, Debug)]
pub struct Image {
    /// `None` in a kernel.
    pub sampled_type: Option<Number>,
    /// A [`Dim`](crate::names::Dim).
    pub dim: u32,
    pub depth: u32,
    pub is_arrayed: bool,
    pub is_multisampled: bool,
    pub sampled: u32,
    /// An [`ImageFormat`](crate::names::ImageFormat).
    pub format: u32,
    /// An [`AccessQualifier`](crate::names::AccessQualifier).
    pub access: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    Bool,
    /// Of 1 to 64 bits. Only shaders give integers a sign.
    Int {
        bits: u32,
        is_signed: bool,
    },
    Float {
        bits: u32,
    },
}

impl Number {
    pub fn bits(self) -> u32 {
        match self {
            Number::Bool => 1,
            Number::Int { bits, .. } | Number::Float { bits } => bits,
        }
    }

    /// How a value is held. An integer of an odd width is zero-extended, and a half is its bits.
    pub fn ty(self) -> Ty {
        match self {
            Number::Bool => Ty::Bool,
            _ => self.scalar().ty(),
        }
    }

    /// The source type that holds it.
    pub fn scalar(self) -> Scalar {
        self.with_sign(matches!(self, Number::Int { is_signed, .. } if is_signed))
    }

    /// Likewise, for an integer that is taken as signed or as unsigned.
    pub fn with_sign(self, is_signed: bool) -> Scalar {
        use Scalar::*;
        let [unsigned, signed] = match self {
            Number::Bool => [Bool; 2],
            Number::Float { bits: 16 } => [Half; 2],
            Number::Float { bits: 32 } => [Float; 2],
            Number::Float { .. } => [Double; 2],
            Number::Int { bits: ..=8, .. } => [UChar, Char],
            Number::Int { bits: ..=16, .. } => [UShort, Short],
            Number::Int { bits: ..=32, .. } => [UInt, Int],
            Number::Int { .. } => [ULong, Long],
        };
        if is_signed { signed } else { unsigned }
    }

    pub fn is_int(self) -> bool {
        matches!(self, Number::Int { .. })
    }

    pub fn is_float(self) -> bool {
        matches!(self, Number::Float { .. })
    }

    /// Whether it is narrower than the type that holds it.
    pub fn is_odd(self) -> bool {
        self.bits() != self.ty().bits()
    }

    /// The bits that a value uses.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }
}

impl Type {
    /// The type and the count of the lanes of a scalar or a vector.
    pub fn lanes(&self) -> Option<(Number, usize)> {
        match &self.kind {
            Kind::Number(number) => Some((*number, 1)),
            Kind::Vector { element, count, .. } => Some((element.lanes()?.0, *count as usize)),
            _ => None,
        }
    }

    /// Like [`lanes`](Self::lanes), where nothing else will do.
    pub fn numbers(&self) -> Result<(Number, usize)> {
        self.require_supported()?;
        match self.lanes() {
            Some(lanes) => Ok(lanes),
            None if matches!(self.kind, Kind::Vector { .. }) => {
                unsupported!("this operation on a vector of pointers")
            }
            None => malformed!("%{} is no type of numbers", self.id),
        }
    }

    pub fn require_supported(&self) -> Result<()> {
        match &self.kind {
            Kind::Lacking(what) => unsupported!("{what}"),
            _ => Ok(()),
        }
    }

    pub fn storage_class(&self) -> Option<StorageClass> {
        match self.kind {
            Kind::Pointer { class, .. } => Some(class),
            _ => None,
        }
    }

    pub fn is_aggregate(&self) -> bool {
        matches!(
            self.kind,
            Kind::Matrix { .. } | Kind::Array { .. } | Kind::Struct(_)
        )
    }

    /// Whether a value of it is a pointer to a copy, and not a list of scalars.
    pub fn is_held_in_memory(&self) -> bool {
        self.scalars > MAX_FLAT_SCALARS
    }

    /// How many members, elements, columns or lanes it has.
    pub fn child_count(&self) -> u64 {
        match &self.kind {
            Kind::Vector { count, .. } | Kind::Matrix { count, .. } => (*count).into(),
            Kind::Array { length, .. } => length.unwrap_or(0),
            Kind::Struct(members) => members.len() as u64,
            _ => 0,
        }
    }

    /// The type of the elements, columns or lanes, and how far apart they lie.
    pub fn elements(&self) -> Option<(&Arc<Type>, u64)> {
        match &self.kind {
            Kind::Vector {
                element, stride, ..
            }
            | Kind::Array {
                element, stride, ..
            }
            | Kind::Matrix {
                column: element,
                stride,
                ..
            } => Some((element, *stride)),
            _ => None,
        }
    }

    /// One member, element, column or lane, with its offset.
    pub fn child(&self, index: u64) -> Result<(&Arc<Type>, u64)> {
        self.require_supported()?;
        match (&self.kind, self.elements()) {
            _ if index >= self.child_count() => malformed!("%{} has no part {index}", self.id),
            (Kind::Struct(members), _) => {
                let member = &members[index as usize];
                Ok((&member.ty, member.offset))
            }
            (_, Some((element, stride))) => Ok((element, index * stride)),
            _ => unreachable!("only composites have children"),
        }
    }

    /// Those of its children that hold any scalars.
    pub fn children(&self) -> impl Iterator<Item = (u64, &Arc<Type>, u64)> {
        let count = if self.scalars == 0 {
            0
        } else {
            self.child_count()
        };
        let children = (0..count).filter_map(|index| {
            let (ty, offset) = self.child(index).ok()?;
            Some((index, ty, offset))
        });
        children.filter(|(_, ty, _)| ty.scalars != 0)
    }

    /// The types of the IR's values that make up one value of it.
    pub fn parts(&self) -> Vec<Ty> {
        match &self.kind {
            _ if self.is_held_in_memory() => vec![Ty::Ptr],
            Kind::Number(number) => vec![number.ty()],
            Kind::Pointer { .. } | Kind::Image(_) => vec![Ty::Ptr],
            Kind::Sampler => vec![Ty::I32],
            Kind::SampledImage(_) => vec![Ty::Ptr, Ty::I32],
            Kind::Event => vec![Ty::I64],
            _ => self.children().flat_map(|(_, ty, _)| ty.parts()).collect(),
        }
    }
}
