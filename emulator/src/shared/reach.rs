//! The shared memory that a launch comes to.

use std::sync::Arc;

use clstep_findings::Lifetime;
use clstep_runtime::{AddressSpace, Argument, Buffer, Launch, SharedAllocation, View};
use parking_lot::Mutex;

use super::heap::{self, find};
use crate::host_race::Saved;
use crate::{Command, Storage};

/// The process's allocations, for one launch.
pub(crate) struct Reach {
    command: Arc<Command>,
    /// In the launch's order. One that was freed has none.
    storages: Mutex<Vec<Option<Arc<Storage>>>>,
    /// Gets a copy of each further allocation, before the launch can change it.
    pub saved: Mutex<Option<Saved>>,
}

/// What a kernel's parameter is given for an address. It is a fault only if the kernel follows it.
pub fn pointer_argument(address: u64) -> Argument {
    let rest = find(address).and_then(|found| {
        let offset = address.checked_sub(found.allocation.address)?;
        let size = found.allocation.size().checked_sub(offset)?;
        Some(View {
            offset,
            size,
            ..View::whole(found.storage?.buffer().clone())
        })
    });
    match rest.unwrap_or_else(|| View::whole(Buffer::empty())) {
        _ if address == 0 => Argument::Null,
        view => Argument::Buffer(View {
            address: Some(address),
            ..view
        }),
    }
}

impl Reach {
    /// `None` for a program that has no use for shared memory.
    pub fn new(command: &Arc<Command>, launch: &Launch) -> Option<Arc<Reach>> {
        let mut views = launch.args.iter().filter_map(Argument::view);
        (heap::is_used() || views.any(|it| it.address.is_some())).then(|| {
            Arc::new(Reach {
                command: command.clone(),
                storages: Mutex::default(),
                saved: Mutex::default(),
            })
        })
    }

    /// Those that the launch has come to, with their positions among its memories.
    pub fn storages(&self, launch: &Launch) -> Vec<(usize, Arc<Storage>)> {
        let storages = self.storages.lock();
        let numbered = (launch.args.len()..).zip(&*storages);
        numbered
            .filter_map(|(index, it)| Some((index, it.clone()?)))
            .collect()
    }
}

impl AddressSpace for Reach {
    fn reach(&self, address: u64) -> Option<SharedAllocation> {
        let heap::Found {
            allocation,
            storage,
        } = find(address)?;
        let mut view = View {
            size: allocation.size(),
            permission: allocation.request.permission,
            ..View::whole(
                storage
                    .as_ref()
                    .map_or_else(Buffer::empty, |it| it.buffer().clone()),
            )
        };
        if let Some(storage) = &storage {
            storage.take_from_host(&self.command, 0..view.size);
            view.mapped = storage.mapped();
            self.saved
                .lock()
                .iter_mut()
                .for_each(|saved| saved.add(&view.buffer));
        }
        let is_freed = storage.is_none();
        self.storages.lock().push(storage);
        Some(SharedAllocation {
            name: allocation.name.clone(),
            address: allocation.address,
            view,
            is_freed,
        })
    }

    fn may_be_unwritten(&self) -> bool {
        heap::has_unwritten()
    }

    fn lifetime(&self, address: u64) -> Lifetime {
        find(address)
            .map(|it| it.allocation.lifetime())
            .unwrap_or_default()
    }
}
