//! `clstep build`: compiles sources, and lists their kernels.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clstep_compiler::{Message, Place, Severity};
use clstep_ir::Module;
use clstep_launch::{BuildLog, Compiled, Description, Signature, posix_words};
use clstep_os::Appender;
use clstep_toolchain::Purpose;
use serde_json::{Value, json};

use crate::launch_args::{given, parse_named};
use crate::{FAILURE, outputs};

#[derive(clap::Args)]
pub struct Args {
    /// Sources, modules or shaders, each a program of its own; or launches, for their sources and options
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Write the errors, warnings and kernels to this file too, as JSON Lines
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    compiler: CompilerArgs,
}

/// What changes a source before it is compiled.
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
    /// Set a specialisation constant or a WGSL override, by its name or its id
    #[arg(long = "spec", value_name = "NAME=VALUE", value_parser = parse_named)]
    pub constants: Vec<(String, String)>,
}

impl SourceArgs {
    /// Adds the flags to a launch, and makes a shader into its specialised module.
    pub fn apply(
        &self,
        launch: &mut Description,
        build_options: &[String],
        purpose: Purpose,
    ) -> Result<()> {
        if let Some(source) = &mut launch.source {
            source.append_options(&self.options(build_options));
        }
        launch.constants.extend(given("--spec", &self.constants)?);
        outputs::protect(launch.files())?;
        clstep_toolchain::compile(launch, purpose)?;
        launch.specialize()
    }

    /// The preprocessor's flags as they could be typed again.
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
    fn options(&self, build_options: &[String]) -> String {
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
    pub fn options(&self) -> String {
        self.source.options(&self.build_options)
    }

    pub fn constants(&self) -> &[(String, String)] {
        &self.source.constants
    }

    /// Compiles the source of a launch with the launch's options and device, and shows its warnings.
    pub fn compile(&self, launch: &mut Description) -> Result<Compiled> {
        self.source
            .apply(launch, &self.build_options, Purpose::Listing)?;
        let source = launch.source.as_ref().context(clstep_device::NO_SOURCE)?;
        let profile = match &self.like {
            Some(like) => crate::like::profile(like, Some(source))?,
            None => launch.device.clone().unwrap_or_default(),
        };
        let mut compiled = source.compile(&profile.target(), &[])?;
        outputs::protect(compiled.files())?;
        eprint!("{}{}", launch.warnings.text, compiled.warnings);
        compiled.messages.append(&mut launch.warnings.messages);
        Ok(compiled)
    }
}

pub fn run(mut args: Args) -> Result<i32> {
    // Inputs are named first, since an input that fails to build must not be replaced either.
    outputs::protect(args.files.clone())?;
    outputs::start(("--report", "CLSTEP_REPORT"), &mut args.report, b"")?;
    let (mut status, mut report) = (0, Vec::new());
    for path in &args.files {
        let compiled =
            match Description::read(path).and_then(|mut it| args.compiler.compile(&mut it)) {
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
            let interface = compiled.source.interface(&kernel.name);
            let signature = Signature {
                types: &module.types,
                kernel,
                interface: interface.as_ref(),
            };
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
