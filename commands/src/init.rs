//! `clstep init`: writes a launch file to start from.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use clstep_ir::{Module, Type};
use clstep_launch::{LAUNCH_FILE, Signature, relative_options, shell_words, toml_counts};
use toml_edit::{DocumentMut, Table};

use crate::build::CompilerArgs;
use crate::launch_args::Sizes;

#[derive(clap::Args)]
pub struct Args {
    /// The source of the kernel
    #[arg(value_name = "FILE.cl")]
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
    let compiled = args.compiler.compile(&args.file)?;
    let text = launch_file(&args, &compiled.module, &compiled.source.options)?;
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

fn launch_file(args: &Args, module: &Module, options: &str) -> Result<String> {
    let signature = Signature::find(module, args.kernel.as_deref())?;
    let kernel = signature.kernel;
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
        file["options"] = relative_options(&way_back, options)?.into();
    }
    file["global"] = toml_counts(&global).into();
    file["local"] = toml_counts(local).into();
    file["args"] = example_arguments(signature, &global, local).into();
    Ok(file.to_string())
}

/// A value for each parameter, with its declaration as a comment.
fn example_arguments(signature: Signature, global: &[u64], local: &[u64]) -> Table {
    const ADVICE: &str =
        r#"A buffer is "zeros:N", "fill:N:V", "range:N", "random:N", "@FILE" or a list."#;
    const ENTRY_WIDTH: usize = 28;
    let count = |sizes: &[u64]| sizes.iter().copied().fold(1, u64::saturating_mul);
    let mut table = Table::new();
    table.decor_mut().set_prefix(format!("\n# {ADVICE}\n"));
    for index in 0..signature.kernel.params.len() {
        let key = signature.key(index);
        let value = signature.example(index, count(global), count(local));
        let padding = ENTRY_WIDTH.saturating_sub(format!("{key} = {value}").len());
        let comment = format!("{:padding$}  # {}", "", signature.declaration(index));
        table[&key] = value.decorated(" ", comment).into();
    }
    table
}
