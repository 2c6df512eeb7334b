//! Takes the operands of a collective from the frames, and puts its results there.

use clstep_ir::{Combine, Pattern, Team, Ty};
use clstep_jit::{Batch, Layout, Site, lane_size};
use clstep_passes::Event;

use super::GroupState;
use super::combine::Members;
use super::hook::each_lane;

/// A collective in the code.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub team: Team,
    pub pattern: Pattern,
    pub combine: Combine,
    pub ty: Ty,
    has_shadow: bool,
}

/// The order of what lanes keep at [`Layout::exchange`].
const VALUE: usize = 0;
const ARGUMENT: usize = 1;
const SHADOW: usize = 2;

impl Call {
    pub fn new(site: &Site, event: &Event) -> Option<Call> {
        let Event::Collective {
            team,
            pattern,
            combine,
        } = *event
        else {
            return None;
        };
        Some(Call {
            team,
            pattern,
            combine,
            ty: site.results[0],
            has_shadow: site.results.len() > 1,
        })
    }

    /// Adds some lanes of a batch, whose first has the id `start`. Each slot has `size` bytes.
    pub fn read(self, slots: &[u8], size: usize, start: u32, lanes: u32, members: &mut Members) {
        match is_leading(lanes) {
            true => members.ids.extend(start..start + lanes.count_ones()),
            false => members.ids.extend(each_lane(lanes).map(|it| start + it)),
        }
        read(&slots[VALUE * size..], self.ty, lanes, &mut members.values);
        if !matches!(
            self.pattern,
            Pattern::Reduce | Pattern::ScanInclusive | Pattern::ScanExclusive
        ) {
            read(
                &slots[ARGUMENT * size..],
                Ty::I64,
                lanes,
                &mut members.arguments,
            );
        }
        if self.has_shadow {
            read(
                &slots[SHADOW * size..],
                self.ty,
                lanes,
                &mut members.shadows,
            );
        }
    }

    /// `first` is the linear id of the team's first work-item.
    pub fn gather(
        self,
        group: &GroupState,
        layout: &Layout,
        batches: &[u32],
        first: u32,
        members: &mut Members,
    ) {
        members.clear();
        for &batch in batches {
            if layout.lanes == 1 {
                let [_, value, argument, _, shadow] = group.header(batch).exchange;
                members.ids.push(batch - first);
                members.values.push(value);
                members.arguments.push(argument);
                members.shadows.extend(self.has_shadow.then_some(shadow));
                continue;
            }
            let (start, lanes) = (group.batch(batch).linear_id - first, group.waiting(batch));
            let slots = &group.frame(batch)[layout.exchange as usize..];
            self.read(slots, 8 * layout.lanes as usize, start, lanes, members);
        }
        // The parts of a batch that was split may lie between each other.
        if group.is_split() {
            members.sort();
        }
    }

    pub fn hand_out(
        self,
        group: &mut GroupState,
        layout: &Layout,
        batches: &[u32],
        first: u32,
        members: &Members,
    ) {
        let planes = [(VALUE, &members.values), (SHADOW, &members.shadows)];
        let mut done = 0;
        for &batch in batches {
            if layout.lanes == 1 {
                let exchange = &mut group.header_mut(batch).exchange;
                exchange[1] = members.values[done];
                exchange[2] = members.shadows.get(done).copied().unwrap_or(0);
                done += 1;
                continue;
            }
            let (lanes, is_split) = (group.waiting(batch), group.is_split());
            let count = lanes.count_ones() as usize;
            for (index, results) in planes.into_iter().filter(|(_, it)| !it.is_empty()) {
                let picked: Vec<u64>;
                let results: &[u64] = if is_split {
                    let Batch { linear_id, .. } = group.batch(batch);
                    let own = |lane: u32| members.find((linear_id + lane - first).into());
                    picked = each_lane(lanes)
                        .filter_map(own)
                        .map(|at| results[at])
                        .collect();
                    &picked
                } else {
                    &results[done..done + count]
                };
                let slot = layout.exchange as usize + index * 8 * layout.lanes as usize;
                write(&mut group.frame_mut(batch)[slot..], self.ty, lanes, results);
            }
            done += count;
        }
    }
}

/// Whether they are the first lanes, with no gap.
fn is_leading(lanes: u32) -> bool {
    lanes & lanes.wrapping_add(1) == 0
}

fn read(slot: &[u8], ty: Ty, lanes: u32, into: &mut Vec<u64>) {
    fn each<T: Copy>(all: &[T], lanes: u32, into: &mut Vec<u64>, bits: impl Fn(T) -> u64) {
        match is_leading(lanes) {
            true => into.extend(
                all[..lanes.count_ones() as usize]
                    .iter()
                    .map(|&it| bits(it)),
            ),
            false => into.extend(each_lane(lanes).map(|lane| bits(all[lane as usize]))),
        }
    }
    match lane_size(ty) {
        4 => each(slot.as_chunks().0, lanes, into, |it| {
            u32::from_le_bytes(it).into()
        }),
        _ => each(slot.as_chunks().0, lanes, into, u64::from_le_bytes),
    }
}

pub fn write(slot: &mut [u8], ty: Ty, lanes: u32, results: &[u64]) {
    fn each<T>(all: &mut [T], lanes: u32, results: &[u64], bytes: impl Fn(u64) -> T) {
        let results = results.iter().map(|&bits| bytes(bits));
        match is_leading(lanes) {
            true => all.iter_mut().zip(results).for_each(|(to, it)| *to = it),
            false => (each_lane(lanes).zip(results)).for_each(|(lane, it)| all[lane as usize] = it),
        }
    }
    let mask = ty.mask();
    match lane_size(ty) {
        4 => each(slot.as_chunks_mut().0, lanes, results, |it| {
            ((it & mask) as u32).to_le_bytes()
        }),
        _ => each(slot.as_chunks_mut().0, lanes, results, u64::to_le_bytes),
    }
}
