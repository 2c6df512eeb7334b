//! Gives each of a kernel's parameters the value that the user wrote for it.

mod image;
mod members;
mod memories;

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use clstep_ir::types::Permission;
use clstep_ir::{Module, Space, Type};

use self::image::{pixels, sampler};
use self::members::Assignment;
pub(crate) use self::memories::Memories;
use crate::block::Member;
use crate::contents::{Reader, named_fields, parse_hex};
use crate::generate::seed_for;
use crate::number::{parse_count, parse_float};
use crate::signature::Input;
use crate::snapshot::zeroed;
use crate::value::{Table, check_keys};
use crate::{Arg, Memory, Part, Range, Signature, Value, data};

/// `NAME=VALUE`, from a flag or a file.
#[derive(Clone, Debug)]
pub struct NamedValue {
    pub name: String,
    pub value: Value,
    /// What its paths are relative to.
    pub folder: PathBuf,
}

impl NamedValue {
    pub(crate) fn unnamed(value: Value) -> NamedValue {
        NamedValue {
            name: String::new(),
            value,
            folder: PathBuf::new(),
        }
    }
}

/// For each parameter: its value, and those of the members of its block that came after that.
struct Given {
    wholes: Vec<Option<NamedValue>>,
    members: Vec<Vec<Assignment>>,
}

pub(crate) struct Binder<'a> {
    pub module: &'a Module,
    pub signature: Signature<'a>,
    pub range: &'a Range,
    pub seed: u64,
    pub is_capture: bool,
}

impl Binder<'_> {
    /// Of two values for one parameter, the later wins.
    pub fn bind(&self, given: &[NamedValue], memories: &mut Memories) -> Result<Vec<Arg>> {
        let Given {
            mut wholes,
            members,
        } = self.sort(given)?;
        let mut missing = Vec::new();
        for (index, whole) in wholes.iter_mut().enumerate().filter(|(_, it)| it.is_none()) {
            if let Some(block) = self.signature.block(index) {
                let unassigned = self.unassigned(&block, &members[index]).into_iter();
                missing.extend(unassigned.map(|member| Input {
                    index,
                    member: Some(member),
                }));
                let blank = zeroed(1, self.signature.types.size(block.ty))?;
                *whole = Some(NamedValue::unnamed(Value::Bytes(blank)));
            } else if self.signature.is_combined_sampler(index) {
                *whole = Some(NamedValue::unnamed(Value::Word("nearest".into())));
            } else {
                missing.push(Input {
                    index,
                    member: None,
                });
            }
        }
        if !missing.is_empty() {
            let names = Vec::from_iter(missing.iter().map(|it| self.signature.short_name(it)));
            bail!(
                "no value for '{}'{}",
                names.join("', '"),
                self.help(&missing)
            );
        }

        let mut args = vec![None; wholes.len()];
        let mut waiting = Vec::from_iter(wholes.iter().flatten().enumerate());
        // An alias waits for the argument that it names.
        while let Some(&(first, _)) = waiting.first() {
            let is_ready = |(index, given): &(usize, &NamedValue)| {
                self.alias_target(*index, given)
                    .is_none_or(|target| args[target].is_some())
            };
            let Some(ready) = waiting.iter().position(is_ready) else {
                bail!(
                    "the aliases from '{}' form a circle",
                    self.signature.key(first)
                );
            };
            let (index, given) = waiting.remove(ready);
            let own = memories.all.len();
            let arg = (self.argument(index, given, &args, memories))
                .and_then(|arg| self.with_members(arg, &members[index], own, memories))
                .map_err(|error| {
                    let (name, member) = (self.signature.key(index), None);
                    anyhow!(
                        "argument '{name}': {error:#}{}",
                        self.help(&[Input { index, member }])
                    )
                })?;
            args[index] = Some(arg);
        }
        Ok(args.into_iter().flatten().collect())
    }

    fn sort(&self, given: &[NamedValue]) -> Result<Given> {
        let count = self.signature.kernel.params.len();
        let (mut wholes, mut members) = (vec![None; count], vec![Vec::new(); count]);
        for mut given in given.iter().cloned() {
            let Input { index, member } = self.signature.input(&given.name)?;
            let block = self.signature.block(index);
            let leaves =
                Vec::from_iter(block.iter().flat_map(|it| it.leaves(self.signature.types)));
            let describes_buffer = self.buffer_table(index, &given.value).is_some();
            let member = match (member, &given.value, &leaves[..]) {
                (Some(_), _, [_]) if describes_buffer => None,
                (None, Value::Table(_), _) if !describes_buffer => block,
                (None, Value::Word(word), [only])
                    if !word.contains([':', '@']) && word != "null" =>
                {
                    Some(only.clone())
                }
                (member, ..) => member,
            };
            if let Some(member) = member {
                self.spread(member, given, &mut members[index])?;
                continue;
            }
            if let Some(sampler) = self.signature.sampler_of(index)
                && let Some(value) = Self::split_sampler(&mut given)
            {
                wholes[sampler] = Some(value);
            }
            wholes[index] = Some(given);
            members[index].clear();
        }
        Ok(Given { wholes, members })
    }

    /// The memories from `own` on are the argument's alone.
    fn with_members(
        &self,
        mut arg: Arg,
        members: &[Assignment],
        own: usize,
        memories: &mut Memories,
    ) -> Result<Arg> {
        match &mut arg {
            _ if members.is_empty() => {}
            Arg::Value(bytes) => {
                let mut block = Memory::of(std::mem::take(bytes));
                self.assign(&mut block, (0, None), members, memories)?;
                *bytes = block.bytes;
            }
            Arg::Buffer { memory, range, .. } => {
                let end = Some(range.end).filter(|_| *memory < own);
                let mut block = std::mem::take(&mut memories.all[*memory]);
                self.assign(&mut block, (range.start, end), members, memories)?;
                range.end = end.unwrap_or(block.bytes.len() as u64);
                memories.all[*memory] = block;
            }
            _ => bail!("a null descriptor has no members"),
        }
        Ok(arg)
    }

    /// What a buffer, an image or a member would hold if it had been given this value.
    pub fn contents(&self, part: &Part, given: &NamedValue) -> Result<Vec<u8>> {
        let name = part
            .parameter
            .map_or(&*part.name, |index| self.signature.name_of(index));
        let reader = self.reader_for(name, given);
        let is_single =
            self.signature.kernel.is_shader() && part.window.len() == part.element.layout.size;
        Ok(match (&part.image, &given.value) {
            (Some(image), value) => pixels(&reader, value, image)?.bytes,
            (_, value @ Value::Word(word)) if is_single && parse_float(word).is_ok() => {
                reader
                    .buffer(&Value::List(vec![value.clone()]), &part.element)?
                    .bytes
            }
            (_, value) => reader.buffer(value, &part.element)?.bytes,
        })
    }

    fn help(&self, inputs: &[Input]) -> String {
        let flags = inputs.iter().map(|input| {
            let example = match &input.member {
                Some(Member { ty, .. }) => {
                    let buffer = self.signature.example_buffer(input.index, self.range);
                    self.signature.example_value(*ty, &buffer)
                }
                None => self.signature.example(input.index, self.range),
            };
            let name = self.signature.short_name(input);
            let example = example.as_str().map_or(example.to_string(), str::to_owned);
            match example.contains(' ') || name.contains(['[', '$']) {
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
            Some(Value::Word(word)) if parse_float(word).is_err() => true,
            Some(_) => fields.iter().all(|field| field.name != *key),
            None => false,
        };
        ["buffer", "alias", "memory", "local_bytes"]
            .iter()
            .any(describes_buffer)
            .then_some(table)
    }

    fn alias_target(&self, index: usize, given: &NamedValue) -> Option<usize> {
        let table = match (&given.value, self.signature.resolved(index)) {
            (Value::Table(table), Type::Image(..)) => table,
            (value, _) => self.buffer_table(index, value)?,
        };
        let name = table.get("alias")?.word().ok()?;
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
                        contents if let Some(tail) = self.signature.tail(index) => {
                            self.with_tail(&tail, contents.unwrap_or(value), given)?
                        }
                        contents => reader.buffer(contents.unwrap_or(value), &element)?,
                    };
                    mark_unwritten(&mut memory, table)?;
                    (memories.add(memory), 0)
                };
                window(table, memory, start, memories.size(memory))
            }
            Type::Image(..) | Type::Sampler if word == "null" && is_shader => Ok(Arg::Null),
            Type::Image(shape, _) if let Some(target) = self.alias_target(index, given) => {
                match &args[target] {
                    Some(arg @ Arg::Image { image, .. }) if image.shape == shape => Ok(arg.clone()),
                    _ => bail!(
                        "'{}' is not an image of this kind",
                        self.signature.key(target)
                    ),
                }
            }
            Type::Image(shape, _) => self.image(index, &reader, value, shape, memories),
            Type::Sampler => sampler(value, is_shader),
            _ if is_shader && let Some(hex) = word.strip_prefix("bytes:") => {
                // A pipeline may have more push constants than its shader uses.
                let mut bytes = parse_hex(hex)?;
                bytes.resize(
                    self.signature.types.size(self.signature.pointee(index)) as usize,
                    0,
                );
                Ok(Arg::Value(bytes))
            }
            _ if let Value::Bytes(bytes) = value
                && is_shader =>
            {
                Ok(Arg::Value(bytes.clone()))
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
