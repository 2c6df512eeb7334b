use std::cmp::Ordering;

use clstep_ir::Scalar;

use crate::support::{NUMBERS, check, compile, from_bits, integer, random, saturated, to_bits};

/// Values at and around the powers of two, with both signs, and some at random.
fn samples(scalar: Scalar) -> Vec<u64> {
    let powers = [
        -150, -25, -14, -1, 0, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64, 128,
    ];
    let centres = powers
        .map(|e| 2f64.powi(e))
        .into_iter()
        .chain([2.5, 65520.0, f64::INFINITY]);
    let near = centres
        .flat_map(|x| [x, -x])
        .flat_map(|x| [-1, 0, 1, 3].map(|step| to_bits(scalar, x).wrapping_add_signed(step)));
    near.chain((0..40).map(random))
        .map(|bits| bits & scalar.ty().mask())
        .collect()
}

fn each_conversion(
    to: &[Scalar],
    saturation: &str,
    test: impl Fn(Scalar, Scalar, &str, u64, u64) -> bool,
) {
    for (from, &to) in NUMBERS
        .into_iter()
        .flat_map(|from| to.iter().map(move |to| (from, to)))
    {
        for mode in ["", "_rte", "_rtz", "_rtp", "_rtn"] {
            let call = format!("convert_{}{saturation}{mode}({})", to.name(), from.name());
            let compiled = compile(&call);
            for x in samples(from) {
                let found = compiled.run(&[x])[0];
                assert!(
                    test(from, to, mode, x, found),
                    "{call} of {x:#x} is not {found:#x}"
                );
            }
        }
    }
}

#[test]
fn conversions_to_integers_round_and_saturate() {
    each_conversion(&NUMBERS[..8], "_sat", |from, to, mode, bits, found| {
        let x = from_bits(from, bits);
        let whole = match mode {
            _ if !from.is_float() => integer(from, bits),
            "_rte" => x.round_ties_even() as i128,
            "_rtp" => x.ceil() as i128,
            "_rtn" => x.floor() as i128,
            _ => x as i128,
        };
        integer(to, found) == saturated(to, whole)
    });
}

#[test]
fn directed_conversions_give_the_nearest_float_on_their_side() {
    each_conversion(&NUMBERS[8..], "", |from, to, mode, bits, found| {
        let (x, result) = (from_bits(from, bits), from_bits(to, found));
        let compare = |y: f64| match from.is_float() || y.abs() < 1.0 {
            true => y.partial_cmp(&x),
            false => Some((y as i128).cmp(&integer(from, bits))),
        };
        let side = match mode {
            _ if x.is_nan() => return result.is_nan(),
            _ if compare(result) == Some(Ordering::Equal) => return true,
            "_rtp" => Ordering::Greater,
            "_rtn" => Ordering::Less,
            "_rtz" => 0f64.total_cmp(&x),
            _ if from.is_float() || to == Scalar::Half => return found == to_bits(to, x),
            _ if to == Scalar::Float => return result == f64::from(integer(from, bits) as f32),
            _ => return result == x,
        };
        let is_outwards = (side == Ordering::Less) == result.is_sign_positive();
        let neighbour = from_bits(to, if is_outwards { found + 1 } else { found - 1 });
        compare(result) == Some(side) && compare(neighbour) == Some(side.reverse())
    });
}

#[test]
fn a_double_is_rounded_to_a_half_once() {
    let (tie, step) = (1.0 + 2f64.powi(-11), 2f64.powi(-10));
    check(
        "convert_half2(double2)",
        &[tie, tie + 1e-12],
        &[1.0, 1.0 + step],
    );
}

#[test]
fn reinterpretation_is_little_endian() {
    assert_eq!(
        compile("as_uint(uchar4)").run(&[1, 2, 3, 0xff]),
        [0xff03_0201]
    );
    assert_eq!(
        compile("as_short4(double)").run(&[0x8000_0003_0002_0001]),
        [1, 2, 3, 0x8000]
    );
    assert_eq!(
        compile("as_long2(int3)").run(&[0xffff_ffff, 1, 2]),
        [0x1_ffff_ffff, 2]
    );
    assert_eq!(compile("as_int4(float3)").run(&[1, 2, 3]), [1, 2, 3, 0]);
    assert_eq!(compile("as_char3(half2)").run(&[0x0201, 0x0403]), [1, 2, 3]);
}
