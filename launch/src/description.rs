//! A launch as the user describes it, and the step from there to a [`Snapshot`].

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clstep_ir::{Binding, Module, Robustness};

use crate::bind::Binder;
use crate::capture::integrity::{hash_in_name, read_checked};
use crate::contents::parse_hex;
use crate::dispatch::Place;
use crate::file::{self, LAUNCH_FILE, LaunchFile, OUTPUTS_FILE, OutputsFile, Robust, StoredSource};
use crate::{
    Dispatch, NamedValue, Outcome, Profile, Range, Signature, Snapshot, Source, Value, sim,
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
    memories: Vec<NamedValue>,
    /// The device that a capture was made on.
    pub device: Option<Profile>,
    /// The folder of a launch file.
    folder: Option<PathBuf>,
    /// The launch file or `.sim` file, and the includes that are stored with it.
    own_files: Vec<PathBuf>,
    sim: Option<sim::Arguments>,
}

/// A launch with every argument in place.
pub struct Bound {
    pub snapshot: Snapshot,
    /// Parameters, with the contents that they must end with.
    pub expected: Vec<(usize, Vec<u8>)>,
    /// What a `.sim` file asks to have printed.
    pub dumps: Vec<sim::Dump>,
}

impl Description {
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
            let places = file.args.keys().filter_map(|key| Place::parse(key));
            places.for_each(|place| source.note_descriptor(place.binding));
        }
        if let Some(spirv) = source.as_mut().and_then(|source| source.spirv.as_mut()) {
            spirv.shader.entry = file.kernel.clone();
            spirv.shader.sub_group_size = file.sub_group_size;
            spirv.shader.robustness = Robustness {
                storage_buffers: file.robust.contains(&Robust::StorageBuffers),
                uniform_buffers: file.robust.contains(&Robust::UniformBuffers),
                images: file.robust.contains(&Robust::Images),
            };
            for (id, value) in &file.spec {
                let bytes = value.word()?.trim_start_matches("bytes:");
                spirv.constants.insert(id.parse()?, parse_hex(bytes)?);
            }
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
            memories: file::given(file.memory, folder),
            seed: file.seed.unwrap_or(0),
            number: file.launch,
            args: file::given(file.args, folder),
            expect: file::given(file.expect, folder),
            device: file.device,
            folder: Some(folder.into()),
            own_files,
            sim: None,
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
        let binder = Binder {
            module,
            signature,
            range: &range,
            seed: self.seed,
        };
        let mut memories = binder.memories(&self.memories)?;
        let args = binder.bind(&given, &mut memories)?;

        let mut expected = Vec::new();
        for given in &self.expect {
            let index = signature.position(&given.name)?;
            let contents = || {
                let (_, window) = args[index]
                    .window()
                    .context("it is not a buffer or an image")?;
                let bytes = binder.contents(index, &args[index], given)?;
                let count = |size: usize| size / signature.element(index).layout.size;
                let (given, held) = (count(bytes.len()), count(window.len()));
                ensure!(
                    given == held,
                    "it has {given} elements, but the buffer has {held}"
                );
                Ok(bytes)
            };
            let bytes =
                contents().with_context(|| format!("the value expected of '{}'", given.name))?;
            expected.retain(|(earlier, _)| *earlier != index);
            expected.push((index, bytes));
        }
        let (source, kernel) = (self.source.clone(), signature.kernel.name.clone());
        Ok(Bound {
            snapshot: Snapshot {
                source,
                kernel,
                range,
                memories: memories.all,
                args,
                addressed: memories.addressed,
                dispatch,
            },
            expected,
            dumps,
        })
    }

    fn dispatch(&self, signature: Signature) -> Result<Dispatch> {
        let counts = |counts: &[u64], unused: u32| -> Result<[u32; 3]> {
            ensure!(counts.len() <= 3, "a dispatch has at most 3 dimensions");
            let mut all = [unused; 3];
            for (count, &given) in all.iter_mut().zip(counts) {
                *count = given.try_into().context("a count of groups has 32 bits")?;
            }
            Ok(all)
        };
        Ok(Dispatch {
            groups: counts(&self.groups, 1)?,
            base: counts(&self.base, 0)?,
            bindings: signature
                .kernel
                .params
                .iter()
                .map(|it| it.binding)
                .collect(),
        })
    }

    fn checked_range(&self, signature: Signature) -> Result<Range> {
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

    /// The outputs that a capture saved.
    pub fn recorded(&self, signature: Signature, snapshot: &Snapshot) -> Result<Outcome> {
        let Some(folder) = self
            .folder
            .as_ref()
            .filter(|folder| folder.join(OUTPUTS_FILE).exists())
        else {
            bail!(
                "the launch has no recorded outputs: it is no capture, or its kernel never ended"
            );
        };
        let file: OutputsFile =
            file::read_versioned(&folder.join(OUTPUTS_FILE)).context("the capture is damaged")?;
        let stored = self.args.iter().filter(|given| given.folder == *folder);
        for given in
            stored.filter(|given| given.files().iter().any(|it| hash_in_name(it).is_some()))
        {
            ensure!(
                file.buffers.contains_key(&given.name),
                "the capture is damaged: its {OUTPUTS_FILE} lacks '{}'",
                given.name
            );
        }
        let mut memories: Vec<_> = snapshot.memories.iter().map(|m| m.bytes.clone()).collect();
        let own = self.memories.iter().filter(|entry| entry.is_storage());
        for (entry, memory) in own.zip(&mut memories) {
            let (name, stored) = (&entry.name, file.memory.get(&entry.name));
            let lacks = || format!("the capture is damaged: its {OUTPUTS_FILE} lacks '{name}'");
            let stored = stored.with_context(lacks)?;
            let bytes = match stored.strip_prefix('@').map(|it| folder.join(it)) {
                Some(path) => read_checked(&path, hash_in_name(&path))?,
                None => parse_hex(stored.trim_start_matches("bytes:"))?,
            };
            ensure!(
                bytes.len() == memory.len(),
                "the recorded output does not have the size of '{name}'"
            );
            *memory = bytes;
        }
        for (name, path) in file.buffers {
            if is_unused(signature, &name) {
                continue;
            }
            let bytes = read_checked(&folder.join(&path), hash_in_name(&path))?;
            let window = snapshot.args[signature.position(&name)?].window();
            match window.map(|(memory, _)| &mut memories[memory]) {
                Some(memory) if memory.len() == bytes.len() => *memory = bytes,
                _ => bail!(
                    "the recorded output {} does not have the size of '{name}'",
                    path.display()
                ),
            }
        }
        let printed = file
            .printed
            .map(|path| read_checked(&folder.join(path), file.printed_hash.as_deref()))
            .transpose()?;
        Ok(Outcome { memories, printed })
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
        .filter(|it| !is_unused(signature, &it.name));
    unbound.chain(used).collect()
}

fn is_unused(signature: Signature, name: &str) -> bool {
    let place = Place::parse(name).filter(|_| signature.kernel.is_shader());
    place.is_some_and(|place| signature.at_place(place).is_none())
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
