//! Which granules of one memory a worker's groups have reached, and how.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::log::{Log, Pattern, Touch, each_lane};
use super::paged::Paged;
use crate::race::access::{AccessKind, LINE};

/// The words in a page. A word has a bit for each of 32 granules.
const PAGE: usize = 256;
/// The pages that are found without hashing.
const NEAR_PAGES: u64 = 1 << 17;

/// Each kind of mark has a plane of its own, so that a memory that is only written needs only one.
pub(super) const READ: usize = 0;
pub(super) const WRITTEN: usize = 1;
pub(super) const ATOMIC: usize = 2;
pub(super) const SUSPECT: usize = 3;

pub(super) fn plane_of(kind: AccessKind) -> usize {
    match kind {
        AccessKind::Read => READ,
        AccessKind::Write => WRITTEN,
        AccessKind::AtomicRead | AccessKind::AtomicWrite => ATOMIC,
    }
}

/// What the plain writes to a memory have had in common. Writes of one value do not race.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Writes {
    #[default]
    None,
    /// Each was aligned, and had this size and these bits.
    Alike(u32, u64),
    Differing,
}

impl Writes {
    pub fn and(self, other: Writes) -> Writes {
        match (self, other) {
            (Writes::None, only) | (only, Writes::None) => only,
            _ if self == other => self,
            _ => Writes::Differing,
        }
    }

    /// Takes in a plain write.
    pub fn note(&mut self, log: &Log, touch: &Touch, pattern: &Pattern) {
        for lane in each_lane(touch.mask) {
            let (size, offset) = (pattern.size, log.offset(touch, pattern, lane));
            *self = self.and(match (size, log.value(touch, pattern, lane)) {
                (1 | 2 | 4 | 8, bytes) if offset & u64::from(size - 1) == 0 => Writes::Alike(
                    size,
                    bytes.iter().fold(0, |bits, &it| bits << 8 | u64::from(it)),
                ),
                _ => Writes::Differing,
            });
            if *self == Writes::Differing {
                return;
            }
        }
    }
}

/// What some lanes of a touch reach in one word.
#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    /// The word's index in each plane.
    pub at: u32,
    pub bits: u32,
    pub lanes: u32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Marks {
    /// A granule has `1 << shift` bytes.
    pub shift: u32,
    /// By the number of a page: its place in the planes plus 1, or 0.
    places: Vec<u32>,
    /// The same for those past `NEAR_PAGES`.
    far_places: FxHashMap<u64, u32>,
    /// By place.
    numbers: Vec<u64>,
    /// Each is empty until it has a mark, and from then on has room for all pages.
    pub planes: [Vec<u32>; 4],
    pub writes: Writes,
    /// By line: the serial number of the first group whose accesses went to the tracker, or 0.
    pub suspect_since: Paged<u32>,
}

/// The words that cover some bytes, each with the bits of their granules.
#[inline(always)]
pub(super) fn words(bytes: Range<u64>, shift: u32) -> impl Iterator<Item = (u64, u32)> {
    let (first, last) = (bytes.start >> shift, (bytes.end - 1) >> shift);
    (first / 32..last / 32 + 1).map(move |word| {
        let (low, high) = (first.saturating_sub(32 * word), (last - 32 * word).min(31));
        (word, u32::MAX << low & u32::MAX >> (31 - high))
    })
}

/// Gathers neighbouring lanes that reach the same word into one piece.
struct Splitter<'a> {
    marks: &'a mut Marks,
    into: &'a mut Vec<Piece>,
    word: u64,
    bits: u32,
    lanes: u32,
    /// The bits that two lanes have had.
    shared: u32,
}

impl Splitter<'_> {
    #[inline(always)]
    fn add(&mut self, word: u64, bits: u32, lanes: u32) {
        if word != self.word {
            self.close();
            (self.word, self.bits, self.lanes) = (word, 0, 0);
        }
        self.shared |= self.bits & bits;
        (self.bits, self.lanes) = (self.bits | bits, self.lanes | lanes);
    }

    #[inline(always)]
    fn close(&mut self) {
        if self.bits != 0 {
            let (at, bits, lanes) = (self.marks.index_of(self.word), self.bits, self.lanes);
            self.into.push(Piece { at, bits, lanes });
        }
    }
}

impl Marks {
    pub fn new(shift: u32, excuses_equal: bool) -> Marks {
        Marks {
            shift,
            writes: if excuses_equal {
                Writes::None
            } else {
                Writes::Differing
            },
            ..Marks::default()
        }
    }

    /// Whether an access that sets a mark in one plane may race with one that has in another.
    pub fn conflicts(&self, own: usize, other: usize) -> bool {
        own != other || own == WRITTEN && self.writes == Writes::Differing
    }

    #[inline(always)]
    pub fn index_of(&mut self, word: u64) -> u32 {
        let place = match self.places.get((word / PAGE as u64) as usize) {
            Some(&place @ 1..) => place,
            _ => self.find_page(word / PAGE as u64),
        };
        (place - 1) * PAGE as u32 + (word % PAGE as u64) as u32
    }

    #[inline(never)]
    fn find_page(&mut self, number: u64) -> u32 {
        let place = if number < NEAR_PAGES {
            self.places
                .resize(self.places.len().max(number as usize + 1), 0);
            &mut self.places[number as usize]
        } else {
            self.far_places.entry(number).or_default()
        };
        if *place == 0 {
            self.numbers.push(number);
            for plane in self.planes.iter_mut().filter(|it| !it.is_empty()) {
                plane.resize(self.numbers.len() * PAGE, 0);
            }
            *place = self.numbers.len() as u32;
        }
        *place
    }

    /// One that is about to get marks, once there is a page.
    #[inline(always)]
    pub fn open(&mut self, plane: usize) {
        if self.planes[plane].is_empty() {
            self.planes[plane] = vec![0; self.numbers.len() * PAGE];
        }
    }

    pub fn first_granule(&self, at: u32) -> u64 {
        (self.numbers[at as usize / PAGE] * PAGE as u64 + u64::from(at) % PAGE as u64) * 32
    }

    /// The lines that hold some granules of a word.
    pub fn lines(&self, at: u32, bits: u32) -> impl Iterator<Item = u64> + use<> {
        let (first, shift) = (self.first_granule(at), self.shift);
        each_lane(bits).map(move |bit| ((first + bit as u64) << shift) / u64::from(LINE))
    }

    /// Adds a touch's pieces. Says whether two of the lanes of one piece may share a byte.
    #[inline]
    pub fn split(
        &mut self,
        log: &Log,
        touch: &Touch,
        pattern: &Pattern,
        into: &mut Vec<Piece>,
    ) -> bool {
        let shift = self.shift;
        let mut splitter = Splitter {
            marks: self,
            into,
            word: u64::MAX,
            bits: 0,
            lanes: 0,
            shared: 0,
        };
        if log.are_single_granules(touch, pattern, shift) {
            for (lane, offset) in log.lane_offsets(touch, pattern) {
                let granule = (pattern.base + u64::from(offset)) >> shift;
                splitter.add(granule / 32, 1 << (granule % 32), 1 << lane);
            }
        } else {
            for (bytes, lanes) in log.spans(touch, pattern) {
                for (word, bits) in words(bytes, shift) {
                    splitter.add(word, bits, lanes);
                }
            }
        }
        splitter.close();
        splitter.shared != 0 || pattern.stride == Some(0) && !touch.mask.is_power_of_two()
    }

    /// From the group with this serial number on, the tracker gets all accesses to the line.
    pub fn suspect(&mut self, line: u64, serial: u32) {
        let since = self.suspect_since.at(line);
        if *since == 0 {
            *since = serial;
            let size = u64::from(LINE);
            for (word, bits) in words(line * size..(line + 1) * size, self.shift) {
                let at = self.index_of(word);
                self.open(SUSPECT);
                self.planes[SUSPECT][at as usize] |= bits;
            }
        }
    }

    /// Adds another worker's marks, and gives `visit` the lines that are suspect there or now.
    pub fn merge(&mut self, other: &Marks, mut visit: impl FnMut(u64)) {
        self.writes = self.writes.and(other.writes);
        let planes = || (0..other.planes.len()).filter(|&it| !other.planes[it].is_empty());
        for (place, &number) in other.numbers.iter().enumerate() {
            let page = |plane: usize| &other.planes[plane][place * PAGE..][..PAGE];
            let start = self.index_of(number * PAGE as u64) as usize;
            let mut met = [0; PAGE];
            for plane in planes() {
                if plane == SUSPECT {
                    met.iter_mut()
                        .zip(page(plane))
                        .for_each(|(met, bits)| *met |= bits);
                    continue;
                }
                for own in (0..SUSPECT).filter(|&own| self.conflicts(own, plane)) {
                    let own = self.planes[own].get(start..).unwrap_or_default();
                    let words = met.iter_mut().zip(own).zip(page(plane));
                    words.for_each(|((met, own), bits)| *met |= own & bits);
                }
            }
            for plane in planes().filter(|&plane| plane != SUSPECT) {
                self.open(plane);
                let words = self.planes[plane][start..].iter_mut().zip(page(plane));
                words.for_each(|(own, bits)| *own |= bits);
            }
            for (at, bits) in (start as u32..).zip(met).filter(|&(_, bits)| bits != 0) {
                self.lines(at, bits).for_each(&mut visit);
            }
        }
    }
}
