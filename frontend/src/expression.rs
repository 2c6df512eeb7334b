//! Compiles a debugger's expressions against a finished program.

use clstep_ir::{FileId, Function, Module, ScopeId, Span, TypeId};

use crate::program::Linked;
use crate::sema::{Dialect, Linker, Snippet};
use crate::stack::with_large_stack;

/// What is wanted of an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// One `Bool`.
    Condition,
    /// Its lanes; for a struct, a union or an array, one `Ptr` to it.
    Value,
    /// One `Ptr` to the lvalue.
    Address,
}

#[derive(Clone, Debug)]
pub struct Expression {
    /// It has no parameters, and is verified against [`Expressions::module`].
    pub function: Function,
    /// The type of the value or of the lvalue.
    pub ty: TypeId,
}

/// A copy of a program's module, which grows by the temporaries, types and built-ins that
/// expressions need. The program's own ids keep their meaning in it.
pub struct Expressions {
    program: Linked,
    linker: Linker,
}

impl Expressions {
    pub fn new(program: &Linked) -> Expressions {
        let linker = Linker::resume(Module::clone(&program.module), &program.names.signatures);
        Expressions {
            program: program.clone(),
            linker,
        }
    }

    pub fn module(&self) -> &Module {
        &self.linker.module
    }

    /// Compiles `text` as if it stood just before the statement at `at`, with the names and the
    /// macros of that place.
    pub fn compile(
        &mut self,
        text: &str,
        scope: ScopeId,
        at: Span,
        mode: Mode,
    ) -> Result<Expression, String> {
        let Expressions { program, linker } = self;
        let (index, file) = unit_of(program, at.file).ok_or("that place is not in the program")?;
        let (unit, local) = (&program.units[index].0, Span { file, ..at });
        let scopes = &mut program.names.scopes[index].reopen(&linker.scope_chain(scope), local);
        let earlier = program.units[..index].iter();
        let first_generation: u32 = earlier.map(|it| it.0.cx.macros.generation() + 1).sum();
        let dialect = Dialect::of(&unit.source);
        let snippet = Snippet {
            cx: &unit.cx,
            macro_generation: linker.module.scopes[scope].macro_generation - first_generation,
            dialect,
            linker,
            scopes,
        };
        let compiled = with_large_stack(|| snippet.compile(text, at, mode));
        linker.define_dynamic_prints();
        let (function, ty) = compiled.map_err(|failure| failure.to_string())??;
        linker
            .module
            .verify_function(&function)
            .map_err(|error| error.to_string())?;
        Ok(Expression { function, ty })
    }
}

/// The unit that a file of the module came from, and the file's id there.
fn unit_of(program: &Linked, file: FileId) -> Option<(usize, FileId)> {
    let mut rest = file.as_u32();
    for (index, unit) in program.units.iter().enumerate() {
        match rest.checked_sub(unit.0.cx.sources.iter().count() as u32) {
            Some(later) => rest = later,
            None => return Some((index, FileId::from_u32(rest))),
        }
    }
    None
}
