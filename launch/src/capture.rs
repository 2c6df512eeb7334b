//! Saves launches as folders that stand alone.
//!
//! A folder gets its name only once it is whole. Equal data is stored once, as hard links, so that
//! any one folder can be copied to another machine.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clstep_builtins::image::{Sampler, coordinate_count};
use clstep_builtins::text;
use clstep_ir::types::Permission;
use clstep_ir::{Module, Type};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_128;

use crate::file::{LAUNCH_FILE, OUTPUTS_FILE, VERSION, toml_key as key, toml_string as quote};
use crate::signature::without_pitches;
use crate::{Arg, Memory, Outcome, Profile, Signature, Snapshot, Source};

pub struct CaptureWriter {
    folder: PathBuf,
    /// The bytes that may still be stored.
    pub room: u64,
    /// Where each content is, by its hash.
    stored: HashMap<u128, PathBuf>,
}

/// A capture whose inputs are on disk.
pub struct Saved {
    pub folder: PathBuf,
    owners: Owners,
}

/// For each memory, the argument that starts it, with its name.
type Owners = Vec<Option<(String, Arg)>>;

/// The error of a capture that would pass the writer's size limit.
#[derive(Debug)]
pub struct SizeLimitReached;

impl std::fmt::Display for SizeLimitReached {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("the captures have reached their size limit; --max-size raises it")
    }
}

impl std::error::Error for SizeLimitReached {}

impl CaptureWriter {
    pub fn new(folder: impl Into<PathBuf>, max_size: u64) -> CaptureWriter {
        CaptureWriter {
            folder: folder.into(),
            room: max_size,
            stored: HashMap::new(),
        }
    }

    /// Writes a launch's inputs. With the `module` that its source compiles to, arguments have
    /// names and readable values; the includes are those in the snapshot's source.
    pub fn save(
        &mut self,
        number: u64,
        snapshot: &Snapshot,
        module: Option<&Module>,
        device: &Profile,
    ) -> Result<Saved> {
        let signature =
            module.and_then(|module| Signature::find(module, Some(&snapshot.kernel)).ok());
        let signature = signature.filter(|found| found.kernel.params.len() == snapshot.args.len());
        let kernel = snapshot.kernel.replace(|c: char| !c.is_alphanumeric(), "_");
        let name = format!(
            "{number:04}-{}",
            kernel.chars().take(100).collect::<String>()
        );
        let mut save = || -> Result<Saved> {
            fs::create_dir_all(&self.folder)?;
            let partial = tempfile::Builder::new()
                .prefix(".partial-")
                .tempdir_in(&self.folder)?;
            let mut folder = Folder {
                writer: self,
                path: partial.path(),
                added: Vec::new(),
            };
            let (text, owners) = folder.launch_file(number, snapshot, signature, device)?;
            folder.write(LAUNCH_FILE, text.as_bytes())?;
            let added = folder.added;
            let folder = self.publish(partial.path(), &name)?;
            self.stored.extend(
                added
                    .into_iter()
                    .map(|(hash, file)| (hash, folder.join(file))),
            );
            Ok(Saved { folder, owners })
        };
        save()
            .with_context(|| format!("cannot save launch {number} in '{}'", self.folder.display()))
    }

    /// Adds what the device made of a launch.
    pub fn add_outcome(&mut self, saved: &Saved, outcome: &Outcome) -> Result<()> {
        let mut folder = Folder {
            writer: self,
            path: &saved.folder,
            added: Vec::new(),
        };
        let mut add = || -> Result<()> {
            let mut text = format!("version = {VERSION}\n");
            if let Some(printed) = &outcome.printed {
                folder.write("printf.txt", printed)?;
                text += "printed = \"printf.txt\"\n";
            }
            text += "\n[buffers]\n";
            for (owner, bytes) in saved.owners.iter().zip(&outcome.memories) {
                let Some((name, arg)) = owner else { continue };
                writeln!(
                    text,
                    "{} = {}",
                    key(name),
                    quote(&folder.store(&stored_bytes(arg, bytes))?)
                )?;
            }
            folder.write(".partial-outputs", text.as_bytes())?;
            Ok(fs::rename(
                saved.folder.join(".partial-outputs"),
                saved.folder.join(OUTPUTS_FILE),
            )?)
        };
        add()
            .with_context(|| format!("cannot save the outputs in '{}'", saved.folder.display()))?;
        let added = folder
            .added
            .into_iter()
            .map(|(hash, file)| (hash, saved.folder.join(file)));
        self.stored.extend(added);
        Ok(())
    }

    /// Gives a whole folder its name, with a suffix where another process or run has taken it.
    fn publish(&self, partial: &Path, name: &str) -> Result<PathBuf> {
        fs::set_permissions(partial, fs::metadata(&self.folder)?.permissions())?;
        let mut path = self.folder.join(name);
        for attempt in 2.. {
            match fs::rename(partial, &path) {
                Err(_) if path.exists() => path = self.folder.join(format!("{name}.{attempt}")),
                result => return Ok(result.map(|()| path)?),
            }
        }
        unreachable!("the attempts have no end")
    }
}

/// A capture's folder while files are added to it.
struct Folder<'a> {
    writer: &'a mut CaptureWriter,
    path: &'a Path,
    added: Vec<(u128, String)>,
}

impl Folder<'_> {
    fn write(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        let room = self.writer.room.checked_sub(bytes.len() as u64);
        self.writer.room = room.ok_or(SizeLimitReached)?;
        let path = self.path.join(name);
        fs::write(&path, bytes).inspect_err(|_| drop(fs::remove_file(&path)))?;
        Ok(())
    }

    /// Stores data under a name made from it, and gives that name.
    fn store(&mut self, bytes: &[u8]) -> Result<String> {
        let hash = xxh3_128(bytes);
        let name = format!("{hash:032x}.bin");
        let path = self.path.join(&name);
        let link = |earlier| fs::hard_link(earlier, &path).is_ok();
        if !path.exists() && !self.writer.stored.get(&hash).is_some_and(link) {
            self.write(&name, bytes)?;
            self.added.push((hash, name.clone()));
        }
        Ok(name)
    }

    fn launch_file(
        &mut self,
        number: u64,
        snapshot: &Snapshot,
        signature: Option<Signature>,
        device: &Profile,
    ) -> Result<(String, Owners)> {
        let mut text = format!("version = {VERSION}\nlaunch = {number}\n");
        if let Some(source) = &snapshot.source {
            text += &self.source(source, "kernel")?;
        }
        let range = &snapshot.range;
        writeln!(
            text,
            "kernel = {}\nglobal = {:?}",
            quote(&snapshot.kernel),
            range.global
        )?;
        if let Some(local) = &range.local {
            writeln!(text, "local = {local:?}")?;
        }
        if range.offset.iter().any(|&offset| offset > 0) {
            writeln!(text, "offset = {:?}", range.offset)?;
        }

        let name_of = |index: usize| signature.map_or(index.to_string(), |found| found.key(index));
        let owner_of = |memory: usize| {
            let windows = snapshot
                .args
                .iter()
                .enumerate()
                .filter_map(|(at, arg)| Some((at, arg, arg.window()?)));
            let users = windows.filter(|(_, _, (used, _))| *used == memory);
            let first = users.min_by_key(|(_, arg, (_, window))| {
                (matches!(arg, Arg::Image { .. }), window.start)
            });
            first.map(|(index, arg, _)| (name_of(index), arg.clone()))
        };
        let owners: Vec<_> = (0..snapshot.memories.len()).map(owner_of).collect();
        text += "\n[args]\n";
        for (index, arg) in snapshot.args.iter().enumerate() {
            let name = name_of(index);
            let value = match arg {
                Arg::Value(bytes) => readable(signature, index, bytes),
                Arg::Null => quote("null"),
                Arg::Local(size) => match signature.map(|s| s.element(index).layout.size as u64) {
                    Some(element) if size % element == 0 => format!("\"local:{}\"", size / element),
                    _ => format!("{{ local_bytes = {size} }}"),
                },
                Arg::Sampler(bits) => format!("{{ sampler = \"{}\" }}", Sampler::from_bits(*bits)),
                Arg::Image { memory, image } => {
                    let memory = &snapshot.memories[*memory];
                    let bytes = stored_bytes(arg, &memory.bytes);
                    let is_packed = bytes.len() == memory.bytes.len();
                    format!(
                        "{{ image = {:?}, format = \"{}\", data = \"@{}\"{} }}",
                        &image.size[..coordinate_count(image.shape)],
                        image.format,
                        self.store(&bytes)?,
                        if is_packed {
                            unwritten(memory, 0)
                        } else {
                            String::new()
                        },
                    )
                }
                Arg::Buffer {
                    memory,
                    range,
                    access,
                } => {
                    let (owner, first) = owners[*memory].as_ref().expect("this argument uses it");
                    let start = first.window().map_or(0, |(_, window)| window.start as u64);
                    let memory = &snapshot.memories[*memory];
                    let mut entries = if *owner == name {
                        let file = self.store(&stored_bytes(arg, &memory.bytes))?;
                        format!("buffer = \"@{file}\"{}", unwritten(memory, start))
                    } else {
                        format!("alias = {}, offset = {}", quote(owner), range.start - start)
                    };
                    if range.end < memory.bytes.len() as u64 {
                        write!(entries, ", size = {}", range.end - range.start)?;
                    }
                    entries += match access {
                        Permission::ReadOnly => ", access = \"read-only\"",
                        Permission::WriteOnly => ", access = \"write-only\"",
                        Permission::ReadWrite => "",
                    };
                    format!("{{ {entries} }}")
                }
            };
            writeln!(text, "{} = {value}", key(&name))?;
        }

        for (at, unit) in (1..).zip(snapshot.source.iter().flat_map(|source| &source.linked)) {
            write!(
                text,
                "\n[[link]]\n{}",
                self.source(unit, &format!("linked-{at}"))?
            )?;
        }
        #[derive(Serialize)]
        struct Device<'a> {
            device: &'a Profile,
        }
        write!(text, "\n{}", toml::to_string(&Device { device })?)?;
        Ok((text, owners))
    }

    /// Writes a source and its includes, and gives the keys that name them.
    fn source(&mut self, source: &Source, stem: &str) -> Result<String> {
        self.write(&format!("{stem}.cl"), source.text.as_bytes())?;
        let headers = source
            .includes
            .headers
            .iter()
            .map(|(name, text)| (name, None, text));
        let files = source.includes.files.iter().flatten();
        let files = files.map(|file| (&file.name, Some(&file.path), &file.text));
        let mut includes = String::new();
        for (at, (name, path, text)) in (1..).zip(headers.chain(files)) {
            let last_part = Path::new(name).file_name().unwrap_or_default();
            let file = format!("{stem}-{at}-{}", last_part.display());
            self.write(&file, text.as_bytes())?;
            let path = path.map_or(String::new(), |path| format!(", path = {}", quote(path)));
            writeln!(
                includes,
                "    {{ name = {}{path}, file = {} }},",
                quote(name),
                quote(&file)
            )?;
        }

        let mut keys = format!("source = \"{stem}.cl\"\n");
        // What lay beside the source must still be found, now that the source has moved.
        let beside = Path::new(&source.name)
            .parent()
            .and_then(Path::to_str)
            .unwrap_or_default();
        let options = match beside.is_empty() || includes.is_empty() {
            true => source.options.clone(),
            false => format!("-I {} {}", shlex::try_quote(beside)?, source.options),
        };
        if !options.trim().is_empty() {
            writeln!(keys, "options = {}", quote(options.trim()))?;
        }
        if !includes.is_empty() {
            write!(keys, "includes = [\n{includes}]\n")?;
        }
        Ok(keys)
    }
}

/// The part of a memory that is saved for the argument that starts it.
fn stored_bytes<'a>(arg: &Arg, memory: &'a [u8]) -> std::borrow::Cow<'a, [u8]> {
    match arg {
        Arg::Image { image, .. } => without_pitches(image, memory),
        Arg::Buffer { range, .. } => memory[range.start as usize..].into(),
        _ => memory.into(),
    }
}

fn unwritten(memory: &Memory, start: u64) -> String {
    let ranges = memory.unwritten.iter().filter(|range| range.end > start);
    let ranges: Vec<_> = ranges
        .map(|r| [r.start.saturating_sub(start), r.end - start])
        .collect();
    if ranges.is_empty() {
        String::new()
    } else {
        format!(", unwritten = {ranges:?}")
    }
}

/// A value as numbers where they read back to the same bits, and else as its bytes.
fn readable(signature: Option<Signature>, index: usize, bytes: &[u8]) -> String {
    let as_numbers = signature.and_then(|signature| {
        let layout = signature.element(index).layout;
        let numbers = layout.numbers(bytes).map(|(scalar, bits)| {
            let text = text::scalar(scalar, bits);
            let text = if scalar.is_float() && text.parse::<i128>().is_ok() {
                text + ".0"
            } else {
                text
            };
            (crate::number::parse(scalar, &text).ok()? == bits).then_some(text)
        });
        let numbers = numbers
            .collect::<Option<Vec<_>>>()
            .filter(|_| bytes.len() == layout.size)?;
        match signature.resolved(index) {
            Type::Scalar(_) | Type::Enum(_) => numbers.into_iter().next(),
            Type::Vector(..) => Some(format!("[{}]", numbers.join(", "))),
            _ => None,
        }
    });
    as_numbers.unwrap_or_else(|| format!("\"bytes:{}\"", hex::encode(bytes)))
}
