//! Compiling a debugger's expressions, in the language of the program.

use clstep_frontend as opencl_c;
use clstep_ir::{Module, ScopeId, Span};

use crate::program::{Linked, Names};
use crate::{Expression, Mode};

/// A copy of a program's module, which grows by the temporaries, types and built-ins that
/// expressions need. The program's own ids keep their meaning in it.
pub struct Expressions(Language);

enum Language {
    OpenClC(opencl_c::Expressions),
    SpirV(opencl_c::ForeignExpressions),
}

impl Expressions {
    pub fn new(program: &Linked) -> Expressions {
        Expressions(match &program.names {
            Names::OpenClC(program) => Language::OpenClC(opencl_c::Expressions::new(program)),
            Names::SpirV => {
                let module = Module::clone(&program.module);
                Language::SpirV(opencl_c::ForeignExpressions::new(module))
            }
        })
    }

    pub fn module(&self) -> &Module {
        match &self.0 {
            Language::OpenClC(expressions) => expressions.module(),
            Language::SpirV(expressions) => expressions.module(),
        }
    }

    /// Compiles `text` as if it stood just before the statement at `at`, with that place's names.
    pub fn compile(
        &mut self,
        text: &str,
        scope: ScopeId,
        at: Span,
        mode: Mode,
    ) -> Result<Expression, String> {
        match &mut self.0 {
            Language::OpenClC(expressions) => expressions.compile(text, scope, at, mode),
            Language::SpirV(expressions) => expressions.compile(text, scope, at, mode),
        }
    }
}
