//! The state of one work-group.

use std::ops::Range;

use clstep_findings::Precursors;
use clstep_ir::Query;
use clstep_ir::address::Allocation;
use clstep_jit::{Batch, FrameHeader};
use clstep_os::Pages;
use clstep_passes::{Batching, Packing};

use super::Worker;
use super::copies::Copies;
use super::hook::each_lane;
use crate::LaunchError;
use crate::launch::MAX_PRIVATE_MEMORY;
use crate::race::Monitor;
use crate::setup::Setup;

/// A group's size as its batches see it. None of them crosses the end of a row.
fn rows(batching: Batching, size: [u64; 3]) -> [u64; 3] {
    match batching {
        Batching::Rows => size,
        Batching::Runs | Batching::Packs(..) => [size[0] * size[1] * size[2], 1, 1],
    }
}

/// All of a group but global memory. It is plain data: a clone goes on where this one is.
#[derive(Clone, Debug)]
pub(crate) struct GroupState {
    pub index: u64,
    /// Its place in the schedule.
    pub ordinal: u64,
    pub bad_accesses: u64,
    /// It can never go on, and so the launch has ended.
    pub is_deadlocked: bool,
    pub size: [u64; 3],
    pub(super) queries: [[u64; 4]; Query::ALL.len()],
    pub local: Pages,
    pub(super) copies: Copies,
    pub(super) spins: super::spins::Spins,
    pub(super) overlaps: super::restrict::Overlaps,
    pub(super) positions: super::lockstep::Positions,
    pub(super) precursors: Precursors,
    /// The allocations whose unwritten bytes the group has used.
    pub(super) unwritten_origins: Vec<Allocation>,
    pub(super) monitor: Option<Monitor>,
    pub(super) members: super::combine::Members,
    frames: Pages,
    frame_size: usize,
    /// Between the frames of two batches; 0 if none is ever suspended, and so all can share one.
    frame_stride: usize,
    lanes: u64,
    batching: Batching,
    batch_count: u32,
    /// Empty until a batch is split. Then, for each batch: the one that it was first a part of, and
    /// its lanes.
    parts: Vec<(u32, u32)>,
    /// Likewise: the batch of each work-item.
    owners: Vec<u32>,
}

impl GroupState {
    /// Has room for any group of the launch.
    pub fn new(setup: &Setup, worker: &Worker) -> Result<GroupState, LaunchError> {
        let (range, code) = (&setup.launch.range, &worker.compiled.code);
        let (lanes, frame_size) = (u64::from(code.layout.lanes), code.layout.frame_size);
        let wide = worker.compiled.unit.wide.as_ref();
        let batching = wide.map_or(Batching::Rows, |wide| wide.batching);
        let frames = if code.suspends {
            let [width, height, depth] = rows(batching, range.local);
            width.div_ceil(lanes) * height * depth
        } else {
            1
        };
        if frames * frame_size > MAX_PRIVATE_MEMORY {
            let needed = frames * frame_size;
            return Err(LaunchError::TooLarge(format!(
                "a work-group's private variables take {needed} bytes, but the limit is {MAX_PRIVATE_MEMORY}"
            )));
        }
        let mut queries = [[0; 4]; Query::ALL.len()];
        let sized = |[x, y, z]: [u64; 3]| [x, y, z, 1];
        let [x, y, z] = range.offset;
        queries[Query::GlobalOffset as usize] = [x, y, z, 0];
        queries[Query::WorkDim as usize] = [range.dimensions.into(); 4];
        queries[Query::GlobalSize as usize] = sized(range.global);
        queries[Query::LocalSize as usize] = sized(range.local);
        queries[Query::EnqueuedLocalSize as usize] = sized(range.local);
        queries[Query::NumGroups as usize] = sized(range.groups());
        queries[Query::MaxSubGroupSize as usize] = [setup
            .launch
            .max_sub_group_size(setup.settings.sub_group_size);
            4];
        Ok(GroupState {
            index: 0,
            ordinal: 0,
            bad_accesses: 0,
            is_deadlocked: false,
            size: range.local,
            queries,
            local: Pages::zeroed(
                worker.objects.local_size
                    * if worker.compiled.unit.has_shadows {
                        2
                    } else {
                        1
                    },
            )?,
            copies: Copies::default(),
            spins: Default::default(),
            overlaps: Default::default(),
            positions: Default::default(),
            precursors: Precursors::default(),
            unwritten_origins: Vec::new(),
            monitor: setup
                .detector
                .as_ref()
                .map(|detector| Monitor::new(&detector.races)),
            members: Default::default(),
            frames: Pages::zeroed(frames * frame_size)?,
            frame_size: frame_size as usize,
            frame_stride: if code.suspends {
                frame_size as usize
            } else {
                0
            },
            lanes,
            batching,
            batch_count: 0,
            parts: Vec::new(),
            owners: Vec::new(),
        })
    }

    /// `ordinal` is the group's place in the schedule.
    pub fn start(&mut self, setup: &Setup, worker: &Worker, ordinal: u64, index: u64) {
        let range = &setup.launch.range;
        let [x, y, z, _] = self.queries[Query::NumGroups as usize];
        let id = crate::launch::unflatten(index, [x, y, z]);
        (self.index, self.size, self.bad_accesses) = (index, range.group_size(id), 0);
        for (axis, id) in id.into_iter().enumerate() {
            self.queries[Query::GroupId as usize][axis] = id;
            self.queries[Query::LocalSize as usize][axis] = self.size[axis];
            self.queries[Query::GlobalId as usize][axis] =
                range.offset[axis] + id * range.local[axis];
        }
        self.parts.clear();
        self.count_batches();
        let (data, shadow) = self
            .local
            .bytes_mut()
            .split_at_mut(worker.objects.local_size as usize);
        data.fill(0);
        for (allocation, bytes) in worker
            .objects
            .locals()
            .filter(|_| worker.compiled.unit.has_shadows)
        {
            shadow[bytes].fill(worker.compiled.unit.mark(allocation));
        }
        if self.frame_stride != 0 {
            (0..self.batch_count()).for_each(|batch| self.header_mut(batch).state = 0);
        }
        (self.ordinal, self.is_deadlocked) = (ordinal, false);
        self.spins = Default::default();
        self.overlaps.clear();
        self.positions.clear();
        self.copies.clear();
        self.precursors.clear();
        self.unwritten_origins.clear();
        self.monitor
            .iter_mut()
            .for_each(|monitor| monitor.begin_group(ordinal, index));
    }

    /// Hands in what the race check has seen, also of a group that was stopped.
    pub fn end(&mut self, setup: &Setup) {
        if let Some((detector, monitor)) = setup.detector.as_ref().zip(self.monitor.as_mut()) {
            monitor.end_group(&detector.races);
        }
    }

    /// The same after a worker's last group.
    pub fn retire(&mut self, setup: &Setup) {
        self.end(setup);
        if let Some((detector, monitor)) = setup.detector.as_ref().zip(self.monitor.take()) {
            monitor.retire(&detector.races);
        }
    }

    pub fn item_count(&self) -> u32 {
        self.size.iter().product::<u64>() as u32
    }

    /// Adds up to `most` of the groups that follow the one which was started, if the code runs
    /// several as one. Gives how many there then are.
    pub fn pack(&mut self, most: u64) -> u64 {
        let Batching::Packs(groups, packing) = self.batching else {
            return 1;
        };
        let mut count = most.min(groups.into());
        if let Packing::Along(axis) = packing {
            let [id, all] = [Query::GroupId, Query::NumGroups].map(|it| self.queries[it as usize]);
            count = count.min(all[axis] - id[axis]);
        }
        self.size = [u64::from(self.item_count()) * count, 1, 1];
        self.count_batches();
        count
    }

    pub fn global_id(&self, setup: &Setup, item: u32) -> [u64; 3] {
        if let Batching::Packs(..) = self.batching {
            let range = &setup.launch.range;
            let each = range.local.iter().product::<u64>() as u32;
            return range.global_id(self.index + u64::from(item / each), item % each);
        }
        let first = self.queries[Query::GlobalId as usize];
        let local = crate::launch::unflatten(item.into(), self.size);
        [0, 1, 2].map(|axis| first[axis] + local[axis])
    }

    fn count_batches(&mut self) {
        let [width, height, depth] = rows(self.batching, self.size);
        self.batch_count = (self.batches_in(width) * height * depth) as u32;
    }

    fn batches_in(&self, items: u64) -> u64 {
        (items + self.lanes - 1) >> self.lanes.trailing_zeros()
    }

    pub fn batch_count(&self) -> u32 {
        self.batch_count
    }

    /// It stays valid while this state lives, its groups have the same size, and none is split.
    pub fn batch(&self, index: u32) -> Batch {
        let (whole, part) = match self.parts.get(index as usize) {
            Some(&(whole, lanes)) => (whole, lanes),
            None => (index, u32::MAX),
        };
        let [width, height, depth] = rows(self.batching, self.size);
        let [column, y, z] =
            crate::launch::unflatten(whole.into(), [self.batches_in(width), height, depth]);
        let x = column * self.lanes;
        Batch {
            frame: self
                .frames
                .start()
                .as_ptr()
                .wrapping_add(index as usize * self.frame_stride),
            local_id: [x as u32, y as u32, z as u32, 0],
            linear_id: ((z * height + y) * width + x) as u32,
            lanes: u32::MAX >> (32 - self.lanes.min(width - x)) & part,
        }
    }

    /// The linear id of a batch's lowest work-item.
    pub fn first_item(&self, batch: u32) -> u32 {
        let batch = self.batch(batch);
        batch.linear_id + batch.lanes.trailing_zeros()
    }

    /// The lanes of a suspended batch that are at its wait.
    pub fn waiting(&self, batch: u32) -> u32 {
        match self.lanes {
            1 => 1,
            _ => self.header(batch).waiting,
        }
    }

    /// The batches that hold some work-items, in the order of their lowest. None holds others too.
    pub fn batches_of(&self, items: Range<u32>, into: &mut Vec<u32>) {
        into.clear();
        if self.is_split() {
            let leads = |&item: &u32| self.first_item(self.owners[item as usize]) == item;
            into.extend(items.filter(leads).map(|item| self.owners[item as usize]));
        } else if items.len() == self.item_count() as usize {
            into.extend(0..self.batch_count);
        } else {
            into.extend(self.lane_of(items.start).0..=self.lane_of(items.end - 1).0);
        }
    }

    pub fn is_split(&self) -> bool {
        !self.parts.is_empty()
    }

    /// Moves the lanes of a batch that are not at its wait to a new batch, which goes on with them.
    pub fn split(&mut self, batch: u32) -> Result<u32, LaunchError> {
        if !self.is_split() {
            self.owners = (0..self.item_count())
                .map(|it| self.lane_of(it).0)
                .collect();
            self.parts = (0..self.batch_count).map(|it| (it, u32::MAX)).collect();
        }
        let (new, size) = (self.batch_count, self.frame_size);
        if self.frames.size() < (new as usize + 1) * size {
            let mut frames = Pages::zeroed(2 * self.frames.size() as u64)?;
            frames.bytes_mut()[..self.frames.size()].copy_from_slice(self.frames.bytes());
            self.frames = frames;
        }
        let from = batch as usize * size;
        (self.frames.bytes_mut()).copy_within(from..from + size, new as usize * size);
        let (old, waiting) = (self.batch(batch), self.waiting(batch));
        self.parts[batch as usize].1 = waiting;
        (self.parts).push((self.parts[batch as usize].0, old.lanes & !waiting));
        for lane in each_lane(old.lanes & !waiting) {
            self.owners[(old.linear_id + lane) as usize] = new;
        }
        self.batch_count += 1;
        self.header_mut(new).state += 1;
        Ok(new)
    }

    #[inline]
    pub fn frame(&self, batch: u32) -> &[u8] {
        &self.frames.bytes()[batch as usize * self.frame_stride..][..self.frame_size]
    }

    pub fn frame_mut(&mut self, batch: u32) -> &mut [u8] {
        &mut self.frames.bytes_mut()[batch as usize * self.frame_stride..][..self.frame_size]
    }

    /// The batch and the lane of a work-item.
    pub fn lane_of(&self, item: u32) -> (u32, u32) {
        if self.lanes == 1 {
            return (item, 0);
        }
        let size = rows(self.batching, self.size);
        let [x, y, z] = crate::launch::unflatten(item.into(), size);
        let batch = match self.is_split() {
            true => self.owners[item as usize].into(),
            false => {
                (z * size[1] + y) * self.batches_in(size[0]) + (x >> self.lanes.trailing_zeros())
            }
        };
        (batch as u32, (x & (self.lanes - 1)) as u32)
    }

    pub fn frame_of(&self, item: u32) -> &[u8] {
        self.frame(self.lane_of(item).0)
    }

    pub fn frame_address(&self, batch: u32) -> usize {
        self.frames.start().as_ptr() as usize + batch as usize * self.frame_stride
    }

    #[inline]
    pub fn header(&self, batch: u32) -> &FrameHeader {
        // SAFETY: each frame is aligned and starts with a header, for which any bytes are valid.
        unsafe { &*self.frame(batch).as_ptr().cast() }
    }

    pub fn header_mut(&mut self, batch: u32) -> &mut FrameHeader {
        // SAFETY: as in `header`.
        unsafe { &mut *self.frame_mut(batch).as_mut_ptr().cast() }
    }

    pub fn byte_size(&self) -> usize {
        size_of::<Self>()
            + self.frames.bytes().len()
            + self.local.bytes().len()
            + self.overlaps.byte_size()
            + self.monitor.as_ref().map_or(0, Monitor::byte_size)
    }
}
