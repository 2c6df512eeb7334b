//! Turns a [`Value`] into bytes of a known type.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clstep_ir::types::Record;
use clstep_ir::{Scalar, Type, TypeId, Types};

use crate::snapshot::zeroed;
use crate::value::Table;
use crate::{Layout, Memory, Value, data, generate, number};

/// What a value needs besides its type.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub types: &'a Types,
    /// What `@FILE` is relative to.
    pub folder: &'a Path,
    pub seed: u64,
}

/// What a buffer or an image holds.
#[derive(Clone)]
pub(crate) struct Element {
    pub layout: Layout,
    /// `None` for a pixel and for `void`.
    pub ty: Option<TypeId>,
}

impl Element {
    pub fn untyped(layout: Layout) -> Element {
        Element { layout, ty: None }
    }
}

impl Reader<'_> {
    /// The contents of a buffer that has no type.
    pub fn bytes(&self, value: &Value) -> Result<Memory> {
        self.buffer(value, &Element::untyped(Layout::scalar(Scalar::UChar)))
    }

    /// The contents of a buffer.
    pub fn buffer(&self, value: &Value, element: &Element) -> Result<Memory> {
        let layout = &element.layout;
        let bytes = match value {
            Value::Bytes(bytes) => bytes.clone(),
            Value::Word(word) => match (word.strip_prefix('@'), word.split_once(':')) {
                (Some(file), _) => data::read(&self.folder.join(file), element)?,
                (_, Some(("bytes", hex))) => parse_hex(hex)?,
                (_, Some(("uninit", count))) => {
                    let bytes = zeroed(number::parse_count(count)?, layout.size as u64)?;
                    let everything = 0..bytes.len() as u64;
                    return Ok(Memory {
                        bytes,
                        unwritten: vec![everything],
                    });
                }
                _ if number::parse_float(word).is_ok() => bail!(
                    "a buffer cannot be a single number: write zeros:N for N elements, or \
                     [{word}] for this one"
                ),
                _ => generate::generate(&word.split(':').collect::<Vec<_>>(), layout, self.seed)?,
            },
            Value::List(_) | Value::Table(_) => self.listed(value.items(), element)?,
        };
        Ok(Memory {
            bytes,
            unwritten: Vec::new(),
        })
    }

    /// A scalar, a vector or a struct.
    pub fn single(&self, value: &Value, ty: TypeId) -> Result<Vec<u8>> {
        let mut bytes = zeroed(1, self.types.size(ty))?;
        self.write(value, ty, &mut bytes)?;
        Ok(bytes)
    }

    fn listed(&self, items: &[Value], element: &Element) -> Result<Vec<u8>> {
        let mut words = Vec::new();
        match element.ty {
            Some(ty) if !flatten(items, &mut words) => {
                let elements = items.iter().enumerate().map(|(index, item)| {
                    let mut bytes = self
                        .single(item, ty)
                        .with_context(|| format!("element {index}"))?;
                    bytes.resize(bytes.len().max(element.layout.size), 0);
                    Ok(bytes)
                });
                Ok(elements.collect::<Result<Vec<_>>>()?.concat())
            }
            None if !flatten(items, &mut words) => bail!("expected a list of numbers"),
            _ => pack(&element.layout, words.len(), |at, scalar| {
                number::parse(scalar, words[at])
            }),
        }
    }

    fn write(&self, value: &Value, ty: TypeId, bytes: &mut [u8]) -> Result<()> {
        let (types, layout) = (self.types, Layout::of(self.types, ty));
        let name = types.name(ty);
        let whole = match (value, types.resolve(ty)) {
            (Value::Table(table), Type::Record(id)) => {
                return self.write_record(table, &types.records[*id], bytes);
            }
            (Value::Table(_), _) => bail!("a table is not a value of type {name}"),
            (Value::Word(word), resolved) if !word.contains([':', '@']) => {
                let text = match resolved {
                    Type::Record(_) => bail!("{name} is a struct: give its fields in braces"),
                    Type::Enum(id) => (types.enums[*id].enumerators.iter())
                        .find(|(name, _)| name == word)
                        .map_or(word.clone(), |(_, value)| value.to_string()),
                    _ => word.clone(),
                };
                pack(&layout, layout.slots.len(), |_, scalar| {
                    number::parse(scalar, &text)
                })?
            }
            (
                _,
                &Type::Array {
                    element, stride, ..
                },
            ) => {
                self.buffer(value, &Element::with_stride(types, element, stride))?
                    .bytes
            }
            (Value::Word(word), _) if !word.starts_with('@') && !word.starts_with("bytes:") => {
                bail!("'{word}' describes a buffer, but this is a single {name}")
            }
            (Value::List(items), Type::Scalar(_) | Type::Vector(..))
                if items.len() != layout.slots.len() =>
            {
                bail!(
                    "{name} takes {}, not {}",
                    count_of(layout.slots.len()),
                    items.len()
                )
            }
            _ => {
                self.buffer(
                    value,
                    &Element {
                        layout,
                        ty: Some(ty),
                    },
                )?
                .bytes
            }
        };
        ensure!(
            whole.len() == bytes.len(),
            "{name} has {} bytes, but {} gives {}",
            bytes.len(),
            value.describe(),
            whole.len()
        );
        bytes.copy_from_slice(&whole);
        Ok(())
    }

    fn write_record(&self, table: &Table, record: &Record, bytes: &mut [u8]) -> Result<()> {
        let fields = named_fields(self.types, record, 0, true);
        let names: Vec<&str> = fields.iter().map(|field| field.name).collect();
        for (key, value) in table {
            let Some(field) = fields.iter().find(|field| field.name == key) else {
                bail!(
                    "there is no field '{key}'; the fields are {}",
                    names.join(", ")
                );
            };
            let place = &mut bytes[field.offset as usize..][..self.types.size(field.ty) as usize];
            self.write(value, field.ty, place)
                .with_context(|| format!("field '{key}'"))?;
        }
        match fields
            .iter()
            .find(|field| field.is_required && !table.contains_key(field.name))
        {
            Some(field) => bail!("the field '{}' has no value", field.name),
            None => Ok(()),
        }
    }
}

pub(crate) struct NamedField<'a> {
    pub name: &'a str,
    pub ty: TypeId,
    pub offset: u64,
    /// A member of a union is not.
    pub is_required: bool,
}

/// The fields of a record, with those of its anonymous members.
pub(crate) fn named_fields<'a>(
    types: &'a Types,
    record: &'a Record,
    base: u64,
    is_required: bool,
) -> Vec<NamedField<'a>> {
    let is_required = is_required && !record.is_union;
    let fields = record.fields.iter().flat_map(|field| {
        let offset = base + field.offset;
        match (&field.name, types.resolve(field.ty)) {
            (Some(name), _) => vec![NamedField {
                name,
                ty: field.ty,
                offset,
                is_required,
            }],
            (None, Type::Record(id)) => {
                named_fields(types, &types.records[*id], offset, is_required)
            }
            (None, _) => Vec::new(),
        }
    });
    fields.collect()
}

/// Lays `count` numbers out as elements.
pub(crate) fn pack(
    layout: &Layout,
    count: usize,
    mut number: impl FnMut(usize, Scalar) -> Result<u64>,
) -> Result<Vec<u8>> {
    let lanes = layout.slots.len();
    ensure!(
        count.is_multiple_of(lanes),
        "each element takes {lanes} numbers, and {count} is not a multiple of that"
    );
    let mut bytes = zeroed((count / lanes) as u64, layout.size as u64)?;
    for (index, element) in bytes.chunks_exact_mut(layout.size).enumerate() {
        for (lane, slot) in layout.slots.iter().enumerate() {
            slot.write(element, number(index * lanes + lane, slot.scalar)?);
        }
    }
    Ok(bytes)
}

/// Collects the words of nested lists; false if there is anything else.
fn flatten<'a>(items: &'a [Value], words: &mut Vec<&'a str>) -> bool {
    items.iter().all(|item| match item {
        Value::Word(word) => {
            words.push(word);
            true
        }
        Value::List(inner) => flatten(inner, words),
        _ => false,
    })
}

fn count_of(numbers: usize) -> String {
    if numbers == 1 {
        "one number".into()
    } else {
        format!("{numbers} numbers")
    }
}

pub(crate) fn parse_hex(text: &str) -> Result<Vec<u8>> {
    hex::decode(text).map_err(|_| anyhow!("'{text}' is not two hexadecimal digits for each byte"))
}
