//! Images: their formats and layout, and what reading and writing one does.
//!
//! Nothing here owns pixels. The caller moves bytes, one pixel at a time.

mod format;
mod sampler;

use clstep_ir::types::ImageShape;
use clstep_ir::{ImageQuery, Texel};

pub use format::{ChannelOrder, ChannelType, Format};
pub use sampler::{Addressing, Filter, Sampler};

/// The bits of red, green, blue and alpha, as floats or integers.
pub type Color = [u32; 4];

const MAX_PIXEL_SIZE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Image {
    pub shape: ImageShape,
    pub format: Format,
    /// As in a region of the API: the number of layers follows the last dimension, and unused
    /// sizes are 1. None is 0.
    pub size: [u64; 3],
    pub row_pitch: u64,
    /// The distance between slices or layers, those of a 1D array too.
    pub slice_pitch: u64,
}

/// The layer of an array follows the last coordinate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Coordinates {
    Int([i32; 3]),
    Float([f32; 3]),
}

/// An access whose result the specification leaves undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("pixel {} is outside the image", point(*at, *dimensions))]
    OutOfRange { at: [i64; 3], dimensions: usize },
    #[error("an image of format {format} needs the function that ends in `{}`", suffix(format.texel()))]
    WrongType { format: Format },
    #[error("{0}")]
    BadSampler(&'static str),
}

impl Fault {
    pub fn is_out_of_range(&self) -> bool {
        matches!(self, Fault::OutOfRange { .. })
    }
}

fn point(at: [i64; 3], dimensions: usize) -> String {
    let parts: Vec<_> = at[..dimensions].iter().map(i64::to_string).collect();
    format!("({})", parts.join(", "))
}

fn suffix(texel: Texel) -> &'static str {
    match texel {
        Texel::Float => "imagef",
        Texel::Signed => "imagei",
        Texel::Unsigned => "imageui",
    }
}

/// A text that names no format or sampler.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(String);

/// The coordinates of a pixel, its layer included.
pub fn coordinate_count(shape: ImageShape) -> usize {
    match shape {
        ImageShape::D1 | ImageShape::D1Buffer => 1,
        ImageShape::D1Array | ImageShape::D2 => 2,
        ImageShape::D2Array | ImageShape::D3 => 3,
    }
}

impl Image {
    /// The width, height, depth and layers as the API gives them: 0 for those that its shape lacks.
    pub fn extents(&self) -> [u64; 4] {
        let [width, second, third] = self.size;
        match self.shape {
            ImageShape::D1 | ImageShape::D1Buffer => [width, 0, 0, 0],
            ImageShape::D1Array => [width, 0, 0, second],
            ImageShape::D2 => [width, second, 0, 0],
            ImageShape::D2Array => [width, second, 0, third],
            ImageShape::D3 => [width, second, third, 0],
        }
    }

    /// An image with no gaps between its rows.
    pub fn packed(shape: ImageShape, format: Format, size: [u64; 3]) -> Image {
        let row_pitch = size[0].saturating_mul(format.pixel_size() as u64);
        let rows = if shape == ImageShape::D1Array {
            1
        } else {
            size[1]
        };
        Image {
            shape,
            format,
            size,
            row_pitch,
            slice_pitch: row_pitch.saturating_mul(rows),
        }
    }

    /// With the gap after the last row or slice. It saturates.
    pub fn byte_size(&self) -> u64 {
        match self.shape {
            ImageShape::D1Array => self.slice_pitch.saturating_mul(self.size[1]),
            ImageShape::D2Array | ImageShape::D3 => self.slice_pitch.saturating_mul(self.size[2]),
            _ => self.row_pitch.saturating_mul(self.size[1]),
        }
    }

    /// The first byte of a pixel.
    pub fn offset(&self, [x, y, z]: [u64; 3]) -> u64 {
        let y_pitch = if self.shape == ImageShape::D1Array {
            self.slice_pitch
        } else {
            self.row_pitch
        };
        x * self.format.pixel_size() as u64 + y * y_pitch + z * self.slice_pitch
    }

    pub fn query(&self, query: ImageQuery) -> u32 {
        let size = |axis| {
            if axis < self.dimensions() {
                self.size[axis] as u32
            } else {
                1
            }
        };
        match query {
            ImageQuery::Width => size(0),
            ImageQuery::Height => size(1),
            ImageQuery::Depth => size(2),
            ImageQuery::ArraySize => self.size.get(self.dimensions()).map_or(1, |&n| n as u32),
            ImageQuery::ChannelOrder => self.format.order.code(),
            ImageQuery::ChannelType => self.format.ty.code(),
            ImageQuery::StoredLanes => self.format.order.lanes().iter().map(|lane| 1 << lane).sum(),
        }
    }

    /// `fetch` fills a pixel from a byte offset. A read without a sampler has sampler 0.
    pub fn read(
        &self,
        texel: Texel,
        sampler: u32,
        at: Coordinates,
        mut fetch: impl FnMut(u64, &mut [u8]),
    ) -> Result<Color, Fault> {
        self.check_type(texel)?;
        Sampler::from_bits(sampler).sample(self, at, |at| match self.locate(at) {
            Some(offset) => {
                let pixel = &mut [0; MAX_PIXEL_SIZE][..self.format.pixel_size()];
                fetch(offset, pixel);
                self.format.decode(pixel)
            }
            None => self.format.border(),
        })
    }

    /// `store` gets a byte offset and the pixel.
    pub fn write(
        &self,
        texel: Texel,
        at: [i32; 3],
        color: Color,
        store: impl FnOnce(u64, &[u8]),
    ) -> Result<(), Fault> {
        self.check_type(texel)?;
        let at = at.map(i64::from);
        let offset = self.locate(at).ok_or(self.out_of_range(at))?;
        let pixel = &mut [0; MAX_PIXEL_SIZE][..self.format.pixel_size()];
        self.format.encode(color, pixel);
        store(offset, pixel);
        Ok(())
    }

    /// The coordinates that are filtered: all but the layer.
    fn dimensions(&self) -> usize {
        let is_array = matches!(self.shape, ImageShape::D1Array | ImageShape::D2Array);
        coordinate_count(self.shape) - usize::from(is_array)
    }

    fn locate(&self, at: [i64; 3]) -> Option<u64> {
        let at = at.map(|coordinate| coordinate as u64);
        (0..3)
            .all(|axis| at[axis] < self.size[axis])
            .then(|| self.offset(at))
    }

    fn out_of_range(&self, at: [i64; 3]) -> Fault {
        Fault::OutOfRange {
            at,
            dimensions: coordinate_count(self.shape),
        }
    }

    /// Integers of the other signedness pass, as they do on devices.
    fn check_type(&self, texel: Texel) -> Result<(), Fault> {
        match (texel == Texel::Float) == (self.format.texel() == Texel::Float) {
            true => Ok(()),
            false => Err(Fault::WrongType {
                format: self.format,
            }),
        }
    }
}
