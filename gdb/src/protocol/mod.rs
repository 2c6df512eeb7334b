//! The remote protocol. gdbstub answers the standard packets; this module frames them, and answers
//! those for which gdbstub has no hook.

mod lldb;
mod standard;
mod stop;
mod target;
mod wire;

use gdbstub::common::Tid;
use hex::encode as hex;

use self::standard::Standard;
use self::target::{item_of, thread_of};
pub use self::wire::{CANCEL, CTRL_C, Wire};
use self::wire::{MAX_PACKET_SIZE, frame};
use crate::machine::{Machine, Resume};
use crate::{Dialect, Invitation};

const FEATURES: &str =
    "QStartNoAckMode+;vContSupported+;swbreak+;ReverseStep+;ReverseContinue+;qXfer:exec-file:read+";

/// What the debugger wants of a machine that has stopped.
pub enum Request {
    Resume(Resume),
    /// Also when it has gone without a word.
    Detach,
    Kill,
}

pub struct Debugger {
    wire: Wire,
    standard: Standard,
    /// The thread that `Hc` has named, which is the one that goes backwards.
    reversing: Option<u32>,
    /// As in the invitation, until the debugger has attached.
    awaits_attach: bool,
    quitting_kills: bool,
}

/// The packet that tells a debugger that the program has ended.
pub fn exit_packet(status: u8) -> Vec<u8> {
    frame(format!("W{status:02x}").as_bytes())
}

impl Debugger {
    pub fn new(wire: Wire, invitation: &Invitation) -> Debugger {
        Debugger {
            wire,
            standard: Standard::default(),
            reversing: None,
            awaits_attach: invitation.awaits_attach,
            quitting_kills: invitation.quitting_kills,
        }
    }

    /// Sends the session's messages, and then the stop.
    pub fn report(&mut self, machine: &mut Machine) {
        for line in machine.session.take_messages().split_inclusive('\n') {
            self.wire.send(format!("O{}", hex(line)).as_bytes());
        }
        self.send_stop(machine);
    }

    /// Answers packets until one asks for more than an answer.
    pub fn serve(&mut self, machine: &mut Machine) -> Request {
        while let Some(packet) = self.wire.receive() {
            if let Some(request) = self.answer(machine, &packet) {
                return request;
            }
        }
        Request::Detach
    }

    fn answer(&mut self, machine: &mut Machine, packet: &[u8]) -> Option<Request> {
        let text = str::from_utf8(packet).unwrap_or_default();
        if self.awaits_attach && matches!(text, "qProcessInfo" | "qC" | "qfThreadInfo") {
            self.wire.send(b"E01");
            return None;
        }
        if let Some(reply) = lldb::answer(machine, text) {
            machine.dialect = Dialect::Lldb;
            self.wire.send(&reply);
            return None;
        }
        if let Some(thread) = text.strip_prefix("Hc") {
            self.reversing = usize::from_str_radix(thread, 16)
                .ok()
                .and_then(Tid::new)
                .map(item_of);
        }
        let (reply, request) = match text.split([':', ';']).next().unwrap_or_default() {
            "?" | "vAttach" => {
                self.awaits_attach = false;
                self.send_stop(machine);
                return None;
            }
            // gdbstub would take these for the first thread alone.
            "c" => return Some(Request::Resume(Resume::Continue(None))),
            _ if text.len() == 3 && text.starts_with('C') => {
                return Some(Request::Resume(Resume::Continue(None)));
            }
            "bs" => {
                return Some(Request::Resume(Resume::StepBack(
                    self.reversing.unwrap_or(machine.selected),
                )));
            }
            "bc" => return Some(Request::Resume(Resume::ContinueBack(self.reversing))),
            "D" => ("OK".into(), Some(Request::Detach)),
            "vKill" => ("OK".into(), Some(Request::Kill)),
            "k" => ("X09".into(), Some(Request::Kill)),
            "qSupported" => (
                format!("PacketSize={:x};{FEATURES}", MAX_PACKET_SIZE / 2),
                None,
            ),
            "qAttached" => (u8::from(!self.quitting_kills).to_string(), None),
            // For "any thread" gdbstub takes the first, but gdb assumes the one that has stopped.
            "Hg0" => {
                self.select_stopped(machine);
                ("OK".into(), None)
            }
            "qC" => (format!("QC{:x}", thread_of(machine.stop.item)), None),
            "QStartNoAckMode" => {
                self.wire.acknowledges = false;
                ("OK".into(), None)
            }
            _ => {
                self.wire.send_raw(&self.standard.answer(machine, packet));
                return machine.pending.take().map(Request::Resume);
            }
        };
        self.wire.send(reply.as_bytes());
        request
    }

    fn send_stop(&mut self, machine: &mut Machine) {
        machine.keep_threads();
        self.select_stopped(machine);
        self.wire.send(stop::reply(machine).as_bytes());
    }

    /// Makes later packets mean the thread that has stopped, until they name another.
    fn select_stopped(&mut self, machine: &mut Machine) {
        machine.selected = machine.stop.item;
        self.standard.answer(
            machine,
            format!("Hg{:x}", thread_of(machine.stop.item)).as_bytes(),
        );
    }
}
