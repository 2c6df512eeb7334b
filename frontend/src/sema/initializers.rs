//! Which part of an object each value of an initialiser is for: designators, and C's rules for
//! braces that are left out.

use clstep_ir::{Ty, TypeId};

use super::expressions::Rvalue;
use super::init_writer::{InitWriter, Subobject};
use super::{Lowerer, Result};
use crate::ast::{Designator, ExprId, ExprKind, InitItem, InitList, Initializer};
use crate::limits::{MAX_RANGE, MAX_STATIC_BYTES};
use crate::location::Loc;

/// An aggregate, and the index of its member or element that comes next.
#[derive(Clone, Copy)]
struct Cursor {
    part: Subobject,
    index: u64,
}

impl Lowerer<'_> {
    /// Gives the object's type, with the length of an array that had none.
    pub(super) fn fill_whole(
        &mut self,
        writer: &mut InitWriter,
        ty: TypeId,
        with: Initializer,
        loc: Loc,
    ) -> Result<TypeId> {
        let count = self.fill(
            writer,
            Subobject {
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
    fn fill(&mut self, writer: &mut InitWriter, part: Subobject, with: Initializer) -> Result<u64> {
        let list = match with {
            Initializer::List(list) => &self.ast.lists[list],
            Initializer::Expr(expr) if self.array(part.ty).is_some() => {
                return match self.string_for(part.ty, expr) {
                    Some(text) => self.fill_string(writer, part, text, self.loc(expr)),
                    None => self.fail(
                        self.loc(expr),
                        "an array is initialised by a list in braces",
                    ),
                };
            }
            Initializer::Expr(expr) => {
                let value = self.value(expr)?;
                return self.write(writer, part, value, self.loc(expr)).map(|()| 1);
            }
        };
        self.clear(writer, part, list.loc);
        let plain = |item: &InitItem| match item.value {
            Initializer::Expr(expr) if item.designators.is_empty() => Some(expr),
            _ => None,
        };
        match &list.items[..] {
            [] => Ok(0),
            [only] if plain(only).is_some_and(|expr| self.string_for(part.ty, expr).is_some()) => {
                self.fill(writer, part, only.value)
            }
            _ if self.is_aggregate(part.ty) => self.fill_aggregate(writer, part, list),
            items if self.vector(part.ty).is_some() => {
                let Some(parts) = items.iter().map(plain).collect::<Option<Vec<_>>>() else {
                    return match items {
                        [only] if only.designators.is_empty() => {
                            self.fill(writer, part, only.value)
                        }
                        _ => self.fail(
                            list.loc,
                            "a vector's components are listed plainly, in order",
                        ),
                    };
                };
                let value = self.concatenate(part.ty, &parts, list.loc)?;
                self.write(writer, part, value, list.loc).map(|()| 1)
            }
            [only] if only.designators.is_empty() => self.fill(writer, part, only.value),
            _ => self.fail(
                list.loc,
                format!("{} takes one value", self.with_article(part.ty)),
            ),
        }
    }

    fn fill_aggregate(
        &mut self,
        writer: &mut InitWriter,
        whole: Subobject,
        list: &InitList,
    ) -> Result<u64> {
        // The open aggregates: first the one that has the braces, then those whose braces are
        // elided.
        let mut cursors = vec![Cursor {
            part: whole,
            index: 0,
        }];
        let mut count = 0;
        for item in &list.items {
            let loc = match item.value {
                Initializer::Expr(expr) => self.loc(expr),
                Initializer::List(list) => self.ast.lists[list].loc,
            };
            let repeats = self.designate(&mut cursors, &item.designators, loc)?;
            writer.repeated += repeats.saturating_sub(1);
            if writer.repeated >= MAX_RANGE {
                return self.fail(
                    loc,
                    format!("the ranges of an initialiser span at most {MAX_RANGE} values"),
                );
            }
            let depth = cursors.len();
            for _ in 0..repeats {
                if self.next_part(&mut cursors).is_none() {
                    self.warn(
                        loc,
                        format!("{} has no room for this value", self.with_article(whole.ty)),
                    );
                    continue;
                }
                self.fill_next(writer, &mut cursors, item.value, loc)?;
                if repeats > 1 {
                    cursors.truncate(depth);
                }
                count = count.max(cursors[0].index + 1);
                self.advance(&mut cursors);
            }
        }
        Ok(count)
    }

    /// Gives one item to the next part, or to the first thing inside it that it suits.
    fn fill_next(
        &mut self,
        writer: &mut InitWriter,
        cursors: &mut Vec<Cursor>,
        with: Initializer,
        loc: Loc,
    ) -> Result<()> {
        let mut value: Option<Rvalue> = None;
        loop {
            let Some(part) = self.next_part(cursors) else {
                return self.fail(loc, "there is no room for this value");
            };
            let expr = match with {
                Initializer::Expr(expr) if self.string_for(part.ty, expr).is_none() => expr,
                _ => return self.fill(writer, part, with).map(drop),
            };
            let is_string = matches!(self.ast.exprs[expr].kind, ExprKind::String(_));
            if value.is_none() && !(is_string && self.is_aggregate(part.ty)) {
                value = Some(self.value(expr)?);
            }
            let suits =
                |value: &mut Rvalue| !self.is_aggregate(part.ty) || self.is_same(part.ty, value.ty);
            if let Some(value) = value.take_if(suits) {
                return self.write(writer, part, value, loc);
            }
            cursors.push(Cursor { part, index: 0 });
        }
    }

    /// The subobject that a cursor is at, unless it is past the end.
    fn part_at(&self, Cursor { part, index }: Cursor) -> Option<Subobject> {
        if let Some((ty, length)) = self.array(part.ty) {
            let element = part.inner(ty, index.saturating_mul(self.size(ty)));
            return (index < length || length == 0 && part.is_whole).then_some(element);
        }
        let field = self.fields(part.ty).get(index as usize)?;
        Some(part.inner(field.ty, field.offset))
    }

    /// Leaves the aggregates that are full, and gives the part that comes next.
    fn next_part(&self, cursors: &mut Vec<Cursor>) -> Option<Subobject> {
        loop {
            let part = self.part_at(*cursors.last()?);
            if part.is_some() || cursors.len() == 1 {
                return part;
            }
            cursors.pop();
            self.advance(cursors);
        }
    }

    fn advance(&self, cursors: &mut [Cursor]) {
        if let Some(cursor) = cursors.last_mut() {
            let is_union = self.is_union(cursor.part.ty);
            cursor.index = if is_union {
                self.fields(cursor.part.ty).len() as u64
            } else {
                cursor.index + 1
            };
        }
    }

    /// Moves to the part that designators name, and tells how many parts from there get the value.
    fn designate(
        &mut self,
        cursors: &mut Vec<Cursor>,
        path: &[Designator],
        loc: Loc,
    ) -> Result<u64> {
        if path.is_empty() {
            return Ok(1);
        }
        let (mut part, mut repeats) = (cursors[0].part, 1);
        cursors.clear();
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
                cursors.push(Cursor { part, index });
                let Some(inner) = self.part_at(Cursor { part, index }) else {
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
        writer: &mut InitWriter,
        part: Subobject,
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
                format!("this string is too long for {}", self.with_article(part.ty)),
            );
        }
        self.clear(writer, part, loc);
        for (offset, &byte) in (0..).zip(text.iter().take(room)) {
            let value = Rvalue::single(element, self.code.constant(Ty::I8, byte.into()));
            self.write(writer, part.inner(element, offset), value, loc)?;
        }
        Ok(text.len() as u64 + 1)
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
