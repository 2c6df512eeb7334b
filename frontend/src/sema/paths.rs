//! Names an array as the source reaches it, such as `tile[y]` or `list->items`, for reports.

use super::Lowerer;
use crate::ast::{ExprId, ExprKind, UnaryOp};
use crate::location::{Loc, Origin};

/// What lies deeper in a path, or is longer, is shown as `...`.
const MAX_STEPS: u32 = 16;
const MAX_QUOTED_BYTES: usize = 80;

impl Lowerer<'_> {
    /// The path of `array`, which is subscripted at `subscript`. Macros are seen through.
    pub(super) fn path(&self, array: ExprId, subscript: Loc) -> String {
        self.path_within(array, subscript, MAX_STEPS)
    }

    fn path_within(&self, expr: ExprId, outer: Loc, steps: u32) -> String {
        let loc = self.loc(expr);
        if steps == 0 {
            return "...".into();
        }
        let part = |inner| self.path_within(inner, loc, steps - 1);
        match self.ast.exprs[expr].kind {
            ExprKind::Name(symbol) => self.text(symbol).into(),
            ExprKind::Integer(value, _) => (value as i64).to_string(),
            ExprKind::Index(base, index) => format!("{}[{}]", part(base), part(index)),
            ExprKind::Member(base, name) => format!("{}.{}", part(base), self.text(name.symbol)),
            ExprKind::Arrow(base, name) => format!("{}->{}", part(base), self.text(name.symbol)),
            ExprKind::Parenthesized(inner) => format!("({})", part(inner)),
            ExprKind::Unary(UnaryOp::Deref, pointer) => format!("*{}", part(pointer)),
            _ => self.quoted(loc, outer).unwrap_or_else(|| "...".into()),
        }
    }

    /// The text of an expression, unless it lies in a macro's body and has no text of its own.
    fn quoted(&self, loc: Loc, outer: Loc) -> Option<String> {
        let text = self.cx.sources.text(loc.span);
        let is_own = loc.span != outer.span && outer.origin == Origin::SOURCE;
        (is_own && text.len() <= MAX_QUOTED_BYTES)
            .then(|| text.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}
