//! Where the sides of each branch meet again: its immediate post-dominator.

use clstep_ir::{Block, Function};
use cranelift_entity::{EntityRef, SecondaryMap};

/// `None` for a block whose paths meet only by leaving the function, or never leave it.
pub type Joins = SecondaryMap<Block, Option<Block>>;

/// Cooper, Harvey and Kennedy's algorithm for dominators, on the reversed graph.
pub fn of(function: &Function) -> Joins {
    let exit = function.blocks.len();
    let successors: Vec<Vec<usize>> = (function.blocks.values())
        .map(|block| match block.end.edges().next() {
            Some(_) => block.end.edges().map(|edge| edge.block.index()).collect(),
            None => vec![exit],
        })
        .collect();
    let mut predecessors = vec![Vec::new(); exit + 1];
    for (block, targets) in successors.iter().enumerate() {
        targets.iter().for_each(|&it| predecessors[it].push(block));
    }

    let (mut postorder, mut rank) = (Vec::new(), vec![None; exit + 1]);
    let mut open = vec![exit];
    while let Some(&block) = open.last() {
        match predecessors[block].pop() {
            Some(next) if rank[next].replace(0).is_none() => open.push(next),
            Some(_) => {}
            None => postorder.extend(open.pop()),
        }
    }
    (postorder.iter().enumerate()).for_each(|(at, &block)| rank[block] = Some(at));

    let mut joins = vec![None; exit + 1];
    joins[exit] = Some(exit);
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &block in postorder.iter().rev().skip(1) {
            let meet = |mut a: usize, mut b: usize| {
                while a != b {
                    let lower = if rank[a] < rank[b] { &mut a } else { &mut b };
                    *lower = joins[*lower].expect("only known blocks are met");
                }
                a
            };
            let known = successors[block].iter().filter(|&&it| joins[it].is_some());
            let join = known.copied().reduce(meet);
            has_changed |= std::mem::replace(&mut joins[block], join) != join;
        }
    }
    let mut result = Joins::new();
    for block in function.blocks.keys() {
        result[block] = joins[block.index()]
            .filter(|&it| it != exit)
            .map(Block::new);
    }
    result
}
