//! `clstep exec`: findings, prints, results and the launches that could not be checked.

use crate::support::{ADD, asking_subgroup_size, assert_has, run, with_shaders};

const BOUND: &str = "buffer a 8 iota; buffer b 8; shader add.spv; bind; storage a; storage b";

#[test]
#[ignore = "needs lavapipe and glslang"]
fn a_finding_has_its_launch_its_shader_and_its_line() {
    let scratch = with_shaders(&[("add", ADD)]);
    let script =
        |groups| format!("{BOUND}; dispatch 2; barrier; dispatch {groups}; submit; wait; print b");
    let valid = run(&scratch, "exec --launch add:1 --print b", &script(2)).clean_stdout();
    assert_eq!(
        valid,
        "launch 1, add:\nb = [1, 2, 3, 4, 5, 6, 7, 8]\nb = 2 4 6 8 10 12 14 16\n"
    );

    run(&scratch, "exec --report found", &script(3)).expect_status(1);
    let first = &scratch.report("found")[0];
    assert_eq!(
        [&first["kind"], &first["kernel"], &first["file"]],
        ["out-of-bounds", "add", "add.comp"]
    );
    assert_eq!(
        [&first["launch"], &first["line"], &first["work_item"][0]],
        [2, 5, 8]
    );
    run(&scratch, "exec --launch 1 --stop-after", &script(3)).expect_status(0);
    run(&scratch, "exec", &format!("robust; {}", script(3))).expect_status(0);
}

#[test]
#[ignore = "needs lavapipe and glslang"]
fn prints_are_whole_and_in_order_with_the_programs_own() {
    let talk = "
        #extension GL_EXT_debug_printf : require
        layout(local_size_x = 50) in;
        layout(push_constant) uniform Turn { uint turn; };
        void main() { debugPrintfEXT(\"%u:%u\\n\", turn, gl_GlobalInvocationID.x); }";
    let scratch = with_shaders(&[("talk", talk)]);
    let script = "say before; shader talk.spv; bind; push 1; dispatch 400; push 2; dispatch 400; submit; wait; say after";
    let lines = (1..=2).flat_map(|turn| (0..20_000).map(move |id| format!("{turn}:{id}\n")));
    let expected = format!("before\n{}after\n", String::from_iter(lines));
    assert!(run(&scratch, "exec", script).clean_stdout() == expected);
}

#[test]
#[ignore = "needs lavapipe and glslang"]
fn subgroups_have_the_devices_size_unless_one_is_chosen() {
    let (scratch, script) = asking_subgroup_size();
    let both = run(&scratch, "exec --print size", script).clean_stdout();
    let theirs = both.rsplit(' ').next().unwrap().trim();
    assert_has(&both, &format!("size = [{theirs}]"));
    let chosen = run(&scratch, "exec --print size --sub-group-size 64", script);
    assert_has(&chosen.clean_stdout(), "size = [64]");
    let compared = run(&scratch, "compare --sub-group-size 64", script).expect_status(1);
    assert_has(
        &compared.stderr,
        &format!("--sub-group-size {theirs} reproduces the device's"),
    );
}

#[test]
#[ignore = "needs lavapipe and glslang"]
fn launches_that_were_not_checked_are_counted() {
    let scratch = with_shaders(&[("add", ADD)]);
    let changed =
        format!("{BOUND}; dispatch 2; barrier; by late; dispatch 2; rebind b; submit; wait");
    let found = run(&scratch, "exec", &changed).expect_status(2);
    assert_has(&found.stderr, "launch 2, of `add`, was not checked");
    assert_has(&found.stderr, "1 of 2 launches could not be checked");
    assert_has(
        &run(&scratch, "compare", &changed).expect_status(2).stderr,
        "1 identical, 1 skipped",
    );
}

#[test]
#[ignore = "needs lavapipe and glslang"]
fn a_fault_that_crashes_the_driver_is_reported_at_its_line() {
    let wild = "
        #extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Words { uint at[]; };
        layout(push_constant) uniform Target { Words words; };
        void main() { words.at[0] = 1; }";
    let scratch = with_shaders(&[("wild", wild)]);
    for command in ["exec", "compare"] {
        let found = run(
            &scratch,
            command,
            "shader wild.spv; bind; push 4096 0; dispatch 1; submit; wait; say alive",
        );
        assert_eq!(
            (found.status, &*found.stdout),
            (Some(1), ""),
            "{}",
            found.stderr
        );
        assert_has(&found.stderr, "error[invalid-access]");
        assert_has(&found.stderr, "wild.comp:5");
    }
}
