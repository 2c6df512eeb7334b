//! Stands in for the front end's entry points.
#![allow(dead_code)]
use clstep_frontend::*;
pub type Probe = String;
pub struct Source {
    pub name: String,
    pub text: String,
    pub options: Options,
    pub target: Target,
    pub includes: Includes,
}
pub struct Log {
    pub plain: String,
    pub coloured: String,
}
pub struct Outcome<T> {
    pub product: Option<T>,
    pub log: Log,
}
pub struct Unit;
impl Unit {
    pub fn source(&self) -> &Source {
        todo!()
    }
    pub fn tested_macros(&self) -> &[String] {
        todo!()
    }
}
pub struct Program {
    pub module: std::sync::Arc<clstep_ir::Verified>,
    pub units: Vec<Unit>,
    pub probes: Vec<Result<(), String>>,
}
pub fn compile(_: &Source) -> Outcome<Unit> {
    todo!()
}
pub fn link(_: &[Unit], _: &[Probe]) -> Outcome<Program> {
    todo!()
}
