//! Finds a function's loops, and puts them in a regular form.

use clstep_ir::{Block, Edge, Function, Graph, Terminator, Ty, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::edit;

/// A loop goes by its header.
pub struct Loops {
    pub graph: Graph,
    /// Outer loops come before those inside them.
    pub headers: Vec<Block>,
    /// Whether every cycle is entered through one block only.
    pub is_reducible: bool,
    innermost: SecondaryMap<Block, Option<Block>>,
    parent: SecondaryMap<Block, Option<Block>>,
}

impl Loops {
    pub fn new(function: &Function) -> Loops {
        let graph = Graph::new(function);
        let (mut innermost, mut parent) = (SecondaryMap::new(), SecondaryMap::new());
        let (mut headers, mut is_reducible) = (Vec::new(), true);
        for &header in graph.order.iter().rev() {
            let backwards = graph.predecessors[header]
                .iter()
                .filter(|&&from| graph.rank(from) >= graph.rank(header));
            let (mut pending, strays): (Vec<Block>, Vec<Block>) =
                backwards.partition(|&&from| graph.dominates(header, from));
            is_reducible &= strays.is_empty();
            if pending.is_empty() {
                continue;
            }
            headers.push(header);
            innermost[header] = Some(header);
            while let Some(block) = pending.pop() {
                let Some(mut inner) = innermost[block] else {
                    innermost[block] = Some(header);
                    pending.extend(&graph.predecessors[block]);
                    continue;
                };
                while let Some(outer) = parent[inner] {
                    inner = outer;
                }
                if inner != header {
                    parent[inner] = Some(header);
                    pending.extend(&graph.predecessors[inner]);
                }
            }
        }
        headers.reverse();
        Loops {
            graph,
            headers,
            is_reducible,
            innermost,
            parent,
        }
    }

    /// The loops that hold a block, innermost first.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(self.innermost[block], |&header| self.parent[header])
    }

    pub fn contains(&self, header: Block, block: Block) -> bool {
        self.around(block).any(|found| found == header)
    }

    /// A reverse postorder in which each loop's blocks lie together, and so do the blocks that one
    /// dominates, but for those outside its loops.
    pub fn compact_order(&self) -> Vec<Block> {
        let mut children = SecondaryMap::<Block, Vec<(bool, Block)>>::new();
        for &block in &self.graph.order[1..] {
            let dominator = self.graph.dominator(block);
            let left = self
                .around(dominator)
                .take_while(|&header| !self.contains(header, block))
                .last();
            children[left.unwrap_or(dominator)].push((left.is_some(), block));
        }
        let (mut order, mut pending) = (Vec::new(), vec![Block::ENTRY]);
        while let Some(block) = pending.pop() {
            order.push(block);
            children[block].sort_by_key(|&(is_after_loop, _)| is_after_loop);
            pending.extend(children[block].iter().rev().map(|&(_, child)| child));
        }
        order
    }
}

/// Gives a loop one last block, its latch, that does nothing but jump back.
pub fn add_latch(function: &mut Function, loops: &Loops, header: Block) {
    let latch = add_forwarder(function, header);
    for &from in loops.graph.predecessors[header]
        .iter()
        .filter(|&&from| loops.contains(header, from))
    {
        function.blocks[from]
            .end
            .edges_mut()
            .filter(|edge| edge.block == header)
            .for_each(|edge| edge.block = latch);
    }
}

/// A new block that passes its parameters on to `target`.
fn add_forwarder(function: &mut Function, target: Block) -> Block {
    let types: Vec<Ty> = function.blocks[target]
        .params
        .iter()
        .map(|&param| function.values[param])
        .collect();
    let block = function.add_block(&types);
    let args = function.blocks[block].params.clone();
    function.blocks[block].end = Terminator::Jump(Edge {
        block: target,
        args,
    });
    block
}

/// Makes each value that is used outside a loop that defines it leave through block parameters.
/// The function must be reducible.
pub fn close(function: &mut Function, loops: &Loops) {
    let homes = edit::homes(function);
    let mut closer = Closer {
        loops,
        copies: FxHashMap::default(),
        unfilled: Vec::new(),
    };
    for &block in &loops.graph.order {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        let mut end = std::mem::take(&mut function.blocks[block].end);
        let mut replace = |value| closer.at(function, block, value, homes[value]);
        insts
            .iter_mut()
            .flat_map(|inst| &mut inst.args)
            .for_each(|arg| *arg = replace(*arg));
        end.replace_uses(replace);
        (function.blocks[block].insts, function.blocks[block].end) = (insts, end);
    }
    // First in, first out, so that arguments are added in the order of their parameters.
    let mut next = 0;
    while let Some(&(block, value)) = closer.unfilled.get(next) {
        let mut predecessors = loops.graph.predecessors[block].clone();
        predecessors.dedup();
        for from in predecessors {
            let arg = closer.at(function, from, value, homes[value]);
            function.blocks[from]
                .end
                .edges_mut()
                .filter(|edge| edge.block == block)
                .for_each(|edge| edge.args.push(arg));
        }
        next += 1;
    }
}

struct Closer<'a> {
    loops: &'a Loops,
    copies: FxHashMap<(Block, Value), Value>,
    /// New parameters whose edges pass nothing for them yet.
    unfilled: Vec<(Block, Value)>,
}

impl Closer<'_> {
    /// What stands for `value` in `block`: a parameter of the first block on the way there that
    /// lies outside the value's loop.
    fn at(
        &mut self,
        function: &mut Function,
        mut block: Block,
        value: Value,
        home: Block,
    ) -> Value {
        let Some(header) = self
            .loops
            .around(home)
            .next()
            .filter(|&header| !self.loops.contains(header, block))
        else {
            return value;
        };
        // Stop too where an outer loop is left, so that each exit has its own copy.
        let is_left = |from, to| {
            self.loops
                .around(home)
                .any(|h| self.loops.contains(h, from) && !self.loops.contains(h, to))
        };
        while !is_left(self.loops.graph.dominator(block), block) {
            block = self.loops.graph.dominator(block);
        }
        debug_assert!(!self.loops.contains(header, block));
        *self.copies.entry((block, value)).or_insert_with(|| {
            let param = function.values.push(function.values[value]);
            function.blocks[block].params.push(param);
            self.unfilled.push((block, value));
            param
        })
    }
}
