//! A snapshot as a launch file, with the files that it names.

use std::borrow::Cow;
use std::path::Path;

use anyhow::Result;
use clstep_builtins::image::{Image, Sampler, Swizzle, coordinate_count};
use clstep_builtins::text;
use clstep_ir::encoding::to_bytes;
use clstep_ir::types::Permission;
use clstep_ir::{Binding, Scalar, Type};
use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, Value};

use super::memories::{self, MemoryTable};
use super::{Folder, integrity};
use crate::dispatch::Place;
use crate::file::{VERSION, toml_count, toml_counts};
use crate::signature::without_pitches;
use crate::{Arg, Memory, Outcome, Profile, Signature, Snapshot, Source, Spirv, number};

/// The argument under whose name a memory is saved. Other buffers in that memory are its aliases.
pub(super) struct Owner {
    name: String,
    /// `None` for an entry of `[memory]`.
    arg: Option<Arg>,
}

/// A snapshot, with the names and types of its arguments where they are known.
pub(super) struct Launch<'a> {
    snapshot: &'a Snapshot,
    signature: Option<Signature<'a>>,
    table: MemoryTable<'a>,
    /// One for each memory; `None` if no argument uses it.
    pub owners: Vec<Option<Owner>>,
}

impl<'a> Launch<'a> {
    pub fn new(snapshot: &'a Snapshot, signature: Option<Signature<'a>>) -> Self {
        let mut launch = Launch {
            snapshot,
            signature,
            table: MemoryTable::new(snapshot),
            owners: Vec::new(),
        };
        let memories = 0..snapshot.memories.len();
        launch.owners = memories.map(|memory| launch.owner_of(memory)).collect();
        launch
    }

    /// The buffer that starts first in a memory, or else an image.
    fn owner_of(&self, memory: usize) -> Option<Owner> {
        if let Some(name) = self.table.names[memory].clone() {
            return Some(Owner { name, arg: None });
        }
        let args = &self.snapshot.args;
        let users = args.iter().enumerate().filter_map(|(index, arg)| {
            let (_, window) = arg.window().filter(|(used, _)| *used == memory)?;
            Some((matches!(arg, Arg::Image { .. }), window.start, index))
        });
        let (.., index) = users.min()?;
        Some(Owner {
            name: self.name_of(index),
            arg: Some(args[index].clone()),
        })
    }

    fn name_of(&self, index: usize) -> String {
        match (&self.snapshot.dispatch, self.signature) {
            (Some(dispatch), _) => {
                Place::of_arg(dispatch.bindings[index], &self.snapshot.args[index]).to_string()
            }
            (None, Some(signature)) => signature.key(index),
            (None, None) => index.to_string(),
        }
    }

    /// Writes the sources and the data, and gives the launch file.
    pub fn write(&self, folder: &mut Folder, number: u64, device: &Profile) -> Result<DocumentMut> {
        let Snapshot {
            source, dispatch, ..
        } = self.snapshot;
        let mut file = versioned();
        file["launch"] = toml_count(number).into();
        if let Some(source) = source {
            let stem = dispatch.as_ref().map_or("kernel", |_| "shader");
            write_source(folder, source, stem, &mut file)?;
        }
        let entry = (source.as_ref()).and_then(|it| it.spirv.as_ref()?.shader.entry.as_ref());
        file["kernel"] = entry.unwrap_or(&self.snapshot.kernel).as_str().into();
        self.write_sizes(&mut file);
        if let Some(spirv) = source.as_ref().and_then(|source| source.spirv.as_ref()) {
            write_specialization(spirv, &mut file);
        }

        let interface = (source.as_ref()).and_then(|it| it.interface(&self.snapshot.kernel));
        let name_in_shader = |index: usize| {
            let Binding::Descriptor { set, binding, .. } = dispatch.as_ref()?.bindings[index]
            else {
                return None;
            };
            let mut resources = interface.as_ref()?.resources.iter();
            Some(
                &resources
                    .find(|it| (it.set, it.binding) == (set, binding))?
                    .name,
            )
        };
        let mut args = Table::new();
        for (index, arg) in self.snapshot.args.iter().enumerate() {
            if dispatch.is_none() || !matches!(arg, Arg::Null) {
                let mut value = self.argument(folder, index)?;
                if let Some(name) = name_in_shader(index).filter(|name| !name.is_empty()) {
                    value
                        .decor_mut()
                        .set_suffix(format!("  # {}", name.escape_debug()));
                }
                args[&self.name_of(index)] = value.into();
            }
        }
        file["args"] = args.into();
        let mut memory = self.table.write(folder)?;
        memory.set_implicit(true);
        file["memory"] = memory.into();

        let mut links = ArrayOfTables::new();
        for (at, unit) in (1..).zip(source.iter().flat_map(|source| &source.linked)) {
            let mut link = Table::new();
            write_source(folder, unit, &format!("linked-{at}"), &mut link)?;
            links.push(link);
        }
        file["link"] = links.into();

        let mut device = toml_edit::ser::to_document(device)?.into_table();
        if let Some(Ok(macros)) = device.remove("macros").map(Item::into_table) {
            device["macros"] = macros.into();
        }
        file["device"] = device.into();
        Ok(file)
    }

    fn write_sizes(&self, file: &mut Table) {
        let range = &self.snapshot.range;
        if let Some(dispatch) = &self.snapshot.dispatch {
            file["groups"] = toml_counts(&dispatch.groups.map(u64::from)).into();
            if dispatch.base != [0; 3] {
                file["base"] = toml_counts(&dispatch.base.map(u64::from)).into();
            }
            return;
        }
        file["global"] = toml_counts(&range.global).into();
        if let Some(local) = &range.local {
            file["local"] = toml_counts(local).into();
        }
        if range.offset.iter().any(|&offset| offset > 0) {
            file["offset"] = toml_counts(&range.offset).into();
        }
    }

    fn argument(&self, folder: &mut Folder, index: usize) -> Result<Value> {
        let entry = |key: &str, value: Value| Value::from_iter([(key, value)]);
        Ok(match &self.snapshot.args[index] {
            Arg::Value(bytes) => self
                .as_numbers(index, bytes)
                .unwrap_or_else(|| format!("bytes:{}", hex::encode(bytes)).into()),
            Arg::Null => "null".into(),
            &Arg::Local(size) => {
                let element_size = |signature: Signature| signature.element(index).layout.size;
                match self.signature.map(|it| element_size(it) as u64) {
                    Some(unit) if size % unit == 0 => format!("local:{}", size / unit).into(),
                    _ => entry("local_bytes", toml_count(size)),
                }
            }
            &Arg::Sampler(bits) => entry("sampler", Sampler::from_bits(bits).to_string().into()),
            Arg::VulkanSampler(sampler) => entry("sampler", sampler.to_string().into()),
            Arg::Image {
                memory,
                offset,
                image,
            } => {
                let mut table = image_keys(image);
                table.extend(match self.table.place(*memory, *offset) {
                    Some(place) => place,
                    None => write_pixels(folder, image, &self.snapshot.memories[*memory])?,
                });
                table.into()
            }
            Arg::Buffer {
                memory,
                range,
                access,
            } => {
                let mut table = match self.table.part(*memory, range) {
                    Some(part) => part,
                    None => self.buffer_contents(folder, index, *memory, range.start)?,
                };
                if range.end < self.snapshot.memories[*memory].bytes.len() as u64 {
                    table.insert("size", toml_count(range.end - range.start));
                }
                match access {
                    Permission::ReadOnly => table.insert("access", "read-only".into()),
                    Permission::WriteOnly => table.insert("access", "write-only".into()),
                    Permission::ReadWrite => None,
                };
                table.into()
            }
        })
    }

    /// The keys that say what a buffer holds: its own file, or a place in another argument.
    fn buffer_contents(
        &self,
        folder: &mut Folder,
        index: usize,
        memory: usize,
        start: u64,
    ) -> Result<InlineTable> {
        let owner = self.owners[memory].as_ref().expect("this argument uses it");
        let memory = &self.snapshot.memories[memory];
        let mut table = InlineTable::new();
        if owner.name == self.name_of(index) {
            let file = folder.store(&owner.saved_part(&memory.bytes))?;
            table.insert("buffer", format!("@{file}").into());
            add_unwritten(&mut table, memory, start);
        } else {
            let window = owner.arg.as_ref().and_then(Arg::window);
            let owner_start = window.map_or(0, |(_, window)| window.start);
            table.insert("alias", owner.name.as_str().into());
            table.insert("offset", toml_count(start - owner_start as u64));
        }
        Ok(table)
    }

    /// A scalar or a vector, if its numbers read back to the same bits.
    fn as_numbers(&self, index: usize, bytes: &[u8]) -> Option<Value> {
        let signature = self.signature?;
        let layout = signature.element(index).layout;
        if bytes.len() != layout.size {
            return None;
        }
        let mut numbers = layout.numbers(bytes).map(exact_number);
        match signature.resolved(index) {
            Type::Scalar(_) | Type::Enum(_) => numbers.next()?,
            Type::Vector(..) => numbers.collect(),
            _ => None,
        }
    }
}

impl Owner {
    /// The part of its memory that is saved.
    fn saved_part<'m>(&self, memory: &'m [u8]) -> Cow<'m, [u8]> {
        match &self.arg {
            Some(Arg::Image { image, .. }) => all_pixels(image, memory),
            Some(Arg::Buffer { range, .. }) => memory[range.start as usize..].into(),
            _ => memory.into(),
        }
    }
}

/// Writes what a launch left behind, and gives the file that lists it.
pub(super) fn write_outcome(
    folder: &mut Folder,
    owners: &[Option<Owner>],
    outcome: &Outcome,
) -> Result<DocumentMut> {
    let mut file = versioned();
    if let Some(printed) = &outcome.printed {
        folder.write("printf.txt", printed)?;
        file["printed"] = "printf.txt".into();
        file["printed_hash"] = integrity::hash_of(printed).into();
    }
    let (mut buffers, mut listed) = (Table::new(), Table::new());
    for (owner, bytes) in owners.iter().zip(&outcome.memories) {
        match owner {
            Some(Owner { name, arg: None }) => {
                listed[name] = memories::contents(folder, bytes)?.into()
            }
            Some(owner) => buffers[&owner.name] = folder.store(&owner.saved_part(bytes))?.into(),
            None => {}
        }
    }
    file["buffers"] = buffers.into();
    listed.set_implicit(true);
    file["memory"] = listed.into();
    Ok(file)
}

fn versioned() -> DocumentMut {
    let mut file = DocumentMut::new();
    file["version"] = i64::from(VERSION).into();
    file
}

/// Writes a source and its includes, and adds the keys that name them.
fn write_source(folder: &mut Folder, source: &Source, stem: &str, keys: &mut Table) -> Result<()> {
    let name = format!("{stem}.{}", source.spirv.as_ref().map_or("cl", |_| "spv"));
    match &source.spirv {
        Some(spirv) => folder.write(&name, bytemuck::cast_slice(&spirv.words))?,
        None => folder.write(&name, &to_bytes(&source.text))?,
    }
    keys["source"] = name.into();

    let headers = source.includes.headers.iter();
    let headers = headers.map(|(name, text)| (name, None, text));
    let files = source.includes.files.iter().flatten();
    let files = files.map(|file| (&file.name, Some(&file.path), &file.text));
    let mut includes = Array::new();
    for (at, (name, path, text)) in (1..).zip(headers.chain(files)) {
        let last_part = Path::new(name).file_name().unwrap_or_default();
        let file = format!("{stem}-{at}-{}", last_part.display());
        folder.write(&file, &to_bytes(text))?;
        let entries = [("name", Some(name)), ("path", path), ("file", Some(&file))];
        let entries = entries.into_iter();
        let include = Value::from_iter(entries.filter_map(|(key, value)| Some((key, value?))));
        includes.push_formatted(include.decorated("\n    ", ""));
    }

    // What lay beside the source must still be found, now that the source has moved.
    let options = match Path::new(&source.name).parent().and_then(Path::to_str) {
        Some(beside) if !beside.is_empty() && !includes.is_empty() => {
            format!("-I {} {}", shlex::try_quote(beside)?, source.options)
        }
        _ => source.options.clone(),
    };
    if !options.trim().is_empty() {
        keys["options"] = options.trim().into();
    }
    if !includes.is_empty() {
        includes.set_trailing_comma(true);
        includes.set_trailing("\n");
        keys["includes"] = includes.into();
    }
    Ok(())
}

fn write_specialization(spirv: &Spirv, file: &mut Table) {
    if let Some(size) = spirv.shader.sub_group_size {
        file["sub_group_size"] = i64::from(size).into();
    }
    let kinds = [
        ("storage-buffers", spirv.shader.robustness.storage_buffers),
        ("uniform-buffers", spirv.shader.robustness.uniform_buffers),
        ("images", spirv.shader.robustness.images),
    ];
    let robust: Array = kinds.iter().filter(|it| it.1).map(|it| it.0).collect();
    if !robust.is_empty() {
        file["robust"] = robust.into();
    }
    let constant =
        |(id, bytes): (&u32, _)| (id.to_string(), format!("bytes:{}", hex::encode(bytes)));
    let mut constants: Table = spirv.constants.iter().map(constant).collect();
    constants.set_implicit(true);
    file["spec"] = constants.into();
}

fn image_keys(image: &Image) -> InlineTable {
    let mut table = InlineTable::new();
    let size = &image.size[..coordinate_count(image.shape)];
    table.insert("image", toml_counts(size));
    table.insert("format", image.format.to_string().into());
    if image.levels > 1 {
        table.insert("levels", toml_count(image.levels.into()));
    }
    if image.swizzle != Swizzle::IDENTITY {
        table.insert("swizzle", image.swizzle.to_string().into());
    }
    table
}

/// An image with several levels has no gaps.
fn all_pixels<'m>(image: &Image, memory: &'m [u8]) -> Cow<'m, [u8]> {
    match image.levels {
        1 => without_pitches(image, memory),
        _ => memory.into(),
    }
}

fn write_pixels(folder: &mut Folder, image: &Image, memory: &Memory) -> Result<InlineTable> {
    let pixels = all_pixels(image, &memory.bytes);
    let mut table = InlineTable::new();
    table.insert("data", format!("@{}", folder.store(&pixels)?).into());
    // The ranges count bytes of the memory, so they do not hold once its gaps are left out.
    if pixels.len() == memory.bytes.len() {
        add_unwritten(&mut table, memory, 0);
    }
    Ok(table)
}

/// Adds a memory's unwritten ranges, counted from its byte `start`.
pub(super) fn add_unwritten(table: &mut InlineTable, memory: &Memory, start: u64) {
    let ranges = memory.unwritten.iter().filter(|range| range.end > start);
    let ranges: Array = ranges
        .map(|range| toml_counts(&[range.start.saturating_sub(start), range.end - start]))
        .collect();
    if !ranges.is_empty() {
        table.insert("unwritten", ranges.into());
    }
}

/// `None` if no text gives these bits back, as for a NaN with a payload.
fn exact_number((scalar, bits): (Scalar, u64)) -> Option<Value> {
    let mut text = text::scalar(scalar, bits);
    if scalar.is_float() && text.parse::<i128>().is_ok() {
        text += ".0";
    }
    let is_exact = number::parse(scalar, &text).ok()? == bits;
    // A `ulong` that is too large for TOML's integers is a string.
    is_exact.then(|| text.parse().unwrap_or_else(|_| text.into()))
}
