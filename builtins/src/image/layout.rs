//! An image's size, and where each of its pixels lies.

use clstep_ir::ImageQuery;
use clstep_ir::types::ImageShape;

use super::fault::Fault;
use super::format::Format;
use super::swizzle::Swizzle;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Image {
    pub shape: ImageShape,
    pub format: Format,
    /// As in a region of the API: the number of layers follows the last dimension, and unused
    /// sizes are 1. None is 0.
    pub size: [u64; 3],
    pub row_pitch: u64,
    /// The distance between slices or layers, those of a 1D array too.
    pub slice_pitch: u64,
    /// Mip levels, at least 1. Each further level is packed, and follows the one before.
    pub levels: u32,
    pub swizzle: Swizzle,
}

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
            levels: 1,
            swizzle: Swizzle::IDENTITY,
        }
    }

    /// Where a mip level starts, and that level as an image of its own.
    pub fn level(&self, level: u32) -> Option<(u64, Image)> {
        let (mut start, mut image) = (0, Image { levels: 1, ..*self });
        for _ in 0..level.min(self.levels) {
            start = image.level_size().saturating_add(start);
            let size = std::array::from_fn(|axis| match axis < self.dimensions() {
                true => (image.size[axis] / 2).max(1),
                false => image.size[axis],
            });
            image = Image {
                swizzle: self.swizzle,
                ..Image::packed(self.shape, self.format, size)
            };
        }
        (level < self.levels).then_some((start, image))
    }

    /// Likewise, for a level that a shader names.
    pub fn checked_level(&self, level: i64) -> Result<(u64, Image), Fault> {
        let found = u32::try_from(level).ok().and_then(|it| self.level(it));
        found.ok_or(Fault::NoSuchLevel {
            level,
            levels: self.levels,
        })
    }

    /// The count of levels is that of the whole image. A level that it lacks has the size 0.
    pub fn query_level(&self, level: i64, query: ImageQuery) -> u32 {
        match level {
            0 => self.query(query),
            _ => self
                .checked_level(level)
                .map_or(0, |(_, it)| it.query(query)),
        }
    }

    /// The levels of a whole chain, which ends in one pixel.
    pub fn max_levels(&self) -> u32 {
        let longest = self.size[..self.dimensions()].iter().max();
        longest.map_or(1, |length| length.ilog2() + 1)
    }

    /// Of all its levels, with the gap after the last row or slice. It saturates.
    pub fn byte_size(&self) -> u64 {
        let (start, last) = self.level(self.levels - 1).expect("it has that level");
        start.saturating_add(last.level_size())
    }

    fn level_size(&self) -> u64 {
        match self.shape {
            ImageShape::D1Array => self.slice_pitch.saturating_mul(self.size[1]),
            ImageShape::D2Array | ImageShape::D3 => self.slice_pitch.saturating_mul(self.size[2]),
            _ => self.row_pitch.saturating_mul(self.size[1]),
        }
    }

    /// The first byte of a pixel.
    #[inline]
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
            ImageQuery::Levels => self.levels,
            ImageQuery::YPitch => self.offset([0, 1, 0]) as u32,
            ImageQuery::ZPitch => self.offset([0, 0, 1]) as u32,
            ImageQuery::ChannelOrder => self.format.opencl_codes().unwrap_or_default().0,
            ImageQuery::ChannelType => self.format.opencl_codes().unwrap_or_default().1,
            ImageQuery::StoredLanes => self.format.lanes().map(|lane| 1 << lane).sum(),
        }
    }

    /// The coordinates that are filtered: all but the layer.
    pub fn dimensions(&self) -> usize {
        let is_array = matches!(self.shape, ImageShape::D1Array | ImageShape::D2Array);
        coordinate_count(self.shape) - usize::from(is_array)
    }

    /// The first byte of a pixel, unless it is outside the image.
    #[inline]
    pub fn locate(&self, at: [i64; 3]) -> Option<u64> {
        let at = at.map(|coordinate| coordinate as u64);
        (0..3)
            .all(|axis| at[axis] < self.size[axis])
            .then(|| self.offset(at))
    }
}
