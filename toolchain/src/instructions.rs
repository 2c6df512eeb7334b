//! Small mends to what a compiler has made.

use clstep_compiler::spirv::names::Op;

const HEADER_WORDS: usize = 5;

/// A module in which each instruction of one kind has the operands that `edit` gives, or is gone.
pub fn edited(words: &[u32], op: Op, edit: impl Fn(&[u32]) -> Option<Vec<u32>>) -> Vec<u32> {
    let (header, mut rest) = words.split_at(HEADER_WORDS.min(words.len()));
    let mut edited = header.to_vec();
    while let Some(&first) = rest.first() {
        let inst;
        (inst, rest) = rest.split_at((first as usize >> 16).clamp(1, rest.len()));
        if first & 0xffff != op as u32 {
            edited.extend(inst);
        } else if let Some(operands) = edit(&inst[1..]) {
            edited.push((1 + operands.len() as u32) << 16 | op as u32);
            edited.extend(operands);
        }
    }
    edited
}
