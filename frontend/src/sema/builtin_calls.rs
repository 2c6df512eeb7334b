//! Calls of OpenCL's built-in functions, and of the few that compilers add.

use clstep_builtins::{ArgType, Pointee};
use clstep_ir::{Op, Scalar, Type, TypeId, Values};

use super::calls::Argument;
use super::expressions::Rvalue;
use super::typing::{Number, Pointer};
use super::{Lowerer, Reported, Result};
use crate::ast::Name;
use crate::location::Loc;

/// The built-in that does the work of a compiler's own, such as `fabsf`, and its arguments' type.
fn library_twin(intrinsic: &str) -> Option<(&'static str, Scalar)> {
    const ON_BITS: &[&str] = &["clz", "popcount"];
    const ON_FLOATS: &[&str] = &[
        "ceil", "copysign", "cos", "exp", "fabs", "floor", "fma", "fmax", "fmin", "log", "pow",
        "rint", "round", "sin", "sqrt", "trunc",
    ];
    let forms = [
        (ON_BITS, "", Scalar::UInt),
        (ON_BITS, "l", Scalar::ULong),
        (ON_BITS, "ll", Scalar::ULong),
        (ON_FLOATS, "f", Scalar::Float),
        (ON_FLOATS, "", Scalar::Double),
    ];
    forms.into_iter().find_map(|(names, suffix, scalar)| {
        let stem = intrinsic.strip_suffix(suffix)?;
        Some((*names.iter().find(|&&name| name == stem)?, scalar))
    })
}

impl Lowerer<'_> {
    pub(super) fn call_builtin(
        &mut self,
        name: Name,
        args: Vec<Argument>,
        loc: Loc,
    ) -> Result<Rvalue> {
        let text = self.text(name.symbol);
        if text == "printf" {
            return self.printf(&args, loc);
        }
        if let Some(intrinsic) = text.strip_prefix("__builtin_") {
            return self.call_intrinsic(name, intrinsic, args, loc);
        }
        if clstep_builtins::is_builtin(text) {
            return self.call_library(text, args, loc);
        }
        let feature = match text {
            "enqueue_kernel" | "get_default_queue" | "ndrange_1D" => "device-side enqueue",
            "read_pipe" | "write_pipe" => "pipes",
            _ => return self.undeclared(name),
        };
        self.fail(
            name.loc,
            format!("`{text}` needs {feature}, which clstep does not support"),
        )
    }

    fn call_intrinsic(
        &mut self,
        name: Name,
        intrinsic: &str,
        mut args: Vec<Argument>,
        loc: Loc,
    ) -> Result<Rvalue> {
        self.at(loc);
        match (intrinsic, args.len()) {
            ("nanf", 1) => Ok(self.float_constant(f64::NAN, Scalar::Float)),
            ("nan", 1) => Ok(self.float_constant(f64::NAN, Scalar::Double)),
            ("inff" | "huge_valf", 0) => Ok(self.float_constant(f64::INFINITY, Scalar::Float)),
            ("inf" | "huge_val", 0) => Ok(self.float_constant(f64::INFINITY, Scalar::Double)),
            ("expect", 2) => {
                let long = self.number_type(Scalar::Long);
                self.convert(args.swap_remove(0).value, long, loc)
            }
            ("assume", 1) | ("prefetch", 1..=3) => Ok(self.void()),
            ("unreachable" | "trap", 0) => {
                self.code.effect(
                    Op::Unsupported(format!("`__builtin_{intrinsic}`").into()),
                    &[],
                );
                Ok(self.void())
            }
            _ if let Some((function, scalar)) = library_twin(intrinsic) => {
                let ty = self.number_type(scalar);
                for arg in &mut args {
                    arg.value = self.convert(arg.value.clone(), ty, arg.loc)?;
                }
                let value = self.call_library(function, args, loc)?;
                let result = self.number_type(if scalar.is_float() {
                    scalar
                } else {
                    Scalar::Int
                });
                self.convert(value, result, loc)
            }
            (
                "nanf" | "nan" | "inff" | "huge_valf" | "inf" | "huge_val" | "expect" | "assume"
                | "prefetch" | "unreachable" | "trap",
                _,
            ) => self.fail(
                name.loc,
                format!("`__builtin_{intrinsic}` is given the wrong number of arguments"),
            ),
            // A vendor's own. As in old C, a function that nothing declares gives an `int`.
            _ => {
                let what = Op::Unsupported(format!("`__builtin_{intrinsic}`").into());
                let lanes = self.code.inst(what, &[], &[Scalar::Int.ty()]);
                Ok(Rvalue::new(self.number_type(Scalar::Int), lanes))
            }
        }
    }

    pub(super) fn is_exact_builtin(&self, name: &str, args: &[Argument]) -> bool {
        let types: Vec<_> = args
            .iter()
            .map(|arg| self.argument_type(arg.value.ty))
            .collect();
        let version = self.dialect.standard.number();
        clstep_builtins::resolve(name, &types, version).is_ok_and(|call| call.params == types)
    }

    fn call_library(&mut self, name: &str, mut args: Vec<Argument>, loc: Loc) -> Result<Rvalue> {
        let kinds = [
            "sub_group_broadcast",
            "sub_group_reduce_",
            "sub_group_scan_",
        ];
        if !self.dialect.has_narrow_collectives
            && kinds.iter().any(|kind| name.starts_with(kind))
            && let Some(first) = args.first_mut()
            && let Some(scalar) = self.integer(first.value.ty)
        {
            let promoted = self.number_type(scalar.max(Scalar::Int));
            first.value = self.convert(first.value.clone(), promoted, first.loc)?;
        }
        let types: Vec<_> = args
            .iter()
            .map(|arg| self.argument_type(arg.value.ty))
            .collect();
        let call = match clstep_builtins::resolve(name, &types, self.dialect.standard.number()) {
            Ok(call) => call,
            Err(error) => {
                let forms = error.notes().into_iter().map(|note| format!("\n  {note}"));
                self.diagnostics
                    .error(loc, format!("{error}{}", forms.collect::<String>()));
                return Err(Reported);
            }
        };
        for warning in &call.warnings {
            self.warn(loc, warning);
        }
        let result = self.result_of(call.result, &args);
        let mut operands: Vec<Values> = Vec::with_capacity(args.len());
        for (arg, &param) in args.into_iter().zip(&call.params) {
            self.at(arg.loc);
            operands.push(match (self.number(arg.value.ty), param) {
                (Some(from), ArgType::Number { scalar, lanes }) => {
                    self.convert_lanes(&arg.value.lanes, from.scalar, Number { scalar, lanes })
                }
                _ => arg.value.lanes,
            });
        }
        self.at(loc);
        let position = self.code.position();
        let lanes = self
            .linker
            .emitter
            .emit(&call, &operands, self.code, &mut self.linker.module);
        if self.code.is_scratch() {
            self.code.learn_since(position);
        }
        Ok(Rvalue::new(result, lanes))
    }

    fn argument_type(&self, ty: TypeId) -> ArgType {
        if let Some(Number { scalar, lanes }) = self.number(ty) {
            return ArgType::Number { scalar, lanes };
        }
        match *self.resolve(ty) {
            Type::Void => ArgType::Void,
            Type::Image(shape, permission) => ArgType::Image(shape, permission),
            Type::Sampler => ArgType::Sampler,
            Type::Event => ArgType::Event,
            Type::Pointer {
                pointee,
                space,
                qualifiers,
            } => {
                let pointee = match (self.number(pointee), self.resolve(pointee)) {
                    (Some(Number { scalar, lanes }), _) => Pointee::Number { scalar, lanes },
                    (_, Type::Void) => Pointee::Void,
                    (_, &Type::Atomic(scalar)) => Pointee::Atomic(scalar),
                    (_, Type::Event) => Pointee::Event,
                    _ => Pointee::Other,
                };
                ArgType::Pointer {
                    pointee,
                    space,
                    is_const: qualifiers.is_const,
                }
            }
            _ => ArgType::Other,
        }
    }

    fn result_of(&mut self, result: ArgType, args: &[Argument]) -> TypeId {
        let first = args.first().and_then(|first| self.pointer(first.value.ty));
        match (result, first) {
            (ArgType::Number { scalar, lanes }, _) => self.number_type(Number { scalar, lanes }),
            (ArgType::Pointer { space, .. }, Some(first)) => {
                self.pointer_type(Pointer { space, ..first })
            }
            (ArgType::Event, _) => self.intern(Type::Event),
            _ => self.intern(Type::Void),
        }
    }
}
