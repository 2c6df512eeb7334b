//! Folds constants, merges equal values, and removes dead code. Accesses and checks stay unless
//! they are known to do nothing.

mod facts;
mod flow;
mod fold;
mod prune;

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{
    Block, BlockData, FreedomId, Function, Graph, Inlined, Inst, Module, Op, Space, Span,
    Terminator, Ty, Type, Unary, Value, Values,
};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

pub use facts::{Fact, facts};
pub use prune::{remove_dead_code, remove_redundant_parameters};

use crate::edit::Aliases;
use crate::{Flavour, Options, Shape, Tables};

/// Pure instructions that agree in all of this have the same value.
type Expression = (Op, Values, Ty, Option<FreedomId>);

/// What the passes share while they work on one kernel.
pub struct Context<'a> {
    pub module: &'a Module,
    pub kernel: usize,
    pub options: &'a Options,
    pub tables: &'a mut Tables,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rules {
    /// Every result still depends on all that it depended on, for the check of uninitialised values.
    Faithful,
    All,
}

pub fn simplify(context: &mut Context, function: &mut Function, rules: Rules) {
    // Facts are those of the round before, so a second round finds more.
    let mut rounds_owed = if rules == Rules::All { 2 } else { 1 };
    while flow::tidy(function) | prune::remove_redundant_parameters(function) || rounds_owed > 0 {
        let graph = Graph::new(function);
        let facts = (rules == Rules::All).then(|| facts(function, &graph, context.options.group));
        let mut folder = Folder {
            context,
            function,
            graph: &graph,
            facts,
            aliases: Aliases::default(),
            definitions: SecondaryMap::new(),
            known: FxHashMap::default(),
            leaves: Vec::new(),
            block: Block::ENTRY,
            source: Default::default(),
        };
        folder.run();
        remove_dead_code(function);
        rounds_owed -= 1;
    }
}

struct Folder<'a, 'b> {
    context: &'a mut Context<'b>,
    function: &'a mut Function,
    graph: &'a Graph,
    /// Only under [`Rules::All`].
    facts: Option<SecondaryMap<Value, Option<Fact>>>,
    aliases: Aliases,
    /// Of pure values.
    definitions: SecondaryMap<Value, Option<(Op, Values)>>,
    known: FxHashMap<Expression, (Value, Block)>,
    /// Instructions with no operand, which move to the entry so that there is one of each.
    leaves: Vec<Inst>,
    block: Block,
    source: (Span, Inlined, Option<FreedomId>),
}

impl Folder<'_, '_> {
    fn run(&mut self) {
        // The arguments of the forward edges that are still taken.
        let mut arrivals = SecondaryMap::<Block, Vec<Values>>::new();
        for &block in &self.graph.order {
            let rank = self.graph.rank(block);
            let is_header = self.graph.predecessors[block]
                .iter()
                .any(|&from| self.graph.rank(from) >= rank);
            match &arrivals[block][..] {
                _ if is_header || block == Block::ENTRY => {}
                [] => {
                    self.function.blocks[block] = BlockData::default();
                    continue;
                }
                [args] => {
                    let params = &self.function.blocks[block].params;
                    params
                        .iter()
                        .zip(args)
                        .for_each(|(&param, &arg)| self.aliases.set(param, arg));
                }
                _ => {}
            }
            self.block = block;
            for inst in std::mem::take(&mut self.function.blocks[block].insts) {
                self.inst(inst);
            }
            let end = std::mem::take(&mut self.function.blocks[block].end);
            let end = self.terminator(end);
            end.edges()
                .for_each(|edge| arrivals[edge.block].push(edge.args.clone()));
            self.function.blocks[block].end = end;
        }
        self.function.blocks[Block::ENTRY]
            .insts
            .splice(..0, self.leaves.drain(..));
        flow::clear_unreachable(self.function);
    }

    fn inst(&mut self, mut inst: Inst) {
        self.source = (inst.span, inst.inlined, inst.freedom);
        inst.args
            .iter_mut()
            .for_each(|arg| *arg = self.aliases.resolve(*arg));
        if inst.op.is_pure() {
            let (result, ty) = (inst.results[0], self.function.values[inst.results[0]]);
            let value = match self.fact(result).constant() {
                Some(bits) if !matches!(inst.op, Op::Const(_)) => self.constant(ty, bits),
                _ => self.pure_as(inst.op, inst.args, ty, Some(result)),
            };
            if value != result {
                self.aliases.set(result, value);
            }
            return;
        }
        if let Op::Machine(
            op @ (Machine::Hook(_) | Machine::Read(_) | Machine::Write(_) | Machine::Update(..)),
        ) = inst.op
        {
            let known = match op {
                _ if self.bits(inst.args[0]) == Some(0) => Some(vec![0; inst.results.len()]),
                Machine::Read(access) => {
                    self.constant_pieces(&inst, &self.context.tables.accesses[access])
                }
                _ => None,
            };
            if let Some(known) = known {
                for (&result, bits) in inst.results.iter().zip(known) {
                    let constant = self.constant(self.function.values[result], bits);
                    self.aliases.set(result, constant);
                }
                return;
            }
            if let Some(places) = self.argument_pieces(&inst) {
                for (&result, place) in inst.results.iter().zip(places) {
                    let ty = self.function.values[result];
                    let argument = self.pure(Op::Machine(Machine::Argument(place)), &[], ty);
                    self.aliases.set(result, argument);
                }
                return;
            }
            self.prove_within(&mut inst);
        }
        self.function.blocks[self.block].insts.push(inst);
    }

    /// For a read at a known place of a struct that is passed by value: where its pieces lie among
    /// the arguments.
    fn argument_pieces(&self, read: &Inst) -> Option<Vec<u32>> {
        let Op::Machine(Machine::Read(access)) = read.op else {
            return None;
        };
        let Allocation::Parameter(index) = self.allocation(read.args[1])? else {
            return None;
        };
        let (module, shape) = (self.context.module, &self.context.tables.accesses[access]);
        let kernel = &module.kernels[self.context.kernel];
        let ty = kernel.params[index as usize].ty;
        let (guard, offset) = (self.bits(read.args[0])?, self.bits(read.args[2])?);
        let is_by_value = matches!(
            module.types.resolve(ty),
            Type::Record(_) | Type::Array { .. }
        );
        let fits = offset.checked_add(shape.size.into())? <= module.types.size(ty);
        (guard == 1 && is_by_value && fits && !shape.is_shadowed).then(|| {
            let start = crate::argument_offsets(module, kernel).0[index as usize] + offset as u32;
            shape
                .pieces
                .iter()
                .map(|piece| start + piece.offset)
                .collect()
        })
    }

    /// What a read at a known place of a constant variable gives.
    fn constant_pieces(&self, read: &Inst, shape: &Shape) -> Option<Vec<u64>> {
        let Allocation::Variable(variable) = self.allocation(read.args[1])? else {
            return None;
        };
        let variable = &self.context.module.variables[variable];
        let (guard, offset) = (self.bits(read.args[0])?, self.bits(read.args[2])?);
        let is_fixed = variable.space == Space::Constant && variable.initial.pointers.is_empty();
        let fits =
            offset.checked_add(shape.size.into())? <= self.context.module.types.size(variable.ty);
        if guard == 0
            || !is_fixed
            || !fits
            || shape.is_shadowed
            || self.context.options.flavour.is_observed()
        {
            return None;
        }
        let byte = |at: u64| {
            u64::from(
                variable
                    .initial
                    .bytes
                    .get(at as usize)
                    .copied()
                    .unwrap_or(0),
            )
        };
        let pieces = shape.pieces.iter().map(|piece| {
            let start = offset + u64::from(piece.offset);
            (0..piece.ty.size().into())
                .map(|index| byte(start + index) << (8 * index))
                .sum()
        });
        Some(pieces.collect())
    }

    fn prove_within(&mut self, inst: &mut Inst) {
        let is_read = matches!(inst.op, Op::Machine(Machine::Read(_)));
        let Op::Machine(
            Machine::Read(access) | Machine::Write(access) | Machine::Update(_, access),
        ) = &mut inst.op
        else {
            return;
        };
        let Some(Allocation::Variable(variable)) = self.allocation(inst.args[1]) else {
            return;
        };
        let (module, flavour) = (self.context.module, self.context.options.flavour);
        let (variable, shape) = (
            &module.variables[variable],
            &self.context.tables.accesses[*access],
        );
        let furthest = self
            .bits(inst.args[2])
            .unwrap_or(self.fact(inst.args[2]).max);
        let is_heard =
            flavour == Flavour::Debug || flavour.is_observed() && variable.space != Space::Private;
        let fits = furthest.saturating_add(shape.size.into()) <= module.types.size(variable.ty);
        if fits && !shape.is_within && !is_heard && (is_read || variable.space != Space::Constant) {
            *access = self.context.tables.access(Shape {
                is_within: true,
                ..shape.clone()
            });
        }
    }

    fn terminator(&mut self, mut end: Terminator) -> Terminator {
        end.replace_uses(|value| self.aliases.resolve(value));
        let known = end.operands().first().and_then(|&value| self.bits(value));
        match (end, known) {
            (
                Terminator::Branch {
                    then, otherwise, ..
                },
                Some(bits),
            ) => Terminator::Jump(if bits == 1 { then } else { otherwise }),
            (
                Terminator::Branch {
                    then, otherwise, ..
                },
                _,
            ) if then == otherwise && self.facts.is_some() => Terminator::Jump(then),
            (
                Terminator::Branch {
                    condition,
                    then,
                    otherwise,
                },
                _,
            ) => match self.definition(condition) {
                Some((Op::Unary(Unary::Not), &[condition])) => Terminator::Branch {
                    condition,
                    then: otherwise,
                    otherwise: then,
                },
                _ => Terminator::Branch {
                    condition,
                    then,
                    otherwise,
                },
            },
            (Terminator::Switch { cases, default, .. }, Some(bits)) => {
                let taken = cases.into_iter().find(|(case, _)| *case == bits);
                Terminator::Jump(taken.map_or(default, |(_, edge)| edge))
            }
            (end, _) => end,
        }
    }

    fn pure(&mut self, op: Op, args: &[Value], ty: Ty) -> Value {
        self.pure_as(op, args.into(), ty, None)
    }

    /// The value of a pure operation. If it has to be computed, it takes the name `result`.
    fn pure_as(&mut self, op: Op, mut args: Values, ty: Ty, result: Option<Value>) -> Value {
        if let Some(value) = self.fold(&op, &mut args, ty) {
            return value;
        }
        let (span, inlined, freedom) = self.source;
        // A rewrite must not find a built-in's freedom on the user's equal arithmetic. `Rules::All`
        // comes after any rewrite, and merges the two.
        let freedom = freedom.filter(|_| self.facts.is_none() && !args.is_empty());
        let key = (op, args, ty, freedom);
        if let Some(&(value, home)) = self.known.get(&key)
            && self.graph.dominates(home, self.block)
        {
            return value;
        }
        let (op, args, ..) = key.clone();
        let value = result.unwrap_or_else(|| self.function.values.push(ty));
        self.definitions[value] = Some((op.clone(), args.clone()));
        let is_leaf =
            args.is_empty() || matches!(op, Op::WorkItem(_)) && self.bits(args[0]).is_some();
        let inst = Inst {
            op,
            args,
            results: [value][..].into(),
            span,
            inlined,
            freedom,
        };
        match is_leaf {
            true => self.leaves.push(inst),
            false => self.function.blocks[self.block].insts.push(inst),
        }
        self.known.insert(
            key,
            (value, if is_leaf { Block::ENTRY } else { self.block }),
        );
        value
    }

    fn constant(&mut self, ty: Ty, bits: u64) -> Value {
        self.pure(Op::Const(bits & ty.mask()), &[], ty)
    }

    fn definition(&self, value: Value) -> Option<(&Op, &[Value])> {
        self.definitions[value]
            .as_ref()
            .map(|(op, args)| (op, &args[..]))
    }

    fn bits(&self, value: Value) -> Option<u64> {
        match self.definition(value)? {
            (Op::Const(bits), _) => Some(*bits),
            _ => None,
        }
    }

    fn allocation(&self, number: Value) -> Option<Allocation> {
        match self.definition(number)? {
            (Op::Machine(Machine::Number(allocation)), _) => Some(*allocation),
            _ => None,
        }
    }

    fn fact(&self, value: Value) -> Fact {
        let known = self.facts.as_ref().and_then(|facts| facts[value]);
        known.unwrap_or(Fact::anything(self.function.values[value]))
    }
}
