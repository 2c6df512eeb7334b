//! Puts together what the work-items of a warp do at once on a GPU, and prices it.
//!
//! A warp's work-items run an instruction together if they come to it through the
//! same calls, in the same iteration of each loop around it, which their tokens tell.

use std::collections::hash_map::Entry;

use clstep_ir::address::{self, Allocation};
use clstep_ir::{Space, Span};
use clstep_jit::Site;
use clstep_passes::Event;
use rustc_hash::FxHashMap;

use super::Turn;
use super::hook::each_lane;
use crate::counts::{BANKS, Cost, CostKind, Counts, Price, WarpAccess};

/// A warp that has this many instructions waiting for the rest of it has no further ones priced.
const MAX_OPEN: usize = 1 << 18;

#[derive(Default)]
pub(super) struct Warps {
    /// The group and the warp that are running.
    current: (u64, u32),
    /// By warp, instruction and token.
    open: FxHashMap<(u32, Instruction, u64), Arrivals>,
    totals: FxHashMap<Instruction, Total>,
    /// Whether the running warp has met [`MAX_OPEN`].
    is_full: bool,
    spare: Vec<Arrivals>,
    sorted: Vec<u64>,
}

/// The address of its site, and how it is priced.
type Instruction = (usize, CostKind);
/// Work-items, each with an address or a side.
type Arrivals = Vec<(u32, u64)>;

struct Total {
    span: Span,
    size: u64,
    is_write: bool,
    /// A warp's.
    width: u32,
    /// That of the first access.
    allocation: Allocation,
    cost: Cost,
}

impl Turn<'_, '_> {
    pub(super) fn join_warp(&mut self, site: &Site, event: &Event, first_item: u32, lanes: u32) {
        let width = self.setup.launch.warp_width(&self.setup.settings);
        let items = self.group.item_count();
        let current = (self.group.index, first_item / width);
        let warps = &mut self.worker.warps;
        let before = std::mem::replace(&mut warps.current, current);
        if before != current {
            warps.close(|warp| (before.0, warp) != current);
        }
        let (size, is_write) = match *event {
            Event::WarpAccess { size, is_write } => (size, is_write),
            _ => (0, false),
        };
        for lane in each_lane(lanes) {
            let operand = |slot: usize| self.operand(slot, site.operands[slot], lane);
            let (token, item) = (operand(0), first_item + lane);
            let Some((kind, allocation, value)) = (match event {
                Event::WarpBranch => Some((CostKind::Divergence, Allocation::Null, operand(1))),
                _ => self.priced_access(operand(1), operand(2), size),
            }) else {
                continue;
            };
            let instruction = (std::ptr::from_ref(site).addr(), kind);
            if !self.worker.warps.totals.contains_key(&instruction) {
                let span = self.worker.trace(site, self.group.frame_of(item))[0].1;
                let total = Total {
                    span,
                    size,
                    is_write,
                    width,
                    allocation,
                    cost: Cost::default(),
                };
                self.worker.warps.totals.insert(instruction, total);
            }
            let warp = item / width;
            let members = width.min(items - warp * width);
            (self.worker.warps).arrive((warp, instruction, token), (item, value), members);
        }
    }

    /// With an address whose allocations lie far apart.
    fn priced_access(
        &self,
        number: u64,
        offset: u64,
        size: u64,
    ) -> Option<(CostKind, Allocation, u64)> {
        let region = self.worker.compiled.code.layout.region(number);
        let object = self.worker.objects.objects.get(region)?;
        let kind = match object.space? {
            Space::Global => CostKind::Uncoalesced,
            Space::Local => CostKind::BankConflict,
            _ => return None,
        };
        let address = address::base_of(region as u32).wrapping_add(offset);
        (offset.saturating_add(size) <= object.size).then_some((kind, object.allocation, address))
    }
}

impl Warps {
    fn arrive(&mut self, key: (u32, Instruction, u64), arrival: (u32, u64), members: u32) {
        let has_room = self.open.len() < MAX_OPEN;
        let mut entry = match self.open.entry(key) {
            Entry::Occupied(entry) => entry,
            // Had its first work-items found no room, its last would be priced alone.
            Entry::Vacant(_) if !has_room => return self.is_full = true,
            Entry::Vacant(_) if self.is_full => return,
            Entry::Vacant(entry) => entry.insert_entry(self.spare.pop().unwrap_or_default()),
        };
        entry.get_mut().push(arrival);
        if entry.get().len() == members as usize {
            let arrivals = entry.remove();
            self.price(key.1, arrivals);
        }
    }

    /// Prices what some warps have left open, with the work-items that came.
    fn close(&mut self, is_over: impl Fn(u32) -> bool) {
        let over: Vec<_> = self.open.extract_if(|key, _| is_over(key.0)).collect();
        for ((_, instruction, _), arrivals) in over {
            self.price(instruction, arrivals);
        }
        self.is_full = false;
    }

    fn price(&mut self, instruction: Instruction, mut arrivals: Arrivals) {
        arrivals.sort_unstable();
        // Local memory serves a wider warp in parts, of one work-item for each bank.
        let part = match instruction.1 {
            CostKind::BankConflict => BANKS as u32,
            _ => u32::MAX,
        };
        let width = self.totals[&instruction].width;
        for together in arrivals.chunk_by(|a, b| a.0 % width / part == b.0 % width / part) {
            self.price_together(instruction, together);
        }
        arrivals.clear();
        self.spare.push(arrivals);
    }

    fn price_together(&mut self, instruction: Instruction, arrivals: &[(u32, u64)]) {
        let total = self.totals.get_mut(&instruction).expect("it came first");
        self.sorted.clear();
        self.sorted.extend(arrivals.iter().map(|it| it.1));
        self.sorted.sort_unstable();
        let price = match instruction.1 {
            CostKind::Uncoalesced => Price::of_sectors(&self.sorted, total.size),
            CostKind::BankConflict => Price::of_banks(&self.sorted, total.size),
            CostKind::Divergence => {
                self.sorted.dedup();
                let [items, sides] = [arrivals.len(), self.sorted.len()].map(|it| it as u64);
                Price::of_branch(total.width.into(), items, sides)
            }
        };
        let Cost { price: sum, worst } = &mut total.cost;
        *sum += price;
        if total.size > 0 && price.wasted > worst.as_ref().map_or(0, |it| it.wasted) {
            let offsets = arrivals
                .iter()
                .map(|it| address::tag_and_offset(it.1).1 as u64);
            *worst = Some(WarpAccess {
                wasted: price.wasted,
                allocation: total.allocation,
                size: total.size,
                offsets: offsets.collect(),
            });
        }
    }

    pub fn take_costs(&mut self, counts: &mut Counts) {
        self.close(|_| true);
        for ((_, kind), total) in self.totals.drain() {
            let key = (total.span, kind, total.is_write);
            counts.costs.entry(key).or_default().merge(total.cost);
        }
    }
}
