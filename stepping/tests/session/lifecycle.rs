//! A host program's launches, and how the debugger leaves.

use std::sync::mpsc::channel;

use clstep_runtime::End;
use clstep_stepping::{Event, HostCall, Next, Reason, Stop};

use crate::support::{Process, ROTATE, ROTATED, User, source};

#[test]
fn a_breakpoint_on_a_line_applies_to_later_launches_which_know_earlier_writers() {
    let (log, logged) = channel();
    let process = Process::new(&source(ROTATE), move |session, event| {
        let stop = match event {
            Event::Opened(stop) => stop,
            Event::LaunchStarted => Stop::new(0, Reason::Step),
            Event::ProgramLoaded(_) | Event::InterruptedInHost => return Next::Continue,
        };
        let mut user = User::new(session, stop);
        user.break_at("12", Some("i == 5"));
        log.send([user.run(), user.cl("who out[7]"), user.run()].join("|"))
            .unwrap();
        Next::Continue
    });
    let (function, place) = ("clEnqueueFillBuffer".into(), None);
    let (call, all) = (HostCall { function, place }, Vec::from_iter(Some(0..32)));
    process
        .console
        .1
        .filled(&process.out.buffer, all, &[0], call)
        .unwrap();
    process.launch(1);
    process.launch(2);
    let expected = [
        "5:12|out[7] was last written by the host's clEnqueueFillBuffer.\n|end",
        "5:12|out[7] was last written by work-item [7,0,0] of group [1,0,0] in launch 1 of rotate, \
         at test.cl:12:\n    out[i] = value;\n`cl launch 1 [7,0,0] test.cl:12` goes there.\n|end",
    ];
    assert_eq!(logged.try_iter().collect::<Vec<_>>(), expected);
}

#[test]
fn detaching_finishes_the_launch_and_killing_does_not() {
    for (next, end, results) in [
        (Next::Detach, End::Finished, ROTATED),
        (Next::Kill, End::Interrupted, [0; 8]),
    ] {
        let process = Process::new(&source(ROTATE), move |_, event| match event {
            Event::Opened(_) => next,
            _ => Next::Continue,
        });
        assert_eq!(process.launch(1).end, end);
        assert_eq!(process.results(), results);
        assert_eq!(process.debuggee.is_killed(), next == Next::Kill);
    }
}

#[test]
fn an_interrupt_between_launches_reaches_the_protocol() {
    let (lend, lent) = channel();
    let (pause, paused) = channel();
    let process = Process::new(&source(ROTATE), move |session, event| {
        match event {
            Event::Opened(_) => lend.send(session.interrupt().clone()).unwrap(),
            Event::InterruptedInHost => pause.send(session.launch().is_none()).unwrap(),
            _ => {}
        }
        Next::Continue
    });
    process.launch(1);
    lent.recv().unwrap().raise();
    assert!(paused.recv().unwrap());
}

#[test]
fn a_deadlock_ends_the_launch_before_its_later_groups() {
    let text = "kernel void wait(global int *out) {
        int i = get_global_id(0);
        while (i == 0 && atomic_or(&out[4], 0) == 0) {}
        atomic_xchg(&out[i], 1);
    }";
    let process = Process::new(&source(text), |_, _| Next::Detach);
    assert_eq!(process.launch(1).end, End::Deadlocked);
    assert_eq!(process.results(), [0, 1, 1, 1, 0, 0, 0, 0]);
}
