//! Variables of functions, loads and stores.

use std::sync::Arc;

use clstep_ir::{Access, Binary, Compare, Op as IrOp, Space, Ty, Value, Values};

use super::{Body, Val};
use crate::error::malformed;
use crate::limits::MAX_ALIGNMENT;
use crate::names::{MemoryAccess, Op, StorageClass};
use crate::{Constant, Id, Inst, Kind, Number, Result, Type, scalar};

/// How far back a pointer is followed through casts, and a store looks for the load of its vector.
const MAX_DISTANCE: usize = 256;

/// The alignment of the address `offset` bytes after that of an access.
pub(super) fn shifted(access: Access, offset: u64) -> Access {
    let align = 1 << access.align.trailing_zeros().min(offset.trailing_zeros());
    Access { align, ..access }
}

impl Body<'_, '_> {
    pub(super) fn memory(&mut self, inst: Inst) -> Result<bool> {
        match inst.op {
            Op::Variable => self.declare(inst)?,
            Op::Load => self.load_instruction(inst)?,
            Op::Store => self.store_instruction(inst)?,
            Op::CopyMemory | Op::CopyMemorySized => self.copy_instruction(inst)?,
            Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain => {
                let base = self.get(inst.word(0)?)?;
                let pointer = self.access_chain(inst, base, inst.rest(1))?;
                self.define(inst.result, pointer);
            }
            Op::LifetimeStart => {
                if let Some(&variable) = self.variables.get(&self.whole(inst.word(0)?)) {
                    self.code.effect(IrOp::Declare(variable), &[]);
                }
            }
            Op::LifetimeStop | Op::SubgroupBlockPrefetchINTEL => {}
            Op::SizeOf => {
                let pointee = self.pointer(inst.word(0)?)?.1;
                pointee.require_supported()?;
                let ty = self.result_type(inst)?.numbers()?.0.ty();
                let size = self.code.constant(ty, pointee.size);
                self.finish(inst, [size])?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// An `OpVariable` that each work-item has for itself.
    pub(super) fn declare(&mut self, inst: Inst) -> Result<()> {
        let ty = self.t.stored_type(inst)?;
        if ty.require_supported().is_err() {
            // Whatever uses its contents fails, and may never run.
            let null = self.code.constant(Ty::Ptr, 0);
            return self.finish(inst, [null]);
        }
        let variable = self.t.add_variable_for(inst, Space::Private)?;
        self.variables.insert(inst.result, variable);
        self.code.effect(IrOp::Declare(variable), &[]);
        let Ok(initializer) = inst.word(1) else {
            return Ok(());
        };
        let pointer = self.address(variable);
        if let Some(Constant::Null) = self.t.declarations.constant(initializer) {
            self.code.effect(IrOp::Zero(ty.size), &[pointer]);
            return Ok(());
        }
        let value = self.get(initializer)?;
        self.store(pointer, &ty, &value, Access::aligned(1))
    }

    /// A pointer, and those that it was made from without being moved.
    pub(super) fn aliases(&self, pointer: Id) -> impl Iterator<Item = Id> {
        let (binary, declarations) = (self.t.binary, self.t.declarations);
        let source = move |&id: &Id| {
            let inst = binary.definition(id).ok()?;
            let (op, operands) = match (inst.op, inst.operands) {
                (Op::SpecConstantOp, [op, rest @ ..]) => (Op::from_u32(*op)?, rest),
                other => other,
            };
            let (&base, indices) = operands.split_first()?;
            let stays = match op {
                Op::Bitcast | Op::PtrCastToGeneric | Op::GenericCastToPtr | Op::CopyObject => true,
                Op::AccessChain
                | Op::InBoundsAccessChain
                | Op::PtrAccessChain
                | Op::InBoundsPtrAccessChain => {
                    (indices.iter()).all(|&index| declarations.integer(index) == Some(0))
                }
                _ => false,
            };
            stays.then_some(base)
        };
        std::iter::successors(Some(pointer), source).take(MAX_DISTANCE)
    }

    /// The first of its [`aliases`](Self::aliases) to be made.
    pub(super) fn whole(&self, pointer: Id) -> Id {
        self.aliases(pointer).last().unwrap_or(pointer)
    }

    /// What an instruction's memory operands say, and the words after them.
    pub fn access<'w>(&self, pointee: &Type, operands: &'w [u32]) -> (Access, &'w [u32]) {
        let Some((&mask, rest)) = operands.split_first() else {
            // A shader's layout may align a vector as its lanes.
            let align = match self.t.binary.is_shader() {
                true => pointee.lanes().map_or(1, |it| it.0.ty().size()),
                false => pointee.align,
            };
            return (Access::aligned(align), operands);
        };
        let mask = MemoryAccess::from_bits_truncate(mask);
        let mut access = self.access(pointee, &[]).0;
        access.is_volatile = mask.contains(MemoryAccess::VOLATILE);
        if let Some(align) = rest
            .first()
            .filter(|_| mask.contains(MemoryAccess::ALIGNED))
        {
            access.align = 1 << (align | MAX_ALIGNMENT).trailing_zeros();
            access.align = if *align == 0 { 1 } else { access.align };
        }
        let plain =
            MemoryAccess::VOLATILE | MemoryAccess::NONTEMPORAL | MemoryAccess::NON_PRIVATE_POINTER;
        let count = mask.difference(plain).bits().count_ones() as usize;
        (access, rest.get(count..).unwrap_or_default())
    }

    fn load_instruction(&mut self, inst: Inst) -> Result<()> {
        let (id, ty) = (inst.word(0)?, self.result_type(inst)?);
        if let Some(value) = self.built_in(id)? {
            return self.finish(inst, value.parts);
        }
        let (pointer, pointee) = self.pointer(id)?;
        let access = self.access(&pointee, inst.rest(1)).0;
        if ty.is_held_in_memory() {
            let copy = self.temporary(ty)?;
            self.copy((copy, ty), (pointer, &pointee), access)?;
            return self.finish(inst, [copy]);
        }
        let value = self.load(pointer, &pointee, access)?;
        if matches!(ty.kind, Kind::Vector { .. }) && !access.is_volatile {
            let block = self.code.block;
            let load = (
                value.parts.clone(),
                block,
                self.code.function.blocks[block].insts.len(),
            );
            self.vector_loads.insert(self.whole(id), load);
        }
        self.finish(inst, value.parts)
    }

    pub fn load(&mut self, pointer: Value, ty: &Arc<Type>, access: Access) -> Result<Val> {
        ty.require_supported()?;
        let parts = match &ty.kind {
            _ if ty.is_held_in_memory() => {
                let copy = self.temporary(ty)?;
                self.copy((copy, ty), (pointer, ty), access)?;
                [copy][..].into()
            }
            _ if let Some((number, count)) = adjacent_lanes(ty) => {
                self.load_lanes(pointer, number, count, access)
            }
            _ if ty.child_count() == 0 => {
                let parts = (0..).step_by(8).zip(ty.parts());
                let loaded = parts.map(|(offset, part)| {
                    let at = self.advance(pointer, offset);
                    self.code.load(at, part, 1, shifted(access, offset as u64))[0]
                });
                loaded.collect()
            }
            _ => {
                let mut parts = Values::new();
                for (_, child, offset) in ty.children() {
                    let at = self.advance(pointer, offset as i64);
                    parts.extend(self.load(at, child, shifted(access, offset))?.parts);
                }
                parts
            }
        };
        Ok(Val::new(ty, parts))
    }

    fn load_lanes(
        &mut self,
        pointer: Value,
        number: Number,
        count: usize,
        access: Access,
    ) -> Values {
        let (code, bytes) = (&mut self.code, number.bits().div_ceil(8));
        if number == Number::Bool {
            let lanes = code.load(pointer, Ty::I8, count, access).into_iter();
            return lanes
                .map(|it| scalar::is(code, it, Compare::Ne, 0))
                .collect();
        }
        let lanes = if count == 1 && bytes != number.ty().size() {
            let loaded = code.load(pointer, Ty::I8, bytes as usize, access);
            let zero = code.constant(number.ty(), 0);
            let joined = (0..).zip(loaded).fold(zero, |low, (index, byte)| {
                let wide = code.resize(byte, number.ty(), false);
                let placed = scalar::with(code, Binary::Shl, wide, 8 * index);
                code.binary(Binary::Or, low, placed)
            });
            [joined][..].into()
        } else {
            code.load(pointer, number.ty(), count, access)
        };
        let lanes = lanes.into_iter();
        lanes.map(|it| scalar::trimmed(code, number, it)).collect()
    }

    fn store_instruction(&mut self, inst: Inst) -> Result<()> {
        let [target, source] = inst.words()?;
        let ((pointer, pointee), value) = (self.pointer(target)?, self.get(source)?);
        let mut access = self.access(&pointee, inst.rest(2)).0;
        let is_undefined = |lane: &Value| self.is_undefined(*lane);
        let is_padded = matches!(&value.parts[..], [used @ .., last]
            if used.len() == 3 && is_undefined(last) && !used.iter().any(is_undefined));
        access.is_copy = self.may_be_global(target)
            && (pointee.is_aggregate()
                || !is_padded && value.parts.iter().any(is_undefined)
                || self.is_optimized() && self.is_piece_of_copy(target, source));
        if let Some(expected) = self.expected_by_exchange(inst) {
            // LLVM's translator stores what a compare-and-swap found, even where OpenCL C does not.
            let [found, expected] = [value.parts[0], self.scalar(expected)?];
            let differs = self.code.compare(Compare::Ne, found, expected);
            let store = |body: &mut Self, has_failed| match has_failed {
                true => body
                    .store(pointer, &pointee, &value, access)
                    .map(|()| Values::new()),
                false => Ok(Values::new()),
            };
            return self.either(differs, &[], store).map(drop);
        }
        let Some((number, 2..)) = adjacent_lanes(&pointee).filter(|it| !it.0.is_odd()) else {
            return self.store(pointer, &pointee, &value, access);
        };
        let lanes = self.checked(inst, &pointee, &value.parts)?.parts;
        let mut is_written = self.changed_lanes(target, &lanes, access);
        // Three lanes are stored as four.
        is_written[lanes.len() - 1] &= !is_padded;
        let mut first = 0;
        for run in is_written.chunk_by(PartialEq::eq) {
            if run[0] {
                let offset = first as u64 * u64::from(number.ty().size());
                let at = self.advance(pointer, offset as i64);
                self.store_lanes(
                    at,
                    number,
                    &lanes[first..][..run.len()],
                    shifted(access, offset),
                );
            }
            first += run.len();
        }
        Ok(())
    }

    fn may_be_global(&self, pointer: Id) -> bool {
        use StorageClass::{Function, Private, Workgroup};
        let class = self.t.declarations.type_of(self.whole(pointer)).ok();
        let class = class.and_then(|it| it.storage_class());
        !matches!(class, Some(Function | Private | Workgroup))
    }

    /// An optimiser copies a struct in pieces, which may be padding or members that are not set.
    fn is_piece_of_copy(&self, target: Id, source: Id) -> bool {
        let (binary, declarations) = (self.t.binary, self.t.declarations);
        let definitions = [target, source].map(|id| binary.definition(id));
        let [Ok(mut pointer), Ok(value)] = definitions else {
            return false;
        };
        let is_computed = !matches!(
            value.op,
            Op::Load
                | Op::Phi
                | Op::Select
                | Op::Bitcast
                | Op::FunctionCall
                | Op::FunctionParameter
                | Op::CompositeExtract
                | Op::CompositeInsert
                | Op::VectorShuffle
                | Op::BitwiseOr
                | Op::BitwiseAnd
                | Op::UConvert
                | Op::ShiftRightLogical
        );
        // Only an array of the value's own type is surely no struct.
        for _ in 0..MAX_DISTANCE {
            let pointee = declarations
                .ty(pointer.result_type)
                .and_then(|it| declarations.pointee(it));
            if is_computed || !pointee.is_ok_and(|it| it.id == value.result_type) {
                break;
            }
            let base = match pointer.op {
                Op::FunctionParameter | Op::Variable | Op::Load | Op::Phi | Op::Select => {
                    return false;
                }
                _ => pointer.word(0).and_then(|id| binary.definition(id)),
            };
            let Ok(base) = base else { break };
            pointer = base;
        }
        !is_computed
    }

    /// The comparand, if a store puts the result of a compare-and-swap where that came from.
    fn expected_by_exchange(&self, store: Inst) -> Option<Id> {
        let binary = self.t.binary;
        let exchange = binary.definition(store.word(1).ok()?).ok()?;
        let is_exchange = matches!(
            exchange.op,
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak
        );
        let load = binary
            .definition(exchange.word(5).ok().filter(|_| is_exchange)?)
            .ok()?;
        let between = (load.index..store.index)
            .take(MAX_DISTANCE)
            .map(|at| binary.at(at));
        let is_written_back = load.op == Op::Load
            && load.word(0) == store.word(0)
            && self.may_be_shared(store.word(0).ok()?)
            && self
                .t
                .declarations
                .ty(load.result_type)
                .ok()?
                .lanes()?
                .0
                .is_int()
            && between.filter(|&it| !binary.is_descriptive(it)).count() == 2;
        is_written_back.then_some(load.result)
    }

    fn may_be_shared(&self, pointer: Id) -> bool {
        !self.variables.contains_key(&self.whole(pointer))
    }

    /// Compilers set one lane of a vector by loading and storing them all, which would race with
    /// a work-item that sets another.
    fn changed_lanes(&self, pointer: Id, lanes: &[Value], access: Access) -> Vec<bool> {
        let insts = &self.code.function.blocks[self.code.block].insts;
        let is_current = |(loaded, block, after): &&(Values, _, usize)| {
            let is_harmless =
                |it: &clstep_ir::Inst| it.op.is_pure() || matches!(it.op, IrOp::Load(_));
            *block == self.code.block
                && insts.len() - after < MAX_DISTANCE
                && insts[*after..].iter().all(is_harmless)
                && !access.is_volatile
                && (loaded.iter().zip(lanes)).any(|(old, new)| old != new)
        };
        let loaded = self
            .vector_loads
            .get(&self.whole(pointer))
            .filter(is_current);
        let old = |lane: usize| loaded.and_then(|it| it.0.get(lane));
        (0..lanes.len())
            .map(|at| old(at) != Some(&lanes[at]))
            .collect()
    }

    /// Stores a value in the layout of `ty`.
    pub fn store(
        &mut self,
        pointer: Value,
        ty: &Arc<Type>,
        value: &Val,
        access: Access,
    ) -> Result<()> {
        ty.require_supported()?;
        let parts = value.parts.iter().map(|&it| self.code.ty(it));
        if !parts.eq(ty.parts()) || ty.is_held_in_memory() != value.ty.is_held_in_memory() {
            malformed!("a value of %{} is stored as one of %{}", value.ty.id, ty.id);
        }
        match ty.is_held_in_memory() {
            true => self.copy((pointer, ty), (value.parts[0], &value.ty), access),
            false => {
                self.store_parts(pointer, ty, &mut &value.parts[..], access);
                Ok(())
            }
        }
    }

    fn store_parts(&mut self, pointer: Value, ty: &Type, parts: &mut &[Value], access: Access) {
        if let Some((number, count)) = adjacent_lanes(ty) {
            let lanes = parts.split_off(..count).unwrap_or_default();
            return self.store_lanes(pointer, number, lanes, access);
        }
        if ty.child_count() == 0 {
            let own = parts.split_off(..ty.parts().len()).unwrap_or_default();
            for (offset, &part) in (0..).step_by(8).zip(own) {
                let at = self.advance(pointer, offset);
                self.code.store(at, &[part], shifted(access, offset as u64));
            }
        }
        for (_, child, offset) in ty.children() {
            let at = self.advance(pointer, offset as i64);
            self.store_parts(at, child, parts, shifted(access, offset));
        }
    }

    fn store_lanes(&mut self, pointer: Value, number: Number, lanes: &[Value], access: Access) {
        let (code, bytes) = (&mut self.code, number.bits().div_ceil(8));
        let stored: Values = match lanes {
            _ if number == Number::Bool => lanes
                .iter()
                .map(|&it| code.resize(it, Ty::I8, false))
                .collect(),
            &[whole] if bytes != number.ty().size() => {
                let byte = |index: u64| {
                    let lowered = scalar::with(code, Binary::UShr, whole, 8 * index);
                    code.resize(lowered, Ty::I8, false)
                };
                (0..bytes.into()).map(byte).collect()
            }
            _ => lanes.into(),
        };
        code.store(pointer, &stored, access);
    }

    /// The address of a copy of a value.
    pub fn spill(&mut self, value: &Val) -> Result<Value> {
        let copy = self.temporary(&value.ty)?;
        self.store(copy, &value.ty, value, Access::aligned(1))?;
        Ok(copy)
    }
}

/// The lanes of a number, or of a vector that one access can move.
fn adjacent_lanes(ty: &Type) -> Option<(Number, usize)> {
    let is_adjacent = ty
        .elements()
        .is_none_or(|(element, stride)| element.size == stride);
    ty.lanes().filter(|_| is_adjacent)
}
