//! What buffers and images share.

use std::sync::Arc;

use clstep_emulator::{Place, Storage};

use super::{Command, Info, image};
use crate::abi::*;
use crate::core::*;

pub const KERNEL_ACCESS: u64 = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: u64 = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const HOST_MEMORY: u64 = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

/// What a transfer does to the memory object that the call is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

impl Direction {
    pub fn pick<T>(self, read: T, write: T) -> T {
        match self {
            Direction::Read => read,
            Direction::Write => write,
        }
    }
}

fn flag_names(flags: u64) -> String {
    names::flags(flags, names::MEMORY_FLAGS)
}

pub fn check_flags(flags: u64) -> Result<()> {
    let unknown = flags & !(KERNEL_ACCESS | HOST_ACCESS | HOST_MEMORY);
    require!(
        unknown == 0,
        CL_INVALID_VALUE,
        "{} is no flag of this call",
        flag_names(unknown)
    );
    let rivals = [
        KERNEL_ACCESS,
        HOST_ACCESS,
        CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR,
        CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR,
    ];
    for given in rivals.map(|rivals| flags & rivals) {
        require!(
            given.count_ones() < 2,
            CL_INVALID_VALUE,
            "the flags {} exclude each other",
            flag_names(given)
        );
    }
    Ok(())
}

/// Checks what every new memory object is given, and gives its properties.
pub fn check_creation(
    properties: Properties<u64>,
    flags: u64,
    host: HostPointer,
) -> Result<Vec<u64>> {
    let properties = properties.values();
    if let [name, _, ..] = properties {
        fail!(
            CL_INVALID_PROPERTY,
            "{name:#x} is no property of a memory object here"
        );
    }
    check_flags(flags)?;
    match (
        flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR),
        host.0.is_null(),
    ) {
        (0, false) => fail!(
            CL_INVALID_HOST_PTR,
            "host_ptr is given, but flags has neither CL_MEM_USE_HOST_PTR nor CL_MEM_COPY_HOST_PTR"
        ),
        (flag @ 1.., true) => {
            fail!(
                CL_INVALID_HOST_PTR,
                "flags has {}, but host_ptr is null",
                flag_names(flag)
            )
        }
        _ => Ok(properties.to_vec()),
    }
}

pub fn check_size(size: u64, code: i32) -> Result<()> {
    let limit = emulator().profile().max_mem_alloc_size;
    require!(
        size <= limit,
        code,
        "{size} bytes exceed CL_DEVICE_MAX_MEM_ALLOC_SIZE, {limit}"
    );
    Ok(())
}

/// The flags of a sub-buffer or an image that lies in `parent`.
pub fn inherit(flags: u64, parent: &Memory) -> Result<u64> {
    check_flags(flags)?;
    require!(
        flags & HOST_MEMORY == 0,
        CL_INVALID_VALUE,
        "{} can only be inherited from the buffer",
        flag_names(flags & HOST_MEMORY)
    );
    let mut combined = flags | parent.flags & HOST_MEMORY;
    for group in [KERNEL_ACCESS, HOST_ACCESS] {
        let (asked, allowed) = (flags & group, parent.flags & group);
        let is_free = allowed & !CL_MEM_READ_WRITE == 0 || asked == CL_MEM_HOST_NO_ACCESS;
        require!(
            is_free || asked == 0 || asked == allowed,
            CL_INVALID_VALUE,
            "flags has {}, but the buffer was made with {}",
            flag_names(asked),
            flag_names(allowed)
        );
        combined |= if asked == 0 { allowed } else { 0 };
    }
    Ok(combined)
}

pub fn check_host_access(memory: &Memory, direction: Direction) -> Result<()> {
    let opposite = direction.pick(CL_MEM_HOST_WRITE_ONLY, CL_MEM_HOST_READ_ONLY);
    let barring = memory.flags & (opposite | CL_MEM_HOST_NO_ACCESS);
    require!(
        barring == 0,
        CL_INVALID_OPERATION,
        "the host cannot {} a memory object made with {}",
        direction.pick("read", "write"),
        flag_names(barring)
    );
    Ok(())
}

/// A region of a memory object, checked to lie within it.
pub type Part = (Arc<Memory>, Region);

/// Submits a transfer between a memory object and a region of the host's memory.
///
/// # Safety
/// Unless `host` is null, it must be valid for its region until the command has ended.
pub unsafe fn transfer(
    command: Command,
    kind: cl_command_type,
    direction: Direction,
    (memory, region): Part,
    (host, host_region): (HostPointer, Region),
) -> Result<()> {
    require!(!host.0.is_null(), CL_INVALID_VALUE, "ptr is null");
    require!(
        host_region.span().end <= isize::MAX as u64,
        CL_INVALID_VALUE,
        "the host's origin and pitches lead beyond all memory"
    );
    check_host_access(&memory, direction)?;
    let host = super::shared::place(&command, host, host_region, "ptr")?;
    command.submit(kind, move |command| {
        let (storage, region) = memory.in_storage(region);
        let object = Place::Stored(storage.clone(), region);
        let (to, from) = match direction {
            Direction::Read => (host, object),
            Direction::Write => (object, host),
        };
        // SAFETY: the caller vouches for `host`.
        Ok(unsafe { Storage::transfer(command, to, from) }?)
    })
}

/// Submits a copy between regions of the same extent.
pub fn copy(command: Command, kind: cl_command_type, source: Part, target: Part) -> Result<()> {
    require!(
        !source.0.overlaps(source.1, &target.0, target.1),
        CL_MEM_COPY_OVERLAP,
        "the source and the destination overlap"
    );
    command.submit(kind, move |command| {
        let (storage, region) = target.0.in_storage(target.1);
        storage.copy(command, region, source.0.in_storage(source.1));
        Ok(())
    })
}

/// Submits the filling of a region with a pattern, whose size divides the length of a row.
pub fn fill(command: Command, kind: u32, (memory, region): Part, pattern: Vec<u8>) -> Result<()> {
    command.submit(kind, move |command| {
        let (storage, region) = memory.in_storage(region);
        storage.fill(command, region, &pattern);
        Ok(())
    })
}

pub fn check_migration(flags: u64) -> Result<()> {
    let unknown = flags & !(CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED);
    require!(
        unknown == 0,
        CL_INVALID_VALUE,
        "{unknown:#x} is no flag of a migration"
    );
    Ok(())
}

pub fn migrate(command: Command, objects: &[Id<Memory>], flags: u64) -> Result<()> {
    require!(
        !objects.is_empty(),
        CL_INVALID_VALUE,
        "the list of memory objects is null or empty"
    );
    let objects = objects.iter().map(|&object| command.memory(object));
    let objects = objects.collect::<Result<Vec<_>>>()?;
    check_migration(flags)?;
    command.submit(CL_COMMAND_MIGRATE_MEM_OBJECTS, move |command| {
        if flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED != 0 {
            for memory in objects {
                let (storage, region) = memory.in_storage(memory.whole());
                storage.discard(command, region);
            }
        }
        Ok(())
    })
}

pub fn info(id: Id<Memory>, name: u32) -> Result<Info> {
    let memory = id.get()?;
    Ok(match name {
        CL_MEM_TYPE => Info::of(
            memory
                .image
                .map_or(CL_MEM_OBJECT_BUFFER, |it| image::type_of(it.shape)),
        ),
        CL_MEM_FLAGS => Info::of(memory.flags),
        CL_MEM_SIZE => Info::size(memory.size),
        CL_MEM_HOST_PTR if memory.flags & CL_MEM_USE_HOST_PTR == 0 => Info::size(0),
        CL_MEM_HOST_PTR => Info::of(memory.address(0)?.0 as usize),
        CL_MEM_MAP_COUNT => Info::of(memory.mappings.lock().len() as u32),
        CL_MEM_REFERENCE_COUNT => Info::of(memory.handle.count()),
        CL_MEM_CONTEXT => Info::of(memory.context.handle.id()),
        CL_MEM_ASSOCIATED_MEMOBJECT => Info::of(memory.parent_id()),
        CL_MEM_OFFSET => Info::size(match (&memory.parent, memory.image) {
            (Some(parent), None) => memory.offset - parent.offset,
            _ => 0,
        }),
        CL_MEM_USES_SVM_POINTER => Info::boolean(
            memory
                .storage
                .allocation()
                .is_some_and(|it| it.request.kind == CL_MEM_TYPE_UNKNOWN_INTEL),
        ),
        CL_MEM_PROPERTIES => Info::list(&memory.properties),
        _ => return Err(Error::unknown_query()),
    })
}
