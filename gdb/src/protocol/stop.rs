//! The reply that says where and why the machine has stopped.

use clstep_runtime::Kind;
use clstep_stepping::Reason;
use gdbstub::common::Signal;
use hex::encode as hex;

use super::lldb;
use super::target::thread_of;
use crate::Dialect;
use crate::machine::Machine;

pub fn reply(machine: &Machine) -> String {
    let item = machine.stop.item;
    let mut reply = format!("T{:02x}thread:{:x};", signal(machine).0, thread_of(item));
    let general = machine.registers(item).general;
    reply.extend(
        lldb::EXPEDITED.map(|index| format!("{index:02x}:{};", hex(general[index].to_le_bytes()))),
    );
    reply += &match (machine.dialect, &machine.stop.reason) {
        (Dialect::Lldb, _) => lldb::stop_fields(machine),
        (_, Reason::Breakpoint) => "swbreak:;".into(),
        (_, Reason::StartOfHistory) => "replaylog:begin;".into(),
        (_, Reason::Watchpoint(watchpoint)) => {
            let kind = match (watchpoint.reads, watchpoint.writes) {
                (true, true) => "awatch",
                (true, false) => "rwatch",
                (false, _) => "watch",
            };
            format!("{kind}:{:x};", watchpoint.address)
        }
        _ => String::new(),
    };
    reply
}

pub fn signal(machine: &Machine) -> Signal {
    match &machine.stop.reason {
        Reason::Finding(finding) => match finding.kind {
            Kind::OutOfBounds | Kind::InvalidAccess => Signal::SIGSEGV,
            Kind::Misaligned => Signal::SIGBUS,
            Kind::DivisionByZero | Kind::Overflow | Kind::Conversion | Kind::Nan => Signal::SIGFPE,
            _ => Signal::SIGABRT,
        },
        Reason::Interrupt => Signal::SIGINT,
        // gdb says that the thread has stopped, and no more.
        Reason::Finished | Reason::Selected if machine.dialect == Dialect::Gdb => Signal::SIGZERO,
        _ => Signal::SIGTRAP,
    }
}
