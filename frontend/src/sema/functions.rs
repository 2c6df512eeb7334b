//! Declarations and definitions of functions and kernels.

use clstep_ir::address::MAX_PARAMETERS;
use clstep_ir::{
    self as ir, FuncId, Function, Kernel, Scalar, Scope, Space, Span, Ty, Type, TypeId, Value,
};
use smallvec::SmallVec;

use super::attributes::Attributes;
use super::code::Code;
use super::declarators::Parameter;
use super::expressions::Rvalue;
use super::linker::{Declared, Linkage};
use super::scopes::{Meaning, Namespace};
use super::specifiers::Specifiers;
use super::statements::Jumps;
use super::typing::Pointer;
use super::{Lowerer, Reported, Result};
use crate::ast::{DeclId, Declarator, Derived, ExprId, Item, Name, StmtId, Storage};
use crate::location::Loc;
use crate::names::Symbol;

/// The function that is being defined.
#[derive(Debug)]
pub(super) struct Body {
    pub id: FuncId,
    pub name: Symbol,
    pub is_kernel: bool,
    pub jumps: Jumps,
    /// Where a struct or union is returned.
    pub result: Option<Value>,
}

struct Head {
    name: Name,
    result: TypeId,
    params: Vec<Parameter>,
    linkage: Linkage,
    is_kernel: bool,
    attributes: Attributes,
}

impl Lowerer<'_> {
    pub(super) fn function_prototype(
        &mut self,
        specifiers: &Specifiers,
        declarator: &Declarator,
        name: Name,
    ) -> Result<()> {
        // Some programs spell out the prototypes of built-ins.
        let text = self.text(name.symbol);
        if (text == "printf" || clstep_builtins::is_builtin(text)) && !self.defines(name.symbol) {
            return Ok(());
        }
        if declarator.initializer.is_some() {
            return self.fail(name.loc, "a function cannot have an initialiser");
        }
        let head = self.head(specifiers, declarator, name)?;
        self.declare_function(&head, false).map(drop)
    }

    fn defines(&self, function: Symbol) -> bool {
        self.ast.items.iter().any(|item| match *item {
            Item::Function { head, .. } => {
                let name = self.ast.decls[head]
                    .declarators
                    .first()
                    .and_then(|only| only.name);
                name.is_some_and(|name| name.symbol == function)
            }
            Item::Declaration(_) => false,
        })
    }

    fn head(
        &mut self,
        specifiers: &Specifiers,
        declarator: &Declarator,
        name: Name,
    ) -> Result<Head> {
        let [
            Derived::Function {
                params,
                is_variadic,
            },
            result @ ..,
        ] = &declarator.derived[..]
        else {
            return self.fail(name.loc, "only a function can have a body");
        };
        if *is_variadic {
            return self.fail(name.loc, "OpenCL C has no variadic functions but `printf`");
        }
        let result = self.derived_type(specifiers.ty, result, name.loc)?.id;
        if self.array(result).is_some() {
            return self.fail(name.loc, "a function cannot return an array");
        }
        let params = self.parameters(params)?;
        let mut attributes = specifiers.attributes.clone();
        self.read_attributes(&declarator.attributes, &mut attributes);
        let linkage = match specifiers.storage {
            Some(Storage::Static) if specifiers.is_kernel => {
                return self.fail(name.loc, "a kernel cannot be `static`");
            }
            Some(Storage::Static) => Linkage::Internal,
            Some(Storage::Typedef) => return self.fail(name.loc, "a typedef cannot have a body"),
            _ if specifiers.is_inline => Linkage::Inline,
            _ => Linkage::External,
        };
        Ok(Head {
            name,
            result,
            params,
            linkage,
            is_kernel: specifiers.is_kernel,
            attributes,
        })
    }

    /// Binds the name, to the function that earlier declarations or other units mean by it.
    fn declare_function(&mut self, head: &Head, has_body: bool) -> Result<FuncId> {
        let name = head.name;
        let mut overloads = SmallVec::new();
        let mut same = None;
        match self.scopes.find(Namespace::Ordinary, name.symbol) {
            Some(earlier) if let Meaning::Functions(known) = &earlier.meaning => {
                let earlier = earlier.loc;
                overloads = known.clone();
                same = overloads
                    .iter()
                    .copied()
                    .find(|&id| self.has_parameters(id, head));
                let may_differ = head.attributes.is_overloadable
                    || self.linker.functions[overloads[0]].is_overloadable;
                let result = same.map(|id| self.result_type(id));
                if !result.map_or(may_differ, |result| self.is_same(result, head.result)) {
                    return self.clash(name, earlier, "was declared with another type");
                }
                if has_body && same.is_some_and(|id| self.linker.is_defined_by_this_unit(id)) {
                    return self.clash(name, earlier, "is already defined");
                }
            }
            _ => self.require_fresh(name)?,
        }
        let mut id = match same {
            Some(id) => id,
            None => self.link_function(head)?,
        };
        overloads.retain(|other| *other != id);
        if has_body && let Some((other, _)) = self.linker.functions[id].definition {
            if other == Linkage::External && head.linkage == Linkage::External || head.is_kernel {
                let text = self.text(name.symbol);
                return self.fail(
                    name.loc,
                    format!("another unit has already defined `{text}`"),
                );
            }
            id = self.new_function(head);
        }
        overloads.push(id);
        self.bind(name, Meaning::Functions(overloads));

        let declared = &mut self.linker.functions[id];
        declared.params = head.params.iter().map(|param| param.ty.id).collect();
        declared.result = Some(head.result);
        declared.is_kernel |= head.is_kernel;
        declared.is_overloadable |= head.attributes.is_overloadable;
        if !head.attributes.of_kernel.is_empty() {
            declared.attributes = head.attributes.clone();
        }
        Ok(id)
    }

    fn has_parameters(&self, id: FuncId, head: &Head) -> bool {
        let known = &self.linker.functions[id].params;
        known.len() == head.params.len()
            && known
                .iter()
                .zip(&head.params)
                .all(|(&ty, param)| self.is_same(ty, param.ty.id))
    }

    pub(super) fn result_type(&self, id: FuncId) -> TypeId {
        self.linker.functions[id]
            .result
            .expect("a declared function has a result type")
    }

    /// The function that a unit's first declaration of a name means.
    fn link_function(&mut self, head: &Head) -> Result<FuncId> {
        if head.linkage == Linkage::Internal {
            return Ok(self.new_function(head));
        }
        let text = self.text(head.name.symbol);
        let types = || {
            head.params
                .iter()
                .map(|param| param.ty.id)
                .chain([head.result])
        };
        let mut key = text.to_owned();
        if head.attributes.is_overloadable {
            key.extend(types().map(|ty| format!(", {}", self.linkage_name(ty))));
        }
        let Some(&id) = self.linker.external_functions.get(&key) else {
            let id = self.new_function(head);
            self.linker.external_functions.insert(key, id);
            return Ok(id);
        };
        // Qualifiers and the spelling of pointees may differ, as they may for a C linker.
        let shape = |ty| (self.lanes(ty), self.is_aggregate(ty).then(|| self.size(ty)));
        let known = self.linker.functions[id]
            .params
            .iter()
            .copied()
            .chain([self.result_type(id)]);
        if known.map(shape).eq(types().map(shape)) {
            Ok(id)
        } else if head.attributes.is_overloadable || head.linkage == Linkage::Inline {
            Ok(self.new_function(head))
        } else {
            self.fail(
                head.name.loc,
                format!("`{text}` is declared with another type elsewhere"),
            )
        }
    }

    fn new_function(&mut self, head: &Head) -> FuncId {
        let function = self.empty_function(head);
        let id = self.linker.module.functions.push(function);
        self.linker.functions[id] = Declared::default();
        id
    }

    fn empty_function(&self, head: &Head) -> Function {
        let (mut params, results) = match self.is_aggregate(head.result) {
            true => (vec![Ty::Ptr], Vec::new()),
            false => (Vec::new(), self.lane_types(head.result)),
        };
        params.extend(
            head.params
                .iter()
                .flat_map(|param| self.lane_types(param.ty.id)),
        );
        let span = self.span(head.name.loc);
        let mut function = Function::new(self.text(head.name.symbol), span, &params, &results);
        function.return_type = Some(head.result).filter(|&ty| !self.is_void(ty));
        function
    }

    pub(super) fn function_definition(&mut self, head: DeclId, body: StmtId) {
        let declaration = &self.ast.decls[head];
        let Some((declarator, name)) = declaration
            .declarators
            .first()
            .and_then(|only| Some((only, only.name?)))
        else {
            return self
                .diagnostics
                .error(declaration.loc, "a function needs a name");
        };
        let defined = self.specifiers(declaration).and_then(|specifiers| {
            let head = self.head(&specifiers, declarator, name)?;
            let id = self.declare_function(&head, true)?;
            self.define(id, &head, body);
            Ok(())
        });
        if defined.is_err() {
            self.mark_faulty(name);
        }
    }

    fn define(&mut self, id: FuncId, head: &Head, block: StmtId) {
        self.linker.functions[id].definition = Some((head.linkage, self.linker.unit_count));
        let is_kernel = self.linker.functions[id].is_kernel;
        if is_kernel {
            self.add_kernel(id, head);
        }
        let outer = std::mem::replace(self.code, Code::new(self.empty_function(head)));
        let mut values = self.code.function.params().to_vec().into_iter();
        let result = if self.is_aggregate(head.result) {
            values.next()
        } else {
            None
        };
        let name = head.name.symbol;
        self.body = Some(Body {
            id,
            name,
            is_kernel,
            jumps: Jumps::default(),
            result,
        });

        let block_loc = self.ast.stmts[block].loc;
        let span = self.span(head.name.loc.to(block_loc));
        self.scopes.enter(self.linker.module.scopes.push(Scope {
            function: id,
            parent: None,
            span,
        }));
        for param in &head.params {
            let lanes = values.by_ref().take(self.lanes(param.ty.id).1).collect();
            let received = self
                .require_complete(param.ty.id, param.loc)
                .and_then(|()| {
                    let value = Rvalue::new(param.ty.id, lanes);
                    param
                        .name
                        .map_or(Ok(()), |name| self.receive(name, param.ty, &value))
                });
            if let (Err(Reported), Some(name)) = (received, param.name) {
                self.mark_faulty(name);
            }
        }
        self.block_items(block);
        let brace = Span {
            start: block_loc.span.end.saturating_sub(1),
            ..block_loc.span
        };
        self.fall_off_end(head, brace.into());
        self.check_labels();
        self.scopes.leave();
        self.body = None;
        self.linker.value_count += self.code.function.values.len();
        self.linker.module.functions[id] = std::mem::replace(self.code, outer).finish();
    }

    fn fall_off_end(&mut self, head: &Head, brace: Loc) {
        if !self.is_void(head.result) {
            if self.diagnostics.has_errors() || !self.code.reached_blocks()[self.code.block] {
                return;
            }
            let name = self.text(head.name.symbol);
            self.warn(
                brace,
                format!("`{name}` can reach its end without returning a value"),
            );
        }
        let _ = self.return_nothing(brace);
    }

    pub(super) fn return_statement(&mut self, value: Option<ExprId>, loc: Loc) -> Result<()> {
        let Some(body) = &self.body else {
            return Ok(());
        };
        let (name, ty) = (self.text(body.name), self.result_type(body.id));
        let Some(expr) = value else {
            if !self.is_void(ty) {
                return self.fail(loc, format!("`{name}` must return {}", self.a(ty)));
            }
            return self.return_nothing(loc);
        };
        let value = self.value(expr)?;
        if self.is_void(ty) && !self.is_void(value.ty) {
            return self.fail(
                self.loc(expr),
                format!("`{name}` is `void`, and returns no value"),
            );
        }
        let value = self.convert(value, ty, self.loc(expr))?;
        self.return_value(&value, loc);
        Ok(())
    }

    /// Where a result is missing, it is uninitialised, so that its use is reported.
    fn return_nothing(&mut self, loc: Loc) -> Result<()> {
        let Some(body) = &self.body else {
            return Ok(());
        };
        let ty = self.result_type(body.id);
        let value = match self.is_void(ty) {
            true => self.void(),
            false => self
                .temporary(ty, loc)
                .and_then(|place| self.load(&place, loc))?,
        };
        self.return_value(&value, loc);
        Ok(())
    }

    fn return_value(&mut self, value: &Rvalue, loc: Loc) {
        self.at(loc);
        if let Some(pointer) = self.body.as_ref().and_then(|body| body.result) {
            let to = Pointer {
                pointee: value.ty,
                space: Space::Private,
                qualifiers: Default::default(),
            };
            self.store(&self.place(pointer, to), value);
            self.code.ret(&[]);
        } else {
            self.code.ret(&value.lanes);
        }
        self.code.start_dead_block();
    }

    fn add_kernel(&mut self, function: FuncId, head: &Head) {
        let (name, loc) = (self.text(head.name.symbol), head.name.loc);
        if !self.is_void(head.result) {
            self.diagnostics.error(loc, "a kernel must return `void`");
        }
        if head.params.len() > MAX_PARAMETERS as usize {
            self.diagnostics.error(
                loc,
                format!("a kernel takes at most {MAX_PARAMETERS} arguments"),
            );
        }
        if self.linker.module.kernel(name).is_some() {
            self.diagnostics
                .error(loc, format!("there is already a kernel `{name}`"));
        }
        let params = head
            .params
            .iter()
            .map(|param| self.kernel_parameter(param))
            .collect();
        let attributes = &self.linker.functions[function].attributes;
        self.linker.module.kernels.push(Kernel {
            name: name.to_owned(),
            function,
            params,
            required_group_size: attributes.required_group_size,
            attributes: attributes.of_kernel.join(" "),
            allows_non_uniform_groups: self.dialect.allows_non_uniform_groups,
        });
    }

    fn kernel_parameter(&mut self, param: &Parameter) -> ir::Parameter {
        let ty = param.ty.id;
        match self.resolve(ty) {
            Type::Pointer {
                space: Space::Private | Space::Generic,
                ..
            } => self.diagnostics.error(
                param.loc,
                "a kernel's pointer must point to `global`, `constant` or `local` memory",
            ),
            Type::Scalar(Scalar::Bool) | Type::Event | Type::Atomic(_) => {
                let found = self.a(ty);
                self.diagnostics
                    .error(param.loc, format!("a kernel cannot take {found}"));
            }
            _ if matches!(&self.types()[ty], Type::Named { name, .. } if name == "size_t") => {
                self.warn(
                    param.loc,
                    "some devices refuse a kernel that takes a `size_t`",
                );
            }
            _ => {}
        }
        let name = param
            .name
            .map_or("", |name| self.text(name.symbol))
            .to_owned();
        ir::Parameter {
            name,
            ty,
            is_restrict: param.ty.is_restrict,
        }
    }
}
