//! The checks of memory accesses, for those that generated code does not settle itself.
//!
//! An access is out of bounds if any byte of it lies outside the allocation that its pointer was
//! derived from. It is then reported; a read gives zeros and a write is dropped. An access that the
//! host has forbidden is reported but done, as a device would do it. Generated code checks the
//! arrays within an allocation.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use clstep_findings::{Attempt, Fault, Reason};
use clstep_ir::address::{self, Allocation, MAX_OFFSET, PRIVATE_ITEM_SHIFT};
use clstep_ir::types::Permission;
use clstep_ir::{Atomic, Binary, Space, Ty, Type, TypeId, eval};
use clstep_jit::Site;
use clstep_passes::{Shape, Use};

use super::memory::{Memory, Pointer};
use super::{Sink, Turn};
use crate::LaunchError;
use crate::buffer::UNWRITTEN;
use crate::stepping::{Access, Old};

impl<'a> Turn<'a, '_> {
    pub(super) fn attempt(&self, pointer: Pointer, size: u64, is_write: bool) -> Attempt {
        let object =
            &self.worker.objects.objects[self.worker.compiled.code.layout.region(pointer.number)];
        Attempt {
            allocation: object.allocation,
            offset: pointer.offset.clamp(-MAX_OFFSET, MAX_OFFSET),
            size,
            is_write,
        }
    }

    /// Checks an access and tells the observer. Gives the memory if the access is to be done.
    pub(super) fn admit(
        &mut self,
        site: &Site,
        item: u32,
        pointer: Pointer,
        size: u64,
        is_write: bool,
    ) -> Option<Memory<'a>> {
        self.admit_as(site, item, pointer, size, is_write, false)
    }

    fn admit_as(
        &mut self,
        site: &Site,
        item: u32,
        pointer: Pointer,
        size: u64,
        is_write: bool,
        is_atomic: bool,
    ) -> Option<Memory<'a>> {
        let object =
            self.worker.objects.objects[self.worker.compiled.code.layout.region(pointer.number)];
        let attempt = self.attempt(pointer, size, is_write);
        let Some(memory) = self.memory(item, pointer, size) else {
            let fault = match (object.space, object.allocation) {
                (None, Allocation::Null) if pointer.number != 0 => {
                    let table = self.setup.launch.program.table();
                    let tag = pointer.number as u32 % address::FOREIGN;
                    Fault::Forbidden(
                        attempt,
                        table.map_or(Reason::Wild, |table| table.reason(tag)),
                    )
                }
                (None, Allocation::Shared(_)) => Fault::Forbidden(attempt, Reason::Freed),
                (None, _) => Fault::Forbidden(attempt, Reason::Null),
                (Some(Space::Private), _)
                    if let Some(offset) = self.in_other_item(item, pointer, size) =>
                {
                    Fault::Forbidden(Attempt { offset, ..attempt }, Reason::OtherItem)
                }
                _ => Fault::OutOfBounds(attempt),
            };
            self.report(site, item, fault);
            return None;
        };
        if is_write && object.space == Some(Space::Constant) {
            self.report(site, item, Fault::Forbidden(attempt, Reason::Constant));
            return None;
        }
        if let Some(recorder) = &self.setup.recorder
            && object.is_observed[usize::from(is_write)]
        {
            let bytes = memory.offset..memory.offset + size;
            let is_made = recorder.note(object.allocation, bytes, is_write, is_atomic);
            return is_made.then_some(memory);
        }
        if object.is_restricted[usize::from(is_write)]
            && let Some(reason) = self.restriction(attempt)
        {
            self.report(site, item, Fault::Forbidden(attempt, reason));
            self.worker.objects.count_breach(memory.region);
        }
        if is_write && object.space == Some(Space::Global) {
            self.group.spins.before_write(pointer, memory);
        }
        if object.is_observed[usize::from(is_write)]
            && let Sink::Observer(observer, _) = &mut self.sink
        {
            let copy = if object.space == Some(Space::Private) {
                u64::from(item) << PRIVATE_ITEM_SHIFT
            } else {
                0
            };
            if matches!(
                object.allocation,
                Allocation::Shared(address::MAX_DEBUGGED_SHARED..)
            ) {
                self.fail(LaunchError::TooLarge(format!("a launch that is debugged can reach {} shared allocations, and this one reaches more", address::MAX_DEBUGGED_SHARED)));
                return Some(memory);
            }
            let address = object.allocation.base() + copy + memory.offset;
            let access = Access {
                address,
                size,
                is_write,
                group: self.group.index,
                item,
                span: site.span,
            };
            self.is_pause_wanted |= observer.access(
                access,
                Old {
                    bytes: &memory.to_vec(),
                    shadow: &memory.raw_marks(),
                },
            );
        }
        Some(memory)
    }

    /// The offset within another work-item's copy of a private variable, if the bytes lie there.
    fn in_other_item(&self, item: u32, pointer: Pointer, size: u64) -> Option<i64> {
        let owner = i64::from(item) + (pointer.offset >> PRIVATE_ITEM_SHIFT);
        let offset = pointer.offset & ((1 << PRIVATE_ITEM_SHIFT) - 1);
        self.memory(item, Pointer { offset, ..pointer }, size)?;
        (0..self.group.item_count().into())
            .contains(&owner)
            .then_some(offset)
    }

    fn restriction(
        &self,
        Attempt {
            allocation,
            offset,
            size,
            is_write,
        }: Attempt,
    ) -> Option<Reason> {
        let view = self.setup.launch.view_of(allocation)?;
        let start = view.offset + offset as u64;
        let is_mapped =
            (view.mapped.as_ref()).is_some_and(|it| it.forbids(&(start..start + size), is_write));
        match view.permission {
            _ if view.is_released => Some(Reason::Released),
            _ if is_mapped => Some(Reason::Mapped),
            Permission::ReadOnly if is_write => Some(Reason::ReadOnly),
            Permission::WriteOnly if !is_write => Some(Reason::WriteOnly),
            _ => None,
        }
    }

    /// Reads into `values`, or writes from them: the pieces, and then any shadows.
    pub(super) fn transfer(
        &mut self,
        site: &Site,
        item: u32,
        shape: &Shape,
        pointer: Pointer,
        values: &mut [u64],
        is_write: bool,
    ) {
        let is_admitted = match shape.is_silent {
            true => self.memory(item, pointer, shape.size.into()).is_some(),
            false => self
                .admit(site, item, pointer, shape.size.into(), is_write)
                .is_some(),
        };
        for (index, piece) in shape.pieces.iter().enumerate().filter(|_| is_admitted) {
            let pointer = Pointer {
                offset: pointer.offset + i64::from(piece.offset),
                ..pointer
            };
            let memory = self
                .memory(item, pointer, piece.ty.size().into())
                .expect("the whole was admitted");
            let planes = values[index..].iter_mut().step_by(shape.pieces.len());
            match is_write {
                true => memory.set_words(planes.map(|value| *value)),
                false => planes
                    .zip(memory.words())
                    .for_each(|(value, word)| *value = word),
            }
        }
    }

    /// Gives the value before. The pointer is aligned.
    pub(super) fn update(
        &mut self,
        site: &Site,
        item: u32,
        op: Atomic,
        ty: Ty,
        pointer: Pointer,
        operands: &[u64],
    ) -> Option<u64> {
        let size = ty.size().into();
        let memory = self.admit_as(site, item, pointer, size, !matches!(op, Atomic::Load), true);
        // A dry run notes the read even where it drops the write.
        if !matches!(op, Atomic::Load | Atomic::Store)
            && (memory.is_some() || self.setup.recorder.is_some())
        {
            self.admit_as(site, item, pointer, size, false, true)?;
        }
        let memory = memory?;
        let combine = |op, old| Some(eval::binary(op, ty, old, operands[0]));
        let next = |old: u64| match op {
            Atomic::Load => None,
            Atomic::Store | Atomic::Exchange => Some(operands[0]),
            Atomic::CompareExchange => (old == operands[0]).then(|| operands[1]),
            Atomic::Add => combine(Binary::Add, old),
            Atomic::Sub => combine(Binary::Sub, old),
            Atomic::And => combine(Binary::And, old),
            Atomic::Or => combine(Binary::Or, old),
            Atomic::Xor => combine(Binary::Xor, old),
            Atomic::SMin => combine(Binary::SMin, old),
            Atomic::UMin => combine(Binary::UMin, old),
            Atomic::SMax => combine(Binary::SMax, old),
            Atomic::UMax => combine(Binary::UMax, old),
        };
        if !memory.as_ptr().addr().is_multiple_of(memory.size()) {
            let _turn = self.setup.misaligned_atomics.lock();
            let [old, _] = memory.words();
            memory.set_words(next(old));
            return Some(old);
        }
        let order = Ordering::SeqCst;
        Some(if ty == Ty::I32 {
            // SAFETY: the bytes are valid and aligned.
            let cell = unsafe { AtomicU32::from_ptr(memory.as_ptr().cast()) };
            cell.fetch_update(order, order, |old| next(old.into()).map(|new| new as u32))
                .unwrap_or_else(|old| old)
                .into()
        } else {
            // SAFETY: likewise.
            let cell = unsafe { AtomicU64::from_ptr(memory.as_ptr().cast()) };
            cell.fetch_update(order, order, next)
                .unwrap_or_else(|old| old)
        })
    }

    /// Assigns an aggregate that is too large for generated code.
    pub(super) fn copy(&mut self, site: &Site, item: u32, ty: TypeId, to: Pointer, from: Pointer) {
        let size = self.worker.module().types.size(ty);
        let source = self.admit(site, item, from, size, false);
        let Some(target) = self.admit(site, item, to, size, true) else {
            return;
        };
        let mark = source
            .filter(|source| source.mark() != 0)
            .and_then(|source| self.least_member_mark(source, ty))
            .unwrap_or(0);
        self.move_bytes(source, target);
        source
            .into_iter()
            .for_each(|source| self.watch_memory(site, item, source, false));
        self.watch_memory(site, item, target, true);
        if mark != 0 && self.worker.objects.objects[target.region].space == Some(Space::Global) {
            self.report_uninitialized(site, item, mark.into(), Use::Store);
            target.mark_written();
        }
    }

    /// Copies bytes with their shadows. What could not be read is zero.
    pub(super) fn move_bytes(&mut self, source: Option<Memory>, target: Memory) {
        let Some(source) = source else {
            return target.write_zeros();
        };
        target.copy_from(source);
        if source.mark() == 0 {
            return target.mark_written();
        }
        let mut marks = source.marks();
        // A buffer outlasts the launch, and so the meaning of its marks.
        if self.worker.objects.objects[target.region].space == Some(Space::Global) {
            marks
                .iter_mut()
                .filter(|mark| **mark != 0)
                .for_each(|mark| *mark = UNWRITTEN);
        }
        target.set_marks(&marks);
    }

    /// The least mark among the scalars outside unions: zero if any of them is set.
    fn least_member_mark(&self, memory: Memory, ty: TypeId) -> Option<u8> {
        let types = &self.worker.module().types;
        let inner = |offset, ty| self.least_member_mark(memory.part(offset, types.size(ty)), ty);
        match *types.resolve(ty) {
            _ if types.size(ty) == 0 => None,
            Type::Vector(scalar, lanes) => {
                let lane = |index| memory.part(index * scalar.size(), scalar.size()).mark();
                (0..lanes.into()).map(lane).min()
            }
            Type::Array {
                element,
                length,
                stride,
            } => (0..length)
                .filter_map(|index| inner(index * stride, element))
                .min(),
            Type::Record(id) if types.records[id].is_union => None,
            Type::Record(id) => {
                let fields = types.records[id].fields.iter();
                fields
                    .filter_map(|field| inner(field.offset, field.ty))
                    .min()
            }
            _ => Some(memory.mark()),
        }
    }

    pub(super) fn report_uninitialized(
        &mut self,
        site: &Site,
        item: u32,
        shadow: u64,
        used_for: Use,
    ) {
        let unit = &self.worker.compiled.unit;
        let mark = unit.mark_in(shadow);
        if mark == Some(clstep_passes::Unit::UNDEFINED_MARK) {
            return self.report(site, item, Fault::UndefinedResult(used_for));
        }
        let origin = mark.and_then(|mark| self.worker.origin(mark));
        let known = &mut self.group.unwritten_origins;
        known.extend(origin.filter(|origin| !known.contains(origin)));
        self.report(site, item, Fault::Uninitialized { origin, used_for });
    }
}
