//! The machine's memory: the kernel's own, and the regions that are made up.

use std::borrow::Cow;

use clstep_ir::Space;
use clstep_ir::address::{self, Allocation, PRIVATE_ITEM_SHIFT};
use clstep_runtime::Argument;

use super::Session;
use crate::machine::{self, ImageRecord, Stack};
use crate::symbols::{Kind, NO_OPS, PROLOGUE, SLOT_SIZE};

impl Session {
    /// Reads for a thread, as far as it can. Returns how many bytes.
    pub fn read(&self, item: u32, address: u64, into: &mut [u8]) -> usize {
        if address >= machine::END {
            let Some(timeline) = &self.timeline else {
                return 0;
            };
            return timeline.read(timeline.group(), self.resolve(item, address), into);
        }
        let mut done = 0;
        while let Some((offset, piece)) = self.made_up(address + done as u64) {
            let rest = piece.get(offset as usize..).unwrap_or_default();
            let count = rest.len().min(into.len() - done);
            into[done..][..count].copy_from_slice(&rest[..count]);
            done += count;
            if count == 0 || done == into.len() {
                break;
            }
        }
        done
    }

    pub fn write(&mut self, item: u32, address: u64, bytes: &[u8]) -> bool {
        let address = self.resolve(item, address);
        bytes.is_empty()
            || self
                .timeline
                .as_mut()
                .is_some_and(|timeline| timeline.write(address, bytes))
    }

    /// Puts a thread's own work-item in the place of [`machine::SELECTED_ITEM`].
    fn resolve(&self, item: u32, address: u64) -> u64 {
        let (Allocation::Variable(id), offset) = address::split(address) else {
            return address;
        };
        let variable = self
            .timeline
            .as_ref()
            .and_then(|it| it.launch().module().variables.get(id));
        let is_private = variable.is_some_and(|variable| variable.space == Space::Private);
        if is_private && offset >> PRIVATE_ITEM_SHIFT == i64::from(machine::SELECTED_ITEM) {
            address - machine::private_offset(machine::SELECTED_ITEM)
                + machine::private_offset(item)
        } else {
            address
        }
    }

    /// The piece of made-up memory around an address, and the address's offset in it.
    fn made_up(&self, address: u64) -> Option<(u64, Cow<'_, [u8]>)> {
        let split = |start: u64, size: u64| ((address - start) / size, (address - start) % size);
        let thread = |index: u64| (index < self.thread_count().into()).then_some(index as u32);
        Some(match address {
            machine::JIT_FILES.. => {
                let (index, offset) = split(machine::JIT_FILES, machine::JIT_FILE_SIZE);
                (
                    offset,
                    self.programs.file(index as usize, self.dialect)?.into(),
                )
            }
            machine::CODE.. => {
                let slot = self.programs.at(address)?.code.slot(address)?;
                let code: &[u8] = if slot.kind == Kind::Entry {
                    &PROLOGUE
                } else {
                    &NO_OPS
                };
                (address % SLOT_SIZE, code.into())
            }
            machine::JIT_ENTRIES.. => {
                let (index, offset) = split(machine::JIT_ENTRIES, machine::JIT_ENTRY_SIZE);
                (
                    offset,
                    self.programs.entry(index as usize, self.dialect)?.into(),
                )
            }
            machine::STACKS.. => {
                let (index, offset) = split(machine::STACKS, machine::STACK_SIZE);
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
            machine::IDS.. => {
                let (index, offset) = split(machine::IDS, machine::IDS_SIZE);
                let timeline = self.timeline.as_ref()?;
                let (range, group) = (&timeline.launch().range, timeline.group().index());
                (offset, machine::ids(range, group, thread(index)?).into())
            }
            machine::IMAGES.. => {
                let (number, offset) = split(machine::IMAGES, ImageRecord::SIZE);
                let index = u32::try_from(number.checked_sub(1)?).ok()?;
                let args = &self.timeline.as_ref()?.launch().args;
                let Argument::Image(_, image) = args.get(index as usize)? else {
                    return None;
                };
                (
                    offset,
                    ImageRecord::bytes(image, Allocation::Parameter(index).base()).into(),
                )
            }
            machine::EXECUTABLE.. => {
                let bytes = [machine::executable_code(), self.programs.descriptor()].concat();
                (address - machine::EXECUTABLE, bytes.into())
            }
            _ => return None,
        })
    }
}
