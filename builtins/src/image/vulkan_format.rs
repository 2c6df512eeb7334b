//! Vulkan's formats. The name of each says how its pixels are packed.

use std::sync::LazyLock;

use super::packing::{Encoding, Packing};

/// A place in [`FORMATS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct VulkanFormat(u8);

struct Entry {
    code: u32,
    /// In lower case, without `VK_FORMAT_`.
    name: String,
    packing: Packing,
}

const OF_8_BITS: &str = "unorm snorm uscaled sscaled uint sint srgb";
const OF_10_BITS: &str = "unorm snorm uscaled sscaled uint sint";
const OF_16_BITS: &str = "unorm snorm uscaled sscaled uint sint sfloat";
const OF_32_BITS: &str = "uint sint sfloat";

/// Runs of `VkFormat`: the first code, the channels, the numeric types of each, and a suffix.
const RUNS: &[(u32, &str, &str, &str)] = &[
    (1, "r4g4", "unorm", "_pack8"),
    (2, "r4g4b4a4 b4g4r4a4 r5g6b5 b5g6r5", "unorm", "_pack16"),
    (6, "r5g5b5a1 b5g5r5a1 a1r5g5b5", "unorm", "_pack16"),
    (9, "r8 r8g8 r8g8b8 b8g8r8 r8g8b8a8 b8g8r8a8", OF_8_BITS, ""),
    (51, "a8b8g8r8", OF_8_BITS, "_pack32"),
    (58, "a2r10g10b10 a2b10g10r10", OF_10_BITS, "_pack32"),
    (70, "r16 r16g16 r16g16b16 r16g16b16a16", OF_16_BITS, ""),
    (98, "r32 r32g32 r32g32b32 r32g32b32a32", OF_32_BITS, ""),
    (122, "b10g11r11 e5b9g9r9", "ufloat", "_pack32"),
    (124, "d16", "unorm", ""),
    (125, "x8_d24", "unorm", "_pack32"),
    (126, "d32", "sfloat", ""),
    (127, "s8", "uint", ""),
    (1_000_156_007, "r10x6", "unorm", "_pack16"),
    (1_000_156_008, "r10x6g10x6", "unorm", "_2pack16"),
    (1_000_156_009, "r10x6g10x6b10x6a10x6", "unorm", "_4pack16"),
    (1_000_156_017, "r12x4", "unorm", "_pack16"),
    (1_000_156_018, "r12x4g12x4", "unorm", "_2pack16"),
    (1_000_156_019, "r12x4g12x4b12x4a12x4", "unorm", "_4pack16"),
    (1_000_340_000, "a4r4g4b4 a4b4g4r4", "unorm", "_pack16"),
    (1_000_470_000, "a1b5g5r5", "unorm", "_pack16"),
    (1_000_470_001, "a8", "unorm", ""),
];

/// In the order of SPIR-V's `ImageFormat`, from 1: GLSL's layout qualifier, and the `VkFormat`.
const QUALIFIERS: [(&str, u32); 39] = [
    ("rgba32f", 109),
    ("rgba16f", 97),
    ("r32f", 100),
    ("rgba8", 37),
    ("rgba8_snorm", 38),
    ("rg32f", 103),
    ("rg16f", 83),
    ("r11f_g11f_b10f", 122),
    ("r16f", 76),
    ("rgba16", 91),
    ("rgb10_a2", 64),
    ("rg16", 77),
    ("rg8", 16),
    ("r16", 70),
    ("r8", 9),
    ("rgba16_snorm", 92),
    ("rg16_snorm", 78),
    ("rg8_snorm", 17),
    ("r16_snorm", 71),
    ("r8_snorm", 10),
    ("rgba32i", 108),
    ("rgba16i", 96),
    ("rgba8i", 42),
    ("r32i", 99),
    ("rg32i", 102),
    ("rg16i", 82),
    ("rg8i", 21),
    ("r16i", 75),
    ("r8i", 14),
    ("rgba32ui", 107),
    ("rgba16ui", 95),
    ("rgba8ui", 41),
    ("r32ui", 98),
    ("rgb10_a2ui", 68),
    ("rg32ui", 101),
    ("rg16ui", 81),
    ("rg8ui", 20),
    ("r16ui", 74),
    ("r8ui", 13),
];

/// For 8, 10, 12 and 16 bits: the first of five multi-planar formats, and the formats of a plane
/// with one channel and with two.
const PLANAR: [(u32, [u32; 2]); 4] = [
    (1_000_156_002, [9, 16]),
    (1_000_156_012, [1_000_156_007, 1_000_156_008]),
    (1_000_156_022, [1_000_156_017, 1_000_156_018]),
    (1_000_156_029, [70, 77]),
];
/// The first of the formats with two planes of one size, which follow in the order of [`PLANAR`].
const TWO_FULL_PLANES: u32 = 1_000_330_000;

static FORMATS: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let mut formats = Vec::new();
    for &(first, channels, types, suffix) in RUNS {
        let cases = (channels.split(' ')).flat_map(|it| types.split(' ').map(move |ty| (it, ty)));
        formats.extend((first..).zip(cases).map(|(code, (channels, ty))| Entry {
            code,
            name: format!("{channels}_{ty}{suffix}"),
            packing: packing(channels, ty, suffix),
        }));
    }
    formats
});

fn packing(channels: &str, ty: &str, suffix: &str) -> Packing {
    let letters = channels.chars().filter(char::is_ascii_alphabetic);
    let widths = channels.split(|c: char| !c.is_ascii_digit());
    let lanes = letters.map(|letter| match letter {
        'd' | 's' => Some(0),
        _ => "rgba".find(letter),
    });
    let mut fields: Vec<_> = lanes.zip(widths.flat_map(str::parse)).collect();
    // A packed word is named from its highest bits down.
    match suffix {
        "" => {}
        "_2pack16" | "_4pack16" => fields.chunks_mut(2).for_each(<[_]>::reverse),
        _ => fields.reverse(),
    }
    let encoding = match ty {
        "unorm" => Encoding::Unorm,
        "snorm" => Encoding::SymmetricSnorm,
        "uscaled" => Encoding::Uscaled,
        "sscaled" => Encoding::Sscaled,
        "uint" => Encoding::Unsigned,
        "sint" => Encoding::Signed,
        "srgb" => Encoding::Srgb,
        "sfloat" => Encoding::Float,
        _ if channels.starts_with('e') => Encoding::SharedExponent,
        _ => Encoding::Ufloat,
    };
    Packing::new(encoding, fields.into_iter())
}

impl VulkanFormat {
    pub fn all() -> impl Iterator<Item = VulkanFormat> {
        (0..FORMATS.len() as u8).map(VulkanFormat)
    }

    pub(super) fn from_code(code: u32) -> Option<VulkanFormat> {
        let index = FORMATS.binary_search_by_key(&code, |entry| entry.code);
        index.ok().map(|index| VulkanFormat(index as u8))
    }

    pub(super) fn from_spirv(format: u32) -> Option<VulkanFormat> {
        Self::from_code(QUALIFIERS.get(format.checked_sub(1)? as usize)?.1)
    }

    /// By Vulkan's name or by GLSL's.
    pub(super) fn named(name: &str) -> Option<VulkanFormat> {
        let name = name.trim().to_ascii_lowercase();
        let name = name.strip_prefix("vk_format_").unwrap_or(&name);
        let is_named = |format: &VulkanFormat| {
            let unpacked = format.name().rsplit_once("_pack").map(|(start, _)| start);
            format.name() == name || unpacked == Some(name)
        };
        let qualifier = QUALIFIERS.iter().find(|(known, _)| *known == name);
        (Self::all().find(is_named)).or_else(|| Self::from_code(qualifier?.1))
    }

    pub(super) fn of_aspect(code: u32, aspect: u32) -> Option<(VulkanFormat, [u64; 2])> {
        const STENCIL: u32 = 4;
        const PLANES: [u32; 3] = [0x10, 0x20, 0x40];
        let Some(plane) = PLANES.iter().position(|&bit| bit == aspect) else {
            let code = match code {
                128..=130 if aspect == STENCIL => 127,
                128..=130 => code - 4,
                _ => code,
            };
            return Some((Self::from_code(code)?, [1, 1]));
        };
        let (planes, divisors, formats) =
            (0..).zip(PLANAR).find_map(|(depth, (first, formats))| {
                let (planes, divisors) = match code.wrapping_sub(first) {
                    0 => (3, [2, 2]),
                    1 => (2, [2, 2]),
                    2 => (3, [2, 1]),
                    3 => (2, [2, 1]),
                    4 => (3, [1, 1]),
                    _ if code == TWO_FULL_PLANES + depth => (2, [1, 1]),
                    _ => return None,
                };
                Some((planes, divisors, formats))
            })?;
        let (code, divisors) = match plane {
            0 => (formats[0], [1, 1]),
            _ if plane < planes => (formats[usize::from(planes == 2)], divisors),
            _ => return None,
        };
        Some((Self::from_code(code)?, divisors))
    }

    fn entry(self) -> &'static Entry {
        &FORMATS[usize::from(self.0)]
    }

    pub fn code(self) -> u32 {
        self.entry().code
    }

    pub(super) fn name(self) -> &'static str {
        &self.entry().name
    }

    pub(super) fn packing(self) -> Packing {
        self.entry().packing
    }
}
