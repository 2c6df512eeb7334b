//! `debugPrintfEXT`

use clstep_builtins::printf::shader::from_shader;
use clstep_ir::{Op as IrOp, Print, Scalar, Ty, Values};

use crate::error::{malformed, unsupported};
use crate::translate::Body;
use crate::{Id, Kind, Number, Result};

pub(super) fn print(body: &mut Body, operands: &[Id]) -> Result<()> {
    let binary = body.t.binary;
    let Some(format) = operands.first().and_then(|&id| binary.string(id)) else {
        malformed!("its format is no string");
    };
    body.t.spend(format.len())?;
    let mut args: Vec<(Scalar, Values)> = Vec::new();
    for &id in &operands[1..] {
        let value = body.get(id)?;
        args.push(match (&value.ty.kind, value.ty.lanes()) {
            (Kind::Pointer { .. }, _) => (Scalar::ULong, value.parts),
            (_, Some((Number::Bool, _))) => {
                let lanes = value
                    .parts
                    .iter()
                    .map(|&it| body.code.resize(it, Ty::I32, false));
                (Scalar::UInt, lanes.collect())
            }
            (_, Some((number, _))) => (number.scalar(), value.parts),
            _ => unsupported!("a debugPrintfEXT of what is neither a number nor a vector"),
        });
    }
    let types: Vec<_> = args
        .iter()
        .map(|(scalar, lanes)| (*scalar, lanes.len()))
        .collect();
    let (format, printed) = from_shader(format.as_bytes(), &types);
    let values = printed
        .iter()
        .map(|it| body.reinterpret(args[it.argument].1[it.lane], it.scalar.ty()));
    let values: Values = values.collect();
    let args = printed.iter().map(|it| it.arg()).collect();
    let print = body.t.module.prints.push(Print::Format { format, args });
    body.code.value(IrOp::Print(print), &values, Ty::I32);
    Ok(())
}
