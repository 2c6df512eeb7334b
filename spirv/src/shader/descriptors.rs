//! Descriptors: the parameters that they become, and how a shader's variables reach them.
//!
//! The variable of one buffer is that buffer's pointer. Any other points to a private *table*, which
//! holds a pointer, an image or a sampler for each descriptor.

use std::sync::Arc;

use clstep_ir::address::MAX_PARAMETERS;
use clstep_ir::types::{Permission, Qualifiers};
use clstep_ir::{
    self as ir, Access, Array, Binary, Binding, Op as IrOp, Parameter, Space, Ty, TypeId, Value,
};

use super::interface::{Count, Resource, ResourceKind, descriptors};
use crate::error::{malformed, unsupported};
use crate::names::{Op, StorageClass};
use crate::translate::{Body, Translator, Val};
use crate::{Id, Inst, Kind, Result, Type, scalar};

/// An array that is declared longer than this ends after the last descriptor that the host has set.
const MAX_DECLARED_COUNT: u32 = 64;

pub(super) struct Bindings<'a> {
    pub params: Vec<Parameter>,
    bound: Vec<Bound<'a>>,
}

struct Bound<'a> {
    resource: &'a Resource,
    /// For each descriptor, the parameters of its buffer or image and of its sampler.
    elements: Vec<[Option<usize>; 2]>,
}

impl<'a> Bindings<'a> {
    pub fn new(t: &mut Translator, resources: &'a [Resource]) -> Result<Bindings<'a>> {
        let mut bindings = Bindings {
            params: Vec::new(),
            bound: Vec::new(),
        };
        for resource in resources {
            let given = t
                .code
                .shader
                .descriptor_counts
                .get(&(resource.set, resource.binding));
            let count = match (resource.count, given) {
                (Count::One, _) | (Count::Runtime, None) => 1,
                (Count::Array(declared @ ..=MAX_DECLARED_COUNT), _)
                | (Count::Array(declared), None) => declared,
                (Count::Array(declared), Some(&given)) => declared.min(given),
                (Count::Runtime, Some(&given)) => given,
            };
            let (types, count) = (parameter_types(t, resource)?, count.max(1));
            let added = types.iter().flatten().count() as u64 * u64::from(count);
            if bindings.params.len() as u64 + added >= MAX_PARAMETERS.into() {
                unsupported!("a shader with more than {} descriptors", MAX_PARAMETERS - 1);
            }
            let elements = match resource.kind {
                // A type that we lack has a better name of its own.
                ResourceKind::Other(_)
                    if descriptors(t.declarations, resource.variables[0])?
                        .0
                        .require_supported()
                        .is_err() =>
                {
                    Vec::new()
                }
                ResourceKind::Other(what) => {
                    t.shader
                        .lacking
                        .extend(resource.variables.iter().map(|&it| (it, what)));
                    Vec::new()
                }
                _ => (0..count)
                    .map(|element| bindings.add(resource, element, types))
                    .collect(),
            };
            t.shader
                .counts
                .extend(resource.variables.iter().map(|&it| (it, count)));
            bindings.bound.push(Bound { resource, elements });
        }
        Ok(bindings)
    }

    fn add(
        &mut self,
        resource: &Resource,
        element: u32,
        [main, sampler]: [Option<TypeId>; 2],
    ) -> [Option<usize>; 2] {
        let &Resource { set, binding, .. } = resource;
        let suffix = if main.is_some() { ".sampler" } else { "" };
        [(main, ""), (sampler, suffix)].map(|(ty, suffix)| {
            let name = match (resource.name.as_str(), resource.count) {
                ("", _) => String::new(),
                (name, Count::One) => format!("{name}{suffix}"),
                (name, _) => format!("{name}[{element}]{suffix}"),
            };
            self.params.push(Parameter {
                name,
                ty: ty?,
                is_restrict: false,
                binding: Binding::Descriptor {
                    set,
                    binding,
                    element,
                },
            });
            Some(self.params.len() - 1)
        })
    }

    /// How the kernel's function takes the parameters.
    pub fn types(&self, t: &Translator) -> Vec<Ty> {
        let ty = |param: &Parameter| match t.module.types[param.ty] {
            ir::Type::Sampler => Ty::I32,
            _ => Ty::Ptr,
        };
        self.params.iter().map(ty).collect()
    }

    /// Gives each variable its value, from those of the parameters.
    pub fn define(&self, body: &mut Body, given: &[Value]) -> Result<()> {
        for Bound { resource, elements } in &self.bound {
            for &variable in &resource.variables {
                let (ty, count) = descriptors(body.t.declarations, variable)?;
                let part = |element: &[Option<usize>; 2], which: usize| match element[which] {
                    Some(index) => Ok(given[index]),
                    None => malformed!(
                        "the variables of binding {} differ in kind",
                        resource.binding
                    ),
                };
                let mut entries = Vec::new();
                for element in elements {
                    entries.push(match ty.kind {
                        Kind::Sampler => vec![part(element, 1)?],
                        // Older compilers give a texel buffer a sampler, which nothing uses.
                        Kind::SampledImage(_) if element[1].is_none() => {
                            vec![part(element, 0)?, body.code.constant(Ty::I32, 0)]
                        }
                        Kind::SampledImage(_) => vec![part(element, 0)?, part(element, 1)?],
                        _ => vec![part(element, 0)?],
                    });
                }
                let pointer = match (&entries[..], &ty.kind, count) {
                    ([], ..) => body.code.constant(Ty::Ptr, 0),
                    ([buffer, ..], Kind::Struct(_), Count::One) => buffer[0],
                    _ => table(body, &entry_type(&ty), &entries)?,
                };
                body.define(
                    variable,
                    Val::new(body.t.declarations.type_of(variable)?, [pointer]),
                );
            }
        }
        Ok(())
    }
}

/// Those of each descriptor's buffer or image, and of its sampler.
fn parameter_types(t: &mut Translator, resource: &Resource) -> Result<[Option<TypeId>; 2]> {
    let permission = match resource.writes {
        true => Permission::ReadWrite,
        false => Permission::ReadOnly,
    };
    let main = match resource.kind {
        ResourceKind::StorageBuffer | ResourceKind::UniformBuffer => {
            let block = descriptors(t.declarations, resource.variables[0])?.0;
            Some(ir::Type::Pointer {
                pointee: t.ir_type(&elements_of(&block).unwrap_or(block)),
                space: if resource.kind.is_storage() {
                    Space::Global
                } else {
                    Space::Constant
                },
                qualifiers: Qualifiers {
                    is_const: !resource.writes,
                    is_volatile: false,
                },
            })
        }
        kind => kind.image().map(|it| ir::Type::Image(it.shape, permission)),
    };
    let has_sampler = matches!(
        resource.kind,
        ResourceKind::Sampler | ResourceKind::CombinedImageSampler(_)
    );
    let types = [main, has_sampler.then_some(ir::Type::Sampler)];
    Ok(types.map(|ty| Some(t.module.types.intern(ty?))))
}

/// The type of the elements, if a block is one array and a pointer to them would step through it.
fn elements_of(block: &Type) -> Option<Arc<Type>> {
    let (array, 0) = block.child(0).ok().filter(|_| block.child_count() == 1)? else {
        return None;
    };
    let Kind::Array {
        element, stride, ..
    } = &array.kind
    else {
        return None;
    };
    let mut element = element.clone();
    if matches!(element.kind, Kind::Struct(_)) && element.size < *stride {
        Arc::make_mut(&mut element).size = *stride;
    }
    (element.size == *stride).then_some(element)
}

/// What a table holds for a descriptor of this type.
fn entry_type(descriptor: &Arc<Type>) -> Arc<Type> {
    match descriptor.kind {
        Kind::Struct(_) => pointer_to(descriptor, StorageClass::StorageBuffer),
        _ => descriptor.clone(),
    }
}

fn pointer_to(pointee: &Arc<Type>, class: StorageClass) -> Arc<Type> {
    let kind = Kind::Pointer {
        class,
        pointee: pointee.id,
        laid_out: Some(pointee.clone()),
    };
    Arc::new(Type::new(0, kind))
}

fn table(body: &mut Body, entry: &Arc<Type>, entries: &[Vec<Value>]) -> Result<Value> {
    let kind = Kind::Array {
        element: entry.clone(),
        length: Some(entries.len() as u64),
        stride: entry.size,
    };
    body.t.spend(entries.len())?;
    let start = body.temporary(&Arc::new(Type::new(0, kind)))?;
    for (index, parts) in (0..).zip(entries) {
        let at = body.advance(start, index * entry.size as i64);
        body.store(
            at,
            entry,
            &Val::new(entry, parts.iter().copied()),
            Access::aligned(1),
        )?;
    }
    Ok(start)
}

/// Translates an access chain if it starts at an array of descriptors.
pub(super) fn chain(body: &mut Body, inst: Inst) -> Result<bool> {
    let (declarations, base) = (body.t.declarations, inst.word(0)?);
    let Some((&index, rest)) = inst.rest(1).split_first() else {
        return Ok(false);
    };
    let (variable, pointer) = (origin(body, base), declarations.type_of(base)?);
    let Some(&count) = body.t.shader.counts.get(&variable) else {
        return Ok(false);
    };
    let (descriptor, Count::Array(_) | Count::Runtime) = descriptors(declarations, variable)?
    else {
        return Ok(false);
    };
    let (entry, table) = (entry_type(&descriptor), body.pointer(base)?.0);
    let array = Array {
        length: count.into(),
        name: body.t.binary.name(variable).unwrap_or_default().into(),
    };
    let op = IrOp::Index {
        stride: entry.size,
        array: Some(Arc::new(array)),
    };
    let index = body.integer(index, Ty::I64, true)?;
    let mut element = body.code.value(op, &[table, index], Ty::Ptr);
    if matches!(descriptor.kind, Kind::Struct(_)) {
        element = body.code.load(element, Ty::Ptr, 1, Access::aligned(1))[0];
    }
    let class = pointer
        .storage_class()
        .unwrap_or(StorageClass::UniformConstant);
    let result = body.access_chain(
        inst,
        Val::new(&pointer_to(&descriptor, class), [element]),
        rest,
    )?;
    body.define(inst.result, result);
    Ok(true)
}

/// The value of which an id is a plain copy, or else itself.
fn origin(body: &Body, mut id: Id) -> Id {
    // Each step leads to an earlier instruction, so a cycle ends it.
    let mut limit = usize::MAX;
    while let Ok(inst) = body.t.binary.definition(id)
        && let (Op::CopyObject | Op::AccessChain, &[source]) = (inst.op, inst.operands)
        && inst.index < std::mem::replace(&mut limit, inst.index)
    {
        id = source;
    }
    id
}

/// How many whole elements of a block's last array the descriptor's range holds.
pub(super) fn array_length(body: &mut Body, inst: Inst) -> Result<()> {
    let (pointer, block) = body.pointer(inst.word(0)?)?;
    let (array, offset) = block.child(inst.word(1)?.into())?;
    let Some((_, stride @ 1..)) = array.elements() else {
        malformed!("it names no array");
    };
    let start = body.advance(pointer, offset as i64);
    let code = &mut body.code;
    let bytes = code.value(IrOp::BytesLeft, &[start], Ty::I64);
    let bytes = scalar::with(code, Binary::SMax, bytes, 0);
    let length = scalar::with(code, Binary::UDiv, bytes, stride);
    let ty = body.result_type(inst)?.numbers()?.0.ty();
    if !ty.is_int() {
        malformed!("its result is no integer");
    }
    let length = body.code.resize(length, ty, false);
    body.finish(inst, [length])
}
