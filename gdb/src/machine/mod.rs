//! The virtual x86-64 machine that a debugger sees, whatever the host is.
//!
//! Its threads are the work-items of the present group. Each stop point has a slot of four code
//! addresses, and a thread's offset in the slot is its [`Phase`](clstep_stepping::Phase). Stepping
//! from the first address to the second runs nothing, so a debugger can step off its own breakpoint
//! at no cost.

mod breakpoints;
mod jit;
pub mod layout;
mod memory;
mod monitor;
mod resume;
mod threads;

use clstep_stepping::{Action, Reason, Session, Stop};

use self::breakpoints::Breakpoints;
use self::jit::JitPrograms;
pub use self::resume::Resume;
use crate::Dialect;

pub struct Machine {
    pub session: Session,
    pub dialect: Dialect,
    pub programs: JitPrograms,
    pub breakpoints: Breakpoints,
    /// What the packet in hand asks for, if it resumes the machine.
    pub pending: Option<Resume>,
    /// The work-items that the packet in hand tells to continue.
    pub continued: Vec<u32>,
    pub stop: Stop,
    /// The work-item that the debugger has looked at last.
    pub selected: u32,
    /// What the next `continue` does, after `cl item` or the like. A `monitor` command cannot
    /// itself resume.
    planned: Option<Action>,
    /// The threads that the debugger has since taken off their breakpoints, as it does first.
    stepped_off: Vec<u32>,
    /// The program counter of the first thread, while there is no launch.
    host_address: u64,
    /// The threads stay while a new program is announced, or lldb would number them anew.
    host_threads: u32,
}

impl Machine {
    pub fn new(session: Session) -> Machine {
        Machine {
            session,
            dialect: Dialect::Gdb,
            programs: JitPrograms::default(),
            breakpoints: Breakpoints::default(),
            pending: None,
            continued: Vec::new(),
            stop: Stop::new(0, Reason::Step),
            selected: 0,
            planned: None,
            stepped_off: Vec::new(),
            host_address: layout::HOST,
            host_threads: 1,
        }
    }

    /// Notes how many threads the debugger knows of.
    pub fn keep_threads(&mut self) {
        self.host_threads = self.thread_count();
    }

    /// A stop between launches.
    pub fn stop_in_host(&mut self, address: u64, reason: Reason) -> Stop {
        self.host_address = address;
        if address == layout::HOST {
            self.host_threads = 1;
        }
        Stop::new(0, reason)
    }
}
