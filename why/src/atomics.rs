//! A value that atomics have built up, in any number of work-items and launches.

use clstep_history::{Moment, Write, Writer};
use clstep_ir::{Atomic, Op, Span};
use rustc_hash::FxHashSet;

use crate::definition::Definition;
use crate::launch::PastLaunch;
use crate::sources::FORGOTTEN;
use crate::trace::{Item, Kind, NodeId, Slot, Trace, local_writes};
use crate::walk::{Visit, Walk};
use crate::{Number, Result};

/// One atomic's change.
#[derive(Clone, Copy)]
struct Update {
    start: Moment,
    write: Write,
    /// The bits that it left.
    bits: u64,
    size: f64,
}

/// Atomics with no plain store between them.
#[derive(Clone, Copy, Default)]
struct Run {
    count: u64,
    /// The one whose change counts most.
    chosen: Option<Update>,
    is_uneven: bool,
}

impl Run {
    /// A sum is owed most to its largest change, and a minimum or a maximum to its last.
    fn then(self, later: Run, is_sum: bool) -> Run {
        let both = self.chosen.zip(later.chosen);
        let stays = both.is_some_and(|(old, new)| {
            if is_sum {
                old.size >= new.size
            } else {
                new.size == 0.0
            }
        });
        Run {
            count: self.count + later.count,
            chosen: later.chosen.filter(|_| !stays).or(self.chosen),
            is_uneven: self.is_uneven
                || later.is_uneven
                || both.is_some_and(|(old, new)| old.size != new.size),
        }
    }
}

/// Follows the stores of one launch to one slot, and keeps the last run of atomics among them.
struct Tally {
    start: Moment,
    like: Number,
    is_sum: bool,
    /// Those of the atomics that combine, and do not just replace.
    spans: FxHashSet<Span>,
    /// The store at which to stop, and how many like it are still to come.
    last: Option<(Item, Span, usize)>,
    run: Run,
    has_plain_store: bool,
    /// An atomic whose result the next store will show, with the bits before it.
    pending: Option<(Write, u64)>,
}

impl Tally {
    fn new(launch: &PastLaunch, like: Number, is_sum: bool) -> Tally {
        let insts = launch.module().functions.values().flat_map(|it| it.insts());
        let combines = |op: &Op| matches!(op, Op::Atomic(it) if !matches!(it, Atomic::Store | Atomic::Exchange));
        let spans = insts
            .filter(|it| combines(&it.op))
            .map(|it| it.span)
            .collect();
        Tally {
            start: launch.start,
            like,
            is_sum,
            spans,
            last: None,
            run: Run::default(),
            has_plain_store: false,
            pending: None,
        }
    }

    fn add(&mut self, write: Write, old: u64) {
        match &mut self.last {
            Some((_, _, 0)) => return,
            Some((item, span, left))
                if (item.ordinal, item.local, *span) == (write.ordinal, write.item, write.span) =>
            {
                *left -= 1
            }
            _ => {}
        }
        self.settle(old);
        match self.spans.contains(&write.span) {
            true => self.pending = Some((write, old)),
            false => (self.run, self.has_plain_store) = (Run::default(), true),
        }
    }

    fn settle(&mut self, bits: u64) {
        if let Some((write, old)) = self.pending.take() {
            let [before, after] = [old, bits].map(|it| self.like.with(it).to_f64());
            let size = match (before.is_finite(), after.is_finite()) {
                (true, true) => (after - before).abs(),
                (true, false) => f64::INFINITY,
                (false, _) => 0.0,
            };
            let chosen = Some(Update {
                start: self.start,
                write,
                bits,
                size,
            });
            self.run = self.run.then(
                Run {
                    count: 1,
                    chosen,
                    is_uneven: false,
                },
                self.is_sum,
            );
        }
    }
}

fn stores<'a>(
    trace: &'a Trace,
    slots: &'a [Slot],
    span: Span,
) -> impl Iterator<Item = (NodeId, Slot)> {
    trace
        .nodes
        .iter()
        .filter_map(move |(id, node)| match node.kind {
            Kind::Store { slot, .. } if slots.contains(&slot) && trace.span(id) == span => {
                Some((id, slot))
            }
            _ => None,
        })
}

impl Walk<'_> {
    /// For the last of a run of atomics: what to say of the run, and the one whose change counts most.
    pub(crate) fn atomics(&mut self, last: &Definition) -> Result<Option<(String, Visit)>> {
        let (trace, slot) = (&*last.trace, last.slot().expect("an atomic stores"));
        let (memory, span) = (trace.launch.memory(slot), trace.span(last.node));
        let is_sum = trace.inst(last.node).is_some_and(|it| {
            matches!(
                it.op,
                Op::Atomic(Atomic::Add | Atomic::Sub | Atomic::Xor | Atomic::CompareExchange)
            )
        });
        let mut tally = Tally::new(&trace.launch, last.number, is_sum);
        let own = stores(trace, &[slot], span)
            .filter(|it| it.0 <= last.node)
            .count();
        tally.last = Some((trace.item, span, own));
        let mut add = |write, old| tally.add(write, old);
        match &memory {
            Some(memory) => self.traces.history.writes(trace.item.start, memory, add)?,
            None => local_writes(
                self.traces.history,
                &trace.launch,
                trace.item.ordinal,
                slot,
                &mut add,
            )?,
        }
        tally.settle(last.number.bits);

        let mut run = tally.run;
        while let Some(memory) = memory.as_ref().filter(|_| !tally.has_plain_store) {
            let origin = self.traces.history.origin(memory.clone(), tally.start)?;
            if let Writer::Forgotten = origin.writer {
                self.gaps.push(FORGOTTEN.into());
            }
            if !origin.copies.is_empty() || !matches!(origin.writer, Writer::WorkItem(_)) {
                break;
            }
            tally = Tally::new(&*self.traces.launch(origin.moment)?, last.number, is_sum);
            let history = &mut *self.traces.history;
            history.writes(origin.moment, memory, |write, old| tally.add(write, old))?;
            tally.settle(
                Number::from_bytes(
                    last.number.scalar,
                    &history.read(memory, origin.moment.next())?,
                )
                .bits,
            );
            run = tally.run.then(run, is_sum);
        }
        let Some(Update {
            start, write, bits, ..
        }) = run.chosen.filter(|_| run.count > 1)
        else {
            return Ok(None);
        };

        let trace = self.traces.get(Item {
            start,
            ordinal: write.ordinal,
            local: write.item,
        })?;
        let slots = memory.map_or(vec![slot], |it| trace.launch.slots(&it).collect());
        let store = stores(&trace, &slots, write.span).find(|it| trace[it.0].bits == bits);
        let which = match (run.is_uneven, is_sum) {
            (false, _) => "all change it alike, and the first is",
            (true, true) => "the largest change is",
            (true, false) => "the last change is",
        };
        let (launch, item) = (trace.launch.recorded.number, trace.work_item());
        let note = format!(
            "updated by {} atomics; {which} in launch {launch}, work-item {item}",
            run.count
        );
        Ok(store.map(|(id, slot)| {
            (
                note,
                Visit {
                    avoided_slot: Some(slot),
                    ..Visit::to(trace.event(id))
                },
            )
        }))
    }
}
