//! Converts many pixels of one image, with the choices made once and the usual formats done directly.

use clstep_ir::Texel;

use super::layout::Image;
use super::packing::{Color, Encoding, one};
use super::sampler::{Coordinates, Sampler};
use super::swizzle::Swizzle;
use super::{ChannelOrder, Format, MAX_PIXEL_SIZE};

#[derive(Clone, Copy)]
pub(super) enum Channels {
    /// With the lane of each.
    UnormBytes([u8; 4]),
    UnsignedBytes([u8; 4]),
    /// In the order of the lanes, and stored as they are.
    Words,
    Other,
}

#[derive(Clone, Copy)]
pub struct Codec<'a> {
    pub(super) image: &'a Image,
    pub(super) channels: Channels,
    pub(super) size: usize,
    pub(super) texel: Texel,
}

impl<'a> Codec<'a> {
    /// `None` unless the image has pixels of this type.
    pub fn new(image: &'a Image, texel: Texel) -> Option<Codec<'a>> {
        let packing = image.format.packing();
        let mut lanes = [0; 4];
        (lanes.iter_mut().zip(packing.channels())).for_each(|(lane, it)| *lane = it.lane);
        let have = |bits: u8| {
            let mut all = (0..).zip(packing.channels());
            all.all(|(at, it)| it.bits == bits && it.shift == at * bits)
                && packing.size() * 8 == packing.channels().len() * usize::from(bits)
        };
        let is_in_order = (0..).zip(packing.channels()).all(|(at, it)| it.lane == at);
        let is_spread = matches!(
            image.format,
            Format::OpenCl {
                order: ChannelOrder::Intensity | ChannelOrder::Luminance,
                ..
            }
        );
        let channels = match packing.encoding() {
            _ if is_spread || image.swizzle != Swizzle::IDENTITY => Channels::Other,
            Encoding::Unorm if have(8) => Channels::UnormBytes(lanes),
            Encoding::Unsigned if have(8) => Channels::UnsignedBytes(lanes),
            Encoding::Float | Encoding::Signed | Encoding::Unsigned if have(32) && is_in_order => {
                Channels::Words
            }
            _ => Channels::Other,
        };
        (packing.texel() == texel).then_some(Codec {
            image,
            channels,
            size: packing.size(),
            texel,
        })
    }

    pub fn pixel_size(&self) -> usize {
        self.size
    }

    /// As [`Image::read`], but `None` for a fault.
    #[inline]
    pub fn read(
        &self,
        sampler: Sampler,
        at: Coordinates,
        mut fetch: impl FnMut(u64, &mut [u8]),
    ) -> Option<Color> {
        let image = self.image;
        let mut color = |at| {
            let Some(offset) = image.locate(at) else {
                return image.outside();
            };
            let pixel = &mut [0; MAX_PIXEL_SIZE][..self.size];
            fetch(offset, pixel);
            self.decode(pixel)
        };
        match sampler.inner_pixel(image, at) {
            Some(at) => Some(color(at)),
            None => sampler.sample(image, at, color).ok(),
        }
    }

    #[inline]
    pub fn decode(&self, pixel: &[u8]) -> Color {
        let mut color = [0, 0, 0, one(self.texel)];
        match self.channels {
            Channels::UnormBytes(lanes) => (lanes.iter().zip(pixel)).for_each(|(&lane, &byte)| {
                color[usize::from(lane & 3)] = (f32::from(byte) / 255.0).to_bits();
            }),
            Channels::UnsignedBytes(lanes) => (lanes.iter().zip(pixel))
                .for_each(|(&lane, &byte)| color[usize::from(lane & 3)] = byte.into()),
            Channels::Words => (color.iter_mut().zip(pixel.as_chunks().0))
                .for_each(|(lane, &bytes)| *lane = u32::from_le_bytes(bytes)),
            Channels::Other => {
                color = (self.image.swizzle).apply(self.image.format.decode(pixel), self.texel);
            }
        }
        color
    }

    #[inline]
    pub fn encode(&self, color: Color, pixel: &mut [u8]) {
        // Floats of this size are one apart, so an addition rounds to the nearest.
        const SHIFTER: f32 = (1 << 23) as f32;
        match self.channels {
            Channels::UnormBytes(lanes) => (lanes.iter().zip(pixel)).for_each(|(&lane, byte)| {
                let scaled = f32::from_bits(color[usize::from(lane & 3)]) * 255.0;
                *byte = (scaled.clamp(0.0, 255.0) + SHIFTER - SHIFTER) as u8;
            }),
            Channels::UnsignedBytes(lanes) => (lanes.iter().zip(pixel))
                .for_each(|(&lane, byte)| *byte = color[usize::from(lane & 3)].min(255) as u8),
            Channels::Words => (color.iter().zip(pixel.as_chunks_mut().0))
                .for_each(|(lane, bytes)| *bytes = lane.to_le_bytes()),
            Channels::Other => self.image.format.encode(color, pixel),
        }
    }
}

#[cfg(test)]
mod tests {
    use clstep_ir::types::ImageShape;

    use super::*;

    #[test]
    fn it_gives_what_the_format_gives() {
        let floats = [
            0.5 / 255.0,
            1.5 / 255.0,
            0.3,
            1.0,
            -0.2,
            7.0,
            f32::NAN,
            f32::INFINITY,
        ];
        let words = floats
            .map(f32::to_bits)
            .into_iter()
            .chain([0, 9, 255, 256, u32::MAX]);
        let words: Vec<u32> = words.collect();
        for format in Format::all().chain((0..200).filter_map(Format::from_vulkan)) {
            let image = Image::packed(ImageShape::D2, format, [1; 3]);
            let codec = Codec::new(&image, format.texel()).unwrap();
            for color in words.windows(4).map(|it| it.try_into().unwrap()) {
                let [mut found, mut wanted] = [(); 2].map(|()| vec![0; format.pixel_size()]);
                codec.encode(color, &mut found);
                format.encode(color, &mut wanted);
                assert_eq!(found, wanted, "{format}");
                assert_eq!(codec.decode(&found), format.decode(&found), "{format}");
            }
        }
    }
}
