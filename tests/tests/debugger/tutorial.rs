//! Keeps the tutorial's transcript true.

use clstep_tests::repository;

use crate::support::{Debugger::Gdb, Running};

const PROMPT: &str = "(gdb) ";

#[test]
#[ignore = "needs gdb and lldb"]
fn the_tutorials_session_is_what_gdb_shows() {
    let page = std::fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let blocks = page
        .split("```gdb\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap());
    let session: String = blocks.collect();
    let (start, session) = session.split_once('\n').unwrap();

    let mut command = Gdb.command(start.strip_prefix("$ clstep debug ").unwrap(), "");
    command.current_dir(repository()).arg("--batch");
    for typed in session.lines().filter_map(|line| line.strip_prefix(PROMPT)) {
        command.args(["--ex", &format!("echo {PROMPT}{typed}\\n"), "--ex", typed]);
    }
    let transcript = Running::start(command).finish();
    // The page leaves out addresses, blank lines, and some of gdb's remarks.
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let tidy = |text: &str| text.lines().map(words).collect::<Vec<_>>().join("\n");
    let (page, shown) = (tidy(session), tidy(&transcript.text));
    assert_eq!(page.matches(PROMPT).count(), shown.matches(PROMPT).count());
    for (page, shown) in page.split(PROMPT).zip(shown.split(PROMPT)) {
        crate::support::Transcript {
            status: None,
            text: shown.into(),
        }
        .shows(page);
    }
}
