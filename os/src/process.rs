//! Running a program as a shell would, and ending this one.

use std::io;
use std::process::{Child, Command, ExitStatus};

use crate::flush_streams;
use crate::system::process as system;

/// Makes the program die if this thread does, so that killing clstep leaves nothing running.
pub fn tie_to_us(command: &mut Command) {
    system::tie_to_us(command);
}

/// Lets [`kill_with_descendants`] reach all that the program starts. It can no longer read the terminal.
pub fn set_apart(command: &mut Command) {
    system::set_apart(command);
}

/// Ends a process of clstep that was [`set_apart`], and all that it has started, at once.
pub fn kill_with_descendants(child: &mut Child) {
    system::kill_with_descendants(child);
}

/// Waits for the program. Interruptions that would end this process go to the program instead, so
/// that clstep can still print its summary.
pub fn wait(child: &mut Child) -> io::Result<ExitStatus> {
    system::wait(child)
}

/// A program's status as a shell gives it.
pub fn code(status: ExitStatus) -> i32 {
    system::code(status)
}

/// Whether a program crashed, rather than ended or was told to end.
pub fn has_crashed(status: ExitStatus) -> bool {
    system::has_crashed(status)
}

/// Flushes the streams, and ends the process without its exit handlers, which might call into clstep.
pub fn exit_at_once(status: i32) -> ! {
    flush_streams();
    system::exit_at_once(status)
}

/// Has `handler` called when the process ends normally.
pub fn at_exit(handler: extern "C" fn()) {
    system::at_exit(handler);
}

/// Asks the process with this id to end.
pub fn terminate(process: u32) {
    system::terminate(process);
}

/// Nanoseconds on a clock that all processes share.
pub fn monotonic_time() -> u64 {
    system::monotonic_time()
}

/// The number by which the system's own tools know this thread.
pub fn thread_id() -> u32 {
    system::thread_id()
}
