//! Checks what a module holds beside its code: types, variables, scopes, inlined calls and kernels.

use rustc_hash::FxHashSet;

use super::VerifyError;
use crate::types::{Record, RecordId};
use crate::{Binding, Function, Kernel, Module, Space, Ty, Type, TypeId, Types, Variable};

type Checked = Result<(), &'static str>;

pub(super) fn check(module: &Module) -> Result<(), VerifyError> {
    let types = &module.types;
    if let Some(id) = find_record_in_itself(types) {
        return Err(VerifyError::new(id, "a record holds itself"));
    }
    for (id, ty) in types.iter() {
        check_type(types, ty).map_err(|problem| VerifyError::new(types.name(id), problem))?;
    }
    for variable in module.variables.values() {
        check_variable(module, variable).map_err(|it| VerifyError::new(&variable.name, it))?;
    }
    for (id, scope) in &module.scopes {
        if !module.functions.is_valid(scope.function) || scope.parent >= Some(id) {
            let problem = "a scope needs a function, and must follow its parent";
            return Err(VerifyError::new(id, problem));
        }
    }
    for (&id, alias) in &module.aliases {
        let are_known = module.variables.is_valid(id) && module.variables.is_valid(alias.base);
        if !are_known || module.aliases.contains_key(&alias.base) || alias.offsets.is_empty() {
            let problem = "an alias needs a variable with memory, and an offset";
            return Err(VerifyError::new(id, problem));
        }
    }
    for (&id, &call) in &module.inlined_scopes {
        let has_parent = module.scopes.get(id).is_some_and(|it| it.parent.is_some());
        if !has_parent || !module.inlined_calls.is_valid(call) || call == Default::default() {
            let problem = "an inlined function's scope needs a parent and a call";
            return Err(VerifyError::new(id, problem));
        }
    }
    for (id, call) in module.inlined_calls.iter() {
        if !module.functions.is_valid(call.callee) || call.outer >= id {
            let problem = "an inlined call needs a callee, and must follow the call around it";
            return Err(VerifyError::new(id, problem));
        }
    }
    for function in module.functions.values() {
        check_chains(module, function).map_err(|it| VerifyError::new(&function.name, it))?;
    }
    for kernel in &module.kernels {
        check_kernel(module, kernel).map_err(|it| VerifyError::new(&kernel.name, it))?;
    }
    Ok(())
}

fn require(holds: bool, problem: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(problem) }
}

fn check_type(types: &Types, ty: &Type) -> Checked {
    match *ty {
        Type::Vector(_, lanes) => require(
            matches!(lanes, 2 | 3 | 4 | 8 | 16),
            "a vector has 2, 3, 4, 8 or 16 lanes",
        ),
        Type::Array {
            element, stride, ..
        } => require(stride >= types.size(element), "its elements overlap"),
        Type::Record(id) => check_record(types, &types.records[id]),
        Type::Named { align, .. } => require(
            align.is_none_or(u32::is_power_of_two),
            "its alignment is no power of two",
        ),
        _ => Ok(()),
    }
}

fn check_record(types: &Types, record: &Record) -> Checked {
    let mut end = 0;
    for field in &record.fields {
        require(
            record.is_union || field.offset >= end,
            "its members overlap",
        )?;
        end = field.offset.saturating_add(types.size(field.ty));
        require(end <= record.size, "a member lies past its end")?;
    }
    let is_aligned = record.align.max(1).is_power_of_two();
    require(is_aligned, "its alignment is no power of two")
}

fn find_record_in_itself(types: &Types) -> Option<RecordId> {
    let record_of = |mut ty: TypeId| loop {
        match *types.resolve(ty) {
            Type::Array { element, .. } => ty = element,
            Type::Record(id) => break Some(id),
            _ => break None,
        }
    };
    let held = |id: RecordId| {
        let fields = types.records[id].fields.iter();
        fields.filter_map(|field| record_of(field.ty))
    };
    super::find_cycle(types.records.keys(), held)
}

fn check_variable(module: &Module, variable: &Variable) -> Checked {
    let (size, initial) = (module.types.size(variable.ty), &variable.initial);
    require(variable.space != Space::Generic, "it has no address space")?;
    require(
        variable.align.is_power_of_two(),
        "its alignment is no power of two",
    )?;
    require(
        variable.scope.is_none_or(|it| module.scopes.is_valid(it)),
        "its scope does not exist",
    )?;
    let pointers_fit = initial.pointers.iter().all(|pointer| {
        pointer.offset.saturating_add(8) <= size && module.variables.is_valid(pointer.target)
    });
    require(
        pointers_fit && initial.bytes.len() as u64 <= size,
        "its first contents do not fit it",
    )
}

fn check_chains(module: &Module, function: &Function) -> Checked {
    let ends = function.blocks.values().map(|block| block.end_inlined);
    let mut chains = function.insts().map(|inst| inst.inlined).chain(ends);
    require(
        chains.all(|chain| module.inlined_calls.is_valid(chain)),
        "it names an inlined call that does not exist",
    )
}

fn check_kernel(module: &Module, kernel: &Kernel) -> Checked {
    let function = module.functions.get(kernel.function);
    let function = function.ok_or("its function does not exist")?;
    let taken = function.params().iter().map(|&it| function.values[it]);
    let params = kernel.params.iter();
    let given = params.flat_map(|param| passed_as(&module.types, param.ty));
    require(
        taken.eq(given) && function.results.is_empty(),
        "its function must take its parameters, and return nothing",
    )?;
    let mut bindings = FxHashSet::default();
    for param in &kernel.params {
        let suits = match (param.binding, module.types.resolve(param.ty)) {
            (Binding::Argument, _) => continue,
            (Binding::Descriptor { .. }, Type::Pointer { space, .. }) => {
                matches!(space, Space::Global | Space::Constant)
            }
            (Binding::Descriptor { .. }, ty) => matches!(ty, Type::Image(..) | Type::Sampler),
            (Binding::PushConstants, ty) => matches!(ty, Type::Record(_)),
        };
        require(suits, "a parameter's type does not suit its binding")?;
        let is_sampler = *module.types.resolve(param.ty) == Type::Sampler;
        require(
            bindings.insert((param.binding, is_sampler)),
            "two parameters share a binding",
        )?;
    }
    Ok(())
}

/// The values in which a function receives a parameter.
fn passed_as(types: &Types, ty: TypeId) -> impl Iterator<Item = Ty> {
    let (ty, count) = match *types.resolve(ty) {
        Type::Scalar(scalar) | Type::Atomic(scalar) => (scalar.ty(), 1),
        Type::Vector(scalar, lanes) => (scalar.ty(), lanes.into()),
        Type::Enum(id) => (types.enums[id].underlying.ty(), 1),
        Type::Sampler => (Ty::I32, 1),
        Type::Event => (Ty::I64, 1),
        _ => (Ty::Ptr, 1),
    };
    std::iter::repeat_n(ty, count)
}
