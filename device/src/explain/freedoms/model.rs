//! A guess at what a device's compiler made of a kernel, and the rewriting that follows it.

use std::collections::BTreeSet;
use std::sync::Arc;

use clstep_ir::{
    Binary, Builder, Cast, Compare, FuncId, Function, Inst, Module, Op, Ty, Unary, Value,
};

use super::device_math::DeviceMath;
use super::fusing::Fused;
use super::noise::Dial;
use super::sites::{self, Role, Site, SiteId};
use crate::experiment::{Case, Trial, with_builder};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Model {
    pub fused: Fused,
    /// Operations that take and give zero for a denormal.
    pub flushed: BTreeSet<SiteId>,
    pub flushes_doubles: bool,
    /// Operations that give the device's own results.
    pub asked: BTreeSet<SiteId>,
}

impl Model {
    /// The experiment that runs the launch as this model has it.
    pub fn trial(&self, case: &Case, device_math: &Arc<DeviceMath>, noise: &Arc<Dial>) -> Trial {
        let rewrite = Rewrite {
            model: self.clone(),
            device_math: device_math.clone(),
            noise: noise.clone(),
        };
        case.trial_with_rewrite(move |module, id, function| rewrite.apply(module, id, function))
    }
}

struct Rewrite {
    model: Model,
    device_math: Arc<DeviceMath>,
    noise: Arc<Dial>,
}

impl Rewrite {
    fn apply(&self, module: &Module, id: FuncId, function: &mut Function) {
        let sites = sites::of_function(module, id, function);
        with_builder(function, |builder| {
            for block in builder.function.blocks.keys() {
                builder.block = block;
                let insts = std::mem::take(&mut builder.function.blocks[block].insts);
                for (position, inst) in insts.into_iter().enumerate() {
                    match sites.get(&(block, position)) {
                        Some((id, site)) => self.emit(builder, *id, site, inst),
                        None => builder.function.blocks[block].insts.push(inst),
                    }
                }
            }
        });
    }

    fn emit(&self, builder: &mut Builder, id: SiteId, site: &Site, mut inst: Inst) {
        (builder.span, builder.inlined) = (inst.span, inst.inlined);
        if let Some(&side) = self.model.fused.get(&id) {
            fuse(builder, &mut inst, &site.role, side);
        }
        let flush = |builder: &mut Builder, value| match builder.ty(value) {
            _ if !self.model.flushed.contains(&id) => value,
            Ty::F32 => flush(builder, value),
            Ty::F64 if self.model.flushes_doubles => flush(builder, value),
            _ => value,
        };
        let mut args: Vec<Value> = inst.args.iter().map(|&arg| flush(builder, arg)).collect();
        if site.is_in_shader && matches!(site.role, Role::Terms | Role::MultiplyAdd) {
            // Its terms may cancel, so their errors do not show in its result.
            args[0] = self.noise.emit(builder, (id, site), &[], 1, args[0]);
        }
        let operands = match &site.role {
            Role::Math {
                radicand: Some(radicand),
                ..
            } => std::slice::from_ref(radicand),
            _ => &inst.args[..],
        };
        let types: Vec<Ty> = inst.results.iter().map(|&it| builder.ty(it)).collect();
        let computed = builder.inst(inst.op.clone(), &args, &types);
        for (lane, (&computed, &result)) in computed.iter().zip(&inst.results).enumerate() {
            let mut value = flush(builder, computed);
            if let Role::Math { call, .. } = &site.role
                && self.model.asked.contains(&id)
            {
                value = self.device_math.emit(builder, call, operands, value);
            }
            value = self.noise.emit(builder, (id, site), operands, lane, value);
            // Later instructions know the result by its old name.
            let insts = builder.function.blocks[builder.block].insts.iter_mut();
            let mut results = insts.rev().flat_map(|inst| &mut inst.results);
            let defined = results.find(|defined| **defined == value);
            *defined.expect("it was just defined") = result;
        }
    }
}

/// Turns a sum or a multiply-add into an `Fma`. `side` is the sum's operand that is a product.
fn fuse(builder: &mut Builder, inst: &mut Inst, role: &Role, side: usize) {
    if let Role::Sum(products) = role {
        let Some(product) = &products[side] else {
            return;
        };
        let ([mut left, mut right], mut addend) = (product.factors, inst.args[1 - side]);
        if let Some(bits) = product.divisor {
            right = match builder.ty(right) {
                Ty::F32 => builder.float(Ty::F32, f32::from_bits(bits as u32).recip().into()),
                ty => builder.float(ty, f64::from_bits(bits).recip()),
            };
        }
        let subtracts = inst.op == Op::Binary(Binary::FSub);
        if product.is_negated != (subtracts && side == 1) {
            left = builder.unary(Unary::FNeg, left);
        }
        if subtracts && side == 0 {
            addend = builder.unary(Unary::FNeg, addend);
        }
        inst.args = [left, right, addend].into_iter().collect();
    }
    inst.op = Op::Fma;
}

/// A zero of the same sign in place of a denormal.
fn flush(builder: &mut Builder, value: Value) -> Value {
    let ty = builder.ty(value);
    let least = builder.float(
        ty,
        if ty == Ty::F32 {
            f32::MIN_POSITIVE.into()
        } else {
            f64::MIN_POSITIVE
        },
    );
    let magnitude = builder.unary(Unary::FAbs, value);
    let is_denormal = builder.compare(Compare::FLt, magnitude, least);
    let (bits, sign) = (
        builder.cast(Cast::Bits, value, ty.as_int()),
        builder.constant(ty.as_int(), 1 << (ty.bits() - 1)),
    );
    let zero = builder.binary(Binary::And, bits, sign);
    let zero = builder.cast(Cast::Bits, zero, ty);
    builder.select(is_denormal, zero, value)
}
