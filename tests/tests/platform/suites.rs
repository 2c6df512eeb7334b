//! Other people's tests and programs, unmodified.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use clstep_tests::{Finished, binary, finish, repository};

/// Runs a script of `tests/suites` under `clstep exec`.
fn run_suite(script: &str, words: &[&str]) -> Finished {
    let mut path = binary().parent().unwrap().as_os_str().to_owned();
    path.extend([":".into(), std::env::var_os("PATH").unwrap()]);
    let mut command = Command::new("python3");
    command
        .arg(repository().join("tests/suites").join(script))
        .env("PATH", path);
    finish(command.args(["--under", "clstep exec --"]).args(words))
}

/// The tests that the manual lists as not passing, from rows like `` | `name` | skip | why | ``.
fn documented_non_passes() -> BTreeMap<String, String> {
    let manual = fs::read_to_string(repository().join("docs/conformance.md")).unwrap();
    let mut listed = BTreeMap::new();
    for row in manual
        .split("## piglit")
        .nth(1)
        .unwrap()
        .lines()
        .take_while(|line| !line.starts_with('#'))
        .filter(|row| row.starts_with("| `"))
    {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        let names = cells[1].split('`').skip(1).step_by(2);
        listed.extend(names.map(|name| (name.to_owned(), cells[2].to_owned())));
    }
    listed
}

#[test]
#[ignore = "needs piglit"]
fn piglit_passes_but_for_what_the_manual_lists() {
    let folder = tempfile::tempdir().unwrap();
    let json = folder.path().join("results.json");
    let finished = run_suite("piglit.py", &["--json", json.to_str().unwrap()]);
    let results = fs::read_to_string(json).unwrap_or_else(|_| panic!("{finished:?}"));
    let results: BTreeMap<String, String> = serde_json::from_str(&results).unwrap();
    assert!(
        results.values().filter(|result| *result == "pass").count() >= 690,
        "{finished:?}"
    );

    let others = results.into_iter().filter(|(_, result)| result != "pass");
    let by_file_name =
        others.map(|(name, result)| (name.rsplit('/').next().unwrap().to_owned(), result));
    assert_eq!(
        by_file_name.collect::<BTreeMap<_, _>>(),
        documented_non_passes()
    );
}

/// The rest of the list needs hundreds of megabytes of packages, and is run by hand.
#[test]
#[ignore = "needs piglit's and pyopencl's tests"]
fn clinfo_and_pyopencl_run() {
    let finished = run_suite("programs.py", &["--only", "clinfo|pyopencl"]).expect_status(0);
    assert!(finished.stdout.ends_with("programs: 2 passed, 0 failed\n"));
}
