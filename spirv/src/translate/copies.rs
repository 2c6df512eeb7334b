//! Copies of memory.

use std::sync::Arc;

use clstep_ir::{Access, Binary, Compare, Edge, Op as IrOp, Ty, Value};

use super::Body;
use super::memory::shifted;
use crate::error::malformed;
use crate::limits::MAX_TYPE_BYTES;
use crate::names::{Decoration, Op, StorageClass};
use crate::{Constant, Id, Inst, Result, Type, scalar};

/// An address, with the layout of what lies there.
type Place<'a> = (Value, &'a Arc<Type>);

impl Body<'_, '_> {
    pub(super) fn copy_instruction(&mut self, inst: Inst) -> Result<()> {
        let [target, source] = inst.words()?;
        let ((to, to_type), (from, from_type)) = (self.pointer(target)?, self.pointer(source)?);
        let is_sized = inst.op == Op::CopyMemorySized;
        let (mut access, rest) = self.access(&to_type, inst.rest(2 + usize::from(is_sized)));
        if !rest.is_empty() {
            access.align = access.align.min(self.access(&from_type, rest).0.align);
        }
        if !is_sized {
            return self.copy((to, &to_type), (from, &from_type), access);
        }
        let size = self.t.declarations.integer(inst.word(2)?);
        let Some(size) = size.filter(|&size| size <= MAX_TYPE_BYTES) else {
            let size = self.integer(inst.word(2)?, Ty::I64, false)?;
            self.copy_in_loops([to, from], size, access.align);
            return Ok(());
        };
        if self.is_zeros(source, size) {
            self.code.effect(IrOp::Zero(size), &[to]);
            return Ok(());
        }
        // An optimiser also copies slices of structs, which may be wholly unset.
        let class = self
            .t
            .declarations
            .type_of(self.whole(target))?
            .storage_class();
        let is_whole = !self.is_optimized() || class == Some(StorageClass::Function);
        let ty = match self
            .copied_type([target, source], size)
            .filter(|_| is_whole)
        {
            Some(ty) => self.t.ir_type(&ty),
            None => self.t.bytes_type(size),
        };
        let align = access.align;
        self.code.effect(IrOp::Copy { ty, align }, &[to, from]);
        Ok(())
    }

    /// LLVM's translator makes a `memset` a copy from a constant.
    fn is_zeros(&self, pointer: Id, size: u64) -> bool {
        let (binary, id) = (self.t.binary, self.whole(pointer));
        binary.definition(id).is_ok_and(|variable| {
            let initial = variable
                .word(1)
                .ok()
                .and_then(|it| self.t.declarations.constant(it));
            variable.op == Op::Variable
                && matches!(initial, Some(Constant::Null))
                && binary.decoration(id, Decoration::Constant).is_some()
                && self.t.stored_type(variable).is_ok_and(|ty| ty.size >= size)
        })
    }

    /// What a copy of bytes moves, by the types that its pointers had before their casts.
    fn copied_type(&self, pointers: [Id; 2], size: u64) -> Option<Arc<Type>> {
        let declarations = self.t.declarations;
        let first_child = |ty: &Arc<Type>| ty.child(0).ok().map(|it| it.0.clone());
        let types = (pointers.into_iter().flat_map(|id| self.aliases(id)))
            .filter_map(|id| declarations.pointee(declarations.type_of(id).ok()?).ok())
            .filter_map(|outer| {
                std::iter::successors(Some(outer), first_child).find(|it| it.size == size)
            });
        // An array of bytes may stand for anything.
        types
            .min_by_key(|ty| ty.scalars)
            .filter(|ty| ty.scalars != 0)
    }

    /// Copies whole words, and then the bytes that are left.
    fn copy_in_loops(&mut self, pointers: [Value; 2], size: Value, align: u32) {
        let mut start = self.code.constant(Ty::I64, 0);
        for align in [align.min(8), 1].into_iter().skip(usize::from(align == 1)) {
            let (code, step) = (&mut self.code, u64::from(align));
            let end = scalar::with(code, Binary::And, size, step.wrapping_neg());
            let [head, turn, done] = [&[Ty::I64][..], &[], &[]].map(|it| code.add_block(it));
            code.jump(head, &[start]);
            let offset = code.switch_to(head)[0];
            let goes_on = code.compare(Compare::ULt, offset, end);
            code.branch(goes_on, turn, Edge::from(done));
            code.switch_to(turn);
            let places = pointers.map(|pointer| code.index(pointer, offset, 1));
            let ty = self.t.bytes_type(step);
            code.effect(IrOp::Copy { ty, align }, &places);
            let next = scalar::with(code, Binary::Add, offset, step);
            code.jump(head, &[next]);
            code.switch_to(done);
            start = end;
        }
    }

    /// Copies between types that have the same parts, in any layouts.
    pub fn copy(&mut self, to: Place, from: Place, access: Access) -> Result<()> {
        to.1.require_supported()?;
        from.1.require_supported()?;
        // The padding of a shader's struct may belong to something else.
        let is_whole = to.1.is_held_in_memory() || !self.t.binary.is_shader();
        if is_whole && self.have_one_layout(to.1, from.1)? {
            let (ty, align) = (self.t.ir_type(to.1), access.align);
            self.code.effect(IrOp::Copy { ty, align }, &[to.0, from.0]);
            return Ok(());
        }
        if to.1.child_count() != from.1.child_count() || to.1.scalars != from.1.scalars {
            malformed!("%{} cannot be copied to %{}", from.1.id, to.1.id);
        }
        if !to.1.is_held_in_memory() {
            let value = self.load(from.0, from.1, access)?;
            let is_copy = to.1.is_aggregate();
            return self.store(to.0, to.1, &value, Access { is_copy, ..access });
        }
        for (index, to_type, to_offset) in to.1.children() {
            self.t.spend(4 * to_type.parts().len())?;
            let (from_type, from_offset) = from.1.child(index)?;
            let to = (self.advance(to.0, to_offset as i64), to_type);
            let from = (self.advance(from.0, from_offset as i64), from_type);
            self.copy(to, from, shifted(access, to_offset | from_offset))?;
        }
        Ok(())
    }

    fn have_one_layout(&mut self, a: &Arc<Type>, b: &Arc<Type>) -> Result<bool> {
        self.t.spend(1)?;
        if Arc::ptr_eq(a, b) {
            return Ok(true);
        }
        if (a.size, a.child_count()) != (b.size, b.child_count()) {
            return Ok(false);
        }
        if let Some((a, b)) = a.elements().zip(b.elements()) {
            return Ok(a.1 == b.1 && self.have_one_layout(a.0, b.0)?);
        }
        for index in 0..a.child_count() {
            let (a, b) = (a.child(index)?, b.child(index)?);
            if a.1 != b.1 || !self.have_one_layout(a.0, b.0)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
