//! What decorations and execution modes add to the code of any instruction.

use clstep_ir::{Binary, Block, Cast, Compare, Freedom, Op as IrOp, Ty, Unary, Value};

use crate::names::{Decoration, Op};
use crate::translate::{Body, Val};
use crate::{Id, Inst, Kind, Number, Result, scalar};

/// A relaxed float may have the 11 bits of a half, of its own 24.
const RELAXED_ULP: u32 = 1 << 13;
/// How many access chains a pointer is followed back through.
const MAX_CHAINS: usize = 16;

/// The instruction's code starts at this index of this block.
pub(crate) fn qualify(body: &mut Body, inst: Inst, (block, start): (Block, usize)) -> Result<()> {
    let has = |decoration| body.t.binary.decoration(inst.result, decoration).is_some();
    let whole = match () {
        () if has(Decoration::RelaxedPrecision) => Some(("RelaxedPrecision", RELAXED_ULP)),
        () if has(Decoration::NoContraction) => Some(("precise", 0)),
        () => None,
    };
    let is_volatile = matches!(inst.op, Op::Load | Op::Store) && is_volatile(body, inst.word(0)?);
    let (function, freedoms) = (&mut body.code.function, &mut body.t.module.freedoms);
    let mut formula = |(name, ulp): (&str, u32)| {
        freedoms.push(Freedom::Formula {
            name: name.into(),
            ulp,
        })
    };
    let mut shared = None;
    for made in &mut function.blocks[block].insts[start..] {
        let gives_float = made
            .results
            .iter()
            .any(|&it| function.values[it].is_float());
        match (&mut made.op, whole) {
            (IrOp::Load(access) | IrOp::Store(access), _) => access.is_volatile |= is_volatile,
            // A device chooses which way it rounds.
            (IrOp::Cast(Cast::FloatToHalf), _) => {
                made.freedom = Some(formula(("rounding to half", 1)))
            }
            (_, Some(whole @ (_, ulp))) if gives_float && (ulp > 0 || made.freedom.is_none()) => {
                made.freedom = Some(*shared.get_or_insert_with(|| formula(whole)));
            }
            _ => {}
        }
    }
    flush_result(body, inst)
}

/// Whether a pointer leads through a variable or a member that is declared `volatile`.
fn is_volatile(body: &Body, mut pointer: Id) -> bool {
    let (binary, declarations) = (body.t.binary, body.t.declarations);
    for _ in 0..MAX_CHAINS {
        let Ok(inst) = binary.definition(pointer) else {
            break;
        };
        let (Op::AccessChain | Op::InBoundsAccessChain, [base, indices @ ..]) =
            (inst.op, inst.operands)
        else {
            break;
        };
        let mut ty = declarations
            .type_of(*base)
            .and_then(|it| declarations.pointee(it))
            .ok();
        for &index in indices {
            let Some(parent) = ty else { break };
            let index = declarations.integer(index).unwrap_or(0);
            if binary
                .member_decoration(parent.id, index as u32, Decoration::Volatile)
                .is_some()
            {
                return true;
            }
            ty = match parent.kind {
                Kind::Struct(_) => parent.child(index).ok().map(|it| it.0.clone()),
                _ => parent.elements().map(|it| it.0.clone()),
            };
        }
        pointer = *base;
    }
    binary.decoration(pointer, Decoration::Volatile).is_some()
}

/// Under `DenormFlushToZero`, arithmetic gives zero in place of a denormal.
fn flush_result(body: &mut Body, inst: Inst) -> Result<()> {
    use Op::*;
    let is_arithmetic = matches!(
        inst.op,
        FConvert
            | FNegate
            | FAdd
            | FSub
            | FMul
            | FDiv
            | FRem
            | FMod
            | Dot
            | ExtInst
            | VectorTimesScalar
            | MatrixTimesScalar
            | VectorTimesMatrix
            | MatrixTimesVector
            | MatrixTimesMatrix
            | OuterProduct
    );
    if !is_arithmetic || body.t.shader.flushed_widths.is_empty() {
        return Ok(());
    }
    let ty = body.result_type(inst)?;
    let lanes = ty.lanes().or_else(|| ty.elements()?.0.lanes());
    if let Some((number @ Number::Float { bits }, _)) = lanes
        && body.t.shader.flushed_widths.contains(&bits)
        && let Ok(value) = body.get(inst.result)
    {
        let lanes: Vec<_> = value
            .parts
            .iter()
            .map(|&it| flushed(body, number, it))
            .collect();
        body.define(inst.result, Val::new(ty, lanes));
    }
    Ok(())
}

fn flushed(body: &mut Body, number: Number, value: Value) -> Value {
    let least = match number.bits() {
        16 => half::f16::MIN_POSITIVE.into(),
        32 => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    };
    let ty: Ty = number.ty();
    let bits = body.reinterpret(value, ty.as_int());
    let sign = scalar::with(&mut body.code, Binary::And, bits, 1 << (ty.bits() - 1));
    let zero = body.reinterpret(sign, ty);
    let code = &mut body.code;
    let wide = scalar::widened(code, (number, value));
    let (magnitude, least) = (
        code.unary(Unary::FAbs, wide),
        code.float(code.ty(wide), least),
    );
    let is_denormal = code.compare(Compare::FLt, magnitude, least);
    code.select(is_denormal, zero, value)
}
