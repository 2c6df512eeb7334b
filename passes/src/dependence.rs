//! Which operations are sure to take a value that one read of the source has given.
//!
//! [`ValueFlow`](crate::ValueFlow) says where a value may go. That is too little for blaming a fault
//! on a failed read, since the operand may have come another way. Here a value depends on the read
//! only if it does so on every path, and on the read's latest run.

use clstep_ir::machine::Machine;
use clstep_ir::{Op, Span, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::{Event, Loops, Unit};

/// How an operation takes a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Any,
    Divisor,
    /// The pointer of an access, without its index.
    Pointer,
    /// The offset of an access, or a subscript.
    Index,
}

/// Which of a read's runs an operation takes its value from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependence {
    /// A work-item makes the read at most once.
    OnTheOnlyRun,
    /// The read repeats, and the operation follows each run of it directly.
    OnEachRun,
}

pub type Dependents = FxHashMap<(Span, Operand), Dependence>;

/// Empty unless the read is made in one place of the kernel's own function, after inlining.
/// `unit` comes from [`for_analysis`](crate::for_analysis).
pub fn dependents(unit: &Unit, read: Span) -> Dependents {
    let is_read = |inst: &&clstep_ir::Inst| {
        inst.span == read && matches!(inst.op, Op::Machine(Machine::Read(_)))
    };
    let mut dependents = Dependents::default();
    if unit.insts().filter(is_read).count() != 1 {
        return dependents;
    }
    let function = &unit.functions[&unit.root];
    let (loops, mut depends) = (Loops::new(function), SecondaryMap::<Value, bool>::new());
    let mut home = None;
    for &block in &loops.graph.order {
        let data = &function.blocks[block];
        // Where the ways of a branch meet again, its condition has chosen what they bring.
        let chooser = function.blocks[loops.graph.dominator(block)].end.operands();
        let is_chosen = chooser.iter().any(|&condition| depends[condition])
            && loops.around(block).all(|header| header != block);
        data.params
            .iter()
            .for_each(|&param| depends[param] = is_chosen);
        for inst in &data.insts {
            let takes = |index: usize| inst.args.get(index).is_some_and(|&arg| depends[arg]);
            let takes_any = inst.args.iter().any(|&arg| depends[arg]);
            let roles = match inst.op {
                Op::Machine(Machine::Read(_) | Machine::Write(_) | Machine::Update(..)) => [
                    takes(1).then_some(Operand::Pointer),
                    takes(2).then_some(Operand::Index),
                ],
                Op::Machine(Machine::Hook(event)) if takes_any => match unit.tables.events[event] {
                    Event::DivisionByZero => [Some(Operand::Divisor), None],
                    Event::Subscript { .. } => [takes(1).then_some(Operand::Index), None],
                    _ => [None; 2],
                },
                _ => [None; 2],
            };
            let dependence = home.and_then(|home| match loops.around(home).next() {
                None => Some(Dependence::OnTheOnlyRun),
                Some(_) => (home == block).then_some(Dependence::OnEachRun),
            });
            for role in roles
                .into_iter()
                .flatten()
                .chain(takes_any.then_some(Operand::Any))
            {
                dependents.extend(dependence.map(|dependence| ((inst.span, role), dependence)));
            }
            let gives = match inst.op {
                Op::Select => takes(0) || takes(1) && takes(2),
                _ if is_read(&inst) => {
                    home = Some(block);
                    true
                }
                _ => takes_any,
            };
            inst.results
                .iter()
                .for_each(|&result| depends[result] = gives);
        }
    }
    dependents
}
