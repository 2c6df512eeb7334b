//! Breakpoints, watchpoints, findings and interrupts.

use clstep_runtime::Kind;
use clstep_stepping::{Action, Reason, Watchpoint};

use crate::support::{ROTATE, User, debug, source};

#[test]
fn a_condition_picks_work_items_in_both_directions() {
    debug(&source(ROTATE), |user| {
        user.break_at("11", Some("i % 4 == 2"));
        user.break_at("other.cl:12", None);
        assert_eq!([(); 2].map(|()| user.run()), ["2:11", "6:11"]);
        assert_eq!(user.resume(Action::ContinueBack(None)), "2:11");
        user.resume(Action::ContinueBack(None));
        assert!(matches!(user.stop.reason, Reason::StartOfHistory));
        assert_eq!([(); 3].map(|()| user.run()), ["2:11", "6:11", "end"]);
    });
}

#[test]
fn a_condition_that_does_not_compile_stops_and_says_why() {
    debug(&source(ROTATE), |user| {
        user.break_at("11", Some("unknown > 2"));
        assert_eq!(user.run(), "0:11");
        let problem = user.session.holds(user.frame(), "unknown > 2").unwrap_err();
        assert!(problem.contains("unknown"), "{problem}");
    });
}

fn watch(user: &mut User, lvalue: &str) {
    let (address, size) = user.session.locate(user.frame(), lvalue).unwrap();
    let (reads, writes) = (false, true);
    assert!(user.session.add_watchpoint(Watchpoint {
        address,
        size,
        reads,
        writes
    }));
}

#[test]
fn a_watchpoint_stops_after_the_write_and_backwards_before_it() {
    debug(&source(ROTATE), |user| {
        watch(user, "out[5]");
        assert_eq!(user.run(), "5:12");
        assert!(matches!(user.stop.reason, Reason::Watchpoint(_)));
        assert_eq!(user.print("out[5]"), "1060");
        user.go_to(7);
        assert_eq!(user.resume(Action::ContinueBack(None)), "5:12");
        assert_eq!(user.print("out[5]"), "0");
    });
}

#[test]
fn a_finding_stops_before_its_statement_which_then_runs_with_what_the_user_has_changed() {
    let kernel = "kernel void shift(global int *out) {
        int target = get_global_id(0) + 1;
        out[target] = target;
    }";
    let process = debug(&source(kernel), |user| {
        assert_eq!(user.run(), "7:3");
        assert!(matches!(&user.stop.reason, Reason::Finding(it) if it.kind == Kind::OutOfBounds));
        assert!(
            user.session
                .take_messages()
                .contains("error[out-of-bounds]")
        );
        let (address, _) = user.session.locate(user.frame(), "target").unwrap();
        assert!(user.session.write(address, &0i32.to_le_bytes()));
        assert_eq!(user.run(), "end");
    });
    assert_eq!(process.results(), [0, 1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn an_interrupt_stops_an_endless_loop() {
    let kernel = "kernel void spin(volatile global int *out) {
        for (ulong n = 1; n != 0 && get_global_id(0) == 0 && out[0] == 0; n++) {}
    }";
    debug(&source(kernel), |user| {
        let interrupt = user.session.interrupt().clone();
        let raiser = std::thread::spawn(move || interrupt.raise());
        user.run();
        raiser.join().unwrap();
        assert!(matches!(user.stop.reason, Reason::Interrupt));
        user.session.interrupt().clear();
        let (address, _) = user.session.locate(user.frame(), "out[0]").unwrap();
        user.session.write(address, &[1]);
        assert_eq!(user.run(), "end");
    });
}
