//! Finds the reads that took bytes which stayed unwritten.
//!
//! A read that races with a write may run first, and so take an uninitialised value. That is one
//! fault. A read of bytes that nothing ever writes is another, even in an array that has a race.

use super::Turn;
use super::memory::Pointer;

impl Turn<'_, '_> {
    /// When a group has ended, compares what the race check saw it read with the shadows.
    pub(super) fn note_unwritten_reads(&self) {
        let Some((detector, monitor)) = self
            .setup
            .detector
            .as_ref()
            .zip(self.group.monitor.as_ref())
        else {
            return;
        };
        for &origin in &self.group.unwritten_origins {
            let Some((memory, start)) = detector.locate(&self.setup.launch, origin) else {
                continue;
            };
            for (site, bytes) in monitor.reads(memory) {
                let pointer = Pointer {
                    number: origin.number().into(),
                    offset: bytes.start.wrapping_sub(start) as i64,
                };
                let read = self.memory(0, pointer, bytes.end - bytes.start);
                if read.is_some_and(|read| read.mark() != 0) {
                    detector.note_unwritten(memory, site, bytes);
                }
            }
        }
    }
}
