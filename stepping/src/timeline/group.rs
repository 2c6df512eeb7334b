//! A work-group that is being stepped, and the choice of which of its work-items runs next.

use std::sync::Arc;

use clstep_runtime::LaunchError;
use clstep_runtime::stepping::{Group, Observer, Status, Stepper};

/// These fields hold all the state of the scheduler, so a clone replays exactly.
#[derive(Clone)]
pub struct RunningGroup {
    pub group: Group,
    pub tick: u64,
    /// The tick at which the latest barrier let the work-items go.
    pub released_at: u64,
    pub print_count: u64,
    pub progress: Vec<Progress>,
    /// The work-item that runs whenever it can.
    pub focus: Option<u32>,
    /// The work-item that ran last. It goes on until it waits or finishes.
    pub current: u32,
    pub is_over: bool,
    order: Arc<[u32]>,
    /// All work-items before this place in the order wait or have finished.
    first_ready: usize,
    /// In lockstep: those that are yet to take the statement that their neighbours have taken.
    wave: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub ticks: u64,
    /// The group's tick at which it came to where it is.
    pub since: u64,
}

struct NoObserver;

impl Observer for NoObserver {}

impl RunningGroup {
    /// Takes every work-item to the kernel's entry, so that its arguments can be read.
    pub fn start(stepper: &mut Stepper, ordinal: u64) -> Result<RunningGroup, LaunchError> {
        let mut group = stepper.start_group(ordinal)?;
        for item in 0..group.item_count() {
            stepper.resume(&mut group, item, 1, &mut NoObserver)?;
        }
        let progress = vec![Progress::default(); group.item_count() as usize];
        let order: Arc<[u32]> = stepper.item_order(&group).into();
        Ok(RunningGroup {
            group,
            tick: 0,
            released_at: 0,
            print_count: 0,
            progress,
            focus: None,
            current: order[0],
            is_over: false,
            order,
            first_ready: 0,
            wave: Vec::new(),
        })
    }

    /// The work-item that the schedule starts with.
    pub fn first(&self) -> u32 {
        self.order[0]
    }

    pub fn last_to_run(&self) -> u32 {
        let items = 0..self.progress.len() as u32;
        let last = items.max_by_key(|&item| self.progress[item as usize].since);
        last.expect("a group has a work-item")
    }

    /// The work-item to run next; `None` when all wait or have finished. With a `lockstep` width,
    /// the answer holds for one tick.
    pub fn pick(&mut self, stepper: &Stepper, lockstep: Option<usize>) -> Option<u32> {
        let is_ready = |item: &u32| {
            !matches!(
                stepper.status(&self.group, *item),
                Status::Waiting | Status::Finished
            )
        };
        let current = lockstep.is_none().then_some(self.current);
        if let Some(preferred) = self.focus.into_iter().chain(current).find(is_ready) {
            return Some(preferred);
        }
        self.first_ready += self.order[self.first_ready..].iter().position(is_ready)?;
        let Some(width) = lockstep else {
            return Some(self.order[self.first_ready]);
        };
        self.wave.retain(is_ready);
        let mut warps = self.order.chunks(width).skip(self.first_ready / width);
        while self.wave.is_empty() {
            self.wave = stepper.next_wave(&mut self.group, warps.next()?);
            self.wave.reverse();
        }
        self.wave.pop()
    }

    /// Records that a work-item has run.
    pub fn count(&mut self, item: u32, ticks: u64) {
        self.tick += ticks;
        self.current = item;
        let progress = &mut self.progress[item as usize];
        *progress = Progress {
            ticks: progress.ticks + ticks,
            since: self.tick,
        };
    }

    /// Lets the waiting work-items go on, or ends the group. It takes one tick.
    pub fn release(&mut self, stepper: &mut Stepper, observer: &mut dyn Observer) {
        self.is_over = !stepper.release(&mut self.group, observer);
        self.tick += 1;
        self.released_at = self.tick;
        (self.current, self.first_ready) = (self.order[0], 0);
    }
}
