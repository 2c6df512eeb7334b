//! Integer operations on linear functions of the ids.

use clstep_ir::machine::Machine;
use clstep_ir::{Binary, Cast, Compare, Op, Query, Ty, Unary, eval};

use super::Facts;
use super::linear::{Cut, Doubt, GROUP, IDS, Ids, Linear, Parting};

type Outcome = Result<Linear, Doubt>;

pub(super) struct Evaluator<'a> {
    pub facts: &'a Facts<'a>,
    pub ids: &'a Ids,
}

impl Evaluator<'_> {
    /// `operand` is the type of the first argument, and `ty` that of the result.
    pub fn evaluate(&self, op: &Op, args: &[Linear], operand: Ty, ty: Ty) -> Outcome {
        let bits = |value: &Linear| value.constant as u64 & operand.mask();
        let are_fixed = args.iter().all(|arg| arg.fixed().is_some());
        match *op {
            Op::Machine(Machine::Argument(at)) => Ok(Linear::number(self.facts.argument(at, ty))),
            Op::Machine(Machine::Undefined(_)) => Ok(Linear::default()),
            Op::WorkItem(query) if are_fixed => self.answer(query, bits(&args[0])),
            Op::Select if args[0].fixed().is_some() => Ok(args[2 - bits(&args[0]) as usize]),
            _ if are_fixed => {
                let args = [0, 1, 2].map(|index| args.get(index).map_or(0, bits));
                let result = eval::pure(op, &args, operand, ty).ok_or(Doubt::Unknown)?;
                Ok(Linear::number(eval::signed(ty, result)))
            }
            _ => self.symbolically(op, args, operand).map_err(|doubt| {
                // A group has few enough work-items to take them one by one.
                let varies = |&id: &usize| args.iter().any(|arg| arg.factors[id] != 0);
                match (doubt, (0..GROUP).rfind(varies)) {
                    (Doubt::Unknown, Some(id)) => Doubt::Cut(self.ids.halve(id)),
                    _ => doubt,
                }
            }),
        }
    }

    fn symbolically(&self, op: &Op, args: &[Linear], ty: Ty) -> Outcome {
        match *op {
            Op::Binary(op) if ty.is_int() => self.binary(op, args[0], args[1], ty),
            Op::Compare(op) => Ok(Linear::number(self.holds(op, args[0], args[1], ty)?.into())),
            Op::Unary(Unary::Not) => Ok(args[0].times(-1).add(-1)),
            Op::Cast(Cast::Truncate) => Ok(args[0]),
            Op::Cast(Cast::SignExtend) => args[0].exact(ty, self.ids),
            Op::Cast(Cast::ZeroExtend) => self.unsigned(args[0], ty),
            _ => Err(Doubt::Unknown),
        }
    }

    fn binary(&self, op: Binary, a: Linear, b: Linear, ty: Ty) -> Outcome {
        use Binary::*;
        let choose = |compare, [if_less, otherwise]: [Linear; 2]| {
            let is_less = self.holds(compare, a, b, ty)?;
            Ok(if is_less { if_less } else { otherwise })
        };
        let by = match (op, a.fixed(), b.fixed()) {
            (Add | SAdd, ..) => return Ok(a.plus(b, 1)),
            (Sub | SSub, ..) => return Ok(a.plus(b, -1)),
            (SMin, ..) => return choose(Compare::SLt, [a, b]),
            (UMin, ..) => return choose(Compare::ULt, [a, b]),
            (SMax, ..) => return choose(Compare::SLt, [b, a]),
            (UMax, ..) => return choose(Compare::ULt, [b, a]),
            (Mul | SMul | SMul24 | UMul24 | And | Or | Xor, Some(_), None) => {
                return self.binary(op, b, a, ty);
            }
            (Or | Xor, None, None) if self.fits_below(a, b, ty) || self.fits_below(b, a, ty) => {
                return Ok(a.plus(b, 1));
            }
            (_, _, Some(by)) => eval::signed(ty, by as u64),
            _ => return Err(Doubt::Unknown),
        };
        let power = 1i64.wrapping_shl(by as u32 % ty.bits());
        match op {
            Mul | SMul | SMul24 | UMul24 => Ok(a.times(by)),
            Shl => Ok(a.times(power)),
            SShr => Ok(self.divide(a.exact(ty, self.ids)?, power)?[0]),
            UShr => Ok(self.divide(self.unsigned(a, ty)?, power)?[0]),
            UDiv | URem => Ok(self.divide(self.unsigned(a, ty)?, by)?[usize::from(op == URem)]),
            SDiv | SRem => {
                let a = a.exact(ty, self.ids)?;
                let sign = if a.is_negative(self.ids)? { -1 } else { 1 };
                Ok(self.divide(a.times(sign), by)?[usize::from(op == SRem)].times(sign))
            }
            And => self.masked(a, by),
            Or => Ok(a.add(by).plus(self.masked(a, by)?, -1)),
            Xor => Ok(a.add(by).plus(self.masked(a, by)?, -2)),
            _ => Err(Doubt::Unknown),
        }
    }

    fn holds(&self, op: Compare, a: Linear, b: Linear, ty: Ty) -> Result<bool, Doubt> {
        let (a, b) = (a.exact(ty, self.ids)?, b.exact(ty, self.ids)?);
        let is_less = |a: Linear, b: Linear| a.plus(b, -1).is_negative(self.ids);
        let is_below = |a: Linear, b: Linear| {
            let signs = (a.is_negative(self.ids)?, b.is_negative(self.ids)?);
            if signs.0 == signs.1 {
                is_less(a, b)
            } else {
                Ok(signs.1)
            }
        };
        Ok(match op {
            Compare::Eq => !is_less(a, b)? && !is_less(b, a)?,
            Compare::Ne => is_less(a, b)? || is_less(b, a)?,
            Compare::SLt => is_less(a, b)?,
            Compare::SLe => !is_less(b, a)?,
            Compare::ULt => is_below(a, b)?,
            Compare::ULe => !is_below(b, a)?,
            _ => return Err(Doubt::Unknown),
        })
    }

    fn unsigned(&self, value: Linear, ty: Ty) -> Outcome {
        let value = value.exact(ty, self.ids)?;
        match value.is_negative(self.ids)? {
            false => Ok(value),
            true if ty == Ty::I64 => Err(Doubt::Unknown),
            true => Ok(value.add(1 << ty.bits())),
        }
    }

    /// The quotient of an exact value, rounded down, and the remainder.
    fn divide(&self, value: Linear, by: i64) -> Result<[Linear; 2], Doubt> {
        if by <= 0 {
            return Err(Doubt::Unknown);
        }
        let (mut quotient, mut rest) = (Linear::default(), value);
        for id in (0..IDS).filter(|&id| value.factors[id] % by == 0) {
            quotient.factors[id] = std::mem::take(&mut rest.factors[id]) / by;
        }
        let (least, greatest) = rest.range(self.ids);
        let [least, greatest] = [least, greatest].map(|end| (end as i64).div_euclid(by));
        let middle = greatest - (greatest - least) / 2;
        let rest = rest.add(-middle * by);
        if least == greatest {
            return Ok([quotient.add(middle), rest]);
        }
        // The remainders come round again, often in fewer parts than there are quotients.
        let weight = |&id: &usize| rest.factors[id].abs() * self.ids.extent[id];
        let id = (0..IDS).max_by_key(weight).expect("there are ids");
        let period = by / greatest_common_divisor(by, rest.factors[id].abs());
        Err(Doubt::Cut(
            match period <= self.ids.extent[id].min(greatest - least) {
                true => Cut {
                    id,
                    by: Parting::Modulo(period),
                },
                false => rest.cut_at_zero(self.ids),
            },
        ))
    }

    /// `value & mask`, for a mask of one run of ones or of zeros.
    fn masked(&self, value: Linear, mask: i64) -> Outcome {
        if mask <= 0 {
            return match mask {
                0 => Ok(Linear::default()),
                _ => Ok(value.plus(self.masked(value, !mask)?, -1)),
            };
        }
        let lowest = 1 << mask.trailing_zeros();
        let end = mask.checked_add(lowest).filter(|end| end.count_ones() == 1);
        let end = end.ok_or(Doubt::Unknown)?;
        // Higher bits do not count, and must not make a value seem too large.
        let small = |term: i64| (term.wrapping_add(end / 2 - 1) & (end - 1)) - (end / 2 - 1);
        let low_bits = Linear {
            constant: small(value.constant),
            factors: value.factors.map(small),
        };
        let [_, rest] = self.divide(low_bits.exact(Ty::I64, self.ids)?, end)?;
        Ok(self.divide(rest, lowest)?[0].times(lowest))
    }

    /// Whether all bits of `low` lie below the lowest of `high`, as in `high << 8 | low`.
    fn fits_below(&self, low: Linear, high: Linear, ty: Ty) -> bool {
        let bits = high.factors.iter().fold(high.constant, |all, it| all | it);
        low.exact(ty, self.ids).is_ok_and(|low| {
            let (least, greatest) = low.range(self.ids);
            least >= 0 && greatest >> bits.trailing_zeros() == 0
        })
    }

    fn answer(&self, query: Query, axis: u64) -> Outcome {
        let (facts, ids) = (self.facts, self.ids);
        let axis = Some(axis as usize).filter(|&axis| axis < 3);
        let axis = axis.ok_or(Doubt::Unknown)?;
        let [global, local, offset] =
            [facts.global, facts.local, facts.offset].map(|sizes| sizes[axis] as i64);
        Ok(match query {
            Query::LocalId => ids.id(axis),
            Query::GroupId => ids.id(GROUP + axis),
            Query::GlobalId => ids.id(axis).plus(ids.id(GROUP + axis), local).add(offset),
            Query::GlobalSize => Linear::number(global),
            Query::GlobalOffset => Linear::number(offset),
            Query::NumGroups => Linear::number((global + local - 1) / local),
            Query::EnqueuedLocalSize => Linear::number(local),
            Query::LocalSize => Linear::number(facts.group_size(axis, ids)?),
            Query::LocalLinearId => {
                let rows = ids.id(1).plus(ids.id(2), facts.group_size(1, ids)?);
                ids.id(0).plus(rows, facts.group_size(0, ids)?)
            }
            Query::WorkDim | Query::MaxSubGroupSize => return Err(Doubt::Unknown),
        })
    }
}

fn greatest_common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 {
        a
    } else {
        greatest_common_divisor(b, a % b)
    }
}
