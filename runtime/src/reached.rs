//! The shared allocations of one run of a launch, as all of its workers must agree on them.

use std::sync::Arc;

use clstep_os::{OutOfMemory, Pages};
use parking_lot::Mutex;

use crate::setup::Setup;
use crate::{Kind, SharedAllocation};

#[derive(Clone)]
pub(crate) struct Reached {
    pub allocation: SharedAllocation,
    /// That of its root buffer, if it is needed.
    pub shadow: Option<Arc<Pages>>,
}

/// A view's bytes, and their shadow if they have one.
pub(crate) struct Saved(Vec<Pages>);

#[derive(Default)]
pub(crate) struct ReachedList(Mutex<List>);

#[derive(Default)]
struct List {
    all: Vec<Reached>,
    /// Once anything has been saved: how many there were then, and the later ones as they were found.
    originals: Option<(usize, Vec<Saved>)>,
}

impl Reached {
    fn planes(&self) -> impl Iterator<Item = *mut u8> {
        let SharedAllocation { view, is_freed, .. } = &self.allocation;
        let shadow = self.shadow.as_ref().map(|it| it.start().as_ptr());
        let starts = (!is_freed)
            .then(|| view.buffer.as_ptr())
            .into_iter()
            .chain(shadow);
        starts.map(|start| start.wrapping_add(view.offset as usize))
    }

    fn save(&self) -> Result<Saved, OutOfMemory> {
        let copy = |start: *mut u8| {
            let copy = Pages::zeroed(self.allocation.view.size)?;
            // SAFETY: the view lies within its buffer, and within a shadow of that.
            unsafe { start.copy_to(copy.start().as_ptr(), copy.size()) };
            Ok(copy)
        };
        self.planes().map(copy).collect::<Result<_, _>>().map(Saved)
    }

    fn restore(&self, saved: &Saved) {
        for (start, copy) in self.planes().zip(&saved.0) {
            let bytes = &copy.bytes()[..self.allocation.view.size as usize];
            // SAFETY: as in `save`.
            unsafe { start.copy_from(bytes.as_ptr(), bytes.len()) };
        }
    }
}

impl Saved {
    pub fn byte_size(&self) -> usize {
        self.0.iter().map(Pages::size).sum()
    }
}

impl Setup {
    /// `None` if the launch has not come to that many.
    pub fn reached(&self, index: u32) -> Option<Reached> {
        let List { all, originals } = &mut *self.reached.0.lock();
        while all.len() <= index as usize {
            let allocation = self.launch.shared.get(all.len() as u32)?;
            let is_shadowed = self.settings.checks.has(Kind::Uninitialized) && !allocation.is_freed;
            let shadow = is_shadowed
                .then(|| allocation.view.buffer.shadow())
                .flatten();
            let reached = all.push_mut(Reached { allocation, shadow });
            if let Some((_, originals)) = originals {
                originals.push(reached.save().unwrap_or_else(|error| {
                    self.failure.get_or_init(|| error.into());
                    Saved(Vec::new())
                }));
            }
        }
        Some(all[index as usize].clone())
    }

    /// The contents of all so far.
    pub fn save_shared(&self) -> Result<Vec<Saved>, OutOfMemory> {
        let List { all, originals } = &mut *self.reached.0.lock();
        originals.get_or_insert((all.len(), Vec::new()));
        all.iter().map(Reached::save).collect()
    }

    /// Those that were reached after the saving get back what they had then.
    pub fn restore_shared(&self, saved: &[Saved]) {
        let List { all, originals } = &*self.reached.0.lock();
        let Some((first, originals)) = originals else {
            return;
        };
        let later = all[saved.len()..]
            .iter()
            .zip(&originals[saved.len() - first..]);
        // Views may overlap, and the earliest copy of a byte is the one that counts.
        for (reached, saved) in all.iter().zip(saved).chain(later).rev() {
            reached.restore(saved);
        }
    }
}
