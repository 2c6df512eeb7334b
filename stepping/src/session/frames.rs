//! Looking at a stopped work-item: its frames, variables, expressions and memory.

use clstep_compiler::Mode;
use clstep_ir::address::{self, Allocation};
use clstep_ir::{Space, TypeId, VarId};

use super::Session;
use crate::expression::{MAX_VALUE_BYTES, Subject};
use crate::{PointId, private_offset};

/// One call in one work-item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub item: u32,
    /// `None` outside the kernel, as when the work-item has finished.
    pub point: Option<PointId>,
}

impl Frame {
    pub(super) fn kernel_point(self) -> Result<PointId, &'static str> {
        self.point.ok_or("this frame is not in a kernel")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    pub ty: TypeId,
    pub address: u64,
    /// As `cl print` shows it; `None` if it is too large for that.
    pub value: Option<String>,
}

impl Session {
    /// Innermost first.
    pub fn frames(&self, item: u32) -> Vec<Frame> {
        let (stack, program) = (self.position(item).stack, self.timeline().program());
        let points = (stack.into_iter()).flat_map(|it| program.with_inlined_calls(it));
        let frame = |point| Frame { item, point };
        points.map(Some).map(frame).collect()
    }

    /// The parameters and local variables that a frame can name.
    pub fn variables(&self, frame: Frame) -> Vec<Variable> {
        let Some((program, point)) = self.program().zip(frame.point) else {
            return Vec::new();
        };
        let module = program.module();
        let describe = |id: VarId| {
            let (variable, address) = (&module.variables[id], self.address_of(id, frame.item));
            let size = module.types.size(variable.ty);
            let value = (size <= MAX_VALUE_BYTES as u64).then(|| {
                let mut bytes = vec![0; size as usize];
                self.read(address, &mut bytes);
                self.value_text(variable.ty, &bytes)
            });
            Variable {
                name: variable.name.clone(),
                ty: variable.ty,
                address,
                value,
            }
        };
        let place = program.naming_point(point);
        let visible = program.scopes().visible(module, place.scope, place.span);
        visible.into_iter().map(describe).collect()
    }

    /// The address of a variable, as a work-item sees it.
    pub fn address_of(&self, variable: VarId, item: u32) -> u64 {
        if let Some(alias) = self.timeline().program().module().aliases.get(&variable) {
            let first = self.address_of(alias.base, item) + alias.offsets[0];
            return alias.offsets[1..].iter().fold(first, |at, &offset| {
                let mut pointer = [0; 8];
                self.read(at, &mut pointer);
                u64::from_le_bytes(pointer).wrapping_add(offset)
            });
        }
        let base = self.timeline().program().address_of(variable);
        match self.timeline().program().module().variables[variable].space {
            Space::Private => base + private_offset(item),
            _ => base,
        }
    }

    /// The value of an expression in the kernel's language, as text. It changes nothing.
    pub fn evaluate(&self, frame: Frame, text: &str) -> Result<String, String> {
        let program = self.program().ok_or("no kernel is running")?;
        let expression = program.compile(text, frame.kernel_point()?, Mode::Value)?;
        let value = expression.show(&self.subject(frame.item));
        value.map_err(|problem| format!("`{text}`: {problem}"))
    }

    /// Whether a breakpoint with this condition would stop, or why the condition does not compile.
    pub fn holds(&self, frame: Frame, text: &str) -> Result<bool, String> {
        let program = self.program().ok_or("no kernel is running")?;
        let condition = program.condition(text, frame.kernel_point()?)?;
        Ok(condition.may_hold(&self.subject(frame.item)))
    }

    /// The address and the size of an lvalue, for a watchpoint or for [`Session::write`].
    pub fn locate(&self, frame: Frame, text: &str) -> Result<(u64, u64), String> {
        let program = self.program().ok_or("no kernel is running")?;
        let expression = program.compile(text, frame.kernel_point()?, Mode::Address)?;
        let place = expression.place(&self.subject(frame.item));
        place.map_err(|problem| format!("`{text}`: {problem}"))
    }

    /// Reads at a kernel's address, up to the end of its allocation. Returns how many bytes.
    pub fn read(&self, address: u64, into: &mut [u8]) -> usize {
        let timeline = self.timeline.as_ref();
        match timeline.map_or(0, |it| it.read(it.group(), address, into)) {
            0 => self.watchpoints.read(address, into),
            count => count,
        }
    }

    /// Writes at a kernel's address, whole or not at all. This discards the launch's future. In an
    /// earlier launch it changes only a copy, and a message says so.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> bool {
        let Some(timeline) = &self.timeline else {
            return false;
        };
        let (number, was_repeat) = (timeline.number, timeline.is_repeat());
        let variable = match address::split(timeline.launch().by_number(address)).0 {
            Allocation::Variable(id) => timeline.program().module().variables.get(id),
            _ => None,
        };
        // A replay has no copy of these.
        if self.is_in_past() && variable.is_some_and(|it| it.space == Space::Constant) {
            self.say("A constant of the program cannot be changed in an earlier launch.");
            return false;
        }
        let is_written = self.timeline_mut().write(address, bytes);
        if is_written && was_repeat {
            self.say(format!(
                "Launch {number} has already run, so this changes only its replay, until you leave it. \
                 The program keeps the results that it had."
            ));
        }
        is_written
    }

    pub(super) fn subject(&self, item: u32) -> Subject<'_> {
        Subject {
            timeline: self.timeline(),
            private: self.timeline().group(),
            item,
        }
    }
}
