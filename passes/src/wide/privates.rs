//! How the lanes' copies of each private variable lie in a frame.

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{Function, Module, Op, Space, Value, VarId};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::simplify::Fact;
use crate::targets::Targets;
use crate::{Event, Tables, known_numbers};

pub struct Privates {
    /// For each number that is known to be a private variable's, that variable.
    variables: SecondaryMap<Value, Option<VarId>>,
    /// Those that are reached other than by an access that names them.
    escaped: FxHashSet<VarId>,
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
        let (mut escaping, mut numbers, mut packed) = (Vec::new(), Vec::new(), Vec::new());
        for block in function.blocks.values() {
            escaping.extend(block.end.uses());
            for inst in &block.insts {
                match inst.op {
                    Op::Zero(_) | Op::Machine(Machine::Describe(_)) => {}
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
        let escaped: FxHashSet<_> = escaping.iter().filter_map(|&it| variables[it]).collect();
        let (targets, mut may_be_private) = (Targets::new(function), SecondaryMap::new());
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
            if let Op::Machine(Machine::Read(access) | Machine::Write(access)) = inst.op
                && let Some(variable) = self.variables[inst.args[1]]
            {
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
