//! Bounds the effect of the freedoms that cannot be reproduced bit for bit.
//!
//! Those are: math functions, where there is no device to ask; built-ins that are whole formulas,
//! such as `normalize`; image filters; the reordering of a relaxed build or a shader; and fusing in a kernel
//! with more choices than a search can try. Each result that they touch is perturbed by its allowed
//! error, in several runs. A number is excused if the device's value is no further from the
//! emulator's than those runs move it. That greatest move is called its spread. The number must
//! also keep a correct digit: where the spread is as large as the number, any value would lie in it.
//! Shaders sum halves, and so always have some results that cancel to no digit. There it is enough
//! that the error is small beside the other numbers of the buffer.

use std::collections::{BTreeMap, BTreeSet};

use clstep_ir::{Cast, FreedomId, Inlined, Op, Scalar};
use clstep_launch::number::{self, to_float};

use super::allowances::{Allowance, allowances};
use super::noise::{AWAY_FROM_ZERO, Amounts, FIRST_RANDOM_SEED};
use super::reproduce::Reproduction;
use super::sites::SiteId;
use crate::experiment::{Case, Mismatches, Run};
use crate::explain::cause::Cause;

const RANDOM_RUNS: u64 = 8;
/// Errors of random sign partly cancel. So where several operations add theirs to one number, a few
/// runs fall short of the worst case by about this factor.
const SHORTFALL: f64 = 3.0;
/// A number keeps a correct digit if its error is at most this part of it.
const ONE_DIGIT: f64 = 0.1;

/// What the allowances make of some wrong numbers.
pub(crate) struct Excuse<'a> {
    allowances: Vec<Allowance>,
    experiment: Experiment<'a>,
    /// One for each wrong number.
    fits: Vec<Fit>,
}

/// How the device's value stands to its spread. The best comes last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Beyond,
    WithoutDigits,
    /// A small integer that is off by one, as rounding can leave it.
    OffByOne,
    Excused,
}

impl<'a> Excuse<'a> {
    /// `nearest` is the run of the reproduction, from which `wrong` was taken.
    pub fn new(case: &'a Case, found: &'a Reproduction, nearest: &Run, wrong: &Mismatches) -> Self {
        let allowances = allowances(case, found);
        let mut all = Amounts::new();
        for (id, amount) in allowances.iter().flat_map(|it| &it.amounts) {
            let sum = all.entry(*id).or_default();
            sum.ulp += amount.ulp;
            sum.linear_ulp += amount.linear_ulp;
            sum.absolute += amount.absolute;
        }
        let experiment = Experiment::new(case, found, all, nearest, wrong);
        let mut fits = match experiment.all.is_empty() {
            true => vec![Fit::Beyond; wrong.numbers.len()],
            false => experiment.fits(&experiment.all),
        };
        settle_small_integers(case, nearest, wrong, &mut fits);
        Excuse {
            allowances,
            experiment,
            fits,
        }
    }

    pub fn is_whole(&self) -> bool {
        self.fits.iter().all(|&fit| fit == Fit::Excused)
    }

    /// Takes the excused numbers out of `wrong`, and says whether there were any.
    pub fn apply(&self, wrong: &mut Mismatches) -> bool {
        let mut fits = self.fits.iter();
        wrong.numbers.retain(|_| fits.next() != Some(&Fit::Excused));
        wrong.numbers.len() < self.fits.len()
    }

    /// The causes of the excused numbers.
    pub fn causes(&self) -> Vec<Cause> {
        self.causes_of(Fit::Excused, |subject| {
            format!("not reproduced bit for bit, but {subject} moves the result as far")
        })
    }

    /// What may have caused the numbers that have no correct digit.
    pub fn doubts(&self) -> Vec<Cause> {
        self.causes_of(Fit::WithoutDigits, |subject| {
            format!(
                "{subject} could move the result as far, but it leaves numbers with no correct \
                 digit, so nothing shows that the device is right; --abs accepts small errors"
            )
        })
    }

    /// The allowances, in words.
    pub fn tried(&self) -> impl Iterator<Item = String> {
        self.allowances.iter().map(|it| it.subject.clone())
    }

    /// A cause for each allowance that moves a number with this fit.
    fn causes_of(&self, fit: Fit, word: impl Fn(&str) -> String) -> Vec<Cause> {
        let allowances = self.allowances.iter().filter(|it| {
            let moved = || self.experiment.numbers_moved_by(&it.amounts).into_iter();
            self.fits.contains(&fit) && moved().any(|number| self.fits[number] == fit)
        });
        let cause = |it: &Allowance| {
            let at = it.amounts.keys().next();
            let at = at.map(|first| self.experiment.case.locate(first.span));
            Cause::new(it.kind, at, word(&it.subject)).with("reproduced", false)
        };
        allowances.map(cause).collect()
    }
}

/// An integer below ten has no digit to spare. Such numbers are excused only as the exceptions of
/// their buffer, where more of its numbers other than zero are equal on both sides.
fn settle_small_integers(case: &Case, nearest: &Run, wrong: &Mismatches, fits: &mut [Fit]) {
    let mut rest = fits;
    for numbers in wrong.numbers.chunk_by(|a, b| a.0 == b.0) {
        let fits = rest
            .split_off_mut(..numbers.len())
            .expect("each number has a fit");
        let doubtful = fits.iter().filter(|fit| **fit == Fit::OffByOne).count();
        if doubtful == 0 {
            continue;
        }
        let [ours, theirs] = [&nearest.memories, &case.theirs.memories]
            .map(|it| case.contents_of(numbers[0].0, it).expect("it is a buffer"));
        let pairs = ours
            .layout
            .numbers(&ours.bytes)
            .zip(theirs.layout.numbers(&theirs.bytes));
        let equal = pairs.filter(|(ours, theirs)| ours == theirs && ours.1 != 0);
        let settled = match equal.count() > doubtful {
            true => Fit::Excused,
            false => Fit::WithoutDigits,
        };
        let doubtful = fits.iter_mut().filter(|fit| **fit == Fit::OffByOne);
        doubtful.for_each(|fit| *fit = settled);
    }
}

/// Perturbed runs, and the values in them that can excuse a wrong number.
struct Experiment<'a> {
    case: &'a Case<'a>,
    found: &'a Reproduction,
    /// Every site that may be perturbed.
    all: Amounts,
    watched: Vec<Watched>,
    wrong_count: usize,
}

/// A wrong number, or a float that the same bytes may stand for.
struct Watched {
    /// Its index among the wrong numbers.
    number: usize,
    scalar: Scalar,
    memory: usize,
    start: usize,
    ours: u64,
    theirs: u64,
    /// In a shader, the usual size of the numbers beside it; otherwise 0.
    usual: f64,
    /// Whether it is the upper of two halves, which excuse their word only together.
    is_upper_half: bool,
}

impl Watched {
    /// Its fit, if it may move this far.
    fn fit(&self, allowed: f64) -> Fit {
        let error = gap(self.scalar, self.ours, self.theirs);
        match error <= allowed {
            false => Fit::Beyond,
            true if error <= ONE_DIGIT * gap(self.scalar, self.ours, 0).max(self.usual) => {
                Fit::Excused
            }
            true if error == 1.0 && !self.scalar.is_float() => Fit::OffByOne,
            true => Fit::WithoutDigits,
        }
    }
}

impl<'a> Experiment<'a> {
    fn new(
        case: &'a Case,
        found: &'a Reproduction,
        all: Amounts,
        nearest: &Run,
        wrong: &Mismatches,
    ) -> Self {
        let makes_halves = case.is_shader()
            && (case.insts().iter()).any(|it| it.op == Op::Cast(Cast::FloatToHalf));
        let mut usual_sizes = BTreeMap::new();
        let theirs = &case.theirs.memories;
        let contents: BTreeMap<_, _> = case.contents(theirs).into_iter().collect();
        let mut watched = Vec::new();
        for (number, (parameter, mismatch)) in wrong.numbers.iter().enumerate() {
            let layout = &contents[parameter].layout;
            let (memory, element) = case.element_at(*parameter, layout, mismatch.index);
            let mut add = |scalar: Scalar, start, is_upper_half| {
                let usual = usual_sizes
                    .entry((*parameter, scalar))
                    .or_insert_with(|| usual_size(case, nearest, *parameter, scalar));
                let [ours, theirs] =
                    [&nearest.memories, theirs].map(|it| read(&it[memory], start, scalar));
                watched.push(Watched {
                    number,
                    scalar,
                    memory,
                    start,
                    ours,
                    theirs,
                    usual: *usual,
                    is_upper_half,
                });
            };
            let start = element + layout.slots[mismatch.slot].offset;
            add(mismatch.scalar, start, false);
            // Shaders keep floats, and pairs of halves, in buffers of words.
            if case.is_shader() && matches!(mismatch.scalar, Scalar::UInt | Scalar::Int) {
                add(Scalar::Float, start, false);
                if makes_halves {
                    add(Scalar::Half, start, false);
                    add(Scalar::Half, start + 2, true);
                }
            }
            // A buffer of bytes may hold floats: OpenCV passes every buffer as `uchar *`.
            let word = element - element % 4;
            if layout.size == 1 && word + 4 <= theirs[memory].len() {
                add(Scalar::Float, word, false);
            }
        }
        let wrong_count = wrong.numbers.len();
        Experiment {
            case,
            found,
            all,
            watched,
            wrong_count,
        }
    }

    /// Each watched value with its bits in a perturbed run; none if the run fails.
    fn run(&self, amounts: &Amounts, seed: u64) -> impl Iterator<Item = (&Watched, u64)> + use<'_> {
        let Reproduction {
            trials,
            model,
            sites,
            ..
        } = self.found;
        let mut model = model.clone();
        if self.case.is_shader() {
            // The device may round a product that the model has fused by chance.
            model.fused.clear();
        }
        let (trial, dial) = trials.with_noise(self.case, &model, &self.all, sites);
        dial.set(amounts, seed);
        let run = self.case.run(&trial).ok();
        self.watched.iter().map_while(move |it| {
            let memory = &run.as_ref()?.memories[it.memory];
            Some((it, read(memory, it.start, it.scalar)))
        })
    }

    /// One for each wrong number.
    fn fits(&self, amounts: &Amounts) -> Vec<Fit> {
        let fits = |spreads: &[f64], is_sum: &dyn Fn(usize) -> bool| {
            let mut fits = vec![Fit::Beyond; self.wrong_count];
            let fit = |(it, &spread): (&Watched, &f64)| {
                let is_widened = it.scalar.is_float() && is_sum(it.number);
                it.fit(if is_widened {
                    SHORTFALL * spread
                } else {
                    spread
                })
            };
            let mut rest = self.watched.iter().zip(spreads).peekable();
            while let Some(first @ (it, _)) = rest.next() {
                let upper = rest.next_if(|(next, _)| next.is_upper_half);
                let both = fit(first).min(upper.map_or(Fit::Excused, fit));
                fits[it.number] = fits[it.number].max(both);
            }
            fits
        };
        let mut spreads = vec![0f64; self.watched.len()];
        let mut strict = vec![Fit::Beyond; self.wrong_count];
        for seed in 0..FIRST_RANDOM_SEED + RANDOM_RUNS {
            if strict.iter().all(|&fit| fit == Fit::Excused) {
                return strict;
            }
            for (spread, (it, bits)) in spreads.iter_mut().zip(self.run(amounts, seed)) {
                *spread = spread.max(gap(it.scalar, it.ours, bits));
            }
            strict = fits(&spreads, &|_| false);
        }
        let loose = fits(&spreads, &|_| true);
        let doubtful = (0..self.wrong_count).filter(|&it| strict[it] != loose[it]);
        let single = self.reached_by_one_operation(amounts, doubtful.collect());
        fits(&spreads, &|number| !single.contains(&number))
    }

    /// Those of these wrong numbers that are not moved by more than one operation, where a built-in
    /// counts as one.
    ///
    /// The operations are numbered, and split in two by each bit of their numbers in turn. Any two
    /// of them fall on different sides of some split.
    fn reached_by_one_operation(
        &self,
        amounts: &Amounts,
        mut left: BTreeSet<usize>,
    ) -> BTreeSet<usize> {
        let mut numbers = BTreeMap::new();
        let numbered = amounts.iter().map(|(&id, &amount)| {
            let site = &self.found.sites[&id];
            let operation = match site.built_in {
                Some(built_in) => Operation::BuiltIn(built_in, site.inlined),
                None => Operation::Site(id),
            };
            let next = numbers.len();
            (*numbers.entry(operation).or_insert(next), id, amount)
        });
        let numbered: Vec<_> = numbered.collect();
        for bit in 0..numbers.len().next_power_of_two().ilog2() {
            if left.is_empty() {
                break;
            }
            let [first, second] = [0, 1].map(|side| {
                let half = numbered
                    .iter()
                    .filter(|(number, ..)| number >> bit & 1 == side);
                self.numbers_moved_by(&half.map(|&(_, id, amount)| (id, amount)).collect())
            });
            left.retain(|number| !(first.contains(number) && second.contains(number)));
        }
        left
    }

    /// The indices of the wrong numbers that change when these sites are perturbed.
    fn numbers_moved_by(&self, amounts: &Amounts) -> BTreeSet<usize> {
        let seeds = [AWAY_FROM_ZERO, FIRST_RANDOM_SEED].into_iter();
        let watched = seeds.flat_map(|seed| self.run(amounts, seed));
        let moved = watched.filter(|(it, bits)| *bits != it.ours);
        moved.map(|(it, _)| it.number).collect()
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Operation {
    BuiltIn(FreedomId, Inlined),
    Site(SiteId),
}

/// The median size of the floats that a dispatch leaves in a buffer or an image, other than zeros.
/// Those that it has changed come first.
fn usual_size(case: &Case, run: &Run, parameter: usize, scalar: Scalar) -> f64 {
    if !case.is_shader() || !scalar.is_float() {
        return 0.0;
    }
    let (memory, window) = case.window(parameter);
    let (before, after) = (&case.snapshot.memories[memory].bytes, &run.memories[memory]);
    let median = |is_changed: bool| {
        let starts = window.clone().step_by(scalar.size() as usize);
        let pairs = starts.map(|start| [before, after].map(|it| read(it, start, scalar)));
        let sizes = pairs.filter(|[old, new]| (old != new) == is_changed);
        let sizes = sizes.map(|[_, new]| gap(scalar, new, 0));
        let mut sizes: Vec<_> = sizes.filter(|&it| it > 0.0).collect();
        let middle = sizes.len().checked_sub(1)? / 2;
        Some(*sizes.select_nth_unstable_by(middle, f64::total_cmp).1)
    };
    median(true).or_else(|| median(false)).unwrap_or(0.0)
}

/// Bytes past the end count as zero.
fn read(memory: &[u8], start: usize, scalar: Scalar) -> u64 {
    let bytes = memory.iter().skip(start).take(scalar.size() as usize);
    bytes.rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// The distance between two values. It is NaN unless both are finite, so that such a pair neither
/// widens a spread nor lies within one.
fn gap(scalar: Scalar, a: u64, b: u64) -> f64 {
    if !scalar.is_float() {
        return number::to_integer(scalar, a).abs_diff(number::to_integer(scalar, b)) as f64;
    }
    let gap = (to_float(scalar, a) - to_float(scalar, b)).abs();
    if gap.is_finite() { gap } else { f64::NAN }
}
