//! A function's blocks, and the order in which the IR wants them.
//!
//! In that order a loop's blocks lie together, and a block in which paths meet follows all of
//! them, so that the work-items of a sub-group come together again there. A shader says where that
//! is. Unoptimised kernels have the order of their source, and for others the loops are found.

use std::ops::Range;

use clstep_ir::{self as ir, Block, Edge, Graph, Span, Terminator, Ty};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use crate::error::{malformed, unsupported};
use crate::limits::MAX_LOOP_DEPTH;
use crate::names::Op;
use crate::{Binary, Function, Id, Inst, Result};

pub(super) struct SourceBlock {
    pub label: Id,
    /// The indices of its instructions, from the label to the terminator.
    pub range: Range<usize>,
    successors: Vec<usize>,
    /// The merge block and the continue target, if it heads a construct.
    later: Vec<usize>,
}

fn is_terminator(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Branch
            | BranchConditional
            | Switch
            | Return
            | ReturnValue
            | Unreachable
            | Kill
            | TerminateInvocation
    )
}

/// The labels that a terminator may go to.
pub(super) fn targets(binary: &Binary, end: Inst) -> Vec<Id> {
    match end.op {
        Op::Branch => binary.ids(end).collect(),
        Op::BranchConditional | Op::Switch => binary.ids(end).skip(1).collect(),
        _ => Vec::new(),
    }
}

/// The blocks that can be reached, each after those that dominate it.
pub(super) fn ordered(
    binary: &Binary,
    function: &Function,
    is_optimized: bool,
) -> Result<Vec<SourceBlock>> {
    let mut blocks = split(binary, function)?;
    let graph = Graph::new(&skeleton(&blocks));
    let exits = loop_exits(&blocks, &graph)?;
    let is_structured = blocks.iter().any(|block| !block.later.is_empty());
    let reached = (0..blocks.len()).filter(|&at| graph.is_reachable(Block::new(at)));
    let mut order: Vec<usize> = reached.collect();
    if is_structured || is_optimized || !has_dominators_first(&order, &graph) {
        if !is_structured {
            (blocks.iter_mut().zip(exits)).for_each(|(block, exits)| block.later = exits);
        }
        order = reverse_postorder(&blocks);
        order.retain(|&at| graph.is_reachable(Block::new(at)));
    }
    if !has_dominators_first(&order, &graph) {
        order = graph.order.iter().map(|block| block.index()).collect();
    }
    let mut blocks: Vec<_> = blocks.into_iter().map(Some).collect();
    Ok(order
        .into_iter()
        .filter_map(|at| blocks[at].take())
        .collect())
}

fn split(binary: &Binary, function: &Function) -> Result<Vec<SourceBlock>> {
    let labels = binary.body(function).filter(|inst| inst.op == Op::Label);
    let indices: FxHashMap<Id, usize> = labels.map(|it| it.result).zip(0..).collect();
    let resolve = |labels: &[Id]| -> Result<Vec<usize>> {
        let index = |label| match indices.get(label) {
            Some(&index) if index != 0 => Ok(index),
            _ => malformed!("function %{} cannot branch to %{label}", function.id),
        };
        labels.iter().map(index).collect()
    };
    let (mut blocks, mut open) = (Vec::new(), None::<SourceBlock>);
    for inst in binary.body(function) {
        match (inst.op, &mut open) {
            (Op::Label | Op::FunctionEnd, Some(block)) => {
                malformed!("block %{} has no terminator", block.label)
            }
            (Op::Label, None) => {
                open = Some(SourceBlock {
                    label: inst.result,
                    range: inst.index..inst.index,
                    successors: Vec::new(),
                    later: Vec::new(),
                });
            }
            (Op::SelectionMerge, Some(block)) => block.later = resolve(&inst.words::<1>()?)?,
            (Op::LoopMerge, Some(block)) => block.later = resolve(&inst.words::<2>()?)?,
            (op, Some(block)) if is_terminator(op) => {
                block.range.end = inst.index + 1;
                block.successors = resolve(&targets(binary, inst))?;
                blocks.extend(open.take());
            }
            (Op::Function | Op::FunctionParameter | Op::FunctionEnd, _) | (_, Some(_)) => {}
            _ if binary.is_descriptive(inst) => {}
            _ => malformed!(
                "{} stands outside any block of function %{}",
                inst.name(),
                function.id
            ),
        }
    }
    if blocks.is_empty() {
        malformed!("function %{} has no code", function.id);
    }
    Ok(blocks)
}

/// A function with the same edges, for the IR's analysis.
fn skeleton(blocks: &[SourceBlock]) -> ir::Function {
    let mut function = ir::Function::new("", Span::default(), &[Ty::I64], &[]);
    let value = function.params()[0];
    for (at, block) in blocks.iter().enumerate() {
        if at > 0 {
            function.add_block(&[]);
        }
        let mut edges = block
            .successors
            .iter()
            .map(|&to| Edge::from(Block::new(to)));
        if let Some(default) = edges.next_back() {
            function.blocks[Block::new(at)].end = Terminator::Switch {
                value,
                cases: (0..).zip(edges).collect(),
                default,
            };
        }
    }
    function
}

fn has_dominators_first(order: &[usize], graph: &Graph) -> bool {
    let ranks: FxHashMap<usize, usize> = order.iter().copied().zip(0..).collect();
    (order.iter()).all(|&at| ranks[&graph.dominator(Block::new(at)).index()] <= ranks[&at])
}

/// For the head of each loop, the blocks that it can be left for, from the last to the first.
fn loop_exits(blocks: &[SourceBlock], graph: &Graph) -> Result<Vec<Vec<usize>>> {
    let mut exits = vec![Vec::new(); blocks.len()];
    // For each block, how many loops hold it, and the head of the one that was found last.
    let mut loops = vec![(0, None); blocks.len()];
    for &head in &graph.order {
        let latches = graph.predecessors[head].iter().copied();
        let mut pending: Vec<Block> = latches.filter(|&it| graph.dominates(head, it)).collect();
        let mut body = Vec::new();
        while let Some(block) = pending.pop() {
            let (depth, latest) = &mut loops[block.index()];
            if latest.replace(head) == Some(head) {
                continue;
            }
            *depth += 1;
            if *depth > MAX_LOOP_DEPTH {
                unsupported!("loops that nest more than {MAX_LOOP_DEPTH} deep");
            }
            body.push(block.index());
            if block != head {
                pending.extend(&graph.predecessors[block]);
            }
        }
        let targets = body.iter().flat_map(|&at| &blocks[at].successors);
        let found = &mut exits[head.index()];
        found.extend(targets.filter(|&&to| loops[to].1 != Some(head)));
        found.sort_unstable_by(|a: &usize, b| b.cmp(a));
    }
    Ok(exits)
}

/// What is visited first comes last, so each block starts with those that it wants later.
fn reverse_postorder(blocks: &[SourceBlock]) -> Vec<usize> {
    let next = |at: usize| {
        let mut successors = blocks[at].successors.clone();
        successors.sort_unstable_by(|a, b| b.cmp(a));
        blocks[at].later.iter().copied().chain(successors)
    };
    let (mut seen, mut order) = (vec![false; blocks.len()], Vec::new());
    let mut stack = vec![(0, next(0))];
    while let Some((at, pending)) = stack.last_mut() {
        match pending.find(|&to| !std::mem::replace(&mut seen[to], true)) {
            Some(to) => stack.push((to, next(to))),
            None => {
                order.push(*at);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
