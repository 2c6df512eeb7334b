//! Finds the accesses whose bytes may be laid out to suit whatever the local size is.
//!
//! If the host leaves the local size open, a driver may put any two work-items in different groups.
//! A barrier between two accesses to global memory then orders them only if the kernel has chosen
//! their bytes by group, as in `scratch[get_group_id(0)]`, `data[id - get_local_id(0)]`, or
//! `if (get_local_id(0) > 0) x = data[id - 1]`. It errs towards saying that a kernel has.

use clstep_ir::machine::Machine;
use clstep_ir::{Block, Function, Graph, Inst, Module, Op, Query, Space, Span, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::{Event, Unit, known_numbers};

/// What a value, or the running of a block, depends on.
type Sources = u8;
/// The work-item's place in its group, or the size of that.
const WITHIN_GROUP: Sources = 1;
const WITHIN_LAUNCH: Sources = 2;
/// The two together can tell which group it is.
const GROUP: Sources = WITHIN_GROUP | WITHIN_LAUNCH;
/// Set beside `WITHIN_GROUP` where the place counts, and not just the size.
const LOCAL_ID: Sources = 4;

/// The places of those accesses. `unit` comes from [`for_analysis`](crate::for_analysis).
pub fn adapting_to_local_size(module: &Module, unit: &Unit) -> FxHashSet<Span> {
    let callees = unit.functions.iter().filter(|(id, _)| **id != unit.root);
    let mut spans: FxHashSet<Span> = callees
        .flat_map(|(_, it)| it.insts())
        .map(|it| it.span)
        .collect();
    let function = &unit.functions[&unit.root];
    let (graph, numbers) = (Graph::new(function), known_numbers(function));
    let decided: Vec<_> = graph
        .order
        .iter()
        .map(|&block| decided_by(function, block))
        .collect();
    let mut values = SecondaryMap::<Value, Sources>::new();
    let mut blocks = SecondaryMap::<Block, Sources>::new();
    let written: FxHashSet<_> = (function.insts())
        .filter(|inst| {
            matches!(
                inst.op,
                Op::Machine(Machine::Write(_) | Machine::Update(..))
            )
        })
        .map(|inst| numbers[inst.args[1]])
        .collect();
    let is_input = |number: Value| {
        let space = numbers[number].and_then(|known| unit.space(module, known));
        matches!(space, Some(Space::Global | Space::Constant))
            && !written.contains(&numbers[number])
            && !written.contains(&None)
    };
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let mut add = |known: &mut Sources, more| {
            changed |= std::mem::replace(known, *known | more) != *known
        };
        for (&block, decided) in graph.order.iter().zip(&decided) {
            let data = &function.blocks[block];
            for inst in &data.insts {
                let sources = own_sources(inst, is_input) | union(&values, &inst.args);
                inst.results
                    .iter()
                    .for_each(|&result| add(&mut values[result], sources));
            }
            let condition = match union(&values, data.end.operands()) {
                // A test of the local size alone may be how the kernel makes sure of its grouping.
                WITHIN_GROUP => GROUP,
                sources => sources,
            };
            let choice = blocks[block] | condition;
            decided
                .iter()
                .for_each(|&other| add(&mut blocks[other], choice));
            for edge in data.end.edges() {
                for (&param, &arg) in function.blocks[edge.block].params.iter().zip(&edge.args) {
                    let sources = choice | values[arg];
                    add(&mut values[param], sources);
                }
            }
        }
    }
    for (block, data) in &function.blocks {
        for inst in &data.insts {
            let address = match inst.op {
                Op::Machine(Machine::Read(_) | Machine::Write(_) | Machine::Update(..)) => {
                    &inst.args[..3]
                }
                Op::Machine(Machine::Hook(event)) => match unit.tables.events[event] {
                    Event::AsyncCopy { .. } => {
                        spans.insert(inst.span);
                        continue;
                    }
                    _ => &inst.args[..],
                },
                _ => continue,
            };
            if (blocks[block] | union(&values, address)) & GROUP == GROUP {
                spans.insert(inst.span);
            }
        }
    }
    spans
}

fn union(values: &SecondaryMap<Value, Sources>, of: &[Value]) -> Sources {
    of.iter().fold(0, |all, &value| all | values[value])
}

/// `is_input` says whether a number is that of a buffer which the kernel only reads.
fn own_sources(inst: &Inst, is_input: impl Fn(Value) -> bool) -> Sources {
    match inst.op {
        Op::WorkItem(Query::WorkDim | Query::GlobalSize | Query::GlobalOffset) => 0,
        Op::WorkItem(Query::GlobalId) => WITHIN_LAUNCH,
        Op::WorkItem(Query::GroupId | Query::NumGroups) => GROUP,
        Op::WorkItem(Query::LocalId | Query::LocalLinearId) => WITHIN_GROUP | LOCAL_ID,
        Op::WorkItem(_) => WITHIN_GROUP,
        Op::Machine(Machine::Read(_)) if is_input(inst.args[1]) => 0,
        // What these give is not followed.
        Op::Machine(
            Machine::Read(_) | Machine::Update(..) | Machine::Wait(_) | Machine::Invoke(..),
        ) => GROUP,
        _ => 0,
    }
}

/// The blocks that some ways out of a block lead to, and others do not.
fn decided_by(function: &Function, from: Block) -> Vec<Block> {
    let ways: Vec<Block> = function.blocks[from]
        .end
        .edges()
        .map(|edge| edge.block)
        .collect();
    if ways.len() < 2 {
        return Vec::new();
    }
    let mut counts = SecondaryMap::<Block, usize>::new();
    for &way in &ways {
        let (mut open, mut seen) = (vec![way], FxHashSet::default());
        while let Some(block) = open.pop() {
            if block != from && seen.insert(block) {
                counts[block] += 1;
                open.extend(function.blocks[block].end.edges().map(|edge| edge.block));
            }
        }
    }
    let is_decided = |&block: &Block| (1..ways.len()).contains(&counts[block]);
    function.blocks.keys().filter(is_decided).collect()
}
