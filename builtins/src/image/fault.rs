//! The ways in which a read or a write of an image goes wrong.

use clstep_ir::Texel;

use super::format::Format;
use super::layout::{Image, coordinate_count};

/// An access whose result the specification leaves undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("pixel {} is outside the image", point(*at, *dimensions))]
    OutOfRange { at: [i64; 3], dimensions: usize },
    #[error("mip level {level} is outside the image, whose last is {}", levels - 1)]
    NoSuchLevel { level: i64, levels: u32 },
    #[error("an image of format {format} needs {}", accessor(*format))]
    WrongType { format: Format },
    #[error(
        "a block cannot be read or written in an image of format {format}, whose pixels have over 4 bytes"
    )]
    WideForBlock { format: Format },
    #[error("{0}")]
    BadSampler(&'static str),
}

impl Fault {
    pub(super) fn out_of_range(image: &Image, at: [i64; 3]) -> Fault {
        Fault::OutOfRange {
            at,
            dimensions: coordinate_count(image.shape),
        }
    }

    pub fn is_out_of_range(&self) -> bool {
        matches!(self, Fault::OutOfRange { .. } | Fault::NoSuchLevel { .. })
    }
}

fn point(at: [i64; 3], dimensions: usize) -> String {
    let parts: Vec<_> = at[..dimensions].iter().map(i64::to_string).collect();
    format!("({})", parts.join(", "))
}

fn accessor(format: Format) -> &'static str {
    match (format, format.texel()) {
        (Format::Vulkan(_), Texel::Float) => "to be declared with floats",
        (Format::Vulkan(_), _) => "to be declared with integers",
        (_, Texel::Float) => "the function that ends in `imagef`",
        (_, Texel::Signed) => "the function that ends in `imagei`",
        (_, Texel::Unsigned | Texel::Byte) => "the function that ends in `imageui`",
    }
}
