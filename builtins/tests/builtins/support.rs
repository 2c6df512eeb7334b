//! Emits one call as a verified function, and interprets it.

use clstep_builtins::{ArgType, Call, Emitter, Pointee, resolve};
use clstep_ir::types::{ImageShape, Permission};
use clstep_ir::{
    Block, Builder, Cast, FuncId, Function, Module, Op, Scalar, Space, Span, Terminator, Ty,
    Values, Verified, eval,
};

pub const NUMBERS: [Scalar; 11] = {
    use Scalar::*;
    [
        Char, UChar, Short, UShort, Int, UInt, Long, ULong, Half, Float, Double,
    ]
};

/// A type from its name, such as `float4` or `global const int*`.
pub fn ty(text: &str) -> ArgType {
    let name = text.rsplit(' ').next().unwrap();
    if let Some(name) = name.strip_suffix('*') {
        let pointee = match (name, ty(name.trim_start_matches("atomic_"))) {
            ("void", _) => Pointee::Void,
            (_, ArgType::Event) => Pointee::Event,
            (_, ArgType::Number { scalar, .. }) if name.starts_with("atomic_") => {
                Pointee::Atomic(scalar)
            }
            (_, ArgType::Number { scalar, lanes }) => Pointee::Number { scalar, lanes },
            _ => Pointee::Other,
        };
        let mut spaces = [Space::Global, Space::Local, Space::Constant, Space::Generic].into_iter();
        let space = spaces
            .find(|space| text.starts_with(space.name()))
            .unwrap_or(Space::Private);
        return ArgType::Pointer {
            pointee,
            space,
            is_const: text.contains("const "),
        };
    }
    let base = name.trim_end_matches(char::is_numeric);
    let mut scalars = NUMBERS.into_iter().chain([Scalar::Bool]);
    if let Some(scalar) = scalars.find(|scalar| scalar.name() == base) {
        return ArgType::Number {
            scalar,
            lanes: name[base.len()..].parse().unwrap_or(1),
        };
    }
    let is_written = text.starts_with("write_only");
    let permission = if is_written {
        Permission::WriteOnly
    } else {
        Permission::ReadOnly
    };
    match name {
        "image1d_array_t" => ArgType::Image(ImageShape::D1Array, permission),
        "image2d_t" => ArgType::Image(ImageShape::D2, permission),
        "image3d_t" => ArgType::Image(ImageShape::D3, permission),
        "sampler_t" => ArgType::Sampler,
        "event_t" => ArgType::Event,
        _ => ArgType::Other,
    }
}

/// The name and the argument types of `max(int, int)`.
pub fn parse(call: &str) -> (&str, Vec<ArgType>) {
    let (name, args) = call.trim_end_matches(')').split_once('(').unwrap();
    (
        name,
        args.split(", ")
            .filter(|arg| !arg.is_empty())
            .map(ty)
            .collect(),
    )
}

fn lanes(ty: ArgType) -> Vec<Ty> {
    match ty {
        ArgType::Void => Vec::new(),
        ArgType::Number { scalar, lanes } => vec![scalar.ty(); lanes.into()],
        ArgType::Sampler => vec![Ty::I32],
        ArgType::Event => vec![Ty::I64],
        _ => vec![Ty::Ptr],
    }
}

pub struct Compiled {
    pub call: Call,
    pub module: Verified,
    function: FuncId,
}

pub fn compile(text: &str) -> Compiled {
    let (name, args) = parse(text);
    let call = resolve(name, &args, 300).unwrap_or_else(|error| panic!("{error}"));
    let tys: Vec<Ty> = call.params.iter().flat_map(|&param| lanes(param)).collect();
    let mut module = Module::default();
    module.sources.add("test.cl", "");
    let mut builder = Builder::new(Function::new(
        text,
        Span::default(),
        &tys,
        &lanes(call.result),
    ));
    let mut params = builder.function.params().iter().copied();
    let args: Vec<Values> = call
        .params
        .iter()
        .map(|&ty| params.by_ref().take(lanes(ty).len()).collect())
        .collect();
    let result = Emitter::default().emit(&call, &args, &mut builder, &mut module);
    builder.ret(&result);
    let function = module.functions.push(builder.function);
    Compiled {
        call,
        module: Verified::new(module).unwrap(),
        function,
    }
}

impl Compiled {
    /// The lanes of the result, followed by those that were stored.
    pub fn run(&self, args: &[u64]) -> Vec<u64> {
        interpret(&self.module, self.function, args)
    }

    /// The same, with every number as a double and no pointers among the arguments.
    pub fn numbers(&self, args: &[f64]) -> Vec<f64> {
        let scalars = |&ty: &ArgType| match ty {
            ArgType::Number { scalar, lanes }
            | ArgType::Pointer {
                pointee: Pointee::Number { scalar, lanes },
                ..
            } => {
                vec![scalar; lanes.into()]
            }
            _ => Vec::new(),
        };
        let params: Vec<Scalar> = self.call.params.iter().flat_map(scalars).collect();
        let bits: Vec<u64> = params
            .iter()
            .zip(args)
            .map(|(&s, &x)| to_bits(s, x))
            .collect();
        let results = scalars(&self.call.result)
            .into_iter()
            .chain(params[args.len()..].to_vec());
        results
            .zip(self.run(&bits))
            .map(|(scalar, bits)| from_bits(scalar, bits))
            .collect()
    }
}

fn interpret(module: &Module, id: FuncId, args: &[u64]) -> Vec<u64> {
    let function = &module.functions[id];
    let (mut values, mut stored) = (vec![0; function.values.len()], Vec::new());
    let (mut block, mut passed) = (&function.blocks[Block::ENTRY], args.to_vec());
    loop {
        for (param, &bits) in block.params.iter().zip(&passed) {
            values[param.as_u32() as usize] = bits & function.values[*param].mask();
        }
        let read = |values: &[u64], list: &Values| -> Vec<u64> {
            list.iter()
                .map(|value| values[value.as_u32() as usize])
                .collect()
        };
        for inst in &block.insts {
            let args = read(&values, &inst.args);
            let Some(&result) = inst.results.first() else {
                assert!(matches!(inst.op, Op::Store(_)));
                stored.extend(&args[1..]);
                continue;
            };
            let operand = function.values[*inst.args.first().unwrap_or(&result)];
            values[result.as_u32() as usize] = match inst.op {
                Op::Call(callee) => interpret(module, callee, &args)[0],
                _ => eval::pure(&inst.op, &args, operand, function.values[result]).unwrap(),
            };
        }
        let edge = match &block.end {
            Terminator::Return(results) => return [read(&values, results), stored].concat(),
            Terminator::Jump(edge) => edge,
            Terminator::Branch {
                condition,
                then,
                otherwise,
            } => {
                if values[condition.as_u32() as usize] != 0 {
                    then
                } else {
                    otherwise
                }
            }
            other => panic!("{other:?} in a built-in"),
        };
        (block, passed) = (&function.blocks[edge.block], read(&values, &edge.args));
    }
}

pub fn to_bits(scalar: Scalar, value: f64) -> u64 {
    match scalar {
        Scalar::Half => eval::cast(Cast::FloatToHalf, Ty::F64, Ty::I16, value.to_bits()),
        Scalar::Float => (value as f32).to_bits().into(),
        Scalar::Double => value.to_bits(),
        _ => value as i128 as u64 & scalar.ty().mask(),
    }
}

pub fn from_bits(scalar: Scalar, bits: u64) -> f64 {
    match scalar {
        Scalar::Half => half::f16::from_bits(bits as u16).into(),
        Scalar::Float | Scalar::Double => eval::float(scalar.ty(), bits),
        _ => integer(scalar, bits) as f64,
    }
}

pub fn integer(scalar: Scalar, bits: u64) -> i128 {
    let bits = bits & scalar.ty().mask();
    if scalar.is_signed() {
        eval::signed(scalar.ty(), bits).into()
    } else {
        bits.into()
    }
}

pub fn saturated(scalar: Scalar, value: i128) -> i128 {
    let greatest = i128::from(scalar.ty().mask() >> u32::from(scalar.is_signed()));
    value.clamp(if scalar.is_signed() { !greatest } else { 0 }, greatest)
}

/// Equal, with the signs of zeros, or both NaN.
pub fn is_same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

#[track_caller]
pub fn check(call: &str, args: &[f64], expected: &[f64]) {
    let found = compile(call).numbers(args);
    let is_right =
        found.len() == expected.len() && found.iter().zip(expected).all(|(&a, &b)| is_same(a, b));
    assert!(
        is_right,
        "{call} of {args:?} is {found:?}, not {expected:?}"
    );
}

/// Well-mixed bits that are the same on every run.
pub fn random(index: u64) -> u64 {
    (0..3).fold(index + 1, |x, _| {
        (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}
