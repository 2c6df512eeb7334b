//! Reading and writing a program's variable by its name, as SYCL does for a `device_global`.

use clstep_emulator::{Place, Storage};

use super::memory::Direction;
use super::{Command, shared};
use crate::abi::*;
use crate::core::*;

/// # Safety
/// Unless `host` is null, it must be valid for `size` bytes until the command has ended.
pub unsafe fn transfer(
    command: Command,
    direction: Direction,
    (program, name): (Id<ProgramObject>, Text),
    (offset, size): (usize, usize),
    host: HostPointer,
) -> Result<()> {
    let program = program.get()?;
    command.check_context(&program.context, "the program")?;
    let executable = program.executable()?;
    let Some(name) = name.string() else {
        fail!(CL_INVALID_VALUE, "name is null");
    };
    let variable = executable.module().host_variables.get(&name);
    let Some(buffer) = variable.and_then(|&id| executable.storage(id)) else {
        fail!(
            CL_INVALID_ARG_VALUE,
            "the program has no variable `{name}` that the host may reach"
        );
    };
    let (region, room) = (Region::linear(offset, size), buffer.size());
    require!(
        region.span().end <= room,
        CL_INVALID_VALUE,
        "{size} bytes from offset {offset} reach beyond the end of `{name}`, which has {room} bytes"
    );
    let variable = Place::Stored(Storage::of_variable(buffer.clone()), region);
    let host = shared::place(&command, host, Region::linear(0, size), "ptr")?;
    let kind = direction.pick(CL_COMMAND_READ_BUFFER, CL_COMMAND_WRITE_BUFFER);
    command.submit(kind, move |command| {
        let (to, from) = match direction {
            Direction::Read => (host, variable),
            Direction::Write => (variable, host),
        };
        // SAFETY: the caller vouches for `host`.
        Ok(unsafe { Storage::transfer(command, to, from) }?)
    })
}
