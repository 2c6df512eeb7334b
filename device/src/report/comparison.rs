//! A comparison as data, and as text and JSON.

use clstep_launch::Difference;
use clstep_session::Origin;
use serde_json::{Value, json};

use crate::experiment::{Case, PrintDifference, Run, Writer, writers};
use crate::explain::{Cause, Explanation};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Identical,
    Close,
    Different,
    Skipped,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Identical => "identical",
            Verdict::Close => "close",
            Verdict::Different => "different",
            Verdict::Skipped => "skipped",
        }
    }
}

/// What is kept of a comparison once it has been reported.
pub struct Judgement {
    pub verdict: Verdict,
    /// Its first cause with the place, or else its reason, in one line.
    pub why: Option<String>,
    /// The whole message.
    pub text: String,
}

pub(crate) struct Comparison {
    pub device: String,
    pub verdict: Verdict,
    /// Why there are no buffers to compare.
    pub reason: Option<String>,
    /// Those that differ come first.
    pub buffers: Vec<BufferReport>,
    /// How many more shared allocations differ.
    pub unlisted: usize,
    pub printed: Option<PrintDifference>,
    pub explanation: Explanation,
}

pub(crate) struct BufferReport {
    pub parameter: usize,
    pub name: String,
    pub count: usize,
    /// Its first mismatches are those that no freedom explains, if there are any.
    pub difference: Difference,
    /// Each of those as a line of text.
    pub lines: Vec<String>,
    /// The source's name for the first number that differs.
    pub place: Option<String>,
    /// The part of its element that the first one is, such as `.x`.
    pub member: String,
    pub writer: Option<Writer>,
}

impl BufferReport {
    pub fn summary(&self) -> String {
        let Difference {
            elements, max_ulp, ..
        } = self.difference;
        let distance = max_ulp.map_or(String::new(), |ulp| format!(", by up to {ulp} ulp"));
        match elements {
            0 => format!("all {} elements are equal", self.count),
            1 => format!("1 of {} elements differs{distance}", self.count),
            _ => format!("{elements} of {} elements differ{distance}", self.count),
        }
    }

    pub fn written_by(&self) -> Option<String> {
        let place = self.place.as_ref()?;
        Some(match &self.writer {
            Some(Writer {
                work_item: [x, y, z],
                location: at,
            }) => {
                format!(
                    "{place} is written by work-item [{x},{y},{z}] at {}:{}",
                    at.file, at.line
                )
            }
            None => format!("the emulator never writes {place}"),
        })
    }

    pub fn debug_command(&self, origin: Origin) -> Option<String> {
        let Writer {
            work_item,
            location,
        } = self.writer.as_ref()?;
        origin.debug_command(*work_item, &location.file, location.line)
    }

    fn to_json(&self) -> Value {
        let Difference {
            elements,
            max_ulp,
            first,
        } = &self.difference;
        let mut object =
            json!({ "name": self.name, "mismatches": elements, "elements": self.count });
        if let Some(first) = first.first() {
            let ([emulator, device], writer) = (first.to_json(), self.writer.as_ref());
            object["max_ulp"] = json!(max_ulp);
            object["first"] = json!({
                "index": first.index,
                "member": self.member,
                "emulator": emulator,
                "device": device,
                "ulp": first.ulp(),
                "work_item": writer.map(|writer| writer.work_item),
                "file": writer.map(|writer| &writer.location.file),
                "line": writer.map(|writer| writer.location.line),
            });
        }
        object
    }
}

impl Comparison {
    pub fn without_buffers(device: &str, verdict: Verdict, reason: Option<String>) -> Comparison {
        Comparison {
            device: device.into(),
            verdict,
            reason,
            buffers: Vec::new(),
            unlisted: 0,
            printed: None,
            explanation: Explanation::default(),
        }
    }

    pub fn headline(&self, origin: Origin) -> String {
        format!(
            "{}, launch {}, on {}",
            origin.kernel, origin.launch, self.device
        )
    }

    /// The lines that one side alone printed, a few of each.
    pub fn printed_lines(&self) -> Vec<String> {
        let Some(printed) = &self.printed else {
            return Vec::new();
        };
        let sides = [
            ("emulator", &printed.only_ours),
            ("device", &printed.only_theirs),
        ];
        let lines = sides.map(|(side, lines)| {
            lines
                .iter()
                .take(3)
                .map(move |line| format!("only the {side}: {line:?}"))
        });
        lines.into_iter().flatten().collect()
    }

    pub fn judgement(&self, origin: Origin) -> Judgement {
        let cause = self.explanation.causes.first().map(|cause| {
            let at = cause.location.as_ref();
            let at = at.map_or(String::new(), |at| format!(" at {}:{}", at.file, at.line));
            format!("{}{at}", cause.kind.name())
        });
        let reason = self.reason.as_deref().and_then(|it| it.lines().next());
        Judgement {
            verdict: self.verdict,
            why: cause.or(reason.map(String::from)),
            text: self.render(origin),
        }
    }

    /// What a reader must know beside the causes.
    pub fn remarks(&self) -> Vec<String> {
        let Explanation {
            found_in, tried, ..
        } = &self.explanation;
        let earlier = found_in.map(|it| format!("the causes were found in launch {it}"));
        let tried = (!tried.is_empty()).then(|| format!("tried: {}", tried.join("; ")));
        let more = (self.unlisted > 0)
            .then(|| format!("further shared allocations that differ: {}", self.unlisted));
        more.into_iter().chain(earlier).chain(tried).collect()
    }

    fn render(&self, origin: Origin) -> String {
        let mut text = format!("{}: {}\n", self.verdict.name(), self.headline(origin));
        let mut line = |depth: usize, line: &str| {
            text.extend(
                line.lines()
                    .map(|part| format!("{}{part}\n", "  ".repeat(depth))),
            );
        };
        line(1, self.reason.as_deref().unwrap_or_default());
        for buffer in &self.buffers {
            line(1, &format!("{}: {}", buffer.name, buffer.summary()));
            buffer
                .lines
                .iter()
                .chain(&buffer.written_by())
                .for_each(|shown| line(2, shown));
        }
        if let Some(printed) = &self.printed {
            line(
                1,
                &format!("printf: {} of the lines differ", printed.count()),
            );
            self.printed_lines().iter().for_each(|shown| line(2, shown));
        }
        let mut previous = None;
        for cause in &self.explanation.causes {
            if previous.replace(&cause.message) != Some(&cause.message) {
                line(
                    1,
                    &format!("cause: {}: {}", cause.kind.name(), cause.message),
                );
            }
            if let Some(at) = &cause.location {
                line(
                    2,
                    &format!("{}:{}: {:.160}", at.file, at.line, at.line_text.trim()),
                );
            }
        }
        self.remarks().iter().for_each(|remark| line(1, remark));
        let call = self
            .printed
            .as_ref()
            .and_then(|printed| printed.call.as_ref());
        let at_call = || origin.debug_command(call?.work_item, &call?.file, call?.line);
        if let Some(command) = self
            .buffers
            .iter()
            .find_map(|buffer| buffer.debug_command(origin))
            .or_else(at_call)
        {
            line(1, &format!("debug: {command}"));
        }
        text
    }

    pub fn to_json(&self) -> Value {
        let mut object = json!({
            "device": self.device,
            "verdict": self.verdict.name(),
            "buffers": self.buffers.iter().map(BufferReport::to_json).collect::<Vec<_>>(),
            "causes": self.explanation.causes.iter().map(Cause::to_json).collect::<Vec<_>>(),
        });
        if self.unlisted > 0 {
            object["further_allocations"] = json!(self.unlisted);
        }
        if let Some(launch) = self.explanation.found_in {
            object["causes_from_launch"] = json!(launch);
        }
        if !self.explanation.tried.is_empty() {
            object["tried"] = json!(self.explanation.tried);
        }
        if let Some(reason) = &self.reason {
            object["reason"] = json!(reason);
        }
        if let Some(printed) = &self.printed {
            object["printf"] = json!({
                "mismatches": printed.count(),
                "emulator": printed.only_ours.first(),
                "device": printed.only_theirs.first(),
                "work_item": printed.call.as_ref().map(|call| call.work_item),
                "line": printed.call.as_ref().map(|call| call.line),
            });
        }
        object
    }
}

/// How many shared allocations that differ are listed. A linked list may have millions.
const LISTED_SHARED: usize = 10;

/// The buffers that differ, and then the others that the kernel may write. Also counts the
/// shared allocations that are left out.
pub(crate) fn buffer_reports(
    case: &Case,
    ours: &Run,
    explanation: &Explanation,
) -> (Vec<BufferReport>, usize) {
    let theirs = case.contents(&case.theirs.memories);
    let mut reports = Vec::new();
    for ((parameter, ours), (_, theirs)) in case.contents(&ours.memories).into_iter().zip(theirs) {
        let all = || case.mismatches_in(parameter, &ours, &theirs);
        let mut difference: Difference = all().collect();
        // The mismatches that are shown are those that no freedom explains, if there are any.
        let start = explanation.wrong.partition_point(|(at, _)| *at < parameter);
        let wrong = explanation.wrong[start..]
            .iter()
            .take_while(|(at, _)| *at == parameter);
        let wrong: Vec<_> = wrong
            .take(difference.first.len())
            .map(|(_, m)| (m.index, m.slot))
            .collect();
        let first: Vec<_> = all()
            .filter(|m| wrong.contains(&(m.index, m.slot)))
            .take(wrong.len())
            .collect();
        let is_wrong = !first.is_empty();
        if is_wrong {
            difference.first = first;
        }
        let is_output = match case.shared_part(parameter) {
            Some(part) => {
                part.is_named
                    && ours.bytes.get(..part.window.len())
                        != Some(&case.snapshot.memories[part.memory].bytes[part.window.clone()])
            }
            None => case.signature().is_writable(parameter),
        };
        if difference.elements > 0 || is_output {
            let lines = difference
                .first
                .iter()
                .map(|m| m.describe(&ours, ["emulator", "device"]))
                .collect();
            let place = difference
                .first
                .first()
                .map(|m| ours.place(m.index, m.slot));
            let member = difference
                .first
                .first()
                .map(|m| ours.layout.slots[m.slot].member.clone());
            let (name, count, member) =
                (ours.name.clone(), ours.count(), member.unwrap_or_default());
            let rank = (!is_wrong, difference.elements == 0);
            reports.push((
                rank,
                BufferReport {
                    parameter,
                    name,
                    count,
                    difference,
                    lines,
                    place,
                    member,
                    writer: None,
                },
            ));
        }
    }
    reports.sort_by_key(|(rank, _)| *rank);
    let mut reports: Vec<BufferReport> = reports.into_iter().map(|(_, report)| report).collect();

    let mut differing = 0;
    reports.retain(|it| {
        let counts = case.shared_part(it.parameter).is_some() && it.difference.elements > 0;
        differing += usize::from(counts);
        !counts || differing <= LISTED_SHARED
    });
    let first = |report: &BufferReport| Some((report.parameter, *report.difference.first.first()?));
    let numbers: Vec<_> = reports.iter().map_while(first).collect();
    let writers = writers(case, &numbers).unwrap_or_default();
    for (report, writer) in reports.iter_mut().zip(writers) {
        report.writer = writer;
    }
    (reports, differing.saturating_sub(LISTED_SHARED))
}
