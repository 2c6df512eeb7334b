//! Building and taking apart vectors, matrices, arrays and structs.

use std::ops::Range;
use std::sync::Arc;

use clstep_ir::{Access, Compare, Ty, Value, Values};

use super::{Body, Val};
use crate::error::malformed;
use crate::names::Op;
use crate::{Inst, Kind, Result, Type, scalar};

/// A part of a composite, by its offset in memory and by its place among the scalars.
struct Part<'a> {
    ty: &'a Arc<Type>,
    offset: u64,
    scalars: Range<usize>,
}

fn locate<'a>(mut ty: &'a Arc<Type>, path: &[u32]) -> Result<Part<'a>> {
    let (mut offset, mut first) = (0, 0u64);
    for &index in path {
        let (child, at) = ty.child(index.into())?;
        let before = match &ty.kind {
            _ if ty.is_held_in_memory() => 0,
            Kind::Struct(members) => members[..index as usize]
                .iter()
                .map(|it| it.ty.scalars)
                .sum(),
            _ => child.scalars * u64::from(index),
        };
        (ty, offset, first) = (child, offset + at, first + before);
    }
    let scalars = first as usize..first.saturating_add(ty.scalars) as usize;
    Ok(Part {
        ty,
        offset,
        scalars,
    })
}

impl Body<'_, '_> {
    pub(super) fn composite(&mut self, inst: Inst) -> Result<bool> {
        let parts = match inst.op {
            Op::CopyObject | Op::ExpectKHR | Op::ArithmeticFenceEXT => {
                let value = self.get(inst.word(0)?)?;
                self.checked(inst, self.result_type(inst)?, &value.parts)?;
                self.define(inst.result, value);
                return Ok(true);
            }
            Op::CopyLogical => {
                let value = self.get(inst.word(0)?)?;
                self.in_layout(value, self.result_type(inst)?)?
            }
            Op::CompositeExtract => {
                let whole = self.get(inst.word(0)?)?;
                let part = self.extract(&whole, inst.rest(1))?;
                self.in_layout(part, self.result_type(inst)?)?
            }
            Op::CompositeInsert => self.insert(inst)?,
            Op::CompositeConstruct => {
                let parts = inst.operands.iter().map(|&id| self.get(id));
                let parts = parts.collect::<Result<Vec<_>>>()?;
                self.construct(self.result_type(inst)?, &parts)?
            }
            Op::CompositeConstructReplicateEXT => {
                let (ty, part) = (self.result_type(inst)?, self.get(inst.word(0)?)?);
                let count = ty.child_count().min(1 << 24) as usize;
                self.t.spend(count * size_of::<Val>())?;
                self.construct(ty, &vec![part; count])?
            }
            Op::VectorShuffle => self.shuffle(inst)?,
            Op::VectorExtractDynamic | Op::VectorInsertDynamic => self.dynamic_lane(inst)?,
            Op::Select => self.select(inst)?,
            _ => return Ok(false),
        };
        self.finish(inst, parts).map(|()| true)
    }

    fn extract(&mut self, whole: &Val, path: &[u32]) -> Result<Val> {
        let part = locate(&whole.ty, path)?;
        if !whole.ty.is_held_in_memory() {
            return Ok(Val::new(part.ty, whole.parts[part.scalars].iter().copied()));
        }
        let pointer = self.advance(whole.parts[0], part.offset as i64);
        match part.ty.is_held_in_memory() {
            true => Ok(Val::new(part.ty, [pointer])),
            false => self.load(pointer, part.ty, Access::aligned(1)),
        }
    }

    /// The parts of a value as one of a type that may differ in its layout.
    fn in_layout(&mut self, value: Val, ty: &Arc<Type>) -> Result<Values> {
        if !ty.is_held_in_memory() || Arc::ptr_eq(ty, &value.ty) {
            return Ok(value.parts);
        }
        let copy = self.temporary(ty)?;
        self.store(copy, ty, &value, Access::aligned(1))?;
        Ok([copy][..].into())
    }

    fn insert(&mut self, inst: Inst) -> Result<Values> {
        let (new, mut whole) = (self.get(inst.word(0)?)?, self.get(inst.word(1)?)?);
        let part = locate(&whole.ty, inst.rest(2))?;
        if !whole.ty.is_held_in_memory() {
            let new = self.checked(inst, part.ty, &new.parts)?;
            whole.parts[part.scalars].copy_from_slice(&new.parts);
            return Ok(whole.parts);
        }
        let copy = self.spill(&whole)?;
        let pointer = self.advance(copy, part.offset as i64);
        self.store(pointer, part.ty, &new, Access::aligned(1))?;
        Ok([copy][..].into())
    }

    pub fn construct(&mut self, ty: &Arc<Type>, parts: &[Val]) -> Result<Values> {
        if !ty.is_held_in_memory() {
            return Ok(parts.iter().flat_map(|it| &it.parts).copied().collect());
        }
        let whole = self.temporary(ty)?;
        for (index, part) in (0..).zip(parts) {
            let (child, offset) = ty.child(index)?;
            let pointer = self.advance(whole, offset as i64);
            self.store(pointer, child, part, Access::aligned(1))?;
        }
        Ok([whole][..].into())
    }

    fn shuffle(&mut self, inst: Inst) -> Result<Values> {
        let mut lanes = self.get(inst.word(0)?)?.parts;
        lanes.extend(self.get(inst.word(1)?)?.parts);
        let pick = |&index: &u32| match (lanes.get(index as usize), lanes.first()) {
            (Some(&lane), _) => Ok(lane),
            (_, Some(&first)) if index == u32::MAX => Ok(self.undefined(self.code.ty(first))),
            _ => malformed!("its vectors have no lane {index}"),
        };
        inst.rest(2).iter().map(pick).collect()
    }

    /// Past the last lane nothing is set, and zero is read. That is what `get_global_id(3)` needs.
    fn dynamic_lane(&mut self, inst: Inst) -> Result<Values> {
        let is_insertion = inst.op == Op::VectorInsertDynamic;
        let vector = self.get(inst.word(0)?)?;
        let (number, _) = vector.ty.numbers()?;
        let id = inst.word(1 + usize::from(is_insertion))?;
        let known = self.t.declarations.integer(id).map(|it| it as usize);
        let mut lanes = vector.parts;
        let mut other = match is_insertion {
            true => self.scalar(inst.word(1)?)?,
            false => self.code.constant(number.ty(), 0),
        };
        if let Some(lane) = known.and_then(|at| lanes.get_mut(at)) {
            std::mem::swap(lane, &mut other);
        } else {
            let index = self.integer(id, Ty::I64, false)?;
            for (at, lane) in (0..).zip(&mut lanes) {
                let is_it = scalar::is(&mut self.code, index, Compare::Eq, at);
                match is_insertion {
                    true => *lane = self.code.select(is_it, other, *lane),
                    false => other = self.code.select(is_it, *lane, other),
                }
            }
        }
        Ok(if is_insertion {
            lanes
        } else {
            [other][..].into()
        })
    }

    fn select(&mut self, inst: Inst) -> Result<Values> {
        let [condition, then, otherwise] = inst.words()?.map(|id| self.get(id));
        let (conditions, then, otherwise) = (condition?.parts, then?.parts, otherwise?.parts);
        let sides = then
            .into_iter()
            .zip(otherwise)
            .zip(conditions.iter().cycle());
        let choose =
            |((then, otherwise), &condition): ((Value, Value), &Value)| match then == otherwise {
                true => then,
                false => self.code.select(condition, then, otherwise),
            };
        Ok(sides.map(choose).collect())
    }
}
