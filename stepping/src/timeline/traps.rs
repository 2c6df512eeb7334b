//! Compiles breakpoints into a program, so that a fast-forward can pass the groups that meet none.
//!
//! A trap is an instruction that ends the run. A conditional one comes after a copy of the condition.

use std::sync::Arc;

use clstep_ir::{
    Binary, Block, BlockData, Builder, FuncId, Function, Inlined, Inst, Module, Op, Space, Span,
    Terminator, Value, Values, VarId, Variable, Verified,
};
use clstep_runtime::stepping::Place;
use clstep_runtime::{LaunchError, Program};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::expression::Expression;

/// A trap after an instruction: always taken, or only if a condition holds.
pub type Trap = (Place, Option<Arc<Expression>>);

pub fn are_same(a: &[Trap], b: &[Trap]) -> bool {
    let identity = |(place, condition): &Trap| (*place, condition.as_ref().map(Arc::as_ptr));
    a.iter().map(identity).eq(b.iter().map(identity))
}

/// Whether the kernel can test a condition itself without causing findings: the condition only reads
/// the program's own memory, and calls only arithmetic built-ins.
pub fn can_inline(condition: &Expression, module: &Module) -> bool {
    let (function, callees) = condition.functions();
    let is_plain = |inst: &Inst| inst.op.is_pure() && !matches!(inst.op, Op::Address(_));
    let is_harmless = |inst: &Inst| match inst.op {
        Op::Address(id) if module.aliases.values().any(|it| it.base == id) => true,
        Op::Address(id) => module
            .variables
            .get(id)
            .is_some_and(|it| !it.name.is_empty()),
        Op::Load(_) => true,
        Op::Call(id) => callees[&id].is_builtin && callees[&id].insts().all(is_plain),
        _ => is_plain(inst),
    };
    function.insts().all(is_harmless)
}

/// `traps` must be in order of place.
pub fn compile(program: &Program, traps: &[Trap]) -> Result<Arc<Program>, LaunchError> {
    let mut module = program.module().clone();
    // From the last to the first, so that splitting a block moves no place that is yet to come.
    for (place, condition) in traps.iter().rev() {
        let mut callees = FxHashMap::default();
        for (&id, callee) in condition.iter().flat_map(|it| it.functions().1) {
            callees.insert(id, module.functions.push(without_freedoms(callee)));
        }
        let condition = condition.as_ref().map(|it| {
            let mut condition = without_freedoms(it.functions().0);
            redirect(&mut condition, &callees, &mut module);
            condition
        });
        let function = &mut module.functions[place.function];
        let (rest, trap) = split(function, *place);
        let test = condition.map(|it| splice(function, &it, &module.variables, trap, rest));
        function.blocks[place.block].end = Terminator::Jump(test.unwrap_or(trap).into());
    }
    let module = Verified::new(module).map_err(|error| LaunchError::Internal(error.to_string()))?;
    program.with_module(module)
}

/// A condition's freedoms are numbered in another module, and only matter on a real device.
fn without_freedoms(function: &Function) -> Function {
    let mut copy = function.clone();
    for block in copy.blocks.values_mut() {
        block.insts.iter_mut().for_each(|inst| inst.freedom = None);
    }
    copy
}

/// Makes a condition call the module's copies of its callees. Each division becomes a call of a
/// built-in too, since no check looks into those.
fn redirect(condition: &mut Function, callees: &FxHashMap<FuncId, FuncId>, module: &mut Module) {
    for inst in condition.blocks.values_mut().flat_map(|it| &mut it.insts) {
        let callee = match inst.op {
            Op::Call(callee) => callees[&callee],
            Op::Binary(op @ (Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem)) => {
                let ty = condition.values[inst.results[0]];
                let mut code = Builder::new(Function::new("divide", inst.span, &[ty; 2], &[ty]));
                let operands = code.function.params().to_vec();
                let result = code.binary(op, operands[0], operands[1]);
                code.ret(&[result]);
                code.function.is_builtin = true;
                module.functions.push(code.finish())
            }
            _ => continue,
        };
        inst.op = Op::Call(callee);
    }
}

/// Moves what follows a place to a new block. Returns that block, and one that traps before it.
fn split(function: &mut Function, place: Place) -> (Block, Block) {
    let head = &mut function.blocks[place.block];
    let (span, inlined) = (head.insts[place.inst as usize].span, Inlined::default());
    let rest = BlockData {
        insts: head.insts.split_off(place.inst as usize + 1),
        end: std::mem::take(&mut head.end),
        end_span: head.end_span,
        ..BlockData::default()
    };
    let rest = function.blocks.push(rest);
    let (args, results) = (Values::new(), Values::new());
    let insts = vec![Inst {
        op: Op::Unsupported("a breakpoint".into()),
        args,
        results,
        span,
        inlined,
        freedom: None,
    }];
    let trap = BlockData {
        insts,
        end: Terminator::Jump(rest.into()),
        end_span: span,
        ..BlockData::default()
    };
    (rest, function.blocks.push(trap))
}

/// Copies a condition's blocks into a function, and gives the first.
fn splice(
    function: &mut Function,
    condition: &Function,
    variables: &PrimaryMap<VarId, Variable>,
    then: Block,
    otherwise: Block,
) -> Block {
    let values: Vec<Value> = condition
        .values
        .values()
        .map(|&ty| function.values.push(ty))
        .collect();
    let rename = |value: Value| values[value.as_u32() as usize];
    let first = function.blocks.next_key();
    // The addresses of private variables and their members, where no read can be a fault.
    let mut is_plain = SecondaryMap::<Value, bool>::new();
    for mut block in condition.blocks.values().cloned() {
        for inst in &mut block.insts {
            inst.args
                .iter_mut()
                .chain(&mut inst.results)
                .for_each(|value| *value = rename(*value));
            match &mut inst.op {
                Op::Address(id) => {
                    is_plain[inst.results[0]] = variables[*id].space == Space::Private
                }
                Op::Field(_) | Op::Confine { .. } => {
                    is_plain[inst.results[0]] = is_plain[inst.args[0]]
                }
                Op::Load(access) => access.is_silent = !is_plain[inst.args[0]],
                _ => {}
            }
        }
        // The check for uninitialised values skips a branch that has no place in the source.
        block.end_span = Span::default();
        block
            .params
            .iter_mut()
            .for_each(|value| *value = rename(*value));
        block.end.replace_uses(rename);
        for edge in block.end.edges_mut() {
            edge.block = Block::from_u32(first.as_u32() + edge.block.as_u32());
        }
        if let Terminator::Return(results) = &block.end {
            let (then, otherwise) = (then.into(), otherwise.into());
            block.end = Terminator::Branch {
                condition: results[0],
                then,
                otherwise,
            };
        }
        function.blocks.push(block);
    }
    first
}
