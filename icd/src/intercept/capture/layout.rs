//! Works out a launch's arguments, and which storage lies behind them.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use clstep_builtins::image::{Format, Image};
use clstep_ir::types::Permission;
use clstep_ir::{Module, Space, Type};
use clstep_launch::{Addressed, Arg, Snapshot};

use super::kernels::{KernelState, RawArgument};
use super::memories::{self, MEMORIES, SAMPLERS};
use super::programs::DeviceBuild;
use super::shared::{Allocation, Reached};
use crate::abi::*;
use crate::api::{image, sampler};
use crate::core::{Memory, permission};
use crate::intercept::query;

/// What is read from the device for one of a snapshot's memories.
pub enum Storage {
    /// The part of a root buffer that the arguments cover.
    Buffer(Id<Memory>, Range<u64>),
    Image(Id<Memory>, Image),
    Shared(Arc<Allocation>),
}

impl Storage {
    /// The memory object that owns it, and the bytes of that.
    fn extent(&self) -> Option<(Id<Memory>, Range<u64>)> {
        match self {
            Storage::Buffer(root, range) => Some((*root, range.clone())),
            Storage::Image(id, _) => Some(memories::locate(*id)),
            Storage::Shared(_) => None,
        }
    }

    /// Its address, if it has one. `memory` is its index.
    pub fn addressed(&self, memory: usize) -> Option<Addressed> {
        let Storage::Shared(it) = self else {
            return None;
        };
        Some(Addressed {
            name: it.name(),
            address: it.address as u64,
            memory,
            range: 0..it.size as u64,
        })
    }

    pub fn unwritten(&self) -> Vec<Range<u64>> {
        match self {
            Storage::Buffer(root, range) => memories::unwritten(*root, range),
            Storage::Shared(_) => Vec::new(),
            Storage::Image(id, image) => {
                // The device's layout of pixels is unknown, so an image counts as written unless
                // none of it is.
                let (root, range) = memories::locate(*id);
                let is_blank = memories::unwritten(root, &range).first()
                    == Some(&(0..range.end - range.start));
                is_blank
                    .then_some(0..image.byte_size())
                    .into_iter()
                    .collect()
            }
        }
    }
}

/// Each argument with the type of its parameter, where the source tells it.
fn typed<'a>(
    state: &'a KernelState,
    kernel: &str,
    module: Option<&'a Module>,
) -> impl Iterator<Item = (u32, &'a RawArgument, Option<&'a Type>)> {
    let signature = module.and_then(|module| module.kernel(kernel));
    state.arguments.iter().map(move |(&index, given)| {
        let parameter = signature.and_then(|kernel| kernel.params.get(index as usize));
        (
            index,
            given,
            module
                .zip(parameter)
                .map(|(module, it)| module.types.resolve(it.ty)),
        )
    })
}

/// Marks every memory object that the launch may write as written.
pub fn mark_outputs(state: &KernelState, kernel: &str, program: Option<&DeviceBuild>) {
    for (index, given, ty) in typed(state, kernel, program.and_then(DeviceBuild::module)) {
        if let Some(memory) = given.handle().filter(|&it| MEMORIES.has(it))
            && access(memory) != Permission::ReadOnly
            && memories::has_unwritten(memory)
            && (ty.is_none_or(Type::is_output)
                || program.is_some_and(|it| it.may_write(kernel, index)))
        {
            memories::mark_all(memory);
        }
    }
}

/// The memories that the kernel only reads, though it writes the same bytes through another: an
/// image and the buffer that it lies in are saved apart. Their outputs are taken to be their inputs.
pub fn mirrors(
    snapshot: &Snapshot,
    storages: &[Storage],
    program: Option<&DeviceBuild>,
) -> Result<Vec<usize>> {
    let is_written = |memory: usize| {
        let mut args = (0..).zip(&snapshot.args);
        args.any(|(index, arg)| {
            arg.window().is_some_and(|(used, _)| used == memory)
                && program.is_some_and(|it| it.may_write(&snapshot.kernel, index))
        })
    };
    let extents = storages.iter().enumerate();
    let extents: Vec<_> = extents
        .filter_map(|(at, it)| Some((at, it.extent()?)))
        .collect();
    let mut mirrors = Vec::new();
    for &(memory, (root, ref bytes)) in &extents {
        let shares_bytes = |(other, (other_root, others)): &&(usize, (Id<Memory>, Range<u64>))| {
            *other != memory
                && other_root.0 == root.0
                && others.start < bytes.end
                && bytes.start < others.end
        };
        if extents
            .iter()
            .filter(shares_bytes)
            .any(|it| is_written(it.0))
        {
            ensure!(
                !is_written(memory),
                "it writes both to an image and to the buffer that the image lies in"
            );
            mirrors.push(memory);
        }
    }
    Ok(mirrors)
}

fn access(memory: Id<Memory>) -> Permission {
    permission(query::value(memory, CL_MEM_FLAGS).unwrap_or(0))
}

/// The storages include the shared allocations that the kernel is given or told of.
pub fn arguments(
    state: &KernelState,
    kernel: &str,
    module: Option<&Module>,
    reached: &mut Reached,
) -> Result<(Vec<Arg>, Vec<Storage>)> {
    let (mut args, mut storages) = (Vec::new(), Vec::new());
    for (index, given, ty) in typed(state, kernel, module) {
        let arg = argument(given, ty, &mut storages, reached)
            .with_context(|| format!("argument {index}"))?;
        args.push(arg);
    }
    for pointers in state.declared.values() {
        reached.follow(pointers, &mut storages);
    }
    // Only now is it known where each storage starts.
    for arg in &mut args {
        if let Arg::Buffer { memory, range, .. } = arg
            && let Storage::Buffer(_, covered) = &storages[*memory]
        {
            *range = range.start - covered.start..range.end - covered.start;
        }
    }
    Ok((args, storages))
}

/// Without a type, a value that equals a live handle is taken to be that handle.
fn argument(
    given: &RawArgument,
    ty: Option<&Type>,
    storages: &mut Vec<Storage>,
    reached: &mut Reached,
) -> Result<Arg> {
    let memory = given.handle().filter(|&it| MEMORIES.has(it));
    let sampler = given.handle().filter(|&it| SAMPLERS.has(it));
    if let (Some(memory), None | Some(Type::Pointer { .. } | Type::Image(..))) = (memory, ty) {
        return match query::value(memory, CL_MEM_TYPE).and_then(image::shape_of) {
            Some(shape) => Ok(image_argument(
                memory,
                describe_image(memory, shape)?,
                storages,
            )),
            None => Ok(buffer_argument(memory, storages, reached)),
        };
    }
    if let (Some(id), None | Some(Type::Sampler)) = (sampler, ty) {
        let names = [
            CL_SAMPLER_NORMALIZED_COORDS,
            CL_SAMPLER_ADDRESSING_MODE,
            CL_SAMPLER_FILTER_MODE,
        ];
        let modes = names.map(|name| query::value(id, name).unwrap_or(0));
        return sampler::bits(modes)
            .ok()
            .map(Arg::Sampler)
            .context("its sampler has unknown modes");
    }
    Ok(match (given, ty) {
        (RawArgument::SharedPointer(0), _) => Arg::Null,
        (&RawArgument::SharedPointer(address), _) => {
            let found = reached.add(address, storages);
            let (memory, offset) =
                found.context("it points into no allocation of shared memory")?;
            let range = offset..super::readback::byte_size(&storages[memory]);
            Arg::Buffer {
                memory,
                range,
                access: Permission::ReadWrite,
            }
        }
        (
            RawArgument::Size(size),
            None
            | Some(Type::Pointer {
                space: Space::Local,
                ..
            }),
        ) => Arg::Local(*size as u64),
        (RawArgument::Size(_), _) => Arg::Null,
        (RawArgument::Bytes(bytes), Some(Type::Pointer { .. }))
            if bytes.iter().all(|&byte| byte == 0) =>
        {
            Arg::Null
        }
        (RawArgument::Bytes(_), Some(Type::Pointer { .. } | Type::Image(..) | Type::Sampler)) => {
            bail!("its object has been released, or was made by an extension")
        }
        (RawArgument::Bytes(bytes), _) => {
            reached.follow(bytes, storages);
            Arg::Value(bytes.clone())
        }
    })
}

fn buffer_argument(buffer: Id<Memory>, storages: &mut Vec<Storage>, reached: &mut Reached) -> Arg {
    let (root, range) = memories::locate(buffer);
    if query::value(buffer, CL_MEM_USES_SVM_POINTER) == Some(CL_TRUE)
        && let Some(address) = query::value(buffer, CL_MEM_HOST_PTR)
        && let Some((memory, offset)) = reached.add(address, storages)
    {
        return Arg::Buffer {
            memory,
            range: offset..offset + range.end - range.start,
            access: access(buffer),
        };
    }
    let shared = storages
        .iter_mut()
        .enumerate()
        .find_map(|(index, storage)| match storage {
            Storage::Buffer(known, covered) if known.0 == root.0 => {
                *covered = covered.start.min(range.start)..covered.end.max(range.end);
                Some(index)
            }
            _ => None,
        });
    let memory = shared.unwrap_or_else(|| {
        storages.push(Storage::Buffer(root, range.clone()));
        storages.len() - 1
    });
    Arg::Buffer {
        memory,
        range,
        access: access(buffer),
    }
}

fn image_argument(id: Id<Memory>, image: Image, storages: &mut Vec<Storage>) -> Arg {
    let shared = storages
        .iter()
        .position(|it| matches!(it, Storage::Image(known, _) if known.0 == id.0));
    let memory = shared.unwrap_or_else(|| {
        storages.push(Storage::Image(id, image));
        storages.len() - 1
    });
    Arg::Image {
        memory,
        offset: 0,
        image,
    }
}

fn describe_image(id: Id<Memory>, shape: clstep_ir::types::ImageShape) -> Result<Image> {
    let format = match query::list(query::Image(id), CL_IMAGE_FORMAT)[..] {
        [order, ty] => Format::from_codes(order, ty),
        _ => None,
    };
    let sides = [
        CL_IMAGE_WIDTH,
        CL_IMAGE_HEIGHT,
        CL_IMAGE_DEPTH,
        CL_IMAGE_ARRAY_SIZE,
    ];
    let size = image::size_of(
        shape,
        sides.map(|name| query::value(query::Image(id), name).unwrap_or(0)),
    );
    Ok(Image::packed(
        shape,
        format.context("the emulator lacks its image's format")?,
        size,
    ))
}
