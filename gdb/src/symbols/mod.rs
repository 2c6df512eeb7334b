//! A program as gdb and lldb know it: code addresses, and an ELF file that describes them.
//!
//! The code is a slot of a few bytes for each stop point. A function's first slot holds the usual
//! frame-pointer prologue and all others hold no-ops, so debuggers can unwind and skip prologues
//! with no call-frame information.

mod dwarf;
pub mod elf;
mod lines;
mod macros;
mod types;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use clstep_ir::{FuncId, Module};
use clstep_stepping::{DebugProgram, PointId, PointKind, StopPoint, StopPoints};

use self::elf::{Elf, Symbol};
use crate::Dialect;

pub const SLOT_SIZE: u64 = 4;
/// `push %rbp; mov %rsp, %rbp`
pub const PROLOGUE: [u8; SLOT_SIZE as usize] = [0x55, 0x48, 0x89, 0xe5];
/// One instruction for each phase of a statement: `nop; nop; xchg %ax, %ax`
pub const NO_OPS: [u8; SLOT_SIZE as usize] = [0x90, 0x90, 0x66, 0x90];

pub struct Symbols {
    pub program: Arc<DebugProgram>,
    /// The address of the first slot.
    pub base: u64,
}

impl Symbols {
    pub fn module(&self) -> &Module {
        self.program.module()
    }

    pub fn points(&self) -> &StopPoints {
        self.program.points()
    }

    pub fn addresses(&self) -> Range<u64> {
        self.base..self.base + u64::from(self.points().count()) * SLOT_SIZE
    }

    /// The first address of a stop point's slot.
    pub fn address(&self, point: PointId) -> u64 {
        self.base + u64::from(point.as_u32()) * SLOT_SIZE
    }

    /// The stop point whose slot holds an address.
    pub fn point(&self, address: u64) -> Option<PointId> {
        let point = || PointId::from_u32(((address - self.base) / SLOT_SIZE) as u32);
        self.addresses().contains(&address).then(point)
    }

    /// The stop points whose slots start in a range of addresses.
    pub fn points_in(&self, addresses: &Range<u64>) -> Range<PointId> {
        let first_from = |address: u64| {
            let index = address.saturating_sub(self.base).div_ceil(SLOT_SIZE);
            PointId::from_u32(index.min(self.points().count().into()) as u32)
        };
        first_from(addresses.start)..first_from(addresses.end)
    }

    /// The machine code in a stop point's slot.
    pub fn code(&self, point: PointId) -> &'static [u8] {
        match self.points()[point].kind {
            PointKind::Entry => &PROLOGUE,
            _ => &NO_OPS,
        }
    }

    pub fn elf(&self, dialect: Dialect) -> Result<Vec<u8>, gimli::write::Error> {
        let symbols = self.functions().flat_map(|(function, addresses)| {
            // A function of C++ may be named without its class or namespace.
            let name = self.module().functions[function].name.as_str();
            let names = [Some(name), name.rsplit_once("::").map(|it| it.1)];
            names.into_iter().flatten().map(move |name| Symbol {
                name,
                addresses: addresses.clone(),
                is_function: true,
            })
        });
        let text = self.points().iter().flat_map(|(point, _)| self.code(point));
        let elf = Elf {
            address: self.base,
            entry: 0,
            text: &text.copied().collect::<Vec<u8>>(),
            data: &[],
            symbols: symbols.collect(),
            debug: dwarf::sections(self, dialect)?,
        };
        Ok(elf.write())
    }

    fn functions(&self) -> impl Iterator<Item = (FuncId, Range<u64>)> {
        let functions = self.points().functions().iter();
        functions.map(|(id, points)| (*id, self.address(points.start)..self.address(points.end)))
    }

    /// The stop points of a function's addresses, each with its first address.
    fn slots(&self, addresses: Range<u64>) -> impl Iterator<Item = (u64, &StopPoint)> {
        let starts = addresses.step_by(SLOT_SIZE as usize);
        starts.filter_map(|address| Some((address, &self.points()[self.point(address)?])))
    }

    /// The file that holds the first kernel.
    fn main_file(&self) -> &Path {
        let module = self.module();
        let kernel = module.kernels.first();
        let span = kernel.map(|kernel| module.functions[module.own_function(kernel)].span);
        self.program.locate(span.unwrap_or_default()).0
    }
}
