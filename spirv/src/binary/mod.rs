//! The words of a module as instructions, with what is said about each id.
//!
//! Producers write modules that Khronos' validator refuses, so only what cannot be read is an error.
//! Unknown instructions, capabilities and decorations are kept as numbers.

mod annotations;
mod inst;
mod operands;

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use self::annotations::Annotations;
pub use self::inst::Inst;
pub(crate) use self::operands::Operand;
use crate::error::{malformed, unsupported};
use crate::limits::MAX_WORDS;
use crate::names::{self, Capability, ExecutionModel, Op};
use crate::{Error, Result};

pub type Id = u32;

const HEADER_WORDS: usize = 5;

/// Whether the bytes start like a module, in either byte order.
pub fn is_spirv(bytes: &[u8]) -> bool {
    let magic = names::MAGIC_NUMBER;
    bytes.starts_with(&magic.to_le_bytes()) || bytes.starts_with(&magic.to_be_bytes())
}

/// The words of a module that is stored in either byte order.
pub fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    if !is_spirv(bytes) {
        malformed!("it does not start with the magic number");
    }
    let (words, []) = bytes.as_chunks() else {
        malformed!("its {} bytes are no whole number of words", bytes.len());
    };
    let read = match u32::from_le_bytes(words[0]) {
        names::MAGIC_NUMBER => u32::from_le_bytes,
        _ => u32::from_be_bytes,
    };
    Ok(words.iter().copied().map(read).collect())
}

#[derive(Debug)]
pub struct Binary {
    /// Major and minor.
    pub version: (u8, u8),
    pub entry_points: Vec<EntryPoint>,
    words: Vec<u32>,
    records: Vec<Record>,
    definitions: FxHashMap<Id, usize>,
    /// In the order of the module.
    functions: Vec<Function>,
    annotations: Annotations,
}

/// Where an instruction lies, and what its first operands are.
#[derive(Clone, Copy, Debug)]
struct Record {
    start: u32,
    op: Op,
    has_type: bool,
    has_result: bool,
}

#[derive(Clone, Debug)]
pub struct EntryPoint {
    /// An [`ExecutionModel`].
    pub model: u32,
    pub function: Id,
    pub name: String,
    pub interface: Vec<Id>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub id: Id,
    /// The indices of its instructions, from `OpFunction` to `OpFunctionEnd`.
    pub range: Range<usize>,
    /// False for one that is only declared.
    pub has_body: bool,
}

/// A set of extended instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Set {
    OpenCl,
    Glsl,
    DebugPrintf,
    DebugInfo,
    OpenClDebugInfo100,
    ShaderDebugInfo100,
    ShaderDebugInfo200,
    OtherNonSemantic,
    Other,
}

impl Set {
    fn named(name: &str) -> Set {
        match name {
            "OpenCL.std" => Set::OpenCl,
            "GLSL.std.450" => Set::Glsl,
            "NonSemantic.DebugPrintf" => Set::DebugPrintf,
            "DebugInfo" => Set::DebugInfo,
            // LLVM's translator once called it so.
            "OpenCL.DebugInfo.100" | "SPIRV.debug" => Set::OpenClDebugInfo100,
            // Its later versions only add to it.
            _ if name.starts_with("NonSemantic.Shader.DebugInfo.1") => Set::ShaderDebugInfo100,
            "NonSemantic.Shader.DebugInfo.200" => Set::ShaderDebugInfo200,
            _ if name.starts_with("NonSemantic.") => Set::OtherNonSemantic,
            _ => Set::Other,
        }
    }

    /// Whether its instructions only describe the program.
    pub fn is_descriptive(self) -> bool {
        !matches!(
            self,
            Set::OpenCl | Set::Glsl | Set::DebugPrintf | Set::Other
        )
    }
}

/// An `OpExtInst`.
#[derive(Clone, Copy, Debug)]
pub struct Extended<'a> {
    pub set: Set,
    pub number: u32,
    pub operands: &'a [u32],
}

impl Binary {
    pub fn decode(bytes: &[u8]) -> Result<Binary> {
        Binary::from_words(words(bytes)?)
    }

    pub fn from_words(mut words: Vec<u32>) -> Result<Binary> {
        if words.first() == Some(&names::MAGIC_NUMBER.swap_bytes()) {
            words.iter_mut().for_each(|word| *word = word.swap_bytes());
        }
        let &[names::MAGIC_NUMBER, version, _, _, _, ..] = &words[..] else {
            malformed!("it has no header of {HEADER_WORDS} words with the magic number");
        };
        if words.len() > MAX_WORDS {
            unsupported!("a module of more than {} MiB", MAX_WORDS >> 18);
        }
        let [_, major, minor, _] = version.to_be_bytes();
        if major != 1 || minor > 6 {
            unsupported!("SPIR-V {major}.{minor}, only 1.0 to 1.6");
        }
        let mut binary = Binary {
            version: (major, minor),
            entry_points: Vec::new(),
            words,
            records: Vec::new(),
            definitions: FxHashMap::default(),
            functions: Vec::new(),
            annotations: Annotations::default(),
        };
        binary.split()?;
        binary.find_functions()?;
        binary.annotations = Annotations::read(&binary)?;
        binary.entry_points = binary.read_entry_points()?;
        Ok(binary)
    }

    fn split(&mut self) -> Result<()> {
        let mut start = HEADER_WORDS;
        while let Some(&first) = self.words.get(start) {
            let (count, opcode) = (first as usize >> 16, first as u16);
            let name = || inst::name_of(opcode);
            let Some([_, operands @ ..]) = self.words.get(start..start + count) else {
                match count {
                    0 => malformed!("the instruction at word {start} has a length of 0"),
                    _ => malformed!("it ends in the middle of {}, at word {start}", name()),
                }
            };
            let grammar = operands::grammar(opcode);
            let (has_type, has_result) = match grammar {
                Some(grammar) => operands::results_of(grammar),
                None => self.guess_results(operands),
            };
            if has_result {
                let Some(&id @ 1..) = operands.get(usize::from(has_type)) else {
                    malformed!("{} at word {start} has no result", name());
                };
                let earlier = self.definitions.insert(id, self.records.len());
                if earlier.is_some_and(|index| self.records[index].op != Op::Nop) {
                    malformed!("%{id} is defined twice");
                }
            }
            self.records.push(Record {
                start: start as u32,
                op: grammar.map_or(Op::Nop, |it| it.opcode),
                has_type,
                has_result,
            });
            start += count;
        }
        Ok(())
    }

    /// Whether an unknown instruction seems to have a type and a result, so that their uses can
    /// name it. A true definition of the same id overrules the guess.
    fn guess_results(&self, operands: &[u32]) -> (bool, bool) {
        let is_new = |id: &Id| *id != 0 && !self.definitions.contains_key(id);
        let is_type = |id| {
            let record = self.definitions.get(id).map(|&index| self.records[index]);
            record.is_some_and(|it| it.op.is_type() || it.op == Op::Nop && !it.has_type)
        };
        match operands {
            [ty, id, ..] if is_type(ty) && is_new(id) => (true, true),
            [id, ..] => (false, is_new(id)),
            [] => (false, false),
        }
    }

    fn find_functions(&mut self) -> Result<()> {
        let (mut functions, mut open) = (Vec::new(), None::<Function>);
        for inst in self.instructions() {
            match (inst.op, &mut open) {
                (Op::Function, None) => {
                    open = Some(Function {
                        id: inst.result,
                        range: inst.index..inst.index,
                        has_body: false,
                    });
                }
                (Op::Function, Some(_)) => break,
                (Op::Label, Some(function)) => function.has_body = true,
                (Op::FunctionEnd, Some(function)) => {
                    function.range.end = inst.index + 1;
                    functions.extend(open.take());
                }
                (Op::Label | Op::FunctionEnd, None) => {
                    malformed!("{} stands outside any function", inst.name())
                }
                _ => {}
            }
        }
        if let Some(function) = open {
            malformed!("function %{} has no OpFunctionEnd", function.id);
        }
        self.functions = functions;
        Ok(())
    }

    fn read_entry_points(&self) -> Result<Vec<EntryPoint>> {
        let read = |inst: Inst| {
            let ([model, function], (name, next)) = (inst.words()?, inst.string(2)?);
            if !self.function(function).is_ok_and(|it| it.has_body) {
                let name = name.escape_debug();
                malformed!("the entry point `{name}` has no code; the file may be cut short");
            }
            Ok(EntryPoint {
                model,
                function,
                name,
                interface: inst.rest(next).to_vec(),
            })
        };
        let entries = self.globals().filter(|inst| inst.op == Op::EntryPoint);
        entries.map(read).collect()
    }

    pub(crate) fn header(&self) -> &[u32] {
        &self.words[..HEADER_WORDS]
    }

    /// All the words of the instruction with this index.
    pub(crate) fn words_of(&self, index: usize) -> &[u32] {
        let rest = &self.words[self.records[index].start as usize..];
        &rest[..rest[0] as usize >> 16]
    }

    pub fn at(&self, index: usize) -> Inst<'_> {
        let (record, words) = (self.records[index], self.words_of(index));
        let (results, operands) =
            words[1..].split_at(usize::from(record.has_type) + usize::from(record.has_result));
        Inst {
            index,
            op: record.op,
            opcode: words[0] as u16,
            result_type: if record.has_type { results[0] } else { 0 },
            result: results.last().copied().unwrap_or(0),
            operands,
        }
    }

    pub fn instructions(&self) -> impl ExactSizeIterator<Item = Inst<'_>> + Clone {
        (0..self.records.len()).map(|index| self.at(index))
    }

    /// The instructions before the first function.
    pub fn globals(&self) -> impl Iterator<Item = Inst<'_>> + Clone {
        self.instructions().take_while(|it| it.op != Op::Function)
    }

    /// The instruction that gives an id, wherever it stands.
    pub fn definition(&self, id: Id) -> Result<Inst<'_>> {
        match self.definitions.get(&id) {
            Some(&index) => Ok(self.at(index)),
            None => malformed!("%{id} is used but never defined"),
        }
    }

    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    pub fn function(&self, id: Id) -> Result<&Function> {
        let index = self.definition(id)?.index;
        let found = (self.functions).binary_search_by_key(&index, |it| it.range.start);
        found
            .map(|at| &self.functions[at])
            .map_err(|_| Error::Malformed(format!("%{id} is no function")))
    }

    pub fn body(
        &self,
        function: &Function,
    ) -> impl DoubleEndedIterator<Item = Inst<'_>> + Clone + use<'_> {
        function.range.clone().map(|index| self.at(index))
    }

    /// The functions that one calls, once for each call.
    pub fn callees(&self, function: &Function) -> impl Iterator<Item = &Function> + use<'_> {
        let calls = self.body(function).filter(|it| it.op == Op::FunctionCall);
        calls.filter_map(|call| self.function(call.word(0).ok()?).ok())
    }

    /// A function and all that it may call.
    pub fn reached_from(&self, function: Id) -> Vec<&Function> {
        let mut seen = FxHashSet::from_iter([function]);
        let mut reached = Vec::from_iter(self.function(function));
        let mut next = 0;
        while let Some(&caller) = reached.get(next) {
            reached.extend(self.callees(caller).filter(|it| seen.insert(it.id)));
            next += 1;
        }
        reached
    }

    pub fn extended<'a>(&self, inst: Inst<'a>) -> Option<Extended<'a>> {
        match (inst.op, inst.operands) {
            (Op::ExtInst | Op::ExtInstWithForwardRefsKHR, &[set, number, ref operands @ ..]) => {
                Some(Extended {
                    set: self.set(set)?,
                    number,
                    operands,
                })
            }
            _ => None,
        }
    }

    /// Whether an instruction only describes the program: a line, or debug information.
    pub fn is_descriptive(&self, inst: Inst) -> bool {
        matches!(inst.op, Op::Line | Op::NoLine)
            || (self.extended(inst)).is_some_and(|it| it.set.is_descriptive())
    }

    pub fn has_capability(&self, capability: Capability) -> bool {
        self.annotations.capabilities.contains(&(capability as u32))
    }

    /// Whether it is for Vulkan, and not for OpenCL.
    pub fn is_shader(&self) -> bool {
        match self.entry_points.first() {
            Some(entry) => entry.model != ExecutionModel::Kernel as u32,
            None => self.has_capability(Capability::Shader),
        }
    }
}
