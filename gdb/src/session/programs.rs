//! The programs that the host has built, and the GDB JIT interface that hands them over.

use std::cell::OnceCell;
use std::path::Path;
use std::sync::{Arc, Weak};

use clstep_runtime::{LaunchError, Program};

use crate::Dialect;
use crate::machine::{CODE, JIT_ENTRIES, JIT_ENTRY_SIZE, JIT_FILE_SIZE, JIT_FILES, words};
use crate::symbols::Symbols;

const JIT_VERSION: u64 = 1;
const JIT_REGISTER: u64 = 1;

#[derive(Default)]
pub struct Programs {
    /// Those of which the debugger has not heard yet.
    built: Vec<(Weak<Program>, clstep_compiler::Linked)>,
    /// None is ever withdrawn, since gdb would then disable the breakpoints in it.
    listed: Vec<Listed>,
}

struct Listed {
    program: Weak<Program>,
    symbols: Arc<Symbols>,
    /// Written when it is first read, by which time the debugger's dialect is known.
    file: OnceCell<Vec<u8>>,
}

impl Programs {
    pub fn add(&mut self, program: &Arc<Program>, source: &clstep_compiler::Linked) {
        self.built.retain(|(program, _)| program.strong_count() > 0);
        self.built.push((Arc::downgrade(program), source.clone()));
    }

    /// Lists one more program, if any is new. Debuggers take the source of the last one for the
    /// default, so `running` comes last.
    pub fn list_next(
        &mut self,
        running: &Arc<Program>,
        folder: &Path,
    ) -> Result<bool, LaunchError> {
        self.built
            .sort_by_key(|(program, _)| program.as_ptr() != Arc::as_ptr(running));
        while let Some((program, source)) = self.built.pop() {
            let Some(alive) = program.upgrade() else {
                continue;
            };
            let end = self
                .listed
                .last()
                .map_or(CODE, |last| last.symbols.code.addresses().end);
            let symbols = Symbols::new(&alive, source, (end + 1).next_multiple_of(0x1000), folder)?;
            self.listed.push(Listed {
                program,
                symbols: Arc::new(symbols),
                file: OnceCell::new(),
            });
            return Ok(true);
        }
        Ok(false)
    }

    pub fn of(&self, program: &Arc<Program>) -> Option<&Arc<Symbols>> {
        let listed = self
            .listed
            .iter()
            .rfind(|it| it.program.as_ptr() == Arc::as_ptr(program));
        listed.map(|listed| &listed.symbols)
    }

    /// The program whose code holds an address.
    pub fn at(&self, address: u64) -> Option<&Symbols> {
        let index = self
            .listed
            .partition_point(|it| it.symbols.code.addresses().end <= address);
        let symbols = &self.listed.get(index)?.symbols;
        symbols
            .code
            .addresses()
            .contains(&address)
            .then_some(symbols)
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
        let Listed { symbols, file, .. } = self.listed.get(index)?;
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
