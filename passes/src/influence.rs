//! Where the value of one read of the source can go, to tell a fault from its consequences.
//!
//! It follows values through arithmetic, private variables and calls, whatever their order. It
//! errs towards influence, and does not follow what a branch decides.

use std::collections::BTreeSet;

use clstep_ir::{
    Atomic, Block, FuncId, Inst, Module, Op, Space, Span, Terminator, Type, Value, VarId,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{callees_first, edit};

#[derive(Clone, Copy, Debug, Default)]
pub struct Influence {
    /// Whether it can decide at which barrier a work-item waits next.
    pub decides_barrier: bool,
    /// Whether it can be an operand of a compare-and-swap, or decide whether one is made.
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
        let mut influence = Influence {
            decides_barrier: false,
            seeds_swap: flow.reaches_swap,
        };
        for &(id, block) in &flow.decisions {
            let [barriers, swaps] = [&barriers, &swaps].map(|it| it.depend_on(id, block));
            influence.decides_barrier |= barriers;
            influence.seeds_swap |= swaps;
        }
        influence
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
                match data.end {
                    Terminator::Return(_) => self.results.insert(id),
                    _ => self.decisions.insert((id, block)),
                };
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
                    op: Op::Field(_) | Op::Index { .. },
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
        let Some(target) = root(pointer) else { return };
        if let Some(variable) = variable(target) {
            let is_private = self.module.variables[variable].space == Space::Private;
            self.variables.extend(is_private.then_some(variable));
        } else if let Op::Load(_) = target.op
            && let Some(holder) = root(target.args[0]).and_then(variable)
            && let Type::Pointer {
                space: Space::Private | Space::Generic,
                ..
            } = self.module.types.resolve(self.module.variables[holder].ty)
        {
            // It goes to a caller's variable, as in `swap(p, &expected, new)`, and is lost from sight.
            self.reaches_swap = true;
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

/// The blocks that hold an operation of some kind, or a call that leads to one.
struct Landmarks<'a> {
    module: &'a Module,
    blocks: FxHashMap<FuncId, FxHashSet<Block>>,
}

impl<'a> Landmarks<'a> {
    /// `functions` has callees first.
    fn new(module: &'a Module, functions: &[FuncId], is_one: fn(&Op) -> bool) -> Landmarks<'a> {
        let mut blocks = FxHashMap::<FuncId, FxHashSet<Block>>::default();
        for &id in functions {
            let leads_to_one = |inst: &Inst| match inst.op {
                Op::Call(callee) => !blocks[&callee].is_empty(),
                ref op => is_one(op),
            };
            let all = module.functions[id].blocks.iter();
            let marked = all.filter(|(_, data)| data.insts.iter().any(leads_to_one));
            blocks.insert(id, marked.map(|(block, _)| block).collect());
        }
        Landmarks { module, blocks }
    }

    /// Whether the ways out of a block lead to different landmarks.
    fn depend_on(&self, id: FuncId, block: Block) -> bool {
        let edges = self.module.functions[id].blocks[block].end.edges();
        let next: BTreeSet<_> = edges.map(|edge| self.first_from(id, edge.block)).collect();
        next.len() > 1
    }

    /// The landmarks that can come first from a block on; `None` stands for a return.
    fn first_from(&self, id: FuncId, start: Block) -> BTreeSet<Option<Block>> {
        let (mut open, mut seen, mut first) = (vec![start], FxHashSet::default(), BTreeSet::new());
        while let Some(block) = open.pop() {
            let end = &self.module.functions[id].blocks[block].end;
            if self.blocks[&id].contains(&block) {
                first.insert(Some(block));
            } else if matches!(end, Terminator::Return(_)) {
                first.insert(None);
            } else if seen.insert(block) {
                open.extend(end.edges().map(|edge| edge.block));
            }
        }
        first
    }
}
