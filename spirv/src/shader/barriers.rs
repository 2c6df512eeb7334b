//! Control barriers and memory barriers.
//!
//! GLSL spells a barrier that orders buffers as `memoryBarrierBuffer(); barrier();`. Such a run is
//! made one barrier, which the race check follows far faster than a fence of each invocation.

use clstep_ir::memory::{
    ACQ_REL, ACQUIRE, GLOBAL_FENCE, LOCAL_FENCE, RELAXED, RELEASE, SCOPE_DEVICE, SCOPE_SUB_GROUP,
    SCOPE_WORK_GROUP, SCOPE_WORK_ITEM,
};
use clstep_ir::{Op as IrOp, Team, Ty};

use crate::error::unsupported;
use crate::names::{MemorySemantics, Op, Scope};
use crate::translate::Body;
use crate::{Id, Inst, Result};

/// The most memory barriers that join one control barrier.
const MAX_RUN: usize = 8;

#[derive(Clone, Copy)]
struct Fence {
    flags: u32,
    order: u32,
    scope: u32,
}

impl Fence {
    fn read(body: &Body, scope: Id, semantics: Id) -> Result<Fence> {
        let number = |id| body.t.declarations.require_integer(id).map(|it| it as u32);
        let semantics = MemorySemantics::from_bits_truncate(number(semantics)?);
        let flag = |classes, flag| {
            if semantics.intersects(classes) {
                flag
            } else {
                0
            }
        };
        // An image is a buffer to the race check.
        let global = MemorySemantics::UNIFORM_MEMORY | MemorySemantics::IMAGE_MEMORY;
        let halves =
            [MemorySemantics::ACQUIRE, MemorySemantics::RELEASE].map(|it| semantics.contains(it));
        Ok(Fence {
            flags: flag(MemorySemantics::WORKGROUP_MEMORY, LOCAL_FENCE)
                | flag(global, GLOBAL_FENCE),
            // Older compilers name only the memory to be ordered.
            order: match halves {
                [true, false] => ACQUIRE,
                [false, true] => RELEASE,
                _ => ACQ_REL,
            },
            scope: match Scope::from_u32(number(scope)?) {
                Some(Scope::Invocation) => SCOPE_WORK_ITEM,
                Some(Scope::Subgroup) => SCOPE_SUB_GROUP,
                Some(Scope::Workgroup) => SCOPE_WORK_GROUP,
                _ => SCOPE_DEVICE,
            },
        })
    }

    /// Whether it orders its memory both ways among the whole team.
    fn covers(self, team: Team) -> bool {
        let is_wide = matches!(self.scope, SCOPE_WORK_GROUP | SCOPE_DEVICE);
        self.order == ACQ_REL && (is_wide || self.scope == team.scope())
    }

    fn emit(self, body: &mut Body, op: IrOp) {
        let args =
            [self.flags, self.order, self.scope].map(|it| body.code.constant(Ty::I32, it.into()));
        body.code.effect(op, &args);
    }
}

fn team_of(body: &Body, barrier: Inst) -> Result<Team> {
    let scope = body.t.declarations.require_integer(barrier.word(0)?)?;
    match Scope::from_u32(scope as u32) {
        Some(Scope::Workgroup) => Ok(Team::WorkGroup),
        Some(Scope::Subgroup) => Ok(Team::Active),
        _ => unsupported!("a barrier with the execution scope {scope}"),
    }
}

/// The instructions at these indices that do something, up to one more than a run can hold.
fn neighbours<'a>(body: &Body<'_, 'a>, indices: impl Iterator<Item = usize>) -> Vec<Inst<'a>> {
    let binary = body.t.binary;
    let near = indices.take(4 * MAX_RUN).map(|index| binary.at(index));
    near.filter(|&it| !binary.is_descriptive(it))
        .take(MAX_RUN)
        .collect()
}

pub(super) fn control(body: &mut Body, inst: Inst) -> Result<()> {
    let ([_, scope, semantics], team) = (inst.words()?, team_of(body, inst)?);
    let mut own = Fence::read(body, scope, semantics)?;
    // The first compilers gave `barrier()` no semantics.
    if own.flags == 0 && team == Team::WorkGroup && !body.t.shader.has_memory_model {
        (own.flags, own.scope) = (LOCAL_FENCE, SCOPE_WORK_GROUP);
    }
    let mut joined = 0;
    let before = neighbours(body, (body.function.range.start..inst.index).rev());
    for fence in before
        .into_iter()
        .take_while(|it| it.op == Op::MemoryBarrier)
    {
        let fence = Fence::read(body, fence.word(0)?, fence.word(1)?)?;
        joined |= if fence.covers(team) { fence.flags } else { 0 };
    }
    if joined != 0 && (own.flags == 0 || !own.covers(team)) {
        if own.flags != 0 {
            own.emit(body, IrOp::Fence);
        }
        own = Fence {
            flags: 0,
            order: ACQ_REL,
            scope: team.scope(),
        };
    }
    own.flags |= joined;
    if own.flags == 0 {
        own.order = RELAXED;
    }
    own.emit(body, IrOp::Barrier(team));
    Ok(())
}

pub(super) fn memory(body: &mut Body, inst: Inst) -> Result<()> {
    let fence = Fence::read(body, inst.word(0)?, inst.word(1)?)?;
    let after = neighbours(body, inst.index + 1..body.function.range.end);
    let next = after.into_iter().find(|it| it.op != Op::MemoryBarrier);
    let is_joined = match next.filter(|it| it.op == Op::ControlBarrier) {
        Some(barrier) => {
            let team = team_of(body, barrier)?;
            // Beyond the barrier's team, only an atomic could pass the order on.
            let reaches_further = fence.scope != team.scope()
                && (team == Team::Active || fence.flags & GLOBAL_FENCE != 0);
            fence.covers(team) && !(reaches_further && body.t.shader.has_atomics)
        }
        None => false,
    };
    if !is_joined && fence.flags != 0 {
        fence.emit(body, IrOp::Fence);
    }
    Ok(())
}
