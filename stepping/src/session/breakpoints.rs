//! Breakpoints, as a debugger sets them.

use std::sync::Arc;

use super::Session;
use crate::timeline::{ArmedBreakpoint, StopConditions};
use crate::{DebugProgram, Line, Phase, PointId, Site};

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
    /// One statement of a line or a function, in whichever program is launched.
    Site(Site),
    /// A stop point of one program, and the phase in which the stop is shown.
    Point(Arc<DebugProgram>, PointId, Phase),
    /// The end of each work-item. It takes no condition.
    End,
}

impl Breakpoint {
    /// Where it stops in a program.
    pub(super) fn points(&self, program: &Arc<DebugProgram>) -> Vec<(PointId, Phase)> {
        match &self.location {
            Location::Line(line) => program
                .points_on(line)
                .map(|point| (point, Phase::Arrived))
                .collect(),
            Location::Site(site) => (program.points_at(site).iter())
                .map(|&point| (point, Phase::Arrived))
                .collect(),
            Location::Point(own, point, phase) if Arc::ptr_eq(own, program) => {
                vec![(*point, *phase)]
            }
            _ => Vec::new(),
        }
    }
}

impl Session {
    pub(super) fn stop_conditions(
        &self,
        breakpoints: &[Breakpoint],
        only: Option<u32>,
    ) -> StopConditions {
        let program = self.timeline().program();
        let mut stops = StopConditions {
            watched: self.watched_ranges(),
            at_end: breakpoints
                .iter()
                .any(|it| matches!(it.location, Location::End)),
            at_findings: true,
            only,
            ..StopConditions::default()
        };
        for breakpoint in breakpoints {
            for (point, phase) in breakpoint.points(program) {
                let text = breakpoint.condition.as_ref();
                let condition = text.and_then(|text| program.condition(text, point).ok());
                stops.add_breakpoint(
                    program,
                    ArmedBreakpoint {
                        point,
                        phase,
                        condition,
                    },
                );
            }
        }
        stops
    }
}
