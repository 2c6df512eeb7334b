//! What all `clEnqueue…` calls share: a queue, a wait list and an event.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use clstep_emulator::{self as emulator, Call};
use clstep_host::NumberedLaunch;
use clstep_runtime::Program;

use crate::abi::*;
use crate::core::*;

pub struct Command<'call> {
    queue: Arc<Queue>,
    wait_list: Vec<Arc<Event>>,
    event: Out<'call, Id<Event>>,
    is_blocking: bool,
    launch: Option<(NumberedLaunch, Arc<Program>, usize)>,
}

impl<'call> Command<'call> {
    pub fn new(
        queue: Id<Queue>,
        wait_list: List<Id<Event>>,
        event: Out<'call, Id<Event>>,
    ) -> Result<Self> {
        let queue = queue.get()?;
        let count = wait_list.count();
        require!(
            wait_list.is_null() == (count == 0),
            CL_INVALID_EVENT_WAIT_LIST,
            "num_events_in_wait_list is {count}, but the list is {}",
            if count == 0 { "not null" } else { "null" }
        );
        let mut command = Self {
            queue,
            wait_list: Vec::new(),
            event,
            is_blocking: false,
            launch: None,
        };
        for (index, id) in wait_list.values().iter().enumerate() {
            let in_list = |error: Error| Error {
                code: CL_INVALID_EVENT_WAIT_LIST,
                ..error.about(format_args!("entry {index} of the wait list"))
            };
            let awaited = id.get().map_err(in_list)?;
            command.check_context(&awaited.context, "an event of the wait list")?;
            command.wait_list.push(awaited);
        }
        Ok(command)
    }

    pub fn blocking(self, blocking: cl_bool) -> Self {
        Self {
            is_blocking: blocking != CL_FALSE,
            ..self
        }
    }

    pub fn launching(self, numbered: NumberedLaunch, kernel: &Kernel) -> Self {
        Self {
            launch: Some((numbered, kernel.executable.clone(), kernel.index)),
            ..self
        }
    }

    pub fn queue(&self) -> Id<Queue> {
        self.queue.handle.id()
    }

    pub fn context(&self) -> &Context {
        &self.queue.context
    }

    pub fn check_context(&self, context: &Arc<Context>, owner: &str) -> Result<()> {
        require!(
            Arc::ptr_eq(context, &self.queue.context),
            CL_INVALID_CONTEXT,
            "{owner} belongs to another context than the queue"
        );
        Ok(())
    }

    /// A memory object that the command may use.
    pub fn memory(&self, id: Id<Memory>) -> Result<Arc<Memory>> {
        let memory = id.get()?;
        self.check_context(&memory.context, "the memory object")?;
        Ok(memory)
    }

    pub fn submit(
        self,
        kind: cl_command_type,
        work: impl FnOnce(&Arc<emulator::Command>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let function = function(kind);
        let call = Call {
            function,
            launch: self.launch,
            queue: self.queue.handle.id().0,
            is_blocking: self.is_blocking,
            uses_host_memory: is_mapping(kind) || is_transfer(kind) && !self.is_blocking,
            is_concurrent: self.queue.context.queues.load(Ordering::Relaxed) > 1,
        };
        let event = (self.queue).enqueue(kind, self.wait_list, call.enqueue(), Box::new(work));
        if self.is_blocking && event.wait(function) < 0 {
            // The program failed a user event itself, or has been told what else failed.
            return Err(Error::silent(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST));
        }
        if !self.event.is_null() {
            self.event.set(objects::hold(event.handle.id(), event));
        }
        Ok(())
    }

    /// Submits a command that does nothing but take its place in the order.
    pub fn synchronise(self, kind: cl_command_type) -> Result<()> {
        self.submit(kind, |_| Ok(()))
    }

    pub fn refuse(self, feature: &str) -> Result<()> {
        Err(super::absent::lacking(feature))
    }
}

fn is_mapping(kind: cl_command_type) -> bool {
    matches!(
        kind,
        CL_COMMAND_MAP_BUFFER
            | CL_COMMAND_MAP_IMAGE
            | CL_COMMAND_UNMAP_MEM_OBJECT
            | CL_COMMAND_SVM_MAP
            | CL_COMMAND_SVM_UNMAP
    )
}

fn is_transfer(kind: cl_command_type) -> bool {
    matches!(
        kind,
        CL_COMMAND_READ_BUFFER
            | CL_COMMAND_READ_BUFFER_RECT
            | CL_COMMAND_READ_IMAGE
            | CL_COMMAND_WRITE_BUFFER
            | CL_COMMAND_WRITE_BUFFER_RECT
            | CL_COMMAND_WRITE_IMAGE
            | CL_COMMAND_SVM_MEMCPY
            | CL_COMMAND_MEMCPY_INTEL
    )
}

/// The function behind a command, as findings and debuggers name it.
fn function(kind: cl_command_type) -> &'static str {
    match kind {
        CL_COMMAND_NDRANGE_KERNEL => "clEnqueueNDRangeKernel",
        CL_COMMAND_TASK => "clEnqueueTask",
        CL_COMMAND_READ_BUFFER => "clEnqueueReadBuffer",
        CL_COMMAND_READ_BUFFER_RECT => "clEnqueueReadBufferRect",
        CL_COMMAND_READ_IMAGE => "clEnqueueReadImage",
        CL_COMMAND_WRITE_BUFFER => "clEnqueueWriteBuffer",
        CL_COMMAND_WRITE_BUFFER_RECT => "clEnqueueWriteBufferRect",
        CL_COMMAND_WRITE_IMAGE => "clEnqueueWriteImage",
        CL_COMMAND_COPY_BUFFER => "clEnqueueCopyBuffer",
        CL_COMMAND_COPY_BUFFER_RECT => "clEnqueueCopyBufferRect",
        CL_COMMAND_COPY_IMAGE => "clEnqueueCopyImage",
        CL_COMMAND_COPY_IMAGE_TO_BUFFER => "clEnqueueCopyImageToBuffer",
        CL_COMMAND_COPY_BUFFER_TO_IMAGE => "clEnqueueCopyBufferToImage",
        CL_COMMAND_FILL_BUFFER => "clEnqueueFillBuffer",
        CL_COMMAND_FILL_IMAGE => "clEnqueueFillImage",
        CL_COMMAND_MAP_BUFFER => "clEnqueueMapBuffer",
        CL_COMMAND_MAP_IMAGE => "clEnqueueMapImage",
        CL_COMMAND_UNMAP_MEM_OBJECT => "clEnqueueUnmapMemObject",
        CL_COMMAND_MIGRATE_MEM_OBJECTS => "clEnqueueMigrateMemObjects",
        CL_COMMAND_SVM_FREE => "clEnqueueSVMFree",
        CL_COMMAND_SVM_MEMCPY => "clEnqueueSVMMemcpy",
        CL_COMMAND_SVM_MEMFILL => "clEnqueueSVMMemFill",
        CL_COMMAND_SVM_MAP => "clEnqueueSVMMap",
        CL_COMMAND_SVM_UNMAP => "clEnqueueSVMUnmap",
        CL_COMMAND_SVM_MIGRATE_MEM => "clEnqueueSVMMigrateMem",
        CL_COMMAND_MEMCPY_INTEL => "clEnqueueMemcpyINTEL",
        CL_COMMAND_MEMFILL_INTEL => "clEnqueueMemFillINTEL",
        CL_COMMAND_MIGRATEMEM_INTEL => "clEnqueueMigrateMemINTEL",
        CL_COMMAND_MEMADVISE_INTEL => "clEnqueueMemAdviseINTEL",
        CL_COMMAND_MARKER => "clEnqueueMarkerWithWaitList",
        CL_COMMAND_BARRIER => "clEnqueueBarrierWithWaitList",
        _ => unreachable!("command {kind:#x} is never submitted"),
    }
}
