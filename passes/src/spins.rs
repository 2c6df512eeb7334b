//! Finds the loops of the source in which a work-item may wait for another.
//!
//! Such a loop *polls*: whether it ends depends on an atomic or a volatile read, or on nothing but
//! memory that the loop does not write. These are left out, because they end by themselves, and
//! would only run slower:
//!
//! - a loop whose end depends on a variable that it steps in every iteration;
//! - a loop that retries a compare-and-swap with a new value in every iteration;
//! - a loop that only draws tickets, as with `atomic_inc`.
//!
//! The analysis reads the source, so work-items take the same turns in every flavour.

use std::collections::{BTreeMap, BTreeSet};

use clstep_ir::{Atomic, Block, FuncId, Function, Inst, Module, Op, Space, Ty, Value, VarId};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::provenance::{Node, Provenance, target, variable_of};
use crate::{Loops, edit};

/// A larger variable is too slow to look at in every iteration.
const MAX_STATE_SIZE: u64 = 128;

pub struct Spin<'a> {
    /// The read that it repeats, or the call that makes it.
    pub poll: &'a Inst,
    /// The variables that one iteration leaves to the next, but for those that decide nothing, such
    /// as a count of attempts.
    pub state: Vec<VarId>,
    /// Whether an iteration that leaves `state` and shared memory as they were has done nothing.
    pub is_state_whole: bool,
    /// If not, it is one of the loops that end by themselves, in a kernel whose sub-groups must
    /// make progress whatever they do.
    pub may_wait: bool,
}

/// Takes a kernel's functions one by one, callees first.
pub struct Spins<'a> {
    module: &'a Module,
    provenance: &'a Provenance,
    has_sub_groups: bool,
    /// What each function does, itself or in its callees.
    effects: FxHashMap<FuncId, Effects>,
}

#[derive(Clone, Copy, Default)]
struct Effects {
    polls: bool,
    updates: bool,
    waits: bool,
    /// It writes more than its own variables.
    writes_outside: bool,
    /// It may change what neither a spin's state nor the runtime shows.
    writes_unseen: bool,
}

impl Effects {
    fn or(self, other: Effects) -> Effects {
        Effects {
            polls: self.polls || other.polls,
            updates: self.updates || other.updates,
            waits: self.waits || other.waits,
            writes_outside: self.writes_outside || other.writes_outside,
            writes_unseen: self.writes_unseen || other.writes_unseen,
        }
    }
}

struct Survey<'a, 'b> {
    spins: &'b Spins<'a>,
    id: FuncId,
    function: &'a Function,
    loops: &'b Loops,
    definitions: edit::Definitions<'a>,
    homes: SecondaryMap<Value, Block>,
    /// The private variables that pointers may reach.
    exposed: FxHashSet<VarId>,
}

/// One loop.
struct Body<'a> {
    header: Block,
    blocks: BTreeSet<Block>,
    insts: Vec<&'a Inst>,
    /// The writes to each private variable, with their blocks.
    writes: BTreeMap<VarId, Vec<(Block, &'a Inst)>>,
    /// The operands of all its branches.
    conditions: Vec<Value>,
}

/// What some values depend on, within a loop.
#[derive(Default)]
struct Slice<'a> {
    insts: Vec<&'a Inst>,
    /// The private variables that it reads and the loop writes.
    variables: BTreeSet<VarId>,
    /// Parameters of the loop's header.
    carried: Vec<Value>,
}

impl<'a> Spins<'a> {
    pub fn new(module: &'a Module, provenance: &'a Provenance, has_sub_groups: bool) -> Self {
        Spins {
            module,
            provenance,
            has_sub_groups,
            effects: FxHashMap::default(),
        }
    }

    /// A function's spins, by their headers.
    pub fn find(&mut self, id: FuncId, loops: &Loops) -> BTreeMap<Block, Spin<'a>> {
        let function = &self.module.functions[id];
        if function.is_builtin {
            self.effects.insert(id, Effects::default());
            return BTreeMap::new();
        }
        let mut survey = Survey {
            spins: self,
            id,
            function,
            loops,
            definitions: edit::definitions(function),
            homes: edit::homes(function),
            exposed: FxHashSet::default(),
        };
        survey.exposed = survey.find_exposed();
        let mut bodies = BTreeMap::<Block, BTreeSet<Block>>::new();
        for &block in &loops.graph.order {
            for header in loops.around(block) {
                bodies.entry(header).or_default().insert(block);
            }
        }
        let spin = |(header, blocks)| Some((header, survey.spin(&survey.body(header, blocks))?));
        let found = bodies.into_iter().filter_map(spin).collect();
        let effects = survey.effects_of(function.insts());
        self.effects.insert(id, effects);
        found
    }
}

impl<'a> Survey<'a, '_> {
    fn spin(&self, body: &Body<'a>) -> Option<Spin<'a>> {
        let effects = self.effects_of(body.insts.iter().copied());
        let is_needed = self.spins.has_sub_groups && (effects.polls || effects.updates);
        let awaited = self.awaited(body, effects);
        let any_poll = || {
            let mut all = body.insts.iter().copied().filter(|_| is_needed);
            all.find(|inst| self.effects(inst).polls || self.effects(inst).updates)
        };
        let poll = awaited.or_else(any_poll)?;

        let acts = body.insts.iter().filter(|inst| {
            let is_own = self
                .written(inst)
                .is_some_and(|it| !self.exposed.contains(&it));
            !inst.op.is_pure() && !is_own && !matches!(inst.op, Op::Load(_) | Op::Print(_))
        });
        let operands = acts.flat_map(|inst| &inst.args).chain(&body.conditions);
        let mut state = self.slice(body, operands.copied(), false).variables;
        state.extend(body.writes.keys().filter(|it| self.exposed.contains(it)));
        for inst in &body.insts {
            if let Op::Declare(variable) = inst.op {
                state.remove(&variable);
            }
        }
        let module = self.spins.module;
        let is_small = |&id: &VarId| module.types.size(module.variables[id].ty) <= MAX_STATE_SIZE;
        Some(Spin {
            poll,
            is_state_whole: !effects.writes_unseen && state.iter().all(is_small),
            state: state.into_iter().filter(is_small).collect(),
            may_wait: awaited.is_some(),
        })
    }

    /// The read that the loop may repeat until another work-item changes what it gives.
    fn awaited(&self, body: &Body<'a>, effects: Effects) -> Option<&'a Inst> {
        if !effects.polls && effects.writes_outside {
            return None;
        }
        let leaves = |block: &Block| {
            let mut edges = self.function.blocks[*block].end.edges();
            edges.any(|edge| !body.blocks.contains(&edge.block))
        };
        let exits: Vec<Block> = body.blocks.iter().copied().filter(leaves).collect();
        let tests = (exits.iter()).flat_map(|&exit| self.function.blocks[exit].end.operands());
        let data = self.slice(body, tests.clone().copied(), false);
        let is_always_tested = exits.iter().all(|&exit| self.always_runs(body, exit));
        if self.is_counted(body, &data) || is_always_tested && self.retries(body, &data) {
            return None;
        }
        let conditions = body.conditions.iter().filter(|_| !is_always_tested);
        let all = self.slice(body, tests.chain(conditions).copied(), true);
        let first_poll = |insts: &[&'a Inst]| {
            let polls = insts.iter().copied().filter(|it| self.effects(it).polls);
            polls.min_by_key(|inst| inst.span)
        };
        let loads = || (all.insts.iter().copied()).filter(|it| matches!(it.op, Op::Load(_)));
        let shared = loads().find(|load| self.private(load.args[0]).is_none());
        if !effects.polls {
            return shared.filter(|_| all.variables.is_empty() && all.carried.is_empty());
        }
        // One work-item may poll for its group, and a callee may answer through a pointer.
        let is_relayed = shared.is_some() && effects.waits
            || loads().any(|it| {
                self.private(it.args[0])
                    .is_some_and(|it| self.exposed.contains(&it))
            });
        first_poll(&all.insts).or_else(|| first_poll(&body.insts).filter(|_| is_relayed))
    }

    /// Whether it depends on something that every iteration makes from itself, whatever is polled.
    fn is_counted(&self, body: &Body<'a>, slice: &Slice<'a>) -> bool {
        let unpolled = |values: &[Value]| {
            let slice = self.slice(body, values.iter().copied(), false);
            Some(slice).filter(|slice| !slice.insts.iter().any(|it| self.effects(it).polls))
        };
        let is_stepped = |variable: &VarId| {
            body.writes[variable].iter().any(|&(block, write)| {
                matches!(write.op, Op::Store(_))
                    && self.always_runs(body, block)
                    && unpolled(&write.args[1..]).is_some_and(|it| it.variables.contains(variable))
            })
        };
        slice.variables.iter().any(is_stepped)
            || slice.carried.iter().any(|&it| unpolled(&[it]).is_some())
    }

    fn retries(&self, body: &Body<'a>, slice: &Slice<'a>) -> bool {
        slice.insts.iter().any(|inst| {
            inst.op == Op::Atomic(Atomic::CompareExchange) && {
                let new = self.slice(body, [inst.args[4]], false);
                !new.carried.is_empty() || new.insts.iter().any(|it| self.effects(it).polls)
            }
        })
    }

    /// With `follows_control`, a value that depends on the path taken depends on every branch.
    fn slice(
        &self,
        body: &Body<'a>,
        values: impl IntoIterator<Item = Value>,
        follows_control: bool,
    ) -> Slice<'a> {
        let (mut slice, mut seen) = (Slice::default(), FxHashSet::default());
        let (mut pending, mut control) = (Vec::from_iter(values), follows_control.then_some(()));
        while let Some(value) = pending.pop() {
            let home = self.homes[value];
            if !body.blocks.contains(&home) || !seen.insert(value) {
                continue;
            }
            let mut depends_on_path = false;
            if let Some(inst) = self.definitions[value] {
                slice.insts.push(inst);
                pending.extend(&inst.args);
                if let Op::Address(variable) = inst.op
                    && let Some(writes) = body.writes.get(&variable)
                    && slice.variables.insert(variable)
                {
                    for &(block, write) in writes {
                        pending.extend(&write.args);
                        depends_on_path |= !self.always_runs(body, block);
                    }
                }
            } else {
                depends_on_path = true;
                pending.extend(self.incoming(home, value));
                slice.carried.extend((home == body.header).then_some(value));
            }
            if depends_on_path && control.take().is_some() {
                pending.extend(&body.conditions);
            }
        }
        slice
    }

    fn incoming(&self, block: Block, param: Value) -> impl Iterator<Item = Value> {
        let blocks = &self.function.blocks;
        let index = blocks[block].params.iter().position(|&it| it == param);
        let predecessors = self.loops.graph.predecessors[block].iter();
        let edges = predecessors.flat_map(|&from| blocks[from].end.edges());
        (edges.filter(move |edge| edge.block == block)).filter_map(move |it| Some(it.args[index?]))
    }

    /// Whether every whole iteration passes through a block.
    fn always_runs(&self, body: &Body, block: Block) -> bool {
        let graph = &self.loops.graph;
        let mut predecessors = graph.predecessors[body.header].iter();
        predecessors.all(|&from| !body.blocks.contains(&from) || graph.dominates(block, from))
    }

    fn body(&self, header: Block, blocks: BTreeSet<Block>) -> Body<'a> {
        let (mut insts, mut conditions) = (Vec::new(), Vec::new());
        let mut writes = BTreeMap::<_, Vec<_>>::new();
        for &block in &blocks {
            let data = &self.function.blocks[block];
            conditions.extend(data.end.operands());
            insts.extend(&data.insts);
            for inst in &data.insts {
                if let Some(variable) = self.written(inst) {
                    writes.entry(variable).or_default().push((block, inst));
                }
            }
        }
        Body {
            header,
            blocks,
            insts,
            writes,
            conditions,
        }
    }

    fn effects_of(&self, insts: impl Iterator<Item = &'a Inst>) -> Effects {
        insts.fold(Effects::default(), |all, inst| all.or(self.effects(inst)))
    }

    fn effects(&self, inst: &Inst) -> Effects {
        if let Op::Call(callee) = inst.op {
            return self.spins.effects[&callee];
        }
        let is_indirect = |&pointer: &Value| variable_of(&self.definitions, pointer).is_none();
        let may_be_private =
            |it| (self.spins.provenance.from_private).contains(&Node::Value(self.id, it));
        let writes_image = matches!(inst.op, Op::WriteImage(_));
        let written = self.written(inst);
        Effects {
            polls: match inst.op {
                Op::Atomic(Atomic::Store) => false,
                Op::Atomic(Atomic::Add | Atomic::Sub) => self.is_zero(inst.args[3]),
                Op::Atomic(_) => true,
                Op::Load(access) => access.is_volatile && self.private(inst.args[0]).is_none(),
                _ => false,
            },
            updates: matches!(inst.op, Op::Atomic(_)),
            waits: matches!(inst.op, Op::Barrier(_)),
            writes_outside: writes_image
                || target(inst).is_some() && written.is_none_or(|it| self.exposed.contains(&it)),
            writes_unseen: writes_image
                || target(inst).filter(is_indirect).is_some_and(may_be_private),
        }
    }

    fn is_zero(&self, value: Value) -> bool {
        self.definitions[value].is_some_and(|inst| match inst.op {
            Op::Cast(_) => self.is_zero(inst.args[0]),
            _ => inst.op == Op::Const(0),
        })
    }

    /// The private variable that an instruction writes by name.
    fn written(&self, inst: &Inst) -> Option<VarId> {
        self.private(target(inst)?)
    }

    fn private(&self, pointer: Value) -> Option<VarId> {
        let variables = &self.spins.module.variables;
        variable_of(&self.definitions, pointer).filter(|&id| variables[id].space == Space::Private)
    }

    fn find_exposed(&self) -> FxHashSet<VarId> {
        let kept = self.function.insts().flat_map(|inst| match inst.op {
            Op::Field(_) | Op::Index { .. } | Op::Confine { .. } | Op::Load(_) => &[],
            Op::Copy { .. } | Op::Zero(_) | Op::Print(_) => &[],
            Op::Store(_) => &inst.args[1..],
            _ => &inst.args[..],
        });
        let passed = self.function.blocks.values().flat_map(|it| it.end.uses());
        let values = kept.copied().chain(passed);
        let pointers = values.filter(|&value| self.function.values[value] == Ty::Ptr);
        pointers.filter_map(|it| self.private(it)).collect()
    }
}
