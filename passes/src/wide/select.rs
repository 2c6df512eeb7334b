//! Replaces short branches by selects: in lanes, doing both sides is cheaper than choosing.

use clstep_ir::{Binary, Block, Builder, Edge, Function, Graph, Op, Terminator, Value};

use crate::Tables;
use crate::counting::is_counter;
use crate::edit::{self, Edit};

const MAX_SIDE: usize = 12;

/// Says whether it replaced any. The function must be simplified afterwards.
pub fn branches_to_selects(function: &mut Function, tables: &Tables) -> bool {
    let graph = Graph::new(function);
    edit::with_builder(function, |b| {
        graph.order.iter().rev().fold(false, |changed, &block| {
            convert(b, tables, &graph, block) | changed
        })
    })
}

fn convert(b: &mut Builder, tables: &Tables, graph: &Graph, block: Block) -> bool {
    let Terminator::Branch {
        condition,
        then,
        otherwise,
    } = b.function.blocks[block].end.clone()
    else {
        return false;
    };
    let sides = [then, otherwise];
    let ends = sides.each_ref().map(|edge| {
        is_cheap(&b.function, tables, graph, edge)
            .then(|| b.function.blocks[edge.block].end.clone())
    });
    let skips = |side: usize| {
        if let Some(Terminator::Jump(next)) = &ends[side] {
            Some(next)
        } else {
            None
        }
    };
    let arrivals = [0, 1].map(|side| skips(side).unwrap_or(&sides[side]));
    b.block = block;
    b.follow_terminator();
    if arrivals[0].block == arrivals[1].block {
        (0..2)
            .filter(|&side| skips(side).is_some())
            .for_each(|side| hoist(b, sides[side].block, condition, side));
        let edge = choose(b, condition, arrivals[0], arrivals[1]);
        b.end(Terminator::Jump(edge));
        return true;
    }
    // The second test of `a && b` or `a || b`, which shares a target with the first.
    for side in 0..2 {
        let (
            Some(Terminator::Branch {
                condition: second,
                then,
                otherwise,
            }),
            shared,
        ) = (&ends[side], &sides[1 - side])
        else {
            continue;
        };
        let (also_shared, onward) = if then.block == shared.block {
            (then, otherwise)
        } else {
            (otherwise, then)
        };
        if also_shared.block == shared.block {
            hoist(b, sides[side].block, condition, side);
            let first = if side == 0 {
                condition
            } else {
                b.not(condition)
            };
            let second = if then.block == shared.block {
                b.not(*second)
            } else {
                *second
            };
            let (both, shared) = (
                b.binary(Binary::And, first, second),
                choose(b, first, also_shared, shared),
            );
            b.branch(both, onward.clone(), shared);
            return true;
        }
    }
    false
}

fn is_cheap(function: &Function, tables: &Tables, graph: &Graph, edge: &Edge) -> bool {
    let data = &function.blocks[edge.block];
    let is_slow = |op: &Op| {
        matches!(
            op,
            Op::Native(_) | Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem)
        )
    };
    let mut work = data.insts.iter().filter(|inst| !is_counter(tables, inst));
    graph.predecessors[edge.block].len() == 1
        && data.params.is_empty()
        && work.clone().count() <= MAX_SIDE
        && work.all(|inst| inst.op.is_pure() && !is_slow(&inst.op))
}

/// Its counters go on counting only where the condition leads to that side.
fn hoist(b: &mut Builder, block: Block, condition: Value, side: usize) {
    for mut inst in std::mem::take(&mut b.function.blocks[block]).insts {
        if !inst.op.is_pure() {
            let is_taken = if side == 0 {
                condition
            } else {
                b.not(condition)
            };
            inst.args[0] = b.binary(Binary::And, inst.args[0], is_taken);
        }
        b.keep(inst);
    }
}

fn choose(b: &mut Builder, condition: Value, then: &Edge, otherwise: &Edge) -> Edge {
    let args = then
        .args
        .iter()
        .zip(&otherwise.args)
        .map(|(&then, &otherwise)| b.select(condition, then, otherwise));
    Edge {
        block: then.block,
        args: args.collect(),
    }
}
