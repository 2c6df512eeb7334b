//! Generated code gives what `ir::eval` gives, for every operation on awkward values: one work-item
//! at a time and in lanes, with operands that vary, that are uniform, and that are constant.

use clstep_ir::types::Qualifiers;
use clstep_ir::{
    Access, Binary, Builder, Cast, Compare, Function, Kernel, Module, Op, Parameter, Query, Scalar,
    Space, Span, Ty, Type, Unary, Value, Verified, eval,
};
use clstep_runtime::{
    Argument, Buffer, Checks, Control, Engine, Launch, NdRange, Output, Program, Schedule,
    Settings, View,
};

const NUMBERS: [Ty; 6] = [Ty::I8, Ty::I16, Ty::I32, Ty::I64, Ty::F32, Ty::F64];
/// The first operand varies along x, and the second along y.
const SIDE: usize = 32;
/// The samples that serve as constants.
const CONSTANTS: [usize; 6] = [0, 2, 4, 7, 13, 16];

fn samples(ty: Ty) -> [u64; SIDE] {
    let (sign, all) = (1 << (ty.bits() - 1), ty.mask());
    let integers = [
        0,
        1,
        2,
        3,
        7,
        8,
        9,
        10,
        31,
        32,
        33,
        49,
        255,
        1000,
        65_535,
        65_536,
        all,
        all - 1,
        all - 6,
        sign,
        sign + 1,
        sign - 1,
        sign - 2,
        sign >> 1,
        0x5555_5555_5555_5555,
        0x1234_5678_9abc_def0,
        0x8000_0000,
        0x7fff_ffff,
        0x0100_0001,
        0x3c00,
        0x7c00,
        0x8000_0080_0000_0001,
    ];
    let floats = [
        0.0,
        -0.0,
        0.5,
        -0.5,
        1.0,
        -1.0,
        1.5,
        2.5,
        -2.5,
        0.1,
        3.0,
        127.9,
        -128.9,
        255.5,
        256.0,
        32_768.0,
        65_504.0,
        65_520.0,
        2_147_483_520.0,
        2_147_483_648.0,
        -2_147_483_904.0,
        4_294_967_296.0,
        9.3e18,
        -9.3e18,
        1.9e19,
        1e-40,
        1e-310,
        3e38,
        1.000_488_281_250_000_2,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::NAN,
    ];
    match ty {
        Ty::F32 => floats.map(|value| (value as f32).to_bits().into()),
        Ty::F64 => floats.map(f64::to_bits),
        _ => integers.map(|bits| bits & all),
    }
}

struct Silence;

impl Output for Silence {
    fn text(&self, _: &[u8]) {}
}

/// A kernel that applies `op` in each way, or `None` if the verifier does not allow these types.
/// It stores eight bytes for each way and work-item.
fn kernel(op: &Op, arity: usize, from: Ty, to: Ty) -> Option<Verified> {
    let mut module = Module::default();
    module.sources.add("operations", "");
    let mut b = Builder::new(Function::new("test", Span::default(), &[Ty::Ptr; 2], &[]));
    let (input, output) = (b.function.params()[0], b.function.params()[1]);
    let [x, y] = [0, 1].map(|axis| {
        let axis = b.int(Ty::I32, axis);
        b.value(Op::WorkItem(Query::GlobalId), &[axis], Ty::I64)
    });
    let load = |b: &mut Builder, index: Value| {
        let address = b.index(input, index, 8);
        b.load(address, from, 1, Access::aligned(1))[0]
    };
    let shuffled = b.binary(Binary::Xor, x, y);
    let (first, mut seconds) = (
        load(&mut b, x),
        vec![load(&mut b, shuffled), load(&mut b, y)],
    );
    seconds.extend(CONSTANTS.map(|index| b.constant(from, samples(from)[index])));
    let row = b.index(output, y, 8 * SIDE as u64);
    let cell = b.index(row, x, 8);
    for (way, second) in seconds.into_iter().enumerate() {
        let result = b.value(op.clone(), &[first, second, first][..arity], to);
        let result = if to == Ty::Bool {
            b.resize(result, Ty::I8, false)
        } else {
            result
        };
        let address = b.field(cell, (8 * SIDE * SIDE * way) as u64);
        b.store(address, &[result], Access::aligned(1));
    }
    b.ret(&[]);
    let pointee = module.types.intern(Type::Scalar(Scalar::ULong));
    let ty = module.types.intern(Type::Pointer {
        pointee,
        space: Space::Global,
        qualifiers: Qualifiers::default(),
    });
    let params = ["in", "out"].map(|name| Parameter {
        name: name.into(),
        ty,
        is_restrict: false,
        binding: clstep_ir::Binding::Argument,
    });
    let function = module.functions.push(b.function);
    module.kernels.push(Kernel {
        name: "test".into(),
        function,
        params: params.into(),
        required_group_size: None,
        required_sub_group_size: None,
        attributes: String::new(),
        allows_non_uniform_groups: false,
        robustness: None,
    });
    Verified::new(module).ok()
}

fn run(module: Verified, samples: &[u64], schedule: Schedule) -> Vec<u64> {
    let bytes: Vec<u8> = samples.iter().flat_map(|bits| bits.to_le_bytes()).collect();
    let output = View::whole(
        Buffer::uninitialized((8 * SIDE * SIDE * (2 + CONSTANTS.len())) as u64).unwrap(),
    );
    let launch = Launch {
        shared: Default::default(),
        program: Program::new(module).unwrap(),
        kernel: 0,
        args: vec![
            Argument::Buffer(View::whole(Buffer::from_bytes(&bytes).unwrap())),
            Argument::Buffer(output.clone()),
        ],
        range: NdRange {
            dimensions: 2,
            global: [SIDE as u64, SIDE as u64, 1],
            local: [8, 4, 1],
            offset: [0; 3],
            is_local_open: false,
        },
    };
    let settings = Settings {
        checks: Checks::BOUNDS,
        schedule,
        ..Settings::default()
    };
    let outcome = Engine::new(Some(1))
        .run(&launch, &settings, &Silence, &Control::new())
        .unwrap();
    assert_eq!(outcome.findings.distinct(), []);
    assert_eq!(outcome.lanes > 1, schedule == Schedule::Forward);
    output
        .to_vec()
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| u64::from_le_bytes(bytes))
        .collect()
}

/// Tries every type that the operation takes.
fn check(op: Op, arity: usize) {
    let mut forms = 0;
    for (from, to) in NUMBERS.into_iter().flat_map(|from| {
        NUMBERS
            .into_iter()
            .chain([Ty::Bool])
            .map(move |to| (from, to))
    }) {
        let Some(module) = kernel(&op, arity, from, to) else {
            continue;
        };
        forms += 1;
        let samples = samples(from);
        let is_nan = |bits| to.is_float() && eval::float(to, bits).is_nan();
        for schedule in [Schedule::Forward, Schedule::Reverse] {
            for (index, found) in run(module.clone(), &samples, schedule)
                .into_iter()
                .enumerate()
            {
                let (x, y, way) = (index % SIDE, index / SIDE % SIDE, index / SIDE / SIDE);
                let second = [x ^ y, y].into_iter().chain(CONSTANTS).nth(way).unwrap();
                let args = &[samples[x], samples[second], samples[x]][..arity];
                let wanted = eval::pure(&op, args, from, to).unwrap();
                assert!(
                    found == wanted || is_nan(found) && is_nan(wanted),
                    "{op:?} from {from:?} to {to:?} of {args:x?}, way {way}, {schedule}: {found:#x}, not {wanted:#x}"
                );
            }
        }
    }
    assert!(forms > 0, "{op:?} takes no type");
}

#[test]
fn unary() {
    Unary::ALL.iter().for_each(|&op| check(Op::Unary(op), 1));
}

#[test]
fn binary() {
    Binary::ALL.iter().for_each(|&op| check(Op::Binary(op), 2));
}

#[test]
fn comparisons() {
    Compare::ALL
        .iter()
        .for_each(|&op| check(Op::Compare(op), 2));
}

#[test]
fn casts() {
    Cast::ALL.iter().for_each(|&op| check(Op::Cast(op), 1));
}

#[test]
fn fused_multiply_add() {
    check(Op::Fma, 3);
}
