//! Calls of the program's own functions.

use clstep_ir::{Access, Op as IrOp, Ty, Values};

use super::Body;
use super::functions::{is_by_address, types_of};
use crate::error::{malformed, unsupported};
use crate::limits::MAX_CALL_DEPTH;
use crate::{Inst, Result};

impl Body<'_, '_> {
    pub(super) fn call(&mut self, inst: Inst) -> Result<()> {
        let (binary, declarations) = (self.t.binary, self.t.declarations);
        let callee = binary.function(inst.word(0)?)?;
        let shared = self
            .t
            .program
            .symbols
            .functions
            .get(&(self.t.unit, callee.id));
        let (id, passed, depth) = match (self.t.functions.get(&callee.id), shared) {
            (Some(known), _) => (known.id, known.passed.clone(), known.depth),
            _ if self.t.has_own_code(callee) => unsupported!("recursion"),
            (_, Some(&id)) if !callee.has_body => (id, Vec::new(), 1),
            _ => return self.call_import(inst, callee),
        };
        if depth >= MAX_CALL_DEPTH {
            unsupported!("calls that nest more than {MAX_CALL_DEPTH} deep");
        }
        self.depth = self.depth.max(depth);
        let (result, params) = types_of(declarations, binary.definition(callee.id)?)?;
        if params.len() != inst.rest(1).len() {
            malformed!("function %{} takes {} arguments", callee.id, params.len());
        }
        let (is_kernel, mut args) = (self.t.kernel_functions.contains(&callee.id), Values::new());
        for (&arg, param) in inst.rest(1).iter().zip(params) {
            let value = self.get_even_lacking(arg)?;
            let value = self.checked(inst, param, &value.parts)?;
            match is_by_address(param, is_kernel) {
                true if value.parts.is_empty() => args.push(self.code.constant(Ty::Ptr, 0)),
                true => args.push(self.spill(&value)?),
                false => args.extend(value.parts),
            }
        }
        for variable in passed {
            args.push(self.scalar(variable)?);
        }
        self.t.spend(args.len())?;
        let mut results = self.code.inst(IrOp::Call(id), &args, &result.parts());
        if result.is_held_in_memory() {
            // The callee's next call would overwrite it.
            results = self.load(results[0], result, Access::aligned(1))?.parts;
        }
        let value = self.checked(inst, declarations.ty(inst.result_type)?, &results)?;
        self.define(inst.result, value);
        Ok(())
    }
}
