//! `clstep init`: writes a launch file to start from.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use clstep_builtins::text;
use clstep_ir::Type;
use clstep_ir::encoding::printable;
use clstep_launch::{
    Compiled, Description, LAUNCH_FILE, Range, Signature, Source, relative_options, shell_words,
    toml_counts,
};
use toml_edit::{DocumentMut, Table, Value};

use crate::build::CompilerArgs;
use crate::launch_args::Sizes;

#[derive(clap::Args)]
pub struct Args {
    /// The source or the module of the kernel, or a shader
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// The kernel, where the source has several
    #[arg(long, value_name = "NAME", env = "CLSTEP_KERNEL")]
    kernel: Option<String>,
    /// The number of work-items [default: 64, or 16,16 for a kernel with images]
    #[arg(long, value_name = "X[,Y[,Z]]")]
    global: Option<Sizes>,
    /// The file to write, which must not exist yet; - is stdout
    #[arg(long, short, value_name = "FILE", default_value = LAUNCH_FILE)]
    output: PathBuf,
    #[command(flatten)]
    compiler: CompilerArgs,
}

pub fn run(args: Args) -> Result<i32> {
    let mut launch = Description::default();
    launch.source = Some(Source::read(&args.file)?);
    launch.kernel = args.kernel.clone();
    let compiled = args.compiler.compile(&mut launch)?;
    let text = launch_file(&args, &compiled, &launch.unset_constants)?;
    if args.output == Path::new("-") {
        io::stdout().write_all(text.as_bytes())?;
        return Ok(0);
    }
    let name = args.output.display();
    let written = File::create_new(&args.output).and_then(|mut file| {
        let written = file.write_all(text.as_bytes());
        written.inspect_err(|_| _ = std::fs::remove_file(&args.output))
    });
    written.map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            anyhow!("'{name}' exists already: name another file with --output")
        }
        _ => anyhow!("cannot write '{name}': {error}"),
    })?;
    if io::stderr().is_terminal() {
        eprintln!(
            "Wrote {name}. Edit its values, then: clstep run {}",
            shell_words([&args.output])
        );
    }
    Ok(0)
}

fn launch_file(args: &Args, compiled: &Compiled, unset: &[String]) -> Result<String> {
    let (module, options) = (&compiled.module, args.compiler.options());
    let signature = Signature::find(module, args.kernel.as_deref())?;
    let kernel = signature.kernel;
    let interface = compiled.source.interface(&kernel.name);
    let signature = signature.with(interface.as_ref());
    let has_images = kernel
        .params
        .iter()
        .any(|p| matches!(module.types.resolve(p.ty), Type::Image(..)));
    let required = kernel.required_group_size.map(|size| {
        let used = size.iter().rposition(|&length| length > 1).unwrap_or(0);
        size[..=used].to_vec()
    });
    let usual = if has_images { vec![16, 16] } else { vec![64] };
    let global = args
        .global
        .clone()
        .map(|sizes| sizes.0)
        .or(required.clone())
        .unwrap_or(usual);
    let mut padded = [1; 3];
    padded[..global.len()].copy_from_slice(&global);
    let local = &clstep_runtime::NdRange::choose_local(kernel, padded, 256)[..global.len()];

    // Paths in the file are relative to it.
    let folder = args
        .output
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    let here = std::env::current_dir()?;
    let folder = folder.map_or(Ok(here.clone()), clstep_os::real_path);
    let folder = folder.with_context(|| format!("cannot write '{}'", args.output.display()))?;
    let way_back = pathdiff::diff_paths(&here, folder).unwrap_or(here);

    let mut file = DocumentMut::new();
    file["version"] = 1.into();
    file["source"] = clstep_os::portable_path(way_back.join(&args.file)).into();
    file["kernel"] = kernel.name.as_str().into();
    if !options.is_empty() {
        file["options"] = relative_options(&way_back, &options)?.into();
    }
    file["global"] = toml_counts(&global).into();
    if !kernel.is_shader() {
        file["local"] = toml_counts(local).into();
    }
    let mut constants = Table::from_iter(unset.iter().map(|name| (name, 1)));
    for constant in interface.iter().flat_map(|it| &it.constants) {
        let key = Some(constant.name.clone()).filter(|name| !name.is_empty());
        let value = text::scalar(constant.scalar, constant.default);
        constants[&key.unwrap_or(constant.id.to_string())] = toml_value(&value).into();
    }
    for (name, value) in args.compiler.constants() {
        let same = interface
            .iter()
            .flat_map(|it| &it.constants)
            .find(|it| name.parse() == Ok(it.id));
        let key = same.map(|it| &it.name).filter(|name| !name.is_empty());
        constants[key.unwrap_or(name)] = toml_value(value).into();
    }
    constants.set_implicit(true);
    file["spec"] = constants.into();
    let range = Range {
        local: Some(local.into()),
        global,
        offset: Vec::new(),
    };
    file["args"] = example_arguments(signature, &range).into();
    Ok(file.to_string())
}

fn toml_value(text: &str) -> Value {
    text.parse().unwrap_or_else(|_| text.into())
}

/// A value for each parameter, with its declaration as a comment.
fn example_arguments(signature: Signature, range: &Range) -> Table {
    const ADVICE: &str =
        r#"A buffer is "zeros:N", "fill:N:V", "range:N", "random:N", "@FILE" or a list."#;
    const ENTRY_WIDTH: usize = 28;
    let mut table = Table::new();
    table.decor_mut().set_prefix(format!("\n# {ADVICE}\n"));
    for index in 0..signature.kernel.params.len() {
        let key = signature.key(index);
        let value = signature.example(index, range);
        let padding = ENTRY_WIDTH.saturating_sub(format!("{key} = {value}").len());
        let comment = format!(
            "{:padding$}  # {}",
            "",
            printable(&signature.declaration(index)).replace('\n', " ")
        );
        table[&key] = value.decorated(" ", comment).into();
    }
    table
}
