//! Appends instructions to a function.

use cranelift_entity::SecondaryMap;

use crate::{
    Access, Binary, Block, Cast, Compare, Edge, FreedomId, Function, Inlined, Inst, Op, Span,
    Terminator, Ty, Unary, Value, Values, VarId,
};

#[derive(Debug)]
pub struct Builder {
    pub function: Function,
    /// Where instructions go.
    pub block: Block,
    /// The span that they get.
    pub span: Span,
    pub inlined: Inlined,
    pub freedom: Option<FreedomId>,
    /// The blocks that it has switched to, in order.
    entered: Vec<Block>,
}

impl Builder {
    pub fn new(function: Function) -> Builder {
        Builder {
            block: Block::ENTRY,
            span: function.span,
            inlined: Inlined::default(),
            freedom: None,
            entered: vec![Block::ENTRY],
            function,
        }
    }

    /// The function, with its blocks numbered in the order in which they were first entered.
    pub fn finish(self) -> Function {
        let mut function = self.function;
        let mut old = std::mem::take(&mut function.blocks);
        let mut numbers = SecondaryMap::<Block, Option<Block>>::new();
        for block in self.entered.into_iter().chain(old.keys()) {
            numbers[block]
                .get_or_insert_with(|| function.blocks.push(std::mem::take(&mut old[block])));
        }
        for edge in (function.blocks.values_mut()).flat_map(|data| data.end.edges_mut()) {
            edge.block = numbers[edge.block].expect("every block has a number");
        }
        function
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.function.values[value]
    }

    pub fn inst(&mut self, op: Op, args: &[Value], results: &[Ty]) -> Values {
        let results: Values = results
            .iter()
            .map(|&ty| self.function.values.push(ty))
            .collect();
        self.function.blocks[self.block].insts.push(Inst {
            op,
            args: args.into(),
            results: results.clone(),
            span: self.span,
            inlined: self.inlined,
            freedom: self.freedom,
        });
        results
    }

    /// An instruction with one result.
    pub fn value(&mut self, op: Op, args: &[Value], result: Ty) -> Value {
        self.inst(op, args, &[result])[0]
    }

    /// An instruction with no result.
    pub fn effect(&mut self, op: Op, args: &[Value]) {
        self.inst(op, args, &[]);
    }

    /// The low bits of `bits`, as a value of any type.
    pub fn constant(&mut self, ty: Ty, bits: u64) -> Value {
        self.value(Op::Const(bits & ty.mask()), &[], ty)
    }

    pub fn int(&mut self, ty: Ty, value: i64) -> Value {
        self.constant(ty, value as u64)
    }

    pub fn float(&mut self, ty: Ty, value: f64) -> Value {
        match ty {
            Ty::F32 => self.constant(ty, (value as f32).to_bits().into()),
            _ => self.constant(ty, value.to_bits()),
        }
    }

    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.value(Op::Unary(op), &[a], self.ty(a))
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.value(Op::Binary(op), &[a, b], self.ty(a))
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.value(Op::Compare(op), &[a, b], Ty::Bool)
    }

    pub fn cast(&mut self, op: Cast, a: Value, to: Ty) -> Value {
        self.value(Op::Cast(op), &[a], to)
    }

    /// Extends or truncates an integer or a `Bool`, as the sizes require.
    pub fn resize(&mut self, a: Value, to: Ty, is_signed: bool) -> Value {
        match self.ty(a).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => a,
            std::cmp::Ordering::Greater => self.cast(Cast::Truncate, a, to),
            std::cmp::Ordering::Less if is_signed => self.cast(Cast::SignExtend, a, to),
            std::cmp::Ordering::Less => self.cast(Cast::ZeroExtend, a, to),
        }
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.value(Op::Select, &[condition, then, otherwise], self.ty(then))
    }

    pub fn address(&mut self, variable: VarId) -> Value {
        self.value(Op::Address(variable), &[], Ty::Ptr)
    }

    pub fn field(&mut self, pointer: Value, offset: u64) -> Value {
        self.value(Op::Field(offset), &[pointer], Ty::Ptr)
    }

    /// Pointer arithmetic: `pointer + index`, for elements of `stride` bytes.
    pub fn index(&mut self, pointer: Value, index: Value, stride: u64) -> Value {
        self.value(
            Op::Index {
                stride,
                array: None,
            },
            &[pointer, index],
            Ty::Ptr,
        )
    }

    pub fn load(&mut self, pointer: Value, ty: Ty, lanes: usize, access: Access) -> Values {
        self.inst(Op::Load(access), &[pointer], &[ty; 16][..lanes])
    }

    pub fn store(&mut self, pointer: Value, lanes: &[Value], access: Access) {
        let args: Values = std::iter::once(pointer)
            .chain(lanes.iter().copied())
            .collect();
        self.effect(Op::Store(access), &args);
    }

    pub fn add_block(&mut self, params: &[Ty]) -> Block {
        self.function.add_block(params)
    }

    /// Goes on in `block`, and gives its parameters.
    pub fn switch_to(&mut self, block: Block) -> Values {
        self.block = block;
        self.entered.push(block);
        self.function.blocks[block].params.clone()
    }

    /// Whether the current block still lacks its terminator.
    pub fn is_open(&self) -> bool {
        matches!(self.function.blocks[self.block].end, Terminator::Open)
    }

    pub fn end(&mut self, terminator: Terminator) {
        let block = &mut self.function.blocks[self.block];
        block.end = terminator;
        block.end_span = self.span;
        block.end_inlined = self.inlined;
    }

    pub fn jump(&mut self, block: Block, args: &[Value]) {
        self.end(Terminator::Jump(Edge {
            block,
            args: args.into(),
        }));
    }

    pub fn branch(&mut self, condition: Value, then: impl Into<Edge>, otherwise: impl Into<Edge>) {
        self.end(Terminator::Branch {
            condition,
            then: then.into(),
            otherwise: otherwise.into(),
        });
    }

    pub fn ret(&mut self, values: &[Value]) {
        self.end(Terminator::Return(values.into()));
    }
}
