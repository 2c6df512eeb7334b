//! What makes waiting and stopping work: the tokens that show barrier divergence, and the polls
//! that let a launch be stopped.

use std::collections::BTreeSet;

use clstep_ir::machine::Machine;
use clstep_ir::{Binary, Block, Builder, FuncId, Function, Graph, Inst, Op, Ty, Value};
use cranelift_entity::SecondaryMap;

use crate::edit::{self, Edit};
use crate::{Event, Loops, Tables, Unit};

/// The functions that hold an instruction of some kind, or call one that does.
pub fn reaching(unit: &Unit, is_wanted: impl Fn(&Inst) -> bool) -> BTreeSet<FuncId> {
    let mut found = BTreeSet::new();
    loop {
        let reaches = |inst: &Inst| is_wanted(inst) || invokes_one_of(inst, &found);
        let next: BTreeSet<_> = unit
            .functions
            .iter()
            .filter(|(_, f)| f.insts().any(reaches))
            .map(|(&id, _)| id)
            .collect();
        if next.len() == found.len() {
            return found;
        }
        found = next;
    }
}

fn invokes_one_of(inst: &Inst, functions: &BTreeSet<FuncId>) -> bool {
    matches!(inst.op, Op::Machine(Machine::Invoke(callee, _)) if functions.contains(&callee))
}

/// Which operand is the instruction's token, if it has one.
fn token_of(tables: &Tables, inst: &Inst) -> Option<usize> {
    match inst.op {
        Op::Machine(Machine::Wait(_)) => Some(0),
        Op::Machine(Machine::Hook(event)) => matches!(
            tables.events[event],
            Event::WarpAccess { .. } | Event::WarpBranch
        )
        .then_some(1),
        _ => None,
    }
}

/// Makes each token a hash of its place, the calls that led to it, and the iteration of
/// each loop around them.
pub fn add_tokens(unit: &mut Unit) {
    let waiting = reaching(unit, |inst| token_of(&unit.tables, inst).is_some());
    let tables = &unit.tables;
    for &id in &waiting {
        let function = unit
            .functions
            .get_mut(&id)
            .expect("it was found in the unit");
        let loops = Loops::new(function);
        let waits =
            |inst: &Inst| token_of(tables, inst).is_some() || invokes_one_of(inst, &waiting);
        edit::with_builder(function, |b| {
            let start = match id == unit.root {
                true => b.int(Ty::I64, 0),
                false => add_parameter(b, Block::ENTRY),
            };
            // The constant must come before the waits of the entry block.
            let moved = usize::from(id == unit.root);
            b.function.blocks[Block::ENTRY].insts.rotate_right(moved);
            let mut counters = SecondaryMap::<Block, Option<Value>>::new();
            for &block in &loops.graph.order {
                if !b.function.blocks[block].insts.iter().any(waits) {
                    continue;
                }
                let mut counter = |header| {
                    *counters[header].get_or_insert_with(|| add_counter(b, &loops, header))
                };
                let counters: Vec<Value> = loops.around(block).map(&mut counter).collect();
                for (index, mut inst) in b.reopen(block).into_iter().enumerate() {
                    if waits(&inst) {
                        let place = b.int(Ty::I64, i64::from(block.as_u32()) << 32 | index as i64);
                        let token = counters
                            .iter()
                            .chain([&place])
                            .fold(start, |token, &part| mix(b, token, part));
                        match token_of(tables, &inst) {
                            Some(index) => inst.args[index] = token,
                            None => inst.args.push(token),
                        }
                    }
                    b.keep(inst);
                }
            }
        });
    }
}

pub fn mix(b: &mut Builder, token: Value, part: Value) -> Value {
    let sum = b.binary(Binary::Add, token, part);
    b.binary_with(Binary::Mul, sum, 0x9e37_79b9_7f4a_7c15)
}

fn add_parameter(b: &mut Builder, block: Block) -> Value {
    let param = b.function.values.push(Ty::I64);
    b.function.blocks[block].params.push(param);
    param
}

fn add_counter(b: &mut Builder, loops: &Loops, header: Block) -> Value {
    let counter = add_parameter(b, header);
    let mut predecessors = loops.graph.predecessors[header].clone();
    predecessors.dedup();
    for from in predecessors {
        b.block = from;
        let next = match loops.contains(header, from) {
            true => b.binary_with(Binary::Add, counter, 1),
            false => b.int(Ty::I64, 0),
        };
        b.function.blocks[from]
            .end
            .edges_mut()
            .filter(|edge| edge.block == header)
            .for_each(|edge| edge.args.push(next));
    }
    counter
}

/// Puts a poll on every cycle, with the span of the loop's condition, and before every call: a
/// tree of calls can take for ever without a loop.
pub fn add_polls(function: &mut Function) {
    let graph = Graph::new(function);
    edit::with_builder(function, |b| {
        for &block in &graph.order {
            if graph.predecessors[block]
                .iter()
                .any(|&from| graph.rank(from) >= graph.rank(block))
            {
                b.block = block;
                b.follow_terminator();
                b.effect(Op::Machine(Machine::Poll), &[]);
                b.function.blocks[block].insts.rotate_right(1);
            }
            for inst in b.reopen(block) {
                if matches!(inst.op, Op::Machine(Machine::Invoke(..))) {
                    b.follow(&inst);
                    b.effect(Op::Machine(Machine::Poll), &[]);
                }
                b.keep(inst);
            }
        }
    });
}
