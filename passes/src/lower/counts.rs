//! Adds the counters, and the hooks that show a warp's accesses and branches.

use std::collections::BTreeMap;

use clstep_ir::address::Allocation;
use clstep_ir::machine::{Machine, Property};
use clstep_ir::{
    Binary, Block, BlockData, Compare, FuncId, Inst, Module, Op, Space, Terminator, Ty, Type, Value,
};

use super::{Lowering, Pointer};
use crate::counting::{is_choice, points};
use crate::edit::Edit;
use crate::{Counted, Event, Flavour, Options, Point, PointKind};

/// Where a function's points are counted.
#[derive(Default)]
pub(super) struct Points {
    statements: BTreeMap<(Block, usize), Point>,
    /// By the block that they leave, and their place among its edges.
    edges: BTreeMap<(Block, u32), Point>,
}

impl Points {
    pub fn new(module: &Module, id: FuncId, options: &Options) -> Points {
        let mut all = Points::default();
        if !options.counting.coverage {
            return all;
        }
        for (block, index, point) in points(module, id) {
            match (index, point.kind) {
                (Some(index), _) => all.statements.insert((block, index), point),
                (None, PointKind::Edge(edge)) => all.edges.insert((block, edge), point),
                (None, _) => unreachable!("a statement has an index"),
            };
        }
        all
    }
}

impl Lowering<'_> {
    pub(super) fn count(&mut self, inst: &Inst) {
        let is_operation = match inst.op {
            Op::Unary(_)
            | Op::Binary(_)
            | Op::Compare(_)
            | Op::Fma
            | Op::Native(_)
            | Op::Atomic(_) => true,
            Op::Call(callee) => self.module.functions[callee].is_builtin,
            _ => false,
        };
        if self.options.counting.operations && is_operation && !self.source.is_builtin {
            self.count_where(Counted::Operation, None);
        }
        let place = (self.place.block, self.place.inst as usize);
        if let Some(&point) = self.points.statements.get(&place) {
            self.count_where(Counted::Points(vec![(point, 1)]), None);
        }
    }

    /// An access that may not be private.
    pub(super) fn count_access(
        &mut self,
        guard: Value,
        pointer: Pointer,
        size: u64,
        is_write: bool,
    ) {
        if self.options.counting.operations {
            let space =
                (self.b).machine(Machine::Describe(Property::Space), &pointer[..1], Ty::I64);
            let [local, global, constant] = [Space::Local, Space::Global, Space::Constant]
                .map(|it| self.b.compare_with(Compare::Eq, space, it as u64));
            let constant = self.unless_by_value(constant, pointer[0]);
            let global = self.b.binary(Binary::Or, global, constant);
            for (is_local, is_there) in [(true, local), (false, global)] {
                let condition = self.b.binary(Binary::And, guard, is_there);
                self.count_where(
                    Counted::Access {
                        size,
                        is_write,
                        is_local,
                    },
                    Some(condition),
                );
            }
        }
        if self.options.counting.costs {
            let token = self.b.int(Ty::I64, 0);
            let operands = [token, pointer[0], pointer[1]];
            self.hook(Event::WarpAccess { size, is_write }, guard, &operands, &[]);
        }
    }

    /// A struct that is passed by value lies in constant memory, but is no traffic of the kernel's.
    fn unless_by_value(&mut self, mut condition: Value, number: Value) -> Value {
        let module = self.module;
        for (index, param) in (0..).zip(&module.kernels[self.launched].params) {
            if let Type::Record(_) | Type::Array { .. } = module.types.resolve(param.ty) {
                let own = Machine::Number(Allocation::Parameter(index));
                let own = self.b.machine(own, &[], Ty::I64);
                let is_other = self.b.compare(Compare::Ne, number, own);
                condition = self.b.binary(Binary::And, condition, is_other);
            }
        }
        condition
    }

    /// Where an edge leads in the end: cases that share their code are one side.
    fn destination(&self, block: Block) -> Block {
        let next = |&block: &Block| match &self.source.blocks[block] {
            BlockData {
                insts,
                end: Terminator::Jump(to),
                ..
            } if insts.is_empty() => Some(to.block),
            _ => None,
        };
        let way = std::iter::successors(Some(block), next);
        way.take(self.source.blocks.len()).last().unwrap_or(block)
    }

    /// An edge that is the only way into a block is counted there, which needs no condition.
    pub(super) fn count_arrival(&mut self, block: Block) {
        let &[from] = &self.loops.graph.predecessors[block][..] else {
            return;
        };
        let edge = self.source.blocks[from]
            .end
            .edges()
            .position(|it| it.block == block);
        if let Some(edge) = edge {
            self.count_edge(from, edge as u32, None);
        }
    }

    /// In lanes, one way out of a two-way branch needs no counter: it has all that come to the branch,
    /// less those that take the other.
    fn derived_edge(&self, block: Block) -> Option<Point> {
        let Terminator::Branch { then, .. } = &self.source.blocks[block].end else {
            return None;
        };
        let edge = u32::from(self.loops.graph.predecessors[then.block].len() == 1);
        let point = self.points.edges.get(&(block, edge)).copied();
        point.filter(|_| self.options.flavour == Flavour::Wide)
    }

    fn count_edge(&mut self, block: Block, edge: u32, condition: Option<Value>) {
        let derived = self.derived_edge(block);
        if let Some(&point) = self.points.edges.get(&(block, edge))
            && Some(point) != derived
        {
            let points = [(point, 1)].into_iter().chain(derived.map(|it| (it, -1)));
            self.count_where(Counted::Points(points.collect()), condition);
        }
    }

    pub(super) fn count_departure(&mut self, block: Block) {
        let (end, counting) = (&self.source.blocks[block].end, self.options.counting);
        if !(counting.coverage || counting.costs)
            || !is_choice(self.module, self.place.function, block)
        {
            return;
        }
        if let Some(point) = self.derived_edge(block) {
            self.count_where(Counted::Points(vec![(point, 1)]), None);
        }
        let mut conditions: Vec<Value> = match end {
            Terminator::Branch { condition, .. } => vec![self.lowered[*condition][0]],
            Terminator::Switch { value, cases, .. } => {
                let value = self.lowered[*value][0];
                let is_case = |&(case, _): &_| self.b.compare_with(Compare::Eq, value, case);
                cases.iter().map(is_case).collect()
            }
            _ => unreachable!("only those are choices"),
        };
        let never = self.b.constant(Ty::Bool, 0);
        let any = (conditions.iter()).fold(never, |any, &it| self.b.binary(Binary::Or, any, it));
        conditions.push(self.b.not(any));
        let mut side = self.b.int(Ty::I32, 0);
        for (index, (edge, condition)) in (0..).zip(end.edges().zip(conditions)) {
            if self.loops.graph.predecessors[edge.block].len() != 1 {
                self.count_edge(block, index, Some(condition));
            }
            let target = self
                .b
                .int(Ty::I32, self.destination(edge.block).as_u32().into());
            side = self.b.select(condition, target, side);
        }
        if counting.costs {
            let token = self.b.int(Ty::I64, 0);
            self.hook_always(Event::WarpBranch, &[token, side], &[]);
        }
    }

    /// A counter never calls the runtime, and so gives a debugger no reason to pause.
    fn count_where(&mut self, counted: Counted, condition: Option<Value>) {
        let condition = condition.unwrap_or_else(|| self.b.constant(Ty::Bool, 1));
        let event = self.event(Event::Count(counted));
        self.b.hook(event, condition, &[], &[]);
    }
}
