//! From instructions to IR, for kernels and shaders alike.
//!
//! Only what an entry point reaches is translated. Each IR instruction has the place of its SPIR-V
//! instruction in the [`Listing`], until [`debug`](crate::debug) moves it to the source.

mod arithmetic;
mod atomics;
mod blocks;
mod body;
mod built_ins;
mod calls;
mod chains;
mod composites;
mod control;
mod conversions;
mod copies;
mod functions;
mod groups;
mod idioms;
mod images;
mod imports;
mod kernels;
mod linking;
mod memory;
mod narrowing;
mod opencl_std;
mod ordering;
mod printf;
mod source_types;
mod speculation;
mod variables;

use std::cell::OnceCell;
use std::ops::Range;

use clstep_ir::{self as ir, Build, FuncId, Language, Span, Value, Values, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::body::{Body, Val};
pub(crate) use self::built_ins::{Sign, numbers};
use self::linking::Symbols;
use crate::error::unsupported;
use crate::limits::MAX_CODE_SIZE;
use crate::names::{AddressingModel, ExecutionModel, Op, SourceLanguage};
use crate::{Binary, Code, Declarations, Error, Id, Inst, Listing, Result, debug, shader};

/// One module of a program.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    /// What messages call it.
    pub name: &'a str,
    pub code: &'a Code,
    /// What its build options allow. The language is the module's own.
    pub build: Build,
    pub requires_uniform_groups: bool,
}

/// What became of a module's ids.
pub(crate) struct Origins {
    pub listing: Listing,
    pub functions: FxHashMap<Id, FuncId>,
    /// Each `OpVariable` that has memory of its own, and the copy of each `ByVal` parameter.
    pub variables: FxHashMap<Id, VarId>,
    /// The parameters, and the results that debug instructions name.
    pub values: FxHashMap<Id, Values>,
    /// The address of each variable at program scope that a function gets from its caller or, in
    /// an entry point, from its prologue.
    pub passed: Vec<(FuncId, Id, Value)>,
    /// Among the program's.
    pub kernels: Range<usize>,
}

/// What the modules of one program share.
#[derive(Default)]
struct Program {
    symbols: Symbols,
    library: built_ins::Library,
    code_size: usize,
    initial_bytes: u64,
    /// What we lack so badly that it fails the build, and not just a launch.
    failure: Option<Error>,
}

/// One module on its way into the program.
pub(crate) struct Translator<'a> {
    pub binary: &'a Binary,
    pub declarations: &'a Declarations<'a>,
    pub code: &'a Code,
    pub module: &'a mut ir::Module,
    pub origins: Origins,
    pub shader: shader::State,
    program: &'a mut Program,
    /// Its index among the program's modules.
    unit: usize,
    /// From `OpSource`: a [`SourceLanguage`] and its version.
    source: [u32; 2],
    types: source_types::SourceTypes,
    statics: variables::Statics,
    functions: FxHashMap<Id, functions::Translated>,
    /// The functions that a launch calls.
    kernel_functions: FxHashSet<Id>,
    has_legacy_atomics: OnceCell<bool>,
    dynamic_prints: Vec<(Vec<ir::PrintArg>, FuncId)>,
}

/// Makes one program of modules. The result has not been verified, and may not pass if a module's
/// types are wrong.
pub fn translate(units: &[Unit]) -> Result<ir::Module> {
    let decode = |unit: &Unit| Binary::from_words(unit.code.words.to_vec());
    let binaries = units.iter().map(decode).collect::<Result<Vec<_>>>()?;
    let declarations = (binaries.iter().zip(units))
        .map(|(binary, unit)| Declarations::new(binary, &unit.code.constants))
        .collect::<Result<Vec<_>>>()?;
    let (mut module, mut program) = (ir::Module::default(), Program::default());
    program.symbols = Symbols::resolve(&declarations, &mut module)?;
    for (index, (unit, declarations)) in units.iter().zip(&declarations).enumerate() {
        let binary = declarations.binary;
        check_memory_model(binary)?;
        let source = binary.globals().find(|inst| inst.op == Op::Source);
        let origins = Origins {
            listing: Listing::new(binary, unit.name, &mut module.sources),
            functions: FxHashMap::default(),
            variables: FxHashMap::default(),
            values: FxHashMap::default(),
            passed: Vec::new(),
            kernels: module.kernels.len()..module.kernels.len(),
        };
        let translator = Translator {
            binary,
            declarations,
            code: unit.code,
            module: &mut module,
            origins,
            shader: shader::State::new(binary),
            program: &mut program,
            unit: index,
            source: source.and_then(|it| it.words().ok()).unwrap_or_default(),
            types: Default::default(),
            statics: variables::Statics::new(binary),
            functions: FxHashMap::default(),
            kernel_functions: kernels::kernel_functions(binary),
            has_legacy_atomics: OnceCell::new(),
            dynamic_prints: Vec::new(),
        };
        translator.run(unit)?;
    }
    Ok(module)
}

fn check_memory_model(binary: &Binary) -> Result<()> {
    let model = binary.globals().find(|inst| inst.op == Op::MemoryModel);
    let model = model.ok_or_else(|| Error::Malformed("it has no OpMemoryModel".into()))?;
    if model.word(0)? == AddressingModel::Physical32 as u32 {
        unsupported!("32-bit addresses: compile the module for `spir64`");
    }
    Ok(())
}

impl Translator<'_> {
    fn run(mut self, unit: &Unit) -> Result<()> {
        for entry in &self.binary.entry_points {
            let kernel = match entry.model == ExecutionModel::Kernel as u32 {
                true => Some(self.kernel(entry, unit.requires_uniform_groups)?),
                false => shader::kernel(&mut self, entry)?,
            };
            self.module.kernels.extend(kernel);
        }
        self.define_exports()?;
        self.define_host_variables()?;
        self.origins.kernels.end = self.module.kernels.len();
        debug::apply(&mut self);
        let build = Build {
            language: self.language(),
            is_precompiled: true,
            ..unit.build
        };
        let first = self.origins.listing.file;
        for (file, _) in self.module.sources.iter().filter(|it| it.0 >= first) {
            self.module.builds.set(Span::empty(file, 0), build);
        }
        Ok(())
    }

    fn language(&self) -> Language {
        match self.source {
            _ if self.binary.is_shader() => Language::Shader,
            // 1.2 is written 102000.
            [language, version] if language == SourceLanguage::OpenCL_C as u32 => {
                Language::OpenClC(version / 100_000 * 100 + version / 1000 % 100 * 10)
            }
            _ => Language::Ir,
        }
    }

    /// The place of an instruction in the disassembly.
    pub fn listed(&self, inst: Inst) -> Span {
        self.origins.listing.span(inst.index)
    }

    /// Counts work that a small module could ask for without end.
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.program.code_size = self.program.code_size.saturating_add(steps);
        if self.program.code_size > MAX_CODE_SIZE {
            let what = format!("a program of more than {MAX_CODE_SIZE} operations");
            return Err(self.end_with(Error::Unsupported(what)));
        }
        Ok(())
    }

    fn end_with(&mut self, error: Error) -> Error {
        self.program.failure.get_or_insert(error).clone()
    }
}
