//! What `clstep debug` tells the process in which the launches run.

use std::path::PathBuf;
use std::sync::Arc;

use clstep_stepping::{Debuggee, Host, Line, Options, WorkItem};
use serde::{Deserialize, Serialize};

use crate::Stub;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Invitation {
    /// The first process that connects here gets the debugger.
    pub socket: PathBuf,
    /// Where sources that are not files are written.
    pub folder: PathBuf,
    /// The work-item in which the debugger opens.
    pub item: Option<WorkItem>,
    /// The line at which it opens.
    pub line: Option<Line>,
    /// The id of the finding at which it opens.
    pub finding: Option<u32>,
    /// Whether launches belong to a host program.
    pub is_program: bool,
    /// The most bytes for the record of a launch that stands alone.
    pub max_history: Option<u64>,
    /// Whether `clstep dap` waits at the socket, in place of gdb or lldb.
    pub is_for_editor: bool,
    /// Whether the process must leave Ctrl-C to the debugger.
    pub shares_terminal: bool,
    /// Whether a debugger that quits ends the launch, rather than lets it finish.
    pub quitting_kills: bool,
    /// Whether the debugger sees no process until it attaches. When lldb quits, it kills any
    /// process but one to which it has attached.
    pub awaits_attach: bool,
}

impl Invitation {
    /// The environment variable that carries an invitation, as JSON, to a host program.
    pub const VARIABLE: &str = "CLSTEP_DEBUG_INVITATION";

    /// Puts this process under the debugger that waits at the socket.
    pub fn accept(self, host: Arc<dyn Host>) -> Debuggee {
        Debuggee::new(Stub::new(self, host))
    }

    pub fn options(&self) -> Options {
        Options {
            folder: self.folder.clone(),
            item: self.item,
            line: self.line.clone(),
            finding: self.finding,
            is_program: self.is_program,
            max_history: self.max_history,
        }
    }
}
