//! A launch on the command line: reading it and building it.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clstep_host::Selection;
use clstep_launch::{Bound, Description, NamedValue, Signature, Value, shell_words};
use clstep_runtime::Program;
use clstep_session::{EmulatorFlags, Session};
use clstep_toolchain::Purpose;

use crate::build::SourceArgs;
use crate::loaded::Loaded;
use crate::outputs;
use crate::results::ResultArgs;

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Launch")]
pub struct LaunchArgs {
    /// A launch file or its folder, an Oclgrind .sim file, a .cl or .spv file, or a shader
    #[arg(id = "launch_path", value_name = "LAUNCH", help_heading = None::<&str>)]
    pub path: Option<PathBuf>,

    /// The number of work-items: 1024, or 64,64
    #[arg(long, value_name = "X[,Y[,Z]]")]
    global: Option<Sizes>,

    /// The size of a work-group
    #[arg(long, value_name = "X[,Y[,Z]]")]
    local: Option<Sizes>,

    /// A shader's size in work-groups, in place of --global
    #[arg(long, value_name = "X[,Y[,Z]]", conflicts_with = "global")]
    groups: Option<Sizes>,

    /// Let a shader overrun its buffers and images, as Vulkan's robust access does
    #[arg(long)]
    robust: bool,

    /// The first global id
    #[arg(long, value_name = "X[,Y[,Z]]")]
    offset: Option<Sizes>,

    /// An argument: 2.5, [1,2,3], zeros:N, fill:N:V, range:N, random:N, uninit:N, local:N, @FILE...
    #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = parse_named)]
    args: Vec<(String, String)>,

    /// The seed of random:N [default: 0]
    #[arg(long, value_name = "N", env = "CLSTEP_SEED")]
    seed: Option<u64>,

    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    pub results: ResultArgs,
}

/// One to three sizes.
#[derive(Clone, Debug)]
pub struct Sizes(pub Vec<u64>);

impl std::str::FromStr for Sizes {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Sizes, Self::Err> {
        let sizes: Option<Vec<u64>> = text
            .split([',', 'x'])
            .map(|n| n.trim().parse().ok())
            .collect();
        let sizes = sizes.filter(|sizes| sizes.len() <= 3);
        sizes
            .map(Sizes)
            .ok_or("expected one to three whole numbers, such as 1024 or 64,64")
    }
}

pub fn parse_named(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text
        .split_once('=')
        .ok_or("expected a parameter's name, '=' and a value")?;
    Ok((name.trim().into(), value.into()))
}

impl LaunchArgs {
    /// Reads and builds the launch, and starts the files that the flags name.
    pub fn load(&self, selection: &Selection, flags: &EmulatorFlags) -> Result<Loaded> {
        let description = self.describe(selection, flags)?;
        let like = match &flags.like {
            Some(like) => Some(crate::like::profile(like, description.source.as_ref())?),
            None => description.device.clone(),
        };
        let flags = outputs::start_emulator(flags)?;
        self.build(&description, Session::open(&flags, like)?)
    }

    /// Refuses these flags beside a host program, which makes its own launches.
    pub fn refuse_for_program(&self) -> Result<()> {
        self.refuse_inputs_for_program()?;
        ensure!(
            self.results.is_empty(),
            "--print, --save and --view need a LAUNCH here; for a program, `exec` takes them"
        );
        Ok(())
    }

    /// The same for a command that can show a program's buffers.
    pub fn refuse_inputs_for_program(&self) -> Result<()> {
        let has_sizes = [&self.global, &self.groups, &self.local, &self.offset]
            .iter()
            .any(|flag| flag.is_some());
        ensure!(
            !has_sizes && self.args.is_empty() && self.results.expect.is_empty(),
            "a program makes its own launches: sizes, --arg and --expect need a LAUNCH"
        );
        ensure!(
            self.source.constants.is_empty(),
            "a program sets its own constants: --spec needs a LAUNCH"
        );
        ensure!(
            self.source.words().is_empty(),
            "for a program, give -D, -U and -I in --build-options"
        );
        Ok(())
    }

    /// The launch as its file describes it, with the flags applied.
    pub fn describe(&self, selection: &Selection, flags: &EmulatorFlags) -> Result<Description> {
        let path = self
            .path
            .as_ref()
            .context("name a launch file, a .sim file, a .cl file or a shader")?;
        ensure!(
            selection.launches.is_empty() && !selection.stop_after,
            "--launch and --stop-after pick launches of a program, which follows `--`"
        );
        let mut description = Description::read(path)?;
        match selection.kernels.as_slice() {
            [] => {}
            [kernel] => description.kernel = Some(kernel.clone()),
            _ => bail!("a launch has one kernel, but --kernel names several"),
        }
        if self.robust {
            description.make_robust();
        }
        if self.global.is_some() || self.groups.is_some() {
            description.range.global.clear();
            description.groups = self.groups.clone().map_or(Vec::new(), |sizes| sizes.0);
        }
        let (range, sizes) = (&mut description.range, |flag: &Option<Sizes>| {
            flag.clone().map(|s| s.0)
        });
        range.global = sizes(&self.global).unwrap_or(range.global.clone());
        range.local = sizes(&self.local).or(range.local.clone());
        range.offset = sizes(&self.offset).unwrap_or(range.offset.clone());
        description.seed = self.seed.unwrap_or(description.seed);
        description.args.extend(given("--arg", &self.args)?);
        description
            .expect
            .extend(given("--expect", &self.results.expect)?);
        self.source
            .apply(&mut description, &flags.build_options, Purpose::Running)?;
        Ok(description)
    }

    /// Compiles a described launch for the session's device, and makes its arguments.
    pub fn build(&self, description: &Description, session: Session) -> Result<Loaded> {
        let source = description
            .source
            .as_ref()
            .context(clstep_device::NO_SOURCE)?;
        let compiled = source.compile(&session.profile().target(), &session.flags().probes)?;
        outputs::protect(compiled.files())?;
        compiled.require_probes(&session.flags().probes)?;
        session.write_styled(&description.warnings.text);
        session.write_styled(&compiled.warnings);
        let Bound {
            mut snapshot,
            expected,
            dumps,
        } = description.bind(&compiled.module)?;
        session.cover(&compiled.module);
        let program = Program::new(compiled.module.clone())?;
        snapshot.source = Some(compiled.source);
        let signature = Signature::find(&compiled.module, Some(&snapshot.kernel))?;
        let interface = source.interface(&snapshot.kernel);
        let signature = signature.with(interface.as_ref());
        let results = self.results.plan(signature, &snapshot, expected, dumps)?;
        // A shader's module has only the entry point that was chosen.
        let is_one_of_several = compiled.module.kernels.len() > 1
            || interface.is_some() && description.kernel.is_some() && description.number.is_none();
        let debug_target = self.debug_target(&snapshot.kernel, is_one_of_several, &session);

        let number = description.number.unwrap_or(1);
        Ok(Loaded {
            session,
            program,
            linked: compiled.linked,
            title: clstep_ir::demangle::kernel(&snapshot.kernel).into(),
            snapshot,
            results,
            number,
            debug_target,
        })
    }

    /// The words that give `clstep debug` this launch again.
    fn debug_target(&self, kernel: &str, is_one_of_several: bool, session: &Session) -> String {
        let flags = session.flags();
        let mut words: Vec<String> = self
            .path
            .iter()
            .map(|path| path.display().to_string())
            .collect();
        let mut add = |flag: &str, value: Option<String>| {
            words.extend(
                value
                    .into_iter()
                    .flat_map(|value| [format!("--{flag}"), value]),
            );
        };
        let sizes = |flag: &Option<Sizes>| {
            Some(
                flag.as_ref()?
                    .0
                    .iter()
                    .map(u64::to_string)
                    .collect::<Vec<_>>()
                    .join(","),
            )
        };
        add("kernel", is_one_of_several.then(|| kernel.into()));
        add("global", sizes(&self.global));
        add("groups", sizes(&self.groups));
        add("local", sizes(&self.local));
        add("offset", sizes(&self.offset));
        add("seed", self.seed.map(|seed| seed.to_string()));
        for (name, value) in &self.args {
            add("arg", Some(format!("{name}={value}")));
        }
        for (name, value) in &self.source.constants {
            add("spec", Some(format!("{name}={value}")));
        }
        words.extend(self.robust.then(|| "--robust".into()));
        words.extend(self.source.words());
        words.extend(flags.words_that_change_a_run());
        shell_words(words)
    }
}

pub fn given(flag: &str, named: &[(String, String)]) -> Result<Vec<NamedValue>> {
    let given = named.iter().map(|(name, text)| {
        let value = Value::parse(text).map_err(|error| anyhow!("{flag} {name}: {error}"))?;
        Ok(NamedValue {
            name: name.clone(),
            value,
            folder: PathBuf::new(),
        })
    });
    given.collect()
}
