//! The freedoms of a kernel that a search has not reproduced, and how far each may move a result.

use clstep_builtins::image::Filter;
use clstep_ir::{Freedom, Texel};
use clstep_launch::{Arg, Snapshot};

use super::noise::{Amount, Amounts};
use super::reproduce::Reproduction;
use super::sites::{Role, Site, Sites};
use super::vulkan;
use crate::experiment::Case;
use crate::explain::cause::CauseKind;

/// Up to this many products, the search for the fused ones is taken as complete.
pub(super) const SEARCHABLE_PRODUCTS: usize = 12;
/// How far a relaxed build may move a function beyond the device's own result, as by `x * (1 / y)`.
const REWRITTEN_ULP: f64 = 4.0;
const REORDERED_ULP: u32 = 2;
/// Vulkan's devices weigh the texels of a linear filter with 8 bits, and may round its result to as few.
const FILTER_ERROR: f32 = 1.0 / 128.0;

/// One freedom that is not reproduced, and how far it may move each of its sites.
pub(super) struct Allowance {
    pub kind: CauseKind,
    /// How a message names it.
    pub subject: String,
    pub amounts: Amounts,
}

pub(super) fn count_products(sites: &Sites) -> usize {
    let is_product = |site: &&Site| matches!(site.role, Role::Product | Role::MultiplyAdd);
    sites.values().filter(is_product).count()
}

pub(super) fn allowances(case: &Case, found: &Reproduction) -> Vec<Allowance> {
    let mut allowances: Vec<Allowance> = Vec::new();
    let products = count_products(&found.sites);
    let fuses_beyond_search = !found.model.fused.is_empty() && products > SEARCHABLE_PRODUCTS;
    let (filter_error, in_ulp) = (filter_error(case.snapshot), |ulp| Amount {
        ulp,
        ..Amount::default()
    });

    for (&id, site) in found.sites.iter() {
        let mut allow = |kind, subject: String, amount| {
            let known = allowances.iter().position(|it| it.subject == subject);
            let allowance = match known {
                Some(at) => &mut allowances[at],
                None => allowances.push_mut(Allowance {
                    kind,
                    subject,
                    amounts: Amounts::new(),
                }),
            };
            allowance.amounts.insert(id, amount);
        };
        let is_relaxed = site.is_relaxed;
        let is_arithmetic = matches!(site.role, Role::Sum(_) | Role::Product | Role::MultiplyAdd);
        match (
            site.built_in.map(|it| &case.module().freedoms[it]),
            &site.role,
        ) {
            (_, Role::Math { call, .. })
                if site.is_in_shader && vulkan::FUNCTIONS.contains(&&*call.name) =>
            {
                let subject = format!("the error that Vulkan allows {}", call.name);
                let is_reproduced = found.model.asked.contains(&id);
                let ulp = if is_reproduced {
                    REWRITTEN_ULP as u32
                } else {
                    Amount::BY_OPERANDS
                };
                allow(CauseKind::Precision, subject, in_ulp(ulp));
            }
            (Some(Freedom::Formula { name, ulp }), _) => {
                let subject = format!("the error that {name} is allowed");
                allow(CauseKind::Precision, subject, in_ulp(*ulp));
            }
            (
                Some(Freedom::ImageRead {
                    name,
                    ulp,
                    linear_ulp,
                }),
                role,
            ) => {
                let subject = format!("the error that {name} is allowed");
                allow(CauseKind::Precision, subject, in_ulp(*ulp));
                let amount = match (role, *linear_ulp, filter_error) {
                    (Role::FilteredRead { .. }, Some(linear_ulp), _) => Amount {
                        linear_ulp,
                        ..Amount::default()
                    },
                    (_, Some(_), Some(absolute)) => Amount {
                        absolute,
                        ..Amount::default()
                    },
                    _ => continue,
                };
                let subject = format!("the precision of {name}'s linear filter");
                allow(CauseKind::Precision, subject, amount);
            }
            (_, Role::Math { call, bound, .. }) if !found.can_ask || is_relaxed => {
                let bound = if found.can_ask { REWRITTEN_ULP } else { *bound };
                // Half an ulp is correct rounding, which leaves no choice.
                if bound > 0.5 {
                    let subject = format!("the {bound} ulp that {} is allowed", call.name);
                    allow(CauseKind::Precision, subject, in_ulp(bound.ceil() as u32));
                }
            }
            (_, role) if site.is_in_shader && (is_arithmetic || matches!(role, Role::Terms)) => {
                let subject = "the fusing and reordering that Vulkan allows";
                allow(
                    CauseKind::Contraction,
                    subject.into(),
                    in_ulp(REORDERED_ULP),
                );
            }
            _ if is_arithmetic && is_relaxed => {
                let subject = "the reordering that the build options allow";
                allow(CauseKind::Precision, subject.into(), in_ulp(REORDERED_ULP));
            }
            _ if is_arithmetic && fuses_beyond_search => {
                let subject = "rounding sums and products otherwise";
                allow(CauseKind::Contraction, subject.into(), in_ulp(1));
            }
            _ => {}
        }
    }
    allowances
}

/// How far a linear filter may be off in a dispatch, if that has one. It goes by the largest texels.
fn filter_error(snapshot: &Snapshot) -> Option<f32> {
    const SAMPLE: usize = 1 << 16;
    let filters = snapshot.args.iter().filter_map(|arg| match arg {
        Arg::VulkanSampler(it) => Some([it.mag_filter, it.min_filter, it.mipmap]),
        _ => None,
    });
    filters.flatten().find(|&it| it == Filter::Linear)?;
    let largest = snapshot.args.iter().filter_map(|arg| {
        let (Arg::Image { image, .. }, Some((memory, window))) = (arg, arg.window()) else {
            return None;
        };
        let texels =
            snapshot.memories[memory].bytes[window].chunks_exact(image.format.pixel_size());
        let (step, lanes) = (
            texels.len() / SAMPLE + 1,
            Vec::from_iter(image.format.lanes()),
        );
        let colors = texels.step_by(step).map(|texel| image.format.decode(texel));
        let values = colors.flat_map(|color| {
            lanes
                .iter()
                .map(move |&lane| f32::from_bits(color[lane]).abs())
        });
        let values = values.filter(|it| it.is_finite() && image.format.texel() == Texel::Float);
        values.reduce(f32::max)
    });
    Some(FILTER_ERROR * largest.reduce(f32::max)?)
}
