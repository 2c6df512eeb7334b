//! Narrows each load of a vector to the lanes that are used.
//!
//! Compilers read `p->x` by loading all of `*p`, which would race with a write of `p->y`. They
//! load it to set `p->x` too, and then no lane is used.

use clstep_ir::{Function, Inst, Op, Ty, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::memory::shifted;

/// `named` are the values that a debugger shows.
pub(super) fn narrow_loads(function: &mut Function, named: &FxHashSet<Value>) {
    let mut is_used = SecondaryMap::<Value, bool>::new();
    let ends = function.blocks.values().flat_map(|block| block.end.uses());
    let operands = function.insts().flat_map(|inst| &inst.args).chain(named);
    operands
        .copied()
        .chain(ends)
        .for_each(|it| is_used[it] = true);
    for block in function.blocks.values_mut() {
        for load in std::mem::take(&mut block.insts) {
            let used = load.results.iter().filter(|&&lane| is_used[lane]).count();
            let access = match load.op {
                Op::Load(access) if load.results.len() > used.max(1) && !access.is_volatile => {
                    access
                }
                _ => {
                    block.insts.push(load);
                    continue;
                }
            };
            let (size, mut offset) = (function.values[load.results[0]].size(), 0);
            for run in load.results.chunk_by(|&a, &b| is_used[a] == is_used[b]) {
                if is_used[run[0]] {
                    let pointer = function.values.push(Ty::Ptr);
                    block.insts.push(Inst {
                        op: Op::Field(offset),
                        results: [pointer][..].into(),
                        ..load.clone()
                    });
                    block.insts.push(Inst {
                        op: Op::Load(shifted(access, offset)),
                        args: [pointer][..].into(),
                        results: run.into(),
                        ..load.clone()
                    });
                }
                offset += u64::from(size) * run.len() as u64;
            }
        }
    }
}
