//! Names for the nodes of a trace, and steps made from them.

use std::fmt;
use std::str::FromStr;

use clstep_ir::{Space, Span};

use crate::definition::Definition;
use crate::explanation::work_item_text;
use crate::guards::Guard;
use crate::path::Hop;
use crate::trace::{Kind, NodeId, Slot, Source, Trace};
use crate::walk::Walk;
use crate::{Number, Result, Step, layout, peers};

/// Source text is cut short after this many characters.
const LONGEST_QUOTE: usize = 60;
/// How many steps back a pointer is traced to a parameter.
const MOST_POINTERS: usize = 32;

/// An operand that the user wants followed, as `NAME` or `LINE:NAME`.
#[derive(Clone, Debug)]
pub struct Follow {
    line: Option<u32>,
    name: String,
}

impl FromStr for Follow {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Follow, Self::Err> {
        let placed = text
            .split_once(':')
            .and_then(|(line, name)| Some((Some(line.trim().parse().ok()?), name)));
        match placed.unwrap_or((None, text)) {
            (_, name) if name.trim().is_empty() => Err("it needs the name of an operand"),
            (line, name) => Ok(Follow {
                line,
                name: name.trim().into(),
            }),
        }
    }
}

impl fmt::Display for Follow {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.line
            .iter()
            .try_for_each(|line| write!(out, "{line}:"))?;
        out.write_str(&self.name)
    }
}

impl Follow {
    /// An operand goes by its name in a step, by the start of that, by its member, and by its text in the source.
    pub(crate) fn names(&self, definition: &Definition, operand: NodeId) -> bool {
        let trace = &*definition.trace;
        let squeezed = |text: &str| text.replace(char::is_whitespace, "");
        let (wanted, name) = (squeezed(&self.name), squeezed(&trace.name(operand)));
        let is_word = |it: char| it.is_alphanumeric() || it == '_';
        let uncast = name.split_once("*)").map_or(&name[..], |it| it.1);
        let starts = |name: &str| {
            name.strip_prefix(&wanted)
                .is_some_and(|rest| !rest.starts_with(is_word))
        };
        let line = trace
            .module()
            .sources
            .position(trace.span(definition.node))
            .line;
        self.line.is_none_or(|it| it == line)
            && (starts(&name)
                || starts(uncast)
                || name.ends_with(&format!(".{wanted}"))
                || squeezed(&trace.quote(trace.span(operand))) == wanted)
    }
}

impl Trace {
    /// A node's value, with its type in the source where that is known.
    pub fn number(&self, id: NodeId) -> Number {
        let (node, module) = (&self[id], self.module());
        let scalar = match node.kind {
            Kind::Load { slot, .. } | Kind::Store { slot, .. } => {
                Some(self.launch.name(slot, node.ty).1)
            }
            Kind::Return { .. } => {
                let declared = module.functions[node.place.function].return_type;
                declared.and_then(|ty| Some(layout::scalars(&module.types, ty).first()?.1))
            }
            _ => None,
        };
        scalar.map_or(Number::untyped(node.ty, node.bits), |scalar| Number {
            scalar,
            bits: node.bits,
        })
    }

    /// The value of a load, unless it was converted on its way from memory.
    pub fn number_in_memory(&self, id: NodeId) -> Option<Number> {
        matches!(self[id].kind, Kind::Load { slot, .. } if !self.launch.is_pixel(slot))
            .then(|| self.number(id))
    }

    pub fn name(&self, id: NodeId) -> String {
        let node = &self[id];
        match node.kind {
            Kind::Load { slot, pointer, .. } | Kind::Store { slot, pointer, .. } => {
                self.launch
                    .name(self.as_named(slot, pointer.expand()), node.ty)
                    .0
            }
            Kind::Return { .. } => {
                let function = &self.module().functions[node.place.function];
                let lanes = Some(function.results.len()).filter(|&it| it > 1);
                let lane = lanes.map(|lanes| layout::lane_name(node.lane.into(), lanes));
                format!("{}(){}", function.name, lane.unwrap_or_default())
            }
            Kind::Id if self.is_in_library(id) => "the work-item's id".into(),
            _ => self.quote(self.span(id)),
        }
    }

    /// Of the parameters that were given one buffer, takes the one that a pointer was made from.
    fn as_named(&self, slot: Slot, pointer: Option<NodeId>) -> Slot {
        let origins = std::iter::successors(pointer, |&id| match self[id].kind {
            Kind::Operation([base, ..]) => base.expand(),
            Kind::Load {
                source: Source::Own(value),
                ..
            }
            | Kind::Store { value, .. }
            | Kind::Return { value, .. } => Some(value),
            _ => None,
        });
        let aliases = origins
            .take(MOST_POINTERS)
            .filter_map(|id| match self[id].kind {
                Kind::Load { slot: variable, .. } => self
                    .launch
                    .alias(slot, &self.launch.name(variable, self[id].ty).0),
                _ => None,
            });
        aliases.last().unwrap_or(slot)
    }

    /// Whether a library has read an operand from an object of its own, such as an accessor.
    fn is_librarys_own(&self, operand: NodeId) -> bool {
        matches!(self[operand].kind, Kind::Load { slot, .. }
            if self.is_in_library(operand) && self.launch.space_of(slot) == Some(Space::Private))
    }

    /// Whether an operand is a work-item's id, in any integer type.
    pub fn is_id(&self, operand: NodeId) -> bool {
        let is_id =
            |id: NodeId| matches!(self[id].kind, Kind::Id) && self[id].bits == self[operand].bits;
        match self.first_copy(operand) {
            (_, Kind::Store { value, .. }) => {
                matches!(self.leaves([value])[..], [only] if is_id(only))
            }
            (first, _) => is_id(first),
        }
    }

    /// Whether an operand is an id, an argument or a constant, behind which no kernel has done anything.
    pub fn is_given(&self, operand: NodeId) -> bool {
        self.is_id(operand)
            || match self.first_copy(operand).1 {
                Kind::Store { value, .. } => matches!(self[value].kind, Kind::Constant),
                kind => matches!(
                    kind,
                    Kind::Load {
                        source: Source::Argument,
                        ..
                    }
                ),
            }
    }

    fn first_copy(&self, operand: NodeId) -> (NodeId, Kind) {
        let first = self.copies(operand).last().unwrap_or(operand);
        (first, self[first].kind)
    }

    fn quote(&self, span: Span) -> String {
        let words: Vec<_> = self
            .module()
            .sources
            .text(span)
            .split_whitespace()
            .collect();
        let text = clstep_ir::encoding::lossy(&words.join(" "));
        match text.char_indices().nth(LONGEST_QUOTE) {
            Some((end, _)) => format!("{}...", &text[..end]),
            None => text,
        }
    }

    pub fn work_item(&self) -> String {
        work_item_text(self.global_id(), self.launch.recorded.range.dimensions)
    }

    pub fn step(&self, id: NodeId) -> Step {
        let recorded = &self.launch.recorded;
        let mut step = Step {
            launch: Some(recorded.number),
            kernel: Some(recorded.kernel_name.clone()),
            work_item: Some(self.global_id()),
            dimensions: recorded.range.dimensions,
            ..Step::new(&self.name(id), self.number(id))
        };
        step.locate(&self.launch.program, self.span(id));
        step
    }

    fn reason(&self, guard: Guard, step: &Step) -> String {
        let clause = |node| {
            let (text, value) = (
                self.quote(self.condition_span(node)),
                self.number(self.condition(node)),
            );
            match value.bits {
                _ if self.is_in_macro(node) => format!("a branch in {text} chose it"),
                _ if self.is_switch(node) => format!("{text} is {value}"),
                0 => format!("{text} is false"),
                _ => text,
            }
        };
        let mut clauses: Vec<_> = self.whole_condition(guard.node).map(clause).collect();
        clauses.reverse();
        clauses.dedup();
        let line = self
            .module()
            .sources
            .position(self.condition_span(guard.node))
            .line;
        let is_near = step.line.is_some_and(|own| line <= own && own - line <= 1);
        let place = if is_near {
            String::new()
        } else {
            format!(" (line {line})")
        };
        let kept = if guard.is_skip { "kept " } else { "" };
        format!("{kept}since {}{place}", clauses.join(" and "))
    }
}

impl Definition {
    /// Those of its value, of the branches that chose it, and of its addresses, each name once.
    pub fn all_operands(&self, used_at: Option<NodeId>) -> Vec<NodeId> {
        let trace = &*self.trace;
        let guards = self
            .guards(used_at)
            .into_iter()
            .map(|it| trace.condition(it.node));
        let mut all = self.operands.clone();
        all.extend(trace.leaves(guards.chain(self.passed_over.iter().copied())));
        all.extend(
            self.operands
                .iter()
                .chain([&self.node])
                .flat_map(|&it| self.indices(it)),
        );
        let mut names = rustc_hash::FxHashSet::default();
        all.retain(|&it| names.insert(trace.name(it)));
        all
    }
}

impl Walk<'_> {
    pub(crate) fn describe(&mut self, hop: &Hop) -> Result<Step> {
        let definition = self.definition(hop.event)?;
        let trace = &*definition.trace;
        let mut step = Step {
            value: definition.number,
            ..trace.step(definition.node)
        };
        if let Kind::Collective { .. } = trace[definition.node].kind {
            step.expression = format!("the argument of {}", step.expression);
        }
        let guards = definition.guards(hop.used_at);
        if !guards.is_empty() {
            let peers = self.traces.peers(trace)?;
            let rare = guards
                .iter()
                .find(|it| peers::is_rare(trace, it.node, &peers));
            let is_return = matches!(trace[definition.node].kind, Kind::Return { .. });
            let function = trace[definition.node].place.function;
            let is_telling = |guard: &&Guard| {
                trace[guard.node].place.function == function
                    && (!guard.is_skip || definition.operands.is_empty())
                    && (is_return || !trace.has_passed_a_return(guard.node))
            };
            let reason = rare
                .or(guards.iter().find(is_telling))
                .map(|&it| trace.reason(it, &step));
            step.notes.extend(reason);
        }
        step.notes.extend(hop.notes.iter().cloned());
        let followed = hop.followed.map(|it| trace.name(it));
        let others = definition
            .all_operands(hop.used_at)
            .into_iter()
            .filter(|&it| !trace.is_librarys_own(it))
            .map(|it| (trace.name(it), it));
        // A work-item's ids are no news, since the step names the work-item.
        step.others = others
            .filter(|it| Some(&it.0) != followed.as_ref() && !trace.is_id(it.1))
            .map(|it| (it.0, trace.number(it.1)))
            .collect();
        Ok(step)
    }
}
