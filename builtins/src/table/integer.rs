//! Integer functions.

use clstep_ir::{Binary, Scalar, Unary};

use super::convert::saturate;
use super::family::{BINARY, Family, TERNARY, UNARY};
use crate::lane::{Lane, limits};
use crate::signature::{INTEGERS, integer};

pub(super) fn find(name: &str) -> Option<Family> {
    let counting = |op| Family::new(INTEGERS, UNARY, move |s| s.map(|[x]| x.unary(op)));
    let binary = |f: for<'a> fn(Lane<'a>, Lane<'a>) -> Lane<'a>| {
        Family::new(INTEGERS, BINARY, move |s| s.map(|[x, y]| f(x, y)))
    };
    const WORDS: &[Scalar] = &[Scalar::Int, Scalar::UInt];
    Some(match name {
        "abs" => Family::new(INTEGERS, &["Un(Tn)"], |s| {
            s.map(|[x]| if x.scalar.is_signed() { x.max(-x) } else { x })
        }),
        "abs_diff" => Family::new(INTEGERS, &["Un(Tn, Tn)"], |s| s.map(|[x, y]| x.abs_diff(y))),
        "add_sat" => binary(add_sat),
        "sub_sat" => binary(sub_sat),
        "hadd" => binary(|x, y| (x & y) + ((x ^ y) >> 1)),
        "rhadd" => binary(|x, y| (x | y) - ((x ^ y) >> 1)),
        "mul_hi" => binary(mul_hi),
        "rotate" => binary(|x, y| x.binary(Binary::RotateLeft, y)),
        "clz" => counting(Unary::Clz),
        "ctz" => counting(Unary::Ctz).since(200),
        "popcount" => counting(Unary::Popcount),
        "mad_hi" => Family::new(INTEGERS, TERNARY, |s| s.map(|[x, y, z]| mul_hi(x, y) + z)),
        "mad_sat" => Family::new(INTEGERS, TERNARY, |s| s.map(mad_sat)),
        "upsample" => Family::new(&INTEGERS[..6], &["Wn(Tn, Un)"], |s| {
            let wide = s.result().0;
            s.map(|[high, low]| (high.to(wide) << high.bit_count()) | low.to(wide))
        }),
        // The result for operands beyond 24 bits is the implementation's choice.
        "mul24" => Family::new(WORDS, BINARY, |s| s.map(|[x, y]| mul24(x, y))),
        "mad24" => Family::new(WORDS, TERNARY, |s| s.map(|[x, y, z]| mul24(x, y) + z)),
        _ => return None,
    })
}

fn mul24<'a>(x: Lane<'a>, y: Lane<'a>) -> Lane<'a> {
    match x.scalar.is_signed() {
        true => x.binary(Binary::SMul24, y),
        false => x.binary(Binary::UMul24, y),
    }
}

fn mul_hi<'a>(x: Lane<'a>, y: Lane<'a>) -> Lane<'a> {
    x.binary(
        if x.scalar.is_signed() {
            Binary::SMulHigh
        } else {
            Binary::UMulHigh
        },
        y,
    )
}

/// The least value of a signed type if `x` is negative, and else the greatest.
fn extreme(x: Lane) -> Lane {
    (x >> (x.bit_count() - 1)) ^ limits(x.scalar).1 as i64
}

pub(super) fn add_sat<'a>(x: Lane<'a>, y: Lane<'a>) -> Lane<'a> {
    if !x.scalar.is_signed() {
        return x + y.min(!x);
    }
    let sum = x + y;
    sum.unless(((sum ^ x) & (sum ^ y)).sign_bit(), extreme(x))
}

fn sub_sat<'a>(x: Lane<'a>, y: Lane<'a>) -> Lane<'a> {
    if !x.scalar.is_signed() {
        return x - y.min(x);
    }
    let difference = x - y;
    difference.unless(((x ^ y) & (difference ^ x)).sign_bit(), extreme(x))
}

fn mad_sat<'a>([x, y, z]: [Lane<'a>; 3]) -> Lane<'a> {
    let (size, is_signed) = (x.scalar.size(), x.scalar.is_signed());
    if size < 8 {
        let wide = integer(size * 2, is_signed);
        return saturate(x.to(wide) * y.to(wide) + z.to(wide), x.scalar);
    }
    let (high, low) = (mul_hi(x, y), x * y);
    if !is_signed {
        return add_sat(low, z).unless(high.differs(0), -1);
    }
    let sum = low + z;
    let high = high + (z >> 63) + sum.unsigned().below(low.unsigned()).to(x.scalar);
    sum.unless(high.differs(sum >> 63), extreme(high))
}
