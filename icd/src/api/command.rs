//! What all `clEnqueue…` calls share: a queue, a wait list and an event.

use std::sync::Arc;

use crate::abi::*;
use crate::core::*;

pub struct Command<'call> {
    queue: Arc<Queue>,
    wait_list: Vec<Arc<Event>>,
    event: Out<'call, Id<Event>>,
    is_blocking: bool,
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
        work: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let event = self.queue.enqueue(kind, self.wait_list, Box::new(work));
        if self.is_blocking && event.wait() < 0 {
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
        self.submit(kind, || Ok(()))
    }

    pub fn refuse(self, feature: &str) -> Result<()> {
        Err(super::absent::lacking(feature))
    }
}
