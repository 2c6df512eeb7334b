//! OpenCL's entry points as kernels.

use clstep_ir::types::Qualifiers;
use clstep_ir::{self as ir, Binding, Kernel, Parameter, Space};
use rustc_hash::FxHashSet;

use super::Translator;
use crate::error::{malformed, unsupported};
use crate::names::{ExecutionMode, ExecutionModel, FunctionParameterAttribute, Op, StorageClass};
use crate::{Binary, EntryPoint, Error, Id, Inst, Kind, Result};

pub(super) fn kernel_functions(binary: &Binary) -> FxHashSet<Id> {
    let entries = binary.entry_points.iter();
    let kernels = entries.filter(|entry| entry.model == ExecutionModel::Kernel as u32);
    kernels.map(|it| unwrapped(binary, it.function)).collect()
}

pub(super) fn parameters(binary: &Binary, function: Id) -> Vec<Inst<'_>> {
    let body = binary
        .function(function)
        .into_iter()
        .flat_map(|it| binary.body(it));
    let head = body.take_while(|inst| inst.op != Op::Label);
    head.filter(|it| it.op == Op::FunctionParameter).collect()
}

/// The function to which an entry point only forwards its arguments, or else that entry point.
/// LLVM's translator wraps each kernel so, because nothing may call an entry point.
fn unwrapped(binary: &Binary, entry: Id) -> Id {
    let forwarded = || {
        let params = parameters(binary, entry);
        let body = binary.body(binary.function(entry).ok()?);
        let mut code = (body.skip_while(|it| it.op != Op::Label).skip(1))
            .filter(|&inst| !binary.is_descriptive(inst));
        let (call, end, last) = (code.next()?, code.next()?, code.next()?);
        let callee = binary.function(call.word(0).ok()?).ok()?;
        let is_wrapper = [call.op, end.op, last.op]
            == [Op::FunctionCall, Op::Return, Op::FunctionEnd]
            && params.iter().map(|it| &it.result).eq(call.rest(1))
            && callee.has_body
            && binary.definition(callee.id).ok()?.word(1).ok()?
                == binary.definition(entry).ok()?.word(1).ok()?;
        is_wrapper.then_some(callee.id)
    };
    forwarded().unwrap_or(entry)
}

impl Translator<'_> {
    pub(super) fn kernel(&mut self, entry: &EntryPoint, is_uniform: bool) -> Result<Kernel> {
        if self.module.kernel(&entry.name).is_some() {
            let name = entry.name.escape_debug();
            return Err(Error::Link(format!("two kernels are named `{name}`")));
        }
        let function = unwrapped(self.binary, entry.function);
        self.translate_reached(function, true)?;
        if !self.functions[&function].passed.is_empty() {
            unsupported!("a kernel that uses a shader's variables");
        }
        let [outer, inner] = [entry.function, function].map(|id| parameters(self.binary, id));
        self.spend(outer.len() + self.module.kernels.len() / 16)?;
        let params = outer.into_iter().zip(inner);
        let params = params.map(|(outer, inner)| self.parameter([outer, inner]));
        let params = params.collect::<Result<Vec<_>>>()?;
        if params.len() > ir::address::MAX_PARAMETERS as usize {
            unsupported!("a kernel of {} parameters", params.len());
        }
        let mode = |mode| self.binary.mode(entry.function, mode);
        let required_group_size = match (
            mode(ExecutionMode::LocalSizeId),
            mode(ExecutionMode::LocalSize),
        ) {
            (Some(&[x, y, z]), _) => {
                let [x, y, z] = [x, y, z].map(|id| self.declarations.require_integer(id));
                Some([x?, y?, z?])
            }
            (_, Some(&[x, y, z])) => Some([x, y, z].map(u64::from)),
            _ => None,
        };
        let sub_group_size = mode(ExecutionMode::SubgroupSize).and_then(<[u32]>::first);
        if required_group_size.is_some_and(|it| it.contains(&0)) || sub_group_size == Some(&0) {
            malformed!(
                "kernel `{}` requires a size of 0",
                entry.name.escape_debug()
            );
        }
        Ok(Kernel {
            name: entry.name.clone(),
            function: self.functions[&function].id,
            params,
            required_group_size,
            required_sub_group_size: sub_group_size.copied(),
            attributes: match mode(ExecutionMode::Initializer) {
                Some(_) => Kernel::CONSTRUCTOR.into(),
                None => String::new(),
            },
            allows_non_uniform_groups: !is_uniform,
            robustness: None,
        })
    }

    /// Of the wrapper's parameter and the kernel's own, either may have the name and attributes.
    fn parameter(&mut self, both: [Inst; 2]) -> Result<Parameter> {
        let binary = self.binary;
        let has = |attribute| {
            both.iter()
                .any(|it| binary.has_attribute(it.result, attribute))
        };
        let ty = self.declarations.ty(both[1].result_type)?;
        let pointer = |pointee, space| ir::Type::Pointer {
            pointee,
            space,
            qualifiers: Qualifiers {
                is_const: space == Space::Constant || has(FunctionParameterAttribute::NoWrite),
                is_volatile: false,
            },
        };
        let declared = self.ir_type(ty);
        let source_type = match (&ty.kind, self.module.types[declared].clone()) {
            (&Kind::Pointer { class, .. }, ir::Type::Pointer { pointee, space, .. }) => {
                match (class, space) {
                    (StorageClass::Function, _) => self.by_value(pointee),
                    (_, Space::Local | Space::Constant) => pointer(pointee, space),
                    _ => pointer(pointee, Space::Global),
                }
            }
            // The host cannot make a pipe or a queue, but may still list and run the other kernels.
            (Kind::Lacking(_), _) => pointer(declared, Space::Global),
            _ if ty.is_aggregate() => self.by_value(declared),
            (_, ir::Type::Scalar(scalar)) if has(FunctionParameterAttribute::Zext) => {
                ir::Type::Scalar(ty.lanes().map_or(scalar, |it| it.0.with_sign(false)))
            }
            (_, other) => other,
        };
        let name = both.iter().find_map(|it| binary.name(it.result));
        Ok(Parameter {
            name: name.unwrap_or_default().into(),
            ty: self.module.types.intern(source_type),
            is_restrict: has(FunctionParameterAttribute::NoAlias)
                && ty.storage_class() != Some(StorageClass::Function),
            binding: Binding::Argument,
        })
    }

    /// The IR passes only a struct by its address, so anything else is wrapped in one.
    fn by_value(&mut self, ty: ir::TypeId) -> ir::Type {
        let types = &mut self.module.types;
        if let ir::Type::Record(record) = types[ty] {
            return ir::Type::Record(record);
        }
        let record = ir::types::Record {
            is_complete: true,
            fields: vec![ir::types::Field {
                name: Some("value".into()),
                ty,
                qualifiers: Qualifiers::default(),
                offset: 0,
            }],
            size: types.size(ty),
            align: types.align(ty),
            ..Default::default()
        };
        ir::Type::Record(types.records.push(record))
    }
}
