//! How each value differs between the lanes that compute it.

use clstep_ir::machine::Machine;
use clstep_ir::{
    Binary, Block, Cast, Compare, Function, Inst, Op, Pattern, Query, Ty, Value, eval,
};
use cranelift_entity::SecondaryMap;

use super::privates::Privates;
use super::{Batching, Flow};
use crate::simplify::Fact;
use crate::{Event, GroupShape, Tables};

/// Larger strides and scales are no use, and could overflow.
const MAX_FACTOR: i64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
    Uniform,
    /// An integer that grows by this much, never zero, from each lane to the next.
    Affine(i64),
    /// An `I64` that is a uniform base plus `scale` times an extended `I32` index. That keeps an
    /// address in narrow lanes. The index is affine if it has a stride.
    Scaled {
        stride: Option<i64>,
        is_signed: bool,
        scale: i64,
    },
    Varying,
}

type Facts = SecondaryMap<Value, Option<Fact>>;

pub(super) fn is_small(facts: &Facts, value: Value) -> bool {
    facts[value].is_some_and(|fact| fact.max < i32::MAX as u64)
}

pub(super) struct Analysis<'a> {
    pub function: &'a Function,
    pub tables: &'a Tables,
    pub facts: &'a Facts,
    pub privates: &'a Privates,
    pub group: GroupShape,
    pub batching: Batching,
    pub lanes: u32,
}

impl Analysis<'_> {
    /// Starts from uniform values and plain branches, and worsens both to a fixed point.
    pub fn run(&self, order: Vec<Block>) -> (SecondaryMap<Value, Option<Spread>>, Flow) {
        let function = self.function;
        let mut spreads = SecondaryMap::<Value, Option<Spread>>::new();
        let mut is_aligned = SecondaryMap::<Value, bool>::new();
        let mut flow = Flow::new(order);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for index in 0..flow.order.len() {
                let block = flow.order[index];
                let data = &function.blocks[block];
                if flow.is_join(block) {
                    data.params
                        .iter()
                        .for_each(|&param| spreads[param] = Some(Spread::Varying));
                }
                for inst in data.insts.iter().filter(|inst| !inst.results.is_empty()) {
                    let known = |value| spreads[value].unwrap_or(Spread::Uniform);
                    let aligned = self.of_aligned(inst, &known, &is_aligned);
                    let spread = (aligned.or_else(|| self.of_lanes(inst, &known)))
                        .unwrap_or_else(|| derive(function, inst, self.facts, &known));
                    is_aligned[inst.results[0]] = aligned == Some(Spread::Affine(1));
                    inst.results
                        .iter()
                        .for_each(|&result| spreads[result] = Some(spread));
                }
                let splits = data
                    .end
                    .operands()
                    .iter()
                    .any(|&value| spreads[value] != Some(Spread::Uniform));
                changed |= flow.advance(function, block, splits);
                if self.waits_for_all(block) {
                    flow.pass_by(block);
                }
                for edge in data.end.edges() {
                    for (&param, &arg) in function.blocks[edge.block].params.iter().zip(&edge.args)
                    {
                        let (old, passed) = (spreads[param], spreads[arg]);
                        spreads[param] = if old.is_none() || old == passed {
                            passed
                        } else {
                            Some(Spread::Varying)
                        };
                        changed |= old.is_some() && spreads[param] != old;
                    }
                }
            }
        }
        (spreads, flow)
    }

    /// Whether a block has a wait that cannot end until parked lanes have gone on.
    pub fn waits_for_all(&self, block: Block) -> bool {
        let mut insts = self.function.blocks[block].insts.iter();
        insts.any(|inst| match inst.op {
            Op::Machine(Machine::Wait(event)) => !self.tables.events[event].is_of_active(),
            _ => false,
        })
    }

    /// For an operation that can tell lanes apart whatever its operands are.
    fn of_lanes(&self, inst: &Inst, spread: &dyn Fn(Value) -> Spread) -> Option<Spread> {
        let is_uniform = |index: usize| spread(inst.args[index]) == Spread::Uniform;
        let uniform_if = |holds| {
            Some(if holds {
                Spread::Uniform
            } else {
                Spread::Varying
            })
        };
        let may_be_private = |index: usize| self.privates.may_be_private[inst.args[index]];
        match inst.op {
            Op::WorkItem(query) if self.counts_lanes(query, inst) => Some(Spread::Affine(1)),
            Op::Machine(Machine::Hook(event)) => uniform_if(
                matches!(self.tables.events[event], Event::QueryImage(_)) && is_uniform(1),
            ),
            Op::Machine(Machine::Wait(event)) => uniform_if(match self.tables.events[event] {
                Event::Collective { pattern, .. } => match pattern {
                    Pattern::Reduce => true,
                    Pattern::Broadcast | Pattern::Shuffle | Pattern::Ballot => is_uniform(2),
                    _ => false,
                },
                _ => false,
            }),
            Op::Machine(Machine::Update(..)) => Some(Spread::Varying),
            Op::Machine(Machine::Read(_)) if may_be_private(1) => Some(Spread::Varying),
            // Each work-item's private variables have addresses of their own.
            Op::Machine(Machine::Pack) if may_be_private(0) => Some(Spread::Varying),
            Op::Machine(Machine::OffsetOf) if self.privates.are_addressed => Some(Spread::Varying),
            _ => None,
        }
    }

    fn counts_lanes(&self, query: Query, inst: &Inst) -> bool {
        let dimension = self.facts[inst.args[0]].and_then(Fact::constant);
        match query {
            Query::GlobalId | Query::LocalId => dimension == Some(0),
            _ => query == Query::LocalLinearId,
        }
    }

    /// An *aligned* value counts the lanes, from a multiple of their number. So `id / 32` is uniform,
    /// and `id % 32` is aligned again. `Affine(1)` stands for an aligned result.
    fn of_aligned(
        &self,
        inst: &Inst,
        spread: &dyn Fn(Value) -> Spread,
        is_aligned: &SecondaryMap<Value, bool>,
    ) -> Option<Spread> {
        const ALIGNED: Spread = Spread::Affine(1);
        let (group, lanes) = (self.group, u64::from(self.lanes));
        let is_multiple = |value: Value| {
            spread(value) == Spread::Uniform
                && self.facts[value].is_some_and(|fact| fact.low_zeros >= lanes.ilog2())
        };
        let (a, b) = match (&inst.op, &inst.args[..]) {
            (&Op::WorkItem(query), _) if self.counts_lanes(query, inst) => {
                let are_rows_whole = group.size[0].is_multiple_of(self.lanes);
                let holds = match query {
                    Query::LocalId => true,
                    Query::GlobalId => are_rows_whole && group.is_aligned,
                    _ => {
                        self.batching != Batching::Rows
                            || group.size[0] == group.items()
                            || are_rows_whole && group.is_uniform
                    }
                };
                return holds.then_some(ALIGNED);
            }
            (Op::Cast(Cast::Truncate | Cast::ZeroExtend | Cast::SignExtend), &[a]) => {
                let is_long = self.function.values[inst.results[0]].size() >= 4;
                return (is_aligned[a] && is_long).then_some(ALIGNED);
            }
            (Op::Binary(Binary::Add | Binary::Or | Binary::Xor), &[a, b]) if is_aligned[b] => {
                (b, a)
            }
            (Op::Compare(Compare::SLe | Compare::ULe), &[a, b]) => {
                return (is_multiple(a) && is_aligned[b]).then_some(Spread::Uniform);
            }
            (Op::Binary(_) | Op::Compare(_), &[a, b]) => (a, b),
            _ => return None,
        };
        if !is_aligned[a] || spread(b) != Spread::Uniform {
            return None;
        }
        let constant = self.facts[b].and_then(Fact::constant);
        match inst.op {
            Op::Binary(Binary::UShr | Binary::SShr) => {
                let count = constant? % u64::from(self.function.values[a].bits());
                (count >= lanes.ilog2().into()).then_some(Spread::Uniform)
            }
            Op::Binary(Binary::And) if constant.is_some_and(|it| !it % lanes == 0) => Some(ALIGNED),
            _ if !is_multiple(b) => None,
            Op::Binary(Binary::Add | Binary::Sub | Binary::Or | Binary::Xor) => Some(ALIGNED),
            Op::Binary(Binary::URem) if constant? != 0 => Some(ALIGNED),
            Op::Binary(Binary::And | Binary::UDiv) | Op::Compare(Compare::SLt | Compare::ULt) => {
                Some(Spread::Uniform)
            }
            _ => None,
        }
    }
}

fn derive(
    function: &Function,
    inst: &Inst,
    facts: &Facts,
    spread: &dyn Fn(Value) -> Spread,
) -> Spread {
    let constant = |index: usize| facts[inst.args[index]]?.constant();
    if inst.args.iter().all(|&arg| spread(arg) == Spread::Uniform) {
        return Spread::Uniform;
    }
    let (ty, first) = (function.values[inst.results[0]], spread(inst.args[0]));
    let affine = |stride: i64| match eval::signed(ty, stride as u64) {
        0 => Spread::Uniform,
        stride if stride.unsigned_abs() <= MAX_FACTOR as u64 => Spread::Affine(stride),
        _ => Spread::Varying,
    };
    let times = |factor: i64| match first {
        Spread::Affine(stride) => affine(stride.wrapping_mul(factor)),
        Spread::Scaled {
            stride,
            is_signed,
            scale,
        } if (1..=MAX_FACTOR / scale).contains(&factor) => Spread::Scaled {
            stride,
            is_signed,
            scale: scale * factor,
        },
        _ => Spread::Varying,
    };
    let stride = |spread| match spread {
        Spread::Uniform => Some(0),
        Spread::Affine(stride) => Some(stride),
        _ => None,
    };
    match inst.op {
        Op::Binary(op @ (Binary::Add | Binary::Sub)) => match (first, spread(inst.args[1])) {
            (a, b) if let (Some(a), Some(b)) = (stride(a), stride(b)) => {
                affine(if op == Binary::Add { a + b } else { a - b })
            }
            (scaled @ Spread::Scaled { .. }, Spread::Uniform) => scaled,
            (Spread::Uniform, scaled @ Spread::Scaled { .. }) if op == Binary::Add => scaled,
            _ => Spread::Varying,
        },
        Op::Binary(Binary::Mul)
            if spread(inst.args[1]) == Spread::Uniform
                && let Some(factor) = constant(1) =>
        {
            times(factor as i64)
        }
        Op::Binary(Binary::Shl)
            if spread(inst.args[1]) == Spread::Uniform
                && let Some(count) = constant(1) =>
        {
            times(1 << (count % u64::from(ty.bits())))
        }
        Op::Cast(Cast::Truncate) if ty == Ty::I32 => stride(first).map_or(Spread::Varying, affine),
        Op::Cast(op @ (Cast::SignExtend | Cast::ZeroExtend))
            if ty == Ty::I64 && function.values[inst.args[0]] != Ty::Bool =>
        {
            match first {
                Spread::Affine(_) if is_small(facts, inst.args[0]) => first,
                _ => Spread::Scaled {
                    stride: stride(first),
                    is_signed: op == Cast::SignExtend,
                    scale: 1,
                },
            }
        }
        _ => Spread::Varying,
    }
}
