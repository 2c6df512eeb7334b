//! The source's types, and the definitions of those that have labels.

use super::tokens::TokenKind;
use super::{Entity, Parser, Result};
use crate::text::PERMISSIONS;
use crate::types::{Enum, Field, ImageShape, Qualifiers, Record};
use crate::{Scalar, Space, Type, TypeId};

/// Types are walked by recursion, here and later.
const MAX_DEPTH: usize = 512;

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Result<TypeId> {
        self.nested_type(0)
    }

    fn nested_type(&mut self, depth: usize) -> Result<TypeId> {
        let start = self.next;
        self.limit_depth(start, depth)?;
        let ty = if self.accept("*") {
            Type::Pointer {
                space: self.space()?,
                qualifiers: self.qualifiers(),
                pointee: self.nested_type(depth + 1)?,
            }
        } else if self.accept("[") {
            self.array(depth)?
        } else {
            self.named_type()?
        };
        let id = self.module.types.intern(ty);
        let inner = |&id: &TypeId| match self.module.types[id] {
            Type::Pointer { pointee, .. } => Some(pointee),
            Type::Array { element, .. } => Some(element),
            Type::Named { ty, .. } => Some(ty),
            _ => None,
        };
        self.limit_depth(start, std::iter::successors(Some(id), inner).count())?;
        Ok(id)
    }

    fn limit_depth(&self, start: usize, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return self.fail_at(start, format!("types nest more than {MAX_DEPTH} deep"));
        }
        Ok(())
    }

    fn array(&mut self, depth: usize) -> Result<Type> {
        let length = self.number()?;
        self.expect("x")?;
        let element = self.nested_type(depth + 1)?;
        let types = &self.module.types;
        let size = match *types.resolve(element) {
            Type::Record(id) if !types.records[id].is_complete => None,
            _ => Some(types.size(element)),
        };
        let Some(stride) = self.clause("stride", Self::number)?.or(size) else {
            return self.expected("`stride`, since the element's size is not yet known");
        };
        self.expect("]")?;
        Ok(Type::Array {
            element,
            length,
            stride,
        })
    }

    fn named_type(&mut self) -> Result<Type> {
        let word = self.peek(0).text;
        if ImageShape::ALL.iter().any(|it| it.type_name() == word) {
            let shape = self.one_of(&ImageShape::ALL, ImageShape::type_name)?;
            let (_, permission) = self.one_of(&PERMISSIONS, |(word, _)| word)?;
            return Ok(Type::Image(shape, permission));
        }
        let labelled = match self.labels.get(word) {
            Some(&Entity::Type(id)) => Some(self.module.types[id].clone()),
            Some(&Entity::Record(id)) => Some(Type::Record(id)),
            _ => None,
        };
        self.take_as(TokenKind::Word, "a type", |word| {
            built_in(word).or(labelled)
        })
    }

    pub(super) fn scalar(&mut self) -> Result<Scalar> {
        self.one_of(&Scalar::ALL, Scalar::name)
    }

    pub(super) fn space(&mut self) -> Result<Space> {
        self.one_of(&Space::ALL, Space::name)
    }

    fn qualifiers(&mut self) -> Qualifiers {
        Qualifiers {
            is_const: self.accept("const"),
            is_volatile: self.accept("volatile"),
        }
    }

    /// The name of a record or an enum, which by default is its label.
    fn tag(&mut self, label: usize) -> Result<Option<String>> {
        if self.accept("anonymous") {
            return Ok(None);
        }
        self.name_or(self.tokens[label].text).map(Some)
    }

    pub(super) fn typedef(&mut self) -> Result<()> {
        let label = self.label()?;
        let named = Type::Named {
            name: self.name_or(self.tokens[label].text)?,
            ty: self.after("=", Self::ty)?,
            align: self.clause("align", Self::number)?,
        };
        let id = self.module.types.intern(named);
        self.define(label, Entity::Type(id))
    }

    pub(super) fn enumeration(&mut self) -> Result<()> {
        let label = self.label()?;
        let declared = Enum {
            name: self.tag(label)?,
            underlying: self.after(":", Self::scalar)?,
            enumerators: self.braced(|it| Ok((it.name()?, it.after("=", Self::number)?)))?,
        };
        let types = &mut self.module.types;
        let ty = Type::Enum(types.enums.push(declared));
        let id = types.intern(ty);
        self.define(label, Entity::Type(id))
    }

    /// Without a size and members, it is incomplete.
    pub(super) fn record(&mut self, is_union: bool) -> Result<()> {
        let (label, id) = (self.next, self.record_id()?);
        let mut record = Record {
            name: self.tag(label)?,
            is_union,
            is_block: self.accept("block"),
            is_closure: self.accept("closure"),
            ..Record::default()
        };
        if let Some(size) = self.clause("size", Self::number)? {
            (record.is_complete, record.size) = (true, size);
            record.align = self.after("align", Self::number)?;
            record.fields = self.braced(Self::field)?;
        }
        self.module.types.records[id] = record;
        self.module.types.intern(Type::Record(id));
        Ok(())
    }

    fn field(&mut self) -> Result<Field> {
        let is_named = !self.accept("anonymous");
        let name = is_named.then(|| self.name()).transpose()?;
        self.expect(":")?;
        Ok(Field {
            name,
            qualifiers: self.qualifiers(),
            ty: self.ty()?,
            offset: self.after("at", Self::number)?,
        })
    }
}

/// The types that are one word, spelt as in OpenCL C.
pub(super) fn built_in(word: &str) -> Option<Type> {
    let scalar = |name: &str| Scalar::ALL.into_iter().find(|it| it.name() == name);
    let element = word.trim_end_matches(|c: char| c.is_ascii_digit());
    Some(match (word, &word[element.len()..]) {
        ("void", _) => Type::Void,
        ("sampler_t", _) => Type::Sampler,
        ("event_t", _) => Type::Event,
        (_, lanes @ ("2" | "3" | "4" | "8" | "16")) => {
            Type::Vector(scalar(element)?, lanes.parse().ok()?)
        }
        _ => match word.strip_prefix("atomic_") {
            Some(rest) => Type::Atomic(scalar(rest)?),
            None => Type::Scalar(scalar(word)?),
        },
    })
}
