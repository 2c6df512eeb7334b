//! TCP on loopback. A socket's path is that of a file which holds its port.

use std::io::{self, ErrorKind, Read};
use std::net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::windows::io::AsRawSocket;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, slice};

use socket2::Socket;
use windows_sys::Win32::Foundation::ERROR_INSUFFICIENT_BUFFER;
use windows_sys::Win32::NetworkManagement::IpHelper::{
    GetExtendedTcpTable, MIB_TCP6ROW_OWNER_PID, MIB_TCPROW_OWNER_PID,
    TCP_TABLE_OWNER_PID_CONNECTIONS,
};
use windows_sys::Win32::Networking::WinSock::{AF_INET, AF_INET6, POLLRDNORM, WSAPOLLFD, WSAPoll};

use super::images::Image;
use super::users;
use crate::tcp_table;

pub const HAS_SOCKET_FILES: bool = false;

/// How often a reader looks whether reading has been shut down.
const POLL: Duration = Duration::from_millis(20);

pub fn listen_at(path: &Path) -> io::Result<Socket> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    fs::write(path, listener.local_addr()?.port().to_string())?;
    without_delay(listener.into())
}

pub fn accept(listener: &Socket, timeout: Duration) -> io::Result<Option<Socket>> {
    if !is_ready(listener, timeout)? {
        return Ok(None);
    }
    match listener.accept() {
        Err(error) if error.kind() == ErrorKind::ConnectionReset => Ok(None),
        accepted => Ok(Some(accepted?.0)),
    }
}

pub fn stop_listening(listener: Socket) -> io::Result<()> {
    drop(listener);
    Ok(())
}

pub fn connect(path: &Path) -> io::Result<Socket> {
    let port: u16 = fs::read_to_string(path)?
        .parse()
        .map_err(io::Error::other)?;
    without_delay(TcpStream::connect((Ipv4Addr::LOCALHOST, port))?.into())
}

/// A socket file would not hold small messages back. A listener's connections inherit this.
fn without_delay(socket: Socket) -> io::Result<Socket> {
    socket.set_tcp_nodelay(true).map(|()| socket)
}

pub fn pair() -> io::Result<(Socket, Socket)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let one = TcpStream::connect(listener.local_addr()?)?;
    loop {
        let (other, peer) = listener.accept()?;
        if peer == one.local_addr()? {
            return Ok((one.into(), other.into()));
        }
    }
}

pub fn is_from_this_user(connection: &Socket) -> io::Result<bool> {
    let (peer, own) = (connection.peer_addr()?, connection.local_addr()?);
    // Under Wine, the peer may be a program of Linux, such as its gdb.
    if Image::named(c"ntdll.dll").is_some_and(|it| it.find(c"wine_get_version").is_some()) {
        let owners = |local, remote| tcp_table::owners(Path::new(r"\\?\unix\proc"), local, remote);
        let us = owners(&own, &peer);
        if !us.is_empty() {
            return Ok(owners(&peer, &own) == us);
        }
    }
    let plain = |end: SocketAddr| (end.ip().to_canonical(), end.port());
    let wanted = [peer, own].map(|end| end.as_socket().map(plain));
    let end = |ip: IpAddr, port: u32| Some(plain((ip, u16::from_be(port as u16)).into()));
    let short = table::<MIB_TCPROW_OWNER_PID>(AF_INET)
        .into_iter()
        .map(|row| {
            let local = end(row.dwLocalAddr.to_ne_bytes().into(), row.dwLocalPort);
            let remote = end(row.dwRemoteAddr.to_ne_bytes().into(), row.dwRemotePort);
            ([local, remote], row.dwOwningPid)
        });
    let long = table::<MIB_TCP6ROW_OWNER_PID>(AF_INET6)
        .into_iter()
        .map(|row| {
            let local = end(row.ucLocalAddr.into(), row.dwLocalPort);
            let remote = end(row.ucRemoteAddr.into(), row.dwRemotePort);
            ([local, remote], row.dwOwningPid)
        });
    let owner = short.chain(long).find(|(ends, _)| *ends == wanted);
    owner.map_or(Ok(false), |(_, process)| users::is_own_process(process))
}

/// The machine's connections. `Row` must be the type of the family's rows.
fn table<Row: Copy>(family: u16) -> Vec<Row> {
    let (mut size, class) = (1 << 12, TCP_TABLE_OWNER_PID_CONNECTIONS);
    loop {
        let mut words = vec![0_u32; size as usize / 4 + 1];
        let start = words.as_mut_ptr();
        // SAFETY: there is that much room. The table is a count, followed by that many rows.
        unsafe {
            match GetExtendedTcpTable(start.cast(), &mut size, 0, family.into(), class, 0) {
                0 => return slice::from_raw_parts(start.add(1).cast(), *start as usize).to_vec(),
                ERROR_INSUFFICIENT_BUFFER => {}
                _ => return Vec::new(),
            }
        }
    }
}

/// Whether a read or an accept would not wait.
fn is_ready(socket: &Socket, timeout: Duration) -> io::Result<bool> {
    let mut request = WSAPOLLFD {
        fd: socket.as_raw_socket() as usize,
        events: POLLRDNORM,
        revents: 0,
    };
    let timeout = timeout.as_millis().try_into().unwrap_or(i32::MAX);
    // SAFETY: the list has one entry.
    match unsafe { WSAPoll(&mut request, 1, timeout) } {
        ..0 => Err(io::Error::last_os_error()),
        ready => Ok(ready > 0),
    }
}

/// Windows' own shutdown of reading wakes no reader, and drops what has arrived. So it is a flag.
#[derive(Clone)]
pub struct Connection(Arc<(Socket, AtomicBool)>);

impl Connection {
    pub fn new(socket: Socket) -> io::Result<Connection> {
        socket.set_tcp_nodelay(true)?;
        Ok(Connection(Arc::new((socket, AtomicBool::new(false)))))
    }

    pub fn socket(&self) -> io::Result<&Socket> {
        Ok(&self.0.0)
    }

    pub fn try_clone(&self) -> io::Result<Connection> {
        Ok(self.clone())
    }

    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        let (socket, is_shut) = &*self.0;
        is_shut.fetch_or(how != Shutdown::Write, Relaxed);
        match how {
            Shutdown::Read => Ok(()),
            _ => socket.shutdown(Shutdown::Write),
        }
    }

    pub fn receive(&self, into: &mut [u8]) -> io::Result<usize> {
        let (mut socket, is_shut) = (&self.0.0, &self.0.1);
        let (start, timeout) = (Instant::now(), socket.read_timeout()?);
        while !is_ready(socket, POLL.min(timeout.unwrap_or(POLL)))? {
            if is_shut.load(Relaxed) {
                return Ok(0);
            }
            if timeout.is_some_and(|timeout| start.elapsed() >= timeout) {
                return Err(ErrorKind::WouldBlock.into());
            }
        }
        match socket.read(into) {
            // That is how the end of the peer's process shows.
            Err(error) if error.kind() == ErrorKind::ConnectionReset => Ok(0),
            count => count,
        }
    }

    pub fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        self.socket()?.send(bytes)
    }
}
