//! Memory of the host that is not the host's to use for now.
//!
//! Holds never overlap, and a guard covers only pages that lie wholly within its hold. So nothing
//! that a correct program may touch is ever guarded.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Weak};

use clstep_findings::{Held, Misuse};
use clstep_os::{self as os, Guard, Lifted};

use super::order::Tick;
use super::{Found, STATE, State, Strictness, traps};
use crate::{Command, Region, Storage};

/// A source that is smaller is cheaper to copy than to guard, but only a guard finds the store.
const ALWAYS_GUARDED_SOURCE: usize = 64 << 10;
/// A rectangle with more rows is not held.
const MOST_RUNS: usize = 4096;

pub(super) struct Hold {
    end: usize,
    pub memory: Held,
    pub command: Arc<Command>,
    guard: Option<Guard>,
    edges: Vec<Edge>,
    /// For an outdated array, its buffer.
    pub storage: Weak<Storage>,
}

/// Bytes that no guard covers.
struct Edge {
    start: usize,
    /// What they must still be at the wait.
    expected: Vec<u8>,
    /// What they become then. Empty for a source.
    arriving: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Holds {
    by_start: BTreeMap<usize, Hold>,
    /// The starts of those that a wait ends.
    by_command: BTreeSet<(Tick, usize)>,
}

impl Hold {
    fn new(range: &Range<usize>, memory: Held, command: &Arc<Command>) -> Hold {
        Hold {
            end: range.end,
            memory,
            command: command.clone(),
            guard: None,
            edges: Vec::new(),
            storage: Weak::new(),
        }
    }

    /// The command whose wait ends it.
    fn tick(&self) -> Option<Tick> {
        let ends = matches!(
            self.memory,
            Held::Source | Held::Destination | Held::Mapping | Held::Awaited
        );
        Some(self.command.stamp.as_ref().filter(|_| ends)?.tick)
    }

    pub fn drop_data(&mut self) {
        self.edges.clear();
    }

    /// Gives the memory back, with its data, and says what the host did to it unseen.
    pub fn end(self) -> Option<(Misuse, Arc<Command>)> {
        let awaits = self.tick().is_some();
        let lifted = self.guard.map(Guard::lift);
        let (mut is_freed, mut is_changed) = (lifted == Some(Lifted::Freed), false);
        for edge in &self.edges {
            let range = edge.start..edge.start + edge.expected.len();
            is_freed = is_freed || !os::is_mapped(range.clone());
            if !is_freed {
                // SAFETY: the bytes are mapped, and the program has given them to the command.
                unsafe {
                    is_changed |= bytes(range) != edge.expected;
                    store(edge.start, &edge.arriving);
                }
            }
        }
        // A trap has its own finding.
        let is_fault = awaits && lifted != Some(Lifted::Opened) && (is_freed || is_changed);
        let memory = self.memory;
        is_fault.then_some((Misuse::Changed { memory, is_freed }, self.command))
    }
}

impl Holds {
    /// Ends the holds of a chain's commands, up to one.
    pub fn end_up_to(&mut self, last: Tick, found: &mut Found) {
        let ticks = (Tick { time: 0, ..last }, 0)..=(last, usize::MAX);
        while let Some(&(_, start)) = self.by_command.range(ticks.clone()).next() {
            found.extend(self.remove(start).end());
        }
    }

    pub fn renew_guards(&self) {
        if !self.by_start.is_empty() {
            Guard::renew_handler();
        }
    }

    pub fn take_at(&mut self, address: usize) -> Option<Hold> {
        self.take(address..address + 1, |_| true).pop()
    }

    fn overlapping(&self, range: Range<usize>) -> impl Iterator<Item = (&usize, &Hold)> {
        let before = self.by_start.range(..range.end).rev();
        before.take_while(move |(_, hold)| range.start < hold.end && !range.is_empty())
    }

    fn take(&mut self, range: Range<usize>, is_wanted: impl Fn(Held) -> bool) -> Vec<Hold> {
        let wanted = self.overlapping(range).filter(|it| is_wanted(it.1.memory));
        let starts: Vec<_> = wanted.map(|(&start, _)| start).collect();
        starts.into_iter().map(|start| self.remove(start)).collect()
    }

    fn remove(&mut self, start: usize) -> Hold {
        let hold = self.by_start.remove(&start).expect("a hold starts there");
        if let Some(tick) = hold.tick() {
            self.by_command.remove(&(tick, start));
        }
        hold
    }

    /// The parts of a range that nothing holds.
    fn gaps(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let (mut gaps, mut end) = (Vec::new(), range.end);
        for (&start, hold) in self.overlapping(range.clone()) {
            gaps.push(hold.end..end);
            end = start;
        }
        gaps.push(range.start..end);
        gaps.retain(|gap| !gap.is_empty());
        gaps
    }
}

impl State {
    /// Holds a range, with a guard on `pages` if it can have one.
    fn add(&mut self, start: usize, mut hold: Hold, pages: Range<usize>) {
        let is_over = hold.tick().is_some_and(|tick| self.order.is_awaited(tick));
        // Those that last must leave guards for those that do not.
        let has_room = hold.tick().is_some()
            || self.holds.by_start.len() - self.holds.by_command.len() < Guard::MOST / 2;
        if is_over || !has_room || self.holds.overlapping(start..hold.end).next().is_some() {
            hold.end();
            return;
        }
        if !pages.is_empty() {
            // SAFETY: they lie within the hold, which overlaps no other.
            hold.guard = unsafe { Guard::new(pages, hold.memory == Held::Source, traps::on_trap) };
        }
        if hold.guard.is_some() || !hold.edges.is_empty() {
            let key = hold.tick().map(|tick| (tick, start));
            self.holds.by_command.extend(key);
            self.holds.by_start.insert(start, hold);
        }
    }
}

/// A command is about to use some of the host's memory, given by its addresses. That ends the
/// holds on it, which is a fault unless their commands are ordered before this one.
pub(crate) fn claim(command: &Command, addresses: Region, is_write: bool) {
    let follows = |tick| command.stamp.as_ref().is_none_or(|it| it.follows(tick));
    let mut found = Found::new();
    {
        let holds = &mut STATE.lock().holds;
        if holds.overlapping(narrow(addresses.span())).next().is_none() {
            return;
        }
        let runs = addresses.runs();
        for hold in runs.flat_map(|run| holds.take(narrow(run), |_| true)) {
            let (memory, earlier) = (hold.memory, hold.command.clone());
            let writes = [is_write, memory != Held::Source];
            let misuse = match hold.tick() {
                Some(tick) if follows(tick) || writes == [false; 2] => None,
                Some(_) => Some(Misuse::Unordered {
                    writes,
                    bytes: None,
                    is_one_queue: command.call.queue == earlier.call.queue,
                }),
                None if memory == Held::Outdated && is_write => None,
                None => Some(Misuse::Touched { memory, is_write }),
            };
            found.extend(hold.end().or(misuse.map(|misuse| (misuse, earlier))));
        }
    }
    if let Some((misuse, earlier)) = found.into_iter().next() {
        command.report(misuse, Some(earlier.actor()));
    }
}

/// Ends the holds of some kinds on a range, without a finding.
pub(crate) fn release(range: Range<usize>, is_wanted: impl Fn(Held) -> bool) {
    for hold in STATE.lock().holds.take(range, is_wanted) {
        hold.end();
    }
}

/// Holds what a non-blocking write has just read.
///
/// # Safety
/// The addresses must be valid for reads.
pub(crate) unsafe fn hold_source(command: &Arc<Command>, addresses: Region) {
    for run in held_runs(command, addresses) {
        let mut pages = whole_pages(&run);
        if pages.len() < ALWAYS_GUARDED_SOURCE && !command.is_sampled() {
            pages = run.end..run.end;
        }
        let mut hold = Hold::new(&run, Held::Source, command);
        // SAFETY: the caller vouches for the addresses.
        hold.edges = unsafe { edges(&run, &pages) };
        STATE.lock().add(run.start, hold, pages);
    }
}

/// What the host has in those parts of a destination that cannot be guarded.
pub(crate) struct Edges(Vec<(Range<usize>, Vec<Edge>)>);

impl Edges {
    /// To be called before a command writes to these addresses.
    ///
    /// # Safety
    /// They must be valid for reads and writes until the command is waited for.
    pub unsafe fn save(command: &Command, addresses: Region) -> Edges {
        let save = |run: Range<usize>| {
            // SAFETY: the caller vouches for the addresses.
            let edges = unsafe { edges(&run, &whole_pages(&run)) };
            (run, edges)
        };
        Edges(held_runs(command, addresses).map(save).collect())
    }

    /// Takes back what the command has written there, and holds all until it is waited for.
    pub fn hold(self, command: &Arc<Command>, memory: Held) {
        for (run, mut edges) in self.0 {
            for edge in &mut edges {
                Strictness::LateData.note();
                // SAFETY: the caller of `save` has vouched for the addresses.
                unsafe {
                    edge.arriving = bytes(edge.start..edge.start + edge.expected.len()).to_vec();
                    store(edge.start, &edge.expected);
                }
            }
            let hold = Hold {
                edges,
                ..Hold::new(&run, memory, command)
            };
            STATE.lock().add(run.start, hold, whole_pages(&run));
        }
    }
}

/// Guards whole pages of clstep's own, which hold a mapping.
pub(crate) fn hold_pages(command: &Arc<Command>, pages: Range<usize>, memory: Held) {
    let mut state = STATE.lock();
    for gap in state.holds.gaps(pages) {
        let pages = whole_pages(&gap);
        state.add(pages.start, Hold::new(&pages, memory, command), pages);
    }
}

/// Guards the pages of a lent array that nothing holds, and for which `is_outdated` is true.
pub(crate) fn hold_outdated(
    writer: &Arc<Command>,
    storage: &Arc<Storage>,
    range: Range<usize>,
    is_outdated: impl Fn(Range<usize>) -> bool,
) {
    if whole_pages(&range).is_empty() {
        return;
    }
    let (size, mut runs) = (os::page_size(), Vec::<Range<usize>>::new());
    for gap in unheld(range) {
        let pages = whole_pages(&gap).step_by(size);
        for page in pages.filter(|&page| is_outdated(page..page + size)) {
            match runs.last_mut() {
                Some(last) if last.end == page => last.end += size,
                _ => runs.push(page..page + size),
            }
        }
    }
    for pages in runs {
        let hold = Hold {
            storage: Arc::downgrade(storage),
            ..Hold::new(&pages, Held::Outdated, writer)
        };
        STATE.lock().add(pages.start, hold, pages);
    }
}

/// The parts of a range that nothing holds.
pub(crate) fn unheld(range: Range<usize>) -> Vec<Range<usize>> {
    STATE.lock().holds.gaps(range)
}

/// Empty unless the host has to wait for the command.
fn held_runs(command: &Command, addresses: Region) -> impl Iterator<Item = Range<usize>> {
    let is_held = command.stamp.is_some()
        && !command.call.is_blocking
        && addresses.runs().nth(MOST_RUNS).is_none();
    let runs = is_held.then(|| addresses.runs().map(narrow));
    runs.into_iter().flatten()
}

/// Empty, at the range's end, if there are none.
fn whole_pages(range: &Range<usize>) -> Range<usize> {
    let size = os::page_size();
    let pages = range.start.next_multiple_of(size)..range.end / size * size;
    if pages.is_empty() {
        range.end..range.end
    } else {
        pages
    }
}

pub(crate) fn narrow(range: Range<u64>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// # Safety
/// `run` must be valid for reads.
unsafe fn edges(run: &Range<usize>, pages: &Range<usize>) -> Vec<Edge> {
    let sides = [run.start..pages.start, pages.end..run.end].into_iter();
    let edge = |side: Range<usize>| Edge {
        start: side.start,
        // SAFETY: the caller vouches for the run.
        expected: unsafe { bytes(side) }.to_vec(),
        arriving: Vec::new(),
    };
    sides.filter(|side| !side.is_empty()).map(edge).collect()
}

/// # Safety
/// `range` must be valid for reads while the slice is used.
unsafe fn bytes<'a>(range: Range<usize>) -> &'a [u8] {
    // SAFETY: the caller vouches for the range.
    unsafe { std::slice::from_raw_parts(range.start as *const u8, range.len()) }
}

/// # Safety
/// `start` must be valid for writes of that many bytes.
unsafe fn store(start: usize, bytes: &[u8]) {
    // SAFETY: the caller vouches for `start`.
    unsafe { bytes.as_ptr().copy_to(start as *mut u8, bytes.len()) }
}
