//! One launch of a kernel: its arguments and its range of work-items.

use std::sync::Arc;

use clstep_builtins::image::{Image, VulkanSampler};
use clstep_ir::address::Allocation;
use clstep_ir::{Kernel, Module, Query, Space, Type};

use crate::{OutOfMemory, Program, View};

/// The most work-items in a group.
pub const MAX_GROUP_SIZE: u64 = 8192;
/// The most work-items in a launch.
pub const MAX_LAUNCH_SIZE: u64 = 1 << 40;
/// The most bytes in a buffer.
const MAX_BUFFER_SIZE: u64 = 1 << 40;
/// The most bytes of local memory for a group.
pub(crate) const MAX_LOCAL_MEMORY: u64 = 64 << 20;
/// The most bytes of private memory that a group holds at once.
pub(crate) const MAX_PRIVATE_MEMORY: u64 = 1 << 30;

#[derive(Clone, Debug)]
pub enum Argument {
    /// A scalar, a vector or a struct, in the size of its type.
    Value(Vec<u8>),
    Buffer(View),
    Null,
    /// This many bytes of local memory.
    Local(u64),
    Image(View, Image),
    /// Its `CLK_` bits.
    Sampler(u32),
    /// The kernel holds it as the index of its parameter.
    VulkanSampler(VulkanSampler),
}

impl Argument {
    pub fn view(&self) -> Option<&View> {
        match self {
            Argument::Buffer(view) | Argument::Image(view, _) => Some(view),
            _ => None,
        }
    }
}

/// Unused dimensions have a size of 1 and an offset of 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct NdRange {
    pub dimensions: u32,
    pub global: [u64; 3],
    pub local: [u64; 3],
    pub offset: [u64; 3],
    /// The host named no local size, so a driver could choose another.
    pub is_local_open: bool,
}

impl NdRange {
    /// A local size that divides `global`, for a launch that names none.
    pub fn choose_local(kernel: &Kernel, global: [u64; 3], max_group_size: u64) -> [u64; 3] {
        let mut room = max_group_size.clamp(1, 256);
        kernel.required_group_size.unwrap_or_else(|| {
            global.map(|size| {
                let divisors = (1..=room).filter(|&divisor| size.is_multiple_of(divisor));
                // Multiples of eight fill the vector lanes.
                let best = divisors.max_by_key(|&divisor| (divisor.is_multiple_of(8), divisor));
                let best = best.unwrap_or(1);
                room /= best;
                best
            })
        })
    }

    /// The number of groups in each dimension.
    pub fn groups(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.global[axis].div_ceil(self.local[axis]))
    }

    pub fn group_count(&self) -> u64 {
        self.groups().iter().product()
    }

    /// Groups are numbered with x running fastest.
    pub fn group_id(&self, group: u64) -> [u64; 3] {
        unflatten(group, self.groups())
    }

    /// Less than `local` at the far edges of a non-uniform launch.
    pub fn group_size(&self, group_id: [u64; 3]) -> [u64; 3] {
        let left = |axis: usize| self.global[axis] - group_id[axis] * self.local[axis];
        [0, 1, 2].map(|axis| self.local[axis].min(left(axis)))
    }

    /// The local id of a group's work-item, which is numbered by its linear local id.
    pub fn local_id(&self, group: u64, item: u32) -> [u64; 3] {
        unflatten(item.into(), self.group_size(self.group_id(group)))
    }

    pub fn global_id(&self, group: u64, item: u32) -> [u64; 3] {
        let (group_id, local_id) = (self.group_id(group), self.local_id(group, item));
        [0, 1, 2].map(|axis| self.offset[axis] + group_id[axis] * self.local[axis] + local_id[axis])
    }

    /// The group and the linear local id of a global id, if the launch has it.
    pub fn locate(&self, global_id: [u64; 3]) -> Option<(u64, u32)> {
        let mut id = [0; 3];
        for axis in 0..3 {
            let from_start = global_id[axis].checked_sub(self.offset[axis]);
            id[axis] = from_start.filter(|&id| id < self.global[axis])?;
        }
        let group_id = [0, 1, 2].map(|axis| id[axis] / self.local[axis]);
        let local_id = [0, 1, 2].map(|axis| id[axis] % self.local[axis]);
        let item = flatten(local_id, self.group_size(group_id));
        Some((flatten(group_id, self.groups()), item as u32))
    }

    pub(crate) fn is_uniform(&self) -> bool {
        (0..3).all(|axis| self.global[axis].is_multiple_of(self.local[axis]))
    }
}

/// The coordinates of an index in a box in which x runs fastest.
#[inline]
pub fn unflatten(index: u64, [width, height, _]: [u64; 3]) -> [u64; 3] {
    // Most launches have one dimension, and a small group is over in the time of a division.
    if index < width {
        return [index, 0, 0];
    }
    [
        index % width,
        index / width % height,
        index / width / height,
    ]
}

fn flatten([x, y, z]: [u64; 3], [width, height, _]: [u64; 3]) -> u64 {
    (z * height + y) * width + x
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub program: Arc<Program>,
    /// An index into the module's kernels.
    pub kernel: usize,
    pub args: Vec<Argument>,
    pub range: NdRange,
    /// See [`Launch::with_allocations`].
    pub shared: crate::Shared,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum LaunchError {
    /// The arguments or the range do not suit the kernel.
    #[error("{0}")]
    Invalid(String),
    /// The launch is past one of the emulator's limits.
    #[error("{0}")]
    TooLarge(String),
    #[error(transparent)]
    OutOfMemory(#[from] OutOfMemory),
    /// The launch reached something that the emulator cannot run.
    #[error("{0}")]
    Unsupported(String),
    #[error("internal error: {0}")]
    Internal(String),
}

impl Launch {
    /// The bytes of local memory that a work-group takes.
    pub fn local_memory(&self) -> u64 {
        let declared = self.program.memory_used(self.kernel, Space::Local);
        self.args.iter().fold(declared, |used, arg| match arg {
            Argument::Local(size) => used.saturating_add(*size),
            _ => used,
        })
    }

    pub fn module(&self) -> &Module {
        self.program.module()
    }

    pub fn kernel(&self) -> &Kernel {
        &self.module().kernels[self.kernel]
    }

    /// The state behind a shader's sampler. `None` for a null descriptor.
    pub fn sampler(&self, value: u32) -> Option<VulkanSampler> {
        match self.args.get(value as usize)? {
            Argument::VulkanSampler(sampler) => Some(*sampler),
            _ => None,
        }
    }

    /// What the kernel holds for a parameter, if that is a sampler.
    pub fn sampler_value(&self, index: usize) -> Option<u32> {
        let ty = self.module().types.resolve(self.kernel().params[index].ty);
        match self.args[index] {
            Argument::Sampler(bits) => Some(bits),
            _ => (*ty == Type::Sampler).then_some(index as u32),
        }
    }

    pub fn warp_width(&self, settings: &crate::Settings) -> u32 {
        let required = self.kernel().required_sub_group_size;
        required.unwrap_or(settings.warp_width).max(1)
    }

    /// What the kernel's load from an argument or from shared memory would give, unless it might be a fault.
    pub(crate) fn peek(&self, allocation: Allocation, offset: u64, size: u32) -> Option<Vec<u8>> {
        match allocation {
            Allocation::Parameter(index) => match &self.args[index as usize] {
                Argument::Value(bytes) => {
                    Some(bytes.get(offset as usize..)?.get(..size as usize)?.into())
                }
                Argument::Buffer(view) => view.peek(offset, size),
                _ => None,
            },
            Allocation::Shared(index) => {
                (self.shared.get(index).filter(|it| !it.is_freed)?.view).peek(offset, size)
            }
            Allocation::Null | Allocation::Variable(_) => None,
        }
    }

    /// Whether a driver would be free to choose the groups' size.
    pub(crate) fn is_local_open(&self) -> bool {
        self.range.is_local_open && self.kernel().required_group_size.is_none()
    }

    /// What `get_max_sub_group_size` gives, on a device whose sub-groups have `width` work-items.
    /// Unless the kernel is a shader or requires a size, a sub-group is no wider than its group.
    pub fn max_sub_group_size(&self, width: u32) -> u64 {
        match self.kernel().required_sub_group_size {
            Some(required) => required.into(),
            None if self.kernel().is_shader() => width.into(),
            None => u64::from(width).min(self.range.local.iter().product()),
        }
    }

    /// What a work-item function gives to one work-item of a group.
    pub fn query(&self, query: Query, dimension: u64, group: u64, item: u32, width: u32) -> u64 {
        let range = &self.range;
        let (values, beyond) = match query {
            Query::WorkDim => return range.dimensions.into(),
            Query::LocalLinearId => return item.into(),
            Query::MaxSubGroupSize => return self.max_sub_group_size(width),
            Query::GlobalId => (range.global_id(group, item), 0),
            Query::LocalId => (range.local_id(group, item), 0),
            Query::GroupId => (range.group_id(group), 0),
            Query::GlobalOffset => (range.offset, 0),
            Query::GlobalSize => (range.global, 1),
            Query::LocalSize => (range.group_size(range.group_id(group)), 1),
            Query::EnqueuedLocalSize => (range.local, 1),
            Query::NumGroups => (range.groups(), 1),
        };
        values.get(dimension as usize).copied().unwrap_or(beyond)
    }

    /// Running a launch checks it too.
    pub fn validate(&self) -> Result<(), LaunchError> {
        self.validate_range()?;
        let kernel = self.kernel();
        if self.args.len() != kernel.params.len() {
            let (name, wanted, given) = (&kernel.name, kernel.params.len(), self.args.len());
            return invalid(format!("`{name}` takes {wanted} arguments, not {given}"));
        }
        let types = &self.module().types;
        for (param, arg) in kernel.params.iter().zip(&self.args) {
            let suits = match (types.resolve(param.ty), arg) {
                (
                    Type::Pointer {
                        space: Space::Local,
                        ..
                    },
                    arg,
                ) => matches!(arg, Argument::Local(_)),
                (Type::Pointer { .. }, arg) => matches!(arg, Argument::Buffer(_) | Argument::Null),
                (Type::Image(shape, _), Argument::Image(_, image)) => *shape == image.shape,
                (Type::Image(..) | Type::Sampler, Argument::Null)
                | (Type::Sampler, Argument::VulkanSampler(_)) => kernel.is_shader(),
                (Type::Sampler, arg) => matches!(arg, Argument::Sampler(_)),
                (Type::Image(..), _) => false,
                (_, Argument::Value(bytes)) => bytes.len() as u64 == types.size(param.ty),
                _ => false,
            };
            let fits = |view: &View| {
                let end = view.offset.checked_add(view.size);
                view.size <= MAX_BUFFER_SIZE && end.is_some_and(|end| end <= view.buffer.size())
            };
            if !suits || !arg.view().is_none_or(fits) {
                let (name, ty) = (&param.name, types.name(param.ty));
                return invalid(format!("the argument for `{name}` is no valid `{ty}`"));
            }
        }
        Ok(())
    }

    fn validate_range(&self) -> Result<(), LaunchError> {
        let NdRange {
            dimensions,
            global,
            local,
            offset,
            ..
        } = self.range;
        let show = |sizes: [u64; 3]| {
            let shown = sizes.iter().take(dimensions as usize).map(u64::to_string);
            shown.collect::<Vec<_>>().join(",")
        };
        let count = |sizes: [u64; 3]| sizes.into_iter().fold(1, u64::saturating_mul);
        let (kernel, shown) = (self.kernel(), show(local));
        if !(1..=3).contains(&dimensions) {
            return invalid(format!("a launch has 1 to 3 dimensions, not {dimensions}"));
        }
        if local.contains(&0) {
            return invalid(format!("the local size {shown} holds a zero"));
        }
        if count(local) > MAX_GROUP_SIZE {
            let limit = format!("a group has at most {MAX_GROUP_SIZE} work-items");
            return Err(LaunchError::TooLarge(format!(
                "the local size is {shown}, but {limit}"
            )));
        }
        if count(global) > MAX_LAUNCH_SIZE {
            let limit = "a launch has at most 2^40 work-items";
            let global = show(global);
            return Err(LaunchError::TooLarge(format!(
                "the global size is {global}, but {limit}"
            )));
        }
        if (0..3).any(|axis| offset[axis].checked_add(global[axis]).is_none()) {
            return invalid(format!(
                "the offset {} takes global ids past 64 bits",
                show(offset)
            ));
        }
        if let Some([x, y, z]) = kernel
            .required_group_size
            .filter(|&required| required != local)
        {
            let name = &kernel.name;
            return invalid(format!(
                "`{name}` requires a local size of {x},{y},{z}, not {shown}"
            ));
        }
        if !self.range.is_uniform() && !kernel.allows_non_uniform_groups {
            let global = show(global);
            return invalid(format!(
                "the local size {shown} does not divide the global size {global}, \
                 which only OpenCL C 2.0 and later allow"
            ));
        }
        Ok(())
    }
}

fn invalid(message: String) -> Result<(), LaunchError> {
    Err(LaunchError::Invalid(message))
}
