//! The standard streams, which clstep shares with a host program and its driver.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Read, Seek};
use std::process::Stdio;
use std::sync::Mutex;

use crate::system::streams as system;

/// Writes out what the program has printed through C's streams.
pub fn flush_streams() {
    system::flush_streams();
}

/// A number by which other processes can recognise this one's stderr, for as long as it runs.
pub fn stderr_identity() -> u64 {
    system::stderr_identity()
}

/// Whether this process's stderr goes to the place with that [identity](stderr_identity).
pub fn is_own_stderr(identity: u64) -> bool {
    system::is_own_stderr(identity)
}

/// Whether a stream is a terminal that obeys escape codes. It turns them on if need be.
pub fn takes_escape_codes(stream: &(impl IsTerminal + system::Standard)) -> bool {
    stream.is_terminal() && system::enable_escape_codes(stream)
}

/// The bytes in a form that stdout takes: a console of Windows takes only UTF-8.
pub fn fit_for_stdout(bytes: &[u8]) -> Cow<'_, [u8]> {
    match cfg!(windows) && str::from_utf8(bytes).is_err() && io::stdout().is_terminal() {
        true => String::from_utf8_lossy(bytes)
            .into_owned()
            .into_bytes()
            .into(),
        false => bytes.into(),
    }
}

/// The terminal's input, even if stdin is redirected. Without a terminal it is empty.
pub fn terminal_input() -> Stdio {
    if io::stdin().is_terminal() {
        return Stdio::inherit();
    }
    system::open_terminal().map_or(Stdio::null(), Stdio::from)
}

/// The modes of the terminal, which a debugger changes and may not get to restore.
pub struct TerminalModes(system::TerminalModes);

impl TerminalModes {
    /// `None` without a terminal, or if this process may not change it.
    pub fn save() -> Option<TerminalModes> {
        system::TerminalModes::save().map(TerminalModes)
    }

    /// Gives the terminal the saved modes again.
    pub fn restore(&self) {
        self.0.restore();
    }
}

/// Runs `work`, and returns a copy of what the process wrote to its stdout meanwhile: that is where
/// drivers put a kernel's printf. All of it reaches the real stdout as it is written. Only one thread
/// may be in here at a time.
pub fn tee_stdout<T>(work: impl FnOnce() -> T) -> io::Result<(T, Vec<u8>)> {
    crate::system::tee::tee_stdout(work)
}

/// Like [`tee_stdout`], but the text is not shown. Never use it in a host program.
pub fn capture_stdout<T>(work: impl FnOnce() -> T) -> io::Result<(T, Vec<u8>)> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let mut file = tempfile::tempfile()?;
    let result = system::with_stdout_in(&file, work)?;
    let mut printed = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut printed)?;
    Ok((result, printed))
}
