//! The check of `restrict` parameters whose buffers overlap.
//!
//! It is a fault if a work-group reaches the same byte through two of them, at least one of the two
//! is `restrict`, and the byte is written. Between work-groups that is a race as well, and is left
//! to the race check.

use clstep_findings::Fault;
use clstep_ir::Span;
use clstep_ir::address::Allocation;
use clstep_jit::Site;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Turn;
use super::memory::Pointer;

const LINE: usize = u64::BITS as usize;

#[derive(Clone, Debug, Default)]
pub(super) struct Overlaps {
    /// By the host's address, divided by [`LINE`].
    lines: FxHashMap<usize, SmallVec<[Touch; 2]>>,
    /// Each work-item is reported once.
    reported: FxHashSet<u32>,
}

/// What one access of the source has reached of a line.
#[derive(Clone, Copy, Debug)]
struct Touch {
    parameter: u32,
    span: Span,
    is_write: bool,
    bytes: u64,
}

impl Overlaps {
    pub fn clear(&mut self) {
        self.lines.clear();
        self.reported.clear();
    }

    pub fn byte_size(&self) -> usize {
        self.lines.len() * size_of::<(usize, SmallVec<[Touch; 2]>)>()
    }
}

impl Turn<'_, '_> {
    /// Takes an access through a pointer that came from this parameter.
    pub(super) fn watch_overlap(
        &mut self,
        site: &Site,
        item: u32,
        parameter: u32,
        pointer: Pointer,
        size: u64,
        is_write: bool,
    ) {
        let Some(memory) = self.memory(item, pointer, size).filter(|_| size > 0) else {
            return;
        };
        let params = &self.setup.launch.kernel().params;
        let is_restrict = |index: u32| params[index as usize].is_restrict;
        let start = memory.as_ptr().addr();
        let (last, mut conflict) = (start + memory.size() - 1, None);
        for line in start / LINE..=last / LINE {
            let [low, high] = [start, last].map(|at| at.saturating_sub(line * LINE).min(LINE - 1));
            let bytes = u64::MAX << low & u64::MAX >> (LINE - 1 - high);
            let touches = self.group.overlaps.lines.entry(line).or_default();
            conflict = conflict.or(touches.iter().copied().find(|other| {
                other.parameter != parameter
                    && other.bytes & bytes != 0
                    && (other.is_write || is_write)
                    && (is_restrict(other.parameter) || is_restrict(parameter))
            }));
            let own = (parameter, site.span, is_write);
            match touches
                .iter_mut()
                .find(|it| (it.parameter, it.span, it.is_write) == own)
            {
                Some(known) => known.bytes |= bytes,
                None => touches.push(Touch {
                    parameter,
                    span: site.span,
                    is_write,
                    bytes,
                }),
            }
        }
        if let Some(other) = conflict
            && self.group.overlaps.reported.insert(item)
        {
            let mut attempt = self.attempt(pointer, size, is_write);
            let [reached, named] = [attempt.allocation, Allocation::Parameter(parameter)]
                .map(|it| self.setup.launch.view_of(it));
            // A parameter may point into the midst of a shared allocation.
            if let (Allocation::Shared(_), Some(reached), Some(named)) =
                (attempt.allocation, reached, named)
            {
                attempt.offset += reached.offset as i64 - named.offset as i64;
            }
            attempt.allocation = Allocation::Parameter(parameter);
            let fault = Fault::Aliased {
                attempt,
                other: Allocation::Parameter(other.parameter),
                other_wrote: other.is_write,
                other_span: other.span,
            };
            self.report(site, item, fault);
        }
    }
}
