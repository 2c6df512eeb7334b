//! One worker's part of the check: a [`Tracker`], behind a [`Screen`] where the launch allows one.

use std::ops::Range;

use super::screen::Screen;
use super::{AtomicAccess, Lanes, Race, Races, Tracker};

#[derive(Clone, Debug)]
pub(crate) struct Monitor {
    tracker: Tracker,
    pub screen: Option<Box<Screen>>,
}

impl Monitor {
    pub fn new(races: &Races) -> Monitor {
        let shift = races.setup.screen_shift;
        Monitor {
            tracker: Tracker::new(&races.setup, &races.sites),
            screen: shift.map(|shift| Box::new(Screen::new(shift, races.setup.spare.clone()))),
        }
    }

    /// `ordinal` is the group's place in the schedule.
    pub fn begin_group(&mut self, ordinal: u64, group: u64) {
        self.tracker.begin_group(ordinal, group);
        self.screen.iter_mut().for_each(|it| it.begin_group(group));
    }

    pub fn end_group(&mut self, races: &Races) {
        if let Some(screen) = &mut self.screen {
            screen.end_group(&mut self.tracker, races);
        }
        self.tracker.end_group(races);
    }

    /// After the worker's last group has ended.
    pub fn retire(self, races: &Races) {
        let journal = self.screen.map(|screen| screen.into_journal());
        races.journals.lock().extend(journal);
    }

    pub fn access(&mut self, races: &Races, lanes: Lanes) {
        match &mut self.screen {
            Some(screen) => screen.access(lanes, races.is_local(lanes.memory)),
            None => self.tracker.access(races, lanes),
        }
    }

    pub fn atomic(&mut self, races: &Races, atomic: AtomicAccess) {
        match &mut self.screen {
            Some(screen) => screen.atomic(atomic, races.is_local(atomic.memory)),
            None => self.tracker.atomic(races, atomic),
        }
    }

    pub fn fence(&mut self, item: u32, flags: u32, order: u32, scope: u32) {
        match &mut self.screen {
            Some(screen) => screen.fence(item, flags, order, scope),
            None => self.tracker.fence(item, flags, order, scope),
        }
    }

    /// `sub_group` holds the members, unless the whole group takes part.
    pub fn barrier(&mut self, races: &Races, flags: u32, sub_group: Option<Range<u32>>) {
        match &mut self.screen {
            Some(screen) => screen.barrier(&mut self.tracker, races, flags, sub_group),
            None => self.tracker.barrier(flags, sub_group),
        }
    }

    /// Keeps the screen's memory bounded, if it is called now and then.
    #[inline]
    pub fn limit_logs(&mut self, races: &Races) {
        if let Some(screen) = &mut self.screen {
            screen.limit_logs(&mut self.tracker, races);
        }
    }

    /// The group's plain reads of a memory that are still remembered, as sites and bytes.
    pub fn reads(&self, memory: u32) -> impl Iterator<Item = (u32, Range<u64>)> {
        let logged = self.screen.iter().flat_map(move |it| it.reads(memory));
        self.tracker.reads(memory).chain(logged)
    }

    pub fn probe_ledger(&mut self, races: &Races) {
        self.tracker.probe_ledger(races);
    }

    pub fn take_new(&mut self) -> Option<Race> {
        self.tracker.take_new()
    }

    /// Roughly, what a clone costs. Only a debugger clones, and it has no screen.
    pub fn byte_size(&self) -> usize {
        self.tracker.byte_size()
    }
}
