//! The order in which blocks run when lanes go different ways.
//!
//! Lanes that cannot go on yet are parked at their next block. The first block in the order that
//! may hold parked lanes runs next, behind a gate that skips it if it holds none. So lanes meet
//! again as early as they can, and a branch that all lanes take alike stays a plain branch. This
//! follows the partial linearisation of Moll and Hack.

use std::collections::BTreeSet;

use clstep_ir::{Block, Function};
use cranelift_entity::SecondaryMap;

/// Blocks, by their places in the order.
type Ranks = BTreeSet<u32>;

#[derive(Debug)]
pub struct Flow {
    /// Compact, and with each loop's latch last in it.
    pub order: Vec<Block>,
    rank: SecondaryMap<Block, u32>,
    /// Where other lanes may be parked while a block runs.
    elsewhere: SecondaryMap<Block, Ranks>,
    /// For a block with a gate, where else lanes may be parked when the gate is reached.
    beyond_gate: SecondaryMap<Block, Option<Ranks>>,
    /// Whether lanes may be parked at a block on several occasions before it runs.
    is_join: SecondaryMap<Block, bool>,
}

/// How all active lanes take one edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Jump,
    /// They are parked, and this block's gate is next.
    Park(Block),
}

impl Flow {
    pub(super) fn new(order: Vec<Block>) -> Flow {
        let mut rank = SecondaryMap::new();
        order
            .iter()
            .enumerate()
            .for_each(|(index, &block)| rank[block] = index as u32);
        Flow {
            order,
            rank,
            elsewhere: SecondaryMap::new(),
            beyond_gate: SecondaryMap::new(),
            is_join: SecondaryMap::new(),
        }
    }

    /// Whether a block may run without some of the batch's lanes.
    pub fn is_partial(&self, block: Block) -> bool {
        !self.elsewhere[block].is_empty()
    }

    /// Where other lanes may be parked while a block runs, in order.
    pub fn elsewhere(&self, block: Block) -> impl Iterator<Item = Block> {
        let ranks = self.elsewhere[block].iter();
        ranks.map(|&rank| self.order[rank as usize])
    }

    pub fn rank(&self, block: Block) -> u32 {
        self.rank[block]
    }

    pub fn is_join(&self, block: Block) -> bool {
        self.is_join[block]
    }

    pub fn has_gate(&self, block: Block) -> bool {
        self.beyond_gate[block].is_some()
    }

    /// The gate that follows when this one finds no lanes; `None` if it always finds some.
    pub fn after_gate(&self, block: Block) -> Option<Block> {
        self.beyond_gate[block]
            .as_ref()?
            .first()
            .map(|&rank| self.order[rank as usize])
    }

    /// Whether lanes may be parked at `target` already while `from` runs.
    pub fn may_hold(&self, from: Block, target: Block) -> bool {
        self.elsewhere[from].contains(&self.rank[target])
    }

    pub fn step(&self, from: Block, to: Block) -> Step {
        match self.elsewhere[from].first() {
            Some(&first) if first <= self.rank[to] => Step::Park(self.order[first as usize]),
            _ => Step::Jump,
        }
    }

    /// The gate that is next once lanes are parked at each of a block's targets.
    pub fn after_split(&self, function: &Function, from: Block) -> Block {
        let targets = function.blocks[from]
            .end
            .edges()
            .map(|edge| self.rank[edge.block]);
        let first = targets.chain(self.elsewhere[from].first().copied()).min();
        self.order[first.expect("a split has targets") as usize]
    }

    /// Passes on what is known at a block. Says whether that taught an earlier block anything.
    pub(super) fn advance(&mut self, function: &Function, block: Block, splits: bool) -> bool {
        if let Some(beyond) = self.beyond_gate[block].clone() {
            self.elsewhere[block].extend(&beyond);
            self.reach_gate(beyond);
        }
        let (elsewhere, mut changed) = (self.elsewhere[block].clone(), false);
        let mut parked = elsewhere.clone();
        for edge in function.blocks[block].end.edges() {
            let target = edge.block;
            if !splits && self.step(block, target) == Step::Jump {
                let known = self.elsewhere[target].len();
                self.elsewhere[target].extend(&elsewhere);
                changed |=
                    self.rank[target] <= self.rank[block] && self.elsewhere[target].len() > known;
                continue;
            }
            if !splits {
                parked.clone_from(&elsewhere);
            }
            self.is_join[target] |= !parked.insert(self.rank[target]);
            if !splits {
                self.reach_gate(parked.clone());
            }
        }
        if splits {
            self.reach_gate(parked);
        }
        changed
    }

    /// Lets the parked lanes go on without those that are in a block.
    pub(super) fn pass_by(&mut self, block: Block) {
        self.reach_gate(self.elsewhere[block].clone());
    }

    fn reach_gate(&mut self, mut parked: Ranks) {
        if let Some(first) = parked.pop_first() {
            self.beyond_gate[self.order[first as usize]]
                .get_or_insert_default()
                .extend(parked);
        }
    }
}
