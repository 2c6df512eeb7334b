//! The kernels that test the checks from source must get the same verdicts as SPIR-V.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use clstep_tests::{Scratch, compile_to_spirv, repository};

use crate::Module;

fn path(name: &str) -> PathBuf {
    repository().join("tests/tests/findings").join(name)
}

/// The kind and the line of each finding. A kernel's first line holds its flags.
fn findings(kernel: &Path, level: Option<&str>) -> BTreeSet<(String, u64)> {
    let (source, scratch) = (fs::read_to_string(kernel).unwrap(), Scratch::default());
    let flags = source.lines().next().unwrap().trim_start_matches("//");
    let mut words = flags.split_whitespace();
    let options = words
        .find_map(|it| it.strip_prefix("--build-options="))
        .unwrap_or_default();
    let flags = format!("{flags} --report r");
    let module = Module(scratch);
    let ran = match level {
        Some(level) => {
            compile_to_spirv(
                kernel,
                &module.0.path("k.spv"),
                &format!("-g {level} {options}"),
            );
            module.run(&flags)
        }
        None => {
            let command = ["run", kernel.to_str().unwrap()].into_iter();
            module
                .0
                .clstep(&command.chain(flags.split_whitespace()).collect::<Vec<_>>())
        }
    };
    assert!(matches!(ran.status, Some(0 | 1)), "{}", ran.stderr);
    let place = |it: &serde_json::Value| (it["kind"].to_string(), it["line"].as_u64().unwrap());
    module.0.report("r").iter().map(place).collect()
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn valid_kernels_stay_silent() {
    let kernels = fs::read_dir(path("valid"))
        .unwrap()
        .map(|it| it.unwrap().path());
    // LLVM's translator crashes on a barrier whose flags are a variable.
    let kernels: Vec<_> = kernels
        .filter(|it| !it.ends_with("uniform_control.cl"))
        .collect();
    assert!(kernels.len() > 10);
    for kernel in kernels {
        for level in ["-O0", "-O2"] {
            let found = findings(&kernel, Some(level));
            assert_eq!(found, BTreeSet::new(), "{} at {level}", kernel.display());
        }
    }
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn unoptimised_kernels_have_the_faults_of_their_source() {
    let names = [
        "constant_table",
        "conversion",
        "copy_not_awaited",
        "early_return",
        "image_edge",
        "member_array",
        "member_through_pointer",
        "misaligned",
        "overflow",
        "restrict_in_place",
        "spin_on_plain_flag",
        "stored_unset_struct",
        "unset_bit",
        "unset_lane",
        "zero_divisor",
    ];
    for name in names {
        let kernel = path(&format!("faulty/{name}.cl"));
        assert_eq!(
            findings(&kernel, Some("-O0")),
            findings(&kernel, None),
            "{name}"
        );
    }
}
