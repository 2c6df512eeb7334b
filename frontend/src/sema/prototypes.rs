//! Declarations of functions, and which of them mean the same function.

use clstep_ir::{FuncId, Function, Ty, TypeId};
use smallvec::SmallVec;

use super::attributes::Attributes;
use super::declarators::Parameter;
use super::linker::{Declared, Linkage};
use super::scopes::{Meaning, Namespace};
use super::specifiers::Specifiers;
use super::{Lowerer, Result};
use crate::ast::{Declarator, Derived, Item, Name, Storage};
use crate::names::Symbol;

pub(super) struct Prototype {
    pub name: Name,
    pub result: TypeId,
    pub params: Vec<Parameter>,
    pub linkage: Linkage,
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

    pub(super) fn head(
        &mut self,
        specifiers: &Specifiers,
        declarator: &Declarator,
        name: Name,
    ) -> Result<Prototype> {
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
        Ok(Prototype {
            name,
            result,
            params,
            linkage,
            is_kernel: specifiers.is_kernel,
            attributes,
        })
    }

    /// Binds the name, to the function that earlier declarations or other units mean by it.
    pub(super) fn declare_function(&mut self, head: &Prototype, has_body: bool) -> Result<FuncId> {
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

    fn has_parameters(&self, id: FuncId, head: &Prototype) -> bool {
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
    fn link_function(&mut self, head: &Prototype) -> Result<FuncId> {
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

    fn new_function(&mut self, head: &Prototype) -> FuncId {
        let function = self.empty_function(head);
        let id = self.linker.module.functions.push(function);
        self.linker.functions[id] = Declared::default();
        id
    }

    pub(super) fn empty_function(&self, head: &Prototype) -> Function {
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
}
