//! Hands packets to gdbstub, one at a time, and starts it afresh after one that makes it fail.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};

use gdbstub::conn::Connection;
use gdbstub::stub::state_machine::GdbStubStateMachine;
use gdbstub::stub::{GdbStub, MultiThreadStopReason};

use super::wire::{MAX_PACKET_SIZE, frame};
use crate::machine::Machine;

type StateMachine = GdbStubStateMachine<'static, Machine, Replies>;

#[derive(Default)]
struct Replies(Vec<u8>);

impl Connection for Replies {
    type Error = Infallible;

    fn write(&mut self, byte: u8) -> Result<(), Infallible> {
        self.0.push(byte);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

#[derive(Default)]
pub struct Standard(Option<StateMachine>);

impl Standard {
    /// The framed replies. A packet that resumes has none, and is left as the machine's `pending`.
    pub fn answer(&mut self, machine: &mut Machine, packet: &[u8]) -> Vec<u8> {
        let state = self.0.take();
        let answer = AssertUnwindSafe(|| feed(state.or_else(|| start(machine))?, machine, packet));
        let Ok(Some((state, replies))) = catch_unwind(answer) else {
            machine.pending = None;
            return frame(b"E01");
        };
        self.0 = Some(state);
        replies
    }
}

/// The wire acknowledges packets, so gdbstub is told not to.
fn start(machine: &mut Machine) -> Option<StateMachine> {
    let stub = GdbStub::builder(Replies::default())
        .packet_buffer_size(MAX_PACKET_SIZE)
        .build()
        .ok()?;
    Some(
        feed(
            stub.run_state_machine(machine).ok()?,
            machine,
            b"QStartNoAckMode",
        )?
        .0,
    )
}

fn feed(
    mut state: StateMachine,
    machine: &mut Machine,
    packet: &[u8],
) -> Option<(StateMachine, Vec<u8>)> {
    for byte in frame(packet) {
        let StateMachine::Idle(idle) = state else {
            return None;
        };
        state = idle.incoming_data(machine, byte).ok()?;
    }
    match state {
        StateMachine::Idle(mut idle) => {
            let replies = std::mem::take(&mut idle.borrow_conn().0);
            Some((idle.into(), replies))
        }
        // Our own stop reply says more than gdbstub's can, so this one only makes it idle again.
        StateMachine::Running(running) => {
            let stopped = running
                .report_stop(machine, MultiThreadStopReason::<u64>::DoneStep)
                .ok()?;
            let StateMachine::Idle(mut idle) = stopped else {
                return None;
            };
            idle.borrow_conn().0.clear();
            Some((idle.into(), Vec::new()))
        }
        _ => None,
    }
}
