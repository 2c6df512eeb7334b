//! How the lanes' copies of each private variable lie in a frame.

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{Function, Module, Op, Space, Ty, Value, VarId};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::simplify::Fact;
use crate::targets::Targets;
use crate::{Event, Tables, known_numbers};

/// An access is repeated for each private variable that it may reach, up to this many.
const MAX_CHOICES: usize = 4;

pub type Choices = FxHashMap<Value, smallvec::SmallVec<[Allocation; 2]>>;

pub struct Privates {
    /// For each number that is known to be a private variable's, that variable.
    variables: SecondaryMap<Value, Option<VarId>>,
    /// Those that are reached other than by an access that names them, or one of a few.
    escaped: FxHashSet<VarId>,
    /// See [`Wide::choices`](super::Wide::choices).
    pub choices: Choices,
    /// The numbers that are, or may be, a private variable's.
    pub may_be_private: SecondaryMap<Value, bool>,
    /// Whether the address of one is taken.
    pub are_addressed: bool,
}

impl Privates {
    pub fn new(module: &Module, tables: &Tables, function: &Function) -> Privates {
        let private = |allocation| match allocation {
            Allocation::Variable(id) if module.variables[id].space == Space::Private => Some(id),
            _ => None,
        };
        let mut variables = SecondaryMap::new();
        for (value, known) in known_numbers(function).iter() {
            variables[value] = known.and_then(private);
        }
        let targets = Targets::new(function);
        let few = |value: Value| {
            let all = (function.values[value] == Ty::I64).then(|| targets.of(value))??;
            let is_own = |&each: &Allocation| private(each).is_some();
            let fits = all.len() <= MAX_CHOICES
                && all.iter().all(|it| *it == Allocation::Null || is_own(it));
            (fits && all.iter().any(is_own)).then_some(all)
        };
        let (mut escaping, mut numbers, mut packed) = (Vec::new(), Vec::new(), Vec::new());
        let mut described = Vec::new();
        for block in function.blocks.values() {
            escaping.extend(block.end.operands());
            for edge in block.end.edges() {
                let passed = function.blocks[edge.block].params.iter().zip(&edge.args);
                escaping.extend(
                    passed
                        .filter(|(param, _)| few(**param).is_none())
                        .map(|(_, arg)| arg),
                );
            }
            for inst in &block.insts {
                match inst.op {
                    Op::Zero(_) => {}
                    Op::Machine(Machine::Describe(_)) => described.push(inst.args[0]),
                    Op::Select if few(inst.results[0]).is_some() => {}
                    Op::Machine(Machine::Read(_) | Machine::Write(_)) => {
                        numbers.push(inst.args[1]);
                        escaping.extend(&inst.args[2..]);
                    }
                    Op::Machine(Machine::Hook(event))
                        if matches!(tables.events[event], Event::Misaligned { .. }) => {}
                    Op::Machine(Machine::Update(..)) => {
                        numbers.push(inst.args[1]);
                        escaping.extend(&inst.args);
                    }
                    Op::Machine(Machine::Pack) => {
                        packed.push(inst.args[0]);
                        escaping.extend(&inst.args);
                    }
                    _ => escaping.extend(&inst.args),
                }
            }
        }
        let escaped = escaping.iter().filter_map(|&it| few(it)).flatten();
        let escaped: FxHashSet<_> = escaped.filter_map(private).collect();
        let unknown = numbers
            .iter()
            .chain(&described)
            .filter(|&&it| variables[it].is_none());
        let choices = unknown.filter_map(|&it| Some((it, few(it)?))).collect();
        let mut may_be_private = SecondaryMap::new();
        for &number in numbers.iter().chain(&packed) {
            may_be_private[number] = match targets.of(number) {
                Some(all) => all.into_iter().any(|each| private(each).is_some()),
                None => !escaped.is_empty(),
            };
        }
        Privates {
            are_addressed: packed.iter().any(|&number| may_be_private[number]),
            variables,
            escaped,
            choices,
            may_be_private,
        }
    }

    /// See [`Wide::granules`](super::Wide).
    pub fn granules(
        &self,
        module: &Module,
        tables: &Tables,
        function: &Function,
        facts: &SecondaryMap<Value, Option<Fact>>,
    ) -> FxHashMap<VarId, u32> {
        let whole = |variable: VarId| {
            let size = module.types.size(module.variables[variable].ty);
            size.next_multiple_of(8).max(8) as u32
        };
        let escaped = self.escaped.iter();
        let mut granules: FxHashMap<_, _> = escaped.map(|&id| (id, whole(id))).collect();
        for inst in function.insts() {
            let Op::Machine(Machine::Read(access) | Machine::Write(access)) = inst.op else {
                continue;
            };
            let chosen = self.choices.get(&inst.args[1]).into_iter().flatten();
            let chosen = chosen.filter_map(|&each| match each {
                Allocation::Variable(id) => Some(id),
                _ => None,
            });
            for variable in chosen.chain(self.variables[inst.args[1]]) {
                let low_zeros = facts[inst.args[2]].map_or(0, |fact| fact.low_zeros);
                for piece in &tables.accesses[access].pieces {
                    let size = piece.ty.size();
                    let is_aligned = low_zeros >= size.ilog2() && piece.offset.is_multiple_of(size);
                    let granule = granules.entry(variable).or_insert(size);
                    if *granule != size || !is_aligned {
                        *granule = whole(variable);
                    }
                }
            }
        }
        granules
    }
}
