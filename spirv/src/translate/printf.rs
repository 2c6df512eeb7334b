//! `printf`, whose format the IR must know.

use clstep_builtins::printf::Format;
use clstep_ir::{self as ir, Builder, Compare, FuncId, Op as IrOp, Print, PrintArg, Space, Ty};
use clstep_ir::{Value, Values, VarId};

use super::{Body, Translator};
use crate::error::{malformed, unsupported};
use crate::names::{Decoration, Op, StorageClass};
use crate::{Id, Inst, Kind, Number, Result};

fn until_nul(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().copied().take_while(|&it| it != 0).collect()
}

impl Body<'_, '_> {
    /// The text at a pointer, if it is known to point into a variable with an initialiser.
    pub(super) fn known_string(&self, pointer: Value) -> Option<Vec<u8>> {
        let &(variable, offset) = self.addresses.get(&pointer)?;
        let variable = &self.t.module.variables[variable];
        let bytes = variable
            .initial
            .bytes
            .get(usize::try_from(offset).ok()?..)?;
        matches!(variable.space, Space::Constant | Space::Global).then(|| until_nul(bytes))
    }

    pub(super) fn printf(&mut self, operands: &[Id]) -> Result<Values> {
        let Some((&format, rest)) = operands.split_first() else {
            malformed!("printf has no format");
        };
        let (format, mut args, mut values) = (self.pointer(format)?.0, Vec::new(), Values::new());
        for &id in rest {
            let value = self.get(id)?;
            args.push(match (&value.ty.kind, value.ty.lanes()) {
                (Kind::Pointer { .. }, _) => PrintArg::Pointer,
                (_, Some((number, lanes))) if number != Number::Bool => PrintArg::Number {
                    scalar: number.with_sign(true),
                    lanes: lanes as u8,
                },
                _ => unsupported!("a printf of what is neither a number nor a pointer"),
            });
            values.extend(value.parts);
        }
        let op = match self.known_string(format) {
            Some(format) => {
                self.t.spend(format.len())?;
                if let Err(problem) = Format::new(&format, &args) {
                    unsupported!("a printf in which {}", problem.message);
                }
                IrOp::Print(self.t.module.prints.push(Print::Format { format, args }))
            }
            None => {
                values.insert(0, format);
                let params: Vec<Ty> = values.iter().map(|&it| self.code.ty(it)).collect();
                IrOp::Call(self.t.dynamic_print(args, &params)?)
            }
        };
        Ok(self.code.inst(op, &values, &[Ty::I32]))
    }
}

impl Translator<'_> {
    /// A function that compares its format with each string of the module that suits the arguments.
    fn dynamic_print(&mut self, args: Vec<PrintArg>, params: &[Ty]) -> Result<FuncId> {
        self.spend(self.dynamic_prints.len())?;
        if let Some(&(_, known)) = self.dynamic_prints.iter().find(|it| it.0 == args) {
            return Ok(known);
        }
        let mut function = ir::Function::new("printf", ir::Span::default(), params, &[Ty::I32]);
        function.is_builtin = true;
        let given = function.params().to_vec();
        let mut code = Builder::new(function);
        for variable in self.strings()? {
            let format = until_nul(&self.module.variables[variable].initial.bytes);
            self.spend(format.len() + args.len())?;
            if Format::new(&format, &args).is_err() {
                continue;
            }
            let candidate = code.address(variable);
            let is_it = code.compare(Compare::Eq, given[0], candidate);
            let (found, next) = (code.add_block(&[]), code.add_block(&[]));
            code.branch(is_it, found, next);
            code.switch_to(found);
            let args = args.clone();
            let print = self.module.prints.push(Print::Format { format, args });
            let result = code.value(IrOp::Print(print), &given[1..], Ty::I32);
            code.ret(&[result]);
            code.switch_to(next);
        }
        let what = "a printf whose format is no string of the program that fits its arguments";
        let result = code.value(IrOp::Unsupported(what.into()), &[], Ty::I32);
        code.ret(&[result]);
        let id = self.module.functions.push(code.finish());
        self.dynamic_prints.push((args, id));
        Ok(id)
    }

    /// The constant arrays of bytes.
    fn strings(&mut self) -> Result<Vec<VarId>> {
        let binary = self.binary;
        let is_string = |inst: &Inst| {
            let is_constant = inst.word(0) == Ok(StorageClass::UniformConstant as u32)
                || binary
                    .decoration(inst.result, Decoration::Constant)
                    .is_some();
            inst.op == Op::Variable
                && inst.operands.len() == 2
                && is_constant
                && (self.stored_type(*inst))
                    .is_ok_and(|ty| ty.elements().is_some_and(|it| it.1 == 1))
        };
        let strings: Vec<Id> = binary
            .globals()
            .filter(is_string)
            .map(|it| it.result)
            .collect();
        self.spend(binary.globals().count() / 16)?;
        strings
            .into_iter()
            .map(|id| self.static_variable(id))
            .collect()
    }
}
