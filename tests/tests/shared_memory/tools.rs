//! `why`, the debugger, and the flags that show results.

use crate::{expect_parts, run_on};

#[test]
#[ignore = "needs cc and OpenCL"]
fn why_follows_a_value_through_a_list_and_a_struct() {
    let why = |question, scenario| run_on(&["why", question], scenario).clean_stdout();
    let steps = [
        "total[0] = 24",
        "shared2)[2] = 12",
        "launch 1, scale",
        "= 4",
        "the host's own code",
    ];
    expect_parts(&why("total[0]", "walked 4"), &steps);
    for question in ["work.to[5]", "shared2[5]"] {
        expect_parts(
            &why(question, "structs"),
            &["[5] = 16", "launch 3, twice", "shared1[7] = 8"],
        );
    }
}

#[test]
#[ignore = "needs cc and OpenCL"]
fn results_go_by_the_name_of_a_pointer_or_of_an_allocation() {
    let flags = [
        "exec",
        "--launch",
        "2",
        "--print",
        "work.from",
        "--print",
        "shared1",
    ];
    let printed = run_on(&flags, "structs").clean_stdout();
    expect_parts(&printed, &["work.from = [2, 3, ", "shared1 = [1, 2, "]);
    let folder = tempfile::tempdir().unwrap();
    let picture = folder.path().join("to.png");
    let view = format!("work.to={}", picture.display());
    run_on(&["exec", "--launch", "1", "--view", &view], "structs").expect_status(0);
    assert!(picture.exists());
}

#[test]
#[ignore = "needs cc, OpenCL and gdb"]
fn the_debugger_follows_watches_and_rewinds_pointers() {
    let commands = [
        "cl launch 2",
        "print head->next->next->value",
        "cl buffers",
        "cl who head->next->value",
        "cl launch 1",
        "watch -l head->next->next->value",
        "continue",
        "print at",
        "reverse-continue",
        "print at->value",
    ];
    let mut words = vec!["debug", "--debugger", "gdb", "--batch"];
    words.extend(commands.iter().flat_map(|it| ["--ex", it]));
    let parts = [
        "$1 = 9",
        "shared3",
        "by the host's own code",
        "Old value = 3\nNew value = 9",
        "$2 = &shared3[0]",
        "$3 = 3",
    ];
    expect_parts(&run_on(&words, "walked 4").stdout, &parts);
}
