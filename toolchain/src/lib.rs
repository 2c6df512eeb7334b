//! GLSL, HLSL, Slang and WGSL to SPIR-V, each by its own compiler.
//!
//! - WGSL's compiler is linked in. The others are programs on the `PATH`.
//! - Each is asked for lines and variables, and for no optimisation.
//! - Their messages come back at the user's lines, in the form of those about OpenCL C.

mod instructions;
mod messages;
mod programs;
mod wgsl;

use std::path::Path;

use anyhow::{Result, bail};
use clstep_launch::{Description, Source, Spirv};

/// Why a shader is compiled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Running,
    /// Only its interface matters, so a constant that has no value may be given any.
    Listing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Glsl,
    Hlsl,
    Slang,
}

/// If a launch's source is in a shading language, puts its module in its place.
pub fn compile(launch: &mut Description, purpose: Purpose) -> Result<()> {
    let Some(source) = launch.source.clone().filter(|it| it.spirv.is_none()) else {
        return Ok(());
    };
    let extension = Path::new(&source.name).extension().unwrap_or_default();
    let words = match extension.to_string_lossy().to_lowercase().as_str() {
        "comp" | "glsl" => programs::compile(Language::Glsl, &source, launch)?,
        "hlsl" | "compute" => programs::compile(Language::Hlsl, &source, launch)?,
        "slang" => programs::compile(Language::Slang, &source, launch)?,
        "wgsl" => wgsl::compile(&source, launch, purpose)?,
        "vert" | "frag" | "geom" | "tesc" | "tese" | "mesh" | "task" | "rgen" => {
            bail!(
                "{} is no compute shader, and clstep runs no other stage",
                source.name
            )
        }
        _ => return Ok(()),
    };
    let spirv = Spirv {
        words: words.into(),
        ..Spirv::default()
    };
    launch.source = Some(Source::of_spirv(source.name, spirv));
    Ok(())
}
