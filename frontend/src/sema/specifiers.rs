//! The part of a declaration that comes before its declarators.

use clstep_ir::{Scalar, Type, TypeId};
use smallvec::SmallVec;

use super::attributes::Attributes;
use super::scopes::{Meaning, Namespace};
use super::typing::Qualified;
use super::{Lowerer, Reported, Result};
use crate::ast::{Declaration, Primitive, Qualifier, SpecifierKind, Storage};
use crate::location::Loc;
use crate::names::Symbol;

const NO_PIPES: &str = "clstep does not support pipes";

#[derive(Clone, Debug)]
pub(super) struct Specifiers {
    pub ty: Qualified,
    pub storage: Option<Storage>,
    pub is_inline: bool,
    pub is_kernel: bool,
    pub attributes: Attributes,
}

impl Lowerer<'_> {
    pub(super) fn specifiers(&mut self, declaration: &Declaration) -> Result<Specifiers> {
        let mut primitives = SmallVec::<[Primitive; 4]>::new();
        let mut named = SmallVec::<[Qualified; 1]>::new();
        let mut attributes = Attributes::default();
        let (mut storage, mut is_inline, mut is_kernel) = (None, false, false);
        let mut specifiers = declaration.specifiers.iter().peekable();
        while let Some(specifier) = specifiers.next() {
            let loc = specifier.loc;
            // Attributes that follow a closing brace belong to the type that it closes.
            let mut with_trailing = |this: &mut Self, leading, has_body: bool| {
                let mut of_type = Attributes::default();
                this.read_attributes(leading, &mut of_type);
                while has_body
                    && let Some(SpecifierKind::Attributes(list)) =
                        specifiers.peek().map(|next| &next.kind)
                {
                    this.read_attributes(list, &mut of_type);
                    specifiers.next();
                }
                of_type
            };
            match &specifier.kind {
                SpecifierKind::Storage(class) => {
                    if storage.replace(*class).is_some_and(|other| other != *class) {
                        return self.fail(loc, "a declaration can have only one storage class");
                    }
                }
                SpecifierKind::Primitive(primitive) => primitives.push(*primitive),
                SpecifierKind::Named(symbol) => named.push(self.named_type(*symbol, loc)?),
                SpecifierKind::Record(record) => {
                    let of_type = with_trailing(self, &record.attributes, record.members.is_some());
                    let stands_alone = declaration.declarators.is_empty();
                    named.push(self.record(record, &of_type, stands_alone, loc)?.into());
                }
                SpecifierKind::Enum(list) => {
                    let of_type = with_trailing(self, &list.attributes, list.enumerators.is_some());
                    named.push(self.enumeration(list, &of_type, loc)?.into());
                }
                SpecifierKind::TypeOf(operand) => named.push(self.operand_type(*operand)?),
                SpecifierKind::Atomic(inner) => {
                    let inner = self.type_name(*inner)?.id;
                    let Some(scalar) = self.scalar(inner).filter(|scalar| scalar.size() >= 4)
                    else {
                        return self.fail(loc, format!("`{}` cannot be atomic", self.name(inner)));
                    };
                    named.push(self.intern(Type::Atomic(scalar)).into());
                }
                SpecifierKind::AlignAs(operand) => {
                    attributes.align = attributes.align.max(Some(self.alignment(*operand, loc)?));
                }
                SpecifierKind::Inline => is_inline = true,
                SpecifierKind::Kernel => is_kernel = true,
                SpecifierKind::Attributes(list) => self.read_attributes(list, &mut attributes),
                SpecifierKind::Qualifier(Qualifier::Pipe) => return self.fail(loc, NO_PIPES),
                SpecifierKind::Qualifier(_) | SpecifierKind::StaticAssert { .. } => {}
            }
        }
        let loc = declaration
            .specifiers
            .first()
            .map_or(declaration.loc, |first| first.loc);
        let mut ty = match (&named[..], &primitives[..]) {
            (&[ty], []) => ty,
            ([], []) => {
                self.warn(loc, "this declaration names no type, so it is `int`");
                self.number_type(Scalar::Int).into()
            }
            ([], _) => self.primitive_type(&primitives, loc)?.into(),
            _ => return self.fail(loc, "this declaration names more than one type"),
        };
        for specifier in &declaration.specifiers {
            if let SpecifierKind::Qualifier(qualifier) = specifier.kind {
                self.qualify(&mut ty, qualifier, specifier.loc)?;
            }
        }
        Ok(Specifiers {
            ty,
            storage,
            is_inline,
            is_kernel,
            attributes,
        })
    }

    pub(super) fn qualify(&mut self, ty: &mut Qualified, with: Qualifier, loc: Loc) -> Result<()> {
        match with {
            Qualifier::Const => ty.qualifiers.is_const = true,
            Qualifier::Volatile => ty.qualifiers.is_volatile = true,
            Qualifier::Restrict => ty.is_restrict = true,
            Qualifier::Space(space) => {
                if let Some(other) = ty.space.replace(space).filter(|&other| other != space) {
                    let (other, space) = (other.name(), space.name());
                    return self.fail(loc, format!("nothing can be both `{other}` and `{space}`"));
                }
            }
            Qualifier::Access(permission) => match *self.resolve(ty.id) {
                Type::Image(shape, _) => ty.id = self.intern(Type::Image(shape, permission)),
                _ => self.warn(
                    loc,
                    "an access qualifier is ignored on anything but an image",
                ),
            },
            Qualifier::Pipe => return self.fail(loc, NO_PIPES),
        }
        Ok(())
    }

    fn named_type(&mut self, symbol: Symbol, loc: Loc) -> Result<Qualified> {
        match self
            .scopes
            .find(Namespace::Ordinary, symbol)
            .map(|binding| &binding.meaning)
        {
            Some(&Meaning::Typedef(ty)) => Ok(ty),
            Some(Meaning::Faulty) => Err(Reported),
            _ => Ok(self.predeclared_type(self.text(symbol), loc)?.into()),
        }
    }

    fn primitive_type(&mut self, words: &[Primitive], loc: Loc) -> Result<TypeId> {
        use Primitive::*;
        let count = |word| words.iter().filter(|&&other| other == word).count();
        let is_unsigned = count(Unsigned) > 0;
        let integer = |signed, unsigned| if is_unsigned { unsigned } else { signed };
        let scalar = match (words, count(Char), count(Short), count(Long), count(Int)) {
            ([Void], ..) => return Ok(self.intern(Type::Void)),
            ([Bool], ..) => Some(Scalar::Bool),
            ([Half], ..) => Some(Scalar::Half),
            ([Float], ..) => Some(Scalar::Float),
            ([Double], ..) => Some(Scalar::Double),
            _ if [Void, Bool, Half, Float, Double]
                .iter()
                .any(|word| words.contains(word)) =>
            {
                None
            }
            _ if is_unsigned && count(Signed) > 0 => None,
            (_, 1, 0, 0, 0) => Some(integer(Scalar::Char, Scalar::UChar)),
            (_, 0, 1, 0, 0 | 1) => Some(integer(Scalar::Short, Scalar::UShort)),
            (_, 0, 0, 0, 0 | 1) => Some(integer(Scalar::Int, Scalar::UInt)),
            // `long long` is reserved, but headers shared with the host use it for 64 bits.
            (_, 0, 0, 1 | 2, 0 | 1) => Some(integer(Scalar::Long, Scalar::ULong)),
            _ => None,
        };
        let Some(scalar) = scalar else {
            let words: Vec<_> = words
                .iter()
                .map(|word| format!("{word:?}").to_lowercase())
                .collect();
            return self.fail(
                loc,
                format!("`{}` is not a type of OpenCL C", words.join(" ")),
            );
        };
        Ok(self.number_type(scalar))
    }
}
