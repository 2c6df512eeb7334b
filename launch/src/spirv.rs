//! A SPIR-V module as the source of a launch, with what its host has set before translation.

use std::path::Path;

use anyhow::{Result, ensure};
pub use clstep_compiler::spirv::Code as Spirv;
use clstep_ir::Binding;

use crate::Source;
use crate::data::read_bytes;

impl Source {
    pub fn of_spirv(name: impl Into<String>, spirv: Spirv) -> Source {
        Source {
            name: name.into(),
            spirv: Some(spirv),
            ..Source::default()
        }
    }

    pub(crate) fn read_spirv(path: &Path) -> Result<Source> {
        let bytes = read_bytes(path)?;
        let (words, rest) = bytes.as_chunks();
        ensure!(rest.is_empty(), "{} is no SPIR-V module", path.display());
        let spirv = Spirv {
            words: words.iter().copied().map(u32::from_le_bytes).collect(),
            ..Spirv::default()
        };
        Ok(Source::of_spirv(clstep_os::portable_path(path), spirv))
    }

    /// Makes an array of descriptors whose length is up to the host long enough to hold this one.
    pub(crate) fn note_descriptor(&mut self, place: Binding) {
        if let Some(spirv) = &mut self.spirv
            && let Binding::Descriptor {
                set,
                binding,
                element: element @ 1..,
            } = place
        {
            let count = spirv
                .shader
                .descriptor_counts
                .entry((set, binding))
                .or_default();
            *count = element.saturating_add(1).max(*count);
        }
    }
}
