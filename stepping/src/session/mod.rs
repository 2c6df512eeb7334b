//! One debugger's view of the launches, apart from the protocol that carries it.

mod across;
mod breakpoints;
mod buffers;
mod commands;
mod crossing;
mod destination;
mod frames;
mod go_to;
mod launches;
mod position;
mod programs;
mod record;
mod resume;
mod steps;
mod stops;
mod values;
mod watchpoints;
mod who;
mod why;

use std::path::PathBuf;
use std::sync::Arc;

use clstep_runtime::{Finding, Launch, LaunchError, Program};
use rustc_hash::FxHashMap;

pub use self::across::{Across, AcrossQuestion, Cell, Extent};
pub use self::breakpoints::{Breakpoint, Location};
pub use self::commands::Reply;
pub use self::destination::{Destination, Target};
pub use self::frames::{Frame, Variable};
pub use self::launches::LaunchInfo;
use self::launches::Launches;
pub use self::position::Position;
use self::position::Shown;
use self::programs::Programs;
use self::record::Record;
pub use self::resume::Action;
pub use self::steps::Step;
pub use self::stops::{Reason, Stop};
pub use self::values::{Contents, Value};
use self::watchpoints::Watchpoints;
pub use self::who::{Store, Who, Writer};
use crate::timeline::Timeline;
use crate::{DebugProgram, Host, Interrupt, Line, WorkItem};

/// A launch's number, a group's place in its schedule, and a tick of that group. A replay repeats it.
pub type Timestamp = [u64; 3];

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where sources that are not files are written, for the debugger to list.
    pub folder: PathBuf,
    /// The work-item in which the debugger opens.
    pub item: Option<WorkItem>,
    /// The line at which it opens.
    pub line: Option<Line>,
    /// The id of the finding at which it opens.
    pub finding: Option<u32>,
    /// Whether launches belong to a host program.
    pub is_program: bool,
    /// The most bytes for the record of a launch that stands alone. A program brings its own record.
    pub max_history: Option<u64>,
}

/// The methods that take an `item` or a [`Frame`] need one of the present group: they panic if it
/// is not below [`Session::item_count`].
pub struct Session {
    pub(crate) options: Options,
    /// Whether the first launch runs as later ones do, without stopping for the debugger to open.
    pub(crate) opens_running: bool,
    pub(crate) host: Arc<dyn Host>,
    pub(crate) programs: Programs,
    record: Option<Record>,
    launches: Launches,
    interrupt: Arc<Interrupt>,
    watchpoints: Watchpoints,
    /// For the debugger's console.
    messages: String,
    /// That of the present launch; `None` while the host program runs its own code.
    timeline: Option<Timeline>,
    /// Where the user is going, in a launch that is yet to come.
    pub(crate) awaited: Option<Destination>,
    /// The work-items that are shown elsewhere than where they have halted.
    shown: FxHashMap<u32, Shown>,
    /// The work-item of the last stop.
    last_stopped: u32,
    /// The work-item that the user went to last, with its group's place in the schedule.
    focus: Option<(u64, u32)>,
    /// The races between groups that the launch has been rewound to.
    late_findings: Vec<Finding>,
    /// An error that has ended the launch in the middle of a command.
    failure: Option<LaunchError>,
}

impl Session {
    pub fn new(options: Options, host: Arc<dyn Host>) -> Session {
        let interrupt = Arc::default();
        Session {
            record: host.recorder().map(|it| Record::follow(&it, &interrupt)),
            options,
            opens_running: false,
            host,
            programs: Programs::default(),
            launches: Launches::default(),
            interrupt,
            watchpoints: Watchpoints::default(),
            messages: String::new(),
            timeline: None,
            awaited: None,
            shown: FxHashMap::default(),
            last_stopped: 0,
            focus: None,
            late_findings: Vec::new(),
            failure: None,
        }
    }

    /// The means to pause the launch from another thread.
    pub fn interrupt(&self) -> &Arc<Interrupt> {
        &self.interrupt
    }

    /// Makes the first launch come as [`Event::LaunchStarted`](crate::Event::LaunchStarted), so that
    /// nothing of it runs past a breakpoint or a finding.
    pub fn open_running(&mut self) {
        self.opens_running = true;
    }

    /// `None` while the host program runs its own code.
    pub fn now(&self) -> Option<Timestamp> {
        let timeline = self.timeline.as_ref()?;
        Some([timeline.number, timeline.now().group, timeline.now().tick])
    }

    /// The present launch; `None` while the host program runs its own code.
    pub fn launch(&self) -> Option<&Launch> {
        self.timeline.as_ref().map(Timeline::launch)
    }

    /// The present launch's program.
    pub fn program(&self) -> Option<&Arc<DebugProgram>> {
        self.timeline.as_ref().map(Timeline::program)
    }

    /// The present group's index in the launch.
    pub fn group(&self) -> Option<u64> {
        let timeline = self.timeline.as_ref().filter(|it| it.has_group())?;
        Some(timeline.group().index())
    }

    /// How many work-items the present group has; 0 if there is none.
    pub fn item_count(&self) -> u32 {
        let timeline = self.timeline.as_ref().filter(|it| it.has_group());
        timeline.map_or(0, |timeline| timeline.group().item_count())
    }

    pub fn global_id(&self, item: u32) -> WorkItem {
        WorkItem(self.timeline().global_id(item))
    }

    /// Adds a line to the messages for the debugger's console.
    pub fn say(&mut self, line: impl AsRef<str>) {
        self.messages.extend([line.as_ref(), "\n"]);
    }

    /// What the debugger's console should show before the next stop, such as a finding's report.
    pub fn take_messages(&mut self) -> String {
        clstep_ir::encoding::printable(&std::mem::take(&mut self.messages)).into()
    }

    pub(crate) fn load_next_program(
        &mut self,
        launched: Option<&Arc<Program>>,
    ) -> Result<Option<Arc<DebugProgram>>, LaunchError> {
        self.programs.load_next(launched, &self.options.folder)
    }

    /// Keeps an error that ends the launch, for when the debugger resumes it. Returns its text.
    fn fail(&mut self, error: LaunchError) -> String {
        self.failure.insert(error).to_string()
    }

    fn timeline(&self) -> &Timeline {
        self.timeline.as_ref().expect("a launch is running")
    }

    fn timeline_mut(&mut self) -> &mut Timeline {
        self.timeline.as_mut().expect("a launch is running")
    }
}
