//! The accesses that ended groups have left on one page, packed: a scatter leaves one for each element.

use super::access::{Access, AccessKind, Items, Special, Values};

const KINDS: [AccessKind; 4] = [
    AccessKind::Read,
    AccessKind::Write,
    AccessKind::AtomicRead,
    AccessKind::AtomicWrite,
];
/// The most bytes that a record takes.
const MAX_SIZE: usize = 128;

#[derive(Clone, Copy, Debug)]
pub(super) struct Record<'a> {
    pub access: Access,
    pub group: u64,
    pub line: u8,
    /// What a plain write left in its bytes.
    packed: &'a [u8],
}

impl Record<'_> {
    pub fn values(&self) -> Values {
        let mut values = Values::default();
        if self.access.kind == AccessKind::Write {
            values.set(self.access.bytes, self.packed);
        }
        values
    }
}

#[derive(Debug, Default)]
pub(super) struct Records {
    bytes: Vec<u8>,
    pub count: usize,
    /// Groups come roughly in order, so each is kept as its difference from the last in bits.
    last_group: u64,
}

impl Records {
    /// The access must have bytes.
    pub fn push(&mut self, access: Access, group: u64, line: u8, values: &Values) {
        let group = group ^ std::mem::replace(&mut self.last_group, group);
        let Records { bytes, count, .. } = self;
        if bytes.spare_capacity_mut().len() < MAX_SIZE {
            // Doubling would waste too much.
            bytes.reserve_exact(MAX_SIZE + bytes.len() / 8);
        }
        let first = access.bytes.trailing_zeros();
        bytes.extend([line, first as u8]);
        let site =
            u64::from(access.site) << 4 | (access.kind as u64) << 2 | access.outer_kind as u64;
        let items = access.items.0 ^ Items::one(0).0;
        for number in [access.bytes >> first, site, items, group] {
            leb128::write::unsigned(bytes, number).expect("a vector takes any bytes");
        }
        if access.kind == AccessKind::Write {
            values.pack(access.bytes, bytes);
        }
        *count += 1;
    }

    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        let (mut rest, mut group) = (&self.bytes[..], 0);
        std::iter::from_fn(move || {
            let (line, first) = (*rest.split_off_first()?, *rest.split_off_first()?);
            let [bytes, site, items, change] =
                [(); 4].map(|()| leb128::read::unsigned(&mut rest).expect("`push` wrote it"));
            group ^= change;
            let access = Access {
                bytes: bytes << first,
                site: (site >> 4) as u32,
                items: Items(items ^ Items::one(0).0),
                kind: KINDS[site as usize >> 2 & 3],
                outer_kind: KINDS[site as usize & 3],
                special: Special::None,
            };
            let size = if access.kind == AccessKind::Write {
                bytes.count_ones()
            } else {
                0
            };
            let packed = rest.split_off(..size as usize)?;
            Some(Record {
                access,
                group,
                line,
                packed,
            })
        })
    }
}
