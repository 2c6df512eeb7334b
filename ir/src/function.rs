//! Functions: blocks of instructions over scalar values.

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

use crate::{FreedomId, Inlined, Op, ScopeId, Span, TypeId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "b");

impl Block {
    /// Its parameters are the function's, and no edge leads to it.
    pub const ENTRY: Block = Block(0);
}

pub type Values = SmallVec<[Value; 4]>;

/// Integers have no sign; operations do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Ty {
    /// The result of a comparison. It is never loaded or stored.
    Bool,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    /// A pointer into any address space: see [`address`](crate::address).
    Ptr,
}

impl Ty {
    #[inline]
    pub fn size(self) -> u32 {
        match self {
            Ty::Bool | Ty::I8 => 1,
            Ty::I16 => 2,
            Ty::I32 | Ty::F32 => 4,
            Ty::I64 | Ty::F64 | Ty::Ptr => 8,
        }
    }

    pub fn bits(self) -> u32 {
        if self == Ty::Bool { 1 } else { self.size() * 8 }
    }

    /// The bits that a value of this type uses.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn is_float(self) -> bool {
        matches!(self, Ty::F32 | Ty::F64)
    }

    pub fn is_int(self) -> bool {
        matches!(self, Ty::I8 | Ty::I16 | Ty::I32 | Ty::I64)
    }

    /// The integer type of the same size.
    pub fn as_int(self) -> Ty {
        match self.size() {
            1 => Ty::I8,
            2 => Ty::I16,
            4 => Ty::I32,
            _ => Ty::I64,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub args: Values,
    pub results: Values,
    pub span: Span,
    pub inlined: Inlined,
    /// Set if it belongs to a built-in whose result may differ on a device.
    pub freedom: Option<FreedomId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub block: Block,
    /// One for each parameter of the block.
    pub args: Values,
}

impl From<Block> for Edge {
    fn from(block: Block) -> Edge {
        Edge {
            block,
            args: Values::new(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub enum Terminator {
    /// The block is not finished. Only a block that nothing reaches may stay so.
    #[default]
    Open,
    Jump(Edge),
    /// `condition` is a `Bool`.
    Branch {
        condition: Value,
        then: Edge,
        otherwise: Edge,
    },
    /// Cases are distinct, and zero-extended from the integer's type.
    Switch {
        value: Value,
        cases: Vec<(u64, Edge)>,
        default: Edge,
    },
    Return(Values),
}

impl Terminator {
    pub fn edges(&self) -> impl DoubleEndedIterator<Item = &Edge> {
        let (cases, first, last): (&[_], _, _) = match self {
            Terminator::Open | Terminator::Return(_) => (&[], None, None),
            Terminator::Jump(edge) => (&[], None, Some(edge)),
            Terminator::Branch {
                then, otherwise, ..
            } => (&[], Some(then), Some(otherwise)),
            Terminator::Switch { cases, default, .. } => (cases, None, Some(default)),
        };
        cases.iter().map(|(_, edge)| edge).chain(first).chain(last)
    }

    pub fn edges_mut(&mut self) -> impl Iterator<Item = &mut Edge> {
        let (cases, first, last): (&mut [_], _, _) = match self {
            Terminator::Open | Terminator::Return(_) => (&mut [], None, None),
            Terminator::Jump(edge) => (&mut [], None, Some(edge)),
            Terminator::Branch {
                then, otherwise, ..
            } => (&mut [], Some(then), Some(otherwise)),
            Terminator::Switch { cases, default, .. } => (cases, None, Some(default)),
        };
        cases
            .iter_mut()
            .map(|(_, edge)| edge)
            .chain(first)
            .chain(last)
    }

    /// The edge that it takes when its condition, if it has one, has these bits.
    pub fn taken(&self, condition: u64) -> Option<&Edge> {
        match self {
            Terminator::Open | Terminator::Return(_) => None,
            Terminator::Jump(edge) => Some(edge),
            Terminator::Branch { then, .. } if condition != 0 => Some(then),
            Terminator::Branch { otherwise, .. } => Some(otherwise),
            Terminator::Switch { cases, default, .. } => {
                let case = cases.iter().find(|(case, _)| *case == condition);
                Some(case.map_or(default, |(_, edge)| edge))
            }
        }
    }

    /// The values that it uses itself, without those that its edges pass on.
    pub fn operands(&self) -> &[Value] {
        match self {
            Terminator::Open | Terminator::Jump(_) => &[],
            Terminator::Branch {
                condition: value, ..
            }
            | Terminator::Switch { value, .. } => std::slice::from_ref(value),
            Terminator::Return(values) => values,
        }
    }

    pub fn uses(&self) -> impl Iterator<Item = Value> {
        let passed = self.edges().flat_map(|edge| &edge.args);
        self.operands().iter().chain(passed).copied()
    }

    pub fn replace_uses(&mut self, mut replace: impl FnMut(Value) -> Value) {
        match self {
            Terminator::Open | Terminator::Jump(_) => {}
            Terminator::Branch {
                condition: value, ..
            }
            | Terminator::Switch { value, .. } => {
                *value = replace(*value);
            }
            Terminator::Return(values) => values.iter_mut().for_each(|v| *v = replace(*v)),
        }
        for value in self.edges_mut().flat_map(|edge| &mut edge.args) {
            *value = replace(*value);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: Values,
    pub insts: Vec<Inst>,
    pub end: Terminator,
    /// The source of the terminator: for a branch, its condition.
    pub end_span: Span,
    pub end_inlined: Inlined,
}

/// Parameters and results are flat: a vector is its lanes. A struct or union is passed as a `Ptr`
/// from which the callee copies, and returned through a `Ptr` that comes before the parameters.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    /// Its name in its definition.
    pub span: Span,
    /// The source's return type; `None` for `void` and for built-ins.
    pub return_type: Option<TypeId>,
    /// The body of a built-in for one set of argument types, named like `exp.f32`. It is always
    /// inlined and takes the span of its call, so users never see inside it.
    pub is_builtin: bool,
    /// A compiler has optimised it, so its faults and places may not be those of its source.
    pub is_optimized: bool,
    pub results: Vec<Ty>,
    /// In a module they are in the order of the source, so that a loop runs from the target of a
    /// backward edge to the last such edge.
    pub blocks: PrimaryMap<Block, BlockData>,
    pub values: PrimaryMap<Value, Ty>,
}

impl Function {
    /// A function with an empty entry block.
    pub fn new(name: impl Into<String>, span: Span, params: &[Ty], results: &[Ty]) -> Function {
        let mut function = Function {
            name: name.into(),
            span,
            return_type: None,
            is_builtin: false,
            is_optimized: false,
            results: results.to_vec(),
            blocks: PrimaryMap::new(),
            values: PrimaryMap::new(),
        };
        function.add_block(params);
        function
    }

    pub fn params(&self) -> &[Value] {
        &self.blocks[Block::ENTRY].params
    }

    pub fn add_block(&mut self, params: &[Ty]) -> Block {
        let params = params.iter().map(|&ty| self.values.push(ty)).collect();
        self.blocks.push(BlockData {
            params,
            ..BlockData::default()
        })
    }

    /// The scope and the span of its first statement. Built-ins and library code have none.
    pub fn first_statement(&self) -> Option<(ScopeId, Span)> {
        self.insts().find_map(|inst| match inst.op {
            Op::Statement(scope) => Some((scope, inst.span)),
            _ => None,
        })
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.values().flat_map(|block| &block.insts)
    }
}
