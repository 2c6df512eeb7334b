//! Kernels that compute one math function for a list of operands.
//!
//! Each work-item reads the bits of two operands from the first buffer, and writes the bits of its
//! result to the second. All are 64-bit words.

use clstep_ir::Scalar;

pub const MATH_KERNEL: &str = "answer";

/// Calls the function as the user's kernel does, since a compiler may have other code for vectors
/// and for constants. `operands` has the bits of each that is a constant.
pub fn math_kernel(name: &str, scalar: Scalar, lanes: u8, operands: &[Option<u64>]) -> String {
    let (width, first_lane) = match lanes {
        1 => (String::new(), ""),
        _ => (lanes.to_string(), ".s0"),
    };
    let operands = spell_operands(name, scalar, operands, scalar, &width);
    let result = format!("({}){first_lane}", call(name, &operands));
    kernel(scalar, scalar, &result)
}

/// Computes the same function in doubles, at full precision.
pub fn reference_math_kernel(name: &str, scalar: Scalar, operands: &[Option<u64>]) -> String {
    let operands = spell_operands(name, scalar, operands, Scalar::Double, "");
    let full = name.strip_prefix("native_").or(name.strip_prefix("half_"));
    kernel(
        scalar,
        Scalar::Double,
        &call(full.unwrap_or(name), &operands),
    )
}

/// The operands, read as `scalar` and converted to vectors of `to`.
fn spell_operands(
    name: &str,
    scalar: Scalar,
    operands: &[Option<u64>],
    to: Scalar,
    width: &str,
) -> Vec<String> {
    let (from, word, to) = (scalar.name(), unsigned(scalar), to.name());
    let spelt = operands.iter().enumerate().map(|(at, constant)| {
        let bits = match constant {
            Some(bits) => format!("{bits}UL"),
            None => format!("operands[2 * i + {at}]"),
        };
        match (name, at) {
            ("ldexp" | "pown" | "rootn", 1) => format!("(int{width})((int){bits})"),
            _ => format!("({to}{width})(as_{from}(({word}){bits}))"),
        }
    });
    spelt.collect()
}

fn call(name: &str, operands: &[String]) -> String {
    match name {
        "division" | "divide" => operands.join(" / "),
        "recip" => format!("1.0 / {}", operands[0]),
        _ => format!("{name}({})", operands.join(", ")),
    }
}

fn kernel(operand: Scalar, result: Scalar, expression: &str) -> String {
    let pragma = match operand {
        Scalar::Float => "",
        Scalar::Half => "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n",
        _ => "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n",
    };
    format!(
        "{pragma}kernel void {MATH_KERNEL}(global const ulong *operands, global ulong *results) {{\n    \
         size_t i = get_global_id(0);\n    results[i] = as_{}({expression});\n}}\n",
        unsigned(result),
    )
}

/// The unsigned integer as large as a float type.
fn unsigned(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::Half => "ushort",
        Scalar::Float => "uint",
        _ => "ulong",
    }
}
