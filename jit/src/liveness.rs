//! Finds the values that must outlast a suspension.

use clstep_ir::{Block, Function, Graph, Inst, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// For each instruction that `suspends`, by block and index, the values that are live across it.
pub fn across_suspensions(
    function: &Function,
    graph: &Graph,
    suspends: impl Fn(&Inst) -> bool,
    is_remade: impl Fn(Value) -> bool,
) -> FxHashMap<(Block, usize), Vec<Value>> {
    let mut across = FxHashMap::default();
    let live_out = live_out(function, graph, &is_remade);
    for &block in &graph.order {
        let data = &function.blocks[block];
        if !data.insts.iter().any(&suspends) {
            continue;
        }
        let mut live: FxHashSet<Value> = live_out[block].iter().copied().collect();
        live.extend(data.end.uses().filter(|&value| !is_remade(value)));
        for (index, inst) in data.insts.iter().enumerate().rev() {
            for result in &inst.results {
                live.remove(result);
            }
            if suspends(inst) {
                across.insert((block, index), live.iter().copied().collect());
            }
            live.extend(inst.args.iter().filter(|&&value| !is_remade(value)));
        }
    }
    across
}

/// Walks from each use up to its definition, so the cost is the total length of the live ranges.
fn live_out(
    function: &Function,
    graph: &Graph,
    is_remade: impl Fn(Value) -> bool,
) -> SecondaryMap<Block, Vec<Value>> {
    let mut homes = SecondaryMap::with_default(Block::ENTRY);
    let mut distant_uses = Vec::new();
    for &block in &graph.order {
        let data = &function.blocks[block];
        let defined = data
            .params
            .iter()
            .chain(data.insts.iter().flat_map(|inst| &inst.results));
        defined.for_each(|&value| homes[value] = block);
        let used = data
            .insts
            .iter()
            .flat_map(|inst| inst.args.iter().copied())
            .chain(data.end.uses());
        distant_uses.extend(
            used.filter(|&value| homes[value] != block && !is_remade(value))
                .map(|value| (value, block)),
        );
    }
    distant_uses.sort();
    let mut live_out = SecondaryMap::<Block, Vec<Value>>::new();
    for (value, block) in distant_uses {
        let mut pending = graph.predecessors[block].to_vec();
        while let Some(block) = pending.pop() {
            if live_out[block].last() != Some(&value) {
                live_out[block].push(value);
                if block != homes[value] {
                    pending.extend(&graph.predecessors[block]);
                }
            }
        }
    }
    live_out
}
