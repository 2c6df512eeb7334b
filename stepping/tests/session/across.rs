//! One expression over the group or the launch.

use clstep_stepping::{AcrossQuestion, Extent};

use crate::support::{ROTATE, ROTATED, User, debug, source};

/// Each cell as `ID=VALUE`, and how many there are in all.
fn ask(user: &mut User, text: &str, extent: Extent, limit: usize) -> (String, u64) {
    let (expression, condition) = clstep_compiler::split_condition(text).unwrap();
    let question = AcrossQuestion {
        expression,
        condition,
        extent,
        limit,
    };
    let across = user.session.across(user.frame(), &question).unwrap();
    let cells = across.cells.into_iter();
    let cells = cells.map(|it| format!("{}={}", it.work_item.0[0], it.value.unwrap()));
    (Vec::from_iter(cells).join(" "), across.count)
}

#[test]
fn the_launch_is_asked_from_any_group_and_goes_on_unchanged() {
    let process = debug(&source(ROTATE), |user| {
        user.break_at("11", Some("i % 4 == 1"));
        for stop in ["1:11", "5:11"] {
            assert_eq!(user.run(), stop);
            let all = "0=101 1=102 2=103 3=100 4=105 5=106 6=107 7=104";
            assert_eq!(ask(user, "value", Extent::Launch, 8), (all.into(), 8));
            assert_eq!(user.print("out[i - 1] / 10 + 1 == value && !out[i]"), "1");
        }
    });
    assert_eq!(process.results(), ROTATED);
    assert_eq!(*process.console.0.lock().unwrap(), "0 1 2 3 4 5 6 7 ");
}

#[test]
fn a_condition_a_window_and_a_limit_narrow_the_answer() {
    debug(&source(ROTATE), |user| {
        user.break_at("11", None);
        user.run();
        let odd = "i if value % 2";
        assert_eq!(ask(user, odd, Extent::Group, 8), ("0=0 2=2".into(), 2));
        assert_eq!(ask(user, odd, Extent::Launch, 3), ("0=0 2=2 4=4".into(), 4));
        let refusal = user
            .session
            .command(user.frame(), "across --launch i if i = 3");
        assert!(refusal.unwrap_err().ends_with("it would change memory"));
        let window = |ids| Extent::Window([ids, 0..1, 0..1]);
        assert_eq!(ask(user, "i", window(6..99), 8), ("6=6 7=7".into(), 2));
        assert_eq!(ask(user, "i", window(8..99), 8), (String::new(), 0));
    });
}

#[test]
fn each_work_item_is_met_in_the_same_round_of_a_loop() {
    let kernel = "kernel void k(global int *out) {
        int i = get_global_id(0), sum = 0;
        for (int round = 0; round < 3; round++) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (i != 6)
                sum += i;
        }
    }";
    debug(&source(kernel), |user| {
        user.break_at("6", Some("i == 1 && round == 2"));
        user.run();
        let shown = user.cl("across --launch sum");
        for part in [
            "5:  10\n  6:   -\n  7:  14\n",
            "greatest  14  [7,0,0]",
            "test.cl:6 for visit 3",
        ] {
            assert!(shown.contains(part), "{shown}");
        }
        let shown = user.cl("across --launch sum if sum > 9");
        assert!(
            shown.contains("[5,0,0]:  10\n  [7,0,0]:  14\n2 of 8"),
            "{shown}"
        );
    });
}

#[test]
fn findings_are_counted_once_and_still_stop_the_launch() {
    let kernel = "kernel void k(global int *out) {
        int i = get_global_id(0);
        out[i] = 8 / (i - 1);
        out[i] += 8 / (i - 6);
    }";
    debug(&source(kernel), |user| {
        user.break_at("3", Some("i == 4"));
        assert_eq!([user.run(), user.run()], ["1:3", "4:3"]);
        let before = user.cl("findings");
        assert_eq!(ask(user, "i if i > 6", Extent::Launch, 8).0, "7=7");
        assert_eq!(user.cl("findings"), before);
        assert_eq!(user.run(), "6:4");
    });
}
