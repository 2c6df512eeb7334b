//! The IR's source types for a module's types, which is all that is known without debug information.

use std::sync::Arc;

use clstep_ir::types::{Field, ImageShape, Permission, Qualifiers, Record, RecordId};
use clstep_ir::{self as ir, Scalar, Space, TypeId};
use rustc_hash::FxHashMap;

use super::Translator;
use crate::names::{AccessQualifier, Decoration, Dim, StorageClass};
use crate::{Image, Kind, Member, Number, Type};

/// Pointers to pointers beyond this point to `void`.
const MAX_POINTER_DEPTH: u32 = 8;

#[derive(Default)]
pub(super) struct SourceTypes {
    /// By the address of the type, which is kept so that no other takes its place, and its size.
    known: FxHashMap<(usize, u64), (TypeId, Arc<Type>)>,
    bytes: FxHashMap<u64, TypeId>,
    /// Structs get their members later, since pointers can chain any number of them.
    unfilled: Vec<(RecordId, Arc<Type>)>,
}

pub(crate) fn space_of(class: StorageClass) -> Space {
    match class {
        StorageClass::Function | StorageClass::Private | StorageClass::Input => Space::Private,
        StorageClass::Workgroup => Space::Local,
        StorageClass::UniformConstant | StorageClass::PushConstant => Space::Constant,
        StorageClass::Generic => Space::Generic,
        _ => Space::Global,
    }
}

impl Image {
    /// A cube is an array of its faces.
    pub fn shape(&self) -> ImageShape {
        match (Dim::from_u32(self.dim), self.is_arrayed) {
            (Some(Dim::Dim1D), false) => ImageShape::D1,
            (Some(Dim::Dim1D), true) => ImageShape::D1Array,
            (Some(Dim::DimBuffer), _) => ImageShape::D1Buffer,
            (Some(Dim::Dim3D), _) => ImageShape::D3,
            (Some(Dim::DimCube), _) | (_, true) => ImageShape::D2Array,
            _ => ImageShape::D2,
        }
    }

    pub fn permission(&self) -> Permission {
        match self.access.and_then(AccessQualifier::from_u32) {
            Some(AccessQualifier::WriteOnly) => Permission::WriteOnly,
            Some(AccessQualifier::ReadWrite) => Permission::ReadWrite,
            None if self.sampled == 2 => Permission::ReadWrite,
            _ => Permission::ReadOnly,
        }
    }
}

impl Translator<'_> {
    /// A source type of the same size.
    pub fn ir_type(&mut self, ty: &Arc<Type>) -> TypeId {
        let id = self.within(ty, ty.size, 0);
        while let Some((record, ty)) = self.types.unfilled.pop() {
            self.module.types.records[record].fields = self.members(record, &ty);
        }
        id
    }

    /// Bytes of no type, which may be copied without having been written.
    pub(super) fn bytes_type(&mut self, size: u64) -> TypeId {
        let types = &mut self.module.types;
        *self.types.bytes.entry(size).or_insert_with(|| {
            let record = types.records.push(Record {
                is_union: true,
                is_complete: true,
                size,
                align: 1,
                ..Record::default()
            });
            types.intern(ir::Type::Record(record))
        })
    }

    /// A kernel's integers have no sign, and most are signed.
    fn scalar_of(&self, number: Number) -> Scalar {
        match self.binary.is_shader() {
            true => number.scalar(),
            false => number.with_sign(true),
        }
    }

    /// An explicit layout may put the next thing into a type's final padding, so `room` bounds it.
    fn within(&mut self, ty: &Arc<Type>, room: u64, pointers: u32) -> TypeId {
        let key = (Arc::as_ptr(ty) as usize, room.min(ty.size));
        if let Some(&(id, _)) = self.types.known.get(&key) {
            return id;
        }
        let id = match self.convert(ty, key.1, pointers) {
            Some(converted) => self.module.types.intern(converted),
            None => self.bytes_type(key.1),
        };
        self.types.known.insert(key, (id, ty.clone()));
        id
    }

    fn convert(&mut self, ty: &Arc<Type>, size: u64, pointers: u32) -> Option<ir::Type> {
        let count = ty.child_count();
        Some(match (&ty.kind, ty.lanes(), ty.elements()) {
            _ if size < ty.extent => return None,
            (Kind::Number(number), ..) => ir::Type::Scalar(self.scalar_of(*number)),
            (_, Some((number, lanes @ (2 | 3 | 4 | 8 | 16))), Some((element, stride)))
                if stride == element.size && size == ty.size =>
            {
                ir::Type::Vector(self.scalar_of(number), lanes as u8)
            }
            // The columns of a row-major matrix interleave, so it is an array of its rows.
            (Kind::Matrix { column, stride, .. }, ..)
                if let Some((number, apart)) = column.elements()
                    && apart > *stride =>
            {
                let (element, count, stride) = (number.clone(), count as u32, *stride);
                let row = Type::new(
                    column.id,
                    Kind::Vector {
                        element,
                        count,
                        stride,
                    },
                );
                let length = column.child_count();
                if length * apart > size {
                    return None;
                }
                ir::Type::Array {
                    element: self.within(&Arc::new(row), apart, pointers),
                    length,
                    stride: apart,
                }
            }
            (.., Some((element, stride))) => {
                let length = size.checked_div(stride).unwrap_or(count);
                if length < count || length * stride != size {
                    return None;
                }
                ir::Type::Array {
                    element: self.within(element, stride, pointers),
                    length,
                    stride,
                }
            }
            (Kind::Struct(_), ..) => ir::Type::Record(self.record(ty, size)),
            (&Kind::Pointer { class, .. }, ..) => ir::Type::Pointer {
                pointee: match self.declarations.pointee(ty) {
                    Ok(to) if pointers < MAX_POINTER_DEPTH => {
                        self.within(&to, to.size, pointers + 1)
                    }
                    _ => self.module.types.intern(ir::Type::Void),
                },
                space: space_of(class),
                qualifiers: Qualifiers::default(),
            },
            (Kind::Image(image), ..) => ir::Type::Image(image.shape(), image.permission()),
            (Kind::Sampler, ..) => ir::Type::Sampler,
            (Kind::Event, ..) => ir::Type::Event,
            (Kind::Void, ..) if pointers > 0 => ir::Type::Void,
            _ => return None,
        })
    }

    fn record(&mut self, ty: &Arc<Type>, size: u64) -> RecordId {
        let has = |decoration| self.binary.decoration(ty.id, decoration).is_some();
        let name = self.binary.name(ty.id).map(|name| {
            let keywords = ["struct.", "class.", "union."].iter();
            let mut stripped = keywords.filter_map(|keyword| name.strip_prefix(keyword));
            stripped.next().unwrap_or(name).to_owned()
        });
        let record = self.module.types.records.push(Record {
            name,
            is_block: has(Decoration::Block) || has(Decoration::BufferBlock),
            is_complete: true,
            size,
            align: ty.align,
            ..Record::default()
        });
        self.types.unfilled.push((record, ty.clone()));
        record
    }

    fn members(&mut self, record: RecordId, ty: &Type) -> Vec<Field> {
        let Kind::Struct(members) = &ty.kind else {
            return Vec::new();
        };
        let mut members: Vec<(u32, &Member)> = (0..).zip(members).collect();
        members.sort_by_key(|(_, member)| (member.offset, member.ty.size));
        let size = self.module.types.records[record].size;
        // naga puts a block around a variable of WGSL, and gives its member no name.
        let is_wrapper = self.module.types.records[record].is_block && members.len() == 1;
        let ends = members.iter().skip(1).map(|it| it.1.offset).chain([size]);
        let field = |(&(index, member), end): (&(u32, &Member), u64)| {
            let name = self.binary.member_name(ty.id, index);
            Field {
                name: match name {
                    None if is_wrapper && matches!(member.ty.kind, Kind::Struct(_)) => None,
                    _ => Some(name.map_or_else(|| format!("m{index}"), str::to_owned)),
                },
                ty: self.within(&member.ty, end - member.offset, 0),
                qualifiers: Qualifiers::default(),
                offset: member.offset,
            }
        };
        members.iter().zip(ends).map(field).collect()
    }
}
