//! Proves, once a launch's sizes and arguments are known, that work-items keep to their own bytes of
//! an allocation, as in `out[y * width + x]`. The race check then need not watch it.
//!
//! An offset must be a linear function of the local and group ids. Of the conditions around an
//! access, only upper bounds on global ids count, as in `if (x < width)`.

mod linear;
mod slice;
#[cfg(test)]
mod tests;

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{Binary, Cast, Op, Query, Ty, eval};
use smallvec::SmallVec;

use linear::{GROUP, IDS, Linear};
pub(crate) use slice::{Access, Slicer};

/// The bytes after a kernel's arguments that hold one `I32` for each claim, non-zero if it is proved.
pub const CLAIM_BYTES: u32 = 256;
/// With more accesses, a proof would cost too much beside a small launch.
const MAX_ACCESSES: usize = 48;

/// That no two work-items meet in an allocation.
#[derive(Debug)]
pub struct Claim {
    pub allocation: Allocation,
    /// Where among the arguments the code looks for the verdict.
    pub flag: u32,
    is_local: bool,
    steps: Vec<Step>,
    reaches: Vec<SlicedAccess>,
    /// Those that must not meet.
    pairs: Vec<[usize; 2]>,
}

/// An access. Its values are the numbers of steps.
#[derive(Debug)]
struct SlicedAccess {
    offset: usize,
    size: u32,
    bounds: Vec<Bound>,
}

/// `low < high`, or `low <= high`.
#[derive(Debug)]
struct Bound {
    low: usize,
    high: usize,
    is_strict: bool,
}

/// An access in one launch.
struct Footprint {
    offset: Linear,
    size: i128,
    /// For each axis, the last position of a work-item that makes it.
    last: [i128; 3],
}

#[derive(Debug)]
struct Step {
    op: Op,
    args: SmallVec<[usize; 3]>,
    ty: Ty,
}

/// What a proof needs to know of a launch.
pub struct Facts<'a> {
    pub global: [u64; 3],
    pub local: [u64; 3],
    pub offset: [u64; 3],
    pub arguments: &'a [u8],
}

impl Facts<'_> {
    fn last_ids(&self) -> [i128; IDS] {
        let count = |id: usize| match id.checked_sub(GROUP) {
            None => self.local[id],
            Some(axis) => self.global[axis].div_ceil(self.local[axis]),
        };
        std::array::from_fn(|id| i128::from(count(id)) - 1)
    }

    /// A global id, less the launch's offset.
    fn position(&self, axis: usize) -> Linear {
        let mut position = Linear::id(axis);
        position.factors[GROUP + axis] = self.local[axis].into();
        position
    }
}

impl Claim {
    /// `conflict` says which accesses must not meet. `None` if no launch could prove it.
    pub(crate) fn new(
        (allocation, is_local): (Allocation, bool),
        flag: u32,
        accesses: &[Access],
        conflict: impl Fn(usize, usize) -> bool,
        mut slicer: Slicer,
    ) -> Option<Claim> {
        let count = Some(accesses.len()).filter(|&count| count <= MAX_ACCESSES)?;
        let reaches = accesses
            .iter()
            .map(|&access| slicer.reach(access))
            .collect::<Option<_>>()?;
        let pairs = (0..count).flat_map(|a| (a..count).map(move |b| [a, b]));
        let pairs = pairs.filter(|&[a, b]| conflict(a, b)).collect();
        Some(Claim {
            allocation,
            flag,
            is_local,
            steps: slicer.steps,
            reaches,
            pairs,
        })
    }

    pub fn holds(&self, facts: &Facts) -> bool {
        let mut values: Vec<Option<Linear>> = Vec::with_capacity(self.steps.len());
        let last = facts.last_ids();
        for step in &self.steps {
            let args: Option<SmallVec<[Linear; 3]>> =
                step.args.iter().map(|&arg| values[arg]).collect();
            values.push(
                args.and_then(|args| self.evaluate(step, &args, facts)?.bounded(step.ty, &last)),
            );
        }
        let footprints = self
            .reaches
            .iter()
            .map(|reach| self.footprint(reach, &values, facts));
        footprints
            .collect::<Option<Vec<_>>>()
            .is_some_and(|footprints| {
                self.pairs
                    .iter()
                    .all(|&[a, b]| self.are_disjoint(&footprints[a], &footprints[b], facts))
            })
    }

    fn footprint(
        &self,
        reach: &SlicedAccess,
        values: &[Option<Linear>],
        facts: &Facts,
    ) -> Option<Footprint> {
        let mut last = facts.global.map(|size| i128::from(size) - 1);
        // Such a value is the same number whether it is compared with or without its sign.
        let natural = |step: usize| {
            let greatest = i128::from(self.steps[step].ty.mask() / 2);
            values[step].filter(|value| 0 <= value.range.0 && value.range.1 <= greatest)
        };
        for &Bound {
            low,
            high,
            is_strict,
        } in &reach.bounds
        {
            let Some(excess) = natural(low)
                .zip(natural(high))
                .and_then(|(low, high)| low.plus(high, -1))
            else {
                continue;
            };
            let is_position = |&axis: &usize| {
                let position = facts.position(axis).bounded(Ty::I64, &facts.last_ids());
                position.is_some_and(|position| {
                    position.fixed().is_none() && position.factors == excess.factors
                })
            };
            if let Some(axis) = (0..3).find(is_position) {
                last[axis] = last[axis].min(-excess.constant - i128::from(is_strict));
            }
        }
        Some(Footprint {
            offset: values[reach.offset]?,
            size: reach.size.into(),
            last,
        })
    }

    fn are_disjoint(&self, first: &Footprint, second: &Footprint, facts: &Facts) -> bool {
        let (a, b, last) = (first.offset, second.offset, facts.last_ids());
        if a.range.1 + first.size <= b.range.0 || b.range.1 + second.size <= a.range.0 {
            return true;
        }
        // The step and the last value of each id in which two work-items can differ.
        let mut digits = SmallVec::<[(i128, i128); IDS]>::new();
        for axis in 0..3 {
            let [local, group] = [axis, GROUP + axis].map(|id| (a.factors[id].abs(), last[id]));
            let last_position = first.last[axis].max(second.last[axis]);
            let follows_position = last[GROUP + axis] == 0
                || a.factors[GROUP + axis] == a.factors[axis] * i128::from(facts.local[axis]);
            match (self.is_local, last[axis]) {
                (true, _) => digits.push(local),
                (false, 0) => digits.push((group.0, last_position)),
                (false, _) if follows_position => digits.push((local.0, last_position)),
                (false, _) => digits.extend([local, group]),
            }
        }
        digits.retain(|&mut (_, last)| last > 0);
        digits.sort_unstable();
        // The ids act as the digits of a mixed-radix number. Offsets are distinct if each id's step is
        // at least the distance that the ids with smaller steps, and the access itself, can cover.
        let mut reach =
            (a.constant + first.size).max(b.constant + second.size) - a.constant.min(b.constant);
        let steps_over = |(step, last): (i128, i128)| {
            let is_clear = step >= reach;
            reach += step * last;
            is_clear
        };
        a.factors == b.factors && digits.into_iter().all(steps_over)
    }

    fn evaluate(&self, step: &Step, args: &[Linear], facts: &Facts) -> Option<Linear> {
        let arg = |index: usize| args[index];
        let operand = step
            .args
            .first()
            .map_or(step.ty, |&first| self.steps[first].ty);
        let bits = |index: usize| {
            Some(arg(index).fixed()? as u64 & self.steps[step.args[index]].ty.mask())
        };
        let number = |bits| Linear::number(eval::signed(step.ty, bits).into());
        let all_bits: Option<SmallVec<[u64; 3]>> = (0..step.args.len()).map(bits).collect();
        if let Some(result) =
            all_bits.and_then(|bits| eval::pure(&step.op, &bits, operand, step.ty))
        {
            return Some(number(result));
        }
        let within = |least: i128, greatest: i128| {
            Some(arg(0)).filter(|value| least <= value.range.0 && value.range.1 <= greatest)
        };
        let half = i128::from(operand.mask() / 2);
        match step.op {
            Op::Machine(Machine::Argument(at)) => {
                let bytes = facts.arguments[at as usize..][..step.ty.size() as usize]
                    .iter()
                    .rev();
                Some(number(
                    bytes.fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
                ))
            }
            Op::WorkItem(query) => answer(
                query,
                usize::try_from(bits(0)?).ok().filter(|&axis| axis < 3)?,
                facts,
            ),
            Op::Binary(Binary::Add | Binary::SAdd) => arg(0).plus(arg(1), 1),
            Op::Binary(Binary::Sub | Binary::SSub) => arg(0).plus(arg(1), -1),
            Op::Binary(Binary::Mul | Binary::SMul) => match arg(0).fixed() {
                Some(factor) => arg(1).times(factor),
                None => arg(0).times(arg(1).fixed()?),
            },
            Op::Binary(Binary::Shl) => arg(0).times(1 << (bits(1)? % u64::from(step.ty.bits()))),
            Op::Cast(Cast::Truncate) => Some(arg(0)),
            Op::Cast(Cast::SignExtend) => within(!half, half),
            Op::Cast(Cast::ZeroExtend) => within(0, operand.mask().into()),
            _ => None,
        }
    }
}

fn answer(query: Query, axis: usize, facts: &Facts) -> Option<Linear> {
    let [global, local, offset] =
        [facts.global, facts.local, facts.offset].map(|sizes| i128::from(sizes[axis]));
    match query {
        Query::LocalId => Some(Linear::id(axis)),
        Query::GroupId => Some(Linear::id(GROUP + axis)),
        Query::GlobalId => Linear::number(offset).plus(facts.position(axis), 1),
        Query::GlobalSize => Some(Linear::number(global)),
        Query::GlobalOffset => Some(Linear::number(offset)),
        Query::NumGroups => Some(Linear::number((global + local - 1) / local)),
        Query::LocalSize if global % local == 0 => Some(Linear::number(local)),
        _ => None,
    }
}
