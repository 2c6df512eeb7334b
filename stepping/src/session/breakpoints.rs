//! Breakpoints and watchpoints, as a debugger sets them.

use rustc_hash::FxHashMap;

use super::Session;
use crate::timeline::{ArmedBreakpoint, StopConditions};
use crate::{Line, Phase, PointId, Watchpoint};

const MOST_WATCHPOINTS: usize = 1024;

#[derive(Clone, Debug)]
pub struct Breakpoint {
    pub location: Location,
    /// An expression in the kernel's language, which the emulator tests at each hit. With one that
    /// does not compile the breakpoint always stops, and [`Session::holds`] says what is wrong.
    pub condition: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Location {
    /// Every statement on a line, in whichever program is launched.
    Line(Line),
    /// A stop point of the present launch's program, and the phase in which the stop is shown.
    Point(PointId, Phase),
    /// The end of each work-item. It takes no condition.
    End,
}

#[derive(Default)]
pub struct Watchpoints {
    set: Vec<Watchpoint>,
    /// The kernel in which each was set, since its address means other memory in another kernel. A
    /// debugger may remove a watchpoint and set it again between launches, so entries stay.
    kernels: FxHashMap<Watchpoint, String>,
}

impl Session {
    /// The watchpoint applies to all launches of the present kernel. `false` if there are too many.
    pub fn add_watchpoint(&mut self, watchpoint: Watchpoint) -> bool {
        if self.watchpoints.set.len() == MOST_WATCHPOINTS {
            return false;
        }
        self.watchpoints.set.push(watchpoint);
        if let Some(kernel) = self.launch().map(|it| it.kernel().name.clone()) {
            self.watchpoints.kernels.insert(watchpoint, kernel);
        }
        true
    }

    /// `false` if it was not set.
    pub fn remove_watchpoint(&mut self, watchpoint: Watchpoint) -> bool {
        let set = &mut self.watchpoints.set;
        let index = set.iter().position(|&known| known == watchpoint);
        index.map(|index| set.remove(index)).is_some()
    }

    pub fn has_watchpoints(&self) -> bool {
        !self.watchpoints.set.is_empty()
    }

    pub(super) fn stop_conditions(
        &self,
        breakpoints: &[Breakpoint],
        only: Option<u32>,
    ) -> StopConditions {
        let (launch, program) = (self.timeline().launch(), self.timeline().program());
        let Watchpoints { set, kernels } = &self.watchpoints;
        let applies = |it: &&Watchpoint| kernels.get(it) == Some(&launch.kernel().name);
        let watched = set.iter().filter(applies).flat_map(|it| it.ranges(launch));
        let mut stops = StopConditions {
            watched: watched.collect(),
            at_findings: true,
            only,
            ..StopConditions::default()
        };
        for breakpoint in breakpoints {
            let arm = |point, phase| {
                let text = breakpoint.condition.as_ref();
                let condition = text.and_then(|text| program.condition(text, point).ok());
                ArmedBreakpoint {
                    point,
                    phase,
                    condition,
                }
            };
            match &breakpoint.location {
                Location::Line(line) => {
                    for point in program.points_on(line) {
                        stops.add_breakpoint(program, arm(point, Phase::Arrived));
                    }
                }
                &Location::Point(point, phase) => stops.add_breakpoint(program, arm(point, phase)),
                Location::End => stops.at_end = true,
            }
        }
        stops
    }
}
