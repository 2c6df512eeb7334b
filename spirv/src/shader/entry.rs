//! A compute shader as a kernel: its parameters, its built-in variables and its shared memory.

use clstep_ir::memory::{ACQ_REL, LOCAL_FENCE, SCOPE_WORK_GROUP};
use clstep_ir::{
    Binary, Binding, Compare, Kernel, Op as IrOp, Parameter, Query, Team, Ty, Value, Values,
};

use super::descriptors::Bindings;
use super::interface::{Interface, entry_point, is_compute};
use super::uses::Uses;
use crate::error::malformed;
use crate::names::{BuiltIn, Decoration, ExecutionMode, StorageClass};
use crate::translate::{Body, Translator, Val};
use crate::{EntryPoint, Id, Result, scalar};

/// `None` for an entry point that the pipeline does not use.
pub(crate) fn kernel(t: &mut Translator, entry: &EntryPoint) -> Result<Option<Kernel>> {
    let options = &t.code.shader;
    if options.entry.is_some() || !t.binary.entry_points.iter().any(is_compute) {
        let chosen = entry_point(t.binary, options.entry.as_deref())?;
        if !std::ptr::eq(chosen, entry) {
            return Ok(None);
        }
    }
    if !is_compute(entry) {
        return Ok(None);
    }
    if t.module.kernel(&entry.name).is_some() {
        malformed!(
            "two compute shaders are named `{}`",
            entry.name.escape_debug()
        );
    }
    t.spend(t.binary.instructions().len())?;
    let uses = Uses::of(t.declarations, entry.function);
    let interface = Interface::of(t.declarations, entry, &uses)?;
    if interface.group_size.contains(&0) {
        malformed!("`{}` has a workgroup size of 0", entry.name.escape_debug());
    }
    let shared = shared_variables(t, &uses);
    overlay_blocks(t, &shared)?;
    let mut bindings = Bindings::new(t, &interface.resources)?;
    if let Some(push) = &interface.push_constants {
        let block = t
            .declarations
            .pointee(t.declarations.type_of(push.variable)?)?;
        block.require_supported()?;
        bindings.params.push(Parameter {
            name: push.name.clone(),
            ty: t.ir_type(&block),
            is_restrict: false,
            binding: Binding::PushConstants,
        });
    }
    let types = bindings.types(t);
    let function = t.entry_function(entry.function, &types, |body, given| {
        bindings.define(body, given)?;
        if let Some((push, &address)) = interface.push_constants.as_ref().zip(given.last()) {
            let ty = body.t.declarations.type_of(push.variable)?;
            body.define(push.variable, Val::new(ty, [address]));
        }
        if body
            .t
            .binary
            .mode(entry.function, ExecutionMode::RoundingModeRTZ)
            .is_some()
        {
            body.code.effect(
                IrOp::Unsupported("the execution mode RoundingModeRTZ".into()),
                &[],
            );
        }
        clear_shared(body, &shared)
    })?;
    Ok(Some(Kernel {
        name: options
            .entry
            .as_ref()
            .and(options.name.as_ref())
            .unwrap_or(&entry.name)
            .clone(),
        function,
        params: bindings.params,
        required_group_size: Some(interface.group_size.map(u64::from)),
        required_sub_group_size: options.sub_group_size,
        attributes: String::new(),
        allows_non_uniform_groups: false,
        robustness: Some(options.robustness),
    }))
}

fn shared_variables(t: &Translator, uses: &Uses) -> Vec<Id> {
    let class = |id| t.declarations.type_of(id).ok()?.storage_class();
    let variables = uses.variables.iter().copied();
    variables
        .filter(|&id| class(id) == Some(StorageClass::Workgroup))
        .collect()
}

/// All blocks of shared memory start at the same byte, so the largest holds the others.
fn overlay_blocks(t: &mut Translator, shared: &[Id]) -> Result<()> {
    let mut blocks = Vec::new();
    for &id in shared {
        let ty = t.declarations.pointee(t.declarations.type_of(id)?)?;
        if t.binary.decoration(ty.id, Decoration::Block).is_some() {
            blocks.push((ty.size, id));
        }
    }
    if let Some(&(_, largest)) = blocks.iter().max() {
        let memory = t.static_variable(largest)?;
        t.shader
            .overlaid
            .extend(blocks.iter().map(|it| (it.1, memory)));
    }
    Ok(())
}

/// One invocation clears the shared variables that have an initialiser, which can only be zero.
fn clear_shared(body: &mut Body, shared: &[Id]) -> Result<()> {
    let has_initializer = |&id: &Id| {
        body.t
            .binary
            .definition(id)
            .is_ok_and(|it| it.operands.len() > 1)
    };
    let cleared: Vec<Id> = shared.iter().copied().filter(has_initializer).collect();
    if cleared.is_empty() {
        return Ok(());
    }
    let index = ask(body, Query::LocalLinearId, 0);
    let is_first = scalar::is(&mut body.code, index, Compare::Eq, 0);
    body.either(is_first, &[], |body, is_first| {
        for &id in cleared.iter().filter(|_| is_first) {
            let (pointer, ty) = body.pointer(id)?;
            body.code.effect(IrOp::Zero(ty.size), &[pointer]);
        }
        Ok(Values::new())
    })?;
    let args =
        [LOCAL_FENCE, ACQ_REL, SCOPE_WORK_GROUP].map(|it| body.code.constant(Ty::I32, it.into()));
    body.code.effect(IrOp::Barrier(Team::WorkGroup), &args);
    Ok(())
}

pub(super) fn ask(body: &mut Body, query: Query, dimension: u64) -> Value {
    let dimension = body.code.constant(Ty::I32, dimension);
    body.code
        .value(IrOp::WorkItem(query), &[dimension], Ty::I64)
}

/// The lanes of a built-in variable that is not as in OpenCL.
pub(crate) fn built_in(body: &mut Body, which: BuiltIn) -> Result<Option<Values>> {
    // A dispatch may start at any workgroup.
    let group_id = |body: &mut Body, axis| {
        let [id, offset, size] =
            [Query::GroupId, Query::GlobalOffset, Query::LocalSize].map(|it| ask(body, it, axis));
        let base = body.code.binary(Binary::UDiv, offset, size);
        body.code.binary(Binary::Add, id, base)
    };
    Ok(Some(match which {
        BuiltIn::WorkgroupId => (0..3).map(|axis| group_id(body, axis)).collect(),
        BuiltIn::SubgroupSize => [ask(body, Query::MaxSubGroupSize, 0)][..].into(),
        BuiltIn::DeviceIndex => body.zeros(&[Ty::I32]),
        _ => return Ok(None),
    }))
}
