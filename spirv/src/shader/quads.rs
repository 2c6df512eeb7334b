//! Operations on quads, which in a compute shader are runs of four invocations of a subgroup.

use clstep_ir::{Binary, Combine, Pattern, Team, Ty, Value, Values};

use crate::error::malformed;
use crate::names::Op;
use crate::translate::Body;
use crate::{Id, Inst, Result, scalar};

const QUAD: u64 = 4;

pub(super) fn instruction(body: &mut Body, inst: Inst) -> Result<()> {
    if let Op::GroupNonUniformQuadAllKHR | Op::GroupNonUniformQuadAnyKHR = inst.op {
        let is_all = inst.op == Op::GroupNonUniformQuadAllKHR;
        let combine = if is_all { Combine::And } else { Combine::Or };
        let size = body.code.constant(Ty::I64, QUAD);
        return each_lane(
            body,
            inst,
            inst.word(0)?,
            (Pattern::ClusteredReduce, combine),
            size,
        );
    }
    let [_, value, which] = inst.words()?;
    let own = body.call_builtin("get_sub_group_local_id", &[])?[0];
    let own = body.code.resize(own, Ty::I64, false);
    let source = if inst.op == Op::GroupNonUniformQuadBroadcast {
        let (first, index) = (
            scalar::with(&mut body.code, Binary::And, own, !(QUAD - 1)),
            body.integer(which, Ty::I64, false)?,
        );
        let is_inside = scalar::is(&mut body.code, index, clstep_ir::Compare::ULt, QUAD);
        let (member, nobody) = (
            body.code.binary(Binary::Or, first, index),
            body.code.int(Ty::I64, -1),
        );
        body.code.select(is_inside, member, nobody)
    } else {
        // The directions are horizontal, vertical and diagonal.
        let direction @ 0..=2 = body.t.declarations.require_integer(which)? else {
            malformed!("it has no such direction");
        };
        scalar::with(&mut body.code, Binary::Xor, own, direction + 1)
    };
    each_lane(body, inst, value, (Pattern::Shuffle, Combine::Add), source)
}

fn each_lane(
    body: &mut Body,
    inst: Inst,
    value: Id,
    (pattern, combine): (Pattern, Combine),
    argument: Value,
) -> Result<()> {
    let value = body.get(value)?;
    let lanes = value
        .lanes()?
        .map(|lane| body.collective((Team::Active, pattern, combine), lane, argument));
    let lanes = lanes.collect::<Result<Values>>()?;
    body.finish(inst, lanes)
}
