//! Reads the loads and stores that generated code shows to the race check.

use clstep_ir::machine::EventId;
use clstep_jit::{Action, Inbox, Notice, NoticeLayout, SPARE_SHADOW, Site, lane_size};
use clstep_passes::{Event, Shape, Spread, Tables};

use super::Turn;
use super::hook::each_lane;
use crate::race::{AccessKind, Lanes, Pattern, PatternId, Screen};

const MAX_LANES: usize = u32::BITS as usize;

/// A worker's inbox, and what makes it quick to read.
#[derive(Default)]
pub(super) struct Reader {
    inbox: Option<Box<Inbox>>,
    /// By the code's site: where its last notice went.
    routes: Vec<Option<Route>>,
    values: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Route {
    /// The allocation's.
    number: u32,
    pattern: PatternId,
    stride: Option<i32>,
    /// For lanes that turn out to lie side by side.
    in_a_row: PatternId,
    /// The highest offset that is in bounds and fits in 32 bits.
    last: u64,
}

/// One access, by the lanes of a batch.
struct Watched<'a> {
    notice: Notice,
    kind: AccessKind,
    spread: Spread,
    /// Those that differ by lane.
    offsets: &'a [u8],
    /// A write's, one after the other.
    values: &'a [u8],
}

impl Reader {
    pub fn new(sites: &[Site]) -> Reader {
        if !sites
            .iter()
            .any(|it| matches!(it.action, Action::Watch(..)))
        {
            return Reader::default();
        }
        Reader {
            // SAFETY: an inbox is plain bytes and a count.
            inbox: Some(unsafe { Box::new_zeroed().assume_init() }),
            routes: vec![None; sites.len()],
            values: Vec::new(),
        }
    }

    pub fn inbox(&mut self) -> *mut Inbox {
        (self.inbox.as_mut()).map_or(std::ptr::null_mut(), |inbox| &raw mut **inbox)
    }
}

impl Turn<'_, '_> {
    /// It must come before anything else that the race check is told.
    #[inline]
    pub(super) fn empty_inbox(&mut self) {
        let inbox = self.worker.reader.inbox();
        // SAFETY: the worker owns the inbox, and its code is stopped or in the hook.
        if let Some(inbox) = unsafe { inbox.as_mut() }.filter(|it| it.used != 0) {
            let used = std::mem::take(&mut inbox.used);
            self.read_notices(&inbox.bytes[..used]);
        }
    }

    fn read_notices(&mut self, mut bytes: &[u8]) {
        // SAFETY: the worker holds the code for longer than this call, and never changes it.
        let compiled = unsafe { &*std::sync::Arc::as_ptr(&self.worker.compiled) };
        let mut values = std::mem::take(&mut self.worker.reader.values);
        while let Some(header) = bytes.first_chunk::<{ size_of::<Notice>() }>() {
            // SAFETY: any bytes are a valid notice.
            let notice: Notice = unsafe { std::mem::transmute(*header) };
            let site = &compiled.code.sites[notice.site as usize];
            let Action::Watch(event, layout) = site.action else {
                unreachable!("only such sites post notices")
            };
            let NoticeLayout {
                values_at, size, ..
            } = layout;
            let (own, (shape, kind)) = (
                &bytes[..size as usize],
                describe(&compiled.unit.tables, event),
            );
            let slots = &own[values_at as usize..];
            let watched = Watched {
                notice,
                kind,
                spread: layout.offsets,
                offsets: &own[header.len()..],
                values: self.gather(site, shape, slots, notice.lanes, &mut values),
            };
            match &self.worker.reader.routes[notice.site as usize] {
                Some(route) if route.number == notice.number => {
                    self.send(site, shape, Some(*route), &watched)
                }
                _ => {
                    let route = self.route(site, shape, &watched);
                    self.worker.reader.routes[notice.site as usize] = route;
                    self.send(site, shape, route, &watched)
                }
            }
            bytes = &bytes[size as usize..];
        }
        self.worker.reader.values = values;
        self.after_watching();
    }

    /// An access that came by the hook. Its lanes may reach different allocations.
    pub(super) fn watch_lanes(
        &mut self,
        site: &Site,
        tables: &Tables,
        event: EventId,
        first_item: u32,
        lanes: u32,
    ) {
        let mut left = lanes;
        while left != 0 {
            let number = |lane| self.operand(0, site.operands[0], lane);
            let first = number(left.trailing_zeros());
            let alike = each_lane(left).filter(|&lane| number(lane) == first);
            let alike = alike.fold(0, |lanes, lane| lanes | 1 << lane);
            self.watch_allocation(site, describe(tables, event), first_item, alike);
            left ^= alike;
        }
    }

    fn watch_allocation(
        &mut self,
        site: &Site,
        (shape, kind): (&Shape, AccessKind),
        first_item: u32,
        lanes: u32,
    ) {
        self.empty_inbox();
        let slot_size = 8 * self.worker.compiled.code.layout.lanes as usize;
        let scratch = &raw const self.worker.scratch.bytes()[SPARE_SHADOW + slot_size..];
        // SAFETY: nothing writes to the scratch meanwhile.
        let (offsets, slots) = unsafe { &*scratch }.split_at(slot_size);
        let mut values = std::mem::take(&mut self.worker.reader.values);
        let watched = Watched {
            notice: Notice {
                site: 0,
                lanes,
                first_item,
                number: self.operand(0, site.operands[0], lanes.trailing_zeros()) as u32,
                base: 0,
                index: 0,
            },
            kind,
            spread: Spread::Varying,
            offsets,
            values: self.gather(site, shape, slots, lanes, &mut values),
        };
        let route = self.route(site, shape, &watched);
        self.send(site, shape, route, &watched);
        self.worker.reader.values = values;
        self.after_watching();
    }

    /// The bytes that each lane writes, from a slot for each piece.
    #[inline(always)]
    fn gather<'v>(
        &self,
        site: &Site,
        shape: &Shape,
        slots: &'v [u8],
        lanes: u32,
        values: &'v mut Vec<u8>,
    ) -> &'v [u8] {
        let (count, size) = (self.worker.compiled.code.layout.lanes, shape.size as usize);
        match &shape.pieces[..] {
            // Only a plain write has operands after its number and its offset.
            _ if site.operands.len() == 2 => &[],
            [piece] if lane_size(piece.ty) == size => &slots[..count as usize * size],
            _ => interleave(shape, slots, count as usize, lanes, values),
        }
    }

    /// `None` if there is no screen, or nothing to watch.
    #[inline(never)]
    fn route(&mut self, site: &Site, shape: &Shape, watched: &Watched) -> Option<Route> {
        self.group.monitor.as_ref()?.screen.as_ref()?;
        let (pattern, last) = self.pattern(site, shape, watched)?;
        let is_local = self.setup.detector.as_ref()?.races.is_local(pattern.memory);
        let screen = self.group.monitor.as_mut()?.screen.as_mut()?;
        Some(Route {
            number: watched.notice.number,
            pattern: screen.pattern(pattern, is_local),
            stride: pattern.stride,
            in_a_row: screen.pattern(
                Pattern {
                    stride: Some(shape.size as i32),
                    ..pattern
                },
                is_local,
            ),
            last: last.min(u32::MAX.into()),
        })
    }

    /// With the highest offset that is in bounds.
    fn pattern(&mut self, site: &Site, shape: &Shape, watched: &Watched) -> Option<(Pattern, u64)> {
        let (worker, notice) = (&*self.worker, &watched.notice);
        let region = worker.compiled.code.layout.region(notice.number.into());
        let target = worker.race_context.target(region)?;
        let last = (worker.objects.objects[region].size).checked_sub(shape.size.into())?;
        let pattern = Pattern {
            site: self.race_site(site, notice.first_item, watched.kind != AccessKind::Read),
            memory: target.memory,
            size: shape.size,
            kind: watched.kind,
            base: target.start,
            stride: watched.stride(),
        };
        Some((pattern, last))
    }

    #[inline(always)]
    fn send(&mut self, site: &Site, shape: &Shape, route: Option<Route>, watched: &Watched) {
        let screen = (self.group.monitor.as_mut()).and_then(|it| it.screen.as_deref_mut());
        let is_sent = match screen.zip(route) {
            Some((screen, route)) => watched.send(screen, route, shape),
            None => false,
        };
        if !is_sent {
            self.send_slowly(site, shape, watched);
        }
    }

    #[inline(never)]
    fn send_slowly(&mut self, site: &Site, shape: &Shape, watched: &Watched) {
        let Some((pattern, last)) = self.pattern(site, shape, watched) else {
            return;
        };
        let (mut offsets, mut mask) = ([0; MAX_LANES], watched.notice.lanes);
        for lane in each_lane(mask) {
            let offset = watched.offset(lane as usize);
            mask &= !(u32::from(offset > last) << lane);
            offsets[lane as usize] = offset.wrapping_add(pattern.base);
        }
        let lanes = Lanes {
            site: pattern.site,
            memory: pattern.memory,
            first_item: watched.notice.first_item,
            mask,
            offsets: &offsets,
            size: shape.size,
            kind: pattern.kind,
            values: watched.values,
        };
        self.tell(|monitor, races| monitor.access(races, lanes));
    }
}

#[inline]
fn describe(tables: &Tables, event: EventId) -> (&Shape, AccessKind) {
    let Event::Watch {
        access,
        is_write,
        is_atomic,
    } = tables.events[event]
    else {
        unreachable!("only such events are watched")
    };
    (
        &tables.accesses[access],
        AccessKind::new(is_write, is_atomic),
    )
}

/// Puts each lane's pieces together, out of the slots of `count` lanes.
#[inline(never)]
fn interleave<'v>(
    shape: &Shape,
    slots: &[u8],
    count: usize,
    lanes: u32,
    values: &'v mut Vec<u8>,
) -> &'v [u8] {
    let size = shape.size as usize;
    values.clear();
    values.resize(count * size, 0);
    for (piece, slot) in shape.pieces.iter().zip(slots.chunks(8 * count)) {
        let to = &mut values[piece.offset as usize..];
        match piece.ty.size() {
            1 => spread_out::<1, 4>(slot, to, size, lanes),
            2 => spread_out::<2, 4>(slot, to, size, lanes),
            4 => spread_out::<4, 4>(slot, to, size, lanes),
            _ => spread_out::<8, 8>(slot, to, size, lanes),
        }
    }
    values
}

/// Copies `SIZE` bytes of each lane of a slot, where they lie `PITCH` apart.
fn spread_out<const SIZE: usize, const PITCH: usize>(
    slot: &[u8],
    to: &mut [u8],
    distance: usize,
    lanes: u32,
) {
    for lane in each_lane(lanes).map(|lane| lane as usize) {
        to[lane * distance..][..SIZE].copy_from_slice(&slot[lane * PITCH..][..SIZE]);
    }
}

impl Watched<'_> {
    fn stride(&self) -> Option<i32> {
        match self.spread {
            Spread::Uniform => Some(0),
            Spread::Affine(stride) => stride.try_into().ok(),
            Spread::Scaled { stride, scale, .. } => (stride? * scale).try_into().ok(),
            Spread::Varying => None,
        }
    }

    #[inline(always)]
    fn offset(&self, lane: usize) -> u64 {
        let Notice { base, index, .. } = self.notice;
        let from_base = match self.spread {
            Spread::Uniform => 0,
            Spread::Affine(stride) => stride * lane as i64,
            Spread::Scaled {
                stride,
                is_signed,
                scale,
            } => {
                let index = match stride {
                    Some(stride) => index.wrapping_add((stride * lane as i64) as u32),
                    None => u32::from_le_bytes(self.offsets.as_chunks().0[lane]),
                };
                match is_signed {
                    true => scale * i64::from(index as i32),
                    false => scale * i64::from(index),
                }
            }
            Spread::Varying => return u64::from_le_bytes(self.offsets.as_chunks().0[lane]),
        };
        base.wrapping_add(from_base) as u64
    }

    /// Does nothing, and gives `false`, unless every lane is within the route's bounds.
    #[inline(always)]
    fn send(&self, screen: &mut Screen, route: Route, shape: &Shape) -> bool {
        let Notice {
            lanes, first_item, ..
        } = self.notice;
        let (Some(high), low) = (lanes.checked_ilog2(), lanes.trailing_zeros()) else {
            return true;
        };
        if let Some(stride) = route.stride {
            let [first, last] = [low, high].map(|lane| self.offset(lane as usize));
            // An index that wraps between the lanes breaks the stride.
            let is_even =
                last.wrapping_sub(first) as i64 == i64::from(stride) * i64::from(high - low);
            let is_within = first <= route.last && last <= route.last && is_even;
            if is_within {
                let values = self.values.get((low * shape.size) as usize..);
                let (item, values) = (first_item + low, values.unwrap_or_default());
                screen.strided(route.pattern, item, lanes >> low, first as u32, values);
            }
            return is_within;
        }
        let (count, mut offsets) = (high as usize + 1, [0; MAX_LANES]);
        if !self.place_all(&mut offsets[..count], route.last) {
            for lane in each_lane(lanes).map(|lane| lane as usize) {
                match self.offset(lane) {
                    offset if offset <= route.last => offsets[lane] = offset as u32,
                    _ => return false,
                }
            }
        }
        let offsets = &offsets[..count];
        let gaps = offsets
            .iter()
            .zip(&offsets[1..])
            .map(|(a, b)| b.wrapping_sub(*a));
        let is_row = count > 1
            && lanes & 1 == 1
            && offsets[count - 1].checked_sub(offsets[0]) == Some(high * shape.size)
            && gaps.fold(0, |any, gap| any | gap ^ shape.size) == 0;
        match is_row {
            true => screen.strided(route.in_a_row, first_item, lanes, offsets[0], self.values),
            false => screen.scattered(route.pattern, first_item, lanes, offsets, self.values),
        }
        true
    }

    /// Works out the offsets of idle lanes too, in loops that the compiler can put in vectors. Gives
    /// `false` unless they are scaled indices, and none is past `last`.
    #[inline(always)]
    fn place_all(&self, offsets: &mut [u32], last: u64) -> bool {
        let (
            Spread::Scaled {
                scale,
                stride: None,
                ..
            },
            Ok(base),
        ) = (self.spread, u32::try_from(self.notice.base))
        else {
            return false;
        };
        let (Ok(scale @ 1..), Some(room)) = (u32::try_from(scale), (last as u32).checked_sub(base))
        else {
            return false;
        };
        // An index is too high if it, or its distance from the highest, has its top bit set.
        let (highest, mut signs) = ((room / scale).min(i32::MAX as u32), 0);
        for (offset, &index) in offsets.iter_mut().zip(self.offsets.as_chunks().0) {
            let index = u32::from_le_bytes(index);
            signs |= index | highest.wrapping_sub(index);
            *offset = base.wrapping_add(scale.wrapping_mul(index));
        }
        signs >> 31 == 0
    }
}
