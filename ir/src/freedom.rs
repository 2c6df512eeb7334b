//! How a correct device's result may differ from the emulator's.
//!
//! The code that defines a built-in marks the instructions that it emits. Running ignores the
//! marks; comparison reads them to tell a device's right from its fault. Plain arithmetic needs no
//! mark, since its operation says what it is.

use cranelift_entity::entity_impl;

use crate::types::Scalar;

/// One use of a built-in. All the instructions and lanes of that use share it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FreedomId(u32);
entity_impl!(FreedomId, "freedom");

/// The names in it are for messages, and for asking a device about the same built-in.
#[derive(Clone, Debug, PartialEq)]
pub enum Freedom {
    /// On a call that computes one lane of a math function.
    Function {
        function: MathFunction,
        /// The [`Freedom::Formula`] that the call is a step of, if any.
        formula: Option<FreedomId>,
    },
    /// On a call with the operands `a`, `b` and `c`: `a * b + c` may be rounded once or twice.
    MultiplyAdd,
    /// On each step of a built-in, such as `normalize`, that a device may compute by other steps.
    /// Each step may be off by `ulp`.
    Formula { name: String, ulp: u32 },
    /// On a read of an image. Each lane may be off by `ulp`, or by `linear_ulp` if the value of its
    /// sampler operand asks for a linear filter.
    ImageRead {
        name: String,
        ulp: u32,
        /// `None` where the read cannot filter.
        linear_ulp: Option<u32>,
    },
}

/// A function of one or two numbers, whose last bits each device chooses for itself.
#[derive(Clone, Debug, PartialEq)]
pub struct MathFunction {
    pub name: String,
    /// The type of its result and of its first operand.
    pub scalar: Scalar,
    /// The width of the vectors that it was called with; 1 for scalars.
    pub lanes: u8,
    /// The greatest error allowed. `None` where the specification sets no bound.
    pub ulp: Option<f64>,
    /// Whether it is division or the square root, which a build can ask to have rounded correctly.
    pub is_basic: bool,
}

impl MathFunction {
    /// What [`Binary::FDiv`](crate::Binary::FDiv) computes.
    pub fn division(scalar: Scalar) -> MathFunction {
        MathFunction {
            name: "division".into(),
            scalar,
            lanes: 1,
            ulp: Some(if scalar == Scalar::Float { 2.5 } else { 0.5 }),
            is_basic: true,
        }
    }
}
