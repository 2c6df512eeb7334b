//! Blocks, phis and terminators.

use clstep_ir::{Access, Block, Edge, Op as IrOp, Terminator, Ty, Value, Values};
use rustc_hash::{FxHashMap, FxHashSet};

use super::blocks::{self, SourceBlock};
use super::{Body, Val};
use crate::binary::Operand;
use crate::error::{malformed, unsupported};
use crate::names::Op;
use crate::{Binary, Function, Id, Inst, Result};

/// The IR's block for each label, and what each edge passes.
#[derive(Default)]
struct Flow<'a> {
    blocks: FxHashMap<Id, (Block, Vec<Inst<'a>>)>,
    /// By the phi and the label that the edge comes from.
    incoming: FxHashMap<(Id, Id), Id>,
    /// In optimised code, the values from which others are built bit by bit.
    bit_sources: FxHashSet<Id>,
}

/// The operands of masks and shifts, and what they come from through phis, selects and conversions.
fn bit_sources(binary: &Binary, function: &Function) -> FxHashSet<Id> {
    use Op::*;
    let is_bitwise = |inst: &Inst| {
        matches!(
            inst.op,
            BitwiseAnd | BitwiseOr | ShiftLeftLogical | ShiftRightLogical | FunctionCall
        )
    };
    let users = binary.body(function).filter(is_bitwise);
    let mut pending: Vec<Id> = users.flat_map(|inst| inst.operands).copied().collect();
    let mut found = FxHashSet::default();
    while let Some(id) = pending.pop() {
        let inst = binary.definition(id).ok();
        let inst = inst.filter(|it| matches!(it.op, Phi | Select | UConvert | SConvert));
        pending.extend(
            inst.filter(|_| found.insert(id))
                .iter()
                .flat_map(|it| it.operands),
        );
    }
    found
}

impl<'a> Body<'_, 'a> {
    pub(super) fn translate_blocks(&mut self) -> Result<()> {
        let binary = self.t.binary;
        let blocks = blocks::ordered(binary, self.function, self.is_optimized())?;
        let mut flow = Flow::default();
        if self.is_optimized() {
            flow.bit_sources = bit_sources(binary, self.function);
        }
        for block in &blocks {
            let insts = block.range.clone().map(|index| binary.at(index));
            let phis: Vec<Inst> = insts.filter(|inst| inst.op == Op::Phi).collect();
            let mut params = Vec::new();
            for phi in &phis {
                params.extend(self.t.declarations.ty(phi.result_type)?.parts());
                let pairs = phi.operands.as_chunks().0.iter();
                (flow.incoming).extend(pairs.map(|&[value, from]| ((phi.result, from), value)));
            }
            self.t.spend(params.len())?;
            let added = self.code.add_block(&params);
            flow.blocks.insert(block.label, (added, phis));
        }
        let end_of_prologue = self.code.block;
        let first = flow.blocks[&blocks[0].label].0;
        for block in &blocks {
            self.block(block, &flow)?;
        }
        (self.code.block, self.code.span) = (end_of_prologue, self.code.function.span);
        self.code.jump(first, &[]);
        Ok(())
    }

    fn block(&mut self, block: &SourceBlock, flow: &Flow<'a>) -> Result<()> {
        let binary = self.t.binary;
        let (entered, phis) = &flow.blocks[&block.label];
        let params = self.code.switch_to(*entered);
        self.code.span = self.t.origins.listing.span(block.range.start);
        self.receive_phis(phis, &params)?;
        let end = binary.at(block.range.end - 1);
        for inst in (block.range.start + 1..end.index).map(|index| binary.at(index)) {
            if inst.op != Op::Phi && !binary.is_descriptive(inst) {
                self.attempt(inst, |body| body.instruction(inst))?;
            }
        }
        self.attempt(end, |body| body.terminator(end, block.label, flow))?;
        if self.code.is_open() {
            self.leave();
        }
        Ok(())
    }

    fn receive_phis(&mut self, phis: &[Inst], mut params: &[Value]) -> Result<()> {
        let mut values = Vec::new();
        for phi in phis {
            let ty = self.t.declarations.ty(phi.result_type)?;
            let parts = params.split_off(..ty.parts().len()).unwrap_or_default();
            values.push(Val::new(ty, parts.iter().copied()));
        }
        // A large value points to memory that the next iteration overwrites. It is copied twice,
        // since one phi may take the value of another.
        for _ in 0..2 {
            for value in values.iter_mut().filter(|it| it.ty.is_held_in_memory()) {
                *value = self.load(value.parts[0], &value.ty, Access::aligned(1))?;
            }
        }
        (phis.iter().zip(values)).for_each(|(phi, value)| self.define(phi.result, value));
        Ok(())
    }

    /// Returns zeros, from a place where the module cannot go on.
    fn leave(&mut self) {
        let zeros = self.zeros(&self.code.function.results.clone());
        self.code.ret(&zeros);
    }

    fn edge(&mut self, from: Id, to: Id, flow: &Flow) -> Result<Edge> {
        let Some((block, phis)) = flow.blocks.get(&to) else {
            malformed!("%{to} is no label");
        };
        let mut args = Values::new();
        for phi in phis {
            let Some(&id) = flow.incoming.get(&(phi.result, from)) else {
                malformed!("the phi %{} has no value for block %{from}", phi.result);
            };
            let mut value = self.get_even_lacking(id)?;
            // The check follows single bits only through variables, which this once was.
            for part in &mut value.parts {
                let ty = self.code.ty(*part);
                if ty.is_int() && self.is_undefined(*part) && flow.bit_sources.contains(&phi.result)
                {
                    *part = self.code.constant(ty, 0);
                }
            }
            let ty = self.t.declarations.ty(phi.result_type)?;
            args.extend(self.checked(*phi, ty, &value.parts)?.parts);
        }
        self.t.spend(args.len() + phis.len())?;
        let block = *block;
        Ok(Edge { block, args })
    }

    fn terminator(&mut self, inst: Inst, label: Id, flow: &Flow) -> Result<()> {
        let terminator = match inst.op {
            Op::Branch => Terminator::Jump(self.edge(label, inst.word(0)?, flow)?),
            Op::BranchConditional => Terminator::Branch {
                condition: self.scalar(inst.word(0)?)?,
                then: self.edge(label, inst.word(1)?, flow)?,
                otherwise: self.edge(label, inst.word(2)?, flow)?,
            },
            Op::Switch => self.switch(inst, label, flow)?,
            Op::Return => Terminator::Return(Values::new()),
            Op::ReturnValue => Terminator::Return(self.get_even_lacking(inst.word(0)?)?.parts),
            Op::Unreachable => {
                self.unreachable();
                return Ok(());
            }
            _ => unsupported!("{}", inst.name()),
        };
        self.code.end(terminator);
        Ok(())
    }

    /// It is no second fault to get here after a failed assertion.
    fn unreachable(&mut self) {
        let insts = &self.code.function.blocks[self.code.block].insts;
        if !insts.iter().any(|it| matches!(it.op, IrOp::Assert(_))) {
            let never = self.code.constant(Ty::Bool, 0);
            let text = "the program reached code that it marks as unreachable";
            self.code.effect(IrOp::Assert(text.into()), &[never]);
        }
    }

    fn switch(&mut self, inst: Inst, label: Id, flow: &Flow) -> Result<Terminator> {
        let selector = self.get(inst.word(0)?)?;
        let mask = selector.ty.numbers()?.0.mask();
        let mut literals = Vec::new();
        self.t.binary.visit_operands(inst, |operand| {
            if let Operand::Number(_, words) = operand {
                literals
                    .push((words.iter().rev()).fold(0, |high, &low| high << 32 | u64::from(low)));
            }
        });
        let (mut cases, mut seen) = (Vec::new(), FxHashSet::default());
        let targets = blocks::targets(self.t.binary, inst).into_iter().skip(1);
        for (literal, target) in literals.into_iter().zip(targets) {
            if seen.insert(literal & mask) {
                cases.push((literal & mask, self.edge(label, target, flow)?));
            }
        }
        Ok(Terminator::Switch {
            value: selector.parts[0],
            cases,
            default: self.edge(label, inst.word(1)?, flow)?,
        })
    }

    /// Runs one of two pieces of code, whose results have these types.
    pub fn either(
        &mut self,
        condition: Value,
        results: &[Ty],
        mut emit: impl FnMut(&mut Self, bool) -> Result<Values>,
    ) -> Result<Values> {
        let sides = [true, false].map(|holds| (holds, self.code.add_block(&[])));
        let join = self.code.add_block(results);
        self.code.branch(condition, sides[0].1, sides[1].1);
        for (holds, side) in sides {
            self.code.switch_to(side);
            let values = match emit(self, holds) {
                Err(crate::Error::Unsupported(what)) => {
                    self.code.inst(IrOp::Unsupported(what.into()), &[], results)
                }
                other => other?,
            };
            self.code.jump(join, &values);
        }
        Ok(self.code.switch_to(join))
    }
}
