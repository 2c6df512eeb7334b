//! Calls of `printf`.

use std::ops::Range;

use clstep_builtins::printf::{Format, Problem};
use clstep_ir::{
    Builder, Compare, FuncId, Function, Module, Op, Print, PrintArg, Scalar, Space, Span, Ty, Type,
    Value, Values, VarId,
};

use super::calls::Argument;
use super::code::Known;
use super::expressions::Rvalue;
use super::{Lowerer, Result};
use crate::location::Loc;

/// A `printf` whose format is chosen at run time. Its function is written once all strings are known.
#[derive(Clone, Debug)]
pub(super) struct DynamicPrint {
    function: FuncId,
    args: Vec<PrintArg>,
}

impl Lowerer<'_> {
    pub(super) fn printf(&mut self, args: &[Argument], loc: Loc) -> Result<Rvalue> {
        let Some((format, args)) = args.split_first() else {
            return self.fail(loc, "`printf` needs a format");
        };
        if self
            .pointer(format.value.ty)
            .is_none_or(|text| text.space != Space::Constant)
        {
            return self.fail(
                format.loc,
                "the format of `printf` is a string in constant memory",
            );
        }
        let kinds = args
            .iter()
            .map(|arg| self.print_argument(arg))
            .collect::<Result<Vec<_>>>()?;
        let mut operands: Values = args
            .iter()
            .flat_map(|arg| &arg.value.lanes)
            .copied()
            .collect();
        let op = if let Some(text) = self.known_string(format.value.lanes[0]) {
            let blame = |problem: &Problem| {
                problem
                    .argument
                    .and_then(|index| args.get(index))
                    .map_or(format.loc, |arg| arg.loc)
            };
            match Format::new(&text, &kinds) {
                Ok(checked) => {
                    for problem in checked.warnings() {
                        self.warn(blame(problem), &problem.message);
                    }
                    let print = Print::Format {
                        format: text,
                        args: kinds,
                    };
                    Op::Print(self.linker.module.prints.push(print))
                }
                // Devices build such a program, and this call may never run.
                Err(problem) => {
                    self.warn(blame(&problem), &problem.message);
                    operands.clear();
                    Op::Unsupported(format!("a printf in which {}", problem.message).into())
                }
            }
        } else {
            operands.insert(0, format.value.lanes[0]);
            let params: Vec<_> = operands
                .iter()
                .map(|&operand| self.code.ty(operand))
                .collect();
            let mut function = Function::new("printf", self.span(loc), &params, &[Ty::I32]);
            function.is_builtin = true;
            let function = self.linker.module.functions.push(function);
            self.linker.dynamic_prints.push(DynamicPrint {
                function,
                args: kinds,
            });
            Op::Call(function)
        };
        self.at(loc);
        let result = self.code.value(op, &operands, Ty::I32);
        Ok(Rvalue::single(self.number_type(Scalar::Int), result))
    }

    fn print_argument(&mut self, arg: &Argument) -> Result<PrintArg> {
        match (self.number(arg.value.ty), self.pointer(arg.value.ty)) {
            (Some(number), _) => Ok(PrintArg::Number {
                scalar: number.scalar,
                lanes: number.lanes,
            }),
            (_, Some(_)) => Ok(PrintArg::Pointer),
            _ => self.fail(
                arg.loc,
                format!("`printf` cannot print {}", self.with_article(arg.value.ty)),
            ),
        }
    }

    fn known_string(&self, pointer: Value) -> Option<Vec<u8>> {
        let Known::Address(variable, offset) = self.code.known(pointer) else {
            return None;
        };
        let bytes = &self.linker.constant_contents(variable)?.bytes;
        Some(until_nul(bytes.get(usize::try_from(offset).ok()?..)?).to_vec())
    }
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// Where a format may start: each array of characters in constant memory, or each row of one.
fn strings(module: &Module) -> impl Iterator<Item = (VarId, Range<usize>)> {
    let constants = module
        .variables
        .iter()
        .filter(|(_, found)| found.space == Space::Constant);
    constants.flat_map(|(id, variable)| {
        let (mut ty, mut row) = (variable.ty, None);
        while let Type::Array {
            element, length, ..
        } = *module.types.resolve(ty)
        {
            (ty, row) = (element, Some(length.max(1) as usize));
        }
        let row = row.filter(|_| *module.types.resolve(ty) == Type::Scalar(Scalar::Char));
        let (size, row) = row.map_or((0, 1), |row| (variable.initial.bytes.len(), row));
        (0..size)
            .step_by(row)
            .map(move |start| (id, start..size.min(start + row)))
    })
}

impl DynamicPrint {
    /// Compares the format with each string of the program that suits the arguments.
    pub fn define(self, module: &mut Module) {
        let placeholder = Function::new("", Span::default(), &[], &[]);
        let mut code = Builder::new(std::mem::replace(
            &mut module.functions[self.function],
            placeholder,
        ));
        let params = code.function.params().to_vec();
        for (variable, range) in strings(module).collect::<Vec<_>>() {
            let format =
                until_nul(&module.variables[variable].initial.bytes[range.clone()]).to_vec();
            if Format::new(&format, &self.args).is_err() {
                continue;
            }
            let base = code.address(variable);
            let candidate = code.field(base, range.start as u64);
            let is_it = code.compare(Compare::Eq, params[0], candidate);
            let (found, next) = (code.add_block(&[]), code.add_block(&[]));
            code.branch(is_it, found, next);
            code.switch_to(found);
            let print = module.prints.push(Print::Format {
                format,
                args: self.args.clone(),
            });
            let result = code.value(Op::Print(print), &params[1..], Ty::I32);
            code.ret(&[result]);
            code.switch_to(next);
        }
        let what = "a printf whose format is no string of the program that fits its arguments";
        let result = code.value(Op::Unsupported(what.into()), &[], Ty::I32);
        code.ret(&[result]);
        module.functions[self.function] = code.function;
    }
}
