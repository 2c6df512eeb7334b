//! A shader's findings, in the words of Vulkan and GLSL.

use clstep_builtins::image;
use clstep_ir::address::Allocation;
use clstep_ir::{Scalar, Space, Type, TypeId};

use super::{Describer, Words, count, verb};
use crate::{Attempt, CollectiveMisuse, Cure, Fault, Finding, Racing, Reason};

/// OpenCL's terms with Vulkan's, in the order in which they are replaced.
const TERMS: [(&str, &str); 13] = [
    ("a work-item", "an invocation"),
    ("work-item", "invocation"),
    ("work-group", "workgroup"),
    ("sub-group function", "subgroup operation"),
    ("sub-group", "subgroup"),
    ("of group", "of workgroup"),
    ("local memory", "shared memory"),
    ("global memory", "a buffer or an image"),
    ("the kernel", "the shader"),
    ("launches", "dispatches"),
    ("launch", "dispatch"),
    ("if the global size", "if the number of workgroups"),
    ("pixel", "texel"),
];

/// Leaves alone the names of the source, which stand in backticks.
fn reword(text: &mut String) {
    let parts = text.split('`').enumerate().map(|(index, part)| {
        let terms = TERMS.iter().filter(|_| index % 2 == 0);
        terms.fold(part.to_owned(), |part, (old, new)| part.replace(old, new))
    });
    *text = parts.collect::<Vec<_>>().join("`");
}

impl Describer<'_> {
    pub(super) fn for_shader(&self, finding: &mut Finding) {
        if let Some((message, help)) = self.shader_words(&finding.fault) {
            (finding.message, finding.help) = (message, help);
        } else if let Some(help) = self.shader_help(&finding.fault) {
            finding.help = Some(help);
        }
        let related = finding.related.iter_mut().map(|it| &mut it.message);
        (related
            .chain(&mut finding.help)
            .chain([&mut finding.message]))
        .for_each(reword);
        if finding
            .fault
            .overrun()
            .is_some_and(|it| self.kernel().is_robust(&self.module.types, it))
        {
            let note = "robust access makes this legal: a read gives zero or other bytes of the \
                        resource, and a write is dropped or lands elsewhere in it";
            finding.notes.push(note.into());
        }
    }

    fn shader_words(&self, fault: &Fault) -> Option<Words> {
        let (message, help) = match *fault {
            Fault::OutOfBounds(attempt) if self.image(attempt.allocation).is_some() => {
                let name = self.name(attempt.allocation);
                let size = self.image_size(attempt.allocation);
                let message = format!("an atomic operation lies outside the image: {name}{size}");
                (message, "test the coordinates against `imageSize`")
            }
            Fault::Forbidden(attempt, Reason::Null) if attempt.allocation != Allocation::Null => (
                format!(
                    "{} {}, but nothing is bound to it",
                    verb(attempt.is_write),
                    self.name(attempt.allocation)
                ),
                "write the descriptor before the dispatch",
            ),
            Fault::Forbidden(Attempt { is_write, .. }, Reason::Null) => (
                format!(
                    "{} a null address, or a descriptor that nothing is bound to",
                    verb(is_write)
                ),
                "give it a buffer or an image before the dispatch",
            ),
            Fault::Forbidden(Attempt { size, is_write, .. }, Reason::Wild) => (
                format!(
                    "{} {} through an address that lies in no buffer",
                    verb(is_write),
                    count(size, "byte")
                ),
                "an address must come from vkGetBufferDeviceAddress, and its buffer must still exist",
            ),
            _ => return None,
        };
        Some((message, Some(help.into())))
    }

    fn shader_help(&self, fault: &Fault) -> Option<String> {
        let help = match *fault {
            Fault::Race(ref racing) => return Some(self.race_help(racing)),
            Fault::Image(_, image::Fault::NoSuchLevel { .. }) => {
                "test the level against `textureQueryLevels`"
            }
            Fault::Image(_, fault) if fault.is_out_of_range() => {
                "test the coordinates against `imageSize` or `textureSize`, or use a sampler"
            }
            Fault::Misaligned(..) => {
                "an address must be a multiple of its `buffer_reference_align`, which is 16 by default"
            }
            Fault::Conversion { .. } => "clamp it first: each device gives another result",
            Fault::Collective(CollectiveMisuse::ClusterSize { .. }) => {
                "its size must be a power of two, and at most `gl_SubgroupSize`"
            }
            Fault::Collective(CollectiveMisuse::Differs(_)) => {
                "only the data may differ: not a rotation's delta or an inverse ballot's bits"
            }
            _ => return None,
        };
        Some(help.into())
    }

    fn race_help(&self, racing: &Racing) -> String {
        let [first, second] = &racing.sides;
        let are_atomic = first.is_atomic && second.is_atomic;
        let is_shared = self.space(racing.allocation) == Some(Space::Local);
        let fence = match self.image(racing.allocation) {
            _ if is_shared => "memoryBarrierShared()",
            Some(_) => "memoryBarrierImage()",
            None => "memoryBarrierBuffer()",
        };
        let help = match racing.cure {
            Cure::AcrossGroups if are_atomic => {
                "a barrier cannot cure this: atomics that several workgroups share need `gl_ScopeDevice`"
            }
            _ if are_atomic => "atomics that a whole workgroup shares need `gl_ScopeWorkgroup`",
            Cure::FenceFlag => &format!(
                "the barrier between them does not order this memory: put `{fence}` before it"
            ),
            _ if first.trace == second.trace => {
                "a barrier cannot cure this: use an atomic, \
                 give each invocation its own element, or let only one write"
            }
            Cure::Barrier if is_shared => {
                "put `barrier()` between the two accesses: a memory barrier alone makes nobody wait"
            }
            Cure::Barrier => &format!("put `{fence}` and `barrier()` between the two accesses"),
            Cure::AcrossGroups | Cure::LocalSize => {
                "a barrier cannot cure this, as it holds only one workgroup: \
                 use two dispatches, a separate output buffer, or atomics with memory barriers"
            }
        };
        help.into()
    }

    /// A type as the kernel's own language spells it.
    pub(super) fn type_name(&self, ty: TypeId) -> String {
        let types = &self.module.types;
        let (scalar, lanes) = match types[ty] {
            _ if !self.kernel().is_shader() => return types.name(ty),
            Type::Scalar(scalar) => (scalar, 1),
            Type::Vector(scalar, lanes) => (scalar, lanes),
            _ => return types.name(ty).trim_start_matches("struct ").into(),
        };
        let (name, prefix) = match scalar {
            Scalar::Bool => ("bool", "b"),
            Scalar::Char => ("int8_t", "i8"),
            Scalar::UChar => ("uint8_t", "u8"),
            Scalar::Short => ("int16_t", "i16"),
            Scalar::UShort => ("uint16_t", "u16"),
            Scalar::Int => ("int", "i"),
            Scalar::UInt => ("uint", "u"),
            Scalar::Long => ("int64_t", "i64"),
            Scalar::ULong => ("uint64_t", "u64"),
            Scalar::Half => ("float16_t", "f16"),
            Scalar::Float => ("float", ""),
            Scalar::Double => ("double", "d"),
        };
        match lanes {
            1 => name.into(),
            _ => format!("{prefix}vec{lanes}"),
        }
    }
}
