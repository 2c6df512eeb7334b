//! Sends the prints of parallel workers to the output, in order and in bounded memory.
//!
//! Workers take chunks of consecutive groups, in rising order. The first chunk that has not ended
//! streams. Later ones hold their output, and their workers wait once too much is held.

use std::collections::BTreeMap;
use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use super::Printed;
use crate::Output;

/// A worker turns to the stream each time that it has printed this much.
const PIECE: usize = 64 << 10;
/// The most that chunks hold while they wait for their turn.
const MAX_HELD: usize = 16 << 20;
/// The most of one barrier interval that is sorted by work-item.
const MAX_SORTED: usize = 64 << 20;
const MAX_SPARE: usize = 64;

pub(crate) struct Stream<'a> {
    output: &'a dyn Output,
    queue: Mutex<Queue>,
    advanced: Condvar,
}

#[derive(Default)]
struct Queue {
    /// The first group of the chunk whose turn it is.
    next: u64,
    /// By first group.
    chunks: BTreeMap<u64, Chunk>,
    /// The sum of the chunks' `held`.
    held: usize,
}

struct Chunk {
    end: u64,
    printed: Arc<Mutex<Printed>>,
    /// Its size when its worker last turned to the stream.
    held: usize,
    has_ended: bool,
}

impl<'a> Stream<'a> {
    pub fn new(output: &'a dyn Output) -> Stream<'a> {
        Stream {
            output,
            queue: Mutex::default(),
            advanced: Condvar::new(),
        }
    }

    /// One worker's way in. `reorders_batches` says that its batches do not run in order.
    pub fn pending(&self, reorders_batches: bool) -> Pending<'_> {
        Pending {
            stream: self,
            start: None,
            printed: Arc::default(),
            next_report: PIECE,
            reorders_batches,
            by_item: BTreeMap::new(),
            unsorted: 0,
            spare: Vec::new(),
        }
    }

    /// Sends all that is next in order, even from a chunk that hangs.
    pub fn flush(&self) {
        self.advance(&mut self.queue.lock());
    }

    /// Sends all that is left, also past chunks that never ran.
    pub fn finish(&self) {
        for chunk in take(&mut self.queue.lock().chunks).into_values() {
            self.send(&chunk.printed);
        }
    }

    fn advance(&self, queue: &mut Queue) {
        while let Some(chunk) = queue.chunks.get_mut(&queue.next) {
            self.send(&chunk.printed);
            if chunk.held > 0 {
                queue.held -= take(&mut chunk.held);
                self.advanced.notify_all();
            }
            if !chunk.has_ended {
                return;
            }
            let ended = std::mem::replace(&mut queue.next, chunk.end);
            queue.chunks.remove(&ended);
        }
    }

    fn send(&self, printed: &Mutex<Printed>) {
        let mut printed = printed.lock();
        if !printed.text.is_empty() {
            self.output.text(&printed.text);
        }
        if printed.records.byte_size() > 0 {
            self.output.records(&printed.records);
        }
        printed.clear();
    }

    /// Notes what a chunk holds now, and waits until there is room for it.
    fn report(&self, start: u64, has_ended: bool) {
        let mut guard = self.queue.lock();
        let queue = &mut *guard;
        let Some(chunk) = queue.chunks.get_mut(&start) else {
            return;
        };
        let size = chunk.printed.lock().size();
        // Many short chunks must fill the queue too.
        let held = if size == 0 { 0 } else { size.max(1 << 10) };
        queue.held = queue.held - chunk.held + held;
        (chunk.held, chunk.has_ended) = (held, has_ended);
        if has_ended && held == 0 {
            queue.fold_into_previous(start);
        }
        self.advance(queue);
        let must_wait = |queue: &mut Queue| held > 0 && queue.held > MAX_HELD && queue.next < start;
        self.advanced.wait_while(&mut guard, must_wait);
    }
}

impl Queue {
    /// Keeps silent chunks from piling up behind a slow one.
    fn fold_into_previous(&mut self, start: u64) {
        let end = self.chunks[&start].end;
        if let Some((_, previous)) = self.chunks.range_mut(..start).next_back()
            && previous.end == start
        {
            previous.end = end;
            self.chunks.remove(&start);
        }
    }
}

/// The output of the chunk that one worker is running.
pub(crate) struct Pending<'a> {
    stream: &'a Stream<'a>,
    /// The chunk's first group, until it ends.
    start: Option<u64>,
    printed: Arc<Mutex<Printed>>,
    next_report: usize,
    reorders_batches: bool,
    /// This barrier interval's prints, if they need sorting.
    by_item: BTreeMap<u32, Printed>,
    unsorted: usize,
    /// Emptied entries of it, whose memory is used again.
    spare: Vec<Printed>,
}

impl Pending<'_> {
    /// Every chunk that is claimed must be begun, since later ones wait for it.
    pub fn begin(&mut self, groups: Range<u64>) {
        self.end();
        if Arc::strong_count(&self.printed) > 1 {
            self.printed = Arc::default();
        }
        let chunk = Chunk {
            end: groups.end,
            printed: self.printed.clone(),
            held: 0,
            has_ended: false,
        };
        self.stream.queue.lock().chunks.insert(groups.start, chunk);
        (self.start, self.next_report) = (Some(groups.start), PIECE);
    }

    /// `first` is the work-item in the first lane of this one's batch.
    pub fn print(&mut self, item: u32, first: u32, render: impl FnOnce(&mut Printed)) {
        if !self.reorders_batches {
            self.send_below(first);
            if item == first {
                return self.push(render);
            }
        }
        let spare = || self.spare.pop().unwrap_or_default();
        let printed = self.by_item.entry(item).or_insert_with(spare);
        let before = printed.size();
        render(printed);
        self.unsorted += printed.size() - before;
        if self.unsorted > MAX_SORTED {
            self.end_interval();
        }
    }

    /// At each barrier, and at the end of each group.
    pub fn end_interval(&mut self) {
        self.send_below(u32::MAX);
    }

    fn send_below(&mut self, item: u32) {
        while let Some(entry) = self.by_item.first_entry().filter(|it| *it.key() < item) {
            let mut later = entry.remove();
            self.unsorted = self.unsorted.saturating_sub(later.size());
            self.push(|printed| printed.append(&later));
            if later.size() < PIECE && self.spare.len() < MAX_SPARE {
                later.end_line();
                later.clear();
                self.spare.push(later);
            }
        }
    }

    /// The chunk is done, or abandoned.
    pub fn end(&mut self) {
        self.end_interval();
        if let Some(start) = self.start.take() {
            self.printed.lock().end_line();
            self.stream.report(start, true);
        }
    }

    fn push(&mut self, render: impl FnOnce(&mut Printed)) {
        let mut printed = self.printed.lock();
        render(&mut printed);
        if let Some(start) = self.start.filter(|_| printed.size() >= self.next_report) {
            drop(printed);
            self.stream.report(start, false);
            self.next_report = self.printed.lock().size() + PIECE;
        }
    }
}

/// A worker that panics must not leave the others waiting.
impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.end();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering};

    use super::*;

    impl Output for Mutex<Vec<u8>> {
        fn text(&self, bytes: &[u8]) {
            self.lock().extend_from_slice(bytes);
        }
    }

    fn say(pending: &mut Pending, item: u32, text: &[u8]) {
        pending.print(item, item, |printed| printed.text.extend_from_slice(text));
    }

    #[test]
    fn only_the_first_live_chunk_is_flushed() {
        let output = Mutex::new(Vec::new());
        let stream = Stream::new(&output);
        let (mut first, mut second) = (stream.pending(false), stream.pending(true));
        first.begin(0..2);
        second.begin(2..3);
        second.begin(3..4);
        say(&mut second, 1, b"c");
        say(&mut second, 0, b"b");
        second.begin(5..6);
        say(&mut second, 0, b"d");
        second.end();
        say(&mut first, 0, b"a");
        stream.flush();
        assert_eq!(*output.lock(), b"a");
        first.end();
        assert_eq!(*output.lock(), b"abc");
        stream.finish();
        assert_eq!(*output.lock(), b"abcd");
    }

    #[test]
    fn lanes_are_sorted_and_the_first_streams() {
        let output = Mutex::new(Vec::new());
        let stream = Stream::new(&output);
        let mut pending = stream.pending(false);
        pending.begin(0..1);
        for (item, text) in [(0, b"a"), (2, b"e"), (1, b"c"), (0, b"b"), (1, b"d")] {
            pending.print(item, 0, |printed| printed.text.extend_from_slice(text));
        }
        stream.flush();
        assert_eq!(*output.lock(), b"ab");
        pending.print(5, 4, |printed| printed.text.push(b'f'));
        stream.flush();
        assert_eq!(*output.lock(), b"abcde");
    }

    #[test]
    fn a_flood_arrives_in_order_and_little_of_it_is_held() {
        const CHUNKS: u64 = 6;
        const PIECES: usize = MAX_HELD / PIECE * 3 / 2;
        let (output, claimed) = (Mutex::new(Vec::new()), AtomicU64::new(0));
        let stream = Stream::new(&output);
        let work = || {
            let mut pending = stream.pending(false);
            while let chunk @ ..CHUNKS = claimed.fetch_add(1, Ordering::Relaxed) {
                pending.begin(chunk..chunk + 1);
                for _ in 0..PIECES {
                    say(&mut pending, 0, &[chunk as u8; PIECE]);
                    assert!(stream.queue.lock().held <= MAX_HELD + 3 * PIECE);
                }
            }
        };
        std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(work))));
        let sent: Vec<u8> = output.lock().iter().step_by(PIECE).copied().collect();
        assert_eq!(
            sent,
            (0..CHUNKS as u8)
                .flat_map(|chunk| [chunk; PIECES])
                .collect::<Vec<_>>()
        );
    }
}
