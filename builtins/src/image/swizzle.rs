//! How an image view rearranges the lanes that are read through it.

use std::fmt;
use std::str::FromStr;

use clstep_ir::Texel;

use super::format::ParseError;
use super::packing::{Color, one};

/// In the order of `VkComponentSwizzle`, from 1.
const SOURCES: &str = "01rgba";

/// For each lane, a place in [`SOURCES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Swizzle([u8; 4]);

impl Swizzle {
    pub const IDENTITY: Swizzle = Swizzle([2, 3, 4, 5]);

    /// From a `VkComponentMapping`.
    pub fn from_vulkan(codes: [u32; 4]) -> Swizzle {
        Swizzle(std::array::from_fn(|lane| match codes[lane] {
            code @ 1..=6 => code as u8 - 1,
            _ => Self::IDENTITY.0[lane],
        }))
    }

    pub fn vulkan_codes(self) -> [u32; 4] {
        self.0.map(|source| u32::from(source) + 1)
    }

    pub(super) fn apply(self, color: Color, texel: Texel) -> Color {
        let [r, g, b, a] = color;
        let sources = [0, one(texel), r, g, b, a];
        self.0.map(|source| sources[usize::from(source)])
    }
}

impl fmt::Display for Swizzle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut sources = self.0.into_iter().map(usize::from);
        sources.try_for_each(|at| f.write_str(&SOURCES[at..=at]))
    }
}

impl FromStr for Swizzle {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Swizzle, ParseError> {
        let source = |letter: char| Some(SOURCES.find(letter.to_ascii_lowercase())? as u8);
        let sources: Option<Vec<u8>> = text.chars().map(source).collect();
        let swizzle = sources.and_then(|sources| sources.try_into().ok());
        swizzle.map(Swizzle).ok_or_else(|| {
            ParseError(format!(
                "`{text}` is no swizzle; write four of r, g, b, a, 0 and 1, such as bgr1"
            ))
        })
    }
}
