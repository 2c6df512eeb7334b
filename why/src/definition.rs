//! A store or a return, as an expression over its operands.

use std::rc::Rc;

use clstep_ir::{Binary, Op, Space, Ty};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::Number;
use crate::trace::{Kind, NodeId, Slot, Source, Trace};

/// How far the pointers in an address are traced to find its indices.
const MOST_NODES_IN_ADDRESS: usize = 256;

pub struct Definition {
    pub trace: Rc<Trace>,
    pub node: NodeId,
    pub number: Number,
    /// What its value is computed from: loads, results of calls and ids, in order of time.
    pub operands: Vec<NodeId>,
    /// The branches and selects within its expression that chose a part of it.
    pub choosers: Vec<NodeId>,
    /// What a built-in has looked at and passed over, as `min` does with the greater number.
    pub passed_over: Vec<NodeId>,
    root: NodeId,
    /// In order of time.
    operations: Vec<NodeId>,
    /// Each leaf, with the one among the operands that read the same thing.
    leaves: Vec<(NodeId, NodeId)>,
}

impl Definition {
    pub fn new(trace: Rc<Trace>, node: NodeId) -> Definition {
        let (Kind::Store { value: root, .. }
        | Kind::Return { value: root, .. }
        | Kind::Collective { value: root }) = trace[node].kind
        else {
            unreachable!("nothing else defines a value");
        };
        let number = match trace[node].kind {
            Kind::Collective { .. } => trace.number(root),
            _ => trace.number(node),
        };
        let (mut operations, mut found, mut choosers, mut passed_over) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut open, mut seen) = (vec![root], FxHashSet::default());
        while let Some(id) = open.pop() {
            match trace[id].kind {
                _ if !seen.insert(id) => {}
                Kind::Constant => {}
                Kind::Chosen { value, guard } => {
                    operations.push(id);
                    choosers.push(guard);
                    open.push(value);
                }
                Kind::Operation(args) => {
                    operations.push(id);
                    let mut args: SmallVec<[_; 3]> =
                        args.iter().filter_map(|it| it.expand()).collect();
                    if let Some(kept) = selected(&trace, id, &args) {
                        open.push(args.remove(kept));
                        // All that a built-in does has the span of its call.
                        let is_written_out = args.len() == 2
                            && trace.span(args[0]) != trace.span(id)
                            && !matches!(trace[args[0]].kind, Kind::Constant);
                        match is_written_out {
                            true => choosers.push(id),
                            false => passed_over.extend(args),
                        }
                    } else {
                        open.extend(args);
                    }
                }
                _ => found.push(id),
            }
        }
        operations.sort_unstable();
        found.sort_unstable();
        let mut firsts = FxHashMap::default();
        let first = |&id: &NodeId| {
            (
                id,
                read(&trace, id).map_or(id, |it| *firsts.entry(it).or_insert(id)),
            )
        };
        let leaves: Vec<_> = found.iter().map(first).collect();
        let operands = leaves
            .iter()
            .filter(|it| it.0 == it.1)
            .map(|it| it.0)
            .collect();
        Definition {
            trace,
            node,
            number,
            operands,
            choosers,
            passed_over,
            root,
            operations,
            leaves,
        }
    }

    pub fn slot(&self) -> Option<Slot> {
        match self.trace[self.node].kind {
            Kind::Store { slot, .. } => Some(slot),
            _ => None,
        }
    }

    pub fn space(&self) -> Option<Space> {
        self.trace.launch.space_of(self.slot()?)
    }

    pub fn is_atomic(&self) -> bool {
        (self.trace.inst(self.node)).is_some_and(|inst| matches!(inst.op, Op::Atomic(_)))
    }

    /// Whether it is one operand, unchanged.
    pub fn is_copy(&self) -> bool {
        self.operations.is_empty() && self.operands.len() == 1 && !self.is_atomic()
    }

    /// The operations of its expression, in order of time.
    pub fn operations(&self) -> &[NodeId] {
        &self.operations
    }

    /// Its value with other bits for some operands. Every choice within it stays as it was made.
    pub fn with(&self, changed: &[(NodeId, u64)]) -> Number {
        let trace = &*self.trace;
        let replace = |&(leaf, first): &(NodeId, NodeId)| {
            Some((leaf, changed.iter().find(|it| it.0 == first)?.1))
        };
        let mut values: FxHashMap<_, _> = self.leaves.iter().filter_map(replace).collect();
        for &id in &self.operations {
            let mut args: SmallVec<[_; 3]> = match trace[id].kind {
                Kind::Operation(args) => args.iter().filter_map(|it| it.expand()).collect(),
                Kind::Chosen { value, .. } => [value].into_iter().collect(),
                _ => continue,
            };
            if let Some(kept) = selected(trace, id, &args) {
                args = [args[kept]].into_iter().collect();
                values.extend(values.get(&args[0]).map(|&bits| (id, bits)));
            } else if args.iter().any(|arg| values.contains_key(arg)) {
                let bits = args
                    .iter()
                    .map(|arg| values.get(arg).copied().unwrap_or(trace[*arg].bits));
                let bits: SmallVec<[_; 3]> = bits.collect();
                let result = match trace[id].kind {
                    Kind::Chosen { .. } => Some(bits[0]),
                    _ => trace.evaluate(id, &bits),
                };
                values.extend(result.map(|bits| (id, bits)));
            }
        }
        (self.number).with(
            values
                .get(&self.root)
                .copied()
                .unwrap_or(trace[self.root].bits),
        )
    }

    /// How far the value moves if an operand has other bits. Leaving the finite numbers counts as
    /// losing the whole value.
    pub fn effect(&self, operand: NodeId, bits: u64) -> f64 {
        let value = self.number.with(self.trace[self.root].bits).to_f64();
        let moved = (self.with(&[(operand, bits)]).to_f64() - value).abs();
        if moved.is_finite() {
            moved
        } else {
            value.abs()
        }
    }

    /// What the address of a load, or of this store, is computed from.
    pub fn indices(&self, access: NodeId) -> Vec<NodeId> {
        match self.trace[access].kind {
            Kind::Load { pointer, .. } | Kind::Store { pointer, .. } => {
                self.trace.leaves(pointer.expand())
            }
            _ => Vec::new(),
        }
    }
}

/// Which argument an operation has picked, if it only picks one.
fn selected(trace: &Trace, id: NodeId, args: &[NodeId]) -> Option<usize> {
    let Kind::Operation(_) = trace[id].kind else {
        return None;
    };
    match trace.inst(id)?.op {
        Op::Select => Some(2 - trace[args[0]].bits as usize),
        Op::Binary(Binary::SMin | Binary::SMax | Binary::UMin | Binary::UMax) => args
            .iter()
            .position(|&arg| trace[arg].bits == trace[id].bits),
        _ => None,
    }
}

/// Equal for loads that got the same value from the same place.
fn read(trace: &Trace, id: NodeId) -> Option<(Slot, Source)> {
    match trace[id].kind {
        Kind::Load { slot, source, .. } => Some((slot, source)),
        _ => None,
    }
}

impl Trace {
    /// All the numbers that some values are computed from, each once. A pointer stands for those that
    /// it was made from.
    pub fn leaves(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        let (mut open, mut seen, mut found) =
            (Vec::from_iter(roots), FxHashSet::default(), Vec::new());
        while let Some(id) = open.pop() {
            match self[id].kind {
                _ if !seen.insert(id) => {}
                Kind::Constant => {}
                Kind::Operation(args) => open.extend(args.iter().filter_map(|it| it.expand())),
                Kind::Chosen { value, guard } => open.extend([value, guard]),
                Kind::Branch { condition, .. } => open.push(condition),
                _ if self[id].ty != Ty::Ptr => found.push(id),
                _ if seen.len() > MOST_NODES_IN_ADDRESS => {}
                Kind::Load {
                    source: Source::Own(value),
                    ..
                }
                | Kind::Store { value, .. }
                | Kind::Return { value, .. } => open.push(value),
                _ => {}
            }
        }
        found.sort_unstable();
        let mut reads = FxHashSet::default();
        found.retain(|&id| read(self, id).is_none_or(|it| reads.insert(it)));
        found
    }

    /// A leaf, and then each store and load by which this work-item has only passed its value on.
    pub fn copies(&self, leaf: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(leaf), |&id| match self[id].kind {
            Kind::Load {
                source: Source::Own(store),
                ..
            } => Some(store),
            Kind::Store { value, .. } | Kind::Return { value, .. } => Some(value).filter(|&it| {
                self[it].bits == self[id].bits
                    && matches!(
                        self[it].kind,
                        Kind::Load { .. } | Kind::Return { .. } | Kind::Id
                    )
            }),
            _ => None,
        })
    }
}
