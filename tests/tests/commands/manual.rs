//! Runs the commands of the manual.
//!
//! In a `sh` block, each line that starts with `clstep` and names something under `kernels/`, or what
//! the page has made of that, must do its job. In a `console` block, such a line follows `$ `, and the lines after it must be its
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
    docs.chain(
        ["README.md", "CHANGELOG.md", "kernels/README.md"].map(|name| repository().join(name)),
    )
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
        let has_example = ["kernels/", "launch.toml", "captures/0391"]
            .iter()
            .any(|it| command.contains(it));
        command.starts_with("clstep ") && has_example && !is_interactive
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
#[ignore = "needs PoCL, pyopencl, glslang and gdb"]
fn commands_do_what_the_manual_shows() {
    let mut count = 0;
    for page in pages() {
        let scratch = Scratch::default();
        std::os::unix::fs::symlink(repository().join("kernels"), scratch.path("kernels")).unwrap();
        for (command, shown) in commands(&fs::read_to_string(&page).unwrap()) {
            // The system's Python is the one that has pyopencl.
            let script =
                format!("clstep() {{ \"$0\" \"$@\"; }}; PATH=/usr/bin:$PATH; exec 2>&1; {command}");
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
    assert!(count >= 30, "only {count} commands were found");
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

/// As GitHub makes them of a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let prose = page.split("```").step_by(2).flat_map(str::lines);
    let headings = prose.filter_map(|line| Some(line.strip_prefix('#')?.split_once(' ')?.1));
    let anchor = |heading: &str| {
        let is_dropped = |it: char| !it.is_alphanumeric() && !" -_".contains(it);
        heading
            .to_lowercase()
            .replace(is_dropped, "")
            .replace(' ', "-")
    };
    headings.map(anchor).collect()
}

#[test]
fn links_lead_somewhere_and_the_readme_has_every_page() {
    let readme = fs::read_to_string(repository().join("README.md")).unwrap();
    for page in pages() {
        let name = page.strip_prefix(repository()).unwrap().to_str().unwrap();
        assert!(
            name == "README.md" || readme.contains(&format!("({name})")),
            "{name}"
        );
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split('`').step_by(2).collect();
        let targets = prose
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains(':')) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_anchor =
                || anchors(&fs::read_to_string(&file).unwrap()).contains(&anchor.into());
            assert!(
                file.exists() && (anchor.is_empty() || has_anchor()),
                "{name}: {target}"
            );
        }
    }
}
