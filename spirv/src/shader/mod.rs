//! What only Vulkan's compute shaders have. The rest of their translation is that of kernels.

mod barriers;
mod descriptors;
mod entry;
mod glsl_std;
mod images;
mod interface;
mod matrices;
mod printf;
mod quads;
mod qualifiers;
mod sampling;
mod uses;

use std::collections::BTreeMap;

use clstep_ir::{Robustness, VarId};
use rustc_hash::FxHashMap;

pub(crate) use self::entry::{built_in, kernel};
pub use self::interface::{
    Count, ImageType, Interface, PushConstants, Resource, ResourceKind, SpecConstant, reflect,
    reflect_words,
};
pub(crate) use self::qualifiers::qualify;
use crate::error::unsupported;
use crate::names::{Capability, ExecutionMode, Op};
use crate::translate::{Body, Sign};
use crate::{Binary, Id, Inst, Result, Set};

/// What the translation of a module's shaders knows beyond one instruction.
#[derive(Default)]
pub(crate) struct State {
    /// The memory of each block of shared memory.
    pub overlaid: FxHashMap<Id, VarId>,
    /// How many descriptors each variable of a binding has.
    counts: FxHashMap<Id, u32>,
    /// The variables of the resources that we lack, with their names.
    lacking: FxHashMap<Id, &'static str>,
    has_atomics: bool,
    has_memory_model: bool,
    /// Those of the floats whose denormals must become zero.
    flushed_widths: Vec<u32>,
}

impl State {
    pub fn new(binary: &Binary) -> State {
        let flushed_width = |inst: Inst| match (inst.op, inst.operands) {
            (Op::ExecutionMode, &[_, mode, bits])
                if mode == ExecutionMode::DenormFlushToZero as u32 =>
            {
                Some(bits)
            }
            _ => None,
        };
        let mut flushed_widths: Vec<u32> = binary.globals().filter_map(flushed_width).collect();
        flushed_widths.sort_unstable();
        flushed_widths.dedup();
        State {
            has_atomics: binary.instructions().any(|it| uses::is_atomic(it.op)),
            has_memory_model: binary.has_capability(Capability::VulkanMemoryModel),
            flushed_widths,
            ..State::default()
        }
    }
}

/// Translates an instruction, unless it is the same in a kernel.
pub(crate) fn instruction(body: &mut Body, inst: Inst) -> Result<bool> {
    use Op::*;
    let is_access = matches!(
        inst.op,
        Load | AccessChain | InBoundsAccessChain | ImageTexelPointer
    );
    if is_access && let Some(what) = body.t.shader.lacking.get(&inst.word(0)?) {
        unsupported!("{what}");
    }
    match inst.op {
        AccessChain | InBoundsAccessChain => return descriptors::chain(body, inst),
        ArrayLength => descriptors::array_length(body, inst)?,
        ControlBarrier => barriers::control(body, inst)?,
        MemoryBarrier => barriers::memory(body, inst)?,
        Transpose | MatrixTimesScalar | VectorTimesMatrix | MatrixTimesVector
        | MatrixTimesMatrix | OuterProduct => matrices::arithmetic(body, inst)?,
        FMod | FRem => remainder(body, inst)?,
        ImageRead | ImageFetch => images::read(body, inst)?,
        ImageWrite => images::write(body, inst)?,
        ImageQuerySize | ImageQuerySizeLod | ImageQueryLevels => images::query(body, inst)?,
        ImageTexelPointer => images::texel_pointer(body, inst)?,
        ImageSampleExplicitLod
        | ImageSampleDrefExplicitLod
        | ImageSampleProjExplicitLod
        | ImageSampleProjDrefExplicitLod
        | ImageGather
        | ImageDrefGather => sampling::sample(body, inst)?,
        GroupNonUniformQuadBroadcast
        | GroupNonUniformQuadSwap
        | GroupNonUniformQuadAllKHR
        | GroupNonUniformQuadAnyKHR => quads::instruction(body, inst)?,
        _ => match body.t.binary.extended(inst) {
            Some(extended) if extended.set == Set::Glsl => {
                glsl_std::instruction(body, inst, extended)?
            }
            Some(extended) if extended.set == Set::DebugPrintf => {
                printf::print(body, extended.operands)?
            }
            _ => return Ok(false),
        },
    }
    Ok(true)
}

/// Vulkan defines these by a formula, where OpenCL's are exact.
fn remainder(body: &mut Body, inst: Inst) -> Result<()> {
    let mut args = Vec::new();
    for id in inst.words::<2>()? {
        let value = body.get(id)?;
        args.push(body.argument(&value, Sign::Signed)?);
    }
    let name = if inst.op == Op::FMod { "mod" } else { "rem" };
    let lanes = body.call_glsl(name, &args)?;
    body.finish(inst, lanes)
}

/// What a pipeline adds to its module, beside the values of constants.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Options {
    /// Without it, every compute shader becomes a kernel.
    pub entry: Option<String>,
    /// The kernel's name, in place of that of `entry`.
    pub name: Option<String>,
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
