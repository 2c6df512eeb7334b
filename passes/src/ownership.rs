//! Recognises an access to the work-item's own element, such as `out[get_global_id(0)].x`.

use clstep_ir::address::Allocation;
use clstep_ir::{Binary, Inst, Op, Query, Value};
use cranelift_entity::SecondaryMap;

use crate::GroupShape;

/// Two work-items never reach the same bytes through accesses that have the same owner.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Owner {
    allocation: Allocation,
    stride: u64,
}

impl Owner {
    /// In a launch along x alone, an offset of `stride * x + within`, that stays within the stride.
    pub fn of(
        allocation: Option<Allocation>,
        offset: Value,
        size: u32,
        definitions: &SecondaryMap<Value, Option<&Inst>>,
        group: Option<GroupShape>,
    ) -> Option<Owner> {
        let [_, true, true] = group?.is_flat else {
            return None;
        };
        let (stride, within) = linear_in_x(offset, definitions, 8)?;
        (within + u64::from(size) <= stride).then_some(Owner {
            allocation: allocation?,
            stride,
        })
    }
}

/// Ids are small in the wide flavour, so casts of them have been folded away.
fn linear_in_x(
    value: Value,
    definitions: &SecondaryMap<Value, Option<&Inst>>,
    depth: u32,
) -> Option<(u64, u64)> {
    let inst = definitions[value]?;
    let constant = |index: usize| match definitions[inst.args[index]]?.op {
        Op::Const(bits @ ..0x10000) => Some(bits),
        _ => None,
    };
    let inner = || {
        linear_in_x(inst.args[0], definitions, depth.checked_sub(1)?)
            .filter(|&(stride, _)| stride < 1 << 16)
    };
    match inst.op {
        Op::WorkItem(Query::GlobalId) if constant(0)? == 0 => Some((1, 0)),
        Op::Binary(Binary::Add) => inner()
            .zip(constant(1))
            .map(|((stride, within), more)| (stride, within + more)),
        Op::Binary(Binary::Mul) => inner()
            .zip(constant(1))
            .map(|((stride, within), by)| (stride * by, within * by)),
        _ => None,
    }
}
