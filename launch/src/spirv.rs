//! A SPIR-V module as the source of a launch, with what its host has set before translation.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
pub use clstep_compiler::spirv::Code as Spirv;
use clstep_compiler::spirv::{self, shader};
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

    /// `None` for a file that has neither the name nor the start of a module.
    pub(crate) fn read_spirv(path: &Path) -> Result<Option<Source>> {
        let starts_as_module = || {
            let mut start = [0; 4];
            let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
            read.is_ok() && spirv::is_spirv(&start)
        };
        // The start of a pipe could not be read again.
        let is_named = (path.extension()).is_some_and(|it| it.eq_ignore_ascii_case("spv"));
        if !(is_named || path.is_file() && starts_as_module()) {
            return Ok(None);
        }
        let name = clstep_os::portable_path(path);
        let spirv = Spirv {
            words: spirv::words(&read_bytes(path)?)
                .context(name.clone())?
                .into(),
            ..Spirv::default()
        };
        Ok(Some(Source::of_spirv(name, spirv)))
    }

    /// What a host must give to a shader. `None` for any other kernel.
    pub fn interface(&self, entry: &str) -> Option<shader::Interface> {
        let spirv = self.spirv.as_ref()?;
        let entry = spirv.shader.entry.as_deref().unwrap_or(entry);
        shader::reflect_words(&spirv.words, Some(entry), &spirv.constants).ok()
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
