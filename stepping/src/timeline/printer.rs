//! Shows each print once. After the user changes memory in the past, the launch runs again from
//! there, and prints that are identical to ones already shown are left out.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::Arc;

use clstep_runtime::Records;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Host;

const MOST_REMEMBERED: usize = 1 << 20;

pub struct Printer {
    host: Arc<dyn Host>,
    /// The hashes of the last prints in the history.
    recent: VecDeque<u64>,
    /// How many prints the history holds.
    count: u64,
    /// How often each print was shown in a future that has been discarded.
    discarded: FxHashMap<u64, u64>,
}

impl Printer {
    pub fn new(host: Arc<dyn Host>) -> Printer {
        Printer {
            host,
            recent: VecDeque::new(),
            count: 0,
            discarded: FxHashMap::default(),
        }
    }

    /// Adds prints to the history. Each is its text and its records.
    pub fn show<'a>(&mut self, prints: impl IntoIterator<Item = (&'a [u8], &'a Records)>) {
        let (mut all_text, mut all_records) = (Vec::new(), Records::default());
        for (text, records) in prints {
            let hash = FxBuildHasher.hash_one((text, records));
            if self.recent.len() == MOST_REMEMBERED {
                self.recent.pop_front();
            }
            self.recent.push_back(hash);
            self.count += 1;
            match self.discarded.get_mut(&hash).filter(|times| **times > 0) {
                Some(times) => *times -= 1,
                None => {
                    all_text.extend(text);
                    all_records.append(records);
                }
            }
        }
        self.host.print(&all_text, &all_records);
    }

    /// Cuts the history down to its first `count` prints.
    pub fn discard_after(&mut self, count: u64) {
        let kept = self
            .recent
            .len()
            .saturating_sub(self.count.saturating_sub(count) as usize);
        for hash in self.recent.drain(kept..) {
            *self.discarded.entry(hash).or_default() += 1;
        }
        self.count = count;
    }
}
