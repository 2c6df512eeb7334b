//! A launch as the user describes it, and the step from there to a [`Snapshot`].

use std::collections::{BTreeMap, HashSet};
use std::num::TryFromIntError;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clstep_ir::{Binding, Module, Robustness};

use crate::bind::Binder;
use crate::capture::integrity::{hash_in_name, read_checked};
use crate::dispatch::Place;
use crate::file::{self, LAUNCH_FILE, LaunchFile, OUTPUTS_FILE, OutputsFile, Robust, StoredSource};
use crate::{
    BuildLog, Dispatch, NamedValue, Part, Profile, Range, Signature, Snapshot, Source, Value, sim,
};

/// What a launch file, a `.sim` file or a source says. Flags change it before it is bound.
#[derive(Default)]
pub struct Description {
    pub source: Option<Source>,
    pub kernel: Option<String>,
    pub range: Range,
    /// A shader's sizes in groups, where `range` does not give them.
    pub groups: Vec<u64>,
    pub base: Vec<u64>,
    pub seed: u64,
    /// A capture's number in its program.
    pub number: Option<u64>,
    pub args: Vec<NamedValue>,
    pub expect: Vec<NamedValue>,
    /// The entries of `[memory]`.
    pub(crate) memories: Vec<NamedValue>,
    /// The specialisation constants of the flags, and those of `[spec]`.
    pub constants: Vec<NamedValue>,
    pub(crate) stored_constants: Vec<NamedValue>,
    /// Constants that need a value, and got a stand-in since the shader is not to run.
    pub unset_constants: Vec<String>,
    pub(crate) sub_group_size: Option<u32>,
    pub(crate) robustness: Robustness,
    /// All that a shader declares, which may be given a value even if its code never uses it.
    pub input_names: HashSet<String>,
    /// What the compiler of a shading language has said.
    pub warnings: BuildLog,
    /// The device that a capture was made on.
    pub device: Option<Profile>,
    /// The folder of a launch file.
    pub(crate) folder: Option<PathBuf>,
    /// The launch file or `.sim` file, and the includes that are stored with it.
    own_files: Vec<PathBuf>,
    sim: Option<sim::Arguments>,
}

/// A launch with every argument in place.
pub struct Bound {
    pub snapshot: Snapshot,
    /// Each with the contents that it must end with.
    pub expected: Vec<(Part, Vec<u8>)>,
    /// What a `.sim` file asks to have printed.
    pub dumps: Vec<sim::Dump>,
}

impl Description {
    /// Lets a shader overrun every kind of resource.
    pub fn make_robust(&mut self) {
        self.robustness = Robustness {
            storage_buffers: true,
            uniform_buffers: true,
            images: true,
        };
    }

    pub fn read(path: &Path) -> Result<Description> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if path.is_dir() {
            Description::read_launch_file(&launch_file_in(path)?)
        } else if extension == "toml" {
            Description::read_launch_file(path)
        } else if extension == "sim" {
            let simulation = sim::read(path)?;
            Ok(Description {
                source: Some(simulation.source),
                kernel: Some(simulation.kernel),
                range: simulation.range,
                own_files: vec![path.into()],
                sim: Some(simulation.arguments),
                ..Description::default()
            })
        } else {
            Ok(Description {
                source: Some(Source::read(path)?),
                ..Description::default()
            })
        }
    }

    fn read_launch_file(path: &Path) -> Result<Description> {
        let file: LaunchFile = file::read_versioned(path)?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let sizes = |key: &str, value: Option<Value>| -> Result<Option<Vec<u64>>> {
            let sizes = value.map(|value| {
                value
                    .items()
                    .iter()
                    .map(Value::count)
                    .collect::<Result<_>>()
            });
            sizes
                .transpose()
                .with_context(|| format!("{}: {key}", path.display()))
        };
        ensure!(
            file.source.is_some() || file.device.is_some(),
            "{} names no source: add source = \"FILE.cl\"",
            path.display()
        );
        let linked = file.link.iter().map(|unit| &unit.includes);
        let includes = linked.chain([&file.includes]).flatten().flatten();
        let includes = includes.map(|include| folder.join(&include.file));
        let own_files = includes.chain([path.into()]).collect();
        let stored = |source| StoredSource {
            source,
            options: file.options,
            includes: file.includes,
        };
        let mut source = file
            .source
            .map(stored)
            .map(|stored| stored.read(folder))
            .transpose()?;
        if let Some(source) = &mut source {
            source.linked = file
                .link
                .into_iter()
                .map(|unit| unit.read(folder))
                .collect::<Result<_>>()?;
        }
        Ok(Description {
            source,
            kernel: file.kernel,
            range: Range {
                global: sizes("global", file.global)?.unwrap_or_default(),
                local: sizes("local", file.local)?,
                offset: sizes("offset", file.offset)?.unwrap_or_default(),
            },
            groups: sizes("groups", file.groups)?.unwrap_or_default(),
            base: sizes("base", file.base)?.unwrap_or_default(),
            stored_constants: file::given(file.spec, folder),
            sub_group_size: file.sub_group_size,
            robustness: Robustness {
                storage_buffers: file.robust.contains(&Robust::StorageBuffers),
                uniform_buffers: file.robust.contains(&Robust::UniformBuffers),
                images: file.robust.contains(&Robust::Images),
            },
            memories: file::given(file.memory, folder),
            seed: file.seed.unwrap_or(0),
            number: file.launch,
            args: file::given(file.args, folder),
            expect: file::given(file.expect, folder),
            device: file.device,
            folder: Some(folder.into()),
            own_files,
            ..Description::default()
        })
    }

    /// The files that it is read from, apart from includes that only the compiler finds.
    pub fn files(&self) -> Vec<PathBuf> {
        let values = self.args.iter().chain(&self.expect).chain(&self.memories);
        let mut files = Vec::from_iter(values.flat_map(NamedValue::files));
        files.extend(self.source.iter().flat_map(Source::files));
        files.extend_from_slice(&self.own_files);
        if let Some(folder) = &self.folder {
            let outputs = file::read_versioned::<OutputsFile>(&folder.join(OUTPUTS_FILE)).ok();
            let listed = outputs.into_iter().flat_map(|it| {
                let stored = it.memory.into_values();
                let stored = stored.filter_map(|value| Some(value.strip_prefix('@')?.into()));
                it.buffers.into_values().chain(it.printed).chain(stored)
            });
            files.extend(
                listed
                    .chain([OUTPUTS_FILE.into()])
                    .map(|name| folder.join(name)),
            );
        }
        files
    }

    /// Fails if a data file of a capture is not as it was saved.
    fn check_integrity(&self) -> Result<()> {
        let latest = self.args.iter().map(|given| (&given.name, given));
        let latest: BTreeMap<_, _> = latest.collect();
        for given in latest.into_values().chain(&self.memories) {
            for file in given.files().iter().filter(|it| hash_in_name(it).is_some()) {
                read_checked(file, hash_in_name(file))?;
            }
        }
        Ok(())
    }

    /// Makes the arguments, with the types that the compiled source gives them.
    pub fn bind(&self, module: &Module) -> Result<Bound> {
        let signature = Signature::find(module, self.kernel.as_deref())?;
        let (source, kernel) = (self.source.clone(), signature.kernel.name.clone());
        let interface = source.as_ref().and_then(|source| source.interface(&kernel));
        let signature = signature.with(interface.as_ref());
        let is_shader = signature.kernel.is_shader();
        let dispatch = is_shader.then(|| self.dispatch(signature)).transpose()?;
        let range = match &dispatch {
            Some(dispatch) => dispatch.range(signature.kernel)?,
            None => self.checked_range(signature)?,
        };
        if self.number.is_some() {
            self.check_integrity()?;
        }
        let (mut given, dumps) = match &self.sim {
            Some(arguments) => arguments.bind(signature)?,
            None => Default::default(),
        };
        given.extend(self.args.iter().cloned());
        if is_shader && self.number.is_some() {
            given = as_in_a_program(signature, given);
        }
        given.retain(|given| {
            let stem = given.name.split(['.', '[']).next().unwrap_or_default();
            !self.input_names.contains(stem) || signature.uses(stem)
        });
        let binder = Binder {
            module,
            signature,
            range: &range,
            seed: self.seed,
            is_capture: self.number.is_some(),
        };
        let mut memories = binder.memories(&self.memories)?;
        let args = binder.bind(&given, &mut memories)?;

        let snapshot = Snapshot {
            source,
            kernel,
            range: range.clone(),
            memories: memories.all,
            args,
            addressed: memories.addressed,
            dispatch,
        };

        let mut expected: Vec<(Part, _)> = Vec::new();
        for given in &self.expect {
            let contents = || {
                let part = signature.part(&given.name, &snapshot)?;
                let bytes = binder.contents(&part, given)?;
                let count = |size: usize| size / part.element.layout.size;
                let (given, held) = (count(bytes.len()), count(part.window.len()));
                ensure!(
                    given == held,
                    "it has {given} elements, but the buffer has {held}"
                );
                Ok((part, bytes))
            };
            let (part, bytes) =
                contents().with_context(|| format!("the value expected of '{}'", given.name))?;
            let place = |it: &Part| (it.parameter, it.memory, it.window.clone());
            expected.retain(|(earlier, _)| place(earlier) != place(&part));
            expected.push((part, bytes));
        }
        Ok(Bound {
            snapshot,
            expected,
            dumps,
        })
    }

    /// A size in invocations is rounded up to whole groups, as a host program would have to.
    fn dispatch(&self, signature: Signature) -> Result<Dispatch> {
        let size =
            (signature.kernel.required_group_size).context("the shader has no group size")?;
        let Range {
            global,
            local,
            offset,
        } = &self.range;
        let shown = format!("{},{},{}", size[0], size[1], size[2]);
        ensure!(
            local
                .iter()
                .all(|local| local.iter().chain(&[1; 3]).zip(size).all(|(&a, b)| a == b)),
            "the shader fixes its local size at {shown}"
        );
        ensure!(
            offset
                .iter()
                .zip(size)
                .all(|(offset, size)| offset.is_multiple_of(size)),
            "the offset must be a multiple of the local size, {shown}"
        );
        ensure!(
            self.groups.is_empty() || global.is_empty(),
            "a dispatch has either groups or a global size, and not both"
        );
        ensure!(
            !self.groups.is_empty() || !global.is_empty(),
            "the launch has no size: give one in invocations, as in --global 1024, or in groups of \
             {shown}, as in --groups 16\n  {signature}"
        );
        let counts = |groups: &[u64], invocations: &[u64], unused: u32| -> Result<[u32; 3]> {
            ensure!(
                groups.len().max(invocations.len()) <= 3,
                "a dispatch has at most 3 dimensions"
            );
            let count = |axis: usize| match (invocations.get(axis), groups.get(axis)) {
                (Some(count), _) => count.div_ceil(size[axis].max(1)).try_into(),
                (None, Some(&count)) if invocations.is_empty() => count.try_into(),
                _ => Ok(unused),
            };
            let counts = || Ok::<_, TryFromIntError>([count(0)?, count(1)?, count(2)?]);
            counts()
                .ok()
                .context("a dispatch has fewer than 2^32 groups along each axis")
        };
        let groups = counts(&self.groups, global, 1)?;
        // An indirect dispatch may well be empty.
        ensure!(
            self.number.is_some() || !groups.contains(&0),
            "a size cannot be 0"
        );
        Ok(Dispatch {
            groups,
            base: counts(&self.base, offset, 0)?,
            bindings: signature
                .kernel
                .params
                .iter()
                .map(|it| it.binding)
                .collect(),
        })
    }

    fn checked_range(&self, signature: Signature) -> Result<Range> {
        ensure!(
            self.groups.is_empty() && self.base.is_empty(),
            "only a shader's size is given in groups: use --global"
        );
        let mut range = self.range.clone();
        let count = range.global.len();
        ensure!(
            count > 0,
            "the launch has no size: give one, as in --global 1024\n  {signature}"
        );
        ensure!(
            count <= 3,
            "the global size has {count} dimensions, but the most is 3"
        );
        if let (None, Some(required)) = (&range.local, signature.kernel.required_group_size) {
            range.local = Some(required[..count].to_vec());
        }
        let offset = Some(&range.offset).filter(|offset| !offset.is_empty());
        for (name, sizes) in [("local size", range.local.as_ref()), ("offset", offset)] {
            let given = sizes.map_or(count, Vec::len);
            ensure!(
                given == count,
                "the {name} has {given} dimensions, but the global size has {count}"
            );
        }
        let mut sizes = range.global.iter().chain(range.local.iter().flatten());
        ensure!(
            sizes.all(|&size| size > 0),
            "a global or local size cannot be 0"
        );
        Ok(range)
    }
}

/// A program may bind more than its shader uses, and leave unbound what the shader never reaches.
fn as_in_a_program(signature: Signature, given: Vec<NamedValue>) -> Vec<NamedValue> {
    let unbound = signature.kernel.params.iter().map(|param| NamedValue {
        name: Place::of_parameter(signature.types, param).to_string(),
        value: Value::Word(match param.binding {
            Binding::PushConstants => "bytes:".into(),
            _ => "null".into(),
        }),
        folder: PathBuf::new(),
    });
    let used = given
        .into_iter()
        .filter(|it| !signature.lacks_place(&it.name));
    unbound.chain(used).collect()
}

fn launch_file_in(folder: &Path) -> Result<PathBuf> {
    if folder.join(LAUNCH_FILE).exists() {
        return Ok(folder.join(LAUNCH_FILE));
    }
    let inner = folder.read_dir()?.flatten().map(|entry| entry.path());
    match inner.filter(|path| path.join(LAUNCH_FILE).exists()).min() {
        Some(first) => bail!(
            "'{}' holds several launches, not one: name one, such as '{}'",
            folder.display(),
            first.display()
        ),
        None => bail!("there is no {LAUNCH_FILE} in '{}'", folder.display()),
    }
}
