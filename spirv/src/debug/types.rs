//! The source's types, from the debug information.
//!
//! A class has its bases' members as its own, and a reference is a pointer. What the IR has no type
//! for, such as a bit-field, is left out of its class.

use clstep_ir::types::{Enum, Field, Qualifiers, Record, RecordId};
use clstep_ir::{Scalar, Space, Type, TypeId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Reader;
use super::entries::{Entry, MAX_DEPTH, Member, flag, tag};
use crate::Id;
use crate::limits::MAX_TYPE_BYTES;
use crate::names::StorageClass;

/// Bases of bases could otherwise double a class's members at each level.
const MAX_MEMBERS: usize = 4096;

#[derive(Default)]
pub struct SourceTypes<'a> {
    known: FxHashMap<Id, Option<TypeId>>,
    /// The classes that only pointers have led to so far, which have no members yet.
    unread: FxHashMap<RecordId, Entry<'a>>,
    reading: FxHashSet<RecordId>,
    depth: usize,
}

impl<'a> Reader<'a> {
    /// `None` for `void`, and for a type that the IR cannot hold.
    pub(super) fn source_type(&mut self, entry: Entry<'a>) -> Option<TypeId> {
        let ty = self.declared_type(entry)?;
        if let Type::Record(id) = *self.module.types.resolve(ty) {
            self.read_members(id);
            let is_usable = self.module.types.records[id].is_complete;
            return (is_usable && !self.types.reading.contains(&id)).then_some(ty);
        }
        Some(ty)
    }

    /// Reads the classes that only pointers lead to. That needs no deep recursion.
    pub(super) fn finish_types(&mut self) {
        while let Some(&id) = self.types.unread.keys().next() {
            self.read_members(id);
        }
    }

    /// A class may still lack its members.
    fn declared_type(&mut self, entry: Entry<'a>) -> Option<TypeId> {
        if let Some(&known) = self.types.known.get(&entry.id) {
            return known;
        }
        if self.types.depth >= MAX_DEPTH {
            return None;
        }
        self.types.depth += 1;
        let ty = self.convert(entry);
        self.types.depth -= 1;
        *self.types.known.entry(entry.id).or_insert(ty)
    }

    fn convert(&mut self, entry: Entry<'a>) -> Option<TypeId> {
        let ty = match entry.tag {
            tag::BASIC => Type::Scalar(scalar(entry)?),
            tag::QUALIFIER => return self.declared_type(entry.entry(0)?),
            tag::TYPEDEF => return self.typedef(entry),
            tag::POINTER => {
                let pointee = entry.entry(0).and_then(|it| self.declared_type(it));
                Type::Pointer {
                    pointee: pointee.unwrap_or_else(|| self.module.types.intern(Type::Void)),
                    space: space(entry.number(1)),
                    qualifiers: entry.entry(0).map(qualifiers).unwrap_or_default(),
                }
            }
            tag::VECTOR => {
                let lanes = entry.number(1).filter(|it| matches!(it, 2..=4 | 8 | 16))?;
                Type::Vector(scalar(entry.entry(0)?.resolved()?)?, lanes as u8)
            }
            tag::MATRIX => {
                let column = self.source_type(entry.entry(0)?)?;
                return self.array(column, entry.constant(1)?);
            }
            tag::ARRAY => {
                let element = self.source_type(entry.entry(0)?)?;
                let lengths = (1..entry.operands.len().min(MAX_DEPTH)).filter_map(|index| {
                    let range = entry.entry(index).and_then(|it| it.is(tag::SUBRANGE));
                    entry.constant(index).or_else(|| range?.constant(2))
                });
                let mut lengths: Vec<u64> = lengths.collect();
                lengths.resize(lengths.len().max(1), 0);
                return (lengths.iter().rev()).try_fold(element, |ty, &it| self.array(ty, it));
            }
            tag::ENUM => self.enumeration(entry)?,
            tag::COMPOSITE => return Some(self.class(entry)),
            _ => return None,
        };
        Some(self.module.types.intern(ty))
    }

    /// A library's typedefs, such as `value_type`, would only hide what they stand for.
    fn typedef(&mut self, entry: Entry<'a>) -> Option<TypeId> {
        let (name, ty) = (entry.name(), self.declared_type(entry.entry(1)?)?);
        let is_standard = name.ends_with("_t") && !name.starts_with('_') && !name.contains('<');
        let is_hidden = self.is_from_library(entry) && !is_standard
            || entry.resolved().is_some_and(|it| self.is_library_class(it));
        Some(if is_hidden { ty } else { self.named(name, ty) })
    }

    pub(super) fn is_from_library(&mut self, entry: Entry<'a>) -> bool {
        (entry.site()).is_some_and(|site| self.files.is_library(site.file))
    }

    pub(super) fn is_library_class(&mut self, entry: Entry<'a>) -> bool {
        entry.tag == tag::COMPOSITE && self.is_from_library(entry)
    }

    pub(super) fn named(&mut self, name: &str, ty: TypeId) -> TypeId {
        let (name, align) = (name.into(), None);
        self.module.types.intern(Type::Named { name, ty, align })
    }

    fn array(&mut self, element: TypeId, length: u64) -> Option<TypeId> {
        let stride = self.module.types.size(element);
        (stride.checked_mul(length)? <= MAX_TYPE_BYTES).then(|| {
            self.module.types.intern(Type::Array {
                element,
                length,
                stride,
            })
        })
    }

    fn enumeration(&mut self, entry: Entry<'a>) -> Option<Type> {
        let given = entry.entry(1).and_then(|it| scalar(it.resolved()?));
        let underlying = given.unwrap_or(Scalar::Int);
        let cases = (8..entry.operands.len()).step_by(2).filter_map(|index| {
            let bits = entry.constant(index)? & underlying.ty().mask();
            let value = match underlying.is_signed() {
                true => clstep_ir::eval::signed(underlying.ty(), bits).into(),
                false => bits.into(),
            };
            Some((entry.string(index + 1)?.into(), value))
        });
        (!underlying.is_float()).then(|| {
            Type::Enum(self.module.types.enums.push(Enum {
                name: Some(entry.name().into()).filter(|it: &String| !it.is_empty()),
                underlying,
                enumerators: cases.collect(),
            }))
        })
    }

    fn class(&mut self, entry: Entry<'a>) -> TypeId {
        const UNION: u32 = 2;
        if let Some(plain) = self.library_class(entry) {
            // An accessor's later arguments are numbers that stand for its modes.
            let name = match entry.name().split_once(", (sycl::") {
                Some((first, _)) => format!("{first}>"),
                None => entry.name().into(),
            };
            return self.named(&name.replace("sycl::_V1::", "sycl::"), plain);
        }
        let name = if entry.is_closure() {
            "lambda"
        } else {
            entry.name()
        };
        let id = self.module.types.records.push(Record {
            name: (!name.is_empty()).then(|| name.into()),
            is_union: entry.number(1) == Some(UNION),
            is_closure: entry.is_closure(),
            ..Record::default()
        });
        if !entry.has_flag(flag::DECLARATION) {
            self.types.unread.insert(id, entry);
        }
        let ty = self.module.types.intern(Type::Record(id));
        // Only C calls a struct by its keyword.
        let is_c = entry.string(6).is_none_or(str::is_empty) && !entry.is_closure();
        if is_c || name.is_empty() {
            ty
        } else {
            self.named(name, ty)
        }
    }

    fn read_members(&mut self, id: RecordId) {
        let Some(entry) = self.types.unread.remove(&id) else {
            return;
        };
        self.types.reading.insert(id);
        self.types.depth += 1;
        let (mut fields, mut budget) = (Vec::new(), MAX_MEMBERS);
        self.add_members(entry, 0, &mut fields, &mut budget);
        self.types.depth -= 1;
        self.types.reading.remove(&id);

        let types = &mut self.module.types;
        let (is_union, is_shader) = (
            types.records[id].is_union,
            self.declarations.binary.is_shader(),
        );
        let (mut end, mut align) = (0_u64, 1);
        let limit = entry
            .size()
            .filter(|_| !is_shader)
            .unwrap_or(MAX_TYPE_BYTES);
        if !is_shader {
            fields.sort_by_key(|it| it.offset);
        }
        fields.retain_mut(|field| {
            let own = types.align(field.ty);
            // A shader's own variables have no layout.
            if is_shader {
                field.offset = end.next_multiple_of(own.into());
            }
            let last = field.offset.saturating_add(types.size(field.ty));
            let fits = (is_union || field.offset >= end) && last <= limit.min(MAX_TYPE_BYTES);
            if fits {
                end = end.max(last);
                align = align.max(own.min(1 << field.offset.trailing_zeros().min(16)));
            }
            fits
        });
        let size = if limit < MAX_TYPE_BYTES {
            limit
        } else {
            end.next_multiple_of(align.into())
        };
        let record = &mut types.records[id];
        record.align = align.min(1 << size.trailing_zeros().min(16));
        (record.fields, record.size, record.is_complete) = (fields, size, true);
    }

    pub(super) fn is_bit_field(&mut self, member: &Member<'a>) -> bool {
        self.source_type(member.ty).is_some_and(|ty| {
            let is_short = member.size != 0 && member.size / 8 < self.module.types.size(ty);
            is_short
                && matches!(
                    self.module.types.resolve(ty),
                    Type::Scalar(_) | Type::Enum(_)
                )
        })
    }

    fn add_members(
        &mut self,
        class: Entry<'a>,
        start: u64,
        fields: &mut Vec<Field>,
        budget: &mut usize,
    ) {
        for member in class.members() {
            if *budget == 0 || self.types.depth >= MAX_DEPTH {
                return;
            }
            *budget -= 1;
            let offset = start.saturating_add(member.offset / 8);
            let Some(name) = member.name else {
                let base = member.ty.resolved().and_then(|it| it.is(tag::COMPOSITE));
                self.types.depth += 1;
                base.into_iter()
                    .for_each(|it| self.add_members(it, offset, fields, budget));
                self.types.depth -= 1;
                continue;
            };
            let is_bit_field = self.is_bit_field(&member);
            if let Some((within, ty)) = self.shown_part(member.ty).filter(|_| !is_bit_field) {
                fields.push(Field {
                    name: (!name.is_empty()).then(|| name.into()),
                    ty,
                    qualifiers: Qualifiers::default(),
                    offset: offset.saturating_add(within),
                });
            }
        }
    }
}

fn scalar(basic: Entry) -> Option<Scalar> {
    const BOOLEAN: u32 = 2;
    const FLOAT: u32 = 3;
    const SIGNED: [u32; 2] = [4, 5];
    const UNSIGNED: [u32; 2] = [6, 7];
    let (bits, encoding) = (basic.is(tag::BASIC)?.constant(1)?, basic.number(2)?);
    Scalar::ALL.into_iter().find(|&it| match it {
        Scalar::Bool => encoding == BOOLEAN,
        _ if it.size() * 8 != bits => false,
        _ if it.is_float() => encoding == FLOAT,
        _ if it.is_signed() => SIGNED.contains(&encoding),
        _ => UNSIGNED.contains(&encoding),
    })
}

fn space(class: Option<u32>) -> Space {
    match class.and_then(StorageClass::from_u32) {
        Some(StorageClass::CrossWorkgroup | StorageClass::PhysicalStorageBuffer) => Space::Global,
        Some(StorageClass::Workgroup) => Space::Local,
        Some(StorageClass::UniformConstant) => Space::Constant,
        Some(StorageClass::Function) => Space::Private,
        _ => Space::Generic,
    }
}

fn qualifiers(ty: Entry) -> Qualifiers {
    let outermost =
        std::iter::successors(ty.is(tag::QUALIFIER), |it| it.entry(0)?.is(tag::QUALIFIER));
    let given: Vec<_> = outermost.take(4).filter_map(|it| it.number(1)).collect();
    Qualifiers {
        is_const: given.contains(&0),
        is_volatile: given.contains(&1),
    }
}
