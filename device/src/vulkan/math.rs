//! Shaders that compute one math function for a list of operands, as [`Device::build_math`] asks.
//!
//! [`Device::build_math`]: crate::Device::build_math

use anyhow::{Result, bail};
use clstep_ir::types::Permission;
use clstep_ir::{Binding, Scalar};
use clstep_launch::number::from_float;
use clstep_launch::{Arg, Outcome, Snapshot, Source, Spirv};
use clstep_spirv::names::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, GlslStd450Op as Glsl,
    MemoryModel, Op, StorageClass,
};

use super::shader::Shader;
use crate::device::{DeviceProgram, MathCall, Placement};

pub(super) const ENTRY: &str = "main";
const GROUP: usize = 32;
/// Every device can dispatch this many invocations at once.
const MOST_AT_ONCE: usize = GROUP * 65_535;

const MAGIC: u32 = 0x0723_0203;
const VERSION_1_3: u32 = 0x0001_0300;

fn function(name: &str) -> Result<Glsl> {
    Ok(match name {
        "acos" => Glsl::Acos,
        "acosh" => Glsl::Acosh,
        "asin" => Glsl::Asin,
        "asinh" => Glsl::Asinh,
        "atan" => Glsl::Atan,
        "atan2" => Glsl::Atan2,
        "atanh" => Glsl::Atanh,
        "cos" => Glsl::Cos,
        "cosh" => Glsl::Cosh,
        "exp" => Glsl::Exp,
        "exp2" => Glsl::Exp2,
        "ldexp" => Glsl::Ldexp,
        "log" => Glsl::Log,
        "log2" => Glsl::Log2,
        "pow" | "powr" => Glsl::Pow,
        "rsqrt" => Glsl::InverseSqrt,
        "sin" => Glsl::Sin,
        "sinh" => Glsl::Sinh,
        "sqrt" | "1 / sqrt" => Glsl::Sqrt,
        "tan" => Glsl::Tan,
        "tanh" => Glsl::Tanh,
        _ => bail!("Vulkan has no function {name}"),
    })
}

/// The instructions of a module, in the order of its sections.
#[derive(Default)]
struct Assembler {
    head: Vec<u32>,
    declarations: Vec<u32>,
    code: Vec<u32>,
    last_id: u32,
}

fn emit(section: &mut Vec<u32>, op: Op, operands: &[u32]) {
    section.push((operands.len() as u32 + 1) << 16 | op as u32);
    section.extend(operands);
}

fn string(text: &str) -> Vec<u32> {
    let padded = [text.as_bytes(), &[0; 4]].concat();
    let words = padded.as_chunks().0.iter();
    words.map(|word| u32::from_le_bytes(*word)).collect()
}

impl Assembler {
    fn id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    fn ty(&mut self, op: Op, operands: &[u32]) -> u32 {
        let id = self.id();
        emit(&mut self.declarations, op, &[&[id], operands].concat());
        id
    }

    fn declare(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        emit(&mut self.declarations, op, &[&[ty, id], operands].concat());
        id
    }

    fn value(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        emit(&mut self.code, op, &[&[ty, id], operands].concat());
        id
    }

    fn decorate(&mut self, id: u32, decoration: Decoration, operands: &[u32]) {
        emit(
            &mut self.head,
            Op::Decorate,
            &[&[id, decoration as u32], operands].concat(),
        );
    }
}

/// Each 64-bit word is a pair of 32-bit ones, so that floats need no more than Vulkan 1.1.
pub(super) fn module(call: &MathCall) -> Result<Spirv> {
    let mut it = Assembler::default();
    let [glsl, main, invocation] = [(); 3].map(|()| it.id());
    let (bits, storage, input) = (
        8 * call.scalar.size() as u32,
        StorageClass::StorageBuffer as u32,
        StorageClass::Input as u32,
    );
    let capability = match call.scalar {
        Scalar::Half => Some(Capability::Float16),
        Scalar::Double => Some(Capability::Float64),
        _ => None,
    };
    for capability in [Capability::Shader].into_iter().chain(capability) {
        emit(&mut it.head, Op::Capability, &[capability as u32]);
    }
    emit(
        &mut it.head,
        Op::ExtInstImport,
        &[vec![glsl], string("GLSL.std.450")].concat(),
    );
    emit(
        &mut it.head,
        Op::MemoryModel,
        &[0, MemoryModel::GLSL450 as u32],
    );
    let entry = [
        vec![ExecutionModel::GLCompute as u32, main],
        string(ENTRY),
        vec![invocation],
    ];
    emit(&mut it.head, Op::EntryPoint, &entry.concat());
    emit(
        &mut it.head,
        Op::ExecutionMode,
        &[main, ExecutionMode::LocalSize as u32, GROUP as u32, 1, 1],
    );

    let (void, uint, float) = (
        it.ty(Op::TypeVoid, &[]),
        it.ty(Op::TypeInt, &[32, 0]),
        it.ty(Op::TypeFloat, &[bits]),
    );
    let [word, ids] = [2, 3].map(|count| it.ty(Op::TypeVector, &[uint, count]));
    let floats = (bits < 64).then(|| it.ty(Op::TypeVector, &[float, 64 / bits]));
    let array = it.ty(Op::TypeRuntimeArray, &[word]);
    let block = it.ty(Op::TypeStruct, &[array]);
    let [to_block, to_word] = [block, word].map(|ty| it.ty(Op::TypePointer, &[storage, ty]));
    let (to_ids, signature) = (
        it.ty(Op::TypePointer, &[input, ids]),
        it.ty(Op::TypeFunction, &[void]),
    );
    emit(
        &mut it.declarations,
        Op::Variable,
        &[to_ids, invocation, input],
    );
    it.decorate(
        invocation,
        Decoration::BuiltIn,
        &[BuiltIn::GlobalInvocationId as u32],
    );
    it.decorate(array, Decoration::ArrayStride, &[8]);
    it.decorate(block, Decoration::Block, &[]);
    emit(
        &mut it.head,
        Op::MemberDecorate,
        &[block, 0, Decoration::Offset as u32, 0],
    );
    let [operands, results] = [0, 1].map(|binding| {
        let variable = it.declare(Op::Variable, to_block, &[storage]);
        it.decorate(variable, Decoration::DescriptorSet, &[0]);
        it.decorate(variable, Decoration::Binding, &[binding]);
        variable
    });
    let numbers = [0, 1].map(|number| it.declare(Op::Constant, uint, &[number]));
    let constant = |it: &mut Assembler, ty, bits: u64| {
        let count = if ty == float {
            call.scalar.size().div_ceil(4)
        } else {
            1
        };
        it.declare(
            Op::Constant,
            ty,
            &[bits as u32, (bits >> 32) as u32][..count as usize],
        )
    };

    emit(&mut it.code, Op::Function, &[void, main, 0, signature]);
    let label = it.id();
    emit(&mut it.code, Op::Label, &[label]);
    let id = it.value(Op::Load, ids, &[invocation]);
    let index = it.value(Op::CompositeExtract, uint, &[id, 0]);
    let first = it.value(Op::IAdd, uint, &[index, index]);
    let mut args = Vec::new();
    for (at, known) in call.operands.iter().enumerate() {
        let ty = if call.name == "ldexp" && at == 1 {
            uint
        } else {
            float
        };
        let position = it.value(Op::IAdd, uint, &[first, numbers[at]]);
        let pointer = it.value(Op::AccessChain, to_word, &[operands, numbers[0], position]);
        let loaded = it.value(Op::Load, word, &[pointer]);
        args.push(match (known, floats) {
            (Some(bits), _) => constant(&mut it, ty, *bits),
            _ if ty == uint => it.value(Op::CompositeExtract, uint, &[loaded, 0]),
            (_, None) => it.value(Op::Bitcast, float, &[loaded]),
            (_, Some(floats)) => {
                let lanes = it.value(Op::Bitcast, floats, &[loaded]);
                it.value(Op::CompositeExtract, float, &[lanes, 0])
            }
        });
    }
    let mut result = match &*call.name {
        "division" => it.value(Op::FDiv, float, &args),
        name => it.value(
            Op::ExtInst,
            float,
            &[vec![glsl, function(name)? as u32], args].concat(),
        ),
    };
    if call.name == "1 / sqrt" {
        let one = constant(&mut it, float, from_float(call.scalar, 1.0));
        result = it.value(Op::FDiv, float, &[one, result]);
    }
    if let Some(floats) = floats {
        let mut lanes = vec![constant(&mut it, float, 0); 64 / bits as usize];
        lanes[0] = result;
        result = it.value(Op::CompositeConstruct, floats, &lanes);
    }
    let result = it.value(Op::Bitcast, word, &[result]);
    let pointer = it.value(Op::AccessChain, to_word, &[results, numbers[0], index]);
    emit(&mut it.code, Op::Store, &[pointer, result]);
    emit(&mut it.code, Op::Return, &[]);
    emit(&mut it.code, Op::FunctionEnd, &[]);

    let header = vec![MAGIC, VERSION_1_3, 0, it.last_id + 1, 0];
    Ok(Spirv {
        words: [header, it.head, it.declarations, it.code].concat().into(),
        ..Spirv::default()
    })
}

/// Takes the launch of a math kernel, whose work-items are a multiple of a group.
pub(super) struct MathShader(pub Shader);

impl DeviceProgram for MathShader {
    fn run(&self, launch: &Snapshot, placement: Placement) -> Result<Vec<Vec<u8>>> {
        let (operands, mut results) = (&launch.memories[0].bytes, Vec::new());
        for operands in operands.chunks(16 * MOST_AT_ONCE) {
            let groups = [(operands.len() / 16 / GROUP) as u32, 1, 1];
            let mut dispatch = Snapshot::of_dispatch(Source::default(), ENTRY, groups, [0; 3]);
            for (binding, bytes) in (0..).zip([operands.to_vec(), vec![0; operands.len() / 2]]) {
                let (range, access) = (0..bytes.len() as u64, Permission::ReadWrite);
                let memory = dispatch.add_memory(bytes);
                let place = Binding::Descriptor {
                    set: 0,
                    binding,
                    element: 0,
                };
                dispatch.bind(
                    place,
                    Arg::Buffer {
                        memory,
                        range,
                        access,
                    },
                );
            }
            results.append(&mut self.0.run(&dispatch, placement)?[1]);
        }
        Ok(vec![operands.clone(), results])
    }

    fn run_with_prints(&self, launch: &Snapshot, placement: Placement) -> Result<Outcome> {
        let memories = self.run(launch, placement)?;
        Ok(Outcome {
            memories,
            printed: None,
        })
    }

    fn sub_group_size(&self, _: &str, _: &[u64]) -> Option<u32> {
        None
    }
}
