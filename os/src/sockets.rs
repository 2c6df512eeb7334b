//! The sockets between the stub and a debugger.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
pub use std::os::unix::net::UnixStream as Stream;
use std::path::Path;

pub use socket2::Socket;
use socket2::{Domain, SockAddr, Type};

/// A socket that no other user can connect to.
pub fn listen_at(path: &Path) -> io::Result<Socket> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.bind(&SockAddr::unix(path)?)?;
    std::fs::set_permissions(path, Permissions::from_mode(0o600))?;
    socket.listen(1)?;
    Ok(socket)
}
