//! Counts together the lanes of a batch that meet the same fault, so that a kernel in which every
//! work-item goes wrong is not much slower than its cure.

use clstep_ir::Space;
use clstep_ir::address::PRIVATE_ITEM_SHIFT;
use clstep_jit::{Action, Site};
use clstep_passes::{Event, Tables};

use super::hook::each_lane;
use super::{Sink, Turn};

/// Lanes whose fault is counted with that of a lower one.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Repeats {
    /// The work-item whose fault is reported.
    pub leader: u32,
    /// Bit `l` is for work-item `first_item + l`.
    pub lanes: u32,
    pub first_item: u32,
}

impl Repeats {
    /// The work-items that follow this one.
    pub fn after(self, item: u32) -> impl Iterator<Item = u32> {
        let lanes = if item == self.leader { self.lanes } else { 0 };
        each_lane(lanes).map(move |lane| self.first_item + lane)
    }
}

impl Turn<'_, '_> {
    /// Answering these lanes would do nothing but count a fault once more, and give zeros.
    pub(super) fn repeats(
        &self,
        site: &Site,
        tables: &Tables,
        first_item: u32,
        lanes: u32,
    ) -> Repeats {
        if lanes.is_power_of_two() || !matches!(self.sink, Sink::Stream(_)) {
            return Repeats::default();
        }
        let operand = |slot: usize, lane| self.operand(slot, site.operands[slot], lane);
        match site.action {
            Action::Read(access) | Action::Write(access) => {
                let size = u64::from(tables.accesses[access].size);
                let number = operand(1, lanes.trailing_zeros());
                let region = self.worker.compiled.code.layout.region(number);
                let object = &self.worker.objects.objects[region];
                // Further off lies another work-item's copy, which is another fault.
                let reach = match object.space {
                    Some(Space::Private) => 1 << (PRIVATE_ITEM_SHIFT - 1),
                    _ => u64::MAX,
                };
                self.alike(first_item, lanes, |lane| {
                    let offset = operand(2, lane);
                    let is_outside = offset.saturating_add(size) > object.size
                        && (offset as i64).unsigned_abs() < reach;
                    let is_made = operand(0, lane) != 0 && operand(1, lane) == number;
                    (is_made && is_outside).then_some(())
                })
            }
            Action::Hook(event) => match tables.events[event] {
                Event::Subscript { .. }
                | Event::DivisionByZero
                | Event::Overflow { .. }
                | Event::Conversion { .. }
                | Event::Assertion(_) => self.alike(first_item, lanes, |_| Some(())),
                Event::Uninitialized(_) => {
                    self.alike(first_item, lanes, |lane| Some(operand(0, lane)))
                }
                _ => Repeats::default(),
            },
            _ => Repeats::default(),
        }
    }

    /// The lanes that have the same fault as the lowest work-item that has any, after the same earlier ones.
    fn alike<T: Eq>(
        &self,
        first_item: u32,
        lanes: u32,
        fault: impl Fn(u32) -> Option<T>,
    ) -> Repeats {
        let faulty = || each_lane(lanes).filter_map(|lane| Some((lane, fault(lane)?)));
        // In a pack, a group's second row comes before the next group's first, which has lower ids.
        let [_, height, depth] = self.setup.launch.range.local;
        let lowest = match self.worker.compiled.is_packed() && height * depth > 1 {
            true => faulty().min_by_key(|(lane, _)| {
                let [x, y, z] = self.global_id(first_item + lane);
                [z, y, x]
            }),
            false => faulty().next(),
        };
        let Some((leading, first)) = lowest else {
            return Repeats::default();
        };
        let (leader, precursors) = (first_item + leading, &self.group.precursors);
        let alike = faulty().filter(|(lane, own)| {
            *lane != leading && *own == first && precursors.agree(leader, first_item + lane)
        });
        Repeats {
            leader,
            lanes: alike.fold(0, |lanes, (lane, _)| lanes | 1 << lane),
            first_item,
        }
    }
}
