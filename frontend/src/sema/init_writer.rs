//! Puts the values of an initialiser in place: by stores, or as a variable's first contents.

use clstep_ir::{self as ir, Op, Relocation, Type, TypeId};

use super::code::Known;
use super::expressions::Rvalue;
use super::places::{Place, align_at};
use super::{Lowerer, Result};
use crate::ast::Initializer;
use crate::limits::MAX_STATIC_BYTES;
use crate::location::Loc;

/// Where an initialiser's values go.
enum Target<'a> {
    /// Stores, at run time.
    Memory(&'a Place),
    /// The first contents of a constant or global variable.
    Contents(&'a mut ir::Initializer),
}

pub(super) struct InitWriter<'a> {
    target: Target<'a>,
    /// Every byte before this one has been written.
    covered: u64,
    /// No byte from this one on has been written.
    reached: u64,
    /// How many values ranges of designators have repeated.
    pub repeated: u64,
}

impl InitWriter<'_> {
    fn new(target: Target) -> InitWriter {
        InitWriter {
            target,
            covered: 0,
            reached: 0,
            repeated: 0,
        }
    }
}

/// A part of the object that is being initialised.
#[derive(Clone, Copy)]
pub(super) struct Subobject {
    pub ty: TypeId,
    pub offset: u64,
    /// Whether it is the whole object, which grows if it is an array of no given length.
    pub is_whole: bool,
}

impl Subobject {
    pub(super) fn inner(self, ty: TypeId, offset: u64) -> Subobject {
        Subobject {
            ty,
            offset: self.offset.saturating_add(offset),
            is_whole: false,
        }
    }
}

impl Lowerer<'_> {
    /// Initialises a private object, and gives its type, with the length of an array that had none.
    pub(super) fn initialize(
        &mut self,
        place: &Place,
        with: Initializer,
        loc: Loc,
    ) -> Result<TypeId> {
        // Whether any bytes need zeroing is known only after the stores, so the `Zero` is inserted
        // here later.
        let (block, position, span) = (self.code.block, self.code.position(), self.span(loc));
        let mut writer = InitWriter::new(Target::Memory(place));
        let ty = self.fill_whole(&mut writer, place.ty, with, loc)?;
        let needs_zeros = self.is_aggregate(ty) || matches!(with, Initializer::List(_));
        if needs_zeros && writer.covered < self.size(ty) {
            let zero = ir::Inst {
                op: Op::Zero(self.size(ty)),
                args: [place.pointer][..].into(),
                results: ir::Values::new(),
                span,
                inlined: ir::Inlined::default(),
                freedom: None,
            };
            self.code.function.blocks[block]
                .insts
                .insert(position, zero);
        }
        Ok(ty)
    }

    /// The contents that an initialiser gives at build time, and their type.
    pub(super) fn contents(
        &mut self,
        ty: TypeId,
        with: Initializer,
        loc: Loc,
    ) -> Result<(ir::Initializer, TypeId)> {
        let mut contents = ir::Initializer::default();
        let mut writer = InitWriter::new(Target::Contents(&mut contents));
        let ty = self.unevaluated(|this| this.fill_whole(&mut writer, ty, with, loc))?;
        self.linker.contents_bytes += contents.bytes.len() as u64;
        Ok((contents, ty))
    }

    /// Zeroes a subobject before a braced list fills it, since the list overrides what earlier
    /// designators put there.
    pub(super) fn clear(&mut self, writer: &mut InitWriter, part: Subobject, loc: Loc) {
        if part.offset >= writer.reached {
            return;
        }
        let (start, end) = (part.offset, part.offset + self.size(part.ty));
        match &mut writer.target {
            Target::Memory(place) => {
                self.at(loc);
                let pointer = self.code.field(place.pointer, start);
                self.code.effect(Op::Zero(end - start), &[pointer]);
            }
            Target::Contents(contents) => {
                contents.bytes[start as usize..end.min(writer.reached) as usize].fill(0);
                contents
                    .pointers
                    .retain(|pointer| !(start..end).contains(&pointer.offset));
            }
        }
    }

    pub(super) fn write(
        &mut self,
        writer: &mut InitWriter,
        part: Subobject,
        value: Rvalue,
        loc: Loc,
    ) -> Result<()> {
        let ty = match *self.resolve(part.ty) {
            Type::Atomic(scalar) => self.number_type(scalar),
            _ => part.ty,
        };
        let value = self.convert(value, ty, loc)?;
        let end = part.offset.saturating_add(self.size(ty));
        if end > MAX_STATIC_BYTES - self.linker.contents_bytes {
            return self.fail(loc, "this initialiser is too large");
        }
        if matches!(writer.target, Target::Contents(_)) {
            self.clear(writer, part, loc);
        }
        match &mut writer.target {
            Target::Memory(whole) => {
                self.check_code_size(loc)?;
                self.at(loc);
                let align = align_at(whole.align, part.offset).min(self.types().align(ty));
                let pointer = match part.offset {
                    0 => whole.pointer,
                    offset => self.code.field(whole.pointer, offset),
                };
                self.store(
                    &Place {
                        pointer,
                        ty,
                        align,
                        ..(*whole).clone()
                    },
                    &value,
                );
                self.remember_constant(whole, &value);
            }
            Target::Contents(contents) => {
                contents
                    .bytes
                    .resize(contents.bytes.len().max(end as usize), 0);
                if self.encode(&value, part.offset, contents).is_none() {
                    return self.fail(loc, "this initialiser must be a constant");
                }
            }
        }
        if part.offset <= writer.covered {
            writer.covered = writer.covered.max(end);
        }
        writer.reached = writer.reached.max(end);
        Ok(())
    }

    /// Lets a private `const` number stand in constant expressions, as compilers do.
    fn remember_constant(&mut self, place: &Place, value: &Rvalue) {
        if place.qualifiers.is_const
            && !place.qualifiers.is_volatile
            && !self.is_aggregate(place.ty)
            && self.code.known(value.lanes[0]) != Known::Nothing
            && let Known::Address(variable, 0) = self.code.known(place.pointer)
        {
            let bytes = vec![0; self.size(place.ty) as usize];
            let mut contents = ir::Initializer {
                bytes,
                pointers: Vec::new(),
            };
            if self.encode(value, 0, &mut contents).is_some() {
                self.linker.private_constants.insert(variable, contents);
            }
        }
    }

    /// Writes a value's bytes, if they are known.
    fn encode(&self, value: &Rvalue, offset: u64, contents: &mut ir::Initializer) -> Option<()> {
        if self.is_aggregate(value.ty) {
            let Known::Address(variable, start) = self.code.known(value.lanes[0]) else {
                return None;
            };
            let (source, start) = (
                self.linker.constant_contents(variable)?,
                u64::try_from(start).ok()?,
            );
            let size = self.size(value.ty);
            let bytes = source.bytes.iter().skip(start as usize).take(size as usize);
            contents.bytes[offset as usize..]
                .iter_mut()
                .zip(bytes)
                .for_each(|(to, from)| *to = *from);
            let inside = source
                .pointers
                .iter()
                .filter(|p| (start..start + size).contains(&p.offset));
            let moved = inside.map(|&p| Relocation {
                offset: p.offset - start + offset,
                ..p
            });
            contents.pointers.extend(moved);
            return Some(());
        }
        let size = self.code.ty(value.lanes[0]).size() as usize;
        for (at, &lane) in (offset as usize..).step_by(size).zip(&value.lanes) {
            match self.code.known(lane) {
                Known::Address(target, addend) if self.linker.is_static(target) => {
                    contents.pointers.push(Relocation {
                        offset: at as u64,
                        target,
                        addend,
                    });
                }
                _ => contents.bytes[at..at + size]
                    .copy_from_slice(&self.code.bits(lane)?.to_le_bytes()[..size]),
            }
        }
        Some(())
    }
}
