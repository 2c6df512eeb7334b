use std::f64::consts::PI;

use clstep_ir::Scalar::{self, Double, Float, Half};

use crate::support::{check, compile, from_bits, is_same, to_bits};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;
const SPECIAL: [f64; 15] = [
    0., -0., 0.5, -0.5, 1., -1., 2., -2., 3., -3., 1e4, -1e4, INF, -INF, NAN,
];

/// The same where the exact result is special or a small integer, and else close.
fn agrees(scalar: Scalar, found: f64, exact: f64) -> bool {
    let expected = from_bits(scalar, to_bits(scalar, exact));
    let is_prescribed = !exact.is_normal() || (exact.fract() == 0.0 && exact.abs() < 2048.0);
    is_same(found, expected) || (!is_prescribed && (found / expected - 1.0).abs() < 1e-3)
}

#[test]
fn special_arguments_give_what_c99_prescribes() {
    type Reference = fn(f64, f64) -> f64;
    macro_rules! unary {
        ($($name:ident)*) => { [$((stringify!($name), 1, (|x, _| libm::$name(x)) as Reference)),*] };
    }
    let unary = unary!(acos acosh asin asinh atan atanh cbrt ceil cos cosh exp exp2 exp10 expm1
        floor log log2 log10 log1p rint round sin sinh sqrt tan tanh trunc);
    let others: [(&str, usize, Reference); 10] = [
        ("acospi", 1, |x, _| x.acos() / PI),
        ("asinpi", 1, |x, _| x.asin() / PI),
        ("atanpi", 1, |x, _| x.atan() / PI),
        ("rsqrt", 1, |x, _| 1.0 / x.sqrt()),
        ("atan2", 2, libm::atan2),
        ("atan2pi", 2, |y, x| y.atan2(x) / PI),
        ("copysign", 2, libm::copysign),
        ("fdim", 2, libm::fdim),
        ("hypot", 2, libm::hypot),
        ("pow", 2, libm::pow),
    ];
    for (name, count, reference) in unary.into_iter().chain(others) {
        for scalar in [Half, Float, Double] {
            let call = format!("{name}({})", vec![scalar.name(); count].join(", "));
            let compiled = compile(&call);
            for (x, y) in SPECIAL.into_iter().flat_map(|x| SPECIAL.map(|y| (x, y))) {
                let (found, exact) = (compiled.numbers(&[x, y][..count])[0], reference(x, y));
                assert!(
                    agrees(scalar, found, exact),
                    "{call} of {x}, {y} is {found}, not {exact}"
                );
            }
        }
    }
}

#[test]
fn special_arguments_give_what_opencl_prescribes() {
    let cases: &[(&str, &[f64], &[f64])] = &[
        ("sinpi(T4)", &[-0., 3., -3., INF], &[-0., 0., -0., NAN]),
        ("cospi(T4)", &[0.5, -1.5, 1., INF], &[0., 0., -1., NAN]),
        (
            "tanpi(T8)",
            &[2., -2., 1., -1., 0.5, 1.5, -0.5, INF],
            &[0., -0., -0., 0., INF, -INF, -INF, NAN],
        ),
        (
            "powr(T4, T4)",
            &[0., INF, 1., -1., 0., 0., INF, 2.],
            &[NAN; 4],
        ),
        (
            "powr(T4, T4)",
            &[-0., -0., 1., 1., -3., 3., 5., NAN],
            &[INF, 0., 1., NAN],
        ),
        (
            "pown(T4, int4)",
            &[NAN, -0., -2., -1., 0., -3., 3., 16777217.],
            &[1., -INF, -8., -1.],
        ),
        (
            "rootn(T4, int4)",
            &[-8., -4., -0., 5., 3., 2., -3., 0.],
            &[-2., NAN, -INF, NAN],
        ),
        (
            "fract(T4, T4*)",
            &[-0., -INF, NAN, -1.25],
            &[-0., -0., NAN, 0.75, -0., -INF, NAN, -2.],
        ),
        (
            "modf(T3, T3*)",
            &[-2., INF, -1.25],
            &[-0., 0., -0.25, -2., INF, -1.],
        ),
        (
            "frexp(T3, int3*)",
            &[-12., INF, 0.],
            &[-0.75, INF, 0., 4., 0., 0.],
        ),
        (
            "remquo(T2, T2, int2*)",
            &[-1001., 1., 2., 0.],
            &[-1., NAN, -116., 0.],
        ),
        (
            "lgamma_r(T3, int3*)",
            &[1., 0., -2.],
            &[0., INF, INF, 1., 0., 0.],
        ),
        ("sincos(T, T*)", &[-0.], &[-0., 1.]),
        (
            "ilogb(T4)",
            &[0.3, 0., INF, NAN],
            &[-2., -2147483648., 2147483647., 2147483647.],
        ),
        ("logb(T3)", &[-9., 0., -INF], &[3., -INF, INF]),
        ("ldexp(T2, int)", &[3., -1., 5000.], &[INF, -INF]),
        ("fmax(T2, T2)", &[NAN, 1., 2., NAN], &[2., 1.]),
        ("maxmag(T2, T2)", &[-3., -2., 2., 2.], &[-3., 2.]),
        ("minmag(T2, T2)", &[-3., -2., 2., 2.], &[2., -2.]),
        (
            "nextafter(T3, T3)",
            &[0., NAN, 1., -0., 1., NAN],
            &[-0., NAN, NAN],
        ),
        ("sign(T4)", &[-0., NAN, -7., INF], &[-0., 0., -1., 1.]),
        ("clamp(T2, T, T)", &[NAN, 9., 1., 2.], &[1., 2.]),
        (
            "smoothstep(T, T, T3)",
            &[2., 4., 1., 3., 5.],
            &[0., 0.5, 1.],
        ),
        ("isnormal(T3)", &[0., 1., INF], &[0., -1., 0.]),
        ("islessgreater(T, T)", &[1., 2.], &[1.]),
        (
            "cross(T4, T4)",
            &[1., 2., 3., NAN, 4., 5., 6., NAN],
            &[-3., 6., -3., 0.],
        ),
        ("distance(T2, T2)", &[1., 1., 4., 5.], &[5.]),
        ("normalize(T3)", &[-INF, 5., -1.], &[-1., 0., -0.]),
        ("normalize(T2)", &[0., -0.], &[0., -0.]),
        ("normalize(T2)", &[0., NAN], &[NAN, NAN]),
    ];
    for (call, args, expected) in cases {
        for ty in ["half", "float", "double"] {
            check(&call.replace('T', ty), args, expected);
        }
    }
}

#[test]
fn normalize_keeps_a_small_lane_beside_a_huge_one() {
    for (ty, exponent) in [("float", 62), ("double", 510)] {
        let [huge, small] = [exponent, -exponent].map(|it| libm::scalbn(1.0, it));
        let expected = [1., 1.25 * small * small];
        check(
            &format!("normalize({ty}2)"),
            &[huge, 1.25 * small],
            &expected,
        );
    }
}

#[test]
fn the_ends_of_the_range_lose_nothing() {
    for (ty, exponents) in [
        ("half", [-24, 12]),
        ("float", [-149, 124]),
        ("double", [-1074, 1020]),
    ] {
        for unit in exponents.map(|exponent| libm::scalbn(1.0, exponent)) {
            check(
                &format!("length({ty}2)"),
                &[3. * unit, -4. * unit],
                &[5. * unit],
            );
            check(&format!("normalize({ty}2)"), &[0., -unit], &[0., -1.]);
        }
        check(
            &format!("nextafter({ty}, {ty})"),
            &[0., -1.],
            &[-libm::scalbn(1.0, exponents[0])],
        );
    }
    check(
        "round(float2)",
        &[0.5f32.next_down().into(), 8388609.],
        &[0., 8388609.],
    );
    check("fract(half, half*)", &[-1e-5], &[1. - 2f64.powi(-11), -1.]);
    check("nan(uint)", &[0.], &[NAN]);
}

#[test]
fn exact_results_are_exact() {
    for n in -149..128 {
        let (n, power) = (f64::from(n), 2f64.powi(n));
        check("exp2(float)", &[n], &[power]);
        check("log2(float)", &[power], &[n]);
    }
    for n in 0..=10 {
        check("exp10(float)", &[n.into()], &[10f64.powi(n)]);
        check("log10(float)", &[10f64.powi(n)], &[n.into()]);
    }
    let pow = compile("pow(float, float)");
    for x in (1..4096).map(f64::from) {
        assert_eq!(
            [pow.numbers(&[x, 2.]), pow.numbers(&[x * x, 0.5])],
            [[x * x], [x]]
        );
    }
}
