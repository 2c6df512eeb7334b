//! How each part of a program was built: its language, and what its options and pragmas let a
//! device do to its arithmetic. The emulator takes none of these liberties.

use std::collections::BTreeMap;

use crate::{FileId, Span};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Language {
    /// The module was written or generated as IR.
    #[default]
    Ir,
    /// With its version, where 120 stands for 1.2.
    OpenClC(u32),
    /// A shader for Vulkan.
    Shader,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Build {
    pub language: Language,
    /// Another compiler has translated it, as to SPIR-V, and may have moved code between blocks.
    pub is_precompiled: bool,
    /// A product and a sum may be rounded once.
    pub allows_contraction: bool,
    /// Denormals may be taken as zero, even by a device that has them.
    pub allows_flushing: bool,
    /// Operations may be reordered, and built-ins may be less precise.
    pub allows_unsafe_math: bool,
    /// No operand or result is a NaN or an infinity.
    pub assumes_finite: bool,
    /// Division and `sqrt` of floats must be correctly rounded.
    pub has_exact_divide_sqrt: bool,
}

/// The build of each place. It goes by place, not by function, so that it outlasts inlining.
#[derive(Clone, Debug, Default)]
pub struct Builds(BTreeMap<(FileId, u32), Build>);

impl Builds {
    /// Makes `build` hold from the start of `from` until the file's next change.
    pub fn set(&mut self, from: Span, build: Build) {
        self.0.insert((from.file, from.start), build);
    }

    pub fn at(&self, span: Span) -> Build {
        let mut earlier = self.0.range((span.file, 0)..=(span.file, span.start));
        earlier.next_back().map_or(Build::default(), |(_, &it)| it)
    }

    /// Each place at which the build changes, in order.
    pub fn iter(&self) -> impl Iterator<Item = (Span, Build)> {
        let changes = self.0.iter();
        changes.map(|(&(file, start), &build)| (Span::empty(file, start), build))
    }
}
