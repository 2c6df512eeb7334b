//! The GDB JIT interface, through which debuggers learn of the programs that the host has built.

use std::cell::OnceCell;
use std::sync::Arc;

use clstep_stepping::{DebugProgram, PointId};

use super::Machine;
use super::layout::{CODE, JIT_ENTRIES, JIT_ENTRY_SIZE, JIT_FILE_SIZE, JIT_FILES, words};
use crate::Dialect;
use crate::symbols::Symbols;

const JIT_VERSION: u64 = 1;
const JIT_REGISTER: u64 = 1;

#[derive(Default)]
pub struct JitPrograms {
    /// None is ever withdrawn, since gdb would then disable the breakpoints in it.
    listed: Vec<Listed>,
}

struct Listed {
    symbols: Symbols,
    /// Written when it is first read, by which time the debugger's dialect is known.
    file: OnceCell<Vec<u8>>,
}

impl Machine {
    /// Those of the present launch's program.
    pub(super) fn symbols(&self) -> Option<&Symbols> {
        let program = self.session.program()?;
        let mut all = self.programs.listed.iter().map(|listed| &listed.symbols);
        all.rfind(|symbols| Arc::ptr_eq(&symbols.program, program))
    }
}

impl JitPrograms {
    pub fn add(&mut self, program: Arc<DebugProgram>) {
        let last = self.listed.last();
        let end = last.map_or(CODE, |last| last.symbols.addresses().end);
        let base = (end + 1).next_multiple_of(0x1000);
        self.listed.push(Listed {
            symbols: Symbols { program, base },
            file: OnceCell::new(),
        });
    }

    /// The program and the stop point whose slot holds an address.
    pub fn point(&self, address: u64) -> Option<(&Symbols, PointId)> {
        let is_before = |it: &Listed| it.symbols.addresses().end <= address;
        let symbols = &self
            .listed
            .get(self.listed.partition_point(is_before))?
            .symbols;
        Some((symbols, symbols.point(address)?))
    }

    /// The machine code of that slot.
    pub fn code(&self, address: u64) -> Option<&'static [u8]> {
        self.point(address)
            .map(|(symbols, point)| symbols.code(point))
    }

    /// `struct jit_descriptor`, which says that the last entry is new.
    pub fn descriptor(&self) -> Vec<u8> {
        let last = self.entry_address(self.listed.len().wrapping_sub(1));
        words(&[
            JIT_VERSION | JIT_REGISTER << 32,
            last,
            self.entry_address(0),
        ])
    }

    /// `struct jit_code_entry`
    pub fn entry(&self, index: usize, dialect: Dialect) -> Option<Vec<u8>> {
        let size = self.file(index, dialect)?.len() as u64;
        let (next, previous) = (
            self.entry_address(index + 1),
            self.entry_address(index.wrapping_sub(1)),
        );
        Some(words(&[
            next,
            previous,
            JIT_FILES + index as u64 * JIT_FILE_SIZE,
            size,
        ]))
    }

    pub fn file(&self, index: usize, dialect: Dialect) -> Option<&[u8]> {
        let Listed { symbols, file } = self.listed.get(index)?;
        Some(file.get_or_init(|| symbols.elf(dialect).expect("the DWARF is well formed")))
    }

    fn entry_address(&self, index: usize) -> u64 {
        if index < self.listed.len() {
            JIT_ENTRIES + index as u64 * JIT_ENTRY_SIZE
        } else {
            0
        }
    }
}
