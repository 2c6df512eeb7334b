//! Hands packets to gdbstub, one at a time, and starts it afresh after one that it cannot bear.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};

use gdbstub::conn::Connection;
use gdbstub::stub::state_machine::GdbStubStateMachine;
use gdbstub::stub::{GdbStub, MultiThreadStopReason};

use super::wire::{MAX_PACKET_SIZE, frame};
use crate::session::Session;

type StateMachine = GdbStubStateMachine<'static, Session, Replies>;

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
    /// The framed replies. A packet that resumes has none, and leaves an action in the session.
    pub fn answer(&mut self, session: &mut Session, packet: &[u8]) -> Vec<u8> {
        let machine = self.0.take();
        let answer =
            AssertUnwindSafe(|| feed(machine.or_else(|| start(session))?, session, packet));
        let Ok(Some((machine, replies))) = catch_unwind(answer) else {
            session.action = None;
            return frame(b"E01");
        };
        self.0 = Some(machine);
        replies
    }
}

/// Acknowledging is the wire's business.
fn start(session: &mut Session) -> Option<StateMachine> {
    let stub = GdbStub::builder(Replies::default())
        .packet_buffer_size(MAX_PACKET_SIZE)
        .build()
        .ok()?;
    Some(
        feed(
            stub.run_state_machine(session).ok()?,
            session,
            b"QStartNoAckMode",
        )?
        .0,
    )
}

fn feed(
    mut machine: StateMachine,
    session: &mut Session,
    packet: &[u8],
) -> Option<(StateMachine, Vec<u8>)> {
    for byte in frame(packet) {
        let StateMachine::Idle(idle) = machine else {
            return None;
        };
        machine = idle.incoming_data(session, byte).ok()?;
    }
    match machine {
        StateMachine::Idle(mut idle) => {
            let replies = std::mem::take(&mut idle.borrow_conn().0);
            Some((idle.into(), replies))
        }
        // Our own stop reply says more than gdbstub's can, so this one only makes it idle again.
        StateMachine::Running(running) => {
            let stopped = running
                .report_stop(session, MultiThreadStopReason::<u64>::DoneStep)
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
