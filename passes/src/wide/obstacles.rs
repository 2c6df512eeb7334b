//! What keeps a kernel from running in lanes.

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{Function, Inst, Module, Op, Query, Space, Team, Value};
use cranelift_entity::SecondaryMap;

use super::{Spread, Wide};
use crate::{Event, Loops, Unit, edit, known_numbers};

pub fn in_code(module: &Module, unit: &Unit, function: &Function) -> bool {
    let (numbers, definitions) = (known_numbers(function), edit::definitions(function));
    let is_private = |value: Value| match numbers[value] {
        Some(Allocation::Variable(id)) => module.variables[id].space == Space::Private,
        _ => false,
    };
    let is_obstacle = |inst: &Inst| {
        // Interleaved memory is only reached where the variable is known.
        let unknown_use = match inst.op {
            Op::Zero(_) => false,
            Op::Machine(Machine::Read(_) | Machine::Write(_)) => {
                inst.args[2..].iter().any(|&arg| is_private(arg))
            }
            _ => inst.args.iter().any(|&arg| is_private(arg)),
        };
        unknown_use
            || match inst.op {
                Op::WorkItem(Query::GlobalId | Query::LocalId) => !definitions[inst.args[0]]
                    .is_some_and(|dimension| matches!(dimension.op, Op::Const(_))),
                // These happen in the order of their work-items, or between single ones.
                Op::Machine(Machine::Hook(event) | Machine::Wait(event)) => matches!(
                    unit.tables.events[event],
                    Event::Print(_)
                        | Event::Overlapping { .. }
                        | Event::AsyncCopy { .. }
                        | Event::WaitForCopies
                        | Event::Collective { .. }
                        | Event::Barrier(Team::SubGroup | Team::Active)
                        | Event::Reconverge { .. }
                        | Event::Yield
                ),
                _ => false,
            }
    };
    function.insts().any(is_obstacle)
        || function
            .blocks
            .values()
            .any(|block| block.end.uses().any(is_private))
        || may_spin(unit, function)
}

/// Whether a loop may wait for another work-item, which would never run if it were in the same batch.
fn may_spin(unit: &Unit, function: &Function) -> bool {
    let loops = Loops::new(function);
    let mut is_polled = SecondaryMap::<Value, bool>::new();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in loops
            .graph
            .order
            .iter()
            .filter(|&&block| loops.around(block).next().is_some())
        {
            let data = &function.blocks[block];
            for inst in &data.insts {
                let polls = match inst.op {
                    Op::Machine(Machine::Update(..)) => true,
                    Op::Machine(Machine::Read(access)) => unit.tables.accesses[access].is_volatile,
                    _ => inst.args.iter().any(|&arg| is_polled[arg]),
                };
                // Shadows follow their values, and only ever go to the hook.
                inst.results
                    .iter()
                    .for_each(|&result| is_polled[result] = polls);
            }
            if data.end.operands().iter().any(|&value| is_polled[value])
                && decides_exit(function, &loops, block)
            {
                return true;
            }
            for edge in data.end.edges() {
                for (&param, &arg) in function.blocks[edge.block].params.iter().zip(&edge.args) {
                    changed |= is_polled[arg] && !std::mem::replace(&mut is_polled[param], true);
                }
            }
        }
    }
    false
}

/// A branch that stays in its loop lets every lane go on, the one that is waited for included.
fn decides_exit(function: &Function, loops: &Loops, block: clstep_ir::Block) -> bool {
    let header = loops.around(block).next();
    function.blocks[block]
        .end
        .edges()
        .any(|edge| header.is_some_and(|header| !loops.contains(header, edge.block)))
}

pub fn in_spreads(function: &Function, wide: &Wide) -> bool {
    let varies = |value: &Value| wide.spread(*value) != Spread::Uniform;
    wide.flow.order.iter().any(|&block| {
        function.blocks[block]
            .insts
            .iter()
            .any(|inst| match inst.op {
                Op::Machine(Machine::Read(_) | Machine::Write(_) | Machine::Update(..)) => {
                    varies(&inst.args[1])
                }
                Op::WorkItem(_) => varies(&inst.args[0]),
                Op::Machine(Machine::Wait(_)) => {
                    wide.flow.is_partial(block) || inst.args.iter().any(varies)
                }
                _ => false,
            })
    })
}
