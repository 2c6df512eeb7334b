//! Files that silence known findings.

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::{Finding, Kind};

#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Suppressions {
    version: Option<u32>,
    #[serde(default)]
    suppress: Vec<Rule>,
}

/// A finding is silenced if every key that is given matches.
#[derive(Default, Deserialize, Serialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Rule {
    kind: Option<String>,
    kernel: Option<String>,
    /// Any function on the call stack.
    function: Option<String>,
    file: Option<String>,
    line: Option<u32>,
    /// The text of the line, which outlasts edits elsewhere. It alone has no wildcards.
    code: Option<String>,
    message: Option<String>,
}

impl Suppressions {
    /// What a generated file starts with.
    pub const HEADER: &str = "version = 1\n";

    /// Refuses entries that cannot be meant.
    pub fn validate(&self) -> Result<(), String> {
        for rule in &self.suppress {
            if *rule == Rule::default() {
                return Err("an empty [[suppress]] would silence everything".into());
            }
            let mut kinds = Kind::ALL.iter();
            if !kinds.any(|kind| matches(&rule.kind, kind.name())) {
                let kind = rule.kind.as_deref().unwrap_or_default();
                return Err(format!("'{kind}' is no kind of finding"));
            }
        }
        Ok(())
    }

    pub fn silences(&self, kernel: &str, finding: &Finding) -> bool {
        let location = finding.location();
        let file = location.map_or("", |at| &at.file);
        let file_name = file.rsplit('/').next().unwrap_or_default();
        let functions = || {
            finding
                .stack
                .iter()
                .map(|frame| frame.function.as_str())
                .chain([""])
        };
        self.suppress.iter().any(|rule| {
            matches(&rule.kind, finding.kind.name())
                && matches(&rule.kernel, kernel)
                && matches(&rule.message, &finding.message)
                && functions().any(|function| matches(&rule.function, function))
                && (matches(&rule.file, file) || matches(&rule.file, file_name))
                && rule
                    .line
                    .is_none_or(|line| location.is_some_and(|at| at.line == line))
                && (rule.code.as_ref()).is_none_or(|code| {
                    location.is_some_and(|at| at.line_text.trim() == code.trim())
                })
        })
    }

    /// The entry that silences this finding.
    pub fn entry(kernel: &str, finding: &Finding) -> String {
        let rule = Rule {
            kind: Some(finding.kind.name().into()),
            kernel: Some(kernel.to_owned()).filter(|name| !name.is_empty()),
            code: finding.location().map(|at| at.line_text.trim().into()),
            // The line of an accepted infinity may yet make a NaN.
            message: (finding.location().is_none() || finding.is_infinity())
                .then(|| finding.message.clone()),
            ..Rule::default()
        };
        let entry = toml::to_string(&Suppressions {
            version: None,
            suppress: vec![rule],
        });
        format!("\n{}", entry.expect("a rule holds only strings"))
    }
}

fn matches(pattern: &Option<String>, text: &str) -> bool {
    pattern
        .as_ref()
        .is_none_or(|pattern| WildMatch::new(pattern).matches(text))
}
