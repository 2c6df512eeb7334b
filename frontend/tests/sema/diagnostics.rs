//! In `rules/`, a comment such as `// error: TEXT` says what its line must get, and no other line
//! may get anything. In `snapshots/`, each source has its whole log beside it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use clstep_frontend::{Options, Source, build};

fn sources(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/sema")
        .join(folder);
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let sources: Vec<_> = paths
        .filter(|path| path.extension().unwrap() == "cl")
        .collect();
    assert!(!sources.is_empty());
    sources
}

fn log_of(path: &Path) -> String {
    let name = path.file_name().unwrap().to_str().unwrap();
    let mut source = Source::new(name, fs::read_to_string(path).unwrap());
    let options = source
        .text
        .lines()
        .find_map(|line| line.strip_prefix("// options: "));
    source.options = Options::parse(options.unwrap_or_default()).unwrap();
    build(&source, &[]).log.plain
}

/// The headline of each diagnostic, by the line that it points to.
fn headlines(log: &str) -> BTreeMap<usize, &str> {
    let (mut found, mut headline) = (BTreeMap::new(), None);
    for line in log.lines() {
        if line.starts_with("error: ") || line.starts_with("warning: ") {
            headline = Some(line);
        } else if let Some(place) = line.trim().strip_prefix("--> ")
            && let Some(headline) = headline.take()
        {
            let number = place.split(':').nth(1).unwrap().parse().unwrap();
            assert_eq!(
                found.insert(number, headline),
                None,
                "line {number} has two\n{log}"
            );
        }
    }
    found
}

#[test]
fn each_broken_rule_gets_one_message_on_its_line() {
    for path in sources("rules") {
        let log = log_of(&path);
        let mut found = headlines(&log);
        for (line, number) in fs::read_to_string(&path).unwrap().lines().zip(1..) {
            let expected = line
                .split_once(" // ")
                .and_then(|(_, comment)| comment.split_once(": "));
            let got = found.remove(&number);
            let agrees = match (expected, got) {
                (Some((severity, text)), Some(got)) => {
                    got.starts_with(severity) && got.contains(text)
                }
                (expected, got) => expected.is_none() && got.is_none(),
            };
            assert!(
                agrees,
                "{}:{number} expects {expected:?}, but gets {got:?}",
                path.display()
            );
        }
    }
}

#[test]
fn logs_match_their_snapshots() {
    for path in sources("snapshots") {
        let (log, snapshot) = (log_of(&path), path.with_extension("log"));
        assert_eq!(log, fs::read_to_string(snapshot).unwrap(), "\n{log}");
    }
}

#[test]
fn the_coloured_log_has_colours() {
    let log = build(&Source::new("a.cl", "int x = y;"), &[]).log;
    assert!(log.coloured.contains('\x1b') && !log.plain.contains('\x1b'));
}
