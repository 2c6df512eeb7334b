//! Program objects, and compiling and linking them.

use std::collections::BTreeMap;
use std::sync::Arc;

use clstep_compiler::spirv::Code;
use clstep_compiler::{self as compiler, Options, Unit};
use clstep_launch::Source;
use clstep_runtime as runtime;
use parking_lot::Mutex;

use super::objects::{self, Handle};
use super::{Context, Error, Result, emulator};
use crate::abi::*;
use crate::binary::{self, BinaryType};

pub struct ProgramObject {
    pub handle: Handle<ProgramObject>,
    pub context: Arc<Context>,
    /// As the program gave it; `None` for one that was loaded or linked.
    pub text: Option<Vec<u8>>,
    pub il: Option<Il>,
    /// Shared with each of its kernels.
    pub attachment: Arc<()>,
    pub state: Mutex<Build>,
}

/// The SPIR-V that a program was made from.
pub struct Il {
    /// As the program gave them.
    pub bytes: Vec<u8>,
    /// The size of each specialisation constant, by its id.
    pub sizes: BTreeMap<u32, usize>,
    /// With the values that the next build gets.
    pub code: Mutex<Code>,
}

/// The outcome of the latest build, compilation or link.
#[derive(Default)]
pub struct Build {
    /// `None` before the first.
    pub has_succeeded: Option<bool>,
    /// `None` if the call was given no string.
    pub options: Option<String>,
    pub log: String,
    pub product: Option<Product>,
}

#[derive(Clone)]
pub struct Product {
    pub binary_type: BinaryType,
    pub parts: Vec<Part>,
    executable: Option<Arc<runtime::Program>>,
}

/// One translation unit.
#[derive(Clone)]
pub struct Part {
    /// With the program's own options alone, so that a binary does not keep clstep's flags.
    source: Source,
    /// Kept until it has been linked into an executable.
    compiled: Option<Unit>,
}

impl ProgramObject {
    pub fn create(context: Arc<Context>, text: Option<Vec<u8>>, build: Build) -> Id<ProgramObject> {
        ProgramObject::publish(context, text, None, build)
    }

    pub fn create_with_il(context: Arc<Context>, il: Il) -> Id<ProgramObject> {
        ProgramObject::publish(context, None, Some(il), Build::default())
    }

    fn publish(
        context: Arc<Context>,
        text: Option<Vec<u8>>,
        il: Option<Il>,
        build: Build,
    ) -> Id<ProgramObject> {
        let (attachment, state) = (Arc::default(), Mutex::new(build));
        objects::publish(|handle| ProgramObject {
            handle,
            context,
            text,
            il,
            attachment,
            state,
        })
    }

    /// Whether it was made from source or SPIR-V, and not loaded or linked.
    pub fn has_code(&self) -> bool {
        self.text.is_some() || self.il.is_some()
    }

    pub fn has_kernels(&self) -> bool {
        Arc::strong_count(&self.attachment) > 1
    }

    /// The specification ties this to `-cl-kernel-arg-info`. Like PoCL, we also have it where the
    /// program could not say: with no options at all, and in what was loaded or linked.
    pub fn has_argument_info(&self) -> bool {
        let asks = |options: &str| Options::parse(options).is_ok_and(|it| it.kernel_arg_info);
        self.text.is_none() || self.state.lock().options.as_deref().is_none_or(asks)
    }

    pub fn executable(&self) -> Result<Arc<runtime::Program>> {
        let mut state = self.state.lock();
        // Drivers let a loaded executable be used without a build, and programs rely on that.
        if state.has_succeeded.is_none()
            && let Some(loaded) = state
                .product
                .take_if(|it| it.binary_type == BinaryType::Executable)
        {
            *state = loaded.build(None);
        }
        state
            .product
            .as_ref()
            .and_then(|product| product.executable.clone())
            .ok_or_else(|| {
                let reason = match state.has_succeeded {
                    None => "the program has not been built",
                    Some(false) => "the program's build has failed",
                    Some(true) => "the program has not been linked into an executable",
                };
                Error::new(CL_INVALID_PROGRAM_EXECUTABLE, reason)
            })
    }
}

impl Product {
    pub fn new(binary_type: BinaryType, sources: Vec<Source>) -> Product {
        let parts = sources
            .into_iter()
            .map(|source| Part {
                source,
                compiled: None,
            })
            .collect();
        Product::of_parts(binary_type, parts)
    }

    pub fn of_parts(binary_type: BinaryType, parts: Vec<Part>) -> Product {
        Product {
            binary_type,
            parts,
            executable: None,
        }
    }

    pub fn binary(&self) -> Vec<u8> {
        binary::encode(self.binary_type, self.parts.iter().map(|part| &part.source))
    }

    /// Compiles what is not yet compiled and, for an executable, links it.
    pub fn build(mut self, options: Option<String>) -> Build {
        let mut log = String::new();
        let has_succeeded = self.complete(&mut log).is_some();
        Build {
            has_succeeded: Some(has_succeeded),
            options,
            log,
            product: has_succeeded.then_some(self),
        }
    }

    fn complete(&mut self, log: &mut String) -> Option<()> {
        let units = self
            .parts
            .iter_mut()
            .map(|part| part.compile(log))
            .collect::<Option<Vec<_>>>()?;
        if self.binary_type == BinaryType::Executable {
            let linked = compiler::link(&units, emulator().probes());
            *log += &linked.log.plain;
            let loaded = emulator().load(&linked.product?);
            self.executable = Some(
                loaded
                    .map_err(|error| *log += &format!("error: {error}\n"))
                    .ok()?,
            );
            self.parts.iter_mut().for_each(|part| part.compiled = None);
        }
        Some(())
    }
}

impl Part {
    fn compile(&mut self, log: &mut String) -> Option<Unit> {
        if self.compiled.is_none() {
            let Source {
                name,
                text,
                options,
                includes,
                spirv,
                ..
            } = self.source.clone();
            let options = Options::parse(&emulator().with_build_options(&options));
            let options = options
                .map_err(|error| *log += &format!("error: {error}\n"))
                .ok()?;
            let target = emulator().target().clone();
            let outcome = match spirv {
                Some(code) => compiler::compile(&compiler::SpirV {
                    name,
                    code,
                    options,
                }),
                None => compiler::compile(&compiler::Source {
                    name,
                    text,
                    options,
                    target,
                    includes,
                }),
            };
            *log += &outcome.log.plain;
            self.source.includes = outcome.product.as_ref()?.includes().clone();
            self.compiled = outcome.product;
        }
        self.compiled.clone()
    }
}
