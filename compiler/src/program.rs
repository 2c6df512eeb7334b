//! Compiling and linking, each by the front end of the input's language.

use std::sync::{Arc, LazyLock};

use clstep_frontend as opencl_c;
use clstep_ir::Verified;

use crate::{Includes, Outcome, Probe, ProbeError, Source, SpirV, spirv_input};

/// One translation unit, with the options and the target that it is compiled for.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    OpenClC(&'a Source),
    SpirV(&'a SpirV),
}

impl<'a> From<&'a Source> for Input<'a> {
    fn from(source: &'a Source) -> Input<'a> {
        Input::OpenClC(source)
    }
}

impl<'a> From<&'a SpirV> for Input<'a> {
    fn from(module: &'a SpirV) -> Input<'a> {
        Input::SpirV(module)
    }
}

/// An input that compiles. It may leave functions and variables to other units.
#[derive(Clone, Debug)]
pub struct Unit(Object);

#[derive(Clone, Debug)]
enum Object {
    OpenClC(opencl_c::Unit),
    SpirV(Arc<SpirV>),
}

impl Unit {
    /// Its file's name, and the options that it needs to compile.
    pub fn name_and_options(&self) -> (&str, Vec<String>) {
        match &self.0 {
            Object::OpenClC(unit) => (&unit.source().name, unit.source().options.essential_words()),
            Object::SpirV(module) => (&module.name, module.options.essential_words()),
        }
    }

    /// Every file that it included, so that it compiles again with no disk.
    pub fn includes(&self) -> &Includes {
        static NONE: LazyLock<Includes> = LazyLock::new(Includes::default);
        match &self.0 {
            Object::OpenClC(unit) => &unit.source().includes,
            Object::SpirV(_) => &NONE,
        }
    }

    /// The macros that it tested or used, and whose values are up to the device.
    pub fn tested_macros(&self) -> &[String] {
        match &self.0 {
            Object::OpenClC(unit) => unit.tested_macros(),
            Object::SpirV(_) => &[],
        }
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
pub struct Recipe(Vec<Ingredient>);

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
enum Ingredient {
    OpenClC(Source),
    SpirV(SpirV),
}

impl Linked {
    pub fn recipe(&self) -> Recipe {
        let ingredients = self.units.iter().map(|unit| match &unit.0 {
            Object::OpenClC(unit) => Ingredient::OpenClC(unit.source().clone()),
            Object::SpirV(module) => Ingredient::SpirV(SpirV::clone(module)),
        });
        Recipe(ingredients.collect())
    }
}

impl Recipe {
    pub fn build(&self) -> Option<Linked> {
        let units = self.0.iter().map(|ingredient| match ingredient {
            Ingredient::OpenClC(source) => compile(source).product,
            Ingredient::SpirV(module) => compile(module).product,
        });
        link(&units.collect::<Option<Vec<_>>>()?, &[]).product
    }
}

/// What the front end keeps, to compile expressions later.
#[derive(Clone, Debug)]
pub(crate) enum Names {
    OpenClC(opencl_c::Linked),
    /// The module has them all.
    SpirV,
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
    match input.into() {
        Input::OpenClC(source) => opencl_c::compile(source).map(|unit| Unit(Object::OpenClC(unit))),
        Input::SpirV(module) => spirv_input::check(module).map(|()| unit_of(module)),
    }
}

fn unit_of(module: &SpirV) -> Unit {
    Unit(Object::SpirV(Arc::new(module.clone())))
}

/// Makes one program of units.
pub fn link(units: &[Unit], probes: &[Probe]) -> Outcome<Linked> {
    let (mut sources, mut modules) = (Vec::new(), Vec::new());
    for unit in units {
        match &unit.0 {
            Object::OpenClC(unit) => sources.push(unit.clone()),
            Object::SpirV(module) => modules.push(&**module),
        }
    }
    if modules.is_empty() {
        return opencl_c::link(&sources, probes).map(Linked::from);
    }
    if !sources.is_empty() {
        return spirv_input::failure("clstep cannot link OpenCL C with SPIR-V");
    }
    spirv_input::link(&modules, probes).map(|(module, probes)| Linked {
        module: Arc::new(module),
        units: units.to_vec(),
        probes,
        names: Names::SpirV,
    })
}

/// Makes a program of one input.
pub fn build<'a>(input: impl Into<Input<'a>>, probes: &[Probe]) -> Outcome<Linked> {
    match input.into() {
        Input::OpenClC(source) => opencl_c::build(source, probes).map(Linked::from),
        Input::SpirV(module) => link(&[unit_of(module)], probes),
    }
}
