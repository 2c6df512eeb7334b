//! What only Vulkan's compute shaders have.

mod interface;
mod uses;

use std::collections::BTreeMap;

use clstep_ir::{Kernel, Robustness, Values};

pub use self::interface::{
    Count, ImageType, Interface, PushConstants, Resource, ResourceKind, SpecConstant, reflect,
    reflect_words,
};
use crate::error::unsupported;
use crate::names::BuiltIn;
use crate::translate::{Body, Translator};
use crate::{EntryPoint, Inst, Result};

#[derive(Default)]
pub(crate) struct State {}

pub(crate) fn kernel(_: &mut Translator, _: &EntryPoint) -> Result<Option<Kernel>> {
    unsupported!("shaders")
}

pub(crate) fn instruction(_: &mut Body, _: Inst) -> Result<bool> {
    Ok(false)
}

pub(crate) fn built_in(_: &mut Body, _: BuiltIn) -> Result<Option<Values>> {
    Ok(None)
}

/// What a pipeline adds to its module, beside the values of constants.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Options {
    /// Without it, every compute shader becomes a kernel.
    pub entry: Option<String>,
    /// The size that the pipeline requires.
    pub sub_group_size: Option<u32>,
    pub robustness: Robustness,
    /// By set and binding: the length of each array of descriptors that the shader leaves open.
    #[serde(with = "pairs")]
    pub descriptor_counts: BTreeMap<(u32, u32), u32>,
}

/// A map as a list, since the keys of most formats must be text.
mod pairs {
    use serde::{Deserialize, Deserializer, Serializer};

    type Map = super::BTreeMap<(u32, u32), u32>;

    pub fn serialize<S: Serializer>(map: &Map, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(map)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Map, D::Error> {
        Vec::deserialize(from).map(Map::from_iter)
    }
}
