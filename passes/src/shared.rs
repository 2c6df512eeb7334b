//! What a kernel's code knows of shared memory.
//!
//! Most pointers to it come in the arguments: as parameters, or as words of a struct. The launch
//! looks those up before the kernel is compiled, and the code takes each as an allocation's number
//! and an offset. Every analysis then treats it like a buffer. Other pointers are looked up as the
//! kernel loads them.

use clstep_ir::address::Allocation;
use clstep_ir::{Kernel, Module, TypeId};

use crate::{CLAIM_BYTES, argument_offsets};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SharedOptions {
    pub given: Vec<Given>,
    /// For each allocation that is given, as [`Options::shadowed`](crate::Options).
    pub shadowed: Vec<bool>,
    /// Likewise, the first allocation with the same buffer.
    pub aliases: Vec<Allocation>,
    /// Whether any shared allocation may have unwritten bytes, if `uninitialized` is checked.
    pub may_be_unwritten: bool,
}

/// An address among a launch's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Given {
    pub parameter: u32,
    /// Where it lies in the parameter's value. `None` if the parameter is a pointer.
    pub at: Option<u32>,
    /// The index of its shared allocation, if there is one.
    pub target: Option<u32>,
    /// How many low bits of its offset are known to be zero; 64 if the offset is.
    pub low_zeros: u32,
}

impl Given {
    /// The code's alignment checks need no more, and each further one is another compilation.
    pub const MOST_LOW_ZEROS: u32 = 4;
    /// The bytes of a slot among the arguments.
    pub const SLOT: u32 = 16;

    /// Where the arguments hold the address of the one with this index, and then its offset.
    /// `size` is that of the arguments which are passed by value.
    pub fn slot(size: u32, index: usize) -> u32 {
        size.next_multiple_of(8) + CLAIM_BYTES + Given::SLOT * index as u32
    }

    /// What the source calls it, and the type that it points to, as far as those are known.
    pub fn declaration(self, module: &Module, kernel: &Kernel) -> Option<(String, Option<TypeId>)> {
        let param = &kernel.params[self.parameter as usize];
        module
            .types
            .pointer_at(&param.name, param.ty, self.at.unwrap_or(0).into())
    }
}

impl SharedOptions {
    /// Where the arguments hold the address that a pointer parameter was given, if it is shared.
    pub(crate) fn address_of(&self, size: u32, parameter: u32) -> Option<u32> {
        let is_it = |given: &Given| given.parameter == parameter && given.at.is_none();
        Some(Given::slot(size, self.given.iter().position(is_it)?))
    }

    /// The address that lies at this place of the arguments, with the place of its offset.
    pub(crate) fn find(&self, module: &Module, kernel: usize, place: u32) -> Option<(Given, u32)> {
        let (offsets, size) = argument_offsets(module, &module.kernels[kernel]);
        self.given.iter().enumerate().find_map(|(index, &given)| {
            let slot = Given::slot(size, index);
            let own = (given.at).map_or(slot, |at| offsets[given.parameter as usize] + at);
            (own == place).then_some((given, slot + 8))
        })
    }
}
