//! Questions about types, and the making of new ones.

use clstep_ir::types::Qualifiers;
use clstep_ir::{Scalar, Space, Ty, Type, TypeId};

use super::{Lowerer, Result};
use crate::limits::{MAX_TYPE_BYTES, MAX_TYPE_DEPTH};
use crate::location::Loc;

/// A type with its outermost qualifiers. Those of an array are its elements'.
#[derive(Clone, Copy, Debug)]
pub(super) struct Qualified {
    pub id: TypeId,
    pub qualifiers: Qualifiers,
    pub space: Option<Space>,
    pub is_restrict: bool,
}

impl From<TypeId> for Qualified {
    fn from(id: TypeId) -> Qualified {
        Qualified {
            id,
            qualifiers: Qualifiers::default(),
            space: None,
            is_restrict: false,
        }
    }
}

/// An arithmetic type: a scalar, which has one lane, or a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Number {
    pub scalar: Scalar,
    pub lanes: u8,
}

impl From<Scalar> for Number {
    fn from(scalar: Scalar) -> Number {
        Number { scalar, lanes: 1 }
    }
}

impl Number {
    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }

    pub fn is_integer(self) -> bool {
        !self.scalar.is_float()
    }

    pub fn with_lanes(self, lanes: usize) -> Number {
        Number {
            lanes: lanes as u8,
            ..self
        }
    }

    /// After the integer promotions, which leave vectors alone.
    pub fn promoted(self) -> Number {
        if self.is_vector() {
            self
        } else {
            self.scalar.max(Scalar::Int).into()
        }
    }

    /// The type of a comparison of two of these.
    pub fn truth(self) -> Number {
        let scalar = match self.scalar.size() {
            _ if !self.is_vector() => Scalar::Int,
            1 => Scalar::Char,
            2 => Scalar::Short,
            4 => Scalar::Int,
            _ => Scalar::Long,
        };
        Number { scalar, ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Pointer {
    pub pointee: TypeId,
    pub space: Space,
    pub qualifiers: Qualifiers,
}

impl Lowerer<'_> {
    pub(super) fn intern(&mut self, ty: Type) -> TypeId {
        self.linker.module.types.intern(ty)
    }

    /// Interns a type that is built on `inner`, unless they nest too deeply.
    pub(super) fn derive(&mut self, ty: Type, inner: TypeId, loc: Loc) -> Result<TypeId> {
        let id = self.intern(ty);
        self.nest(id, inner, loc)?;
        Ok(id)
    }

    pub(super) fn nest(&mut self, outer: TypeId, inner: TypeId, loc: Loc) -> Result<()> {
        let (types, depths) = (&self.linker.module.types, &mut self.linker.type_depths);
        // A typedef's depth may be stale, if it named a struct before the struct was completed.
        let aliases = std::iter::successors(Some(inner), |&alias| match types[alias] {
            Type::Named { ty, .. } => Some(ty),
            _ => None,
        });
        for (alias, distance) in aliases.zip(1..) {
            depths[outer] = depths[outer].max(depths[alias] + distance);
        }
        if depths[outer] > MAX_TYPE_DEPTH {
            return self.fail(loc, format!("types nest more than {MAX_TYPE_DEPTH} deep"));
        }
        Ok(())
    }

    pub(super) fn number_type(&mut self, number: impl Into<Number>) -> TypeId {
        match number.into() {
            Number { scalar, lanes: 1 } => self.intern(Type::Scalar(scalar)),
            Number { scalar, lanes } => self.intern(Type::Vector(scalar, lanes)),
        }
    }

    pub(super) fn pointer_type(&mut self, pointer: Pointer) -> TypeId {
        let Pointer {
            pointee,
            space,
            qualifiers,
        } = pointer;
        self.intern(Type::Pointer {
            pointee,
            space,
            qualifiers,
        })
    }

    /// An array. A length of 0 stands for one that is not given.
    pub(super) fn array_type(&mut self, element: TypeId, length: u64, loc: Loc) -> Result<TypeId> {
        let stride = self.size(element);
        let array = Type::Array {
            element,
            length,
            stride,
        };
        let id = self.derive(array, element, loc)?;
        self.check_type_size(id, loc)?;
        Ok(id)
    }

    pub(super) fn check_type_size(&mut self, ty: TypeId, loc: Loc) -> Result<()> {
        if self.size(ty) > MAX_TYPE_BYTES {
            return self.fail(loc, format!("the type `{}` is too large", self.name(ty)));
        }
        Ok(())
    }

    pub(super) fn resolve(&self, ty: TypeId) -> &Type {
        self.types().resolve(ty)
    }

    pub(super) fn size(&self, ty: TypeId) -> u64 {
        self.types().size(ty)
    }

    pub(super) fn name(&self, ty: TypeId) -> String {
        self.types().name(ty)
    }

    /// The name of a type, quoted and with its article.
    pub(super) fn with_article(&self, ty: TypeId) -> String {
        let name = self.name(ty);
        let article = if name.starts_with(['a', 'e', 'i', 'o', 'A', 'E', 'I', 'O']) {
            "an"
        } else {
            "a"
        };
        format!("{article} `{name}`")
    }

    pub(super) fn number(&self, ty: TypeId) -> Option<Number> {
        match *self.resolve(ty) {
            Type::Scalar(scalar) => Some(scalar.into()),
            Type::Vector(scalar, lanes) => Some(Number { scalar, lanes }),
            Type::Enum(id) => Some(self.types().enums[id].underlying.into()),
            _ => None,
        }
    }

    pub(super) fn scalar(&self, ty: TypeId) -> Option<Scalar> {
        self.number(ty)
            .filter(|number| !number.is_vector())
            .map(|number| number.scalar)
    }

    pub(super) fn integer(&self, ty: TypeId) -> Option<Scalar> {
        self.scalar(ty).filter(|scalar| !scalar.is_float())
    }

    pub(super) fn vector(&self, ty: TypeId) -> Option<Number> {
        self.number(ty).filter(|number| number.is_vector())
    }

    pub(super) fn pointer(&self, ty: TypeId) -> Option<Pointer> {
        match *self.resolve(ty) {
            Type::Pointer {
                pointee,
                space,
                qualifiers,
            } => Some(Pointer {
                pointee,
                space,
                qualifiers,
            }),
            _ => None,
        }
    }

    /// The element and the length of an array.
    pub(super) fn array(&self, ty: TypeId) -> Option<(TypeId, u64)> {
        match *self.resolve(ty) {
            Type::Array {
                element, length, ..
            } => Some((element, length)),
            _ => None,
        }
    }

    pub(super) fn is_void(&self, ty: TypeId) -> bool {
        matches!(self.resolve(ty), Type::Void)
    }

    pub(super) fn is_aggregate(&self, ty: TypeId) -> bool {
        matches!(self.resolve(ty), Type::Record(_) | Type::Array { .. })
    }

    pub(super) fn is_undefined_record(&self, ty: TypeId) -> bool {
        matches!(*self.resolve(ty), Type::Record(id) if !self.types().records[id].is_complete)
    }

    /// Whether two units may give one variable these types.
    pub(super) fn is_same_across_units(&self, a: TypeId, b: TypeId) -> bool {
        match (self.resolve(a), self.resolve(b)) {
            (&Type::Record(first), &Type::Record(second))
                if self.is_undefined_record(a) || self.is_undefined_record(b) =>
            {
                self.types().records[first].name == self.types().records[second].name
            }
            _ => self.linkage_name(a) == self.linkage_name(b),
        }
    }

    pub(super) fn require_complete(&mut self, ty: TypeId, loc: Loc) -> Result<()> {
        match *self.resolve(ty) {
            Type::Void => self.fail(loc, "nothing can have the type `void`"),
            _ if self.is_undefined_record(ty) => self.fail(
                loc,
                format!("`{}` is declared, but not defined", self.name(ty)),
            ),
            _ => Ok(()),
        }
    }

    /// How instructions hold a value: the type and the count of its lanes. An aggregate is a
    /// pointer to it.
    pub(super) fn lanes(&self, ty: TypeId) -> (Ty, usize) {
        match *self.resolve(ty) {
            Type::Void => (Ty::I32, 0),
            Type::Scalar(scalar) | Type::Atomic(scalar) => (scalar.ty(), 1),
            Type::Vector(scalar, lanes) => (scalar.ty(), lanes.into()),
            Type::Enum(id) => (self.types().enums[id].underlying.ty(), 1),
            Type::Sampler => (Ty::I32, 1),
            Type::Event => (Ty::I64, 1),
            _ => (Ty::Ptr, 1),
        }
    }

    pub(super) fn lane_types(&self, ty: TypeId) -> Vec<Ty> {
        let (lane, count) = self.lanes(ty);
        vec![lane; count]
    }

    /// Whether they are compatible, in C's sense.
    pub(super) fn is_same(&self, a: TypeId, b: TypeId) -> bool {
        if a == b {
            return true;
        }
        if let (Some(a), Some(b)) = (self.pointer(a), self.pointer(b)) {
            return (a.space, a.qualifiers) == (b.space, b.qualifiers)
                && self.is_same(a.pointee, b.pointee);
        }
        if let (Some((a, a_length)), Some((b, b_length))) = (self.array(a), self.array(b)) {
            return (a_length == b_length || a_length.min(b_length) == 0) && self.is_same(a, b);
        }
        self.resolve(a) == self.resolve(b)
            || self
                .number(a)
                .is_some_and(|number| Some(number) == self.number(b))
    }

    /// A spelling that is the same for compatible types of different units.
    pub(super) fn linkage_name(&self, ty: TypeId) -> String {
        if let Some(Number { scalar, lanes }) = self.number(ty) {
            return format!("{}{lanes}", scalar.name());
        }
        match *self.resolve(ty) {
            Type::Pointer {
                pointee,
                space,
                qualifiers,
            } => {
                // One unit may leave a struct undefined that another defines.
                let pointee = match *self.resolve(pointee) {
                    Type::Record(id) => format!("{:?}", self.types().records[id].name),
                    _ => self.linkage_name(pointee),
                };
                format!("{space:?} {qualifiers:?} {pointee}*")
            }
            Type::Array { element, .. } => format!("{}[]", self.linkage_name(element)),
            Type::Record(id) => {
                let record = &self.types().records[id];
                format!("{:?} of {} bytes", record.name, record.size)
            }
            ref other => format!("{other:?}"),
        }
    }
}
