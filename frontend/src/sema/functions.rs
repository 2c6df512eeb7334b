//! Definitions of functions and kernels, and how they return.

use clstep_ir::address::MAX_PARAMETERS;
use clstep_ir::{self as ir, FuncId, Kernel, Scalar, Scope, Space, Span, Type, Value};

use super::code::Code;
use super::declarators::Parameter;
use super::expressions::Rvalue;
use super::jumps::Jumps;
use super::prototypes::Prototype;
use super::typing::Pointer;
use super::{Lowerer, Reported, Result};
use crate::ast::{DeclId, ExprId, StmtId};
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

impl Lowerer<'_> {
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

    fn define(&mut self, id: FuncId, head: &Prototype, block: StmtId) {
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
            macro_generation: self.macro_generation(block_loc),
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
        self.linker.code_size += self.code.size();
        self.linker.module.functions[id] = std::mem::replace(self.code, outer).finish();
    }

    fn fall_off_end(&mut self, head: &Prototype, brace: Loc) {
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
                return self.fail(
                    loc,
                    format!("`{name}` must return {}", self.with_article(ty)),
                );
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

    fn add_kernel(&mut self, function: FuncId, head: &Prototype) {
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
            required_sub_group_size: attributes.required_sub_group_size,
            attributes: attributes.of_kernel.join(" "),
            allows_non_uniform_groups: self.dialect.allows_non_uniform_groups,
            robustness: None,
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
                let found = self.with_article(ty);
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
            binding: ir::Binding::Argument,
        }
    }
}
