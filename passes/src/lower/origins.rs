//! Passes on where each pointer came from, and checks accesses against that.
//!
//! A pointer that [`Provenance`](crate::provenance::Provenance) follows has an [`Origin`] beside
//! it. An origin is never in memory: that of a pointer variable goes from block to block as
//! parameters. Each function is also told which mortal variables its callers keep alive.

use clstep_ir::machine::{Machine, Property};
use clstep_ir::{
    Binary, Block, Compare, FuncId, Graph, Inst, Op, ScopeId, Ty, Value, Values, VarId,
};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::Lowering;
use crate::Event;
use crate::edit::Edit;
use crate::provenance::{Node, enclosing, lifetime};

/// In a function with more pairs of a block and a pointer variable, variables forget origins.
const MAX_HELD: usize = 50_000;

/// Four `I64`s: a struct's array, as its index in the tables plus 1, or 0; the offsets at which
/// that starts and ends; and an overlapping parameter's index plus 1, or 0.
type Origin = [Value; 4];

#[derive(Default)]
pub(super) struct Origins {
    of_value: SecondaryMap<Value, Option<Origin>>,
    /// For each pointer variable that is followed, its index in a `State`.
    holders: FxHashMap<VarId, usize>,
    state: State,
    /// For a join, the state at its start until it is lowered; for a lowered block, at its end.
    states: SecondaryMap<Block, State>,
    /// One bit for each mortal variable that is alive in a caller.
    alive_outside: Option<Value>,
}

#[derive(Clone, Default)]
struct State {
    held: Vec<Option<Origin>>,
    /// That of the latest statement.
    scope: Option<ScopeId>,
}

impl Lowering<'_> {
    /// Gives the function and its blocks parameters for origins, after those that they have.
    pub(super) fn declare_origins(&mut self, graph: &Graph, is_root: bool) {
        if self.source.is_builtin {
            return;
        }
        for inst in self.source.insts() {
            if let Op::Address(id) = inst.op
                && self.provenance.is_followed(Node::Holder(id))
            {
                let next = self.origins.holders.len();
                self.origins.holders.entry(id).or_insert(next);
            }
        }
        if self.origins.holders.len() * graph.order.len() > MAX_HELD {
            self.origins.holders.clear();
        }
        let held = self.origins.holders.len();
        self.origins.states[Block::ENTRY].held = vec![None; held];
        for &block in &graph.order {
            for &param in &self.source.blocks[block].params {
                if !self.is_followed(param) {
                    continue;
                }
                self.origins.of_value[param] = Some(if is_root && block == Block::ENTRY {
                    let [member, start, end, _] = self.no_origin();
                    let index = self.provenance.overlapping[&param];
                    [member, start, end, self.b.int(Ty::I64, (index + 1).into())]
                } else {
                    self.add_parameters(block)
                });
            }
            if graph.predecessors[block].len() > 1 {
                let held = (0..held).map(|_| Some(self.add_parameters(block)));
                self.origins.states[block].held = held.collect();
            }
        }
        if !is_root && !self.provenance.mortals.is_empty() {
            let [alive] = self.add_parameters(Block::ENTRY);
            self.origins.alive_outside = Some(alive);
        }
        let results = self.followed_results(self.place.function).len();
        self.b.function.results.extend(vec![Ty::I64; 4 * results]);
    }

    pub(super) fn enter_with_origins(&mut self, graph: &Graph, block: Block) {
        let Origins { states, state, .. } = &mut self.origins;
        let held_from = match graph.predecessors[block][..] {
            [only] => only,
            _ => block,
        };
        *state = State {
            held: states[held_from].held.clone(),
            scope: states[graph.dominator(block)].scope,
        };
    }

    pub(super) fn leave_with_origins(&mut self, block: Block) {
        self.origins.states[block] = std::mem::take(&mut self.origins.state);
    }

    /// What an edge passes for the parameters of [`Self::declare_origins`].
    pub(super) fn origins_for_block(&mut self, graph: &Graph, to: Block, args: &[Value]) -> Values {
        let params = &self.source.blocks[to].params;
        let mut passed = self.origins_for(self.place.function, params, args);
        if graph.predecessors[to].len() > 1 {
            for held in self.origins.state.held.clone() {
                passed.extend(held.unwrap_or_else(|| self.no_origin()));
            }
        }
        passed
    }

    /// Likewise for a call.
    pub(super) fn origins_for_call(&mut self, callee: FuncId, args: &[Value]) -> Values {
        let function = &self.module.functions[callee];
        let mut passed = self.origins_for(callee, function.params(), args);
        if !function.is_builtin && !self.provenance.mortals.is_empty() {
            passed.push(self.alive());
        }
        passed
    }

    pub(super) fn origins_for_return(&mut self, values: &[Value]) -> Values {
        let followed = self.followed_results(self.place.function).into_iter();
        followed.flat_map(|at| self.origin(values[at])).collect()
    }

    /// The indices of the results whose origins come after a function's own results.
    pub(super) fn followed_results(&self, function: FuncId) -> Vec<usize> {
        let all = 0..self.module.functions[function].results.len();
        all.filter(|&index| self.provenance.is_followed(Node::Result(function, index)))
            .collect()
    }

    pub(super) fn receive_origins(&mut self, call: &Inst, callee: FuncId, parts: &[Value]) {
        let followed = self.followed_results(callee).into_iter();
        for (index, &origin) in followed.zip(parts.as_chunks().0) {
            self.origins.of_value[call.results[index]] = Some(origin);
        }
    }

    /// Follows an instruction that has just been lowered.
    pub(super) fn pass_origin(&mut self, inst: &Inst) {
        let origin = match inst.op {
            Op::Statement(scope) => return self.origins.state.scope = Some(scope),
            Op::Declare(variable) => {
                if let Some(&index) = self.origins.holders.get(&variable) {
                    self.origins.state.held[index] = None;
                }
                return;
            }
            Op::Store(_) => {
                if let Some(index) = self.holder_at(inst.args[0]) {
                    self.origins.state.held[index] = self.origins.of_value[inst.args[1]];
                }
                return;
            }
            _ if !inst.results.first().is_some_and(|&it| self.is_followed(it)) => return,
            Op::Load(_) => {
                (self.holder_at(inst.args[0])).and_then(|at| self.origins.state.held[at])
            }
            Op::Field(_) | Op::Index { .. } => self.origins.of_value[inst.args[0]],
            Op::Select => {
                let condition = self.lowered[inst.args[0]][0];
                let [then, otherwise] = [1, 2].map(|arg| self.origin(inst.args[arg]));
                Some([0, 1, 2, 3].map(|part| self.b.select(condition, then[part], otherwise[part])))
            }
            Op::Confine { stride, ref array } => {
                let [.., parameter] = self.origin(inst.args[0]);
                let [mut member, mut start, mut end, _] = self.no_origin();
                if let Some(array) = array {
                    self.tables.members.push((array.clone(), stride));
                    member = self.b.constant(Ty::I64, self.tables.members.len() as u64);
                    start = self.lowered[inst.args[0]][1];
                    let size = stride.wrapping_mul(array.length);
                    end = self.b.binary_with(Binary::Add, start, size);
                }
                Some([member, start, end, parameter])
            }
            _ => return,
        };
        self.origins.of_value[inst.results[0]] = origin;
    }

    /// Narrows an access's guard to where its variable is alive, and reports where it is not.
    pub(super) fn check_lifetime(
        &mut self,
        guard: Value,
        pointer: Value,
        size: u64,
        is_write: bool,
    ) -> Value {
        if !self.provenance.from_mortal.contains(&self.node(pointer)) {
            return guard;
        }
        let parts = self.lowered[pointer].clone();
        let own = (self.b).machine(Machine::Describe(Property::MortalBit), &parts[..1], Ty::I64);
        let alive = self.alive();
        let dead = self.b.not(alive);
        let both = self.b.binary(Binary::And, own, dead);
        let is_alive = self.b.compare_with(Compare::Eq, both, 0);
        self.require(guard, is_alive, Event::Dangling { size, is_write }, &parts)
    }

    /// Likewise for the struct's array that the pointer came from.
    pub(super) fn check_member(
        &mut self,
        guard: Value,
        pointer: Value,
        size: u64,
        is_write: bool,
    ) -> Value {
        let is_confined = self.provenance.from_member.contains(&self.node(pointer));
        let Some([member, start, end, _]) = self.origins.of_value[pointer].filter(|_| is_confined)
        else {
            return guard;
        };
        let b = &mut self.b;
        let within = b.binary(Binary::Sub, self.lowered[pointer][1], start);
        let length = b.binary(Binary::Sub, end, start);
        let last = b.binary_with(Binary::Sub, length, size);
        let (is_too_small, is_inside) = (
            b.compare_with(Compare::SLt, last, 0),
            b.compare(Compare::ULe, within, last),
        );
        let has_room = b.not(is_too_small);
        let is_inside = b.binary(Binary::And, has_room, is_inside);
        let (is_free, always) = (
            b.compare_with(Compare::Eq, member, 0),
            b.constant(Ty::Bool, 1),
        );
        let is_valid = b.select(is_free, always, is_inside);
        let event = Event::MemberOverrun { size, is_write };
        self.require(guard, is_valid, event, &[member, within])
    }

    /// Shows the runtime an access through an overlapping parameter.
    pub(super) fn check_restrict(
        &mut self,
        guard: Value,
        pointer: Value,
        size: u64,
        is_write: bool,
    ) {
        if self.provenance.from_overlap.contains(&self.node(pointer))
            && let Some([.., parameter]) = self.origins.of_value[pointer]
        {
            let is_known = self.b.compare_with(Compare::Ne, parameter, 0);
            let condition = self.b.binary(Binary::And, guard, is_known);
            let operands = [
                self.lowered[pointer][0],
                self.lowered[pointer][1],
                parameter,
            ];
            self.hook(
                Event::Overlapping { size, is_write },
                condition,
                &operands,
                &[],
            );
        }
    }

    /// One bit for each mortal variable that is alive here.
    fn alive(&mut self) -> Value {
        let (module, scope) = (self.module, self.origins.state.scope);
        let is_alive = |&id: &VarId| {
            lifetime(module, id).is_some_and(|own| match scope {
                None => module.scopes[own].function == self.place.function,
                Some(_) => enclosing(module, scope).any(|it| it == own),
            })
        };
        let mortals = self.provenance.mortals.iter().enumerate();
        let bits = mortals
            .map(|(bit, id)| u64::from(is_alive(id)) << bit)
            .sum();
        match self.origins.alive_outside {
            Some(outside) => self.b.binary_with(Binary::Or, outside, bits),
            None => self.b.constant(Ty::I64, bits),
        }
    }

    fn origins_for(&mut self, function: FuncId, params: &[Value], args: &[Value]) -> Values {
        let provenance = self.provenance;
        let followed = (params.iter().zip(args))
            .filter(|&(&param, _)| provenance.is_followed(Node::Value(function, param)));
        followed.flat_map(|(_, &arg)| self.origin(arg)).collect()
    }

    fn origin(&mut self, pointer: Value) -> Origin {
        self.origins.of_value[pointer].unwrap_or_else(|| self.no_origin())
    }

    fn no_origin(&mut self) -> Origin {
        [self.b.int(Ty::I64, 0); 4]
    }

    fn holder_at(&self, address: Value) -> Option<usize> {
        match self.definitions[address]?.op {
            Op::Address(variable) => self.origins.holders.get(&variable).copied(),
            _ => None,
        }
    }

    fn is_followed(&self, pointer: Value) -> bool {
        self.provenance.is_followed(self.node(pointer))
    }

    fn node(&self, pointer: Value) -> Node {
        Node::Value(self.place.function, pointer)
    }
}
