//! Which operations the value of one read of the source can reach.
//!
//! It works on code whose private variables are SSA values, so it tells one assignment of a
//! variable from the next, and one member from another. What stays in private or local memory is
//! followed by allocation. A value that goes to global memory, or only decides a branch, is not
//! followed further.

use clstep_ir::address::Allocation;
use clstep_ir::machine::{EventId, Machine};
use clstep_ir::{FuncId, Function, Inst, Module, Op, Space, Span, Team, Terminator, Value};
use rustc_hash::FxHashSet;

use crate::dependence::{Dependents, dependents};
use crate::{Event, Unit, edit, known_numbers};

/// The places of the operations that take the value, or something computed from it.
#[derive(Debug, Default)]
pub struct ValueFlow {
    /// As any operand, or as the result of the read itself.
    pub operands: FxHashSet<Span>,
    pub divisors: FxHashSet<Span>,
    /// Those that are sure to take it.
    pub dependents: Dependents,
    /// The fewest barriers of the group between the read and an operation that cannot be put off
    /// and needs the value, such as a store or a branch. Zero if there is no such operation.
    pub barriers_before_use: u32,
}

impl ValueFlow {
    /// `unit` comes from [`for_analysis`](crate::for_analysis).
    pub fn of(module: &Module, unit: &Unit, read: Span) -> ValueFlow {
        let mut taint = Taint {
            module,
            unit,
            read,
            reach: ValueFlow::default(),
            values: FxHashSet::default(),
            allocations: FxHashSet::default(),
            results: FxHashSet::default(),
        };
        taint.reach.operands.insert(read);
        taint.reach.dependents = dependents(unit, read);
        loop {
            let before = taint.size();
            for (&id, function) in &unit.functions {
                taint.spread(id, function);
            }
            if taint.size() == before {
                let counts = unit
                    .functions
                    .iter()
                    .filter_map(|(&id, it)| taint.barriers_before_use(id, it));
                taint.reach.barriers_before_use = counts.min().unwrap_or(0);
                return taint.reach;
            }
        }
    }
}

struct Taint<'a> {
    module: &'a Module,
    unit: &'a Unit,
    read: Span,
    reach: ValueFlow,
    values: FxHashSet<(FuncId, Value)>,
    /// `None` stands for those that are reached through a pointer whose target is not known.
    allocations: FxHashSet<Option<Allocation>>,
    /// Results of functions, by position.
    results: FxHashSet<(FuncId, usize)>,
}

impl Taint<'_> {
    fn size(&self) -> usize {
        self.values.len() + self.allocations.len() + self.results.len()
    }

    fn spread(&mut self, id: FuncId, function: &Function) {
        let (numbers, definitions) = (known_numbers(function), edit::definitions(function));
        let target = |packed| edit::packed_number(&definitions, packed).and_then(|it| numbers[it]);
        for block in function.blocks.values() {
            for inst in &block.insts {
                let is_source = inst.span == self.read;
                let is_fed = self.has_any(id, &inst.args);
                if is_fed {
                    self.note_use(inst);
                }
                let is_tainted = match inst.op {
                    Op::Machine(Machine::Read(_) | Machine::Update(..)) => {
                        is_source || is_fed || self.allocations.contains(&numbers[inst.args[1]])
                    }
                    Op::Machine(Machine::Write(_)) => {
                        if self.has_any(id, &inst.args[3..]) {
                            self.store(numbers[inst.args[1]]);
                        }
                        false
                    }
                    Op::Machine(Machine::Invoke(callee, _)) => {
                        self.call(id, inst, callee);
                        false
                    }
                    Op::Machine(Machine::Hook(event)) => match self.unit.tables.events[event] {
                        Event::Copy { .. } | Event::AsyncCopy { .. } => {
                            if is_source || self.allocations.contains(&target(inst.args[2])) {
                                self.reach.operands.insert(inst.span);
                                self.store(target(inst.args[1]));
                            }
                            false
                        }
                        Event::ReadImage(_) | Event::SampleImage(_) => is_source || is_fed,
                        _ => is_fed,
                    },
                    _ => is_fed,
                };
                if is_tainted {
                    self.values.extend(inst.results.iter().map(|&it| (id, it)));
                }
            }
            for edge in block.end.edges() {
                self.bind((id, &edge.args), (id, &function.blocks[edge.block].params));
            }
            for (position, value) in block.end.operands().iter().enumerate() {
                if self.values.contains(&(id, *value)) {
                    self.reach.operands.insert(block.end_span);
                    if matches!(block.end, Terminator::Return(_)) {
                        self.results.insert((id, position));
                    }
                }
            }
        }
    }

    /// Searches breadth first, one barrier interval at a time.
    fn barriers_before_use(&self, id: FuncId, function: &Function) -> Option<u32> {
        let mut open = Vec::new();
        for (block, data) in &function.blocks {
            for (index, inst) in data
                .insts
                .iter()
                .enumerate()
                .filter(|(_, it)| it.span == self.read)
            {
                match inst.op {
                    Op::Machine(Machine::Read(_)) => open.push((block, index + 1)),
                    Op::Machine(Machine::Hook(event)) if self.is_copy(event) => return Some(0),
                    _ => {}
                }
            }
        }
        let (numbers, mut seen) = (known_numbers(function), FxHashSet::default());
        let is_private = |number| {
            numbers[number]
                .is_some_and(|it| self.unit.space(self.module, it) == Some(Space::Private))
        };
        for barriers in 0.. {
            let mut beyond = Vec::new();
            'ways: while let Some((block, start)) = open.pop() {
                if !seen.insert((block, start)) {
                    continue;
                }
                let data = &function.blocks[block];
                for (index, inst) in data.insts.iter().enumerate().skip(start) {
                    let is_use = match inst.op {
                        Op::Machine(Machine::Wait(event))
                            if matches!(
                                self.unit.tables.events[event],
                                Event::Barrier(Team::WorkGroup)
                            ) =>
                        {
                            beyond.push((block, index + 1));
                            continue 'ways;
                        }
                        Op::Machine(Machine::Write(_)) => !is_private(inst.args[1]),
                        Op::Machine(Machine::Hook(event)) => self.is_output(event),
                        Op::Machine(op) => matches!(
                            op,
                            Machine::Update(..) | Machine::Wait(_) | Machine::Invoke(..)
                        ),
                        _ => false,
                    };
                    if is_use && self.has_any(id, &inst.args) {
                        return Some(barriers);
                    }
                }
                if self.has_any(id, data.end.operands()) {
                    return Some(barriers);
                }
                open.extend(data.end.edges().map(|edge| (edge.block, 0)));
            }
            open = Some(beyond).filter(|beyond| !beyond.is_empty())?;
        }
        None
    }

    fn is_copy(&self, event: EventId) -> bool {
        matches!(
            self.unit.tables.events[event],
            Event::Copy { .. } | Event::AsyncCopy { .. }
        )
    }

    /// Whether it is the kernel's own doing, and not a check's.
    fn is_output(&self, event: EventId) -> bool {
        self.is_copy(event)
            || matches!(
                self.unit.tables.events[event],
                Event::Print(_) | Event::WriteImage(_)
            )
    }

    fn note_use(&mut self, inst: &Inst) {
        self.reach.operands.insert(inst.span);
        if let Op::Machine(Machine::Hook(event)) = inst.op
            && let Event::DivisionByZero = self.unit.tables.events[event]
        {
            self.reach.divisors.insert(inst.span);
        }
    }

    fn store(&mut self, target: Option<Allocation>) {
        let space = target.and_then(|target| self.unit.space(self.module, target));
        if space != Some(Space::Global) {
            self.allocations.insert(target);
        }
    }

    fn call(&mut self, id: FuncId, inst: &Inst, callee: FuncId) {
        self.bind(
            (id, &inst.args),
            (callee, self.unit.functions[&callee].params()),
        );
        for (position, &result) in inst.results.iter().enumerate() {
            if self.results.contains(&(callee, position)) {
                self.values.insert((id, result));
            }
        }
    }

    fn bind(&mut self, (from, args): (FuncId, &[Value]), (to, params): (FuncId, &[Value])) {
        for (&arg, &param) in args.iter().zip(params) {
            if self.values.contains(&(from, arg)) {
                self.values.insert((to, param));
            }
        }
    }

    fn has_any(&self, id: FuncId, values: &[Value]) -> bool {
        values
            .iter()
            .any(|&value| self.values.contains(&(id, value)))
    }
}
