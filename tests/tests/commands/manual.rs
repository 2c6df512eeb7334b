//! Runs the commands of the manual.
//!
//! In a `sh` block, each line that starts with `clstep` and names something under `kernels/` must
//! do its job. In a `console` block, such a line follows `$ `, and the lines after it must be its
//! output, where `...` stands for anything. Sessions with a debugger have tests of their own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use clstep_tests::{Scratch, binary, clstep, finish, repository};

fn pages() -> Vec<PathBuf> {
    let docs = repository()
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    docs.chain(["README.md", "kernels/README.md"].map(|name| repository().join(name)))
        .collect()
}

/// Each command of a page, with the output that the page shows for it.
fn commands(page: &str) -> Vec<(String, Option<String>)> {
    let mut commands = Vec::new();
    for block in page.replace("\\\n", "").split("```").skip(1).step_by(2) {
        match block.split_once('\n') {
            Some(("sh", lines)) => commands.extend(lines.lines().map(|line| (line.into(), None))),
            Some(("console", lines)) => {
                let lines = format!("\n{lines}");
                let turns = lines
                    .split("\n$ ")
                    .skip(1)
                    .map(|turn| turn.split_once('\n').unwrap_or((turn, "")));
                commands
                    .extend(turns.map(|(command, output)| (command.into(), Some(output.into()))));
            }
            _ => {}
        }
    }
    commands.retain(|(command, _): &(String, _)| {
        let is_interactive = command.starts_with("clstep debug") && !command.contains("--batch");
        command.starts_with("clstep ") && command.contains("kernels/") && !is_interactive
    });
    commands
}

fn matches(shown: &str, output: &str) -> bool {
    let mut parts = shown.split("...");
    let rest = output.strip_prefix(parts.next().unwrap_or_default());
    let rest = parts.fold(rest, |rest, part| Some(rest?.split_once(part)?.1));
    rest.is_some_and(|rest| rest.is_empty() || shown.ends_with("..."))
}

#[test]
#[ignore = "needs PoCL and pyopencl"]
fn commands_do_what_the_manual_shows() {
    let mut count = 0;
    for page in pages() {
        let scratch = Scratch::default();
        std::os::unix::fs::symlink(repository().join("kernels"), scratch.path("kernels")).unwrap();
        for (command, shown) in commands(&fs::read_to_string(&page).unwrap()) {
            let script = format!("clstep() {{ \"$0\" \"$@\"; }}; exec 2>&1; {command}");
            let finished = finish(
                Command::new("sh")
                    .current_dir(scratch.path(""))
                    .args(["-c", &script])
                    .arg(binary()),
            );
            let context = format!("{}: {command}\n{}", page.display(), finished.stdout);
            assert!(matches!(finished.status, Some(0 | 1)), "{context}");
            assert!(
                shown.is_none_or(|shown| matches(shown.trim_end(), finished.stdout.trim_end())),
                "{context}"
            );
            count += 1;
        }
    }
    assert!(count >= 8, "only {count} commands were found");
}

#[test]
fn the_reference_has_every_command_and_flag() {
    let reference = fs::read_to_string(repository().join("docs/reference.md")).unwrap();
    let help = |words: &[&str]| finish(clstep().args(words).arg("--help")).clean_stdout();
    let overview = help(&[]);
    let commands = overview
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let commands = commands
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next());
    for command in commands.filter(|command| *command != "help") {
        assert!(
            reference.contains(&format!("`clstep {command}")),
            "{command}"
        );
        let help = help(&[command]);
        let flags = help
            .split_whitespace()
            .map(|word| word.trim_end_matches(|c: char| !c.is_alphanumeric()));
        for flag in flags.filter(|word| word.starts_with("--")) {
            assert!(reference.contains(&format!("`{flag}")), "{command} {flag}");
        }
    }
}

#[test]
fn links_lead_somewhere() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split('`').step_by(2).collect();
        let targets = prose
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains(':')) {
            assert!(
                page.with_file_name(target).exists(),
                "{}: {target}",
                page.display()
            );
        }
    }
}
