//! Compares each function with another implementation, and its lanes with its single values.

use std::f64::consts::FRAC_PI_2;

use clstep_math::{FUNCTIONS, Function, Slots};

struct Random(u64);

impl Random {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn number(&mut self) -> f64 {
        const SPECIAL: [f64; 8] = [0., 1., 0.5, 1e-310, 1e-42, 1e300, f64::INFINITY, f64::NAN];
        let (fraction, choice) = (
            self.bits() as i64 as f64 / 2f64.powi(63),
            self.bits() as u16 as i32,
        );
        match self.bits() % 12 {
            0 => f64::from_bits(self.bits()),
            1 => SPECIAL[choice as usize % 8].copysign(fraction),
            2 => 1.0 + fraction * 2f64.powi(-(choice % 54)),
            3 => (fraction * 2f64.powi(choice % 33)).round() * FRAC_PI_2,
            4 => fraction * 2f64.powi(choice % 200 - 100),
            5 => (fraction * 40.0).round() / 2.0,
            6 | 7 => fraction,
            _ => fraction * 2f64.powi(choice % 12 - 1),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Float,
    Double,
    Int,
}

impl Type {
    fn pack(self, x: f64) -> u64 {
        match self {
            Type::Float => (x as f32).to_bits().into(),
            Type::Double => x.to_bits(),
            Type::Int => (x as i32 as u32).into(),
        }
    }

    fn unpack(self, bits: u64) -> f64 {
        match self {
            Type::Float => f32::from_bits(bits as u32).into(),
            Type::Double => f64::from_bits(bits),
            Type::Int => (bits as i32).into(),
        }
    }

    fn bits(self) -> usize {
        if self == Type::Double { 64 } else { 32 }
    }
}

fn operands(function: &Function) -> (&str, [Type; 2]) {
    let (name, suffix) = function.name.split_once('.').unwrap();
    let first = if suffix == "f32" {
        Type::Float
    } else {
        Type::Double
    };
    let has_int = matches!(name, "ldexp" | "pown" | "rootn");
    (name, [first, if has_int { Type::Int } else { first }])
}

/// `ROUNDS` asks for a longer search.
fn rounds() -> usize {
    std::env::var("ROUNDS").map_or(20_000, |count| count.parse().unwrap())
}

#[test]
fn lanes_give_the_bits_of_single_values() {
    let mut random = Random(1);
    for function in FUNCTIONS {
        let (_, types) = operands(function);
        for round in 0..rounds() / 16 {
            let args = [(); 32].map(|()| types.map(|ty| ty.pack(random.number())));
            let mut slots = Slots::default();
            for (lane, both) in args.iter().enumerate() {
                for (slot, (&bits, ty)) in slots.iter_mut().zip(both.iter().zip(types)) {
                    slot[lane * ty.bits() / 128] |= u128::from(bits) << (lane * ty.bits() % 128);
                }
            }
            let masks = [
                u32::MAX,
                0xf,
                0xff,
                0xffff,
                0xff00_0000,
                random.bits() as u32,
            ];
            let (wanted, size) = (masks[round % masks.len()], types[0].bits());
            (function.for_lanes)(&mut slots, wanted);
            for (lane, [x, y]) in (0..).zip(args).filter(|(lane, _)| wanted >> lane & 1 != 0) {
                let found = (slots[2][lane * size / 128] >> (lane * size % 128)) as u64;
                let found = found & u64::MAX >> (64 - size);
                assert_eq!(
                    found,
                    (function.for_one)(x, y, 0),
                    "{} of {x:#x}, {y:#x}",
                    function.name
                );
            }
        }
    }
}

type Reference = fn(f64, f64) -> f64;

/// With how many steps a float and a double may be away from it.
fn reference(name: &str) -> Option<(Reference, [u64; 2])> {
    macro_rules! unary {
        ($($function:ident)*) => {
            [$((stringify!($function), (|x, _| pxfm::$function(x)) as Reference)),*]
        };
    }
    let rounded = unary!(f_acos f_acosh f_acospi f_asin f_asinh f_asinpi f_atan f_atanh f_atanpi
        f_cbrt f_cos f_cosh f_cospi f_exp f_exp10 f_exp2 f_expm1 f_log f_log10 f_log1p f_log2 f_sin
        f_sinh f_sinpi f_tan f_tanh f_tanpi);
    let in_floats = "atan atan2 cos exp exp10 exp2 log log10 log2 pow pown sin tan tanh";
    let float_steps = in_floats.split(' ').any(|it| it == name).into();
    let function: Reference = match name {
        "atan2" => pxfm::f_atan2,
        "atan2pi" => pxfm::f_atan2pi,
        "pow" | "pown" => pxfm::f_pow,
        "fmod" => libm::fmod,
        "remainder" => libm::remainder,
        "quotient" => |x, y| (libm::remquo(x, y).1 % 128).into(),
        "ldexp" => |x, n| libm::scalbn(x, n as i32),
        "frexp" => |x, _| libm::frexp(x).0,
        "hypot" => return Some((libm::hypot, [0, 1])),
        "erf" => return Some((|x, _| libm::erf(x), [0, 1])),
        "erfc" => return Some((|x, _| libm::erfc(x), [0, 4])),
        _ => rounded.into_iter().find(|it| &it.0[2..] == name)?.1,
    };
    Some((function, [float_steps, 0]))
}

#[test]
fn results_are_those_of_other_implementations() {
    let (mut random, mut wrong) = (Random(2), Vec::new());
    for function in FUNCTIONS {
        let (name, types) = operands(function);
        let Some((reference, steps)) = reference(name) else {
            continue;
        };
        let steps = steps[usize::from(types[0] == Type::Double)];
        wrong.extend((0..rounds()).find_map(|_| {
            let args = types.map(|ty| ty.pack(random.number()));
            let [x, y] = [0, 1].map(|index| types[index].unpack(args[index]));
            let (found, wanted) = ((function.for_one)(args[0], args[1], 0), reference(x, y));
            let value = types[0].unpack(found);
            // At whole quarter turns, OpenCL has its own rules for signs.
            let is_right = found.abs_diff(types[0].pack(wanted)) <= steps
                || value.is_nan() && wanted.is_nan()
                || matches!(name, "sinpi" | "cospi" | "tanpi") && x % 0.5 == 0.0;
            (!is_right).then(|| {
                format!(
                    "{} of {x:e}, {y:e} is {value:e}, not {wanted:e}",
                    function.name
                )
            })
        }));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
