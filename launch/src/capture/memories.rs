//! The `[memory]` table of a capture: memories that descriptors share, and those with addresses.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::Result;
use toml_edit::{InlineTable, Table, Value};

use super::Folder;
use super::document::add_unwritten;
use crate::file::toml_count;
use crate::{Addressed, Snapshot};

/// Up to this size, bytes stand in the file itself: a list in shared memory has very many nodes.
const MAX_INLINE_BYTES: usize = 1024;

pub(super) struct MemoryTable<'a> {
    snapshot: &'a Snapshot,
    /// For each memory that the table has, the name of its entry.
    pub names: Vec<Option<String>>,
    /// The name of each addressed range. One that is a whole memory has that memory's entry.
    addressed: Vec<String>,
}

impl<'a> MemoryTable<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut taken = HashSet::new();
        let mut unique = |name: &str, stem: &str, index: usize| {
            let mut name = match name {
                "" => format!("{stem}{}", index + 1),
                name => name.into(),
            };
            while !taken.insert(name.clone()) {
                name += &format!("_{}", index + 1);
            }
            name
        };
        let addressed = snapshot.addressed.iter().enumerate();
        let addressed: Vec<_> = addressed
            .map(|(index, it)| unique(&it.name, "shared", index))
            .collect();

        let whole = |memory: usize| 0..snapshot.memories[memory].bytes.len();
        let mut names = vec![None; snapshot.memories.len()];
        let mut is_listed = vec![false; names.len()];
        for (it, name) in snapshot.addressed.iter().zip(&addressed) {
            is_listed[it.memory] = true;
            if it.range == (0..whole(it.memory).end as u64) {
                names[it.memory].get_or_insert_with(|| name.clone());
            }
        }
        if snapshot.dispatch.is_some() {
            let mut used = HashSet::new();
            for (memory, window) in snapshot.args.iter().filter_map(|arg| arg.window()) {
                is_listed[memory] |= !used.insert(memory) || window != whole(memory);
            }
        }
        for memory in (0..names.len()).filter(|&memory| is_listed[memory]) {
            names[memory].get_or_insert_with(|| unique("", "memory", memory));
        }
        MemoryTable {
            snapshot,
            names,
            addressed,
        }
    }

    pub fn write(&self, folder: &mut Folder) -> Result<Table> {
        let mut entries = Table::new();
        for (memory, name) in self.snapshot.memories.iter().zip(&self.names) {
            if let Some(name) = name {
                let mut entry = InlineTable::new();
                entry.insert("buffer", contents(folder, &memory.bytes)?);
                add_unwritten(&mut entry, memory, 0);
                entries[name] = entry.into();
            }
        }
        for (addressed, name) in self.snapshot.addressed.iter().zip(&self.addressed) {
            let Addressed { memory, range, .. } = addressed;
            if !entries.contains_key(name) {
                entries[name] = self.part(*memory, range).expect("it is listed").into();
            }
            entries[name]["address"] = format!("{:#x}", addressed.address).into();
        }
        Ok(entries)
    }

    /// The keys that name some bytes of a memory, if the table has it.
    pub fn part(&self, memory: usize, bytes: &Range<u64>) -> Option<InlineTable> {
        let mut table = self.place(memory, bytes.start)?;
        table.insert("size", toml_count(bytes.end - bytes.start));
        Some(table)
    }

    /// The same without a size.
    pub fn place(&self, memory: usize, offset: u64) -> Option<InlineTable> {
        let name = self.names[memory].as_deref()?;
        let keys = [("memory", name.into()), ("offset", toml_count(offset))];
        Some(InlineTable::from_iter(keys))
    }
}

pub(super) fn contents(folder: &mut Folder, bytes: &[u8]) -> Result<Value> {
    Ok(match bytes.len() {
        ..=MAX_INLINE_BYTES => format!("bytes:{}", hex::encode(bytes)).into(),
        _ => format!("@{}", folder.store(bytes)?).into(),
    })
}
