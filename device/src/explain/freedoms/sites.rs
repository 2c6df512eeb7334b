//! The operations of a kernel at which a device has a choice.
//!
//! They are found after the user's functions are inlined and variables are promoted, where the IR
//! is nearest to what a device's compiler sees.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::mpsc;

use clstep_ir::machine::Machine;
use clstep_ir::{
    Binary, Block, Cast, Combine, Freedom, FreedomId, FuncId, Function, Inlined, Inst, Kernel,
    MathFunction, Module, Op, Pattern, Scalar, Span, Ty, Unary, Value,
};
use clstep_launch::number::from_float;

use crate::device::MathCall;
use crate::experiment::Case;

/// What a function is held to if the specification sets it no bound, as for `native_sin`.
const UNBOUNDED_ULP: f64 = 8192.0;

pub(super) type Sites = BTreeMap<SiteId, Site>;

/// An instruction on floats. It is the same in each compilation of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SiteId {
    pub span: Span,
    function: FuncId,
    /// Among those with its span: the lanes of a vector, or the operations of a macro.
    ordinal: u32,
}

#[derive(Clone, Debug)]
pub(super) struct Site {
    pub role: Role,
    /// The formula or the read of an image that it is a step of.
    pub built_in: Option<FreedomId>,
    pub inlined: Inlined,
    /// Whether its build allows unsafe math.
    pub is_relaxed: bool,
    /// Whether Vulkan's rules hold, under which any arithmetic may be reordered.
    pub is_in_shader: bool,
    /// Which operand its result is of the first instruction that uses it.
    pub operand_index: usize,
}

#[derive(Clone, Debug)]
pub(super) enum Role {
    /// An addition or a subtraction, with each operand that is a product.
    Sum([Option<Product>; 2]),
    MultiplyAdd,
    Product,
    /// A math function or a division, which may be off by `bound` ulp.
    Math {
        call: MathCall,
        bound: f64,
        /// For `1 / sqrt(x)`, which a compiler may make into one operation: the `x`.
        radicand: Option<Value>,
    },
    /// A read of an image, which filters if this sampler says so.
    FilteredRead {
        sampler: Value,
    },
    /// A shader's sum or product over a subgroup, or its multiply-add of halves. A device may round
    /// the terms, which the result does not show.
    Terms,
    Other,
}

/// A product that a compiler could fuse into the sum that uses it.
#[derive(Clone, Debug)]
pub(super) struct Product {
    pub factors: [Value; 2],
    pub is_negated: bool,
    /// It divides by this constant, which a compiler may turn into a multiplication.
    pub divisor: Option<u64>,
    /// Whether the sum is in the same expression of the source.
    pub is_in_expression: bool,
    pub is_in_block: bool,
    pub uses: u32,
    pub feeds_only_sums: bool,
}

/// The sites of the case's kernel and of all that it calls.
pub(super) fn of_kernel(case: &Case) -> Sites {
    let (sender, functions) = mpsc::channel();
    let trial = case.trial_with_rewrite(move |module, id, function| {
        let _ = sender.send((id, (of_function(module, id, function), callees(function))));
    });
    let _ = case.compile(&trial);

    // The rewrite also sees functions that were inlined everywhere, which never run.
    let mut functions: HashMap<_, _> = functions.try_iter().collect();
    let (mut found, mut reached) = (Sites::new(), vec![case.signature().kernel.function]);
    while let Some(id) = reached.pop() {
        let (sites, callees) = functions.remove(&id).unwrap_or_default();
        found.extend(sites.into_values());
        reached.extend(callees);
    }
    found
}

/// The sites of one function, by their block and their position in it.
pub(super) fn of_function(
    module: &Module,
    id: FuncId,
    function: &Function,
) -> HashMap<(Block, usize), (SiteId, Site)> {
    let flow = DataFlow::new(module, function);
    let (mut sites, mut counts) = (HashMap::new(), HashMap::new());
    for (block, data) in function.blocks.iter() {
        for (position, inst) in data.insts.iter().enumerate() {
            let Some(site) = flow.site(block, inst) else {
                continue;
            };
            let count = counts.entry(inst.span).or_insert(0);
            let id = SiteId {
                span: inst.span,
                function: id,
                ordinal: *count,
            };
            *count += 1;
            sites.insert((block, position), (id, site));
        }
    }
    sites
}

fn callees(function: &Function) -> Vec<FuncId> {
    let callee = |inst: &Inst| match inst.op {
        Op::Machine(Machine::Invoke(callee, _)) => Some(callee),
        _ => None,
    };
    function.insts().filter_map(callee).collect()
}

/// Where each value comes from, and where it goes.
struct DataFlow<'a> {
    module: &'a Module,
    function: &'a Function,
    definitions: HashMap<Value, (Block, &'a Inst)>,
    uses: HashMap<Value, Uses>,
    is_in_shader: bool,
    /// The places of a shader's sums and products over subgroups.
    reductions: HashSet<Span>,
}

#[derive(Clone, Copy, Default)]
struct Uses {
    all: u32,
    by_sums: u32,
    first_operand_index: Option<usize>,
}

impl<'a> DataFlow<'a> {
    fn new(module: &'a Module, function: &'a Function) -> DataFlow<'a> {
        let (mut definitions, mut uses) = (HashMap::new(), HashMap::<Value, Uses>::new());
        for (block, data) in function.blocks.iter() {
            for value in data.end.uses() {
                uses.entry(value).or_default().all += 1;
            }
            for inst in &data.insts {
                definitions.extend(inst.results.iter().map(|&result| (result, (block, inst))));
                let is_sum = matches!(inst.op, Op::Binary(Binary::FAdd | Binary::FSub));
                for (index, &arg) in inst.args.iter().enumerate() {
                    let uses = uses.entry(arg).or_default();
                    uses.all += 1;
                    uses.by_sums += u32::from(is_sum);
                    uses.first_operand_index.get_or_insert(index);
                }
            }
        }
        let is_in_shader = module.kernels.iter().any(Kernel::is_shader);
        let all = module.functions.values().filter(|_| is_in_shader);
        let reductions = all.flat_map(Function::insts).filter(|inst| {
            use {
                Combine::{Add, Mul},
                Pattern::*,
            };
            matches!(
                inst.op,
                Op::Collective {
                    pattern: Reduce | ClusteredReduce | ScanInclusive | ScanExclusive,
                    combine: Add | Mul,
                    ..
                }
            )
        });
        DataFlow {
            is_in_shader,
            reductions: reductions.map(|inst| inst.span).collect(),
            module,
            function,
            definitions,
            uses,
        }
    }

    fn site(&self, block: Block, inst: &Inst) -> Option<Site> {
        let freedom = inst.freedom.map(|id| &self.module.freedoms[id]);
        let role = self.role(block, inst, freedom)?;
        let built_in = match freedom {
            Some(Freedom::Formula { .. } | Freedom::ImageRead { .. }) => inst.freedom,
            Some(Freedom::Function { formula, .. }) => *formula,
            Some(Freedom::MultiplyAdd) | None => None,
        };
        let uses = inst
            .results
            .first()
            .and_then(|result| self.uses.get(result));
        Some(Site {
            role,
            built_in,
            inlined: inst.inlined,
            is_relaxed: self.module.builds.at(inst.span).allows_unsafe_math,
            is_in_shader: self.is_in_shader,
            operand_index: uses.and_then(|it| it.first_operand_index).unwrap_or(0),
        })
    }

    fn role(&self, block: Block, inst: &Inst, freedom: Option<&Freedom>) -> Option<Role> {
        let has_float = |values: &[Value]| values.iter().any(|&it| self.ty(it).is_float());
        Some(match (&inst.op, freedom) {
            (Op::Binary(Binary::FAdd | Binary::FSub), _) => {
                Role::Sum([0, 1].map(|at| self.product(inst.args[at], block, inst)))
            }
            (Op::Binary(Binary::FMul), _) => Role::Product,
            (Op::Binary(Binary::FDiv), _) => match self.ty(inst.args[0]) {
                Ty::F32 => self.division(inst, Scalar::Float),
                _ => self.division(inst, Scalar::Double),
            },
            (Op::Machine(Machine::Invoke(callee, _)), _) => match freedom {
                Some(Freedom::Function { function, .. }) => self.math(inst, function),
                Some(Freedom::MultiplyAdd) => Role::MultiplyAdd,
                Some(Freedom::Formula { .. }) if self.is_in_shader && inst.args.len() == 3 => {
                    Role::Terms
                }
                _ if self.module.functions[*callee].is_builtin && has_float(&inst.results) => {
                    Role::Other
                }
                _ => return None,
            },
            (Op::Machine(_), Some(Freedom::ImageRead { linear_ulp, .. }))
                if has_float(&inst.results) =>
            {
                match (linear_ulp, &inst.args[..]) {
                    (Some(_), &[.., sampler, _x, _y, _z]) if !self.is_in_shader => {
                        Role::FilteredRead { sampler }
                    }
                    _ => Role::Other,
                }
            }
            (Op::Machine(Machine::Wait(_)), _)
                if self.reductions.contains(&inst.span) && has_float(&inst.results) =>
            {
                Role::Terms
            }
            // These only move bits, so they cannot round or flush.
            (Op::Cast(Cast::Bits) | Op::Unary(Unary::FNeg | Unary::FAbs), _) => return None,
            (Op::Fma | Op::Unary(_) | Op::Compare(_) | Op::Cast(_), _) if has_float(&inst.args) => {
                Role::Other
            }
            _ => return None,
        })
    }

    fn bound(&self, inst: &Inst, function: &MathFunction) -> f64 {
        let build = self.module.builds.at(inst.span);
        match function.scalar {
            Scalar::Float if build.allows_unsafe_math => UNBOUNDED_ULP,
            Scalar::Float if build.has_exact_divide_sqrt && function.is_basic => 0.5,
            _ => function.ulp.unwrap_or(UNBOUNDED_ULP),
        }
    }

    fn division(&self, inst: &Inst, scalar: Scalar) -> Role {
        let division = MathFunction::division(scalar);
        let reciprocal_root = || {
            let (_, root) = self.definitions.get(&inst.args[1])?;
            let Freedom::Function { function, .. } = &self.module.freedoms[root.freedom?] else {
                return None;
            };
            let is_it = function.name == "sqrt"
                && function.scalar == scalar
                && self.constant(inst.args[0]) == Some(from_float(scalar, 1.0));
            is_it.then(|| Role::Math {
                call: MathCall {
                    name: "1 / sqrt".into(),
                    scalar,
                    lanes: function.lanes,
                    operands: vec![self.constant(root.args[0])],
                },
                // One ulp of the root is up to two of its reciprocal.
                bound: self.bound(inst, &division) + 2.0 * self.bound(root, function),
                radicand: Some(root.args[0]),
            })
        };
        reciprocal_root().unwrap_or_else(|| self.math(inst, &division))
    }

    fn math(&self, inst: &Inst, function: &MathFunction) -> Role {
        let call = MathCall {
            name: function.name.clone(),
            scalar: function.scalar,
            lanes: function.lanes,
            operands: inst.args.iter().map(|&arg| self.constant(arg)).collect(),
        };
        Role::Math {
            call,
            bound: self.bound(inst, function),
            radicand: None,
        }
    }

    fn ty(&self, value: Value) -> Ty {
        self.function.values[value]
    }

    fn constant(&self, value: Value) -> Option<u64> {
        match self.definitions.get(&value)?.1.op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// The product that an operand of `sum` is, through negations and the rounding of a half.
    fn product(&self, operand: Value, sum_block: Block, sum: &Inst) -> Option<Product> {
        let (mut value, mut is_negated, mut uses) = (operand, false, 1);
        let (block, inst, divisor) = loop {
            let &(block, inst) = self.definitions.get(&value)?;
            uses = uses.max(self.uses[&value].all);
            match inst.op {
                Op::Binary(Binary::FMul) => break (block, inst, None),
                Op::Binary(Binary::FDiv) => {
                    break (block, inst, Some(self.constant(inst.args[1])?));
                }
                Op::Unary(Unary::FNeg) => is_negated = !is_negated,
                Op::Cast(Cast::HalfToFloat | Cast::FloatToHalf) => {}
                _ => return None,
            }
            value = inst.args[0];
        };
        let is_inside_sum = sum.span.to(inst.span) == sum.span && inst.inlined == sum.inlined;
        (self.ty(value) == self.ty(operand)).then(|| Product {
            factors: [inst.args[0], inst.args[1]],
            is_negated,
            divisor,
            is_in_expression: is_inside_sum && uses == 1,
            is_in_block: block == sum_block,
            uses,
            feeds_only_sums: self.uses[&operand].all == self.uses[&operand].by_sums,
        })
    }
}
