//! What keeps a kernel from running in lanes.

use clstep_ir::machine::{EventId, Machine};
use clstep_ir::{Block, Function, Inst, Op, Team};
use cranelift_entity::SecondaryMap;

use super::{Spread, Wide};
use crate::{Event, Loops, Tables, Unit, edit};

pub fn in_code(unit: &Unit, function: &Function) -> bool {
    let definitions = edit::definitions(function);
    let (mut prints, mut yields, mut has_active) = (false, false, false);
    for inst in function.insts() {
        let Op::Machine(Machine::Hook(event) | Machine::Wait(event)) = inst.op else {
            continue;
        };
        let event = &unit.tables.events[event];
        has_active |= event.is_of_active();
        match event {
            // Which work-items it reports depends on their order.
            Event::Overlapping { .. } => return true,
            Event::Collective { .. }
                if definitions[inst.args[3]].is_none_or(|mask| mask.op != Op::Const(u64::MAX)) =>
            {
                return true;
            }
            Event::Print(_) => prints = true,
            Event::Yield => yields = true,
            _ => {}
        }
    }
    // A yield ends an interval of the prints, wherever the other work-items are by then.
    unit.may_deadlock
        || prints && yields && has_active
        || unit.synchronizes && reorders_atomics(&unit.tables, function)
}

/// Whether a work-item may do a second atomic before a barrier. Its neighbour's first would then come
/// sooner than it does without lanes, and the race check would see other accesses ordered.
fn reorders_atomics(tables: &Tables, function: &Function) -> bool {
    let first_event = |insts: &[Inst]| {
        insts.iter().find_map(|inst| match inst.op {
            Op::Machine(Machine::Update(..)) => Some(true),
            Op::Machine(Machine::Wait(event)) => {
                (tables.events[event].team() == Some(Team::WorkGroup)).then_some(false)
            }
            _ => None,
        })
    };
    let (mut pending, mut is_seen) = (Vec::new(), SecondaryMap::<Block, bool>::new());
    for (block, data) in function.blocks.iter() {
        let is_atomic =
            |&index: &usize| matches!(data.insts[index].op, Op::Machine(Machine::Update(..)));
        pending.extend(
            (0..data.insts.len())
                .filter(is_atomic)
                .map(|index| (block, index + 1)),
        );
    }
    while let Some((block, start)) = pending.pop() {
        let data = &function.blocks[block];
        match first_event(&data.insts[start..]) {
            Some(true) => return true,
            Some(false) => {}
            None => pending.extend(
                (data.end.edges().map(|edge| (edge.block, 0)))
                    .filter(|&(next, _)| !std::mem::replace(&mut is_seen[next], true)),
            ),
        }
    }
    false
}

/// Whether the lanes that come to a wait of the active work-items together might not be those that
/// the source has there. A block that ends with `break` is in the source's loop, but in no cycle.
pub fn in_loops(tables: &Tables, function: &Function, loops: &Loops) -> bool {
    let waits = |block: Block| {
        let insts = function.blocks[block].insts.iter();
        insts.filter_map(|inst| match inst.op {
            Op::Machine(Machine::Wait(event)) if tables.events[event].is_of_active() => Some(event),
            _ => None,
        })
    };
    let encloses = |head: EventId, wait: EventId| {
        let Event::Reconverge { last } = tables.events[head] else {
            return false;
        };
        let (outer, inner): (Vec<_>, Vec<_>) =
            (tables.path(head).collect(), tables.path(wait).collect());
        outer.split_last().is_some_and(|(first, callers)| {
            inner.starts_with(callers)
                && (inner.get(callers.len()))
                    .is_some_and(|it| (first.block..=last).contains(&it.block))
        })
    };
    loops.graph.order.iter().any(|&block| {
        waits(block).any(|wait| {
            loops.headers.iter().any(|&header| {
                let in_source = waits(header).next().is_some_and(|it| encloses(it, wait));
                in_source != loops.contains(header, block)
            })
        })
    })
}

/// A barrier has one set of flags for a batch.
pub fn in_spreads(tables: &Tables, function: &Function, wide: &Wide) -> bool {
    function.insts().any(|inst| match inst.op {
        Op::Machine(Machine::Wait(event)) if matches!(tables.events[event], Event::Barrier(_)) => {
            (inst.args[1..].iter()).any(|&arg| wide.spread(arg) != Spread::Uniform)
        }
        _ => false,
    })
}
