//! The pipelines that a program has dispatched, as programs of the emulator.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use clstep_emulator::emulator;
use clstep_launch::{Source, Spirv};
use clstep_runtime::Program;
use rustc_hash::FxHashMap;

/// When there are this many, the half that was used longest ago is dropped.
const KEPT: usize = 1024;

#[derive(Default)]
pub struct Shaders {
    built: FxHashMap<(String, Option<Spirv>), Built>,
    uses: u64,
}

struct Built {
    program: Result<Arc<Program>, String>,
    last_use: u64,
}

impl Shaders {
    pub fn get(&mut self, source: &Source) -> Result<Arc<Program>> {
        if self.built.len() >= KEPT {
            let mut uses = Vec::from_iter(self.built.values().map(|it| it.last_use));
            let median = *uses.select_nth_unstable(KEPT / 2).1;
            self.built.retain(|_, it| it.last_use >= median);
        }
        self.uses += 1;
        let entry = (self.built).entry((source.name.clone(), source.spirv.clone()));
        let built = entry.or_insert_with(|| Built {
            program: build(source).map_err(|error| format!("{error:#}")),
            last_use: 0,
        });
        built.last_use = self.uses;
        built.program.clone().map_err(|reason| anyhow!(reason))
    }
}

/// Lets `--coverage` show a shader that is never dispatched, if it has a source. A disassembly is
/// named after its launches.
pub fn cover(source: &Source) {
    let session = clstep_emulator::session();
    if session.flags().coverage.is_some()
        && let Ok(compiled) = source.compile(&session.profile().target(), &[])
        && let module = &compiled.module
        && let Some(kernel) = module.kernels.first()
        && let Some((_, span)) = module.functions[module.own_function(kernel)].first_statement()
        && !module.sources[span.file].name.starts_with(&source.name)
    {
        session.cover(module);
    }
}

fn build(source: &Source) -> Result<Arc<Program>> {
    let emulator = emulator();
    // A comparison places the probes in a build of its own.
    if crate::is_comparing() {
        return Ok(Program::new(
            source.compile(emulator.target(), &[])?.module,
        )?);
    }
    let compiled = source.compile(emulator.target(), emulator.probes())?;
    Ok(emulator.load(&compiled.linked)?)
}
