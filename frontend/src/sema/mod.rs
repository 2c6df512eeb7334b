//! Type checking and lowering.

use crate::options::Standard;

pub fn is_builtin_type(name: &str, _: Standard) -> bool {
    matches!(name, "uint" | "size_t" | "int2" | "float4")
}
