//! What we know of a driver's objects that the driver cannot be asked.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use parking_lot::Mutex;

use crate::abi::Id;
use crate::intercept::query::{self, Subject};

/// A driver reuses handles, so every call that creates an object must `set` its entry.
pub struct Registry<T, V>(Mutex<BTreeMap<usize, V>>, PhantomData<Id<T>>);

impl<T, V: Clone> Registry<T, V> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()), PhantomData)
    }

    pub fn get(&self, id: Id<T>) -> Option<V> {
        self.0.lock().get(&id.0).cloned()
    }

    pub fn set(&self, id: Id<T>, value: Option<V>) {
        match value.filter(|_| !id.is_null()) {
            Some(value) => self.0.lock().insert(id.0, value),
            None => self.0.lock().remove(&id.0),
        };
    }

    /// Changes what is known of an object, if anything is.
    pub fn update<R>(&self, id: Id<T>, change: impl FnOnce(&mut V) -> R) -> Option<R> {
        self.0.lock().get_mut(&id.0).map(change)
    }

    /// What `pick` takes from each object.
    pub fn gather<R>(&self, pick: impl FnMut(&V) -> Option<R>) -> Vec<R> {
        self.0.lock().values().filter_map(pick).collect()
    }

    pub fn update_all(&self, change: impl FnMut(&mut V)) {
        self.0.lock().values_mut().for_each(change);
    }

    pub fn has(&self, id: Id<T>) -> bool {
        self.0.lock().contains_key(&id.0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// Forgets an object whose last reference is about to be released. `count` names the query for
    /// its reference count.
    pub fn forget_if_last(&self, id: Id<T>, count: u32)
    where
        Id<T>: Subject,
    {
        if self.has(id) && query::value(id, count) == Some(1_u32) {
            self.set(id, None);
        }
    }
}
