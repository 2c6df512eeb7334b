//! Connections between clstep's processes and a debugger.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener};
use std::path::Path;
use std::time::Duration;

use socket2::Socket;

use crate::system::held::Held;
use crate::system::sockets as system;

/// A place at which one connection is awaited.
pub struct Listener(Socket);

impl Listener {
    /// Listens at a path, to which no other user can connect.
    pub fn at_path(path: &Path) -> io::Result<Listener> {
        system::listen_at(path).map(Listener)
    }

    /// Listens on a port, for connections that send small packets without delay.
    pub fn on_port(port: TcpListener) -> io::Result<Listener> {
        let socket = Socket::from(port);
        socket.set_tcp_nodelay(true)?;
        Ok(Listener(socket))
    }

    /// Waits up to `timeout` for a connection, and closes it unless `admits` agrees. Once it has
    /// returned one, all others are refused.
    pub fn accept_one(
        &self,
        timeout: Duration,
        admits: impl Fn(&Stream) -> bool,
    ) -> io::Result<Option<Stream>> {
        let connection = system::accept(&self.0, timeout)?.map(Stream::new);
        let connection = connection.transpose()?.filter(admits);
        if connection.is_some() {
            system::stop_listening(&self.0)?;
        }
        Ok(connection)
    }
}

/// One end of a connection. As with a `TcpStream`, a shared reference can read and write. Once a
/// host program has closed it, every use fails.
pub struct Stream(Held<Socket>);

impl Stream {
    fn new(socket: Socket) -> io::Result<Stream> {
        Held::copy_of(socket).map(Stream)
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
        system::is_from_this_user(self.0.get()?)
    }

    pub fn set_read_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.0.get()?.set_read_timeout(timeout)
    }

    /// Another handle to the same end.
    pub fn try_clone(&self) -> io::Result<Stream> {
        Held::copy_of(self.0.get()?).map(Stream)
    }

    /// Ends reading, writing or both for every handle, and wakes the threads that wait in them.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.0.get()?.shutdown(how)
    }
}

impl Read for &Stream {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.get()?.read(into)
    }
}

/// Writing to a peer that has gone is an error, and never ends the process.
impl Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        system::send(self.0.get()?, bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
