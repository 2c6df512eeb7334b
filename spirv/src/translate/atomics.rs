//! Atomics, fences and barriers.

use clstep_ir::memory::{ACQ_REL, FAILURE_SHIFT, RELAXED, SCOPE_DEVICE};
use clstep_ir::{Atomic, Binary, Compare, Edge, Language, Op as IrOp, Team, Ty, Value, Values};

use super::{Body, Sign, Translator};
use crate::error::unsupported;
use crate::names::{Op, Scope, SourceLanguage, StorageClass};
use crate::{Inst, Result, scalar};

/// The pointer, the order and the scope with which the IR's atomics start.
type Target = [Value; 3];

impl Translator<'_> {
    /// LLVM's translator gives `atomic_add` and its kin the scope of a work-group, though they are
    /// atomic across a device. The functions that take a scope have generic pointers.
    fn is_legacy_atomic(&self, inst: Inst) -> bool {
        let Ok([pointer, scope, semantics]) = inst.words() else {
            return false;
        };
        let declarations = self.declarations;
        let class = declarations
            .type_of(pointer)
            .ok()
            .and_then(|it| it.storage_class());
        let languages = [SourceLanguage::OpenCL_C, SourceLanguage::CPP_for_OpenCL];
        languages.map(|it| it as u32).contains(&self.source[0])
            && class == Some(StorageClass::CrossWorkgroup)
            && declarations.integer(scope) == Some(Scope::Workgroup as u64)
            && declarations
                .integer(semantics)
                .is_some_and(|it| it & 0x1e == 0)
    }

    /// Whether a fence of a work-group may be a `mem_fence`, which gets the device as it does from
    /// source. Since OpenCL C 2.0 it looks just like one that names its scope.
    fn has_legacy_fences(&self) -> bool {
        let is_legacy = |inst: Inst| {
            let atomics = Op::AtomicExchange as u16..=Op::AtomicXor as u16;
            atomics.contains(&inst.opcode) && self.is_legacy_atomic(inst)
        };
        let has_legacy_atomics = || self.binary.instructions().any(is_legacy);
        matches!(self.language(), Language::OpenClC(..200))
            || *self.has_legacy_atomics.get_or_init(has_legacy_atomics)
    }
}

impl Body<'_, '_> {
    pub(super) fn atomic(&mut self, inst: Inst) -> Result<bool> {
        let op = match inst.op {
            Op::ControlBarrier => return self.barrier(inst).map(|()| true),
            Op::MemoryBarrier => return self.fence(inst).map(|()| true),
            Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT => {
                return self.float_atomic(inst).map(|()| true);
            }
            Op::AtomicLoad => Atomic::Load,
            Op::AtomicStore | Op::AtomicFlagClear => Atomic::Store,
            Op::AtomicExchange | Op::AtomicFlagTestAndSet => Atomic::Exchange,
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => Atomic::CompareExchange,
            Op::AtomicIIncrement | Op::AtomicIAdd => Atomic::Add,
            Op::AtomicIDecrement | Op::AtomicISub => Atomic::Sub,
            Op::AtomicSMin => Atomic::SMin,
            Op::AtomicUMin => Atomic::UMin,
            Op::AtomicSMax => Atomic::SMax,
            Op::AtomicUMax => Atomic::UMax,
            Op::AtomicAnd => Atomic::And,
            Op::AtomicOr => Atomic::Or,
            Op::AtomicXor => Atomic::Xor,
            _ => return Ok(false),
        };
        let mut target = self.target(inst)?;
        let ty = match inst.op {
            Op::AtomicFlagClear | Op::AtomicFlagTestAndSet => Ty::I32,
            Op::AtomicStore => self.atomic_type(inst, self.t.binary.definition(inst.word(3)?)?)?,
            _ => self.atomic_type(inst, inst)?,
        };
        let operands = match (inst.op, op) {
            (_, Atomic::Load) => vec![],
            (Op::AtomicFlagClear, _) => vec![self.code.constant(ty, 0)],
            (Op::AtomicFlagTestAndSet | Op::AtomicIIncrement | Op::AtomicIDecrement, _) => {
                vec![self.code.constant(ty, 1)]
            }
            (_, Atomic::CompareExchange) => {
                target[1] = self.with_failure_order(target[1], inst)?;
                vec![self.scalar(inst.word(5)?)?, self.scalar(inst.word(4)?)?]
            }
            _ => vec![self.scalar(inst.word(3)?)?],
        };
        let old = self.update(op, target, &operands, ty);
        match inst.op {
            Op::AtomicStore | Op::AtomicFlagClear => {}
            Op::AtomicFlagTestAndSet => {
                let was_set = scalar::is(&mut self.code, old, Compare::Ne, 0);
                self.finish(inst, [was_set])?;
            }
            _ => self.finish(inst, [old])?,
        }
        Ok(true)
    }

    /// The type of the value that `typed` gives, if atomics take it.
    fn atomic_type(&self, inst: Inst, typed: Inst) -> Result<Ty> {
        let ty = self.result_type(typed)?;
        match ty.parts()[..] {
            [part] if part.size() >= 4 && !ty.lanes().is_some_and(|it| it.0.is_odd()) => Ok(part),
            _ => unsupported!("{} on a value of {} bytes", inst.name(), ty.size),
        }
    }

    /// The IR's atomics take a pointer as its bits.
    fn update(&mut self, op: Atomic, target: Target, operands: &[Value], ty: Ty) -> Value {
        let held = if ty == Ty::Ptr { Ty::I64 } else { ty };
        let mut args = Values::from(&target[..]);
        args.extend(operands.iter().map(|&it| self.reinterpret(it, held)));
        let old = self.code.value(IrOp::Atomic(op), &args, held);
        self.reinterpret(old, ty)
    }

    fn target(&mut self, inst: Inst) -> Result<Target> {
        let [pointer, scope, semantics] = inst.words()?;
        let scope = match self.t.is_legacy_atomic(inst) {
            true => self.code.constant(Ty::I32, SCOPE_DEVICE.into()),
            false => self.memory_scope(scope)?,
        };
        Ok([
            self.pointer(pointer)?.0,
            self.memory_order(semantics)?,
            scope,
        ])
    }

    fn with_failure_order(&mut self, success: Value, inst: Inst) -> Result<Value> {
        let semantics = [inst.word(2)?, inst.word(3)?];
        if semantics.map(|it| self.t.declarations.integer(it)) == [Some(0); 2] {
            return Ok(success);
        }
        let failure = self.memory_order(semantics[1])?;
        let failure = scalar::with(&mut self.code, Binary::Shl, failure, FAILURE_SHIFT.into());
        Ok(self.code.binary(Binary::Or, success, failure))
    }

    /// Tries to swap in the new value until no other work-item has come between.
    fn float_atomic(&mut self, inst: Inst) -> Result<()> {
        let (target, ty) = (self.target(inst)?, self.atomic_type(inst, inst)?);
        let (number, operand) = (
            self.result_type(inst)?.numbers()?.0,
            self.scalar(inst.word(3)?)?,
        );
        if !number.is_float() || self.code.ty(operand) != ty {
            unsupported!("{} on other values than floats", inst.name());
        }
        let relaxed = self.code.constant(Ty::I32, RELAXED.into());
        let first = self.update(
            Atomic::Load,
            [target[0], relaxed, target[2]],
            &[],
            ty.as_int(),
        );
        let (again, done) = (
            self.code.add_block(&[ty.as_int()]),
            self.code.add_block(&[]),
        );
        self.code.jump(again, &[first]);
        let expected = self.code.switch_to(again)[0];
        let old = self.reinterpret(expected, ty);
        let pair = [(number, old), (number, operand)];
        let new = match inst.op {
            Op::AtomicFMinEXT => self.builtin_on_lanes("fmin", &pair, Sign::Signed)?,
            Op::AtomicFMaxEXT => self.builtin_on_lanes("fmax", &pair, Sign::Signed)?,
            _ => self.code.binary(Binary::FAdd, old, operand),
        };
        let found = self.update(
            Atomic::CompareExchange,
            target,
            &[expected, new],
            ty.as_int(),
        );
        let has_swapped = self.code.compare(Compare::Eq, found, expected);
        let retry = Edge {
            block: again,
            args: [found][..].into(),
        };
        self.code.branch(has_swapped, done, retry);
        self.code.switch_to(done);
        self.finish(inst, [old])
    }

    fn fence(&mut self, inst: Inst) -> Result<()> {
        let [scope, semantics] = inst.words()?;
        let is_of_group = self.t.declarations.integer(scope) == Some(Scope::Workgroup as u64);
        let scope = match is_of_group && self.t.has_legacy_fences() {
            true => self.code.constant(Ty::I32, SCOPE_DEVICE.into()),
            false => self.memory_scope(scope)?,
        };
        let args = [
            self.fence_flags(semantics)?,
            self.memory_order(semantics)?,
            scope,
        ];
        self.code.effect(IrOp::Fence, &args);
        Ok(())
    }

    fn barrier(&mut self, inst: Inst) -> Result<()> {
        let [team, scope, semantics] = inst.words()?;
        let is_shader = self.t.binary.is_shader();
        // Older producers of kernels name only the memory to be ordered.
        let order = self.order_or(
            semantics,
            if is_shader { RELAXED } else { ACQ_REL },
            ACQ_REL,
        )?;
        let args = [
            self.fence_flags(semantics)?,
            order,
            self.memory_scope(scope)?,
        ];
        let wait = |body: &mut Self, team| {
            let team = if is_shader && team == Team::SubGroup {
                Team::Active
            } else {
                team
            };
            Ok(body.code.inst(IrOp::Barrier(team), &args, &[]))
        };
        self.for_team(team, &[], wait).map(drop)
    }
}
