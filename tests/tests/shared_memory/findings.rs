//! Each fault that is found, beside a valid twin, and the programs that have none.

use std::fs;

use serde_json::Value;

use crate::{TWINS, expect_parts, folder, run, run_on};

/// Checks that the faulty twin has one finding, at the marked lines, and the valid one none.
fn expect_twins(kind: &str, scenarios: &[(&str, &str)]) {
    for &(name, words) in scenarios {
        let valid = run(&["exec", "--", &TWINS, name, "valid"]);
        assert_eq!(valid.clean_stdout(), "", "{name}");
        let report = tempfile::NamedTempFile::new().unwrap();
        let path = report.path().to_str().unwrap();
        let faulty = run(&["exec", "--report", path, "--", &TWINS, name, "faulty"]);
        let text = faulty.expect_status(1).stderr;
        let finding: Value = serde_json::from_str(&fs::read_to_string(path).unwrap())
            .unwrap_or_else(|_| panic!("{name} has not one finding:\n{text}"));
        assert!(
            finding["kind"] == kind && text.contains(words),
            "{name}:\n{text}"
        );
        let places = ["stack", "related"].map(|key| finding[key].as_array().unwrap());
        for file in ["twins.c", "kernels.cl"] {
            for line in marked_lines(file, name) {
                let mut all = places.iter().copied().flatten();
                let is_named = all.any(|place| place["file"] == file && place["line"] == line);
                assert!(is_named, "{name} at {file}:{line}:\n{text}");
            }
        }
    }
}

fn marked_lines(file: &str, name: &str) -> Vec<u64> {
    let source = fs::read_to_string(folder().join(file)).unwrap();
    let is_marked = |line: &str| {
        let (_, marks) = line.split_once("// ").unwrap_or_default();
        marks.split(' ').any(|mark| mark == name)
    };
    let marked = (1..).zip(source.lines()).filter(|it| is_marked(it.1));
    marked.map(|(number, _)| number).collect()
}

#[test]
#[ignore = "needs cc and OpenCL"]
fn a_kernel_stays_within_each_allocation() {
    let scenarios = [
        ("struct_overrun", "write to `work.to[999]`"),
        ("underrun", "read of `from[-1]`"),
        ("short_node", "`shared4` holds 8 bytes"),
        ("short_row", "at byte 1020 of `shared3`"),
    ];
    expect_twins("out-of-bounds", &scenarios);
}

#[test]
#[ignore = "needs cc and OpenCL"]
fn memory_that_is_freed_mapped_or_the_hosts_is_out_of_reach() {
    let scenarios = [
        ("freed_argument", "`shared1` has been freed"),
        ("freed_node", "`shared1` has been freed"),
        ("host_pointer", "a pointer into no allocation"),
        ("still_mapped", "`shared1` is still mapped"),
        ("host_after_free", "the host writes byte 4 of `shared1`"),
        ("copy_of_mapped", "has mapped for writing"),
    ];
    expect_twins("invalid-access", &scenarios);
}

#[test]
#[ignore = "needs cc and OpenCL"]
fn the_devices_memory_starts_unwritten() {
    let scenarios = [
        ("unwritten_device", "from `work.from`"),
        ("unwritten_copy", "from `work.from`"),
        ("unwritten_node", "from `shared3`"),
    ];
    expect_twins("uninitialized", &scenarios);
}

#[test]
#[ignore = "needs cc and OpenCL"]
fn work_items_race_through_any_pointer() {
    let scenarios = [
        ("racing_nodes", "`head[0].value`"),
        ("racing_rows", "`shared2`"),
        ("racing_struct", "race on `work."),
    ];
    expect_twins("data-race", &scenarios);
}

#[test]
#[ignore = "needs cc and OpenCL"]
fn the_host_needs_a_map_or_a_wait() {
    let scenarios = [
        (
            "unmapped_write",
            "writes byte 8 of `shared1`, which is coarse-grained",
        ),
        ("unmapped_read", "reads byte 12 of `shared1`"),
        ("beside_mapping", "writes byte 400000"),
        ("unmapped_among_many", "wrote byte 8 of `shared2001`"),
        ("device_read", "the device's own memory"),
        (
            "early_result",
            "which launch 1 of `count` writes, before that is waited for",
        ),
        ("beside_result", "writes byte 24"),
        ("early_copy", "which clEnqueueMemcpyINTEL writes"),
        ("early_free", "clMemFreeINTEL frees `shared1`"),
    ];
    expect_twins("host-race", &scenarios);
}

#[test]
#[ignore = "needs cc and OpenCL"]
fn commands_on_the_same_bytes_need_an_order() {
    let scenarios = [
        ("unordered_launches", "launch 2 of `twice` reads 4096 bytes"),
        ("unordered_halves", "writes 4 bytes at offset 2044"),
        ("unordered_nodes", "at offset 8 of `shared3`"),
        ("unordered_atomics", "that launch 1 of `tally` writes"),
        ("unordered_free", "clEnqueueSVMFree"),
    ];
    expect_twins("host-race", &scenarios);
}

#[test]
#[ignore = "needs cc and OpenCL"]
fn calls_with_a_bad_pointer_name_its_allocation() {
    let scenarios = [
        ("double_free", "`shared1` has been freed already"),
        ("inner_free", "to byte 4 of `shared1`, and not to its start"),
        ("other_free", "must be freed with clMemFreeINTEL"),
        ("long_copy", "`shared1`, which has 32 bytes"),
        (
            "fill_after_free",
            "points into `shared1`, which has been freed",
        ),
    ];
    expect_twins("api", &scenarios);
}

#[test]
#[ignore = "needs cc and OpenCL"]
fn correct_programs_get_their_results_and_no_finding() {
    let names = "structs atomics integers mapped under_buffers freeing unified_commands queries";
    for name in names.split(' ').chain(["walked 5000"]) {
        for checks in ["default", "bounds"] {
            assert_eq!(
                run_on(&["exec", "--checks", checks], name).clean_stdout(),
                "",
                "{name}"
            );
        }
    }
}

#[test]
#[ignore = "needs cc and OpenCL"]
fn bad_calls_get_their_error_codes() {
    assert_eq!(
        run_on(&["exec", "--checks", "bounds"], "refusals").clean_stdout(),
        ""
    );
    let reported = run_on(&["exec"], "refusals").expect_status(1).stderr;
    expect_parts(
        &reported,
        &[
            "clHostMemAllocINTEL failed with CL_INVALID_BUFFER_SIZE",
            "CL_MEM_COPY_OVERLAP",
        ],
    );
}
