//! The rules by which compilers choose the products to fuse into sums.

use std::collections::BTreeMap;

use super::sites::{Product, Role, Site, SiteId, Sites};

/// Sums and multiply-adds that are rounded once, each with the operand that is its product.
pub(super) type Fused = BTreeMap<SiteId, usize>;

/// Whether a compiler would fuse a product.
type Rule = fn(&Product) -> bool;
/// Ranks the product that is this operand of a sum. Of two, the one with the lower rank is fused.
type Rank = fn(usize, &Product) -> (u32, usize);

const RULES: [Rule; 7] = [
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

const RANKS: [Rank; 4] = [
    |side, _| (0, side),
    |side, product| (u32::from(!product.is_in_expression), side),
    |side, product| (product.uses, side),
    |side, _| (0, 1 - side),
];

/// What each known rule would fuse, the commonest first and none twice.
pub(super) fn by_rule(sites: &Sites) -> Vec<Fused> {
    let multiply_adds = sites
        .iter()
        .filter(|(_, site)| matches!(site.role, Role::MultiplyAdd));
    let multiply_adds: Fused = multiply_adds.map(|(id, _)| (*id, 0)).collect();
    let mut all = Vec::new();
    let mut add = |fused: Fused| {
        if !fused.is_empty() && !all.contains(&fused) {
            all.push(fused);
        }
    };
    for takes_quotients in [false, true] {
        for rank in RANKS {
            for rule in RULES {
                let fuses = |it: &Product| rule(it) && (takes_quotients || it.divisor.is_none());
                let sums = fused_sums(sites, fuses, rank);
                add(sums
                    .clone()
                    .into_iter()
                    .chain(multiply_adds.clone())
                    .collect());
                add(sums);
            }
        }
    }
    add(multiply_adds);
    all
}

fn fused_sums(sites: &Sites, fuses: impl Fn(&Product) -> bool, rank: Rank) -> Fused {
    let chosen = sites.iter().filter_map(|(id, site)| {
        let Role::Sum(products) = &site.role else {
            return None;
        };
        let sides = (0..2).filter_map(|side| Some((side, products[side].as_ref()?)));
        let (side, _) = sides
            .filter(|(_, product)| fuses(product))
            .min_by_key(|&(side, product)| (product.divisor.is_some(), rank(side, product)))?;
        Some((*id, side))
    });
    chosen.collect()
}

/// `fused`, with these sites fused on the given side wherever they can be, or else not fused.
pub(super) fn with_side(fused: &Fused, sites: &[(&SiteId, &Site)], side: Option<usize>) -> Fused {
    let mut changed = fused.clone();
    for &(id, site) in sites {
        match (&site.role, side) {
            (_, None) => changed.remove(id),
            (Role::MultiplyAdd, Some(0)) => changed.insert(*id, 0),
            (Role::Sum(products), Some(side)) if products[side].is_some() => {
                changed.insert(*id, side)
            }
            _ => None,
        };
    }
    changed
}
