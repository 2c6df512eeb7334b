//! Overload resolution.
//!
//! Conversions rank as they do in clang. Where clang finds a call ambiguous, as in `max(1u, 1)`,
//! compilers disagree: we take the form that loses least, and warn.

use std::cmp::Reverse;

use clstep_ir::types::Permission;
use clstep_ir::{Scalar, Space};
use smallvec::SmallVec;

use crate::glsl;
use crate::signature::{ArgType, Binding, Form, Pattern, Pointee};
use crate::site::Call;
use crate::table::{self, Family};

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ResolveError {
    message: String,
    notes: Vec<String>,
}

impl ResolveError {
    /// What the function does take.
    pub fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }
}

/// Whether [`resolve`] knows the name. `printf` is not among them: see [`crate::printf`].
pub fn is_builtin(name: &str) -> bool {
    table::find(name).is_some()
}

/// Chooses the overload for these arguments. `version` is that of OpenCL C, such as 120.
pub fn resolve(name: &str, args: &[ArgType], version: u32) -> Result<Call, ResolveError> {
    let Some(family) = table::find(name) else {
        let message = format!("`{name}` is not a built-in function");
        return Err(ResolveError {
            message,
            notes: Vec::new(),
        });
    };
    let refuse = || ResolveError {
        message: format!("no form of `{name}` takes ({})", list(args)),
        notes: describe(name, &family),
    };
    let candidates = unbeaten(viable(&family, args));
    let best = candidates
        .iter()
        .min_by_key(|c| c.cost(args))
        .ok_or_else(refuse)?;

    let mut warnings = Vec::new();
    if version < family.since {
        warnings.push(format!(
            "`{name}` is new in OpenCL C 2.0, so a device may need -cl-std=CL2.0 or CL3.0"
        ));
    }
    if candidates
        .iter()
        .any(|other| other.params != best.params || other.result != best.result)
    {
        // Guessing what memory holds would give a wrong answer in silence.
        if best.pointer_distance > 1 {
            return Err(refuse());
        }
        warnings.push(format!(
            "the call `{name}({})` is ambiguous, and some compilers refuse it; taken as `{name}({})`",
            list(args),
            list(&best.params),
        ));
    }
    for &(index, wanted) in &best.mismatches {
        let (number, given) = (index + 1, args[index]);
        warnings.push(format!(
            "argument {number} of `{name}` is `{given}`, not `{wanted}`"
        ));
    }
    Ok(Call {
        params: best.params.to_vec(),
        result: best.result,
        warnings,
        name: name.into(),
        is_glsl: false,
    })
}

/// The overload of a function of GLSL that takes just these types.
pub fn resolve_glsl(name: &str, args: &[ArgType]) -> Option<Call> {
    let candidates = viable(&glsl::find(name)?.without_conversions(), args);
    Some(Call {
        params: args.to_vec(),
        result: candidates.first()?.result,
        warnings: Vec::new(),
        name: name.into(),
        is_glsl: true,
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Exact,
    Promotion,
    Conversion,
    Splat,
}

struct Candidate {
    scalar: Scalar,
    params: SmallVec<[ArgType; 6]>,
    ranks: SmallVec<[Rank; 6]>,
    result: ArgType,
    /// How far the pointees are from those wanted.
    pointer_distance: u32,
    /// The pointers that deserve a warning, with the types wanted.
    mismatches: Vec<(usize, ArgType)>,
}

impl Candidate {
    fn new(form: &Form, binding: Binding, args: &[ArgType]) -> Option<Candidate> {
        let mut candidate = Candidate {
            scalar: binding.scalar,
            params: SmallVec::new(),
            ranks: SmallVec::new(),
            result: ArgType::Void,
            pointer_distance: 0,
            mismatches: Vec::new(),
        };
        for (&pattern, &arg) in form.params.iter().zip(args) {
            let (param, rank) = candidate.accept(pattern, binding, arg)?;
            candidate.params.push(param);
            candidate.ranks.push(rank);
        }
        candidate.result = match (form.result, args.first()) {
            (Pattern::Number(number), _) => {
                let (scalar, lanes) = number.bind(binding);
                ArgType::Number { scalar, lanes }
            }
            (
                Pattern::Pointer { spaces, .. },
                Some(&ArgType::Pointer {
                    pointee, is_const, ..
                }),
            ) => ArgType::Pointer {
                pointee,
                space: spaces[0],
                is_const,
            },
            (Pattern::Event, _) => ArgType::Event,
            _ => ArgType::Void,
        };
        Some(candidate)
    }

    /// The type in which the next argument is passed, if it can be.
    fn accept(
        &mut self,
        wanted: Pattern,
        binding: Binding,
        arg: ArgType,
    ) -> Option<(ArgType, Rank)> {
        let converted = |scalar| Some((ArgType::Number { scalar, lanes: 1 }, Rank::Conversion));
        match (wanted, arg) {
            (
                Pattern::Number(number),
                ArgType::Number {
                    scalar: from,
                    lanes: from_lanes,
                },
            ) => {
                let (scalar, lanes) = number.bind(binding);
                let rank = match (from_lanes, lanes) {
                    _ if (from, from_lanes) == (scalar, lanes) => Rank::Exact,
                    (1, 1) if promoted(from) == scalar => Rank::Promotion,
                    (1, 1) => Rank::Conversion,
                    (1, _) => Rank::Splat,
                    _ => return None,
                };
                Some((ArgType::Number { scalar, lanes }, rank))
            }
            (
                Pattern::Pointer {
                    pointee: wanted,
                    spaces,
                    is_const: only_reads,
                },
                ArgType::Pointer {
                    pointee,
                    space,
                    is_const,
                },
            ) => {
                let is_in_space =
                    spaces.is_empty() || spaces.contains(&space) || space == Space::Generic;
                if !is_in_space || (space == Space::Constant && !only_reads) {
                    return None;
                }
                let wanted = wanted.bind(binding);
                let distance = pointee_distance(pointee, wanted);
                self.pointer_distance += distance;
                if (distance > 0 && pointee != Pointee::Void) || (is_const && !only_reads) {
                    let wanted = ArgType::Pointer {
                        pointee: wanted,
                        space,
                        is_const: only_reads,
                    };
                    self.mismatches.push((self.params.len(), wanted));
                }
                Some((arg, Rank::Exact))
            }
            (Pattern::Image { shape, needs }, ArgType::Image(given, permission)) => {
                let is_allowed =
                    permission == Permission::ReadWrite || needs.is_none_or(|n| n == permission);
                (shape == given && is_allowed).then_some((arg, Rank::Exact))
            }
            (Pattern::Sampler, ArgType::Sampler)
            | (
                Pattern::Event,
                ArgType::Event
                | ArgType::Pointer {
                    pointee: Pointee::Void,
                    ..
                },
            ) => Some((arg, Rank::Exact)),
            (Pattern::Sampler, ArgType::Number { scalar, lanes: 1 }) if !scalar.is_float() => {
                converted(Scalar::UInt)
            }
            (Pattern::Event, ArgType::Number { scalar, lanes: 1 }) if !scalar.is_float() => {
                converted(Scalar::ULong)
            }
            _ => None,
        }
    }

    fn beats(&self, other: &Candidate) -> bool {
        self.ranks != other.ranks && self.ranks.iter().zip(&other.ranks).all(|(a, b)| a <= b)
    }

    /// Orders candidates of which none beats another, much as C's arithmetic conversions would.
    fn cost(&self, args: &[ArgType]) -> impl Ord + use<> {
        let scalars = args.iter().zip(&self.params).filter_map(|pair| match pair {
            (ArgType::Number { scalar: from, .. }, ArgType::Number { scalar: to, .. }) => {
                Some((*from, *to))
            }
            _ => None,
        });
        let losses = scalars
            .clone()
            .filter(|&(from, to)| loses_values(from, to))
            .count();
        let is_given = scalars.clone().any(|(from, _)| from == self.scalar);
        let is_usual = matches!(self.scalar, Scalar::Int | Scalar::Float);
        (
            losses,
            !is_given,
            !is_given && !is_usual,
            Reverse(self.scalar),
        )
    }
}

fn promoted(scalar: Scalar) -> Scalar {
    match scalar {
        Scalar::Float => Scalar::Double,
        _ if scalar < Scalar::Int => Scalar::Int,
        _ => scalar,
    }
}

fn loses_values(from: Scalar, to: Scalar) -> bool {
    if from.is_float() == to.is_float() {
        to.size() < from.size()
    } else {
        from.is_float()
    }
}

fn pointee_distance(given: Pointee, wanted: Pointee) -> u32 {
    match (given, wanted) {
        _ if given == wanted || wanted == Pointee::Void => 0,
        (Pointee::Atomic(atomic), Pointee::Number { scalar, lanes: 1 })
        | (Pointee::Number { scalar, lanes: 1 }, Pointee::Atomic(atomic))
            if atomic == scalar =>
        {
            1
        }
        _ => 2,
    }
}

fn viable(family: &Family, args: &[ArgType]) -> Vec<Candidate> {
    let forms = family.forms.iter().map(|form| Form::parse(form));
    let mut candidates = Vec::new();
    for form in forms.filter(|form| form.params.len() == args.len()) {
        let bindings = form.bindings(family.scalars, family.widths);
        candidates.extend(bindings.filter_map(|binding| Candidate::new(&form, binding, args)));
    }
    candidates.retain(|candidate| family.converts || *candidate.params == *args);
    candidates
}

/// Those with the nearest pointers that no other beats on every argument.
fn unbeaten(candidates: Vec<Candidate>) -> Vec<Candidate> {
    let nearest = candidates
        .iter()
        .map(|candidate| candidate.pointer_distance)
        .min();
    let mut best: Vec<Candidate> = Vec::new();
    for candidate in candidates {
        if Some(candidate.pointer_distance) == nearest && !best.iter().any(|b| b.beats(&candidate))
        {
            best.retain(|other| !candidate.beats(other));
            best.push(candidate);
        }
    }
    best
}

fn list(items: &[impl ToString]) -> String {
    items
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(", ")
}

/// The forms of a family, and a key to their variables.
fn describe(name: &str, family: &Family) -> Vec<String> {
    let mut notes: Vec<String> = (family.forms.iter())
        .map(|form| {
            format!(
                "it can be called as `{}`",
                form.replacen('(', &format!(" {name}("), 1)
            )
        })
        .collect();
    let words = || {
        family
            .forms
            .iter()
            .flat_map(|form| form.split(|c: char| !c.is_alphabetic()))
    };
    let scalars: Vec<_> = family.scalars.iter().map(|scalar| scalar.name()).collect();
    let widths = list(family.widths).replacen("1,", "absent,", 1);
    let meanings = [
        ('T', format!("one of {}", list(&scalars))),
        ('U', "the unsigned integer of T's size".into()),
        ('I', "the signed integer of T's size".into()),
        ('W', "the integer of twice T's size".into()),
        (
            'R',
            "int, or for a vector the signed integer of T's size".into(),
        ),
        ('n', format!("one of {widths}")),
        ('m', format!("one of {widths}")),
    ];
    let key: Vec<String> = (meanings.iter())
        .filter(|(letter, _)| match letter {
            'n' | 'm' => words().any(|word| word.ends_with(*letter)),
            _ => words().any(|word| word.starts_with(*letter)),
        })
        .map(|(letter, meaning)| format!("{letter} is {meaning}"))
        .collect();
    if !key.is_empty() {
        notes.push(format!("where {}", key.join("; ")));
    }
    notes
}
