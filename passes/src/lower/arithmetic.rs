//! The checks of arithmetic. Each is exact for the operations that the source spells, and sees
//! nothing inside a built-in.
//!
//! - `division-by-zero`: an integer `/` or `%` whose divisor is zero.
//! - `overflow`: a signed `+`, `-`, `*` or `/` whose true result its type cannot hold. Shifts are
//!   defined for every operand in OpenCL C. Also an operand of `mul24` or `mad24` beyond 24 bits.
//! - `conversion`: a float converted without `_sat` to an integer type that cannot hold it.
//! - `nan`: an operation that makes a NaN out of no NaN, or an infinity out of finite operands.

use clstep_ir::{Binary, Cast, Compare, Inst, Op, Ty, Unary, Value};

use super::Lowering;
use crate::Event;
use crate::edit::Edit;

impl Lowering<'_> {
    pub(super) fn arithmetic(&mut self, inst: &Inst, args: &[Value], ty: Ty) -> Value {
        let plain = match inst.op {
            Op::Binary(Binary::SAdd) => Op::Binary(Binary::Add),
            Op::Binary(Binary::SSub) => Op::Binary(Binary::Sub),
            Op::Binary(Binary::SMul | Binary::SMul24 | Binary::UMul24) => Op::Binary(Binary::Mul),
            Op::Cast(Cast::FloatToSigned) => Op::Cast(Cast::FloatToSignedSat),
            Op::Cast(Cast::FloatToUnsigned) => Op::Cast(Cast::FloatToUnsignedSat),
            ref op => op.clone(),
        };
        let result = self.b.value(plain, args, ty);
        match inst.op {
            Op::Binary(Binary::FAdd | Binary::FSub | Binary::FMul | Binary::FDiv)
            | Op::Unary(Unary::Sqrt)
            | Op::Cast(Cast::FloatToFloat)
            | Op::Fma => self.check_finite(args, result),
            Op::Binary(Binary::SMul24) => self.check_24_bits(args, true),
            Op::Binary(Binary::UMul24) => self.check_24_bits(args, false),
            Op::Binary(op) => {
                self.check_division(op, args[1]);
                self.check_overflow(op, args[0], args[1], result);
            }
            Op::Cast(Cast::FloatToSigned) => self.check_conversion(args[0], ty, true),
            Op::Cast(Cast::FloatToUnsigned) => self.check_conversion(args[0], ty, false),
            _ => {}
        }
        result
    }

    fn check_division(&mut self, op: Binary, divisor: Value) {
        if self.checks.division
            && matches!(
                op,
                Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem
            )
        {
            let is_zero = self.b.compare_with(Compare::Eq, divisor, 0);
            self.hook(Event::DivisionByZero, is_zero, &[], &[]);
        }
    }

    fn check_overflow(&mut self, op: Binary, left: Value, right: Value, result: Value) {
        if !self.checks.overflow {
            return;
        }
        let b = &mut self.b;
        let sign = b.ty(result).bits() - 1;
        let (operator, overflows) = match op {
            Binary::SAdd | Binary::SSub => {
                let (first, second) = if op == Binary::SAdd {
                    (right, result)
                } else {
                    (left, right)
                };
                let both =
                    [(left, result), (first, second)].map(|(x, y)| b.binary(Binary::Xor, x, y));
                let signs = b.binary(Binary::And, both[0], both[1]);
                (
                    if op == Binary::SAdd { '+' } else { '-' },
                    b.compare_with(Compare::SLt, signs, 0),
                )
            }
            Binary::SMul => {
                let high = b.binary(Binary::SMulHigh, left, right);
                let extension = b.binary_with(Binary::SShr, result, sign.into());
                ('*', b.compare(Compare::Ne, high, extension))
            }
            Binary::SDiv => {
                let is_least = b.compare_with(Compare::Eq, left, 1 << sign);
                let is_minus_one = b.compare_with(Compare::Eq, right, u64::MAX);
                ('/', b.binary(Binary::And, is_least, is_minus_one))
            }
            _ => return,
        };
        self.hook(Event::Overflow { operator }, overflows, &[left, right], &[]);
    }

    fn check_24_bits(&mut self, operands: &[Value], is_signed: bool) {
        if !self.checks.overflow {
            return;
        }
        let fits = [0, 1].map(|index| {
            let bias = u64::from(is_signed) << 23;
            let moved = self.b.binary_with(Binary::Add, operands[index], bias);
            self.b.compare_with(Compare::ULt, moved, 1 << 24)
        });
        let both_fit = self.b.binary(Binary::And, fits[0], fits[1]);
        let (is_fault, wide) = (
            self.b.not(both_fit),
            self.b.select(fits[0], operands[1], operands[0]),
        );
        self.hook(Event::Beyond24Bits { is_signed }, is_fault, &[wide], &[]);
    }

    fn check_conversion(&mut self, value: Value, to: Ty, is_signed: bool) {
        if !self.checks.conversion {
            return;
        }
        let (from, b) = (self.b.ty(value), &mut self.b);
        let end = 2f64.powi(to.bits() as i32 - i32::from(is_signed));
        let (least, end) = (
            b.float(from, if is_signed { -end } else { 0.0 }),
            b.float(from, end),
        );
        let whole = b.unary(Unary::Trunc, value);
        let (above, below) = (
            b.compare(Compare::FLe, least, whole),
            b.compare(Compare::FLt, whole, end),
        );
        let fits = b.binary(Binary::And, above, below);
        let is_fault = b.not(fits);
        self.hook(Event::Conversion { to, is_signed }, is_fault, &[value], &[]);
    }

    pub(super) fn check_finite(&mut self, args: &[Value], result: Value) {
        if !self.checks.nan || !self.b.ty(result).is_float() {
            return;
        }
        let mut made = self.is_nan_or_not_finite(result);
        for &arg in args {
            if self.b.ty(arg).is_float() {
                let had = self.is_nan_or_not_finite(arg);
                made = [0, 1].map(|kind| {
                    let lacked = self.b.not(had[kind]);
                    self.b.binary(Binary::And, made[kind], lacked)
                });
            }
        }
        let is_fault = self.b.binary(Binary::Or, made[0], made[1]);
        self.hook(Event::NotFinite, is_fault, &[result], &[]);
    }

    fn is_nan_or_not_finite(&mut self, value: Value) -> [Value; 2] {
        let b = &mut self.b;
        let (magnitude, infinity) = (
            b.unary(Unary::FAbs, value),
            b.float(b.ty(value), f64::INFINITY),
        );
        let is_finite = b.compare(Compare::FLt, magnitude, infinity);
        [b.compare(Compare::FNe, value, value), b.not(is_finite)]
    }
}
