//! Finds the values that must outlast a suspension.

use clstep_ir::{Block, Function, Graph, Inst, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// For each instruction that `suspends`, by block and index, the values that are live across it.
/// They include those that lanes need which are `parked` meanwhile.
pub fn across_suspensions(
    function: &Function,
    graph: &Graph,
    suspends: impl Fn(&Inst) -> bool,
    is_remade: impl Fn(Value) -> bool,
    parked: impl Fn(Block) -> Vec<Block>,
) -> FxHashMap<(Block, usize), Vec<Value>> {
    let mut across = FxHashMap::default();
    let [live_in, live_out] = live_ranges(function, graph, &is_remade);
    for &block in &graph.order {
        let data = &function.blocks[block];
        if !data.insts.iter().any(&suspends) {
            continue;
        }
        let mut live: FxHashSet<Value> = live_out[block].iter().copied().collect();
        live.extend(data.end.uses().filter(|&value| !is_remade(value)));
        let awaited: Vec<Value> = (parked(block).into_iter())
            .flat_map(|other| live_in[other].iter().copied())
            .collect();
        for (index, inst) in data.insts.iter().enumerate().rev() {
            for result in &inst.results {
                live.remove(result);
            }
            if suspends(inst) {
                let mut all: Vec<Value> = live.iter().chain(&awaited).copied().collect();
                all.sort_unstable();
                all.dedup();
                across.insert((block, index), all);
            }
            live.extend(inst.args.iter().filter(|&&value| !is_remade(value)));
        }
    }
    across
}

/// The values that are live at the start of each block, and at its end.
///
/// Walks from each use up to its definition, so the cost is the total length of the live ranges.
fn live_ranges(
    function: &Function,
    graph: &Graph,
    is_remade: impl Fn(Value) -> bool,
) -> [SecondaryMap<Block, Vec<Value>>; 2] {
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
    let [mut live_in, mut live_out] = [(); 2].map(|()| SecondaryMap::<Block, Vec<Value>>::new());
    for (value, block) in distant_uses {
        let mut pending = vec![block];
        while let Some(block) = pending.pop() {
            if block == homes[value] || live_in[block].last() == Some(&value) {
                continue;
            }
            live_in[block].push(value);
            for &before in &graph.predecessors[block] {
                if live_out[before].last() != Some(&value) {
                    live_out[before].push(value);
                    pending.push(before);
                }
            }
        }
    }
    [live_in, live_out]
}
