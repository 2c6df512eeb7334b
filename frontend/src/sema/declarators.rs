//! Declarations, and the types that their declarators give.

use clstep_ir::{Space, Type, TypeId};

use super::attributes::{Attributes, VectorSize};
use super::scopes::{Meaning, Namespace};
use super::specifiers::Specifiers;
use super::typing::{Number, Qualified};
use super::{Lowerer, Reported, Result};
use crate::ast::{
    DeclId, Declaration, Declarator, Derived, ExprId, ExprKind, Name, Operand, SpecifierKind,
    Storage,
};
use crate::location::Loc;

#[derive(Clone, Debug)]
pub(super) struct Parameter {
    pub name: Option<Name>,
    pub ty: Qualified,
    pub loc: Loc,
}

impl Lowerer<'_> {
    pub(super) fn declaration(&mut self, id: DeclId) {
        let declaration = &self.ast.decls[id];
        if self.static_assertion(declaration) {
            return;
        }
        let specifiers = self.specifiers(declaration);
        for declarator in &declaration.declarators {
            let Some(name) = declarator.name else {
                continue;
            };
            let specifiers = specifiers.as_ref().map_err(|&error| error);
            if specifiers
                .and_then(|specifiers| self.declare(specifiers, declarator, name))
                .is_err()
            {
                self.mark_faulty(name);
            }
        }
    }

    fn declare(
        &mut self,
        specifiers: &Specifiers,
        declarator: &Declarator,
        name: Name,
    ) -> Result<()> {
        let is_typedef = specifiers.storage == Some(Storage::Typedef);
        if !is_typedef && matches!(declarator.derived.first(), Some(Derived::Function { .. })) {
            return self.function_prototype(specifiers, declarator, name);
        }
        if specifiers.is_kernel {
            return self.fail(name.loc, "only a function can be a kernel");
        }
        let (ty, attributes) = self.declared_type(specifiers, declarator)?;
        match declarator.initializer {
            Some(_) if is_typedef => self.fail(name.loc, "a typedef cannot have an initialiser"),
            None if is_typedef => self.typedef(name, ty, &attributes),
            None if self.body.is_some()
                && specifiers.storage != Some(Storage::Extern)
                && matches!(declarator.derived.first(), Some(Derived::Array(None))) =>
            {
                self.fail(name.loc, "this array needs a length or an initialiser")
            }
            initializer => self.variable(name, ty, specifiers.storage, &attributes, initializer),
        }
    }

    /// Keeps the uses of a name from adding errors to that of its declaration.
    pub(super) fn mark_faulty(&mut self, name: Name) {
        if self
            .scopes
            .find_here(Namespace::Ordinary, name.symbol)
            .is_none()
        {
            self.bind(name, Meaning::Faulty);
        }
    }

    pub(super) fn bind(&mut self, name: Name, meaning: Meaning) {
        self.scopes
            .bind(Namespace::Ordinary, name.symbol, name.loc, meaning);
    }

    pub(super) fn require_fresh(&mut self, name: Name) -> Result<()> {
        match self.scopes.find_here(Namespace::Ordinary, name.symbol) {
            Some(earlier) if !matches!(earlier.meaning, Meaning::Faulty) => {
                self.clash(name, earlier.loc, "is already declared in this scope")
            }
            _ => Ok(()),
        }
    }

    pub(super) fn clash<T>(&mut self, name: Name, earlier: Loc, problem: &str) -> Result<T> {
        self.diagnostics
            .error(name.loc, format!("`{}` {problem}", self.text(name.symbol)));
        self.diagnostics.note(earlier, "the earlier declaration");
        Err(Reported)
    }

    fn typedef(&mut self, name: Name, ty: Qualified, attributes: &Attributes) -> Result<()> {
        if let Some(earlier) = self.scopes.find_here(Namespace::Ordinary, name.symbol)
            && let Meaning::Typedef(same) = earlier.meaning
            && self.is_same(same.id, ty.id)
        {
            return Ok(());
        }
        self.require_fresh(name)?;
        let text = self.text(name.symbol).to_owned();
        let named = Type::Named {
            name: text,
            ty: ty.id,
            align: attributes.align,
        };
        let id = self.derive(named, ty.id, name.loc)?;
        self.bind(name, Meaning::Typedef(Qualified { id, ..ty }));
        Ok(())
    }

    /// Checks the declaration if it is a `_Static_assert`, and tells whether it was.
    pub(super) fn static_assertion(&mut self, declaration: &Declaration) -> bool {
        let first = declaration
            .specifiers
            .first()
            .map(|specifier| &specifier.kind);
        let Some(&SpecifierKind::StaticAssert { condition, message }) = first else {
            return false;
        };
        if let Ok(0) = self.constant_integer(condition) {
            let reason = match message.map(|message| &self.ast.exprs[message].kind) {
                Some(ExprKind::String(text)) => format!(": {}", String::from_utf8_lossy(text)),
                _ => String::new(),
            };
            self.diagnostics.error(
                self.loc(condition),
                format!("static assertion failed{reason}"),
            );
        }
        true
    }

    /// The type of a variable, a member or a typedef, and its attributes.
    pub(super) fn declared_type(
        &mut self,
        specifiers: &Specifiers,
        declarator: &Declarator,
    ) -> Result<(Qualified, Attributes)> {
        let mut attributes = specifiers.attributes.clone();
        self.read_attributes(&declarator.attributes, &mut attributes);
        let mut base = specifiers.ty;
        if let Some(size) = attributes.vector {
            let Some(scalar) = self.scalar(base.id) else {
                return self.fail(declarator.loc, "a vector's components are scalars");
            };
            let lanes = match size {
                VectorSize::Lanes(lanes) => lanes,
                VectorSize::Bytes(bytes) => bytes / scalar.size(),
            };
            if !matches!(lanes, 2 | 3 | 4 | 8 | 16) {
                return self.fail(declarator.loc, "a vector has 2, 3, 4, 8 or 16 components");
            }
            base.id = self.number_type(Number::from(scalar).with_lanes(lanes as usize));
        }
        Ok((
            self.derived_type(base, &declarator.derived, declarator.loc)?,
            attributes,
        ))
    }

    pub(super) fn derived_type(
        &mut self,
        mut ty: Qualified,
        derived: &[Derived],
        loc: Loc,
    ) -> Result<Qualified> {
        if derived
            .iter()
            .any(|step| matches!(step, Derived::BlockPointer))
        {
            return self.fail(loc, "clstep does not support blocks");
        }
        for step in derived.iter().rev() {
            match step {
                Derived::Pointer(qualifiers) => {
                    ty = self.pointer_to(ty, loc)?.into();
                    for &qualifier in qualifiers {
                        self.qualify(&mut ty, qualifier, loc)?;
                    }
                }
                Derived::Array(length) => {
                    self.require_storable(ty.id, "an array", loc)?;
                    let length = length.map_or(Ok(0), |length| self.array_length(length))?;
                    ty.id = self.array_type(ty.id, length, loc)?;
                }
                Derived::Function { .. } | Derived::BlockPointer => {
                    return self.fail(
                        loc,
                        "OpenCL C has no function types or pointers to functions",
                    );
                }
            }
        }
        Ok(ty)
    }

    fn pointer_to(&mut self, pointee: Qualified, loc: Loc) -> Result<TypeId> {
        if let Type::Image(..) = self.resolve(pointee.id) {
            return self.fail(loc, "a pointer cannot point to an image");
        }
        let space = pointee
            .space
            .unwrap_or(self.dialect.default_pointee_space());
        if space == Space::Generic && !self.dialect.has_generic_space {
            return self.fail(
                loc,
                "the generic address space needs -cl-std=CL2.0 or CL3.0",
            );
        }
        let pointer = Type::Pointer {
            pointee: pointee.id,
            space,
            qualifiers: pointee.qualifiers,
        };
        self.derive(pointer, pointee.id, loc)
    }

    pub(super) fn require_storable(&mut self, ty: TypeId, holder: &str, loc: Loc) -> Result<()> {
        if let Type::Image(..) = self.resolve(ty) {
            return self.fail(loc, format!("{holder} cannot hold an image"));
        }
        self.require_complete(ty, loc)
    }

    fn array_length(&mut self, length: ExprId) -> Result<u64> {
        let loc = self.loc(length);
        match self.try_constant_integer(length)? {
            Some(length @ 0..) => Ok(length as u64),
            Some(length) => self.fail(loc, format!("an array cannot have {length} elements")),
            None => self.fail(loc, "the length of an array must be a constant in OpenCL C"),
        }
    }

    /// The type in a cast, or after `sizeof`.
    pub(super) fn type_name(&mut self, id: DeclId) -> Result<Qualified> {
        let declaration = &self.ast.decls[id];
        let specifiers = self.specifiers(declaration)?;
        let derived = declaration
            .declarators
            .first()
            .map_or(&[][..], |only| &only.derived);
        self.derived_type(specifiers.ty, derived, declaration.loc)
    }

    /// The type that is named, or that of an expression, which is not evaluated.
    pub(super) fn operand_type(&mut self, operand: Operand) -> Result<Qualified> {
        match operand {
            Operand::Type(name) => self.type_name(name),
            Operand::Expr(expr) => Ok(self.unevaluated(|this| this.operand(expr))?.ty().into()),
        }
    }

    pub(super) fn parameters(&mut self, list: &[DeclId]) -> Result<Vec<Parameter>> {
        let parameters: Vec<_> = list.iter().map(|&id| self.parameter(id)).collect();
        let parameters: Vec<_> = parameters.into_iter().collect::<Result<_>>()?;
        match &parameters[..] {
            [only] if only.name.is_none() && self.is_void(only.ty.id) => Ok(Vec::new()),
            _ => Ok(parameters),
        }
    }

    fn parameter(&mut self, id: DeclId) -> Result<Parameter> {
        let declaration = &self.ast.decls[id];
        let specifiers = self.specifiers(declaration)?;
        let declarator = declaration.declarators.first();
        let name = declarator.and_then(|declarator| declarator.name);
        let loc = name.map_or(declaration.loc, |name| name.loc);
        let mut ty = match declarator.map_or(&[][..], |declarator| &declarator.derived) {
            // An array parameter is a pointer. Its length is ignored, and may name another
            // parameter.
            [Derived::Array(_), element @ ..] => {
                let element = self.derived_type(specifiers.ty, element, loc)?;
                self.pointer_to(element, loc)?.into()
            }
            derived => self.derived_type(specifiers.ty, derived, loc)?,
        };
        if let Some((element, _)) = self.array(ty.id) {
            ty = self
                .pointer_to(Qualified { id: element, ..ty }, loc)?
                .into();
        }
        let is_handle = matches!(self.resolve(ty.id), Type::Image(..) | Type::Sampler);
        match ty.space.take() {
            Some(space) if space != Space::Private && !is_handle => {
                let space = space.name();
                self.fail(
                    loc,
                    format!("a parameter cannot be `{space}`, though what it points to can"),
                )
            }
            _ => Ok(Parameter { name, ty, loc }),
        }
    }
}
