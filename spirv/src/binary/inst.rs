//! One instruction, with checked access to its operands.

use super::{Id, operands};
use crate::error::malformed;
use crate::names::Op;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub struct Inst<'a> {
    /// Its place among the module's instructions.
    pub index: usize,
    /// `Nop` also for an opcode that we do not know.
    pub op: Op,
    pub opcode: u16,
    /// 0 if it has none.
    pub result_type: Id,
    /// 0 if it has none.
    pub result: Id,
    /// The words after the result.
    pub operands: &'a [u32],
}

impl<'a> Inst<'a> {
    pub fn name(&self) -> String {
        name_of(self.opcode)
    }

    pub fn word(&self, index: usize) -> Result<u32> {
        let word = self.operands.get(index);
        word.copied().ok_or_else(|| self.too_short())
    }

    /// The first operands.
    pub fn words<const N: usize>(&self) -> Result<[u32; N]> {
        let words = self.operands.first_chunk();
        words.copied().ok_or_else(|| self.too_short())
    }

    /// The operands from this one on, if any.
    pub fn rest(&self, index: usize) -> &'a [u32] {
        self.operands.get(index..).unwrap_or_default()
    }

    /// The string that starts at an operand, and the index of the operand after it.
    pub fn string(&self, index: usize) -> Result<(String, usize)> {
        match string_in(self.rest(index)) {
            Some((text, words)) => Ok((text, index + words)),
            None => malformed!("a string in {} has no end", self.name()),
        }
    }

    fn too_short(&self) -> Error {
        Error::Malformed(format!("{} has too few operands", self.name()))
    }
}

pub(super) fn name_of(opcode: u16) -> String {
    match operands::grammar(opcode) {
        Some(grammar) => format!("Op{}", grammar.opname),
        None => format!("Op{opcode}"),
    }
}

/// The string with which the words start, and how many of them it takes.
pub(super) fn string_in(words: &[u32]) -> Option<(String, usize)> {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
    let bytes: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
    let count = bytes.len() / 4 + 1;
    (count <= words.len()).then(|| (String::from_utf8_lossy(&bytes).into_owned(), count))
}
