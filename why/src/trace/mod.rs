//! What one work-item computed, as a graph of values.
//!
//! The runtime replays the work-item's group. Beside it, one statement at a time, an interpreter
//! *shadows* the work-item and adds a node for each value. So the order of work-items, waits and all
//! that others do are the runtime's own. A trace is made when a question needs it, and is never stored.

mod accesses;
mod cache;
mod group;
mod joins;
mod memory;
mod shadow;

use std::cell::OnceCell;
use std::ops::{Index, Range};
use std::rc::Rc;

use clstep_history::Moment;
use clstep_ir::{Function, Inst, Module, Op, Span, Ty, eval};
use clstep_runtime::stepping::Place;
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::cache::{Traces, spread};
pub use self::group::{address_of, local_writes};
use crate::launch::PastLaunch;

/// Nodes are numbered in order of time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);
entity_impl!(NodeId, "node");

/// One work-item of one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Item {
    pub start: Moment,
    /// Its group's place in the schedule.
    pub ordinal: u64,
    pub local: u32,
}

/// A node of any work-item's trace.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Event {
    pub item: Item,
    pub node: NodeId,
}

/// A scalar in a kernel's memory, or one channel of a pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    /// With its allocation's number as the tag.
    pub address: u64,
    pub size: u8,
}

impl Slot {
    pub fn bytes(self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size.into())
    }

    fn overlaps(self, other: Slot) -> bool {
        self.address < other.bytes().end && other.address < self.bytes().end
    }
}

#[derive(Clone, Copy)]
pub struct Node {
    pub bits: u64,
    pub ty: Ty,
    /// Which of its instruction's values it is.
    pub lane: u8,
    /// Whether it was made from memory that is out of bounds or was never written.
    pub is_tainted: bool,
    pub place: Place,
    pub kind: Kind,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Constant,
    /// The result of a work-item function.
    Id,
    /// Arithmetic, or a built-in that is nothing else.
    Operation([PackedOption<NodeId>; 3]),
    /// A value that one side of a branch has passed on, as in `?:`.
    Chosen {
        value: NodeId,
        guard: NodeId,
    },
    /// Its bits are the block that it went to. A *guard* is a branch whose sides have not yet joined.
    Branch {
        condition: NodeId,
        outer: PackedOption<NodeId>,
    },
    Load {
        slot: Slot,
        pointer: PackedOption<NodeId>,
        source: Source,
    },
    Store {
        slot: Slot,
        pointer: PackedOption<NodeId>,
        value: NodeId,
        guard: PackedOption<NodeId>,
    },
    Return {
        value: NodeId,
        guard: PackedOption<NodeId>,
    },
    /// The result of a work-group or sub-group function, to which the work-item brought `value`.
    Collective {
        value: NodeId,
    },
}

/// What had last written the memory that was loaded.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    Own(NodeId),
    /// Another work-item of the group, in a *round*: the time between two releases of waiting work-items.
    Other {
        local: u16,
        round: u32,
    },
    /// Nothing in this group, but perhaps something before it.
    Earlier,
    Argument,
    Unwritten,
    OutOfBounds,
}

/// A work-item whose value went into the result of a collective.
#[derive(Clone, Copy)]
pub struct Member {
    pub local: u32,
    pub round: u32,
    pub bits: u64,
}

pub struct Trace {
    pub launch: Rc<PastLaunch>,
    pub item: Item,
    /// The index of its group.
    pub group: u64,
    pub nodes: PrimaryMap<NodeId, Node>,
    pub members: FxHashMap<NodeId, Vec<Member>>,
    /// How many statements the whole group had run when this work-item ended.
    pub effort: u64,
    /// Each round in which it ran, with the number of nodes that there were afterwards.
    turns: Vec<(u32, usize)>,
    users_calls: Vec<(NodeId, Option<Span>)>,
    by_outcome: OnceCell<FxHashMap<(Place, u64), usize>>,
    by_place: OnceCell<FxHashMap<(Place, u8), Vec<NodeId>>>,
}

impl Index<NodeId> for Trace {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}

impl Trace {
    pub fn module(&self) -> &Module {
        self.launch.module()
    }

    pub fn event(&self, node: NodeId) -> Event {
        Event {
            item: self.item,
            node,
        }
    }

    pub fn global_id(&self) -> [u64; 3] {
        self.launch
            .recorded
            .range
            .global_id(self.group, self.item.local)
    }

    /// `None` for a branch or a return.
    pub fn inst(&self, id: NodeId) -> Option<&Inst> {
        let Place {
            function,
            block,
            inst,
        } = self[id].place;
        self.module().functions[function].blocks[block]
            .insts
            .get(inst as usize)
    }

    /// What a library does has the span of the user's call, or else that of the user's kernel.
    pub fn span(&self, id: NodeId) -> Span {
        if !self.is_in_library(id) {
            return self.own_span(id);
        }
        let earlier = &self.users_calls[..self.users_calls.partition_point(|it| it.0 <= id)];
        let kernel = || self.module().functions[self.launch.own_function].span;
        earlier.last().and_then(|it| it.1).unwrap_or_else(kernel)
    }

    pub fn is_in_library(&self, id: NodeId) -> bool {
        self.module().sources.is_in_library(self.own_span(id))
    }

    fn own_span(&self, id: NodeId) -> Span {
        let Place {
            function, block, ..
        } = self[id].place;
        let end = self.module().functions[function].blocks[block].end_span;
        self.inst(id).map_or(end, |inst| inst.span)
    }

    /// Each time that this work-item made the value that a node, perhaps of another trace, stands for.
    pub fn occurrences(&self, like: &Node) -> &[NodeId] {
        let index = self.by_place.get_or_init(|| {
            let mut index = FxHashMap::<_, Vec<_>>::default();
            for (id, node) in &self.nodes {
                let is_named = !matches!(
                    node.kind,
                    Kind::Constant | Kind::Id | Kind::Operation(_) | Kind::Chosen { .. }
                );
                if is_named || self.is_guard(id) {
                    index
                        .entry((node.place, node.series()))
                        .or_default()
                        .push(id);
                }
            }
            index
        });
        index
            .get(&(like.place, like.series()))
            .map_or(&[], Vec::as_slice)
    }

    /// How often this work-item went one way at a guard.
    pub fn times(&self, guard: Place, outcome: u64) -> usize {
        let counts = self.by_outcome.get_or_init(|| {
            let mut counts = FxHashMap::default();
            for (id, node) in self.nodes.iter().filter(|it| self.is_guard(it.0)) {
                *counts.entry((node.place, self.outcome(id))).or_default() += 1;
            }
            counts
        });
        counts.get(&(guard, outcome)).copied().unwrap_or(0)
    }

    fn is_guard(&self, id: NodeId) -> bool {
        match self[id].kind {
            Kind::Operation(_) => self.inst(id).is_some_and(|inst| inst.op == Op::Select),
            kind => matches!(kind, Kind::Branch { .. }),
        }
    }

    /// Its nodes up to the end of a round, or all of them, latest first.
    pub fn backwards(&self, round: Option<u32>) -> impl Iterator<Item = (NodeId, &Node)> {
        let turn = self
            .turns
            .iter()
            .rfind(|it| round.is_some_and(|round| it.0 <= round));
        let end = turn.map_or(self.nodes.len(), |it| it.1);
        (0..end as u32).rev().map(NodeId).map(|id| (id, &self[id]))
    }

    /// The last store to a slot, up to the end of a round.
    pub fn last_store(&self, wanted: Slot, round: Option<u32>) -> Option<NodeId> {
        let stores =
            |node: &Node| matches!(node.kind, Kind::Store { slot, .. } if slot.overlaps(wanted));
        Some(self.backwards(round).find(|(_, node)| stores(node))?.0)
    }

    /// The result of an operation for other operands.
    pub fn evaluate(&self, id: NodeId, args: &[u64]) -> Option<u64> {
        let function = &self.module().functions[self[id].place.function];
        evaluate(self.module(), function, self.inst(id)?, args)
    }
}

impl Node {
    /// Tells apart the nodes that one instruction makes each time that it runs.
    fn series(&self) -> u8 {
        let is_store = matches!(self.kind, Kind::Store { .. });
        self.lane << 1 | u8::from(is_store)
    }
}

/// The one result of an instruction that needs nothing but its operands.
fn evaluate(module: &Module, function: &Function, inst: &Inst, args: &[u64]) -> Option<u64> {
    let (&[result], ..=3) = (&inst.results[..], args.len()) else {
        return None;
    };
    let Op::Call(callee) = inst.op else {
        let operand = function.values[*inst.args.first().unwrap_or(&result)];
        return eval::pure(&inst.op, args, operand, function.values[result]);
    };
    let callee = Some(&module.functions[callee]).filter(|it| it.is_builtin)?;
    let index = |value: &clstep_ir::Value| value.as_u32() as usize;
    let mut values = vec![0; callee.values.len()];
    let (mut block, mut args) = (
        clstep_ir::Block::ENTRY,
        SmallVec::<[u64; 4]>::from_slice(args),
    );
    loop {
        let data = &callee.blocks[block];
        (data.params.iter().zip(&args)).for_each(|(param, &bits)| values[index(param)] = bits);
        for inst in &data.insts {
            args = inst.args.iter().map(|arg| values[index(arg)]).collect();
            values[index(inst.results.first()?)] = evaluate(module, callee, inst, &args)?;
        }
        let operand = data
            .end
            .operands()
            .first()
            .map_or(0, |it| values[index(it)]);
        let Some(edge) = data.end.taken(operand) else {
            return Some(operand);
        };
        (block, args) = (
            edge.block,
            edge.args.iter().map(|arg| values[index(arg)]).collect(),
        );
    }
}
