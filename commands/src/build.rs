//! `clstep build`: compiles sources, and lists their kernels.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clstep_launch::{Compiled, Profile, Signature, Source, shell_words};

use crate::FAILURE;

#[derive(clap::Args)]
pub struct Args {
    /// OpenCL C sources, each a program of its own
    #[arg(value_name = "FILE.cl", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    compiler: CompilerArgs,
}

/// The options of the preprocessor.
#[derive(clap::Args, Debug)]
pub struct SourceArgs {
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Undefine a macro
    #[arg(short = 'U', value_name = "NAME")]
    undefines: Vec<String>,
    /// Look for included files in this folder
    #[arg(short = 'I', value_name = "DIR")]
    include_dirs: Vec<String>,
}

impl SourceArgs {
    /// The flags as they could be typed again.
    pub fn words(&self) -> Vec<String> {
        let flags = [
            ("-D", &self.defines),
            ("-U", &self.undefines),
            ("-I", &self.include_dirs),
        ];
        let words =
            flags.map(|(flag, values)| values.iter().map(move |value| format!("{flag}{value}")));
        words.into_iter().flatten().collect()
    }

    /// An option string of these flags and of `--build-options`.
    pub fn options(&self, build_options: &[String]) -> String {
        format!("{} {}", shell_words(self.words()), build_options.join(" "))
            .trim()
            .into()
    }
}

/// The flags of the commands that compile without running.
#[derive(clap::Args)]
pub struct CompilerArgs {
    #[command(flatten)]
    source: SourceArgs,
    /// Options as for clBuildProgram
    #[arg(long, value_name = "OPTIONS", env = "CLSTEP_BUILD_OPTIONS")]
    #[arg(allow_hyphen_values = true, value_delimiter = '\n')]
    build_options: Vec<String>,
    /// Take this device's or capture's extensions and predefined macros
    #[arg(long, value_name = "DEVICE|CAPTURE", env = "CLSTEP_LIKE")]
    like: Option<PathBuf>,
}

impl CompilerArgs {
    /// Compiles a file, and shows its warnings.
    pub fn compile(&self, path: &Path) -> Result<Compiled> {
        let mut source = Source::read(path)?;
        source.append_options(&self.source.options(&self.build_options));
        let profile = match &self.like {
            Some(like) => crate::like::profile(like, Some(&source))?,
            None => Profile::default(),
        };
        let compiled = source.compile(&profile.target(), &[])?;
        eprint!("{}", compiled.warnings);
        Ok(compiled)
    }
}

pub fn run(args: Args) -> Result<i32> {
    let mut status = 0;
    for path in &args.files {
        let module = match args.compiler.compile(path) {
            Ok(compiled) => compiled.module,
            Err(error) => {
                crate::show_error(&error);
                status = FAILURE;
                continue;
            }
        };
        let prefix = if args.files.len() > 1 {
            format!("{}: ", path.display())
        } else {
            String::new()
        };
        for kernel in &module.kernels {
            writeln!(
                io::stdout(),
                "{prefix}{}",
                Signature {
                    types: &module.types,
                    kernel
                }
            )?;
        }
    }
    Ok(status)
}
