//! `cl_amd_media_ops` and `cl_amd_media_ops2`.

use clstep_ir::Scalar::{Float, Int, UInt, ULong};

use super::family::{BINARY, Family, TERNARY};
use crate::lane::Lane;

type Ternary = for<'a> fn([Lane<'a>; 3]) -> Lane<'a>;

pub(super) fn find(name: &str) -> Option<Family> {
    let words = |f: Ternary| Family::new(&[UInt], TERNARY, move |s| s.map(f));
    let ranking = |f: Ternary| Family::new(&[Int, UInt, Float], TERNARY, move |s| s.map(f));
    let unpack = |index| {
        Family::fixed(&["floatn(uintn)"], move |s| {
            s.map(|[x]| byte(x, index).to(Float))
        })
    };
    let quad = |difference: Difference| {
        Family::fixed(&["ulongn(ulongn, uintn, ulongn)"], move |s| {
            s.map(|x| qsad(x, difference))
        })
    };
    Some(match name.strip_prefix("amd_")? {
        "pack" => Family::fixed(&["uint(float4)"], |s| {
            let lanes = s.lanes(0);
            vec![sum_of_four(|i| {
                byte(lanes[i as usize].to(UInt), 0) << (8 * i)
            })]
        }),
        "unpack0" => unpack(0),
        "unpack1" => unpack(1),
        "unpack2" => unpack(2),
        "unpack3" => unpack(3),
        "bitalign" => words(|[high, low, bits]| funnel(high, low, bits)),
        "bytealign" => words(|[high, low, bytes]| funnel(high, low, bytes << 3)),
        "lerp" => words(|[x, y, up]| {
            sum_of_four(|i| ((byte(x, i) + byte(y, i) + (byte(up, i) & 1)) >> 1) << (8 * i))
        }),
        "sad" => words(|[x, y, sum]| sum + sad(x, y, plain)),
        "sadhi" => words(|[x, y, sum]| sum + (sad(x, y, plain) << 16)),
        "msad" => words(|[x, y, sum]| sum + sad(x, y, masked)),
        "sadw" => words(|[x, y, sum]| {
            sum + (x & 0xffff).abs_diff(y & 0xffff) + (x >> 16).abs_diff(y >> 16)
        }),
        "sadd" => words(|[x, y, sum]| sum + x.abs_diff(y)),
        "sad4" => Family::fixed(&["uint(uint4, uint4, uint)"], |s| {
            let (x, y) = (s.lanes(0), s.lanes(1));
            vec![s.scalar(2) + sum_of_four(|i| sad(x[i as usize], y[i as usize], plain))]
        }),
        "qsad" => quad(plain),
        "mqsad" => quad(masked),
        "bfm" => Family::new(&[UInt], BINARY, |s| {
            s.map(|[width, offset]| ((width.literal(1) << width) - 1) << offset)
        }),
        "bfe" => Family::new(&[Int, UInt], &["Tn(Tn, uintn, uintn)"], |s| {
            s.map(bit_field)
        }),
        "min3" => ranking(|[x, y, z]| lesser(lesser(x, y), z)),
        "max3" => ranking(|[x, y, z]| greater(greater(x, y), z)),
        "median3" => ranking(|[x, y, z]| greater(lesser(x, y), lesser(greater(x, y), z))),
        _ => return None,
    })
}

fn byte(x: Lane, index: i64) -> Lane {
    (x >> (8 * index)) & 0xff
}

fn sum_of_four<'a>(term: impl Fn(i64) -> Lane<'a>) -> Lane<'a> {
    term(0) + term(1) + term(2) + term(3)
}

/// The low word of two, after a shift to the right by `bits` modulo 32.
fn funnel<'a>(high: Lane<'a>, low: Lane<'a>, bits: Lane<'a>) -> Lane<'a> {
    (low >> bits) | ((high << 1) << !bits)
}

type Difference = for<'a> fn(Lane<'a>, Lane<'a>) -> Lane<'a>;

fn plain<'a>(x: Lane<'a>, y: Lane<'a>) -> Lane<'a> {
    x.abs_diff(y)
}

/// The difference of two bytes, or 0 if the reference is 0.
fn masked<'a>(x: Lane<'a>, reference: Lane<'a>) -> Lane<'a> {
    x.abs_diff(reference).unless(reference.equals(0), 0)
}

/// The sum of the differences of four bytes.
fn sad<'a>(x: Lane<'a>, y: Lane<'a>, difference: Difference) -> Lane<'a> {
    sum_of_four(|i| difference(byte(x, i), byte(y, i)))
}

/// Adds to each 16-bit part of `sums` the differences for a window that starts one byte further.
fn qsad<'a>([x, reference, sums]: [Lane<'a>; 3], difference: Difference) -> Lane<'a> {
    sum_of_four(|i| {
        let window = sad((x >> (8 * i)).to(UInt), reference, difference).to(ULong);
        (((sums >> (16 * i)) + window) & 0xffff) << (16 * i)
    })
}

fn bit_field<'a>([x, offset, width]: [Lane<'a>; 3]) -> Lane<'a> {
    let width = width & 31;
    (((x >> offset) << -width) >> -width).unless(width.equals(0), 0)
}

fn lesser<'a>(x: Lane<'a>, y: Lane<'a>) -> Lane<'a> {
    if x.scalar.is_float() {
        x.fmin(y)
    } else {
        x.min(y)
    }
}

fn greater<'a>(x: Lane<'a>, y: Lane<'a>) -> Lane<'a> {
    if x.scalar.is_float() {
        x.fmax(y)
    } else {
        x.max(y)
    }
}
