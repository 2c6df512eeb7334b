//! The launches in a `cl_khr_command_buffer`.
//!
//! Memory cannot be read between the commands of one buffer. So each command is also recorded in a
//! buffer of its own, called a piece, and the pieces are enqueued in the program's buffer's place.
//! They run in the order of recording, which keeps every sync point, since those only point back.

use std::sync::Arc;

use anyhow::anyhow;
use clstep_host::process;

use super::kernels::{KERNELS, KernelState};
use super::memories::{self, MEMORIES};
use super::registry::Registry;
use super::{layout, sink};
use crate::abi::*;
use crate::core::{Device, Event, Kernel, Memory, Queue};
use crate::intercept::extensions::{Extension, Words, status_in};
use crate::intercept::{Enqueue, HeldEvent, Recorded, query};

/// The number of each command's parameters. The last four are always its sync points and its
/// mutable handle.
const COMMANDS: [(&str, usize); 9] = [
    ("clCommandCopyBufferKHR", 12),
    ("clCommandCopyBufferRectKHR", 16),
    ("clCommandCopyBufferToImageKHR", 12),
    ("clCommandCopyImageKHR", 12),
    ("clCommandCopyImageToBufferKHR", 12),
    ("clCommandFillBufferKHR", 12),
    ("clCommandFillImageKHR", 11),
    ("clCommandSVMMemcpyKHR", 10),
    ("clCommandSVMMemFillKHR", 11),
];
const LAUNCH: (&str, usize) = ("clCommandNDRangeKernelKHR", 12);
/// Before version 0.9.5, only a launch had the parameter `properties`.
const WITH_PROPERTIES: u32 = 9 << 12 | 5;

static BUFFERS: Registry<CommandBuffer, CommandBuffer> = Registry::new();

#[derive(Clone, Default)]
struct CommandBuffer {
    references: u32,
    /// `None` if its commands cannot run apart.
    maker: Option<Arc<PieceMaker>>,
    commands: Vec<Arc<Command>>,
}

struct PieceMaker {
    queue: Id<Queue>,
    /// With their final zero; empty where the program gave none.
    properties: Vec<u64>,
    version: u32,
    create: Extension,
    finalize: Extension,
    release: Extension,
}

struct Command {
    piece: Option<Piece>,
    launch: Option<Launch>,
    /// The memory objects that any other command names.
    objects: Vec<Id<Memory>>,
}

struct Piece(usize, Arc<PieceMaker>);

/// A launch as it was recorded. The command buffer keeps its kernel and its arguments alive.
struct Launch {
    kernel: Id<Kernel>,
    name: String,
    state: KernelState,
    range: [Vec<usize>; 3],
}

/// # Safety
/// The words must be the program's arguments for the function.
pub unsafe fn call(function: &Extension, words: &Words) -> usize {
    let name = function.name.as_str();
    if name == "clEnqueueCommandBufferKHR" {
        // SAFETY: by the caller's promise.
        return unsafe { enqueue(function, words) }.0 as usize;
    }
    let id = Id::new(words[0]);
    if name == "clReleaseCommandBufferKHR" {
        // Before the call, after which another thread may be given the same handle.
        release(id);
    }
    // SAFETY: by the caller's promise.
    let result = unsafe { function.call(words) };
    match name {
        "clCreateCommandBufferKHR" | "clRemapCommandBufferKHR" if result != 0 => {
            let is_new = name == "clCreateCommandBufferKHR";
            let original = (!is_new).then(|| BUFFERS.get(id)).flatten();
            let buffer = CommandBuffer {
                references: 1,
                // SAFETY: the driver has accepted these arguments.
                maker: is_new.then(|| unsafe { PieceMaker::new(words) }).flatten(),
                commands: original.unwrap_or_default().commands,
            };
            BUFFERS.set(Id::new(result), Some(buffer));
        }
        _ if status_in(result).0 != CL_SUCCESS => {}
        "clRetainCommandBufferKHR" => _ = BUFFERS.update(id, |it| it.references += 1),
        "clFinalizeCommandBufferKHR" => finalize(id),
        "clUpdateMutableCommandsKHR" => {
            BUFFERS.update(id, |it| it.maker = None);
            memories::mark_everything();
        }
        "clCommandBarrierWithWaitListKHR" => {}
        // SAFETY: the driver has accepted these arguments.
        _ if name.starts_with("clCommand") => unsafe { record(function, words) },
        _ => {}
    }
    result
}

fn release(id: Id<CommandBuffer>) {
    let commands = BUFFERS.update(id, |it| {
        it.references -= 1;
        (it.references == 0).then(|| std::mem::take(&mut it.commands))
    });
    // The pieces are released outside the lock, since that may call the program's destructors.
    if let Some(Some(_commands)) = commands {
        BUFFERS.set(id, None);
    }
}

fn finalize(id: Id<CommandBuffer>) {
    let commands = BUFFERS.get(id).unwrap_or_default().commands;
    let is_finalized = |Piece(piece, maker): &Piece| {
        // SAFETY: the piece is a command buffer of ours.
        status_in(unsafe { maker.finalize.call(&[*piece]) }).0 == CL_SUCCESS
    };
    if !commands
        .iter()
        .all(|it| it.piece.as_ref().is_some_and(is_finalized))
    {
        BUFFERS.update(id, |it| it.maker = None);
    }
}

/// # Safety
/// The driver must have accepted these arguments for the function.
unsafe fn record(function: &Extension, words: &Words) {
    let id = Id::new(words[0]);
    let maker = BUFFERS.update(id, |it| it.maker.clone()).flatten();
    let launch = (function.name == LAUNCH.0).then(|| {
        let [_, _, _, kernel, rank, offset, global, local, ..] = *words;
        let kernel = Id::new(kernel);
        // SAFETY: each list is null, or has a size for each dimension.
        let sizes = |list| unsafe { InArray::at(list).with_count(rank as u32 as usize) };
        Some(Launch {
            kernel,
            name: query::text(kernel, CL_KERNEL_FUNCTION_NAME),
            state: KERNELS.get(kernel)?,
            range: [offset, global, local].map(|list| sizes(list).values().to_vec()),
        })
    });
    let count = maker
        .as_ref()
        .and_then(|it| it.parameter_count(&function.name));
    let given = &words[..count.map_or(words.len(), |count| count - 4)];
    let objects = given.iter().map(|&word| Id::new(word));
    let command = Command {
        // SAFETY: by the caller's promise, and a command may do without its last four arguments.
        piece: count
            .and(maker)
            .and_then(|it| unsafe { it.piece(function, given) }),
        objects: objects
            .filter(|&it| launch.is_none() && MEMORIES.has(it))
            .collect(),
        launch: launch.flatten(),
    };
    BUFFERS.update(id, |it| it.commands.push(Arc::new(command)));
}

impl PieceMaker {
    /// # Safety
    /// The driver must have accepted these arguments for `clCreateCommandBufferKHR`.
    unsafe fn new(&[count, queues, properties, ..]: &Words) -> Option<Arc<PieceMaker>> {
        // SAFETY: the program gives the count of its queues, and ends its properties.
        let (queues, properties) = unsafe {
            let queues = InArray::<Id<Queue>>::at(queues).with_count(count as u32 as usize);
            (queues.values(), Properties::<u64>::at(properties).values())
        };
        let &[queue] = queues else { return None };
        let device: Id<Device> = query::value(queue, CL_QUEUE_DEVICE)?;
        let platform = query::value(device, CL_DEVICE_PLATFORM)?;
        // Each entry is a version, and a name of 64 bytes.
        let extensions = query::list::<_, u8>(device, CL_DEVICE_EXTENSIONS_WITH_VERSION);
        let mut entries = extensions.chunks_exact(68);
        let entry = entries.find(|it| it[4..].starts_with(b"cl_khr_command_buffer\0"))?;
        Some(Arc::new(PieceMaker {
            queue,
            properties: properties.to_vec(),
            version: u32::from_ne_bytes(*entry.first_chunk()?),
            create: Extension::find(platform, c"clCreateCommandBufferKHR")?,
            finalize: Extension::find(platform, c"clFinalizeCommandBufferKHR")?,
            release: Extension::find(platform, c"clReleaseCommandBufferKHR")?,
        }))
    }

    fn parameter_count(&self, name: &str) -> Option<usize> {
        if name == LAUNCH.0 {
            return Some(LAUNCH.1);
        }
        let (_, count) = COMMANDS.iter().find(|(known, _)| *known == name)?;
        Some(count - usize::from(self.version < WITH_PROPERTIES))
    }

    /// # Safety
    /// `given`, followed by zeros, must be valid arguments of the function.
    unsafe fn piece(self: Arc<Self>, function: &Extension, given: &[usize]) -> Option<Piece> {
        let properties = List::of(&self.properties).start().address();
        // SAFETY: these are the arguments that the program's own buffer was made with.
        let made = unsafe {
            self.create
                .call(&[1, &raw const self.queue as usize, properties])
        };
        let piece = (made != 0).then(|| Piece(made, self))?;
        // SAFETY: by the caller's promise, and the piece is a buffer like the program's.
        let result = unsafe { function.call(&[&[made], &given[1..]].concat()) };
        (status_in(result).0 == CL_SUCCESS).then_some(piece)
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        // SAFETY: this holds the piece's one reference.
        unsafe { self.1.release.call(&[self.0]) };
    }
}

/// # Safety
/// The words must be the program's arguments for `clEnqueueCommandBufferKHR`.
unsafe fn enqueue(function: &Extension, words: &Words) -> Status {
    let [queue_count, queues, id, wait_count, wait_list, event, ..] = *words;
    let (queue_count, wait_count) = (queue_count as u32 as usize, wait_count as u32 as usize);
    let CommandBuffer {
        maker, commands, ..
    } = BUFFERS.get(Id::new(id)).unwrap_or_default();
    let pieces: Option<Vec<_>> = commands.iter().map(|it| it.piece.as_ref()).collect();
    let has_launch = commands.iter().any(|it| it.launch.is_some());
    // The driver has the last word on a list that does not fit its count.
    let is_plain = (wait_count == 0) == (wait_list == 0) && queue_count == usize::from(queues != 0);
    let Some((maker, pieces)) = maker.zip(pieces).filter(|_| has_launch && is_plain) else {
        // SAFETY: by the caller's promise.
        let status = status_in(unsafe { function.call(words) });
        if status.0 == CL_SUCCESS {
            commands.iter().for_each(|it| it.note_unwatched());
        }
        return status;
    };

    // SAFETY: the program gives the counts of its lists, and room for its event.
    let (given_queues, wait_list, event) = unsafe {
        let queues = InArray::<Id<Queue>>::at(queues).with_count(queue_count);
        (
            queues,
            InArray::at(wait_list).with_count(wait_count),
            Out::at(event),
        )
    };
    let queue = *given_queues.values().first().unwrap_or(&maker.queue);
    let mut last: Option<HeldEvent> = None;
    for (command, Piece(piece, _)) in commands.iter().zip(pieces) {
        let enqueue_piece = |after: List<Id<Event>>, event: Out<Id<Event>>| {
            let (count, after) = (after.count(), after.start().address());
            // SAFETY: the piece suits the program's queues, and the count is the list's own.
            status_in(unsafe {
                function.call(&[queue_count, queues, *piece, count, after, event.address()])
            })
        };
        let previous = last.as_ref().map(|it| [it.0]);
        let after = previous.as_ref().map_or(wait_list, |it| List::of(it));
        match HeldEvent::of(|event| command.run(queue, &enqueue_piece, after, event)) {
            Ok(ended) => last = Some(ended),
            Err(refusal) => return refusal,
        }
    }
    last.inspect(|last| last.share_with(event));
    Status(CL_SUCCESS)
}

impl Command {
    fn run(
        &self,
        queue: Id<Queue>,
        enqueue_piece: Recorded,
        wait_list: List<Id<Event>>,
        event: Out<Id<Event>>,
    ) -> Status {
        self.objects.iter().copied().for_each(memories::mark_all);
        let Some(launch) = &self.launch else {
            return enqueue_piece(wait_list, event);
        };
        let call = Enqueue {
            queue,
            kernel: launch.kernel,
            range: Some(launch.range.each_ref().map(|it| List::of(it))),
            wait_list,
            event,
            recorded: Some(enqueue_piece),
        };
        super::launch(call, &launch.name, &launch.state)
    }

    /// Accounts for a command that has been enqueued within the program's own buffer.
    fn note_unwatched(&self) {
        self.objects.iter().copied().for_each(memories::mark_all);
        let Some(Launch { name, state, .. }) = &self.launch else {
            return;
        };
        layout::mark_outputs(state, name, None);
        state.note_run();
        let numbered = process().number_launch(name);
        if numbered.is_selected {
            let reason = anyhow!(
                "its command buffer cannot be run one command at a time, since it was updated or \
                 remapped, has several queues, or holds a command that clstep does not know"
            );
            sink::skip(name, numbered, &reason);
        }
        if numbered.is_last {
            process().stop();
        }
    }
}
