//! Findings as text and as lines of the report. One that later launches repeat is shown once.

use std::collections::HashMap;
use std::collections::btree_map::Entry;
use std::sync::atomic::Ordering::Relaxed;

use clstep_findings::{Fault, Finding, Findings, Suppressions, Triage};
use clstep_ir::encoding::printable;
use clstep_launch::{shell_words, use_color};
use clstep_os::Appender;
use serde_json::{Value, json};

use super::Session;

/// The spaces after a finding's line, into which its count can grow.
const ROOM_FOR_COUNT: usize = 19;

/// The launch that something is reported about.
#[derive(Clone, Copy, Debug)]
pub struct Origin<'a> {
    /// Counted from 1; 0 for a host's call.
    pub launch: u64,
    pub kernel: &'a str,
    /// The words after `clstep debug` that name the launch, quoted for a shell.
    pub debug_target: Option<&'a str>,
}

impl Origin<'_> {
    /// The command that stops a work-item at a line.
    pub fn debug_command(&self, [x, y, z]: [u64; 3], file: &str, line: u32) -> Option<String> {
        let item = format!("{x},{y},{z}");
        let item = item
            .strip_suffix(",0,0")
            .or(item.strip_suffix(",0"))
            .unwrap_or(&item);
        let place = shell_words([format!("{file}:{line}")]);
        Some(format!(
            "clstep debug --item {item} --at {place} {}",
            self.debug_target?
        ))
    }
}

pub(super) struct Seen {
    /// How the summary names it.
    label: String,
    repeats: u64,
    count: u64,
    line: Value,
    /// The position and the length of that line in the report.
    written: Option<(u64, usize)>,
}

impl Session {
    pub fn is_suppressed(&self, kernel: &str, finding: &Finding) -> bool {
        self.suppressions.silences(kernel, finding)
    }

    /// Reports the findings that are new, and gives the number that count.
    pub fn report(&self, origin: Origin, findings: &Findings) -> usize {
        let triage = findings.triage(|finding| self.is_suppressed(origin.kernel, finding));
        self.report_triaged(origin, &triage);
        triage.shown.len()
    }

    pub fn report_triaged(&self, origin: Origin, triage: &Triage) {
        let mut on_line = HashMap::<_, usize>::new();
        for finding in triage.shown.iter().chain(&triage.folded) {
            *on_line.entry(line_key(finding)).or_default() += 1;
        }
        for finding in &triage.shown {
            // A work-item may meet other races on the line first, or be only the earlier side of this one.
            let is_plain =
                on_line[&line_key(finding)] == 1 && !matches!(finding.fault, Fault::Race(_));
            self.report_one(origin, finding, is_plain);
        }
        if self.generated.is_none() {
            return;
        }
        // A folded finding needs an entry too, or it would take the place of the one that is shown.
        for finding in triage.shown.iter().chain(&triage.folded) {
            let entry = Suppressions::entry(origin.kernel, finding);
            if self.generated_entries.lock().insert(entry.clone()) {
                self.append(&self.generated, entry.as_bytes());
            }
        }
    }

    /// Writes a line of the report, with the fields of this JSON object.
    pub fn record(&self, kind: &str, origin: Origin, fields: Value) {
        self.append(
            &self.report,
            format!("{}\n", line_of(kind, origin, fields)).as_bytes(),
        );
    }

    /// `is_plain` says whether its line and its work-item are enough to lead a debugger to it.
    fn report_one(&self, origin: Origin, finding: &Finding, is_plain: bool) {
        let is_infinity = finding.is_infinity();
        let (mut seen, process) = (self.seen.lock(), std::process::id());
        // A forked child has lines and counts of its own.
        if self.seen_by.swap(process, Relaxed) != process {
            seen.clear();
        }
        let before = seen.keys().filter(|it| is_infinity || !it.is_infinity);
        let is_shown = (self.flags.max_errors).is_none_or(|most| (before.count() as u64) < most);
        let entry = match seen.entry(finding.identity(origin.kernel)) {
            Entry::Occupied(earlier) => {
                let earlier = earlier.into_mut();
                earlier.repeats += 1;
                earlier.count = earlier.count.saturating_add(finding.count);
                return self.update_count(earlier, is_infinity);
            }
            Entry::Vacant(entry) => entry,
        };

        let place = finding.location().map(|at| (&at.file, at.line));
        let finding = self.with_files(origin, finding);
        let label = match finding.location() {
            Some(at) if origin.kernel.is_empty() => format!("at {}:{}", at.file, at.line),
            Some(at) => format!("in {} at {}:{}", origin.kernel, at.file, at.line),
            None => format!("\"{}\"", finding.message),
        };
        let line = line_of("finding", origin, finding.to_json());
        let written = self.report_for(is_infinity).and_then(|report| {
            let text = format!("{line}{:ROOM_FOR_COUNT$}\n", "");
            let position = report
                .append(text.as_bytes())
                .map_err(|error| self.note_failure(Err(error.into())));
            Some((position.ok()??, text.len() - 1))
        });
        entry.insert(Seen {
            label,
            repeats: 0,
            count: finding.count,
            line,
            written,
        });
        if is_shown {
            let place = place.zip(finding.work_item);
            let target = origin.debug_target.map(|target| match is_plain {
                false => format!("--finding {:06x} {target}", finding.id),
                true => target.into(),
            });
            let origin = Origin {
                debug_target: target.as_deref(),
                ..origin
            };
            let command =
                place.and_then(|((file, line), item)| origin.debug_command(item, file, line));
            let use_color = self.log.is_none() && use_color();
            let text = finding.render(command.as_deref(), use_color) + "\n";
            self.write_finding(&text, is_infinity);
        }
    }

    /// Whether a finding is shown only when the program has ended.
    pub fn holds_back(&self, finding: &Finding) -> bool {
        self.held.is_some() && finding.is_infinity()
    }

    fn report_for(&self, is_infinity: bool) -> Option<&Appender> {
        let held = self.held.as_ref().filter(|_| is_infinity);
        held.map_or(&self.report, |held| &held.report).as_ref()
    }

    fn write_finding(&self, text: &str, is_infinity: bool) {
        match self.held.as_ref().filter(|_| is_infinity) {
            Some(held) => self.append(&held.text, text.as_bytes()),
            None => self.write_styled(text),
        }
    }

    /// Rewrites a finding's line of the report. This cannot wait, since a program may end unannounced.
    fn update_count(&self, seen: &mut Seen, is_infinity: bool) {
        if let Some((report, (position, length))) = self.report_for(is_infinity).zip(seen.written) {
            seen.line["count"] = seen.count.into();
            let mut text = seen.line.to_string().into_bytes();
            text.resize(length, b' ');
            self.note_failure(report.replace(position, &text).map_err(Into::into));
        }
    }

    /// Says which findings came again.
    pub(super) fn report_repeats(&self) {
        for (identity, seen) in self.seen.lock().iter_mut() {
            let times = match std::mem::take(&mut seen.repeats) {
                0 => continue,
                1 => "once more".into(),
                repeats => format!("{repeats} more times"),
            };
            let (kind, label) = (identity.kind.name(), &seen.label);
            let note = format!("note: the {kind} finding {label} came {times}\n");
            self.write_finding(&printable(&note), identity.is_infinity);
        }
    }
}

fn line_key(finding: &Finding) -> Option<(&str, u32)> {
    finding.location().map(|at| (at.file.as_str(), at.line))
}

fn line_of(kind: &str, origin: Origin, mut fields: Value) -> Value {
    let mut line = json!({
        "version": 1,
        "type": kind,
        "kernel": Some(origin.kernel).filter(|name| !name.is_empty()),
        "launch": Some(origin.launch).filter(|&number| number > 0),
        "process": std::process::id(),
    });
    if let Some((line, fields)) = line.as_object_mut().zip(fields.as_object_mut()) {
        line.append(fields);
    }
    line
}
