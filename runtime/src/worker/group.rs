//! The state of one work-group.

use clstep_findings::Precursors;
use clstep_ir::Query;
use clstep_ir::address::Allocation;
use clstep_jit::{Batch, FrameHeader};
use clstep_os::Pages;

use super::Worker;
use super::copies::Copies;
use crate::LaunchError;
use crate::launch::MAX_PRIVATE_MEMORY;
use crate::race::Monitor;
use crate::setup::Setup;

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
    frames: Pages,
    frame_size: usize,
    /// Between the frames of two batches; 0 if none is ever suspended, and so all can share one.
    frame_stride: usize,
    lanes: u64,
}

impl GroupState {
    /// Has room for any group of the launch.
    pub fn new(setup: &Setup, worker: &Worker) -> Result<GroupState, LaunchError> {
        let (range, code) = (&setup.launch.range, &worker.compiled.code);
        let (lanes, frame_size) = (u64::from(code.layout.lanes), code.layout.frame_size);
        let frames = if code.suspends {
            range.local[0].div_ceil(lanes) * range.local[1] * range.local[2]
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
            frames: Pages::zeroed(frames * frame_size)?,
            frame_size: frame_size as usize,
            frame_stride: if code.suspends {
                frame_size as usize
            } else {
                0
            },
            lanes,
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

    fn batches_in_row(&self) -> u64 {
        self.size[0].div_ceil(self.lanes)
    }

    pub fn batch_count(&self) -> u32 {
        (self.batches_in_row() * self.size[1] * self.size[2]) as u32
    }

    /// It stays valid while this state lives and its groups have the same size.
    pub fn batch(&self, index: u32) -> Batch {
        let [width, height, depth] = self.size;
        let [column, y, z] =
            crate::launch::unflatten(index.into(), [self.batches_in_row(), height, depth]);
        let x = column * self.lanes;
        Batch {
            frame: self
                .frames
                .start()
                .as_ptr()
                .wrapping_add(index as usize * self.frame_stride),
            local_id: [x as u32, y as u32, z as u32, 0],
            linear_id: ((z * height + y) * width + x) as u32,
            lanes: (1 << self.lanes.min(width - x)) - 1,
        }
    }

    pub fn frame(&self, batch: u32) -> &[u8] {
        &self.frames.bytes()[batch as usize * self.frame_stride..][..self.frame_size]
    }

    /// The batch and the lane of a work-item.
    pub fn lane_of(&self, item: u32) -> (u32, u32) {
        if self.lanes == 1 {
            return (item, 0);
        }
        let (row, x) = (
            u64::from(item) / self.size[0],
            u64::from(item) % self.size[0],
        );
        (
            (row * self.batches_in_row() + x / self.lanes) as u32,
            (x % self.lanes) as u32,
        )
    }

    pub fn frame_of(&self, item: u32) -> &[u8] {
        self.frame(self.lane_of(item).0)
    }

    pub fn frame_address(&self, batch: u32) -> usize {
        self.frames.start().as_ptr() as usize + batch as usize * self.frame_stride
    }

    pub fn header(&self, batch: u32) -> &FrameHeader {
        // SAFETY: each frame is aligned and starts with a header, for which any bytes are valid.
        unsafe { &*self.frame(batch).as_ptr().cast() }
    }

    pub fn header_mut(&mut self, batch: u32) -> &mut FrameHeader {
        let frame =
            &mut self.frames.bytes_mut()[batch as usize * self.frame_stride..][..self.frame_size];
        // SAFETY: as in `header`.
        unsafe { &mut *frame.as_mut_ptr().cast() }
    }

    pub fn byte_size(&self) -> usize {
        size_of::<Self>()
            + self.frames.bytes().len()
            + self.local.bytes().len()
            + self.overlaps.byte_size()
            + self.monitor.as_ref().map_or(0, Monitor::byte_size)
    }
}
