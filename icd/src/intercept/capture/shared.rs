//! Follows the allocations of shared memory, and finds those that a launch can reach.
//!
//! A device does not tell which pointers a kernel follows. So every aligned word that holds an
//! address of an allocation counts as a pointer, in the arguments and in all memory that they lead to.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::layout::Storage;
use crate::abi::*;
use crate::core::{Context, Device, Event, Queue};
use crate::intercept::extensions::{Extension, Words};
use crate::intercept::{driver, query};

/// By their addresses.
static ALLOCATIONS: Mutex<BTreeMap<usize, Arc<Allocation>>> = Mutex::new(BTreeMap::new());

pub struct Allocation {
    pub address: usize,
    pub size: usize,
    /// It counts the allocations as the emulator does.
    number: u64,
    context: Id<Context>,
    /// `clEnqueueMemcpyINTEL`, for unified shared memory.
    copy: Option<Arc<Extension>>,
    /// The program's call that frees it, which waits until we have read it.
    free: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(free) = self.free.get_mut().take() {
            free();
        }
    }
}

impl Allocation {
    pub fn name(&self) -> String {
        format!("shared{}", self.number)
    }

    /// # Safety
    /// `into` must have room for all of it, until the event has ended.
    pub unsafe fn enqueue_read(
        &self,
        queue: Id<Queue>,
        into: HostPointer,
        after: List<Id<Event>>,
        event: Out<Id<Event>>,
    ) -> Status {
        let (count, list, size) = (after.count(), after.start(), self.size);
        // SAFETY: by the caller's promise, and it is not freed while we hold it.
        unsafe {
            match &self.copy {
                Some(copy) => crate::intercept::extensions::status_in(copy.call(&[
                    queue.0,
                    0,
                    into.0.addr(),
                    self.address,
                    size,
                    count,
                    list.address(),
                    event.address(),
                ])),
                None => {
                    let from = HostPointer(self.address as *mut u8);
                    (driver().clEnqueueSVMMemcpy)(
                        queue,
                        CL_FALSE,
                        into,
                        from,
                        size,
                        count as u32,
                        list,
                        event,
                    )
                }
            }
        }
    }
}

fn register(context: Id<Context>, address: usize, size: usize, copy: Option<Arc<Extension>>) {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    if address != 0 {
        let (number, free) = (COUNT.fetch_add(1, Relaxed) + 1, Mutex::default());
        let allocation = Allocation {
            address,
            size,
            number,
            context,
            copy,
            free,
        };
        ALLOCATIONS.lock().insert(address, allocation.into());
    }
}

/// Frees an allocation now, or else gives `None` and frees it when no snapshot needs it any more.
fn free_with<T>(address: usize, free: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let removed = ALLOCATIONS.lock().remove(&address);
    match removed.map(Arc::try_unwrap) {
        Some(Err(held)) => {
            *held.free.lock() = Some(Box::new(|| drop(free())));
            None
        }
        _ => Some(free()),
    }
}

pub fn hook(table: Table) -> Table {
    Table {
        clSVMAlloc: allocate,
        clSVMFree: free,
        clEnqueueSVMFree: enqueue_free,
        ..table
    }
}

unsafe extern "C" fn allocate(
    context: Id<Context>,
    flags: u64,
    size: usize,
    alignment: u32,
) -> HostPointer {
    // SAFETY: the arguments are the program's own.
    let pointer = unsafe { (driver().clSVMAlloc)(context, flags, size, alignment) };
    register(context, pointer.0.addr(), size, None);
    pointer
}

unsafe extern "C" fn free(context: Id<Context>, pointer: HostPointer) {
    // SAFETY: the arguments are the program's own.
    free_with(pointer.0.addr(), move || unsafe {
        (driver().clSVMFree)(context, pointer)
    });
}

unsafe extern "C" fn enqueue_free(
    queue: Id<Queue>,
    count: u32,
    pointers: InArray<HostPointer>,
    free: FreeCallback,
    user_data: Opaque,
    wait_count: u32,
    wait_list: InArray<Id<Event>>,
    event: Out<Id<Event>>,
) -> Status {
    // Before the call, after which another thread may be given the same address.
    // SAFETY: the program gives the count of its pointers.
    let freed = unsafe { pointers.with_count(count as usize) };
    for pointer in freed.values() {
        ALLOCATIONS.lock().remove(&pointer.0.addr());
    }
    let enqueue = driver().clEnqueueSVMFree;
    // SAFETY: the arguments are the program's own.
    unsafe {
        enqueue(
            queue, count, pointers, free, user_data, wait_count, wait_list, event,
        )
    }
}

/// Calls a function that makes or frees unified shared memory. `None` for any other.
///
/// # Safety
/// The words must be the program's arguments for the function.
pub unsafe fn call_extension(function: &'static Extension, &words: &Words) -> Option<usize> {
    // SAFETY: by the caller's promise.
    let call = move || unsafe { function.call(&words) };
    let size = match function.name.as_str() {
        "clHostMemAllocINTEL" => words[2],
        "clDeviceMemAllocINTEL" | "clSharedMemAllocINTEL" => words[3],
        "clMemFreeINTEL" | "clMemBlockingFreeINTEL" => {
            return Some(free_with(words[1], call).unwrap_or(CL_SUCCESS as usize));
        }
        _ => return None,
    };
    let (address, context) = (call(), Id::new(words[0]));
    if address != 0 {
        let devices = query::list::<_, Id<Device>>(context, CL_CONTEXT_DEVICES);
        let platform = devices
            .first()
            .and_then(|&it| query::value(it, CL_DEVICE_PLATFORM));
        let copy = platform.and_then(|it| Extension::find(it, c"clEnqueueMemcpyINTEL"));
        register(context, address, size, copy.map(Arc::new));
    }
    Some(address)
}

/// The allocations among a launch's storages.
pub struct Reached {
    context: Id<Context>,
    /// The index of each one's storage, by its address.
    storages: HashMap<usize, usize>,
}

impl Reached {
    pub fn new(queue: Id<Queue>) -> Reached {
        let context = query::value(queue, CL_QUEUE_CONTEXT).unwrap_or_default();
        Reached {
            context,
            storages: HashMap::new(),
        }
    }

    /// The storage of the allocation that an address lies in or ends, and its offset there.
    pub fn add(&mut self, address: usize, storages: &mut Vec<Storage>) -> Option<(usize, u64)> {
        self.add_from(&ALLOCATIONS.lock(), address, storages)
    }

    /// Adds the allocations that these bytes may point to.
    pub fn follow(&mut self, bytes: &[u8], storages: &mut Vec<Storage>) {
        let all = ALLOCATIONS.lock();
        let Some((first, last)) = all.values().next().zip(all.values().next_back()) else {
            return;
        };
        let span = first.address..=last.address + last.size;
        let words = bytes
            .as_chunks()
            .0
            .iter()
            .map(|&it| usize::from_ne_bytes(it));
        for address in words.filter(|it| span.contains(it)) {
            self.add_from(&all, address, storages);
        }
    }

    fn add_from(
        &mut self,
        all: &BTreeMap<usize, Arc<Allocation>>,
        address: usize,
        storages: &mut Vec<Storage>,
    ) -> Option<(usize, u64)> {
        let (&start, found) = all.range(..=address).next_back()?;
        if address - start > found.size || found.context.0 != self.context.0 {
            return None;
        }
        let storage = self.storages.entry(start).or_insert_with(|| {
            storages.push(Storage::Shared(found.clone()));
            storages.len() - 1
        });
        Some((*storage, (address - start) as u64))
    }
}
