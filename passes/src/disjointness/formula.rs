//! Proves a claim by algebra, in a time that does not depend on the launch's size.
//!
//! Each offset must be one linear function of the ids, as in `out[y * width + x]`. Of the conditions
//! around an access, only upper bounds on global ids count, as in `if (x < width)`.

use clstep_ir::{Op, Ty};
use smallvec::SmallVec;

use super::Facts;
use super::evaluate::Evaluator;
use super::linear::{GROUP, IDS, Ids, Linear};
use super::slicer::{Access, Slicer};

/// With more accesses, a proof would cost too much beside a small launch.
const MAX_ACCESSES: usize = 48;

#[derive(Debug)]
pub(super) struct Formula {
    is_local: bool,
    steps: Vec<Step>,
    accesses: Vec<SlicedAccess>,
    /// Those that must not meet.
    pairs: Vec<[usize; 2]>,
}

/// An access. Its values are the numbers of steps.
#[derive(Debug)]
pub(super) struct SlicedAccess {
    pub offset: usize,
    pub size: u32,
    pub bounds: Vec<Bound>,
}

/// `low < high`, or `low <= high`.
#[derive(Debug)]
pub(super) struct Bound {
    pub low: usize,
    pub high: usize,
    pub is_strict: bool,
}

#[derive(Debug)]
pub(super) struct Step {
    pub op: Op,
    pub args: SmallVec<[usize; 3]>,
    pub ty: Ty,
}

/// An access in one launch.
struct Placed {
    offset: Linear,
    size: i128,
    /// For each axis, the last position of a work-item that makes it.
    last: [i64; 3],
}

impl Formula {
    /// `conflict` says which accesses must not meet. `None` if no launch could prove it.
    pub fn new(
        is_local: bool,
        accesses: &[Access],
        conflict: impl Fn(usize, usize) -> bool,
        mut slicer: Slicer,
    ) -> Option<Formula> {
        let count = Some(accesses.len()).filter(|&count| count <= MAX_ACCESSES)?;
        let sliced = accesses.iter().map(|&access| slicer.slice(access));
        let accesses = sliced.collect::<Option<_>>()?;
        let pairs = (0..count).flat_map(|a| (a..count).map(move |b| [a, b]));
        Some(Formula {
            is_local,
            steps: slicer.steps,
            accesses,
            pairs: pairs.filter(|&[a, b]| conflict(a, b)).collect(),
        })
    }

    pub fn holds(&self, facts: &Facts) -> bool {
        let ids = &facts.ids();
        let evaluator = Evaluator { facts, ids };
        let mut values: Vec<Option<Linear>> = Vec::with_capacity(self.steps.len());
        for Step { op, args, ty } in &self.steps {
            let operand = args.first().map_or(*ty, |&first| self.steps[first].ty);
            let args: Option<SmallVec<[Linear; 3]>> = args.iter().map(|&arg| values[arg]).collect();
            values.push(args.and_then(|args| evaluator.evaluate(op, &args, operand, *ty).ok()));
        }
        let exact = |step: usize| values[step]?.exact(self.steps[step].ty, ids).ok();
        let placed = (self.accesses.iter()).map(|it| place(it, exact, facts, ids));
        placed.collect::<Option<Vec<_>>>().is_some_and(|all| {
            (self.pairs.iter()).all(|&[a, b]| self.are_disjoint(&all[a], &all[b], facts, ids))
        })
    }

    fn are_disjoint(&self, first: &Placed, second: &Placed, facts: &Facts, ids: &Ids) -> bool {
        let (a, b, last) = (first.offset, second.offset, ids.extent);
        let [range_a, range_b] = [a, b].map(|offset| offset.range(ids));
        if range_a.1 + first.size <= range_b.0 || range_b.1 + second.size <= range_a.0 {
            return true;
        }
        // The step and the last value of each id in which two work-items can differ.
        let mut digits = SmallVec::<[(i64, i64); IDS]>::new();
        for axis in 0..3 {
            let [local, group] = [axis, GROUP + axis].map(|id| (a.factors[id].abs(), last[id]));
            let last_position = first.last[axis].max(second.last[axis]);
            let follows_position = last[GROUP + axis] == 0
                || Some(a.factors[GROUP + axis])
                    == a.factors[axis].checked_mul(facts.local[axis] as i64);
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
        let [at_a, at_b] = [a.constant, b.constant].map(i128::from);
        let mut reach = (at_a + first.size).max(at_b + second.size) - at_a.min(at_b);
        let steps_over = |(step, last): (i64, i64)| {
            let is_clear = i128::from(step) >= reach;
            reach += i128::from(step) * i128::from(last);
            is_clear
        };
        a.factors == b.factors && digits.into_iter().all(steps_over)
    }
}

fn place(
    access: &SlicedAccess,
    exact: impl Fn(usize) -> Option<Linear>,
    facts: &Facts,
    ids: &Ids,
) -> Option<Placed> {
    let mut last = facts.global.map(|size| size as i64 - 1);
    // Such a value is the same number whether it is compared with or without its sign.
    let natural = |step: usize| exact(step).filter(|value| value.range(ids).0 >= 0);
    for bound in &access.bounds {
        let Some((low, high)) = natural(bound.low).zip(natural(bound.high)) else {
            continue;
        };
        let excess = low.plus(high, -1);
        let is_position = |&axis: &usize| {
            let position = (ids.id(axis)).plus(ids.id(GROUP + axis), facts.local[axis] as i64);
            position.fixed().is_none() && position.factors == excess.factors
        };
        if let Some(axis) = (0..3).find(is_position) {
            last[axis] = last[axis].min(-excess.constant - i64::from(bound.is_strict));
        }
    }
    Some(Placed {
        offset: exact(access.offset)?,
        size: access.size.into(),
        last,
    })
}
