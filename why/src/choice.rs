//! Which operand of a definition to follow. `docs/why.md` gives these rules in order.

use clstep_ir::{Binary, Op, Unary};

use crate::definition::Definition;
use crate::peers::{self, Standing};
use crate::trace::{Kind, NodeId, Source};
use crate::walk::{Visit, Walk};
use crate::{Number, Result};

/// An operand that stands out must move the result by this share of what any operand's oddness does.
const MATERIAL: f64 = 0.25;
/// Operands that contribute this share of the most are tied, as the factors of a product are.
const TIED: f64 = 0.9;
/// How many copies are looked through to see whether a kernel computed a value.
const MOST_COPIES: usize = 8;

#[derive(Default)]
pub struct Choice {
    /// `None` if the value was made here.
    pub operand: Option<NodeId>,
    /// `None` unless it was compared with its peers.
    pub standing: Option<Standing>,
    pub note: Option<String>,
}

impl Choice {
    pub fn of(operand: NodeId) -> Choice {
        Choice {
            operand: Some(operand),
            ..Choice::default()
        }
    }

    fn judged((operand, standing): (NodeId, Standing)) -> Choice {
        Choice {
            standing: Some(standing),
            ..Choice::of(operand)
        }
    }
}

impl Walk<'_> {
    pub(crate) fn choose(&mut self, definition: &Definition, visit: &Visit) -> Result<Choice> {
        let trace = &*definition.trace;
        if !definition.number.is_finite() {
            return Ok(non_finite(definition));
        }
        if let Some(operand) = visit.forced {
            let standing = self.traces.standing(trace, operand, definition.node)?;
            return Ok(Choice::judged((operand, standing)));
        }
        let is_open = |&id: &NodeId| !trace.copies(id).any(|it| visit.avoids(trace, it));
        let mut operands: Vec<_> = definition
            .operands
            .iter()
            .copied()
            .filter(is_open)
            .collect();
        let guards = definition.guards(visit.used_at);
        let mut conditions = trace.leaves(guards.iter().map(|it| trace.condition(it.node)));
        // A built-in such as `clamp` has given a constant because of its argument.
        match definition.operands.is_empty() && definition.choosers.is_empty() {
            true => operands = trace.leaves(definition.passed_over.iter().copied()),
            false => conditions.extend(trace.leaves(definition.passed_over.iter().copied())),
        }
        conditions.retain(|it| is_open(it) && !operands.contains(it));

        if let Some(&tainted) = operands
            .iter()
            .chain(&conditions)
            .find(|&&it| trace[it].is_tainted)
        {
            return self.tainted(definition, tainted);
        }
        let mut judged = Vec::new();
        for &operand in &operands {
            judged.push((
                operand,
                self.traces.standing(trace, operand, definition.node)?,
            ));
        }
        let best = self.weigh(definition, &judged)?;
        if let Some((operand, standing)) = best.filter(|it| it.1.stands_out()) {
            // A value that is at home in its buffer was perhaps picked by a wrong index.
            let index = match standing.is_odd_in_memory {
                true => None,
                false => self.odd(definition, &definition.indices(operand))?,
            };
            return Ok(Choice::judged(index.unwrap_or((operand, standing))));
        }

        let peers = self.traces.peers(trace)?;
        let is_rare = guards
            .iter()
            .any(|it| peers::is_rare(trace, it.node, &peers));
        if best.is_none() || is_rare {
            let mut deciders = conditions;
            deciders.extend(
                definition
                    .indices(definition.node)
                    .into_iter()
                    .filter(|_| best.is_none()),
            );
            if let Some(odd) = self.odd(definition, &deciders)? {
                return Ok(Choice::judged(odd));
            }
        }
        let Some((operand, standing)) = best else {
            return Ok(Choice::default());
        };
        let is_made_here = match is_rare {
            true => visit.standing.is_outlier() && standing.is_ordinary(),
            false => visit.standing.is_alone() && judged.iter().all(|it| it.1.is_ordinary()),
        };
        if is_made_here && trace[operand].bits != definition.number.bits {
            return Ok(Choice {
                note: Some("it stands out from here on".into()),
                ..Choice::default()
            });
        }
        if let Some(index) = self.odd(definition, &definition.indices(operand))?
            && !self.is_computed(definition, operand)?
        {
            return Ok(Choice::judged(index));
        }
        Ok(Choice::judged((operand, standing)))
    }

    /// For a read that is out of bounds, the index is what went wrong.
    fn tainted(&mut self, definition: &Definition, operand: NodeId) -> Result<Choice> {
        let trace = &*definition.trace;
        let mut indices = definition.indices(operand);
        indices.retain(|&it| matches!(trace[it].kind, Kind::Load { .. } | Kind::Return { .. }));
        let is_outside = matches!(
            trace[operand].kind,
            Kind::Load {
                source: Source::OutOfBounds,
                ..
            }
        );
        let computed = indices.iter().rfind(|&&it| !trace.is_given(it));
        let index = self
            .odd(definition, &indices)?
            .map(|it| it.0)
            .or(computed.copied());
        Ok(match index.filter(|_| is_outside) {
            Some(index) => Choice {
                note: Some(format!("{} is out of bounds", trace.name(operand))),
                ..Choice::of(index)
            },
            None => Choice::of(operand),
        })
    }

    /// The one that stands out most, if any does.
    fn odd(
        &mut self,
        definition: &Definition,
        leaves: &[NodeId],
    ) -> Result<Option<(NodeId, Standing)>> {
        let mut found = Vec::new();
        for &leaf in leaves {
            found.push((
                leaf,
                self.traces
                    .standing(&definition.trace, leaf, definition.node)?,
            ));
        }
        found.retain(|it| it.1.stands_out());
        Ok(greatest(found, |it| it.1.certainty()))
    }

    fn weigh(
        &mut self,
        definition: &Definition,
        operands: &[(NodeId, Standing)],
    ) -> Result<Option<(NodeId, Standing)>> {
        if operands.len() < 2 {
            return Ok(operands.first().copied());
        }
        let oddness = |&(id, standing): &(NodeId, Standing)| match standing.score.is_some()
            || standing.is_rarely_chosen
        {
            true => definition.effect(id, standing.usual),
            false => 0.0,
        };
        let effects: Vec<_> = operands.iter().map(|it| (*it, oddness(it))).collect();
        // An operand that pulls the result back towards the usual has not made it unusual.
        let usual: Vec<_> = operands
            .iter()
            .filter(|it| it.1.score.is_some())
            .map(|it| (it.0, it.1.usual))
            .collect();
        let is_above =
            |changed: &[_]| definition.with(&[]).to_f64() > definition.with(changed).to_f64();
        let mut odd = effects;
        odd.retain(|((id, standing), _)| {
            standing.score.is_none() || is_above(&[(*id, standing.usual)]) == is_above(&usual)
        });
        let most = odd.iter().map(|it| it.1).fold(0.0, f64::max);
        odd.retain(|it| it.0.1.stands_out() && it.1 > most * MATERIAL);
        // A score without bound would leave no say to the effect.
        if let Some((operand, _)) = greatest(odd, |it| it.1 * it.0.1.certainty().clamp(1.0, 100.0))
        {
            return Ok(Some(operand));
        }

        let shares: Vec<_> = operands
            .iter()
            .map(|it| (*it, definition.effect(it.0, 0)))
            .collect();
        let most = shares.iter().map(|it| it.1).fold(0.0, f64::max);
        let mut tied: Vec<_> = shares
            .into_iter()
            .filter(|it| it.1 >= most * TIED)
            .collect();
        // What a kernel computed has more behind it than an input, and an input more than an argument.
        tied.sort_by(|a, b| b.1.total_cmp(&a.1));
        for &(operand, _) in &tied {
            if tied.len() == 1 || self.is_computed(definition, operand.0)? {
                return Ok(Some(operand));
            }
        }
        let trace = &*definition.trace;
        let input = tied.iter().find(|it| !trace.is_given(it.0.0));
        Ok(input.or(tied.first()).map(|it| it.0))
    }

    /// Whether a kernel has computed an operand from anything, and not only copied it.
    fn is_computed(&mut self, definition: &Definition, operand: NodeId) -> Result<bool> {
        let mut event = self.source(&definition.trace, operand)?.definition;
        for _ in 0..MOST_COPIES {
            let Some(source) = event else {
                return Ok(false);
            };
            let source = self.definition(source)?;
            if !source.is_copy() {
                let is_id = |&it: &NodeId| matches!(source.trace[it].kind, Kind::Id);
                return Ok(!source.operands.iter().all(is_id) || !source.choosers.is_empty());
            }
            event = self.source(&source.trace, source.operands[0])?.definition;
        }
        Ok(true)
    }
}

/// The first of those with the greatest key.
pub fn greatest<T>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> f64) -> Option<T> {
    (items.into_iter()).min_by(|a, b| key(b).total_cmp(&key(a)))
}

/// Follows the operand that makes the value a NaN or an infinity, or says what does.
fn non_finite(definition: &Definition) -> Choice {
    let trace = &*definition.trace;
    let numbers = definition.operands.iter().map(|&it| (it, trace.number(it)));
    let mut suspects: Vec<_> = numbers.filter(|it| !it.1.is_finite()).collect();
    suspects.sort_by_key(|it| !it.1.to_f64().is_nan());
    let is_finite_without = |kept: Option<NodeId>| {
        let others = suspects.iter().filter(|it| Some(it.0) != kept);
        definition
            .with(&others.map(|it| (it.0, it.1.one().bits)).collect::<Vec<_>>())
            .is_finite()
    };
    if !suspects.is_empty() && is_finite_without(None) {
        let sufficient = suspects.iter().find(|it| !is_finite_without(Some(it.0)));
        return Choice::of(sufficient.unwrap_or(&suspects[0]).0);
    }
    let is_nan = definition.number.to_f64().is_nan();
    let is_alike = |id: NodeId| {
        let value = Number::untyped(trace[id].ty, trace[id].bits).to_f64();
        if is_nan {
            value.is_nan()
        } else {
            value.is_infinite()
        }
    };
    let maker = definition.operations().iter().find(|&&id| is_alike(id));
    let how = maker.and_then(|&id| {
        let Kind::Operation(args) = trace[id].kind else {
            return None;
        };
        let args: Vec<_> = (args.iter().filter_map(|it| it.expand()))
            .map(|it| trace.number(it).to_string())
            .collect();
        let sign = match trace.inst(id)?.op {
            Op::Binary(Binary::FAdd) => " + ",
            Op::Binary(Binary::FSub) => " - ",
            Op::Binary(Binary::FMul) => " * ",
            Op::Binary(Binary::FDiv) => " / ",
            Op::Unary(Unary::Sqrt) => return Some(format!("sqrt({})", args[0])),
            Op::Call(callee) => {
                let name = trace.module().functions[callee].name.split('.').next()?;
                return Some(format!("{name}({})", args.join(", ")));
            }
            _ => return None,
        };
        Some(args.join(sign))
    });
    let what = if is_nan { "NaN" } else { "infinity" };
    let how = how.map(|it| format!(", by {it}")).unwrap_or_default();
    Choice {
        note: Some(format!("the {what} is made here{how}")),
        ..Choice::default()
    }
}
