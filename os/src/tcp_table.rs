//! Linux's list of TCP sockets, which a process under Wine needs too.

use std::fs;
use std::net::IpAddr;
use std::path::Path;

use socket2::SockAddr;

/// The users who have a connection from `local` to `remote`. `proc` is where `/proc` is.
pub fn owners(proc: &Path, local: &SockAddr, remote: &SockAddr) -> Vec<u32> {
    const ESTABLISHED: &str = "01";
    let ends = [local, remote].map(|end| {
        end.as_socket()
            .map(|it| (it.ip().to_canonical(), it.port()))
    });
    let tables = ["tcp", "tcp6"].map(|name| fs::read_to_string(proc.join("net").join(name)));
    let rows = tables.iter().flatten().flat_map(|table| table.lines());
    let owner = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        // A socket that is closing is listed as root's, whoever had it.
        [_, local, remote, ESTABLISHED, _, _, _, owner, ..]
            if [local, remote].map(listed_address) == ends =>
        {
            owner.parse().ok()
        }
        _ => None,
    };
    rows.filter_map(owner).collect()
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
