//! Turns a resolved call into instructions.

use std::cell::RefCell;

use clstep_ir::{Builder, Module, Values};

use crate::lane::{Code, values};
use crate::site::{Call, Defined, Site};
use crate::{glsl, table};

/// Remembers the functions that it has added to a module, so each module needs its own.
#[derive(Debug, Default)]
pub struct Emitter {
    defined: Defined,
}

impl Emitter {
    /// Appends the call to the current block, and gives the lanes of its result. `args` holds the
    /// lanes of each argument, in the type of its parameter.
    pub fn emit(
        &mut self,
        call: &Call,
        args: &[Values],
        builder: &mut Builder,
        module: &mut Module,
    ) -> Values {
        let find = if call.is_glsl {
            glsl::find
        } else {
            table::find
        };
        let family = find(&call.name).expect("a resolved call names a built-in");
        let builder = RefCell::new(builder);
        values(&(family.body)(&Site {
            code: Code(&builder),
            call,
            args,
            defined: RefCell::new(&mut self.defined),
            module: RefCell::new(module),
        }))
    }
}
