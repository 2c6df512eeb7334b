//! Work-items as threads: where each is, and its registers.

use clstep_ir::{FuncId, Type, TypeId, Types};
use clstep_stepping::{DebugProgram, PointKind};

use super::Machine;
use super::layout::{self, Registers, Stack};
use crate::symbols::SLOT_SIZE;

impl Machine {
    pub fn thread_count(&self) -> u32 {
        match self.session.launch() {
            Some(_) => self.session.item_count(),
            None => self.host_threads,
        }
    }

    /// A thread's program counter, and then its return addresses.
    pub fn frames(&self, item: u32) -> Vec<u64> {
        let Some(symbols) = self.symbols() else {
            let address = if item == 0 {
                self.host_address
            } else {
                layout::HOST
            };
            return vec![address, layout::FINISHED];
        };
        let position = self.session.position(item);
        let in_kernel = position.stack.iter().map(|&point| symbols.address(point));
        let mut frames: Vec<u64> = in_kernel.chain([layout::FINISHED]).collect();
        frames[0] += match self.stepped_off.contains(&item) {
            true => layout::offset_in_slot(position.phase) + 1,
            false => layout::offset_in_slot(position.phase),
        };
        frames
    }

    pub fn thread_name(&self, item: u32) -> String {
        match self.session.launch() {
            Some(_) => self.session.item_name(item),
            None => "host program".into(),
        }
    }

    pub fn registers(&self, item: u32) -> Registers {
        let frames = self.frames(item);
        let symbols = self.symbols();
        let kind = symbols.and_then(|it| Some(it.points()[it.point(frames[0])?].kind));
        let has_no_frame =
            kind == Some(PointKind::Entry) || frames[0] & !(SLOT_SIZE - 1) == layout::JIT_HOOK;
        let into_prologue = has_no_frame.then_some(frames[0] % SLOT_SIZE);
        let frames = &frames;
        let mut registers = Stack { item, frames }.registers(into_prologue);
        if let Some((symbols, PointKind::Return(callee))) = symbols.zip(kind) {
            self.put_result(&symbols.program, item, callee, &mut registers);
        }
        registers
    }

    /// Puts what a function has returned where x86-64's calling convention has it.
    fn put_result(
        &self,
        program: &DebugProgram,
        item: u32,
        callee: FuncId,
        registers: &mut Registers,
    ) {
        let Some(variable) = program.result_variable(callee) else {
            return;
        };
        let module = program.module();
        let (types, ty) = (&module.types, module.variables[variable].ty);
        let address = self.session.address_of(variable, item);
        let mut bytes = [0; 16];
        if types.size(ty) > bytes.len() as u64 {
            registers.general[Registers::RAX] = address;
            return;
        }
        self.session.read(address, &mut bytes);
        let mut has_integer = [false; 2];
        mark_integers(types, ty, 0, &mut has_integer);
        let (mut integers, mut floats) = (0, 0);
        for (&word, has_integer) in bytes.as_chunks().0.iter().zip(has_integer) {
            if has_integer {
                registers.general[[Registers::RAX, Registers::RDX][integers]] =
                    u64::from_le_bytes(word);
                integers += 1;
            } else {
                registers.vector[floats][0] = u64::from_le_bytes(word);
                floats += 1;
            }
        }
        // Debuggers differ on whether a vector takes one register or two.
        registers.vector[0][1] = registers.vector[1][0];
    }
}

/// Marks which eight-byte halves of a small value hold anything but floats.
fn mark_integers(types: &Types, ty: TypeId, offset: u64, halves: &mut [bool; 2]) {
    match *types.resolve(ty) {
        Type::Scalar(scalar) | Type::Vector(scalar, _) if scalar.is_float() => {}
        Type::Record(record) => {
            for field in &types.records[record].fields {
                mark_integers(types, field.ty, offset + field.offset, halves);
            }
        }
        Type::Array {
            element,
            length,
            stride,
        } => {
            for index in 0..length.min(16) {
                mark_integers(types, element, offset + index * stride, halves);
            }
        }
        _ => (offset..offset + types.size(ty)).for_each(|byte| halves[byte as usize / 8] = true),
    }
}
