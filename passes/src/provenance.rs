//! Finds the pointers of the source that need more checking than their allocation's bounds.
//!
//! | a pointer that may | is checked for |
//! |---|---|
//! | come from a struct's array | leaving that array |
//! | come from a `restrict` parameter that overlaps another, or from that other | bytes that both reach |
//! | outlive a private variable | an access after the variable's block has ended |
//!
//! The first two depend on where the pointer came from, which [`lower`](crate::lower) passes along
//! beside it. That is followed through calls and through [holders](Node::Holder), and is
//! lost in other memory and in integers. The analysis reads the source, so every flavour agrees.

use std::collections::BTreeMap;

use clstep_ir::{
    Block, Cast, FuncId, Function, Inst, Module, Op, ScopeId, Space, Terminator, Ty, Type, Value,
    VarId, Variable,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::{Options, edit};

/// Each has a bit of an `I64`.
const MAX_MORTALS: usize = 64;

/// Something that holds a pointer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    Value(FuncId, Value),
    /// A private pointer variable that is only ever read and assigned.
    Holder(VarId),
    Result(FuncId, usize),
    /// All other memory, and every integer.
    Elsewhere,
}

type Nodes = FxHashSet<Node>;

#[derive(Default)]
pub struct Provenance {
    pub from_member: Nodes,
    pub from_overlap: Nodes,
    pub from_mortal: Nodes,
    pub from_private: Nodes,
    /// The kernel's parameters that `from_overlap` starts at, with their indices.
    pub overlapping: FxHashMap<Value, u32>,
    /// The private variables that a pointer may outlive.
    pub mortals: Vec<VarId>,
}

/// Where pointers go, whatever the order of statements and whichever call it is.
#[derive(Default)]
struct Flow {
    successors: FxHashMap<Node, SmallVec<[Node; 2]>>,
    members: Vec<Node>,
    addresses: BTreeMap<VarId, Vec<Node>>,
    written_through: Nodes,
}

impl Provenance {
    /// `functions` are all those of the kernel.
    pub fn new(module: &Module, kernel: usize, functions: &[FuncId], options: &Options) -> Self {
        let (mut found, mut flow) = (Provenance::default(), Flow::default());
        for &id in functions {
            if !module.functions[id].is_builtin {
                flow.add_function(module, id);
            }
        }
        let root = module.kernels[kernel].function;
        let values = parameter_values(module, kernel);
        let parameter = |index: u32| Node::Value(root, values[index as usize]);
        for &pair in &options.restricted_overlaps {
            let reached = flow.reach(pair.map(parameter), false);
            if !reached.is_disjoint(&flow.written_through) {
                found.from_overlap.extend(reached);
                (found.overlapping).extend(pair.map(|index| (values[index as usize], index)));
            }
        }
        if options.checks.lifetimes {
            let variables = flow.addresses.keys().copied();
            let mortals = variables.filter(|&id| flow.may_outlive(module, root, id));
            found.mortals = mortals.take(MAX_MORTALS).collect();
        }
        let addresses = found.mortals.iter().flat_map(|id| &flow.addresses[id]);
        found.from_mortal = flow.reach(addresses.copied(), true);
        found.from_private = flow.reach(flow.addresses.values().flatten().copied(), true);
        found.from_member = flow.reach(flow.members.iter().copied(), false);
        found
    }

    /// Whether a check needs to know where its pointer came from.
    pub fn is_followed(&self, node: Node) -> bool {
        self.from_member.contains(&node) || self.from_overlap.contains(&node)
    }
}

/// A scope and those around it.
pub fn enclosing(module: &Module, scope: Option<ScopeId>) -> impl Iterator<Item = ScopeId> {
    std::iter::successors(scope, |&scope| module.scopes[scope].parent)
}

/// The scope for which a private variable lives. A compiled module's blocks are only good for a
/// debugger, since code is moved across them, so there it lives as long as its function.
pub fn lifetime(module: &Module, variable: VarId) -> Option<ScopeId> {
    let Variable { scope, span, .. } = module.variables[variable];
    let build = module.builds.at(span);
    match build.is_precompiled {
        // A shader cannot keep a pointer to a variable, and its global ones last as long as it runs.
        _ if build.language == clstep_ir::Language::Shader => None,
        false => scope,
        true => enclosing(module, scope).last(),
    }
}

/// The first value of each of a kernel's parameters.
fn parameter_values(module: &Module, kernel: usize) -> Vec<Value> {
    let kernel = &module.kernels[kernel];
    let mut values = module.functions[kernel.function].params().iter();
    let first = |ty| {
        let first = *values.next()?;
        if let Type::Vector(_, lanes) = *module.types.resolve(ty) {
            values.nth(usize::from(lanes) - 2);
        }
        Some(first)
    };
    let types = kernel.params.iter().map(|param| param.ty);
    types.map_while(first).collect()
}

fn holders(module: &Module, function: &Function) -> FxHashSet<VarId> {
    let addresses: FxHashMap<Value, VarId> = function
        .insts()
        .filter_map(|inst| match inst.op {
            Op::Address(id) => Some((inst.results[0], id)),
            _ => None,
        })
        .filter(|&(_, id)| {
            let variable = &module.variables[id];
            variable.space == Space::Private
                && matches!(module.types.resolve(variable.ty), Type::Pointer { .. })
        })
        .collect();
    let is_pointer = |values: &[Value]| matches!(values, &[it] if function.values[it] == Ty::Ptr);
    let other_uses = function.insts().flat_map(|inst| match inst.op {
        Op::Load(_) if is_pointer(&inst.results) => &[],
        Op::Store(_) if is_pointer(&inst.args[1..]) => &inst.args[1..],
        _ => &inst.args[..],
    });
    let passed = function.blocks.values().flat_map(|data| data.end.uses());
    let mut holders: FxHashSet<VarId> = addresses.values().copied().collect();
    for value in other_uses.copied().chain(passed) {
        if let Some(variable) = addresses.get(&value) {
            holders.remove(variable);
        }
    }
    holders
}

impl Flow {
    fn add_function(&mut self, module: &Module, id: FuncId) {
        let function = &module.functions[id];
        let holders = holders(module, function);
        let definitions = edit::definitions(function);
        let pointer = |value| (function.values[value] == Ty::Ptr).then_some(Node::Value(id, value));
        let storage = |address: Value| match definitions[address].map(|def| &def.op) {
            Some(&Op::Address(variable)) if holders.contains(&variable) => Node::Holder(variable),
            _ => Node::Elsewhere,
        };
        for inst in function.insts() {
            let Inst { args, results, .. } = inst;
            let result = results.first().and_then(|&result| pointer(result));
            match inst.op {
                Op::Address(variable) => {
                    let is_private = module.variables[variable].space == Space::Private;
                    if is_private && !holders.contains(&variable) {
                        self.addresses.entry(variable).or_default().extend(result);
                    }
                }
                Op::Load(_) => self.connect(Some(storage(args[0])), result),
                Op::Store(_) => self.connect(pointer(args[1]), Some(storage(args[0]))),
                Op::Cast(Cast::Bits) if pointer(args[0]).or(result).is_some() => {
                    let [from, to] = [pointer(args[0]), result];
                    self.connect(from.or(Some(Node::Elsewhere)), to.or(Some(Node::Elsewhere)));
                }
                Op::Call(callee) if !module.functions[callee].is_builtin => {
                    let params = &module.functions[callee].blocks[Block::ENTRY].params;
                    for (&arg, &param) in args.iter().zip(params) {
                        self.connect(pointer(arg), Some(Node::Value(callee, param)));
                    }
                    for (index, &result) in results.iter().enumerate() {
                        self.connect(Some(Node::Result(callee, index)), pointer(result));
                    }
                }
                Op::Field(_) | Op::Index { .. } | Op::Select | Op::Confine { .. } => {
                    (args.iter()).for_each(|&arg| self.connect(pointer(arg), result));
                }
                _ => {}
            }
            if let Op::Confine { array: Some(_), .. } = inst.op {
                self.members.extend(result);
            }
            self.written_through.extend(target(inst).and_then(pointer));
        }
        for data in function.blocks.values() {
            for edge in data.end.edges() {
                for (&arg, &param) in edge.args.iter().zip(&function.blocks[edge.block].params) {
                    self.connect(pointer(arg), pointer(param));
                }
            }
            if let Terminator::Return(values) = &data.end {
                for (index, &value) in values.iter().enumerate() {
                    self.connect(pointer(value), Some(Node::Result(id, index)));
                }
            }
        }
    }

    fn connect(&mut self, from: Option<Node>, to: Option<Node>) {
        if let Some((from, to)) = from.zip(to) {
            self.successors.entry(from).or_default().push(to);
        }
    }

    fn reach(&self, sources: impl IntoIterator<Item = Node>, goes_elsewhere: bool) -> Nodes {
        let (mut reached, mut pending) = (Nodes::default(), Vec::from_iter(sources));
        while let Some(node) = pending.pop() {
            if reached.insert(node) && (goes_elsewhere || node != Node::Elsewhere) {
                pending.extend(self.successors.get(&node).into_iter().flatten());
            }
        }
        reached
    }

    /// Whether a pointer to a private variable may get out of the variable's block.
    fn may_outlive(&self, module: &Module, root: FuncId, variable: VarId) -> bool {
        let Some(scope) = lifetime(module, variable) else {
            return false;
        };
        let function = module.scopes[scope].function;
        let is_outside = |node: Node| match node {
            Node::Value(..) => false,
            Node::Result(of, _) => of == function,
            Node::Elsewhere => self.successors.contains_key(&node),
            Node::Holder(holder) => module.variables[holder].scope.is_some_and(|own| {
                module.scopes[own].function == function
                    && enclosing(module, Some(own)).all(|outer| outer != scope)
            }),
        };
        let addresses = self.addresses[&variable].iter().copied();
        (function != root || module.scopes[scope].parent.is_some())
            && self.reach(addresses, false).into_iter().any(is_outside)
    }
}

/// The pointer through which an instruction may write.
pub fn target(inst: &Inst) -> Option<Value> {
    match inst.op {
        Op::Atomic(clstep_ir::Atomic::Load) => None,
        Op::Store(_) | Op::Copy { .. } | Op::Zero(_) | Op::Atomic(_) | Op::AsyncCopy { .. } => {
            Some(inst.args[0])
        }
        _ => None,
    }
}

/// The variable that a pointer was made from, with no pointer variable in between.
pub fn variable_of(definitions: &edit::Definitions, mut pointer: Value) -> Option<VarId> {
    loop {
        let inst = definitions[pointer]?;
        match inst.op {
            Op::Address(variable) => return Some(variable),
            Op::Field(_) | Op::Index { .. } | Op::Confine { .. } => pointer = inst.args[0],
            _ => return None,
        }
    }
}
