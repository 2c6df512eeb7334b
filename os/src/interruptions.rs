//! Ctrl-C, and requests to terminate.

use crate::system::interruptions as system;

/// A change to what interruptions do. Dropping it restores what they did before.
#[must_use]
pub struct Handlers {
    _restores: system::Handlers,
}

/// Makes Ctrl-C or a request to terminate call `notify`, and leave an [`Interruption`].
///
/// # Safety
/// `notify` may run on any thread, in the middle of any code, so it may do little more than use atomics.
pub unsafe fn catch_interruptions(notify: fn()) -> Handlers {
    // SAFETY: the caller vouches for `notify`.
    let _restores = unsafe { system::catch_interruptions(notify) };
    Handlers { _restores }
}

/// An interruption that was caught, and has not yet had its effect.
pub struct Interruption(system::Interruption);

impl Interruption {
    /// The last one that was caught since this was last called.
    pub fn take() -> Option<Interruption> {
        system::Interruption::take().map(Interruption)
    }

    /// Lets it have its effect, which is mostly to end the process, so that a calling script stops
    /// too. If the process survives, returns the status that a shell would report.
    pub fn pass_on(self) -> i32 {
        self.0.pass_on()
    }
}

/// Says that this process is clstep's own, so that no host program needs to hear of an interruption.
pub fn own_interruptions() {
    system::own_interruptions();
}

/// Makes Ctrl-C do nothing, in a process that shares its terminal with a debugger.
pub fn ignore_ctrl_c() -> Handlers {
    let _restores = system::ignore_ctrl_c();
    Handlers { _restores }
}

/// Makes Ctrl-C end the process. Use it while the program's own handler would get no chance to
/// act, as Python's does not during a call.
pub fn die_of_ctrl_c() -> Handlers {
    let _restores = system::die_of_ctrl_c();
    Handlers { _restores }
}

/// From now on, Ctrl-C is only recorded for [`take_ctrl_c`].
pub fn catch_ctrl_c() {
    system::catch_ctrl_c();
}

/// Whether Ctrl-C was pressed since this was last called.
pub fn take_ctrl_c() -> bool {
    system::take_ctrl_c()
}
