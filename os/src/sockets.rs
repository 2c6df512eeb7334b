//! Connections between clstep's processes and a debugger.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener};
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use socket2::Socket;

use crate::system::sockets::{self as system, Connection};

/// Whether another program, such as a debugger, can connect to a [`Listener::at_path`].
pub const HAS_SOCKET_FILES: bool = system::HAS_SOCKET_FILES;

/// A place at which one connection is awaited.
pub struct Listener {
    socket: Mutex<Option<Socket>>,
    /// Whether it is a port that stands in for a path.
    checks_user: bool,
}

impl Listener {
    /// Listens at a path, to which no other user can connect.
    pub fn at_path(path: &Path) -> io::Result<Listener> {
        Ok(Listener {
            socket: Some(system::listen_at(path)?).into(),
            checks_user: !HAS_SOCKET_FILES,
        })
    }

    /// Listens on a port, for connections that send small packets without delay.
    pub fn on_port(port: TcpListener) -> io::Result<Listener> {
        let socket = Socket::from(port);
        socket.set_tcp_nodelay(true)?;
        Ok(Listener {
            socket: Some(socket).into(),
            checks_user: false,
        })
    }

    /// Waits up to `timeout` for a connection, and closes it unless `admits` agrees. Once it has
    /// returned one, all others are refused.
    pub fn accept_one(
        &self,
        timeout: Duration,
        admits: impl Fn(&Stream) -> bool,
    ) -> io::Result<Option<Stream>> {
        let mut socket = self.socket.lock().expect("no holder panics");
        let listening = socket.as_ref().ok_or(io::ErrorKind::InvalidInput)?;
        let connection = system::accept(listening, timeout)?.map(Stream::new);
        let is_allowed =
            |peer: &Stream| !self.checks_user || peer.is_from_this_user().unwrap_or(false);
        let connection = connection.transpose()?.filter(is_allowed).filter(admits);
        if let Some(socket) = socket.take_if(|_| connection.is_some()) {
            system::stop_listening(socket)?;
        }
        Ok(connection)
    }
}

/// One end of a connection. As with a `TcpStream`, a shared reference can read and write. Once a
/// host program has closed it, every use fails.
pub struct Stream(Connection);

impl Stream {
    fn new(socket: Socket) -> io::Result<Stream> {
        Connection::new(socket).map(Stream)
    }

    /// Connects to a [`Listener::at_path`].
    pub fn connect(path: &Path) -> io::Result<Stream> {
        Stream::new(system::connect(path)?)
    }

    /// Both ends of a connection within this process.
    pub fn pair() -> io::Result<(Stream, Stream)> {
        let (one, other) = system::pair()?;
        Ok((Stream::new(one)?, Stream::new(other)?))
    }

    /// Whether the other end of a connection over loopback belongs to the user who runs this process.
    pub fn is_from_this_user(&self) -> io::Result<bool> {
        system::is_from_this_user(self.0.socket()?)
    }

    pub fn set_read_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.0.socket()?.set_read_timeout(timeout)
    }

    /// Another handle to the same end.
    pub fn try_clone(&self) -> io::Result<Stream> {
        self.0.try_clone().map(Stream)
    }

    /// Ends reading, writing or both for every handle, and wakes the threads that wait in them.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.0.shutdown(how)
    }
}

impl Read for &Stream {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.receive(into)
    }
}

/// Writing to a peer that has gone is an error, and never ends the process.
impl Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
