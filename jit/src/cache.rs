//! Finds a shared allocation's number from an address, mostly with one look.

use std::ops::RangeInclusive;

/// Where addresses were found before. Generated code reads it, and asks the hook about the rest.
///
/// An address has two slots. The first serves a whole block of a large allocation, and the second
/// tells apart the small ones that share such a block.
#[derive(Debug)]
pub struct AddressCache {
    slots: Box<[Cached]>,
    misses: usize,
}

/// The allocation of `size` addresses from `start`.
#[repr(C, align(32))]
#[derive(Clone, Copy, Debug, Default)]
pub struct Cached {
    pub(crate) start: u64,
    pub(crate) size: u64,
    pub(crate) number: u64,
}

impl AddressCache {
    /// How many low bits of an address each of its slots ignores.
    pub(crate) const SHIFTS: [u32; 2] = [16, 7];
    /// Multiplying by it mixes all bits into the upper half.
    pub(crate) const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;

    /// Without `is_used` it is as small as it can be.
    pub fn new(is_used: bool) -> AddressCache {
        AddressCache::of_size(if is_used { 128 } else { 1 })
    }

    fn of_size(size: usize) -> AddressCache {
        AddressCache {
            slots: vec![Cached::default(); size].into(),
            misses: 0,
        }
    }

    /// `allocations` is how many there are, which limits how far the cache grows.
    pub fn add(
        &mut self,
        address: u64,
        addresses: RangeInclusive<u64>,
        number: u32,
        allocations: usize,
    ) {
        self.misses += 1;
        if self.misses > self.slots.len() && self.slots.len() < (2 * allocations).max(4096) {
            *self = AddressCache::of_size(4 * self.slots.len());
        }
        for shift in AddressCache::SHIFTS {
            let slot = (address >> shift).wrapping_mul(AddressCache::MIXER) >> 32 & self.mask();
            self.slots[slot as usize] = Cached {
                start: *addresses.start(),
                size: addresses.end() - addresses.start() + 1,
                number: number.into(),
            };
        }
    }

    /// For [`Context::cached`](crate::Context).
    pub fn as_ptr(&self) -> *const Cached {
        self.slots.as_ptr()
    }

    /// For [`Context::cache_mask`](crate::Context).
    pub fn mask(&self) -> u64 {
        self.slots.len() as u64 - 1
    }
}
