//! A replayed group's memory, with the last writer of each byte.

use clstep_ir::Space;
use clstep_ir::address::{self, Allocation, PRIVATE_ITEM_SHIFT};
use clstep_runtime::stepping::{Access, Group, Observer, Old, Stepper};
use clstep_runtime::{Argument, Launch};
use rustc_hash::FxHashMap;

use super::{NodeId, Slot, Source};
use crate::Result;
use crate::launch::PastLaunch;

const PAGE: u64 = 64;

/// Who wrote a byte. A shadowed work-item also leaves its store and the byte's value.
#[derive(Clone, Copy)]
struct Stamp {
    local: u16,
    round: u32,
    own: Option<(NodeId, u8)>,
}

pub struct Stamps {
    pages: FxHashMap<u64, Box<[Option<Stamp>; PAGE as usize]>>,
    /// The allocation of each tag. Parameters that were given the same buffer share the first's.
    allocations: FxHashMap<u32, Allocation>,
    pub round: u32,
    /// Whether the running work-item stamps its own stores.
    pub is_shadowed: bool,
}

impl Stamps {
    pub fn byte_size(&self) -> usize {
        self.pages.len() * size_of::<[Option<Stamp>; PAGE as usize]>()
    }

    fn get(&self, address: u64) -> Option<Stamp> {
        self.pages.get(&(address / PAGE))?[(address % PAGE) as usize]
    }

    fn set(&mut self, address: u64, size: u64, stamp: impl Fn(u64) -> Option<Stamp>) {
        let mut done = 0;
        while done < size {
            let page = self.pages.entry((address + done) / PAGE);
            let page = page.or_insert_with(|| Box::new([None; _]));
            let rest = page[((address + done) % PAGE) as usize..].iter_mut();
            for byte in rest.take((size - done) as usize) {
                *byte = stamp(done);
                done += 1;
            }
        }
    }
}

impl Observer for Stamps {
    fn access(&mut self, access: Access, _: Old) -> bool {
        let (tag, offset) = address::tag_and_offset(access.address);
        let first = self
            .allocations
            .get(&tag)
            .map(|it| it.base().wrapping_add_signed(offset));
        let stamp = Stamp {
            local: access.item as u16,
            round: self.round,
            own: None,
        };
        if !self.is_shadowed {
            self.set(first.unwrap_or(access.address), access.size, |_| {
                Some(stamp)
            });
        }
        false
    }
}

pub struct Memory<'a> {
    pub past: &'a PastLaunch,
    pub launch: &'a Launch,
    pub stepper: Stepper,
    pub group: Group,
    pub stamps: Stamps,
    bases: Box<dyn Fn(Allocation) -> u64>,
}

impl<'a> Memory<'a> {
    pub fn new(
        past: &'a PastLaunch,
        launch: &'a Launch,
        mut stepper: Stepper,
        ordinal: u64,
    ) -> Result<Self> {
        let bases = Box::new(launch.addresses()?);
        let params = (0..launch.args.len() as u32).map(Allocation::Parameter);
        let mut allocations = FxHashMap::default();
        for param in params.clone() {
            let first = address::split(launch.by_number(bases(param))).0;
            allocations.insert(param.number(), first);
        }
        let variables = launch.module().variables.iter();
        let shared = variables.filter(|(_, it)| matches!(it.space, Space::Local | Space::Global));
        for allocation in params.chain(shared.map(|(id, _)| Allocation::Variable(id))) {
            if stepper.may_write(allocation) {
                stepper.observe(allocation, false, true);
            }
        }
        if launch.shared.is_reachable() {
            stepper.observe_shared(false, true);
        }
        Ok(Memory {
            past,
            launch,
            group: stepper.start_group(ordinal)?,
            stepper,
            stamps: Stamps {
                pages: FxHashMap::default(),
                allocations,
                round: 0,
                is_shadowed: false,
            },
            bases,
        })
    }

    /// Goes on to another group, with global memory as the last has left it.
    pub fn restart(&mut self, ordinal: u64) -> Result<()> {
        self.group = self.stepper.start_group(ordinal)?;
        self.stamps.pages.clear();
        Ok(())
    }

    /// The pointer to an allocation that a work-item sees.
    pub fn pointer(&self, allocation: Allocation, local: u32) -> u64 {
        let is_private = self.past.space(allocation) == Some(Space::Private);
        let is_own = is_private && matches!(allocation, Allocation::Variable(_));
        (self.bases)(allocation) + u64::from(is_own) * (u64::from(local) << PRIVATE_ITEM_SHIFT)
    }

    pub fn slot(&mut self, pointer: u64, size: u8) -> Slot {
        if let Some(address) = self.launch.shared.by_number(pointer) {
            return Slot { address, size };
        }
        let (tag, offset) = address::tag_and_offset(pointer);
        let known = self.stamps.allocations.entry(tag);
        let allocation = known.or_insert_with(|| address::split(self.launch.by_number(pointer)).0);
        Slot {
            address: allocation.base().wrapping_add_signed(offset),
            size,
        }
    }

    /// The bits in a slot, and where they are from. The stepper has not yet run the present statement.
    pub fn read(&self, slot: Slot, local: u32) -> (u64, Source) {
        let mut bytes = [0; 8];
        let own = &mut bytes[..slot.size.into()];
        let Some(mut source) = self.read_unstamped(slot.address, own) else {
            return (0, Source::OutOfBounds);
        };
        let mut latest = None;
        for (byte, address) in own.iter_mut().zip(slot.bytes()) {
            let Some(stamp) = self.stamps.get(address) else {
                continue;
            };
            let own = stamp.own.filter(|_| u32::from(stamp.local) == local);
            *byte = own.map_or(*byte, |it| it.1);
            let time = Some((stamp.round, own.map(|it| it.0)));
            if time > latest {
                let other = Source::Other {
                    local: stamp.local,
                    round: stamp.round,
                };
                (latest, source) = (time, own.map_or(other, |it| Source::Own(it.0)));
            }
        }
        (u64::from_le_bytes(bytes), source)
    }

    /// `None` if the bytes are out of bounds.
    pub fn read_unstamped(&self, address: u64, into: &mut [u8]) -> Option<Source> {
        let (allocation, offset) = self.past.split(address);
        let bytes = u64::try_from(offset)
            .ok()
            .map(|it| it..it + into.len() as u64)?;
        let space = self.past.space(allocation)?;
        let argument = match allocation {
            Allocation::Variable(id) if space == Space::Private => {
                let module = self.past.module();
                // A debugger's expression has variables of its own.
                let size = module.variables.get(id).map(|it| module.types.size(it.ty));
                return size
                    .is_none_or(|size| bytes.end <= size)
                    .then_some(Source::Unwritten);
            }
            Allocation::Parameter(index) => self.launch.args.get(index as usize),
            _ => None,
        };
        if let Some(Argument::Value(value)) = argument {
            into.copy_from_slice(value.get(bytes.start as usize..bytes.end as usize)?);
            return Some(Source::Argument);
        }
        if self.stepper.read(&self.group, address, into) < into.len() {
            return None;
        }
        Some(match space {
            Space::Local => Source::Unwritten,
            _ => Source::Earlier,
        })
    }

    /// Whether a slot that nothing in the group has written was not written before it either.
    pub fn is_blank(&self, slot: Slot) -> bool {
        let (allocation, offset) = address::split(slot.address);
        self.launch.view_of(allocation).is_some_and(|view| {
            let start = view.offset + offset as u64;
            !view
                .buffer
                .unwritten(start..start + u64::from(slot.size))
                .is_empty()
        })
    }

    pub fn write(&mut self, slot: Slot, bits: u64, local: u32, store: NodeId) {
        let (local, round) = (local as u16, self.stamps.round);
        let own = |at: u64| Some((store, bits.to_le_bytes()[at as usize]));
        let stamp = |at| {
            Some(Stamp {
                local,
                round,
                own: own(at),
            })
        };
        self.stamps.set(slot.address, slot.size.into(), stamp);
    }

    pub fn forget(&mut self, address: u64, size: u64) {
        self.stamps.set(address, size, |_| None);
    }
}
