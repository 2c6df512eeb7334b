//! Images: their formats and layout, and what reading and writing one does.
//!
//! Nothing here owns pixels. The caller moves bytes, one pixel at a time.

mod batch;
mod codec;
mod fault;
mod format;
mod layout;
mod lookup;
mod packing;
mod sampler;
mod swizzle;
mod vulkan_format;
mod vulkan_sampler;

use clstep_ir::Texel;

pub use self::batch::{BATCH, Row};
pub use self::codec::Codec;
pub use self::fault::Fault;
pub use self::format::{ChannelOrder, ChannelType, Format, ParseError};
pub use self::layout::{Image, coordinate_count};
pub use self::lookup::{Lod, Lookup};
pub use self::packing::Color;
pub use self::sampler::{Addressing, Coordinates, Filter, Sampler};
pub use self::swizzle::Swizzle;
pub use self::vulkan_format::VulkanFormat;
pub use self::vulkan_sampler::{AddressMode, Border, CompareOp, Reduction, VulkanSampler};

pub const MAX_PIXEL_SIZE: usize = 16;

impl Image {
    /// `fetch` fills a pixel from a byte offset. A read without a sampler has sampler 0.
    pub fn read(
        &self,
        texel: Texel,
        sampler: u32,
        at: Coordinates,
        mut fetch: impl FnMut(u64, &mut [u8]),
    ) -> Result<Color, Fault> {
        if let (Texel::Byte, Coordinates::Int(at)) = (texel, at) {
            let (mut byte, (offset, _)) = ([0], self.locate_byte(at)?);
            fetch(offset, &mut byte);
            return Ok([byte[0].into(); 4]);
        }
        self.check_type(texel)?;
        Sampler::from_bits(sampler).sample(self, at, |at| match self.locate(at) {
            Some(offset) => {
                let pixel = &mut [0; MAX_PIXEL_SIZE][..self.format.pixel_size()];
                fetch(offset, pixel);
                self.swizzle.apply(self.format.decode(pixel), texel)
            }
            None => self.outside(),
        })
    }

    /// The colour beyond its edges, where a read there is defined.
    pub fn outside(&self) -> Color {
        (self.swizzle).apply(self.format.border(), self.format.texel())
    }

    /// `store` gets a byte offset and the pixel.
    pub fn write(
        &self,
        texel: Texel,
        at: [i32; 3],
        color: Color,
        store: impl FnOnce(u64, &[u8]),
    ) -> Result<(), Fault> {
        if texel == Texel::Byte {
            if let (offset, true) = self.locate_byte(at)? {
                store(offset, &[color[0] as u8]);
            }
            return Ok(());
        }
        self.check_type(texel)?;
        let at = at.map(i64::from);
        let offset = self.locate(at).ok_or(Fault::out_of_range(self, at))?;
        let pixel = &mut [0; MAX_PIXEL_SIZE][..self.format.pixel_size()];
        self.format.encode(color, pixel);
        store(offset, pixel);
        Ok(())
    }

    /// Where a byte of a block lies, and whether that is inside the image. Pixels of four bytes are
    /// clamped to the edge; a device does not check the bounds of smaller ones.
    fn locate_byte(&self, [x, y, _]: [i32; 3]) -> Result<(u64, bool), Fault> {
        let (format, size) = (self.format, self.format.pixel_size() as i32);
        let wanted = [x.div_euclid(size), y, 0].map(i64::from);
        let nearest = [0, 1, 2].map(|axis| wanted[axis].clamp(0, self.size[axis] as i64 - 1));
        match size {
            5.. => Err(Fault::WideForBlock { format }),
            1 | 2 if nearest != wanted => Err(Fault::out_of_range(self, wanted)),
            _ => {
                let pixel = self.offset(nearest.map(i64::cast_unsigned));
                Ok((pixel + x.rem_euclid(size) as u64, nearest == wanted))
            }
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
