//! Spares the race check the failures of a compare-and-swap that is retried.
//!
//! Lanes that swap at one address succeed one at a time, and so fail far more often than single
//! work-items would. The first failure tells the check all that the later ones could.

use clstep_ir::machine::Machine;
use clstep_ir::{Atomic, Binary, Function, Op, Ty};

use crate::edit::{self, Edit};
use crate::{Event, Loops, Tables};

/// Atomics must order no other access.
pub fn skip_repeats(tables: &Tables, function: &mut Function) {
    let is_swap = |event: &Event| {
        matches!(
            event,
            Event::WatchAtomic {
                op: Atomic::CompareExchange,
                ..
            }
        )
    };
    if !tables.events.values().any(is_swap) {
        return;
    }
    let (loops, homes) = (Loops::new(function), edit::homes(function));
    for &block in &loops.graph.order {
        let Some(header) = loops.around(block).next() else {
            continue;
        };
        let mut sources = loops.graph.predecessors[header].clone();
        sources.dedup();
        let mut body = (loops
            .graph
            .order
            .iter()
            .filter(|&&it| loops.contains(header, it)))
        .flat_map(|&it| &function.blocks[it].insts);
        let repeated = function.blocks[block].insts.iter().position(|inst| {
            matches!(inst.op, Op::Machine(Machine::Hook(it)) if is_swap(&tables.events[it]))
                && (inst.args[..3].iter()).all(|&arg| !loops.contains(header, homes[arg]))
        });
        let always_runs = (sources.iter())
            .all(|&from| !loops.contains(header, from) || loops.graph.dominates(block, from));
        let Some(index) = repeated.filter(|_| always_runs) else {
            continue;
        };
        if body.any(|inst| matches!(inst.op, Op::Machine(Machine::Wait(_)))) {
            continue;
        }
        edit::with_builder(function, |b| {
            let is_first = b.function.values.push(Ty::Bool);
            b.function.blocks[header].params.push(is_first);
            for from in sources {
                b.block = from;
                let enters = b.constant(Ty::Bool, (!loops.contains(header, from)).into());
                let edges = b.function.blocks[from].end.edges_mut();
                (edges.filter(|edge| edge.block == header)).for_each(|edge| edge.args.push(enters));
            }
            for (at, mut inst) in b.reopen(block).into_iter().enumerate() {
                if at == index {
                    let is_news = b.binary(Binary::Or, is_first, inst.args[5]);
                    inst.args[0] = b.binary(Binary::And, inst.args[0], is_news);
                }
                b.keep(inst);
            }
        });
    }
}
