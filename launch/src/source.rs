//! The source of a launch, and building it for the emulator.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clstep_compiler::{self as compiler, Includes, Message, Options, Probe, Target};
use clstep_ir::Verified;

use crate::Spirv;
use crate::data::read_text;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Source {
    /// What messages call it. Includes are looked for beside a name that is a path.
    pub name: String,
    pub text: String,
    /// As `clBuildProgram` takes them.
    pub options: String,
    pub includes: Includes,
    /// The other units of a program that was compiled in parts.
    pub linked: Vec<Source>,
    /// A module, which stands in place of the text.
    pub spirv: Option<Spirv>,
}

pub struct Compiled {
    pub module: Arc<Verified>,
    /// What a debugger compiles its expressions against.
    pub linked: compiler::Linked,
    /// Ready for stderr; empty if there are none.
    pub warnings: String,
    /// The warnings as data.
    pub messages: Vec<Message>,
    /// The source again, now holding every file that it included.
    pub source: Source,
}

impl Compiled {
    /// Fails unless each of the probes that it was built with has found its place.
    pub fn require_probes(&self, probes: &[Probe]) -> Result<()> {
        for (probe, placed) in probes.iter().zip(&self.linked.probes) {
            placed
                .as_ref()
                .map_err(|error| anyhow!("--probe {probe}: {error}"))?;
        }
        Ok(())
    }
}

/// The compiler's messages about a source. As an error, it is about one that does not build.
#[derive(Debug, Default)]
pub struct BuildLog {
    /// Ready for stderr.
    pub text: String,
    pub messages: Vec<Message>,
}

impl fmt::Display for BuildLog {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.text.trim_end())
    }
}

impl std::error::Error for BuildLog {}

impl From<compiler::Log> for BuildLog {
    fn from(log: compiler::Log) -> BuildLog {
        BuildLog {
            text: if use_color() { log.coloured } else { log.plain },
            messages: log.messages,
        }
    }
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Source {
        Source {
            name: name.into(),
            text: text.into(),
            ..Source::default()
        }
    }

    pub fn read(path: &Path) -> Result<Source> {
        if let Some(module) = Source::read_spirv(path)? {
            return Ok(module);
        }
        Ok(Source::new(
            clstep_os::portable_path(path),
            read_text(path)?,
        ))
    }

    pub fn append_options(&mut self, options: &str) {
        self.options = format!("{} {options}", self.options).trim().into();
        self.linked
            .iter_mut()
            .for_each(|unit| unit.append_options(options));
    }

    /// Its options without macros and includes: those that decide how any text is compiled.
    pub fn language_options(&self) -> String {
        let words = compiler::Options::words(&self.options).unwrap_or_default();
        words
            .into_iter()
            .filter(|word| word.starts_with("-cl-"))
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Builds it, with the probes that fit. Errors in the source come as a [`BuildLog`].
    pub fn compile(&self, target: &Target, probes: &[Probe]) -> Result<Compiled> {
        let mut log = BuildLog::default();
        let units = self
            .units()
            .map(|unit| Ok(logged(unit.compile_unit(target)?, &mut log)));
        let units = units.collect::<Result<Option<Vec<_>>>>()?;
        let Some(program) =
            units.and_then(|units| logged(compiler::link(&units, probes), &mut log))
        else {
            bail!(log);
        };
        let mut source = self.clone();
        let read = std::iter::once(&mut source.includes)
            .chain(source.linked.iter_mut().map(|u| &mut u.includes));
        for (includes, unit) in read.zip(&program.units) {
            *includes = unit.includes().clone();
        }
        Ok(Compiled {
            module: program.module.clone(),
            linked: program,
            warnings: log.text,
            messages: log.messages,
            source,
        })
    }

    /// The macros that it tests without defining them, as far as it compiles for this target.
    pub fn tested_macros(&self, target: &Target) -> Vec<String> {
        let units = self
            .units()
            .filter_map(|unit| compiler::compile(&unit.input(target).ok()?).product);
        units
            .flat_map(|unit| unit.tested_macros().to_vec())
            .collect()
    }

    /// Compiles this unit alone.
    pub fn compile_unit(&self, target: &Target) -> Result<compiler::Outcome<compiler::Unit>> {
        let input = self.input(target)?;
        Ok(match &self.spirv {
            Some(code) => compiler::compile(&compiler::SpirV {
                name: input.name,
                code: code.clone(),
                options: input.options,
            }),
            None => compiler::compile(&input),
        })
    }

    /// What OpenCL C's front end takes for this unit alone.
    pub fn input(&self, target: &Target) -> Result<compiler::Source> {
        ensure!(
            !clstep_ir::encoding::to_bytes(&self.text[..self.text.floor_char_boundary(8)])
                .starts_with(b"BC\xc0"),
            "{} is LLVM bitcode, which clstep cannot run: give its OpenCL C source",
            self.name
        );
        Ok(compiler::Source {
            name: self.name.clone(),
            text: self.text.clone(),
            options: Options::parse(&self.options).context("the build options")?,
            target: target.clone(),
            includes: self.includes.clone(),
        })
    }

    fn units(&self) -> impl Iterator<Item = &Source> {
        std::iter::once(self).chain(&self.linked)
    }
}

fn logged<T>(outcome: compiler::Outcome<T>, log: &mut BuildLog) -> Option<T> {
    let new = BuildLog::from(outcome.log);
    log.text += &new.text;
    log.messages.extend(new.messages);
    outcome.product
}

/// Whether text for stderr may have colours.
pub fn use_color() -> bool {
    clstep_os::takes_escape_codes(&std::io::stderr())
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
