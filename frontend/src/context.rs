//! The state that every phase of one compilation shares.

use clstep_ir::Sources;

use crate::diagnostics::Diagnostics;
use crate::names::Names;
use crate::options::Options;
use crate::preprocessor::Macros;
use crate::target::Target;

#[derive(Clone, Debug)]
pub struct Context {
    pub options: Options,
    pub sources: Sources,
    pub names: Names,
    pub diagnostics: Diagnostics,
    pub macros: Macros,
}

impl Context {
    pub fn new(options: &Options, target: &Target) -> Context {
        Context {
            options: options.clone(),
            sources: Sources::default(),
            names: Names::default(),
            diagnostics: Diagnostics::new(options),
            macros: Macros::new(options, target),
        }
    }

    /// The errors and warnings so far, as text.
    pub fn log(&self) -> String {
        self.diagnostics
            .render(&self.sources, |loc| self.macros.chain(loc, &self.names))
    }
}
