//! Access chains: the address of a member or an element, with the bounds that the source gave it.

use std::sync::Arc;

use clstep_ir::{Array, Op as IrOp, Ty, Value};

use super::{Body, Val};
use crate::error::malformed;
use crate::names::{Decoration, Op};
use crate::{Id, Inst, Kind, Result, Type};

/// A longer name for an array would help nobody.
const MAX_PATH_BYTES: usize = 200;

/// Where a chain has got to.
struct Cursor {
    pointer: Value,
    ty: Arc<Type>,
    /// How the source reaches it; empty if that is not known.
    path: String,
    /// An array of one element ends its struct, and C code indexes past it on purpose.
    is_open_ended: bool,
    /// Other members of a binding come before its last array, and no negative index may reach them.
    is_unsigned: bool,
}

impl Body<'_, '_> {
    /// `inst` gives the sort of chain and the type of its result.
    pub fn access_chain(&mut self, inst: Inst, base: Val, mut indices: &[Id]) -> Result<Val> {
        let (declarations, binary) = (self.t.declarations, self.t.binary);
        let (result, base_id) = (self.result_type(inst)?, inst.word(0)?);
        if matches!(result.kind, Kind::Vector { .. }) {
            result.numbers()?;
        }
        let mut at = Cursor {
            ty: declarations.pointee(&base.ty)?,
            pointer: base.parts[0],
            path: self.path_of(base_id),
            is_open_ended: false,
            is_unsigned: false,
        };
        at.is_open_ended = at.ty.child_count() == 1 && !self.addresses.contains_key(&at.pointer);
        if matches!(inst.op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain) {
            let Some(&element) = indices.split_off_first() else {
                malformed!("it has no element");
            };
            at.ty.require_supported()?;
            let stride = binary.literal(base.ty.id, Decoration::ArrayStride);
            let stride = stride.map_or(at.ty.size, u64::from);
            at.pointer = self.index(&at, element, stride, None)?;
            if declarations.integer(element) != Some(0) {
                self.extend_path(&mut at.path, element);
            }
        }
        for &index in indices {
            at.ty.require_supported()?;
            match at.ty.kind {
                Kind::Struct(_) => self.enter_member(&mut at, index)?,
                _ => self.enter_element(&mut at, index)?,
            }
        }
        if at.ty.child_count() != 0 && !at.path.is_empty() {
            self.paths.insert(inst.result, at.path);
        }
        let Kind::Pointer { class, pointee, .. } = result.kind else {
            malformed!("its result is no pointer");
        };
        let declared = declarations.ty(pointee)?;
        if at.ty.id != pointee || Arc::ptr_eq(declared, &at.ty) {
            return Ok(Val::new(result, [at.pointer]));
        }
        let kind = Kind::Pointer {
            class,
            pointee,
            laid_out: Some(at.ty),
        };
        Ok(Val::new(
            &Arc::new(Type::new(result.id, kind)),
            [at.pointer],
        ))
    }

    fn enter_member(&mut self, at: &mut Cursor, index: Id) -> Result<()> {
        let (parent, index) = (at.ty.clone(), self.t.declarations.require_integer(index)?);
        let (member, offset) = parent.child(index)?;
        let name = self.t.binary.member_name(parent.id, index as u32);
        let is_last = index + 1 == parent.child_count();
        at.pointer = self.advance(at.pointer, offset as i64);
        if let Kind::Array { length, stride, .. } = member.kind
            && self.bounds_members()
        {
            let name = name.map_or_else(|| format!("m{index}"), str::to_owned);
            let length = length.filter(|&length| length != 0 && !is_last);
            let array = length.map(|length| Array { length, name });
            at.pointer = self.confine(at.pointer, stride, array);
        }
        at.path = match name {
            Some(name) if at.path.is_empty() || at.path.len() > MAX_PATH_BYTES => name.into(),
            Some(name) => format!("{}.{name}", at.path),
            None => String::new(),
        };
        at.is_open_ended = is_last && member.child_count() == 1;
        at.is_unsigned = offset > 0 && matches!(member.kind, Kind::Array { length: None, .. });
        at.ty = member.clone();
        Ok(())
    }

    /// Whether a pointer that comes from a struct's array must stay in that array.
    pub(super) fn bounds_members(&self) -> bool {
        !self.is_optimized() && !self.t.binary.is_shader()
    }

    pub(super) fn confine(&mut self, pointer: Value, stride: u64, array: Option<Array>) -> Value {
        let array = array.map(Arc::new);
        let confined = (self.code).value(IrOp::Confine { stride, array }, &[pointer], Ty::Ptr);
        let known = self.addresses.get(&pointer).copied();
        self.addresses.extend(known.map(|it| (confined, it)));
        confined
    }

    fn enter_element(&mut self, at: &mut Cursor, index: Id) -> Result<()> {
        let Some((element, stride)) = at.ty.elements() else {
            malformed!("%{} has no elements", at.ty.id);
        };
        // An optimiser may reach the next row through the end of this one.
        let is_open = at.is_open_ended && !self.t.binary.is_shader() || self.is_optimized();
        let length = at.ty.child_count();
        let array = (length != 0 && !is_open).then(|| Array {
            length,
            name: at.path.clone(),
        });
        at.pointer = self.index(at, index, stride, array)?;
        self.extend_path(&mut at.path, index);
        (at.ty, at.is_open_ended, at.is_unsigned) = (element.clone(), false, false);
        Ok(())
    }

    fn index(&mut self, at: &Cursor, id: Id, stride: u64, array: Option<Array>) -> Result<Value> {
        let declarations = self.t.declarations;
        let number = declarations.type_of(id)?.numbers()?.0;
        let known = declarations
            .integer(id)
            .filter(|&it| it <= number.mask() / 2);
        if let Some(index) =
            known.filter(|&it| array.as_ref().is_none_or(|array| it < array.length))
            && let Some(bytes) = (index as i64).checked_mul(stride as i64)
        {
            return Ok(self.advance(at.pointer, bytes));
        }
        let index = self.integer(id, Ty::I64, !at.is_unsigned)?;
        let array = array.map(Arc::new);
        Ok((self.code).value(IrOp::Index { stride, array }, &[at.pointer, index], Ty::Ptr))
    }

    fn path_of(&self, pointer: Id) -> String {
        let known = self.paths.get(&pointer).map(String::as_str);
        let path = known.or_else(|| self.name_of(pointer)).unwrap_or_default();
        path[..path.floor_char_boundary(MAX_PATH_BYTES)].into()
    }

    /// The name of a variable or a parameter, also for what is loaded or converted from one.
    fn name_of(&self, mut id: Id) -> Option<&str> {
        for _ in 0..3 {
            let inst = self.t.binary.definition(id).ok()?;
            match inst.op {
                Op::Variable | Op::FunctionParameter => return self.t.binary.name(id),
                Op::Load | Op::SConvert | Op::UConvert => id = inst.word(0).ok()?,
                _ => break,
            }
        }
        None
    }

    fn extend_path(&self, path: &mut String, index: Id) {
        if path.is_empty() || path.len() > MAX_PATH_BYTES {
            return;
        }
        *path += &match (self.t.declarations.integer(index), self.name_of(index)) {
            (Some(number), _) => format!("[{number}]"),
            (_, Some(name)) if name.len() < MAX_PATH_BYTES => format!("[{name}]"),
            _ => "[...]".into(),
        };
    }
}
