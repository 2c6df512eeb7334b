//! The walk from a value back to its origin.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use clstep_history::{Course, History};
use clstep_ir::Space;
use clstep_ir::address;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::choice::Choice;
use crate::definition::Definition;
use crate::path::{Entry, Hop, Path};
use crate::peers::Standing;
use crate::recurrence::Habits;
use crate::sources::{Arrival, unrepeatable};
use crate::trace::{Event, Kind, NodeId, Slot, Source, Trace, Traces};
use crate::{Error, Explanation, Follow, MAX_STEPS, Number, Result, Subject};

/// Stands for a statement of a program, or for a call of the host.
pub type Site = u64;

/// How many steps back a value is known again as one that recurs.
const RECENT: usize = 48;
/// A chain across launches is walked to the start of the program. Once the chains have had this many laps,
/// each statement gets no second one.
const MOST_LAPS: usize = 5000;
/// Of too many steps, this many at the start are kept, and the rest at the end.
const KEPT_AT_START: usize = 12;

/// A definition to go to, and what the walk brings with it.
#[derive(Clone, Copy)]
pub struct Visit {
    pub event: Event,
    /// The load by which the same work-item used the value.
    pub used_at: Option<NodeId>,
    /// That of the value, where it was last compared with peers.
    pub standing: Standing,
    /// An operand that is accounted for, and memory whose old value is.
    pub avoided: Option<NodeId>,
    pub avoided_slot: Option<Slot>,
    pub forced: Option<NodeId>,
}

impl Visit {
    pub fn to(event: Event) -> Visit {
        Visit {
            event,
            used_at: None,
            standing: Standing::default(),
            avoided: None,
            avoided_slot: None,
            forced: None,
        }
    }

    pub fn avoids(&self, trace: &Trace, node: NodeId) -> bool {
        self.avoided == Some(node)
            || matches!(trace[node].kind, Kind::Load { slot, .. } if Some(slot) == self.avoided_slot)
    }

    /// Whether it goes to one link of a chain that has been summed up.
    fn is_link(&self) -> bool {
        self.avoided.is_some() || self.avoided_slot.is_some() || self.forced.is_some()
    }
}

struct Recent {
    identity: u64,
    event: Event,
    handle: Option<u64>,
    habit: (Site, (clstep_runtime::stepping::Place, u8)),
}

pub struct Walk<'a> {
    pub traces: Traces<'a>,
    /// The sources that took a replay to find.
    pub arrivals: FxHashMap<Event, Arrival>,
    /// What the user has asked to follow and has not been, with whether the walk has gone there anyway.
    wishes: Vec<(&'a Follow, bool)>,
    path: Path,
    pub gaps: Vec<String>,
    recent: VecDeque<Recent>,
    /// The values and the statements whose chains need not be looked at again.
    summed_up: FxHashSet<u64>,
    laps_across_launches: usize,
}

impl Definition {
    pub fn site(&self) -> Site {
        let node = &self.trace[self.node];
        FxBuildHasher.hash_one((self.trace.launch.recorded.kernel_id().0, node.place))
    }

    /// Equal for the definitions of one variable or element by one statement, in any launch.
    pub fn identity(&self) -> u64 {
        let item = self.trace.item;
        let group = (self.space() != Some(Space::Global)).then_some(item.ordinal);
        let result = self
            .slot()
            .is_none()
            .then_some((item.local, self.trace[self.node].lane));
        FxBuildHasher.hash_one((self.site(), self.slot(), group, result))
    }

    /// Whether it only hands a variable or an argument on to another, so that its step would say nothing.
    fn is_trivial(&self) -> bool {
        let trace = &*self.trace;
        let (true, &[operand]) = (self.is_copy(), &self.operands[..]) else {
            return false;
        };
        let Kind::Load { slot, source, .. } = trace[operand].kind else {
            return false;
        };
        let function = trace[self.node].place.function;
        let own_guard = |id| {
            trace
                .enclosing(id)
                .next()
                .filter(|&it| trace[it].place.function == function)
        };
        let is_parameter = (self.slot().map(|it| address::split(it.address).0))
            .is_some_and(|it| matches!(it, address::Allocation::Variable(id) if trace.module().variables[id].is_parameter));
        let is_chosen = own_guard(self.node).is_some_and(
            |guard| !matches!(source, Source::Own(store) if own_guard(store) == Some(guard)),
        );
        let is_call = is_parameter
            && trace
                .inst(self.node)
                .is_some_and(|it| !matches!(it.op, clstep_ir::Op::Store(_)));
        trace.launch.space_of(slot) == Some(Space::Private)
            && matches!(self.space(), None | Some(Space::Private))
            && self.indices(operand).is_empty()
            && (is_call || !is_chosen)
    }
}

impl<'a> Walk<'a> {
    pub fn new(history: &'a mut History, follow: &'a [Follow]) -> Walk<'a> {
        Walk {
            traces: Traces::new(history),
            arrivals: FxHashMap::default(),
            wishes: follow.iter().map(|it| (it, false)).collect(),
            path: Path::default(),
            gaps: Vec::new(),
            recent: VecDeque::new(),
            summed_up: FxHashSet::default(),
            laps_across_launches: 0,
        }
    }

    pub fn definition(&mut self, event: Event) -> Result<Definition> {
        Ok(Definition::new(self.traces.get(event.item)?, event.node))
    }

    pub fn explain(mut self, subject: &Subject) -> Result<Explanation> {
        let start = self.start(subject)?;
        let mut next = self.arrive(start.arrival, start.stored)?;
        next.iter_mut()
            .for_each(|it| (it.standing, it.used_at) = (start.standing, start.used_at));
        let mut is_first = true;
        while let Some(visit) = next {
            next = match self.visit(visit, std::mem::take(&mut is_first)) {
                Err(error @ (Error::TooLong(..) | Error::Unsupported(_))) => {
                    self.gaps.push(error.to_string());
                    None
                }
                next => next?,
            };
        }

        let mut entries = std::mem::take(&mut self.path).finish();
        let (mut excess, mut left) = ((entries.len() + 1).saturating_sub(MAX_STEPS), entries.len());
        entries.retain(|(entry, _)| {
            left -= 1;
            let is_minor = matches!(entry, Entry::Hop(hop) if hop.is_load && hop.notes.is_empty());
            let goes = is_minor && excess > 0 && left >= KEPT_AT_START;
            excess -= usize::from(goes);
            !goes
        });
        let left_out = (entries.len() + 1).saturating_sub(MAX_STEPS);
        if left_out > 0 {
            entries.drain(KEPT_AT_START..KEPT_AT_START + left_out);
        }
        let mut steps = Vec::new();
        for (entry, count) in entries {
            let mut step = match entry {
                Entry::Hop(hop) => self.describe(&hop)?,
                Entry::Step(step) => step,
            };
            step.notes
                .extend(count.map(|count| format!("repeated {count} times on the way")));
            if steps.len() + 1 == KEPT_AT_START && left_out > 0 {
                step.notes
                    .push(format!("the next {left_out} steps are left out"));
            }
            steps.push(step);
        }
        // What was asked about comes first, under the user's name for it.
        match steps.first_mut() {
            Some(first) if first.expression == start.step.expression => {
                first.notes.extend(start.step.notes)
            }
            _ => steps.insert(0, start.step),
        }
        let unmet = self.wishes.iter().filter(|it| !it.1);
        self.gaps
            .extend(unmet.map(|it| format!("no step has an operand `{}` to follow", it.0)));
        self.gaps.dedup();
        Ok(Explanation {
            steps,
            gaps: self.gaps,
        })
    }

    /// Adds what lies between a use and its definition, which should have stored `number`.
    fn arrive(&mut self, arrival: Arrival, number: Option<Number>) -> Result<Option<Visit>> {
        for step in arrival.steps {
            let site = FxBuildHasher.hash_one((
                &step.file,
                step.line,
                step.notes.first().map(|it| it.split(' ').next()),
            ));
            self.path.push(site, Entry::Step(step));
        }
        self.gaps.extend(arrival.gap);
        let Some(event) = arrival.definition else {
            return Ok(None);
        };
        let trace = self.traces.get(event.item)?;
        if let Kind::Store { slot, .. } = trace[event.node].kind
            && let Some(number) = number.filter(|_| !trace.launch.is_pixel(slot))
            && u64::from(slot.size) == number.scalar.size()
            && trace[event.node].bits != number.bits
            && !(number.to_f64().is_nan() && trace.number(event.node).to_f64().is_nan())
        {
            let recorded = &trace.launch.recorded;
            if recorded.is_replaced && recorded.course.is_some_and(Course::is_repeatable) {
                self.note_device_value(&trace, event, number);
            } else {
                self.gaps
                    .push(unrepeatable(recorded.number, recorded.course));
            }
        }
        Ok(Some(Visit::to(event)))
    }

    /// The program went on with `theirs`, where the emulator's store gives another number.
    fn note_device_value(&mut self, trace: &Trace, store: Event, theirs: Number) {
        let (ours, launch) = (
            theirs.with(trace[store.node].bits),
            trace.launch.recorded.number,
        );
        if !(theirs.scalar.is_float() && theirs.is_finite() && ours.is_finite()) {
            self.gaps.push(format!(
                "launch {launch} left {theirs} on the device, where the emulator computes {ours}: \
                 `clstep compare --launch {launch}` says why"
            ));
        } else if !ours.is_near(theirs) {
            let step = trace.step(store.node).noting(theirs.left_by_device());
            let site = FxBuildHasher.hash_one((&step.file, step.line));
            self.path.push(site, Entry::Step(step));
        }
    }

    fn visit(&mut self, visit: Visit, is_first: bool) -> Result<Option<Visit>> {
        let definition = self.definition(visit.event)?;
        let hop = |notes| Hop {
            event: visit.event,
            used_at: visit.used_at,
            followed: None,
            is_load: definition.is_copy() && definition.space() == Some(Space::Private),
            notes,
        };
        let mut notes = Vec::new();
        let mut visit = visit;
        if let Some((note, mut next, handle)) = self.sum_up(&definition, &visit)? {
            next.standing = visit.standing.of_term();
            self.recent.clear();
            match handle.and_then(|it| self.path.hop_mut(it)) {
                Some(earlier) => earlier.notes.push(note),
                None if next.event == visit.event => notes.push(note),
                None => {
                    let summary = Hop {
                        followed: definition.earlier_self(),
                        ..hop(vec![note])
                    };
                    // Summaries are folded apart from the changes that they lead to.
                    self.path.push(!definition.site(), Entry::Hop(summary));
                }
            }
            if notes.is_empty() {
                return Ok(Some(next));
            }
            visit = next;
        }

        let mut choice = self.choose(&definition, &visit)?;
        if let Some(wanted) = self.wished(&definition, &visit, choice.operand) {
            choice = Choice::of(wanted);
            self.summed_up.clear();
        }
        // Nothing lies behind a work-item's id.
        choice.operand.take_if(|it| definition.trace.is_id(*it));
        notes.extend(choice.note);
        let is_shown =
            is_first || choice.operand.is_none() || !notes.is_empty() || !definition.is_trivial();
        let entry = Entry::Hop(Hop {
            followed: choice.operand,
            ..hop(notes)
        });
        let handle = is_shown.then(|| self.path.push(definition.site(), entry));
        let (Some(operand), trace) = (choice.operand, &*definition.trace) else {
            return Ok(None);
        };
        self.recent.truncate(RECENT - 1);
        self.recent.push_front(Recent {
            identity: definition.identity(),
            event: visit.event,
            handle,
            habit: (
                definition.site(),
                (trace[operand].place, trace[operand].lane),
            ),
        });

        // An operand with too few peers is taken to be as odd as its result.
        let standing = match choice.standing {
            Some(own) if own.is_known() && !(definition.is_copy() && visit.standing.is_alone()) => {
                own
            }
            Some(_) => visit.standing,
            None => Standing::default(),
        };
        let arrival = self.source(trace, operand)?;
        let next = self.arrive(arrival, trace.number_in_memory(operand))?;
        Ok(next.map(|next| {
            let is_near = next.event.item == trace.item;
            Visit {
                used_at: is_near.then_some(operand),
                standing,
                avoided_slot: visit.avoided_slot.filter(|_| is_near),
                ..next
            }
        }))
    }

    /// If a definition ends a chain of updates: a note, the link to go on at, and the earlier step that
    /// the note belongs to.
    fn sum_up(
        &mut self,
        definition: &Definition,
        visit: &Visit,
    ) -> Result<Option<(String, Visit, Option<u64>)>> {
        let identity = definition.identity();
        if visit.is_link() || self.summed_up.contains(&definition.site()) {
            return Ok(None);
        }
        if definition.is_atomic() {
            let is_new = self.summed_up.insert(identity);
            let run = if is_new {
                self.atomics(definition)?
            } else {
                None
            };
            return Ok(run.map(|(note, next)| (note, next, None)));
        }
        let lap = self.recent.iter().position(|it| it.identity == identity);
        let is_candidate = lap.is_some()
            || definition
                .earlier_self()
                .is_some_and(|_| !definition.is_copy());
        let launch_key = FxBuildHasher.hash_one((identity, definition.trace.launch.start));
        if !is_candidate || !definition.number.is_finite() || !self.summed_up.insert(launch_key) {
            return Ok(None);
        }
        let habits: Habits = self
            .recent
            .iter()
            .take(lap.map_or(0, |it| it + 1))
            .map(|it| it.habit)
            .collect();
        let (anchor, handle) = lap.map_or((visit.event, None), |it| {
            (self.recent[it].event, self.recent[it].handle)
        });
        let Some(recurrence) = self.recurrence(anchor, habits)? else {
            return Ok(None);
        };
        self.laps_across_launches += recurrence.laps_across_launches;
        if recurrence.laps_across_launches > 0 && self.laps_across_launches > MOST_LAPS {
            self.summed_up.insert(definition.site());
            self.summed_up.extend(
                self.recent
                    .iter()
                    .take(lap.unwrap_or(0))
                    .map(|it| it.habit.0),
            );
        }
        Ok(Some((recurrence.note, recurrence.next, handle)))
    }

    /// The operand that the user has asked for, if it is not the one that was chosen anyway.
    fn wished(
        &mut self,
        definition: &Definition,
        visit: &Visit,
        chosen: Option<NodeId>,
    ) -> Option<NodeId> {
        if self.wishes.is_empty() || definition.is_trivial() {
            return None;
        }
        let operands = definition.all_operands(visit.used_at);
        for at in 0..self.wishes.len() {
            let (wish, is_met) = &mut self.wishes[at];
            let names = |operand: &NodeId| wish.names(definition, *operand);
            if chosen.as_ref().is_some_and(names) {
                *is_met = true;
            } else if let Some(operand) = operands.iter().copied().find(names) {
                self.wishes.remove(at);
                return Some(operand);
            }
        }
        None
    }
}
