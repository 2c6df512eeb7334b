//! Vector literals, and the components of vectors.

use clstep_ir::{Array, TypeId, Value, Values};

use super::expressions::{Operand, Rvalue};
use super::places::{Category, Place};
use super::swizzle::Swizzle;
use super::typing::Number;
use super::{Lowerer, Result};
use crate::ast::{ExprId, ExprKind};
use crate::location::Loc;

impl Lowerer<'_> {
    /// Whether a cast of this operand to a vector type is a literal, perhaps with postfix operators.
    pub(super) fn starts_with_parenthesis(&self, mut expr: ExprId) -> bool {
        loop {
            match self.ast.exprs[expr].kind {
                ExprKind::Parenthesized(_) => return true,
                ExprKind::Member(base, _) | ExprKind::Index(base, _) => expr = base,
                _ => return false,
            }
        }
    }

    /// `(float4)(a, b, c).xy`, where `expr` is all that follows the type.
    pub(super) fn vector_literal(&mut self, ty: TypeId, expr: ExprId, loc: Loc) -> Result<Operand> {
        let mut list = match self.ast.exprs[expr].kind {
            ExprKind::Member(base, name) => {
                let base = self.vector_literal(ty, base, loc)?;
                return self.member(base, name, loc);
            }
            ExprKind::Index(base, index) => {
                let literal = self.vector_literal(ty, base, loc)?;
                return self.subscript(literal, base, index, loc);
            }
            ExprKind::Parenthesized(list) => list,
            _ => expr,
        };
        let mut parts = Vec::new();
        while let ExprKind::Comma(earlier, last) = self.ast.exprs[list].kind {
            parts.push(last);
            list = earlier;
        }
        if parts.is_empty() {
            let mut only = self.value(list)?;
            // A literal converts its element first, which for a `bool` differs from a cast.
            if let (Some(_), Some(vector)) = (self.scalar(only.ty), self.vector(ty)) {
                let element = self.number_type(vector.with_lanes(1));
                only = self.convert_explicitly(only, element, loc)?;
            }
            return Ok(self.convert_explicitly(only, ty, loc)?.into());
        }
        parts.push(list);
        parts.reverse();
        Ok(self.concatenate(ty, &parts, loc)?.into())
    }

    /// The vector that scalars and smaller vectors fill from left to right.
    pub(super) fn concatenate(&mut self, ty: TypeId, parts: &[ExprId], loc: Loc) -> Result<Rvalue> {
        let Some(vector) = self.vector(ty) else {
            return self.fail(loc, format!("`{}` is not a vector", self.name(ty)));
        };
        let mut lanes = Values::new();
        for &part in parts {
            let value = self.value(part)?;
            let count = self.vector(value.ty).map_or(1, |part| part.lanes);
            let wanted = self.number_type(vector.with_lanes(count.into()));
            lanes.extend(self.convert(value, wanted, self.loc(part))?.lanes);
        }
        let (wanted, given) = (usize::from(vector.lanes), lanes.len());
        if given == 1 && self.code.bits(lanes[0]) == Some(0) {
            lanes.resize(wanted, lanes[0]);
        } else if given != wanted {
            let name = self.with_article(ty);
            return self.fail(
                loc,
                format!("{name} needs {wanted} components, but gets {given}"),
            );
        }
        Ok(Rvalue::new(ty, lanes))
    }

    pub(super) fn components(&mut self, base: Operand, vector: Number, lanes: Swizzle) -> Operand {
        let ty = self.number_type(vector.with_lanes(lanes.len()));
        match base {
            Operand::Place(whole) if whole.swizzle.is_empty() => Operand::Place(Place {
                ty,
                swizzle: lanes,
                ..whole
            }),
            Operand::Place(part) => {
                // The fourth of three components is undefined, so any will do.
                let pick =
                    |&lane: &u8| *part.swizzle.get(lane as usize).unwrap_or(&part.swizzle[0]);
                Operand::Place(Place {
                    ty,
                    swizzle: lanes.iter().map(pick).collect(),
                    ..part
                })
            }
            Operand::Value(value) => {
                let pick = |&lane: &u8| match value.lanes.get(lane as usize) {
                    Some(&lane) => lane,
                    None => self.code.constant(vector.scalar.ty(), 0),
                };
                Rvalue::new(ty, lanes.iter().map(pick).collect()).into()
            }
        }
    }

    /// `v[i]`, which the vendors' compilers accept.
    pub(super) fn component_at(
        &mut self,
        base: Operand,
        name: String,
        vector: Number,
        index: Value,
        loc: Loc,
    ) -> Result<Operand> {
        let whole = match base {
            Operand::Place(whole) if whole.swizzle.is_empty() => whole,
            _ => match self
                .code
                .bits(index)
                .filter(|&lane| lane < vector.lanes.into())
            {
                Some(lane) => return Ok(self.components(base, vector, [lane as u8][..].into())),
                None => {
                    let value = self.read(base, loc)?;
                    Place {
                        category: Category::Temporary,
                        ..self.spill(&value, loc)?
                    }
                }
            },
        };
        let scalar = self.number_type(vector.scalar);
        let length = vector.lanes.into();
        let element = self.element(&whole, scalar, index, Some(Array { length, name }));
        Ok(Operand::Place(element))
    }
}
