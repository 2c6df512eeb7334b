//! The bytes of its arguments that a launch reads and writes, found by a dry run.
//!
//! A dry run changes nothing and prints nothing. It writes only to copies of the buffers that steer
//! the kernel, and drops every other write to global memory. Where it can, it does not compute what
//! those would have written.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use clstep_ir::Space;
use clstep_ir::address::Allocation;
use clstep_os::{OutOfMemory, Pages};
use clstep_passes::{Given, Usage};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Argument, Buffer, Launch, View};

/// What a kernel may do with one argument.
#[derive(Clone, Copy, Debug, Default)]
pub struct ArgumentUse {
    pub is_read: bool,
    pub is_written: bool,
    /// Whether the contents of its buffer may decide which bytes the launch reaches.
    pub steers: bool,
    /// Whether it steers, and the launch may change it through any argument.
    pub is_feedback: bool,
}

/// One for each of a launch's [memories](Launch::memories).
pub type Footprint = Vec<Touched>;

/// The sorted runs of a root buffer that were read, and that were written.
#[derive(Clone, Debug, Default)]
pub struct Touched {
    pub plain: [Vec<Range<u64>>; 2],
    pub atomic: [Vec<Range<u64>>; 2],
}

impl Touched {
    /// The sorted runs of both kinds of access.
    pub fn runs(&self, is_write: bool) -> Cow<'_, [Range<u64>]> {
        let [plain, atomic] = [&self.plain, &self.atomic].map(|it| &it[usize::from(is_write)]);
        if atomic.is_empty() {
            return plain.into();
        }
        let mut all = [&plain[..], atomic].concat();
        all.sort_by_key(|run| run.start);
        all.dedup_by(|next, run| {
            let is_joined = next.start <= run.end;
            run.end = if is_joined {
                run.end.max(next.end)
            } else {
                run.end
            };
            is_joined
        });
        all.into()
    }
}

impl Launch {
    /// Each argument, and then each shared allocation that it has come to, with its view.
    pub fn memories(&self) -> impl Iterator<Item = (Allocation, Option<View>)> {
        let arguments = (0..self.args.len() as u32).map(Allocation::Parameter);
        let shared = (0..self.shared.count()).map(Allocation::Shared);
        arguments.chain(shared).map(|it| (it, self.view_of(it)))
    }

    fn usage(&self) -> Arc<Usage> {
        let given = self.shared.given().iter();
        let given = given.map(|&(given, _)| Given {
            low_zeros: 0,
            ..given
        });
        self.program.usage(self.kernel, given.collect())
    }

    /// Whether the kernel may read, and whether it may write, shared memory that no argument
    /// points to.
    pub fn follows_pointers(&self) -> [bool; 2] {
        let usage = self.usage();
        [&usage.read, &usage.written].map(|it| self.shared.is_reachable() && it.has_unknown())
    }

    /// One for each of its [memories](Launch::memories).
    pub fn uses(&self) -> Vec<ArgumentUse> {
        let usage = self.usage();
        let own = |(allocation, view): (Allocation, Option<View>)| {
            let allocation = match allocation {
                Allocation::Parameter(index) => self
                    .shared
                    .target_of(index)
                    .map_or(allocation, Allocation::Shared),
                _ => allocation,
            };
            view.map_or_else(Default::default, |view| {
                let used = ArgumentUse {
                    is_read: usage.read.may_hold(allocation),
                    is_written: usage.written.may_hold(allocation),
                    steers: usage.steering.may_hold(allocation),
                    is_feedback: false,
                };
                (used, Arc::as_ptr(&view.buffer).addr())
            })
        };
        let mut uses: Vec<_> = self.memories().map(own).collect();
        let buffers = |uses: &[(ArgumentUse, usize)], test: fn(&ArgumentUse) -> bool| {
            FxHashSet::from_iter(uses.iter().filter(|it| test(&it.0)).map(|it| it.1))
        };
        // The analysis takes parameters to be apart, so it has not followed such a write.
        let steering = buffers(&uses, |it| it.steers);
        if uses
            .iter()
            .any(|(it, buffer)| it.is_written && !it.steers && steering.contains(buffer))
        {
            uses.iter_mut().for_each(|(it, _)| it.steers |= it.is_read);
        }
        let (steering, written) = (
            buffers(&uses, |it| it.steers),
            buffers(&uses, |it| it.is_written),
        );
        let finish = |(used, buffer)| ArgumentUse {
            is_feedback: steering.contains(&buffer) && written.contains(&buffer),
            ..used
        };
        uses.into_iter().map(finish).collect()
    }

    /// Whether a variable that outlasts launches may decide which bytes this one reaches.
    pub(crate) fn is_steered_by_variable(&self) -> bool {
        let usage = self.usage();
        self.module().variables.iter().any(|(id, variable)| {
            variable.space == Space::Global && usage.steering.may_hold(Allocation::Variable(id))
        })
    }

    /// The same launch, with a copy of each buffer that is [feedback](ArgumentUse::is_feedback).
    pub fn detached(&self) -> Result<Launch, OutOfMemory> {
        let mut copies = FxHashMap::default();
        for ((_, view), used) in self.memories().zip(self.uses()) {
            if let Some(View { buffer, .. }) = view.filter(|_| used.is_feedback)
                && let Entry::Vacant(entry) = copies.entry(Arc::as_ptr(&buffer))
            {
                entry.insert(buffer.duplicate()?);
            }
        }
        Ok(self.with_copies(&copies))
    }

    /// The same launch, on the copies that some of its buffers have, by their addresses.
    pub(crate) fn with_copies(&self, copies: &FxHashMap<*const Buffer, Arc<Buffer>>) -> Launch {
        self.with_views(|_, view| {
            if let Some(copy) = copies.get(&Arc::as_ptr(&view.buffer)) {
                view.buffer = copy.clone();
            }
        })
    }

    /// The same launch, with the view that `change` leaves each of its [memories](Launch::memories),
    /// which it is given by position. It reaches no further shared memory.
    pub fn with_views(&self, mut change: impl FnMut(usize, &mut View)) -> Launch {
        let mut launch = self.clone();
        for (index, arg) in launch.args.iter_mut().enumerate() {
            if let Argument::Buffer(view) | Argument::Image(view, _) = arg {
                change(index, view);
            }
        }
        launch.shared = self
            .shared
            .with_views(|index, view| change(self.args.len() + index as usize, view));
        launch
    }
}

/// Collects a footprint from all workers.
pub(crate) struct Recorder {
    memories: Vec<Option<Recorded>>,
    first_shared: usize,
    /// Whether each buffer that is feedback is only one of the launch's memories.
    pub is_feedback_apart: bool,
}

struct Recorded {
    /// A bit for each byte of the view: for plain and atomic accesses, each for reads and writes.
    bits: [[Pages; 2]; 2],
    start: u64,
    takes_writes: bool,
}

impl Recorder {
    /// `launch` is [detached](Launch::detached).
    pub fn new(launch: &Launch) -> Result<Recorder, OutOfMemory> {
        let recorded = |((_, view), used): ((_, Option<View>), ArgumentUse)| {
            let Some(view) = view else {
                return Ok(None);
            };
            let bits = || Pages::zeroed(view.size.div_ceil(64) * 8);
            Ok(Some(Recorded {
                bits: [[bits()?, bits()?], [bits()?, bits()?]],
                start: view.offset,
                takes_writes: used.is_feedback,
            }))
        };
        let all: Vec<_> = launch.memories().zip(launch.uses()).collect();
        let feedback = all.iter().filter(|it| it.1.is_feedback);
        let mut buffers = feedback.filter_map(|((_, view), _)| view.as_ref());
        let mut seen = FxHashSet::default();
        Ok(Recorder {
            is_feedback_apart: buffers.all(|view| seen.insert(Arc::as_ptr(&view.buffer))),
            memories: all.into_iter().map(recorded).collect::<Result<_, _>>()?,
            first_shared: launch.args.len(),
        })
    }

    /// Notes an access to global or constant memory, and says whether it is to be made.
    pub fn note(
        &self,
        allocation: Allocation,
        bytes: Range<u64>,
        is_write: bool,
        is_atomic: bool,
    ) -> bool {
        let index = match allocation {
            Allocation::Parameter(index) => index as usize,
            Allocation::Shared(index) => self.first_shared + index as usize,
            _ => return !is_write,
        };
        let Some(recorded) = &self.memories[index] else {
            return !is_write;
        };
        let bits = &recorded.bits[usize::from(is_atomic)][usize::from(is_write)];
        let (words, mut at) = (words(bits), bytes.start);
        while at < bytes.end {
            let count = (64 - at % 64).min(bytes.end - at);
            let (word, mask) = (&words[at as usize / 64], !0 >> (64 - count) << (at % 64));
            if word.load(Relaxed) & mask != mask {
                word.fetch_or(mask, Relaxed);
            }
            at += count;
        }
        !is_write || recorded.takes_writes
    }

    pub fn footprint(&self) -> Footprint {
        let both = |it: &Recorded| {
            let of_kind =
                |bits: &[Pages; 2]| bits.each_ref().map(|bits| runs(words(bits), it.start));
            let [plain, atomic] = it.bits.each_ref().map(of_kind);
            Touched { plain, atomic }
        };
        let all = self.memories.iter();
        all.map(|it| it.as_ref().map(both).unwrap_or_default())
            .collect()
    }
}

fn words(bits: &Pages) -> &[AtomicU64] {
    // SAFETY: pages are aligned, and these are only ever reached as atomics.
    unsafe { std::slice::from_raw_parts(bits.start().as_ptr().cast(), bits.size() / 8) }
}

fn runs(words: &[AtomicU64], start: u64) -> Vec<Range<u64>> {
    let mut runs = Vec::<Range<u64>>::new();
    for (base, word) in (start..).step_by(64).zip(words) {
        let mut word = word.load(Relaxed);
        while word != 0 {
            let first = word.trailing_zeros();
            let end = first + (word >> first).trailing_ones();
            word &= u64::MAX.checked_shl(end).unwrap_or(0);
            let run = base + u64::from(first)..base + u64::from(end);
            match runs.last_mut() {
                Some(last) if last.end == run.start => last.end = run.end,
                _ => runs.push(run),
            }
        }
    }
    runs
}
