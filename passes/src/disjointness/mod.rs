//! Proves, once a launch's sizes and arguments are known, that no two accesses to an allocation race.
//! The race check then need not watch it.
//!
//! A [`formula`] does that for the simplest kernels. A [`rehearsal`] follows loops and barriers too,
//! as long as no offset depends on data that differ between work-items.

mod evaluate;
mod footprints;
mod formula;
mod fuel;
mod linear;
mod opacity;
mod regions;
mod rehearsal;
mod script;
mod slicer;
#[cfg(test)]
mod tests;
mod verdicts;

use std::sync::Mutex;

use clstep_ir::address::Allocation;
use clstep_ir::{Block, Graph, Ty};

use crate::{Unit, edit, known_numbers};
use formula::Formula;
use linear::{Cut, Doubt, GROUP, IDS, Ids, Parting};
use script::Script;
use slicer::Slicer;
use verdicts::Verdicts;

/// The bytes after a kernel's arguments that hold one `I32` for each claim, non-zero if it is proved.
pub const CLAIM_BYTES: u32 = 4 * u64::BITS;

/// An allocation that only the kernel's own loads and stores may race in, and under no other name.
pub(crate) struct Subject<'a> {
    pub allocation: Allocation,
    pub is_local: bool,
    /// Each by its block and its index there.
    pub accesses: Vec<(Block, usize)>,
    /// Whether two of them must not meet.
    pub conflict: Box<dyn Fn(usize, usize) -> bool + 'a>,
}

/// That there is no race in an allocation.
#[derive(Debug)]
pub struct Claim {
    pub allocation: Allocation,
    /// Where among the arguments the code looks for the verdict.
    pub flag: u32,
    is_local: bool,
    /// The logarithm of a size that divides its accesses' sizes and alignments.
    shift: u32,
    formula: Option<Formula>,
}

/// Those of one kernel.
#[derive(Debug, Default)]
pub struct Claims {
    /// One for each subject.
    all: Vec<Claim>,
    script: Option<Script>,
    verdicts: Mutex<Verdicts>,
}

/// What a proof needs to know of a launch.
pub struct Facts<'a> {
    pub global: [u64; 3],
    pub local: [u64; 3],
    pub offset: [u64; 3],
    /// A driver could choose other groups, so no barrier orders global memory.
    pub is_local_open: bool,
    pub arguments: &'a [u8],
    /// What a load of so many bytes at an offset would give, if that can be told.
    pub read: &'a dyn Fn(Allocation, u64, u32) -> Option<Vec<u8>>,
}

impl Facts<'_> {
    /// All work-items, as if every group were whole.
    fn ids(&self) -> Ids {
        let count = |id: usize| match id.checked_sub(GROUP) {
            None => self.local[id],
            Some(axis) => self.global[axis].div_ceil(self.local[axis]),
        };
        Ids {
            first: [0; IDS],
            step: [1; IDS],
            extent: std::array::from_fn(|id| count(id) as i64 - 1),
        }
    }

    /// Along an axis, whose last group may be smaller than the others.
    fn group_size(&self, axis: usize, ids: &Ids) -> Result<i64, Doubt> {
        let (id, local) = (GROUP + axis, self.local[axis] as i64);
        let left =
            self.global[axis] as i64 - (ids.first[id] + ids.extent[id] * ids.step[id]) * local;
        match ids.extent[id] {
            at @ 1.. if left < local => Err(Doubt::Cut(Cut {
                id,
                by: Parting::At(at),
            })),
            _ => Ok(left.min(local)),
        }
    }

    fn argument(&self, at: u32, ty: Ty) -> i64 {
        integer_at(self.arguments, at, ty)
    }
}

fn integer_at(bytes: &[u8], at: u32, ty: Ty) -> i64 {
    let own = bytes[at as usize..][..ty.size() as usize].iter();
    own.rfold(0, |bits, &byte| bits << 8 | i64::from(byte))
}

impl Claims {
    /// `is_constant` says which allocations the kernel never writes.
    pub(crate) fn new(
        unit: &Unit,
        mut subjects: Vec<Subject>,
        argument_size: u32,
        is_constant: impl Fn(Allocation) -> bool,
    ) -> Claims {
        if subjects.is_empty() {
            return Claims::default();
        }
        subjects.truncate(u64::BITS as usize);
        let (function, tables) = (&unit.functions[&unit.root], &unit.tables);
        let (graph, definitions) = (Graph::new(function), edit::definitions(function));
        let numbers = known_numbers(function);
        let claim = |(subject, flag): (&Subject, u32)| {
            let (mut accesses, mut shift, mut is_named) = (Vec::new(), 4, true);
            for &(block, index) in &subject.accesses {
                let inst = &function.blocks[block].insts[index];
                let (shape, _) = edit::plain_access(inst, tables).expect("a subject has no others");
                accesses.push((block, inst.args[2], shape.size));
                shift = (shape.size | shape.align).trailing_zeros().min(shift);
                is_named &= numbers[inst.args[1]].is_some();
            }
            let slicer = Slicer::new(function, &graph, &definitions);
            let formula = || Formula::new(subject.is_local, &accesses, &subject.conflict, slicer);
            Claim {
                allocation: subject.allocation,
                flag,
                is_local: subject.is_local,
                shift,
                formula: is_named.then(formula).flatten(),
            }
        };
        let flags = (argument_size.next_multiple_of(4)..).step_by(4);
        let mut constants = numbers.clone();
        (constants.values_mut()).for_each(|known| *known = known.filter(|&it| is_constant(it)));
        let script = || {
            Script::new(
                function,
                &graph,
                &definitions,
                (tables, &constants),
                &subjects,
            )
        };
        Claims {
            all: subjects.iter().zip(flags).map(claim).collect(),
            // A callee could hold barriers.
            script: (unit.functions.len() == 1).then(script).flatten(),
            verdicts: Mutex::default(),
        }
    }

    /// Those that some launch may prove.
    pub fn provable(&self) -> impl Iterator<Item = &Claim> {
        let scripted = self.script.as_ref().map_or(0, |script| script.subjects);
        self.among(scripted | self.bits(|claim| claim.formula.is_some()))
    }

    pub fn proved(&self, facts: &Facts) -> impl Iterator<Item = &Claim> + use<'_> {
        let mut proved =
            self.bits(|claim| claim.formula.as_ref().is_some_and(|it| it.holds(facts)));
        if let Some(script) = self.script.as_ref().filter(|it| it.subjects & !proved != 0) {
            let mut verdicts = self.verdicts.lock().expect("no rehearsal panics");
            proved |= verdicts.proved(script, &self.all, script.subjects & !proved, facts);
        }
        self.among(proved)
    }

    /// Some claims, each as the bit of its index.
    fn bits(&self, is_chosen: impl Fn(&Claim) -> bool) -> u64 {
        (self.all.iter().rev()).fold(0, |bits, claim| bits << 1 | u64::from(is_chosen(claim)))
    }

    fn among(&self, bits: u64) -> impl Iterator<Item = &Claim> {
        let all = self.all.iter().enumerate();
        all.filter_map(move |(index, claim)| (bits >> index & 1 == 1).then_some(claim))
    }
}
