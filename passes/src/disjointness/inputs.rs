//! Makes the integers that a kernel reads from fixed places of memory that it never writes count as
//! arguments. A uniform buffer, or a struct of parameters, then hides nothing from a proof.

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{Block, Function, Inst, Op};
use smallvec::smallvec;

use super::Subject;
use crate::{Tables, edit, known_numbers};

/// They are copied for each launch.
const MAX_BYTES: u32 = 512;

/// One load.
#[derive(Debug)]
pub struct Input {
    pub parameter: u32,
    pub offset: u64,
    pub size: u32,
}

/// The function in which the inputs are arguments, that lie one after the other from `start` on.
/// The subjects' accesses are moved to match. `None` if it has no inputs.
pub(super) fn as_arguments(
    function: &Function,
    tables: &Tables,
    start: u32,
    is_constant: impl Fn(Allocation) -> bool,
    subjects: &mut [Subject],
) -> Option<(Function, Vec<Input>)> {
    let (numbers, definitions) = (known_numbers(function), edit::definitions(function));
    let constant = |value| match definitions[value]?.op {
        Op::Const(bits) => Some(bits),
        _ => None,
    };
    let input_of = |inst: &Inst| {
        let (shape, is_write) = edit::plain_access(inst, tables)?;
        let allocation @ Allocation::Parameter(parameter) = numbers[inst.args[1]]? else {
            return None;
        };
        let (offset, size) = (constant(inst.args[2])?, shape.size);
        let is_plain = !is_write && !shape.is_volatile && constant(inst.args[0])? == 1;
        (is_plain && shape.pieces.iter().any(|it| it.ty.is_int()) && is_constant(allocation))
            .then_some((
                Input {
                    parameter,
                    offset,
                    size,
                },
                shape,
            ))
    };
    function.insts().find_map(input_of)?;
    let (mut rewritten, mut inputs, mut reads, mut at) =
        (function.clone(), Vec::new(), Vec::new(), start);
    for inst in rewritten.blocks.values_mut().flat_map(|it| &mut it.insts) {
        let Some((input, shape)) = input_of(inst).filter(|it| at + it.0.size <= start + MAX_BYTES)
        else {
            continue;
        };
        // The load is left with its shadows alone.
        let results: Vec<_> = inst.results.drain(..shape.pieces.len()).collect();
        reads.extend(
            shape
                .pieces
                .iter()
                .zip(results)
                .map(|(piece, result)| Inst {
                    op: Op::Machine(Machine::Argument(at + piece.offset)),
                    args: smallvec![],
                    results: smallvec![result],
                    ..inst.clone()
                }),
        );
        at += input.size;
        inputs.push(input);
    }
    for (block, index) in subjects.iter_mut().flat_map(|it| &mut it.accesses) {
        *index += if *block == Block::ENTRY {
            reads.len()
        } else {
            0
        };
    }
    rewritten.blocks[Block::ENTRY].insts.splice(..0, reads);
    Some((rewritten, inputs))
}
