//! Chooses the accesses that the race checker has to see.
//!
//! An access is left out only if no other can conflict with it: none reaches the same memory with
//! one of the two writing and one of them plain, or, in local memory, none runs between the same
//! barriers, or every access to the buffer is to the work-item's own element, or stores one constant. What
//! depends on the launch is left to [`Claims`].

use std::collections::{BTreeMap, BTreeSet};

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{
    Atomic, Binary, Block, Compare, FuncId, Function, Graph, Inst, Module, Op, Space, Team, Ty,
    Value, Values, memory,
};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::disjointness::Subject;
use crate::edit::{self, Edit};
use crate::ownership::Owner;
use crate::seeds::seeds;
use crate::targets::Targets;
use crate::{Claims, Event, Options, Unit, argument_offsets, known_numbers};

/// One bit for the kernel's start and for each barrier; barriers past the last bit share it.
type Intervals = u128;

/// An instruction, by its index in its block.
type At = (FuncId, Block, usize);

/// An instruction's use of memory that work-items share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Touch {
    /// The first of its aliases; `None` if it is not known.
    memory: Option<Allocation>,
    is_write: bool,
    /// Or a load that seeds a compare-and-swap, which is in no race with an atomic either.
    is_atomic: bool,
    /// The barriers that can be the last one before it.
    intervals: Intervals,
    owner: Option<Owner>,
}

struct Survey<'a> {
    module: &'a Module,
    options: &'a Options,
    unit: &'a Unit,
}

pub fn instrument(module: &Module, options: &Options, unit: &mut Unit) {
    let survey = Survey {
        module,
        options,
        unit,
    };
    let touches: Vec<_> = unit
        .functions
        .iter()
        .flat_map(|(&id, function)| survey.touches(id, function))
        .collect();
    let kinds: FxHashSet<Touch> = touches.iter().map(|&(_, touch)| touch).collect();
    let flagged = survey.only_flagged(&touches);
    let racy: FxHashSet<Touch> = kinds
        .iter()
        .filter(|a| !flagged.contains(&a.memory))
        .filter(|a| kinds.iter().any(|b| survey.conflict(a, b)))
        .copied()
        .collect();
    let chosen: FxHashSet<_> = touches
        .iter()
        .filter(|(_, touch)| racy.contains(touch))
        .map(|&(at, _)| at)
        .collect();
    let memories: BTreeSet<_> = racy.iter().map(|touch| touch.memory).collect();
    let is_watched = |&allocation: &Allocation| {
        survey.is_shared(allocation)
            && (memories.contains(&None)
                || memories.contains(&Some(survey.first_alias(allocation))))
    };
    let mut watched: Vec<_> = unit.allocations().into_iter().filter(is_watched).collect();
    if unit.shares_memory && memories.contains(&None) {
        watched.insert(0, Allocation::Null);
    }
    let racing = touches.iter().filter(|(_, touch)| racy.contains(touch));
    let racing: Vec<_> = racing.copied().collect();
    let claims = match memories.contains(&None) {
        true => Claims::default(),
        false => survey.claims(&racing, &kinds),
    };
    // For each access, the verdict on each memory in which it may race, where a launch gives one.
    let mut flags = FxHashMap::<At, Vec<Option<u32>>>::default();
    let mut ordinary_atomics = FxHashSet::default();
    for (at, touch) in racing {
        ordinary_atomics.extend(touch.is_atomic.then_some(at));
        let mut provable = claims.provable();
        let claim = provable.find(|it| touch.memory == Some(survey.first_alias(it.allocation)));
        flags.entry(at).or_default().push(claim.map(|it| it.flag));
    }
    (unit.watched, unit.claims) = (watched, claims);
    unit.synchronizes = !chosen.is_empty() && synchronizes(unit);
    for (&id, function) in &mut unit.functions {
        edit::with_builder(function, |b| {
            for block in b.function.blocks.keys() {
                let mut updated = None;
                for (index, inst) in b.reopen(block).into_iter().enumerate() {
                    let is_chosen = chosen.contains(&(id, block, index));
                    b.follow(&inst);
                    match inst.op {
                        Op::Machine(op @ (Machine::Read(access) | Machine::Write(access)))
                            if is_chosen =>
                        {
                            let is_write = op == Machine::Write(access);
                            let pieces = if is_write {
                                unit.tables.accesses[access].pieces.len()
                            } else {
                                0
                            };
                            let mut args = Values::from(&inst.args[..3 + pieces]);
                            b.keep(inst);
                            let flags = flags[&(id, block, index)].iter();
                            let flags: Option<Vec<u32>> = flags.copied().collect();
                            if let Some(flags) = flags {
                                let mut verdict = b.int(Ty::I32, 1);
                                for flag in flags {
                                    let own = b.machine(Machine::Argument(flag), &[], Ty::I32);
                                    verdict = b.binary(Binary::And, verdict, own);
                                }
                                let is_unproved = b.compare_with(Compare::Eq, verdict, 0);
                                args[0] = b.binary(Binary::And, args[0], is_unproved);
                            }
                            b.hook(
                                unit.tables.events.push(Event::Watch {
                                    access,
                                    is_write,
                                    is_atomic: false,
                                }),
                                args[0],
                                &args[1..],
                                &[],
                            );
                        }
                        Op::Machine(Machine::Update(_, access)) => {
                            updated = Some(access);
                            b.keep(inst);
                        }
                        Op::Machine(Machine::Hook(event))
                            if let Event::WatchAtomic { op, .. } = unit.tables.events[event]
                                && let Some(access) = updated.take()
                                && ordinary_atomics.contains(&(id, block, index))
                                && op != Atomic::CompareExchange
                                && !unit.synchronizes =>
                        {
                            let is_write = op != Atomic::Load;
                            let event = Event::Watch {
                                access,
                                is_write,
                                is_atomic: true,
                            };
                            b.hook(
                                unit.tables.events.push(event),
                                inst.args[0],
                                &inst.args[1..3],
                                &[],
                            );
                        }
                        Op::Machine(Machine::Hook(event))
                            if match unit.tables.events[event] {
                                Event::Fence => chosen.is_empty(),
                                Event::WatchAtomic { .. } => !is_chosen && !unit.synchronizes,
                                _ => false,
                            } => {}
                        _ => b.keep(inst),
                    }
                }
            }
        });
    }
}

/// Whether the kernel has atomics together with something that lets them order other accesses.
fn synchronizes(unit: &Unit) -> bool {
    let (mut has_atomics, mut has_order) = (false, false);
    for function in unit.functions.values() {
        let definitions = edit::definitions(function);
        for inst in function.insts() {
            let Op::Machine(Machine::Hook(event)) = inst.op else {
                continue;
            };
            match unit.tables.events[event] {
                Event::Fence => has_order = true,
                Event::WatchAtomic { .. } => {
                    has_atomics = true;
                    has_order |= definitions[inst.args[3]]
                        .is_none_or(|order| order.op != Op::Const(memory::RELAXED.into()));
                }
                _ => {}
            }
        }
    }
    has_atomics && has_order
}

impl Survey<'_> {
    fn touches(&self, id: FuncId, function: &Function) -> Vec<(At, Touch)> {
        let (numbers, definitions) = (known_numbers(function), edit::definitions(function));
        let number_in =
            |packed| edit::packed_number(&definitions, packed).and_then(|number| numbers[number]);
        let (targets, mut touches) = (Targets::new(function), Vec::new());
        let seeds = seeds(function, &self.unit.tables);
        self.walk_intervals(
            id,
            function,
            &definitions,
            |block, index, inst, intervals| {
                let Op::Machine(op) = inst.op else { return };
                let mut add = |allocation: Option<Allocation>, touch: Touch| {
                    if allocation.is_none_or(|known| self.is_shared(known)) {
                        let memory = allocation.map(|known| self.first_alias(known));
                        touches.push(((id, block, index), Touch { memory, ..touch }));
                    }
                };
                let read = Touch {
                    memory: None,
                    is_write: false,
                    is_atomic: false,
                    intervals,
                    owner: None,
                };
                let write = Touch {
                    is_write: true,
                    ..read
                };
                match op {
                    Machine::Read(access) | Machine::Write(access) => {
                        let (allocation, shape) =
                            (numbers[inst.args[1]], &self.unit.tables.accesses[access]);
                        let (offset, group) = (inst.args[2], self.options.group);
                        let owner = Owner::of(allocation, offset, shape.size, &definitions, group);
                        let (is_write, owner) = (
                            op == Machine::Write(access),
                            owner.filter(|_| id == self.unit.root),
                        );
                        let touch = Touch {
                            is_write,
                            is_atomic: seeds.contains(&(block, index)),
                            owner,
                            ..read
                        };
                        match targets.of(inst.args[1]) {
                            _ if shape.is_silent || shape.is_speculative => {}
                            Some(all) => all.into_iter().for_each(|it| add(Some(it), touch)),
                            None => add(None, touch),
                        }
                    }
                    Machine::Hook(event) => match self.unit.tables.events[event] {
                        Event::WatchAtomic { op, .. } => {
                            let (allocation, is_write) =
                                (numbers[inst.args[1]], op != Atomic::Load);
                            let is_atomic =
                                self.takes_in_all(definitions[inst.args[4]], allocation);
                            add(
                                allocation,
                                Touch {
                                    is_write,
                                    is_atomic,
                                    ..read
                                },
                            );
                        }
                        Event::Zero { .. } | Event::WriteImage(_) => {
                            add(number_in(inst.args[1]), write)
                        }
                        // OpenCL orders images by a flag of their own, which is not followed.
                        Event::ReadImage(_) | Event::SampleImage(_)
                            if self.module.kernels[self.unit.kernel].is_shader() =>
                        {
                            add(number_in(inst.args[1]), read)
                        }
                        Event::Copy { .. } => {
                            add(number_in(inst.args[1]), write);
                            add(number_in(inst.args[2]), read);
                        }
                        // It may outlast any number of barriers.
                        Event::AsyncCopy { .. } => {
                            let intervals = Intervals::MAX;
                            add(number_in(inst.args[1]), Touch { intervals, ..write });
                            add(number_in(inst.args[2]), Touch { intervals, ..read });
                        }
                        _ => {}
                    },
                    _ => {}
                }
            },
        );
        touches
    }

    /// The memories to which the kernel does nothing but store one constant, as in `seen[to] = 1`.
    fn only_flagged(&self, touches: &[(At, Touch)]) -> BTreeSet<Option<Allocation>> {
        let (root, checks) = (&self.unit.functions[&self.unit.root], &self.options.checks);
        // Misaligned stores of one value could give a byte two.
        if checks.uniform_writes
            || !checks.alignment
            || touches.iter().any(|it| it.1.memory.is_none())
        {
            return BTreeSet::new();
        }
        let definitions = edit::definitions(root);
        let stored = |(id, block, index): At| {
            let inst = (id == self.unit.root).then(|| &root.blocks[block].insts[index])?;
            let (shape, is_write) = edit::plain_access(inst, &self.unit.tables)?;
            let is_single = is_write && shape.pieces.len() == 1 && shape.align == shape.size;
            match definitions[*inst.args.get(3).filter(|_| is_single)?]?.op {
                Op::Const(bits) => Some((bits, shape.size)),
                _ => None,
            }
        };
        let mut constants = BTreeMap::new();
        for &(at, touch) in touches {
            let own = stored(at);
            let common = constants.entry(touch.memory).or_insert(own);
            *common = own.filter(|_| *common == own);
        }
        constants.retain(|_, constant| constant.is_some());
        constants.into_keys().collect()
    }

    /// Whether an atomic's scope holds every work-item that can reach the allocation. To those
    /// beyond its scope, an atomic is a plain access.
    fn takes_in_all(&self, scope: Option<&Inst>, allocation: Option<Allocation>) -> bool {
        let is = |wanted: u32| scope.is_some_and(|it| it.op == Op::Const(wanted.into()));
        let space = allocation.and_then(|known| self.unit.space(self.module, known));
        is(memory::SCOPE_DEVICE)
            || is(memory::SCOPE_ALL_DEVICES)
            || is(memory::SCOPE_WORK_GROUP) && space == Some(Space::Local)
    }

    fn claims(&self, racing: &[(At, Touch)], all: &FxHashSet<Touch>) -> Claims {
        let root = &self.unit.functions[&self.unit.root];
        let targets = Targets::new(root);
        let mut by_memory = BTreeMap::<_, Vec<_>>::new();
        for &(at, touch) in racing {
            by_memory.entry(touch.memory).or_default().push((at, touch));
        }
        let subject = |(memory, touches): (Option<Allocation>, Vec<(At, Touch)>)| {
            let (mut names, mut accesses) = (BTreeSet::new(), Vec::new());
            for &((id, block, index), _) in &touches {
                let inst = (id == self.unit.root).then(|| &root.blocks[block].insts[index])?;
                edit::plain_access(inst, &self.unit.tables)?;
                let reached = targets.of(inst.args[1])?.into_iter();
                names.extend(reached.filter(|&it| Some(self.first_alias(it)) == memory));
                accesses.push((block, index));
            }
            let allocation = names.pop_first().filter(|_| names.is_empty())?;
            Some(Subject {
                allocation,
                is_local: self.unit.space(self.module, allocation) == Some(Space::Local),
                accesses,
                conflict: Box::new(move |a, b| self.conflict(&touches[a].1, &touches[b].1)),
            })
        };
        let subjects = by_memory.into_iter().filter_map(subject).collect();
        let (_, size) = argument_offsets(self.module, &self.module.kernels[self.unit.kernel]);
        let written: FxHashSet<_> = all
            .iter()
            .filter(|it| it.is_write)
            .map(|it| it.memory)
            .collect();
        let is_constant = |allocation| {
            matches!(allocation, Allocation::Parameter(_) | Allocation::Shared(_))
                && !written.contains(&None)
                && !written.contains(&Some(self.first_alias(allocation)))
        };
        Claims::new(self.unit, subjects, size, is_constant)
    }

    fn walk_intervals(
        &self,
        id: FuncId,
        function: &Function,
        definitions: &SecondaryMap<Value, Option<&Inst>>,
        mut visit: impl FnMut(Block, usize, &Inst, Intervals),
    ) {
        let fences_local = |inst: &Inst| {
            let Op::Machine(Machine::Wait(event)) = inst.op else {
                return false;
            };
            let flags = match inst
                .args
                .get(1)
                .and_then(|&it| definitions[it])
                .map(|it| &it.op)
            {
                Some(&Op::Const(flags)) => flags as u32,
                _ => 0,
            };
            let event = &self.unit.tables.events[event];
            matches!(event, Event::Barrier(Team::WorkGroup)) && flags & memory::LOCAL_FENCE != 0
        };
        let graph = Graph::new(function);
        let mut before = SecondaryMap::<Block, Intervals>::new();
        // A callee may run in any interval, and its caller may go on in any that it started.
        let is_alone = id == self.unit.root && self.unit.functions.len() == 1;
        before[Block::ENTRY] = 1;
        let mut pass = |visit: &mut dyn FnMut(Block, usize, &Inst, Intervals)| {
            let (mut barriers, mut changed) = (0, false);
            for &block in &graph.order {
                let mut intervals = before[block];
                for (index, inst) in function.blocks[block].insts.iter().enumerate() {
                    if fences_local(inst) {
                        barriers += 1;
                        intervals = 1 << barriers.min(Intervals::BITS - 1);
                    }
                    visit(
                        block,
                        index,
                        inst,
                        if is_alone { intervals } else { Intervals::MAX },
                    );
                }
                for edge in function.blocks[block].end.edges() {
                    changed |= intervals & !before[edge.block] != 0;
                    before[edge.block] |= intervals;
                }
            }
            changed
        };
        while pass(&mut |_, _, _, _| {}) {}
        pass(&mut visit);
    }

    fn conflict(&self, a: &Touch, b: &Touch) -> bool {
        let may_meet = match (a.memory, b.memory) {
            (Some(first), Some(second)) if first != second => false,
            (Some(known), _) | (_, Some(known))
                if self.unit.space(self.module, known) == Some(Space::Local) =>
            {
                a.intervals & b.intervals != 0
            }
            _ => true,
        };
        let is_own = a.owner.is_some() && a.owner == b.owner;
        may_meet && !is_own && (a.is_write || b.is_write) && !(a.is_atomic && b.is_atomic)
    }

    /// A constant parameter may be the alias of a global one.
    fn is_shared(&self, allocation: Allocation) -> bool {
        matches!(allocation, Allocation::Parameter(_))
            || matches!(
                self.unit.space(self.module, allocation),
                Some(Space::Global | Space::Local)
            )
    }

    fn first_alias(&self, allocation: Allocation) -> Allocation {
        match allocation {
            Allocation::Parameter(index) => {
                Allocation::Parameter(self.options.aliases[index as usize])
            }
            Allocation::Shared(index) if let Some(shared) = &self.options.shared => {
                shared.aliases[index as usize]
            }
            other => other,
        }
    }
}
