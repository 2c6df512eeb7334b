//! The functions of OpenCL C that instructions stand for, and the built-in variables.

use std::sync::Arc;

use clstep_builtins::{ArgType, Call, Emitter, Pointee, resolve, resolve_glsl};
use clstep_ir::{Access, Scalar, Space, Ty, Value, Values, VarId};
use rustc_hash::FxHashMap;

use super::source_types::space_of;
use super::{Body, Val};
use crate::error::unsupported;
use crate::names::{BuiltIn, Decoration};
use crate::scalar::Lane;
use crate::{Error, Id, Kind, Number, Result, shader};

/// The version of OpenCL C that has every function.
const VERSION: u32 = 300;

/// How an operation takes its integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sign {
    Signed,
    Unsigned,
}

impl Sign {
    pub fn of(self, number: Number) -> Scalar {
        number.with_sign(self == Sign::Signed)
    }
}

/// The built-ins that a program has used.
#[derive(Default)]
pub(super) struct Library {
    emitter: Emitter,
    overloads: FxHashMap<(String, Vec<ArgType>, bool), Arc<Call>>,
}

pub(crate) type Argument = (ArgType, Values);

/// An argument that is a number or a vector.
pub(crate) fn numbers(scalar: Scalar, values: &[Value]) -> Argument {
    let lanes = values.len() as u8;
    (ArgType::Number { scalar, lanes }, values.into())
}

impl Body<'_, '_> {
    /// Calls the overload that takes just these types.
    pub fn call_builtin(&mut self, name: &str, args: &[Argument]) -> Result<Values> {
        self.call_overload(name, args, false)
    }

    /// Likewise, for a function of GLSL.
    pub fn call_glsl(&mut self, name: &str, args: &[Argument]) -> Result<Values> {
        self.call_overload(name, args, true)
    }

    fn call_overload(&mut self, name: &str, args: &[Argument], is_glsl: bool) -> Result<Values> {
        let library = &mut self.t.program.library;
        let key = (
            name.to_owned(),
            args.iter().map(|it| it.0).collect::<Vec<_>>(),
            is_glsl,
        );
        let call = match library.overloads.get(&key) {
            Some(known) => known.clone(),
            None => {
                let call = match is_glsl {
                    true => resolve_glsl(name, &key.1),
                    false => resolve(name, &key.1, VERSION).ok(),
                };
                let Some(call) = call.filter(|call| call.params == key.1) else {
                    let types: Vec<_> = key.1.iter().map(ArgType::to_string).collect();
                    unsupported!("`{name}({})`", types.join(", "));
                };
                library.overloads.entry(key).or_insert(call.into()).clone()
            }
        };
        let values: Vec<Values> = args.iter().map(|it| it.1.clone()).collect();
        Ok((library.emitter).emit(&call, &values, &mut self.code, self.t.module))
    }

    pub fn builtin(&mut self, name: &str, args: &[Val], sign: Sign) -> Result<Values> {
        let args = args.iter().map(|arg| self.argument(arg, sign));
        self.call_builtin(name, &args.collect::<Result<Vec<_>>>()?)
    }

    /// Calls a function of scalars that gives one.
    pub fn builtin_on_lanes(&mut self, name: &str, lanes: &[Lane], sign: Sign) -> Result<Value> {
        let args = lanes.iter().map(|&(number, value)| {
            require_plain(number).map(|()| numbers(sign.of(number), &[value]))
        });
        Ok(self.call_builtin(name, &args.collect::<Result<Vec<_>>>()?)?[0])
    }

    pub fn argument(&self, value: &Val, sign: Sign) -> Result<Argument> {
        let ty = match (&value.ty.kind, value.ty.lanes()) {
            (_, Some((number, _))) => {
                return require_plain(number).map(|()| numbers(sign.of(number), &value.parts));
            }
            (&Kind::Pointer { class, .. }, _) => ArgType::Pointer {
                pointee: match self.t.declarations.pointee(&value.ty)?.lanes() {
                    Some((number, lanes)) => Pointee::Number {
                        scalar: sign.of(number),
                        lanes: lanes as u8,
                    },
                    None => Pointee::Void,
                },
                space: space_of(class),
                is_const: false,
            },
            (Kind::Image(image), _) => ArgType::Image(image.shape(), image.permission()),
            (Kind::Sampler, _) => ArgType::Sampler,
            (Kind::Event, _) => ArgType::Event,
            _ => ArgType::Other,
        };
        Ok((ty, value.parts.clone()))
    }

    /// The value of a built-in variable, if the id is one.
    pub(super) fn built_in(&mut self, variable: Id) -> Result<Option<Val>> {
        let Some(number) = self.t.binary.literal(variable, Decoration::BuiltIn) else {
            return Ok(None);
        };
        let inst = self.t.binary.definition(variable)?;
        let ty = self.t.stored_type(inst)?;
        let which = BuiltIn::from_u32(number);
        let which = which.ok_or_else(|| Error::Unsupported(format!("built-in {number}")))?;
        let own = match self.t.binary.is_shader() {
            true => shader::built_in(self, which)?,
            false => None,
        };
        let mut lanes = own.map_or_else(|| self.built_in_lanes(which), Ok)?;
        let types = ty.parts();
        if !types.iter().all(|it| it.is_int()) || types.len() > lanes.len() {
            unsupported!("the built-in {which:?} in this type");
        }
        lanes.truncate(types.len());
        let lanes = lanes.into_iter().zip(types);
        let resized = lanes.map(|(lane, to)| self.code.resize(lane, to, false));
        Ok(Some(Val::new(&ty, resized)))
    }

    fn built_in_lanes(&mut self, which: BuiltIn) -> Result<Values> {
        use BuiltIn::*;
        let (name, has_dimensions) = match which {
            GlobalInvocationId => ("get_global_id", true),
            GlobalSize => ("get_global_size", true),
            GlobalOffset => ("get_global_offset", true),
            LocalInvocationId => ("get_local_id", true),
            WorkgroupSize => ("get_local_size", true),
            EnqueuedWorkgroupSize => ("get_enqueued_local_size", true),
            WorkgroupId => ("get_group_id", true),
            NumWorkgroups => ("get_num_groups", true),
            WorkDim => ("get_work_dim", false),
            GlobalLinearId => ("get_global_linear_id", false),
            LocalInvocationIndex => ("get_local_linear_id", false),
            SubgroupSize => ("get_sub_group_size", false),
            SubgroupMaxSize => ("get_max_sub_group_size", false),
            NumSubgroups => ("get_num_sub_groups", false),
            NumEnqueuedSubgroups => ("get_enqueued_num_sub_groups", false),
            SubgroupId => ("get_sub_group_id", false),
            SubgroupLocalInvocationId => ("get_sub_group_local_id", false),
            SubgroupEqMask => ("get_sub_group_eq_mask", false),
            SubgroupGeMask => ("get_sub_group_ge_mask", false),
            SubgroupGtMask => ("get_sub_group_gt_mask", false),
            SubgroupLeMask => ("get_sub_group_le_mask", false),
            SubgroupLtMask => ("get_sub_group_lt_mask", false),
            _ => unsupported!("the built-in {which:?}"),
        };
        if !has_dimensions {
            return self.call_builtin(name, &[]);
        }
        let ask = |dimension| {
            let dimension = self.code.constant(Ty::I32, dimension);
            Ok(self.call_builtin(name, &[numbers(Scalar::UInt, &[dimension])])?[0])
        };
        (0..3).map(ask).collect()
    }

    /// Private memory that holds a built-in variable, for code that reaches it through casts.
    pub(super) fn copy_of_built_in(&mut self, id: Id) -> Result<VarId> {
        self.at_entry(|body| {
            let value = body.built_in(id)?.expect("it is a built-in");
            let variable = body
                .t
                .add_variable(&value.ty, Space::Private, body.code.span)?;
            // It is never without a value, so findings need no mark for it.
            body.t.module.variables[variable].is_parameter = true;
            let pointer = body.address(variable);
            body.store(pointer, &value.ty, &value, Access::aligned(1))?;
            body.variables.insert(id, variable);
            Ok(variable)
        })
    }
}

fn require_plain(number: Number) -> Result<()> {
    if number == Number::Bool || number.is_odd() {
        unsupported!("this operation on numbers of {} bits", number.bits());
    }
    Ok(())
}
