//! `clstep env`

use std::io::{self, Write};

use anyhow::{Result, anyhow};
use clstep_launch::shell_words;
use clstep_os as os;

use crate::exec;

#[derive(clap::Args)]
#[command(after_help = "Attach this shell with:  eval \"$(clstep env)\"")]
pub struct Args {
    /// Who reads the variables
    #[arg(long, value_enum, default_value_t = Format::Sh)]
    format: Format,
    #[command(flatten)]
    flags: exec::Flags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A POSIX shell, or fish
    Sh,
    /// An IDE's .env file
    Dotenv,
    /// A Jupyter kernel's or an editor's configuration
    Json,
}

pub fn run(Args { format, mut flags }: Args) -> Result<i32> {
    if format != Format::Sh && os::own_library().is_some_and(|it| os::is_in_shared_place(&it)) {
        eprintln!(
            "warning: do not keep these variables: they name a temporary folder, which another user \
             could fill once it is cleaned away. Set XDG_CACHE_HOME to a folder of your own."
        );
    }
    let mut environment = flags.prepare()?;
    // No command will be there at the end, so the programs write to the files themselves.
    crate::outputs::commit()?;
    environment.extend(&flags.selection.variables);
    let mut variables = serde_json::Map::new();
    let mut text = String::new();
    for (name, value) in &environment.variables {
        let name = name.to_string_lossy();
        let value = value
            .to_str()
            .ok_or_else(|| anyhow!("the value of {name} is not UTF-8"))?;
        match format {
            Format::Sh => text += &format!("export {name}={}\n", shell_words([value])),
            Format::Dotenv => text += &format!("{name}={}\n", serde_json::Value::from(value)),
            Format::Json => drop(variables.insert(name.into(), value.into())),
        }
    }
    if format == Format::Json {
        text = serde_json::to_string_pretty(&variables)? + "\n";
    }
    io::stdout().write_all(text.as_bytes())?;
    Ok(0)
}
