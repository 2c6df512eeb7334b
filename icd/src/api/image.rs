//! Making images, and asking about them.

use clstep_builtins::image::{Format, Image};
use clstep_ir::types::ImageShape;

use super::info::{Info, enumerate};
use super::{buffer, memory};
use crate::abi::*;
use crate::core::*;

pub const MAX_2D_SIDE: u64 = 16384;
pub const MAX_3D_SIDE: u64 = 2048;
pub const MAX_LAYERS: u64 = 2048;
pub const MAX_BUFFER_PIXELS: u64 = 1 << 27;

const TYPES: [(cl_mem_object_type, ImageShape); 6] = [
    (CL_MEM_OBJECT_IMAGE1D, ImageShape::D1),
    (CL_MEM_OBJECT_IMAGE1D_ARRAY, ImageShape::D1Array),
    (CL_MEM_OBJECT_IMAGE1D_BUFFER, ImageShape::D1Buffer),
    (CL_MEM_OBJECT_IMAGE2D, ImageShape::D2),
    (CL_MEM_OBJECT_IMAGE2D_ARRAY, ImageShape::D2Array),
    (CL_MEM_OBJECT_IMAGE3D, ImageShape::D3),
];

pub fn type_of(shape: ImageShape) -> cl_mem_object_type {
    TYPES
        .iter()
        .find(|entry| entry.1 == shape)
        .expect("every shape has a type")
        .0
}

pub fn shape_of(image_type: cl_mem_object_type) -> Option<ImageShape> {
    TYPES
        .iter()
        .find(|entry| entry.0 == image_type)
        .map(|entry| entry.1)
}

/// An image's size as a region: the number of layers follows the last dimension.
pub fn size_of(shape: ImageShape, [width, height, depth, layers]: [usize; 4]) -> [u64; 3] {
    let size = match shape {
        ImageShape::D1 | ImageShape::D1Buffer => [width, 1, 1],
        ImageShape::D1Array => [width, layers, 1],
        ImageShape::D2 => [width, height, 1],
        ImageShape::D2Array => [width, height, layers],
        ImageShape::D3 => [width, height, depth],
    };
    size.map(|side| side as u64)
}

/// `clCreateImage2D` and `clCreateImage3D`.
///
/// # Safety
/// As for [`create`].
pub unsafe fn create_plain(
    context: Id<Context>,
    flags: u64,
    format: In<cl_image_format>,
    size: &[usize],
    [image_row_pitch, image_slice_pitch]: [usize; 2],
    host: HostPointer,
) -> Result<Id<Memory>> {
    let description = cl_image_desc {
        image_type: if size.len() == 2 {
            CL_MEM_OBJECT_IMAGE2D
        } else {
            CL_MEM_OBJECT_IMAGE3D
        },
        image_width: size[0],
        image_height: size[1],
        image_depth: size.get(2).copied().unwrap_or(0),
        image_array_size: 0,
        image_row_pitch,
        image_slice_pitch,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: std::ptr::null_mut(),
    };
    // These calls are older than the descriptor and its error code.
    // SAFETY: the caller vouches for `host`.
    unsafe {
        create(
            context,
            Properties::NULL,
            flags,
            format,
            Some(description),
            host,
        )
    }
    .map_err(|error| {
        let is_newer = error.code == CL_INVALID_IMAGE_DESCRIPTOR;
        Error {
            code: if is_newer {
                CL_INVALID_IMAGE_SIZE
            } else {
                error.code
            },
            ..error
        }
    })
}

/// # Safety
/// `host` must be null, or valid as the specification of `clCreateImage` demands.
pub unsafe fn create(
    context: Id<Context>,
    properties: Properties<u64>,
    flags: u64,
    format: In<cl_image_format>,
    description: Option<cl_image_desc>,
    host: HostPointer,
) -> Result<Id<Memory>> {
    const INVALID: i32 = CL_INVALID_IMAGE_DESCRIPTOR;
    let context = context.get()?;
    let properties = memory::check_creation(properties, flags, host)?;
    let format = checked_format(format)?;
    let Some(description) = description else {
        fail!(INVALID, "image_desc is null");
    };
    let packed = checked_size(&description, format)?;
    let pitches = [description.image_row_pitch, description.image_slice_pitch];
    let parent = Id::<Memory>::new(description.buffer as usize);
    require!(
        pitches[0] == 0 && (pitches[1] == 0 || !packed.shape.has_slices())
            || !host.0.is_null()
            || !parent.is_null(),
        INVALID,
        "a pitch is given, but no host_ptr"
    );
    let in_host = with_pitches(packed, pitches).map_err(|error| Error {
        code: INVALID,
        ..error
    })?;
    memory::check_size(in_host.byte_size(), CL_INVALID_IMAGE_SIZE)?;

    if parent.is_null() {
        require!(
            packed.shape != ImageShape::D1Buffer,
            INVALID,
            "a 1D image buffer needs a buffer"
        );
        let image = if flags & CL_MEM_USE_HOST_PTR != 0 {
            in_host
        } else {
            packed
        };
        let initial = (host, Region::of_image(&in_host, [0; 3], image.size));
        // SAFETY: the caller vouches for `host`.
        return unsafe {
            Memory::create(context, flags, properties, Contents::Pixels(image), initial)
        };
    }
    let is_flat = matches!(packed.shape, ImageShape::D1Buffer | ImageShape::D2);
    require!(
        is_flat,
        INVALID,
        "an {} cannot lie in a buffer",
        packed.shape.type_name()
    );
    let parent = parent
        .get()
        .and_then(|it| buffer::check_is_buffer(&it).map(|()| it));
    let parent = parent.map_err(|error| Error {
        code: INVALID,
        ..error
    })?;
    let (needed, size) = (in_host.byte_size(), parent.size);
    require!(
        needed <= size,
        INVALID,
        "the image needs {needed} bytes, but its buffer has {size}"
    );
    let flags = memory::inherit(flags, &parent)?;
    Ok(parent.create_view(flags, 0, Contents::Pixels(in_host)))
}

fn checked_format(format: In<cl_image_format>) -> Result<Format> {
    const INVALID: i32 = CL_INVALID_IMAGE_FORMAT_DESCRIPTOR;
    let Some(format) = format.get() else {
        fail!(INVALID, "image_format is null");
    };
    let (order, ty) = (format.image_channel_order, format.image_channel_data_type);
    require!(
        (CL_R..=CL_ABGR).contains(&order),
        INVALID,
        "{order:#x} is no channel order"
    );
    let types = CL_SNORM_INT8..=CL_UNORM_INT_101010_2;
    require!(
        types.contains(&ty),
        INVALID,
        "{ty:#x} is no channel data type"
    );
    Format::from_codes(order, ty).ok_or(Error::silent(CL_IMAGE_FORMAT_NOT_SUPPORTED))
}

fn checked_size(description: &cl_image_desc, format: Format) -> Result<Image> {
    let &cl_image_desc {
        image_type,
        image_width,
        image_height,
        image_depth,
        ..
    } = description;
    let Some(shape) = shape_of(image_type) else {
        fail!(
            CL_INVALID_IMAGE_DESCRIPTOR,
            "{image_type:#x} is no type of image"
        );
    };
    require!(
        description.num_mip_levels == 0 && description.num_samples == 0,
        CL_INVALID_IMAGE_DESCRIPTOR,
        "num_mip_levels and num_samples must be 0"
    );
    let size = size_of(
        shape,
        [
            image_width,
            image_height,
            image_depth,
            description.image_array_size,
        ],
    );
    let limits = match shape {
        ImageShape::D1Buffer => [MAX_BUFFER_PIXELS, 1, 1],
        ImageShape::D1 => [MAX_2D_SIDE, 1, 1],
        ImageShape::D1Array => [MAX_2D_SIDE, MAX_LAYERS, 1],
        ImageShape::D2 => [MAX_2D_SIDE, MAX_2D_SIDE, 1],
        ImageShape::D2Array => [MAX_2D_SIDE, MAX_2D_SIDE, MAX_LAYERS],
        ImageShape::D3 => [MAX_3D_SIDE; 3],
    };
    require!(
        size.iter()
            .zip(limits)
            .all(|(side, limit)| (1..=limit).contains(side)),
        CL_INVALID_IMAGE_SIZE,
        "the size is {size:?}, but that of an {} must lie between [1, 1, 1] and {limits:?}",
        shape.type_name()
    );
    Ok(Image::packed(shape, format, size))
}

/// A packed image as it lies in the host's memory.
pub fn with_pitches(packed: Image, [row, slice]: [usize; 2]) -> Result<Image> {
    let row_pitch = super::pitch(row, packed.row_pitch, 1, "the row pitch")?;
    let rows = if packed.shape == ImageShape::D1Array {
        1
    } else {
        packed.size[1]
    };
    let slice = if packed.shape.has_slices() { slice } else { 0 };
    let slice_pitch = super::pitch(slice, row_pitch.saturating_mul(rows), 1, "the slice pitch")?;
    require!(
        slice_pitch < 1 << 48,
        CL_INVALID_VALUE,
        "the pitches lead beyond all memory"
    );
    Ok(Image {
        row_pitch,
        slice_pitch,
        ..packed
    })
}

pub fn formats(
    context: Id<Context>,
    flags: u64,
    image_type: cl_mem_object_type,
    list: Room<cl_image_format>,
    count: Out<u32>,
) -> Result<()> {
    context.get()?;
    memory::check_flags(flags & !CL_MEM_KERNEL_READ_AND_WRITE)?;
    require!(
        shape_of(image_type).is_some(),
        CL_INVALID_VALUE,
        "{image_type:#x} is no image type"
    );
    let codes = |format: Format| {
        let (image_channel_order, image_channel_data_type) = codes_of(format).into();
        cl_image_format {
            image_channel_order,
            image_channel_data_type,
        }
    };
    enumerate(&Format::all().map(codes).collect::<Vec<_>>(), list, count)
}

fn codes_of(format: Format) -> [u32; 2] {
    format.opencl_codes().expect("OpenCL made it").into()
}

pub fn layout(memory: &Memory) -> Result<Image> {
    let absent = || {
        Error::new(
            CL_INVALID_MEM_OBJECT,
            "a buffer was given where an image belongs",
        )
    };
    memory.image.ok_or_else(absent)
}

pub fn info(id: Id<Memory>, name: u32) -> Result<Info> {
    let memory = id.get()?;
    let image = layout(&memory)?;
    let [width, height, depth, layers] = image.extents();
    Ok(match name {
        CL_IMAGE_FORMAT => Info::list(&codes_of(image.format)),
        CL_IMAGE_ELEMENT_SIZE => Info::of(image.format.pixel_size()),
        CL_IMAGE_ROW_PITCH => Info::size(image.row_pitch),
        CL_IMAGE_SLICE_PITCH if image.shape.has_slices() => Info::size(image.slice_pitch),
        CL_IMAGE_SLICE_PITCH => Info::size(0),
        CL_IMAGE_WIDTH => Info::size(width),
        CL_IMAGE_HEIGHT => Info::size(height),
        CL_IMAGE_DEPTH => Info::size(depth),
        CL_IMAGE_ARRAY_SIZE => Info::size(layers),
        CL_IMAGE_BUFFER => Info::of(memory.parent_id()),
        CL_IMAGE_NUM_MIP_LEVELS | CL_IMAGE_NUM_SAMPLES => Info::of(0_u32),
        _ => return Err(Error::unknown_query()),
    })
}
