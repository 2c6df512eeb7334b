//! The places in a kernel where a device has a choice.

use std::collections::HashMap;

use clstep_ir::machine::Machine;
use clstep_ir::{
    Binary, Block, Cast, Freedom, FuncId, Function, Inst, Module, Op, Scalar, Span, Ty, Unary,
    Value,
};

use super::oracle::Question;

/// An instruction on floats. It is the same in each compilation of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SiteId {
    pub span: Span,
    function: FuncId,
    /// Among those with its span: the lanes of a vector, or the operations of a macro.
    ordinal: u32,
}

#[derive(Clone, Debug)]
pub(super) enum Role {
    /// An addition or a subtraction, with each operand that is a product.
    Sum([Option<Product>; 2]),
    Mad,
    Product,
    /// A built-in or a division, whose last bits are the device's to choose.
    Inexact(Question),
    Other,
}

#[derive(Clone, Debug)]
pub(super) struct Product {
    pub factors: [Value; 2],
    pub is_negated: bool,
    /// It divides by this constant, which a compiler may turn into a multiplication.
    pub divisor: Option<u64>,
    pub is_in_expression: bool,
    pub is_in_block: bool,
    pub uses: u32,
    pub feeds_only_sums: bool,
}

/// A site, and where it is in its function.
pub(super) struct Site {
    pub id: SiteId,
    pub role: Role,
    pub block: Block,
    pub position: usize,
}

pub(super) fn sites(module: &Module, id: FuncId, function: &Function) -> Vec<Site> {
    let flow = Flow::new(function);
    let (mut sites, mut ordinals) = (Vec::new(), HashMap::new());
    for (block, data) in function.blocks.iter() {
        for (position, inst) in data.insts.iter().enumerate() {
            let Some(role) = flow.role(module, block, inst) else {
                continue;
            };
            let ordinal = *ordinals
                .entry(inst.span)
                .and_modify(|count| *count += 1)
                .or_insert(0);
            sites.push(Site {
                id: SiteId {
                    span: inst.span,
                    function: id,
                    ordinal,
                },
                role,
                block,
                position,
            });
        }
    }
    sites
}

pub(super) fn callees(function: &Function) -> Vec<FuncId> {
    let callee = |inst: &Inst| match inst.op {
        Op::Machine(Machine::Invoke(callee, _)) => Some(callee),
        _ => None,
    };
    function.insts().filter_map(callee).collect()
}

/// Where each value comes from, and where it goes.
struct Flow<'a> {
    function: &'a Function,
    definitions: HashMap<Value, (Block, &'a Inst)>,
    /// All uses, and those by sums.
    uses: HashMap<Value, (u32, u32)>,
}

impl<'a> Flow<'a> {
    fn new(function: &'a Function) -> Flow<'a> {
        let mut flow = Flow {
            function,
            definitions: HashMap::new(),
            uses: HashMap::new(),
        };
        for (block, data) in function.blocks.iter() {
            data.end
                .uses()
                .for_each(|value| flow.uses.entry(value).or_default().0 += 1);
            for inst in &data.insts {
                flow.definitions
                    .extend(inst.results.iter().map(|&result| (result, (block, inst))));
                let is_sum = matches!(inst.op, Op::Binary(Binary::FAdd | Binary::FSub));
                for &arg in &inst.args {
                    let (all, by_sums) = flow.uses.entry(arg).or_default();
                    (*all, *by_sums) = (*all + 1, *by_sums + u32::from(is_sum));
                }
            }
        }
        flow
    }

    fn role(&self, module: &Module, block: Block, inst: &Inst) -> Option<Role> {
        let is_float = |value: &Value| self.function.values[*value].is_float();
        let question = |name: &str, scalar, lanes| {
            let constants = [0, 1].map(|at| self.constant(*inst.args.get(at)?));
            Role::Inexact(Question {
                name: name.into(),
                scalar,
                arity: inst.args.len(),
                lanes,
                constants,
            })
        };
        Some(match inst.op {
            Op::Binary(Binary::FAdd | Binary::FSub) => {
                Role::Sum([0, 1].map(|at| self.product(inst.args[at], block, inst)))
            }
            Op::Binary(Binary::FMul) => Role::Product,
            Op::Binary(Binary::FDiv) => {
                let is_single = self.function.values[inst.args[0]] == Ty::F32;
                question(
                    Question::DIVISION,
                    if is_single {
                        Scalar::Float
                    } else {
                        Scalar::Double
                    },
                    1,
                )
            }
            Op::Machine(Machine::Invoke(callee, _)) if module.functions[callee].is_builtin => {
                match &module.freedoms[inst.freedom?] {
                    Freedom::MultiplyAdd => Role::Mad,
                    Freedom::Function { function, .. } => {
                        question(&function.name, function.scalar, function.lanes)
                    }
                    _ => Role::Other,
                }
            }
            Op::Cast(Cast::Bits) | Op::Unary(Unary::FNeg | Unary::FAbs) => return None,
            Op::Fma | Op::Unary(_) | Op::Compare(_) | Op::Cast(_)
                if inst.args.iter().any(is_float) =>
            {
                Role::Other
            }
            // A read of an image.
            Op::Machine(Machine::Tell(_)) if inst.results.iter().any(is_float) => Role::Other,
            _ => return None,
        })
    }

    fn constant(&self, value: Value) -> Option<u64> {
        let (_, inst) = self.definitions.get(&value)?;
        if let Op::Const(bits) = inst.op {
            Some(bits)
        } else {
            None
        }
    }

    /// The product that an operand of `sum` is, through negations and the rounding of a half.
    fn product(&self, operand: Value, sum_block: Block, sum: &Inst) -> Option<Product> {
        let (mut value, mut is_negated, mut uses) = (operand, false, 1);
        loop {
            let &(block, inst) = self.definitions.get(&value)?;
            uses = uses.max(self.uses[&value].0);
            let divisor = match inst.op {
                Op::Binary(Binary::FMul) => None,
                Op::Binary(Binary::FDiv) => Some(self.constant(inst.args[1])?),
                Op::Unary(Unary::FNeg) | Op::Cast(Cast::HalfToFloat | Cast::FloatToHalf) => {
                    (value, is_negated) = (
                        inst.args[0],
                        is_negated ^ (inst.op == Op::Unary(Unary::FNeg)),
                    );
                    continue;
                }
                _ => return None,
            };
            let (all, by_sums) = self.uses[&operand];
            return (self.function.values[value] == self.function.values[operand]).then(|| {
                Product {
                    factors: [inst.args[0], inst.args[1]],
                    is_negated,
                    divisor,
                    is_in_expression: sum.span.to(inst.span) == sum.span
                        && inst.inlined == sum.inlined
                        && uses == 1,
                    is_in_block: block == sum_block,
                    uses,
                    feeds_only_sums: all == by_sums,
                }
            });
        }
    }
}
