//! Copies the instructions that a formula depends on, since later passes rewrite the function.

use clstep_ir::{Binary, Block, Compare, Function, Graph, Inst, Op, Terminator, Unary, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::formula::{Bound, SlicedAccess, Step};

/// A proof must cost little beside a small launch.
const MAX_STEPS: usize = 256;
const MAX_CONDITIONS: usize = 32;

/// A load or a store: its block, its offset and its size.
pub(super) type Access = (Block, Value, u32);

pub(super) struct Slicer<'a> {
    function: &'a Function,
    graph: &'a Graph,
    definitions: &'a SecondaryMap<Value, Option<&'a Inst>>,
    known: FxHashMap<Value, usize>,
    pub steps: Vec<Step>,
    room: usize,
}

impl<'a> Slicer<'a> {
    pub fn new(
        function: &'a Function,
        graph: &'a Graph,
        definitions: &'a SecondaryMap<Value, Option<&'a Inst>>,
    ) -> Slicer<'a> {
        Slicer {
            function,
            graph,
            definitions,
            known: FxHashMap::default(),
            steps: Vec::new(),
            room: MAX_STEPS,
        }
    }

    pub fn slice(&mut self, (block, offset, size): Access) -> Option<SlicedAccess> {
        Some(SlicedAccess {
            offset: self.step(offset)?,
            size,
            bounds: self.bounds(block),
        })
    }

    fn step(&mut self, value: Value) -> Option<usize> {
        if let Some(&known) = self.known.get(&value) {
            return Some(known);
        }
        let inst = self.definitions[value].filter(|inst| inst.op.is_pure())?;
        self.room = self.room.checked_sub(1)?;
        let args = inst
            .args
            .iter()
            .map(|&arg| self.step(arg))
            .collect::<Option<_>>()?;
        self.steps.push(Step {
            op: inst.op.clone(),
            args,
            ty: self.function.values[value],
        });
        self.known.insert(value, self.steps.len() - 1);
        Some(self.steps.len() - 1)
    }

    /// The comparisons that hold on every path to a block.
    fn bounds(&mut self, block: Block) -> Vec<Bound> {
        let graph = self.graph;
        let dominators = std::iter::successors(Some(block), |&at| {
            (at != Block::ENTRY).then(|| graph.dominator(at))
        });
        let entered_on = |at: Block| match (
            &graph.predecessors[at][..],
            &self.function.blocks[graph.dominator(at)].end,
        ) {
            (
                [_],
                Terminator::Branch {
                    condition,
                    then,
                    otherwise,
                },
            ) if then.block != otherwise.block => Some((*condition, then.block == at)),
            _ => None,
        };
        let mut conditions: Vec<_> = dominators.filter_map(entered_on).collect();
        let mut bounds = Vec::new();
        for _ in 0..MAX_CONDITIONS {
            let Some((condition, holds)) = conditions.pop() else {
                break;
            };
            let Some(Inst { op, args, .. }) = self.definitions[condition] else {
                continue;
            };
            match (op, holds) {
                (Op::Unary(Unary::Not), _) => conditions.push((args[0], !holds)),
                (Op::Binary(Binary::And), true) | (Op::Binary(Binary::Or), false) => {
                    conditions.extend(args.iter().map(|&arg| (arg, holds)));
                }
                (
                    Op::Compare(op @ (Compare::SLt | Compare::ULt | Compare::SLe | Compare::ULe)),
                    _,
                ) => {
                    let is_strict = matches!(op, Compare::SLt | Compare::ULt) == holds;
                    let [low, high] = if holds {
                        [args[0], args[1]]
                    } else {
                        [args[1], args[0]]
                    };
                    let steps = self.step(low).zip(self.step(high));
                    bounds.extend(steps.map(|(low, high)| Bound {
                        low,
                        high,
                        is_strict,
                    }));
                }
                _ => {}
            }
        }
        bounds
    }
}
