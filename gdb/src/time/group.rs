//! A work-group that is being stepped, and the choice of which of its work-items runs next.

use clstep_runtime::LaunchError;
use clstep_runtime::stepping::{Group, Observer, Status, Stepper};

/// Nothing but its own fields decides how it goes on, so a clone replays exactly.
#[derive(Clone)]
pub struct Live {
    pub group: Group,
    pub tick: u64,
    pub progress: Vec<Progress>,
    /// The work-item that runs whenever it can.
    pub focus: Option<u32>,
    /// The work-item that ran last. It goes on until it waits or finishes.
    pub current: u32,
    pub is_over: bool,
    /// All work-items before this one wait or have finished.
    first_ready: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub ticks: u64,
    /// The group's tick at which it came to where it is.
    pub since: u64,
}

struct Deaf;

impl Observer for Deaf {}

impl Live {
    /// Takes every work-item to the kernel's entry, so that its arguments can be read.
    pub fn start(stepper: &mut Stepper, index: u64) -> Result<Live, LaunchError> {
        let mut group = stepper.start_group(index)?;
        for item in 0..group.item_count() {
            stepper.resume(&mut group, item, 1, &mut Deaf)?;
        }
        let progress = vec![Progress::default(); group.item_count() as usize];
        Ok(Live {
            group,
            tick: 0,
            progress,
            focus: None,
            current: 0,
            is_over: false,
            first_ready: 0,
        })
    }

    /// `None` when all wait or have finished.
    pub fn pick(&mut self, stepper: &Stepper) -> Option<u32> {
        let is_ready = |item: &u32| {
            !matches!(
                stepper.status(&self.group, *item),
                Status::Waiting | Status::Finished
            )
        };
        if let Some(preferred) = self.focus.into_iter().chain([self.current]).find(is_ready) {
            return Some(preferred);
        }
        self.first_ready = (self.first_ready..self.group.item_count()).find(is_ready)?;
        Some(self.first_ready)
    }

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
        (self.current, self.first_ready) = (0, 0);
    }
}
