//! Compiling, linking, and both in one step.

use std::sync::Arc;

use clstep_ir::Verified;

use crate::context::Context;
use crate::diagnostics::{Diagnostics, Message};
use crate::options::Options;
use crate::probe::{Probe, ProbeError};
use crate::sema::{Linker, Probes, Scopes, Signatures};
use crate::source::{Parsed, Source, Unit};
use crate::stack::with_large_stack;
use crate::target::Target;

/// The result of a step, with what it had to say.
#[derive(Clone, Debug)]
pub struct Outcome<T> {
    /// `None` after an error.
    pub product: Option<T>,
    pub log: Log,
}

impl<T> Outcome<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Outcome<U> {
        Outcome {
            product: self.product.map(convert),
            log: self.log,
        }
    }
}

/// Errors and warnings as text; empty if there are none.
#[derive(Clone, Debug, Default)]
pub struct Log {
    pub plain: String,
    /// The same, with a terminal's colours.
    pub coloured: String,
    /// Those of them that have a place, as data.
    pub messages: Vec<Message>,
}

impl Log {
    fn append(&mut self, cx: &Context) {
        self.plain += &cx.log();
        self.coloured += &cx.coloured_log();
        self.messages.extend(cx.messages());
    }

    pub fn append_error(&mut self, message: impl std::fmt::Display) {
        let line = format!("error: {message}\n");
        self.plain += &line;
        self.coloured += &line;
    }
}

/// Linked units, ready to run.
#[derive(Clone, Debug)]
pub struct Linked {
    pub module: Arc<Verified>,
    pub units: Vec<Unit>,
    /// What became of each probe. One that fits nowhere may be meant for another program, so it
    /// fails no build.
    pub probes: Vec<Result<(), ProbeError>>,
    pub(crate) names: Arc<Names>,
}

/// What the names of a program mean, for expressions that are compiled later.
#[derive(Debug)]
pub(crate) struct Names {
    /// For each unit.
    pub scopes: Vec<Scopes>,
    pub signatures: Signatures,
}

/// Checks one source, which may leave functions and variables to other units.
pub fn compile(source: &Source) -> Outcome<Unit> {
    step(|log| Some(Linking::new(&[]).add_source(source, log)?.0))
}

/// Makes one program of units.
pub fn link(units: &[Unit], probes: &[Probe]) -> Outcome<Linked> {
    step(|log| {
        let mut linking = Linking::new(probes);
        let scopes = units
            .iter()
            .map(|unit| linking.add_unit(unit, log))
            .collect::<Option<_>>()?;
        linking.finish(units.to_vec(), scopes, log)
    })
}

/// Makes a program of one source.
pub fn build(source: &Source, probes: &[Probe]) -> Outcome<Linked> {
    step(|log| {
        let mut linking = Linking::new(probes);
        let (unit, scopes) = linking.add_source(source, log)?;
        linking.finish(vec![unit], vec![scopes], log)
    })
}

fn step<T: Send>(work: impl FnOnce(&mut Log) -> Option<T> + Send) -> Outcome<T> {
    let mut log = Log::default();
    let product = with_large_stack(|| work(&mut log)).unwrap_or_else(|failure| {
        log.append_error(failure);
        None
    });
    Outcome { product, log }
}

/// A program that units are being added to.
struct Linking {
    linker: Linker,
    probes: Probes,
}

impl Linking {
    fn new(probes: &[Probe]) -> Linking {
        Linking {
            linker: Linker::default(),
            probes: Probes::new(probes),
        }
    }

    fn add_source(&mut self, source: &Source, log: &mut Log) -> Option<(Unit, Scopes)> {
        let mut parsed = Parsed::new(source);
        let mut diagnostics = std::mem::take(&mut parsed.cx.diagnostics);
        // A tree with syntax errors has holes, which would only lead to false errors.
        let scopes = (!diagnostics.has_errors())
            .then(|| {
                self.linker
                    .add_unit(&parsed, &mut self.probes, &mut diagnostics)
            })
            .filter(|_| !diagnostics.has_errors());
        parsed.cx.diagnostics = diagnostics;
        log.append(&parsed.cx);
        Some((Unit(Arc::new(parsed)), scopes?))
    }

    /// Its warnings were given when it was compiled; only a clash with other units is news.
    fn add_unit(&mut self, unit: &Unit, log: &mut Log) -> Option<Scopes> {
        let mut diagnostics = Diagnostics::new(&Options {
            no_warnings: true,
            ..Options::default()
        });
        let scopes = self
            .linker
            .add_unit(&unit.0, &mut self.probes, &mut diagnostics);
        if diagnostics.has_errors() {
            log.append(&Context {
                diagnostics,
                ..unit.0.cx.clone()
            });
            return None;
        }
        Some(scopes)
    }

    fn finish(self, units: Vec<Unit>, scopes: Vec<Scopes>, log: &mut Log) -> Option<Linked> {
        let mut diagnostics = Diagnostics::default();
        let (module, signatures) = self.linker.finish(&mut diagnostics);
        if diagnostics.has_errors() {
            let blank = Context::new(&Options::default(), &Target::default());
            log.append(&Context {
                sources: module.sources,
                diagnostics,
                ..blank
            });
            return None;
        }
        let report = |error| log.append_error(format_args!("a fault in clstep itself: {error}"));
        Some(Linked {
            module: Arc::new(Verified::new(module).map_err(report).ok()?),
            units,
            probes: self.probes.outcomes,
            names: Arc::new(Names { scopes, signatures }),
        })
    }
}
