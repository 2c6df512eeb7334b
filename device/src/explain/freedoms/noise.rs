//! Perturbs the results of chosen operations, each by the error that it is allowed.
//!
//! The code asks a [`Dial`] as it runs, so one compilation serves every amount and direction.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use clstep_builtins::image::Filter;
use clstep_ir::{Binary, Builder, Compare, Native, Op, Scalar, Ty, Value};
use clstep_launch::mix;
use clstep_launch::number::{from_float, to_float};

use super::sites::{Role, Site, SiteId, Sites};
use super::vulkan;

pub(super) const AWAY_FROM_ZERO: u64 = 0;
pub(super) const TOWARDS_ZERO: u64 = 1;
/// With [`APART`], this is the worst case of a sum or a difference of two results. Random directions
/// would miss that in some of a large buffer's numbers.
const UPWARDS: u64 = 2;
/// A first operand moves up, and any other down.
const APART: u64 = 3;
pub(super) const FIRST_RANDOM_SEED: u64 = 4;

/// In a shader's plain arithmetic, whole numbers below this are taken to be exact. They are often
/// indices, which the least step would turn into others.
const EXACT_BELOW: f64 = 65536.0;
const EXACT_HALVES_BELOW: f64 = 256.0;

pub(super) type Amounts = BTreeMap<SiteId, Amount>;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Amount {
    pub ulp: u32,
    /// Takes the place of `ulp` in a read of an image whose sampler filters.
    pub linear_ulp: u32,
    /// Takes the place of both, unless it is 0.
    pub absolute: f32,
}

impl Amount {
    /// As `ulp`: the error that Vulkan allows the site's function for its operands.
    pub const BY_OPERANDS: u32 = u32::MAX;
}

/// The settings of the sites that a compilation can perturb.
pub(super) struct Dial {
    knobs: BTreeMap<SiteId, Box<Knob>>,
}

/// Compiled code holds its address.
struct Knob {
    /// `ulp` and `linear_ulp`.
    amounts: [AtomicU32; 2],
    absolute: AtomicU32,
    /// One of the directions above, or else the seed of a random direction for each value.
    seed: AtomicU64,
    operand_index: usize,
    keeps_whole_numbers: bool,
    /// A shader's math function.
    function: Option<(&'static str, Scalar)>,
}

impl Dial {
    pub fn new(amounts: &Amounts, sites: &Sites) -> Dial {
        let knob = |site: &Site| Knob {
            amounts: Default::default(),
            absolute: AtomicU32::new(0),
            seed: AtomicU64::new(0),
            operand_index: site.operand_index,
            keeps_whole_numbers: site.is_in_shader
                && site.built_in.is_none()
                && !matches!(site.role, Role::Math { .. }),
            function: match &site.role {
                Role::Math { call, .. } if site.is_in_shader => {
                    let name = vulkan::FUNCTIONS.into_iter().find(|&it| it == call.name);
                    name.map(|name| (name, call.scalar))
                }
                _ => None,
            },
        };
        let knobs = amounts.keys().map(|id| (*id, knob(&sites[id]).into()));
        Dial {
            knobs: knobs.collect(),
        }
    }

    pub fn has_same_sites(&self, amounts: &Amounts) -> bool {
        self.knobs.keys().eq(amounts.keys())
    }

    /// The sites that have no amount are left alone.
    pub fn set(&self, amounts: &Amounts, seed: u64) {
        for (id, knob) in &self.knobs {
            let amount = amounts.get(id).copied().unwrap_or_default();
            knob.amounts[0].store(amount.ulp, Relaxed);
            knob.amounts[1].store(amount.linear_ulp, Relaxed);
            knob.absolute.store(amount.absolute.to_bits(), Relaxed);
            knob.seed.store(seed, Relaxed);
        }
    }

    /// The perturbed value of one lane of a site's result. `operands` are those of a math function.
    pub fn emit(
        &self,
        builder: &mut Builder,
        (id, site): (SiteId, &Site),
        operands: &[Value],
        lane: usize,
        value: Value,
    ) -> Value {
        let ty = builder.ty(value);
        // An `I16` holds a half.
        let Some(knob) = (self.knobs.get(&id)).filter(|_| ty.is_float() || ty == Ty::I16) else {
            return value;
        };
        let address = builder.constant(Ty::I64, (&raw const **knob) as u64);
        let mut details = builder.constant(Ty::I64, (lane as u64) << 8 | u64::from(ty.size()));
        if let Role::FilteredRead { sampler } = site.role {
            let linear = builder.constant(Ty::I32, Filter::Linear as u64);
            let filter = builder.binary(Binary::And, sampler, linear);
            let is_linear = builder.compare(Compare::Eq, filter, linear);
            let flag = builder.constant(Ty::I64, IS_LINEAR);
            let flagged = builder.binary(Binary::Or, details, flag);
            details = builder.select(is_linear, flagged, details);
        }
        if let (Some(_), &[first, .., last] | &[first @ last]) = (knob.function, operands) {
            let error = builder.value(Op::Native(&BOUND), &[first, last, address], Ty::I64);
            details = builder.binary(Binary::Or, details, error);
        }
        builder.value(Op::Native(&PERTURB), &[value, details, address], ty)
    }
}

/// The details of a value: its size in the low byte, its lane in the next, this flag, and in the high
/// word a float, which is the error that its operands allow.
const IS_LINEAR: u64 = 1 << 16;

static PERTURB: Native = Native::new("compare.perturb", perturb);

static BOUND: Native = Native::new("compare.bound", bound);

fn knob_at<'a>(address: u64) -> &'a Knob {
    // SAFETY: `Dial::emit` made this constant, and the program that holds it keeps the dial.
    unsafe { &*(address as *const Knob) }
}

extern "C" fn bound(first: u64, second: u64, knob: u64) -> u64 {
    let error = knob_at(knob).function.map_or(0.0, |(name, scalar)| {
        vulkan::allowed_error(name, scalar, [first, second].map(|it| to_float(scalar, it)))
    });
    u64::from((error as f32).to_bits()) << 32
}

extern "C" fn perturb(bits: u64, details: u64, knob: u64) -> u64 {
    let knob = knob_at(knob);
    let (scalar, exact_below) = match details & 0xff {
        2 => (Scalar::Half, EXACT_HALVES_BELOW),
        4 => (Scalar::Float, EXACT_BELOW),
        _ => (Scalar::Double, EXACT_BELOW),
    };
    let ulp = knob.amounts[usize::from(details & IS_LINEAR != 0)].load(Relaxed);
    let before = to_float(scalar, bits);
    let absolute = match (knob.absolute.load(Relaxed), ulp) {
        (0, Amount::BY_OPERANDS) => Some((details >> 32) as u32),
        (0, 0) => return bits,
        (0, _) => None,
        (error, _) => Some(error),
    };
    if !before.is_finite()
        || knob.keeps_whole_numbers && before.abs() < exact_below && before.fract() == 0.0
    {
        return bits;
    }
    let is_away = match knob.seed.load(Relaxed) {
        AWAY_FROM_ZERO => true,
        TOWARDS_ZERO => false,
        APART if knob.operand_index > 0 => before < 0.0,
        UPWARDS | APART => before > 0.0,
        // Equal operands of one operation must not always move alike, or their errors would cancel.
        // The site's place in the text has no part in this, so a comment cannot change a verdict.
        seed => mix(bits ^ mix(seed << 16 | details & 0xff00 | knob.operand_index as u64)) & 1 == 0,
    };
    let moved = match (absolute, is_away) {
        (Some(error), _) => {
            let error = f64::from(f32::from_bits(error)).copysign(before);
            from_float(
                scalar,
                if is_away {
                    before + error
                } else {
                    before - error
                },
            )
        }
        (_, true) => bits.wrapping_add(ulp.into()),
        (_, false) => bits.wrapping_sub(ulp.into()),
    };
    let moved = moved & scalar.ty().mask();
    let after = to_float(scalar, moved);
    let keeps_sign = before != 0.0 && before.is_sign_negative() == after.is_sign_negative();
    if after.is_finite() && (keeps_sign || absolute.is_some()) {
        moved
    } else {
        bits
    }
}
