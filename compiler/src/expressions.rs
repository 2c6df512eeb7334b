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
}

impl Expressions {
    pub fn new(program: &Linked) -> Expressions {
        let Names::OpenClC(program) = &program.names;
        Expressions(Language::OpenClC(opencl_c::Expressions::new(program)))
    }

    pub fn module(&self) -> &Module {
        let Language::OpenClC(expressions) = &self.0;
        expressions.module()
    }

    /// Compiles `text` as if it stood just before the statement at `at`, with that place's names.
    pub fn compile(
        &mut self,
        text: &str,
        scope: ScopeId,
        at: Span,
        mode: Mode,
    ) -> Result<Expression, String> {
        let Language::OpenClC(expressions) = &mut self.0;
        expressions.compile(text, scope, at, mode)
    }
}
