//! A value that is made from its own earlier self, again and again.
//!
//! Its earlier self nearly always contributes most, so the usual choice would lead to the start and say
//! nothing. The whole chain is therefore taken as a sum of changes, and one of them is followed.

use clstep_ir::Space;
use clstep_runtime::stepping::Place;
use rustc_hash::FxHashMap;

use crate::Result;
use crate::choice::greatest;
use crate::definition::Definition;
use crate::peers::Norm;
use crate::trace::{Event, Kind, NodeId};
use crate::walk::{Site, Visit, Walk};

/// With fewer laps the usual choice does better. It does for the levels of a tree in local memory too,
/// whose changes double by design.
const LEAST_LAPS: usize = 4;
const LEAST_LAPS_IN_LOCAL_MEMORY: usize = 14;
/// The most definitions in the first lap.
const LONGEST_LAP: usize = 48;

/// A definition in the chain that is no copy.
struct Link {
    event: Event,
    site: Site,
    /// How many laps come after it.
    lap: usize,
    value: f64,
    /// The operand through which the chain goes on, and its value.
    carried: Option<(NodeId, f64)>,
    /// How much of that operand is in the value.
    gain: f64,
}

pub struct Recurrence {
    pub note: String,
    /// Where to go on.
    pub next: Visit,
    /// How many laps it has, if they lie in several launches.
    pub laps_across_launches: usize,
}

/// For a statement, the operand through which a chain goes on.
pub type Habits = FxHashMap<Site, (Place, u8)>;

impl Definition {
    /// The operand that was loaded from where this stores.
    pub fn earlier_self(&self) -> Option<NodeId> {
        let own = self.slot()?;
        let is_own =
            |id: NodeId| matches!(self.trace[id].kind, Kind::Load { slot, .. } if slot == own);
        self.operands
            .iter()
            .copied()
            .find(|&it| self.trace.copies(it).any(is_own))
    }

    fn carried(&self, habits: &mut Habits) -> Option<NodeId> {
        let key = |id: NodeId| (self.trace[id].place, self.trace[id].lane);
        let habit = habits.get(&self.site());
        let usual = self
            .operands
            .iter()
            .copied()
            .find(|&it| Some(&key(it)) == habit);
        let chosen = usual.or_else(|| self.earlier_self()).or_else(|| {
            let is_made = |it: &NodeId| !self.trace.is_given(*it);
            greatest(self.operands.iter().copied().filter(is_made), |&it| {
                self.effect(it, 0)
            })
        })?;
        habits.entry(self.site()).or_insert(key(chosen));
        Some(chosen)
    }
}

impl Walk<'_> {
    /// `None` if the value that `anchor` defines does not recur often enough.
    pub(crate) fn recurrence(
        &mut self,
        anchor: Event,
        mut habits: Habits,
    ) -> Result<Option<Recurrence>> {
        let first = self.definition(anchor)?;
        let (mut links, mut laps, mut oldest) = (Vec::new(), 0, (anchor, None, 0));
        let mut gap = None;
        let (mut next, mut length, mut longest) = (Some(anchor), 0, None);
        while let Some(event) =
            next.filter(|_| length < longest.map_or(LONGEST_LAP, |it| 2 * it + 4))
        {
            let definition = self.definition(event)?;
            let (trace, carried) = (&*definition.trace, definition.carried(&mut habits));
            let is_anchor = definition.identity() == first.identity();
            laps += usize::from(is_anchor);
            if !definition.is_copy() {
                let value = definition.number.to_f64();
                let gain = carried.map(|it| {
                    (value - definition.with(&[(it, 0)]).to_f64()) / trace.number(it).to_f64()
                });
                links.push(Link {
                    event,
                    site: definition.site(),
                    lap: laps - 1,
                    value,
                    carried: carried.map(|it| (it, trace.number(it).to_f64())),
                    gain: gain
                        .filter(|it| it.is_finite() && definition.number.scalar.is_float())
                        .unwrap_or(1.0),
                });
            }
            if is_anchor {
                longest = longest.max(Some(length).filter(|_| laps > 1));
                (oldest, length) = ((event, carried, links.len()), 0);
            }
            length += 1;
            let arrival = carried
                .map(|it| self.source(trace, it))
                .transpose()?
                .unwrap_or_default();
            (next, gap) = (arrival.definition, arrival.gap);
        }
        let least = if first.space() == Some(Space::Local) {
            LEAST_LAPS_IN_LOCAL_MEMORY
        } else {
            LEAST_LAPS
        };
        // The oldest lap ends before the first statement that is not part of every lap.
        let (oldest, carried, whole) = oldest;
        let recurring: Vec<_> = links[..whole.min(4 * LONGEST_LAP)]
            .iter()
            .map(|it| it.site)
            .collect();
        let rest = links[whole..]
            .iter()
            .take_while(|it| recurring.contains(&it.site))
            .count();
        links.truncate(whole + rest);
        if laps < least || links.iter().any(|it| !it.value.is_finite()) {
            return Ok(None);
        }

        self.gaps.extend(gap);
        let (start, operand) = match links.last().filter(|_| rest > 0) {
            Some(link) => (link.event, link.carried.map(|it| it.0)),
            None => (oldest, carried),
        };
        let earliest = self.definition(start)?;
        let is_start_odd = match operand {
            Some(operand) => self
                .traces
                .standing(&earliest.trace, operand, start.node)?
                .is_outlier(),
            None => false,
        };
        let spans_launches = oldest.item.start != anchor.item.start;
        let (end, next) = match pick(&links, is_start_odd) {
            Some((link, adjective)) => {
                let launch = self.traces.launch(link.event.item.start)?.recorded.number;
                let when = match spans_launches {
                    true => format!("in launch {launch}"),
                    false => format!("number {} of them", laps - link.lap),
                };
                let next = Visit {
                    avoided: link.carried.map(|it| it.0),
                    ..Visit::to(link.event)
                };
                (format!("the {adjective} change is {when}"), next)
            }
            None => (
                match earliest.number == first.number {
                    true => "it has been the same since the first".into(),
                    false => "most of it was there before".into(),
                },
                Visit {
                    forced: operand,
                    ..Visit::to(start)
                },
            ),
        };
        Ok(Some(Recurrence {
            note: format!("rewritten {laps} times; {end}"),
            next,
            laps_across_launches: if spans_launches { laps } else { 0 },
        }))
    }
}

/// The link whose change counts most, with a word for why; `None` if the value at the start counts more.
fn pick(links: &[Link], is_start_odd: bool) -> Option<(&Link, &'static str)> {
    let mut by_site = FxHashMap::<Site, Vec<usize>>::default();
    (links.iter().enumerate())
        .for_each(|(at, link)| by_site.entry(link.site).or_default().push(at));
    let laps = links.last()?.lap + 1;
    let carried = |link: &Link| link.carried.map_or(0.0, |it| it.1);
    // For each link: its change, how far that is from the statement's usual one if it stands out, and
    // the share of older changes that it keeps.
    let mut changes = vec![(0.0, 0.0, 1.0); links.len()];
    for members in by_site.values() {
        let is_rare = members.len() * 4 <= laps;
        let gain = Norm::of(members.iter().map(|&at| links[at].gain), |it| it)
            .filter(|_| !is_rare)
            .map_or(1.0, |it| it.median);
        let change = |at: usize| links[at].value - gain * carried(&links[at]);
        let norm = Norm::of(members.iter().copied(), change).filter(|_| !is_rare);
        for &at in members {
            // Rounding alone makes a change that is otherwise always the same differ a little.
            let noise = links[at].value.abs() * 1e-5;
            let oddness = match &norm {
                Some(norm) if norm.is_outlier(change(at)) => norm.distance(change(at)),
                None if is_rare => change(at).abs(),
                _ => 0.0,
            };
            changes[at] = (
                change(at),
                if oddness > noise { oddness } else { 0.0 },
                gain.abs().min(1.0),
            );
        }
    }
    let mut weight = 1.0;
    for (change, oddness, kept) in &mut changes {
        (*change, *oddness, weight) = (*change * weight, *oddness * weight, weight * *kept);
    }
    let start = carried(links.last()?).abs() * weight;
    let total: f64 = changes.iter().map(|it| it.0.abs()).sum();
    let largest = greatest(0..links.len(), |&at| changes[at].0.abs())?;
    let oddest = greatest(0..links.len(), |&at| changes[at].1)?;
    let (at, oddness) = (oddest, changes[oddest].1);
    if oddness > 0.0 && !(is_start_odd && start > oddness) {
        return Some((
            &links[at],
            if at == largest {
                "largest"
            } else {
                "most unusual"
            },
        ));
    }
    (total > 0.0 && total >= start && !(is_start_odd && start > changes[largest].0.abs()))
        .then(|| (&links[largest], "largest"))
}
