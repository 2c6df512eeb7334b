//! Arrays that the host has lent to buffers, and which of their bytes are out of date.
//!
//! The host may read what no command has changed. It may write anything, as long as a command
//! passes that on before another reads it. So a write is found by comparing, and not by a guard.

use std::ops::Range;
use std::sync::{Arc, LazyLock, Weak};

use clstep_findings::{Actor, Held, Misuse};
use clstep_runtime::Kind;
use parking_lot::Mutex;
use rangemap::{RangeMap, RangeSet};

use super::{Storage, length};
use crate::host_race::{self, Access, Strictness};
use crate::site::Site;
use crate::{Command, Region, emulator};

/// Comparing a large array costs more than a small command. So it is done for this many commands,
/// and from then on for one in so many that each pays for about [`BYTES_FOR_EACH`].
const ALWAYS_COMPARED: u64 = 16;
const BYTES_FOR_EACH: u64 = 4096;

/// For each byte of the host's memory, the latest buffer that it was lent to.
static BORROWERS: LazyLock<Mutex<RangeMap<u64, Borrower>>> = LazyLock::new(Mutex::default);

#[derive(Clone)]
struct Borrower(Weak<Storage>);

impl PartialEq for Borrower {
    fn eq(&self, other: &Borrower) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

impl Eq for Borrower {}

pub(super) struct Lent {
    pub start: usize,
    /// What lies between the rows of an image is not lent.
    region: Region,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Where the array was last known to equal the buffer.
    in_step: RangeSet<u64>,
    /// Where commands have written the buffer since, and the host has not asked for the result.
    /// Mapped bytes do not count, though they may be in it.
    unfetched: RangeSet<u64>,
    last_writer: Option<Arc<Command>>,
    /// A write of the host's to bytes that were not in step.
    host_write: Option<(u64, Site)>,
    /// Buffers that lie in the same array.
    others: Vec<Weak<Storage>>,
    /// How many commands have read the buffer, and how many have left it unfetched.
    uses: [u64; 2],
    /// The program is known to do without maps.
    is_suspect: bool,
}

impl Lent {
    pub fn new(start: usize, region: Region) -> Lent {
        let state = Mutex::default();
        Lent {
            start,
            region,
            state,
        }
    }

    fn addresses(&self, range: Range<u64>) -> Range<usize> {
        self.start + range.start as usize..self.start + range.end as usize
    }

    fn offsets(&self, range: Range<usize>) -> Range<u64> {
        (range.start - self.start) as u64..(range.end - self.start) as u64
    }
}

impl State {
    /// Counts a use, and says whether this one is to compare that many bytes.
    fn is_due(&mut self, way: usize, size: usize) -> bool {
        self.uses[way] += 1;
        let period = (size as u64).div_ceil(BYTES_FOR_EACH).max(1);
        self.is_suspect
            || self.uses[way] <= ALWAYS_COMPARED
            || self.uses[way].is_multiple_of(period)
    }
}

impl Storage {
    /// `None` unless the buffer is a copy of an array.
    fn copied_array(&self) -> Option<&Lent> {
        self.lent.as_ref().filter(|_| host_race::is_on())
    }

    pub(super) fn borrow_array(self: &Arc<Self>) {
        let Some(lent) = &self.lent else { return };
        let addresses = lent.region.shifted(self.base());
        let mut borrowers = BORROWERS.lock();
        let earlier = borrowers.overlapping(addresses.span());
        let earlier: Vec<_> = earlier.filter_map(|(_, it)| it.0.upgrade()).collect();
        borrowers.insert(addresses.span(), Borrower(Arc::downgrade(self)));
        drop(borrowers);
        for other in earlier {
            for (one, two) in [(self, &other), (&other, self)] {
                let others = &mut one.lent.as_ref().expect("it borrows").state.lock().others;
                others.retain(|it| it.strong_count() > 0);
                others.push(Arc::downgrade(two));
            }
        }
        if host_race::is_on() {
            self.lift_guards(lent.region);
            // SAFETY: the array is lent.
            unsafe { self.copy_in(lent.region, addresses) };
            self.buffer.mark_written(0..self.buffer.size());
            self.note_in_step(lent.region);
        }
    }

    pub(super) fn return_array(&self) {
        let Some(lent) = &self.lent else { return };
        self.note_fetched(lent.region);
        let (mut borrowers, span) = (BORROWERS.lock(), lent.region.shifted(self.base()).span());
        let own = borrowers
            .overlapping(span)
            .filter(|it| std::ptr::eq(it.1.0.as_ptr(), self));
        for range in own.map(|(range, _)| range.clone()).collect::<Vec<_>>() {
            borrowers.remove(range);
        }
    }

    /// Whether a transfer is between a region and its own place in the array.
    pub(super) fn is_own_array(&self, region: Region, addresses: Region) -> bool {
        self.lent.is_some() && region.shifted(self.base()).rows().eq(addresses.rows())
    }

    pub(super) fn note_in_step(&self, region: Region) {
        let Some(lent) = self.copied_array() else {
            return;
        };
        let mut state = lent.state.lock();
        state.in_step.extend(region.runs());
        let is_covered = |&mut (at, _): &mut (u64, Site)| region.overlaps(Region::of(at..at + 1));
        state.host_write.take_if(is_covered);
    }

    /// The host has asked for a region in the proper way, and may put the array to other uses.
    pub(super) fn note_fetched(&self, region: Region) {
        let Some(lent) = self.copied_array() else {
            return;
        };
        self.lift_guards(region);
        let mut state = lent.state.lock();
        region.runs().for_each(|run| state.unfetched.remove(run));
        if state.unfetched.is_empty() {
            state.uses[1] = 0;
        }
    }

    pub(super) fn note_discarded(&self, region: Region) {
        let Some(lent) = self.copied_array() else {
            return;
        };
        self.note_fetched(region);
        let in_step = &mut lent.state.lock().in_step;
        region.runs().for_each(|run| in_step.remove(run));
    }

    /// A command may have written a region of the buffer.
    pub(super) fn note_outdated(self: &Arc<Self>, command: &Arc<Command>, region: Region) {
        let Some(lent) = self.copied_array() else {
            return;
        };
        Strictness::OwnCopy.note();
        let mut state = lent.state.lock();
        // A launch's region is all of an image, with what lies between its rows.
        let is_whole = region.span() == (0..self.buffer.size());
        let region = if is_whole && region.runs().nth(1).is_none() {
            lent.region
        } else {
            region
        };
        region.runs().for_each(|run| state.in_step.remove(run));
        state.unfetched.extend(region.runs());
        state.last_writer = Some(command.clone());
        drop(state);
        self.guard_outdated();
    }

    /// Guards only pages that differ, since a kernel that may write a buffer need not do so.
    pub(super) fn guard_outdated(self: &Arc<Self>) {
        let Some(lent) = self.copied_array() else {
            return;
        };
        let mut state = lent.state.lock();
        let ends = state.unfetched.first().zip(state.unfetched.last());
        let size = ends.map_or(0, |(first, last)| length(&(first.start..last.end)));
        let cost = self.cost_of_comparing(size, state.unfetched.len());
        if size == 0 || !state.is_due(1, cost) {
            return;
        }
        let writer = state.last_writer.as_ref().expect("it wrote them");
        for run in self.unmapped_among(&state.unfetched) {
            host_race::hold_outdated(writer, self, lent.addresses(run), |page| {
                let [array, buffer] = self.both(lent.offsets(page));
                array != buffer
            });
        }
    }

    /// In bytes. Each further run, as between two mappings, costs as much as a command may.
    fn cost_of_comparing(&self, size: usize, runs: usize) -> usize {
        let mappings = self.mappings.lock().len().min(size / 64);
        size + (runs.saturating_sub(1) + mappings) * BYTES_FOR_EACH as usize
    }

    fn unmapped_among(&self, runs: &RangeSet<u64>) -> impl Iterator<Item = Range<u64>> {
        runs.iter()
            .flat_map(|run| self.unmapped_parts(Region::of(run.clone())))
    }

    /// Takes out of `runs` what the host's copy already has.
    pub(super) fn keep_outdated(&self, runs: &mut RangeSet<u64>) {
        if let Some(lent) = self.copied_array() {
            let state = lent.state.lock();
            let known: Vec<_> = common(runs, &state.in_step).collect();
            known.into_iter().for_each(|run| runs.remove(run));
        }
    }

    /// Lets a program that has read its array without a map go on with the right bytes.
    pub(crate) fn refresh_array(&self) {
        let Some(lent) = self.copied_array() else {
            return;
        };
        let mut state = lent.state.lock();
        state.is_suspect = true;
        let unfetched = std::mem::take(&mut state.unfetched);
        for run in self.unmapped_among(&unfetched) {
            let region = Region::of(run.clone());
            self.lift_guards(region);
            // SAFETY: the array is lent.
            unsafe { self.copy_out(region, region.shifted(self.base())) };
            state.in_step.insert(run);
        }
    }

    pub(crate) fn note_host_write(&self, address: usize, site: Site) {
        if let Some(lent) = self.copied_array() {
            // From now on the array holds the host's own bytes, which it may read.
            self.note_fetched(lent.region);
            lent.state.lock().host_write = Some(((address - lent.start) as u64, site));
        }
    }

    /// Checks that a command does not read what the host has changed in the array alone.
    pub(super) fn check_array(&self, access: &Access) {
        let Some(lent) = self.copied_array() else {
            return;
        };
        if !access.may(false) {
            return;
        }
        let changed = self.changed_by_host(lent, access.region);
        let mut state = lent.state.lock();
        let is_within = |it: &mut (u64, Site)| access.region.span().contains(&it.0);
        let trapped = state.host_write.take_if(is_within);
        state.is_suspect |= !changed.is_empty();
        drop(state);
        for run in &changed {
            // The program goes on as on a device that shares the host's memory.
            let region = Region::of(run.clone());
            // SAFETY: the array is lent.
            unsafe { self.copy_in(region, region.shifted(self.base())) };
        }
        let first_read = |runs: &[Range<u64>]| match runs {
            [] => None,
            _ => access.first_read(runs).map(|run| run.start),
        };
        if let Some(offset) = first_read(&changed) {
            access.command.report(Misuse::LentChanged { offset }, None);
        } else if let Some((offset, site)) = trapped
            && first_read(std::slice::from_ref(&(offset..offset + 1))).is_some()
        {
            let stack = site.frames();
            let host = Actor {
                stack,
                ..Actor::default()
            };
            access
                .command
                .report(Misuse::LentChanged { offset }, Some(host));
        }
    }

    /// The runs of a region in which the array has changed since it was in step.
    fn changed_by_host(&self, lent: &Lent, region: Region) -> Vec<Range<u64>> {
        const CHUNK: usize = 1024;
        let mut state = lent.state.lock();
        if !state.is_due(0, self.cost_of_comparing(length(&region.span()), 1)) {
            Strictness::OwnCopy.note();
            return Vec::new();
        }
        let mut changed = RangeSet::new();
        let parts = self.unmapped_parts(region);
        let runs = common(&parts, &state.in_step);
        for run in runs.flat_map(|run| host_race::unheld(lent.addresses(run))) {
            let run = lent.offsets(run);
            let [array, buffer] = self.both(run.clone());
            let chunks = array.chunks(CHUNK).zip(buffer.chunks(CHUNK));
            for (start, (ours, theirs)) in run.step_by(CHUNK).zip(chunks) {
                if ours != theirs {
                    let pairs = || ours.iter().zip(theirs);
                    let first = pairs().take_while(|(a, b)| a == b).count();
                    let last = ours.len() - pairs().rev().take_while(|(a, b)| a == b).count();
                    changed.insert(start + first as u64..start + last as u64);
                }
            }
        }
        // Where nothing has written the buffer, the array has a pattern instead.
        let is_written = |run: &Range<u64>| self.buffer.unwritten(run.clone()).is_empty();
        changed.into_iter().filter(is_written).collect()
    }

    /// A range of the array and of the buffer.
    fn both(&self, range: Range<u64>) -> [&[u8]; 2] {
        [self.base(), self.buffer.as_ptr() as u64].map(|base| {
            // SAFETY: the array is lent, and the range lies within both.
            unsafe { std::slice::from_raw_parts((base + range.start) as *const u8, length(&range)) }
        })
    }

    fn lift_guards(&self, region: Region) {
        let span = region.shifted(self.base()).span();
        host_race::release(span.start as usize..span.end as usize, |it| {
            it == Held::Outdated
        });
    }
}

/// Unlike `intersection`, it does not walk through all of `many`.
fn common(few: &RangeSet<u64>, many: &RangeSet<u64>) -> impl Iterator<Item = Range<u64>> {
    few.iter()
        .flat_map(|run| many.overlapping(run).map(|other| clip(other, run)))
}

fn clip(run: &Range<u64>, within: &Range<u64>) -> Range<u64> {
    run.start.max(within.start)..run.end.min(within.end)
}

/// Checks that none of a command's accesses is to an array that is written through another buffer:
/// by this command, or by an earlier one whose result the host has not fetched.
pub(super) fn check_shared_arrays(accesses: &[(&Arc<Storage>, Access)]) {
    if !emulator().checks().has(Kind::InvalidAccess) {
        return;
    }
    for (storage, access) in accesses {
        let Some(lent) = &storage.lent else { continue };
        let (ours, others) = (
            access.region.shifted(storage.base()),
            lent.state.lock().others.clone(),
        );
        for other in others.iter().filter_map(Weak::upgrade) {
            let theirs = other.lent.as_ref().expect("it borrows");
            let meets = |region: Region| region.shifted(other.base()).overlaps(ours);
            if !theirs
                .region
                .shifted(other.base())
                .overlaps(lent.region.shifted(storage.base()))
            {
                continue;
            }
            let writes_other = |(storage, access): &(&Arc<Storage>, Access)| {
                Arc::ptr_eq(storage, &other) && access.may(true) && meets(access.region)
            };
            let state = theirs.state.lock();
            let span = ours.span();
            let span =
                span.start.saturating_sub(other.base())..span.end.saturating_sub(other.base());
            let near = state
                .unfetched
                .overlapping(&span)
                .map(|run| clip(run, &span))
                .filter(|run| !run.is_empty());
            let is_unfetched = other
                .unmapped_among(&near.collect())
                .any(|run| meets(Region::of(run)));
            let writer = state.last_writer.clone().filter(|_| is_unfetched);
            drop(state);
            if writer.is_some() || accesses.iter().any(writes_other) {
                let earlier = writer.map(|writer| writer.actor());
                return access.command.report(Misuse::SharedArray, earlier);
            }
        }
    }
}
