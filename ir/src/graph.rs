//! A function's control flow: order, predecessors and dominators.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::{Block, Function};

#[derive(Debug)]
pub struct Graph {
    /// The blocks that can be reached, in reverse postorder.
    pub order: Vec<Block>,
    /// One entry for each edge from a reachable block.
    pub predecessors: SecondaryMap<Block, SmallVec<[Block; 2]>>,
    rank: SecondaryMap<Block, u32>,
    /// By rank.
    dominator: Vec<u32>,
    /// By rank: the block's range in a preorder walk of the dominator tree.
    subtree: Vec<(u32, u32)>,
}

const UNREACHED: u32 = u32::MAX;

impl Graph {
    pub fn new(function: &Function) -> Graph {
        let order = reverse_postorder(function);
        let mut rank = SecondaryMap::with_default(UNREACHED);
        let mut predecessors = SecondaryMap::<Block, SmallVec<_>>::new();
        for (index, &block) in order.iter().enumerate() {
            rank[block] = index as u32;
            for edge in function.blocks[block].end.edges() {
                predecessors[edge.block].push(block);
            }
        }
        let mut graph = Graph {
            order,
            predecessors,
            rank,
            dominator: vec![],
            subtree: vec![],
        };
        graph.find_dominators();
        graph.number_subtrees();
        graph
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank[block] != UNREACHED
    }

    /// A reachable block's place in `order`.
    pub fn rank(&self, block: Block) -> usize {
        self.rank[block] as usize
    }

    /// The nearest other block that dominates this one; for the entry, itself.
    pub fn dominator(&self, block: Block) -> Block {
        self.order[self.dominator[self.rank(block)] as usize]
    }

    /// Whether every path to `block` passes `ancestor`. A block dominates itself.
    pub fn dominates(&self, ancestor: Block, block: Block) -> bool {
        let (start, end) = self.subtree[self.rank(ancestor)];
        (start..end).contains(&self.subtree[self.rank(block)].0)
    }

    /// The iteration of Cooper, Harvey and Kennedy.
    fn find_dominators(&mut self) {
        let mut dominator = vec![UNREACHED; self.order.len()];
        dominator[0] = 0;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (rank, &block) in self.order.iter().enumerate().skip(1) {
                let ranks = self.predecessors[block].iter().map(|&from| self.rank[from]);
                let known = ranks.filter(|&from| dominator[from as usize] != UNREACHED);
                // Intersect the latest predecessors first. Otherwise the join of a long `else if`
                // chain would climb the tree once for each arm.
                let mut known: SmallVec<[u32; 4]> = known.collect();
                known.sort_unstable();
                let common = known.into_iter().rev().reduce(|mut a, mut b| {
                    while a != b {
                        let later = if a > b { &mut a } else { &mut b };
                        *later = dominator[*later as usize];
                    }
                    a
                });
                let common = common.expect("a predecessor comes earlier in the order");
                changed |= std::mem::replace(&mut dominator[rank], common) != common;
            }
        }
        self.dominator = dominator;
    }

    fn number_subtrees(&mut self) {
        let count = self.order.len();
        let mut sizes = vec![1; count];
        for rank in (1..count).rev() {
            sizes[self.dominator[rank] as usize] += sizes[rank];
        }
        let mut next_child = vec![1; count];
        self.subtree = vec![(0, count as u32); count];
        for rank in 1..count {
            let parent = self.dominator[rank] as usize;
            let start = next_child[parent];
            next_child[parent] += sizes[rank];
            next_child[rank] = start + 1;
            self.subtree[rank] = (start, start + sizes[rank]);
        }
    }
}

fn reverse_postorder(function: &Function) -> Vec<Block> {
    // Visiting the last edge first puts a branch's first target right after it.
    let successors = |block: Block| function.blocks[block].end.edges().rev();
    let mut seen = SecondaryMap::<Block, bool>::new();
    let mut order = Vec::new();
    let mut stack = vec![(Block::ENTRY, successors(Block::ENTRY))];
    seen[Block::ENTRY] = true;
    while let Some((block, edges)) = stack.last_mut() {
        match edges.next() {
            Some(edge) if std::mem::replace(&mut seen[edge.block], true) => {}
            Some(edge) => stack.push((edge.block, successors(edge.block))),
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
