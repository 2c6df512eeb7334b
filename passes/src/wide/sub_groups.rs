//! Where a batch is a whole sub-group, its collectives need not wait for any other.

use clstep_ir::machine::Machine;
use clstep_ir::{Function, Inst, Op, Team, Ty};

use super::Batching;
use crate::edit::{self, Edit};
use crate::simplify::remove_dead_code;
use crate::{Event, GroupShape, Tables};

/// The batching that makes each sub-group one batch, if the kernel would gain from it.
pub fn as_batches(
    tables: &Tables,
    function: &Function,
    group: GroupShape,
) -> Option<(Batching, u32)> {
    let events = || function.insts().filter_map(|inst| event_of(tables, inst));
    let has = |wanted: Team| {
        events().any(|event| matches!(*event, Event::Collective { team, .. } if team == wanted))
    };
    // A wait of the whole sub-group ends an interval of the prints.
    let prints = events().any(|event| matches!(event, Event::Print(_)));
    let gains = if has(Team::SubGroup) {
        !prints
    } else {
        has(Team::Active)
    };
    let (size, width) = (group.sub_group_size, group.size[0]);
    let lanes = size.next_power_of_two();
    if !gains || !(4..=32).contains(&lanes) || size != lanes && size < group.items() {
        return None;
    }
    match width == group.items() || width.is_multiple_of(lanes) && group.is_uniform {
        true => Some((Batching::Rows, lanes)),
        false => group.is_uniform.then_some((Batching::Runs, lanes)),
    }
}

/// Makes a hook of each collective of a sub-group. No batch may ever be split.
pub fn remove_waits(tables: &Tables, function: &mut Function) {
    edit::with_builder(function, |b| {
        let always = b.constant(Ty::Bool, 1);
        b.function.blocks[b.block].insts.rotate_right(1);
        for block in b.function.blocks.keys() {
            for mut inst in b.reopen(block) {
                match (&inst.op, event_of(tables, &inst)) {
                    (_, Some(Event::Reconverge { .. })) => continue,
                    (&Op::Machine(Machine::Wait(event)), Some(&Event::Collective { team, .. }))
                        if team != Team::WorkGroup =>
                    {
                        inst.op = Op::Machine(Machine::Hook(event));
                        inst.args.remove(3);
                        inst.args[0] = always;
                    }
                    _ => {}
                }
                b.keep(inst);
            }
        }
    });
    remove_dead_code(function);
}

fn event_of<'a>(tables: &'a Tables, inst: &Inst) -> Option<&'a Event> {
    match inst.op {
        Op::Machine(Machine::Hook(event) | Machine::Wait(event)) => Some(&tables.events[event]),
        _ => None,
    }
}
