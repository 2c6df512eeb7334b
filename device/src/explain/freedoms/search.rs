//! The search for the model that comes nearest to the device.
//!
//! It is a greedy descent on the distance from the device's result. It tries the rules of known
//! compilers first, and then changes single places. At the end it drops the lines that make no
//! difference, so that the causes name only those that matter.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Instant;

use anyhow::{Result, ensure};
use clstep_ir::Span;

use super::allowances::{SEARCHABLE_PRODUCTS, count_products};
use super::fusing::{self, Fused};
use super::model::Model;
use super::sites::{Role, Site, SiteId, Sites};
use super::trials::Trials;
use crate::experiment::{Case, Run};

/// How many changes of single places are tried.
const MAX_STEPS: usize = 400;
/// How many runs may be spent on finding lines that are not needed.
const MAX_PRUNINGS: usize = 40;

/// How far a search goes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Depth {
    /// It only tries the model of the kernel's earlier launches.
    Known,
    /// It tries the rules of known compilers too.
    Rules,
    /// It also changes single places, and finds the lines that matter.
    Full,
}

/// What a model does at a site.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Choice {
    Fuse,
    Flush,
    /// It takes the device's results for the function with this name.
    AskDevice(String),
}

/// A choice on one line of the source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LineChoice {
    pub choice: Choice,
    line: Line,
}

type Line = (clstep_ir::FileId, usize);

pub(super) struct Search<'a> {
    pub case: &'a Case<'a>,
    pub sites: &'a Sites,
    pub trials: &'a Trials,
    pub deadline: Instant,
    tried: BTreeSet<Model>,
    /// The best so far, with its run and its distance from the device.
    pub model: Model,
    pub run: Option<Run>,
    pub distance: u64,
    /// Whether the device can be asked for the results of its built-ins.
    pub can_ask: bool,
    /// Whether a run within the tolerance will do, though it lacks some of the device's results.
    pub is_tolerance_enough: bool,
}

impl<'a> Search<'a> {
    pub fn new(case: &'a Case, ours: &Run, sites: &'a Sites, trials: &'a Trials) -> Search<'a> {
        Search {
            case,
            sites,
            trials,
            deadline: case.deadline(),
            tried: BTreeSet::from([Model::default()]),
            model: Model::default(),
            run: None,
            distance: case.distance(ours),
            can_ask: case.device.is_some(),
            is_tolerance_enough: false,
        }
    }

    pub fn descend(&mut self, depth: Depth) {
        self.try_fusing_rules();
        self.try_flushing();
        self.try_device_math();
        // A shader's compiler also reorders, so in a large one no choice of places would reproduce it.
        let is_hopeless = self.case.is_shader() && count_products(self.sites) > SEARCHABLE_PRODUCTS;
        if depth == Depth::Full && !is_hopeless {
            self.try_single_places();
        }
    }

    fn try_fusing_rules(&mut self) {
        for fused in fusing::by_rule(self.sites) {
            self.try_fusing(fused);
        }
    }

    fn try_fusing(&mut self, fused: Fused) -> bool {
        self.improve(Model {
            fused,
            ..self.model.clone()
        })
    }

    fn try_flushing(&mut self) {
        for flushes_doubles in [false, true] {
            let model = Model {
                flushed: self.sites.keys().copied().collect(),
                flushes_doubles,
                ..self.model.clone()
            };
            if self.improve(model) {
                self.try_fusing_rules();
            }
        }
    }

    fn try_device_math(&mut self) {
        let calls = self
            .sites
            .iter()
            .filter(|(_, site)| matches!(site.role, Role::Math { .. }));
        let asked: BTreeSet<SiteId> = calls.map(|(id, _)| *id).collect();
        if !self.can_ask || asked.is_empty() || self.distance == 0 {
            return;
        }
        // While the built-ins differed, the right rule of fusing may not have come nearest.
        let common_rules = fusing::by_rule(self.sites).into_iter().take(3);
        for fused in [self.model.fused.clone(), Fused::new()]
            .into_iter()
            .chain(common_rules)
        {
            self.improve(Model {
                fused,
                asked: asked.clone(),
                ..self.model.clone()
            });
        }
        self.try_fusing_rules();
    }

    /// Changes the fusing of one line, one expression or one operation at a time, while that helps.
    fn try_single_places(&mut self) {
        let sites: Vec<(&SiteId, &Site)> = self.sites.iter().collect();
        let lines = sites.chunk_by(|a, b| self.line(a.0.span) == self.line(b.0.span));
        let expressions = sites.chunk_by(|a, b| a.0.span == b.0.span);
        let places: Vec<_> = lines.chain(expressions).chain(sites.chunks(1)).collect();
        let most_tried = self.tried.len() + MAX_STEPS;
        let mut has_improved = true;
        while std::mem::take(&mut has_improved) {
            for place in &places {
                for side in [None, Some(0), Some(1)] {
                    if self.distance == 0 || self.tried.len() > most_tried {
                        return;
                    }
                    has_improved |=
                        self.try_fusing(fusing::with_side(&self.model.fused, place, side));
                }
            }
        }
    }

    /// Takes a model if it comes nearer than the best.
    pub fn improve(&mut self, model: Model) -> bool {
        self.distance > 0
            && self.tried.insert(model.clone())
            && self.adopt(model, self.distance - 1)
    }

    /// Takes a model if its distance is at most this.
    fn adopt(&mut self, model: Model, at_most: u64) -> bool {
        let Ok(run) = self.run(&model) else {
            // If the first model that asks the device fails, so will the others.
            if !model.asked.is_empty() && self.model.asked.is_empty() {
                self.can_ask = false;
            }
            return false;
        };
        let distance = self.case.distance(&run);
        if distance <= at_most {
            (self.model, self.run, self.distance) = (model, Some(run), distance);
        }
        distance <= at_most
    }

    /// Runs a model, as often as it takes to have the device's result for each of its calls.
    pub fn run(&self, model: &Model) -> Result<Run> {
        ensure!(
            self.can_ask || model.asked.is_empty(),
            "the device cannot be asked"
        );
        loop {
            ensure!(Instant::now() < self.deadline, "the search is out of time");
            let trial = self.trials.get(self.case, model);
            let run = self.case.run(&trial)?;
            let is_enough = self.is_tolerance_enough && self.case.wrong(&run).is_empty();
            if is_enough || !self.trials.device_math.ask_device(self.case)? {
                return Ok(run);
            }
        }
    }

    /// Stops asking for the functions in which the device agrees with the emulator.
    pub fn drop_exact_functions(&mut self) {
        let functions: BTreeSet<Choice> = self
            .model
            .asked
            .iter()
            .map(|id| self.asking_at(id))
            .collect();
        for function in functions {
            let mut model = self.model.clone();
            model.asked.retain(|id| self.asking_at(id) != function);
            self.adopt(model, self.distance);
        }
    }

    /// Drops the lines that are not needed: all of one choice at first, and then halves of those.
    pub fn prune(&mut self) {
        self.deadline = self.case.deadline();
        let lines: Vec<LineChoice> = self.choices_by_line().into_keys().collect();
        let mut groups: VecDeque<_> = lines.chunk_by(|a, b| a.choice == b.choice).collect();
        for _ in 0..MAX_PRUNINGS {
            let Some(group) = groups.pop_front() else {
                break;
            };
            let is_kept = |choice, id: &SiteId| !group.contains(&self.on_line(choice, id));
            let mut model = self.model.clone();
            model.fused.retain(|id, _| is_kept(Choice::Fuse, id));
            model.flushed.retain(|id| is_kept(Choice::Flush, id));
            model.asked.retain(|id| is_kept(self.asking_at(id), id));
            if !self.adopt(model, self.distance) && group.len() > 1 {
                groups.extend(group.chunks(group.len().div_ceil(2)));
            }
        }
    }

    /// The model's choices, each with its first site on that line.
    pub fn choices_by_line(&self) -> BTreeMap<LineChoice, SiteId> {
        let fused = self.model.fused.keys().map(|id| (Choice::Fuse, id));
        let flushed = self.model.flushed.iter().map(|id| (Choice::Flush, id));
        let asked = self.model.asked.iter().map(|id| (self.asking_at(id), id));
        let mut lines = BTreeMap::new();
        for (choice, id) in fused.chain(flushed).chain(asked) {
            lines.entry(self.on_line(choice, id)).or_insert(*id);
        }
        lines
    }

    fn asking_at(&self, id: &SiteId) -> Choice {
        match &self.sites[id].role {
            Role::Math { call, .. } => Choice::AskDevice(call.name.clone()),
            _ => unreachable!("only math functions are asked about"),
        }
    }

    fn on_line(&self, choice: Choice, id: &SiteId) -> LineChoice {
        let line = self.line(id.span);
        LineChoice { choice, line }
    }

    fn line(&self, span: Span) -> Line {
        let file = &self.case.module().sources[span.file];
        (span.file, file.line_index(span.start))
    }
}
