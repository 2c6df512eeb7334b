//! Pixel formats: OpenCL's orders and types, and what they share with Vulkan's formats.

use std::fmt;
use std::str::FromStr;

use clstep_ir::{Scalar, Texel};

use super::packing::{ALPHA, Color, Encoding, Packing};
use super::vulkan_format::VulkanFormat;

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

impl ChannelOrder {
    /// The colour's lane for each channel, from the pixel's lowest bits up.
    fn lanes(self) -> &'static [usize] {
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

impl ChannelType {
    /// With the bits of each channel.
    fn encoding(self) -> (Encoding, [u8; 4]) {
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Format {
    OpenCl {
        order: ChannelOrder,
        ty: ChannelType,
    },
    Vulkan(VulkanFormat),
}

impl Format {
    /// Every supported format of OpenCL.
    pub fn all() -> impl Iterator<Item = Format> {
        let with_types = |&order| types_of(order).map(move |ty| Format::OpenCl { order, ty });
        ChannelOrder::ALL.iter().flat_map(with_types)
    }

    /// From OpenCL's order and type. `None` unless it is supported.
    pub fn from_codes(order: u32, ty: u32) -> Option<Format> {
        Format::all().find(|format| format.opencl_codes() == Some((order, ty)))
    }

    /// From a `VkFormat`. `None` if it is compressed, has channels of 64 bits, or has several
    /// aspects or planes.
    pub fn from_vulkan(code: u32) -> Option<Format> {
        VulkanFormat::from_code(code).map(Format::Vulkan)
    }

    /// What a copy of one aspect or plane of a `VkFormat` gives, and the divisors of its width and
    /// height.
    pub fn of_aspect(code: u32, aspect: u32) -> Option<(Format, [u64; 2])> {
        let (format, divisors) = VulkanFormat::of_aspect(code, aspect)?;
        Some((Format::Vulkan(format), divisors))
    }

    /// From SPIR-V's `ImageFormat`.
    pub fn from_spirv(format: u32) -> Option<Format> {
        VulkanFormat::from_spirv(format).map(Format::Vulkan)
    }

    /// Vulkan's format that has the same pixels.
    pub fn in_vulkan(self) -> Option<Format> {
        let pixel: [u8; 16] = std::array::from_fn(|at| 0xa3 + 5 * at as u8);
        let traits = |it: Format| (it.pixel_size(), it.texel(), it.decode(&pixel));
        let mut all = VulkanFormat::all().map(Format::Vulkan);
        match self {
            Format::OpenCl { .. } => all.find(|&it| traits(it) == traits(self)),
            Format::Vulkan(_) => Some(self),
        }
    }

    /// Its order and its type.
    pub fn opencl_codes(self) -> Option<(u32, u32)> {
        match self {
            Format::OpenCl { order, ty } => Some((order.code(), ty.code())),
            Format::Vulkan(_) => None,
        }
    }

    pub fn vulkan_code(self) -> Option<u32> {
        match self {
            Format::OpenCl { .. } => None,
            Format::Vulkan(format) => Some(format.code()),
        }
    }

    pub(super) fn packing(self) -> Packing {
        match self {
            Format::OpenCl { order, ty } => {
                let (encoding, widths) = ty.encoding();
                let encoding = if order.is_srgb() {
                    Encoding::Srgb
                } else {
                    encoding
                };
                Packing::new(
                    encoding,
                    order.lanes().iter().copied().map(Some).zip(widths),
                )
            }
            Format::Vulkan(format) => format.packing(),
        }
    }

    /// The colour's lane for each channel, from the pixel's lowest bits up.
    pub fn lanes(self) -> impl Iterator<Item = usize> {
        let packing = self.packing();
        (0..packing.channels().len()).map(move |at| packing.channels()[at].lane.into())
    }

    /// The bits of each channel, in the order of [`Format::lanes`].
    pub fn widths(self) -> impl Iterator<Item = u32> {
        let packing = self.packing();
        (0..packing.channels().len()).map(move |at| packing.channels()[at].bits.into())
    }

    pub fn channels(self) -> usize {
        self.packing().channels().len()
    }

    pub fn pixel_size(self) -> usize {
        self.packing().size()
    }

    /// The type of its colours' lanes.
    pub fn texel(self) -> Texel {
        self.packing().texel()
    }

    /// The type of a stored channel; for packed channels, of the word that holds them.
    pub fn stored_scalar(self) -> Scalar {
        self.packing().scalar()
    }

    pub(super) fn is_unorm(self) -> bool {
        self.packing().is_unorm()
    }

    /// The colour outside the image under `CLK_ADDRESS_CLAMP`: black, and opaque if pixels have no
    /// alpha.
    pub(super) fn border(self) -> Color {
        self.decode(&[0; 16])
    }

    /// The colour of the pixel at the start of these bytes.
    pub fn decode(self, pixel: &[u8]) -> Color {
        let color = self.packing().decode(pixel);
        let Format::OpenCl { order, .. } = self else {
            return color;
        };
        match order {
            ChannelOrder::Intensity => [color[0]; 4],
            ChannelOrder::Luminance => [color[0], color[0], color[0], color[ALPHA]],
            _ => color,
        }
    }

    /// Writes a pixel to the start of these bytes. It rounds to the nearest, and saturates.
    pub fn encode(self, color: Color, pixel: &mut [u8]) {
        self.packing().encode(color, pixel);
    }
}

/// The types that an order goes with.
fn types_of(order: ChannelOrder) -> impl Iterator<Item = ChannelType> {
    use ChannelOrder::*;
    ChannelType::ALL.iter().copied().filter(move |&ty| {
        let (encoding, bits) = ty.encoding();
        let is_packed = bits[ALPHA] == 0;
        let is_integer = matches!(encoding, Encoding::Signed | Encoding::Unsigned);
        match order {
            Rgb => is_packed,
            Bgra | Argb | Abgr => bits[0] == 8,
            Srgba | Sbgra => ty == ChannelType::UnormInt8,
            Intensity | Luminance => !is_packed && !is_integer,
            R | A | Rg | Ra | Rgba => !is_packed,
        }
    })
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Format::OpenCl { order, ty } => write!(f, "{}:{}", order.name(), ty.name()),
            Format::Vulkan(format) => f.write_str(format.name()),
        }
    }
}

impl FromStr for Format {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Format, ParseError> {
        let Some((order, ty)) = text.split_once(':') else {
            return VulkanFormat::named(text).map(Format::Vulkan).ok_or_else(|| {
                ParseError(format!(
                    "`{text}` is no image format; write ORDER:TYPE, such as rgba:float, or for a \
                     shader a name such as rgba8 or r32g32_sfloat"
                ))
            });
        };
        let order = ChannelOrder::named(order, "channel order")?;
        let ty = ChannelType::named(ty, "channel type")?;
        if types_of(order).any(|suited| suited == ty) {
            return Ok(Format::OpenCl { order, ty });
        }
        let types: Vec<_> = types_of(order).map(ChannelType::name).collect();
        Err(ParseError(format!(
            "`{text}` is no image format; `{}` goes with {}",
            order.name(),
            types.join(", ")
        )))
    }
}
