//! The search for the model that comes nearest to the device.
//!
//! It goes downhill in the distance from the device's result: whole rules first, then single
//! places. At the end it drops the lines that make no difference.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use clstep_ir::{FileId, Span};

use super::model::{Model, Rewrite};
use super::oracle::{Oracle, Question};
use super::sites::{Role, SiteId};
use super::{Sites, fusing, program};
use crate::compare::case::{Case, Run, Trial};

/// How many changes of single places are tried.
const MAX_STEPS: usize = 400;
/// How many runs may be spent on finding lines that are not needed.
const MAX_PRUNINGS: usize = 40;

/// A freedom on one line of the source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Knob {
    pub freedom: Freedom,
    line: (FileId, usize),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Freedom {
    Contraction,
    Denormal,
    /// Of the built-in with this name.
    Precision(String),
}

pub(super) struct Search<'a> {
    pub case: &'a Case<'a>,
    sites: &'a Sites,
    pub oracle: Arc<Oracle>,
    pub deadline: Instant,
    tried: BTreeSet<Model>,
    /// The best so far, with its run and its distance from the device.
    pub model: Model,
    pub run: Option<Run>,
    pub distance: u64,
    pub has_answers: bool,
}

impl<'a> Search<'a> {
    pub fn new(case: &'a Case, ours: &Run, sites: &'a Sites, oracle: Arc<Oracle>) -> Search<'a> {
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

    pub fn descend(&mut self) {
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
    pub fn improve(&mut self, model: Model) -> bool {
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

    pub fn run(&self, model: &Model) -> Result<Run> {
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
            if self.case.module().has_state() {
                trial.program = program(self.case, rewrite());
            }
        }
    }

    /// Drops the lines that are not needed, many at a time where that works.
    pub fn prune(&mut self) {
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
    pub fn knobs(&self) -> BTreeMap<Knob, SiteId> {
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

    pub fn questions(&self) -> impl Iterator<Item = (&SiteId, &Question)> {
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
