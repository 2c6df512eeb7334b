//! A guess at what a device's compiler made of a kernel, and the rewriting that follows it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use clstep_ir::{
    Binary, Builder, Cast, Compare, FuncId, Function, Inst, Module, Op, Span, Ty, Unary, Value,
};

use super::oracle::Oracle;
use super::sites::{Role, SiteId, sites};
use super::spread::Noise;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Model {
    /// Sums and `mad`s that are rounded once, each with the operand that is its product.
    pub fused: BTreeMap<SiteId, usize>,
    /// Operations that take and give zero for a denormal.
    pub flushed: BTreeSet<SiteId>,
    pub flushes_doubles: bool,
    /// Operations that give the device's own results.
    pub asked: BTreeSet<SiteId>,
}

/// A model with what it needs to run.
pub(super) struct Rewrite {
    pub model: Model,
    pub oracle: Arc<Oracle>,
    pub noise: Option<Noise>,
}

impl Rewrite {
    pub fn apply(&self, module: &Module, id: FuncId, function: &mut Function) {
        let found = sites(module, id, function);
        let found: HashMap<_, _> = found
            .iter()
            .map(|site| ((site.block, site.position), site))
            .collect();
        let mut builder = Builder::new(std::mem::replace(
            function,
            Function::new("", Span::default(), &[], &[]),
        ));
        for block in builder.function.blocks.keys() {
            builder.block = block;
            let insts = std::mem::take(&mut builder.function.blocks[block].insts);
            for (position, inst) in insts.into_iter().enumerate() {
                match found.get(&(block, position)) {
                    Some(site) => self.emit(&mut builder, site.id, &site.role, inst),
                    None => builder.function.blocks[block].insts.push(inst),
                }
            }
        }
        *function = builder.function;
    }

    fn emit(&self, builder: &mut Builder, site: SiteId, role: &Role, mut inst: Inst) {
        (builder.span, builder.inlined) = (inst.span, inst.inlined);
        if let Some(&side) = self.model.fused.get(&site) {
            fuse(builder, &mut inst, role, side);
        }
        let flush = |builder: &mut Builder, value| match builder.ty(value) {
            _ if !self.model.flushed.contains(&site) => value,
            Ty::F32 => flush(builder, value),
            Ty::F64 if self.model.flushes_doubles => flush(builder, value),
            _ => value,
        };
        let given = inst.args.clone();
        inst.args
            .iter_mut()
            .for_each(|arg| *arg = flush(builder, *arg));

        let types: Vec<Ty> = inst
            .results
            .iter()
            .map(|&result| builder.ty(result))
            .collect();
        let computed = builder.inst(inst.op, &inst.args, &types);
        for (at, (&computed, &result)) in computed.iter().zip(&inst.results).enumerate() {
            let mut value = flush(builder, computed);
            if let (Role::Inexact(question), true) = (role, self.model.asked.contains(&site)) {
                value = self.oracle.emit(builder, question, &given, value);
            }
            if let Some(noise) = &self.noise {
                value = noise.emit(builder, site, at, value);
            }
            // Later instructions know the result by its old name.
            let insts = builder.function.blocks[builder.block]
                .insts
                .iter_mut()
                .rev();
            let mut results = insts.flat_map(|inst| &mut inst.results);
            *results
                .find(|defined| **defined == value)
                .expect("it was just defined") = result;
        }
    }
}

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
