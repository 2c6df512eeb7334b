//! A value in a buffer that atomics have built up, in any number of work-items and launches.

use clstep_history::{Memory, Moment, Write, Writer};
use clstep_ir::{Atomic, Module, Op, Span};
use rustc_hash::FxHashSet;

use crate::definition::Definition;
use crate::trace::{Item, Kind};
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

/// Those that combine, and do not simply replace.
fn combining_spans(module: &Module) -> FxHashSet<Span> {
    let insts = module.functions.values().flat_map(|it| it.insts());
    let combines =
        |op: &Op| matches!(op, Op::Atomic(it) if !matches!(it, Atomic::Store | Atomic::Exchange));
    insts
        .filter(|it| combines(&it.op))
        .map(|it| it.span)
        .collect()
}

impl Walk<'_> {
    /// For the last of a run of atomics: what to say of the run, and the one whose change counts most.
    pub(crate) fn atomics(&mut self, last: &Definition) -> Result<Option<(String, Visit)>> {
        let Some(memory) = last.slot().and_then(|slot| last.trace.launch.memory(slot)) else {
            return Ok(None);
        };
        let adds = matches!(
            last.trace.inst(last.node).map(|it| &it.op),
            Some(Op::Atomic(
                Atomic::Add | Atomic::Sub | Atomic::CompareExchange | Atomic::Xor
            ))
        );
        let (mut start, mut count, mut chosen) = (Some(last.trace.launch.start), 0, None::<Update>);
        let mut is_even = true;
        while let Some(moment) = start {
            let (updates, is_whole) = self.updates(moment, &memory, last.number, |update| {
                is_even &= chosen.is_none_or(|it| it.size == update.size);
                // A minimum or a maximum is owed to the last atomic that changed it.
                let is_better = |best: Update| match adds {
                    true => update.size > best.size,
                    false => update.size > 0.0 && (best.size == 0.0 || update.start == best.start),
                };
                chosen = chosen.filter(|&it| !is_better(it)).or(Some(update));
            })?;
            count += updates;
            let origin = self.traces.history.origin(memory.clone(), moment)?;
            let goes_on = is_whole
                && origin.copies.is_empty()
                && matches!(origin.writer, Writer::WorkItem(_));
            start = goes_on.then_some(origin.moment);
        }
        let Some(Update {
            start, write, bits, ..
        }) = chosen.filter(|_| count > 1)
        else {
            return Ok(None);
        };
        let trace = self.traces.get(Item {
            start,
            ordinal: write.ordinal,
            local: write.item,
        })?;
        let slots: Vec<_> = trace.launch.slots(&memory).collect();
        let stores = trace.nodes.iter().find_map(|(id, node)| match node.kind {
            Kind::Store { slot, .. }
                if slots.contains(&slot) && node.bits == bits && trace.span(id) == write.span =>
            {
                Some((id, slot))
            }
            _ => None,
        });
        let which = match (is_even, adds) {
            (true, _) => "all change it alike, as does the one",
            (false, true) => "the largest change is",
            (false, false) => "the last change is",
        };
        let (launch, item) = (trace.launch.recorded.number, trace.work_item());
        let note =
            format!("updated by {count} atomics; {which} in launch {launch}, work-item {item}");
        Ok(stores.map(|(id, slot)| {
            (
                note,
                Visit {
                    avoided_slot: Some(slot),
                    ..Visit::to(trace.event(id))
                },
            )
        }))
    }

    /// Shows `visit` the atomics of one launch since its last plain store to some memory. Gives their
    /// number, and whether it has no such store.
    fn updates(
        &mut self,
        start: Moment,
        memory: &Memory,
        like: Number,
        mut visit: impl FnMut(Update),
    ) -> Result<(u64, bool)> {
        let spans = combining_spans(self.traces.launch(start)?.module());
        let history = &mut *self.traces.history;
        let (mut all, mut plain) = (0, 0);
        history.writes(start, memory, |write, _| {
            all += 1;
            plain = if spans.contains(&write.span) {
                plain
            } else {
                all
            };
        })?;
        let end = Number::from_bytes(like.scalar, &history.read(memory, start.next())?).bits;
        let (mut seen, mut pending) = (0, None);
        let mut settle = |pending: Option<(Write, u64)>, bits: u64| {
            if let Some((write, old)) = pending {
                let [before, after] = [old, bits].map(|it| like.with(it).to_f64());
                let size = match (before.is_finite(), after.is_finite()) {
                    (true, true) => (after - before).abs(),
                    (true, false) => f64::INFINITY,
                    (false, _) => 0.0,
                };
                visit(Update {
                    start,
                    write,
                    bits,
                    size,
                });
            }
        };
        history.writes(start, memory, |write, old| {
            seen += 1;
            if seen > plain {
                settle(pending.replace((write, old)), old);
            }
        })?;
        settle(pending, end);
        Ok((all - plain, plain == 0))
    }
}
