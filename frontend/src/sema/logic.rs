//! Truth, and the operators that choose what to evaluate: `&&`, `||` and `?:`.

use clstep_ir::{Binary, Block, Cast, Compare, Scalar, Ty, Type, TypeId, Value, Values};

use super::code::Known;
use super::conversions::encloses;
use super::expressions::Rvalue;
use super::typing::Number;
use super::{Lowerer, Result};
use crate::ast::{BinaryOp, ExprId, ExprKind, UnaryOp};
use crate::location::Loc;

/// One arm of `?:`. Its last block stays open until both arms are lowered, because only then is the
/// type known that it must convert to.
struct Arm {
    first: Block,
    last: Block,
    value: Rvalue,
    loc: Loc,
}

impl Lowerer<'_> {
    /// Whether each lane is not zero, and the type that a logical operator gives for it.
    pub(super) fn lane_truths(&mut self, value: &Rvalue, loc: Loc) -> Result<(Values, Number)> {
        let number = match self.number(value.ty) {
            Some(number) => number,
            None if self.pointer(value.ty).is_some() => Scalar::ULong.into(),
            None => {
                return self.fail(
                    loc,
                    format!("{} is neither true nor false", self.with_article(value.ty)),
                );
            }
        };
        let truths = value
            .lanes
            .iter()
            .map(|&lane| self.is_nonzero(lane, number.scalar));
        Ok((truths.collect(), number.truth()))
    }

    /// `Bool`s as a number: true is 1 in a scalar, and -1 in a vector.
    pub(super) fn truth_value(&mut self, truths: &[Value], number: Number) -> Rvalue {
        let cast = if number.is_vector() {
            Cast::SignExtend
        } else {
            Cast::ZeroExtend
        };
        let lanes = truths
            .iter()
            .map(|&truth| self.code.cast(cast, truth, number.scalar.ty()));
        let lanes = lanes.collect();
        Rvalue::new(self.number_type(number), lanes)
    }

    /// A scalar as a `Bool`.
    pub(super) fn truth(&mut self, value: &Rvalue, loc: Loc) -> Result<Value> {
        self.at(loc);
        match self.lane_truths(value, loc)?.0[..] {
            [truth] => Ok(truth),
            _ => {
                let found = self.with_article(value.ty);
                self.fail(
                    loc,
                    format!("a condition cannot be {found}; use `any` or `all`"),
                )
            }
        }
    }

    /// Ends the current block with the control flow of a condition.
    pub(super) fn branch_on(&mut self, expr: ExprId, then: Block, otherwise: Block) -> Result<()> {
        match self.ast.exprs[expr].kind {
            ExprKind::Parenthesized(inner) => self.branch_on(inner, then, otherwise),
            ExprKind::Unary(UnaryOp::Not, inner) => self.branch_on(inner, otherwise, then),
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let next = self.code.add_block(&[]);
                match op {
                    BinaryOp::And => self.branch_on(left, next, otherwise)?,
                    _ => self.branch_on(left, then, next)?,
                }
                self.code.switch_to(next);
                self.branch_on(right, then, otherwise)
            }
            _ => {
                let value = self.value(expr)?;
                let truth = self.truth(&value, self.loc(expr))?;
                self.code.branch(truth, then, otherwise);
                Ok(())
            }
        }
    }

    /// `&&` or `||` as a value.
    pub(super) fn logical(
        &mut self,
        op: BinaryOp,
        left: ExprId,
        right: ExprId,
        loc: Loc,
    ) -> Result<Rvalue> {
        let a = self.value(left)?;
        let deciding = self.code.block;
        let b = self.arm(right)?;
        if self.vector(a.ty).is_some() || self.vector(b.value.ty).is_some() {
            self.chain(deciding, &[&b]);
            return self.vector_logical(op, a, b.value, loc);
        }
        let second = self.truth(&b.value, b.loc)?;
        let joined = self.code.add_block(&[Ty::Bool]);
        self.code.jump(joined, &[second]);

        self.code.switch_to(deciding);
        let first = self.truth(&a, self.loc(left))?;
        let skipped = self.code.add_block(&[]);
        match op {
            BinaryOp::And => self.code.branch(first, b.first, skipped),
            _ => self.code.branch(first, skipped, b.first),
        }
        self.code.switch_to(skipped);
        self.code.jump(joined, &[first]);

        self.at(loc);
        let mut result = self.code.switch_to(joined)[0];
        if let Some(holds) = self.code.bits(first) {
            let decider = if (holds != 0) == (op == BinaryOp::And) {
                second
            } else {
                first
            };
            result = self.chosen(first, decider, result);
        }
        Ok(self.truth_value(&[result], Scalar::Int.into()))
    }

    /// The value of a choice whose condition is known at build time. `taken` is the arm that it
    /// picks, and `joined` the result after both arms, which is kept unless the condition is a
    /// literal.
    fn chosen(&mut self, condition: Value, taken: Value, joined: Value) -> Value {
        if let Known::Literal(_) = self.code.known(condition) {
            return taken;
        }
        self.code.learn_from(joined, taken);
        joined
    }

    fn vector_logical(&mut self, op: BinaryOp, a: Rvalue, b: Rvalue, loc: Loc) -> Result<Rvalue> {
        let number = self.common_number(op.spelling(), &a, &b, loc)?;
        let ty = self.number_type(number);
        let (a, b) = (self.convert(a, ty, loc)?, self.convert(b, ty, loc)?);
        self.at(loc);
        let (xs, ys) = (self.lane_truths(&a, loc)?.0, self.lane_truths(&b, loc)?.0);
        let op = if op == BinaryOp::And {
            Binary::And
        } else {
            Binary::Or
        };
        let truths: Values = xs
            .into_iter()
            .zip(ys)
            .map(|(x, y)| self.code.binary(op, x, y))
            .collect();
        Ok(self.truth_value(&truths, number.truth()))
    }

    /// Lowers an operand in blocks that nothing leads to yet.
    fn arm(&mut self, expr: ExprId) -> Result<Arm> {
        self.code.start_dead_block();
        let first = self.code.block;
        let value = self.value(expr)?;
        Ok(Arm {
            first,
            last: self.code.block,
            value,
            loc: self.loc(expr),
        })
    }

    /// Runs the arms one after the other, as vectors need, and goes on after the last.
    fn chain(&mut self, from: Block, arms: &[&Arm]) {
        self.code.switch_to(from);
        for arm in arms {
            self.code.jump(arm.first, &[]);
            self.code.switch_to(arm.last);
        }
    }

    pub(super) fn conditional(
        &mut self,
        condition: ExprId,
        then: Option<ExprId>,
        otherwise: ExprId,
        loc: Loc,
    ) -> Result<Rvalue> {
        let (test, test_loc) = (self.value(condition)?, self.loc(condition));
        let deciding = self.code.block;
        let then = match then {
            Some(then) => self.arm(then)?,
            None => {
                let block = self.code.add_block(&[]);
                Arm {
                    first: block,
                    last: block,
                    value: test.clone(),
                    loc: test_loc,
                }
            }
        };
        let otherwise = self.arm(otherwise)?;
        if let Some(mask) = self.vector(test.ty) {
            self.chain(deciding, &[&then, &otherwise]);
            return self.vector_select(&test, mask, then.value, otherwise.value, loc);
        }
        let ty = self.common_type(&then.value, &otherwise.value, loc)?;
        self.code.switch_to(deciding);
        let truth = self.truth(&test, test_loc)?;
        self.code.branch(truth, then.first, otherwise.first);

        let lane_types = self.lane_types(ty);
        let joined = self.code.add_block(&lane_types);
        let align = then.value.align.min(otherwise.value.align);
        let [then, otherwise] = [then, otherwise].map(|arm| {
            self.code.switch_to(arm.last);
            let lanes = self.convert_explicitly(arm.value, ty, arm.loc)?.lanes;
            self.code.jump(joined, &lanes);
            Ok(lanes)
        });
        let (then, otherwise) = (then?, otherwise?);
        let mut lanes = self.code.switch_to(joined);
        if let Some(holds) = self.code.bits(truth) {
            for (lane, taken) in lanes
                .iter_mut()
                .zip(if holds != 0 { then } else { otherwise })
            {
                *lane = self.chosen(truth, taken, *lane);
            }
        }
        Ok(Rvalue { ty, lanes, align })
    }

    fn common_type(&mut self, a: &Rvalue, b: &Rvalue, loc: Loc) -> Result<TypeId> {
        if self.number(a.ty).is_some() && self.number(b.ty).is_some() {
            let number = self.common_number("?:", a, b, loc)?;
            return Ok(self.number_type(number));
        }
        match (self.pointer(a.ty), self.pointer(b.ty)) {
            _ if self.is_same(a.ty, b.ty) => Ok(a.ty),
            _ if self.is_void(a.ty) || self.is_void(b.ty) => Ok(self.intern(Type::Void)),
            (Some(_), _) if self.is_null(b) || self.integer(b.ty).is_some() => Ok(a.ty),
            (_, Some(_)) if self.is_null(a) || self.integer(a.ty).is_some() => Ok(b.ty),
            (Some(first), Some(second)) => {
                let mut common = if encloses(first.space, second.space) {
                    first
                } else {
                    second
                };
                common.qualifiers.is_const = first.qualifiers.is_const | second.qualifiers.is_const;
                common.qualifiers.is_volatile =
                    first.qualifiers.is_volatile | second.qualifiers.is_volatile;
                if !self.is_same(first.pointee, second.pointee) {
                    if !self.is_void(first.pointee) && !self.is_void(second.pointee) {
                        self.warn(loc, "the two pointers of `?:` point to different types");
                    }
                    common.pointee = self.intern(Type::Void);
                }
                Ok(self.pointer_type(common))
            }
            _ => self.bad_operands("?:", a, b, loc),
        }
    }

    /// With a vector as its condition, `?:` chooses each lane by the top bit of the condition's.
    fn vector_select(
        &mut self,
        test: &Rvalue,
        mask: Number,
        a: Rvalue,
        b: Rvalue,
        loc: Loc,
    ) -> Result<Rvalue> {
        let number = match (self.scalar(a.ty), self.scalar(b.ty)) {
            (Some(a), Some(b)) => Number {
                scalar: a.max(b),
                lanes: mask.lanes,
            },
            _ => self.common_number("?:", &a, &b, loc)?,
        };
        let ty = self.number_type(number);
        if !mask.is_integer() || mask.truth() != number.truth() {
            let (test, ty) = (self.with_article(test.ty), self.with_article(ty));
            return self.fail(loc, format!("{test} cannot choose the components of {ty}"));
        }
        let (a, b) = (self.convert(a, ty, loc)?, self.convert(b, ty, loc)?);
        self.at(loc);
        let zero = self.code.constant(mask.scalar.ty(), 0);
        let choose = |lane: usize| {
            let is_set = self.code.compare(Compare::SLt, test.lanes[lane], zero);
            self.code.select(is_set, a.lanes[lane], b.lanes[lane])
        };
        Ok(Rvalue::new(ty, (0..test.lanes.len()).map(choose).collect()))
    }
}
