//! Sockets, the terminal and Ctrl-C.

use std::fs::{File, Permissions};
use std::io::{self, IsTerminal};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use socket2::{Domain, SockAddr, Socket, Type};
use tempfile::TempDir;

/// A folder that no other user can enter.
pub fn private_folder() -> io::Result<TempDir> {
    tempfile::Builder::new()
        .prefix("clstep-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir()
}

/// A socket that no other user can connect to.
pub fn listen_at(path: &Path) -> io::Result<Socket> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.bind(&SockAddr::unix(path)?)?;
    std::fs::set_permissions(path, Permissions::from_mode(0o600))?;
    socket.listen(1)?;
    Ok(socket)
}

/// The debugger's input when stdin is a host program's.
pub fn terminal_input() -> Stdio {
    if io::stdin().is_terminal() {
        return Stdio::inherit();
    }
    File::open("/dev/tty").map_or(Stdio::null(), Stdio::from)
}

static HAS_CTRL_C: AtomicBool = AtomicBool::new(false);

/// From now on Ctrl-C, which is meant for the debugger, is only noted.
pub fn catch_ctrl_c() {
    extern "C" fn note(_: libc::c_int) {
        HAS_CTRL_C.store(true, Ordering::Relaxed);
    }
    // SAFETY: the handler only stores to an atomic.
    unsafe { libc::signal(libc::SIGINT, note as extern "C" fn(_) as libc::sighandler_t) };
}

pub fn take_ctrl_c() -> bool {
    HAS_CTRL_C.swap(false, Ordering::Relaxed)
}
