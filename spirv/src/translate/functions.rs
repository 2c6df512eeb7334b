//! Functions: which are translated, in what order, and how they take their arguments.

use std::collections::BTreeSet;
use std::sync::Arc;

use clstep_ir::{self as ir, Access, FuncId, Op as IrOp, Space, Ty, Value};
use rustc_hash::FxHashSet;

use super::kernels::parameters;
use super::{Body, Translator, Val, narrowing, speculation};
use crate::error::malformed;
use crate::names::{FunctionControl, FunctionParameterAttribute, Op, StorageClass};
use crate::{Binary, Declarations, Function, Id, Inst, Kind, Result, Type};

pub(super) struct Translated {
    pub id: FuncId,
    /// The variables whose addresses follow its arguments.
    pub passed: Vec<Id>,
    /// How many functions its longest chain of calls has.
    pub depth: u32,
}

/// The types of a function's result and parameters.
pub(super) fn types_of<'a>(
    declarations: &'a Declarations,
    function: Inst,
) -> Result<(&'a Arc<Type>, &'a [Arc<Type>])> {
    match &declarations.ty(function.word(1)?)?.kind {
        Kind::Function { result, params } => Ok((result, params)),
        _ => malformed!("function %{} has no function type", function.result),
    }
}

/// A launch gives a struct by its address, however small it is.
pub(super) fn is_by_address(param: &Type, is_kernel: bool) -> bool {
    is_kernel && (param.is_aggregate() || param.require_supported().is_err())
}

/// The IR's parameters and results.
pub(super) fn signature(
    declarations: &Declarations,
    function: Inst,
    is_kernel: bool,
) -> Result<(Vec<Ty>, Vec<Ty>)> {
    let (result, params) = types_of(declarations, function)?;
    let parts = params
        .iter()
        .flat_map(|param| match is_by_address(param, is_kernel) {
            true => vec![Ty::Ptr],
            false => param.parts(),
        });
    Ok((parts.collect(), result.parts()))
}

/// Without optimisation, clang forbids inlining and copies each parameter to a variable.
fn is_optimized(binary: &Binary, function: &Function) -> bool {
    let control = binary.at(function.range.start).word(0).unwrap_or(0);
    let control = FunctionControl::from_bits_truncate(control);
    if binary.is_shader() || control.contains(FunctionControl::OPT_NONE_EXT) {
        return false;
    }
    let in_memory = [
        FunctionParameterAttribute::ByVal,
        FunctionParameterAttribute::Sret,
    ];
    let params: FxHashSet<Id> = (parameters(binary, function.id).iter().map(|it| it.result))
        .filter(|&id| !in_memory.iter().any(|&it| binary.has_attribute(id, it)))
        .collect();
    let (mut has_variable, mut uses_parameter) = (params.is_empty(), false);
    for inst in binary.body(function) {
        match inst.op {
            Op::Variable => has_variable = true,
            Op::Store => uses_parameter |= inst.word(0).is_ok_and(|it| params.contains(&it)),
            Op::Select | Op::UConvert | Op::Bitcast | Op::CompositeExtract | Op::VectorShuffle => {}
            _ if uses_parameter || binary.is_descriptive(inst) => {}
            _ => uses_parameter = binary.ids(inst).any(|id| params.contains(&id)),
        }
    }
    !control.contains(FunctionControl::DONT_INLINE) || !has_variable || uses_parameter
}

impl<'a> Translator<'a> {
    /// Translates what a function calls, each after its own callees, and perhaps then itself. A call
    /// that finds its callee missing is therefore recursive.
    pub(super) fn translate_reached(&mut self, root: Id, is_included: bool) -> Result<()> {
        if self.functions.contains_key(&root) {
            return Ok(());
        }
        let binary = self.binary;
        let root = binary.function(root)?;
        let mut seen = FxHashSet::from_iter([root.id]);
        let mut stack = vec![(root, binary.callees(root))];
        while let Some((function, callees)) = stack.last_mut() {
            let function = *function;
            let is_needed = |it: &&Function| {
                !self.functions.contains_key(&it.id) && self.has_own_code(it) && seen.insert(it.id)
            };
            if let Some(callee) = callees.find(is_needed) {
                stack.push((callee, binary.callees(callee)));
                continue;
            }
            stack.pop();
            if is_included || !stack.is_empty() {
                self.function(function)?;
            }
        }
        Ok(())
    }

    fn function(&mut self, function: &'a Function) -> Result<()> {
        let head = self.binary.at(function.range.start);
        let is_kernel = self.kernel_functions.contains(&function.id);
        let (mut params, results) = signature(self.declarations, head, is_kernel)?;
        let passed = self.passed_to(function)?;
        params.extend(passed.iter().map(|_| Ty::Ptr));
        let (id, depth) = self.build(
            function,
            (&params, &results),
            passed.clone(),
            |body, given| body.receive(is_kernel, given),
        )?;
        let translated = Translated { id, passed, depth };
        self.functions.insert(function.id, translated);
        Ok(())
    }

    /// Translates a shader's entry point as a function with these parameters. The prologue defines
    /// the variables of the descriptors and push constants that it reaches.
    pub fn entry_function(
        &mut self,
        function: Id,
        params: &[Ty],
        prologue: impl FnOnce(&mut Body<'_, 'a>, &[Value]) -> Result<()>,
    ) -> Result<FuncId> {
        self.translate_reached(function, false)?;
        let function = self.binary.function(function)?;
        let passed = self.passed_to(function)?;
        let (id, _) = self.build(function, (params, &[]), passed, |body, given| {
            prologue(body, given)?;
            body.declare_private_variables()
        })?;
        Ok(id)
    }

    /// The passed variables that a function or its callees use.
    fn passed_to(&mut self, function: &Function) -> Result<Vec<Id>> {
        let (binary, mut used) = (self.binary, BTreeSet::new());
        if self.statics.passed.is_empty() {
            return Ok(Vec::new());
        }
        for inst in binary
            .body(function)
            .filter(|&it| !binary.is_descriptive(it))
        {
            used.extend(
                binary
                    .ids(inst)
                    .filter(|id| self.statics.passed.contains(id)),
            );
        }
        for callee in binary.callees(function) {
            let passed = self.functions.get(&callee.id).map(|it| &it.passed[..]);
            used.extend(passed.unwrap_or_default());
            self.spend(passed.map_or(0, <[Id]>::len))?;
        }
        Ok(used.into_iter().collect())
    }

    fn build(
        &mut self,
        function: &'a Function,
        (params, results): (&[Ty], &[Ty]),
        passed: Vec<Id>,
        prologue: impl FnOnce(&mut Body<'_, 'a>, &[Value]) -> Result<()>,
    ) -> Result<(FuncId, u32)> {
        self.spend(function.range.len() + params.len())?;
        let (binary, id) = (self.binary, function.id);
        let head = binary.at(function.range.start);
        let entry = || binary.entry_points.iter().find(|it| it.function == id);
        let name = (binary.name(id).map(str::to_owned))
            .or_else(|| Some(binary.linkage(id)?.0))
            .or_else(|| Some(entry()?.name.clone()))
            .unwrap_or_else(|| format!("function_{id}"));
        let mut code = ir::Function::new(name, self.listed(head), params, results);
        let result = types_of(self.declarations, head)?.0;
        code.return_type =
            (!results.is_empty() && !result.is_aggregate()).then(|| self.ir_type(result));
        code.is_optimized = is_optimized(binary, function);
        let given = code.params().to_vec();
        let mut body = Body::new(self, function, code, passed);
        prologue(&mut body, &given)?;
        let passed = body.passed_addresses();
        body.translate_blocks()?;
        let (depth, named) = (body.depth + 1, body.record_named_values());
        let mut code = body.code.finish();
        narrowing::narrow_loads(&mut code, &named);
        if code.is_optimized {
            speculation::defer_loads(self.module, &mut code);
        }
        let added = match self.program.symbols.functions.get(&(self.unit, id)) {
            Some(&shared) => {
                self.module.functions[shared] = code;
                shared
            }
            None => self.module.functions.push(code),
        };
        self.origins.functions.insert(id, added);
        let passed = passed.into_iter().map(|(id, address)| (added, id, address));
        self.origins.passed.extend(passed);
        Ok((added, depth))
    }
}

impl Body<'_, '_> {
    /// Defines the function's parameters, and the variables that are passed after them.
    fn receive(&mut self, is_kernel: bool, mut given: &[Value]) -> Result<()> {
        let (binary, declarations) = (self.t.binary, self.t.declarations);
        let types = types_of(declarations, binary.at(self.function.range.start))?.1;
        let params = parameters(binary, self.function.id);
        if params.len() != types.len() {
            malformed!(
                "function %{} has other parameters than its type",
                self.function.id
            );
        }
        for (param, ty) in params.into_iter().zip(types) {
            self.code.span = self.t.listed(param);
            let by_address = is_by_address(ty, is_kernel);
            let count = if by_address { 1 } else { ty.parts().len() };
            let own = given
                .split_off(..count)
                .expect("the signature has its parts");
            let is_copied = binary.has_attribute(param.result, FunctionParameterAttribute::ByVal)
                || is_kernel && ty.storage_class() == Some(StorageClass::Function);
            let lacks = |ty: &Type| ty.require_supported().is_err();
            if is_copied && !lacks(ty) && !lacks(&*self.t.stored_type(param)?) {
                let id = self.t.add_variable_for(param, Space::Private)?;
                let variable = &mut self.t.module.variables[id];
                variable.is_parameter = true;
                let (ty, to) = (variable.ty, self.code.address(id));
                self.code.effect(IrOp::Copy { ty, align: 1 }, &[to, own[0]]);
                self.variables.insert(param.result, id);
                continue;
            }
            let value = match by_address {
                true if lacks(ty) => Val::new(ty, []),
                true => self.load(own[0], ty, Access::aligned(1))?,
                false => Val::new(ty, own.iter().copied()),
            };
            self.define(param.result, value);
        }
        for (id, &address) in self.passed.clone().into_iter().zip(given) {
            self.define(id, Val::new(declarations.type_of(id)?, [address]));
        }
        Ok(())
    }

    fn passed_addresses(&mut self) -> Vec<(Id, Value)> {
        let passed = self.passed.clone().into_iter();
        let address = |id| Some((id, self.scalar(id).ok()?));
        passed.filter_map(address).collect()
    }

    fn is_private_variable(&self, id: Id) -> bool {
        let class = self.t.binary.definition(id).and_then(|it| it.word(0));
        class == Ok(StorageClass::Private as u32)
    }

    fn declare_private_variables(&mut self) -> Result<()> {
        for id in self.passed.clone() {
            if self.is_private_variable(id) {
                let inst = self.t.binary.definition(id)?;
                self.code.span = self.t.listed(inst);
                self.declare(inst)?;
            }
        }
        Ok(())
    }
}
