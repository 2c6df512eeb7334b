//! Proves claims by symbolic execution of a [`Script`], for many work-items at once.
//!
//! Each value is a linear function of the ids. Where the work-items go different ways, or a value is
//! linear only in pieces, they are cut into parts. A cut between groups starts its parts anew, so that
//! in the end each *cell* of groups has one list of accesses, which [`Footprints`] compares. Both
//! sides of a branch on an unknown value are taken, so the lists may hold too much, and never too little.
//! The sides share one set of values, so none may change a known value that was there before it.

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{Binary, Block, Edge, Op, Ty, Value, memory};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::evaluate::Evaluator;
use super::footprints::{Footprints, Reach};
use super::fuel::Fuel;
use super::linear::{Cut, Doubt, GROUP, Ids, Linear};
use super::script::{Access, Action, Load, Script};
use super::verdicts::Readings;
use super::{Claim, Facts, integer_at};

/// This keeps a cell's list to some tens of megabytes.
const MAX_REACHES: usize = 1 << 18;
/// Each launch reads them again.
const MAX_READINGS: usize = 256;
/// Of those that wait for their turn.
const MAX_CELLS: i64 = 1 << 12;

#[derive(Clone, Copy, Debug)]
enum Known {
    Nothing,
    Integer(Linear),
    NumberOf(Allocation),
}

/// Some work-items of each group of a cell, which have come the same way.
#[derive(Clone)]
struct Party<'a> {
    ids: Ids,
    values: Vec<Known>,
    /// Its block and its next action, unless it has returned.
    place: Option<(Block, usize)>,
    progress: Progress,
    /// The branches on unknown values that it is inside.
    forks: Vec<Fork<'a>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Progress {
    waits: usize,
    /// How many of them have ordered global memory, and how many local memory.
    fences: [u32; 2],
    /// The count of waits depends on an unknown value.
    is_lost: bool,
}

#[derive(Clone)]
struct Fork<'a> {
    branch: Block,
    /// The sides that are still to be taken.
    sides: Vec<&'a Edge>,
    start: Progress,
    /// At the end of the sides so far.
    end: Option<Progress>,
}

enum Halt {
    Cut(Cut),
    GiveUp,
}

struct Rehearsal<'a> {
    script: &'a Script,
    claims: &'a [Claim],
    facts: &'a Facts<'a>,
    fuel: &'a mut Fuel,
    readings: &'a mut Readings,
    /// The claims that may still hold, as bits.
    open: u64,
    /// This and the rest are of the present cell.
    reaches: FxHashSet<Reach>,
    /// Where each wait is that its work-items come to, in their order.
    waits: Vec<(Block, usize)>,
    /// Whether they may not all come to the same waits, in which case none counts.
    may_diverge: bool,
}

/// Those of the `wanted` claims that hold, as bits.
pub(super) fn rehearse(
    script: &Script,
    claims: &[Claim],
    wanted: u64,
    facts: &Facts,
    (fuel, readings): (&mut Fuel, &mut Readings),
) -> u64 {
    let mut rehearsal = Rehearsal {
        script,
        claims,
        facts,
        fuel,
        readings,
        open: wanted,
        reaches: FxHashSet::default(),
        waits: Vec::new(),
        may_diverge: false,
    };
    let mut footprints: Vec<_> = claims.iter().map(Footprints::new).collect();
    let mut cells = vec![facts.ids()];
    while let Some(cell) = cells.pop() {
        let start = rehearsal.fuel.clone();
        match rehearsal.run_cell(cell) {
            Ok(()) => rehearsal.compare(&cell, &mut footprints),
            Err(Halt::Cut(cut)) if cells.len() as i64 + cut.part_count() <= MAX_CELLS => {
                rehearsal.fuel.return_to(&start);
                cells.extend(cell.parts(cut).rev());
            }
            Err(_) => return 0,
        }
    }
    rehearsal.open
}

impl<'a> Rehearsal<'a> {
    fn run_cell(&mut self, mut ids: Ids) -> Result<(), Halt> {
        for axis in 0..3 {
            ids.extent[axis] = match self.facts.group_size(axis, &ids) {
                Ok(size) => size - 1,
                Err(Doubt::Cut(cut)) => return Err(Halt::Cut(cut)),
                Err(Doubt::Unknown) => return Err(Halt::GiveUp),
            };
        }
        self.reaches.clear();
        self.waits.clear();
        self.may_diverge = false;
        let mut parties = vec![Party {
            ids,
            values: vec![Known::Nothing; self.script.value_count],
            place: Some((Block::ENTRY, 0)),
            progress: Progress::default(),
            forks: Vec::new(),
        }];
        while let Some(mut party) = parties.pop() {
            self.spend(party.values.len() as u64 * Fuel::COPY)?;
            match self.run(&mut party) {
                Err(Halt::Cut(cut)) if cut.id < GROUP => parties.extend(party.parts(cut)),
                other => other?,
            }
        }
        Ok(())
    }

    fn compare(&mut self, cell: &Ids, footprints: &mut [Footprints]) {
        let mut reaches: Vec<Reach> = self.reaches.drain().collect();
        for reach in &mut reaches {
            let is_local = self.claims[usize::from(reach.claim)].is_local;
            if self.may_diverge || self.facts.is_local_open && !is_local {
                reach.interval = 0;
            }
        }
        reaches.sort_unstable_by_key(|it| (it.claim, it.by_group, it.interval));
        for own in reaches.chunk_by(|a, b| a.claim == b.claim) {
            let claim = usize::from(own[0].claim);
            if self.open >> claim & 1 == 1 && footprints[claim].add(own, cell, self.fuel).is_none()
            {
                self.open &= !(1 << claim);
            }
        }
    }

    fn spend(&mut self, cost: u64) -> Result<(), Halt> {
        let has_hope = self.open != 0 && self.reaches.len() < MAX_REACHES;
        (self.fuel.spend(cost).filter(|()| has_hope)).ok_or(Halt::GiveUp)
    }

    /// After a cut, the party is still before the action that asked for it.
    fn run(&mut self, party: &mut Party<'a>) -> Result<(), Halt> {
        loop {
            self.spend(Fuel::STEP)?;
            let join = (party.forks.last()).map(|fork| self.script.scenes[fork.branch].join);
            let (block, index) = match (party.place, join) {
                (None, None) => return Ok(()),
                (Some((block, index)), _) if join != Some(Some(block)) => (block, index),
                _ => {
                    party.end_side(self.script);
                    continue;
                }
            };
            match self.script.scenes[block].actions.get(index) {
                Some(&Action::Compute {
                    ref op,
                    ref args,
                    result,
                    types,
                }) => {
                    party.values[result.index()] = self.compute(party, op, args, types)?;
                }
                Some(Action::Load(load)) => self.load(party, load),
                Some(Action::Access(access)) => self.access(party, access)?,
                Some(&Action::Wait(flags)) => self.wait(&mut party.progress, (block, index), flags),
                None => {
                    self.leave(party, block)?;
                    continue;
                }
            }
            party.place = Some((block, index + 1));
        }
    }

    fn compute(
        &self,
        party: &Party,
        op: &Op,
        args: &[Value],
        types: [Ty; 2],
    ) -> Result<Known, Halt> {
        let truth = |index: usize| party.fixed(args[index]).map(|bits| bits & 1 == 1);
        let settles = |wanted: bool| (0..2).find(|&index| truth(index) == Some(wanted));
        let chosen = match *op {
            Op::Machine(Machine::Number(allocation)) => return Ok(Known::NumberOf(allocation)),
            Op::Select => truth(0).map(|holds| 2 - usize::from(holds)),
            Op::Binary(Binary::And) if types[0] == Ty::Bool => settles(false),
            Op::Binary(Binary::Or) if types[0] == Ty::Bool => settles(true),
            _ => None,
        };
        if let Some(index) = chosen {
            return Ok(party.values[args[index].index()]);
        }
        let mut integers = [Linear::default(); 3];
        for (integer, &arg) in integers.iter_mut().zip(args) {
            let Some(known) = party.integer(arg) else {
                return Ok(Known::Nothing);
            };
            *integer = known;
        }
        let (facts, ids) = (self.facts, &party.ids);
        match (Evaluator { facts, ids }).evaluate(op, &integers[..args.len()], types[0], types[1]) {
            Ok(integer) => Ok(Known::Integer(integer)),
            Err(Doubt::Cut(cut)) => Err(Halt::Cut(cut)),
            Err(Doubt::Unknown) => Ok(Known::Nothing),
        }
    }

    fn load(&mut self, party: &mut Party, load: &Load) {
        let zeros;
        let bytes = match (
            party.fixed(load.guard).map(|bits| bits & 1),
            party.fixed(load.offset),
        ) {
            (Some(0), _) => {
                zeros = vec![0; load.size as usize];
                Some(&zeros)
            }
            (Some(_), Some(offset)) => {
                let key @ (from, offset, size) = (load.allocation, offset as u64, load.size);
                if self.readings.len() < MAX_READINGS {
                    (self.readings.entry(key))
                        .or_insert_with(|| (self.facts.read)(from, offset, size));
                }
                self.readings.get(&key).and_then(Option::as_ref)
            }
            _ => None,
        };
        for (piece, result) in &load.results {
            let integer = bytes.map(|it| Linear::number(integer_at(it, piece.offset, piece.ty)));
            party.values[result.index()] = integer.map_or(Known::Nothing, Known::Integer);
        }
    }

    fn access(&mut self, party: &Party, access: &Access) -> Result<(), Halt> {
        if party.fixed(access.guard).is_some_and(|bits| bits & 1 == 0) {
            return Ok(());
        }
        self.may_diverge |= party.progress.is_lost;
        let offset = party.integer(access.offset);
        let offset = offset.and_then(|it| it.exact(Ty::I64, &party.ids).ok());
        for &(target, claim) in &access.targets {
            let is_elsewhere = matches!(
                party.values[access.number.index()],
                Known::NumberOf(allocation) if allocation != target
            );
            if is_elsewhere || self.open >> claim & 1 == 0 {
                continue;
            }
            let is_local = self.claims[usize::from(claim)].is_local;
            let interval = party.progress.fences[usize::from(is_local)];
            match offset.and_then(|it| Reach::new(claim, interval, access, it, &party.ids)) {
                Some(reach) => _ = self.reaches.insert(reach),
                None => self.open &= !(1 << claim),
            }
        }
        self.fuel.earn(&party.ids);
        self.spend(2 * Fuel::STEP)
    }

    fn wait(&mut self, progress: &mut Progress, place: (Block, usize), flags: u32) {
        if progress.waits == self.waits.len() {
            self.waits.push(place);
        }
        self.may_diverge |= progress.is_lost || self.waits[progress.waits] != place;
        progress.waits += 1;
        progress.fences[0] += u32::from(flags & memory::GLOBAL_FENCE != 0);
        progress.fences[1] += u32::from(flags & memory::LOCAL_FENCE != 0);
    }

    fn leave(&mut self, party: &mut Party<'a>, block: Block) -> Result<(), Halt> {
        let (script, scene) = (self.script, &self.script.scenes[block]);
        let condition = match scene.end.operands().first().map(|&it| party.integer(it)) {
            None => Some(0),
            Some(Some(integer)) if integer.fixed().is_none() => {
                let id = integer.factors.iter().rposition(|&factor| factor != 0);
                return Err(Halt::Cut(party.ids.halve(id.expect("it is not fixed"))));
            }
            Some(integer) => integer.map(|it| it.constant as u64 & scene.mask),
        };
        if let Some(bits) = condition {
            party.take(script, scene.end.taken(bits));
        } else if scene.counts_rounds {
            return Err(Halt::GiveUp);
        } else if let Some(fork) = party.forks.iter().find(|fork| fork.branch == block) {
            // The next round would be this one again, but for its waits.
            self.may_diverge |= fork.start != party.progress;
            party.place = None;
        } else {
            let mut sides: Vec<_> = scene.end.edges().collect();
            party.take(script, sides.pop());
            party.forks.push(Fork {
                branch: block,
                sides,
                start: party.progress,
                end: None,
            });
        }
        Ok(())
    }
}

impl<'a> Party<'a> {
    fn integer(&self, value: Value) -> Option<Linear> {
        match self.values[value.index()] {
            Known::Integer(integer) => Some(integer),
            _ => None,
        }
    }

    fn fixed(&self, value: Value) -> Option<i64> {
        self.integer(value)?.fixed()
    }

    fn parts(self, cut: Cut) -> impl Iterator<Item = Party<'a>> {
        self.ids.parts(cut).map(move |ids| {
            let mut part = Party {
                ids,
                ..self.clone()
            };
            for value in &mut part.values {
                if let Known::Integer(integer) = value {
                    integer.narrow(cut.id, &self.ids, &ids);
                }
            }
            part
        })
    }

    fn take(&mut self, script: &Script, edge: Option<&Edge>) {
        self.place = edge.map(|edge| (edge.block, 0));
        if let Some(edge) = edge.filter(|edge| !edge.args.is_empty()) {
            let args = edge.args.iter().map(|arg| self.values[arg.index()]);
            let args: SmallVec<[Known; 4]> = args.collect();
            for (param, arg) in script.scenes[edge.block].params.iter().zip(args) {
                self.values[param.index()] = arg;
            }
        }
    }

    /// Goes on with the innermost fork's next side, or after the last with what follows it.
    fn end_side(&mut self, script: &Script) {
        let mut fork = self.forks.pop().expect("a side belongs to a fork");
        let end = fork.end.get_or_insert(self.progress);
        end.is_lost |= *end != self.progress;
        self.progress = *end;
        let join = script.scenes[fork.branch].join;
        for param in join.iter().flat_map(|&block| &script.scenes[block].params) {
            self.values[param.index()] = Known::Nothing;
        }
        self.place = join.map(|block| (block, 0));
        if let Some(side) = fork.sides.pop() {
            self.progress = fork.start;
            self.forks.push(fork);
            self.take(script, Some(side));
        }
    }
}
