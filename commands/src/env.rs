//! `clstep env`

use std::io::{self, Write};

use anyhow::{Result, anyhow, ensure};
use clstep_launch::posix_words;
use clstep_os::{self as os, Shell};

use crate::exec;

#[derive(clap::Args)]
#[command(after_help = match Shell::NATIVE {
    Shell::Posix => "Attach this shell with:  eval \"$(clstep env)\"",
    Shell::Windows => "Attach PowerShell with:  clstep env | Invoke-Expression\n\
        Attach cmd with:         clstep env --format cmd > attach.cmd && call attach.cmd",
})]
pub struct Args {
    /// Who reads the variables
    #[arg(long, value_enum, default_value_t = Format::NATIVE)]
    format: Format,
    #[command(flatten)]
    flags: exec::Flags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A POSIX shell, or fish
    Sh,
    /// PowerShell
    Powershell,
    /// A batch file of cmd
    Cmd,
    /// An IDE's .env file
    Dotenv,
    /// A Jupyter kernel's or an editor's configuration
    Json,
}

impl Format {
    const NATIVE: Format = match Shell::NATIVE {
        Shell::Posix => Format::Sh,
        Shell::Windows => Format::Powershell,
    };
}

pub fn run(Args { format, mut flags }: Args) -> Result<i32> {
    if format != Format::Sh && os::own_library().is_some_and(|it| os::is_in_shared_place(&it)) {
        eprintln!(
            "warning: do not keep these variables: they name a temporary folder, which another user \
             could fill once it is cleaned away. Set XDG_CACHE_HOME to a folder of your own."
        );
    }
    if os::loader_ignores_variables() {
        eprintln!(
            "warning: OpenCL's loader ignores these variables under an administrator, so that only \
             Python is sure to be attached. Start other programs with `clstep exec --`."
        );
    }
    let mut environment = flags.prepare()?;
    environment.let_python_preload()?;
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
            Format::Sh => text += &format!("export {name}={}\n", posix_words([value])),
            Format::Powershell => text += &format!("$env:{name} = {}\n", powershell_string(value)),
            Format::Cmd => text += &cmd_assignment(&name, value)?,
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

/// It is ASCII and one line, since PowerShell reads a pipe line by line, in the console's code page.
fn powershell_string(text: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ (b'"' | b'$' | b'`')) => format!("`{}", byte as char),
        Ok(byte @ b' '..=b'~') => (byte as char).into(),
        _ => format!("$([char]{unit})"),
    };
    format!("\"{}\"", String::from_iter(text.encode_utf16().map(escape)))
}

fn cmd_assignment(name: &str, value: &str) -> Result<String> {
    ensure!(
        !value.contains(['\n', '\r']),
        "cmd cannot set {name}, whose value has several lines: use PowerShell, or `clstep exec -- cmd`"
    );
    let escape = |character| match character {
        '%' => "%%".into(),
        '^' | '&' | '|' | '<' | '>' | '(' | ')' | '"' => format!("^{character}"),
        _ => String::from(character),
    };
    let line = format!(
        "@set {name}={}\r\n",
        String::from_iter(value.chars().map(escape))
    );
    // cmd reads each line in the console's code page.
    Ok(match line.is_ascii() {
        true => line,
        false => format!("@chcp 65001 >nul\r\n{line}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_stay_text_in_windows_shells() {
        let value = "C:\\$a `b` \"c\" 5% & \u{e4}";
        let quoted = r#""C:\`$a ``b`` `"c`" 5% & $([char]228)$([char]10)""#;
        assert_eq!(powershell_string(&format!("{value}\n")), quoted);
        let lines = "@chcp 65001 >nul\r\n@set A=C:\\$a `b` ^\"c^\" 5%% ^& \u{e4}\r\n";
        assert_eq!(cmd_assignment("A", value).unwrap(), lines);
        assert!(cmd_assignment("A", "one\ntwo").is_err());
    }
}
