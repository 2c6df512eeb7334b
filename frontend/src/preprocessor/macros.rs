//! The table of macros, its history, and the record of every expansion.

use std::collections::BTreeSet;
use std::sync::Arc;

use clstep_ir::Sources;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::definition::{Macro, Source};
use super::predefined::Predefined;
use crate::diagnostics::MacroStep;
use crate::location::{Loc, Origin};
use crate::names::{Names, Symbol};
use crate::options::Options;
use crate::target::Target;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct MacroId(u32);
entity_impl!(MacroId, "macro");

#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    definition: Option<MacroId>,
    /// Predefined macros are made when their name is first met, so most cost nothing.
    is_resolved: bool,
    /// Whether a directive or an option has defined or undefined it.
    is_set_by_user: bool,
    is_tested: bool,
    is_expanding: bool,
}

/// A name gets a definition, or loses it. Each change starts a generation.
type Change = (Symbol, Option<MacroId>);

#[derive(Clone, Copy, Debug)]
struct Expansion {
    /// That of the body's first token; the others follow it.
    first: Origin,
    definition: MacroId,
    invoked_from: Origin,
}

#[derive(Clone, Debug)]
pub struct Macros {
    pub(super) predefined: Predefined,
    definitions: PrimaryMap<MacroId, Arc<Macro>>,
    state: State,
    expansions: Vec<Expansion>,
    next_origin: Origin,
}

/// What each name means, and how that came to be.
#[derive(Clone, Debug, Default)]
pub(super) struct State {
    slots: SecondaryMap<Symbol, Slot>,
    history: Vec<Change>,
}

impl Macros {
    pub fn new(options: &Options, target: &Target) -> Macros {
        Macros {
            predefined: Predefined::new(options, target),
            definitions: PrimaryMap::new(),
            state: State::default(),
            expansions: Vec::new(),
            next_origin: Origin(1),
        }
    }

    pub(super) fn definition(&self, id: MacroId) -> &Arc<Macro> {
        &self.definitions[id]
    }

    pub(super) fn lookup(&mut self, name: Symbol, names: &mut Names) -> Option<MacroId> {
        let slot = &mut self.state.slots[name];
        if !slot.is_resolved {
            slot.is_resolved = true;
            let definition = self.predefined.definition(name, names);
            slot.definition = definition.map(|found| self.definitions.push(Arc::new(found)));
        }
        slot.definition
    }

    /// Like `lookup`, where the program's text depends on the answer.
    pub(super) fn test(&mut self, name: Symbol, names: &mut Names) -> Option<MacroId> {
        let id = self.lookup(name, names);
        let is_up_to_device = id.is_none_or(|id| self.definitions[id].source == Source::Device);
        let slot = &mut self.state.slots[name];
        slot.is_tested |= is_up_to_device && !slot.is_set_by_user;
        id
    }

    pub(super) fn tested(&self, names: &Names) -> BTreeSet<String> {
        let tested = self.state.slots.iter().filter(|(_, slot)| slot.is_tested);
        tested.map(|(name, _)| names[name].to_owned()).collect()
    }

    /// The number of the present generation.
    pub fn generation(&self) -> u32 {
        self.state.history.len() as u32
    }

    /// Every definition that the user's macros have had, with generations counted from `first`.
    pub fn debug_info(
        &self,
        sources: &Sources,
        names: &Names,
        first: u32,
    ) -> Vec<clstep_ir::Macro> {
        let mut all = Vec::<clstep_ir::Macro>::new();
        let mut in_force = FxHashMap::<Symbol, usize>::default();
        // `#pragma pop_macro` can bring a long definition back any number of times.
        let mut spellings = SecondaryMap::<MacroId, Option<Arc<str>>>::new();
        for (&(name, id), generation) in self.state.history.iter().zip(first + 1..) {
            if let Some(earlier) = in_force.remove(&name) {
                all[earlier].generations.end = generation;
            }
            let Some(id) = id.filter(|&id| self.definitions[id].source == Source::User) else {
                continue;
            };
            if spellings[id].is_none() {
                spellings[id] = spell(&self.definitions[id], sources);
            }
            if let Some(definition) = spellings[id].clone() {
                in_force.insert(name, all.len());
                all.push(clstep_ir::Macro {
                    name: names[name].to_owned(),
                    definition,
                    generations: generation..first + self.generation() + 1,
                });
            }
        }
        all
    }

    pub(super) fn add(&mut self, definition: Macro) -> MacroId {
        self.definitions.push(Arc::new(definition))
    }

    /// Defines or undefines a name.
    pub(super) fn set(&mut self, name: Symbol, id: Option<MacroId>) {
        self.state.apply((name, id));
    }

    /// Goes back to a generation, and returns the present.
    pub(super) fn rewind(&mut self, generation: u32) -> State {
        let present = std::mem::take(&mut self.state);
        for &change in &present.history[..generation as usize] {
            self.state.apply(change);
        }
        present
    }

    pub(super) fn restore(&mut self, present: State) {
        self.state = present;
    }

    pub(super) fn is_expanding(&self, name: Symbol) -> bool {
        self.state.slots[name].is_expanding
    }

    pub(super) fn set_expanding(&mut self, name: Symbol, is_expanding: bool) {
        self.state.slots[name].is_expanding = is_expanding;
    }

    /// Records an expansion, and returns the origin of the first token of its body.
    pub(super) fn record(&mut self, definition: MacroId, invoked_from: Origin) -> Origin {
        let first = self.next_origin;
        let length = self.definitions[definition].body.len() as u32;
        self.next_origin.0 += length;
        self.expansions.push(Expansion {
            first,
            definition,
            invoked_from,
        });
        first
    }

    /// The macro that a token came from, its index in the body, and the origin of the invocation.
    pub(super) fn source_of(&self, origin: Origin) -> Option<(&Macro, usize, Origin)> {
        let after = self
            .expansions
            .partition_point(|expansion| expansion.first <= origin);
        let expansion = self.expansions[..after].last()?;
        let index = (origin.0 - expansion.first.0) as usize;
        Some((
            &self.definitions[expansion.definition],
            index,
            expansion.invoked_from,
        ))
    }

    /// The macros that a place came through, outermost first.
    pub fn chain<'a>(&self, loc: Loc, names: &'a Names) -> Vec<MacroStep<'a>> {
        let mut chain = Vec::new();
        let mut origin = loc.origin;
        while let Some((definition, index, invoked_from)) = self.source_of(origin) {
            let is_written = definition.source == Source::User;
            let span = is_written.then(|| definition.body[index].token.loc.span);
            chain.push((&names[definition.name.spelling], span));
            origin = invoked_from;
        }
        chain.reverse();
        chain
    }
}

impl State {
    fn apply(&mut self, (name, definition): Change) {
        let slot = &mut self.slots[name];
        (slot.definition, slot.is_resolved, slot.is_set_by_user) = (definition, true, true);
        self.history.push((name, definition));
    }
}

/// What follows a macro's `#define`, on one line; `None` if its body is empty.
fn spell(definition: &Macro, sources: &Sources) -> Option<Arc<str>> {
    let last = definition.body.last()?.token.loc.span;
    let lines = sources.text(definition.name.loc.span.to(last)).lines();
    let text: String = lines.map(|line| line.trim_end_matches('\\')).collect();
    Some(text.into())
}
