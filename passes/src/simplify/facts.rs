//! What is known of each integer: how large it can be, and how many of its low bits are zero.

use clstep_ir::{Binary, Block, Cast, Compare, Function, Graph, Inst, Op, Query, Ty, Value};
use cranelift_entity::SecondaryMap;

use crate::GroupShape;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fact {
    /// As unsigned numbers.
    pub min: u64,
    pub max: u64,
    pub low_zeros: u32,
}

impl Fact {
    pub fn anything(ty: Ty) -> Fact {
        Fact::up_to(ty.mask())
    }

    fn up_to(max: u64) -> Fact {
        Fact {
            min: 0,
            max,
            low_zeros: 0,
        }
    }

    fn exactly(bits: u64) -> Fact {
        Fact {
            min: bits,
            max: bits,
            low_zeros: bits.trailing_zeros(),
        }
    }

    pub fn constant(self) -> Option<u64> {
        if self.max.unbounded_shr(self.low_zeros) == 0 {
            Some(0)
        } else {
            (self.min == self.max).then_some(self.min)
        }
    }

    fn or(self, other: Fact) -> Fact {
        Fact {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            low_zeros: self.low_zeros.min(other.low_zeros),
        }
    }
}

/// Starts from the best and worsens to a fixed point. A range that grows around a loop is given up.
pub fn facts(
    function: &Function,
    graph: &Graph,
    group: Option<GroupShape>,
) -> SecondaryMap<Value, Option<Fact>> {
    let mut facts = SecondaryMap::<Value, Option<Fact>>::with_capacity(function.values.len());
    for &param in &function.blocks[Block::ENTRY].params {
        facts[param] = Some(Fact::anything(function.values[param]));
    }
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &graph.order {
            let data = &function.blocks[block];
            for inst in &data.insts {
                for &result in &inst.results {
                    let ty = function.values[result];
                    let arg = |index: usize| {
                        let value = inst.args[index];
                        (
                            facts[value].unwrap_or(Fact::anything(function.values[value])),
                            function.values[value],
                        )
                    };
                    facts[result] =
                        Some(derive(inst, ty, arg, group).unwrap_or(Fact::anything(ty)));
                }
            }
            for edge in data.end.edges() {
                let is_back_edge = graph.rank(edge.block) <= graph.rank(block);
                for (&param, &arg) in function.blocks[edge.block].params.iter().zip(&edge.args) {
                    let (old, Some(passed)) = (facts[param], facts[arg]) else {
                        continue;
                    };
                    let mut new = old.map_or(passed, |old| old.or(passed));
                    if is_back_edge && old != Some(new) {
                        new = Fact {
                            low_zeros: new.low_zeros,
                            ..Fact::anything(function.values[param])
                        };
                        changed = true;
                    }
                    facts[param] = Some(new);
                }
            }
        }
    }
    facts
}

fn derive(
    inst: &Inst,
    ty: Ty,
    arg: impl Fn(usize) -> (Fact, Ty),
    group: Option<GroupShape>,
) -> Option<Fact> {
    match inst.op {
        Op::Const(bits) => Some(Fact::exactly(bits)),
        Op::Select => Some(arg(1).0.or(arg(2).0)),
        Op::Binary(op) if !ty.is_float() => Some(binary(op, ty, arg(0).0, arg(1).0)),
        Op::Compare(op) => {
            compare(op, arg(0).1, arg(0).0, arg(1).0).map(|holds| Fact::exactly(holds.into()))
        }
        Op::Cast(op @ (Cast::ZeroExtend | Cast::SignExtend | Cast::Truncate)) => {
            let (fact, from) = arg(0);
            let kept_up_to = match op {
                Cast::SignExtend => from.mask() >> 1,
                _ => ty.mask(),
            };
            Some(if fact.max <= kept_up_to {
                fact
            } else {
                Fact {
                    low_zeros: fact.low_zeros,
                    ..Fact::anything(ty)
                }
            })
        }
        Op::WorkItem(query) => {
            let size = |group: GroupShape| group.size.get(arg(0).0.constant()? as usize).copied();
            // A launch with larger ids is not widened.
            let most_ids = group.map_or(1 << 40, |_| crate::MAX_WIDE_ID);
            let ids_below =
                |count: Option<u32>| Fact::up_to(count.map_or(0xffff, |count| (count - 1).into()));
            match query {
                Query::LocalId => Some(ids_below(group.and_then(size))),
                Query::LocalLinearId => Some(ids_below(group.map(|group| match group.packing {
                    Some(_) => GroupShape::PACK_ITEMS,
                    None => group.items(),
                }))),
                Query::LocalSize | Query::EnqueuedLocalSize => Some(Fact {
                    min: 1,
                    ..Fact::up_to(0xffff)
                }),
                Query::GlobalSize | Query::NumGroups => Some(Fact {
                    min: 1,
                    ..Fact::up_to(most_ids)
                }),
                Query::GroupId => {
                    let size = group.and_then(size).unwrap_or(1);
                    Some(Fact::up_to(most_ids / u64::from(size)))
                }
                Query::GlobalId | Query::GlobalOffset => group.map(|_| Fact::up_to(most_ids)),
                _ => None,
            }
        }
        _ => None,
    }
}

fn binary(op: Binary, ty: Ty, a: Fact, b: Fact) -> Fact {
    let is_non_negative = |fact: Fact| fact.max <= ty.mask() >> 1;
    let count = b
        .constant()
        .map(|count| (count % u64::from(ty.bits())) as u32);
    let all_bits = u64::MAX.unbounded_shr((a.max | b.max).leading_zeros());
    let range = || match op {
        Binary::Add => Some((a.min.checked_add(b.min)?, a.max.checked_add(b.max)?)),
        Binary::Sub => Some((a.min.checked_sub(b.max)?, a.max - b.min)),
        Binary::Mul => Some((a.min.checked_mul(b.min)?, a.max.checked_mul(b.max)?)),
        Binary::Shl => Some((a.min << count?, a.max.checked_mul(1 << count?)?)),
        Binary::UShr => Some((0, a.max >> count.unwrap_or(0))),
        Binary::SShr if is_non_negative(a) => Some((0, a.max >> count.unwrap_or(0))),
        Binary::UDiv => Some((0, a.max / b.min.max(1))),
        Binary::URem => Some((0, a.max.min(b.max.saturating_sub(1)))),
        Binary::And | Binary::UMin => Some((0, a.max.min(b.max))),
        Binary::SMin if is_non_negative(a) && is_non_negative(b) => Some((0, a.max.min(b.max))),
        Binary::SMax if is_non_negative(a) || is_non_negative(b) => {
            Some((0, a.max.max(b.max).min(ty.mask() >> 1)))
        }
        Binary::UMax => Some((a.min.max(b.min), a.max.max(b.max))),
        Binary::Or => Some((a.min.max(b.min), all_bits)),
        Binary::Xor => Some((0, all_bits)),
        _ => None,
    };
    let (min, max) = range()
        .filter(|&(_, max)| max <= ty.mask())
        .unwrap_or((0, ty.mask()));
    let low_zeros = match op {
        Binary::Add | Binary::Sub | Binary::Or | Binary::Xor => a.low_zeros.min(b.low_zeros),
        Binary::And => a.low_zeros.max(b.low_zeros),
        Binary::Mul => a.low_zeros + b.low_zeros,
        Binary::Shl => a.low_zeros + count.unwrap_or(0),
        _ => 0,
    };
    Fact {
        min,
        max,
        low_zeros: low_zeros.min(64),
    }
}

fn compare(op: Compare, ty: Ty, a: Fact, b: Fact) -> Option<bool> {
    let are_non_negative = a.max.max(b.max) <= ty.mask() >> 1;
    let decide = |always: bool, never: bool| (always || never).then_some(always);
    match op {
        Compare::Eq | Compare::Ne => (a.max < b.min || b.max < a.min).then_some(op == Compare::Ne),
        Compare::SLt | Compare::SLe if !are_non_negative => None,
        Compare::ULt | Compare::SLt => decide(a.max < b.min, a.min >= b.max),
        Compare::ULe | Compare::SLe => decide(a.max <= b.min, a.min > b.max),
        _ => None,
    }
}
