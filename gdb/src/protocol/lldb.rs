//! lldb's additions to the protocol.

use clstep_stepping::Reason;
use hex::encode as hex;
use serde_json::{Value, json};

use super::stop::signal;
use super::target::thread_of;
use super::wire::escape;
use crate::machine::Machine;
use crate::machine::layout::Registers;

/// With no operating system, lldb looks for no dynamic linker.
const TRIPLE: &str = "x86_64-unknown-unknown";
/// The registers that let lldb unwind a frame without asking for more.
pub const EXPEDITED: [usize; 3] = [Registers::RBP, Registers::RSP, Registers::RIP];

/// The reply, if the packet is one of lldb's own.
pub fn answer(machine: &Machine, packet: &str) -> Option<Vec<u8>> {
    let system = format!("triple:{};endian:little;ptrsize:8;", hex(TRIPLE));
    let reply = match packet {
        "qHostInfo" => system + "watchpoint_exceptions_received:after;",
        "qProcessInfo" => system + "pid:1;",
        "QListThreadsInStopReply" => "OK".into(),
        "qWatchpointSupportInfo:" => "num:64;".into(),
        "jThreadsInfo" => {
            let threads = (0..machine.thread_count()).map(|item| thread(machine, item));
            return Some(escape(&Value::from_iter(threads).to_string()));
        }
        _ => register(usize::from_str_radix(packet.strip_prefix("qRegisterInfo")?, 16).ok()?),
    };
    Some(reply.into())
}

/// The fields of a stop reply that spare lldb a question about each thread.
pub fn stop_fields(machine: &Machine) -> String {
    let list = |each: &dyn Fn(u32) -> u64| {
        let numbers = (0..machine.thread_count()).map(|item| format!("{:x}", each(item)));
        numbers.collect::<Vec<_>>().join(",")
    };
    let (reason, description) = reason(machine);
    let stopped = json!([thread(machine, machine.stop.item)]);
    format!(
        "hexname:{};threads:{};thread-pcs:{};jstopinfo:{};reason:{reason};description:{};",
        hex(machine.thread_name(machine.stop.item)),
        list(&|item| thread_of(item).get() as u64),
        list(&|item| machine.frames(item)[0]),
        hex(stopped.to_string()),
        hex(description),
    )
}

fn thread(machine: &Machine, item: u32) -> Value {
    let general = machine.registers(item).general;
    let registers = EXPEDITED.map(|index| (index.to_string(), hex(general[index].to_le_bytes())));
    let mut thread = json!({
        "tid": thread_of(item),
        "name": machine.thread_name(item),
        "registers": Value::from_iter(registers),
    });
    if item == machine.stop.item {
        let (reason, description) = reason(machine);
        thread["signal"] = signal(machine).0.into();
        thread["reason"] = reason.into();
        thread["description"] = description.into();
    }
    thread
}

fn reason(machine: &Machine) -> (&'static str, String) {
    match &machine.stop.reason {
        Reason::Step => ("trace", String::new()),
        Reason::Breakpoint => ("breakpoint", String::new()),
        Reason::Watchpoint(watchpoint) => ("watchpoint", watchpoint.address.to_string()),
        Reason::Finding(finding) => (
            "exception",
            format!("{}: {}", finding.kind.name(), finding.message),
        ),
        Reason::Interrupt => ("signal", String::new()),
        Reason::StartOfHistory => ("exception", "start of the history".into()),
        Reason::Finished if machine.session.launch().is_none() => {
            ("exception", "no kernel is running".into())
        }
        Reason::Finished => ("exception", "finished".into()),
        Reason::Selected => ("exception", "work-item selected".into()),
    }
}

fn register(index: usize) -> String {
    const DWARF_NUMBERS: [usize; 8] = [0, 3, 2, 1, 4, 5, 6, 7];
    let number = DWARF_NUMBERS.get(index).unwrap_or(&index);
    let numbers = format!("ehframe:{number};dwarf:{number};");
    let Some(name) = Registers::NAMES.get(index) else {
        let vector = index - Registers::NAMES.len();
        if vector >= Registers::default().vector.len() {
            return "E45".into();
        }
        let offset = Registers::VECTOR_OFFSET + vector * 16;
        let kind = "encoding:vector;format:vector-uint8;set:Floating Point Registers;";
        return format!("name:xmm{vector};bitsize:128;offset:{offset};{kind}{numbers}");
    };
    let role = match index {
        Registers::RBP => "generic:fp;",
        Registers::RSP => "generic:sp;",
        Registers::RIP => "generic:pc;",
        _ => "",
    };
    let kind = "encoding:uint;format:hex;set:General Purpose Registers;";
    format!(
        "name:{name};bitsize:64;offset:{};{kind}{numbers}{role}",
        index * 8
    )
}
