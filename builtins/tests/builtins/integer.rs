use clstep_ir::Scalar;

use crate::support::{NUMBERS, check, compile, integer, random, saturated};

fn edges(scalar: Scalar) -> Vec<i128> {
    let (half, root) = (scalar.ty().mask() / 2, 1 << (scalar.ty().bits() / 2));
    let bits = [
        0,
        1,
        2,
        root,
        half,
        half + 1,
        half + 2,
        u64::MAX,
        u64::MAX - 1,
        random(1),
        random(2),
    ];
    bits.map(|bits| integer(scalar, bits)).into()
}

#[test]
fn integer_functions_agree_with_wide_arithmetic() {
    type Reference = fn(Scalar, [i128; 3]) -> i128;
    let functions: [(&str, usize, Reference); 11] = [
        ("abs", 1, |_, [x, ..]| x.abs()),
        ("abs_diff", 2, |_, [x, y, _]| (x - y).abs()),
        ("add_sat", 2, |t, [x, y, _]| saturated(t, x + y)),
        ("sub_sat", 2, |t, [x, y, _]| saturated(t, x - y)),
        ("hadd", 2, |_, [x, y, _]| (x + y) >> 1),
        ("rhadd", 2, |_, [x, y, _]| (x + y + 1) >> 1),
        ("min", 2, |_, [x, y, _]| x.min(y)),
        ("mul_hi", 2, |t, [x, y, _]| {
            x.wrapping_mul(y) >> t.ty().bits()
        }),
        ("clamp", 3, |_, [x, y, z]| x.max(y).min(z)),
        ("mad_hi", 3, |t, [x, y, z]| {
            (x.wrapping_mul(y) >> t.ty().bits()) + z
        }),
        ("mad_sat", 3, |t, [x, y, z]| {
            saturated(t, x.saturating_mul(y).saturating_add(z))
        }),
    ];
    for (name, count, reference) in functions {
        for &scalar in &NUMBERS[..8] {
            let call = format!("{name}({})", vec![scalar.name(); count].join(", "));
            let (compiled, edges) = (compile(&call), edges(scalar));
            for index in 0..edges.len().pow(count as u32) {
                let args = [0, 1, 2].map(|i| edges[index / edges.len().pow(i) % edges.len()]);
                let expected = reference(scalar, args) as u64 & scalar.ty().mask();
                assert_eq!(
                    compiled.run(&args.map(|x| x as u64)),
                    [expected],
                    "{call} of {args:?}"
                );
            }
        }
    }
}

#[test]
fn bits_are_counted_and_moved() {
    check("clz(uchar2)", &[0., 16.], &[8., 3.]);
    check("ctz(short2)", &[0., -8.], &[16., 3.]);
    check("popcount(long)", &[-2.], &[63.]);
    check("rotate(uchar, uchar)", &[129., 9.], &[3.]);
    check("upsample(char, uchar)", &[-1., 128.], &[-128.]);
    check("mad24(int, int, int)", &[-3., 5., 1.], &[-14.]);
}

#[test]
fn lanes_are_chosen() {
    check("select(int, int, int)", &[1., 2., 1.], &[2.]);
    check(
        "select(half2, half2, short2)",
        &[1., 2., 3., 4., 1., -1.],
        &[1., 4.],
    );
    check("bitselect(float, float, float)", &[2., -1., -0.], &[-2.]);
    check("any(char3)", &[1., 0., -1.], &[1.]);
    check("all(long2)", &[-1., 1.], &[0.]);
    check(
        "shuffle(float4, uint2)",
        &[1., 2., 3., 4., 7., 1.],
        &[4., 2.],
    );
    check(
        "shuffle2(char2, char2, uchar4)",
        &[1., 2., 3., 4., 2., 0., 3., 5.],
        &[3., 1., 4., 2.],
    );
}

#[test]
fn amd_media_operations() {
    let (a, b) = (0x10_20_30_40, 0x11_00_2d_45);
    let cases: [(&str, &[u64], u64); 12] = [
        ("amd_bitalign(uint, uint, uint)", &[a, b, 36], 0x0110_02d4),
        ("amd_bitalign(uint, uint, uint)", &[a, b, 0], b),
        ("amd_bytealign(uint, uint, uint)", &[a, b, 7], 0x2030_4011),
        ("amd_lerp(uint, uint, uint)", &[a, b, 1], 0x1010_2e43),
        ("amd_sad(uint, uint, uint)", &[a, b, 100], 141),
        ("amd_sadhi(uint, uint, uint)", &[a, b, 7], 41 << 16 | 7),
        ("amd_msad(uint, uint, uint)", &[a, b, 0], 9),
        ("amd_sadw(uint, uint, uint)", &[a, b, 0], 0xe0 + 0x2fb),
        (
            "amd_qsad(ulong, uint, ulong)",
            &[0x0706_0504_0302_0100, 0, 0xffff],
            0x12_000e_000a_0005,
        ),
        ("amd_bfm(uint, uint)", &[35, 4], 0x70),
        ("amd_bfe(int, uint, uint)", &[0xf0, 4, 4], 0xffff_ffff),
        ("amd_bfe(uint, uint, uint)", &[0xf000_0000, 28, 8], 0xf),
    ];
    for (call, args, expected) in cases {
        assert_eq!(compile(call).run(args), [expected], "{call}");
    }
    check("amd_pack(float4)", &[1.9, 2., 256., 0.], &[513.]);
    check("amd_unpack1(uint)", &[513.], &[2.]);
    check("amd_median3(float, float, float)", &[3., -1., 2.], &[2.]);
}
