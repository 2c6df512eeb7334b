//! Asynchronous copies, and the check of their use.
//!
//! The first work-item to reach a copy makes it at once. It is a fault if another gives other
//! arguments, if some never make it, if the group does not wait for it, or if it waits for an event
//! that no copy made, that an earlier wait released, or that not all of the group name. To the race check, a copy goes on until it is waited for.

use std::collections::VecDeque;
use std::ops::Range;

use clstep_findings::{CopyMisuse, Fault, Trace};
use clstep_ir::address::PRIVATE_ITEM_SHIFT;
use clstep_ir::{Span, Ty};
use clstep_jit::{SPARE_SHADOW, Site};

use super::Turn;
use super::hook::each_lane;
use super::memory::{Memory, Pointer};
use crate::Kind;
use crate::race::COPIER;

const MAX_WATCHED: usize = 8;

#[derive(Clone, Debug, Default)]
pub(super) struct Copies {
    /// Those that have not been waited for, and any that are younger.
    open: VecDeque<Copy>,
    /// How many came before them.
    closed: u64,
    /// For each work-item, how many it has reached.
    reached: Vec<u64>,
    /// The first work-item to come to the present wait, with the wait's place and its events.
    first_waiter: Option<(u32, Span, Vec<u64>)>,
}

#[derive(Clone, Debug)]
struct Copy {
    operands: Vec<u64>,
    event: u64,
    trace: Trace,
    first_item: u32,
    callers: u32,
    is_awaited: bool,
    /// Its wait is over.
    is_released: bool,
    /// The race check's sites for its reads and its writes.
    race_sites: [u32; 2],
    element_size: u64,
}

/// The source and the target of each element.
fn elements(
    [to, from]: [Pointer; 2],
    size: u64,
    count: u64,
    operands: &[u64],
) -> impl Iterator<Item = [Pointer; 2]> + use<> {
    let (to_stride, from_stride) = (operands[3], operands[4]);
    let count = if to_stride == 0 && from_stride == 0 {
        count.min(1)
    } else {
        count
    };
    (0..count).map(move |index| {
        [(from, from_stride), (to, to_stride)].map(|(start, stride)| Pointer {
            offset: start
                .offset
                .wrapping_add(index.wrapping_mul(stride).wrapping_mul(size) as i64),
            ..start
        })
    })
}

/// The lanes of a mask that has no gaps.
fn run_of(lanes: u32) -> Option<Range<usize>> {
    let run = lanes.trailing_zeros() as usize..(u32::BITS - lanes.leading_zeros()) as usize;
    (run.len() == lanes.count_ones() as usize).then_some(run)
}

/// Whether neighbouring work-items each point to the same place in their private memory.
fn are_own_addresses(pointers: &[[u8; 8]]) -> bool {
    let errors = pointers.windows(2).map(|two| {
        let step = u64::from_le_bytes(two[1]).wrapping_sub(u64::from_le_bytes(two[0]));
        step ^ 1 << PRIVATE_ITEM_SHIFT
    });
    errors.fold(0, |all, error| all | error) == 0
}

impl Copy {
    fn is_made_by(&self, site: &Site, operands: &[u64]) -> bool {
        self.operands == operands && self.trace[0].1 == site.span
    }
}

impl Copies {
    /// Whether a wait for copies has anything to end.
    pub fn are_open(&self) -> bool {
        !self.open.is_empty() || self.first_waiter.is_some()
    }

    pub fn clear(&mut self) {
        self.open.clear();
        self.reached.clear();
        (self.closed, self.first_waiter) = (0, None);
    }
}

impl<'a> Turn<'a, '_> {
    /// Gives the copy's event.
    pub(super) fn async_copy(
        &mut self,
        site: &Site,
        item: u32,
        element_size: u64,
        operands: &[u64],
    ) -> u64 {
        let members = self.group.item_count() as usize;
        let copies = &mut self.group.copies;
        copies.reached.resize(members, 0);
        let ordinal = copies.reached[item as usize].max(copies.closed);
        copies.reached[item as usize] = ordinal + 1;
        if let Some(copy) = copies.open.get_mut((ordinal - copies.closed) as usize) {
            copy.callers += 1;
            let (event, first_item) = (copy.event, copy.first_item);
            if copy.is_made_by(site, operands) {
                return event;
            }
            // Devices differ here; making each work-item's own copy is the likeliest intent.
            self.make_copy(site, item, element_size, operands);
            self.misuse(
                &self.worker.trace(site, self.group.frame_of(item)),
                item,
                CopyMisuse::Differs(self.global_id(first_item)),
            );
            return event;
        }
        let (event, trace) = (
            if operands[5] == 0 {
                ordinal + 1
            } else {
                operands[5]
            },
            self.worker.trace(site, self.group.frame_of(item)),
        );
        let race_sites = [false, true].map(|is_write| self.race_site(site, item, is_write));
        self.make_copy(site, item, element_size, operands);
        let copy = Copy {
            operands: operands.into(),
            event,
            trace,
            first_item: item,
            callers: 1,
            is_awaited: false,
            is_released: false,
            race_sites,
            element_size,
        };
        self.watch_copy(&copy);
        self.group.copies.open.push_back(copy);
        event
    }

    /// Likewise for lanes that come to the same copy with the same arguments, or else `None`.
    pub(super) fn async_copy_in_lanes(
        &mut self,
        site: &Site,
        size: u64,
        first: u32,
        lanes: u32,
    ) -> Option<()> {
        let mut operands = [0; 6];
        for (slot, operand) in operands.iter_mut().enumerate() {
            *operand = self.shared_operand(site, slot, lanes)?;
        }
        let (run, members) = (run_of(lanes)?, self.group.item_count() as usize);
        let items = first as usize + run.start..first as usize + run.end;
        let copies = &mut self.group.copies;
        copies.reached.resize(members, 0);
        let reached = &copies.reached[items.clone()];
        let ordinal = reached[0].max(copies.closed);
        let index = (ordinal - copies.closed) as usize;
        if reached.iter().fold(0, |all, it| all | (it ^ reached[0])) != 0
            || (copies.open.get(index)).is_some_and(|it| !it.is_made_by(site, &operands))
        {
            return None;
        }
        let event = self.async_copy(site, items.start as u32, size, &operands);
        let copies = &mut self.group.copies;
        copies.open[index].callers += run.len() as u32 - 1;
        copies.reached[items].fill(ordinal + 1);
        let results = &mut self.worker.scratch.bytes_mut()[SPARE_SHADOW..];
        results.as_chunks_mut().0[run].fill(event.to_le_bytes());
        Some(())
    }

    /// Stops at the first element that is out of bounds.
    fn make_copy(&mut self, site: &Site, item: u32, size: u64, operands: &[u64]) {
        let ends = [0, 1].map(|index| self.unpack(item, operands[index]));
        let (count, strides) = (operands[2], [operands[3], operands[4]]);
        let Some([to, from]) = self.plain_ends(item, ends, size, operands) else {
            for [from, to] in elements(ends, size, count, operands) {
                let Some(source) = self.admit(site, item, from, size, false) else {
                    return;
                };
                let Some(target) = self.admit(site, item, to, size, true) else {
                    return;
                };
                self.move_bytes(Some(source), target);
            }
            return;
        };
        self.admit(site, item, ends[1], from.size() as u64, false);
        self.admit(site, item, ends[0], to.size() as u64, true);
        if strides == [1, 1] {
            return self.move_bytes(Some(from), to);
        }
        let is_clean = from.mark() == 0;
        for index in 0..count {
            let target = to.part(index * strides[0] * size, size);
            let source = from.part(index * strides[1] * size, size);
            if is_clean {
                target.copy_from(source);
                target.mark_written();
            } else {
                self.move_bytes(Some(source), target);
            }
        }
    }

    /// The target and the source with their gaps, if nothing can be said of a single element.
    fn plain_ends(
        &self,
        item: u32,
        [to, from]: [Pointer; 2],
        size: u64,
        operands: &[u64],
    ) -> Option<[Memory<'a>; 2]> {
        let plain = |end: Pointer, stride: u64| {
            let last = operands[2].checked_sub(1)?.checked_mul(stride)?;
            let memory = self.memory(item, end, last.checked_add(1)?.checked_mul(size)?)?;
            let region = &self.worker.objects.regions[memory.region];
            let is_plain = region.read_end.min(region.write_end) == region.size;
            (stride > 0 && is_plain && region.watched_end == 0).then_some(memory)
        };
        let both = [plain(to, operands[3])?, plain(from, operands[4])?];
        (to.number != from.number).then_some(both)
    }

    fn watch_copy(&mut self, copy: &Copy) {
        if self.group.monitor.is_none() {
            return;
        }
        let (item, size, operands) = (copy.first_item, copy.element_size, &copy.operands);
        let ends = [0, 1].map(|index| self.worker.unpack(item, operands[index]));
        if let Some([to, from]) = self.plain_ends(item, ends, size, operands) {
            for (way, (memory, stride)) in [(from, operands[4]), (to, operands[3])]
                .into_iter()
                .enumerate()
            {
                let (size, count) = match stride {
                    _ if self.worker.race_context.target(memory.region).is_none() => continue,
                    1 => (memory.size() as u64, 1),
                    _ => (size, operands[2]),
                };
                for part in (0..count).map(|index| memory.part(index * stride * size, size)) {
                    self.watch_as(copy.race_sites[way], COPIER, part, way == 1);
                }
            }
            return;
        }
        for pointers in elements(ends, size, operands[2], operands) {
            for (way, pointer) in pointers.into_iter().enumerate() {
                let Some(memory) = self.memory(item, pointer, size) else {
                    return;
                };
                self.watch_as(copy.race_sites[way], COPIER, memory, way == 1);
            }
        }
    }

    /// A barrier does not end a copy.
    pub(super) fn watch_open_copies(&mut self) {
        let open = std::mem::take(&mut self.group.copies.open);
        // Copies that are never waited for must not make each barrier slower than the last.
        let latest = open
            .iter()
            .rev()
            .take(MAX_WATCHED)
            .filter(|copy| !copy.is_awaited);
        latest.for_each(|copy| self.watch_copy(copy));
        self.group.copies.open = open;
    }

    /// Lanes that name one event, which the first has named rightly, have nothing to add.
    pub(super) fn name_copies_in_lanes(
        &mut self,
        site: &Site,
        first: u32,
        lanes: u32,
    ) -> Option<()> {
        self.shared_operand(site, 0, lanes)
            .filter(|&count| count == 1)?;
        let leader = lanes.trailing_zeros();
        let events = self.unpack(first + leader, self.operand(1, Ty::I64, leader));
        let (mut lanes, mut right) = (lanes, None);
        // Mostly each has the event in a variable of its own.
        if let Some(run) = run_of(lanes)
            && let Some(memory) = self.memory(first + leader, events, 8)
            && self.worker.objects.regions[memory.region].private != 0
            && are_own_addresses(&self.long_words(1)[run.clone()])
            && self.are_copies_alike(memory, run.len())
        {
            if self.name_copies(site, first + leader, 1, events) {
                return Some(());
            }
            lanes &= lanes - 1;
        }
        for lane in each_lane(lanes) {
            let (item, pointer) = (first + lane, self.operand(1, site.operands[1], lane));
            let events = self.unpack(item, pointer);
            let named = self.memory(item, events, 8).map(|it| it.words());
            if (named.is_none() || named != right) && self.name_copies(site, item, 1, events) {
                right = named;
            }
        }
        Some(())
    }

    /// Says whether there was no fault.
    pub(super) fn name_copies(
        &mut self,
        site: &Site,
        item: u32,
        count: u64,
        events: Pointer,
    ) -> bool {
        let (mut named, mut misuse) = (Vec::new(), None);
        for index in 0..count as i32 {
            let pointer = Pointer {
                offset: events.offset + 8 * i64::from(index),
                ..events
            };
            let Some(memory) = self.admit(site, item, pointer, 8, false) else {
                return false;
            };
            let [event, _] = memory.words();
            let copies = &mut self.group.copies;
            let mut is_pending = event == 0;
            for copy in copies.open.iter_mut().filter(|copy| copy.event == event) {
                copy.is_awaited = true;
                is_pending |= !copy.is_released;
            }
            if event > copies.closed + copies.open.len() as u64 || memory.mark() != 0 {
                misuse = Some(CopyMisuse::UnknownEvent);
            } else if !is_pending {
                misuse.get_or_insert(CopyMisuse::ReleasedEvent);
            }
            named.push(event);
        }
        named.sort_unstable();
        named.dedup();
        match &self.group.copies.first_waiter {
            None => self.group.copies.first_waiter = Some((item, site.span, named)),
            Some((first, span, events)) if *span == site.span && *events != named => {
                misuse.get_or_insert(CopyMisuse::EventsDiffer(self.global_id(*first)));
            }
            Some(_) => {}
        }
        let Some(misuse) = misuse else {
            return true;
        };
        let trace = self.worker.trace(site, self.group.frame_of(item));
        self.misuse(&trace, item, misuse);
        false
    }

    /// After a wait, or when the group has ended.
    pub(super) fn close_copies(&mut self, has_ended: bool) {
        let members = self.group.item_count();
        self.group.copies.first_waiter = None;
        for copy in &mut self.group.copies.open {
            copy.is_released = copy.is_awaited;
        }
        while let Some(copy) = self
            .group
            .copies
            .open
            .pop_front_if(|copy| has_ended || copy.is_awaited)
        {
            self.group.copies.closed += 1;
            if copy.callers < members {
                self.misuse(
                    &copy.trace,
                    copy.first_item,
                    CopyMisuse::Skipped {
                        callers: copy.callers,
                        members,
                    },
                );
            } else if !copy.is_awaited {
                self.misuse(&copy.trace, copy.first_item, CopyMisuse::NeverAwaited);
            }
        }
    }

    fn misuse(&mut self, trace: &Trace, item: u32, misuse: CopyMisuse) {
        if self.setup.settings.checks.has(Kind::AsyncCopy) {
            self.report_at(trace[0].1, item, Fault::AsyncCopy(misuse), |_, _| {
                trace.clone()
            });
        }
    }
}
