//! The rules by which compilers choose the products to fuse.

use std::collections::BTreeMap;

use super::sites::{Product, Role, SiteId};

type Fused = BTreeMap<SiteId, usize>;
/// Ranks the product on one side of a sum.
type Rank = fn(usize, &Product) -> (u32, usize);

/// What each known rule would fuse, the commonest first and none twice.
pub(super) fn by_rule(sites: &BTreeMap<SiteId, Role>) -> Vec<Fused> {
    let reaches: [fn(&Product) -> bool; 7] = [
        // Clang, and so most CPU drivers.
        |product| product.is_in_expression,
        // LLVM's code generators for GPUs.
        |product| product.is_in_block || product.is_in_expression,
        |product| product.is_in_block && product.feeds_only_sums || product.is_in_expression,
        |product| product.feeds_only_sums,
        |product| product.is_in_block && product.uses == 1 || product.is_in_expression,
        |product| product.uses == 1,
        |_| true,
    ];
    // Where both operands are products, the one with the lower rank is taken.
    let ranks: [Rank; 4] = [
        |side, _| (0, side),
        |side, product| (u32::from(!product.is_in_expression), side),
        |side, product| (product.uses, side),
        |side, _| (0, 1 - side),
    ];
    let mads = sites
        .iter()
        .filter(|(_, role)| matches!(role, Role::Mad))
        .map(|(site, _)| (*site, 0));
    let mut all: Vec<Fused> = Vec::new();
    for takes_quotients in [false, true] {
        for (rank, reach) in ranks
            .iter()
            .flat_map(|rank| reaches.iter().map(move |reach| (rank, reach)))
        {
            let sums = sites.iter().filter_map(|(site, role)| {
                let Role::Sum(products) = role else {
                    return None;
                };
                let sides = products
                    .iter()
                    .enumerate()
                    .filter_map(|(side, product)| Some((side, product.as_ref()?)));
                let sides = sides.filter(|(_, product)| {
                    reach(product) && (takes_quotients || product.divisor.is_none())
                });
                Some((
                    *site,
                    sides
                        .min_by_key(|(side, product)| {
                            (product.divisor.is_some(), rank(*side, product))
                        })?
                        .0,
                ))
            });
            let sums: Fused = sums.collect();
            all.extend([sums.clone().into_iter().chain(mads.clone()).collect(), sums]);
        }
    }
    all.push(mads.collect());
    let is_new = |at: &usize| !all[*at].is_empty() && !all[..*at].contains(&all[*at]);
    (0..all.len())
        .filter(is_new)
        .map(|at| all[at].clone())
        .collect()
}

/// The same, with these sites fused on one side wherever they can be, or with none of them fused.
pub(super) fn with_choice(
    fused: &Fused,
    sites: &[(&SiteId, &Role)],
    choice: Option<usize>,
) -> Fused {
    let mut changed = fused.clone();
    for &(site, role) in sites {
        match (role, choice) {
            (_, None) => _ = changed.remove(site),
            (Role::Mad, Some(0)) => _ = changed.insert(*site, 0),
            (Role::Sum(products), Some(side)) if products[side].is_some() => {
                _ = changed.insert(*site, side)
            }
            _ => {}
        }
    }
    changed
}
