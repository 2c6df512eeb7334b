//! How the commands reach a Vulkan program, and pick its launches.

use std::fs;
use std::process::Command;

use clstep_tests::{Scratch, binary, finish};

use crate::support::{ADD, assert_has, command, host, on_lavapipe, run, with_shaders};

const THREE_LAUNCHES: &str = "buffer a 8 iota; buffer b 8 100; shader add.spv; storage a; storage b
    dispatch 2; barrier; name shader second:pass; dispatch 2; barrier; submit; wait
    dispatch 3; submit; wait; say done";

fn saved(scratch: &Scratch) -> Vec<String> {
    let entries = fs::read_dir(scratch.path("saved")).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    names
}

#[test]
fn captures_follow_the_selection_and_replay() {
    let scratch = with_shaders(&[("add", ADD)]);
    for (selection, printed, folders) in [
        (
            "--kernel second_pass",
            "done\n",
            &["0002-second_pass", "0003-second_pass"][..],
        ),
        ("--kernel main --launch 2", "done\n", &["0002-main"]),
        (
            "--launch second_pass:1 --stop-after",
            "",
            &["0002-second_pass"],
        ),
        ("--launch 1", "done\n", &["0001-add"]),
    ] {
        let words = format!("capture --output saved {selection}");
        assert_eq!(
            run(&scratch, &words, THREE_LAUNCHES)
                .expect_status(0)
                .stdout,
            printed
        );
        assert_eq!(saved(&scratch), folders);
    }
    scratch
        .clstep(&["compare", "--recorded", "--report=report", "saved/0001-add"])
        .expect_status(0);
    assert_eq!(scratch.report("report")[0]["verdict"], "identical");
    run(
        &scratch,
        "capture --output saved --kernel blur",
        THREE_LAUNCHES,
    )
    .expect_refusal(&["made 3, of add, second_pass"]);
}

#[test]
fn the_users_own_layer_path_does_not_hide_ours() {
    let scratch = with_shaders(&[("add", ADD)]);
    let mut exec = command(&scratch, "exec", THREE_LAUNCHES);
    let ran = finish(exec.env("VK_LAYER_PATH", scratch.path(""))).expect_status(1);
    assert_has(&ran.stderr, "add.comp:5");
}

#[test]
fn a_shell_that_env_has_attached_checks_its_programs() {
    let scratch = with_shaders(&[("add", ADD)]);
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"eval "$("$0" env --report report)" && "$1" "$2""#]);
    shell.arg(binary()).args([host(), THREE_LAUNCHES]);
    finish(on_lavapipe(shell.current_dir(scratch.path("")))).expect_status(0);
    assert_eq!(scratch.report("report")[0]["launch"], 3);
}

#[test]
fn a_program_that_is_not_reached_hears_of_the_bypass() {
    let mut exec = Scratch::default().command(&["exec", "--", "true"]);
    exec.current_dir("/").env("VK_DRIVER_FILES", "lvp.json");
    finish(&mut exec).expect_refusal(&["no OpenCL or Vulkan call", "VK_ADD_DRIVER_FILES"]);
}

#[test]
fn devices_lists_lavapipe_or_says_to_install_it() {
    let scratch = Scratch::default();
    let listed = finish(on_lavapipe(&mut scratch.command(&["devices"]))).clean_stdout();
    assert_has(&listed, "\nllvmpipe (");
    assert_has(&listed, "version   Vulkan 1.");
    let mut without = scratch.command(&["devices"]);
    let listed = finish(without.env("VK_DRIVER_FILES", scratch.path("gone.json"))).expect_status(0);
    assert_has(&listed.stdout, "mesa-vulkan-drivers");
}
