//! How far Vulkan lets a math function be from its exact result.
//!
//! Unlike OpenCL's, these bounds depend on the operands, and many are inherited from a formula. They
//! are from "Precision and Operation of SPIR-V Instructions". Doubles are held to those of floats.

use std::f64::consts::{LN_2, PI};

use clstep_ir::Scalar;

use super::device_math::ulp;

/// Those that have a bound, as the IR names them.
pub(super) const FUNCTIONS: [&str; 22] = [
    "1 / sqrt", "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cos", "cosh",
    "division", "exp", "exp2", "log", "log2", "pow", "rsqrt", "sin", "sinh", "sqrt", "tan", "tanh",
];

const DIVISION_ULP: f64 = 2.5;
const INVERSE_ROOT_ULP: f64 = 2.0;
/// One ulp of a number is up to two of its reciprocal.
const ROOT_ULP: f64 = 2.0 * INVERSE_ROOT_ULP + DIVISION_ULP;
/// Beyond π the specification sets no bound for a sine. We allow this many ulp of the angle.
const ANGLE_ULP: f64 = 16.0;

/// Whether the result for these operands is whatever the device likes.
pub(super) fn is_undefined(name: &str, [x, y]: [f64; 2]) -> bool {
    match name {
        "pow" => x < 0.0 || x == 0.0 && y <= 0.0,
        "log" | "log2" | "rsqrt" => x <= 0.0,
        "sqrt" | "1 / sqrt" => x < 0.0,
        "asin" | "acos" => x.abs() > 1.0,
        "acosh" => x < 1.0,
        "atanh" => x.abs() >= 1.0,
        "atan2" => x == 0.0 && y == 0.0,
        _ => false,
    }
}

/// The greatest absolute error, which is 0 where it cannot be told.
pub(super) fn allowed_error(name: &str, scalar: Scalar, operands: [f64; 2]) -> f64 {
    let error = Precision {
        is_half: scalar == Scalar::Half,
    }
    .of(name, operands);
    if error.is_finite() && !is_undefined(name, operands) {
        error
    } else {
        0.0
    }
}

struct Precision {
    is_half: bool,
}

impl Precision {
    fn of(&self, name: &str, [x, y]: [f64; 2]) -> f64 {
        let arc = |result: f64| self.pick(4096.0, 5.0) * self.ulp(result);
        // The error of `sqrt(x * x ± 1)`, and of the logarithm of `x` plus that.
        let root = |square: f64| {
            let error = 2.0 * self.ulp((x * x).max(1.0));
            (square + error).sqrt() - (square - error).max(0.0).sqrt()
                + ROOT_ULP * self.ulp(square.sqrt())
        };
        let area = |square: f64| {
            let sum = x + square.sqrt();
            self.log(sum, sum.ln()) + (root(square) + self.ulp(sum)) / sum
        };
        match name {
            "division" => DIVISION_ULP * self.ulp(x / y),
            "rsqrt" => INVERSE_ROOT_ULP * self.ulp(x.sqrt().recip()),
            "sqrt" => ROOT_ULP * self.ulp(x.sqrt()),
            "1 / sqrt" => (2.0 * ROOT_ULP + DIVISION_ULP) * self.ulp(x.sqrt().recip()),
            "exp" => self.exp(x, x.exp()),
            "exp2" => self.exp(x, x.exp2()),
            "log" => self.log(x, x.ln()),
            "log2" => self.log(x, x.log2()),
            "pow" => {
                let (exponent, result) = (y * x.log2(), x.powf(y));
                let error = y.abs() * self.log(x, x.log2()) + self.ulp(exponent);
                result * (LN_2 * error).exp_m1() + self.exp(exponent, result)
            }
            "sin" | "cos" => self.sine(x),
            "tan" => {
                let least_cosine = (x.cos().abs() - self.sine(x)).max(f32::EPSILON.into());
                self.sine(x) * (1.0 + x.tan().abs()) / least_cosine
                    + DIVISION_ULP * self.ulp(x.tan())
            }
            "atan" => arc(x.atan()),
            "atan2" => arc(x.atan2(y)),
            "asin" => arc(x.asin()) + x.abs() * root(1.0 - x * x),
            "acos" => arc(x.acos()) + x.abs() * root(1.0 - x * x),
            "sinh" | "cosh" => self.hyperbolic(x),
            "tanh" => {
                let x = x.clamp(-40.0, 40.0);
                self.hyperbolic(x) * (1.0 + x.tanh().abs()) / x.cosh()
                    + DIVISION_ULP * self.ulp(x.tanh())
            }
            "asinh" => area(x * x + 1.0),
            "acosh" => area(x * x - 1.0),
            "atanh" => {
                let ratio = (1.0 + x) / (1.0 - x);
                0.5 * (self.log(ratio, ratio.ln()) + (4.0 + DIVISION_ULP) * self.ulp(ratio) / ratio)
            }
            _ => 0.0,
        }
    }

    fn pick(&self, float: f64, half: f64) -> f64 {
        if self.is_half { half } else { float }
    }

    fn ulp(&self, value: f64) -> f64 {
        ulp(
            if self.is_half {
                Scalar::Half
            } else {
                Scalar::Float
            },
            value,
        )
    }

    fn exp(&self, x: f64, result: f64) -> f64 {
        (self.pick(3.0, 1.0) + 2.0 * x.abs()) * self.ulp(result)
    }

    fn log(&self, x: f64, result: f64) -> f64 {
        match (0.5..=2.0).contains(&x) {
            true => self.pick(2f64.powi(-21), 2f64.powi(-7)),
            false => 3.0 * self.ulp(result),
        }
    }

    fn sine(&self, x: f64) -> f64 {
        let beyond = if x.abs() > PI {
            ANGLE_ULP * self.ulp(x)
        } else {
            0.0
        };
        self.pick(2f64.powi(-11), 2f64.powi(-7)) + beyond
    }

    fn hyperbolic(&self, x: f64) -> f64 {
        0.5 * (self.exp(x, x.exp()) + self.exp(x, (-x).exp())) + self.ulp(x.cosh())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_follow_the_operands() {
        let (error, ulp) = (
            |name, x| allowed_error(name, Scalar::Float, [x, 2.0]),
            f64::from(f32::EPSILON),
        );
        assert_eq!(error("exp2", 0.0), 3.0 * ulp);
        assert_eq!(error("exp2", 10.0), 23.0 * 1024.0 * ulp);
        assert_eq!(error("log2", 1.0), 2f64.powi(-21));
        assert_eq!(error("log2", 4.0), 6.0 * ulp);
        assert_eq!(error("sin", 0.0), 2f64.powi(-11));
        assert_eq!(error("pow", -3.0), 0.0);
        for name in FUNCTIONS.into_iter().filter(|&it| it != "acosh") {
            assert!((1e-9..2e-3).contains(&error(name, 0.75)), "{name}");
        }
    }
}
