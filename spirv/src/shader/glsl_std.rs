//! The instructions of `GLSL.std.450`, as calls of built-in functions.

use clstep_ir::{Access, Scalar, Ty, Values};

use crate::error::{malformed, unsupported};
use crate::names::{Decoration, GlslStd450Op};
use crate::translate::{Body, Sign, Val, numbers};
use crate::{Extended, Id, Inst, Kind, Result};

fn function_of(op: GlslStd450Op) -> Option<&'static str> {
    use GlslStd450Op::*;
    Some(match op {
        // A device chooses how a half is rounded, and most round it to even.
        Round | RoundEven => "rint",
        Trunc => "trunc",
        FAbs => "fabs",
        SAbs => "abs",
        FSign => "sign",
        SSign => "isign",
        Floor => "floor",
        Ceil => "ceil",
        Fract => "fract",
        Radians => "radians",
        Degrees => "degrees",
        Sin => "sin",
        Cos => "cos",
        Tan => "tan",
        Asin => "asin",
        Acos => "acos",
        Atan => "atan",
        Sinh => "sinh",
        Cosh => "cosh",
        Tanh => "tanh",
        Asinh => "asinh",
        Acosh => "acosh",
        Atanh => "atanh",
        Atan2 => "atan2",
        Pow => "pow",
        Exp => "exp",
        Log => "log",
        Exp2 => "exp2",
        Log2 => "log2",
        Sqrt => "sqrt",
        InverseSqrt => "rsqrt",
        Determinant => "determinant",
        MatrixInverse => "inverse",
        Modf | ModfStruct => "modf",
        FMin | NMin => "fmin",
        FMax | NMax => "fmax",
        UMin | SMin => "min",
        UMax | SMax => "max",
        FClamp | NClamp | UClamp | SClamp => "clamp",
        FMix => "mix",
        Step => "step",
        SmoothStep => "smoothstep",
        Fma => "mad",
        Frexp | FrexpStruct => "frexp",
        Ldexp => "ldexp",
        PackSnorm4x8 => "packSnorm4x8",
        PackUnorm4x8 => "packUnorm4x8",
        PackSnorm2x16 => "packSnorm2x16",
        PackUnorm2x16 => "packUnorm2x16",
        PackHalf2x16 => "packHalf2x16",
        PackDouble2x32 => "packDouble2x32",
        UnpackSnorm2x16 => "unpackSnorm2x16",
        UnpackUnorm2x16 => "unpackUnorm2x16",
        UnpackHalf2x16 => "unpackHalf2x16",
        UnpackSnorm4x8 => "unpackSnorm4x8",
        UnpackUnorm4x8 => "unpackUnorm4x8",
        UnpackDouble2x32 => "unpackDouble2x32",
        Length => "length",
        Distance => "distance",
        Cross => "cross",
        Normalize => "normalize",
        FaceForward => "faceforward",
        Reflect => "reflect",
        Refract => "refract",
        FindILsb => "findLSB",
        FindSMsb | FindUMsb => "findMSB",
        IMix | InterpolateAtCentroid | InterpolateAtSample | InterpolateAtOffset => return None,
    })
}

pub(super) fn instruction(body: &mut Body, inst: Inst, extended: Extended) -> Result<()> {
    use GlslStd450Op::*;
    let Some(op) = GlslStd450Op::from_u32(extended.number) else {
        unsupported!("instruction {} of GLSL.std.450", extended.number);
    };
    let name = match function_of(op) {
        // `precise` is how GLSL asks for one rounding.
        _ if op == Fma
            && body
                .t
                .binary
                .decoration(inst.result, Decoration::NoContraction)
                .is_some() =>
        {
            "fma"
        }
        Some(name) => name,
        None => unsupported!("{op:?} of GLSL.std.450"),
    };
    let sign = match op {
        SAbs | SSign | SMin | SMax | SClamp | FindSMsb | Ldexp => Sign::Signed,
        _ => Sign::Unsigned,
    };
    let (operands, second) = match (op, extended.operands) {
        (Modf | Frexp, [operands @ .., pointer]) => (operands, Some(*pointer)),
        (_, operands) => (operands, None),
    };
    let mut args = Vec::new();
    for &id in operands {
        let value = body.get(id)?;
        args.push(match (&value.ty.kind, value.ty.lanes()) {
            (Kind::Matrix { column, count, .. }, _)
                if column.child_count() == u64::from(*count) =>
            {
                numbers(column.numbers()?.0.scalar(), &value.parts)
            }
            (_, Some((exponent, _))) if op == Ldexp && exponent.is_int() => {
                numbers(Scalar::Int, &resized(body, &value.parts, &[Ty::I32; 16]))
            }
            _ => body.argument(&value, sign)?,
        });
    }
    let mut lanes = body.call_glsl(name, &args)?;
    if let Some(pointer) = second {
        let parts: Values = lanes.drain(lanes.len() / 2..).collect();
        store(body, pointer, &parts)?;
    }
    let lanes = resized(body, &lanes, &body.result_type(inst)?.parts());
    body.finish(inst, lanes)
}

/// An exponent, and the number of a bit, may have any width.
fn resized(body: &mut Body, lanes: &[clstep_ir::Value], types: &[Ty]) -> Values {
    let resize = |(index, &lane)| match types.get(index) {
        Some::<&Ty>(&to) if to.is_int() && body.code.ty(lane).is_int() => {
            body.code.resize(lane, to, true)
        }
        _ => lane,
    };
    lanes.iter().enumerate().map(resize).collect()
}

fn store(body: &mut Body, pointer: Id, lanes: &[clstep_ir::Value]) -> Result<()> {
    let (pointer, ty) = body.pointer(pointer)?;
    if ty.lanes().is_none() {
        malformed!("its second result is no number");
    }
    let value = Val::new(&ty, resized(body, lanes, &ty.parts()));
    body.store(pointer, &ty, &value, Access::aligned(1))
}
