//! Variables, expressions and the `cl` commands.

use clstep_compiler::{compile, link};
use clstep_stepping::{Event, Next, Step};

use crate::support::{Process, ROTATE, User, debug, source};

fn variables(user: &User) -> Vec<String> {
    let variables = user.session.variables(user.frame()).into_iter();
    let numbers = variables.filter(|it| it.name != "out");
    numbers
        .map(|it| format!("{} = {}", it.name, it.value.unwrap()))
        .collect()
}

#[test]
fn a_frame_has_the_variables_that_are_declared_and_not_shadowed() {
    let kernel = "kernel void k(global int *out) {
        int x = 1; int2 pair = (int2)(2, 3);
        {
            int before = x;
            int x = 5;
            before += x;
        }
        int after = x;
    }";
    debug(&source(kernel), |user| {
        user.break_at("5", None);
        user.break_at("6", None);
        user.run();
        assert_eq!(variables(user), ["x = 1", "pair = {2, 3}", "before = 1"]);
        user.run();
        assert_eq!(variables(user), ["pair = {2, 3}", "before = 1", "x = 5"]);
    });
}

#[test]
fn an_expression_is_evaluated_in_its_frame_and_changes_nothing() {
    debug(&source(ROTATE), |user| {
        user.break_at("3", Some("place == 2"));
        assert_eq!(user.run(), "2:3");
        assert_eq!(user.print("max(place, 1) + ring[3]"), "105");
        let caller = user.session.frames(2)[1];
        assert_eq!(
            user.session.evaluate(caller, "(int2)(i, 7).yx").unwrap(),
            "{7, 2}"
        );
        assert!(user.session.evaluate(user.frame(), "i").is_err());
        let refusal = user.session.evaluate(caller, "i = 0").unwrap_err();
        assert_eq!(refusal, "`i = 0`: it would change memory");
    });
}

#[test]
fn cl_across_and_cl_who_look_at_other_work_items() {
    debug(&source(ROTATE), |user| {
        user.break_at("11", Some("i == 4"));
        user.run();
        let across = user.cl("across value");
        assert!(
            across.contains("4:  105\n  5:  106\n  6:  107\n  7:  104"),
            "{across}"
        );
        let who = user.cl("who out[2]");
        assert!(
            who.starts_with("out[2] was last written by work-item [2,0,0]"),
            "{who}"
        );
        assert!(who.ends_with(":12:\n    out[i] = value;\n"), "{who}");
        assert_eq!(user.print("i + out[5]"), "4");
        let problem = user.session.command(user.frame(), "item 8").unwrap_err();
        assert!(problem.contains("no work-item [8,0,0]"), "{problem}");
    });
}

#[test]
fn a_header_that_is_included_twice_in_one_block_has_each_inclusions_macros() {
    let mut kernel = source(
        "kernel void k(global int *out) {
            int sum = 0;
            #define TERM 2
            #include \"add.h\"
            #undef TERM
            #define TERM 30
            #include \"add.h\"
        }",
    );
    let headers = &mut kernel.includes.headers;
    headers.insert("add.h".into(), "sum += TERM;\n".into());
    debug(&kernel, |user| {
        assert!(user.session.evaluate(user.frame(), "TERM").is_err());
        user.break_at("add.h:1", None);
        for expected in ["2", "32"] {
            user.run();
            assert_eq!(user.print("sum + TERM"), expected);
        }
        user.breakpoints.clear();
        user.break_at("add.h:1", Some("TERM == 30 && get_global_id(0) == 6"));
        assert_eq!(user.run(), "6:1");
        assert_eq!(user.print("sum"), "2");
    });
}

#[test]
fn each_linked_unit_has_its_own_macros() {
    let units = [
        "#define SIZE 1\nint size(void) { return SIZE; }",
        "#define SIZE 2\nint size(void);\nkernel void k(global int *out) { size(); }",
    ];
    let units = units.map(|text| compile(&source(text)).product.unwrap());
    let linked = link(&units, &[]).product.unwrap();
    let (log, logged) = std::sync::mpsc::channel();
    let process = Process::of(&linked, move |session, event| {
        if let Event::Opened(stop) = event {
            let mut user = User::new(session, stop);
            log.send(user.print("SIZE")).unwrap();
            user.step(Step::Into);
            log.send(user.print("SIZE")).unwrap();
        }
        Next::Continue
    });
    process.launch(1);
    assert_eq!(logged.try_iter().collect::<Vec<_>>(), ["2", "1"]);
}
