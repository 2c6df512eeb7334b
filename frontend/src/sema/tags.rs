//! Structs, unions and enums, and their layout.

use clstep_ir::types::{Enum, Field, Record, RecordId};
use clstep_ir::{Scalar, Space, Type, TypeId};
use rustc_hash::FxHashSet;

use super::attributes::Attributes;
use super::scopes::{Meaning, Namespace};
use super::typing::Qualified;
use super::{Lowerer, Result};
use crate::ast::{DeclId, EnumSpecifier, Name, RecordSpecifier, SpecifierKind};
use crate::location::Loc;
use crate::names::Symbol;

#[derive(Clone, Copy, PartialEq, Eq)]
enum TagKind {
    Struct,
    Union,
    Enum,
}

/// A struct or union whose members are being added.
struct Layout {
    id: TypeId,
    record: Record,
    is_packed: bool,
    max_align: u32,
    names: FxHashSet<Symbol>,
}

impl Lowerer<'_> {
    pub(super) fn record(
        &mut self,
        specifier: &RecordSpecifier,
        attributes: &Attributes,
        stands_alone: bool,
        loc: Loc,
    ) -> Result<TypeId> {
        let kind = if specifier.is_union {
            TagKind::Union
        } else {
            TagKind::Struct
        };
        let id = self.tagged(
            kind,
            specifier.tag,
            specifier.members.is_some(),
            stands_alone,
        )?;
        let (Some(members), &Type::Record(record)) = (&specifier.members, self.resolve(id)) else {
            return Ok(id);
        };
        let mut layout = Layout {
            id,
            record: self.types().records[record].clone(),
            is_packed: attributes.is_packed,
            max_align: specifier.packing.unwrap_or(u32::MAX),
            names: FxHashSet::default(),
        };
        layout.record.align = attributes.align.unwrap_or(1);
        let added: Vec<_> = members
            .iter()
            .map(|&member| self.members(member, &mut layout))
            .collect();
        layout.record.size = layout
            .record
            .size
            .next_multiple_of(layout.record.align.into());
        layout.record.is_complete = true;
        self.linker.module.types.records[record] = layout.record;
        added.into_iter().collect::<Result<()>>()?;
        self.check_type_size(id, loc)?;
        Ok(id)
    }

    fn members(&mut self, id: DeclId, layout: &mut Layout) -> Result<()> {
        let declaration = &self.ast.decls[id];
        if self.static_assertion(declaration) {
            return Ok(());
        }
        let specifiers = self.specifiers(declaration)?;
        let mut kinds = declaration.specifiers.iter().map(|it| &it.kind);
        let is_anonymous = kinds.any(|kind| match kind {
            SpecifierKind::Record(record) => record.tag.is_none(),
            _ => false,
        });
        if declaration.declarators.is_empty() && is_anonymous {
            self.add_member(
                layout,
                None,
                specifiers.ty,
                &specifiers.attributes,
                declaration.loc,
            )?;
        }
        for declarator in &declaration.declarators {
            let loc = declarator.name.map_or(declaration.loc, |name| name.loc);
            if declarator.bit_width.is_some() {
                return self.fail(loc, "OpenCL C has no bit-fields");
            }
            let (ty, attributes) = self.declared_type(&specifiers, declarator)?;
            self.add_member(layout, declarator.name, ty, &attributes, loc)?;
        }
        Ok(())
    }

    fn add_member(
        &mut self,
        layout: &mut Layout,
        name: Option<Name>,
        ty: Qualified,
        attributes: &Attributes,
        loc: Loc,
    ) -> Result<()> {
        self.require_storable(ty.id, "a struct or union", loc)?;
        self.nest(layout.id, ty.id, loc)?;
        if ty.space.is_some_and(|space| space != Space::Private) {
            return self.fail(
                loc,
                "a member lies in the address space of its struct or union",
            );
        }
        if let Some(name) = name.filter(|name| !layout.names.insert(name.symbol)) {
            return self.fail(
                loc,
                format!("there is already a member `{}`", self.text(name.symbol)),
            );
        }
        let is_packed = layout.is_packed || attributes.is_packed;
        let natural = if is_packed {
            1
        } else {
            self.types().align(ty.id)
        };
        let align = natural
            .max(attributes.align.unwrap_or(1))
            .min(layout.max_align);
        let record = &mut layout.record;
        let offset = if record.is_union {
            0
        } else {
            record.size.next_multiple_of(align.into())
        };
        record.size = record.size.max(offset + self.size(ty.id));
        record.align = record.align.max(align);
        let name = name.map(|name| self.text(name.symbol).to_owned());
        record.fields.push(Field {
            name,
            ty: ty.id,
            qualifiers: ty.qualifiers,
            offset,
        });
        Ok(())
    }

    /// The indices of the fields that lead to a member, through anonymous structs and unions.
    pub(super) fn member_path(&self, record: RecordId, name: &str) -> Option<Vec<usize>> {
        let mut fields = self.types().records[record].fields.iter().enumerate();
        fields.find_map(
            |(index, field)| match (&field.name, self.resolve(field.ty)) {
                (Some(own), _) => (own == name).then(|| vec![index]),
                (None, &Type::Record(inner)) => {
                    Some([vec![index], self.member_path(inner, name)?].concat())
                }
                (None, _) => None,
            },
        )
    }

    pub(super) fn find_member(&mut self, ty: TypeId, name: Name) -> Result<Vec<usize>> {
        let text = self.text(name.symbol);
        if let Type::Record(record) = *self.resolve(ty) {
            self.require_complete(ty, name.loc)?;
            if let Some(path) = self.member_path(record, text) {
                return Ok(path);
            }
        }
        let hint = if self.pointer(ty).is_some() {
            "; use `->` on a pointer"
        } else {
            ""
        };
        self.fail(
            name.loc,
            format!("`{}` has no member `{text}`{hint}", self.name(ty)),
        )
    }

    /// The fields of a struct or union; none for any other type.
    pub(super) fn fields(&self, ty: TypeId) -> &[Field] {
        match *self.resolve(ty) {
            Type::Record(record) => &self.types().records[record].fields,
            _ => &[],
        }
    }

    pub(super) fn enumeration(
        &mut self,
        specifier: &EnumSpecifier,
        attributes: &Attributes,
        loc: Loc,
    ) -> Result<TypeId> {
        let id = self.tagged(
            TagKind::Enum,
            specifier.tag,
            specifier.enumerators.is_some(),
            false,
        )?;
        let (Some(list), &Type::Enum(entry)) = (&specifier.enumerators, self.resolve(id)) else {
            return Ok(id);
        };
        let mut values = Vec::with_capacity(list.len());
        for &(name, given) in list {
            let next = values.last().map_or(0, |last| last + 1);
            let value = given.map_or(next, |given| self.constant_integer(given).unwrap_or(next));
            let scalar = holder(&[Scalar::Int, Scalar::UInt, Scalar::Long], &[value]);
            let ty = self.number_type(scalar.unwrap_or(Scalar::ULong));
            if self.require_fresh(name).is_ok() {
                self.bind(name, Meaning::Enumerator(value, ty));
            }
            values.push(value);
        }
        use Scalar::*;
        let candidates = [UChar, Char, UShort, Short, UInt, Int, ULong, Long];
        let candidates = if attributes.is_packed {
            &candidates
        } else {
            &candidates[4..]
        };
        let Some(underlying) = holder(candidates, &values) else {
            return self.fail(loc, "no integer type holds all the values of this enum");
        };
        let mut enumerators = Vec::with_capacity(list.len());
        for (&(name, _), value) in list.iter().zip(values) {
            if holder(&[Int], &[value]).is_none() {
                self.scopes
                    .rebind(name.symbol, Meaning::Enumerator(value, id));
            }
            enumerators.push((self.text(name.symbol).to_owned(), value));
        }
        let entry = &mut self.linker.module.types.enums[entry];
        (entry.underlying, entry.enumerators) = (underlying, enumerators);
        Ok(id)
    }

    /// The type that a tag names. A definition, or `struct S;`, looks in its own scope alone.
    fn tagged(
        &mut self,
        kind: TagKind,
        tag: Option<Name>,
        has_body: bool,
        stands_alone: bool,
    ) -> Result<TypeId> {
        let find = |tag: Name| match has_body || stands_alone {
            true => self.scopes.find_here(Namespace::Tags, tag.symbol),
            false => self.scopes.find(Namespace::Tags, tag.symbol),
        };
        let id = match (tag, tag.and_then(find)) {
            (Some(tag), Some(binding)) if let Meaning::Tag(id) = binding.meaning => {
                let earlier = binding.loc;
                if self.kind(id) != kind {
                    return self.clash(tag, earlier, "is the tag of another kind of type");
                }
                if has_body && self.linker.defined_tags.contains(&id) {
                    return self.clash(tag, earlier, "is already defined");
                }
                id
            }
            _ => self.new_tag(kind, tag),
        };
        if has_body {
            self.linker.defined_tags.insert(id);
        }
        Ok(id)
    }

    fn new_tag(&mut self, kind: TagKind, tag: Option<Name>) -> TypeId {
        let name = tag.map(|tag| self.text(tag.symbol).to_owned());
        let types = &mut self.linker.module.types;
        let ty = if kind == TagKind::Enum {
            let underlying = Scalar::UInt;
            Type::Enum(types.enums.push(Enum {
                name,
                underlying,
                enumerators: Vec::new(),
            }))
        } else {
            let is_union = kind == TagKind::Union;
            Type::Record(types.records.push(Record {
                name,
                is_union,
                ..Record::default()
            }))
        };
        let id = types.intern(ty);
        if let Some(tag) = tag {
            self.scopes
                .bind(Namespace::Tags, tag.symbol, tag.loc, Meaning::Tag(id));
        }
        id
    }

    pub(super) fn is_union(&self, ty: TypeId) -> bool {
        matches!(*self.resolve(ty), Type::Record(record) if self.types().records[record].is_union)
    }

    fn kind(&self, id: TypeId) -> TagKind {
        match self.resolve(id) {
            Type::Enum(_) => TagKind::Enum,
            _ if self.is_union(id) => TagKind::Union,
            _ => TagKind::Struct,
        }
    }
}

/// The first of these integer types that holds every value.
fn holder(candidates: &[Scalar], values: &[i128]) -> Option<Scalar> {
    candidates.iter().copied().find(|scalar| {
        let count = 1_i128 << scalar.ty().bits();
        let least = if scalar.is_signed() { -count / 2 } else { 0 };
        values
            .iter()
            .all(|value| (least..least + count).contains(value))
    })
}
