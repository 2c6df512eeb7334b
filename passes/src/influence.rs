//! Where the value of one read of the source can go, to tell a fault from its consequences.
//!
//! It follows values through arithmetic, private variables and calls, whatever their order. It
//! errs towards influence. A branch that it decides counts as deciding the function's result.

use std::collections::BTreeSet;

use clstep_ir::{
    Atomic, Block, FuncId, Inst, Module, Op, Space, Span, Terminator, Type, Value, VarId,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{callees_first, edit};

#[derive(Clone, Debug, Default)]
pub struct Influence {
    /// For each choice of barriers that it can decide, the barriers or the calls that lead to
    /// them. `None` stands for a return.
    pub barrier_choices: Vec<BTreeSet<Option<Span>>>,
    /// Whether it can be an operand of a compare-and-swap, or decide anything on the way to one.
    pub seeds_swap: bool,
}

impl Influence {
    /// `root` is the kernel's function.
    pub fn of(module: &Module, root: FuncId, read: Span) -> Influence {
        let functions = callees_first(module, root);
        let mut flow = Flow::new(module, read);
        loop {
            let before = flow.size();
            functions.iter().for_each(|&id| flow.spread(id));
            if flow.size() == before {
                break;
            }
        }
        let barriers = Landmarks::new(module, &functions, |op| matches!(op, Op::Barrier(_)));
        let swaps = Landmarks::new(module, &functions, is_swap);
        let decisions = || flow.decisions.iter().copied();
        let leads_to_swap =
            |(id, block)| swaps.ways(id, block).flatten().any(|next| next.is_some());
        let choice = |(id, block)| {
            let ways: BTreeSet<_> = barriers.ways(id, block).collect();
            (ways.len() > 1).then(|| ways.into_iter().flatten().collect())
        };
        Influence {
            barrier_choices: decisions().filter_map(choice).collect(),
            seeds_swap: flow.reaches_swap || decisions().any(leads_to_swap),
        }
    }
}

fn is_swap(op: &Op) -> bool {
    matches!(op, Op::Atomic(Atomic::CompareExchange))
}

/// All that the read is known to reach so far.
struct Flow<'a> {
    module: &'a Module,
    read: Span,
    /// The address of a variable that it reaches counts too, and so does all that is loaded from one.
    values: FxHashSet<(FuncId, Value)>,
    variables: FxHashSet<VarId>,
    /// The functions that return it.
    results: FxHashSet<FuncId>,
    /// The blocks whose branch it decides.
    decisions: FxHashSet<(FuncId, Block)>,
    reaches_swap: bool,
}

impl<'a> Flow<'a> {
    fn new(module: &'a Module, read: Span) -> Flow<'a> {
        Flow {
            module,
            read,
            values: FxHashSet::default(),
            variables: FxHashSet::default(),
            results: FxHashSet::default(),
            decisions: FxHashSet::default(),
            reaches_swap: false,
        }
    }

    fn size(&self) -> usize {
        self.values.len() + self.variables.len() + self.results.len()
    }

    fn spread(&mut self, id: FuncId) {
        let function = &self.module.functions[id];
        let definitions = edit::definitions(function);
        for (block, data) in &function.blocks {
            for inst in &data.insts {
                self.pass(id, inst, |value| definitions[value]);
            }
            for edge in data.end.edges() {
                self.bind((id, &edge.args), (id, &function.blocks[edge.block].params));
            }
            if self.has_any(id, data.end.operands()) {
                self.results.insert(id);
                if !matches!(data.end, Terminator::Return(_)) {
                    self.decisions.insert((id, block));
                }
            }
        }
    }

    fn pass(&mut self, id: FuncId, inst: &Inst, definition: impl Fn(Value) -> Option<&'a Inst>) {
        let is_source = inst.span == self.read && !inst.op.is_pure();
        let is_fed = self.has_any(id, &inst.args);
        let is_reached = match inst.op {
            Op::Address(variable) => self.variables.contains(&variable),
            Op::Call(callee) if !self.module.functions[callee].is_builtin => {
                let entry = self.module.functions[callee].blocks.values().next();
                self.bind(
                    (id, &inst.args),
                    (callee, entry.map_or(&[], |it| &it.params)),
                );
                self.results.contains(&callee)
            }
            Op::Store(_) | Op::Copy { .. } => {
                if self.has_any(id, &inst.args[1..])
                    || matches!(inst.op, Op::Copy { .. }) && is_source
                {
                    self.store(inst.args[0], definition);
                }
                false
            }
            _ => is_fed || is_source,
        };
        self.reaches_swap |= is_fed && is_swap(&inst.op);
        if is_reached {
            self.values
                .extend(inst.results.iter().map(|&result| (id, result)));
        }
    }

    fn store(&mut self, pointer: Value, definition: impl Fn(Value) -> Option<&'a Inst>) {
        let root = |mut pointer| loop {
            match definition(pointer)? {
                Inst {
                    op: Op::Field(_) | Op::Index { .. } | Op::Confine { .. },
                    args,
                    ..
                } => pointer = args[0],
                inst => return Some(inst),
            }
        };
        let variable = |inst: &Inst| match inst.op {
            Op::Address(variable) => Some(variable),
            _ => None,
        };
        let is_global = |target: &Inst| {
            let holder = matches!(target.op, Op::Load(_)).then(|| variable(root(target.args[0])?));
            holder.flatten().is_some_and(|holder| {
                let ty = self.module.types.resolve(self.module.variables[holder].ty);
                matches!(
                    ty,
                    Type::Pointer {
                        space: Space::Global,
                        ..
                    }
                )
            })
        };
        match root(pointer) {
            Some(target) if let Some(variable) = variable(target) => {
                self.variables.insert(variable);
            }
            Some(target) if is_global(target) => {}
            // It is lost from sight, perhaps in a caller's variable, as in `swap(p, &expected, new)`.
            _ => self.reaches_swap = true,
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

/// The first operation of some kind in each block, or the first call that leads to one.
struct Landmarks<'a> {
    module: &'a Module,
    spans: FxHashMap<FuncId, FxHashMap<Block, Span>>,
}

impl<'a> Landmarks<'a> {
    /// `functions` has callees first.
    fn new(module: &'a Module, functions: &[FuncId], is_one: fn(&Op) -> bool) -> Landmarks<'a> {
        let mut spans = FxHashMap::<FuncId, FxHashMap<Block, Span>>::default();
        for &id in functions {
            let leads_to_one = |inst: &&Inst| match inst.op {
                Op::Call(callee) => !spans[&callee].is_empty(),
                ref op => is_one(op),
            };
            let blocks = module.functions[id].blocks.iter();
            let marked = blocks.filter_map(|(block, data)| {
                Some((block, data.insts.iter().find(leads_to_one)?.span))
            });
            spans.insert(id, marked.collect());
        }
        Landmarks { module, spans }
    }

    /// For each way out of a block, the landmarks that can come first; `None` stands for a return.
    fn ways(&self, id: FuncId, block: Block) -> impl Iterator<Item = BTreeSet<Option<Span>>> {
        let blocks = &self.module.functions[id].blocks;
        blocks[block].end.edges().map(move |edge| {
            let (mut open, mut seen, mut first) =
                (vec![edge.block], FxHashSet::default(), BTreeSet::new());
            while let Some(block) = open.pop() {
                let (end, landmark) = (&blocks[block].end, self.spans[&id].get(&block));
                if landmark.is_some() || matches!(end, Terminator::Return(_)) {
                    first.insert(landmark.copied());
                } else if seen.insert(block) {
                    open.extend(end.edges().map(|edge| edge.block));
                }
            }
            first
        })
    }
}
