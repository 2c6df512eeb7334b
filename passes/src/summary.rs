//! What the runtime must know of a prepared kernel before it runs it.

use std::collections::BTreeSet;

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{Atomic, Op};

use crate::{Event, Unit, edit, known_numbers};

#[derive(Debug, Default)]
pub struct Summary {
    pub prints: bool,
    /// Whether any pointer is packed into an address, or unpacked from one.
    pub uses_addresses: bool,
    pub has_barriers: bool,
    pub has_sub_group_barriers: bool,
    /// Only those that the race check needs.
    pub has_fences: bool,
    /// Whether sub-groups wait on their own.
    pub has_sub_group_waits: bool,
    pub has_collectives: bool,
    /// `None` stands for a write whose target is not known.
    written: BTreeSet<Option<Allocation>>,
    /// Likewise for atomic operations.
    updated: BTreeSet<Option<Allocation>>,
}

impl Summary {
    pub fn of(unit: &Unit) -> Summary {
        let mut summary = Summary::default();
        for function in unit.functions.values() {
            let (numbers, definitions) = (known_numbers(function), edit::definitions(function));
            for inst in function.insts() {
                if let Op::Machine(Machine::Update(..)) = inst.op {
                    summary.updated.insert(numbers[inst.args[1]]);
                }
                match inst.op {
                    Op::Machine(Machine::Pack | Machine::NumberOf | Machine::OffsetOf) => {
                        summary.uses_addresses = true;
                    }
                    Op::Machine(Machine::Update(Atomic::Load, _)) => {}
                    Op::Machine(Machine::Write(_) | Machine::Update(..)) => {
                        summary.written.insert(numbers[inst.args[1]]);
                    }
                    Op::Machine(Machine::Hook(event) | Machine::Wait(event)) => {
                        match &unit.tables.events[event] {
                            Event::Print(_) => summary.prints = true,
                            Event::Copy { .. }
                            | Event::Zero { .. }
                            | Event::AsyncCopy { .. }
                            | Event::WriteImage(_) => {
                                summary.written.insert(
                                    edit::packed_number(&definitions, inst.args[1])
                                        .and_then(|number| numbers[number]),
                                );
                            }
                            Event::Fence => summary.has_fences = true,
                            event => {
                                summary.has_sub_group_waits |=
                                    matches!(inst.op, Op::Machine(Machine::Wait(_)))
                                        && event.team() != Some(clstep_ir::Team::WorkGroup);
                                summary.has_collectives |=
                                    matches!(event, Event::Collective { .. });
                                summary.has_barriers |= matches!(event, Event::Barrier(_));
                                summary.has_sub_group_barriers |= matches!(event, Event::Barrier(team) if *team != clstep_ir::Team::WorkGroup);
                            }
                        }
                    }
                    _ => {}
                }
            }
        }
        summary
    }

    pub fn has_atomics(&self) -> bool {
        !self.updated.is_empty()
    }

    pub fn may_update(&self, allocation: Allocation) -> bool {
        self.updated.contains(&None) || self.updated.contains(&Some(allocation))
    }

    pub fn may_write(&self, allocation: Allocation) -> bool {
        self.written.contains(&None) || self.written.contains(&Some(allocation))
    }
}
