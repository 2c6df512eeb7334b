//! Finds the loads that an optimiser has moved in front of their conditions.
//!
//! `id == 0 ? tile[0] : 7` becomes a load in every work-item, and a select. That is allowed where
//! the address is known to be valid, even if the load races, since the value is then not used. So
//! such a load is hidden from the race check, and is repeated for it wherever the value counts.

use clstep_ir::{Access, Binary, Block, Function, Inst, Module, Op, Space, Terminator, Ty};
use clstep_ir::{Unary, Value, VarId};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// A value with more uses than this, and those made from it, is taken to be always used.
const MAX_USES: usize = 64;
/// The loads that are hidden in one function.
const MAX_DEFERRED: usize = 1024;
/// The blocks that are searched for barriers, for all loads of one function.
const MAX_SEARCHED: usize = 1 << 20;

/// An instruction by its index in its block; the terminator follows the last.
type At = (Block, usize);

/// A variable, and an offset in it.
type Place = (VarId, u64);

/// A place that uses the loaded value, if each of these `Bool`s has its value.
struct Use {
    at: At,
    conditions: Vec<(Value, bool)>,
}

struct Analysis<'a> {
    function: &'a Function,
    users: SecondaryMap<Value, Vec<At>>,
    /// The index of the first instruction of each block that may order memory.
    orderings: SecondaryMap<Block, Vec<usize>>,
    searched: usize,
}

pub(super) fn defer_loads(module: &Module, function: &mut Function) {
    let loads = loads_of_variables(module, function);
    if loads.is_empty() {
        return;
    }
    let mut analysis = Analysis::new(module, function);
    let deferred = loads.into_iter().filter_map(|(at, place)| {
        Some((
            at,
            place,
            analysis.uses_of(at)?,
            analysis.joined(at).is_some(),
        ))
    });
    let mut added = FxHashMap::<At, Vec<Inst>>::default();
    for ((block, index), place, uses, is_joined) in deferred.take(MAX_DEFERRED).collect::<Vec<_>>()
    {
        let load = function.blocks[block].insts[index].clone();
        if let Op::Load(access) = &mut function.blocks[block].insts[index].op {
            *access = Access {
                is_speculative: true,
                ..*access
            };
        }
        let has_loaded = is_joined.then(|| mark_edge(function, block, &load, &mut added));
        for Use { at, mut conditions } in uses {
            conditions.extend(has_loaded.map(|it| (it, true)));
            repeat(
                function,
                &load,
                place,
                &conditions,
                added.entry(at).or_default(),
            );
        }
    }
    for (block, data) in &mut function.blocks {
        let old = std::mem::take(&mut data.insts)
            .into_iter()
            .map(Some)
            .chain([None]);
        for (index, inst) in old.enumerate() {
            data.insts.extend(
                added
                    .remove(&(block, index))
                    .into_iter()
                    .flatten()
                    .chain(inst),
            );
        }
    }
}

/// Gives the block that `from` jumps to a parameter, which says whether it was entered from there.
fn mark_edge(
    function: &mut Function,
    from: Block,
    model: &Inst,
    added: &mut FxHashMap<At, Vec<Inst>>,
) -> Value {
    let [no, yes, mark] = [(); 3].map(|()| function.values.push(Ty::Bool));
    let constants = [(0, no), (1, yes)].map(|(bits, value)| Inst {
        op: Op::Const(bits),
        args: Default::default(),
        results: [value][..].into(),
        ..model.clone()
    });
    let end_of_entry = (Block::ENTRY, function.blocks[Block::ENTRY].insts.len());
    added.entry(end_of_entry).or_default().extend(constants);
    let join = function.blocks[from].end.edges().next().map(|it| it.block);
    for (block, data) in &mut function.blocks {
        data.params.extend((Some(block) == join).then_some(mark));
        for edge in data.end.edges_mut().filter(|it| Some(it.block) == join) {
            edge.args.push(if block == from { yes } else { no });
        }
    }
    mark
}

/// Adds the load again, where the conditions hold.
fn repeat(
    function: &mut Function,
    load: &Inst,
    (variable, offset): Place,
    conditions: &[(Value, bool)],
    to: &mut Vec<Inst>,
) {
    let mut add = |op, args: &[Value], types: &[Ty]| {
        let results = types.iter().map(|&ty| function.values.push(ty)).collect();
        to.push(Inst {
            op,
            args: args.into(),
            results,
            ..load.clone()
        });
        to[to.len() - 1].results[0]
    };
    let start = add(Op::Address(variable), &[], &[Ty::Ptr]);
    let pointer = add(Op::Field(offset), &[start], &[Ty::Ptr]);
    let mut guard = add(Op::Const(1), &[], &[Ty::Bool]);
    for &(mut condition, wanted) in conditions {
        if !wanted {
            condition = add(Op::Unary(Unary::Not), &[condition], &[Ty::Bool]);
        }
        guard = add(Op::Binary(Binary::And), &[guard, condition], &[Ty::Bool]);
    }
    let types: Vec<Ty> = load.results.iter().map(|&it| function.values[it]).collect();
    let results = types
        .into_iter()
        .map(|ty| function.values.push(ty))
        .collect();
    let args = [pointer, guard][..].into();
    to.push(Inst {
        args,
        results,
        ..load.clone()
    });
}

/// The plain loads from a fixed place in a variable that work-items share.
fn loads_of_variables(module: &Module, function: &Function) -> Vec<(At, Place)> {
    let (mut fixed, mut loads) = (FxHashMap::<Value, Place>::default(), Vec::new());
    for (block, data) in &function.blocks {
        for (index, inst) in data.insts.iter().enumerate() {
            match inst.op {
                Op::Address(id)
                    if matches!(module.variables[id].space, Space::Local | Space::Global) =>
                {
                    fixed.insert(inst.results[0], (id, 0));
                }
                Op::Field(more) if let Some(&(id, offset)) = fixed.get(&inst.args[0]) => {
                    fixed.insert(inst.results[0], (id, offset.wrapping_add(more)));
                }
                Op::Load(access) if !access.is_volatile => {
                    loads.extend(fixed.get(&inst.args[0]).map(|&it| ((block, index), it)));
                }
                _ => {}
            }
        }
    }
    loads
}

impl<'a> Analysis<'a> {
    fn new(module: &Module, function: &'a Function) -> Analysis<'a> {
        let mut found = Analysis {
            function,
            users: SecondaryMap::new(),
            orderings: SecondaryMap::new(),
            searched: 0,
        };
        for (block, data) in &function.blocks {
            for (index, inst) in data.insts.iter().enumerate() {
                (inst.args.iter()).for_each(|&arg| found.users[arg].push((block, index)));
                let may_order = match inst.op {
                    Op::Call(callee) => !module.functions[callee].is_builtin,
                    Op::Barrier(_) | Op::Fence | Op::Atomic(_) | Op::WaitForCopies => true,
                    _ => false,
                };
                found.orderings[block].extend(may_order.then_some(index));
            }
            (data.end.uses()).for_each(|it| found.users[it].push((block, data.insts.len())));
        }
        found
    }

    fn inst(&self, (block, index): At) -> Option<&'a Inst> {
        self.function.blocks[block].insts.get(index)
    }

    /// The parameter that takes a load's value, if that is only passed on. An optimiser puts a load
    /// on the paths that lack the value, before they join one that has it.
    fn joined(&self, load: At) -> Option<Value> {
        let (data, value) = (&self.function.blocks[load.0], &self.inst(load)?.results[..]);
        let (Terminator::Jump(edge), &[value]) = (&data.end, value) else {
            return None;
        };
        let is_only_passed =
            edge.block != load.0 && self.users[value] == [(load.0, data.insts.len())];
        let position = edge
            .args
            .iter()
            .position(|&arg| arg == value && is_only_passed)?;
        Some(self.function.blocks[edge.block].params[position])
    }

    /// `None` if the load may stand where the source has it.
    fn uses_of(&mut self, load: At) -> Option<Vec<Use>> {
        let mut pending = match self.joined(load) {
            Some(param) => vec![param],
            None => self.inst(load)?.results.to_vec(),
        };
        let (mut uses, mut count) = (Vec::new(), 0);
        while let Some(value) = pending.pop() {
            for &at in &self.users[value] {
                count += 1;
                let conditions = match (self.condition(at, value), self.inst(at)) {
                    _ if count > MAX_USES => return None,
                    (Some(condition), _) => vec![condition],
                    (None, Some(inst)) if self.is_arithmetic(inst) => {
                        pending.extend(&inst.results);
                        continue;
                    }
                    _ if at.0 == load.0 => return None,
                    _ => Vec::new(),
                };
                uses.push(self.extended(Use { at, conditions }));
            }
        }
        let is_moved = !uses.is_empty() && !self.is_ordered_between(load, &uses);
        is_moved.then_some(uses)
    }

    fn is_arithmetic(&self, inst: &Inst) -> bool {
        inst.op.is_pure() || matches!(inst.op, Op::Call(_)) && inst.freedom.is_some()
    }

    /// What must hold for an instruction to pass a value on.
    fn condition(&self, at: At, value: Value) -> Option<(Value, bool)> {
        let Some(inst) = self.inst(at) else {
            let Terminator::Branch {
                condition,
                then,
                otherwise,
            } = &self.function.blocks[at.0].end
            else {
                return None;
            };
            let sides = [then, otherwise].map(|edge| edge.args.contains(&value));
            return (*condition != value && sides[0] != sides[1]).then_some((*condition, sides[0]));
        };
        let is_logic = self.function.values[value] == Ty::Bool;
        match (&inst.op, &inst.args[..]) {
            (Op::Select, &[condition, then, otherwise])
                if condition != value && then != otherwise =>
            {
                Some((condition, then == value))
            }
            (Op::Binary(op @ (Binary::And | Binary::Or)), &[a, b]) if is_logic && a != b => {
                Some((if a == value { b } else { a }, *op == Binary::And))
            }
            _ => None,
        }
    }

    /// Follows a use through further selects, as long as each result goes one way.
    fn extended(&self, mut found: Use) -> Use {
        let mut at = found.at;
        for _ in 0..if found.conditions.is_empty() {
            0
        } else {
            MAX_USES
        } {
            let inst = self.inst(at).filter(|it| self.is_arithmetic(it));
            let Some(&[result]) = inst.map(|it| &it.results[..]) else {
                break;
            };
            let &[next] = &self.users[result][..] else {
                break;
            };
            if next.0 != at.0 || self.orders_within(at.0, at.1..next.1) {
                break;
            }
            if let Some(condition) = self.condition(next, result) {
                found.at = next;
                found.conditions.push(condition);
            }
            at = next;
        }
        found
    }

    fn orders_within(&self, block: Block, range: std::ops::Range<usize>) -> bool {
        let orderings = &self.orderings[block];
        let first = orderings.partition_point(|&index| index < range.start);
        orderings
            .get(first)
            .is_some_and(|index| range.contains(index))
    }

    /// Whether a barrier or the like can come between the load and a use, which no optimiser causes.
    fn is_ordered_between(&mut self, load: At, uses: &[Use]) -> bool {
        let (mut pending, mut seen) = (vec![(load, false)], FxHashSet::default());
        while let Some(((block, start), is_past)) = pending.pop() {
            self.searched += 1;
            let mut here = uses.iter().filter(|it| it.at.0 == block);
            if self.searched > MAX_SEARCHED
                || here.any(|it| is_past || self.orders_within(block, start..it.at.1))
            {
                return true;
            }
            let is_past = is_past || self.orders_within(block, start..usize::MAX);
            let next = self.function.blocks[block]
                .end
                .edges()
                .map(|edge| edge.block);
            let next = next.filter(|&to| to != load.0 && seen.insert((to, is_past)));
            pending.extend(next.map(|to| ((to, 0), is_past)));
        }
        false
    }
}
