//! A shader's blocks, filled member by member.

use anyhow::{Context, Result, anyhow, bail, ensure};
use clstep_ir::{Type, TypeId};

use super::{Binder, Memories};
use crate::block::{Member, joined};
use crate::number::parse_count;
use crate::snapshot::zeroed;
use crate::value::Table;
use crate::{Addressed, Memory, NamedValue, Value};

/// What lies between the addresses that we give out, so that no overrun lands in a neighbour.
const ADDRESS_GAP: u64 = 1 << 32;

/// The value of one member. Its name is the member's in full.
pub(super) type Assignment = (Member, NamedValue);

impl Binder<'_> {
    /// A value for a member, or for each member that a table names.
    pub(super) fn spread(
        &self,
        member: Member,
        given: NamedValue,
        into: &mut Vec<Assignment>,
    ) -> Result<()> {
        let types = self.signature.types;
        let (Value::Table(table), Type::Record(_)) = (&given.value, types.resolve(member.ty))
        else {
            into.retain(|(earlier, _)| !earlier.is_in(&member));
            into.push((member, given));
            return Ok(());
        };
        table.iter().try_for_each(|(key, value)| {
            let inner = member.find(types, key).ok_or_else(|| {
                let members = member.members(types);
                let names = members.iter().filter_map(|it| it.path.rsplit('.').next());
                let names = Vec::from_iter(names).join(", ");
                anyhow!("'{}' has no member '{key}', but {names}", given.name)
            })?;
            let given = NamedValue {
                name: joined(&given.name, key),
                value: value.clone(),
                folder: given.folder.clone(),
            };
            self.spread(inner, given, into)
        })
    }

    pub(super) fn unassigned(&self, block: &Member, assigned: &[Assignment]) -> Vec<Member> {
        let mut leaves = block.leaves(self.signature.types);
        leaves.retain(|leaf| !assigned.iter().any(|(member, _)| leaf.is_in(member)));
        leaves
    }

    /// Writes members into a block that starts at byte `start`. An array of any length moves the
    /// memory's end, unless the block's `end` is fixed.
    pub(super) fn assign(
        &self,
        memory: &mut Memory,
        (start, end): (u64, Option<u64>),
        assignments: &[Assignment],
        memories: &mut Memories,
    ) -> Result<()> {
        let types = self.signature.types;
        for (member, given) in assignments {
            let mut write = || {
                let new = self.member_value(member, given, memories)?;
                let (from, size) = (start + member.offset, new.bytes.len() as u64);
                if member.is_unsized(types) && end.is_none() {
                    memory.bytes.resize((from + size) as usize, 0);
                }
                let end = end.unwrap_or(memory.bytes.len() as u64);
                ensure!(
                    from + size <= end,
                    "it ends after its buffer's {} bytes",
                    end - start
                );
                memory.overwrite(from, &new);
                Ok(())
            };
            write().with_context(|| format!("member '{}'", member.path))?;
        }
        Ok(())
    }

    fn member_value(
        &self,
        member: &Member,
        given: &NamedValue,
        memories: &mut Memories,
    ) -> Result<Memory> {
        let (types, reader) = (self.signature.types, self.reader_for(&member.path, given));
        let word = given.value.word().unwrap_or_default();
        let is_number = !word.is_empty() && !word.contains([':', '@']);
        let element = member.element(types);
        let bytes = match *types.resolve(member.ty) {
            Type::Pointer { .. } if word == "null" => vec![0; 8],
            Type::Pointer { pointee, .. } if !is_number => {
                let address = self.allocate(pointee, &member.path, given, memories)?;
                address.to_le_bytes().into()
            }
            _ if member.is_unsized(types) => return reader.buffer(&given.value, &element),
            Type::Scalar(_) | Type::Vector(..) if !word.contains(':') => {
                reader.single(&given.value, member.ty)?
            }
            _ if is_number => reader.single(&given.value, member.ty)?,
            _ => {
                let memory = reader.buffer(&given.value, &element)?;
                let (size, unit) = (types.size(member.ty) as usize, element.layout.size);
                let (held, given) = (size.div_ceil(unit), memory.bytes.len() / unit);
                ensure!(
                    given == held,
                    "it has {held} elements, but its value has {given}"
                );
                return Ok(memory);
            }
        };
        Ok(Memory::of(bytes))
    }

    /// Makes the buffer that a pointer in a block points to, and gives its address.
    fn allocate(
        &self,
        pointee: TypeId,
        name: &str,
        given: &NamedValue,
        memories: &mut Memories,
    ) -> Result<u64> {
        let (types, block) = (self.signature.types, Member::whole(pointee));
        let element = block.element(types);
        let memory = match &given.value {
            Value::Table(_) if element.ty == Some(pointee) => {
                let mut assignments = Vec::new();
                self.spread(block.clone(), given.clone(), &mut assignments)?;
                if let Some(member) = self.unassigned(&block, &assignments).first() {
                    bail!("the member '{}' has no value", member.path);
                }
                let mut memory = Memory::of(zeroed(1, types.size(pointee))?);
                self.assign(&mut memory, (0, None), &assignments, memories)?;
                memory
            }
            value if let Some(tail) = block.tail(types) => self.with_tail(&tail, value, given)?,
            value => self.reader_for(name, given).buffer(value, &element)?,
        };
        let ends = memories.addressed.iter();
        let end = ends
            .map(|it| it.address + (it.range.end - it.range.start))
            .max();
        let address = (end.unwrap_or(0).checked_next_multiple_of(ADDRESS_GAP))
            .and_then(|end| end.checked_add(ADDRESS_GAP))
            .context("no address is left for it")?;
        let range = 0..memory.bytes.len() as u64;
        let memory = memories.add(memory);
        memories.addressed.push(Addressed {
            name: name.replace('.', "_"),
            address,
            memory,
            range,
        });
        Ok(address)
    }

    /// A whole block that ends in an array of any length, whose elements `zeros:N` counts.
    pub(super) fn with_tail(
        &self,
        tail: &Member,
        value: &Value,
        given: &NamedValue,
    ) -> Result<Memory> {
        let word = value.word().unwrap_or_default();
        let (form, count) = word.split_once(':').unwrap_or_default();
        let is_raw = word.starts_with('@') && (word.ends_with(".bin") || word.ends_with(".raw"));
        let value = match form {
            "zeros" | "uninit" => {
                let stride = tail.element(self.signature.types).layout.size as u64;
                let size = parse_count(count)?
                    .saturating_mul(stride)
                    .saturating_add(tail.offset);
                &Value::Word(format!("{form}:{size}"))
            }
            _ if is_raw || form == "bytes" || matches!(value, Value::Bytes(_)) => value,
            _ => {
                bail!("give each member its own value, or the block zeros:N, uninit:N or @FILE.bin")
            }
        };
        self.reader_for("", given).bytes(value)
    }

    /// Takes `sampler` out of an image's table.
    pub(super) fn split_sampler(given: &mut NamedValue) -> Option<NamedValue> {
        let Value::Table(table) = &mut given.value else {
            return None;
        };
        let value = Value::Table(Table::from_iter([table.remove_entry("sampler")?]));
        Some(NamedValue {
            value,
            ..given.clone()
        })
    }
}

impl Memory {
    fn overwrite(&mut self, start: u64, new: &Memory) {
        let (end, length) = (start + new.bytes.len() as u64, self.bytes.len() as u64);
        self.bytes[start as usize..end as usize].copy_from_slice(&new.bytes);
        let around = self.unwritten.iter();
        let around = around.flat_map(|it| {
            [
                it.start..it.end.min(start),
                it.start.max(end)..it.end.min(length),
            ]
        });
        let within = new
            .unwritten
            .iter()
            .map(|it| start + it.start..start + it.end);
        self.unwritten = around.chain(within).filter(|it| !it.is_empty()).collect();
    }
}
