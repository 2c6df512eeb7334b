//! A launch as the user describes it, and the step from there to a [`Snapshot`].

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clstep_ir::Module;

use crate::bind::Binder;
use crate::capture::integrity::{hash_in_name, read_checked};
use crate::file::{self, LAUNCH_FILE, LaunchFile, OUTPUTS_FILE, OutputsFile, StoredSource};
use crate::{NamedValue, Outcome, Profile, Range, Signature, Snapshot, Source, Value, sim};

/// What a launch file, a `.sim` file or a source says. Flags change it before it is bound.
#[derive(Default)]
pub struct Description {
    pub source: Option<Source>,
    pub kernel: Option<String>,
    pub range: Range,
    pub seed: u64,
    /// A capture's number in its program.
    pub number: Option<u64>,
    pub args: Vec<NamedValue>,
    pub expect: Vec<NamedValue>,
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
        }
        Ok(Description {
            source,
            kernel: file.kernel,
            range: Range {
                global: sizes("global", file.global)?.unwrap_or_default(),
                local: sizes("local", file.local)?,
                offset: sizes("offset", file.offset)?.unwrap_or_default(),
            },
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
        let values = self.args.iter().chain(&self.expect);
        let mut files = Vec::from_iter(values.flat_map(NamedValue::files));
        files.extend(self.source.iter().flat_map(Source::files));
        files.extend_from_slice(&self.own_files);
        if let Some(folder) = &self.folder {
            let outputs = file::read_versioned::<OutputsFile>(&folder.join(OUTPUTS_FILE)).ok();
            let listed = outputs
                .into_iter()
                .flat_map(|it| it.buffers.into_values().chain(it.printed));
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
        for (index, given) in self.args.iter().enumerate() {
            if self.args[index + 1..]
                .iter()
                .all(|later| later.name != given.name)
            {
                for file in given.files().iter().filter(|it| hash_in_name(it).is_some()) {
                    read_checked(file, hash_in_name(file))?;
                }
            }
        }
        Ok(())
    }

    /// Makes the arguments, with the types that the compiled source gives them.
    pub fn bind(&self, module: &Module) -> Result<Bound> {
        let signature = Signature::find(module, self.kernel.as_deref())?;
        let range = self.checked_range(signature)?;
        if self.number.is_some() {
            self.check_integrity()?;
        }
        let (mut given, dumps) = match &self.sim {
            Some(arguments) => arguments.bind(signature)?,
            None => Default::default(),
        };
        given.extend(self.args.iter().cloned());
        let binder = Binder {
            module,
            signature,
            range: &range,
            seed: self.seed,
        };
        let (args, memories) = binder.bind(&given)?;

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
                memories,
                args,
            },
            expected,
            dumps,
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
        for (name, path) in file.buffers {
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
