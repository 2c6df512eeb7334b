//! The deadlock check.
//!
//! A work-item that spins yields now and then, and says whether it has been idle since it last did.
//! Once all yields are idle, the group is watched for a *window*: until every work-item that ran in
//! it has made an idle yield. If shared memory is then as it was, the group has come full circle.
//! Such a kernel's groups run one after another, so no other group can break that circle.

use clstep_findings::{Deadlock, Fault, Party};
use clstep_ir::Space;
use clstep_ir::address::Allocation;
use clstep_jit::{Batch, FrameHeader};
use clstep_passes::Event;
use rustc_hash::FxHashMap;

use super::Turn;
use super::memory::{Memory, Pointer};
use crate::Kind;

/// A round is a release at which some work-item has yielded. This many idle ones open a window;
/// twice as many after each window that showed progress, since watching is slow.
const QUIET_ROUNDS: u32 = 4;
const MAX_DOUBLINGS: u32 = 10;
/// Enough for all work-items of a loop with a barrier to yield, however their turns are staggered.
const MAX_ROUNDS: u32 = 40;
const MAX_WRITES: u32 = 1 << 20;
/// A work-item may yield and then leave its loop within one window, so it takes several in a row.
const WINDOWS: u32 = 3;

#[derive(Clone, Debug, Default)]
pub(super) struct Spins {
    quiet_rounds: u32,
    failed_windows: u32,
    window: Option<Window>,
}

#[derive(Clone, Debug)]
struct Window {
    /// How many before it showed no progress.
    passed: u32,
    rounds: u32,
    writes: u32,
    /// For each work-item.
    has_run: Vec<bool>,
    has_idled: Vec<bool>,
    /// Local memory and program-scope variables, whose writes may not reach the hook.
    variables: Vec<u8>,
    /// What was in global memory before it was first written, by number, offset and size.
    overwritten: FxHashMap<(u64, i64, usize), Vec<u8>>,
}

impl Spins {
    pub fn before_write(&mut self, pointer: Pointer, memory: Memory) {
        let Some(window) = &mut self.window else {
            return;
        };
        let key = (pointer.number, pointer.offset, memory.size());
        (window.overwritten.entry(key)).or_insert_with(|| memory.to_vec());
        window.writes += 1;
        if window.writes == MAX_WRITES {
            self.note_progress();
        }
    }

    fn note_progress(&mut self) {
        self.quiet_rounds = 0;
        if self.window.take().is_some() {
            self.failed_windows = MAX_DOUBLINGS.min(self.failed_windows + 1);
        }
    }
}

impl Turn<'_, '_> {
    pub(super) fn before_spinning(&mut self, batches: &[Batch]) {
        let window = &mut self.group.spins.window;
        self.worker.objects.trap_writes(window.is_some());
        if let Some(window) = window {
            (batches.iter()).for_each(|batch| window.has_run[batch.linear_id as usize] = true);
        }
    }

    /// When no work-item can run: says whether the group is deadlocked, and if so reports it.
    /// A kernel that yields has one work-item in a batch.
    pub(super) fn check_deadlock(&mut self) -> bool {
        if !self.worker.compiled.code.suspends || !self.setup.settings.checks.has(Kind::Deadlock) {
            return false;
        }
        let items = 0..self.group.batch_count();
        let yielding: Vec<u32> = (items.clone())
            .filter(|&item| matches!(self.event_at(item), Some(Event::Yield)))
            .collect();
        if yielding.is_empty() {
            return false;
        }
        if yielding
            .iter()
            .any(|&item| self.group.header(item).exchange[1] == 0)
        {
            self.group.spins.note_progress();
            return false;
        }
        let Some(mut window) = self.group.spins.window.take() else {
            let spins = &mut self.group.spins;
            spins.quiet_rounds += 1;
            if spins.quiet_rounds >= QUIET_ROUNDS << spins.failed_windows {
                self.open_window(0);
            }
            return false;
        };
        window.rounds += 1;
        (yielding.iter()).for_each(|&item| window.has_idled[item as usize] = true);
        let is_stuck = |item: u32| {
            window.has_idled[item as usize]
                || !window.has_run[item as usize]
                || self.has_finished(item)
        };
        if !items.into_iter().all(is_stuck) || self.has_changed(&window) {
            let is_over = window.rounds == MAX_ROUNDS;
            self.group.spins.window = Some(window);
            if is_over {
                self.group.spins.note_progress();
            }
        } else if window.passed + 1 < WINDOWS {
            self.open_window(window.passed + 1);
        } else {
            self.report_deadlock(&window, yielding[0]);
            return true;
        }
        false
    }

    fn open_window(&mut self, passed: u32) {
        let none = vec![false; self.group.item_count() as usize];
        self.group.spins.window = Some(Window {
            passed,
            rounds: 0,
            writes: 0,
            has_run: none.clone(),
            has_idled: none,
            variables: self.shared_variables(),
            overwritten: FxHashMap::default(),
        });
    }

    fn has_changed(&self, window: &Window) -> bool {
        let mut overwritten = window.overwritten.iter();
        overwritten.any(|(&(number, offset, size), old)| {
            let memory = self.memory(0, Pointer { number, offset }, size as u64);
            memory.is_none_or(|memory| memory.to_vec() != *old)
        }) || self.shared_variables() != window.variables
    }

    fn shared_variables(&self) -> Vec<u8> {
        let mut bytes = self.group.local.bytes().to_vec();
        for object in &self.worker.objects.objects {
            if let (Allocation::Variable(_), Some(Space::Global)) =
                (object.allocation, object.space)
                && self.worker.compiled.summary.may_write(object.allocation)
            {
                let number = object.allocation.number().into();
                let memory = self.memory(0, Pointer { number, offset: 0 }, object.size);
                bytes.extend(memory.into_iter().flat_map(Memory::to_vec));
            }
        }
        bytes
    }

    fn has_finished(&self, item: u32) -> bool {
        self.group.header(item).state == FrameHeader::FINISHED
    }

    #[cold]
    fn report_deadlock(&mut self, window: &Window, spinner: u32) {
        let trace = |item| {
            let frame = self.group.frame(item);
            let site = self.worker.suspension(frame);
            site.map_or(Vec::new(), |(site, _)| self.worker.trace(site, frame))
        };
        let mut deadlock = Deadlock {
            spinning: 0,
            held_back: None,
            waiting: None,
            later_groups: self.setup.launch.range.group_count() - self.group.ordinal - 1,
        };
        for item in (0..self.group.batch_count()).filter(|&item| !self.has_finished(item)) {
            let party = match self.event_at(item) {
                _ if window.has_idled[item as usize] => {
                    deadlock.spinning += 1;
                    continue;
                }
                Some(Event::Statement) => &mut deadlock.held_back,
                _ => &mut deadlock.waiting,
            };
            let first = || Party {
                trace: trace(item),
                first: self.global_id(item),
                count: 0,
            };
            party.get_or_insert_with(first).count += 1;
        }
        let (trace, fault) = (trace(spinner), Fault::Deadlock(deadlock.into()));
        self.report_at(trace[0].1, spinner, fault, |_, _| trace.clone());
    }
}
