//! Perturbs the results of chosen operations by a number of ulp each.

use std::collections::BTreeMap;

use clstep_builtins::image::Filter;
use clstep_ir::{Binary, Builder, Compare, Native, Op, Scalar, Ty, Value};
use clstep_launch::mix;
use clstep_launch::number::to_float;

use super::sites::{Role, Site, SiteId};

/// The default changes nothing.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Noise {
    pub amounts: Amounts,
    /// One of the directions below, or else the seed of a random direction for each value.
    pub seed: u64,
}

pub(super) const AWAY_FROM_ZERO: u64 = 0;
pub(super) const TOWARDS_ZERO: u64 = 1;
/// With [`APART`], this is the worst case of a sum or a difference of two results. Random directions
/// would miss that in some of a large buffer's numbers.
const UPWARDS: u64 = 2;
/// A first operand moves up, and any other down.
const APART: u64 = 3;
pub(super) const FIRST_RANDOM_SEED: u64 = 4;

pub(super) type Amounts = BTreeMap<SiteId, Amount>;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Amount {
    pub ulp: u32,
    /// Takes the place of `ulp` in a read of an image whose sampler filters.
    pub linear_ulp: u32,
}

impl Noise {
    /// The perturbed value of one lane of a site's result.
    pub fn emit(
        &self,
        builder: &mut Builder,
        id: SiteId,
        site: &Site,
        lane: usize,
        value: Value,
    ) -> Value {
        let ty = builder.ty(value);
        // An `I16` holds a half.
        let Some(amount) = self
            .amounts
            .get(&id)
            .filter(|_| ty.is_float() || ty == Ty::I16)
        else {
            return value;
        };
        let pack = |builder: &mut Builder, ulp: u32| {
            builder.constant(Ty::I64, u64::from(ulp) << 8 | u64::from(ty.size()))
        };
        let mut step = pack(builder, amount.ulp);
        if let Role::FilteredRead { sampler } = site.role {
            let linear = builder.constant(Ty::I32, Filter::Linear as u64);
            let filter = builder.binary(Binary::And, sampler, linear);
            let is_linear = builder.compare(Compare::Eq, filter, linear);
            let linear_step = pack(builder, amount.linear_ulp);
            step = builder.select(is_linear, linear_step, step);
        }
        // Equal operands of one operation must not always move alike, or their errors would cancel.
        // The site's place in the text has no part in the seed, so a comment cannot change a
        // verdict.
        let seed = match self.seed {
            APART if site.operand_index == 0 => UPWARDS,
            AWAY_FROM_ZERO | TOWARDS_ZERO | UPWARDS | APART => self.seed,
            _ => mix(self.seed << 16 | (lane as u64) << 8 | site.operand_index as u64)
                .max(FIRST_RANDOM_SEED),
        };
        let seed = builder.constant(Ty::I64, seed);
        builder.value(Op::Native(&PERTURB), &[value, step, seed], ty)
    }
}

static PERTURB: Native = Native {
    name: "compare.perturb",
    call: perturb,
};

/// The low byte of `step` is the size of the float, and the rest is the number of ulp.
extern "C" fn perturb(bits: u64, step: u64, seed: u64) -> u64 {
    let scalar = match step & 0xff {
        2 => Scalar::Half,
        4 => Scalar::Float,
        _ => Scalar::Double,
    };
    let is_away = match seed {
        AWAY_FROM_ZERO => true,
        TOWARDS_ZERO => false,
        UPWARDS => to_float(scalar, bits) > 0.0,
        APART => to_float(scalar, bits) < 0.0,
        _ => mix(bits ^ seed) & 1 == 0,
    };
    let moved = match is_away {
        true => bits.wrapping_add(step >> 8),
        false => bits.wrapping_sub(step >> 8),
    };
    let moved = moved & scalar.ty().mask();
    let [before, after] = [bits, moved].map(|bits| to_float(scalar, bits));
    let is_ordinary = before != 0.0 && before.is_finite() && after.is_finite();
    let keeps_sign = before.is_sign_negative() == after.is_sign_negative();
    if is_ordinary && keeps_sign {
        moved
    } else {
        bits
    }
}
