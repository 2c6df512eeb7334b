//! Work-items as threads: where each is, and its registers.

use clstep_ir::address::Allocation;
use clstep_ir::{Type, TypeId, Types};
use clstep_runtime::stepping::Status;

use super::{PARTLY_DONE, Session};
use crate::WorkItem;
use crate::machine::{self, Registers, Stack};
use crate::symbols::{Kind, SLOT_SIZE};

/// Program counters that differ from those where a work-item rests. They hold until it moves.
pub struct Pose {
    group: u64,
    ticks: u64,
    frames: Vec<u64>,
    /// The statement that it shows is over, and the arrival at the next is yet to be reported.
    pub is_behind: bool,
}

impl Session {
    pub fn thread_count(&self) -> u32 {
        self.timeline
            .as_ref()
            .map_or(self.host_threads, |timeline| timeline.group().item_count())
    }

    /// Innermost first.
    pub fn frames(&self, item: u32) -> Vec<u64> {
        let Some(timeline) = &self.timeline else {
            let address = if item == 0 {
                self.host_address
            } else {
                machine::HOST
            };
            return vec![address, machine::FINISHED];
        };
        if let Some(pose) = self.pose(item) {
            return pose.frames.clone();
        }
        let mut frames = timeline.frames(item);
        if matches!(timeline.status(item), Status::Waiting | Status::Released) {
            frames[0] += PARTLY_DONE;
        }
        frames
    }

    pub(super) fn pose(&self, item: u32) -> Option<&Pose> {
        let timeline = self.timeline();
        let pose = self
            .poses
            .get(&item)
            .filter(|pose| pose.group == timeline.now().group)?;
        (pose.ticks == timeline.ticks_of(item)).then_some(pose)
    }

    /// Shows a work-item `offset` into the slot that `frames` start with.
    pub(super) fn set_pose(
        &mut self,
        item: u32,
        mut frames: Vec<u64>,
        offset: u64,
        is_behind: bool,
    ) {
        frames[0] = frames[0] - frames[0] % SLOT_SIZE + offset;
        let (group, ticks) = (self.timeline().now().group, self.timeline().ticks_of(item));
        self.poses.insert(
            item,
            Pose {
                group,
                ticks,
                frames,
                is_behind,
            },
        );
    }

    pub fn thread_name(&self, item: u32) -> String {
        let Some(timeline) = &self.timeline else {
            return "host program".into();
        };
        let state = match timeline.status(item) {
            Status::NotStarted => "not started".into(),
            Status::AtStatement | Status::Paused => "running".into(),
            Status::Finished => "finished".into(),
            status @ (Status::Waiting | Status::Released) => {
                let symbols = timeline.symbols();
                let slot = symbols.code.slot(timeline.frames(item)[0]);
                let line = slot.map(|slot| symbols.name_line(slot)).unwrap_or_default();
                let verb = if status == Status::Waiting {
                    "at"
                } else {
                    "leaving"
                };
                format!("{verb} barrier {line}")
            }
        };
        format!("work-item {} {state}", WorkItem(timeline.global_id(item)))
    }

    pub fn registers(&self, item: u32) -> Registers {
        let frames = self.frames(item);
        let slot = self
            .programs
            .at(frames[0])
            .and_then(|symbols| symbols.code.slot(frames[0]));
        let kind = slot.map(|slot| slot.kind);
        let has_no_frame =
            kind == Some(Kind::Entry) || frames[0] & !(SLOT_SIZE - 1) == machine::JIT_HOOK;
        let into_prologue = has_no_frame.then_some(frames[0] % SLOT_SIZE);
        let mut registers = Stack {
            item,
            frames: &frames,
        }
        .registers(into_prologue);
        if let Some(Kind::Return(callee)) = kind {
            self.put_result(item, callee, &mut registers);
        }
        registers
    }

    /// Puts what a function has returned where x86-64's calling convention has it.
    fn put_result(&self, item: u32, callee: clstep_ir::FuncId, registers: &mut Registers) {
        let (timeline, symbols) = (self.timeline(), self.timeline().symbols());
        let Some(&variable) = symbols.results.get(&callee) else {
            return;
        };
        let (types, ty) = (
            &symbols.module().types,
            symbols.module().variables[variable].ty,
        );
        let address = Allocation::Variable(variable).base() + machine::private_offset(item);
        let mut bytes = [0; 16];
        if types.size(ty) > bytes.len() as u64 {
            registers.general[Registers::RAX] = address;
            return;
        }
        timeline.read(timeline.group(), address, &mut bytes);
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
