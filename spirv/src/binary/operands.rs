//! What each word of an instruction is, by Khronos' grammar.

use std::sync::LazyLock;

use rspirv::dr;
use rspirv::grammar::{self, LogicalOperand, OperandKind, OperandQuantifier};

use super::{Binary, Id, Inst, inst};
use crate::names::{self, Op};

type Grammar = &'static grammar::Instruction<'static>;

pub(super) fn grammar(opcode: u16) -> Option<Grammar> {
    static BY_OPCODE: LazyLock<Vec<Option<Grammar>>> = LazyLock::new(|| {
        let mut table = Vec::new();
        for known in grammar::INSTRUCTION_TABLE.iter() {
            let opcode = known.opcode as usize;
            table.resize(table.len().max(opcode + 1), None);
            table[opcode].get_or_insert(known);
        }
        table
    });
    *BY_OPCODE.get(usize::from(opcode))?
}

/// Whether it has a type, and whether a result.
pub(super) fn results_of(grammar: Grammar) -> (bool, bool) {
    let has = |kind| grammar.operands.iter().any(|it| it.kind == kind);
    (has(OperandKind::IdResultType), has(OperandKind::IdResult))
}

pub(crate) enum Operand<'a> {
    Id(Id),
    Literal(u32),
    /// A number of this type, low word first.
    Number(Id, &'a [u32]),
    String(String),
    /// The name of an instruction.
    Opcode(&'static str),
    /// The value of an enum or a mask.
    Named(OperandKind, u32),
}

/// The value of an enum or a mask, if the grammar knows it.
pub(crate) fn named(kind: OperandKind, word: u32) -> Option<dr::Operand> {
    macro_rules! convert {
        (enums: $($plain:ident)*; masks: $($mask:ident)*) => {
            match kind {
                $(OperandKind::$plain => names::$plain::from_u32(word).map(dr::Operand::$plain),)*
                $(OperandKind::$mask => names::$mask::from_bits(word).map(dr::Operand::$mask),)*
                _ => None,
            }
        };
    }
    convert! {
        enums: SourceLanguage ExecutionModel AddressingModel MemoryModel ExecutionMode StorageClass
            Dim SamplerAddressingMode SamplerFilterMode ImageFormat FPRoundingMode LinkageType
            AccessQualifier FunctionParameterAttribute Decoration BuiltIn GroupOperation Capability
            PackedVectorFormat;
        masks: ImageOperands FPFastMathMode SelectionControl LoopControl FunctionControl MemoryAccess
    }
}

impl Operand<'_> {
    /// As an assembler spells the value of an enum or a mask.
    pub fn spell(kind: OperandKind, word: u32) -> String {
        use rspirv::binary::Disassemble;
        match named(kind, word) {
            Some(known) => known.disassemble(),
            None => format!("!{word}"),
        }
    }
}

/// The words of one instruction that have not been told apart yet.
struct Walk<'a, 'b> {
    binary: &'a Binary,
    inst: Inst<'a>,
    rest: &'a [u32],
    visit: &'b mut dyn FnMut(Operand<'a>),
}

impl Binary {
    /// Visits the operands after the result. Words that the grammar does not explain are literals.
    pub(crate) fn visit_operands<'a>(&'a self, inst: Inst<'a>, mut visit: impl FnMut(Operand<'a>)) {
        let mut walk = Walk {
            binary: self,
            inst,
            rest: inst.operands,
            visit: &mut visit,
        };
        if let Some(grammar) = grammar(inst.opcode) {
            walk.list(grammar.operands);
        }
        while let Some(word) = walk.take() {
            (walk.visit)(Operand::Literal(word));
        }
    }

    /// The ids among an instruction's operands, without its type and result.
    pub fn ids(&self, inst: Inst) -> impl Iterator<Item = Id> + use<> {
        let mut ids = smallvec::SmallVec::<[Id; 8]>::new();
        self.visit_operands(inst, |operand| {
            if let Operand::Id(id) = operand {
                ids.push(id);
            }
        });
        ids.into_iter()
    }
}

impl Walk<'_, '_> {
    fn take(&mut self) -> Option<u32> {
        self.rest.split_off_first().copied()
    }

    fn list(&mut self, operands: &[LogicalOperand]) {
        for operand in operands {
            let repeats = operand.quantifier == OperandQuantifier::ZeroOrMore;
            while self.one(operand.kind).is_some() && repeats {}
        }
    }

    fn one(&mut self, kind: OperandKind) -> Option<()> {
        use OperandKind::*;
        let operand = match kind {
            IdResultType | IdResult => return None,
            IdRef | IdScope | IdMemorySemantics => Operand::Id(self.take()?),
            LiteralInteger | LiteralFloat => Operand::Literal(self.take()?),
            LiteralString => {
                let (text, count) = inst::string_in(self.rest)?;
                self.rest = &self.rest[count..];
                Operand::String(text)
            }
            LiteralContextDependentNumber if self.rest.is_empty() => return None,
            LiteralContextDependentNumber => {
                Operand::Number(self.inst.result_type, std::mem::take(&mut self.rest))
            }
            LiteralExtInstInteger => return self.extended(),
            LiteralSpecConstantOpInteger => {
                let inner = grammar(u16::try_from(*self.rest.first()?).ok()?)?;
                self.take();
                (self.visit)(Operand::Opcode(inner.opname));
                if inner.opcode != Op::SpecConstantOp {
                    self.list(inner.operands);
                }
                return Some(());
            }
            PairLiteralIntegerIdRef => return self.case(),
            PairIdRefLiteralInteger => return self.one(IdRef).and(self.one(LiteralInteger)),
            PairIdRefIdRef => return self.one(IdRef).and(self.one(IdRef)),
            _ => return self.with_parameters(kind),
        };
        (self.visit)(operand);
        Some(())
    }

    fn extended(&mut self) -> Option<()> {
        let number = self.take()?;
        let set = self.binary.string(self.inst.operands[0]);
        let table = set.and_then(grammar::ext_inst_table);
        match table.and_then(|it| it.lookup_opcode(number)) {
            Some(known) => {
                (self.visit)(Operand::Opcode(known.opname));
                self.list(known.operands);
            }
            None => (self.visit)(Operand::Literal(number)),
        }
        Some(())
    }

    /// One case of an `OpSwitch`, whose literal is as wide as the selector.
    fn case(&mut self) -> Option<()> {
        let selector = self.binary.definition(*self.inst.operands.first()?).ok()?;
        let bits = self.binary.definition(selector.result_type).ok()?.word(0);
        let literal = self.rest.split_off(..bits.ok()?.div_ceil(32) as usize)?;
        (self.visit)(Operand::Number(selector.result_type, literal));
        self.one(OperandKind::IdRef)
    }

    fn with_parameters(&mut self, kind: OperandKind) -> Option<()> {
        use OperandKind::*;
        let word = self.take()?;
        (self.visit)(Operand::Named(kind, word));
        let mut parameters_of = |word| {
            if let Some(known) = named(kind, word) {
                self.list(&known.additional_operands());
            }
        };
        match kind {
            // The parameters of a mask come in the order of its bits.
            ImageOperands | LoopControl | MemoryAccess => {
                let bits = (0..32).map(|bit| 1 << bit).filter(|bit| word & bit != 0);
                bits.for_each(parameters_of);
            }
            ExecutionMode | Decoration => parameters_of(word),
            _ => {}
        }
        Some(())
    }
}
