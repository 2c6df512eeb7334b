//! Which host calls and earlier launches have written each buffer.
//!
//! Earlier launches ran at full speed and their writes were not observed, so all that is known of
//! them is which bytes they changed.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Weak};

use clstep_ir::Space;
use clstep_ir::types::Permission;
use clstep_runtime::{Buffer, Launch, View};
use rustc_hash::FxHashMap;

/// How many launches each buffer remembers. Each takes a bit for every byte that it could write.
const MOST_LAUNCHES: usize = 16;
const MOST_RECORDS: usize = 4096;

#[derive(Default)]
pub struct Writers {
    /// By the buffer's address, which its weak reference keeps from being used again.
    histories: FxHashMap<usize, History>,
}

struct History {
    buffer: Weak<Buffer>,
    records: VecDeque<Record>,
    /// Whether old records have been dropped.
    is_truncated: bool,
}

struct Record {
    writer: String,
    bytes: Range<u64>,
    /// For a launch, a bit for each of those bytes that says whether it changed.
    changed: Option<Vec<u64>>,
}

/// A copy of the memory that a launch may write, for one that has no timeline to keep it.
pub struct Before(Vec<(View, Vec<u8>)>);

impl Before {
    pub fn new(launch: &Launch) -> Before {
        let module = launch.module();
        let args = launch
            .args
            .iter()
            .zip(&launch.kernel().params)
            .filter_map(|(arg, param)| {
                let is_writable = module.types.resolve(param.ty).is_output();
                arg.view()
                    .filter(|view| is_writable && view.permission != Permission::ReadOnly)
                    .cloned()
            });
        let variables = module
            .variables
            .iter()
            .filter(|(_, variable)| variable.space == Space::Global);
        let variables = variables.filter_map(|(id, _)| launch.program.storage(id).cloned());
        let views = args.chain(variables.map(View::whole));
        Before(views.map(|view| (view.clone(), view.to_vec())).collect())
    }

    pub fn pieces(&self) -> impl Iterator<Item = (&Arc<Buffer>, u64, &[u8])> {
        self.0
            .iter()
            .map(|(view, bytes)| (&view.buffer, view.offset, &bytes[..]))
    }
}

impl Writers {
    pub fn host_wrote(&mut self, buffer: &Arc<Buffer>, bytes: Range<u64>, call: &str) {
        let history = self.history(buffer);
        let is_covered =
            |old: &Record| bytes.start <= old.bytes.start && old.bytes.end <= bytes.end;
        history.records.retain(|old| !is_covered(old));
        history.add(Record {
            writer: format!("the host's {call}"),
            bytes,
            changed: None,
        });
    }

    /// `before` has each piece of memory that the launch could write, as it was: a buffer, an
    /// offset in it, and the bytes from there on.
    pub fn launch_ran<'a>(
        &mut self,
        launch: &Launch,
        number: u64,
        before: impl Iterator<Item = (&'a Arc<Buffer>, u64, &'a [u8])>,
    ) {
        let writer = format!("launch {number} (kernel {})", launch.kernel().name);
        for (buffer, offset, old) in before {
            let (bytes, changed) = (
                offset..offset + old.len() as u64,
                Some(changes(buffer, offset, old)),
            );
            self.history(buffer).add(Record {
                writer: writer.clone(),
                bytes,
                changed,
            });
        }
    }

    /// Completes the sentence "X was ...". `None` if nothing is known.
    pub fn describe(&self, buffer: &Arc<Buffer>, bytes: Range<u64>) -> Option<String> {
        let history = self.histories.get(&(Arc::as_ptr(buffer) as usize))?;
        let overlaps = |it: &&Record| it.bytes.start < bytes.end && bytes.start < it.bytes.end;
        let mut records = history.records.iter().rev().filter(overlaps);
        let last = records.clone().next();
        let sentence = match records.find(|record| record.has_changed(&bytes)) {
            Some(record) => format!("last written by {}.", record.writer),
            None if history.is_truncated => "last changed too long ago to say by whom.".into(),
            None => "not changed since its buffer was made.".into(),
        };
        Some(match last.filter(|last| !last.has_changed(&bytes)) {
            Some(Record { writer, .. }) => {
                format!(
                    "{sentence}\nSince then {writer} either left it alone or wrote the same value."
                )
            }
            None => sentence,
        })
    }

    fn history(&mut self, buffer: &Arc<Buffer>) -> &mut History {
        if self.histories.len() == self.histories.capacity() {
            self.histories
                .retain(|_, history| history.buffer.strong_count() > 0);
        }
        self.histories
            .entry(Arc::as_ptr(buffer) as usize)
            .or_insert_with(|| History {
                buffer: Arc::downgrade(buffer),
                records: VecDeque::new(),
                is_truncated: false,
            })
    }
}

impl History {
    fn add(&mut self, record: Record) {
        self.records.push_back(record);
        let launches =
            |records: &VecDeque<Record>| records.iter().filter(|it| it.changed.is_some()).count();
        while self.records.len() > MOST_RECORDS || launches(&self.records) > MOST_LAUNCHES {
            self.records.pop_front();
            self.is_truncated = true;
        }
    }
}

impl Record {
    fn has_changed(&self, bytes: &Range<u64>) -> bool {
        let shared = bytes.start.max(self.bytes.start)..bytes.end.min(self.bytes.end);
        let mut bits = shared.map(|byte| (byte - self.bytes.start) as usize);
        self.changed
            .as_ref()
            .is_none_or(|words| bits.any(|bit| words[bit / 64] >> (bit % 64) & 1 == 1))
    }
}

/// A bit for each byte from `start` on that differs from `old`.
fn changes(buffer: &Buffer, start: u64, old: &[u8]) -> Vec<u64> {
    const PIECE: usize = 1 << 16;
    let mut words = Vec::with_capacity(old.len().div_ceil(64));
    let mut new = vec![0; old.len().min(PIECE)];
    for (old, offset) in old.chunks(PIECE).zip((start..).step_by(PIECE)) {
        let new = &mut new[..old.len()];
        buffer.read(offset, new);
        words.extend(
            old.chunks(64)
                .zip(new.chunks(64))
                .map(|(old, new)| differing(old, new)),
        );
    }
    words
}

/// A bit for each of up to 64 bytes.
fn differing(old: &[u8], new: &[u8]) -> u64 {
    let mut flags = [0; 64];
    for (flag, (old, new)) in flags.iter_mut().zip(old.iter().zip(new)) {
        *flag = u8::from(old != new);
    }
    // The product gathers the lowest bit of each byte in its highest byte.
    let gather =
        |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags
        .as_chunks()
        .0
        .iter()
        .rfold(0, |word, flags| word << 8 | gather(flags))
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_byte_that_differs_sets_its_own_bit() {
        for index in 0..64 {
            let mut new = [7; 64];
            new[index] = 9;
            assert_eq!(super::differing(&[7; 64], &new), 1 << index);
        }
        assert_eq!(super::differing(&[1, 2, 3], &[0, 0, 0]), 0b111);
    }
}
