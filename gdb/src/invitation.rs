//! What `clstep debug` tells the process in which the launches run.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Invitation {
    /// The first process that connects here gets the debugger.
    pub socket: PathBuf,
    /// Where sources that are no files are written.
    pub folder: PathBuf,
    /// The work-item in which the debugger opens.
    pub item: Option<WorkItem>,
    /// The line at which it opens.
    pub line: Option<Line>,
    /// Whether launches belong to a host program, whose writes are then recorded.
    pub is_program: bool,
    /// Whether the process must leave Ctrl-C to the debugger.
    pub shares_terminal: bool,
    /// Whether a debugger that quits ends the launch, rather than lets it finish.
    pub quitting_kills: bool,
    /// Whether the debugger sees no process until it attaches. When lldb quits, it kills any
    /// process but one to which it has attached.
    pub awaits_attach: bool,
}

impl Invitation {
    /// It carries an invitation, as JSON, to a host program.
    pub const VARIABLE: &str = "CLSTEP_DEBUG_INVITATION";
}

/// A global id, written `X[,Y[,Z]]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkItem(pub [u64; 3]);

impl WorkItem {
    /// Its group and its linear local id.
    pub fn locate(self, range: &clstep_runtime::NdRange) -> Result<(u64, u32), String> {
        range.locate(self.0).ok_or_else(|| {
            let last =
                [0, 1, 2].map(|axis| (range.offset[axis] + range.global[axis]).saturating_sub(1));
            let (first, last) = (WorkItem(range.offset), WorkItem(last));
            format!("the launch has no work-item {self}: its ids run from {first} to {last}")
        })
    }
}

impl FromStr for WorkItem {
    type Err = String;

    fn from_str(text: &str) -> Result<WorkItem, String> {
        let parts = text
            .trim()
            .trim_start_matches(['[', '('])
            .trim_end_matches([']', ')'])
            .split(',');
        let parts: Option<Vec<u64>> = parts.map(|part| part.trim().parse().ok()).collect();
        match parts.as_deref() {
            Some(&[x]) => Ok(WorkItem([x, 0, 0])),
            Some(&[x, y]) => Ok(WorkItem([x, y, 0])),
            Some(&[x, y, z]) => Ok(WorkItem([x, y, z])),
            _ => Err(format!("`{text}` is no global id; write X, X,Y or X,Y,Z")),
        }
    }
}

impl fmt::Display for WorkItem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [x, y, z] = self.0;
        write!(out, "[{x},{y},{z}]")
    }
}

/// Written `[FILE:]LINE`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    pub file: Option<PathBuf>,
    pub number: u32,
}

impl Line {
    /// A file may be named by any end of its path.
    pub(crate) fn is(&self, file: &str, number: u32) -> bool {
        let file = std::path::Path::new(file);
        let is_file = |named: &PathBuf| file.ends_with(named) || named.ends_with(file);
        self.number == number && self.file.as_ref().is_none_or(is_file)
    }
}

impl FromStr for Line {
    type Err = String;

    fn from_str(text: &str) -> Result<Line, String> {
        let (file, number) = text
            .rsplit_once(':')
            .map_or((None, text), |(file, number)| (Some(file), number));
        let number = number
            .parse()
            .map_err(|_| format!("`{text}` is no line; write LINE or FILE:LINE"))?;
        Ok(Line {
            file: file.map(PathBuf::from),
            number,
        })
    }
}
