//! `clstep build`: compiles sources, and lists their kernels.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clstep_compiler::{Message, Place, Severity};
use clstep_ir::Module;
use clstep_launch::{BuildLog, Compiled, Description, Profile, Signature, Source, posix_words};
use clstep_os::Appender;
use serde_json::{Value, json};

use crate::{FAILURE, outputs};

#[derive(clap::Args)]
pub struct Args {
    /// OpenCL C sources, each a program of its own; or launches, for their sources and options
    #[arg(value_name = "FILE.cl", required = true)]
    files: Vec<PathBuf>,
    /// Write the errors, warnings and kernels to this file too, as JSON Lines
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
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
        let folders = Vec::from_iter(self.include_dirs.iter().map(clstep_os::portable_path));
        let flags = [
            ("-D", &self.defines),
            ("-U", &self.undefines),
            ("-I", &folders),
        ];
        let words =
            flags.map(|(flag, values)| values.iter().map(move |value| format!("{flag}{value}")));
        words.into_iter().flatten().collect()
    }

    /// An option string of these flags and of `--build-options`.
    pub fn options(&self, build_options: &[String]) -> String {
        format!("{} {}", posix_words(self.words()), build_options.join(" "))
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
        self.compile_for(Source::read(path)?, None)
    }

    /// The same for the source of a launch, with the launch's options and device.
    fn compile_launch(&self, path: &Path) -> Result<Compiled> {
        let description = Description::read(path)?;
        outputs::protect(description.files())?;
        let source = description.source.context(clstep_device::NO_SOURCE)?;
        let compiled = self.compile_for(source, description.device)?;
        outputs::protect(compiled.source.files())?;
        Ok(compiled)
    }

    fn compile_for(&self, mut source: Source, device: Option<Profile>) -> Result<Compiled> {
        source.append_options(&self.source.options(&self.build_options));
        let profile = match &self.like {
            Some(like) => crate::like::profile(like, Some(&source))?,
            None => device.unwrap_or_default(),
        };
        let compiled = source.compile(&profile.target(), &[])?;
        eprint!("{}", compiled.warnings);
        Ok(compiled)
    }
}

pub fn run(mut args: Args) -> Result<i32> {
    // Inputs are named first, since an input that fails to build must not be replaced either.
    outputs::protect(args.files.clone())?;
    outputs::start(("--report", "CLSTEP_REPORT"), &mut args.report, b"")?;
    let (mut status, mut report) = (0, Vec::new());
    for path in &args.files {
        let compiled = match args.compiler.compile_launch(path) {
            Ok(compiled) => compiled,
            Err(error) => {
                crate::show_error(&error);
                let messages = error.downcast_ref().map(|log: &BuildLog| &log.messages);
                report.extend(messages.into_iter().flatten().map(diagnostic_line));
                status = FAILURE;
                continue;
            }
        };
        report.extend(compiled.messages.iter().map(diagnostic_line));
        let prefix = if args.files.len() > 1 {
            format!("{}: ", path.display())
        } else {
            String::new()
        };
        let module = &compiled.module;
        for kernel in &module.kernels {
            let types = &module.types;
            let signature = Signature { types, kernel };
            writeln!(io::stdout(), "{prefix}{signature}")?;
            report.push(kernel_line(module, signature));
        }
    }
    if let Some(path) = &args.report {
        let text = String::from_iter(report.iter().map(|line| format!("{line}\n")));
        let written = Appender::open(path)?.append(text.as_bytes());
        written.with_context(|| outputs::cannot_write(path))?;
    }
    Ok(status)
}

fn diagnostic_line(message: &Message) -> Value {
    let related = (message.notes.iter()).map(|(place, text)| at(place, json!({ "message": text })));
    let line = json!({
        "version": 1,
        "type": "diagnostic",
        "severity": match message.severity {
            Severity::Warning => "warning",
            Severity::Error => "error",
        },
        "message": message.text,
        "related": Vec::from_iter(related),
    });
    at(&message.place, line)
}

fn kernel_line(module: &Module, signature: Signature) -> Value {
    let line = json!({
        "version": 1,
        "type": "kernel",
        "kernel": signature.kernel.name,
        "signature": signature.to_string(),
    });
    let name = module.functions[signature.kernel.function].span;
    at(&Place::new(&module.sources, name), line)
}

fn at(place: &Place, mut object: Value) -> Value {
    object["file"] = place.file.as_str().into();
    object["line"] = place.line.into();
    object["column"] = place.column.into();
    object["width"] = place.width.into();
    object
}
