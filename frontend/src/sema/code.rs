//! An IR builder that tracks which values are known at build time.
//!
//! Operations on literals are folded. A value can also be known and still be computed at run time:
//! that of a `const` variable, which a debugger may change, or one that a check has to see.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use clstep_ir::{
    Array, Binary, Block, Builder, Cast, Compare, Function, Op, Span, Terminator, Ty, Unary, Value,
    VarId, eval,
};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Known {
    #[default]
    Nothing,
    /// A constant, which may be folded away.
    Literal(u64),
    /// A constant in constant expressions, but still computed at run time.
    Computed(u64),
    Address(VarId, i64),
    /// An integer that is nonzero exactly when this `Bool` is true.
    Truth(Value),
}

#[derive(Debug)]
pub(crate) struct Code {
    builder: Builder,
    known: SecondaryMap<Value, Known>,
    is_scratch: bool,
}

impl Deref for Code {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Code {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

impl Code {
    pub fn new(function: Function) -> Code {
        Code {
            builder: Builder::new(function),
            known: SecondaryMap::new(),
            is_scratch: false,
        }
    }

    /// A builder for code that is never run, such as a constant expression.
    pub fn scratch() -> Code {
        Code {
            is_scratch: true,
            ..Code::new(Function::new("", Span::default(), &[], &[]))
        }
    }

    /// Its values and blocks, in proportion to the memory that they take.
    pub fn size(&self) -> usize {
        self.function.values.len() + 2 * self.function.blocks.len()
    }

    pub fn is_scratch(&self) -> bool {
        self.is_scratch
    }

    /// The function, with the blocks that nothing reaches left empty.
    pub fn finish(mut self) -> Function {
        let reached = self.reached_blocks();
        for (block, data) in self.function.blocks.iter_mut() {
            if reached[block] {
                data.insts.shrink_to_fit();
            } else {
                (data.insts, data.end) = (Vec::new(), Terminator::Open);
            }
        }
        self.builder.finish()
    }

    pub fn reached_blocks(&self) -> SecondaryMap<Block, bool> {
        let mut reached = SecondaryMap::with_capacity(self.function.blocks.len());
        let mut pending = vec![Block::ENTRY];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut reached[block], true) {
                pending.extend(
                    self.function.blocks[block]
                        .end
                        .edges()
                        .map(|edge| edge.block),
                );
            }
        }
        reached
    }

    /// Whether any instruction so far changes something.
    pub fn has_effects(&self) -> bool {
        let reached = self.reached_blocks();
        let blocks = self
            .function
            .blocks
            .iter()
            .filter(|&(block, _)| reached[block]);
        let mut insts = blocks.flat_map(|(_, data)| &data.insts);
        insts.any(|inst| !inst.op.is_pure() && !matches!(inst.op, Op::Load(_)))
    }

    pub(super) fn known(&self, value: Value) -> Known {
        self.known[value]
    }

    pub(super) fn learn(&mut self, value: Value, known: Known) {
        self.known[value] = known;
    }

    /// Notes that `value` equals `source`, unless a debugger changes memory in between.
    pub(super) fn learn_from(&mut self, value: Value, source: Value) {
        self.known[value] = match self.known[source] {
            Known::Literal(bits) => Known::Computed(bits),
            Known::Truth(_) => Known::Nothing,
            known => known,
        };
    }

    pub fn bits(&self, value: Value) -> Option<u64> {
        match self.known[value] {
            Known::Literal(bits) | Known::Computed(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn constant(&mut self, ty: Ty, bits: u64) -> Value {
        let value = self.builder.constant(ty, bits);
        self.known[value] = Known::Literal(bits & ty.mask());
        value
    }

    pub fn address(&mut self, variable: VarId) -> Value {
        let value = self.builder.address(variable);
        self.known[value] = Known::Address(variable, 0);
        value
    }

    pub fn field(&mut self, pointer: Value, offset: u64) -> Value {
        let value = self.builder.field(pointer, offset);
        self.learn_moved(value, pointer, offset as i64);
        value
    }

    pub fn index(&mut self, base: Value, index: Value, stride: u64, array: Option<Array>) -> Value {
        let array = array.map(Arc::new);
        let value = self.value(Op::Index { stride, array }, &[base, index], Ty::Ptr);
        if let Some(index) = self.bits(index) {
            self.learn_moved(value, base, index.wrapping_mul(stride) as i64);
        }
        value
    }

    /// Keeps the pointers that are made from this one within a struct's array, or frees them.
    pub fn confine(&mut self, pointer: Value, stride: u64, array: Option<Array>) -> Value {
        if self.bits(pointer).is_some() {
            return pointer;
        }
        let array = array.map(Arc::new);
        let value = self.value(Op::Confine { stride, array }, &[pointer], Ty::Ptr);
        self.learn_moved(value, pointer, 0);
        value
    }

    fn learn_moved(&mut self, value: Value, base: Value, bytes: i64) {
        self.known[value] = match self.known[base] {
            Known::Address(variable, offset) => {
                Known::Address(variable, offset.wrapping_add(bytes))
            }
            // The classic `offsetof` takes the address of a member of null.
            Known::Literal(bits) | Known::Computed(bits) => {
                Known::Computed(bits.wrapping_add(bytes as u64))
            }
            _ => Known::Nothing,
        };
    }

    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.fold(Op::Unary(op), &[a], self.ty(a))
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.fold(Op::Binary(op), &[a, b], self.ty(a))
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.fold(Op::Compare(op), &[a, b], Ty::Bool)
    }

    pub fn cast(&mut self, op: Cast, a: Value, to: Ty) -> Value {
        let value = self.fold(Op::Cast(op), &[a], to);
        if self.ty(a) == Ty::Bool && self.known[value] == Known::Nothing {
            self.known[value] = Known::Truth(a);
        }
        value
    }

    pub fn resize(&mut self, a: Value, to: Ty, is_signed: bool) -> Value {
        match self.ty(a).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => a,
            std::cmp::Ordering::Greater => self.cast(Cast::Truncate, a, to),
            std::cmp::Ordering::Less if is_signed => self.cast(Cast::SignExtend, a, to),
            std::cmp::Ordering::Less => self.cast(Cast::ZeroExtend, a, to),
        }
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        let value = self.builder.select(condition, then, otherwise);
        if let Some(holds) = self.bits(condition) {
            self.learn_from(value, if holds != 0 { then } else { otherwise });
        }
        value
    }

    /// A branch, or a jump where the condition is a literal.
    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        match self.known[condition] {
            Known::Literal(0) => self.jump(otherwise, &[]),
            Known::Literal(_) => self.jump(then, &[]),
            _ => self.builder.branch(condition, then, otherwise),
        }
    }

    /// Jumps to `block`, and goes on in it.
    pub fn fall_into(&mut self, block: Block) {
        self.jump(block, &[]);
        self.switch_to(block);
    }

    /// Goes on in a block that nothing reaches, as after a `return`.
    pub fn start_dead_block(&mut self) {
        let block = self.add_block(&[]);
        self.switch_to(block);
    }

    /// How many instructions the current block has.
    pub fn position(&self) -> usize {
        self.function.blocks[self.block].insts.len()
    }

    /// Evaluates what others have added to the current block since `position`.
    pub fn learn_since(&mut self, position: usize) {
        for inst in &self.builder.function.blocks[self.builder.block].insts[position..] {
            if let [result] = inst.results[..]
                && let Some(bits) = self.evaluate(&inst.op, &inst.args, self.ty(result))
            {
                self.known[result] = Known::Computed(bits);
            }
        }
    }

    fn evaluate(&self, op: &Op, args: &[Value], result: Ty) -> Option<u64> {
        let bits: Option<SmallVec<[u64; 3]>> = args.iter().map(|&arg| self.bits(arg)).collect();
        let operand = args.first().map_or(result, |&arg| self.ty(arg));
        let bits = bits?;
        let divides = matches!(
            op,
            Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem)
        );
        if divides && bits[1] == 0 {
            return None;
        }
        eval::pure(op, &bits, operand, result)
    }

    fn fold(&mut self, op: Op, args: &[Value], result: Ty) -> Value {
        let evaluated = self
            .bits(args[0])
            .and_then(|_| self.evaluate(&op, args, result));
        let Some(bits) = evaluated else {
            return self.value(op, args, result);
        };
        let is_literal = |&arg: &Value| matches!(self.known[arg], Known::Literal(_));
        if args.iter().all(is_literal) && !self.is_out_of_range(&op, args, result, bits) {
            return self.constant(result, bits);
        }
        let value = self.value(op, args, result);
        self.known[value] = Known::Computed(bits);
        value
    }

    /// Whether the `overflow` or `conversion` check would report an operation on known values.
    fn is_out_of_range(&self, op: &Op, args: &[Value], result: Ty, bits: u64) -> bool {
        let arg = |index: usize| self.bits(args[index]).unwrap_or_default();
        let signed = |bits| i128::from(eval::signed(result, bits));
        let whole_part = || eval::float(self.ty(args[0]), arg(0)).trunc();
        match op {
            Op::Binary(Binary::SAdd) => signed(arg(0)) + signed(arg(1)) != signed(bits),
            Op::Binary(Binary::SSub) => signed(arg(0)) - signed(arg(1)) != signed(bits),
            Op::Binary(Binary::SMul) => signed(arg(0)) * signed(arg(1)) != signed(bits),
            Op::Cast(Cast::FloatToSigned) => whole_part() != signed(bits) as f64,
            Op::Cast(Cast::FloatToUnsigned) => whole_part() != bits as f64,
            _ => false,
        }
    }
}
