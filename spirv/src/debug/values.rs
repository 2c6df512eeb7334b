//! Keeps values in variables for the debugger's sake: those of optimised code, and pointers that a
//! function is given. Nothing reads these variables, so only the debugger's code has them.

use clstep_ir::{
    Access, Block, Cast, FuncId, Function, Graph, Inlined, Inst, Op, Span, Ty, Type, TypeId, Types,
    Value, Values, VarId,
};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::Reader;
use super::entries::{Entry, tag};
use crate::{Constant, Id, Listing, names};

/// A variable with more scalars than this is not kept.
const MAX_SCALARS: usize = 256;

/// Before an instruction, or with the block's length before its terminator.
pub type Position = (Block, usize);
pub const START: Position = (Block::ENTRY, 0);

/// Just after a value that a function is given, or that it computes in its first block.
pub fn when_given(function: &Function, value: Value) -> Option<Position> {
    let mut insts = function.blocks[Block::ENTRY].insts.iter();
    match function.params().contains(&value) {
        true => Some(START),
        false => Some((
            Block::ENTRY,
            insts.position(|it| it.results.contains(&value))? + 1,
        )),
    }
}

/// Instructions that are yet to join a function.
#[derive(Default)]
pub struct Additions(FxHashMap<Position, Vec<Inst>>);

impl Additions {
    pub fn take(&mut self, block: Block, position: usize) -> Vec<Inst> {
        self.0.remove(&(block, position)).unwrap_or_default()
    }

    pub fn add(
        &mut self,
        function: &mut Function,
        at: Position,
        op: Op,
        args: &[Value],
        result: Option<Ty>,
    ) -> Option<Value> {
        let result = result.map(|ty| function.values.push(ty));
        self.0.entry(at).or_default().push(Inst {
            op,
            args: args.into(),
            results: result.into_iter().collect(),
            span: Span::default(),
            inlined: Inlined::default(),
            freedom: None,
        });
        result
    }

    pub fn value(
        &mut self,
        function: &mut Function,
        at: Position,
        op: Op,
        args: &[Value],
        ty: Ty,
    ) -> Value {
        (self.add(function, at, op, args, Some(ty))).expect("it was given a type")
    }

    pub fn store(
        &mut self,
        function: &mut Function,
        at: Position,
        variable: VarId,
        offset: u64,
        part: Part,
    ) {
        let value = match part {
            Part::Bits(ty, bits) => self.value(function, at, Op::Const(bits & ty.mask()), &[], ty),
            Part::Value(value) => value,
        };
        let value = match function.values[value] {
            Ty::Bool => self.value(function, at, Op::Cast(Cast::ZeroExtend), &[value], Ty::I8),
            _ => value,
        };
        let mut pointer = self.value(function, at, Op::Address(variable), &[], Ty::Ptr);
        if offset != 0 {
            pointer = self.value(function, at, Op::Field(offset), &[pointer], Ty::Ptr);
        }
        self.add(
            function,
            at,
            Op::Store(Access::aligned(1)),
            &[pointer, value],
            None,
        );
    }
}

/// One scalar of a value.
#[derive(Clone, Copy)]
pub enum Part {
    Value(Value),
    Bits(Ty, u64),
}

/// What a `DebugExpression` says, if it is one of the simple kinds.
#[derive(Default)]
pub struct Expression {
    pub is_indirect: bool,
    /// The value is only these bytes of the variable.
    pub fragment: Option<std::ops::Range<u64>>,
}

impl Expression {
    pub fn read(expression: Option<Entry>) -> Option<Expression> {
        const DEREF: u32 = 0;
        const SWAP: u32 = 5;
        const XDEREF: u32 = 6;
        const STACK_VALUE: u32 = 7;
        const CONSTANT: u32 = 8;
        const FRAGMENT: u32 = 9;
        let expression = expression?;
        let steps = (0..expression.operands.len()).map(|index| {
            let step = expression.entry(index)?;
            Some((step.number(0)?, step))
        });
        let steps: Vec<_> = steps.collect::<Option<_>>()?;
        let (mut found, mut rest) = (Expression::default(), &steps[..]);
        loop {
            rest = match rest {
                [] => return Some(found),
                // This only names an address space.
                [(CONSTANT, _), (SWAP, _), (XDEREF, _), rest @ ..]
                | [(STACK_VALUE, _), rest @ ..] => rest,
                [(DEREF, _), rest @ ..] if !found.is_indirect => {
                    found.is_indirect = true;
                    rest
                }
                [(FRAGMENT, step), rest @ ..] => {
                    let [offset, size] = [step.number(1)?, step.number(2)?].map(u64::from);
                    found.fragment = Some(offset / 8..(offset + size) / 8);
                    rest
                }
                _ => return None,
            };
        }
    }
}

/// Finds the position in a function's IR of each debug instruction.
pub struct Positions {
    /// For instructions of the module, in order, where their code starts.
    starts: Vec<(usize, Position)>,
    /// Where each value can first be used.
    ready: SecondaryMap<Value, Option<Position>>,
    graph: Graph,
}

impl Positions {
    pub fn new(function: &Function, listing: &Listing) -> Positions {
        let (graph, mut starts, mut ready) =
            (Graph::new(function), Vec::new(), SecondaryMap::new());
        for &block in &graph.order {
            let data = &function.blocks[block];
            data.params
                .iter()
                .for_each(|&it| ready[it] = Some((block, 0)));
            let mut note = |span, position| {
                starts.extend(
                    listing
                        .instruction_at(span)
                        .map(|it| (it, (block, position))),
                );
            };
            for (position, inst) in data.insts.iter().enumerate() {
                inst.results
                    .iter()
                    .for_each(|&it| ready[it] = Some((block, position + 1)));
                note(inst.span, position);
            }
            note(data.end_span, data.insts.len());
        }
        starts.sort_by_key(|it| it.0);
        Positions {
            starts,
            ready,
            graph,
        }
    }

    /// The position of the instruction with this index, if all these parts are known there.
    pub fn with_parts(&self, index: usize, parts: &[Part]) -> Option<Position> {
        let (_, at) = *self
            .starts
            .get(self.starts.partition_point(|it| it.0 < index))?;
        let is_ready = |part: &Part| match *part {
            Part::Bits(..) => true,
            Part::Value(value) => self.ready[value].is_some_and(|(block, position)| {
                self.graph.dominates(block, at.0) && (block != at.0 || position <= at.1)
            }),
        };
        parts.iter().all(is_ready).then_some(at)
    }
}

/// The offset and the size of each scalar of a type. `None` if there are too many.
pub fn scalars(types: &Types, ty: TypeId) -> Option<Vec<(u64, u64)>> {
    let (mut found, mut pending, mut visited) = (Vec::new(), vec![(0, ty)], 0);
    while let Some((start, ty)) = pending.pop() {
        visited += 1;
        match *types.resolve(ty) {
            _ if visited + pending.len() > 2 * MAX_SCALARS => return None,
            Type::Vector(lane, count) => {
                found.extend(
                    (0..count.into()).map(|it: u64| (start + it * lane.size(), lane.size())),
                );
            }
            Type::Array { length, .. } if length > MAX_SCALARS as u64 => return None,
            Type::Array {
                element,
                length,
                stride,
            } => {
                pending.extend((0..length).rev().map(|it| (start + it * stride, element)));
            }
            Type::Record(id) => {
                let fields = types.records[id].fields.iter().rev();
                pending.extend(fields.map(|it| (start + it.offset, it.ty)));
            }
            _ => found.push((start, types.size(ty))),
        }
    }
    (found.len() <= MAX_SCALARS).then_some(found)
}

/// The bytes of a member, an element or a lane.
fn child(types: &Types, ty: TypeId, index: u64) -> Option<(u64, u64, Option<TypeId>)> {
    match *types.resolve(ty) {
        Type::Vector(lane, _) => Some((index.checked_mul(lane.size())?, lane.size(), None)),
        Type::Array {
            element, stride, ..
        } => Some((
            index.checked_mul(stride)?,
            types.size(element),
            Some(element),
        )),
        Type::Record(id) => {
            let field = types.records[id].fields.get(usize::try_from(index).ok()?)?;
            Some((field.offset, types.size(field.ty), Some(field.ty)))
        }
        _ => None,
    }
}

/// A scalar that goes to an offset in a variable.
pub type Assignment = (Position, u64, Part);

impl<'a> Reader<'a> {
    /// `None` for a value that the compiler has dropped.
    pub(super) fn parts(&self, id: Id) -> Option<Vec<Part>> {
        if let Some(values) = self.origins.values.get(&id) {
            return Some(values.iter().copied().map(Part::Value).collect());
        }
        let ty = self
            .declarations
            .type_of(id)
            .ok()
            .filter(|it| !it.is_held_in_memory())?;
        let (mut bits, mut pending) = (Vec::new(), vec![(ty, self.declarations.constant(id)?)]);
        while let Some((ty, constant)) = pending.pop() {
            match (ty.child_count(), constant) {
                (_, Constant::Undefined) => return None,
                (0, _) => bits.push(constant.bits()?),
                (count, _) if count + pending.len() as u64 > MAX_SCALARS as u64 => return None,
                (count, _) => {
                    for index in (0..count).rev() {
                        pending.push((ty.child(index).ok()?.0, constant.child(index)));
                    }
                }
            }
        }
        Some(
            ty.parts()
                .into_iter()
                .zip(bits)
                .map(|(ty, bits)| Part::Bits(ty, bits))
                .collect(),
        )
    }

    /// What a variable's `DebugValue`s store in it. `None` unless they tell all of it at all times,
    /// since a debugger must show no stale value.
    pub(super) fn assignments(
        &self,
        function: FuncId,
        ty: TypeId,
        updates: &[(usize, Entry<'a>)],
        positions: &Positions,
    ) -> Option<Vec<Assignment>> {
        let (types, function) = (&self.module.types, &self.module.functions[function]);
        let all = scalars(types, ty)?;
        let mut assignments = Vec::new();
        for &(index, update) in updates.iter().filter(|it| it.1.tag == tag::VALUE) {
            let expression = Expression::read(update.entry(2)).filter(|it| !it.is_indirect)?;
            let (mut bytes, mut part) = (expression.fragment.unwrap_or(0..u64::MAX), Some(ty));
            for operand in 3..update.operands.len() {
                let (offset, size, inner) = child(types, part?, update.constant(operand)?)?;
                let start = bytes.start.checked_add(offset)?;
                (bytes, part) = (start..start.saturating_add(size), inner);
            }
            let id = update.word(1)?;
            let is_undefined =
                (self.declarations.binary.definition(id)).ok()?.op == names::Op::Undef;
            let parts = self.parts(id).filter(|_| !is_undefined)?;
            let at = positions.with_parts(index, &parts)?;
            let targets: Vec<_> = all.iter().filter(|it| bytes.contains(&it.0)).collect();
            let size = |part: &Part| match *part {
                Part::Value(value) => u64::from(function.values[value].size()),
                Part::Bits(ty, _) => ty.size().into(),
            };
            if !targets.iter().map(|it| it.1).eq(parts.iter().map(size)) {
                return None;
            }
            assignments.extend(
                targets
                    .iter()
                    .zip(parts)
                    .map(|(target, part)| (at, target.0, part)),
            );
        }
        let is_told = |scalar: &(u64, u64)| assignments.iter().any(|it| it.1 == scalar.0);
        (!all.is_empty() && all.iter().all(is_told)).then_some(assignments)
    }
}

/// The values in which a kernel's function receives each parameter.
pub fn parameter_values(
    types: &Types,
    function: &Function,
    parameters: impl Iterator<Item = TypeId>,
) -> Vec<Values> {
    let mut values = function.params().iter().copied();
    let count = |ty| match *types.resolve(ty) {
        Type::Vector(_, lanes) => lanes.into(),
        _ => 1,
    };
    parameters
        .map(|ty| values.by_ref().take(count(ty)).collect())
        .collect()
}
