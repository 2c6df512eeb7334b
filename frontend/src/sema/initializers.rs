//! Initialisers, with designators and C's rules for braces that are left out.

use clstep_ir::{self as ir, Op, Relocation, Type, TypeId};

use super::code::Known;
use super::expressions::Rvalue;
use super::places::{Place, align_at};
use super::{Lowerer, Result};
use crate::ast::{Designator, ExprId, ExprKind, InitList, Initializer};
use crate::limits::{MAX_RANGE, MAX_STATIC_BYTES};
use crate::location::Loc;

/// Where an initialiser's values go.
enum Target<'a> {
    /// Stores, at run time.
    Memory(&'a Place),
    /// The first contents of a constant or global variable.
    Contents(&'a mut ir::Initializer),
}

struct Filling<'a> {
    target: Target<'a>,
    /// Every byte before this one has been written.
    covered: u64,
    /// No byte from this one on has been written.
    reached: u64,
    /// How many values ranges of designators have repeated.
    repeated: u64,
}

impl Filling<'_> {
    fn new(target: Target) -> Filling {
        Filling {
            target,
            covered: 0,
            reached: 0,
            repeated: 0,
        }
    }
}

/// A part of the object that is being initialised.
#[derive(Clone, Copy)]
struct Part {
    ty: TypeId,
    offset: u64,
    /// Whether it is the whole object, which grows if it is an array of no given length.
    is_whole: bool,
}

impl Part {
    fn inner(self, ty: TypeId, offset: u64) -> Part {
        Part {
            ty,
            offset: self.offset.saturating_add(offset),
            is_whole: false,
        }
    }
}

/// An aggregate, and the index of its member or element that comes next.
#[derive(Clone, Copy)]
struct Level {
    part: Part,
    index: u64,
}

impl Lowerer<'_> {
    /// Initialises a private object, and gives its type, with the length of an array that had none.
    pub(super) fn initialize(
        &mut self,
        place: &Place,
        with: Initializer,
        loc: Loc,
    ) -> Result<TypeId> {
        // How much is to be zeroed, if anything, is known only afterwards.
        let (block, position, span) = (self.code.block, self.code.position(), self.span(loc));
        let mut filling = Filling::new(Target::Memory(place));
        let ty = self.fill_whole(&mut filling, place.ty, with, loc)?;
        let needs_zeros = self.is_aggregate(ty) || matches!(with, Initializer::List(_));
        if needs_zeros && filling.covered < self.size(ty) {
            let zero = ir::Inst {
                op: Op::Zero(self.size(ty)),
                args: [place.pointer][..].into(),
                results: ir::Values::new(),
                span,
                inlined: ir::Inlined::default(),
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
        let mut filling = Filling::new(Target::Contents(&mut contents));
        let ty = self.unevaluated(|this| this.fill_whole(&mut filling, ty, with, loc))?;
        self.linker.contents_bytes += contents.bytes.len() as u64;
        Ok((contents, ty))
    }

    fn fill_whole(
        &mut self,
        filling: &mut Filling,
        ty: TypeId,
        with: Initializer,
        loc: Loc,
    ) -> Result<TypeId> {
        let count = self.fill(
            filling,
            Part {
                ty,
                offset: 0,
                is_whole: true,
            },
            with,
        )?;
        match self.array(ty) {
            Some((element, 0)) => self.array_type(element, count, loc),
            _ => Ok(ty),
        }
    }

    /// Initialises all of one part, and tells how many elements of an array that took.
    fn fill(&mut self, filling: &mut Filling, part: Part, with: Initializer) -> Result<u64> {
        let list = match with {
            Initializer::List(list) => &self.ast.lists[list],
            Initializer::Expr(expr) if self.array(part.ty).is_some() => {
                return match self.string_for(part.ty, expr) {
                    Some(text) => self.fill_string(filling, part, text, self.loc(expr)),
                    None => self.fail(
                        self.loc(expr),
                        "an array is initialised by a list in braces",
                    ),
                };
            }
            Initializer::Expr(expr) => {
                let value = self.value(expr)?;
                return self.write(filling, part, value, self.loc(expr)).map(|()| 1);
            }
        };
        self.clear(filling, part, list.loc);
        let plain = |item: &crate::ast::InitItem| match item.value {
            Initializer::Expr(expr) if item.designators.is_empty() => Some(expr),
            _ => None,
        };
        match &list.items[..] {
            [] => Ok(0),
            [only] if plain(only).is_some_and(|expr| self.string_for(part.ty, expr).is_some()) => {
                self.fill(filling, part, only.value)
            }
            _ if self.is_aggregate(part.ty) => self.fill_aggregate(filling, part, list),
            items if self.vector(part.ty).is_some() => {
                let Some(parts) = items.iter().map(plain).collect::<Option<Vec<_>>>() else {
                    return match items {
                        [only] if only.designators.is_empty() => {
                            self.fill(filling, part, only.value)
                        }
                        _ => self.fail(
                            list.loc,
                            "a vector's components are listed plainly, in order",
                        ),
                    };
                };
                let value = self.concatenate(part.ty, &parts, list.loc)?;
                self.write(filling, part, value, list.loc).map(|()| 1)
            }
            [only] if only.designators.is_empty() => self.fill(filling, part, only.value),
            _ => self.fail(list.loc, format!("{} takes one value", self.a(part.ty))),
        }
    }

    fn fill_aggregate(
        &mut self,
        filling: &mut Filling,
        whole: Part,
        list: &InitList,
    ) -> Result<u64> {
        // The aggregates that are open: the one with the braces, then those whose are left out.
        let mut levels = vec![Level {
            part: whole,
            index: 0,
        }];
        let mut count = 0;
        for item in &list.items {
            let loc = match item.value {
                Initializer::Expr(expr) => self.loc(expr),
                Initializer::List(list) => self.ast.lists[list].loc,
            };
            let repeats = self.designate(&mut levels, &item.designators, loc)?;
            filling.repeated += repeats.saturating_sub(1);
            if filling.repeated >= MAX_RANGE {
                return self.fail(
                    loc,
                    format!("the ranges of an initialiser span at most {MAX_RANGE} values"),
                );
            }
            let depth = levels.len();
            for _ in 0..repeats {
                if self.next_part(&mut levels).is_none() {
                    self.warn(
                        loc,
                        format!("{} has no room for this value", self.a(whole.ty)),
                    );
                    continue;
                }
                self.fill_next(filling, &mut levels, item.value, loc)?;
                if repeats > 1 {
                    levels.truncate(depth);
                }
                count = count.max(levels[0].index + 1);
                self.advance(&mut levels);
            }
        }
        Ok(count)
    }

    /// Gives one item to the next part, or to the first thing inside it that it suits.
    fn fill_next(
        &mut self,
        filling: &mut Filling,
        levels: &mut Vec<Level>,
        with: Initializer,
        loc: Loc,
    ) -> Result<()> {
        let mut value: Option<Rvalue> = None;
        loop {
            let Some(part) = self.next_part(levels) else {
                return self.fail(loc, "there is no room for this value");
            };
            let expr = match with {
                Initializer::Expr(expr) if self.string_for(part.ty, expr).is_none() => expr,
                _ => return self.fill(filling, part, with).map(drop),
            };
            let is_string = matches!(self.ast.exprs[expr].kind, ExprKind::String(_));
            if value.is_none() && !(is_string && self.is_aggregate(part.ty)) {
                value = Some(self.value(expr)?);
            }
            let suits =
                |value: &mut Rvalue| !self.is_aggregate(part.ty) || self.is_same(part.ty, value.ty);
            if let Some(value) = value.take_if(suits) {
                return self.write(filling, part, value, loc);
            }
            levels.push(Level { part, index: 0 });
        }
    }

    /// The part that a level is at, unless it is past its end.
    fn part_at(&self, Level { part, index }: Level) -> Option<Part> {
        if let Some((ty, length)) = self.array(part.ty) {
            let element = part.inner(ty, index.saturating_mul(self.size(ty)));
            return (index < length || length == 0 && part.is_whole).then_some(element);
        }
        let field = self.fields(part.ty).get(index as usize)?;
        Some(part.inner(field.ty, field.offset))
    }

    /// Leaves the aggregates that are full, and gives the part that comes next.
    fn next_part(&self, levels: &mut Vec<Level>) -> Option<Part> {
        loop {
            let part = self.part_at(*levels.last()?);
            if part.is_some() || levels.len() == 1 {
                return part;
            }
            levels.pop();
            self.advance(levels);
        }
    }

    fn advance(&self, levels: &mut [Level]) {
        if let Some(level) = levels.last_mut() {
            let is_union = self.is_union(level.part.ty);
            level.index = if is_union {
                self.fields(level.part.ty).len() as u64
            } else {
                level.index + 1
            };
        }
    }

    /// Moves to the part that designators name, and tells how many parts from there get the value.
    fn designate(&mut self, levels: &mut Vec<Level>, path: &[Designator], loc: Loc) -> Result<u64> {
        if path.is_empty() {
            return Ok(1);
        }
        let (mut part, mut repeats) = (levels[0].part, 1);
        levels.clear();
        for &designator in path {
            if repeats > 1 {
                return self.fail(loc, "a range can only be the last designator");
            }
            let indices = match designator {
                Designator::Field(name) => self
                    .find_member(part.ty, name)?
                    .into_iter()
                    .map(|index| index as u64)
                    .collect(),
                Designator::Index(index) => vec![self.designated_index(part.ty, index)?],
                Designator::Range(first, last) => {
                    let first = self.designated_index(part.ty, first)?;
                    repeats = (self.designated_index(part.ty, last)? + 1).saturating_sub(first);
                    vec![first]
                }
            };
            for index in indices {
                levels.push(Level { part, index });
                let Some(inner) = self.part_at(Level { part, index }) else {
                    return self.fail(loc, "there is no room for this value");
                };
                part = inner;
            }
        }
        Ok(repeats)
    }

    fn designated_index(&mut self, ty: TypeId, expr: ExprId) -> Result<u64> {
        let (index, loc) = (self.constant_integer(expr)?, self.loc(expr));
        let end = match self.array(ty) {
            Some((_, 0)) => MAX_STATIC_BYTES,
            Some((_, length)) => length,
            None => 0,
        };
        match u64::try_from(index) {
            Ok(index) if index < end => Ok(index),
            _ => self.fail(loc, format!("`{}` has no element {index}", self.name(ty))),
        }
    }

    fn fill_string(
        &mut self,
        filling: &mut Filling,
        part: Part,
        text: &[u8],
        loc: Loc,
    ) -> Result<u64> {
        let Some((element, length)) = self.array(part.ty) else {
            return Ok(0);
        };
        let room = if length == 0 && part.is_whole {
            text.len()
        } else {
            length as usize
        };
        if text.len() > room {
            self.warn(
                loc,
                format!("this string is too long for {}", self.a(part.ty)),
            );
        }
        self.clear(filling, part, loc);
        for (offset, &byte) in (0..).zip(text.iter().take(room)) {
            let value = Rvalue::single(element, self.code.constant(ir::Ty::I8, byte.into()));
            self.write(filling, part.inner(element, offset), value, loc)?;
        }
        Ok(text.len() as u64 + 1)
    }

    /// Braces replace all that an earlier designator put into their part.
    fn clear(&mut self, filling: &mut Filling, part: Part, loc: Loc) {
        if part.offset >= filling.reached {
            return;
        }
        let (start, end) = (part.offset, part.offset + self.size(part.ty));
        match &mut filling.target {
            Target::Memory(place) => {
                self.at(loc);
                let pointer = self.code.field(place.pointer, start);
                self.code.effect(Op::Zero(end - start), &[pointer]);
            }
            Target::Contents(contents) => {
                contents.bytes[start as usize..end.min(filling.reached) as usize].fill(0);
                contents
                    .pointers
                    .retain(|pointer| !(start..end).contains(&pointer.offset));
            }
        }
    }

    fn write(&mut self, filling: &mut Filling, part: Part, value: Rvalue, loc: Loc) -> Result<()> {
        let ty = match *self.resolve(part.ty) {
            Type::Atomic(scalar) => self.number_type(scalar),
            _ => part.ty,
        };
        let value = self.convert(value, ty, loc)?;
        let end = part.offset.saturating_add(self.size(ty));
        if end > MAX_STATIC_BYTES - self.linker.contents_bytes {
            return self.fail(loc, "this initialiser is too large");
        }
        if matches!(filling.target, Target::Contents(_)) {
            self.clear(filling, part, loc);
        }
        match &mut filling.target {
            Target::Memory(whole) => {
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
        if part.offset <= filling.covered {
            filling.covered = filling.covered.max(end);
        }
        filling.reached = filling.reached.max(end);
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

impl<'a> Lowerer<'a> {
    /// The text of `expr`, if it is a string and `ty` an array of characters.
    fn string_for(&self, ty: TypeId, expr: ExprId) -> Option<&'a [u8]> {
        let (element, _) = self.array(ty)?;
        match &self.ast.exprs[self.without_parentheses(expr)].kind {
            ExprKind::String(text) if self.integer(element)?.size() == 1 => Some(text),
            _ => None,
        }
    }
}
