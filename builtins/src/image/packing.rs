//! Where a pixel's channels lie, and conversion between its bytes and a colour.

use clstep_ir::{Scalar, Texel};
use half::f16;

/// The bits of red, green, blue and alpha, as floats or integers.
pub type Color = [u32; 4];

pub(super) const ALPHA: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Unorm,
    /// OpenCL's, which saturates at the least integer.
    Snorm,
    /// Vulkan's, which clamps to -1 first.
    SymmetricSnorm,
    Srgb,
    /// Integers that are read as floats.
    Uscaled,
    Sscaled,
    Signed,
    Unsigned,
    Float,
    /// Five bits of exponent, and no sign.
    Ufloat,
    /// Three mantissas of nine bits, below the exponent of them all.
    SharedExponent,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Channel {
    /// Its place in a colour.
    pub lane: u8,
    pub shift: u8,
    pub bits: u8,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Packing {
    channels: [Channel; 4],
    count: u8,
    size: u8,
    encoding: Encoding,
}

impl Packing {
    /// Of fields from the lowest bits up: each has its lane, unless it is unused, and its bits.
    pub fn new(encoding: Encoding, fields: impl Iterator<Item = (Option<usize>, u8)>) -> Packing {
        let (mut channels, mut count, mut shift) = ([Channel::default(); 4], 0, 0);
        for (lane, bits) in fields {
            if let Some(lane) = lane.map(|lane| lane as u8) {
                channels[usize::from(count)] = Channel { lane, shift, bits };
                count += 1;
            }
            shift += bits;
        }
        Packing {
            channels,
            count,
            size: shift.div_ceil(8),
            encoding,
        }
    }

    pub fn channels(&self) -> &[Channel] {
        &self.channels[..self.count.into()]
    }

    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    pub fn size(&self) -> usize {
        self.size.into()
    }

    pub fn texel(&self) -> Texel {
        match self.encoding {
            Encoding::Signed => Texel::Signed,
            Encoding::Unsigned => Texel::Unsigned,
            _ => Texel::Float,
        }
    }

    pub fn is_unorm(&self) -> bool {
        self.encoding == Encoding::Unorm
    }

    /// The type of a stored channel; for packed channels, of the word that holds them.
    pub fn scalar(&self) -> Scalar {
        use Encoding::*;
        let share = self.size / self.count;
        let starts_apart = |(at, it): (u8, &Channel)| {
            it.shift >= at * share * 8 && it.shift + it.bits <= (at + 1) * share * 8
        };
        let is_apart =
            self.size.is_multiple_of(self.count) && (0..).zip(self.channels()).all(starts_apart);
        let is_signed = matches!(self.encoding, Snorm | SymmetricSnorm | Sscaled | Signed);
        match (
            if is_apart { share } else { self.size },
            is_apart && is_signed,
        ) {
            (2, _) if self.encoding == Float => Scalar::Half,
            (_, _) if self.encoding == Float => Scalar::Float,
            (1, true) => Scalar::Char,
            (1, false) => Scalar::UChar,
            (2, true) => Scalar::Short,
            (2, false) => Scalar::UShort,
            (_, true) => Scalar::Int,
            (_, false) => Scalar::UInt,
        }
    }

    /// The colour of the pixel at the start of these bytes.
    pub fn decode(&self, pixel: &[u8]) -> Color {
        let mut bytes = [0; 16];
        bytes[..self.size()].copy_from_slice(&pixel[..self.size()]);
        let fields = u128::from_le_bytes(bytes);
        let mut color = [0, 0, 0, one(self.texel())];
        for &Channel { lane, shift, bits } in self.channels() {
            let (lane, bits) = (usize::from(lane), u32::from(bits));
            let field = (fields >> shift) as u32 & (u32::MAX >> (32 - bits));
            color[lane] = match self.encoding {
                Encoding::SharedExponent => {
                    libm::ldexpf(field as f32, (fields >> 27) as i32 - 24).to_bits()
                }
                encoding => encoding.of_lane(lane).decode(field, bits),
            };
        }
        color
    }

    /// Writes a pixel to the start of these bytes. It rounds to the nearest, and saturates.
    pub fn encode(&self, color: Color, pixel: &mut [u8]) {
        let field = |&Channel { lane, shift, bits }: &Channel| {
            let encoding = self.encoding.of_lane(lane.into());
            u128::from(encoding.encode(color[usize::from(lane)], bits.into())) << shift
        };
        let fields = match self.encoding {
            Encoding::SharedExponent => with_shared_exponent(color).into(),
            _ => self.channels().iter().map(field).sum::<u128>(),
        };
        pixel[..self.size()].copy_from_slice(&fields.to_le_bytes()[..self.size()]);
    }
}

/// The number 1 in a colour's lane.
#[inline]
pub(super) fn one(texel: Texel) -> u32 {
    match texel {
        Texel::Float => 1f32.to_bits(),
        _ => 1,
    }
}

impl Encoding {
    fn of_lane(self, lane: usize) -> Encoding {
        match (self, lane) {
            (Encoding::Srgb, ALPHA) => Encoding::Unorm,
            _ => self,
        }
    }

    fn decode(self, field: u32, bits: u32) -> u32 {
        use Encoding::*;
        let greatest = u32::MAX >> (32 - bits);
        let signed = (field << (32 - bits)) as i32 >> (32 - bits);
        let half = |bits: u32| f16::from_bits(bits as u16).to_f32().to_bits();
        match self {
            Unorm => (field as f32 / greatest as f32).to_bits(),
            Srgb => from_srgb(field as f32 / greatest as f32).to_bits(),
            Snorm | SymmetricSnorm => (signed as f32 / (greatest / 2) as f32).max(-1.0).to_bits(),
            Uscaled => (field as f32).to_bits(),
            Sscaled => (signed as f32).to_bits(),
            Signed => signed as u32,
            Float if bits == 16 => half(field),
            Ufloat => half(field << (15 - bits)),
            Unsigned | Float | SharedExponent => field,
        }
    }

    fn encode(self, lane: u32, bits: u32) -> u32 {
        use Encoding::*;
        let (greatest, float) = (u32::MAX >> (32 - bits), f32::from_bits(lane));
        let half_range = (greatest / 2) as i32;
        let signed = |value: i32| value.clamp(-half_range - 1, half_range) as u32 & greatest;
        let unsigned = |value: f32| (libm::rintf(value) as u32).min(greatest);
        match self {
            Unorm => unsigned(float * greatest as f32),
            Srgb => unsigned(to_srgb(float) * greatest as f32),
            Snorm => signed(libm::rintf(float * half_range as f32) as i32),
            SymmetricSnorm => Snorm.encode(float.clamp(-1.0, 1.0).to_bits(), bits),
            Uscaled => unsigned(float),
            Sscaled => signed(libm::rintf(float) as i32),
            Signed => signed(lane as i32),
            Float if bits == 16 => f16::from_f32(float).to_bits().into(),
            Ufloat => to_ufloat(float, bits - 5),
            Unsigned | Float | SharedExponent => lane.min(greatest),
        }
    }
}

/// A finite number stays finite.
fn to_ufloat(value: f32, mantissa_bits: u32) -> u32 {
    let infinity = 31 << mantissa_bits;
    match value {
        _ if value.is_nan() => infinity | 1,
        f32::INFINITY => infinity,
        ..=0.0 => 0,
        _ => {
            let exponent = libm::ilogbf(value).clamp(-14, 16);
            // The leading bit, and a carry out of the mantissa, count towards the exponent.
            let steps = libm::rintf(libm::ldexpf(value, mantissa_bits as i32 - exponent));
            let below = ((exponent + 14) as u32) << mantissa_bits;
            below.saturating_add(steps as u32).min(infinity - 1)
        }
    }
}

fn with_shared_exponent(color: Color) -> u32 {
    const GREATEST: f32 = 511.0 * 128.0;
    let in_range = |value: f32| {
        if value > 0.0 {
            value.min(GREATEST)
        } else {
            0.0
        }
    };
    let rgb = [0, 1, 2].map(|lane| in_range(f32::from_bits(color[lane])));
    let largest = rgb.into_iter().fold(0.0, f32::max);
    let mantissa = |value: f32, exponent: i32| (libm::ldexpf(value, 24 - exponent) + 0.5) as u32;
    let mut exponent = libm::ilogbf(largest).max(-16) + 16;
    exponent += i32::from(mantissa(largest, exponent) == 512);
    let [red, green, blue] = rgb.map(|value| mantissa(value, exponent));
    (exponent as u32) << 27 | blue << 18 | green << 9 | red
}

fn from_srgb(value: f32) -> f32 {
    if value <= 0.04045 {
        value / 12.92
    } else {
        pxfm::f_powf((value + 0.055) / 1.055, 2.4)
    }
}

fn to_srgb(value: f32) -> f32 {
    if value < 0.0031308 {
        value * 12.92
    } else {
        1.055 * pxfm::f_powf(value, 1.0 / 2.4) - 0.055
    }
}
