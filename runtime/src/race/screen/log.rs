//! A record of accesses to one address space, from which a tracker can be shown them later.

use std::ops::{Index, Range};

use bytemuck::{Pod, Zeroable, cast_slice};
use rustc_hash::FxHashMap;

use crate::race::{AccessKind, AtomicAccess, Lanes, Races, Tracker};

const MAX_LANES: usize = u32::BITS as usize;
/// A group's log is given up at this size.
const MAX_BYTES: usize = 32 << 20;

/// What is the same each time that a site reaches a memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pattern {
    pub site: u32,
    pub memory: u32,
    pub size: u32,
    pub kind: AccessKind,
    /// Offsets count from here, so that they fit in 32 bits.
    pub base: u64,
    /// From each lane's offset to the next one's, if that is fixed.
    pub stride: Option<i32>,
}

impl Pattern {
    /// The bytes that are logged for each lane.
    #[inline]
    pub fn value_size(&self) -> usize {
        usize::from(self.kind == AccessKind::Write) * self.size as usize
    }
}

/// Numbers patterns, and their memories, from 0.
#[derive(Clone, Debug, Default)]
pub(super) struct Patterns {
    /// Each with its memory's slot.
    all: Vec<(Pattern, usize)>,
    numbers: FxHashMap<Pattern, u32>,
    pub slots: FxHashMap<u32, usize>,
}

impl Patterns {
    pub fn number(&mut self, pattern: Pattern) -> u32 {
        if let Some(&known) = self.numbers.get(&pattern) {
            return known;
        }
        let (number, slot) = (self.all.len() as u32, self.slot(pattern.memory));
        self.all.push((pattern, slot));
        self.numbers.insert(pattern, number);
        number
    }

    pub fn slot(&mut self, memory: u32) -> usize {
        let next = self.slots.len();
        *self.slots.entry(memory).or_insert(next)
    }

    #[inline]
    pub fn with_slot(&self, number: u32) -> (&Pattern, usize) {
        let (pattern, slot) = &self.all[number as usize];
        (pattern, *slot)
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }
}

impl Index<u32> for Patterns {
    type Output = Pattern;

    #[inline]
    fn index(&self, number: u32) -> &Pattern {
        self.with_slot(number).0
    }
}

/// One access of the source, by neighbouring work-items.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Touch {
    pub pattern: u32,
    pub first_item: u32,
    pub mask: u32,
    /// With a stride, the first lane's offset. Without, where the lanes' are in [`Log::offsets`].
    pub first: u32,
    /// Where a write's are in [`Log::values`].
    pub values: u32,
}

#[derive(Clone, Debug)]
pub(super) enum Event {
    /// One that swaps, or whose scope is narrow. The others are touches.
    Atomic(AtomicAccess),
    /// The work-item, the flags, the order and the scope.
    Fence([u32; 4]),
    /// The flags, and the members unless the whole group takes part.
    Barrier(u32, Option<Range<u32>>),
    /// In a journal, the start of a group: its serial number on its worker, and its index.
    Group(u32, u64),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Log {
    pub touches: Vec<Touch>,
    /// Each with the number of touches before it.
    pub events: Vec<(usize, Event)>,
    pub offsets: Vec<u32>,
    values: Vec<u8>,
}

/// What is left of a log whose other parts have been written out.
#[derive(Clone, Debug)]
pub(super) struct Frozen {
    events: Vec<(usize, Event)>,
    /// Of its touches, offsets and values.
    sizes: [usize; 3],
}

impl Frozen {
    pub fn byte_size(&self) -> usize {
        self.sizes.iter().sum()
    }

    /// Takes its bytes from the start of these.
    pub fn thaw(&self, bytes: &mut &[u8]) -> Log {
        let [touches, offsets, values] =
            (self.sizes).map(|size| bytes.split_off(..size).expect("`freeze` wrote them"));
        Log {
            touches: bytemuck::pod_collect_to_vec(touches),
            events: self.events.clone(),
            offsets: bytemuck::pod_collect_to_vec(offsets),
            values: values.into(),
        }
    }
}

pub(super) enum Entry<'a> {
    Touch(&'a Touch),
    Event(&'a Event),
}

#[inline]
pub(super) fn each_lane(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

impl Log {
    #[inline]
    pub fn push(&mut self, pattern: u32, first_item: u32, mask: u32, first: u32, values: &[u8]) {
        self.touches.push(Touch {
            pattern,
            first_item,
            mask,
            first,
            values: self.values.len() as u32,
        });
        if !values.is_empty() {
            self.values.extend_from_slice(values);
        }
    }

    #[inline]
    pub fn push_scattered(
        &mut self,
        pattern: u32,
        first_item: u32,
        mask: u32,
        offsets: &[u32],
        values: &[u8],
    ) {
        self.push(pattern, first_item, mask, self.offsets.len() as u32, values);
        self.offsets.extend_from_slice(offsets);
    }

    /// Takes some lanes of another log's touch, without the room of long gaps between them.
    pub fn copy(&mut self, from: &Log, touch: &Touch, pattern: &Pattern, mut mask: u32) {
        let size = pattern.value_size();
        let is_dense = mask & mask.wrapping_add(1) == 0
            || mask.count_ones() * 4 >= u32::BITS - mask.leading_zeros();
        while mask != 0 {
            let lane = mask.trailing_zeros() as usize;
            let part = if is_dense { mask >> lane } else { 1 };
            let count = (u32::BITS - part.leading_zeros()) as usize;
            let values = &from.values[touch.values as usize + lane * size..][..count * size];
            let item = touch.first_item + lane as u32;
            match pattern.stride {
                Some(_) => {
                    let first = from.offset(touch, pattern, lane) - pattern.base;
                    self.push(touch.pattern, item, part, first as u32, values);
                }
                None => {
                    let offsets = &from.offsets[touch.first as usize + lane..][..count];
                    self.push_scattered(touch.pattern, item, part, offsets, values);
                }
            }
            mask &= !(part << lane);
        }
    }

    pub fn note(&mut self, event: Event) {
        self.events.push((self.touches.len(), event));
    }

    pub fn clear(&mut self) {
        self.touches.clear();
        self.events.clear();
        self.offsets.clear();
        self.values.clear();
    }

    /// Writes at most [`Log::byte_size`] bytes. `events` take the place of its own.
    pub fn freeze(&self, events: Vec<(usize, Event)>, mut into: &mut [u8]) -> Frozen {
        let parts: [&[u8]; 3] = [
            cast_slice(&self.touches),
            cast_slice(&self.offsets),
            &self.values,
        ];
        for part in parts {
            into.split_off_mut(..part.len())
                .expect("there is room")
                .copy_from_slice(part);
        }
        let sizes = parts.map(<[u8]>::len);
        Frozen { events, sizes }
    }

    #[inline]
    pub fn byte_size(&self) -> usize {
        size_of_val(&self.touches[..])
            + size_of_val(&self.events[..])
            + size_of_val(&self.offsets[..])
            + self.values.len()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.byte_size() > MAX_BYTES
    }

    #[inline]
    pub fn offset(&self, touch: &Touch, pattern: &Pattern, lane: usize) -> u64 {
        let from_base = match pattern.stride {
            Some(stride) => (touch.first).wrapping_add_signed(stride.wrapping_mul(lane as i32)),
            None => self.offsets[touch.first as usize + lane],
        };
        pattern.base + u64::from(from_base)
    }

    /// What a lane of a plain write has written.
    #[inline]
    pub fn value(&self, touch: &Touch, pattern: &Pattern, lane: usize) -> &[u8] {
        &self.values[touch.values as usize + lane * pattern.value_size()..][..pattern.value_size()]
    }

    /// Of a touch without a stride, up to its last lane. Those of idle lanes mean nothing.
    #[inline]
    fn offsets_of(&self, touch: &Touch) -> &[u32] {
        &self.offsets[touch.first as usize..][..(u32::BITS - touch.mask.leading_zeros()) as usize]
    }

    /// Whether the lanes of a touch are sure to reach the same offsets in another of a like pattern,
    /// which has them all.
    #[inline]
    pub fn has_same_offsets(&self, touch: &Touch, other: &Touch, pattern: &Pattern) -> bool {
        match pattern.stride {
            Some(_) => touch.first == other.first,
            None => self.offsets_of(other).starts_with(self.offsets_of(touch)),
        }
    }

    /// Whether the lanes of a touch are scattered, and are sure to reach one granule each.
    #[inline]
    pub fn are_single_granules(&self, touch: &Touch, pattern: &Pattern, shift: u32) -> bool {
        let any_bits = || match pattern.stride {
            Some(stride) => touch.first | stride as u32,
            None => self.offsets_of(touch).iter().fold(0, |any, it| any | it),
        };
        pattern.size == 1 << shift
            && pattern
                .stride
                .is_none_or(|stride| stride != 0 && stride as u32 != pattern.size)
            && (any_bits() | pattern.base as u32) & (pattern.size - 1) == 0
    }

    /// Each lane that takes part, with its offset from the pattern's base.
    #[inline(always)]
    pub fn lane_offsets(
        &self,
        touch: &Touch,
        pattern: &Pattern,
    ) -> impl Iterator<Item = (usize, u32)> {
        let listed = match pattern.stride {
            Some(_) => &[],
            None => self.offsets_of(touch),
        };
        let (first, stride) = (touch.first, pattern.stride.unwrap_or_default());
        each_lane(touch.mask).map(move |lane| match listed.get(lane) {
            Some(&offset) => (lane, offset),
            None => (
                lane,
                first.wrapping_add_signed(stride.wrapping_mul(lane as i32)),
            ),
        })
    }

    /// The runs of bytes that a touch reaches, each with its lanes.
    #[inline(always)]
    pub fn spans(
        &self,
        touch: &Touch,
        pattern: &Pattern,
    ) -> impl Iterator<Item = (Range<u64>, u32)> {
        let mut left = touch.mask;
        std::iter::from_fn(move || {
            let lowest = (left != 0).then(|| left & left.wrapping_neg())?;
            let (lanes, count) = match pattern.stride {
                Some(0) => (left, 1),
                Some(stride) if stride as u32 == pattern.size => {
                    let run = left & !left.wrapping_add(lowest);
                    (run, (run >> run.trailing_zeros()).trailing_ones())
                }
                _ => (lowest, 1),
            };
            let start = self.offset(touch, pattern, left.trailing_zeros() as usize);
            left &= !lanes;
            Some((
                start..start + u64::from(count) * u64::from(pattern.size),
                lanes,
            ))
        })
    }

    /// In their order, from a touch on.
    pub fn entries(&self, mut next: usize) -> impl Iterator<Item = Entry<'_>> {
        let mut events = self.events.iter().peekable();
        std::iter::from_fn(move || match events.next_if(|(at, _)| *at <= next) {
            Some((_, event)) => Some(Entry::Event(event)),
            None => {
                next += 1;
                self.touches.get(next - 1).map(Entry::Touch)
            }
        })
    }

    /// Shows a tracker some lanes of a touch.
    pub fn replay(
        &self,
        touch: &Touch,
        pattern: &Pattern,
        mask: u32,
        tracker: &mut Tracker,
        races: &Races,
    ) {
        let mut offsets = [0; MAX_LANES];
        each_lane(mask).for_each(|lane| offsets[lane] = self.offset(touch, pattern, lane));
        tracker.access(
            races,
            Lanes {
                mask,
                offsets: &offsets,
                ..self.lanes(touch, pattern)
            },
        );
    }

    /// Shows it some bytes of one lane.
    pub fn replay_part(
        &self,
        touch: &Touch,
        pattern: &Pattern,
        (lane, bytes): (usize, Range<u64>),
        tracker: &mut Tracker,
        races: &Races,
    ) {
        let whole = self.lanes(touch, pattern);
        let before = bytes.start - self.offset(touch, pattern, lane);
        let values = whole
            .values
            .get(lane * whole.size as usize + before as usize..);
        let part = Lanes {
            first_item: touch.first_item + lane as u32,
            mask: 1,
            offsets: &[bytes.start],
            size: (bytes.end - bytes.start) as u32,
            values: values.unwrap_or_default(),
            ..whole
        };
        tracker.access(races, part);
    }

    /// Without its offsets.
    fn lanes(&self, touch: &Touch, pattern: &Pattern) -> Lanes<'_> {
        Lanes {
            site: pattern.site,
            memory: pattern.memory,
            first_item: touch.first_item,
            mask: touch.mask,
            offsets: &[],
            size: pattern.size,
            kind: pattern.kind,
            values: &self.values[touch.values as usize..],
        }
    }
}

impl Event {
    pub fn replay(&self, space: usize, tracker: &mut Tracker, races: &Races) {
        match *self {
            Event::Atomic(atomic) => tracker.atomic(races, atomic),
            Event::Fence([item, flags, order, scope]) => {
                tracker.fence_in(space, item, flags, order, scope)
            }
            Event::Barrier(flags, ref members) => tracker.barrier_in(space, flags, members.clone()),
            Event::Group(serial, group) => tracker.begin_group(serial.into(), group),
        }
    }
}
