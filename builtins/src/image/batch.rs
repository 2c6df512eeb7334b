//! Reads an image for many lanes, one step for all of them at a time, which the compiler puts in
//! vectors. It gives what [`Image::read`] gives, and leaves the rarer cases to that.

use clstep_ir::Texel;

use super::MAX_PIXEL_SIZE;
use super::codec::{Channels, Codec};
use super::layout::coordinate_count;
use super::packing::one;
use super::sampler::{Addressing, Filter, Sampler};

/// Lanes are taken this many at a time.
pub const BATCH: usize = 16;
/// One 32-bit value for each lane.
pub type Row = [u32; BATCH];

/// Floats of this size are one apart, so the low bits of a sum with it are the nearest integer.
const SHIFTER: f32 = (3 << 22) as f32;
/// That works up to here.
const MAX_COORDINATE: f32 = (1 << 21) as f32;

/// Along one axis: two neighbouring pixels, and the weight of each.
#[derive(Clone, Copy)]
struct Taps {
    pixels: [[i32; BATCH]; 2],
    weights: [[f32; BATCH]; 2],
}

#[inline(always)]
fn each<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; BATCH] {
    let mut all = [T::default(); BATCH];
    for (lane, it) in all.iter_mut().enumerate() {
        *it = value(lane);
    }
    all
}

/// Has no branch for each lane.
#[inline(always)]
fn all(holds: impl Fn(usize) -> bool) -> bool {
    (0..BATCH).fold(true, |all, lane| all & holds(lane))
}

#[inline(always)]
fn floor(x: f32) -> i32 {
    let shifted = x + SHIFTER;
    shifted.to_bits().wrapping_sub(SHIFTER.to_bits()) as i32 - i32::from(shifted - SHIFTER > x)
}

impl Sampler {
    /// `taps` starts as [`Taps::FIRST`].
    fn taps_of_lanes(self, at: &Row, is_float: bool, size: i32, taps: &mut Taps) -> Option<()> {
        let scale = if self.is_normalized { size as f32 } else { 1.0 };
        let u = each(|lane| f32::from_bits(at[lane]) * scale);
        let index = match is_float {
            true if all(|lane| u[lane].abs() < MAX_COORDINATE) => each(|lane| floor(u[lane])),
            false if !self.is_normalized => each(|lane| at[lane].cast_signed()),
            _ => return None,
        };
        let (least, most) = match self.addressing {
            Addressing::Clamp => (-1, size),
            Addressing::ClampToEdge => (0, size - 1),
            Addressing::None if all(|lane| (index[lane] as u32) < size as u32) => (0, size - 1),
            _ => return None,
        };
        let fold = |index: i32| index.max(least).min(most);
        if self.filter == Filter::Nearest || !is_float {
            taps.pixels[0] = each(|lane| fold(index[lane]));
            return Some(());
        }
        let before = each(|lane| floor(u[lane] - 0.5));
        let weight = each(|lane| u[lane] - 0.5 - before[lane] as f32);
        taps.pixels = [
            each(|lane| fold(before[lane])),
            each(|lane| fold(before[lane] + 1)),
        ];
        taps.weights = [each(|lane| 1.0 - weight[lane]), weight];
        Some(())
    }
}

impl Taps {
    const FIRST: Taps = Taps {
        pixels: [[0; BATCH]; 2],
        weights: [[1.0; BATCH], [0.0; BATCH]],
    };
}

impl Codec<'_> {
    /// Fills each lane of the colours. `at` gives the coordinates along an axis. `fetch` may also
    /// be asked for pixels that do not count.
    #[inline]
    pub fn read_batch(
        &self,
        sampler: Sampler,
        at: impl Fn(usize) -> Row,
        is_float: bool,
        mut fetch: impl FnMut(u64, &mut [u8]),
        colors: &mut [Row; 4],
    ) -> Option<()> {
        let (image, mut axes) = (self.image, [Taps::FIRST; 3]);
        let (dimensions, is_linear) = (
            image.dimensions(),
            is_float && sampler.filter == Filter::Linear,
        );
        if dimensions != coordinate_count(image.shape) || is_linear && self.texel != Texel::Float {
            return None;
        }
        for (axis, taps) in axes.iter_mut().enumerate().take(dimensions) {
            let size = i32::try_from(image.size[axis]).ok()?;
            sampler.taps_of_lanes(&at(axis), is_float, size, taps)?;
        }
        let [x, y, z] = &axes;
        if !is_linear {
            self.pixels(
                [&x.pixels[0], &y.pixels[0], &z.pixels[0]],
                &mut fetch,
                colors,
            );
            return Some(());
        }
        let mut sums = [[0f32; BATCH]; 4];
        for corner in 0..1 << dimensions {
            let [i, j, k] = [corner & 1, corner >> 1 & 1, corner >> 2];
            self.pixels(
                [&x.pixels[i], &y.pixels[j], &z.pixels[k]],
                &mut fetch,
                colors,
            );
            let weight = each(|lane| x.weights[i][lane] * y.weights[j][lane] * z.weights[k][lane]);
            for (sum, color) in sums.iter_mut().zip(&*colors) {
                *sum = each(|lane| sum[lane] + weight[lane] * f32::from_bits(color[lane]));
            }
        }
        // A pixel with no weight must not make a NaN, and which NaN a sum has depends on its order.
        for (color, sum) in colors.iter_mut().zip(&sums) {
            all(|lane| !sum[lane].is_nan()).then_some(())?;
            *color = each(|lane| sum[lane].to_bits());
        }
        Some(())
    }

    /// The border's colour for those outside the image.
    #[inline]
    fn pixels(
        &self,
        at: [&[i32; BATCH]; 3],
        fetch: &mut impl FnMut(u64, &mut [u8]),
        colors: &mut [Row; 4],
    ) {
        let (image, [x, y, z]) = (self.image, at);
        let [width, height, depth] = [
            image.size[0] as u32,
            image.size[1] as u32,
            image.size[2] as u32,
        ];
        let is_inside = each(|lane| {
            ((x[lane] as u32) < width) & ((y[lane] as u32) < height) & ((z[lane] as u32) < depth)
        });
        let offset = |lane: usize| match is_inside[lane] {
            true => {
                x[lane] as u64 * self.size as u64
                    + y[lane] as u64 * image.row_pitch
                    + z[lane] as u64 * image.slice_pitch
            }
            false => 0,
        };
        for (color, missing) in colors.iter_mut().zip([0, 0, 0, one(self.texel)]) {
            *color = [missing; BATCH];
        }
        match self.channels {
            Channels::UnormBytes(lanes) | Channels::UnsignedBytes(lanes) => {
                let pixels: [[u8; 4]; BATCH] = gather(self.size, offset, fetch);
                for (channel, &lane) in lanes.iter().enumerate().take(self.size) {
                    let bytes = each(|it| u32::from_le_bytes(pixels[it]) >> (8 * channel) & 0xff);
                    colors[usize::from(lane)] = match self.texel {
                        Texel::Float => each(|it| (bytes[it] as i32 as f32 / 255.0).to_bits()),
                        _ => bytes,
                    };
                }
            }
            Channels::Words => {
                let pixels: [[u8; MAX_PIXEL_SIZE]; BATCH] = gather(self.size, offset, fetch);
                for (channel, color) in colors.iter_mut().enumerate().take(self.size / 4) {
                    *color = each(|it| u32::from_le_bytes(pixels[it].as_chunks().0[channel]));
                }
            }
            Channels::Other => {
                let pixels: [[u8; MAX_PIXEL_SIZE]; BATCH] = gather(self.size, offset, fetch);
                let decoded = each(|it| self.decode(&pixels[it][..self.size]));
                *colors = [0, 1, 2, 3].map(|channel| each(|it| decoded[it][channel]));
            }
        }
        if !all(|lane| is_inside[lane]) {
            for (color, border) in colors.iter_mut().zip(image.outside()) {
                *color = each(|lane| if is_inside[lane] { color[lane] } else { border });
            }
        }
    }
}

/// Pixels of up to `N` bytes. The usual sizes get loops in which they are constants.
#[inline(always)]
fn gather<const N: usize>(
    size: usize,
    offset: impl Fn(usize) -> u64,
    fetch: &mut impl FnMut(u64, &mut [u8]),
) -> [[u8; N]; BATCH] {
    let mut pixels = [[0; N]; BATCH];
    let lanes = pixels.iter_mut().enumerate();
    match size {
        1 => lanes.for_each(|(lane, pixel)| fetch(offset(lane), &mut pixel[..1])),
        4 => lanes.for_each(|(lane, pixel)| fetch(offset(lane), &mut pixel[..4])),
        _ if size == N => lanes.for_each(|(lane, pixel)| fetch(offset(lane), pixel)),
        _ => lanes.for_each(|(lane, pixel)| fetch(offset(lane), &mut pixel[..size])),
    }
    pixels
}

#[cfg(test)]
mod tests {
    use clstep_ir::types::ImageShape;

    use super::super::{Coordinates, Format, Image};
    use super::*;

    #[test]
    fn it_gives_what_single_reads_give() {
        let (mut state, mut done) = (1u64, 0);
        let mut random = |count: u32| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
            (state >> 33) as u32 % count
        };
        let shapes = [
            (ImageShape::D1, [5, 1, 1]),
            (ImageShape::D2, [5, 4, 1]),
            (ImageShape::D3, [4, 6, 4]),
        ];
        for (format, (shape, size)) in Format::all().flat_map(|it| shapes.map(|shape| (it, shape)))
        {
            let image = Image::packed(shape, format, size);
            let codec = Codec::new(&image, format.texel()).unwrap();
            let bytes: Vec<u8> = (0..image.byte_size()).map(|_| random(256) as u8).collect();
            let fetch =
                |at: u64, to: &mut [u8]| to.copy_from_slice(&bytes[at as usize..][..to.len()]);
            for _ in 0..12 {
                let bits = random(2) | (2 * random(4)) | (0x10 << random(2));
                let (sampler, is_float) = (Sampler::from_bits(bits), random(3) != 0);
                let (least, range) = [(0.0, 32), (-3.0, 96)][random(2) as usize];
                let unit = if sampler.is_normalized { 0.25 } else { 1.0 };
                let at = [[0; BATCH]; 3].map(|row| {
                    row.map(|_| match (least + random(range) as f32 / 8.0) * unit {
                        x if is_float => x.to_bits(),
                        x => x as i32 as u32,
                    })
                });
                let mut colors = [[0; BATCH]; 4];
                if codec
                    .read_batch(sampler, |axis| at[axis], is_float, fetch, &mut colors)
                    .is_none()
                {
                    continue;
                }
                for lane in 0..BATCH {
                    let own = at.map(|row| row[lane]);
                    let own = match is_float {
                        true => Coordinates::Float(own.map(f32::from_bits)),
                        false => Coordinates::Int(own.map(u32::cast_signed)),
                    };
                    let wanted = image.read(format.texel(), bits, own, fetch).unwrap();
                    assert_eq!(
                        colors.map(|row| row[lane]),
                        wanted,
                        "{format} {sampler} {own:?}"
                    );
                }
                done += 1;
            }
        }
        assert!(done > 1000, "{done}");
    }
}
