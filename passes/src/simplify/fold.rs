//! The algebra: when a pure operation equals something simpler.

use clstep_ir::address::Allocation;
use clstep_ir::machine::{Machine, Property};
use clstep_ir::{Binary, Cast, Compare, Op, Query, Space, Ty, Unary, Value, Values, eval};

use super::Folder;
use crate::unit::space_of;

impl Folder<'_, '_> {
    /// May also put the operands in their usual order.
    pub(super) fn fold(&mut self, op: &Op, args: &mut Values, ty: Ty) -> Option<Value> {
        if let Some(bits) = self.evaluate(op, args, ty) {
            return Some(self.constant(ty, bits));
        }
        if is_commutative(op) && self.bits(args[0]).is_some() {
            args.swap(0, 1);
        }
        match (op, &args[..]) {
            (Op::Unary(Unary::Not), &[a]) => self.operand_of(a, &Op::Unary(Unary::Not)),
            (&Op::Binary(op), &[a, b]) => self.fold_binary(op, a, b, ty),
            (&Op::Compare(op), &[a, b]) => self.fold_compare(op, a, b),
            (&Op::Cast(op), &[a]) => self.fold_cast(op, a, ty),
            (Op::Select, &[condition, a, b]) => self.fold_select(condition, a, b, ty),
            (&Op::WorkItem(query), &[dimension]) => self.fold_query(query, dimension),
            (Op::Machine(Machine::OffsetOf), &[pointer]) => {
                let folded = self.fold_machine(Machine::OffsetOf, &[pointer], ty);
                folded.or_else(|| self.offset_by_number(pointer))
            }
            (&Op::Machine(op), args) => self.fold_machine(op, args, ty),
            _ => None,
        }
    }

    fn evaluate(&self, op: &Op, args: &[Value], ty: Ty) -> Option<u64> {
        let operand = self.function.values[*args.first()?];
        let bits: Option<smallvec::SmallVec<[u64; 4]>> =
            args.iter().map(|&arg| self.bits(arg)).collect();
        // Which NaN an operation gives is the processor's choice.
        let is_nan = |bits| ty.is_float() && eval::float(ty, bits).is_nan();
        eval::pure(op, &bits?, operand, ty)
            .filter(|&bits| !is_nan(bits) || *op == Op::Cast(Cast::Bits))
    }

    fn operand_of(&self, value: Value, op: &Op) -> Option<Value> {
        self.definition(value)
            .filter(|(found, _)| *found == op)
            .map(|(_, args)| args[0])
    }

    /// For `value = operand OP constant`, both.
    fn with_constant(&self, value: Value, op: Binary) -> Option<(Value, u64)> {
        match self.definition(value)? {
            (&Op::Binary(found), &[operand, constant]) if found == op => {
                Some((operand, self.bits(constant)?))
            }
            _ => None,
        }
    }

    fn binary_with(&mut self, op: Binary, a: Value, constant: u64) -> Value {
        let ty = self.function.values[a];
        let constant = self.constant(ty, constant);
        self.pure(Op::Binary(op), &[a, constant], ty)
    }

    fn fold_binary(&mut self, op: Binary, a: Value, b: Value, ty: Ty) -> Option<Value> {
        use Binary::*;
        let may_forget = self.facts.is_some();
        let Some(constant) = self.bits(b) else {
            return match op {
                And | Or | UMax | UMin | SMax | SMin if a == b => Some(a),
                Sub | Xor if a == b && may_forget => Some(self.constant(ty, 0)),
                Sub => self
                    .offsets_in_one(a, b)
                    .map(|offsets| self.pure(Op::Binary(Sub), &offsets, ty)),
                _ => None,
            };
        };
        let is_non_negative = self.fact(a).max <= ty.mask() >> 1;
        Some(match (op, constant) {
            (Add | Sub | Or | Xor | Shl | SShr | UShr | RotateLeft | UMax, 0) => a,
            (Mul | SDiv | UDiv, 1) => a,
            (And, _) if constant == ty.mask() => a,
            (And | Mul, 0) if may_forget => b,
            (And, _)
                if constant.wrapping_add(1).is_power_of_two() && self.fact(a).max <= constant =>
            {
                a
            }
            (Sub, _) => self.binary_with(Add, a, constant.wrapping_neg()),
            (Add | Mul, _) if let Some((inner, first)) = self.with_constant(a, op) => {
                self.binary_with(op, inner, eval::binary(op, ty, first, constant))
            }
            // Constants move outwards, where neighbouring accesses show them as their difference.
            (Mul, _)
                if ty == Ty::I64
                    && let Some((inner, addend)) = self.with_constant(a, Add) =>
            {
                let product = self.binary_with(Mul, inner, constant);
                self.binary_with(Add, product, addend.wrapping_mul(constant))
            }
            (SDiv, _) if is_non_negative && constant <= ty.mask() >> 1 => {
                self.binary_with(UDiv, a, constant)
            }
            (SRem, _) if is_non_negative && constant <= ty.mask() >> 1 => {
                self.binary_with(URem, a, constant)
            }
            (UDiv, _) if may_forget && constant.is_power_of_two() => {
                self.binary_with(UShr, a, constant.ilog2().into())
            }
            (URem, _) if may_forget && constant.is_power_of_two() => {
                self.binary_with(And, a, constant - 1)
            }
            _ => return None,
        })
    }

    /// The offsets of two packed pointers into one allocation.
    fn offsets_in_one(&self, a: Value, b: Value) -> Option<[Value; 2]> {
        let pack = &Op::Machine(Machine::Pack);
        let [(first_op, first), (second_op, second)] = [self.definition(a)?, self.definition(b)?];
        (first_op == pack && second_op == pack && first[0] == second[0])
            .then(|| [first[1], second[1]])
    }

    fn fold_compare(&mut self, op: Compare, a: Value, b: Value) -> Option<Value> {
        if let Some(offsets) = self.offsets_in_one(a, b) {
            let op = match op {
                Compare::ULt => Compare::SLt,
                Compare::ULe => Compare::SLe,
                op => op,
            };
            return Some(self.pure(Op::Compare(op), &offsets, Ty::Bool));
        }
        let constant = self.bits(b);
        if let (Compare::Eq | Compare::Ne, Some(0)) = (op, constant)
            && let Some((Op::Cast(Cast::ZeroExtend | Cast::SignExtend), &[narrow])) =
                self.definition(a)
        {
            return Some(match self.function.values[narrow] {
                Ty::Bool if op == Compare::Ne => narrow,
                Ty::Bool => self.pure(Op::Unary(Unary::Not), &[narrow], Ty::Bool),
                ty => {
                    let zero = self.constant(ty, 0);
                    self.pure(Op::Compare(op), &[narrow, zero], Ty::Bool)
                }
            });
        }
        // A subscript's check needs no more bits than its index had.
        if let (Compare::ULt, Some(length @ ..0x8000_0000)) = (op, constant)
            && let Some((Op::Cast(Cast::ZeroExtend | Cast::SignExtend), &[narrow])) =
                self.definition(a)
            && self.function.values[narrow] == Ty::I32
        {
            let length = self.constant(Ty::I32, length);
            return Some(self.pure(Op::Compare(op), &[narrow, length], Ty::Bool));
        }
        None
    }

    fn fold_cast(&mut self, op: Cast, a: Value, to: Ty) -> Option<Value> {
        use Cast::*;
        if op == Bits && self.function.values[a] == to {
            return Some(a);
        }
        let (&Op::Cast(first), &[inner]) = self.definition(a)? else {
            return None;
        };
        let from = self.function.values[inner];
        let direct = match (first, op) {
            (Bits, Bits) => Bits,
            (ZeroExtend, ZeroExtend | SignExtend) => ZeroExtend,
            (SignExtend, SignExtend) => SignExtend,
            (Truncate, Truncate) => Truncate,
            (ZeroExtend | SignExtend, Truncate) => match from.bits().cmp(&to.bits()) {
                std::cmp::Ordering::Less => first,
                std::cmp::Ordering::Equal => Bits,
                std::cmp::Ordering::Greater => Truncate,
            },
            (Truncate, ZeroExtend | SignExtend)
                if from == to && self.fact(inner).max <= self.function.values[a].mask() >> 1 =>
            {
                Bits
            }
            _ => return None,
        };
        Some(self.pure(Op::Cast(direct), &[inner], to))
    }

    fn fold_select(&mut self, condition: Value, a: Value, b: Value, ty: Ty) -> Option<Value> {
        if let Some(bits) = self.bits(condition) {
            return Some(if bits == 1 { a } else { b });
        }
        // Choosing between equal numbers must not hide which allocation a pointer has.
        if a == b && (self.facts.is_some() || self.allocation(a).is_some()) {
            return Some(a);
        }
        if let Some(opposite) = self.operand_of(condition, &Op::Unary(Unary::Not)) {
            return Some(self.pure(Op::Select, &[opposite, b, a], ty));
        }
        self.facts.as_ref()?;
        match (self.bits(a), self.bits(b)) {
            (_, Some(0)) if ty == Ty::Bool => {
                Some(self.pure(Op::Binary(Binary::And), &[condition, a], ty))
            }
            (Some(1), _) if ty == Ty::Bool => {
                Some(self.pure(Op::Binary(Binary::Or), &[condition, b], ty))
            }
            (Some(1), Some(0)) if ty.is_int() => {
                Some(self.pure(Op::Cast(Cast::ZeroExtend), &[condition], ty))
            }
            _ => None,
        }
    }

    fn fold_query(&mut self, query: Query, dimension: Value) -> Option<Value> {
        let (group, axis) = (self.context.options.group?, self.bits(dimension)? as usize);
        let size = u64::from(group.size.get(axis).copied().unwrap_or(1));
        match query {
            Query::LocalSize if !group.is_uniform => None,
            Query::LocalSize | Query::EnqueuedLocalSize => Some(self.constant(Ty::I64, size)),
            Query::MaxSubGroupSize => Some(self.constant(Ty::I64, group.sub_group_size.into())),
            Query::LocalId if size == 1 => Some(self.constant(Ty::I64, 0)),
            _ => None,
        }
    }

    /// An argument that is an address of shared memory, as its allocation and its offset.
    fn given_pointer(&mut self, place: u32) -> Option<Value> {
        let (module, kernel) = (self.context.module, self.context.kernel);
        let (given, place) = self
            .context
            .options
            .shared
            .as_ref()?
            .find(module, kernel, place)?;
        let number = Machine::Number(Allocation::Shared(given.target?));
        let number = self.pure(Op::Machine(number), &[], Ty::I64);
        let offset = match u64::MAX.checked_shl(given.low_zeros) {
            None => self.constant(Ty::I64, 0),
            Some(mask) => {
                let offset = self.pure(Op::Machine(Machine::Argument(place)), &[], Ty::I64);
                self.binary_with(Binary::And, offset, mask)
            }
        };
        Some(self.pure(Op::Machine(Machine::Pack), &[number, offset], Ty::I64))
    }

    /// Looking for shared memory is costly, so a pointer's offset shares the search for its number.
    fn offset_by_number(&mut self, pointer: Value) -> Option<Value> {
        self.context
            .options
            .shared
            .as_ref()
            .and(self.facts.as_ref())?;
        let number = self.pure(Op::Machine(Machine::NumberOf), &[pointer], Ty::I64);
        let zero = self.constant(Ty::I64, 0);
        let start = self.pure(Op::Machine(Machine::Pack), &[number, zero], Ty::I64);
        Some(self.pure(Op::Binary(Binary::Sub), &[pointer, start], Ty::I64))
    }

    fn fold_machine(&mut self, op: Machine, args: &[Value], ty: Ty) -> Option<Value> {
        let pack = &Op::Machine(Machine::Pack);
        match op {
            Machine::Undefined(_) if self.facts.is_some() => Some(self.constant(ty, 0)),
            Machine::Argument(place) if ty == Ty::I64 => self.given_pointer(place),
            Machine::NumberOf | Machine::OffsetOf => match self.definition(args[0])? {
                (found, parts) if found == pack => {
                    Some(parts[usize::from(op == Machine::OffsetOf)])
                }
                (Op::Const(0), _) if op == Machine::OffsetOf => Some(args[0]),
                (Op::Const(0), _) => {
                    Some(self.pure(Op::Machine(Machine::Number(Allocation::Null)), &[], ty))
                }
                _ => None,
            },
            Machine::Pack
                if self.allocation(args[0]) == Some(Allocation::Null)
                    && self.bits(args[1]) == Some(0) =>
            {
                Some(args[1])
            }
            Machine::Pack => {
                let packed = self.operand_of(args[0], &Op::Machine(Machine::NumberOf))?;
                (self.operand_of(args[1], &Op::Machine(Machine::OffsetOf))? == packed)
                    .then_some(packed)
            }
            Machine::Describe(Property::MortalBit) => {
                let bit = self.context.tables.mortal_bit(self.allocation(args[0])?);
                Some(self.constant(ty, bit))
            }
            Machine::Describe(property) => {
                let space = space_of(
                    self.context.module,
                    self.context.kernel,
                    self.allocation(args[0])?,
                )?;
                match (property, space) {
                    (Property::Space, _) => Some(self.constant(ty, space as u64)),
                    (Property::ShadowMask, Space::Private | Space::Local) => {
                        Some(self.constant(ty, u64::MAX))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

/// Floats keep their order, which decides between two NaNs.
fn is_commutative(op: &Op) -> bool {
    use Binary::*;
    matches!(
        op,
        Op::Binary(Add | Mul | And | Or | Xor | UMax | UMin | SMax | SMin)
            | Op::Compare(Compare::Eq | Compare::Ne)
    )
}
