//! Proves, once a launch's sizes and arguments are known, that work-items keep to their own bytes of
//! an allocation, as in `out[y * width + x]`. The race check then need not watch it.
//!
//! An offset must be a linear function of the local and group ids. Conditions are ignored, so the
//! proof fails where only a test of the ids keeps work-items apart.

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{Binary, Cast, Function, Inst, Op, Query, Ty, Value, eval};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The bytes after a kernel's arguments that hold one `I32` for each claim, non-zero if it is proved.
pub const CLAIM_BYTES: u32 = 256;
/// A proof must cost little beside a small launch.
const MAX_STEPS: usize = 256;
const MAX_PAIRS: usize = 1024;

/// That no two work-items meet in an allocation.
#[derive(Debug)]
pub struct Claim {
    pub allocation: Allocation,
    /// Where among the arguments the code looks for the verdict.
    pub flag: u32,
    is_local: bool,
    steps: Vec<Step>,
    /// The accesses that must not meet, each as its offset's step and its size.
    pairs: Vec<[(usize, u32); 2]>,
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

/// Copies the instructions that offsets depend on.
struct Slicer<'a> {
    function: &'a Function,
    definitions: &'a SecondaryMap<Value, Option<&'a Inst>>,
    known: FxHashMap<Value, usize>,
    steps: Vec<Step>,
    room: usize,
}

impl Slicer<'_> {
    fn step(&mut self, value: Value) -> Option<usize> {
        if let Some(&known) = self.known.get(&value) {
            return Some(known);
        }
        let inst = self.definitions[value].filter(|inst| inst.op.is_pure())?;
        self.room = self.room.checked_sub(1)?;
        let args = inst
            .args
            .iter()
            .map(|&arg| self.step(arg))
            .collect::<Option<_>>()?;
        self.steps.push(Step {
            op: inst.op.clone(),
            args,
            ty: self.function.values[value],
        });
        self.known.insert(value, self.steps.len() - 1);
        Some(self.steps.len() - 1)
    }
}

impl Claim {
    /// `pairs` holds offsets and sizes. `None` if no launch could prove it.
    pub(crate) fn new(
        (allocation, is_local): (Allocation, bool),
        flag: u32,
        pairs: impl Iterator<Item = [(Value, u32); 2]>,
        function: &Function,
        definitions: &SecondaryMap<Value, Option<&Inst>>,
    ) -> Option<Claim> {
        let mut slicer = Slicer {
            function,
            definitions,
            known: FxHashMap::default(),
            steps: Vec::new(),
            room: MAX_STEPS,
        };
        let sliced = pairs
            .take(MAX_PAIRS + 1)
            .map(|[a, b]| Some([(slicer.step(a.0)?, a.1), (slicer.step(b.0)?, b.1)]));
        let pairs = sliced
            .collect::<Option<Vec<_>>>()
            .filter(|pairs| pairs.len() <= MAX_PAIRS)?;
        Some(Claim {
            allocation,
            flag,
            is_local,
            steps: slicer.steps,
            pairs,
        })
    }

    pub fn holds(&self, facts: &Facts) -> bool {
        let [x, y, z] = facts.local;
        let [groups_x, groups_y, groups_z] =
            [0, 1, 2].map(|axis| facts.global[axis].div_ceil(facts.local[axis]));
        let last = [x, y, z, groups_x, groups_y, groups_z].map(|count| i128::from(count) - 1);
        let mut values = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            match self
                .evaluate(step, &values, facts)
                .and_then(|value| value.bounded(step.ty, &last))
            {
                Some(value) => values.push(value),
                None => return false,
            }
        }
        // Each group has its own local memory.
        let ids = if self.is_local { GROUP } else { IDS };
        self.pairs.iter().all(|pair| {
            are_apart(
                pair.map(|(step, size)| (values[step], size.into())),
                &last[..ids],
            )
        })
    }

    fn evaluate(&self, step: &Step, values: &[Linear], facts: &Facts) -> Option<Linear> {
        let arg = |index: usize| values[step.args[index]];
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

/// The three local ids, and from `GROUP` on the three group ids.
const IDS: usize = 6;
const GROUP: usize = 3;

/// An integer that equals a value, modulo the range of the value's type.
#[derive(Clone, Copy, Default)]
struct Linear {
    constant: i128,
    factors: [i128; IDS],
    /// The least and the greatest over the launch, once it is `bounded`.
    range: (i128, i128),
}

impl Linear {
    fn number(constant: i128) -> Linear {
        Linear {
            constant,
            ..Linear::default()
        }
    }

    fn id(index: usize) -> Linear {
        Linear {
            factors: std::array::from_fn(|each| (each == index).into()),
            ..Linear::default()
        }
    }

    fn fixed(self) -> Option<i128> {
        (self.factors == [0; IDS]).then_some(self.constant)
    }

    fn times(self, factor: i128) -> Option<Linear> {
        Linear::default().plus(self, factor)
    }

    fn plus(mut self, other: Linear, factor: i128) -> Option<Linear> {
        let terms = self.factors.iter_mut().zip(other.factors);
        for (term, more) in terms.chain([(&mut self.constant, other.constant)]) {
            *term = term.checked_add(more.checked_mul(factor)?)?;
        }
        Some(self)
    }

    /// Works out its range from the last value of each id. `None` if an `I64` could wrap.
    fn bounded(mut self, ty: Ty, last: &[i128; IDS]) -> Option<Linear> {
        self.range = (self.constant, self.constant);
        for (factor, &last) in self.factors.iter_mut().zip(last) {
            *factor *= i128::from(last > 0);
            let reach = factor.checked_mul(last)?;
            self.range = (
                self.range.0.checked_add(reach.min(0))?,
                self.range.1.checked_add(reach.max(0))?,
            );
        }
        let fits = [self.range.0, self.range.1]
            .into_iter()
            .all(|end| i64::try_from(end).is_ok());
        (fits && (ty.is_int() || self.fixed().is_some())).then_some(self)
    }
}

fn answer(query: Query, axis: usize, facts: &Facts) -> Option<Linear> {
    let [global, local, offset] =
        [facts.global, facts.local, facts.offset].map(|sizes| i128::from(sizes[axis]));
    match query {
        Query::LocalId => Some(Linear::id(axis)),
        Query::GroupId => Some(Linear::id(GROUP + axis)),
        Query::GlobalId => Linear::number(offset)
            .plus(Linear::id(axis), 1)?
            .plus(Linear::id(GROUP + axis), local),
        Query::GlobalSize => Some(Linear::number(global)),
        Query::GlobalOffset => Some(Linear::number(offset)),
        Query::NumGroups => Some(Linear::number((global + local - 1) / local)),
        Query::LocalSize if global % local == 0 => Some(Linear::number(local)),
        _ => None,
    }
}

/// Whether two accesses, with their sizes, never meet in work-items that differ in these ids.
fn are_apart([(a, a_size), (b, b_size)]: [(Linear, i128); 2], last: &[i128]) -> bool {
    if a.range.1 + a_size <= b.range.0 || b.range.1 + b_size <= a.range.0 {
        return true;
    }
    // As in a number's digits, each id must step over all that the smaller ones reach.
    let mut reach = (a.constant + a_size).max(b.constant + b_size) - a.constant.min(b.constant);
    let ids = a.factors.iter().zip(last).filter(|&(_, &last)| last > 0);
    let mut ids: SmallVec<[_; IDS]> = ids.map(|(factor, &last)| (factor.abs(), last)).collect();
    ids.sort_unstable();
    let steps_over = |(step, last): (i128, i128)| {
        let is_clear = step >= reach;
        reach += step * last;
        is_clear
    };
    a.factors == b.factors && ids.into_iter().all(steps_over)
}
