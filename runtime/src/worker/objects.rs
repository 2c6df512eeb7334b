//! The allocations of a launch, as one worker reaches them.

use clstep_findings::MAX_RESTRICTED;
use clstep_ir::Space;
use clstep_ir::address::{self, Allocation};
use clstep_ir::types::Permission;
use clstep_jit::{Region, TagIndex};
use clstep_os::Pages;

use super::shared::SharedObjects;
use crate::buffer::UNWRITTEN;
use crate::launch::MAX_LOCAL_MEMORY;
use crate::program::Compiled;
use crate::reached::Reached;
use crate::setup::Setup;
use crate::{Argument, Kind, LaunchError, Program, View};

const EVERY_BYTE: u64 = 0x0101_0101_0101_0101;

/// What the hook knows of an allocation, beyond its [`Region`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Object {
    pub allocation: Allocation,
    /// `None` for null.
    pub space: Option<Space>,
    pub size: u64,
    /// For reads and for writes: whether each must be looked at, and whether it is observed.
    pub is_restricted: [bool; 2],
    pub is_observed: [bool; 2],
    /// Whether it starts at a misaligned address, as a host's array may, and atomics may reach it.
    /// Generated code cannot do those, so every access then goes to the hook.
    is_misaligned: bool,
    /// How often the host's restrictions were broken.
    breaches: u64,
    /// The unit in which a private variable's lanes are interleaved.
    pub granule: u64,
    /// Its place in a group's local memory.
    local_offset: u64,
}

pub(crate) struct Objects {
    pub objects: Vec<Object>,
    pub regions: Vec<Region>,
    pub tag_index: TagIndex,
    pub shared: SharedObjects,
    /// The bytes of local memory. Its shadow, if there is one, follows it.
    pub local_size: u64,
    /// Whether every write to global memory goes to the hook, for the deadlock check.
    traps_writes: bool,
    locals: Vec<usize>,
    bound_local: usize,
}

impl Objects {
    pub fn new(
        setup: &Setup,
        program: &Program,
        compiled: &Compiled,
        spare_shadow: *mut u8,
    ) -> Result<Objects, LaunchError> {
        let (module, unit, layout) = (program.module(), &compiled.unit, &compiled.code.layout);
        let tags = compiled
            .summary
            .uses_addresses
            .then(|| setup.tags())
            .transpose()?;
        let pair = |&allocation: &Allocation| Some((tags?.get(allocation), allocation.number()));
        // A buffer that is given as both `global` and `constant` has one tag, which must allow writes.
        let mut tagged = layout.allocations.clone();
        tagged.retain(|_| tags.is_some());
        tagged.sort_by_key(|&allocation| unit.space(module, allocation) != Some(Space::Global));
        let mut all = Objects {
            tag_index: TagIndex::new(tagged.iter().filter_map(pair)),
            shared: SharedObjects::new(setup, compiled),
            objects: Vec::new(),
            regions: Vec::new(),
            local_size: 0,
            traps_writes: false,
            locals: Vec::new(),
            bound_local: 0,
        };
        for &allocation in &layout.allocations {
            let space = unit.space(module, allocation);
            let is_recorded =
                setup.recorder.is_some() && matches!(space, Some(Space::Global | Space::Constant));
            let (mut object, mut region) = blank(allocation, space, spare_shadow);
            object.is_observed = [is_recorded; 2];
            region.address_shift = tags.map_or(0, |tags| {
                address::base_of(tags.get(allocation)).wrapping_sub(allocation.base())
            });
            region.mortal_bit = unit.tables.mortal_bit(allocation);
            match allocation {
                Allocation::Null | Allocation::Shared(_) => {}
                Allocation::Parameter(index) => describe_argument(
                    setup,
                    index,
                    unit.mark(allocation),
                    &mut object,
                    &mut region,
                ),
                Allocation::Variable(id) => {
                    object.size = module.types.size(module.variables[id].ty);
                    // A replayed launch has variables of its own.
                    let own = setup.launch.program.storage(id);
                    let own = own.filter(|_| space == Some(Space::Global));
                    if let Some(storage) = own.or(program.storage(id)) {
                        region.start = storage.as_ptr() as usize;
                    } else if let Some(private) = layout.privates.get(&id) {
                        (region.start, region.private, object.granule) =
                            (private.offset as usize, u64::MAX, private.granule.into());
                        if unit.has_shadows {
                            region.shadow = (private.offset + private.room) as usize;
                        }
                    }
                }
            }
            if unit.has_shadows && matches!(space, Some(Space::Private | Space::Local)) {
                (region.shadow_reach, region.shadow_mask) = (u64::MAX, u64::MAX);
            }
            if space == Some(Space::Local) {
                object.local_offset = all.local_size;
                all.local_size = all
                    .local_size
                    .saturating_add(object.size.min(2 * MAX_LOCAL_MEMORY).next_multiple_of(16));
                all.locals.push(all.objects.len());
            }
            all.push(compiled, object, region);
        }
        if all.local_size > MAX_LOCAL_MEMORY {
            return Err(LaunchError::TooLarge(format!(
                "the launch needs more local memory than the limit of {MAX_LOCAL_MEMORY} bytes"
            )));
        }
        Ok(all)
    }

    /// Adds the next shared allocation.
    pub(super) fn add_shared(
        &mut self,
        setup: &Setup,
        compiled: &Compiled,
        reached: &Reached,
        mark: u8,
        spare_shadow: *mut u8,
    ) {
        let (allocation, shared) = (Allocation::Shared(self.shared.count), &reached.allocation);
        let (mut object, mut region) = blank(allocation, Some(Space::Global), spare_shadow);
        object.is_observed = self.shared.is_observed;
        region.address_shift = shared.address.wrapping_sub(allocation.base());
        match shared.is_freed {
            true => object.space = None,
            false => describe_view(
                setup,
                &shared.view,
                reached.shadow.as_deref(),
                mark,
                &mut object,
                &mut region,
            ),
        }
        if self.regions.len() == self.regions.capacity() {
            let mut larger = Vec::with_capacity(2 * self.regions.len());
            larger.extend_from_slice(&self.regions);
            self.shared
                .moved
                .push(std::mem::replace(&mut self.regions, larger));
        }
        self.shared.count += 1;
        self.push(compiled, object, region);
    }

    fn push(&mut self, compiled: &Compiled, mut object: Object, mut region: Region) {
        region.size = object.size;
        object.is_misaligned = object.space == Some(Space::Global)
            && !region.start.is_multiple_of(size_of::<u64>())
            && compiled.summary.may_update(object.allocation);
        self.objects.push(object);
        self.regions.push(region);
        self.update_ends(self.objects.len() - 1);
    }

    pub fn observe(&mut self, index: usize, reads: bool, writes: bool) {
        self.objects[index].is_observed = [reads, writes];
        self.update_ends(index);
    }

    /// In the observed flavour: only the accesses to these bytes need be observed. If there are
    /// none, all must be.
    pub fn narrow(&mut self, index: usize, bytes: std::ops::Range<u64>) {
        let region = &mut self.regions[index];
        (region.watched_start, region.watched_end) = (bytes.start, bytes.end);
        self.update_ends(index);
    }

    pub fn trap_writes(&mut self, is_on: bool) {
        if std::mem::replace(&mut self.traps_writes, is_on) != is_on {
            (0..self.objects.len()).for_each(|index| self.update_ends(index));
        }
    }

    pub fn count_breach(&mut self, index: usize) {
        let object = &mut self.objects[index];
        object.breaches += 1;
        if object.breaches == MAX_RESTRICTED {
            object.is_restricted = [false, object.space == Some(Space::Constant)];
            self.update_ends(index);
        }
    }

    fn update_ends(&mut self, index: usize) {
        let (object, region) = (&self.objects[index], &mut self.regions[index]);
        let is_narrowed = region.watched_start < region.watched_end;
        [region.read_end, region.write_end] = [0, 1].map(|way| {
            let is_trapped = way == 1 && self.traps_writes && object.space == Some(Space::Global);
            if object.is_restricted[way]
                || object.is_observed[way] && !is_narrowed
                || object.is_misaligned
                || is_trapped
            {
                0
            } else {
                object.size
            }
        });
    }

    /// Points the local regions into one group's memory.
    pub fn bind_local(&mut self, local: *mut u8) {
        if std::mem::replace(&mut self.bound_local, local as usize) != local as usize {
            for &index in &self.locals {
                self.regions[index] = self.region_in(index, local);
            }
        }
    }

    /// A region as it is for the group with this local memory.
    pub fn region_in(&self, index: usize, local: *mut u8) -> Region {
        let mut region = self.regions[index];
        if self.objects[index].space == Some(Space::Local) {
            region.start = local as usize + self.objects[index].local_offset as usize;
            if region.shadow_reach != 0 {
                region.shadow = region.start + self.local_size as usize;
            }
        }
        region
    }

    /// Each local allocation with its bytes in a group's memory.
    pub fn locals(&self) -> impl Iterator<Item = (Allocation, std::ops::Range<usize>)> {
        let objects = self.locals.iter().map(|&index| &self.objects[index]);
        objects.map(|object| {
            (
                object.allocation,
                object.local_offset as usize..(object.local_offset + object.size) as usize,
            )
        })
    }
}

/// An allocation of no bytes.
fn blank(allocation: Allocation, space: Option<Space>, spare_shadow: *mut u8) -> (Object, Region) {
    let object = Object {
        allocation,
        space,
        size: 0,
        is_restricted: [false, space == Some(Space::Constant)],
        is_observed: [false; 2],
        is_misaligned: false,
        breaches: 0,
        granule: 8,
        local_offset: 0,
    };
    let region = Region {
        start: 0,
        read_end: 0,
        write_end: 0,
        watched_start: 0,
        watched_end: 0,
        private: 0,
        address_shift: 0,
        shadow: spare_shadow as usize,
        shadow_reach: 0,
        shadow_mask: 0,
        space: space.map_or(u64::MAX, |space| space as u64),
        mortal_bit: 0,
        size: 0,
    };
    (object, region)
}

fn describe_argument(
    setup: &Setup,
    index: u32,
    mark: u8,
    object: &mut Object,
    region: &mut Region,
) {
    match &setup.launch.args[index as usize] {
        Argument::Value(bytes) => {
            region.start = setup.arguments.start().as_ptr() as usize
                + setup.argument_offsets[index as usize] as usize;
            object.size = bytes.len() as u64;
        }
        Argument::Local(size) => object.size = *size,
        Argument::Null => object.space = None,
        Argument::Sampler(_) | Argument::VulkanSampler(_) => {}
        Argument::Buffer(view) | Argument::Image(view, _) => {
            let shadow = setup.shadows[index as usize].as_deref();
            describe_view(setup, view, shadow, mark, object, region);
        }
    }
}

fn describe_view(
    setup: &Setup,
    view: &View,
    shadow: Option<&Pages>,
    mark: u8,
    object: &mut Object,
    region: &mut Region,
) {
    (region.start, object.size) = (
        view.buffer.as_ptr() as usize + view.offset as usize,
        view.size,
    );
    if let Some(shadow) = shadow {
        region.shadow = shadow.start().as_ptr() as usize + view.offset as usize;
        (region.shadow_reach, region.shadow_mask) =
            (u64::MAX, u64::from(mark & UNWRITTEN) * EVERY_BYTE);
    }
    if setup.settings.checks.has(Kind::InvalidAccess) || view.is_released {
        let is_unusable = view.is_released || view.mapped.is_some();
        object.is_restricted[0] |= is_unusable || view.permission == Permission::WriteOnly;
        object.is_restricted[1] |= is_unusable || view.permission == Permission::ReadOnly;
    }
}
