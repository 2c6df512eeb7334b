//! Small tools for rewriting a function in place.

use clstep_ir::machine::{EventId, Machine};
use clstep_ir::{
    Binary, Block, Builder, Compare, Function, Inst, Op, Span, Ty, Unary, Value, Values,
};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use crate::{Shape, Tables};

/// Lends a function to a builder.
pub fn with_builder<T>(function: &mut Function, edit: impl FnOnce(&mut Builder) -> T) -> T {
    let empty = Function::new("", Span::default(), &[], &[]);
    let mut builder = Builder::new(std::mem::replace(function, empty));
    let result = edit(&mut builder);
    *function = builder.function;
    result
}

pub trait Edit {
    /// Empties a block and goes on in it, giving what it held.
    fn reopen(&mut self, block: Block) -> Vec<Inst>;
    /// Gives the next instructions the source of this one.
    fn follow(&mut self, inst: &Inst);
    fn follow_terminator(&mut self);
    fn keep(&mut self, inst: Inst);
    fn machine(&mut self, op: Machine, args: &[Value], result: Ty) -> Value;
    fn binary_with(&mut self, op: Binary, a: Value, constant: u64) -> Value;
    fn compare_with(&mut self, op: Compare, a: Value, constant: u64) -> Value;
    fn not(&mut self, condition: Value) -> Value;
    fn hook(
        &mut self,
        event: EventId,
        condition: Value,
        operands: &[Value],
        results: &[Ty],
    ) -> Values;
}

impl Edit for Builder {
    fn reopen(&mut self, block: Block) -> Vec<Inst> {
        self.block = block;
        let insts = &mut self.function.blocks[block].insts;
        std::mem::replace(insts, Vec::with_capacity(insts.len()))
    }

    fn follow(&mut self, inst: &Inst) {
        (self.span, self.inlined) = (inst.span, inst.inlined);
        self.freedom = inst.freedom;
    }

    fn follow_terminator(&mut self) {
        let block = &self.function.blocks[self.block];
        (self.span, self.inlined) = (block.end_span, block.end_inlined);
        self.freedom = None;
    }

    fn keep(&mut self, inst: Inst) {
        self.function.blocks[self.block].insts.push(inst);
    }

    fn machine(&mut self, op: Machine, args: &[Value], result: Ty) -> Value {
        self.value(Op::Machine(op), args, result)
    }

    fn binary_with(&mut self, op: Binary, a: Value, constant: u64) -> Value {
        let constant = self.constant(self.ty(a), constant);
        self.binary(op, a, constant)
    }

    fn compare_with(&mut self, op: Compare, a: Value, constant: u64) -> Value {
        let constant = self.constant(self.ty(a), constant);
        self.compare(op, a, constant)
    }

    fn not(&mut self, condition: Value) -> Value {
        self.unary(Unary::Not, condition)
    }

    fn hook(
        &mut self,
        event: EventId,
        condition: Value,
        operands: &[Value],
        results: &[Ty],
    ) -> Values {
        let args: Values = std::iter::once(condition)
            .chain(operands.iter().copied())
            .collect();
        self.inst(Op::Machine(Machine::Hook(event)), &args, results)
    }
}

/// Values that others stand for.
#[derive(Default)]
pub struct Aliases(SecondaryMap<Value, PackedOption<Value>>);

impl Aliases {
    pub fn set(&mut self, old: Value, new: Value) {
        self.0[old] = new.into();
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(next) = self.0[value].expand() {
            value = next;
        }
        value
    }

    pub fn apply(&self, function: &mut Function) {
        for block in function.blocks.values_mut() {
            for arg in block.insts.iter_mut().flat_map(|inst| &mut inst.args) {
                *arg = self.resolve(*arg);
            }
            block.end.replace_uses(|value| self.resolve(value));
        }
    }
}

/// The instruction that defines each value, unless it is a block's parameter.
pub type Definitions<'a> = SecondaryMap<Value, Option<&'a Inst>>;

pub fn definitions(function: &Function) -> Definitions<'_> {
    let mut definitions = SecondaryMap::with_capacity(function.values.len());
    for inst in function.insts() {
        for &result in &inst.results {
            definitions[result] = Some(inst);
        }
    }
    definitions
}

/// The number in a pointer that was packed here.
pub fn packed_number(
    definitions: &SecondaryMap<Value, Option<&Inst>>,
    packed: Value,
) -> Option<Value> {
    definitions[packed]
        .filter(|def| def.op == Op::Machine(Machine::Pack))
        .map(|def| def.args[0])
}

/// The block that defines each value.
pub fn homes(function: &Function) -> SecondaryMap<Value, Block> {
    let mut homes = SecondaryMap::with_default(Block::ENTRY);
    for (block, data) in function.blocks.iter() {
        for &value in data
            .params
            .iter()
            .chain(data.insts.iter().flat_map(|inst| &inst.results))
        {
            homes[value] = block;
        }
    }
    homes
}

pub fn size(function: &Function) -> usize {
    function
        .blocks
        .values()
        .map(|block| block.insts.len())
        .sum()
}

/// The shape of a load or a store, and whether it is a store.
pub fn plain_access<'a>(inst: &Inst, tables: &'a Tables) -> Option<(&'a Shape, bool)> {
    match inst.op {
        Op::Machine(Machine::Read(access)) => Some((&tables.accesses[access], false)),
        Op::Machine(Machine::Write(access)) => Some((&tables.accesses[access], true)),
        _ => None,
    }
}
