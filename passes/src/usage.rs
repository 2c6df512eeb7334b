//! Which allocations a kernel may read and write, and which of them steer it.
//!
//! An allocation steers a kernel if its contents may decide a branch or an address. The bytes that
//! a launch reaches depend on its arguments, its range and those allocations, and on nothing else.

use std::collections::BTreeSet;

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{Atomic, FuncId, Function, Module, Op, Space, Terminator, Value};
use rustc_hash::FxHashSet;

use crate::edit::{self, Edit};
use crate::{Event, Unit, known_numbers};

/// `None` stands for an allocation that is not known, and so may be any.
#[derive(Debug, Default)]
pub struct Allocations(BTreeSet<Option<Allocation>>);

impl Allocations {
    pub fn may_hold(&self, allocation: Allocation) -> bool {
        self.meets(Some(allocation))
    }

    /// Whether the kernel reaches one of them through a pointer whose allocation is not known.
    pub fn has_unknown(&self) -> bool {
        self.0.contains(&None)
    }

    fn meets(&self, target: Option<Allocation>) -> bool {
        match target {
            None => !self.0.is_empty(),
            known => self.0.contains(&None) || self.0.contains(&known),
        }
    }
}

#[derive(Debug, Default)]
pub struct Usage {
    pub read: Allocations,
    pub written: Allocations,
    pub steering: Allocations,
}

impl Usage {
    /// `unit` comes from [`for_usage`](crate::for_usage).
    pub fn of(unit: &Unit) -> Usage {
        Slice::of(unit).usage
    }

    /// What is safe to say of a kernel that could not be analysed.
    pub fn unknown() -> Usage {
        let any = || Allocations([None].into());
        Usage {
            read: any(),
            written: any(),
            steering: any(),
        }
    }
}

/// For a dry run, leaves dead all that does not decide which bytes of global memory are reached.
pub fn keep_steering(module: &Module, unit: &mut Unit) {
    let Slice { usage, values, .. } = Slice::of(unit);
    let is_own =
        |it: &Allocation| matches!(unit.space(module, *it), Some(Space::Private | Space::Local));
    let own: BTreeSet<_> = unit.allocations().into_iter().filter(is_own).collect();
    for (&id, function) in &mut unit.functions {
        let numbers = known_numbers(function);
        edit::with_builder(function, |b| {
            for block in b.function.blocks.keys() {
                for mut inst in b.reopen(block) {
                    let is_idle = match inst.op {
                        Op::Machine(Machine::Read(_)) => {
                            !inst.results.iter().any(|&it| values.contains(&(id, it)))
                        }
                        Op::Machine(Machine::Write(_)) => {
                            !usage.steering.meets(numbers[inst.args[1]])
                        }
                        _ => false,
                    };
                    if is_idle {
                        // Without its guard an access goes; without its pieces it is only noted.
                        let is_own = numbers[inst.args[1]].is_some_and(|it| own.contains(&it));
                        let zeroed = if is_own { 0..1 } else { 3..inst.args.len() };
                        for arg in &mut inst.args[zeroed] {
                            *arg = b.constant(b.ty(*arg), 0);
                        }
                    }
                    b.keep(inst);
                }
            }
        });
    }
}

/// The values from which branches and addresses are computed.
struct Slice<'a> {
    unit: &'a Unit,
    usage: Usage,
    values: FxHashSet<(FuncId, Value)>,
    /// Results of functions, by position.
    results: FxHashSet<(FuncId, usize)>,
}

impl Slice<'_> {
    fn of(unit: &Unit) -> Slice<'_> {
        let mut slice = Slice {
            unit,
            usage: Usage::default(),
            values: FxHashSet::default(),
            results: FxHashSet::default(),
        };
        loop {
            let before = slice.size();
            for (&id, function) in &unit.functions {
                slice.extend(id, function);
            }
            if slice.size() == before {
                return slice;
            }
        }
    }

    fn size(&self) -> usize {
        self.values.len() + self.results.len() + self.usage.steering.0.len()
    }

    fn extend(&mut self, id: FuncId, function: &Function) {
        let (numbers, definitions) = (known_numbers(function), edit::definitions(function));
        let packed = |value| edit::packed_number(&definitions, value).and_then(|it| numbers[it]);
        for block in function.blocks.values().rev() {
            for edge in block.end.edges() {
                self.bind((id, &edge.args), (id, &function.blocks[edge.block].params));
            }
            for (position, &value) in block.end.operands().iter().enumerate() {
                let is_result = matches!(block.end, Terminator::Return(_));
                if !is_result || self.results.contains(&(id, position)) {
                    self.add(id, &[value]);
                }
            }
            for inst in block.insts.iter().rev() {
                let args = &inst.args[..];
                let is_needed = inst.results.iter().any(|&it| self.has(id, it));
                // What it reads and writes, and how many of its operands say where.
                let (source, target, placing) = match inst.op {
                    Op::Machine(Machine::Read(_) | Machine::Update(Atomic::Load, _)) => {
                        (Some(numbers[args[1]]), None, 3)
                    }
                    Op::Machine(Machine::Write(_) | Machine::Update(Atomic::Store, _)) => {
                        (None, Some(numbers[args[1]]), 3)
                    }
                    Op::Machine(Machine::Update(..)) => {
                        (Some(numbers[args[1]]), Some(numbers[args[1]]), 3)
                    }
                    Op::Machine(Machine::Hook(event)) => match self.unit.tables.events[event] {
                        Event::Copy { .. } | Event::AsyncCopy { .. } => {
                            (Some(packed(args[2])), Some(packed(args[1])), args.len())
                        }
                        Event::Zero { .. } => (None, Some(packed(args[1])), args.len()),
                        Event::ReadImage(_) | Event::SampleImage(_) => {
                            (Some(packed(args[1])), None, args.len())
                        }
                        Event::WriteImage(_) => (None, Some(packed(args[1])), 5),
                        _ => (None, None, 0),
                    },
                    Op::Machine(Machine::Invoke(callee, _)) => {
                        for (position, &result) in inst.results.iter().enumerate() {
                            if self.has(id, result) {
                                self.results.insert((callee, position));
                            }
                        }
                        self.bind((id, args), (callee, self.unit.functions[&callee].params()));
                        continue;
                    }
                    _ => (None, None, 0),
                };
                self.usage.read.0.extend(source);
                self.usage.written.0.extend(target);
                if is_needed || target.is_some_and(|it| self.usage.steering.meets(it)) {
                    self.usage.steering.0.extend(source);
                    self.add(id, args);
                } else {
                    self.add(id, &args[..placing]);
                }
            }
        }
    }

    fn has(&self, id: FuncId, value: Value) -> bool {
        self.values.contains(&(id, value))
    }

    fn add(&mut self, id: FuncId, values: &[Value]) {
        self.values.extend(values.iter().map(|&value| (id, value)));
    }

    fn bind(&mut self, (from, args): (FuncId, &[Value]), (to, params): (FuncId, &[Value])) {
        for (&arg, &param) in args.iter().zip(params) {
            if self.has(to, param) {
                self.add(from, &[arg]);
            }
        }
    }
}
