//! One reason why the device's result differs.

use clstep_runtime::{Finding, Kind, Location};
use serde_json::{Map, Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CauseKind {
    Contraction,
    Denormal,
    Precision,
    LocalSize,
    SubGroupSize,
    Order,
    Finding(Kind),
    /// The two sides compiled different text.
    Source,
    Unexplained,
}

impl CauseKind {
    pub fn name(self) -> &'static str {
        match self {
            CauseKind::Contraction => "contraction",
            CauseKind::Denormal => "denormal",
            CauseKind::Precision => "precision",
            CauseKind::LocalSize => "local-size",
            CauseKind::SubGroupSize => "sub-group-size",
            CauseKind::Order => "order",
            CauseKind::Finding(kind) => kind.name(),
            CauseKind::Source => "source",
            CauseKind::Unexplained => "unexplained",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Cause {
    pub kind: CauseKind,
    pub location: Option<Location>,
    pub message: String,
    /// Further fields of its JSON.
    details: Map<String, Value>,
}

impl Cause {
    pub fn new(kind: CauseKind, location: Option<Location>, message: impl Into<String>) -> Cause {
        Cause {
            kind,
            location,
            message: message.into(),
            details: Map::new(),
        }
    }

    pub fn with(mut self, key: &str, value: impl serde::Serialize) -> Cause {
        self.details.insert(key.into(), json!(value));
        self
    }

    /// `relation` says what the finding has to do with the difference.
    pub fn of_finding(finding: &Finding, relation: &str) -> Cause {
        let message = format!("{}; {relation}", finding.message);
        let (kind, location) = (
            CauseKind::Finding(finding.kind),
            finding.location().cloned(),
        );
        Cause::new(kind, location, message).with("work_item", finding.work_item)
    }

    pub fn to_json(&self) -> Value {
        let at = self.location.as_ref();
        let mut object = json!({
            "kind": self.kind.name(),
            "line": at.map(|at| at.line),
            "file": at.map(|at| &at.file),
            "message": self.message,
        });
        for (key, value) in &self.details {
            object[key] = value.clone();
        }
        object
    }
}
