//! Samplers: which pixels a coordinate names, and how they are mixed.

use std::fmt;
use std::str::FromStr;

use clstep_ir::Texel;
use clstep_ir::types::ImageShape;

use super::fault::Fault;
use super::format::ParseError;
use super::layout::{Image, coordinate_count};
use super::packing::Color;

/// The layer of an array follows the last coordinate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Coordinates {
    Int([i32; 3]),
    Float([f32; 3]),
}

/// The values are those of the `CLK_ADDRESS_` constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Addressing {
    None = 0,
    ClampToEdge = 2,
    Clamp = 4,
    Repeat = 6,
    MirroredRepeat = 8,
}

/// The values are those of the `CLK_FILTER_` constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Filter {
    Nearest = 0x10,
    Linear = 0x20,
}

impl Filter {
    pub(super) fn name(self) -> &'static str {
        match self {
            Filter::Nearest => "nearest",
            Filter::Linear => "linear",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampler {
    pub is_normalized: bool,
    pub addressing: Addressing,
    pub filter: Filter,
}

const ADDRESSING_NAMES: [(Addressing, &str); 5] = [
    (Addressing::None, "none"),
    (Addressing::ClampToEdge, "clamp-to-edge"),
    (Addressing::Clamp, "clamp"),
    (Addressing::Repeat, "repeat"),
    (Addressing::MirroredRepeat, "mirrored-repeat"),
];

/// Along one axis: two neighbouring pixels, and the weight of the second.
#[derive(Clone, Copy, Default)]
struct Taps {
    pixels: [i64; 2],
    weight: f32,
    is_outside: bool,
}

impl Sampler {
    /// As a kernel holds it.
    pub fn bits(self) -> u32 {
        u32::from(self.is_normalized) | self.addressing as u32 | self.filter as u32
    }

    pub fn from_bits(bits: u32) -> Sampler {
        let mut modes = ADDRESSING_NAMES.iter().map(|&(mode, _)| mode);
        Sampler {
            is_normalized: bits & 1 != 0,
            addressing: modes
                .find(|&mode| mode as u32 == bits & 0xe)
                .unwrap_or(Addressing::None),
            filter: if bits & Filter::Linear as u32 == 0 {
                Filter::Nearest
            } else {
                Filter::Linear
            },
        }
    }

    /// What the specification forbids, although a read gives the pixel that was most likely meant.
    pub fn misuse(self, at: Coordinates) -> Option<Fault> {
        let repeats = matches!(
            self.addressing,
            Addressing::Repeat | Addressing::MirroredRepeat
        );
        let rule = match at {
            _ if repeats && !self.is_normalized => {
                "a sampler that repeats needs CLK_NORMALIZED_COORDS_TRUE"
            }
            Coordinates::Int(_) if self.filter == Filter::Linear => {
                "integer coordinates need CLK_FILTER_NEAREST"
            }
            _ => return None,
        };
        Some(Fault::BadSampler(rule))
    }

    /// The pixel that is read alone, if the coordinates count pixels and need no addressing mode.
    #[inline]
    pub(super) fn inner_pixel(self, image: &Image, at: Coordinates) -> Option<[i64; 3]> {
        let [x, y] = match at {
            _ if self.is_normalized || image.shape != ImageShape::D2 => return None,
            Coordinates::Int([x, y, _]) => [x.into(), y.into()],
            Coordinates::Float([x, y, _])
                if self.filter == Filter::Nearest && x >= 0.0 && y >= 0.0 =>
            {
                [x as i64, y as i64]
            }
            Coordinates::Float(_) => return None,
        };
        ((x as u64) < image.size[0] && (y as u64) < image.size[1]).then_some([x, y, 0])
    }

    /// `pixel` gives the border's colour for a position outside the image.
    pub(super) fn sample(
        self,
        image: &Image,
        at: Coordinates,
        mut pixel: impl FnMut([i64; 3]) -> Color,
    ) -> Result<Color, Fault> {
        let is_linear = self.filter == Filter::Linear && matches!(at, Coordinates::Float(_));
        if self.is_normalized && matches!(at, Coordinates::Int(_)) {
            return Err(Fault::BadSampler(
                "integer coordinates need CLK_NORMALIZED_COORDS_FALSE",
            ));
        }
        if is_linear && image.format.texel() != Texel::Float {
            return Err(Fault::BadSampler(
                "an image of integers needs CLK_FILTER_NEAREST",
            ));
        }
        // To a shader, a layer is a coordinate like any other.
        let clamps_layer = image.format.vulkan_code().is_none();
        let mut axes = [Taps::default(); 3];
        for (axis, taps) in axes
            .iter_mut()
            .enumerate()
            .take(coordinate_count(image.shape))
        {
            let (size, is_layer) = (image.size[axis] as i64, axis == image.dimensions());
            *taps = match at {
                Coordinates::Int(at) if is_layer && clamps_layer => layer(at[axis].into(), size),
                Coordinates::Float(at) if is_layer => layer(libm::rintf(at[axis]) as i64, size),
                Coordinates::Int(at) => self.nearest(at[axis].into(), size),
                Coordinates::Float(at) => self.taps(at[axis], size),
            };
        }
        let first = axes.map(|taps| taps.pixels[0]);
        if axes.iter().any(|taps| taps.is_outside) {
            return Err(Fault::out_of_range(image, first));
        }
        if !is_linear {
            return Ok(pixel(first));
        }
        let mut sum = [0.0f32; 4];
        for corner in 0..1 << image.dimensions() {
            let side = |axis: usize| corner >> axis & 1;
            let weights = axes
                .iter()
                .enumerate()
                .map(|(i, t)| [1.0 - t.weight, t.weight][side(i)]);
            let weight: f32 = weights.product();
            // A pixel with no weight is not read, so it cannot count as uninitialised.
            if weight != 0.0 {
                let color = pixel(std::array::from_fn(|axis| axes[axis].pixels[side(axis)]));
                sum = std::array::from_fn(|lane| sum[lane] + weight * f32::from_bits(color[lane]));
            }
        }
        Ok(sum.map(f32::to_bits))
    }

    /// For a pixel's index, on which repeating has no defined effect.
    fn nearest(self, index: i64, size: i64) -> Taps {
        let (pixel, is_outside) = match self.addressing {
            Addressing::ClampToEdge => (index.clamp(0, size - 1), false),
            Addressing::Clamp => (index, false),
            _ => (index, !(0..size).contains(&index)),
        };
        Taps {
            pixels: [pixel; 2],
            weight: 0.0,
            is_outside,
        }
    }

    fn taps(self, s: f32, size: i64) -> Taps {
        let repeats = self.is_normalized && self.addressing == Addressing::Repeat;
        let mirrors = self.is_normalized && self.addressing == Addressing::MirroredRepeat;
        let u = match self.is_normalized {
            _ if repeats => (s - libm::floorf(s)) * size as f32,
            _ if mirrors => (s - 2.0 * libm::rintf(0.5 * s)).abs() * size as f32,
            true => s * size as f32,
            false => s,
        };
        let fold = |index: i64| match self.addressing {
            _ if repeats => index.rem_euclid(size),
            Addressing::Clamp => index,
            _ => index.clamp(0, size - 1),
        };
        let index = libm::floorf(u) as i64;
        let nearest = self.nearest(
            if repeats || mirrors {
                fold(index)
            } else {
                index
            },
            size,
        );
        // A filter may reach over the edge from a position that is on it.
        if self.filter == Filter::Nearest || (nearest.is_outside && u != size as f32) {
            return nearest;
        }
        let before = libm::floorf(u - 0.5);
        let pixels = [before as i64, (before as i64).saturating_add(1)].map(fold);
        Taps {
            pixels,
            weight: if u.is_finite() { u - 0.5 - before } else { 0.0 },
            is_outside: false,
        }
    }
}

fn layer(index: i64, count: i64) -> Taps {
    Taps {
        pixels: [index.clamp(0, count - 1); 2],
        ..Taps::default()
    }
}

impl fmt::Display for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let filter = self.filter.name();
        let addressing = ADDRESSING_NAMES[self.addressing as usize / 2].1;
        write!(
            f,
            "{filter},{addressing}{}",
            if self.is_normalized {
                ",normalized"
            } else {
                ""
            }
        )
    }
}

/// Words in any order, such as `linear,clamp-to-edge,normalized`. The default is
/// `nearest,clamp-to-edge`, with coordinates in pixels.
impl FromStr for Sampler {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Sampler, ParseError> {
        let (mut filter, mut addressing, mut is_normalized) = (None, None, None);
        for word in text
            .split(',')
            .map(str::trim)
            .filter(|word| !word.is_empty())
        {
            let plain = word.to_ascii_lowercase().replace('_', "-");
            let is_repeated = match plain.as_str() {
                "nearest" => filter.replace(Filter::Nearest).is_some(),
                "linear" => filter.replace(Filter::Linear).is_some(),
                "normalized" => is_normalized.replace(true).is_some(),
                "unnormalized" => is_normalized.replace(false).is_some(),
                _ => match ADDRESSING_NAMES.iter().find(|(_, name)| *name == plain) {
                    Some(&(mode, _)) => addressing.replace(mode).is_some(),
                    None => {
                        let modes = ADDRESSING_NAMES.map(|(_, name)| name).join(", ");
                        return Err(ParseError(format!(
                            "`{word}` is no part of a sampler, which has a filter (nearest, linear), \
                             an addressing mode ({modes}), and may be normalized"
                        )));
                    }
                },
            };
            if is_repeated {
                return Err(ParseError(format!(
                    "`{word}` sets what the sampler has set already"
                )));
            }
        }
        Ok(Sampler {
            is_normalized: is_normalized.unwrap_or(false),
            addressing: addressing.unwrap_or(Addressing::ClampToEdge),
            filter: filter.unwrap_or(Filter::Nearest),
        })
    }
}
