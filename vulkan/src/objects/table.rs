//! Objects by their handles.

use std::hash::Hash;
use std::sync::Arc;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

/// A driver may give equal objects one handle, so each entry counts how often it was added.
pub struct Table<H, T>(RwLock<FxHashMap<H, (Arc<T>, usize)>>);

impl<H, T> Default for Table<H, T> {
    fn default() -> Self {
        Table(RwLock::default())
    }
}

impl<H: Copy + Eq + Hash, T> Table<H, T> {
    pub fn add(&self, handle: H, object: T) {
        let mut entries = self.0.write();
        let count = entries.get(&handle).map_or(0, |(_, count)| *count);
        entries.insert(handle, (Arc::new(object), count + 1));
    }

    pub fn get(&self, handle: H) -> Option<Arc<T>> {
        Some(self.0.read().get(&handle)?.0.clone())
    }

    /// Gives the object, if the handle has no further use.
    pub fn remove(&self, handle: H) -> Option<Arc<T>> {
        let mut entries = self.0.write();
        let (_, count) = entries.get_mut(&handle)?;
        *count -= 1;
        match count {
            0 => Some(entries.remove(&handle)?.0),
            _ => None,
        }
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        self.0.read().values().map(|(it, _)| it.clone()).collect()
    }
}
