//! The operations that the passes make of the source's, for the code generator.
//!
//! In this form there is no `Ptr`. A pointer is two `I64`s, an allocation's number and an offset,
//! so that ordinary constant folding finds out which allocation an access reaches. Only in memory,
//! in casts and for the runtime is it packed into one.

use std::fmt;

use cranelift_entity::entity_impl;

use crate::address::Allocation;
use crate::{Atomic, FuncId, VarId};

/// The shape of a memory access, in a table of the passes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AccessId(u32);
entity_impl!(AccessId, "access");

/// What a hook reports to the runtime, in a table of the passes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventId(u32);
entity_impl!(EventId, "event");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Machine {
    /// `() -> any`: what lies this many bytes into the launch's arguments.
    Argument(u32),
    /// `() -> I64`: an allocation's number.
    Number(Allocation),
    /// `(number, offset) -> I64`: the pointer as the kernel sees it.
    Pack,
    /// `(pointer) -> number`
    NumberOf,
    /// `(pointer) -> offset`
    OffsetOf,
    /// `(number) -> I64`
    Describe(Property),
    /// `() -> any`: zero, read from a variable that was not initialised.
    Undefined(VarId),

    /// `(guard: Bool, number, offset) -> pieces, then any shadows`. Zeros where the guard is false.
    Read(AccessId),
    /// `(guard, number, offset, pieces, then any shadows)`
    Write(AccessId),
    /// `(guard, number, offset, operands) -> the value before`
    Update(Atomic, AccessId),
    /// `(condition: Bool, operands) -> results`: calls the runtime if the condition holds. With
    /// results, the condition must be a constant.
    Hook(EventId),
    /// `(up to five operands) -> up to two results`: waits for other work-items.
    Wait(EventId),
    /// `()`: a work-item that is stepped may stop here.
    Stop(EventId),
    /// `()`: gives up if the launch has been stopped.
    Poll,
    /// `(parameters) -> results`: a call that was not inlined.
    Invoke(FuncId, EventId),
}

/// What is known of an allocation once a launch is set up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Property {
    /// Its [`Space`](crate::Space), as a number.
    Space,
    /// Eight equal bytes that keep what counts of its shadow.
    ShadowMask,
    /// Its own bit, if it is a private variable that a pointer may outlive, and else 0.
    MortalBit,
    /// In bytes.
    Size,
}

impl Machine {
    pub fn is_pure(self) -> bool {
        use Machine::*;
        matches!(
            self,
            Argument(_) | Number(_) | Pack | NumberOf | OffsetOf | Describe(_) | Undefined(_)
        )
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Machine::Argument(offset) => write!(out, "argument {offset}"),
            Machine::Number(Allocation::Null) => write!(out, "number null"),
            Machine::Number(Allocation::Parameter(index)) => write!(out, "number param{index}"),
            Machine::Number(Allocation::Variable(variable)) => write!(out, "number {variable}"),
            Machine::Number(Allocation::Shared(index)) => write!(out, "number shared{index}"),
            Machine::Pack => write!(out, "pack"),
            Machine::NumberOf => write!(out, "number_of"),
            Machine::OffsetOf => write!(out, "offset_of"),
            Machine::Describe(Property::Space) => write!(out, "space_of"),
            Machine::Describe(Property::ShadowMask) => write!(out, "shadow_mask_of"),
            Machine::Describe(Property::MortalBit) => write!(out, "mortal_bit_of"),
            Machine::Describe(Property::Size) => write!(out, "size_of"),
            Machine::Undefined(variable) => write!(out, "undefined {variable}"),
            Machine::Read(access) => write!(out, "read {access}"),
            Machine::Write(access) => write!(out, "write {access}"),
            Machine::Update(op, access) => write!(out, "update {} {access}", op.name()),
            Machine::Hook(event) => write!(out, "hook {event}"),
            Machine::Wait(event) => write!(out, "wait {event}"),
            Machine::Stop(event) => write!(out, "stop {event}"),
            Machine::Poll => write!(out, "poll"),
            Machine::Invoke(callee, event) => write!(out, "invoke {callee} {event}"),
        }
    }
}
