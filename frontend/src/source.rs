//! What goes into a compilation, and the unit that comes out.

use std::sync::Arc;

use clstep_ir::Builds;

use crate::ast::Ast;
use crate::builds;
use crate::context::Context;
use crate::includes::Includes;
use crate::options::Options;
use crate::parser;
use crate::target::Target;

/// One translation unit, and all that decides how it compiles.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Source {
    pub name: String,
    pub text: String,
    pub options: Options,
    pub target: Target,
    pub includes: Includes,
}

impl Source {
    /// With no options, for the emulator itself, and with headers from the disk.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Source {
        Source {
            name: name.into(),
            text: text.into(),
            options: Options::default(),
            target: Target::default(),
            includes: Includes::default(),
        }
    }
}

/// A source that compiles. It keeps its syntax tree, which linking lowers into the program.
#[derive(Clone, Debug)]
pub struct Unit(pub(crate) Arc<Parsed>);

#[derive(Debug)]
pub(crate) struct Parsed {
    pub source: Source,
    pub cx: Context,
    pub ast: Ast,
    pub builds: Builds,
    tested_macros: Vec<String>,
}

impl Parsed {
    pub fn new(source: &Source) -> Parsed {
        let mut cx = Context::new(&source.options, &source.target);
        let text = cx.preprocess(&source.name, &source.text, &source.includes);
        let builds = builds::of_unit(&cx, &text);
        let ast = parser::parse_unit(&mut cx, &text.tokens);
        let source = Source {
            name: source.name.clone(),
            text: source.text.clone(),
            options: source.options.clone(),
            target: source.target.clone(),
            includes: text.includes,
        };
        Parsed {
            source,
            cx,
            ast,
            builds,
            tested_macros: text.tested_macros.into_iter().collect(),
        }
    }
}

impl Unit {
    /// Its source, whose `includes` hold all that was read, so that it compiles again with no disk.
    pub fn source(&self) -> &Source {
        &self.0.source
    }

    /// The macros that the source tested or used, and whose values are up to the device.
    pub fn tested_macros(&self) -> &[String] {
        &self.0.tested_macros
    }
}

/// A source without the line that pyopencl appends to defeat drivers' caches, which differs in each
/// build.
pub fn own_text(text: &str) -> &str {
    let parts = text.rsplit_once("__constant int pyopencl_defeat_cache_");
    parts.map_or(text, |(own, _)| own).trim_end()
}
