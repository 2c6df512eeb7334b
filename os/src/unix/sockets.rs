//! Unix domain sockets.

use std::fs::Permissions;
use std::io::{self, ErrorKind, Read};
use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use socket2::{Domain, SockAddr, Socket, Type};

use super::held::Held;
use crate::tcp_table;

pub const HAS_SOCKET_FILES: bool = true;

pub fn listen_at(path: &Path) -> io::Result<Socket> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.bind(&SockAddr::unix(path)?)?;
    std::fs::set_permissions(path, Permissions::from_mode(0o600))?;
    socket.listen(1)?;
    Ok(socket)
}

pub fn accept(listener: &Socket, timeout: Duration) -> io::Result<Option<Socket>> {
    // Linux applies this to `accept` too, and the connection inherits it.
    listener.set_read_timeout(Some(timeout))?;
    let connection = match listener.accept() {
        Ok((connection, _)) => connection,
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::WouldBlock | ErrorKind::Interrupted | ErrorKind::ConnectionAborted
            ) =>
        {
            return Ok(None);
        }
        Err(error) => return Err(error),
    };
    connection.set_read_timeout(None)?;
    Ok(Some(connection))
}

pub fn stop_listening(listener: Socket) -> io::Result<()> {
    listener.shutdown(Shutdown::Both)?;
    // A peer that connected at the same moment would otherwise wait for ever.
    while listener.accept().is_ok() {}
    Ok(())
}

pub fn is_from_this_user(connection: &Socket) -> io::Result<bool> {
    let (peer, own) = (connection.peer_addr()?, connection.local_addr()?);
    let owners = tcp_table::owners(Path::new("/proc"), &peer, &own);
    Ok(owners.contains(&super::folders::user()))
}

pub fn connect(path: &Path) -> io::Result<Socket> {
    UnixStream::connect(path).map(Socket::from)
}

pub fn pair() -> io::Result<(Socket, Socket)> {
    Socket::pair(Domain::UNIX, Type::STREAM, None)
}

pub struct Connection(Held<Socket>);

impl Connection {
    pub fn new(socket: Socket) -> io::Result<Connection> {
        Held::copy_of(socket).map(Connection)
    }

    pub fn socket(&self) -> io::Result<&Socket> {
        self.0.get()
    }

    pub fn try_clone(&self) -> io::Result<Connection> {
        Held::copy_of(self.socket()?).map(Connection)
    }

    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.socket()?.shutdown(how)
    }

    pub fn receive(&self, into: &mut [u8]) -> io::Result<usize> {
        self.socket()?.read(into)
    }

    /// A host program may not ignore SIGPIPE, as Rust's programs do.
    pub fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        self.socket()?.send_with_flags(bytes, libc::MSG_NOSIGNAL)
    }
}
