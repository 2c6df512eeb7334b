//! The answer, as text and as JSON.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use clstep_ir::Span;
use clstep_runtime::Program;
use serde_json::{Value, json};

use crate::Number;

pub const MAX_STEPS: usize = 40;
/// The text names this many other operands of a step.
const MOST_OTHERS: usize = 8;
/// A longer value does not widen its column.
const WIDEST_COLUMN: usize = 36;

pub struct Explanation {
    /// From what was asked about back to where it was made.
    pub steps: Vec<Step>,
    /// What could not be followed, or cannot be trusted.
    pub gaps: Vec<String>,
}

/// What the host did has no launch, and what no one work-item did has none of those.
#[derive(Clone, Debug)]
pub struct Step {
    pub expression: String,
    pub value: Number,
    pub launch: Option<u64>,
    pub kernel: Option<String>,
    pub work_item: Option<[u64; 3]>,
    pub(crate) dimensions: u32,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The place in a kernel that `file` and `line` stand for, so that a caller can name a file for it.
    pub source: Option<(Arc<Program>, Span)>,
    pub notes: Vec<String>,
    /// The operands that were not followed.
    pub others: Vec<(String, Number)>,
}

pub fn work_item_text(id: [u64; 3], dimensions: u32) -> String {
    format!(
        "[{}]",
        id.map(|it| it.to_string())[..dimensions as usize].join(",")
    )
}

impl Step {
    pub(crate) fn new(expression: &str, value: Number) -> Step {
        Step {
            expression: expression.into(),
            value,
            launch: None,
            kernel: None,
            work_item: None,
            dimensions: 3,
            file: None,
            line: None,
            source: None,
            notes: Vec::new(),
            others: Vec::new(),
        }
    }

    pub(crate) fn noting(mut self, note: impl Into<String>) -> Step {
        self.notes.push(note.into());
        self
    }

    pub(crate) fn locate(&mut self, program: &Arc<Program>, span: Span) {
        self.source = Some((program.clone(), span));
        let position = program.module().sources.position(span);
        (self.file, self.line) = (Some(position.file.into()), Some(position.line));
    }

    /// Its fields in a report.
    pub fn to_json(&self) -> Value {
        let other = |(name, value): &(String, Number)| json!({"expression": name, "value": value.to_json()});
        json!({
            "launch": self.launch,
            "kernel": self.kernel,
            "work_item": self.work_item,
            "file": self.file,
            "line": self.line,
            "expression": self.expression,
            "value": self.value.to_json(),
            "notes": self.notes,
            "others": self.others.iter().map(other).collect::<Vec<_>>(),
        })
    }

    /// Where it is and what is said of it, without what earlier steps have said.
    fn details(&self, earlier: &[Step]) -> String {
        let (mut parts, before) = (Vec::new(), earlier.last());
        let is_same_launch = before.is_some_and(|it| it.launch == self.launch);
        if !is_same_launch {
            parts.extend(self.launch.map(|number| format!("launch {number}")));
            parts.extend(self.kernel.clone());
        }
        if !is_same_launch || before.is_some_and(|it| it.work_item != self.work_item) {
            parts.extend(self.work_item.map(|id| work_item_text(id, self.dimensions)));
        }
        if let Some((file, line)) = self.file.as_ref().zip(self.line) {
            let is_known = earlier.iter().any(|it| it.file == self.file);
            let name = Path::new(file).file_name().filter(|_| is_known);
            parts.push(format!(
                "{}:{line}",
                name.unwrap_or(file.as_ref()).display()
            ));
        }
        parts.extend(self.notes.iter().cloned());
        parts.join(", ")
    }
}

impl Explanation {
    /// The launch, the work-item, the file and the line of the last step at which a debugger can stop.
    pub fn last_statement(&self) -> Option<(u64, [u64; 3], &str, u32)> {
        let mut steps = self.steps.iter().rev();
        steps.find_map(|it| Some((it.launch?, it.work_item?, it.file.as_deref()?, it.line?)))
    }
}

/// The steps, without the gaps.
impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let equation = |name: &str, value: Number| format!("{name} = {value}");
        let heads: Vec<_> = self
            .steps
            .iter()
            .map(|it| equation(&it.expression, it.value))
            .collect();
        let widths = heads.iter().map(|it| it.chars().count());
        let width = widths.filter(|&it| it <= WIDEST_COLUMN).max().unwrap_or(0);
        for (at, (step, head)) in self.steps.iter().zip(heads).enumerate() {
            writeln!(out, "{head:width$}    {}", step.details(&self.steps[..at]))?;
            let mut others: Vec<_> = (step.others.iter().take(MOST_OTHERS))
                .map(|it| equation(&it.0, it.1))
                .collect();
            others.extend(
                step.others
                    .len()
                    .checked_sub(MOST_OTHERS + 1)
                    .map(|it| format!("and {} more", it + 1)),
            );
            if !others.is_empty() {
                writeln!(out, "{:width$}      others: {}", "", others.join(", "))?;
            }
        }
        Ok(())
    }
}
