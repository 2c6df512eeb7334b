//! Steps by lines, and going to a work-item.

use clstep_stepping::Reason;
use clstep_stepping::Step::{Into, Out, Over};

use crate::support::{ROTATE, ROTATED, debug, source};

#[test]
fn stepping_over_a_barrier_stays_in_the_work_item_and_passes_the_others_breakpoints() {
    let process = debug(&source(ROTATE), |user| {
        user.break_at("8", Some("i > 0"));
        let stops = [(); 6].map(|()| user.step(Over));
        assert_eq!(stops, ["0:8", "0:9", "0:10", "0:11", "0:12", "0:13"]);
        assert_eq!(user.print("value"), "1010");
        assert_eq!(user.step(Over), "0:finished");
        assert_eq!(user.step(Over), "0:finished");
        assert!(matches!(user.stop.reason, Reason::Finished));
    });
    assert_eq!(process.results(), ROTATED);
}

#[test]
fn a_call_is_entered_and_left() {
    debug(&source(ROTATE), |user| {
        user.break_at("test.cl:9", None);
        assert_eq!(user.run(), "0:9");
        user.breakpoints.clear();
        assert_eq!(user.step(Into), "0:2");
        let frames = user.session.frames(0);
        assert_eq!((frames.len(), user.line(frames[1])), (2, 9));
        assert_eq!(user.step(Out), "0:9");
        assert_eq!(user.step(Over), "0:10");
        assert_eq!(user.print("value"), "101");
    });
}

#[test]
fn steps_go_back_over_a_call_and_into_it_and_nothing_prints_twice() {
    let process = debug(&source(ROTATE), |user| {
        user.break_at("12", None);
        assert_eq!(user.run(), "0:12");
        user.breakpoints.clear();
        assert_eq!(user.step_back(Over), "0:11");
        assert_eq!(user.print("value"), "101");
        assert_eq!([(); 2].map(|()| user.step_back(Over)), ["0:10", "0:9"]);
        assert_eq!(user.print("ring[1]"), "0");
        assert_eq!(user.step(Over), "0:10");
        assert_eq!([(); 2].map(|()| user.step_back(Into)), ["0:4", "0:3"]);
        assert_eq!(user.step_back(Out), "0:9");
        user.step_back(Out);
        assert!(matches!(user.stop.reason, Reason::StartOfHistory));
    });
    assert_eq!(*process.console.0.lock().unwrap(), "0 1 2 3 4 5 6 7 ");
    assert_eq!(process.results(), ROTATED);
}

#[test]
fn a_work_item_that_has_finished_is_rewound_to() {
    debug(&source(ROTATE), |user| {
        assert!(user.go_to(6).starts_with("6:"));
        assert_eq!(user.print("out[1]"), "1020");
        assert!(user.cl("item 1").starts_with("1:"));
        assert_eq!(user.print("out[1]"), "0");
        assert!(user.session.take_messages().contains("rewound"));
        let names = [0, 1, 2].map(|item| user.session.item_name(item));
        assert!(
            names[0].starts_with("work-item [0,0,0] at barrier"),
            "{names:?}"
        );
        assert_eq!(
            names[1..],
            ["work-item [1,0,0] running", "work-item [2,0,0] not started"]
        );
    });
}
