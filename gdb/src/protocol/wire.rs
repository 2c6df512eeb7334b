//! Packets on a socket. A thread reads them, so that Ctrl-C is heard while a launch runs.

use std::io::{self, BufReader, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use clstep_os::Stream;
use clstep_stepping::Interrupt;
use hex::encode as hex;

pub const MAX_PACKET_SIZE: usize = 1 << 17;
pub const CTRL_C: u8 = 3;
/// Our own addition: it interrupts a `monitor` command, and nothing else.
pub const CANCEL: u8 = 0x18;

/// A packet's body; `None` for one that is too long or has a wrong checksum.
type Incoming = Option<Vec<u8>>;

pub struct Wire {
    stream: Stream,
    incoming: Receiver<Incoming>,
    /// Whether a write has failed. If the program has closed the socket, the reader never notices.
    is_broken: bool,
    pub acknowledges: bool,
}

impl Wire {
    /// Ctrl-C and the end of the stream both raise `interrupt`.
    pub fn new(stream: Stream, interrupt: Arc<Interrupt>) -> io::Result<Wire> {
        let (sender, incoming) = sync_channel(16);
        let reader = stream.try_clone()?;
        std::thread::Builder::new()
            .name("clstep-wire".into())
            .spawn(move || {
                read_packets(reader, &sender, &interrupt);
                drop(sender);
                interrupt.raise();
            })?;
        Ok(Wire {
            stream,
            incoming,
            is_broken: false,
            acknowledges: true,
        })
    }

    /// `None` once the debugger has gone.
    pub fn receive(&mut self) -> Option<Vec<u8>> {
        loop {
            let packet = match self.is_broken {
                true => self.incoming.try_recv().ok(),
                false => self.incoming.recv().ok(),
            };
            match (packet?, self.acknowledges) {
                (Some(body), acknowledges) => {
                    if acknowledges {
                        self.send_raw(b"+");
                    }
                    return Some(body);
                }
                (None, true) => self.send_raw(b"-"),
                (None, false) => self.send(b"E01"),
            }
        }
    }

    pub fn send(&mut self, body: &[u8]) {
        self.send_raw(&frame(body));
    }

    /// A debugger that has gone is noticed when its next packet is due.
    pub fn send_raw(&mut self, bytes: &[u8]) {
        self.is_broken |= (&self.stream).write_all(bytes).is_err();
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}

pub fn frame(body: &[u8]) -> Vec<u8> {
    [b"$", body, format!("#{:02x}", checksum(body)).as_bytes()].concat()
}

/// Text that may hold the characters that frame a packet.
pub fn escape(text: &str) -> Vec<u8> {
    let escape = |byte: u8| {
        if b"$#*}".contains(&byte) {
            vec![b'}', byte ^ 0x20]
        } else {
            vec![byte]
        }
    };
    text.bytes().flat_map(escape).collect()
}

fn checksum(body: &[u8]) -> u8 {
    body.iter().fold(0, |sum, &byte| sum.wrapping_add(byte))
}

fn read_packets(stream: Stream, sender: &SyncSender<Incoming>, interrupt: &Interrupt) {
    let mut bytes = BufReader::new(&stream).bytes().map_while(Result::ok);
    let mut is_monitor = false;
    while let Some(byte) = bytes.next() {
        if byte == CTRL_C || byte == CANCEL && is_monitor {
            interrupt.raise();
        } else if byte == b'$' {
            let mut whole = bytes.by_ref().take_while(|&byte| byte != b'#').fuse();
            let body: Vec<u8> = whole.by_ref().take(MAX_PACKET_SIZE).collect();
            let is_short = whole.count() == 0;
            let sum: Vec<u8> = bytes.by_ref().take(2).collect();
            let is_sound = is_short && sum.eq_ignore_ascii_case(hex([checksum(&body)]).as_bytes());
            // A debugger sends packets only to a machine that has stopped.
            interrupt.clear();
            is_monitor = body.starts_with(b"qRcmd");
            if sender.send(is_sound.then_some(body)).is_err() {
                return;
            }
        }
    }
}
