//! The verdicts of a whole program, by kernel. Each process notes its own in the shared state, and
//! the command sums them up.

use std::collections::BTreeMap;
use std::fmt;

use clstep_device::Verdict;
use clstep_host::{SharedState, process};
use clstep_runtime::Finding;

const FILE: &str = "verdicts";
/// Takes the place of a verdict in the note of a finding.
const FINDING: &str = "finding";
const VERDICTS: [Verdict; 4] = [
    Verdict::Identical,
    Verdict::Close,
    Verdict::Different,
    Verdict::Skipped,
];

/// The launch, its kernel, its verdict, and why it has that.
type Note = (u64, String, String, Option<String>);

pub(crate) fn note_verdict(launch: u64, kernel: &str, verdict: Verdict, why: Option<&str>) {
    note(launch, kernel, verdict.name(), why);
}

pub fn note_finding(launch: u64, kernel: &str, finding: &Finding) {
    let at = finding.location();
    let at = at.map_or(String::new(), |at| format!(" at {}:{}", at.file, at.line));
    let what = format!("{}{at}", finding.kind.name());
    note(launch, kernel, FINDING, Some(&what));
}

fn note(launch: u64, kernel: &str, verdict: &str, why: Option<&str>) {
    let line = serde_json::json!([launch, kernel, verdict, why]);
    process().shared.append_line(FILE, &line.to_string());
}

#[derive(Default)]
pub struct Summary {
    all: Counts,
    kernels: BTreeMap<String, Kernel>,
}

#[derive(Default)]
struct Kernel {
    counts: Counts,
    /// By verdict and cause: the first launch, and how many there were.
    causes: BTreeMap<(String, String), (u64, u64)>,
}

/// The launches with each of [`VERDICTS`].
#[derive(Default)]
struct Counts([u64; VERDICTS.len()]);

impl Summary {
    /// That of the launches which have been compared so far.
    pub fn read(shared: &SharedState) -> Summary {
        let mut summary = Summary::default();
        let lines = shared.lines(FILE);
        let notes = lines
            .iter()
            .filter_map(|line| serde_json::from_str::<Note>(line).ok());
        for (launch, kernel, verdict, why) in notes {
            let kernel = summary.kernels.entry(kernel).or_default();
            if let Some(at) = VERDICTS.iter().position(|it| it.name() == verdict) {
                kernel.counts.0[at] += 1;
                summary.all.0[at] += 1;
            }
            if let Some(why) = why {
                let (first, count) = kernel.causes.entry((verdict, why)).or_insert((launch, 0));
                (*first, *count) = (launch.min(*first), *count + 1);
            }
        }
        summary
    }

    pub fn is_empty(&self) -> bool {
        self.kernels.is_empty()
    }

    pub fn headline(&self) -> String {
        let count: u64 = self.all.0.iter().sum();
        match count {
            0 => "no launch compared".into(),
            1 => format!("1 launch: {}", self.all),
            _ => format!("{count} launches: {}", self.all),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}", self.headline())?;
        let width = self.kernels.keys().map(String::len).max().unwrap_or(0);
        for (name, kernel) in &self.kernels {
            writeln!(out, "  {name:width$}  {}", kernel.counts)?;
            for ((verdict, why), (first, count)) in &kernel.causes {
                write!(out, "    {verdict} in launch {first}")?;
                if *count > 1 {
                    write!(out, " and {} more", count - 1)?;
                }
                writeln!(out, ": {why}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let counts = VERDICTS.iter().zip(self.0).filter(|(_, count)| *count > 0);
        let counts = counts.map(|(verdict, count)| format!("{count} {}", verdict.name()));
        write!(out, "{}", counts.collect::<Vec<_>>().join(", "))
    }
}
