//! Storage: variables of every address space, strings, compound literals and temporaries.

use clstep_ir::address::MAX_VARIABLES;
use clstep_ir::{self as ir, Op, Scalar, Space, Type, TypeId, VarId, Variable};

use super::attributes::Attributes;
use super::expressions::{Operand, Rvalue};
use super::places::Place;
use super::scopes::{Meaning, Namespace};
use super::typing::Qualified;
use super::{Lowerer, Result};
use crate::ast::{DeclId, Initializer, ListId, Name, Storage};
use crate::limits::{MAX_PRIVATE_BYTES, MAX_STATIC_BYTES};
use crate::location::Loc;

/// How far the declarations of a constant or global variable have come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Definition {
    /// Only declared `extern`.
    Missing,
    /// Declared without an initialiser, so that it is zero unless another has one.
    Tentative,
    #[default]
    Complete,
}

impl Lowerer<'_> {
    pub(super) fn variable(
        &mut self,
        name: Name,
        ty: Qualified,
        storage: Option<Storage>,
        attributes: &Attributes,
        initializer: Option<Initializer>,
    ) -> Result<()> {
        let is_extern = storage == Some(Storage::Extern);
        let is_static = self.body.is_none() || is_extern || storage == Some(Storage::Static);
        // What is only declared here may get its type's definition later, or in another unit.
        let is_opaque = is_extern && initializer.is_none() && self.is_undefined_record(ty.id);
        if !is_opaque {
            self.require_storable(ty.id, "a variable", name.loc)?;
        }
        let space = self.variable_space(name, ty, is_static)?;
        let id = match space {
            Space::Private | Space::Local => {
                self.require_fresh(name)?;
                self.new_variable(Some(name), ty.id, space, name.loc)?
            }
            _ => self.static_variable(name, ty.id, space, storage)?,
        };
        let align = self.types().align(ty.id).max(attributes.align.unwrap_or(1));
        let variable = &mut self.linker.module.variables[id];
        variable.align = variable.align.max(align);
        let ty = Qualified {
            id: self.fuller_type(ty.id, id),
            ..ty
        };
        self.bind(name, Meaning::Variable(id, ty));
        if is_opaque {
            return Ok(());
        }
        self.resize(id, ty.id, name.loc)?;

        let complete = match (space, initializer) {
            (Space::Private, _) => self.declare_private(id, ty, initializer, name.loc)?,
            (Space::Local, Some(_)) => {
                return self.fail(
                    name.loc,
                    "a variable in local memory cannot have an initialiser",
                );
            }
            (_, Some(initializer)) => self.define_static(id, name, ty.id, initializer)?,
            (Space::Constant, None) if !is_extern => {
                return self.fail(
                    name.loc,
                    "a variable in constant memory needs an initialiser",
                );
            }
            (_, None) => {
                let least = if is_extern {
                    Definition::Missing
                } else {
                    Definition::Tentative
                };
                self.linker.definitions[id] = self.linker.definitions[id].max(least);
                ty.id
            }
        };
        if complete != ty.id {
            self.scopes.rebind(
                name.symbol,
                Meaning::Variable(id, Qualified { id: complete, ..ty }),
            );
        }
        self.resize(id, complete, name.loc)
    }

    /// The declared type, or that of an earlier declaration which gave an array's length.
    fn fuller_type(&self, ty: TypeId, id: VarId) -> TypeId {
        let earlier = self.linker.module.variables[id].ty;
        if matches!(self.array(ty), Some((_, 0))) && self.is_same(ty, earlier) {
            earlier
        } else {
            ty
        }
    }

    fn variable_space(&mut self, name: Name, ty: Qualified, is_static: bool) -> Result<Space> {
        let in_kernel = self.body.as_ref().is_some_and(|body| body.is_kernel);
        let problem = match ty.space {
            Some(Space::Constant) => return Ok(Space::Constant),
            None if is_static && matches!(self.resolve(ty.id), Type::Sampler) => {
                return Ok(Space::Constant);
            }
            Some(Space::Local) if in_kernel => {
                if self.scopes.depth() > 1 {
                    let advice =
                        "some devices allow local memory only in a kernel's outermost block";
                    self.warn(name.loc, advice);
                }
                return Ok(Space::Local);
            }
            Some(Space::Local) => "only a kernel can declare a variable in local memory",
            Some(Space::Generic) => "a variable cannot be `generic`, though what it points to can",
            None | Some(Space::Private) if !is_static => return Ok(Space::Private),
            Some(Space::Private) => {
                "a static variable, or one at program scope, cannot be `private`"
            }
            Some(Space::Global) if !is_static => {
                "a function's variable cannot be `global`, though what it points to can"
            }
            _ if self.dialect.has_global_variables => return Ok(Space::Global),
            None if ty.qualifiers.is_const => {
                self.warn(
                    name.loc,
                    "some devices need `constant` here, in place of `const`",
                );
                return Ok(Space::Constant);
            }
            _ => {
                "a static variable, or one at program scope, must be `constant` before -cl-std=CL2.0"
            }
        };
        self.fail(name.loc, problem)
    }

    /// The constant or global variable that a declaration means, which others may have declared.
    fn static_variable(
        &mut self,
        name: Name,
        ty: TypeId,
        space: Space,
        storage: Option<Storage>,
    ) -> Result<VarId> {
        let is_extern = storage == Some(Storage::Extern);
        let has_linkage = is_extern || self.body.is_none();
        if let Some(earlier) = self.scopes.find(Namespace::Ordinary, name.symbol)
            && let Meaning::Variable(id, earlier_ty) = earlier.meaning
            && has_linkage
            && self.linker.module.variables[id].scope.is_none()
        {
            if !self.is_same(earlier_ty.id, ty) || self.linker.module.variables[id].space != space {
                return self.clash(name, earlier.loc, "was declared with another type");
            }
            return Ok(id);
        }
        self.require_fresh(name)?;
        let text = self.text(name.symbol);
        let is_external = has_linkage && storage != Some(Storage::Static);
        if is_external && let Some(&id) = self.linker.external_variables.get(text) {
            let other = &self.linker.module.variables[id];
            if other.space != space || !self.is_same_across_units(other.ty, ty) {
                return self.fail(
                    name.loc,
                    format!("another unit gives `{text}` another type"),
                );
            }
            // A header's constants are defined in every unit that includes it.
            let is_defined = self.linker.definitions[id] == Definition::Complete;
            if is_extern || !is_defined || space != Space::Constant {
                return Ok(id);
            }
        }
        let id = self.new_variable(Some(name), ty, space, name.loc)?;
        self.linker.definitions[id] = Definition::Missing;
        if is_external {
            self.linker.module.variables[id].scope = None;
            let first = *self
                .linker
                .external_variables
                .entry(text.to_owned())
                .or_insert(id);
            if first != id {
                self.linker.repeated_constants.insert(id, first);
            }
        }
        Ok(id)
    }

    fn define_static(
        &mut self,
        id: VarId,
        name: Name,
        ty: TypeId,
        with: Initializer,
    ) -> Result<TypeId> {
        if self.linker.definitions[id] == Definition::Complete {
            return self.fail(
                name.loc,
                format!("`{}` is already defined", self.text(name.symbol)),
            );
        }
        let (contents, ty) = self.contents(ty, with, name.loc)?;
        if let Some(&first) = self.linker.repeated_constants.get(&id)
            && self.linker.module.variables[first].initial.bytes != contents.bytes
        {
            let text = self.text(name.symbol);
            return self.fail(
                name.loc,
                format!("another unit gives `{text}` another value"),
            );
        }
        self.linker.definitions[id] = Definition::Complete;
        self.linker.module.variables[id].span = self.span(name.loc);
        self.linker.module.variables[id].initial = contents;
        Ok(ty)
    }

    fn declare_private(
        &mut self,
        id: VarId,
        ty: Qualified,
        initializer: Option<Initializer>,
        loc: Loc,
    ) -> Result<TypeId> {
        self.at(loc);
        self.code.effect(Op::Declare(id), &[]);
        let Some(initializer) = initializer else {
            return Ok(ty.id);
        };
        let place = self.variable_place(id, ty);
        self.initialize(&place, initializer, loc)
    }

    /// Gives a variable its final type, if that fits.
    fn resize(&mut self, id: VarId, ty: TypeId, loc: Loc) -> Result<()> {
        let space = self.linker.module.variables[id].space;
        let limit = if space == Space::Private {
            MAX_PRIVATE_BYTES
        } else {
            MAX_STATIC_BYTES
        };
        if self.size(ty) > limit {
            let (size, space, limit) = (self.size(ty), space.name(), limit >> 20);
            return self.fail(
                loc,
                format!("this takes {size} bytes of {space} memory; the limit is {limit} MiB"),
            );
        }
        self.linker.module.variables[id].ty = ty;
        Ok(())
    }

    fn new_variable(
        &mut self,
        name: Option<Name>,
        ty: TypeId,
        space: Space,
        loc: Loc,
    ) -> Result<VarId> {
        if self.linker.module.variables.len() >= MAX_VARIABLES as usize {
            return self.fail(
                loc,
                format!("a program can have at most {MAX_VARIABLES} variables"),
            );
        }
        let variable = Variable {
            name: name.map_or("", |name| self.text(name.symbol)).to_owned(),
            ty,
            space,
            align: self.types().align(ty),
            span: self.span(loc),
            scope: self.scopes.current(),
            is_parameter: false,
            initial: ir::Initializer::default(),
        };
        Ok(self.linker.module.variables.push(variable))
    }

    /// Stores the value that a function is given in a variable.
    pub(super) fn receive(&mut self, name: Name, ty: Qualified, value: &Rvalue) -> Result<()> {
        self.require_fresh(name)?;
        let id = self.new_variable(Some(name), ty.id, Space::Private, name.loc)?;
        self.linker.module.variables[id].is_parameter = true;
        self.bind(name, Meaning::Variable(id, ty));
        self.resize(id, ty.id, name.loc)?;
        self.at(name.loc);
        let place = self.variable_place(id, ty);
        self.store(&place, value);
        Ok(())
    }

    /// Uninitialised private memory with no name.
    pub(super) fn temporary(&mut self, ty: TypeId, loc: Loc) -> Result<Place> {
        self.require_complete(ty, loc)?;
        let id = self.new_variable(None, ty, Space::Private, loc)?;
        self.resize(id, ty, loc)?;
        self.at(loc);
        self.code.effect(Op::Declare(id), &[]);
        Ok(self.variable_place(id, ty.into()))
    }

    /// A private copy of a value.
    pub(super) fn spill(&mut self, value: &Rvalue, loc: Loc) -> Result<Place> {
        let place = self.temporary(value.ty, loc)?;
        self.store(&place, value);
        Ok(place)
    }

    pub(super) fn string(&mut self, text: &[u8], loc: Loc) -> Result<Place> {
        let character = self.number_type(Scalar::Char);
        let ty = self.array_type(character, text.len() as u64 + 1, loc)?;
        let id = self.new_variable(None, ty, Space::Constant, loc)?;
        self.linker.module.variables[id].initial.bytes = [text, &[0]].concat();
        Ok(self.variable_place(id, ty.into()))
    }

    pub(super) fn compound_literal(
        &mut self,
        ty: DeclId,
        list: ListId,
        loc: Loc,
    ) -> Result<Operand> {
        let (mut ty, list) = (self.type_name(ty)?, Initializer::List(list));
        self.require_storable(ty.id, "a literal", loc)?;
        let is_static = self.scopes.current().is_none() || ty.space == Some(Space::Constant);
        let space = if is_static {
            ty.space.unwrap_or(Space::Constant)
        } else {
            Space::Private
        };
        let id = self.new_variable(None, ty.id, space, loc)?;
        if is_static {
            (self.linker.module.variables[id].initial, ty.id) = self.contents(ty.id, list, loc)?;
        } else {
            // In a constant expression nothing can change the literal, so it counts as `const`.
            let mut unchanging = ty;
            unchanging.qualifiers.is_const |= self.code.is_scratch();
            ty.id = self.declare_private(id, unchanging, Some(list), loc)?;
        }
        self.resize(id, ty.id, loc)?;
        self.at(loc);
        Ok(Operand::Place(self.variable_place(id, ty)))
    }
}
