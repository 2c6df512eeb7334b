//! Unix domain sockets.

use std::fs::Permissions;
use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use socket2::{Domain, SockAddr, Socket, Type};

pub fn listen_at(path: &Path) -> io::Result<Socket> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.bind(&SockAddr::unix(path)?)?;
    std::fs::set_permissions(path, Permissions::from_mode(0o600))?;
    socket.listen(1)?;
    Ok(socket)
}

pub fn accept_one(listener: &Socket, timeout: Duration) -> io::Result<Option<Socket>> {
    // Linux applies this to `accept` too, and the connection inherits it.
    listener.set_read_timeout(Some(timeout))?;
    let connection = match listener.accept() {
        Ok((connection, _)) => connection,
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
            return Ok(None);
        }
        Err(error) => return Err(error),
    };
    connection.set_read_timeout(None)?;
    listener.shutdown(Shutdown::Both)?;
    // A peer that connected at the same moment would otherwise wait for ever.
    while listener.accept().is_ok() {}
    Ok(Some(connection))
}

pub fn connect(path: &Path) -> io::Result<Socket> {
    UnixStream::connect(path).map(Socket::from)
}

pub fn pair() -> io::Result<(Socket, Socket)> {
    Socket::pair(Domain::UNIX, Type::STREAM, None)
}

/// A host program may not ignore SIGPIPE, as Rust's programs do.
pub fn send(socket: &Socket, bytes: &[u8]) -> io::Result<usize> {
    socket.send_with_flags(bytes, libc::MSG_NOSIGNAL)
}
