//! Which blocks each branch decides about.

use clstep_ir::{Block, Edge, Function, Graph, Span, Terminator, Value};
use cranelift_entity::{EntityRef, SecondaryMap};

/// The most blocks of all regions together.
const MAX_BLOCKS: usize = 1 << 16;

#[derive(Clone, Debug, Default)]
pub(super) struct Region {
    /// The branch's immediate post-dominator: where its sides meet again, if they do.
    pub join: Option<Block>,
    /// Those between the branch and the join.
    pub blocks: Vec<Block>,
    /// Those of them that dominate the branch. A side that goes round a loop gives their values anew.
    pub heads: Vec<Block>,
}

/// By the block of each branch. `None` if they are too large.
pub(super) fn regions(
    function: &Function,
    graph: &Graph,
) -> Option<SecondaryMap<Block, Option<Region>>> {
    let backwards = Graph::new(&reversed(function, graph));
    let (mut regions, mut room) = (SecondaryMap::new(), MAX_BLOCKS);
    let mut seen_from = SecondaryMap::<Block, Option<Block>>::new();
    let successors = |block: Block| function.blocks[block].end.edges().map(|edge| edge.block);
    for &branch in (graph.order.iter()).filter(|&&block| successors(block).count() > 1) {
        let join = Some(mirror(branch)).filter(|&block| backwards.is_reachable(block));
        let join = join.and_then(|block| backwards.dominator(block).index().checked_sub(1));
        let (join, mut blocks) = (join.map(Block::new), Vec::new());
        let mut pending: Vec<_> = successors(branch).collect();
        while let Some(block) = pending.pop() {
            if Some(block) != join && seen_from[block].replace(branch) != Some(branch) {
                room = room.checked_sub(1)?;
                blocks.push(block);
                pending.extend(successors(block));
            }
        }
        let heads = blocks
            .iter()
            .filter(|&&block| graph.dominates(block, branch));
        let heads = heads.copied().collect();
        regions[branch] = Some(Region {
            join,
            blocks,
            heads,
        });
    }
    Some(regions)
}

fn mirror(block: Block) -> Block {
    Block::new(block.index() + 1)
}

/// Only its edges mean anything. Its entry leads to the mirror of each block that returns.
fn reversed(function: &Function, graph: &Graph) -> Function {
    let towards = |blocks: &[Block]| {
        let mut edges = blocks.iter().map(|&block| Edge::from(mirror(block)));
        (edges.next()).map_or(Terminator::Open, |default| Terminator::Switch {
            value: Value::new(0),
            cases: (0..).zip(edges).collect(),
            default,
        })
    };
    let mut reversed = Function::new("", Span::default(), &[], &[]);
    let mut exits = graph.order.clone();
    exits.retain(|&block| function.blocks[block].end.edges().next().is_none());
    reversed.blocks[Block::ENTRY].end = towards(&exits);
    for block in function.blocks.keys() {
        let mirrored = reversed.add_block(&[]);
        reversed.blocks[mirrored].end = towards(&graph.predecessors[block]);
    }
    reversed
}
