//! The state that every phase of one compilation shares.

use clstep_ir::Sources;
use codespan_reporting::term::termcolor::Buffer;

use crate::diagnostics::{Diagnostics, Message};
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
    /// What each `#pragma pack` sets, with the number of tokens before it. The parser takes them.
    pub packings: Vec<(usize, Option<u32>)>,
}

impl Context {
    pub fn new(options: &Options, target: &Target) -> Context {
        Context {
            options: options.clone(),
            sources: Sources::default(),
            names: Names::default(),
            diagnostics: Diagnostics::new(options),
            macros: Macros::new(options, target),
            packings: Vec::new(),
        }
    }

    /// The errors and warnings so far, as text.
    pub fn log(&self) -> String {
        self.render(Buffer::no_color())
    }

    pub fn coloured_log(&self) -> String {
        self.render(Buffer::ansi())
    }

    /// The same, as data.
    pub fn messages(&self) -> Vec<Message> {
        let chain = |loc| self.macros.chain(loc, &self.names);
        self.diagnostics.messages(&self.sources, chain)
    }

    fn render(&self, mut log: Buffer) -> String {
        let chain = |loc| self.macros.chain(loc, &self.names);
        self.diagnostics.render(&self.sources, chain, &mut log);
        String::from_utf8_lossy(log.as_slice()).into_owned()
    }
}
