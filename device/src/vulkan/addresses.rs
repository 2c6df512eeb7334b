//! Moves a snapshot's device addresses to where its memories lie on this device, and back.
//!
//! Nothing says which bytes are pointers. Each aligned word that holds an address within one of the
//! snapshot's ranges, or at the end of one, is taken for one.

use std::borrow::Cow;
use std::collections::BTreeMap;

use clstep_launch::Addressed;

/// For each way, by the start of a range: its size, and its start on the other side.
pub(super) struct Relocation([BTreeMap<u64, (u64, u64)>; 2]);

impl Relocation {
    pub fn new(ranges: &[Addressed], address_of_memory: impl Fn(usize) -> u64) -> Relocation {
        let (mut forth, mut back) = (BTreeMap::new(), BTreeMap::new());
        // Of ranges that overlap, the largest is entered last, and so prevails.
        let mut ranges = Vec::from_iter(ranges);
        ranges.sort_by_key(|it| it.range.end - it.range.start);
        for it in ranges {
            let (size, theirs) = (
                it.range.end - it.range.start,
                address_of_memory(it.memory) + it.range.start,
            );
            forth.insert(it.address, (size, theirs));
            back.insert(theirs, (size, it.address));
        }
        Relocation([forth, back])
    }

    pub fn for_device<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        relocate(&self.0[0], bytes)
    }

    pub fn for_emulator<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        relocate(&self.0[1], bytes)
    }
}

fn relocate<'a>(ranges: &BTreeMap<u64, (u64, u64)>, bytes: &'a [u8]) -> Cow<'a, [u8]> {
    if ranges.is_empty() {
        return bytes.into();
    }
    let mut moved = bytes.to_vec();
    for word in moved.as_chunks_mut().0 {
        let address = u64::from_le_bytes(*word);
        if let Some((start, &(size, other))) = ranges.range(..=address).next_back()
            && address - start <= size
        {
            *word = (other + (address - start)).to_le_bytes();
        }
    }
    moved.into()
}
