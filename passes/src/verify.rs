//! Checks the passes' work, in builds with debug assertions.

use clstep_ir::machine::Machine;
use clstep_ir::{Inst, Module, Op, Ty, text};

use crate::Unit;

pub fn in_tests(module: &Module, unit: &Unit, stage: &str) {
    if !cfg!(debug_assertions) {
        return;
    }
    for function in unit.functions.values() {
        if let Err(error) =
            function.verify(&|inst, args, results| is_well_typed(module, unit, inst, args, results))
        {
            panic!("after {stage}: {error}\n{}", text::function(function));
        }
    }
}

fn is_well_typed(module: &Module, unit: &Unit, inst: &Inst, args: &[Ty], results: &[Ty]) -> bool {
    use Ty::{Bool, I64};
    let op = match inst.op {
        Op::Machine(op) => op,
        Op::Zero(_) => return args == [I64],
        _ => return !args.contains(&Ty::Ptr) && module.is_well_typed(inst, args, results),
    };
    match (op, args, results) {
        (Machine::Read(access), [Bool, I64, I64], values)
        | (Machine::Write(access), [Bool, I64, I64, values @ ..], []) => {
            let shape = &unit.tables.accesses[access];
            let pieces = shape.pieces.iter().map(|piece| piece.ty);
            let shadows = pieces.clone().filter(|_| shape.is_shadowed).map(Ty::as_int);
            pieces.chain(shadows).eq(values.iter().copied())
        }
        (Machine::Update(..), [Bool, I64, I64, operands @ ..], [old]) => {
            operands.iter().all(|ty| ty == old)
        }
        (Machine::Invoke(callee, _), ..) => unit.functions.get(&callee).is_some_and(|callee| {
            callee
                .params()
                .iter()
                .map(|&param| &callee.values[param])
                .eq(args)
                && callee.results == results
        }),
        (Machine::Argument(_) | Machine::Undefined(_), [], [_])
        | (Machine::Number(_), [], [I64])
        | (Machine::Pack, [I64, I64], [I64])
        | (Machine::NumberOf | Machine::OffsetOf | Machine::Describe(_), [I64], [I64])
        | (Machine::Hook(_), [Bool, ..], _)
        | (Machine::Wait(_), [I64, ..], [] | [_] | [_, _])
        | (Machine::Stop(_) | Machine::Poll, [], []) => true,
        _ => false,
    }
}
