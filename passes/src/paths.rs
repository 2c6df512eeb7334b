//! Whether control can pass from one place of the source to another.

use clstep_ir::{Block, FuncId, Function, Module, Span};
use rustc_hash::FxHashSet;

/// Whether a work-item can come to the first place, then to the second, and then to the third.
/// Each is a call stack, innermost first. An empty one is nowhere.
pub fn lies_between(module: &Module, stacks: [&[(FuncId, Span)]; 3]) -> bool {
    let [
        (Some(&(id, first)), a),
        (Some(&(_, middle)), b),
        (Some(&(_, last)), c),
    ] = stacks.map(|stack| (stack.last(), &stack[..stack.len().saturating_sub(1)]))
    else {
        return false;
    };
    let leads = |from, to| leads_to(&module.functions[id], from, to);
    match (first == middle, middle == last) {
        // One call holds all three, or else one macro does.
        (true, true) => b.is_empty() || leads(first, first) || lies_between(module, [a, b, c]),
        (is_first, is_last) => {
            (is_first || leads(first, middle)) && (is_last || leads(middle, last))
        }
    }
}

/// Whether an access, a wait or a call at `to` can run after one at `from`.
fn leads_to(function: &Function, from: Span, to: Span) -> bool {
    let positions = |block: Block, span| {
        let insts = function.blocks[block].insts.iter().enumerate();
        insts.filter_map(move |(at, inst)| (inst.span == span && !inst.op.is_pure()).then_some(at))
    };
    let successors = |block: Block| function.blocks[block].end.edges().map(|edge| edge.block);
    let mut open = Vec::new();
    for block in function.blocks.keys() {
        if let Some(start) = positions(block, from).next() {
            if positions(block, to).any(|at| at > start) {
                return true;
            }
            open.extend(successors(block));
        }
    }
    let mut seen = FxHashSet::default();
    while let Some(block) = open.pop() {
        if seen.insert(block) {
            if positions(block, to).next().is_some() {
                return true;
            }
            open.extend(successors(block));
        }
    }
    false
}
