//! A program as debuggers know it: stop points with addresses, and an ELF file that describes them.

mod code;
mod dwarf;
pub mod elf;
mod files;
mod lines;
mod macros;
mod points;
mod types;

use std::path::Path;
use std::sync::Arc;

use clstep_compiler::{Expressions, Mode};
use clstep_ir::{FuncId, Module, Span, VarId, Verified};
use clstep_runtime::{LaunchError, Program};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

pub use self::code::{Code, Kind, NO_OPS, PROLOGUE, SLOT_SIZE, Slot};
use self::elf::{Elf, Symbol};
use self::files::Files;
use crate::Dialect;
use crate::expression::Expression;
use crate::time::Trap;

pub struct Symbols {
    /// The program with a debugger's stop points.
    pub stepped: Arc<Program>,
    pub code: Code,
    /// The variable that keeps each function's last result.
    pub results: FxHashMap<FuncId, VarId>,
    files: Files,
    source: clstep_compiler::Linked,
    /// Made when the first expression is compiled.
    expressions: Mutex<Option<Expressions>>,
    /// The last program with breakpoints compiled in, which later launches can use too.
    pub trapped: Mutex<Option<(Vec<Trap>, Arc<Program>)>>,
}

impl Symbols {
    /// Its code starts at `address`. Sources that are no files are written under `folder`.
    pub fn new(
        program: &Program,
        source: clstep_compiler::Linked,
        address: u64,
        folder: &Path,
    ) -> Result<Symbols, LaunchError> {
        let internal = |error: &dyn std::error::Error| LaunchError::Internal(error.to_string());
        let mut module = program.module().clone();
        let added = points::add(&mut module);
        let module = Verified::new(module).map_err(|error| internal(&error))?;
        let files = Files::new(&module, folder).map_err(|error| {
            let folder = folder.display();
            LaunchError::Invalid(format!(
                "cannot write the kernel's source to {folder}: {error}"
            ))
        })?;
        Ok(Symbols {
            code: Code::new(&module, &added.points, address),
            stepped: program.with_module(module)?,
            results: added.results,
            files,
            source,
            expressions: Mutex::default(),
            trapped: Mutex::default(),
        })
    }

    pub fn module(&self) -> &Module {
        self.stepped.module()
    }

    /// The file that a debugger lists for a span, and the line in it.
    pub fn locate(&self, span: Span) -> (&Path, u32) {
        self.files.locate(&self.module().sources, span)
    }

    /// As `FILE:LINE`, without folders.
    pub fn name_line(&self, slot: &Slot) -> String {
        let (path, line) = self.locate(slot.span);
        format!("{}:{line}", path.file_name().unwrap_or_default().display())
    }

    /// The slot at which work-items rest before they run what lies at an address.
    pub fn resting_slot(&self, address: u64) -> Option<u64> {
        self.code
            .address_of(*self.code.slot(address)?.places.first()?)
    }

    /// Compiles an expression as if it stood at an address.
    pub fn compile(&self, text: &str, address: u64, mode: Mode) -> Result<Expression, String> {
        let slot = self
            .code
            .slot(address)
            .ok_or("this frame is not in a kernel")?;
        let span = match slot.kind {
            // The parameters are declared after the function's name.
            Kind::Entry => self.code.slot(address + SLOT_SIZE).unwrap_or(slot).span,
            _ => slot.span,
        };
        let mut expressions = self.expressions.lock();
        let expressions = expressions.get_or_insert_with(|| Expressions::new(&self.source));
        let compiled = expressions.compile(text, slot.scope, span, mode)?;
        Ok(Expression::new(
            compiled,
            expressions.module(),
            &self.source.module,
        ))
    }

    pub fn elf(&self, dialect: Dialect) -> Result<Vec<u8>, gimli::write::Error> {
        let symbols = self.code.functions().map(|(function, addresses)| Symbol {
            name: &self.module().functions[function].name,
            addresses,
            is_function: true,
        });
        let elf = Elf {
            address: self.code.addresses().start,
            entry: 0,
            text: &self.code.bytes(),
            data: &[],
            symbols: symbols.collect(),
            debug: dwarf::sections(self, dialect)?,
        };
        Ok(elf.write())
    }

    /// The file that holds the first kernel.
    fn main_file(&self) -> &Path {
        let module = self.module();
        let kernel = module
            .kernels
            .first()
            .map(|kernel| module.functions[kernel.function].span);
        self.locate(kernel.unwrap_or_default()).0
    }

    fn macros(&self) -> impl Iterator<Item = String> {
        self.source
            .units
            .iter()
            .flat_map(|unit| unit.macro_definitions())
    }
}
