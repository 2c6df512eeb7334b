//! Gives each of a kernel's parameters the value that the user wrote for it.

mod image;
mod memories;

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use clstep_ir::types::Permission;
use clstep_ir::{Module, Space, Type};

use self::image::{pixels, sampler};
pub(crate) use self::memories::Memories;
use crate::contents::{Reader, named_fields, parse_hex};
use crate::generate::seed_for;
use crate::number::parse_count;
use crate::value::{Table, check_keys};
use crate::{Arg, Memory, Range, Signature, Value, data};

/// `NAME=VALUE`, from a flag or a file.
#[derive(Clone, Debug)]
pub struct NamedValue {
    pub name: String,
    pub value: Value,
    /// What its paths are relative to.
    pub folder: PathBuf,
}

pub(crate) struct Binder<'a> {
    pub module: &'a Module,
    pub signature: Signature<'a>,
    pub range: &'a Range,
    pub seed: u64,
}

impl Binder<'_> {
    /// Of two values for one parameter, the later wins.
    pub fn bind(&self, given: &[NamedValue], memories: &mut Memories) -> Result<Vec<Arg>> {
        let mut values = vec![None; self.signature.kernel.params.len()];
        for given in given {
            values[self.signature.position(&given.name)?] = Some(given);
        }
        let missing: Vec<usize> = (0..values.len())
            .filter(|&at| values[at].is_none())
            .collect();
        if !missing.is_empty() {
            let names: Vec<_> = missing
                .iter()
                .map(|&at| self.signature.name_of(at))
                .collect();
            bail!(
                "no value for '{}'{}",
                names.join("', '"),
                self.help(&missing)
            );
        }

        let mut args = vec![None; values.len()];
        let mut waiting: Vec<(usize, &NamedValue)> =
            values.into_iter().flatten().enumerate().collect();
        // An alias waits for the argument that it names.
        while let Some(&(first, _)) = waiting.first() {
            let is_ready = |(index, given): &(usize, &NamedValue)| {
                self.alias_target(*index, given)
                    .is_none_or(|target| args[target].is_some())
            };
            let Some(ready) = waiting.iter().position(is_ready) else {
                bail!(
                    "the aliases from '{}' form a circle",
                    self.signature.name_of(first)
                );
            };
            let (index, given) = waiting.remove(ready);
            let arg = self
                .argument(index, given, &args, memories)
                .map_err(|error| {
                    let name = self.signature.name_of(index);
                    anyhow!("argument '{name}': {error:#}{}", self.help(&[index]))
                })?;
            args[index] = Some(arg);
        }
        Ok(args.into_iter().flatten().collect())
    }

    /// What a buffer or an image would hold if it had been given this value.
    pub fn contents(&self, index: usize, arg: &Arg, given: &NamedValue) -> Result<Vec<u8>> {
        let reader = self.reader(index, given);
        Ok(match arg {
            Arg::Image { image, .. } => pixels(&reader, &given.value, image)?.bytes,
            _ => {
                reader
                    .buffer(&given.value, &self.signature.element(index))?
                    .bytes
            }
        })
    }

    fn help(&self, params: &[usize]) -> String {
        let product = |sizes: &[u64]| sizes.iter().fold(1, |all: u64, &n| all.saturating_mul(n));
        let group = self.range.local.as_deref().map_or(64, product);
        let flags = params.iter().map(|&index| {
            let example = self
                .signature
                .example(index, product(&self.range.global), group);
            let name = self.signature.name_of(index);
            let example = example.as_str().map_or(example.to_string(), str::to_owned);
            match example.contains(' ') {
                true => format!("--arg '{name}={example}'"),
                false => format!("--arg {name}={example}"),
            }
        });
        format!(
            "\n  {}\n  for example: {}",
            self.signature,
            flags.collect::<Vec<_>>().join(" ")
        )
    }

    fn reader<'a>(&'a self, index: usize, given: &'a NamedValue) -> Reader<'a> {
        self.reader_for(self.signature.name_of(index), given)
    }

    fn reader_for<'a>(&'a self, name: &str, given: &'a NamedValue) -> Reader<'a> {
        let seed = seed_for(self.seed, name);
        Reader {
            types: self.signature.types,
            folder: &given.folder,
            seed,
        }
    }

    /// The table that describes a pointer's buffer, as opposed to the one struct in it.
    fn buffer_table<'a>(&self, index: usize, value: &'a Value) -> Option<&'a Table> {
        let (Value::Table(table), &Type::Pointer { pointee, .. }) =
            (value, self.signature.resolved(index))
        else {
            return None;
        };
        let Type::Record(id) = self.signature.types.resolve(pointee) else {
            return Some(table);
        };
        let fields = named_fields(
            self.signature.types,
            &self.signature.types.records[*id],
            0,
            true,
        );
        // A field of that name would hold a number.
        let describes_buffer = |key: &&str| match table.get(*key) {
            Some(Value::Word(word)) if crate::number::parse_float(word).is_err() => true,
            Some(_) => fields.iter().all(|field| field.name != *key),
            None => false,
        };
        ["buffer", "alias", "memory", "local_bytes"]
            .iter()
            .any(describes_buffer)
            .then_some(table)
    }

    fn alias_target(&self, index: usize, given: &NamedValue) -> Option<usize> {
        let name = self
            .buffer_table(index, &given.value)?
            .get("alias")?
            .word()
            .ok()?;
        self.signature.position(name).ok()
    }

    fn argument(
        &self,
        index: usize,
        given: &NamedValue,
        args: &[Option<Arg>],
        memories: &mut Memories,
    ) -> Result<Arg> {
        let (reader, value) = (self.reader(index, given), &given.value);
        let element = self.signature.element(index);
        let word = value.word().unwrap_or_default();
        let table = self.buffer_table(index, value);
        let is_shader = self.signature.kernel.is_shader();
        match *self.signature.resolved(index) {
            Type::Pointer {
                space: Space::Local,
                ..
            } => {
                let size = match (
                    word.strip_prefix("local:"),
                    table.and_then(|t| t.get("local_bytes")),
                ) {
                    (Some(count), _) => {
                        parse_count(count)?.saturating_mul(element.layout.size as u64)
                    }
                    (_, Some(bytes)) => bytes.count()?,
                    _ => bail!("a local pointer takes local:N, not {}", value.describe()),
                };
                ensure!(size > 0, "local memory cannot be empty");
                Ok(Arg::Local(size))
            }
            Type::Pointer { .. } if word == "null" => Ok(Arg::Null),
            Type::Pointer { space, .. } if word.starts_with("local:") => {
                bail!(
                    "'{word}' is for a local pointer, but this one is {}",
                    space.name()
                )
            }
            Type::Pointer { .. } => {
                let plain = Table::new();
                let table = table.unwrap_or(&plain);
                let (memory, start) = if let Some(target) = table.get("alias") {
                    check_keys(table, &["alias", "offset", "size", "access"])?;
                    match &args[self.signature.position(target.word()?)?] {
                        Some(Arg::Buffer { memory, range, .. }) => (*memory, range.start),
                        _ => bail!("{} is not a buffer", target.describe()),
                    }
                } else if let Some(name) = table.get("memory") {
                    check_keys(table, &["memory", "offset", "size", "access"])?;
                    (memories.find(name)?, 0)
                } else {
                    check_keys(table, &["buffer", "size", "access", "unwritten"])?;
                    let mut memory = match table.get("buffer") {
                        // A host's buffer need not end with a whole element.
                        Some(Value::Word(file))
                            if file.starts_with('@') && file.ends_with(".bin") =>
                        {
                            let bytes = data::read_bytes(&given.folder.join(&file[1..]))?;
                            Memory {
                                bytes,
                                unwritten: Vec::new(),
                            }
                        }
                        contents => reader.buffer(contents.unwrap_or(value), &element)?,
                    };
                    mark_unwritten(&mut memory, table)?;
                    (memories.add(memory), 0)
                };
                window(table, memory, start, memories.size(memory))
            }
            Type::Image(..) | Type::Sampler if word == "null" && is_shader => Ok(Arg::Null),
            Type::Image(shape, _) => self.image(&reader, value, shape, memories),
            Type::Sampler => sampler(value, is_shader),
            _ if is_shader && let Some(hex) = word.strip_prefix("bytes:") => {
                // A pipeline may have more push constants than its shader uses.
                let mut bytes = parse_hex(hex)?;
                bytes.resize(element.layout.size, 0);
                Ok(Arg::Value(bytes))
            }
            _ => Ok(Arg::Value(
                reader.single(value, self.signature.kernel.params[index].ty)?,
            )),
        }
    }
}

fn mark_unwritten(memory: &mut Memory, table: &Table) -> Result<()> {
    for range in table.get("unwritten").map_or(&[][..], Value::items) {
        let [start, end] = range.items() else {
            bail!("unwritten is a list of [START, END]")
        };
        let (range, size) = (start.count()?..end.count()?, memory.bytes.len() as u64);
        ensure!(
            range.start <= range.end && range.end <= size,
            "the unwritten bytes {range:?} lie outside its {size} bytes"
        );
        memory.unwritten.push(range);
    }
    Ok(())
}

/// The part of a memory of `end` bytes that a table picks, from byte `start` on.
fn window(table: &Table, memory: usize, start: u64, end: u64) -> Result<Arg> {
    let count = |key| table.get(key).map(Value::count).transpose();
    let (offset, room) = (count("offset")?.unwrap_or(0), end - start);
    ensure!(
        offset <= room,
        "the offset {offset} lies past the buffer's {room} bytes"
    );
    let size = count("size")?.unwrap_or(room - offset);
    ensure!(
        size <= room - offset,
        "{size} bytes from {offset} on exceed the buffer's {room}"
    );
    let access = match table.get("access").map(Value::word).transpose()? {
        None | Some("read-write") => Permission::ReadWrite,
        Some("read-only") => Permission::ReadOnly,
        Some("write-only") => Permission::WriteOnly,
        Some(other) => bail!("access is read-only, write-only or read-write, not '{other}'"),
    };
    Ok(Arg::Buffer {
        memory,
        range: start + offset..start + offset + size,
        access,
    })
}
