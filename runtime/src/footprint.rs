//! The bytes of its arguments that a launch reads and writes, found by a dry run.
//!
//! A dry run changes nothing and prints nothing. It writes only to copies of the buffers that steer
//! the kernel, and drops every other write to global memory.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use clstep_ir::Space;
use clstep_ir::address::Allocation;
use clstep_os::{OutOfMemory, Pages};

use crate::{Argument, Buffer, Launch};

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

/// One for each argument.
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
    /// One for each argument.
    pub fn uses(&self) -> Vec<ArgumentUse> {
        let usage = self.program.usage(self.kernel);
        let own = |(index, arg): (u32, &Argument)| {
            let parameter = Allocation::Parameter(index);
            arg.view().map_or_else(Default::default, |_| ArgumentUse {
                is_read: usage.read.may_hold(parameter),
                is_written: usage.written.may_hold(parameter),
                steers: usage.steering.may_hold(parameter),
                is_feedback: false,
            })
        };
        let mut uses: Vec<_> = (0..).zip(&self.args).map(own).collect();
        let buffer = |index: usize| self.args[index].view().map(|it| Arc::as_ptr(&it.buffer));
        let any_alias = |uses: &[ArgumentUse], index, test: fn(&ArgumentUse) -> bool| {
            (0..uses.len()).any(|other| test(&uses[other]) && buffer(other) == buffer(index))
        };
        // The analysis takes parameters to be apart, so it has not followed such a write.
        let steers_by_alias = (0..uses.len()).any(|index| {
            uses[index].is_written && !uses[index].steers && any_alias(&uses, index, |it| it.steers)
        });
        for it in uses.iter_mut().filter(|_| steers_by_alias) {
            it.steers |= it.is_read;
        }
        for index in 0..uses.len() {
            uses[index].is_feedback = any_alias(&uses, index, |it| it.steers)
                && any_alias(&uses, index, |it| it.is_written);
        }
        uses
    }

    /// Whether a variable that outlasts launches may decide which bytes this one reaches.
    pub(crate) fn is_steered_by_variable(&self) -> bool {
        let usage = self.program.usage(self.kernel);
        self.module().variables.iter().any(|(id, variable)| {
            variable.space == Space::Global && usage.steering.may_hold(Allocation::Variable(id))
        })
    }

    /// The same launch, with a copy of each buffer that is [feedback](ArgumentUse::is_feedback).
    pub fn detached(&self) -> Result<Launch, OutOfMemory> {
        let (mut launch, mut copies) = (self.clone(), Vec::<(_, Arc<Buffer>)>::new());
        for (arg, used) in launch.args.iter_mut().zip(self.uses()) {
            if let Argument::Buffer(view) | Argument::Image(view, _) = arg
                && used.is_feedback
            {
                let original = Arc::as_ptr(&view.buffer);
                let known = copies.iter().find(|(from, _)| *from == original);
                view.buffer = match known {
                    Some((_, copy)) => copy.clone(),
                    None => view.buffer.duplicate()?,
                };
                copies.push((original, view.buffer.clone()));
            }
        }
        Ok(launch)
    }
}

/// Collects a footprint from all workers.
pub(crate) struct Recorder(Vec<Option<Recorded>>);

struct Recorded {
    /// A bit for each byte of the view: for plain and atomic accesses, each for reads and writes.
    bits: [[Pages; 2]; 2],
    start: u64,
    takes_writes: bool,
}

impl Recorder {
    /// `launch` is [detached](Launch::detached).
    pub fn new(launch: &Launch) -> Result<Recorder, OutOfMemory> {
        let recorded = |(arg, used): (&Argument, ArgumentUse)| {
            let Some(view) = arg.view() else {
                return Ok(None);
            };
            let bits = || Pages::zeroed(view.size.div_ceil(64) * 8);
            Ok(Some(Recorded {
                bits: [[bits()?, bits()?], [bits()?, bits()?]],
                start: view.offset,
                takes_writes: used.is_feedback,
            }))
        };
        let all = launch.args.iter().zip(launch.uses()).map(recorded);
        all.collect::<Result<_, _>>().map(Recorder)
    }

    /// Notes an access to global or constant memory, and says whether it is to be made.
    pub fn note(
        &self,
        allocation: Allocation,
        bytes: Range<u64>,
        is_write: bool,
        is_atomic: bool,
    ) -> bool {
        let Allocation::Parameter(index) = allocation else {
            return !is_write;
        };
        let Some(recorded) = &self.0[index as usize] else {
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
        let all = self.0.iter();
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
