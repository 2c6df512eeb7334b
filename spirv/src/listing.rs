//! A module's disassembly, which stands for its source where it has no debug information.
//!
//! It has the syntax of `spirv-as`. Ids go by their names, and types and numbers by what they are.
//! Names, lines, source text and debug information are left out.

use std::fmt::Write;

use clstep_ir::{FileId, Sources, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::binary::Operand;
use crate::names::{BuiltIn, Decoration, Op, StorageClass};
use crate::{Binary, Id, Inst};

/// What a listing's name adds to that of its module.
pub const LISTING_SUFFIX: &str = ".dis";

/// Mangled names of C++ run to thousands of characters.
const MAX_NAME_LENGTH: usize = 48;

/// Where each instruction stands in the disassembly.
#[derive(Clone, Debug)]
pub struct Listing {
    pub file: FileId,
    /// For each instruction, from its opcode to the end of its line; empty if it is left out.
    ranges: Vec<(u32, u32)>,
}

impl Listing {
    /// Adds the disassembly to the sources.
    pub fn new(binary: &Binary, module_name: &str, sources: &mut Sources) -> Listing {
        let (text, ranges) = print(binary);
        let file = sources.add(format!("{module_name}{LISTING_SUFFIX}"), text);
        Listing { file, ranges }
    }

    /// The place of the instruction with this index.
    pub fn span(&self, index: usize) -> Span {
        let (start, end) = self.ranges[index];
        Span {
            file: self.file,
            start,
            end,
        }
    }

    /// The index of the instruction that has this place.
    pub fn instruction_at(&self, span: Span) -> Option<usize> {
        let index = self.ranges.partition_point(|range| range.1 < span.end);
        let is_it = index < self.ranges.len() && self.span(index) == span;
        (is_it && span.start < span.end).then_some(index)
    }
}

pub fn disassemble(binary: &Binary) -> String {
    print(binary).0
}

fn print(binary: &Binary) -> (String, Vec<(u32, u32)>) {
    let names = Names::new(binary);
    let (major, minor) = binary.version;
    let mut text = format!("; SPIR-V {major}.{minor}\n");
    let mut ranges = Vec::new();
    for inst in binary.instructions() {
        if is_left_out(binary, inst) {
            ranges.push((text.len() as u32, text.len() as u32));
            continue;
        }
        text += match inst.op {
            Op::Function => "\n",
            Op::Label | Op::FunctionEnd => "",
            _ => "    ",
        };
        if inst.result != 0 {
            names.write(inst.result, &mut text);
            text += " = ";
        }
        let start = text.len() as u32;
        text += &inst.name();
        if inst.result_type != 0 {
            text.push(' ');
            names.write(inst.result_type, &mut text);
        }
        binary.visit_operands(inst, |operand| {
            text.push(' ');
            names.write_operand(operand, &mut text);
        });
        ranges.push((start, text.len() as u32));
        text.push('\n');
    }
    (text, ranges)
}

fn is_left_out(binary: &Binary, inst: Inst) -> bool {
    match inst.op {
        Op::Name | Op::Source | Op::SourceContinued | Op::ModuleProcessed => true,
        // Longer ones are the text of a source file.
        Op::String => inst.operands.len() > 64,
        _ => binary.is_descriptive(inst),
    }
}

struct Names<'a> {
    binary: &'a Binary,
    names: FxHashMap<Id, String>,
}

impl<'a> Names<'a> {
    fn new(binary: &'a Binary) -> Names<'a> {
        let mut found = Names {
            binary,
            names: FxHashMap::default(),
        };
        let mut taken = FxHashSet::default();
        for inst in binary.instructions().filter(|inst| inst.result != 0) {
            let given = binary.name(inst.result).map(str::to_owned);
            let Some(name) = given.or_else(|| found.describe(inst)) else {
                continue;
            };
            let legal = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
            let mut name: String = name.chars().take(MAX_NAME_LENGTH).map(legal).collect();
            if name.starts_with(|c: char| c.is_ascii_digit()) {
                name.insert(0, '_');
            }
            while !taken.insert(name.clone()) {
                name = format!("{name}_{}", inst.result);
            }
            found.names.insert(inst.result, name);
        }
        found
    }

    /// A name for a type, a constant or a built-in variable.
    fn describe(&self, inst: Inst) -> Option<String> {
        let of = |id: Id| self.names.get(&id).cloned().unwrap_or(id.to_string());
        Some(match (inst.op, inst.operands) {
            (Op::TypeVoid, _) => "void".into(),
            (Op::TypeBool, _) => "bool".into(),
            (Op::TypeInt, [bits, 0]) if self.binary.is_shader() => format!("u{bits}"),
            (Op::TypeInt, [bits, ..]) => format!("i{bits}"),
            (Op::TypeFloat, [bits, ..]) => format!("f{bits}"),
            (Op::TypeVector | Op::TypeMatrix, &[part, count]) => format!("{}x{count}", of(part)),
            (Op::TypeArray | Op::TypeRuntimeArray, &[part, ..]) => format!("array_{}", of(part)),
            (Op::TypeStruct, _) => "struct".into(),
            (Op::TypeImage, _) => "image".into(),
            (Op::TypeSampler, _) => "sampler".into(),
            (Op::TypePointer, &[class, pointee]) => {
                format!("ptr_{:?}_{}", StorageClass::from_u32(class)?, of(pointee))
            }
            (Op::ConstantTrue, _) => "true".into(),
            (Op::ConstantFalse, _) => "false".into(),
            (Op::ConstantNull, _) => format!("null_{}", of(inst.result_type)),
            (Op::Constant, words) => {
                let number = self.number(inst.result_type, words).replace('-', "n");
                format!("{}_{number}", of(inst.result_type))
            }
            (Op::Variable, _) => {
                let built_in = self.binary.literal(inst.result, Decoration::BuiltIn)?;
                format!("{:?}", BuiltIn::from_u32(built_in)?)
            }
            _ => return None,
        })
    }

    fn write(&self, id: Id, text: &mut String) {
        let _ = match self.names.get(&id) {
            Some(name) => write!(text, "%{name}"),
            None => write!(text, "%{id}"),
        };
    }

    fn write_operand(&self, operand: Operand, text: &mut String) {
        match operand {
            Operand::Id(id) => self.write(id, text),
            Operand::Literal(word) => *text += &word.to_string(),
            Operand::Number(ty, words) => *text += &self.number(ty, words),
            Operand::String(string) => *text += &format!("{string:?}"),
            Operand::Opcode(name) => *text += name,
            Operand::Named(kind, word) => *text += &Operand::spell(kind, word),
        }
    }

    fn number(&self, ty: Id, words: &[u32]) -> String {
        let bits = (words.iter().rev()).fold(0, |high, &low| high << 32 | u64::from(low));
        let ty = self.binary.definition(ty).map(|it| (it.op, it.operands));
        let shown = match (ty, words.len()) {
            (Ok((Op::TypeFloat, [16])), 1) => {
                let value = half::f16::from_bits(bits as u16);
                value.is_finite().then(|| format!("{value:?}"))
            }
            (Ok((Op::TypeFloat, [32])), 1) => {
                let value = f32::from_bits(bits as u32);
                value.is_finite().then(|| format!("{value:?}"))
            }
            (Ok((Op::TypeFloat, [64])), 2) => {
                let value = f64::from_bits(bits);
                value.is_finite().then(|| format!("{value:?}"))
            }
            (Ok((Op::TypeInt, [_, 1])), 1) => Some((bits as i32).to_string()),
            (Ok((Op::TypeInt, [_, 1])), 2) => Some((bits as i64).to_string()),
            (Ok((Op::TypeInt, _)), 1 | 2) => Some(bits.to_string()),
            _ => None,
        };
        shown.unwrap_or_else(|| {
            let raw: Vec<_> = words.iter().map(|word| format!("!{word:#x}")).collect();
            raw.join(" ")
        })
    }
}
