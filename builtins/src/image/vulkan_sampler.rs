//! The state of a `VkSampler`, and its form in text.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::format::ParseError;
use super::packing::Color;
use super::sampler::Filter;

/// Declares the cases of one of Vulkan's enumerations in their order, with their names in text.
macro_rules! numbered_cases {
    ($name:ident { $($case:ident $word:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum $name { $($case,)* }

        impl $name {
            const ALL: &[Self] = &[$(Self::$case,)*];

            pub fn from_code(code: u32) -> Option<Self> {
                Self::ALL.get(code as usize).copied()
            }

            pub fn code(self) -> u32 {
                self as u32
            }

            fn name(self) -> &'static str {
                match self { $(Self::$case => $word,)* }
            }

            fn named(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|case| case.name() == word)
            }
        }
    };
}

numbered_cases! {
    AddressMode {
        Repeat "repeat",
        MirroredRepeat "mirrored-repeat",
        ClampToEdge "clamp-to-edge",
        ClampToBorder "clamp-to-border",
        MirrorClampToEdge "mirror-clamp-to-edge",
    }
}

numbered_cases! {
    CompareOp {
        Never "never",
        Less "less",
        Equal "equal",
        LessOrEqual "less-or-equal",
        Greater "greater",
        NotEqual "not-equal",
        GreaterOrEqual "greater-or-equal",
        Always "always",
    }
}

numbered_cases! {
    Reduction {
        WeightedAverage "weighted-average",
        Min "min",
        Max "max",
    }
}

/// The colour outside an image, in floats or integers as the image's format has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Border {
    TransparentBlack,
    OpaqueBlack,
    OpaqueWhite,
    Custom(Color),
}

const BORDERS: [(Border, &str); 3] = [
    (Border::TransparentBlack, "transparent-black"),
    (Border::OpaqueBlack, "opaque-black"),
    (Border::OpaqueWhite, "opaque-white"),
];

impl Border {
    /// `custom` counts only where the `VkBorderColor` is a custom one.
    pub fn from_vulkan(code: u32, custom: Color) -> Border {
        (BORDERS.get(code as usize / 2)).map_or(Border::Custom(custom), |&(border, _)| border)
    }

    fn named(word: &str) -> Option<Border> {
        if let Some(&(border, _)) = BORDERS.iter().find(|(_, name)| *name == word) {
            return Some(border);
        }
        let lanes = word.split('/').map(|lane| match lane.strip_prefix("0x") {
            Some(bits) => u32::from_str_radix(bits, 16).ok(),
            None => lane.parse().ok().map(f32::to_bits),
        });
        let lanes: Vec<u32> = lanes.collect::<Option<_>>()?;
        lanes.try_into().ok().map(Border::Custom)
    }
}

impl Filter {
    /// From a `VkFilter` or a `VkSamplerMipmapMode`. `None` for a cubic one.
    pub fn from_vulkan(code: u32) -> Option<Filter> {
        [Filter::Nearest, Filter::Linear]
            .get(code as usize)
            .copied()
    }

    fn named(word: &str) -> Option<Filter> {
        let filters = [Filter::Nearest, Filter::Linear];
        filters.into_iter().find(|filter| filter.name() == word)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct VulkanSampler {
    pub mag_filter: Filter,
    pub min_filter: Filter,
    pub mipmap: Filter,
    pub address: [AddressMode; 3],
    pub lod_bias: f32,
    pub min_lod: f32,
    pub max_lod: f32,
    pub compare: Option<CompareOp>,
    pub border: Border,
    pub reduction: Reduction,
    pub is_unnormalized: bool,
    /// For a device alone: the emulator's filter is isotropic, which Vulkan allows.
    pub max_anisotropy: Option<f32>,
}

impl Default for VulkanSampler {
    fn default() -> VulkanSampler {
        VulkanSampler {
            mag_filter: Filter::Nearest,
            min_filter: Filter::Nearest,
            mipmap: Filter::Nearest,
            address: [AddressMode::ClampToEdge; 3],
            lod_bias: 0.0,
            min_lod: 0.0,
            max_lod: 1000.0,
            compare: None,
            border: Border::TransparentBlack,
            reduction: Reduction::WeightedAverage,
            is_unnormalized: false,
            max_anisotropy: None,
        }
    }
}

impl VulkanSampler {
    /// Each `KEY=VALUE` that it has.
    fn settings(&self) -> Vec<String> {
        let border = match self.border {
            Border::Custom(color) => color.map(|lane| format!("{lane:#x}")).join("/"),
            known => (BORDERS.iter().filter(|(border, _)| *border == known))
                .map(|(_, name)| *name)
                .collect(),
        };
        let mut settings = vec![
            format!("min={}", self.min_filter.name()),
            format!("v={}", self.address[1].name()),
            format!("w={}", self.address[2].name()),
            format!("mipmap={}", self.mipmap.name()),
            format!("bias={}", self.lod_bias),
            format!("min-lod={}", self.min_lod),
            format!("max-lod={}", self.max_lod),
            format!("border={border}"),
            format!("reduction={}", self.reduction.name()),
        ];
        settings.extend(self.compare.map(|op| format!("compare={}", op.name())));
        settings.extend(self.max_anisotropy.map(|it| format!("anisotropy={it}")));
        settings
    }

    fn set_word(&mut self, word: &str) -> Option<()> {
        match (word, Filter::named(word)) {
            (_, Some(filter)) => (self.mag_filter, self.min_filter) = (filter, filter),
            ("normalized", _) => self.is_unnormalized = false,
            ("unnormalized", _) => self.is_unnormalized = true,
            _ => self.address = [AddressMode::named(word)?; 3],
        }
        Some(())
    }

    fn set(&mut self, key: &str, value: &str) -> Option<()> {
        let number = || value.parse().ok().filter(|it: &f32| !it.is_nan());
        match key {
            "mag" => self.mag_filter = Filter::named(value)?,
            "min" => self.min_filter = Filter::named(value)?,
            "mipmap" => self.mipmap = Filter::named(value)?,
            "u" => self.address[0] = AddressMode::named(value)?,
            "v" => self.address[1] = AddressMode::named(value)?,
            "w" => self.address[2] = AddressMode::named(value)?,
            "bias" => self.lod_bias = number()?,
            "min-lod" => self.min_lod = number()?,
            "max-lod" => self.max_lod = number()?,
            "border" => self.border = Border::named(value)?,
            "compare" => self.compare = Some(CompareOp::named(value)?),
            "reduction" => self.reduction = Reduction::named(value)?,
            "anisotropy" => self.max_anisotropy = Some(number()?),
            _ => return None,
        }
        Some(())
    }
}

/// A filter and an address mode, and then only the settings that those do not imply.
impl fmt::Display for VulkanSampler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let plain = VulkanSampler {
            min_filter: self.mag_filter,
            address: [self.address[0]; 3],
            ..VulkanSampler::default()
        };
        write!(f, "{},{}", self.mag_filter.name(), self.address[0].name())?;
        if self.is_unnormalized {
            f.write_str(",unnormalized")?;
        }
        let implied = plain.settings();
        let mut settings = self.settings().into_iter();
        settings.try_for_each(|setting| match implied.contains(&setting) {
            true => Ok(()),
            false => write!(f, ",{setting}"),
        })
    }
}

/// Words and settings in any order, such as `linear,repeat,mipmap=linear`.
impl FromStr for VulkanSampler {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<VulkanSampler, ParseError> {
        let mut parts: Vec<_> = text.split(',').map(str::trim).collect();
        // A setting refines a word, wherever that stands.
        parts.sort_by_key(|part| part.contains('='));
        let mut sampler = VulkanSampler::default();
        for part in parts.into_iter().filter(|part| !part.is_empty()) {
            let plain = part.to_ascii_lowercase().replace('_', "-");
            let done = match plain.split_once('=') {
                Some((key, value)) => sampler.set(key.trim(), value.trim()),
                None => sampler.set_word(&plain),
            };
            done.ok_or_else(|| {
                let modes: Vec<_> = AddressMode::ALL.iter().map(|mode| mode.name()).collect();
                ParseError(format!(
                    "`{part}` is no part of a shader's sampler, which has a filter (nearest, \
                     linear), an address mode ({}), may be unnormalized, and takes settings such \
                     as mipmap=linear, max-lod=2, border=opaque-white or compare=less",
                    modes.join(", ")
                ))
            })?;
        }
        Ok(sampler)
    }
}
