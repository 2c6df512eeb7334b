//! Remembers each work-item's latest faults, which may be the causes of its next ones.

use clstep_passes::Use;
use smallvec::SmallVec;

use crate::{Circumstances, Fault, FaultKey, Reason};

/// How many of a work-item's latest faults are considered as causes.
const MAX_PRECURSORS: usize = 8;

/// An earlier fault that gave a zero in place of a value, and so may have caused a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Precursor {
    pub key: FaultKey,
    /// Whether it has happened again since the later fault last did.
    pub is_fresh: bool,
}

/// The faults of one group that may cause its later ones.
#[derive(Clone, Debug, Default)]
pub struct Precursors {
    /// By work-item: its place in `histories`, plus 1, or 0. Neighbours mostly share theirs.
    items: Vec<u32>,
    /// Each with the number of work-items that have it.
    histories: Vec<(History, u32)>,
    /// The places that none has.
    free: Vec<u32>,
    failed_reads: Vec<FaultKey>,
}

/// Each fault, with the faults that have come after its latest repeat.
type History = SmallVec<[(FaultKey, SmallVec<[FaultKey; 1]>); 1]>;

impl Precursors {
    pub fn clear(&mut self) {
        self.items.clear();
        self.histories.clear();
        self.free.clear();
        self.failed_reads.clear();
    }

    /// Whether two work-items have met the same faults so far.
    #[inline]
    pub fn agree(&self, a: u32, b: u32) -> bool {
        let [a, b] = [a, b].map(|item| self.place_of(item));
        a == b || self.history(a) == self.history(b)
    }

    /// Notes that a higher work-item, which agreed with another, has met that one's last fault too.
    #[inline]
    pub fn copy(&mut self, from: u32, to: u32) {
        if let place @ 1.. = self.place_of(from) {
            self.assign(to, place);
        }
    }

    #[inline]
    fn place_of(&self, item: u32) -> u32 {
        self.items.get(item as usize).copied().unwrap_or(0)
    }

    fn history(&self, place: u32) -> &[(FaultKey, SmallVec<[FaultKey; 1]>)] {
        (place.checked_sub(1)).map_or(&[], |index| &self.histories[index as usize].0)
    }

    #[inline]
    fn assign(&mut self, item: u32, place: u32) {
        if self.items.len() <= item as usize {
            self.items
                .resize((item as usize + 1).next_power_of_two(), 0);
        }
        self.histories[place as usize - 1].1 += 1;
        if let old @ 1.. = std::mem::replace(&mut self.items[item as usize], place) {
            let users = &mut self.histories[old as usize - 1].1;
            *users -= 1;
            self.free.extend((*users == 0).then_some(old));
        }
    }

    /// A history that no other work-item shares.
    fn own_history(&mut self, item: u32) -> &mut History {
        let mut place = self.place_of(item);
        if place == 0 || self.histories[place as usize - 1].1 > 1 {
            let copy = self.history(place).into();
            place = self.free.pop().unwrap_or_else(|| {
                self.histories.push(Default::default());
                self.histories.len() as u32
            });
            self.histories[place as usize - 1].0 = copy;
            self.assign(item, place);
        }
        &mut self.histories[place as usize - 1].0
    }

    /// Remembers a work-item's fault, and adds those that may have caused it to its circumstances.
    pub fn note(&mut self, item: u32, key: FaultKey, fault: &Fault, into: &mut Circumstances) {
        match fault {
            Fault::Divergence(_) => {
                let reads = self.failed_reads.iter();
                into.precursors.extend(reads.map(|&key| Precursor {
                    key,
                    is_fresh: true,
                }));
            }
            Fault::DivisionByZero
            | Fault::NotFinite { .. }
            | Fault::Forbidden(_, Reason::Null)
            | Fault::OutOfBounds(_)
            | Fault::Subscript { .. } => {
                let has_any = self.place_of(item) != 0;
                let earlier = has_any
                    .then(|| self.own_history(item))
                    .into_iter()
                    .flatten();
                for (earlier, followers) in earlier.filter(|(earlier, _)| *earlier != key) {
                    let is_fresh = !followers.contains(&key);
                    followers.extend(is_fresh.then_some(key));
                    into.precursors.push(Precursor {
                        key: *earlier,
                        is_fresh,
                    });
                }
            }
            _ => {}
        }
        if fault.is_failed_read()
            && self.failed_reads.len() < MAX_PRECURSORS
            && !self.failed_reads.contains(&key)
        {
            self.failed_reads.push(key);
        }
        if fault.is_failed_read()
            || matches!(
                fault,
                Fault::Uninitialized {
                    used_for: Use::Address,
                    ..
                }
            )
        {
            let own = self.own_history(item);
            own.retain(|(known, _)| *known != key);
            own.drain(..(own.len() + 1).saturating_sub(MAX_PRECURSORS));
            own.push((key, SmallVec::new()));
        }
    }
}
