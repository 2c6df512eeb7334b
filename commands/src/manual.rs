//! `clstep completions` and `clstep man`, both made from the command line's definition.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::Cli;

#[derive(clap::Args)]
pub struct CompletionsArgs {
    shell: Shell,
}

pub fn completions(args: CompletionsArgs) -> Result<i32> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "clstep", &mut script);
    io::stdout().write_all(&script)?;
    Ok(0)
}

#[derive(clap::Args)]
pub struct ManArgs {
    /// Write a page for each command into this folder, instead of the main page to stdout
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub fn man(args: ManArgs) -> Result<i32> {
    match args.output {
        Some(folder) => write_pages(&folder)
            .with_context(|| format!("cannot write to '{}'", folder.display()))?,
        None => clap_mangen::Man::new(Cli::command()).render(&mut io::stdout())?,
    }
    Ok(0)
}

/// Each page replaces its older one whole.
fn write_pages(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let drafts = clstep_os::private_folder_in(folder)?;
    clap_mangen::generate_to(Cli::command(), drafts.path())?;
    for page in Vec::from_iter(fs::read_dir(drafts.path())?) {
        let page = page?;
        fs::rename(page.path(), folder.join(page.file_name()))?;
    }
    Ok(())
}
