//! The table of live handles.
//!
//! A handle is the address of a cell that points to the dispatch table, as loaders demand. We never
//! follow it: it is looked up here, so a released, foreign or wild one gets its error code. Cells
//! are never freed, since a loader does follow a stale handle, and each is reused only after many
//! later releases.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Weak};

use clstep_emulator::host_race;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Error, Result, fail};
use crate::abi::*;
use crate::route;

/// How many handles must be released after one before its address stands for another object.
const QUARANTINE: usize = 1 << 16;

static TABLE: LazyLock<Mutex<Handles>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Handles {
    entries: FxHashMap<usize, Entry>,
    released: VecDeque<usize>,
}

type Erased = dyn Any + Send + Sync;

struct Entry {
    kind: ObjectKind,
    object: Weak<Erased>,
    /// The program's references, which together hold one `Arc`.
    count: u32,
    held: Option<Arc<Erased>>,
}

/// An object's own handle, which is valid for as long as the object lives.
pub struct Handle<T>(Id<T>);

impl<T> Handle<T> {
    pub fn id(&self) -> Id<T> {
        self.0
    }

    /// The references that the program holds.
    pub fn count(&self) -> u32 {
        TABLE.lock().entries[&self.0.0].count
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        let mut table = TABLE.lock();
        table.released.push_back(self.0.0);
        if let Some(entry) = table.entries.get_mut(&self.0.0) {
            // Frees the object's storage, which even a weak reference would keep.
            entry.object = Weak::<()>::new();
        }
    }
}

/// Makes an object, of which the program holds no reference yet. `build` must not fail.
pub fn create<T: Object>(build: impl FnOnce(Handle<T>) -> T) -> Arc<T> {
    let dispatch = route::platform();
    Arc::new_cyclic(|object: &Weak<T>| {
        let mut table = TABLE.lock();
        let reused = (table.released.len() > QUARANTINE).then(|| table.released.pop_front());
        let address = reused
            .flatten()
            .unwrap_or_else(|| Box::into_raw(Box::new(dispatch)) as usize);
        let entry = Entry {
            kind: T::KIND,
            object: object.clone(),
            count: 0,
            held: None,
        };
        table.entries.insert(address, entry);
        drop(table);
        build(Handle(Id::new(address)))
    })
}

/// Makes an object and gives the program its first reference.
pub fn publish<T: Object>(build: impl FnOnce(Handle<T>) -> T) -> Id<T> {
    let mut id = Id::NULL;
    let object = create(|handle| {
        id = handle.id();
        build(handle)
    });
    hold(id, object)
}

/// Gives the program one more reference.
pub fn hold<T: Object>(id: Id<T>, object: Arc<T>) -> Id<T> {
    let mut table = TABLE.lock();
    let entry = table
        .entries
        .get_mut(&id.0)
        .expect("a live object has an entry");
    entry.count += 1;
    // Any earlier value is this same object, so no destructor runs under the lock.
    entry.held = Some(object);
    id
}

pub fn retain<T: Object>(id: Id<T>) -> Result<()> {
    hold(id, id.get()?);
    Ok(())
}

pub fn release<T: Object>(id: Id<T>) -> Result<()> {
    if id.is_null() {
        // Clean-up code does this on purpose, as with `free`.
        return Err(Error::silent(invalid(T::KIND)));
    }
    // Dropped after the lock: destructors release other handles, and call the program back.
    let _object = id.get()?;
    let mut table = TABLE.lock();
    let entry = table
        .entries
        .get_mut(&id.0)
        .expect("a live object has an entry");
    match entry.count {
        0 => fail!(
            invalid(T::KIND),
            "the {} was released already",
            T::KIND.noun()
        ),
        1 => entry.held = None,
        _ => {}
    }
    entry.count -= 1;
    Ok(())
}

impl<T: Object> Id<T> {
    /// The object, or the error code for an invalid handle of its kind.
    pub fn get(self) -> Result<Arc<T>> {
        let noun = T::KIND.noun();
        let code = invalid(T::KIND);
        let table = TABLE.lock();
        let Some(entry) = table.entries.get(&self.0) else {
            if self.is_null() {
                fail!(code, "the {noun} is null");
            }
            fail!(code, "the {noun} is no handle that this platform made");
        };
        if entry.kind != T::KIND {
            fail!(
                code,
                "a {} was given where a {noun} belongs",
                entry.kind.noun()
            );
        }
        // A released object stays valid while another holds it, since a query can return it as a
        // context or a parent. No query returns an event, so a released event is invalid at once.
        let is_gone = T::KIND == ObjectKind::Event && entry.count == 0;
        let object = if is_gone {
            None
        } else {
            entry.object.upgrade()
        };
        match object.and_then(|object| object.downcast().ok()) {
            Some(object) => Ok(object),
            None => fail!(code, "the {noun} was released already"),
        }
    }
}

fn invalid(kind: ObjectKind) -> i32 {
    match kind {
        ObjectKind::Platform => CL_INVALID_PLATFORM,
        ObjectKind::Device => CL_INVALID_DEVICE,
        ObjectKind::Context => CL_INVALID_CONTEXT,
        ObjectKind::Queue => CL_INVALID_COMMAND_QUEUE,
        ObjectKind::Memory => CL_INVALID_MEM_OBJECT,
        ObjectKind::Program => CL_INVALID_PROGRAM,
        ObjectKind::Kernel => CL_INVALID_KERNEL,
        ObjectKind::Event => CL_INVALID_EVENT,
        ObjectKind::Sampler => CL_INVALID_SAMPLER,
    }
}

/// The program's functions that are called, last first, when an object is destroyed.
pub struct Destructors<T>(Mutex<Vec<Destructor<T>>>);

type Destructor<T> = (extern "C" fn(Id<T>, Opaque), Id<T>, Opaque);

impl<T> Destructors<T> {
    pub fn add(&self, id: Id<T>, notify: Callback<T>, user_data: Opaque) -> Result<()> {
        let Some(notify) = notify else {
            fail!(CL_INVALID_VALUE, "the callback is null");
        };
        self.0.lock().push((notify, id, user_data));
        Ok(())
    }
}

impl<T> Default for Destructors<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Drop for Destructors<T> {
    fn drop(&mut self) {
        for (notify, id, user_data) in self.0.get_mut().drain(..).rev() {
            // It tells the program that the commands on the object have ended.
            host_race::wait_for_all("a destructor callback");
            notify(id, user_data);
        }
    }
}
