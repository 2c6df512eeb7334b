//! Programs of SPIR-V modules.

use std::collections::BTreeSet;
use std::fmt::Display;

use clstep_frontend::{add_probes, with_large_stack};
use clstep_ir::{Build, Function, Module, Op, Verified};
use clstep_spirv::{self as spirv, Binary, Code, Declarations};

use crate::{Log, Options, Outcome, Probe, ProbeError};

const MAX_WARNINGS: usize = 20;

/// One module, and all that decides how it is translated.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct SpirV {
    /// What messages call it.
    pub name: String,
    pub code: Code,
    pub options: Options,
}

impl SpirV {
    pub fn new(name: impl Into<String>, code: Code) -> SpirV {
        SpirV {
            name: name.into(),
            code,
            options: Options::default(),
        }
    }

    fn unit(&self) -> spirv::Unit<'_> {
        let options = &self.options;
        spirv::Unit {
            name: &self.name,
            code: &self.code,
            build: Build {
                allows_contraction: true,
                allows_flushing: options.denorms_are_zero,
                allows_unsafe_math: options.unsafe_math_optimizations,
                assumes_finite: options.finite_math_only,
                has_exact_divide_sqrt: options.correctly_rounded_divide_sqrt,
                ..Build::default()
            },
            requires_uniform_groups: options.uniform_work_group_size,
        }
    }
}

/// Checks all but a module's functions, which are read only if the program reaches them.
pub(crate) fn check(module: &SpirV) -> Outcome<()> {
    step(&[module], || {
        let binary = Binary::from_words(module.code.words.to_vec())?;
        Declarations::new(&binary, &module.code.constants).map(drop)
    })
}

/// The program, and what became of each probe.
pub(crate) fn link(
    modules: &[&SpirV],
    probes: &[Probe],
) -> Outcome<(Verified, Vec<Result<(), ProbeError>>)> {
    let mut outcome = step(modules, || {
        let units: Vec<_> = modules.iter().map(|module| module.unit()).collect();
        let mut module = spirv::translate(&units)?;
        let probes = add_probes(&mut module, probes);
        let verified = Verified::new(module).map_err(|error| {
            let (entity, problem) = (error.entity.escape_debug(), error.problem);
            spirv::Error::Malformed(format!(
                "the types or ids in `{entity}` are wrong: {problem}"
            ))
        })?;
        Ok((verified, probes))
    });
    if let Some((module, _)) = &outcome.product
        && !modules.iter().any(|it| it.options.no_warnings)
    {
        for what in lacking(module).into_iter().take(MAX_WARNINGS) {
            let line = format!(
                "warning: a launch fails if it reaches what clstep does not support: {what}\n"
            );
            outcome.log.plain += &line;
            outcome.log.coloured += &line;
        }
    }
    outcome
}

/// What the program's own code uses, and we do not support.
fn lacking(module: &Module) -> BTreeSet<&str> {
    let own = module.functions.values().filter(|it| !it.is_builtin);
    let named = own
        .flat_map(Function::insts)
        .filter_map(|inst| match &inst.op {
            Op::Unsupported(what) => Some(&**what),
            _ => None,
        });
    named.collect()
}

fn step<T: Send>(modules: &[&SpirV], work: impl FnOnce() -> spirv::Result<T> + Send) -> Outcome<T> {
    let names: Vec<&str> = modules.iter().map(|module| &module.name[..]).collect();
    match with_large_stack(work) {
        Ok(Ok(product)) => Outcome {
            product: Some(product),
            log: Log::default(),
        },
        Ok(Err(error)) => failure(format_args!("{}: {error}", names.join(", "))),
        Err(error) => failure(error),
    }
}

pub(crate) fn failure<T>(message: impl Display) -> Outcome<T> {
    let mut log = Log::default();
    log.append_error(message);
    Outcome { product: None, log }
}
