//! Bounds the effect of the freedoms that cannot be reproduced bit for bit.
//!
//! Those are: built-ins, where no device is at hand to ask; built-ins that are whole formulas,
//! such as `normalize`; a relaxed build's reordering; and fusing in a kernel with more choices
//! than a search can try. Each result that is open to them is moved by what the specification
//! allows, in several runs. A number counts as explained if the device's value lies no further
//! off than those runs spread it.

use std::collections::{BTreeMap, BTreeSet};

use clstep_builtins::image::{Filter, Sampler};
use clstep_ir::{Builder, Native, Op, Scalar, Ty, Value};
use clstep_launch::number::{self, to_float};
use clstep_launch::{Arg, mix};

use super::model::Rewrite;
use super::sites::{Role, SiteId};
use super::{Reproduction, program};
use crate::compare::case::{Case, Trial, Wrong};
use crate::explain::Cause;

const RANDOM_RUNS: u64 = 8;
/// Errors of random sign partly cancel, so a few runs fall short of the worst case by about this.
const SHORTFALL: f64 = 3.0;
/// Up to this many products, the search for the fused ones is taken as complete.
const SEARCHABLE_PRODUCTS: usize = 12;
/// How far a relaxed build may move a built-in beyond the device's own answer, as `x * (1 / y)` does.
const REWRITTEN_ULP: f64 = 4.0;
/// Devices weigh the pixels of a linear filter with 8 bits.
const FILTER_ULP: u64 = 1 << 15;
const FORMULAS: &str = "dot cross length distance normalize fast_length fast_distance fast_normalize \
    mix smoothstep degrees radians read_imagef read_imageh";

/// Moves the results of some sites by a number of ulp each.
#[derive(Clone)]
pub(super) struct Noise {
    amounts: BTreeMap<SiteId, u64>,
    /// 0 moves all away from zero and 1 all towards it; others choose at random.
    seed: u64,
}

static NUDGE: Native = Native {
    name: "compare.nudge",
    call: nudge,
};

/// `how` holds the amount above a byte with the size of the float.
extern "C" fn nudge(bits: u64, how: u64, seed: u64) -> u64 {
    let scalar = [Scalar::Half, Scalar::Float, Scalar::Double][(how & 0xff).ilog2() as usize - 1];
    let is_away = if seed < 2 {
        seed == 0
    } else {
        mix(bits ^ seed) & 1 == 0
    };
    let moved = if is_away {
        bits.wrapping_add(how >> 8)
    } else {
        bits.wrapping_sub(how >> 8)
    } & scalar.ty().mask();
    let [before, after] = [bits, moved].map(|bits| to_float(scalar, bits));
    let is_ordinary = before != 0.0 && before.is_finite() && after.is_finite();
    if is_ordinary && before.is_sign_negative() == after.is_sign_negative() {
        moved
    } else {
        bits
    }
}

impl Noise {
    pub fn emit(&self, builder: &mut Builder, site: SiteId, lane: usize, value: Value) -> Value {
        let ty = builder.ty(value);
        let Some(amount) = self
            .amounts
            .get(&site)
            .filter(|_| ty.is_float() || ty == Ty::I16)
        else {
            return value;
        };
        let place = u64::from(site.span.start) << 32 | (lane as u64) << 24;
        let seed = if self.seed < 2 {
            self.seed
        } else {
            mix(place | self.seed) | 2
        };
        let (how, seed) = (
            builder.constant(Ty::I64, amount << 8 | u64::from(ty.size())),
            builder.constant(Ty::I64, seed),
        );
        builder.value(Op::Native(&NUDGE), &[value, how, seed], ty)
    }
}

/// One freedom, and the sites that it leaves open.
struct Slack {
    kind: &'static str,
    subject: String,
    amounts: BTreeMap<SiteId, u64>,
}

/// The four bytes around a wrong byte. They may be a float: OpenCV passes every buffer as `uchar *`.
struct Word {
    /// The byte's place among the wrong numbers.
    number: usize,
    memory: usize,
    start: usize,
}

impl Word {
    fn all(case: &Case, wrong: &Wrong) -> Vec<Word> {
        let contents: BTreeMap<_, _> = case.contents(&case.theirs.memories).into_iter().collect();
        let numbers = wrong.numbers.iter().enumerate();
        let words = numbers.filter_map(|(number, (parameter, mismatch))| {
            let layout = Some(&contents[parameter].layout).filter(|it| it.size == 1)?;
            let (memory, byte) = case.element_at(*parameter, layout, mismatch.index);
            let start = byte - byte % 4;
            (start + 4 <= case.theirs.memories[memory].len()).then_some(Word {
                number,
                memory,
                start,
            })
        });
        words.collect()
    }

    fn bits_in(&self, memories: &[Vec<u8>]) -> u64 {
        u32::from_le_bytes(memories[self.memory][self.start..].as_chunks().0[0]).into()
    }
}

/// Takes the numbers that lie within the spread out of `wrong`, and gives the causes of those.
pub(in crate::explain) fn bound(
    case: &Case,
    found: &Reproduction,
    wrong: &mut Wrong,
) -> Vec<Cause> {
    let slacks = slacks(case, found);
    if slacks.is_empty() || wrong.numbers.is_empty() {
        return Vec::new();
    }
    let words = Word::all(case, wrong);
    let moved = |amounts: &BTreeMap<SiteId, u64>, seed| {
        let noise = Some(Noise {
            amounts: amounts.clone(),
            seed,
        });
        let rewrite = Rewrite {
            model: found.model.clone(),
            oracle: found.oracle.clone(),
            noise,
        };
        let run = case
            .run(&Trial {
                program: program(case, rewrite),
                ..case.trial()
            })
            .ok()?;
        let mut bits = case.bits_in(wrong, &run.memories);
        bits.extend(words.iter().map(|word| word.bits_in(&run.memories)));
        Some(bits)
    };
    // The wrong numbers, and then the words that hold those of them that are bytes.
    let Some(ours) = moved(&BTreeMap::new(), 0) else {
        return Vec::new();
    };
    let numbers = wrong.numbers.iter().enumerate();
    let mut measures: Vec<_> = numbers
        .map(|(at, (_, it))| (at, it.scalar, it.theirs))
        .collect();
    let theirs = &case.theirs.memories;
    measures.extend(
        words
            .iter()
            .map(|it| (it.number, Scalar::Float, it.bits_in(theirs))),
    );

    let all: BTreeMap<SiteId, u64> = slacks
        .iter()
        .flat_map(|slack| slack.amounts.clone())
        .collect();
    let mut spreads = vec![0f64; measures.len()];
    for bits in (0..2 + RANDOM_RUNS).filter_map(|seed| moved(&all, seed)) {
        for (at, &(_, scalar, _)) in measures.iter().enumerate() {
            spreads[at] = spreads[at].max(gap(scalar, ours[at], bits[at]));
        }
    }
    let is_single = all
        .keys()
        .map(|site| site.span)
        .collect::<BTreeSet<_>>()
        .len()
        == 1;
    let mut is_explained = vec![false; wrong.numbers.len()];
    for (at, &(number, scalar, theirs)) in measures.iter().enumerate() {
        let factor = if is_single || !scalar.is_float() {
            1.0
        } else {
            SHORTFALL
        };
        is_explained[number] |= gap(scalar, ours[at], theirs) <= factor * spreads[at];
    }

    let mut causes = Vec::new();
    for Slack {
        kind,
        subject,
        amounts,
    } in &slacks
    {
        let matters = [0, 2]
            .into_iter()
            .filter_map(|seed| moved(amounts, seed))
            .any(|bits| {
                (0..bits.len()).any(|at| is_explained[measures[at].0] && bits[at] != ours[at])
            });
        if let Some(site) = amounts.keys().next().filter(|_| matters) {
            let message =
                format!("not reproduced bit for bit, but {subject} moves the result as far");
            causes.push(
                Cause::new(kind, Some(case.locate(site.span)), message).with("reproduced", false),
            );
        }
    }
    if !causes.is_empty() {
        let mut is_explained = is_explained.into_iter();
        wrong.numbers.retain(|_| is_explained.next() == Some(false));
    }
    causes
}

/// NaN where a value is none, so that it neither widens a spread nor lies within one.
fn gap(scalar: Scalar, a: u64, b: u64) -> f64 {
    match scalar.is_float() {
        true => Some((to_float(scalar, a) - to_float(scalar, b)).abs())
            .filter(|gap| gap.is_finite())
            .unwrap_or(f64::NAN),
        false => number::to_integer(scalar, a).abs_diff(number::to_integer(scalar, b)) as f64,
    }
}

fn slacks(case: &Case, found: &Reproduction) -> Vec<Slack> {
    let options = clstep_compiler::Options::parse(&case.source.options).unwrap_or_default();
    let products = found
        .sites
        .values()
        .filter(|role| matches!(role, Role::Product | Role::Mad))
        .count();
    let fuses_beyond_search = !found.model.fused.is_empty() && products > SEARCHABLE_PRODUCTS;
    let is_linear = |arg: &Arg| matches!(arg, Arg::Sampler(bits) if Sampler::from_bits(*bits).filter == Filter::Linear);
    let filters = case.snapshot.args.iter().any(is_linear)
        || case
            .module()
            .sources
            .iter()
            .any(|(_, file)| file.text.contains("CLK_FILTER_LINEAR"));

    let mut slacks: Vec<Slack> = Vec::new();
    for (site, role) in found.sites.iter() {
        let formula = called(case.module().sources.text(site.span))
            .filter(|name| FORMULAS.split(' ').any(|f| f == *name));
        let is_arithmetic = matches!(role, Role::Sum(_) | Role::Product | Role::Mad);
        let (kind, subject, amount) = match (role, formula) {
            (_, Some(name)) if name.starts_with("read_image") && filters => (
                "precision",
                format!("the precision of {name}'s linear filter"),
                FILTER_ULP,
            ),
            (_, Some(name)) => {
                let amount = if name.starts_with("fast_") { 4096 } else { 2 };
                (
                    "precision",
                    format!("the error that {name} is allowed"),
                    amount,
                )
            }
            (Role::Inexact(question), _)
                if !found.has_answers || options.unsafe_math_optimizations =>
            {
                let bound = match found.has_answers {
                    true => REWRITTEN_ULP,
                    false => question.bound(&options),
                };
                if bound <= 0.5 {
                    continue;
                }
                (
                    "precision",
                    format!("the {bound} ulp that {} is allowed", question.name),
                    bound.ceil() as u64,
                )
            }
            _ if is_arithmetic && options.unsafe_math_optimizations => (
                "precision",
                "the reordering that the build options allow".into(),
                2,
            ),
            _ if is_arithmetic && fuses_beyond_search => (
                "contraction",
                "rounding sums and products otherwise".into(),
                1,
            ),
            _ => continue,
        };
        match slacks.iter_mut().find(|slack| slack.subject == subject) {
            Some(slack) => drop(slack.amounts.insert(*site, amount)),
            None => slacks.push(Slack {
                kind,
                subject,
                amounts: BTreeMap::from([(*site, amount)]),
            }),
        }
    }
    slacks
}

/// The function's name, if the text is one call.
fn called(text: &str) -> Option<&str> {
    let (name, rest) = text.split_once('(')?;
    let mut depth = 1;
    let end = rest.find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    })?;
    (end + 1 == rest.len()).then(|| name.trim())
}
