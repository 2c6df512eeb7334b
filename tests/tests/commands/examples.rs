//! The kernels that a newcomer learns from.

use std::fs;

use clstep_tests::{Scratch, repository};

/// Each bug, as the report names it, and the edit that mends it.
const BUGS: [(&str, &str, [&str; 2]); 4] = [
    ("bug-blur", "out-of-bounds", ["i + 1, n)", "i + 1, n - 1)"]),
    (
        "bug-nearest",
        "uninitialized",
        ["int best;", "int best = 0;"],
    ),
    (
        "bug-transpose",
        "data-race",
        ["    out[", "    barrier(CLK_LOCAL_MEM_FENCE);\n    out["],
    ),
    (
        "bug-maximum",
        "expectation",
        ["span = get_local_size(0) / 2;", "span = 4;"],
    ),
];

/// Runs an example with its source edited, and gives the kinds in the report.
fn run_edited(name: &str, edit: impl Fn(&str) -> String) -> Vec<String> {
    let (scratch, folder) = (Scratch::default(), repository().join("kernels").join(name));
    let source = format!("{name}.cl");
    scratch.write(
        &source,
        edit(&fs::read_to_string(folder.join(&source)).unwrap()),
    );
    scratch.write("launch.toml", fs::read(folder.join("launch.toml")).unwrap());
    let finished = scratch.clstep(&["run", ".", "--report=report"]);
    let lines = scratch.report("report");
    finished.expect_status(i32::from(!lines.is_empty()));
    lines
        .iter()
        .map(|line| {
            line.get("kind")
                .unwrap_or(&line["type"])
                .as_str()
                .unwrap()
                .into()
        })
        .collect()
}

fn valid_examples() -> Vec<String> {
    let entries = repository()
        .join("kernels")
        .read_dir()
        .unwrap()
        .map(Result::unwrap);
    let names = entries
        .filter(|entry| entry.path().join("launch.toml").exists())
        .map(|entry| entry.file_name().into_string().unwrap());
    names
        .filter(|name| BUGS.iter().all(|(bug, ..)| bug != name))
        .collect()
}

#[test]
fn valid_examples_give_what_they_expect() {
    for name in valid_examples() {
        assert_eq!(run_edited(&name, str::to_owned), [""; 0], "{name}");
    }
}

#[test]
fn each_bug_is_found_and_can_be_mended() {
    for (name, kind, [wrong, right]) in BUGS {
        assert_eq!(run_edited(name, str::to_owned), [kind], "{name}");
        let mended = |text: &str| {
            text.replace(wrong, right)
                .replace("(me < span)", "(me < span && me + span < 6)")
        };
        assert_eq!(run_edited(name, mended), [""; 0], "{name}");
    }
}

#[test]
fn every_barrier_is_missed() {
    let mut count = 0;
    for name in valid_examples() {
        let source =
            fs::read_to_string(repository().join(format!("kernels/{name}/{name}.cl"))).unwrap();
        for (at, barrier) in source.match_indices("barrier(CLK_LOCAL_MEM_FENCE);") {
            let kinds = run_edited(&name, |text| {
                format!("{}{}", &text[..at], &text[at + barrier.len()..])
            });
            assert!(
                kinds.iter().any(|kind| kind == "data-race"),
                "{name} at byte {at}: {kinds:?}"
            );
            count += 1;
        }
    }
    assert_eq!(count, 8);
}

#[test]
fn an_index_past_its_end_is_caught() {
    for (name, index, shifted) in [
        ("saxpy", "x[i]", "x[i + 1]"),
        ("reduce", "partial[me] = ", "partial[me + 1] = "),
        ("matmul", "tile_a[y][k]", "tile_a[y][k + 1]"),
        ("histogram", "&counts[me]", "&counts[me + 1]"),
        ("scan", "sums[me - distance]", "sums[me - distance - 1]"),
        ("mandelbrot", "(picture, pixel,", "(picture, pixel + 1,"),
    ] {
        let kinds = run_edited(name, |text| text.replace(index, shifted));
        assert!(
            kinds.iter().any(|kind| kind == "out-of-bounds"),
            "{name}: {kinds:?}"
        );
    }
}
