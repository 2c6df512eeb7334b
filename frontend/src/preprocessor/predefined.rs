//! The macros that every source starts with. Each is made when its name is first met.

use clstep_ir::memory;

use super::definition::{Computed, Macro, Source};
use crate::lexer::{Lexer, Token, TokenKind};
use crate::location::Loc;
use crate::names::{Names, Symbol};
use crate::options::{Options, Standard};
use crate::target::Target;

#[derive(Clone, Debug)]
pub(super) struct Predefined {
    standard: Standard,
    fast_relaxed_math: bool,
    finite_math_only: bool,
    target: Target,
}

impl Predefined {
    pub fn new(options: &Options, target: &Target) -> Predefined {
        Predefined {
            standard: options.standard,
            fast_relaxed_math: options.fast_relaxed_math,
            finite_math_only: options.finite_math_only,
            target: target.clone(),
        }
    }

    /// Whether `#pragma OPENCL EXTENSION` may enable it. printf needs no extension any more.
    pub fn can_enable(&self, extension: &str) -> bool {
        self.target.has(extension) || extension.ends_with("_printf")
    }

    pub fn definition(&self, symbol: Symbol, names: &mut Names) -> Option<Macro> {
        let (source, text) = self.text(&names[symbol])?;
        let tokens = Lexer::tokens_at(&text, Loc::default(), names);
        let name = Token::new(TokenKind::Identifier, symbol, Loc::default());
        Macro::parse(name, &tokens, source, names).ok()
    }

    /// What would follow the name in a `#define`.
    fn text(&self, name: &str) -> Option<(Source, String)> {
        let object = |source, value: &str| Some((source, format!(" {value}")));
        if let Some(value) = self.target.macros.get(name) {
            object(Source::Device, value.as_ref()?)
        } else if let Some(value) = self.device_value(name) {
            object(Source::Device, &value.to_string())
        } else if let Some(what) = computed(name) {
            object(Source::Computed(what), "")
        } else if let Some(text) = self.function_like(name) {
            Some((Source::Language, text.to_owned()))
        } else if let Some(value) = self.enumerated(name) {
            object(Source::Language, &value.to_string())
        } else if let Some(value) = limit(name) {
            object(Source::Language, value)
        } else {
            object(Source::Language, &math_constant(name)?)
        }
    }

    fn device_value(&self, name: &str) -> Option<u32> {
        let is_set = match name {
            "__OPENCL_VERSION__" => return Some(300),
            "__OPENCL_C_VERSION__" => return Some(self.standard.number()),
            "__ENDIAN_LITTLE__" | "__IMAGE_SUPPORT__" | "__CLSTEP__" => true,
            "__FAST_RELAXED_MATH__" => self.fast_relaxed_math,
            "__FINITE_MATH_ONLY__" => return Some(self.finite_math_only.into()),
            _ if name.starts_with("__opencl_c_") => {
                self.standard >= Standard::Cl2_0 && self.target.has(name)
            }
            _ => name.starts_with("cl") && self.target.has(name),
        };
        is_set.then_some(1)
    }

    fn function_like(&self, name: &str) -> Option<&'static str> {
        Some(match name {
            "__kernel_exec" | "kernel_exec" => {
                "(X, typen) __kernel __attribute__((work_group_size_hint(X, 1, 1))) \
                 __attribute__((vec_type_hint(typen)))"
            }
            "ATOMIC_VAR_INIT" if self.standard >= Standard::Cl2_0 => "(value) (value)",
            // Kernels probe for clang's extensions, and have portable code for when they are absent.
            "__has_builtin" | "__has_attribute" | "__has_extension" | "__has_feature" => "(name) 0",
            _ => return None,
        })
    }

    fn enumerated(&self, name: &str) -> Option<u32> {
        Some(match name {
            "__STDC__" => 1,
            "CL_VERSION_1_0" => 100,
            "CL_VERSION_1_1" => 110,
            "CL_VERSION_1_2" => 120,
            "CL_VERSION_2_0" => 200,
            "CL_VERSION_3_0" => 300,
            _ => match name.strip_prefix("CLK_") {
                Some(name) => return clk_constant(name),
                None if self.standard >= Standard::Cl2_0 => return atomic_constant(name),
                None => return None,
            },
        })
    }
}

fn computed(name: &str) -> Option<Computed> {
    match name {
        "__FILE__" => Some(Computed::File),
        "__LINE__" => Some(Computed::Line),
        "__COUNTER__" => Some(Computed::Counter),
        _ => None,
    }
}

/// The constants whose names start with `CLK_`.
fn clk_constant(name: &str) -> Option<u32> {
    /// This list and the next are in the order of their values in the host's API.
    const CHANNEL_ORDERS: &str = "R A RG RA RGB RGBA BGRA ARGB INTENSITY LUMINANCE Rx RGx RGBx \
        DEPTH DEPTH_STENCIL sRGB sRGBx sRGBA sBGRA ABGR";
    const CHANNEL_TYPES: &str = "SNORM_INT8 SNORM_INT16 UNORM_INT8 UNORM_INT16 UNORM_SHORT_565 \
        UNORM_SHORT_555 UNORM_INT_101010 SIGNED_INT8 SIGNED_INT16 SIGNED_INT32 UNSIGNED_INT8 \
        UNSIGNED_INT16 UNSIGNED_INT32 HALF_FLOAT FLOAT UNORM_INT24 UNORM_INT_101010_2";
    let among = |names: &str, first: u32| {
        let index = names.split(' ').position(|known| known == name)?;
        Some(first + index as u32)
    };
    Some(match name {
        "LOCAL_MEM_FENCE" => memory::LOCAL_FENCE,
        "GLOBAL_MEM_FENCE" => memory::GLOBAL_FENCE,
        "IMAGE_MEM_FENCE" => memory::IMAGE_FENCE,
        "NORMALIZED_COORDS_FALSE" | "ADDRESS_NONE" => 0,
        "NORMALIZED_COORDS_TRUE" => 1,
        "ADDRESS_CLAMP_TO_EDGE" => 2,
        "ADDRESS_CLAMP" => 4,
        "ADDRESS_REPEAT" => 6,
        "ADDRESS_MIRRORED_REPEAT" => 8,
        "FILTER_NEAREST" => 0x10,
        "FILTER_LINEAR" => 0x20,
        _ => among(CHANNEL_ORDERS, 0x10B0).or_else(|| among(CHANNEL_TYPES, 0x10D0))?,
    })
}

fn atomic_constant(name: &str) -> Option<u32> {
    Some(match name {
        "ATOMIC_FLAG_INIT" => 0,
        "memory_order_relaxed" => memory::RELAXED,
        "memory_order_acquire" => memory::ACQUIRE,
        "memory_order_release" => memory::RELEASE,
        "memory_order_acq_rel" => memory::ACQ_REL,
        "memory_order_seq_cst" => memory::SEQ_CST,
        "memory_scope_work_item" => memory::SCOPE_WORK_ITEM,
        "memory_scope_sub_group" => memory::SCOPE_SUB_GROUP,
        "memory_scope_work_group" => memory::SCOPE_WORK_GROUP,
        "memory_scope_device" => memory::SCOPE_DEVICE,
        "memory_scope_all_svm_devices" | "memory_scope_all_devices" => memory::SCOPE_ALL_DEVICES,
        _ => return None,
    })
}

/// The limits of the types, and the other constants that are no plain `int`.
fn limit(name: &str) -> Option<&'static str> {
    Some(match name {
        "NULL" => "((void *)0)",
        "__STDC_VERSION__" => "199901L",
        // Fixed, so that the same source always builds to the same program.
        "__DATE__" => "\"Jan  1 1970\"",
        "__TIME__" => "\"00:00:00\"",

        "CHAR_BIT" => "8",
        "CHAR_MAX" | "SCHAR_MAX" => "127",
        "CHAR_MIN" | "SCHAR_MIN" => "(-127 - 1)",
        "UCHAR_MAX" => "255",
        "SHRT_MAX" => "32767",
        "SHRT_MIN" => "(-32767 - 1)",
        "USHRT_MAX" => "65535",
        "INT_MAX" | "FP_ILOGBNAN" => "2147483647",
        "INT_MIN" | "FP_ILOGB0" => "(-2147483647 - 1)",
        "UINT_MAX" => "0xffffffffU",
        "LONG_MAX" => "0x7fffffffffffffffL",
        "LONG_MIN" => "(-0x7fffffffffffffffL - 1)",
        "ULONG_MAX" => "0xffffffffffffffffUL",

        "INFINITY" | "HUGE_VALF" => "__builtin_inff()",
        "HUGE_VAL" => "__builtin_huge_val()",
        "NAN" => "__builtin_nanf(\"\")",
        "HALF_RADIX" | "FLT_RADIX" | "DBL_RADIX" => "2",

        "HALF_DIG" => "3",
        "HALF_MANT_DIG" => "11",
        "HALF_MAX_10_EXP" => "4",
        "HALF_MAX_EXP" => "16",
        "HALF_MIN_10_EXP" => "(-4)",
        "HALF_MIN_EXP" => "(-13)",
        "HALF_MAX" => "0x1.ffcp15h",
        "HALF_MIN" => "0x1p-14h",
        "HALF_EPSILON" => "0x1p-10h",

        "FLT_DIG" => "6",
        "FLT_MANT_DIG" => "24",
        "FLT_MAX_10_EXP" => "38",
        "FLT_MAX_EXP" => "128",
        "FLT_MIN_10_EXP" => "(-37)",
        "FLT_MIN_EXP" => "(-125)",
        "FLT_MAX" | "MAXFLOAT" => "0x1.fffffep127f",
        "FLT_MIN" => "0x1p-126f",
        "FLT_EPSILON" => "0x1p-23f",

        "DBL_DIG" => "15",
        "DBL_MANT_DIG" => "53",
        "DBL_MAX_10_EXP" => "308",
        "DBL_MAX_EXP" => "1024",
        "DBL_MIN_10_EXP" => "(-307)",
        "DBL_MIN_EXP" => "(-1021)",
        "DBL_MAX" => "0x1.fffffffffffffp1023",
        "DBL_MIN" => "0x1p-1022",
        "DBL_EPSILON" => "0x1p-52",
        _ => return None,
    })
}

/// `M_PI` is a double, `M_PI_F` a float and `M_PI_H` a half; likewise the others.
fn math_constant(name: &str) -> Option<String> {
    use std::f64::consts;
    let name = name.strip_prefix("M_")?;
    let (name, suffix) = match name.rsplit_once('_') {
        Some((name, "F")) => (name, "f"),
        Some((name, "H")) => (name, "h"),
        _ => (name, ""),
    };
    let value = match name {
        "E" => consts::E,
        "LOG2E" => consts::LOG2_E,
        "LOG10E" => consts::LOG10_E,
        "LN2" => consts::LN_2,
        "LN10" => consts::LN_10,
        "PI" => consts::PI,
        "PI_2" => consts::FRAC_PI_2,
        "PI_4" => consts::FRAC_PI_4,
        "1_PI" => consts::FRAC_1_PI,
        "2_PI" => consts::FRAC_2_PI,
        "2_SQRTPI" => consts::FRAC_2_SQRT_PI,
        "SQRT2" => consts::SQRT_2,
        "SQRT1_2" => consts::FRAC_1_SQRT_2,
        _ => return None,
    };
    Some(format!("{value}{suffix}"))
}
