//! Oclgrind's long flags. Those that only have another name here are aliases of the flags
//! themselves.

use anyhow::{Result, bail};
use clstep_runtime::Kind;
use clstep_session::EmulatorFlags;

#[derive(clap::Args, Debug)]
pub struct OclgrindFlags {
    #[arg(long, hide = true)]
    data_races: bool,
    #[arg(long, hide = true)]
    uninitialized: bool,
    #[arg(long, hide = true)]
    check_api: bool,
    #[arg(long, hide = true)]
    disable_pch: bool,
    #[arg(long, hide = true)]
    pch_dir: Option<String>,
    #[arg(long, hide = true)]
    quick: bool,
    #[arg(long, hide = true)]
    interactive: bool,
    #[arg(long, hide = true)]
    dump_spir: bool,
    #[arg(long, hide = true)]
    global_mem: bool,
    #[arg(long, hide = true)]
    plugins: Option<String>,
}

impl OclgrindFlags {
    /// Turns the checks on that they name, and explains a flag that cannot apply.
    pub fn apply(&self, flags: &mut EmulatorFlags) -> Result<()> {
        let refused = [
            (
                self.interactive,
                "--interactive: use `clstep debug`, which runs gdb or lldb",
            ),
            (
                self.quick,
                "--quick: clstep runs every work-group; use `--checks bounds` for speed, or `--launch` to check only some launches",
            ),
            (
                self.dump_spir,
                "--dump-spir: clstep makes no SPIR; use `clstep capture` to save the source that a program builds",
            ),
            (
                self.global_mem,
                "--global-mem: use `--print NAME` or `--save NAME=FILE` for each buffer",
            ),
            (
                self.plugins.is_some(),
                "--plugins: clstep has no plugins; use `--report`, `--printf-json`, `--probe` or `--inst-counts`",
            ),
        ];
        if let Some((_, advice)) = refused.iter().find(|(is_given, _)| *is_given) {
            bail!("Oclgrind's {advice}");
        }
        if self.disable_pch || self.pch_dir.is_some() {
            eprintln!(
                "note: clstep has no precompiled header: leave out --disable-pch and --pch-dir"
            );
        }
        let wanted = [
            (self.data_races || flags.uniform_writes, Kind::DataRace),
            (self.uninitialized, Kind::Uninitialized),
            (self.check_api, Kind::Api),
        ];
        for (_, kind) in wanted.into_iter().filter(|(is_wanted, _)| *is_wanted) {
            flags.checks = flags.checks.map(|checks| checks.with(kind));
        }
        Ok(())
    }
}
