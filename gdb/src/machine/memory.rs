//! The machine's memory: the kernel's own, and the regions that exist only for the debugger.

use std::borrow::Cow;

use clstep_ir::Space;
use clstep_ir::address::{self, Allocation, PRIVATE_ITEM_SHIFT};
use clstep_runtime::Argument;
use clstep_stepping::private_offset;

use super::Machine;
use super::layout::{self, ImageRecord, Stack};
use crate::symbols::SLOT_SIZE;

impl Machine {
    /// Reads for a thread, as far as it can. Returns how many bytes.
    pub fn read(&self, item: u32, address: u64, into: &mut [u8]) -> usize {
        if address >= layout::END {
            return self.session.read(self.resolve(item, address), into);
        }
        let mut done = 0;
        while let Some((offset, piece)) = self.virtual_memory(address + done as u64) {
            let rest = piece.get(offset as usize..).unwrap_or_default();
            let count = rest.len().min(into.len() - done);
            into[done..][..count].copy_from_slice(&rest[..count]);
            done += count;
            if count == 0 || done == into.len() {
                break;
            }
        }
        match done {
            // A driver may have put shared memory this low.
            0 => self.session.read(address, into),
            _ => done,
        }
    }

    pub fn write(&mut self, item: u32, address: u64, bytes: &[u8]) -> bool {
        let address = self.resolve(item, address);
        bytes.is_empty() || self.session.write(address, bytes)
    }

    /// Puts a thread's own work-item in the place of [`layout::SELECTED_ITEM`].
    fn resolve(&self, item: u32, address: u64) -> u64 {
        let (Allocation::Variable(id), offset) = address::split(address) else {
            return address;
        };
        let launch = self.session.launch();
        let variable = launch.and_then(|it| it.module().variables.get(id));
        let is_private = variable.is_some_and(|variable| variable.space == Space::Private);
        if is_private && offset >> PRIVATE_ITEM_SHIFT == i64::from(layout::SELECTED_ITEM) {
            address - private_offset(layout::SELECTED_ITEM) + private_offset(item)
        } else {
            address
        }
    }

    /// The piece of the machine's own memory around an address, and the address's offset in it.
    fn virtual_memory(&self, address: u64) -> Option<(u64, Cow<'_, [u8]>)> {
        let split = |start: u64, size: u64| ((address - start) / size, (address - start) % size);
        let thread = |index: u64| (index < self.thread_count().into()).then_some(index as u32);
        Some(match address {
            layout::JIT_FILES.. => {
                let (index, offset) = split(layout::JIT_FILES, layout::JIT_FILE_SIZE);
                (
                    offset,
                    self.programs.file(index as usize, self.dialect)?.into(),
                )
            }
            layout::CODE.. => (address % SLOT_SIZE, self.programs.code(address)?.into()),
            layout::JIT_ENTRIES.. => {
                let (index, offset) = split(layout::JIT_ENTRIES, layout::JIT_ENTRY_SIZE);
                (
                    offset,
                    self.programs.entry(index as usize, self.dialect)?.into(),
                )
            }
            layout::STACKS.. => {
                let (index, offset) = split(layout::STACKS, layout::STACK_SIZE);
                let item = thread(index)?;
                (
                    offset,
                    Stack {
                        item,
                        frames: &self.frames(item),
                    }
                    .bytes()
                    .into(),
                )
            }
            layout::IDS.. => {
                let (index, offset) = split(layout::IDS, layout::IDS_SIZE);
                let (range, group) = (&self.session.launch()?.range, self.session.group()?);
                (offset, layout::ids(range, group, thread(index)?).into())
            }
            layout::IMAGES.. => {
                let (number, offset) = split(layout::IMAGES, ImageRecord::SIZE);
                let (Allocation::Parameter(index), _) =
                    address::split(address::base_of(number as u32))
                else {
                    return None;
                };
                let args = &self.session.launch()?.args;
                let Argument::Image(_, image) = args.get(index as usize)? else {
                    return None;
                };
                (
                    offset,
                    ImageRecord::bytes(image, Allocation::Parameter(index).base()).into(),
                )
            }
            layout::EXECUTABLE.. => {
                let bytes = [layout::executable_code(), self.programs.descriptor()].concat();
                (address - layout::EXECUTABLE, bytes.into())
            }
            _ => return None,
        })
    }
}
