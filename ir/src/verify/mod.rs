//! Checks a module once, so that later stages may trust it.
//!
//! In every block that can be reached, it checks that:
//! - the block is finished, and each edge passes what its target takes; none leads to the entry;
//! - each value is defined once, at a place that dominates its uses;
//! - each instruction's operands and results have the types that its operation documents;
//! - each variable, scope, function, print and inlined call that is named exists.
//!
//! It also checks that no function is recursive, that no parts of a type overlap, that variables
//! hold their first contents, and that each kernel's parameters suit its function and their
//! bindings. It does not check spans, nor that code uses a variable in its declared type.

mod entities;

use std::ops::Deref;

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::Ty::{Bool, F32, F64, I16, I32, I64, Ptr};
use crate::{
    Atomic, Binary, Block, Cast, Compare, FuncId, Function, Graph, Inst, Module, Op, Print,
    PrintArg, Space, Team, Terminator, Texel, Ty, Unary, Value, address, text,
};

/// A module that has passed the verifier.
#[derive(Clone, Debug)]
pub struct Verified(Module);

#[derive(Clone, Debug, thiserror::Error)]
#[error("invalid IR in `{entity}`: {problem}")]
pub struct VerifyError {
    /// The name of the function, type, variable or other part that is at fault.
    pub entity: String,
    pub problem: String,
}

impl VerifyError {
    fn new(entity: impl ToString, problem: impl Into<String>) -> VerifyError {
        VerifyError {
            entity: entity.to_string(),
            problem: problem.into(),
        }
    }
}

impl Verified {
    pub fn new(module: Module) -> Result<Verified, VerifyError> {
        entities::check(&module)?;
        for function in module.functions.values() {
            module.verify_function(function)?;
        }
        if let Some(recursive) = find_recursion(&module) {
            let name = &module.functions[recursive].name;
            return Err(VerifyError::new(name, "it is recursive"));
        }
        Ok(Verified(module))
    }
}

impl Deref for Verified {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.0
    }
}

impl Module {
    /// Checks a function that refers to this module's entities.
    pub fn verify_function(&self, function: &Function) -> Result<(), VerifyError> {
        function.verify(&|inst, args, results| self.is_well_typed(inst, args, results))
    }

    /// Whether an instruction of the source may have operands and results of these types.
    pub fn is_well_typed(&self, inst: &Inst, args: &[Ty], results: &[Ty]) -> bool {
        inst.freedom.is_none_or(|id| self.freedoms.is_valid(id))
            && is_well_typed(self, inst, args, results)
    }
}

/// Says whether an instruction may have operands and results of the given types.
type TypeRule<'a> = dyn Fn(&Inst, &[Ty], &[Ty]) -> bool + 'a;

impl Function {
    pub fn verify(&self, is_well_typed: &TypeRule) -> Result<(), VerifyError> {
        check_function(self, is_well_typed).map_err(|problem| VerifyError::new(&self.name, problem))
    }
}

fn check_function(function: &Function, is_well_typed: &TypeRule) -> Result<(), String> {
    let graph = Graph::new(function);
    if !graph.predecessors[Block::ENTRY].is_empty() {
        return Err("an edge leads to the entry".into());
    }
    let types = |values: &[Value]| -> smallvec::SmallVec<[Ty; 8]> {
        values.iter().map(|&value| function.values[value]).collect()
    };
    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    for &block in &graph.order {
        let data = &function.blocks[block];
        let define = |homes: &mut SecondaryMap<Value, Option<Block>>, values: &[Value]| match values
            .iter()
            .find(|&&value| homes[value].replace(block).is_some())
        {
            Some(value) => Err(format!("{value} is defined twice")),
            None => Ok(()),
        };
        let require = |homes: &SecondaryMap<Value, Option<Block>>, value| match homes[value] {
            Some(home) if graph.dominates(home, block) => Ok(()),
            _ => Err(format!(
                "{value} is used in {block}, where it may be undefined"
            )),
        };
        define(&mut homes, &data.params)?;
        for inst in &data.insts {
            inst.args
                .iter()
                .try_for_each(|&value| require(&homes, value))?;
            define(&mut homes, &inst.results)?;
            if !is_well_typed(inst, &types(&inst.args), &types(&inst.results)) {
                let (shown, args) = (text::inst(function, inst), types(&inst.args));
                return Err(format!(
                    "`{shown}` in {block} is ill-formed; it is given {args:?}"
                ));
            }
        }
        data.end
            .uses()
            .try_for_each(|value| require(&homes, value))?;
        let ends_well = match &data.end {
            Terminator::Open => false,
            Terminator::Jump(_) => true,
            Terminator::Branch { condition, .. } => function.values[*condition] == Bool,
            Terminator::Switch { value, cases, .. } => {
                let ty = function.values[*value];
                let mut seen = rustc_hash::FxHashSet::default();
                ty.is_int()
                    && cases
                        .iter()
                        .all(|&(case, _)| case <= ty.mask() && seen.insert(case))
            }
            Terminator::Return(values) => *types(values) == *function.results,
        };
        let mut edges = data.end.edges();
        if !ends_well || edges.any(|e| types(&e.args) != types(&function.blocks[e.block].params)) {
            return Err(format!(
                "{block} ends wrongly: `{}`",
                text::terminator(&data.end)
            ));
        }
    }
    Ok(())
}

fn is_well_typed(module: &Module, inst: &Inst, args: &[Ty], results: &[Ty]) -> bool {
    let are_lanes = |lanes: &[Ty]| {
        (1..=16).contains(&lanes.len()) && lanes.iter().all(|&ty| ty == lanes[0] && ty != Bool)
    };
    let pixel = |texel| [if texel == Texel::Float { F32 } else { I32 }; 4];
    let is_number = |ty: Ty| ty.is_int() || ty.is_float();
    match (&inst.op, args, results) {
        (Op::Const(bits), [], [ty]) => *bits <= ty.mask(),
        (Op::Unary(op), &[a], &[r]) => a == r && unary_takes(*op, a),
        (Op::Binary(op), &[a, b], &[r]) => a == b && a == r && binary_takes(*op, a),
        (Op::Compare(op), &[a, b], [Bool]) => {
            let on_floats = matches!(
                op,
                Compare::FEq | Compare::FNe | Compare::FLt | Compare::FLe
            );
            a == b && a != Bool && a.is_float() == on_floats
        }
        (Op::Cast(op), &[from], &[to]) => cast_takes(*op, from, to),
        (Op::Select, [Bool, a, b], [r]) => a == b && a == r,
        (Op::Fma, [a, b, c], [r]) => r.is_float() && [a, b, c] == [r; 3],
        (Op::Native(_), args, &[r]) => {
            args.len() <= 3 && is_number(r) && args.iter().all(|&ty| is_number(ty))
        }
        (Op::Address(variable), [], [Ptr]) => {
            module.variables.is_valid(*variable) && variable.as_u32() < address::MAX_VARIABLES
        }
        (Op::Declare(variable), [], []) => module
            .variables
            .get(*variable)
            .is_some_and(|found| found.space == Space::Private),
        (Op::Load(access), [Ptr] | [Ptr, Bool], lanes)
        | (Op::Store(access), [Ptr, lanes @ ..], []) => {
            are_lanes(lanes) && access.align.is_power_of_two()
        }
        (Op::Copy { align, .. }, [Ptr, Ptr], []) => align.is_power_of_two(),
        (Op::Atomic(op), [Ptr, I32, I32, operands @ ..], &[r]) => {
            let count = match op {
                Atomic::Load => 0,
                Atomic::CompareExchange => 2,
                _ => 1,
            };
            let moves = count != 1 || matches!(op, Atomic::Store | Atomic::Exchange);
            let takes = matches!(r, I32 | I64) || moves && r.is_float();
            takes && operands == &[r; 2][..count]
        }
        (Op::Collective { team, .. }, &[value, I64, ref active @ ..], &[r]) => {
            let may_mask = *team == Team::SubGroup;
            value == r && is_number(r) && (active.is_empty() || may_mask && active == [I64])
        }
        (Op::ReadImage(texel), [Ptr, I32, at @ ..], lanes) => {
            (at == [I32; 3] || at == [F32; 3]) && lanes == pixel(*texel)
        }
        (Op::WriteImage(texel), [Ptr, I32, I32, I32, lanes @ ..], []) => lanes == pixel(*texel),
        (Op::SampleImage(sampling), [Ptr, I32, rest @ ..], lanes) => {
            let gradients = rest.strip_prefix(&[F32, F32, F32, F32, F32, F32, I32, I32, I32]);
            gradients.is_some_and(|it| it.is_empty() || it == [F32; 6])
                && sampling.gathered.is_none_or(|lane| lane < 4)
                && lanes == pixel(sampling.texel)
        }
        (Op::Call(callee), args, results) => module.functions.get(*callee).is_some_and(|callee| {
            let params = callee.params().iter().map(|&param| &callee.values[param]);
            params.eq(args) && callee.results == results
        }),
        (Op::Print(print), args, [I32]) => module
            .prints
            .get(*print)
            .is_some_and(|print| print_operands(print) == args),
        (Op::Statement(scope), [], []) => module.scopes.is_valid(*scope),
        (Op::Field(_) | Op::Confine { .. }, [Ptr], [Ptr])
        | (Op::Index { .. }, [Ptr, I64], [Ptr])
        | (Op::IsInSpace(_), [Ptr], [Bool])
        | (Op::BytesLeft, [Ptr], [I64])
        | (Op::IsProbing, [], [Bool])
        | (Op::Zero(_), [Ptr], [])
        | (Op::Assert(_), [Bool], [])
        | (Op::Fence | Op::Barrier(_), [I32, I32, I32], [])
        | (Op::WorkItem(_), [I32], [I64])
        | (Op::AsyncCopy { .. }, [Ptr, Ptr, I64, I64, I64, I64], [I64])
        | (Op::WaitForCopies, [I32, Ptr], [])
        | (Op::QueryImage(_), [Ptr], [I32])
        | (Op::Unsupported(_), [], _) => true,
        _ => false,
    }
}

fn unary_takes(op: Unary, ty: Ty) -> bool {
    match op {
        Unary::Not => ty.is_int() || ty == Bool,
        Unary::Clz | Unary::Ctz | Unary::Popcount => ty.is_int(),
        _ => ty.is_float(),
    }
}

fn binary_takes(op: Binary, ty: Ty) -> bool {
    match op {
        Binary::FAdd | Binary::FSub | Binary::FMul | Binary::FDiv => ty.is_float(),
        Binary::And | Binary::Or | Binary::Xor => ty.is_int() || ty == Bool,
        _ => ty.is_int(),
    }
}

fn cast_takes(op: Cast, from: Ty, to: Ty) -> bool {
    match op {
        Cast::ZeroExtend | Cast::SignExtend => {
            (from.is_int() || from == Bool) && to.is_int() && from.bits() < to.bits()
        }
        Cast::Truncate => from.is_int() && to.is_int() && from.bits() > to.bits(),
        Cast::Bits => from.bits() == to.bits() && from != Bool,
        Cast::SignedToFloat | Cast::UnsignedToFloat => from.is_int() && to.is_float(),
        Cast::FloatToSigned
        | Cast::FloatToUnsigned
        | Cast::FloatToSignedSat
        | Cast::FloatToUnsignedSat => from.is_float() && to.is_int(),
        Cast::FloatToFloat => matches!((from, to), (F32, F64) | (F64, F32)),
        Cast::HalfToFloat => (from, to) == (I16, F32),
        Cast::FloatToHalf => from.is_float() && to == I16,
    }
}

fn print_operands(print: &Print) -> Vec<Ty> {
    let args = match print {
        Print::Format { args, .. } => args,
        Print::Probe { values, .. } => return vec![Ptr; values.len()],
    };
    let operands = args.iter().flat_map(|arg| match *arg {
        PrintArg::Number { scalar, lanes } => std::iter::repeat_n(scalar.ty(), lanes.into()),
        PrintArg::Pointer => std::iter::repeat_n(Ptr, 1),
    });
    operands.collect()
}

fn find_recursion(module: &Module) -> Option<FuncId> {
    let callees = |caller: FuncId| {
        module.functions[caller]
            .insts()
            .filter_map(|inst| match inst.op {
                Op::Call(callee) => Some(callee),
                _ => None,
            })
    };
    find_cycle(module.functions.keys(), callees)
}

/// Peels off the nodes that nothing left leads to; what remains lies on or below a cycle.
fn find_cycle<Node: EntityRef, Successors: Iterator<Item = Node>>(
    nodes: impl Iterator<Item = Node>,
    successors: impl Fn(Node) -> Successors,
) -> Option<Node> {
    let nodes: Vec<Node> = nodes.collect();
    let mut incoming = SecondaryMap::<Node, u32>::new();
    for next in nodes.iter().copied().flat_map(&successors) {
        incoming[next] += 1;
    }
    let mut free = nodes.clone();
    free.retain(|&node| incoming[node] == 0);
    while let Some(node) = free.pop() {
        for next in successors(node) {
            incoming[next] -= 1;
            if incoming[next] == 0 {
                free.push(next);
            }
        }
    }
    nodes.into_iter().find(|&node| incoming[node] != 0)
}
