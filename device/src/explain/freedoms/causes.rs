//! Puts the model that a search has found into words, and holds its built-ins to their bounds.

use std::collections::{BTreeMap, BTreeSet};

use super::oracle::{Precision, Question};
use super::search::{Freedom, Search};
use crate::explain::Cause;

/// The device's precision in one built-in.
#[derive(Clone, Copy)]
struct Audit {
    bound: f64,
    precision: Precision,
    is_within: bool,
}

impl Search<'_> {
    /// The causes, and whether the built-ins among them keep their bounds.
    pub fn causes(&mut self) -> (Vec<Cause>, bool) {
        let audits = self.audit();
        let knobs = self.knobs();
        let effect = match knobs
            .keys()
            .map(|knob| &knob.freedom)
            .collect::<BTreeSet<_>>()
            .len()
        {
            _ if self.distance > 0 => "comes nearer to its bits",
            1 => "reproduces its bits",
            _ => "reproduces its bits, with the other causes",
        };
        let causes = knobs.into_iter().map(|(knob, site)| {
            let location = Some(self.case.locate(site.span));
            match knob.freedom {
                Freedom::Contraction => {
                    let message = format!("the device rounds a * b + c once; fusing here {effect}");
                    Cause::new("contraction", location, message)
                }
                Freedom::Denormal => {
                    Cause::new("denormal", location, format!("the device takes denormals as zero; flushing here {effect}"))
                }
                Freedom::Precision(name) => {
                    let Audit { bound, precision: Precision { worst_ulp, at }, is_within } = audits[&name];
                    let judgement = match is_within {
                        true => format!("within the {bound} allowed"),
                        false => format!("at {at:e}, beyond the {bound} allowed"),
                    };
                    let message = format!(
                        "taking the device's own results for {name} {effect}; they err by up to {worst_ulp:.2} ulp, {judgement}"
                    );
                    let cause = Cause::new("precision", location, message).with("builtin", name);
                    cause.with("ulp", (worst_ulp * 100.0).round() / 100.0).with("bound", bound).with("within_bound", is_within)
                }
            }
        });
        (
            causes.collect(),
            audits.values().all(|audit| audit.is_within),
        )
    }

    fn audit(&mut self) -> BTreeMap<String, Audit> {
        let options =
            clstep_compiler::Options::parse(&self.case.source.options).unwrap_or_default();
        let used = self
            .questions()
            .filter(|(site, _)| self.model.asked.contains(site));
        let used: BTreeSet<Question> = used.map(|(_, question)| question.clone()).collect();
        let mut audits: BTreeMap<String, Audit> = BTreeMap::new();
        for question in used {
            let bound = question.bound(&options);
            let [kept, all] = self
                .oracle
                .audit(self.case, &question, bound)
                .unwrap_or_default();
            // A wild answer may belong to a lane that is masked off, or to a value that is unused.
            self.deadline = self.case.deadline();
            let is_within = all.worst_ulp == kept.worst_ulp
                || self
                    .run(&self.model)
                    .is_ok_and(|run| self.case.distance(&run) <= self.distance);
            let audit = Audit {
                bound,
                precision: if is_within { kept } else { all },
                is_within,
            };
            let worst = audits.entry(question.name).or_insert(audit);
            if (!audit.is_within, audit.precision.worst_ulp)
                > (!worst.is_within, worst.precision.worst_ulp)
            {
                *worst = audit;
            }
        }
        audits
    }
}
