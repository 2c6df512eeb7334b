//! The source's types and their layout. Instructions do not need them; arguments, reports and
//! debuggers do.

use std::ops::Index;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;

use crate::Ty;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeId(u32);
entity_impl!(TypeId, "type");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RecordId(u32);
entity_impl!(RecordId, "record");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct EnumId(u32);
entity_impl!(EnumId, "enum");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Space {
    Private,
    Local,
    Global,
    Constant,
    Generic,
}

impl Space {
    pub const ALL: [Space; 5] = [
        Space::Private,
        Space::Local,
        Space::Global,
        Space::Constant,
        Space::Generic,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Space::Private => "private",
            Space::Local => "local",
            Space::Global => "global",
            Space::Constant => "constant",
            Space::Generic => "generic",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scalar {
    Bool,
    Char,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    Half,
    Float,
    Double,
}

impl Scalar {
    pub const ALL: [Scalar; 12] = [
        Scalar::Bool,
        Scalar::Char,
        Scalar::UChar,
        Scalar::Short,
        Scalar::UShort,
        Scalar::Int,
        Scalar::UInt,
        Scalar::Long,
        Scalar::ULong,
        Scalar::Half,
        Scalar::Float,
        Scalar::Double,
    ];

    /// How instructions hold it: a `bool` as an `I8` of 0 or 1, a `half` as its bits in an `I16`.
    pub fn ty(self) -> Ty {
        match self {
            Scalar::Bool | Scalar::Char | Scalar::UChar => Ty::I8,
            Scalar::Short | Scalar::UShort | Scalar::Half => Ty::I16,
            Scalar::Int | Scalar::UInt => Ty::I32,
            Scalar::Long | Scalar::ULong => Ty::I64,
            Scalar::Float => Ty::F32,
            Scalar::Double => Ty::F64,
        }
    }

    pub fn size(self) -> u64 {
        self.ty().size().into()
    }

    pub fn is_float(self) -> bool {
        matches!(self, Scalar::Half | Scalar::Float | Scalar::Double)
    }

    /// Whether it is a signed integer.
    pub fn is_signed(self) -> bool {
        matches!(
            self,
            Scalar::Char | Scalar::Short | Scalar::Int | Scalar::Long
        )
    }

    pub fn name(self) -> &'static str {
        match self {
            Scalar::Bool => "bool",
            Scalar::Char => "char",
            Scalar::UChar => "uchar",
            Scalar::Short => "short",
            Scalar::UShort => "ushort",
            Scalar::Int => "int",
            Scalar::UInt => "uint",
            Scalar::Long => "long",
            Scalar::ULong => "ulong",
            Scalar::Half => "half",
            Scalar::Float => "float",
            Scalar::Double => "double",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Qualifiers {
    pub is_const: bool,
    pub is_volatile: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum ImageShape {
    D1,
    D1Array,
    D1Buffer,
    D2,
    D2Array,
    D3,
}

impl ImageShape {
    pub const ALL: [ImageShape; 6] = [
        ImageShape::D1,
        ImageShape::D1Array,
        ImageShape::D1Buffer,
        ImageShape::D2,
        ImageShape::D2Array,
        ImageShape::D3,
    ];

    /// Whether such an image has a slice pitch.
    pub fn has_slices(self) -> bool {
        matches!(self, Self::D1Array | Self::D2Array | Self::D3)
    }

    pub fn type_name(self) -> &'static str {
        match self {
            ImageShape::D1 => "image1d_t",
            ImageShape::D1Array => "image1d_array_t",
            ImageShape::D1Buffer => "image1d_buffer_t",
            ImageShape::D2 => "image2d_t",
            ImageShape::D2Array => "image2d_array_t",
            ImageShape::D3 => "image3d_t",
        }
    }
}

/// What a kernel may do with an image or a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Permission {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Scalar(Scalar),
    /// Three lanes take the room of four.
    Vector(Scalar, u8),
    /// `space` and `qualifiers` are those of the pointee.
    Pointer {
        pointee: TypeId,
        space: Space,
        qualifiers: Qualifiers,
    },
    /// A `length` of 0 is one that is not given. `stride` is at least the element's size.
    Array {
        element: TypeId,
        length: u64,
        stride: u64,
    },
    Record(RecordId),
    Enum(EnumId),
    /// A typedef, `size_t` among them. `align` is set by the `aligned` attribute.
    Named {
        name: String,
        ty: TypeId,
        align: Option<u32>,
    },
    Atomic(Scalar),
    /// Held as a `Ptr` to its pixels.
    Image(ImageShape, Permission),
    /// Held as an `I32` of `CLK_` bits.
    Sampler,
    /// Held as an `I64`.
    Event,
}

/// A struct or a union, with explicit offsets. A struct's members are in order and do not overlap.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub name: Option<String>,
    pub is_union: bool,
    /// It is all of a shader's buffer, and no element of one. An array of length 0 may end it.
    pub is_block: bool,
    /// It holds a lambda's captures, which the source names without it.
    pub is_closure: bool,
    pub is_complete: bool,
    pub fields: Vec<Field>,
    pub size: u64,
    pub align: u32,
}

#[derive(Clone, Debug)]
pub struct Field {
    /// `None` for an anonymous struct or union.
    pub name: Option<String>,
    pub ty: TypeId,
    pub qualifiers: Qualifiers,
    pub offset: u64,
}

#[derive(Clone, Debug)]
pub struct Enum {
    pub name: Option<String>,
    pub underlying: Scalar,
    pub enumerators: Vec<(String, i128)>,
}

/// Equal types share one id.
#[derive(Clone, Debug, Default)]
pub struct Types {
    types: PrimaryMap<TypeId, Type>,
    ids: FxHashMap<Type, TypeId>,
    pub records: PrimaryMap<RecordId, Record>,
    pub enums: PrimaryMap<EnumId, Enum>,
}

impl Type {
    /// Whether a kernel may write through a parameter of this type to memory that outlasts it.
    pub fn is_output(&self) -> bool {
        match *self {
            Type::Pointer {
                space, qualifiers, ..
            } => space == Space::Global && !qualifiers.is_const,
            Type::Image(_, permission) => permission != Permission::ReadOnly,
            _ => false,
        }
    }
}

impl Types {
    pub fn intern(&mut self, ty: Type) -> TypeId {
        *self
            .ids
            .entry(ty)
            .or_insert_with_key(|ty| self.types.push(ty.clone()))
    }

    pub fn find(&self, ty: &Type) -> Option<TypeId> {
        self.ids.get(ty).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (TypeId, &Type)> {
        self.types.iter()
    }

    /// The expression for the pointer that lies at an offset of a named value, and its pointee if
    /// that has a size.
    pub fn pointer_at(
        &self,
        name: &str,
        whole: TypeId,
        mut at: u64,
    ) -> Option<(String, Option<TypeId>)> {
        let (mut name, mut ty) = (name.to_owned(), whole);
        loop {
            match *self.resolve(ty) {
                Type::Pointer { pointee, .. } if at == 0 => {
                    let is_sized = *self.resolve(pointee) != Type::Void && self.size(pointee) > 0;
                    let name = self.without_closure(whole, &name).into();
                    return Some((name, is_sized.then_some(pointee)));
                }
                Type::Array {
                    element,
                    stride: stride @ 1..,
                    ..
                } if self.size(element) >= 8 => {
                    name += &format!("[{}]", at / stride);
                    (ty, at) = (element, at % stride);
                }
                Type::Record(id) => {
                    let mut fields = self.records[id].fields.iter();
                    let holds = |start: u64, ty| (start..start + self.size(ty)).contains(&at);
                    let field = fields.find(|field| holds(field.offset, field.ty))?;
                    if let Some(member) = &field.name {
                        name += if name.is_empty() { "" } else { "." };
                        name += member;
                    }
                    (ty, at) = (field.ty, at - field.offset);
                }
                _ => return None,
            }
        }
    }

    /// The type behind any typedefs.
    pub fn resolve(&self, mut id: TypeId) -> &Type {
        while let Type::Named { ty, .. } = self[id] {
            id = ty;
        }
        &self[id]
    }

    pub fn size(&self, id: TypeId) -> u64 {
        match *self.resolve(id) {
            Type::Void => 1,
            Type::Scalar(scalar) | Type::Atomic(scalar) => scalar.size(),
            Type::Vector(scalar, lanes) => scalar.size() * u64::from(lanes.next_power_of_two()),
            Type::Array { length, stride, .. } => stride.saturating_mul(length),
            Type::Record(record) => self.records[record].size,
            Type::Enum(id) => self.enums[id].underlying.size(),
            Type::Sampler => 4,
            Type::Pointer { .. } | Type::Image(..) | Type::Event => 8,
            Type::Named { .. } => unreachable!("typedefs were resolved"),
        }
    }

    pub fn align(&self, id: TypeId) -> u32 {
        match self[id] {
            Type::Named { ty, align, .. } => align.unwrap_or_else(|| self.align(ty)),
            Type::Array { element, .. } => self.align(element),
            Type::Record(record) => self.records[record].align.max(1),
            _ => self.size(id) as u32,
        }
    }

    /// A path such as `object.member[2]` into an object of this type, as the source would write it.
    pub fn without_closure<'a>(&self, mut id: TypeId, mut path: &'a str) -> &'a str {
        let mut shortest = path;
        while let Type::Record(record) = *self.resolve(id)
            && let Some((_, members)) = path.split_once('.')
        {
            let (record, name) = (&self.records[record], members.split(['.', '[']).next());
            if record.is_closure {
                shortest = members;
            }
            match record.fields.iter().find(|it| it.name.as_deref() == name) {
                Some(field) => (id, path) = (field.ty, members),
                None => break,
            }
        }
        shortest
    }

    /// The type as the source would spell it in a cast.
    pub fn name(&self, id: TypeId) -> String {
        self.spell(id, String::new(), String::new())
    }

    /// Spells a type that has these qualifiers around a declarator, which C nests inside out.
    fn spell(&self, id: TypeId, qualifiers: String, declarator: String) -> String {
        let tagged = |keyword, name: &Option<String>| {
            format!("{keyword} {}", name.as_deref().unwrap_or("(anonymous)"))
        };
        let base = match &self[id] {
            &Type::Pointer {
                pointee,
                space,
                qualifiers: inner,
            } => {
                let words = [
                    (
                        !matches!(space, Space::Private | Space::Generic),
                        space.name(),
                    ),
                    (inner.is_const, "const"),
                    (inner.is_volatile, "volatile"),
                ];
                let words = words.iter().filter(|(applies, _)| *applies);
                let of_pointee = words.map(|(_, word)| format!("{word} ")).collect();
                return self.spell(pointee, of_pointee, format!("*{qualifiers}{declarator}"));
            }
            &Type::Array {
                element, length, ..
            } => {
                let declarator = match declarator.starts_with('*') {
                    true => format!("({declarator})[{length}]"),
                    false => format!("{declarator}[{length}]"),
                };
                return self.spell(element, qualifiers, declarator);
            }
            Type::Void => "void".into(),
            Type::Scalar(scalar) => scalar.name().into(),
            Type::Vector(scalar, lanes) => format!("{}{lanes}", scalar.name()),
            Type::Record(record) => {
                let record = &self.records[*record];
                tagged(
                    if record.is_union { "union" } else { "struct" },
                    &record.name,
                )
            }
            Type::Enum(id) => tagged("enum", &self.enums[*id].name),
            Type::Named { name, .. } => name.clone(),
            Type::Atomic(scalar) => format!("atomic_{}", scalar.name()),
            Type::Image(shape, _) => shape.type_name().into(),
            Type::Sampler => "sampler_t".into(),
            Type::Event => "event_t".into(),
        };
        let gap = if declarator.starts_with(['*', '(']) {
            " "
        } else {
            ""
        };
        format!("{qualifiers}{base}{gap}{declarator}")
    }
}

impl Index<TypeId> for Types {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.types[id]
    }
}
