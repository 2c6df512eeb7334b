//! Holds the accesses that a worker's screen has let pass, until the launch ends.

use std::sync::Arc;

use clstep_ir::memory;
use clstep_os::Pages;
use parking_lot::Mutex;

use super::log::{Entry, Event, Frozen, Log, Patterns, Touch};

/// A log of this size is still in the cache when it is frozen.
const FROZEN_FROM: usize = 64 << 10;
/// A group's log that is wanted whole is frozen as it is, unless it is so small that its header would count.
const FROZEN_WHOLE_FROM: usize = 1 << 10;
/// Room for two large pages, since faults on small ones would cost more than the screen does.
const CHUNK: usize = 4 << 20;
const MAX_SPARE_CHUNKS: usize = 16;

/// What ended launches have left for later ones: the system takes long to clear fresh pages.
#[derive(Clone, Debug, Default)]
pub(crate) struct SpareChunks(Arc<Mutex<Vec<Pages>>>);

#[derive(Clone, Debug, Default)]
pub(super) struct Archive {
    store: Store,
    latest: Log,
}

#[derive(Clone, Debug, Default)]
struct Store {
    /// Each with the logs that are in it, one after the other.
    chunks: Vec<(Pages, Vec<Frozen>)>,
    /// Of the last chunk's bytes.
    used: usize,
    spare: SpareChunks,
}

impl Drop for Store {
    fn drop(&mut self) {
        let mut spare = self.spare.0.lock();
        let usual = self
            .chunks
            .drain(..)
            .map(|it| it.0)
            .filter(|it| it.size() == CHUNK);
        let room = MAX_SPARE_CHUNKS - spare.len();
        spare.extend(usual.take(room));
    }
}

impl Store {
    fn freeze(&mut self, log: &Log, events: Vec<(usize, Event)>) {
        let (size, room) = (
            log.byte_size(),
            self.chunks.last().map_or(0, |it| it.0.size()),
        );
        if self.used + size > room {
            let spare = self.spare.0.lock().pop_if(|_| size <= CHUNK);
            let pages = spare.or_else(|| Pages::zeroed(size.max(CHUNK) as u64).ok());
            self.chunks
                .push((pages.expect("memory for the race check"), Vec::new()));
            self.used = 0;
        }
        let (pages, logs) = self.chunks.last_mut().expect("one has room");
        let frozen = log.freeze(events, &mut pages.bytes_mut()[self.used..]);
        self.used += frozen.byte_size();
        logs.push(frozen);
    }
}

impl Archive {
    pub fn new(spare: SpareChunks) -> Archive {
        let mut archive = Archive::default();
        archive.store.spare = spare;
        archive
    }

    /// Takes some lanes of each touch of a group, which is given by its serial number and its index.
    pub fn keep(
        &mut self,
        (serial, group): (u32, u64),
        log: &Log,
        patterns: &Patterns,
        mut lanes: impl Iterator<Item = u32> + Clone,
    ) {
        let start = Event::Group(serial, group);
        let is_filled = |(touch, lanes): (&Touch, u32)| lanes == touch.mask && lanes & 0xff == 0xff;
        if lanes.clone().all(|lanes| lanes == 0) {
            return;
        } else if log.events.is_empty()
            && log.byte_size() >= FROZEN_WHOLE_FROM
            && !self.store.chunks.is_empty()
            && log.touches.iter().zip(lanes.clone()).all(is_filled)
        {
            self.freeze_latest(1);
            return self.store.freeze(log, vec![(0, start)]);
        }
        self.freeze_latest(FROZEN_FROM);
        self.latest.note(start);
        let mut barrier = None;
        for entry in log.entries(0) {
            match entry {
                Entry::Touch(touch) => {
                    if let Some(lanes @ 1..) = lanes.next() {
                        barrier
                            .take()
                            .into_iter()
                            .for_each(|it| self.latest.note(it));
                        self.latest
                            .copy(log, touch, &patterns[touch.pattern], lanes);
                    }
                }
                // They decide which reads are read-backs.
                Entry::Event(event @ Event::Barrier(flags, None))
                    if flags & memory::GLOBAL_FENCE != 0 =>
                {
                    barrier = Some(event.clone())
                }
                Entry::Event(_) => {}
            }
        }
    }

    fn freeze_latest(&mut self, least: usize) {
        if self.latest.byte_size() >= least {
            self.store.freeze(&self.latest, self.latest.events.clone());
            self.latest.clear();
        }
    }

    pub fn logs(&self) -> impl Iterator<Item = Log> {
        let frozen = self.store.chunks.iter().flat_map(|(pages, logs)| {
            let mut bytes = pages.bytes();
            logs.iter().map(move |log| log.thaw(&mut bytes))
        });
        frozen.chain([self.latest.clone()])
    }
}
