//! Pixel formats, and conversion between a pixel's bytes and a colour.

use std::fmt;
use std::str::FromStr;

use clstep_ir::Texel;
use half::f16;

/// The bits of red, green, blue and alpha, as floats or integers.
pub type Color = [u32; 4];

/// A text that names no format or sampler.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(pub(super) String);

/// Declares cases with their codes, which the API and OpenCL C share, and their names in text.
macro_rules! coded_cases {
    ($name:ident { $($case:ident = $code:literal $word:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name { $($case = $code,)* }

        impl $name {
            const ALL: &[Self] = &[$(Self::$case,)*];

            pub fn code(self) -> u32 {
                self as u32
            }

            pub fn name(self) -> &'static str {
                match self { $(Self::$case => $word,)* }
            }

            fn named(word: &str, what: &str) -> Result<Self, ParseError> {
                let plain = word.trim().to_ascii_lowercase().replace('-', "_");
                Self::ALL.iter().copied().find(|case| case.name() == plain).ok_or_else(|| {
                    ParseError(format!("`{word}` is no {what}; use one of {}", [$($word),*].join(", ")))
                })
            }
        }
    };
}

coded_cases! {
    ChannelOrder {
        R = 0x10b0 "r",
        A = 0x10b1 "a",
        Rg = 0x10b2 "rg",
        Ra = 0x10b3 "ra",
        Rgb = 0x10b4 "rgb",
        Rgba = 0x10b5 "rgba",
        Bgra = 0x10b6 "bgra",
        Argb = 0x10b7 "argb",
        Intensity = 0x10b8 "intensity",
        Luminance = 0x10b9 "luminance",
        Srgba = 0x10c1 "srgba",
        Sbgra = 0x10c2 "sbgra",
        Abgr = 0x10c3 "abgr",
    }
}

coded_cases! {
    ChannelType {
        SnormInt8 = 0x10d0 "snorm_int8",
        SnormInt16 = 0x10d1 "snorm_int16",
        UnormInt8 = 0x10d2 "unorm_int8",
        UnormInt16 = 0x10d3 "unorm_int16",
        UnormShort565 = 0x10d4 "unorm_short_565",
        UnormShort555 = 0x10d5 "unorm_short_555",
        UnormInt101010 = 0x10d6 "unorm_int_101010",
        SignedInt8 = 0x10d7 "signed_int8",
        SignedInt16 = 0x10d8 "signed_int16",
        SignedInt32 = 0x10d9 "signed_int32",
        UnsignedInt8 = 0x10da "unsigned_int8",
        UnsignedInt16 = 0x10db "unsigned_int16",
        UnsignedInt32 = 0x10dc "unsigned_int32",
        HalfFloat = 0x10dd "half_float",
        Float = 0x10de "float",
    }
}

const ALPHA: usize = 3;

impl ChannelOrder {
    /// The colour's lane for each channel, from the pixel's lowest bits up.
    pub fn lanes(self) -> &'static [usize] {
        use ChannelOrder::*;
        match self {
            R | Intensity | Luminance => &[0],
            A => &[3],
            Rg => &[0, 1],
            Ra => &[0, 3],
            Rgb => &[2, 1, 0],
            Rgba | Srgba => &[0, 1, 2, 3],
            Bgra | Sbgra => &[2, 1, 0, 3],
            Argb => &[3, 0, 1, 2],
            Abgr => &[3, 2, 1, 0],
        }
    }

    fn is_srgb(self) -> bool {
        matches!(self, ChannelOrder::Srgba | ChannelOrder::Sbgra)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Encoding {
    Unorm,
    Snorm,
    Signed,
    Unsigned,
    Float,
}

impl ChannelType {
    /// With the bits of each channel.
    fn encoding(self) -> (Encoding, [u32; 4]) {
        use ChannelType::*;
        match self {
            SnormInt8 => (Encoding::Snorm, [8; 4]),
            SnormInt16 => (Encoding::Snorm, [16; 4]),
            UnormInt8 => (Encoding::Unorm, [8; 4]),
            UnormInt16 => (Encoding::Unorm, [16; 4]),
            UnormShort565 => (Encoding::Unorm, [5, 6, 5, 0]),
            UnormShort555 => (Encoding::Unorm, [5, 5, 5, 0]),
            UnormInt101010 => (Encoding::Unorm, [10, 10, 10, 0]),
            SignedInt8 => (Encoding::Signed, [8; 4]),
            SignedInt16 => (Encoding::Signed, [16; 4]),
            SignedInt32 => (Encoding::Signed, [32; 4]),
            UnsignedInt8 => (Encoding::Unsigned, [8; 4]),
            UnsignedInt16 => (Encoding::Unsigned, [16; 4]),
            UnsignedInt32 => (Encoding::Unsigned, [32; 4]),
            HalfFloat => (Encoding::Float, [16; 4]),
            Float => (Encoding::Float, [32; 4]),
        }
    }
}

impl Encoding {
    fn decode(self, field: u32, bits: u32) -> u32 {
        let greatest = u32::MAX >> (32 - bits);
        let signed = (field << (32 - bits)) as i32 >> (32 - bits);
        match self {
            Encoding::Unorm => (field as f32 / greatest as f32).to_bits(),
            Encoding::Snorm => (signed as f32 / (greatest / 2) as f32).max(-1.0).to_bits(),
            Encoding::Signed => signed as u32,
            Encoding::Float if bits == 16 => f16::from_bits(field as u16).to_f32().to_bits(),
            Encoding::Unsigned | Encoding::Float => field,
        }
    }

    fn encode(self, lane: u32, bits: u32) -> u32 {
        let (greatest, float) = (u32::MAX >> (32 - bits), f32::from_bits(lane));
        let half_range = (greatest / 2) as i32;
        let saturated = |value: i32| value.clamp(-half_range - 1, half_range) as u32 & greatest;
        match self {
            Encoding::Unorm => (libm::rintf(float * greatest as f32) as u32).min(greatest),
            Encoding::Snorm => saturated(libm::rintf(float * half_range as f32) as i32),
            Encoding::Signed => saturated(lane as i32),
            Encoding::Float if bits == 16 => f16::from_f32(float).to_bits().into(),
            Encoding::Unsigned | Encoding::Float => lane.min(greatest),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Format {
    pub order: ChannelOrder,
    pub ty: ChannelType,
}

impl Format {
    /// Every supported format.
    pub fn all() -> impl Iterator<Item = Format> {
        let with_types = |&order| ChannelType::ALL.iter().map(move |&ty| Format { order, ty });
        ChannelOrder::ALL
            .iter()
            .flat_map(with_types)
            .filter(|format| format.is_valid())
    }

    /// `None` unless it is supported.
    pub fn from_codes(order: u32, ty: u32) -> Option<Format> {
        Format::all().find(|format| (format.order.code(), format.ty.code()) == (order, ty))
    }

    fn is_valid(self) -> bool {
        use ChannelOrder::*;
        let bits = self.ty.encoding().1;
        let is_packed = bits[ALPHA] == 0;
        match self.order {
            Rgb => is_packed,
            Bgra | Argb | Abgr => bits[0] == 8,
            Srgba | Sbgra => self.ty == ChannelType::UnormInt8,
            Intensity | Luminance => !is_packed && self.texel() == Texel::Float,
            R | A | Rg | Ra | Rgba => !is_packed,
        }
    }

    pub fn channels(self) -> usize {
        self.order.lanes().len()
    }

    pub fn pixel_size(self) -> usize {
        self.ty.encoding().1[..self.channels()]
            .iter()
            .sum::<u32>()
            .div_ceil(8) as usize
    }

    /// The type of its colours' lanes.
    pub fn texel(self) -> Texel {
        match self.ty.encoding().0 {
            Encoding::Signed => Texel::Signed,
            Encoding::Unsigned => Texel::Unsigned,
            _ => Texel::Float,
        }
    }

    /// The colour outside the image under `CLK_ADDRESS_CLAMP`: black, and opaque if pixels have no
    /// alpha.
    pub(super) fn border(self) -> Color {
        self.decode(&[0; 16])
    }

    /// The colour of the pixel at the start of these bytes.
    pub fn decode(self, pixel: &[u8]) -> Color {
        let (mut bytes, size) = ([0; 16], self.pixel_size());
        bytes[..size].copy_from_slice(&pixel[..size]);
        let (mut fields, (encoding, widths)) = (u128::from_le_bytes(bytes), self.ty.encoding());
        let mut color = [
            0,
            0,
            0,
            if self.texel() == Texel::Float {
                1f32.to_bits()
            } else {
                1
            },
        ];
        for (&lane, bits) in self.order.lanes().iter().zip(widths) {
            color[lane] = encoding.decode(fields as u32 & (u32::MAX >> (32 - bits)), bits);
            fields >>= bits;
        }
        match self.order {
            ChannelOrder::Intensity => [color[0]; 4],
            ChannelOrder::Luminance => [color[0], color[0], color[0], color[ALPHA]],
            order if order.is_srgb() => map_rgb(color, from_srgb),
            _ => color,
        }
    }

    /// Writes a pixel to the start of these bytes. It rounds to the nearest, and saturates.
    pub fn encode(self, color: Color, pixel: &mut [u8]) {
        let color = if self.order.is_srgb() {
            map_rgb(color, to_srgb)
        } else {
            color
        };
        let ((encoding, widths), size) = (self.ty.encoding(), self.pixel_size());
        let channels = self.order.lanes().iter().zip(widths).rev();
        let fields = channels.fold(0, |fields: u128, (&lane, bits)| {
            fields << bits | u128::from(encoding.encode(color[lane], bits))
        });
        pixel[..size].copy_from_slice(&fields.to_le_bytes()[..size]);
    }
}

fn map_rgb(mut color: Color, curve: fn(f32) -> f32) -> Color {
    for lane in &mut color[..ALPHA] {
        *lane = curve(f32::from_bits(*lane)).to_bits();
    }
    color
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

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.order.name(), self.ty.name())
    }
}

impl FromStr for Format {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Format, ParseError> {
        let (order, ty) = text.split_once(':').ok_or_else(|| {
            ParseError(format!(
                "`{text}` is no image format; write ORDER:TYPE, such as rgba:float"
            ))
        })?;
        let order = ChannelOrder::named(order, "channel order")?;
        let format = Format {
            order,
            ty: ChannelType::named(ty, "channel type")?,
        };
        if format.is_valid() {
            return Ok(format);
        }
        let types: Vec<_> = Format::all()
            .filter(|f| f.order == order)
            .map(|f| f.ty.name())
            .collect();
        Err(ParseError(format!(
            "`{text}` is no image format; `{}` goes with {}",
            order.name(),
            types.join(", ")
        )))
    }
}
