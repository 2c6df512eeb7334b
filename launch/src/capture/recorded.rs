//! Reads back what the device made of a captured launch.

use anyhow::{Context, Result, bail, ensure};

use super::integrity::{hash_in_name, read_checked};
use crate::contents::parse_hex;
use crate::file::{self, OUTPUTS_FILE, OutputsFile};
use crate::{Description, Outcome, Signature, Snapshot};

impl Description {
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
            if signature.lacks_place(&name) {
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
