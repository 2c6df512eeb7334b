//! A recorded launch, and what its kernel calls each place in memory.

use std::sync::Arc;

use clstep_builtins::image::{Image, coordinate_count};
use clstep_history::{History, Memory, Moment, RecordedLaunch};
use clstep_ir::address::{self, Allocation, PRIVATE_ITEM_SHIFT};
use clstep_ir::types::ImageShape;
use clstep_ir::{FuncId, Kernel, Module, Scalar, Space, Texel, Ty, Type, TypeId, VarId};
use clstep_runtime::Program;

use crate::trace::Slot;
use crate::{Number, Result, layout};

pub struct PastLaunch {
    pub start: Moment,
    pub recorded: RecordedLaunch,
    /// With a debugger's stop points, if it has any.
    pub program: Arc<Program>,
    /// See [`Module::own_function`].
    pub own_function: FuncId,
}

impl PastLaunch {
    pub fn new(history: &mut History, start: Moment) -> Result<PastLaunch> {
        let (recorded, program) = (history.launch(start).clone(), history.program(start)?.0);
        let module = program.module();
        Ok(PastLaunch {
            start,
            own_function: module.own_function(&module.kernels[recorded.kernel_id().1]),
            recorded,
            program,
        })
    }

    pub fn module(&self) -> &Module {
        self.program.module()
    }

    pub fn kernel(&self) -> &Kernel {
        &self.module().kernels[self.recorded.kernel_id().1]
    }

    /// An argument that is passed by value counts as private.
    pub fn space(&self, allocation: Allocation) -> Option<Space> {
        let module = self.module();
        Some(match allocation {
            Allocation::Null => return None,
            Allocation::Shared(_) => Space::Global,
            Allocation::Variable(id) => module
                .variables
                .get(id)
                .map_or(Space::Private, |it| it.space),
            Allocation::Parameter(index) => match *module
                .types
                .resolve(self.kernel().params.get(index as usize)?.ty)
            {
                Type::Pointer { space, .. } => space,
                Type::Image(..) => Space::Global,
                _ => Space::Private,
            },
        })
    }

    pub fn space_of(&self, slot: Slot) -> Option<Space> {
        self.space(address::split(slot.address).0)
    }

    /// An address's allocation and offset; for a private variable, within the work-item's own copy.
    pub fn split(&self, address: u64) -> (Allocation, i64) {
        let (allocation, offset) = address::split(address);
        let is_private = self.space(allocation) == Some(Space::Private);
        let shift = if is_private {
            64 - PRIVATE_ITEM_SHIFT
        } else {
            0
        };
        (allocation, offset << shift >> shift)
    }

    pub fn image(&self, allocation: Allocation) -> Option<Image> {
        match allocation {
            Allocation::Parameter(index) => self.recorded.image(index as usize),
            _ => None,
        }
    }

    pub fn is_pixel(&self, slot: Slot) -> bool {
        self.image(address::split(slot.address).0).is_some()
    }

    pub fn is_temporary(&self, allocation: Allocation) -> bool {
        let Allocation::Variable(id) = allocation else {
            return false;
        };
        (self.module().variables.get(id)).is_none_or(|it| it.name.is_empty())
    }

    /// The type of a variable or of an argument, or that of a buffer's elements.
    pub fn element_type(&self, allocation: Allocation) -> Option<TypeId> {
        self.declaration(allocation)?.1
    }

    /// The name, the type, and whether the memory is a row of that type.
    fn declaration(&self, allocation: Allocation) -> Option<(&str, Option<TypeId>, bool)> {
        match allocation {
            Allocation::Null => None,
            Allocation::Shared(index) => {
                let shared = self.recorded.shared().get(index as usize)?;
                Some((&shared.name, shared.element(), true))
            }
            Allocation::Variable(id) => {
                (self.module().variables.get(id)).map(|it| (&it.name[..], Some(it.ty), false))
            }
            Allocation::Parameter(index) => {
                let param = self.kernel().params.get(index as usize)?;
                Some(match *self.module().types.resolve(param.ty) {
                    Type::Pointer { pointee, .. } => {
                        let is_block = layout::is_block(&self.module().types, pointee);
                        (&param.name, Some(pointee), !is_block)
                    }
                    _ => (&param.name, Some(param.ty), false),
                })
            }
        }
    }

    /// An expression for a slot that holds a value of type `ty`, and the value's type in the source.
    pub fn name(&self, slot: Slot, ty: Ty) -> (String, Scalar) {
        let (allocation, offset) = self.split(slot.address);
        let (types, untyped) = (&self.module().types, Number::untyped(ty, 0).scalar);
        let Some((name, declared, is_row)) = self.declaration(allocation) else {
            return ("*NULL".into(), untyped);
        };
        let name = if name.is_empty() { "(unnamed)" } else { name };
        if let Some(image) = self.image(allocation) {
            let (subscript, _, scalar) = pixel(image, offset as u64);
            return (format!("{name}{subscript}"), scalar);
        }
        let size = declared.map_or(1, |it| types.size(it)).max(1) as i64;
        let start = match is_row {
            true => (
                format!("{name}[{}]", offset.div_euclid(size)),
                offset.rem_euclid(size),
            ),
            false => (name.into(), offset),
        };
        // Copies and atomics move floats as integers.
        let tests: [&dyn Fn(Scalar) -> bool; 2] = [&|it| it.ty() == ty, &|it| {
            it.ty().as_int() == ty.as_int() && !ty.is_float()
        }];
        for suits in tests {
            let mut path = start.0.clone();
            let scalar = u64::try_from(start.1)
                .ok()
                .and_then(|within| layout::scalar_at(types, declared?, within, suits, &mut path));
            if let Some((scalar, declared)) = scalar.zip(declared) {
                return (types.without_closure(declared, &path).into(), scalar);
            }
        }
        let space = self.space(allocation).unwrap_or(Space::Private).name();
        let (pointer, element) = (if is_row { "" } else { "&" }, untyped.name());
        let name = match (offset / i64::from(slot.size), offset % i64::from(slot.size)) {
            (index, 0) => format!("(({space} {element} *){pointer}{name})[{index}]"),
            _ => format!("*({space} {element} *)(({space} char *){pointer}{name} + {offset})"),
        };
        (name, untyped)
    }

    /// The same slot as the parameter of this name reaches it, if that was given the same buffer.
    pub fn alias(&self, slot: Slot, name: &str) -> Option<Slot> {
        let (allocation, offset) = address::split(slot.address);
        let other = Allocation::Parameter(
            self.kernel().params.iter().position(|it| it.name == name)? as u32,
        );
        let address = other.base().wrapping_add_signed(offset);
        (self.extent(other)? == self.extent(allocation)?).then_some(Slot { address, ..slot })
    }

    /// What a kernel reads from a slot that holds these bytes.
    pub fn decode(&self, slot: Slot, scalar: Scalar, bytes: &[u8]) -> Number {
        let (allocation, offset) = address::split(slot.address);
        let Some(image) = self.image(allocation) else {
            return Number::from_bytes(scalar, bytes);
        };
        let (mut whole, within) = ([0; 24], within_pixel(image, offset as u64));
        whole[within as usize..][..bytes.len()].copy_from_slice(bytes);
        Number {
            scalar,
            bits: image.format.decode(&whole)[pixel(image, offset as u64).1].into(),
        }
    }

    /// All of the buffer or the `global` variable behind an allocation.
    pub fn extent(&self, allocation: Allocation) -> Option<Memory> {
        match allocation {
            Allocation::Null => None,
            Allocation::Parameter(index) => self.recorded.argument(index as usize),
            Allocation::Shared(index) => self.recorded.shared().get(index as usize)?.memory(),
            Allocation::Variable(id) => Some(Memory {
                buffer: self.recorded.variable(id)?,
                bytes: 0..self.module().types.size(self.module().variables[id].ty),
            }),
        }
    }

    /// The part of a buffer that a slot is, if it is within one.
    pub fn memory(&self, slot: Slot) -> Option<Memory> {
        let (allocation, offset) = address::split(slot.address);
        let Memory { buffer, bytes } = self.extent(allocation)?;
        let start = bytes.start + u64::try_from(offset).ok()?;
        let own = start..start + u64::from(slot.size);
        (own.end <= bytes.end).then_some(Memory { buffer, bytes: own })
    }

    /// Each slot through which the kernel can reach some memory.
    pub fn slots(&self, memory: &Memory) -> impl Iterator<Item = Slot> {
        let params = (0..self.kernel().params.len() as u32).map(Allocation::Parameter);
        let variables = (0..self.module().variables.len() as u32).map(VarId::from_u32);
        (0..self.recorded.shared().len() as u32)
            .map(Allocation::Shared)
            .chain(params)
            .chain(variables.map(Allocation::Variable))
            .filter_map(|allocation| {
                let extent = self.extent(allocation)?;
                (extent.buffer == memory.buffer && extent.bytes.contains(&memory.bytes.start)).then(
                    || Slot {
                        address: allocation.base() + memory.bytes.start - extent.bytes.start,
                        size: (memory.bytes.end - memory.bytes.start) as u8,
                    },
                )
            })
    }
}

fn coordinates(image: Image, offset: u64) -> [u64; 3] {
    let slices = offset
        .checked_div(image.slice_pitch)
        .filter(|_| image.shape.has_slices())
        .unwrap_or(0);
    let in_slice = offset - slices * image.slice_pitch;
    let x = in_slice % image.row_pitch / image.format.pixel_size() as u64;
    match image.shape {
        ImageShape::D1Array => [x, slices, 0],
        _ => [x, in_slice / image.row_pitch, slices],
    }
}

fn within_pixel(image: Image, offset: u64) -> u64 {
    offset
        .saturating_sub(image.offset(coordinates(image, offset)))
        .min(15)
}

/// For a byte of an image: a name such as `[3,4].x`, its lane, and the lane's type.
fn pixel(image: Image, offset: u64) -> (String, usize, Scalar) {
    let (format, within) = (image.format, within_pixel(image, offset));
    let holds = |&lane: &usize| {
        layout::channel(format, format.texel(), lane).is_some_and(|it| it.0 == within)
    };
    let lane = (0..4).find(holds).unwrap_or(0);
    let at = coordinates(image, offset).map(|it| it.to_string());
    let scalar = match format.texel() {
        Texel::Float => Scalar::Float,
        Texel::Signed => Scalar::Int,
        Texel::Unsigned | Texel::Byte => Scalar::UInt,
    };
    let at = at[..coordinate_count(image.shape)].join(",");
    (
        format!("[{at}]{}", layout::lane_name(lane, 4)),
        lane,
        scalar,
    )
}
