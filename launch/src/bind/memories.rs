//! The memories of a launch while its arguments are made, and the `[memory]` table of its file.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clstep_ir::Scalar;

use super::{Binder, window};
use crate::value::{Table, check_keys};
use crate::{Addressed, Arg, Memory, NamedValue, Value, number};

#[derive(Default)]
pub(crate) struct Memories {
    /// Those of the `[memory]` table come first, in its order.
    pub all: Vec<Memory>,
    pub addressed: Vec<Addressed>,
    named: HashMap<String, usize>,
}

impl Memories {
    pub(super) fn add(&mut self, memory: Memory) -> usize {
        self.all.push(memory);
        self.all.len() - 1
    }

    pub(super) fn size(&self, memory: usize) -> u64 {
        self.all[memory].bytes.len() as u64
    }

    /// The memory that the key `memory` names.
    pub(super) fn find(&self, name: &Value) -> Result<usize> {
        let found = self.named.get(name.word()?).copied();
        found.ok_or_else(|| anyhow!("[memory] has no {} with its own buffer", name.describe()))
    }
}

impl NamedValue {
    /// Whether an entry of `[memory]` has bytes of its own.
    pub(crate) fn is_storage(&self) -> bool {
        !matches!(&self.value, Value::Table(table) if table.contains_key("memory"))
    }
}

impl Binder<'_> {
    pub fn memories(&self, entries: &[NamedValue]) -> Result<Memories> {
        let mut memories = Memories::default();
        let (own, parts): (Vec<_>, Vec<_>) = entries.iter().partition(|it| it.is_storage());
        for entry in own.into_iter().chain(parts) {
            self.add_entry(entry, &mut memories)
                .with_context(|| format!("memory '{}'", entry.name))?;
        }
        Ok(memories)
    }

    fn add_entry(&self, entry: &NamedValue, memories: &mut Memories) -> Result<()> {
        let table = match &entry.value {
            Value::Table(table) => table,
            contents => &Table::from([("buffer".into(), contents.clone())]),
        };
        let memory = match (table.get("memory"), table.get("buffer")) {
            (Some(name), _) => {
                check_keys(table, &["memory", "offset", "size", "address"])?;
                memories.find(name)?
            }
            (None, Some(contents)) => {
                check_keys(table, &["buffer", "unwritten", "address"])?;
                let mut memory = self.reader_for(&entry.name, entry).bytes(contents)?;
                super::mark_unwritten(&mut memory, table)?;
                let memory = memories.add(memory);
                memories.named.insert(entry.name.clone(), memory);
                memory
            }
            (None, None) => bail!("it needs the key 'buffer' or 'memory'"),
        };
        if let Some(address) = table.get("address")
            && let Arg::Buffer { range, .. } = window(table, memory, 0, memories.size(memory))?
        {
            let address = number::parse(Scalar::ULong, address.word()?)?;
            ensure!(
                address != 0 && address.checked_add(range.end - range.start).is_some(),
                "it cannot lie at the address {address:#x}"
            );
            memories.addressed.push(Addressed {
                name: entry.name.clone(),
                address,
                memory,
                range,
            });
        }
        Ok(())
    }
}
