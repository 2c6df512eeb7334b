//! Finds a host that uses a command's results in shared memory before it has waited for them.
//!
//! The host may use any other byte meanwhile, also in a call of the system, which a guard would
//! fail. So only pages that the command has filled are guarded, and a trap counts only if the
//! command is known to write that very byte. A kernel with atomics may tell the host itself when
//! its results are there, and is left out.

use std::ops::Range;
use std::sync::Arc;

use clstep_findings::Held;
use clstep_os as os;

use super::Storage;
use crate::{Command, host_race};

/// Of what a launch may write, this many pages are looked at, at each end.
const WATCHED_PAGES: usize = 16;
/// A page counts as filled if it has changed within this many bytes of both ends.
const EDGE: usize = 64;

/// Both ends of some pages of an allocation, as they were before a launch.
pub(super) struct Watched(Vec<(Range<u64>, [Vec<u8>; 2])>);

impl Storage {
    /// For each page that can be guarded, the bytes of it that are the allocation's.
    fn own_pages(
        &self,
        command: &Command,
    ) -> impl DoubleEndedIterator<Item = Range<u64>> + ExactSizeIterator + Clone + use<> {
        let is_watched =
            command.stamp.is_some() && command.is_sampled() && !command.call.is_blocking;
        let pages = self.allocation().and_then(|it| it.own_pages.clone());
        let count = pages
            .filter(|_| is_watched && self.is_hosts())
            .map_or(0, |it| it.len() / os::page_size());
        let (page, size) = (os::page_size() as u64, self.buffer.size());
        (0..count).map(move |index| index as u64 * page..size.min((index as u64 + 1) * page))
    }

    fn ends(&self, page: &Range<u64>) -> [Vec<u8>; 2] {
        let size = EDGE.min(super::length(page));
        [page.start, page.end - size as u64].map(|start| {
            let mut bytes = vec![0; size];
            self.buffer.read(start, &mut bytes);
            bytes
        })
    }

    /// To be called before a launch runs.
    pub(super) fn watch(&self, command: &Command) -> Watched {
        let pages = self.own_pages(command);
        let last = pages.len().saturating_sub(WATCHED_PAGES).max(WATCHED_PAGES);
        let pages = pages.clone().take(WATCHED_PAGES).chain(pages.skip(last));
        Watched(pages.map(|page| (page.clone(), self.ends(&page))).collect())
    }

    /// Guards the pages that the launch has filled, until it is waited for.
    pub(super) fn await_launch(&self, command: &Arc<Command>, before: Watched) {
        let is_filled = |(page, old): &(Range<u64>, [Vec<u8>; 2])| {
            self.ends(page).iter().zip(old).all(|(new, old)| new != old)
        };
        let filled: Vec<_> = before
            .0
            .into_iter()
            .filter(is_filled)
            .map(|it| it.0)
            .collect();
        for pages in filled.chunk_by(|a, b| a.end == b.start) {
            self.guard(command, pages[0].start..pages[pages.len() - 1].end);
        }
    }

    /// Likewise for a command that has written these bytes.
    pub(super) fn await_bytes(&self, command: &Arc<Command>, bytes: Range<u64>) {
        if self.own_pages(command).len() > 0 {
            let page = os::page_size() as u64;
            let end = if bytes.end == self.buffer.size() {
                bytes.end
            } else {
                bytes.end / page * page
            };
            self.guard(command, bytes.start.next_multiple_of(page)..end);
        }
    }

    /// `bytes` start with a page.
    fn guard(&self, command: &Arc<Command>, bytes: Range<u64>) {
        if !bytes.is_empty() {
            let end = bytes.end.next_multiple_of(os::page_size() as u64);
            let pages = host_race::narrow(self.base() + bytes.start..self.base() + end);
            host_race::hold_pages(command, pages, Held::Awaited);
        }
    }

    /// Takes the guards off, since the emulator itself is about to use the bytes.
    pub(crate) fn stop_awaiting(&self) {
        if let Some(pages) = self.allocation().and_then(|it| it.own_pages.clone()) {
            host_race::release(pages, |it| it == Held::Awaited);
        }
    }

    pub(super) fn was_written_by(&self, command: &Arc<Command>, offset: u64) -> bool {
        let accesses = self.history.unawaited();
        let mut own = accesses
            .iter()
            .filter(|it| Arc::ptr_eq(&it.command, command));
        own.any(|access| access.runs(true).iter().any(|run| run.contains(&offset)))
    }
}
