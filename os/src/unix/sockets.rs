//! Unix domain sockets.

use std::fs::Permissions;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Shutdown};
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

pub fn stop_listening(listener: &Socket) -> io::Result<()> {
    listener.shutdown(Shutdown::Both)?;
    // A peer that connected at the same moment would otherwise wait for ever.
    while listener.accept().is_ok() {}
    Ok(())
}

/// Linux lists the owner of each TCP socket, and so of the peer's.
pub fn is_from_this_user(connection: &Socket) -> io::Result<bool> {
    const ESTABLISHED: &str = "01";
    let ends = [connection.peer_addr()?, connection.local_addr()?];
    let ends = ends.map(|end| {
        end.as_socket()
            .map(|it| (it.ip().to_canonical(), it.port()))
    });
    // SAFETY: the call has no preconditions.
    let user = unsafe { libc::geteuid() }.to_string();
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(std::fs::read_to_string);
    Ok(tables
        .iter()
        .flatten()
        .flat_map(|table| table.lines())
        .any(|row| {
            let columns: Vec<_> = row.split_whitespace().collect();
            // A socket that is closing is listed as root's, whoever had it.
            matches!(columns[..], [_, local, remote, ESTABLISHED, _, _, _, owner, ..]
            if [local, remote].map(listed_address) == ends && owner == user)
        }))
}

/// The kernel writes an address as hexadecimal words of 32 bits, each in the machine's byte order.
fn listed_address(text: &str) -> Option<(IpAddr, u16)> {
    let (address, port) = text.split_once(':')?;
    let word = |index: usize| {
        Some(
            u32::from_str_radix(address.get(8 * index..)?.get(..8)?, 16)
                .ok()?
                .to_ne_bytes(),
        )
    };
    let bytes: Vec<u8> = (0..4).map_while(word).flatten().collect();
    let address = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(short) => IpAddr::from(short),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?).to_canonical(),
    };
    Some((address, u16::from_str_radix(port, 16).ok()?))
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
