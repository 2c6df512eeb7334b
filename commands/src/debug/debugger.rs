//! Finding gdb or lldb, and the files and arguments that set it up.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use clstep_gdb::{GDB_SCRIPT, Invitation};
use clstep_launch::shell_words;
use clstep_os::Shell;
use serde_json::json;

use super::address::Address;

const EXECUTABLE: &str = "machine";
/// Debuggers see an x86-64 machine, which Debian's plain gdb knows only on such a host.
const GDB: &str = if cfg!(target_arch = "x86_64") {
    "gdb"
} else {
    "gdb-multiarch"
};

impl Address {
    fn gdb_command(&self) -> String {
        match self {
            Address::Socket(path) => format!("target remote {}", path.display()),
            Address::Loopback(address) => format!("target remote {address}"),
            Address::Network(address, _) => format!("cl connect {address}"),
        }
    }

    fn lldb_command(&self) -> String {
        match self {
            Address::Network(address, _) => format!("cl connect {address}"),
            _ => format!("process connect {}", lldb_word(&self.lldb_url())),
        }
    }

    fn lldb_url(&self) -> String {
        match self {
            Address::Socket(path) => format!("unix-connect://{}", path.display()),
            Address::Loopback(address) | Address::Network(address, _) => {
                format!("connect://{address}")
            }
        }
    }
}

/// lldb splits words as a shell does, but runs what stands between backticks even inside quotes.
fn lldb_word(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{}\"", escaped.replace('`', "\\`"))
}

pub enum Debugger {
    Gdb(PathBuf),
    Lldb(PathBuf),
}

impl Debugger {
    pub fn find(named: Option<&Path>) -> Result<Debugger> {
        let gdb = || which::which(GDB).or_else(|_| which::which("gdb"));
        let path = match named {
            Some(name) if name == "gdb" => gdb().context("--debugger gdb")?,
            Some(name) => {
                which::which(name).with_context(|| format!("--debugger {}", name.display()))?
            }
            None => gdb().or_else(|_| which::which("lldb")).map_err(|_| {
                let advice = match Shell::NATIVE {
                    Shell::Posix => format!("on Debian, run `apt install {GDB}`"),
                    Shell::Windows => "debug in an editor through `clstep dap`, or connect a \
                                       debugger from elsewhere with --listen"
                        .into(),
                };
                anyhow!("neither gdb nor lldb is installed; {advice}")
            })?,
        };
        let is_lldb = path
            .file_name()
            .is_some_and(|name| name.to_string_lossy().contains("lldb"));
        Ok(if is_lldb {
            Debugger::Lldb(path)
        } else {
            Debugger::Gdb(path)
        })
    }

    pub fn command(
        &self,
        invitation: &Invitation,
        address: &Address,
        commands: &[String],
        is_batch: bool,
    ) -> Command {
        let folder = &invitation.folder;
        match self {
            Debugger::Gdb(path) => {
                let mut gdb = Command::new(path);
                gdb.arg("-q")
                    .args(is_batch.then_some("-batch"))
                    .args(gdb_arguments(folder, address));
                gdb.args(commands.iter().flat_map(|command| ["-ex", command]));
                gdb
            }
            Debugger::Lldb(path) => {
                let mut lldb = Command::new(path);
                let plan = json!({
                    "address": address.lldb_url(),
                "connect": address.lldb_command(),
                    "commands": commands,
                    "quitting_kills": invitation.quitting_kills,
                    "is_program": invitation.is_program,
                });
                lldb.env("CLSTEP_LLDB_PLAN", plan.to_string())
                    .envs(python_variables(path));
                lldb.arg("--source-quietly")
                    .args(is_batch.then_some("--batch"))
                    .args(lldb_arguments(folder));
                // Each is a command of its own, since lldb fixes the selected frame for a command.
                let opening =
                    ["connect(lldb.debugger)", "open_session(lldb.debugger)"].map(String::from);
                let planned =
                    (0..commands.len()).map(|index| format!("run_planned(lldb.debugger, {index})"));
                for call in opening.into_iter().chain(planned) {
                    lldb.arg("-o").arg(format!("script clstep_lldb.{call}"));
                }
                lldb
            }
        }
    }
}

pub fn write_support_files(folder: &Path) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    clstep_os::replace_file(&folder.join(EXECUTABLE), |draft| {
        fs::write(draft, clstep_gdb::executable())
    })?;
    for (name, text) in clstep_gdb::SCRIPTS {
        clstep_os::replace_file(&folder.join(name), |draft| fs::write(draft, text))?;
    }
    Ok(())
}

/// The commands that connect each debugger.
pub fn instructions(folder: &Path, address: &Address) -> String {
    let gdb = shell_words(gdb_arguments(folder, address));
    let connect = ["-o".into(), address.lldb_command()];
    let lldb = shell_words(lldb_arguments(folder).into_iter().chain(connect));
    let variables = which::which("lldb")
        .into_iter()
        .flat_map(|lldb| python_variables(&lldb));
    let variables: String = variables
        .map(|(name, value)| format!("{name}={} ", shell_words([value])))
        .collect();
    let secret = match address {
        Address::Network(_, secret) if Shell::NATIVE == Shell::Windows => {
            return format!(
                "Set the variable CLSTEP_SECRET to {secret}, and connect a debugger with one of:\n  \
                 {GDB} {gdb}\n  lldb {lldb}"
            );
        }
        Address::Network(_, secret) => format!("env CLSTEP_SECRET={secret} "),
        _ => String::new(),
    };
    format!(
        "Connect a debugger with one of:\n  {secret}{GDB} {gdb}\n  {secret}{variables}lldb {lldb}"
    )
}

fn gdb_arguments(folder: &Path, address: &Address) -> [String; 4] {
    [
        "-x".into(),
        folder.join(GDB_SCRIPT).display().to_string(),
        "-ex".into(),
        address.gdb_command(),
    ]
}

/// lldb pastes the paths of its own arguments into commands, where quotes and backticks in them would
/// take effect. So the folder goes to Python, as a literal that has none.
fn lldb_arguments(folder: &Path) -> [String; 2] {
    let escape = |c: char| match c {
        '\'' | '"' | '\\' | '`' | '\0'..' ' => format!("\\x{:02x}", c as u8),
        _ => c.into(),
    };
    let folder: String = folder.to_string_lossy().chars().map(escape).collect();
    let import = format!("import sys; sys.path.insert(0, \"{folder}\"); import clstep_lldb");
    [
        "-o".into(),
        format!("script {import}; clstep_lldb.set_up(lldb.debugger)"),
    ]
}

/// The variables that Debian's lldb needs. Version 14 does not find its own Python module, and any
/// version takes the libraries of the first Python on the `PATH`, which may be a virtual environment.
fn python_variables(lldb: &Path) -> Vec<(&'static str, String)> {
    let own_module = || {
        let libraries = lldb.canonicalize().ok()?.parent()?.with_file_name("lib");
        let folders = libraries.read_dir().ok()?.flatten();
        let mut folders = folders.map(|entry| entry.path().join("dist-packages"));
        folders.find(|folder| folder.join("lldb/__init__.py").is_file())
    };
    let Some(own) = own_module() else {
        return Vec::new();
    };
    let path = format!("{}:/usr/lib/python3/dist-packages", own.display());
    vec![("PYTHONHOME", "/usr".into()), ("PYTHONPATH", path)]
}
