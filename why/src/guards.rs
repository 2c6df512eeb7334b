//! The branches that chose a value.

use clstep_ir::address::{self, Allocation};
use clstep_ir::{Block, Function, Op, Span, Terminator, Value, VarId};
use rustc_hash::FxHashSet;

use crate::definition::Definition;
use crate::trace::{Kind, NodeId, Trace};

/// How far back from a variable's use the branches that left it alone are sought, in nodes.
const MOST_NODES_SEARCHED: usize = 1 << 16;

/// A branch or a select, as it went on one occasion.
#[derive(Clone, Copy)]
pub struct Guard {
    pub node: NodeId,
    /// Whether it chose the value by passing over a later assignment.
    pub is_skip: bool,
}

impl Trace {
    pub fn condition(&self, guard: NodeId) -> NodeId {
        match self[guard].kind {
            Kind::Branch { condition, .. } => condition,
            Kind::Operation([condition, ..]) => condition.unwrap(),
            _ => unreachable!("it is a guard"),
        }
    }

    /// Equal for the occasions on which a guard went the same way.
    pub fn outcome(&self, guard: NodeId) -> u64 {
        match self[guard].kind {
            Kind::Branch { .. } => self[guard].bits,
            _ => self[self.condition(guard)].bits,
        }
    }

    pub fn condition_span(&self, guard: NodeId) -> Span {
        match self[guard].kind {
            Kind::Branch { .. } => self.span(guard),
            _ => self.span(self.condition(guard)),
        }
    }

    pub fn is_switch(&self, guard: NodeId) -> bool {
        let (function, block) = self.block_of(guard);
        self.inst(guard).is_none()
            && matches!(function.blocks[block].end, Terminator::Switch { .. })
    }

    /// What a macro makes has the span of its use, which shows the whole branch and not its condition.
    /// So has what a library's function does.
    pub fn is_in_macro(&self, guard: NodeId) -> bool {
        if self.is_in_library(guard) {
            return true;
        }
        let (function, _) = self.block_of(guard);
        matches!(self[guard].kind, Kind::Branch { .. }) && {
            let insts = &function.blocks[Block::from_u32(self[guard].bits as u32)].insts;
            insts.first().is_some_and(|it| {
                it.span.file == self.span(guard).file
                    && self.span(guard).to(it.span) == self.span(guard)
            })
        }
    }

    fn block_of(&self, id: NodeId) -> (&Function, Block) {
        let place = self[id].place;
        (&self.module().functions[place.function], place.block)
    }

    /// The branches that a store or a return stands under, innermost first, without the tests of loops.
    pub fn enclosing(&self, definition: NodeId) -> impl Iterator<Item = NodeId> {
        let outer = |&id: &NodeId| match self[id].kind {
            Kind::Store { guard, .. }
            | Kind::Return { guard, .. }
            | Kind::Branch { outer: guard, .. } => guard.expand(),
            _ => None,
        };
        std::iter::successors(outer(&definition), outer).filter(|&id| !self.is_loop_test(id))
    }

    /// A guard, and then the earlier parts of its condition, as with `&&`.
    pub fn whole_condition(&self, guard: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(guard), |&id| {
            let (Kind::Branch { outer, .. }, (function, block)) =
                (self[id].kind, self.block_of(id))
            else {
                return None;
            };
            let has_statement = function.blocks[block]
                .insts
                .iter()
                .any(|it| matches!(it.op, Op::Statement(_)));
            let leads_here = |it: &NodeId| {
                self[*it].place.function == self[id].place.function
                    && self[*it].bits == u64::from(block.as_u32())
            };
            outer.expand().filter(|it| leads_here(it) && !has_statement)
        })
    }

    fn is_loop_test(&self, branch: NodeId) -> bool {
        let (function, block) = self.block_of(branch);
        let loops_back = |&(at, data): &(Block, &clstep_ir::BlockData)| {
            at >= block && data.end.edges().any(|it| it.block <= block)
        };
        let innermost_head = function
            .blocks
            .iter()
            .filter(loops_back)
            .flat_map(|it| it.1.end.edges())
            .map(|it| it.block)
            .filter(|&it| it <= block)
            .max();
        let last = function.blocks.iter().rev().find(|it| {
            it.1.end
                .edges()
                .any(|edge| Some(edge.block) == innermost_head)
        });
        last.is_some_and(|(last, _)| {
            function.blocks[block]
                .end
                .edges()
                .any(|it| it.block > last || it.block <= block)
        })
    }

    /// Whether the side that a branch did not take ends in a return, like `if (i >= n) return;`.
    pub fn has_passed_a_return(&self, branch: NodeId) -> bool {
        let (function, block) = self.block_of(branch);
        let mut others = function.blocks[block]
            .end
            .edges()
            .filter(|it| u64::from(it.block.as_u32()) != self[branch].bits);
        self.inst(branch).is_none()
            && others.all(|it| matches!(function.blocks[it.block].end, Terminator::Return(_)))
    }

    /// Whether only the side that a branch did not take assigns to a variable.
    fn has_skipped(&self, branch: NodeId, variable: VarId) -> bool {
        let (function, block) = self.block_of(branch);
        let reach = |starts: Vec<Block>| {
            let (mut open, mut seen) = (starts, FxHashSet::default());
            while let Some(at) = open.pop() {
                if at > block && seen.insert(at) {
                    open.extend(function.blocks[at].end.edges().map(|it| it.block));
                }
            }
            seen
        };
        let taken = reach(vec![Block::from_u32(self[branch].bits as u32)]);
        let all = reach(
            function.blocks[block]
                .end
                .edges()
                .map(|it| it.block)
                .collect(),
        );
        let mut pointers = FxHashSet::<Value>::default();
        for inst in function.insts() {
            match inst.op {
                Op::Address(id) if id == variable => pointers.extend(&inst.results),
                Op::Field(_) | Op::Index { .. } | Op::Confine { .. }
                    if pointers.contains(&inst.args[0]) =>
                {
                    pointers.extend(&inst.results)
                }
                _ => {}
            }
        }
        let mut skipped = all
            .difference(&taken)
            .flat_map(|&it| &function.blocks[it].insts);
        skipped.any(|inst| {
            matches!(inst.op, Op::Store(_) | Op::Copy { .. }) && pointers.contains(&inst.args[0])
        })
    }
}

impl Definition {
    /// Those within its expression, those around it, and those that kept it until `used_at`.
    pub fn guards(&self, used_at: Option<NodeId>) -> Vec<Guard> {
        let trace = &*self.trace;
        let own = self
            .choosers
            .iter()
            .copied()
            .chain(trace.enclosing(self.node));
        let mut guards: Vec<_> = own
            .map(|node| Guard {
                node,
                is_skip: false,
            })
            .collect();
        let allocation = self.slot().map(|slot| address::split(slot.address).0);
        if let (Some(Allocation::Variable(variable)), Some(end)) = (allocation, used_at) {
            let since = (self.node.as_u32()..end.as_u32())
                .rev()
                .take(MOST_NODES_SEARCHED);
            let branches = since
                .map(NodeId::from_u32)
                .filter(|&id| matches!(trace[id].kind, Kind::Branch { .. }));
            let mut seen = FxHashSet::default();
            for node in branches {
                if seen.insert(trace[node].place)
                    && !trace.is_loop_test(node)
                    && trace.has_skipped(node, variable)
                {
                    guards.push(Guard {
                        node,
                        is_skip: true,
                    });
                }
            }
        }
        guards
    }
}
