//! The program's launches, and which of them the debugger is in.
//!
//! The *live* launch is the one that the program waits for, and works on the program's memory. An
//! earlier one is replayed on copies and prints nothing, so nothing done there reaches the program.

use std::sync::Arc;

use clstep_history::{Course, Moment, RecordedLaunch};
use clstep_runtime::{Finding, Kind, Launch, LaunchError, NdRange, Records, Settings};
use rustc_hash::FxHashMap;

use super::Session;
use crate::Host;
use crate::timeline::{Timeline, UserEvents};

/// A launch that can be gone to.
#[derive(Clone, Debug)]
pub struct LaunchInfo {
    pub number: u64,
    pub kernel: String,
    pub range: NdRange,
}

impl From<&RecordedLaunch> for LaunchInfo {
    fn from(launch: &RecordedLaunch) -> LaunchInfo {
        LaunchInfo {
            number: launch.number,
            kernel: launch.kernel_name.clone(),
            range: launch.range,
        }
    }
}

impl From<&Timeline> for LaunchInfo {
    fn from(timeline: &Timeline) -> LaunchInfo {
        LaunchInfo {
            number: timeline.number,
            kernel: timeline.kernel.clone(),
            range: timeline.launch().range,
        }
    }
}

#[derive(Default)]
pub struct Launches {
    /// Those of the selected launches, with which an earlier one is checked too.
    pub settings: Settings,
    is_in_past: bool,
    /// The live launch, while the debugger is in an earlier one.
    parked: Option<Timeline>,
    /// For each launch that has ended, what the user did in it.
    user_events: FxHashMap<u64, UserEvents>,
    pub has_program_ended: bool,
}

/// The host of an earlier launch, whose prints have been shown.
struct Muted(Arc<dyn Host>);

impl Host for Muted {
    fn print(&self, _: &[u8], _: &Records) {}

    fn is_suppressed(&self, kernel: &str, finding: &Finding) -> bool {
        self.0.is_suppressed(kernel, finding)
    }
}

impl Session {
    /// The present launch's number; `None` while the host program runs its own code.
    pub fn launch_number(&self) -> Option<u64> {
        self.timeline.as_ref().map(|timeline| timeline.number)
    }

    /// Whether the present launch is a replay of one that has ended.
    pub fn is_in_past(&self) -> bool {
        self.launches.is_in_past
    }

    /// Those that can be gone to at once, in the order in which they ran.
    pub fn launches(&mut self) -> Vec<LaunchInfo> {
        self.catch_up();
        let live = self.live().map(LaunchInfo::from);
        let recorded = self.past().into_iter().flat_map(|it| it.launches());
        let earlier =
            recorded.filter(|(_, it)| !self.is_live(it.number) && it.range.group_count() > 0);
        earlier.map(|(_, it)| it.into()).chain(live).collect()
    }

    pub(super) fn is_live(&self, number: u64) -> bool {
        self.live().is_some_and(|live| live.number == number)
    }

    fn live(&self) -> Option<&Timeline> {
        match self.is_in_past() {
            true => self.launches.parked.as_ref(),
            false => self.timeline.as_ref(),
        }
    }

    pub(crate) fn begin_launch(
        &mut self,
        launch: &Launch,
        settings: &Settings,
        number: u64,
    ) -> Result<(), LaunchError> {
        let program = self.programs.of(&launch.program)?;
        let (host, interrupt) = (self.host.clone(), self.interrupt.clone());
        let timeline = Timeline::new(launch, number, settings, program, host, interrupt)?;
        self.timeline = Some(timeline);
        self.launches.settings = settings.clone();
        self.catch_up();
        Ok(())
    }

    /// Hands over the live launch, which may not have run to its end yet.
    pub(crate) fn end_launch(&mut self) -> Timeline {
        self.leave_past();
        let timeline = self.switch_to(None).expect("a launch is running");
        let (events, launch) = (timeline.user_events(), timeline.launch());
        let order_matters = launch.program.has_atomics(launch.kernel)
            || !self.launches.settings.checks.has(Kind::DataRace);
        if let Some(recorder) = self.past().and_then(|history| history.recorder())
            && !events.is_empty()
        {
            if order_matters || events.has_edits() {
                recorder.note_edit();
            }
            self.launches.user_events.insert(timeline.number, events);
        }
        timeline
    }

    /// Makes a launch that has ended the present one, with no group started. If that fails, nothing
    /// has changed.
    pub(super) fn enter_past(&mut self, start: Moment) -> Result<(), LaunchError> {
        let history = &mut self.record.as_mut().expect("it has a moment").history;
        let program = self.programs.of(&history.program(start)?.0)?;
        let launch = history.restore(start)?.launch;
        let (number, mut settings) = (history.launch(start).number, self.launches.settings.clone());
        settings.probes.is_on = history.launch(start).is_selected;
        let (host, interrupt) = (Arc::new(Muted(self.host.clone())), self.interrupt.clone());
        let timeline = Timeline::new(&launch, number, &settings, program, host, interrupt)?;
        let events = self.launches.user_events.get(&number).cloned();

        self.leave_past();
        self.launches.parked = self.switch_to(Some(timeline.repeating(events.unwrap_or_default())));
        self.launches.is_in_past = true;
        Ok(())
    }

    /// Comes back to the live launch, where it was left, or to the host program.
    pub(crate) fn leave_past(&mut self) {
        if !std::mem::take(&mut self.launches.is_in_past) {
            return;
        }
        let live = self.launches.parked.take();
        if let Some(left) = self.switch_to(live).filter(|it| !it.is_repeat()) {
            self.say(format!(
                "Your changes to launch {} are dropped.",
                left.number
            ));
        }
    }

    fn switch_to(&mut self, timeline: Option<Timeline>) -> Option<Timeline> {
        self.shown.clear();
        self.late_findings.clear();
        self.focus = None;
        std::mem::replace(&mut self.timeline, timeline)
    }

    /// After a stop in another launch than before.
    pub(super) fn warn_of_replay(&mut self) {
        let recorded = self
            .past()
            .zip(self.moment())
            .filter(|_| self.timeline.is_some());
        let recorded = recorded.map(|(history, start)| history.launch(start));
        if let Some(launch) = recorded.filter(|it| it.course == Some(Course::Raced)) {
            self.say(format!(
                "Launch {} had a race, so this replay may take another course than it did.",
                launch.number
            ));
        }
    }
}
