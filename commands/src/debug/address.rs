//! Where a debugger connects, and who may.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clstep_os::{Listener, Stream};

/// How long a peer may take to send the secret.
const PATIENCE: Duration = Duration::from_secs(2);

pub enum Address {
    /// The file's permissions keep other users out.
    Socket(PathBuf),
    /// It serves only this user's processes.
    Loopback(SocketAddr),
    /// It serves only a peer that starts with this secret.
    Network(SocketAddr, String),
}

/// A port alone means loopback.
pub fn listen(address: &str) -> io::Result<(Listener, Address)> {
    if address.contains(std::path::is_separator) {
        return listen_at_path(Path::new(address));
    }
    let listener = match address.trim_start_matches(':').parse::<u16>() {
        Ok(port) => TcpListener::bind(("127.0.0.1", port))?,
        Err(_) => TcpListener::bind(address)?,
    };
    let bound = listener.local_addr()?;
    let address = match bound.ip().to_canonical().is_loopback() {
        true => Address::Loopback(bound),
        false => Address::Network(bound, new_secret()?),
    };
    Ok((Listener::on_port(listener)?, address))
}

pub fn listen_at_path(path: &Path) -> io::Result<(Listener, Address)> {
    if !clstep_os::HAS_SOCKET_FILES {
        return Err(io::Error::other("debuggers connect only to a port here"));
    }
    let path = std::path::absolute(path)?;
    Ok((Listener::at_path(&path)?, Address::Socket(path)))
}

fn new_secret() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}

impl Address {
    pub fn admits(&self, peer: &Stream) -> bool {
        let (is_admitted, why_not) = match self {
            Address::Socket(_) => return true,
            Address::Loopback(_) => (peer.is_from_this_user(), "is not from your user"),
            Address::Network(_, secret) => (knows(peer, secret), "lacks the secret"),
        };
        let is_admitted = is_admitted.unwrap_or(false);
        if !is_admitted {
            eprintln!("clstep: refused a connection that {why_not}");
        }
        is_admitted
    }
}

fn knows(mut peer: &Stream, secret: &str) -> io::Result<bool> {
    let mut given = vec![0; secret.len()];
    peer.set_read_timeout(Some(PATIENCE))?;
    peer.read_exact(&mut given)?;
    peer.set_read_timeout(None)?;
    // Every byte is compared, so that the time does not say how many are right.
    let differences = given
        .iter()
        .zip(secret.bytes())
        .fold(0, |all, (a, b)| all | a ^ b);
    if differences == 0 {
        peer.write_all(b"+")?;
    }
    Ok(differences == 0)
}
