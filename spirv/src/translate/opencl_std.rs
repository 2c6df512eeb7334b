//! `OpenCL.std`, whose instructions are OpenCL C's functions under much the same names.

use clstep_builtins::{ArgType, Pointee};
use clstep_ir::{Scalar, Space, Ty, Values};

use super::built_ins::numbers;
use super::conversions::ROUNDINGS;
use super::{Body, Sign, Val};
use crate::error::{malformed, unsupported};
use crate::names::OpenclStd100Op;
use crate::{Extended, Inst, Result};

impl Body<'_, '_> {
    pub(super) fn opencl_std(&mut self, inst: Inst, extended: Extended) -> Result<()> {
        let Some(op) = OpenclStd100Op::from_u32(extended.number) else {
            unsupported!("instruction {} of OpenCL.std", extended.number);
        };
        let (name, operands) = (format!("{op:?}"), extended.operands);
        let parts = match op {
            OpenclStd100Op::printf => self.printf(operands)?,
            OpenclStd100Op::prefetch => Values::new(),
            _ if name.starts_with("vload") || name.starts_with("vstore") => {
                self.vector_access(inst, &name, operands)?
            }
            _ => {
                let args = operands.iter().map(|&id| self.get(id));
                let args = args.collect::<Result<Vec<_>>>()?;
                self.function_call(inst, &name, &args)?
            }
        };
        self.finish(inst, parts)
    }

    fn function_call(&mut self, inst: Inst, name: &str, args: &[Val]) -> Result<Values> {
        let (name, sign) = match name {
            "fclamp" => ("clamp", Sign::Signed),
            "fmax_common" => ("max", Sign::Signed),
            "fmin_common" => ("min", Sign::Signed),
            "nan" | "shuffle" | "shuffle2" => (name, Sign::Unsigned),
            _ if let Some(name) = name.strip_prefix("u_") => (name, Sign::Unsigned),
            _ => (name.strip_prefix("s_").unwrap_or(name), Sign::Signed),
        };
        let mut typed = Vec::new();
        for (index, arg) in args.iter().enumerate() {
            let is_low_half = name == "upsample" && index == 1;
            let sign = if is_low_half { Sign::Unsigned } else { sign };
            typed.push(self.argument(arg, sign)?);
        }
        let result = self.result_type(inst)?.numbers()?.0;
        match (name, &mut typed[..]) {
            // The code of a NaN has 32 bits, whatever the size of the float.
            ("nan", [code]) if result.is_float() => {
                let to = result.ty().as_int();
                let lanes: Values = code
                    .1
                    .iter()
                    .map(|&it| self.code.resize(it, to, false))
                    .collect();
                let scalar = crate::Number::Int {
                    bits: result.bits(),
                    is_signed: false,
                }
                .scalar();
                *code = numbers(scalar, &lanes);
            }
            // A pointer to the second result may have been cast.
            (_, [first, .., (ArgType::Pointer { pointee, .. }, _)])
                if let ArgType::Number { scalar, lanes } = first.0 =>
            {
                let is_integer = matches!(name, "frexp" | "lgamma_r" | "remquo");
                let scalar = if is_integer { Scalar::Int } else { scalar };
                *pointee = Pointee::Number { scalar, lanes };
            }
            _ => {}
        }
        self.call_builtin(name, &typed)
    }

    /// The names end in `n` for a vector, and in `_r` if the last operand is a rounding.
    fn vector_access(&mut self, inst: Inst, name: &str, operands: &[u32]) -> Result<Values> {
        let is_store = name.starts_with("vstore");
        let Some((&[offset, pointer], rest)) = operands
            .get(usize::from(is_store)..)
            .and_then(|it| it.split_first_chunk())
        else {
            malformed!("it has too few operands");
        };
        let (name, rounding) = match (name.strip_suffix("_r"), rest.first()) {
            (Some(name), Some(&mode)) if mode < 4 => (name, ROUNDINGS[mode as usize]),
            (Some(_), _) => malformed!("it has no rounding"),
            (None, _) => (name, ""),
        };
        let data = is_store.then(|| self.get(operands[0])).transpose()?;
        let ty = data
            .as_ref()
            .map_or(self.result_type(inst), |it| Ok(&it.ty))?;
        let (number, count) = ty.numbers()?;
        let scalar = if name.contains("half") {
            Scalar::Half
        } else {
            Sign::Signed.of(number)
        };
        let count = if count > 1 {
            count.to_string()
        } else {
            String::new()
        };
        let name = format!("{}{count}{rounding}", name.trim_end_matches('n'));
        let mut args = Vec::from_iter(
            data.map(|it| self.argument(&it, Sign::Signed))
                .transpose()?,
        );
        args.push(numbers(
            Scalar::ULong,
            &[self.integer(offset, Ty::I64, false)?],
        ));
        let ty = ArgType::Pointer {
            pointee: Pointee::Number { scalar, lanes: 1 },
            space: Space::Generic,
            is_const: false,
        };
        args.push((ty, [self.pointer(pointer)?.0][..].into()));
        self.call_builtin(&name, &args)
    }
}
