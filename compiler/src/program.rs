//! Compiling and linking, each by the front end of the input's language.

use std::sync::Arc;

use clstep_frontend as opencl_c;
use clstep_ir::Verified;

use crate::{Includes, Outcome, Probe, ProbeError, Source};

/// One translation unit, with the options and the target that it is compiled for.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    OpenClC(&'a Source),
}

impl<'a> From<&'a Source> for Input<'a> {
    fn from(source: &'a Source) -> Input<'a> {
        Input::OpenClC(source)
    }
}

/// An input that compiles. It may leave functions and variables to other units.
#[derive(Clone, Debug)]
pub struct Unit(Object);

#[derive(Clone, Debug)]
enum Object {
    OpenClC(opencl_c::Unit),
}

impl Unit {
    /// Its file's name, and the options that it needs to compile.
    pub fn name_and_options(&self) -> (&str, Vec<String>) {
        let Object::OpenClC(unit) = &self.0;
        (&unit.source().name, unit.source().options.essential_words())
    }

    /// Every file that it included, so that it compiles again with no disk.
    pub fn includes(&self) -> &Includes {
        let Object::OpenClC(unit) = &self.0;
        &unit.source().includes
    }

    /// The macros that it tested or used, and whose values are up to the device.
    pub fn tested_macros(&self) -> &[String] {
        let Object::OpenClC(unit) = &self.0;
        unit.tested_macros()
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
    pub(crate) names: Names,
}

/// All that another process needs to build a program again, without its probes.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Recipe(Vec<Source>);

impl Linked {
    pub fn recipe(&self) -> Recipe {
        let sources = self
            .units
            .iter()
            .map(|Unit(Object::OpenClC(it))| it.source());
        Recipe(sources.cloned().collect())
    }
}

impl Recipe {
    pub fn build(&self) -> Option<Linked> {
        let units: Option<Vec<_>> = self.0.iter().map(|it| compile(it).product).collect();
        link(&units?, &[]).product
    }
}

/// What the front end keeps, to compile expressions later.
#[derive(Clone, Debug)]
pub(crate) enum Names {
    OpenClC(opencl_c::Linked),
}

impl From<opencl_c::Linked> for Linked {
    fn from(linked: opencl_c::Linked) -> Linked {
        let units = linked.units.iter().cloned();
        Linked {
            module: linked.module.clone(),
            units: units.map(|unit| Unit(Object::OpenClC(unit))).collect(),
            probes: linked.probes.clone(),
            names: Names::OpenClC(linked),
        }
    }
}

/// Checks one input.
pub fn compile<'a>(input: impl Into<Input<'a>>) -> Outcome<Unit> {
    let Input::OpenClC(source) = input.into();
    opencl_c::compile(source).map(|unit| Unit(Object::OpenClC(unit)))
}

/// Makes one program of units.
pub fn link(units: &[Unit], probes: &[Probe]) -> Outcome<Linked> {
    let units = units.iter().map(|Unit(Object::OpenClC(unit))| unit.clone());
    opencl_c::link(&units.collect::<Vec<_>>(), probes).map(Linked::from)
}

/// Makes a program of one input.
pub fn build<'a>(input: impl Into<Input<'a>>, probes: &[Probe]) -> Outcome<Linked> {
    let Input::OpenClC(source) = input.into();
    opencl_c::build(source, probes).map(Linked::from)
}
