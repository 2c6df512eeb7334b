//! What the work-items of a work-group or a sub-group do together.

use clstep_builtins::{ArgType, Pointee};
use clstep_ir::{Binary, Combine, Compare, Op as IrOp, Pattern, Scalar, Space, Team, Ty};
use clstep_ir::{Value, Values};

use super::built_ins::{Argument, numbers};
use super::{Body, Sign, Val};
use crate::error::{malformed, unsupported};
use crate::names::{GroupOperation, Op, StorageClass};
use crate::scalar::{self, Lane};
use crate::{Id, Inst, Number, Result};

/// How an instruction combines values, and whether only the active work-items take part.
fn combination(op: Op) -> Option<(Combine, bool)> {
    use Op::*;
    Some(match op {
        GroupIAdd | GroupFAdd => (Combine::Add, false),
        GroupIMulKHR | GroupFMulKHR => (Combine::Mul, false),
        GroupSMin | GroupFMin => (Combine::SMin, false),
        GroupUMin => (Combine::UMin, false),
        GroupSMax | GroupFMax => (Combine::SMax, false),
        GroupUMax => (Combine::UMax, false),
        GroupBitwiseAndKHR | GroupLogicalAndKHR | GroupAll => (Combine::And, false),
        GroupBitwiseOrKHR | GroupLogicalOrKHR | GroupAny => (Combine::Or, false),
        GroupBitwiseXorKHR | GroupLogicalXorKHR => (Combine::Xor, false),
        GroupNonUniformIAdd | GroupNonUniformFAdd => (Combine::Add, true),
        GroupNonUniformIMul | GroupNonUniformFMul => (Combine::Mul, true),
        GroupNonUniformSMin | GroupNonUniformFMin => (Combine::SMin, true),
        GroupNonUniformUMin => (Combine::UMin, true),
        GroupNonUniformSMax | GroupNonUniformFMax => (Combine::SMax, true),
        GroupNonUniformUMax => (Combine::UMax, true),
        GroupNonUniformBitwiseAnd | GroupNonUniformLogicalAnd | GroupNonUniformAll => {
            (Combine::And, true)
        }
        GroupNonUniformBitwiseOr | GroupNonUniformLogicalOr | GroupNonUniformAny => {
            (Combine::Or, true)
        }
        GroupNonUniformBitwiseXor | GroupNonUniformLogicalXor => (Combine::Xor, true),
        _ => return None,
    })
}

/// The function of OpenCL C that moves each lane, how many values it takes, and whether the
/// instruction starts with a scope. Any further operands are ids or distances.
fn movement(inst: Inst) -> Option<(&'static str, usize, bool)> {
    use Op::*;
    Some(match inst.op {
        GroupNonUniformBroadcast => ("sub_group_non_uniform_broadcast", 1, true),
        GroupNonUniformBroadcastFirst => ("sub_group_broadcast_first", 1, true),
        GroupNonUniformShuffle => ("sub_group_shuffle", 1, true),
        GroupNonUniformShuffleXor => ("sub_group_shuffle_xor", 1, true),
        GroupNonUniformShuffleUp => ("sub_group_shuffle_up", 1, true),
        GroupNonUniformShuffleDown => ("sub_group_shuffle_down", 1, true),
        GroupNonUniformRotateKHR if inst.operands.len() > 3 => {
            ("sub_group_clustered_rotate", 1, true)
        }
        GroupNonUniformRotateKHR => ("sub_group_rotate", 1, true),
        SubgroupReadInvocationKHR => ("sub_group_non_uniform_broadcast", 1, false),
        SubgroupFirstInvocationKHR => ("sub_group_broadcast_first", 1, false),
        SubgroupShuffleINTEL => ("intel_sub_group_shuffle", 1, false),
        SubgroupShuffleXorINTEL => ("intel_sub_group_shuffle_xor", 1, false),
        SubgroupShuffleUpINTEL => ("intel_sub_group_shuffle_up", 2, false),
        SubgroupShuffleDownINTEL => ("intel_sub_group_shuffle_down", 2, false),
        _ => return None,
    })
}

impl Body<'_, '_> {
    pub(super) fn group(&mut self, inst: Inst) -> Result<bool> {
        let parts = match inst.op {
            _ if let Some((combine, is_active)) = combination(inst.op) => {
                self.combine(inst, combine, is_active)?
            }
            _ if let Some((name, values, has_scope)) = movement(inst) => {
                self.in_sub_group(inst, has_scope, |body, ids| {
                    body.exchange(inst, name, values, ids)
                })?
            }
            Op::GroupBroadcast => self.broadcast(inst)?,
            Op::GroupNonUniformElect
            | Op::GroupNonUniformAllEqual
            | Op::GroupNonUniformBallot
            | Op::GroupNonUniformInverseBallot
            | Op::GroupNonUniformBallotBitExtract
            | Op::GroupNonUniformBallotBitCount
            | Op::GroupNonUniformBallotFindLSB
            | Op::GroupNonUniformBallotFindMSB => {
                self.in_sub_group(inst, true, |body, ids| body.vote(inst, ids))?
            }
            Op::SubgroupAllKHR
            | Op::SubgroupAnyKHR
            | Op::SubgroupAllEqualKHR
            | Op::SubgroupBallotKHR => self.vote(inst, inst.operands)?,
            Op::SubgroupBlockReadINTEL | Op::SubgroupImageBlockReadINTEL => {
                self.block_access(inst, None)?
            }
            Op::SubgroupBlockWriteINTEL | Op::SubgroupImageBlockWriteINTEL => {
                let data = self.get(inst.word(inst.operands.len().saturating_sub(1))?)?;
                return self.block_access(inst, Some(data)).map(|_| true);
            }
            Op::GroupAsyncCopy | Op::GroupWaitEvents => {
                let results = self
                    .t
                    .declarations
                    .ty(inst.result_type)
                    .map(|it| it.parts());
                let parts =
                    self.for_team(inst.word(0)?, &results.unwrap_or_default(), |body, team| {
                        match team {
                            Team::WorkGroup => body.async_copy(inst),
                            _ => unsupported!("{} by a sub-group", inst.name()),
                        }
                    })?;
                if inst.op == Op::GroupWaitEvents {
                    return Ok(true);
                }
                parts
            }
            _ => return Ok(false),
        };
        self.finish(inst, parts).map(|()| true)
    }

    /// Gives `emit` the operands after any scope, which must be a sub-group.
    fn in_sub_group(
        &mut self,
        inst: Inst,
        has_scope: bool,
        mut emit: impl FnMut(&mut Self, &[u32]) -> Result<Values>,
    ) -> Result<Values> {
        if !has_scope {
            return emit(self, inst.operands);
        }
        let results = self.result_type(inst)?.parts();
        self.for_team(inst.word(0)?, &results, |body, team| match team {
            Team::SubGroup => emit(body, inst.rest(1)),
            _ => unsupported!("{} in a whole work-group", inst.name()),
        })
    }

    /// One lane of a collective; a `bool` is allowed. The argument is an `I64`.
    pub fn collective(
        &mut self,
        how: (Team, Pattern, Combine),
        lane: Lane,
        argument: Value,
    ) -> Result<Value> {
        let (team, pattern, combine) = how;
        let value = match lane.0 {
            Number::Bool => self.code.resize(lane.1, Ty::I32, false),
            Number::Float { .. } => scalar::widened(&mut self.code, lane),
            number if number.is_odd() => unsupported!("a collective on {} bits", number.bits()),
            _ => lane.1,
        };
        let op = IrOp::Collective {
            team,
            pattern,
            combine,
        };
        let result = self.code.value(op, &[value, argument], self.code.ty(value));
        Ok(match lane.0 {
            Number::Float { .. } => scalar::rounded(&mut self.code, result, lane.0),
            number => self.narrowed(result, number),
        })
    }

    /// What a function of OpenCL C gave, as a number of the instruction's type.
    fn narrowed(&mut self, value: Value, to: Number) -> Value {
        match to {
            Number::Bool => scalar::is(&mut self.code, value, Compare::Ne, 0),
            _ => self.code.resize(value, to.ty(), false),
        }
    }

    /// A lane as OpenCL C's functions take it, where only its bits matter.
    fn as_argument(&mut self, (number, value): Lane) -> Argument {
        match number {
            Number::Bool => numbers(Scalar::Int, &[self.code.resize(value, Ty::I32, false)]),
            _ => numbers(number.with_sign(false), &[value]),
        }
    }

    fn combine(&mut self, inst: Inst, combine: Combine, is_active: bool) -> Result<Values> {
        let is_vote = matches!(
            inst.op,
            Op::GroupAll | Op::GroupAny | Op::GroupNonUniformAll | Op::GroupNonUniformAny
        );
        let (pattern, value) = match (is_vote, GroupOperation::from_u32(inst.word(1)?)) {
            (true, _) => (Pattern::Reduce, inst.word(1)?),
            (_, Some(GroupOperation::Reduce)) => (Pattern::Reduce, inst.word(2)?),
            (_, Some(GroupOperation::InclusiveScan)) => (Pattern::ScanInclusive, inst.word(2)?),
            (_, Some(GroupOperation::ExclusiveScan)) => (Pattern::ScanExclusive, inst.word(2)?),
            (_, Some(GroupOperation::ClusteredReduce)) => (Pattern::ClusteredReduce, inst.word(2)?),
            _ => unsupported!("{} over partitions", inst.name()),
        };
        let argument = match pattern {
            Pattern::ClusteredReduce => self.integer(inst.word(3)?, Ty::I64, false)?,
            _ => self.code.constant(Ty::I64, 0),
        };
        let value = self.get(value)?;
        let is_bitwise = matches!(
            combine,
            Combine::And | Combine::Or | Combine::Xor | Combine::UMin | Combine::UMax
        );
        if is_bitwise && value.ty.numbers()?.0.is_float() {
            malformed!("its operand is a float");
        }
        self.for_team(inst.word(0)?, &value.ty.parts(), |body, team| {
            let team = match (team, is_active) {
                (Team::SubGroup, true) => Team::Active,
                (_, true) => unsupported!("{} in a whole work-group", inst.name()),
                _ => team,
            };
            let lanes = value.lanes()?;
            lanes
                .map(|lane| body.collective((team, pattern, combine), lane, argument))
                .collect()
        })
    }

    fn exchange(&mut self, inst: Inst, name: &str, count: usize, ids: &[Id]) -> Result<Values> {
        let Some((values, others)) = ids.split_at_checked(count) else {
            malformed!("it has too few operands");
        };
        let values = values
            .iter()
            .map(|&id| self.get(id))
            .collect::<Result<Vec<_>>>()?;
        let mut rest = Vec::new();
        for &id in others {
            let is_signed = inst.op == Op::GroupNonUniformRotateKHR && rest.is_empty();
            let scalar = if is_signed { Scalar::Int } else { Scalar::UInt };
            rest.push(numbers(scalar, &[self.integer(id, Ty::I32, false)?]));
        }
        let (number, lanes) = self.result_type(inst)?.numbers()?;
        let moved = |lane: usize| {
            let mut args = Vec::new();
            for value in &values {
                let value = self.checked(inst, self.result_type(inst)?, &value.parts)?;
                args.push(self.as_argument((number, value.parts[lane])));
            }
            args.extend_from_slice(&rest);
            let result = self.call_builtin(name, &args)?[0];
            Ok(self.narrowed(result, number))
        };
        (0..lanes).map(moved).collect()
    }

    fn broadcast(&mut self, inst: Inst) -> Result<Values> {
        let [scope, value, id] = inst.words()?;
        let (value, id) = (self.get(value)?, self.get(id)?);
        let coordinates = id
            .lanes()?
            .map(|(_, it)| self.code.resize(it, Ty::I64, false));
        let coordinates: Values = coordinates.collect();
        self.for_team(scope, &value.ty.parts(), |body, team| {
            let broadcast = |lane: Lane| {
                if team == Team::SubGroup {
                    return body.collective(
                        (team, Pattern::Broadcast, Combine::Add),
                        lane,
                        coordinates[0],
                    );
                }
                // OpenCL C broadcasts nothing small in a work-group.
                let word = match lane.0.bits() {
                    32.. => body.as_argument(lane),
                    _ => numbers(Scalar::UInt, &[body.code.resize(lane.1, Ty::I32, false)]),
                };
                let ids = coordinates.iter().map(|&it| numbers(Scalar::ULong, &[it]));
                let args: Vec<_> = std::iter::once(word).chain(ids).collect();
                let result = body.call_builtin("work_group_broadcast", &args)?[0];
                Ok(body.narrowed(result, lane.0))
            };
            value.lanes()?.map(broadcast).collect()
        })
    }

    fn vote(&mut self, inst: Inst, mut ids: &[u32]) -> Result<Values> {
        let name = match inst.op {
            Op::GroupNonUniformElect => "sub_group_elect",
            Op::SubgroupAllKHR => "sub_group_non_uniform_all",
            Op::SubgroupAnyKHR => "sub_group_non_uniform_any",
            Op::GroupNonUniformAllEqual | Op::SubgroupAllEqualKHR => return self.all_equal(ids),
            Op::GroupNonUniformBallot | Op::SubgroupBallotKHR => "sub_group_ballot",
            Op::GroupNonUniformInverseBallot => "sub_group_inverse_ballot",
            Op::GroupNonUniformBallotBitExtract => "sub_group_ballot_bit_extract",
            Op::GroupNonUniformBallotFindLSB => "sub_group_ballot_find_lsb",
            Op::GroupNonUniformBallotFindMSB => "sub_group_ballot_find_msb",
            _ => match ids
                .split_off_first()
                .and_then(|&it| GroupOperation::from_u32(it))
            {
                Some(GroupOperation::InclusiveScan) => "sub_group_ballot_inclusive_scan",
                Some(GroupOperation::ExclusiveScan) => "sub_group_ballot_exclusive_scan",
                _ => "sub_group_ballot_bit_count",
            },
        };
        let mut args = Vec::new();
        for &id in ids {
            let value = self.get(id)?;
            args.push(match value.ty.numbers()? {
                (Number::Bool, 1) => self.as_argument((Number::Bool, value.parts[0])),
                (_, 1) => numbers(Scalar::UInt, &[self.integer(id, Ty::I32, false)?]),
                _ => self.argument(&value, Sign::Unsigned)?,
            });
        }
        let to = self.result_type(inst)?.numbers()?.0;
        let lanes = self.call_builtin(name, &args)?.into_iter();
        Ok(lanes.map(|lane| self.narrowed(lane, to)).collect())
    }

    fn all_equal(&mut self, ids: &[Id]) -> Result<Values> {
        let value = self.get(ids.first().copied().unwrap_or_default())?;
        let mut all = self.code.constant(Ty::Bool, 1);
        for lane in value.lanes()? {
            let argument = self.as_argument(lane);
            let truth = self.call_builtin("sub_group_non_uniform_all_equal", &[argument])?[0];
            let is_equal = self.narrowed(truth, Number::Bool);
            all = self.code.binary(Binary::And, all, is_equal);
        }
        Ok([all][..].into())
    }

    /// Intel's block read, or with data its block write.
    fn block_access(&mut self, inst: Inst, data: Option<Val>) -> Result<Values> {
        let (verb, ty) = match &data {
            Some(data) => ("write", &data.ty),
            None => ("read", self.result_type(inst)?),
        };
        let (number, rows) = ty.numbers()?;
        let scalar = number.with_sign(false);
        let suffix = scalar.name().get(..2).unwrap_or_default();
        let rows = if rows > 1 {
            rows.to_string()
        } else {
            String::new()
        };
        let place = self.get(inst.word(0)?)?;
        let mut args = match place.ty.storage_class() {
            // The local variant of the extension has the same rules.
            Some(_) => {
                let ty = ArgType::Pointer {
                    pointee: Pointee::Number { scalar, lanes: 1 },
                    space: Space::Global,
                    is_const: false,
                };
                vec![(ty, place.parts)]
            }
            None => {
                let corner = self.get(inst.word(1)?)?;
                vec![
                    self.argument(&place, Sign::Signed)?,
                    self.argument(&corner, Sign::Signed)?,
                ]
            }
        };
        if let Some(data) = &data {
            args.push(self.argument(data, Sign::Unsigned)?);
        }
        self.call_builtin(
            &format!("intel_sub_group_block_{verb}_{suffix}{rows}"),
            &args,
        )
    }

    fn async_copy(&mut self, inst: Inst) -> Result<Values> {
        if inst.op == Op::GroupWaitEvents {
            let args = [
                self.integer(inst.word(1)?, Ty::I32, false)?,
                self.pointer(inst.word(2)?)?.0,
            ];
            return Ok(self.code.inst(IrOp::WaitForCopies, &args, &[]));
        }
        let [_, target, source, count, stride, event] = inst.words()?;
        let ((to, element), (from, _)) = (self.pointer(target)?, self.pointer(source)?);
        let Ok(element_size @ 1..=128) = u32::try_from(element.size) else {
            unsupported!("an asynchronous copy of elements of {} bytes", element.size);
        };
        let [count, stride] = [count, stride].map(|id| self.integer(id, Ty::I64, false));
        let mut strides = [stride?, self.code.constant(Ty::I64, 1)];
        if self.t.declarations.type_of(target)?.storage_class() == Some(StorageClass::Workgroup) {
            strides.reverse();
        }
        let event = self.scalar(event)?;
        let args = [
            to,
            from,
            count?,
            strides[0],
            strides[1],
            self.reinterpret(event, Ty::I64),
        ];
        Ok(self
            .code
            .inst(IrOp::AsyncCopy { element_size }, &args, &[Ty::I64]))
    }
}
