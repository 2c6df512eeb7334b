//! Reproduces a device by taking the freedoms that the standard gives it: contraction, flushed
//! denormals, and the last bits of built-ins.
//!
//! The search goes downhill in the distance from the device's result: whole rules first, then
//! single places. At the end it drops the lines that make no difference.

mod fusing;
mod model;
mod oracle;
mod sample;
mod sites;
mod spread;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Instant;

use anyhow::{Result, ensure};
use clstep_ir::{FileId, Span};
use clstep_runtime::Program;

use self::model::{Model, Rewrite};
use self::oracle::{Oracle, Precision, Question};
use self::sample::Sample;
use self::sites::{Role, SiteId};
pub(super) use self::spread::bound;
use super::Cause;
use crate::compare::case::{Case, Run, Trial};

/// How many changes of single places are tried.
const MAX_STEPS: usize = 400;
/// How many runs may be spent on finding lines that are not needed.
const MAX_PRUNINGS: usize = 40;

type Sites = BTreeMap<SiteId, Role>;

/// What reproduced each kernel's last launch, which is the first thing to try on its next.
#[derive(Default)]
pub(crate) struct Memo(Mutex<HashMap<String, (Arc<Sites>, Model)>>);

pub(super) struct Reproduction {
    /// The run that came nearest, unless that is the emulator's own.
    pub run: Option<Run>,
    pub causes: Vec<Cause>,
    /// Whether some bits still differ.
    pub is_partial: bool,
    /// False if a built-in that errs by more than the specification allows is among the causes.
    pub is_within_bounds: bool,
    sites: Arc<Sites>,
    model: Model,
    oracle: Arc<Oracle>,
    /// Whether the device could be asked about its built-ins.
    has_answers: bool,
}

impl Reproduction {
    pub fn trial(&self, case: &Case) -> Trial {
        let rewrite = Rewrite {
            model: self.model.clone(),
            oracle: self.oracle.clone(),
            noise: None,
        };
        if self.run.is_none() {
            case.trial()
        } else {
            Trial {
                program: program(case, rewrite),
                ..case.trial()
            }
        }
    }
}

fn program(case: &Case, rewrite: Rewrite) -> Arc<Program> {
    case.fresh_program()
        .with_rewrite(Arc::new(move |module, id, function| {
            rewrite.apply(module, id, function)
        }))
}

pub(super) fn reproduce(case: &Case, ours: &Run, memo: &Memo) -> Reproduction {
    let kernel = &case.snapshot.kernel;
    let remembered = memo
        .0
        .lock()
        .ok()
        .and_then(|memo| memo.get(kernel).cloned());
    let (sites, earlier) = remembered.unwrap_or_else(|| (Arc::new(survey(case)), Model::default()));
    let mut search = Search::new(case, ours, &sites, Arc::default());
    search.improve(earlier);
    if search.distance > 0
        && !sites.is_empty()
        && let Some(Sample {
            program,
            ours,
            theirs,
        }) = Sample::of(case, ours)
    {
        let part = Case {
            program,
            theirs: &theirs,
            ..case.clone()
        };
        let mut on_part = Search::new(&part, &ours, &sites, search.oracle.clone());
        on_part.descend();
        let complete = on_part.model.clone();
        on_part.prune();
        search.deadline = case.deadline();
        // The other groups may need lines that the sample does not.
        search.improve(on_part.model);
        if search.improve(complete) && search.distance == 0 {
            search.prune();
        }
    }
    if search.distance > 0 {
        search.descend();
        search.prune();
    }
    // Beside a gross error, a model can come a little nearer by chance.
    let unequal = |run: &Run| {
        let wrong = case.inexact(run);
        wrong.numbers.len() as u64 + wrong.printed.map_or(0, |lines| lines.count())
    };
    if search.distance > 0
        && search
            .run
            .as_ref()
            .is_some_and(|run| unequal(run) >= unequal(ours))
    {
        (search.model, search.run) = (Model::default(), None);
    }
    let (causes, is_within_bounds) = search.causes();
    let Search {
        model,
        run,
        oracle,
        distance,
        has_answers,
        ..
    } = search;
    if let Ok(mut memo) = memo.0.lock() {
        memo.insert(kernel.clone(), (sites.clone(), model.clone()));
    }
    Reproduction {
        run,
        causes,
        is_partial: distance > 0,
        is_within_bounds,
        sites,
        model,
        oracle,
        has_answers,
    }
}

/// The kernel's sites, which show when it is compiled.
fn survey(case: &Case) -> Sites {
    let (sender, functions) = mpsc::channel();
    let program = case
        .fresh_program()
        .with_rewrite(Arc::new(move |module, id, function| {
            let _ = sender.send((
                id,
                (sites::sites(module, id, function), sites::callees(function)),
            ));
        }));
    let _ = case.run(&Trial {
        program,
        ..case.trial()
    });

    // A function that is inlined everywhere is shown too, but never runs.
    let mut functions: HashMap<_, _> = functions.try_iter().collect();
    let (mut found, mut reached) = (Sites::new(), vec![case.signature().kernel.function]);
    while let Some(id) = reached.pop() {
        let (sites, callees) = functions.remove(&id).unwrap_or_default();
        found.extend(sites.into_iter().map(|site| (site.id, site.role)));
        reached.extend(callees);
    }
    found
}

/// A freedom on one line of the source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Knob {
    freedom: Freedom,
    line: (FileId, usize),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Freedom {
    Contraction,
    Denormal,
    /// Of the built-in with this name.
    Precision(String),
}

struct Search<'a> {
    case: &'a Case<'a>,
    sites: &'a Sites,
    oracle: Arc<Oracle>,
    deadline: Instant,
    tried: BTreeSet<Model>,
    /// The best so far, with its run and its distance from the device.
    model: Model,
    run: Option<Run>,
    distance: u64,
    has_answers: bool,
}

impl<'a> Search<'a> {
    fn new(case: &'a Case, ours: &Run, sites: &'a Sites, oracle: Arc<Oracle>) -> Search<'a> {
        Search {
            case,
            sites,
            oracle,
            deadline: case.deadline(),
            tried: BTreeSet::from([Model::default()]),
            model: Model::default(),
            run: None,
            distance: case.distance(ours),
            has_answers: case.device.is_some(),
        }
    }

    fn descend(&mut self) {
        self.try_rules();
        for flushes_doubles in [false, true] {
            let flushed = self.sites.keys().copied().collect();
            if self.improve(Model {
                flushed,
                flushes_doubles,
                ..self.model.clone()
            }) {
                self.try_rules();
            }
        }
        let asked: BTreeSet<SiteId> = self.questions().map(|(site, _)| *site).collect();
        if self.has_answers && !asked.is_empty() && self.distance > 0 {
            // Until the built-ins are right, the best rule may not stand out.
            let first_rules = fusing::by_rule(self.sites).into_iter().take(3);
            for fused in [self.model.fused.clone(), BTreeMap::new()]
                .into_iter()
                .chain(first_rules)
            {
                self.improve(Model {
                    fused,
                    asked: asked.clone(),
                    ..self.model.clone()
                });
            }
            self.try_rules();
        }

        let sites: Vec<_> = self.sites.iter().collect();
        let same_line =
            |a: &(&SiteId, &Role), b: &(&SiteId, &Role)| self.line(a.0.span) == self.line(b.0.span);
        let places = sites
            .chunk_by(same_line)
            .chain(sites.chunk_by(|a, b| a.0.span == b.0.span))
            .chain(sites.chunks(1));
        let (places, most_tried): (Vec<_>, _) = (places.collect(), self.tried.len() + MAX_STEPS);
        let mut has_improved = true;
        while std::mem::take(&mut has_improved) {
            for (place, choice) in places
                .iter()
                .flat_map(|place| [None, Some(0), Some(1)].map(|choice| (place, choice)))
            {
                if self.distance == 0 || self.tried.len() > most_tried {
                    return;
                }
                let fused = fusing::with_choice(&self.model.fused, place, choice);
                has_improved |= self.improve(Model {
                    fused,
                    ..self.model.clone()
                });
            }
        }
    }

    fn try_rules(&mut self) {
        for fused in fusing::by_rule(self.sites) {
            self.improve(Model {
                fused,
                ..self.model.clone()
            });
        }
    }

    /// Takes a model if it comes nearer than the best.
    fn improve(&mut self, model: Model) -> bool {
        self.distance > 0
            && self.tried.insert(model.clone())
            && self.adopt(model, self.distance - 1)
    }

    fn adopt(&mut self, model: Model, at_most: u64) -> bool {
        let Ok(run) = self.run(&model) else {
            // Where the device's answers are out of reach, they are not asked for again.
            self.has_answers &= model.asked.is_empty() || !self.model.asked.is_empty();
            return false;
        };
        let distance = self.case.distance(&run);
        if distance <= at_most {
            (self.model, self.run, self.distance) = (model, Some(run), distance);
        }
        distance <= at_most
    }

    fn run(&self, model: &Model) -> Result<Run> {
        ensure!(
            self.has_answers || model.asked.is_empty(),
            "the device cannot be asked"
        );
        let rewrite = || Rewrite {
            model: model.clone(),
            oracle: self.oracle.clone(),
            noise: None,
        };
        let mut trial = Trial {
            program: program(self.case, rewrite()),
            ..self.case.trial()
        };
        loop {
            ensure!(Instant::now() < self.deadline, "the search is out of time");
            let run = self.case.run(&trial)?;
            if !self.oracle.learn(self.case)? {
                return Ok(run);
            }
            if crate::compare::case::has_state(self.case.module()) {
                trial.program = program(self.case, rewrite());
            }
        }
    }

    /// Drops the lines that are not needed, many at a time where that works.
    fn prune(&mut self) {
        self.deadline = self.case.deadline();
        let knobs: Vec<Knob> = self.knobs().into_keys().collect();
        let mut groups: VecDeque<&[Knob]> = knobs.chunk_by(|a, b| a.freedom == b.freedom).collect();
        for _ in 0..MAX_PRUNINGS {
            let Some(group) = groups.pop_front() else {
                break;
            };
            let is_kept = |freedom: Freedom, site: &SiteId| {
                !group.contains(&Knob {
                    freedom,
                    line: self.line(site.span),
                })
            };
            let mut model = self.model.clone();
            model
                .fused
                .retain(|site, _| is_kept(Freedom::Contraction, site));
            model
                .flushed
                .retain(|site| is_kept(Freedom::Denormal, site));
            model
                .asked
                .retain(|site| is_kept(self.precision_of(site), site));
            if !self.adopt(model, self.distance) && group.len() > 1 {
                groups.extend(group.chunks(group.len().div_ceil(2)));
            }
        }
    }

    /// The model's knobs, each with its first site.
    fn knobs(&self) -> BTreeMap<Knob, SiteId> {
        let fused = self
            .model
            .fused
            .keys()
            .map(|site| (Freedom::Contraction, site));
        let flushed = self
            .model
            .flushed
            .iter()
            .map(|site| (Freedom::Denormal, site));
        let asked = self
            .model
            .asked
            .iter()
            .map(|site| (self.precision_of(site), site));
        let all = fused.chain(flushed).chain(asked).rev();
        all.map(|(freedom, site)| {
            (
                Knob {
                    freedom,
                    line: self.line(site.span),
                },
                *site,
            )
        })
        .collect()
    }

    /// The causes, and whether the built-ins among them keep their bounds.
    fn causes(&mut self) -> (Vec<Cause>, bool) {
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
            clstep_frontend::Options::parse(&self.case.source.options).unwrap_or_default();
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

    fn questions(&self) -> impl Iterator<Item = (&SiteId, &Question)> {
        self.sites.iter().filter_map(|(site, role)| match role {
            Role::Inexact(question) => Some((site, question)),
            _ => None,
        })
    }

    fn precision_of(&self, site: &SiteId) -> Freedom {
        match &self.sites[site] {
            Role::Inexact(question) => Freedom::Precision(question.name.clone()),
            _ => unreachable!("only inexact operations are asked about"),
        }
    }

    fn line(&self, span: Span) -> (FileId, usize) {
        (
            span.file,
            self.case.module().sources[span.file].line_index(span.start),
        )
    }
}

/// The device's precision in one built-in.
#[derive(Clone, Copy)]
struct Audit {
    bound: f64,
    precision: Precision,
    is_within: bool,
}
