//! Gives a worker the shared allocations that its pointers lead to.

use clstep_ir::address::{Allocation, FIRST_SHARED};
use clstep_jit::{AddressCache, Context, Region};

use super::memory::Pointer;
use super::{Turn, Worker};
use crate::program::Compiled;
use crate::setup::Setup;
use crate::{Kind, Shared};

/// What a worker keeps for shared memory. It has an object for each allocation up to the last that
/// it has met.
pub(crate) struct SharedObjects {
    pub count: u32,
    pub cache: AddressCache,
    pub all: Shared,
    /// Whether the reads, and the writes, of further ones are observed.
    pub is_observed: [bool; 2],
    /// The marks of unwritten bytes, for those that the code has no mark for.
    marks: Vec<(u8, Allocation)>,
    /// Running code may still read regions where they were.
    pub(super) moved: Vec<Vec<Region>>,
}

impl SharedObjects {
    pub fn new(setup: &Setup, compiled: &Compiled) -> SharedObjects {
        SharedObjects {
            count: 0,
            cache: AddressCache::new(
                compiled.unit.shares_memory && compiled.summary.uses_addresses,
            ),
            all: setup.launch.shared.clone(),
            is_observed: [setup.recorder.is_some(); 2],
            marks: Vec::new(),
            moved: Vec::new(),
        }
    }
}

impl Worker {
    /// Makes objects for that many of the launch's shared allocations, if it has them.
    pub fn add_shared(&mut self, setup: &Setup, count: u32) {
        while self.objects.shared.count < count
            && let Some(reached) = setup.reached(self.objects.shared.count)
        {
            let allocation = Allocation::Shared(self.objects.shared.count);
            let view = &reached.allocation.view;
            // Without shadows nobody knows which bytes a launch wrote, so none may be blamed later.
            let is_followed =
                setup.settings.checks.has(Kind::Uninitialized) || setup.recorder.is_some();
            if !is_followed
                && !reached.allocation.is_freed
                && self.compiled.summary.may_write(allocation)
            {
                view.buffer
                    .mark_written(view.offset..view.offset + view.size);
            }
            let mark = reached
                .shadow
                .as_ref()
                .map_or(0, |_| self.give_mark(allocation));
            let spare_shadow = self.scratch.start().as_ptr();
            self.objects
                .add_shared(setup, &self.compiled, &reached, mark, spare_shadow);
            self.race_context
                .add_shared(setup, &self.compiled, allocation);
        }
    }

    fn give_mark(&mut self, allocation: Allocation) -> u8 {
        let (unit, marks) = (&self.compiled.unit, &mut self.objects.shared.marks);
        match unit.nth_mark(unit.origins.len() + marks.len()) {
            Some(mark) if !unit.origins.contains(&allocation) => {
                marks.push_mut((mark, allocation)).0
            }
            _ => unit.mark(allocation),
        }
    }

    /// Where the unwritten bytes with this mark lie.
    pub fn origin(&self, mark: u8) -> Option<Allocation> {
        let shared = || {
            self.objects
                .shared
                .marks
                .iter()
                .find(|it| it.0 == mark)
                .map(|it| it.1)
        };
        self.compiled.unit.origin(mark).or_else(shared)
    }

    /// A pointer to one of its shared objects, unpacked.
    pub(super) fn unpack_shared(&self, address: u64) -> Option<Pointer> {
        let shared = &self.objects.shared;
        let (index, _) = shared.all.known(address).filter(|it| it.0 < shared.count)?;
        let allocation = Allocation::Shared(index);
        let number = allocation.number().into();
        let region = &self.objects.regions[self.compiled.code.layout.region(number)];
        let offset = address.wrapping_sub(allocation.base().wrapping_add(region.address_shift));
        Some(Pointer {
            number,
            offset: offset as i64,
        })
    }
}

impl Turn<'_, '_> {
    /// The number of the allocation that an address lies in, which gets an object if it is shared.
    pub(super) fn locate(&mut self, address: u64) -> u64 {
        let Some((index, addresses)) = self.setup.launch.shared.locate(address) else {
            return self.worker.unpack(0, address).number;
        };
        self.worker.add_shared(self.setup, index + 1);
        let shared = &mut self.worker.objects.shared;
        shared.cache.add(
            address,
            addresses,
            FIRST_SHARED + index,
            shared.count as usize,
        );
        (FIRST_SHARED + index).into()
    }

    /// As [`Worker::unpack`], for a pointer that the code has not looked up.
    pub(super) fn unpack(&mut self, item: u32, address: u64) -> Pointer {
        if self.worker.compiled.unit.shares_memory {
            self.locate(address);
        }
        self.worker.unpack(item, address)
    }

    /// Tells running code where its tables are now.
    ///
    /// # Safety
    /// `context` is the one that [`Turn::run`] made.
    pub(super) unsafe fn renew(&self, context: *mut Context) {
        let objects = &self.worker.objects;
        // SAFETY: the caller vouches for it, and the code reads these fields afresh.
        unsafe {
            (*context).regions = objects.regions.as_ptr();
            (*context).shared_count = objects.shared.count.into();
            (*context).cached = objects.shared.cache.as_ptr();
            (*context).cache_mask = objects.shared.cache.mask();
        }
    }
}
