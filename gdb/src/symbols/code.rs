//! Made-up machine code: a slot of a few addresses for each stop point.
//!
//! A function's slots follow its source. The first holds the usual frame-pointer prologue and all
//! others hold no-ops, so debuggers unwind and skip prologues with no call-frame information.

use std::ops::Range;

use clstep_ir::{Block, FuncId, Function, Graph, Module, Op, ScopeId, Span};
use clstep_runtime::stepping::Place;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

pub const SLOT_SIZE: u64 = 4;
/// `push %rbp; mov %rsp, %rbp`
pub const PROLOGUE: [u8; SLOT_SIZE as usize] = [0x55, 0x48, 0x89, 0xe5];
pub const NO_OPS: [u8; SLOT_SIZE as usize] = [0x90; SLOT_SIZE as usize];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The parameters are stored, and nothing else has run.
    Entry,
    Statement,
    /// A later line of a statement. Work-items never rest here.
    Continuation,
    /// A call of this function has come back.
    Return(FuncId),
    /// The closing brace.
    Exit,
}

#[derive(Clone, Debug)]
pub struct Slot {
    pub kind: Kind,
    pub scope: ScopeId,
    pub span: Span,
    /// The instructions at which a breakpoint on this slot stops. A function has one `Exit` for
    /// all its returns, and a `Continuation` stops at its statement.
    pub places: Vec<Place>,
}

pub struct Code {
    base: u64,
    slots: Vec<Slot>,
    functions: Vec<(FuncId, Range<usize>)>,
    /// The slot of each instruction of a block, and then that of its terminator.
    owners: SecondaryMap<FuncId, SecondaryMap<Block, Vec<u32>>>,
}

impl Code {
    pub fn new(module: &Module, added: &FxHashMap<Place, Kind>, base: u64) -> Code {
        let (slots, functions) = (Vec::new(), Vec::new());
        let mut code = Code {
            base,
            slots,
            functions,
            owners: SecondaryMap::new(),
        };
        let entries = added.iter().filter(|(_, kind)| **kind == Kind::Entry);
        let mut entries: Vec<Place> = entries.map(|(&place, _)| place).collect();
        entries.sort();
        for entry in entries {
            code.add_function(Draft::of(module, entry, added), entry.function);
        }
        code
    }

    fn add_function(&mut self, draft: Draft, function: FuncId) {
        let start = self.slots.len();
        let mut sorted: Vec<_> = draft.slots.into_iter().enumerate().collect();
        sorted.sort_by_key(|(_, (rank, _))| *rank);
        let mut final_index = vec![0; sorted.len()];
        for (index, (_, slot)) in sorted {
            final_index[index] = self.slots.len() as u32;
            self.slots.push(slot);
        }
        let mut owners = draft.owners;
        for owner in owners.values_mut().flatten() {
            *owner = final_index[*owner as usize];
        }
        self.owners[function] = owners;
        self.functions.push((function, start..self.slots.len()));
    }

    pub fn addresses(&self) -> Range<u64> {
        self.base..self.address(self.slots.len())
    }

    pub fn functions(&self) -> impl Iterator<Item = (FuncId, Range<u64>)> {
        let addresses = |slots: &Range<usize>| self.address(slots.start)..self.address(slots.end);
        self.functions
            .iter()
            .map(move |(function, slots)| (*function, addresses(slots)))
    }

    /// The slots of a range of addresses, each with its first address.
    pub fn slots(&self, addresses: Range<u64>) -> impl Iterator<Item = (u64, &Slot)> {
        let starts = addresses.step_by(SLOT_SIZE as usize);
        starts.filter_map(|address| Some((address, self.slot(address)?)))
    }

    pub fn slot(&self, address: u64) -> Option<&Slot> {
        self.slots
            .get((address.checked_sub(self.base)? / SLOT_SIZE) as usize)
    }

    /// The slot that an instruction belongs to; none for one inside a built-in.
    pub fn address_of(&self, place: Place) -> Option<u64> {
        let owner = self.owners[place.function][place.block].get(place.inst as usize)?;
        Some(self.address(*owner as usize))
    }

    pub fn bytes(&self) -> Vec<u8> {
        let bytes = |slot: &Slot| {
            if slot.kind == Kind::Entry {
                PROLOGUE
            } else {
                NO_OPS
            }
        };
        self.slots.iter().flat_map(bytes).collect()
    }

    fn address(&self, slot: usize) -> u64 {
        self.base + slot as u64 * SLOT_SIZE
    }
}

/// Orders a function's slots: by part, then by statement, then by line within the statement.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    part: Part,
    statement: (u32, u32),
    line: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Entry,
    /// Debuggers take the address after the prologue for the first statement that runs.
    First,
    Rest,
    Exit,
}

/// One function's slots, in the order in which they were met.
struct Draft<'a> {
    module: &'a Module,
    slots: Vec<(Rank, Slot)>,
    owners: SecondaryMap<Block, Vec<u32>>,
    continuations: FxHashMap<(u32, usize), u32>,
    exit: Option<u32>,
}

impl<'a> Draft<'a> {
    fn of(module: &'a Module, entry: Place, added: &FxHashMap<Place, Kind>) -> Draft<'a> {
        let function: &Function = &module.functions[entry.function];
        let (slots, owners) = (Vec::new(), SecondaryMap::new());
        let continuations = FxHashMap::default();
        let mut draft = Draft {
            module,
            slots,
            owners,
            continuations,
            exit: None,
        };
        let graph = Graph::new(function);
        let mut last_statements = SecondaryMap::<Block, u32>::new();
        for &block in &graph.order {
            let mut statement = last_statements[graph.dominator(block)];
            let data = &function.blocks[block];
            for (index, inst) in data.insts.iter().enumerate() {
                let place = Place {
                    block,
                    inst: index as u32,
                    ..entry
                };
                let owner = match inst.op {
                    Op::Statement(scope) => {
                        let kind = added.get(&place).copied().unwrap_or(Kind::Statement);
                        let (span, places) = (inst.span, vec![place]);
                        let slot = Slot {
                            kind,
                            scope,
                            span,
                            places,
                        };
                        draft.add_point(slot, &mut statement)
                    }
                    _ => draft.line_of(statement, inst.span),
                };
                draft.owners[block].push(owner);
            }
            let owner = draft.line_of(statement, data.end_span);
            draft.owners[block].push(owner);
            last_statements[block] = statement;
        }
        draft
    }

    fn add_point(&mut self, mut slot: Slot, statement: &mut u32) -> u32 {
        let part = match slot.kind {
            Kind::Return(_) => {
                let line = self.line_of(*statement, slot.span);
                let (rank, line) = &self.slots[line as usize];
                slot.span = line.span;
                return self.push(*rank, slot);
            }
            Kind::Exit => {
                if let Some(exit) = self.exit {
                    self.slots[exit as usize].1.places.extend(slot.places);
                    return exit;
                }
                self.exit = Some(self.slots.len() as u32);
                Part::Exit
            }
            Kind::Entry => Part::Entry,
            _ if self.slots.len() == 1 => Part::First,
            _ => Part::Rest,
        };
        *statement = self.slots.len() as u32;
        self.push(
            Rank {
                part,
                statement: (slot.span.start, *statement),
                line: 0,
            },
            slot,
        )
    }

    /// The slot for the line of a statement on which a span starts.
    fn line_of(&mut self, statement: u32, span: Span) -> u32 {
        let Some((rank, slot)) = self.slots.get(statement as usize) else {
            return statement;
        };
        let file = &self.module.sources[span.file];
        let is_inside = slot.kind == Kind::Statement && slot.span.to(span) == slot.span;
        if !is_inside || span.file != slot.span.file {
            return statement;
        }
        let line = file.line_index(span.start) - file.line_index(slot.span.start);
        if line == 0 {
            return statement;
        }
        if let Some(&known) = self.continuations.get(&(statement, line)) {
            return known;
        }
        let continuation = Slot {
            kind: Kind::Continuation,
            span,
            ..slot.clone()
        };
        let index = self.push(Rank { line, ..*rank }, continuation);
        self.continuations.insert((statement, line), index);
        index
    }

    fn push(&mut self, rank: Rank, slot: Slot) -> u32 {
        self.slots.push((rank, slot));
        self.slots.len() as u32 - 1
    }
}
