//! The one function that generated code calls, and what it does for each event.

use std::panic::{AssertUnwindSafe, catch_unwind};

use clstep_findings::{Fault, Reason};
use clstep_ir::{Atomic, PrintId, Ty, eval};
use clstep_jit::{Action, Context, LOCATE, SPARE_SHADOW, Site, lane_size};
use clstep_passes::{Event, Use};

use super::exchange::Call;
use super::memory::Pointer;
use super::{Sink, Turn};
use crate::print::Printed;
use crate::{LaunchError, Location};

/// # Safety
/// `context` is the one that [`Turn::run`] made, and its code is running.
pub unsafe extern "C" fn hook(context: *mut Context, site: u32, lanes: u32) {
    // SAFETY: `owner` is the turn, which nothing else uses while its code runs, and the code has
    // set `batch`.
    let (turn, first_item) = unsafe {
        (
            &mut *(*context).owner.cast::<Turn>(),
            (*(*context).batch).linear_id,
        )
    };
    // SAFETY: the worker holds the code for longer than this call, and never changes it.
    let compiled = unsafe { &*std::sync::Arc::as_ptr(&turn.worker.compiled) };
    let answer = || {
        if site == LOCATE {
            // SAFETY: the code has set this field, and reads it afresh.
            return unsafe { (*context).located = turn.locate((*context).located) };
        }
        let (site, width) = (
            &compiled.code.sites[site as usize],
            compiled.code.layout.lanes,
        );
        site.spread_operands(
            &mut turn.worker.scratch.bytes_mut()[SPARE_SHADOW..],
            width as usize,
        );
        turn.answer(site, &compiled.unit.tables, first_item, lanes)
    };
    if catch_unwind(AssertUnwindSafe(answer)).is_err() {
        turn.fail(LaunchError::Internal(
            "the runtime failed while a kernel ran".into(),
        ));
    }
    if compiled.unit.shares_memory {
        // SAFETY: as above.
        unsafe { turn.renew(context) };
    }
    // SAFETY: as above; the code reads this field afresh.
    unsafe { (*context).pause = turn.is_pause_wanted.into() }
}

/// The lanes of a mask, lowest first.
#[inline]
pub fn each_lane(mut lanes: u32) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| lanes.trailing_zeros());
        lanes &= lanes.wrapping_sub(1);
        lane
    })
}

impl Turn<'_, '_> {
    fn answer(&mut self, site: &Site, tables: &clstep_passes::Tables, first_item: u32, lanes: u32) {
        if let Action::Hook(event) = site.action
            && let Event::Watch { .. } = tables.events[event]
        {
            return self.watch_lanes(site, tables, event, first_item, lanes);
        }
        if let Action::Hook(event) = site.action
            && let event @ (Event::WarpAccess { .. } | Event::WarpBranch) = &tables.events[event]
        {
            return self.join_warp(site, event, first_item, lanes);
        }
        if let Action::InboxFull = site.action {
            return self.empty_inbox();
        }
        if let Action::Hook(event) = site.action
            && self
                .answer_together(site, &tables.events[event], first_item, lanes)
                .is_some()
        {
            return;
        }
        if let Action::Read(access) | Action::Write(access) = site.action
            && lanes.count_ones() > 1
            && (self.transfer_in_lanes(site, &tables.accesses[access], lanes)).is_some()
        {
            return;
        }
        self.repeats = self.repeats(site, tables, first_item, lanes);
        self.answer_each(site, tables, first_item, lanes & !self.repeats.lanes);
        for lane in each_lane(std::mem::take(&mut self.repeats).lanes) {
            for (slot, &ty) in site.results.iter().enumerate() {
                self.set_result(slot, ty, lane, 0);
            }
        }
    }

    fn answer_each(
        &mut self,
        site: &Site,
        tables: &clstep_passes::Tables,
        first_item: u32,
        lanes: u32,
    ) {
        let mut values = std::mem::take(&mut self.worker.operands);
        // A lane's results may overwrite other lanes' operands of another size, so all are read first.
        values.clear();
        for lane in each_lane(lanes) {
            values.extend(
                site.operands
                    .iter()
                    .enumerate()
                    .map(|(slot, &ty)| self.operand(slot, ty, lane)),
            );
            values.extend(site.results.iter().map(|_| 0));
        }
        let each = site.operands.len() + site.results.len();
        for (index, lane) in each_lane(lanes).enumerate() {
            let (operands, results) =
                values[index * each..][..each].split_at_mut(site.operands.len());
            self.act(site, tables, first_item + lane, operands, results);
            for (slot, (&ty, &bits)) in site.results.iter().zip(&*results).enumerate() {
                self.set_result(slot, ty, lane, bits & ty.mask());
            }
        }
        self.worker.operands = values;
    }

    /// `None` if the lanes must be answered one by one.
    fn answer_together(
        &mut self,
        site: &Site,
        event: &Event,
        first: u32,
        lanes: u32,
    ) -> Option<()> {
        match *event {
            Event::ReadImage(texel) => self.read_image_in_lanes(site, texel, lanes),
            Event::WriteImage(texel) => self.write_image_in_lanes(site, texel, first, lanes),
            Event::QueryImage(query) => self.query_image_in_lanes(site, query, lanes),
            Event::AsyncCopy { element_size } => {
                self.async_copy_in_lanes(site, element_size.into(), first, lanes)
            }
            Event::NameCopies => self.name_copies_in_lanes(site, first, lanes),
            _ => Call::new(site, event).map(|it| self.collective_in_batch(site, it, first, lanes)),
        }
    }

    /// An operand that is the same in all of these lanes.
    pub(super) fn common_operand(&self, slot: usize, ty: Ty, lanes: u32) -> Option<u64> {
        fn common<T: Copy + Eq>(all: &[T], lanes: u32) -> Option<T> {
            let first = all[lanes.trailing_zeros() as usize];
            each_lane(lanes)
                .all(|lane| all[lane as usize] == first)
                .then_some(first)
        }
        let bytes = &self.worker.scratch.bytes()[self.place(slot, ty, 0).start..];
        match lane_size(ty) {
            4 => common(bytes.as_chunks().0, lanes).map(|it| u32::from_le_bytes(it).into()),
            _ => common(bytes.as_chunks().0, lanes).map(u64::from_le_bytes),
        }
    }

    /// Likewise, at once if the code knew it.
    pub(super) fn shared_operand(&self, site: &Site, slot: usize, lanes: u32) -> Option<u64> {
        match site.forms.get(slot) {
            Some(form) if form.is_uniform() => Some(self.operand(slot, site.operands[slot], 0)),
            _ => self.common_operand(slot, site.operands[slot], lanes),
        }
    }

    /// Each lane's operand of 32 bits.
    pub(super) fn words(&self, slot: usize) -> &[[u8; 4]] {
        let lanes = self.worker.compiled.code.layout.lanes as usize;
        let bytes = &self.worker.scratch.bytes()[self.place(slot, Ty::I32, 0).start..];
        &bytes.as_chunks().0[..lanes]
    }

    /// Likewise of 64 bits.
    pub(super) fn long_words(&self, slot: usize) -> &[[u8; 8]] {
        let start = self.place(slot, Ty::I64, 0).start;
        self.worker.scratch.bytes()[start..].as_chunks().0
    }

    pub(super) fn words_mut(&mut self, slot: usize) -> &mut [[u8; 4]] {
        let lanes = self.worker.compiled.code.layout.lanes as usize;
        let start = self.place(slot, Ty::I32, 0).start;
        &mut self.worker.scratch.bytes_mut()[start..].as_chunks_mut().0[..lanes]
    }

    pub(super) fn set_result(&mut self, slot: usize, ty: Ty, lane: u32, bits: u64) {
        let at = self.place(slot, ty, lane);
        let bytes = &mut self.worker.scratch.bytes_mut()[at];
        match bytes.first_chunk_mut() {
            Some(all) => *all = bits.to_le_bytes(),
            None => bytes[..4].copy_from_slice(&(bits as u32).to_le_bytes()),
        }
    }

    #[inline]
    fn place(&self, slot: usize, ty: Ty, lane: u32) -> std::ops::Range<usize> {
        let start = SPARE_SHADOW
            + slot * 8 * self.worker.compiled.code.layout.lanes as usize
            + lane as usize * lane_size(ty);
        start..start + lane_size(ty)
    }

    #[inline]
    pub(super) fn operand(&self, slot: usize, ty: Ty, lane: u32) -> u64 {
        let bytes = &self.worker.scratch.bytes()[self.place(slot, ty, lane)];
        let bits = match bytes.first_chunk() {
            Some(&all) => u64::from_le_bytes(all),
            None => u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]).into(),
        };
        bits & ty.mask()
    }

    fn act(
        &mut self,
        site: &Site,
        tables: &clstep_passes::Tables,
        item: u32,
        operands: &mut [u64],
        results: &mut [u64],
    ) {
        match (site.action, operands) {
            (Action::Read(_) | Action::Write(_) | Action::Update(..), [0, ..]) => {}
            (Action::Read(access), &mut [_, number, offset]) => {
                self.transfer(
                    site,
                    item,
                    &tables.accesses[access],
                    pointer(number, offset),
                    results,
                    false,
                );
            }
            (Action::Write(access), [_, number, offset, values @ ..]) => {
                self.transfer(
                    site,
                    item,
                    &tables.accesses[access],
                    pointer(*number, *offset),
                    values,
                    true,
                );
            }
            (Action::Update(op, _), [_, number, offset, values @ ..]) => {
                results[0] = self
                    .update(
                        site,
                        item,
                        op,
                        site.results[0],
                        pointer(*number, *offset),
                        values,
                    )
                    .unwrap_or(0);
            }
            (Action::Hook(event), operands) => {
                self.event(site, &tables.events[event], item, operands, results)
            }
            (Action::Lingering, _) => self.end_interval(),
            (Action::Stopped, _) => self.stopped_at(site, item),
            (action, _) => unreachable!("generated code does not call the hook for {action:?}"),
        }
    }

    pub fn stopped_at(&mut self, site: &Site, item: u32) {
        if self.stop.load(std::sync::atomic::Ordering::Relaxed) == crate::engine::TIMED_OUT {
            self.report(site, item, self.setup.timeout());
        }
    }

    fn event(
        &mut self,
        site: &Site,
        event: &Event,
        item: u32,
        operands: &[u64],
        results: &mut [u64],
    ) {
        match *event {
            Event::Subscript {
                ref array,
                span,
                variable,
                is_write,
            } => {
                self.report(
                    site,
                    item,
                    Fault::Subscript {
                        array: array.clone(),
                        span,
                        variable,
                        index: operands[0] as i64,
                        is_write,
                    },
                );
            }
            Event::MemberOverrun { size, is_write } => {
                let members = &self.worker.compiled.unit.tables.members;
                let (array, stride) = members[operands[0] as usize - 1].clone();
                let offset = operands[1] as i64;
                self.report(
                    site,
                    item,
                    Fault::MemberOverrun {
                        array,
                        stride,
                        offset,
                        size,
                        is_write,
                    },
                );
            }
            Event::Dangling { size, is_write } => {
                let attempt = self.attempt(pointer(operands[0], operands[1]), size, is_write);
                self.report(site, item, Fault::Forbidden(attempt, Reason::Dangling));
            }
            Event::Overlapping { size, is_write } => {
                let (pointer, parameter) =
                    (pointer(operands[0], operands[1]), operands[2] as u32 - 1);
                self.watch_overlap(site, item, parameter, pointer, size, is_write);
            }
            Event::Beyond24Bits { is_signed } => {
                let operand = match is_signed {
                    true => eval::signed(Ty::I32, operands[0]),
                    false => operands[0] as i64,
                };
                self.report(site, item, Fault::Beyond24Bits { operand, is_signed });
            }
            Event::Misaligned {
                align,
                size,
                is_write,
            } => {
                // An access that is out of bounds as well is reported as that.
                let pointer = pointer(operands[0], operands[1]);
                if self.memory(item, pointer, size.into()).is_some() {
                    self.report(
                        site,
                        item,
                        Fault::Misaligned(self.attempt(pointer, size.into(), is_write), align),
                    );
                }
            }
            Event::Assertion(ref message) => {
                self.report(site, item, Fault::Assertion(message.clone()))
            }
            Event::DivisionByZero => self.report(site, item, Fault::DivisionByZero),
            Event::Overflow { operator } => {
                let ty = site.operands[0];
                let operands = [0, 1].map(|index| eval::signed(ty, operands[index]));
                self.report(
                    site,
                    item,
                    Fault::Overflow {
                        operator,
                        operands,
                        ty,
                    },
                );
            }
            Event::Conversion { to, is_signed } => {
                self.report(
                    site,
                    item,
                    Fault::Conversion {
                        value: (site.operands[0], operands[0]),
                        to,
                        is_signed,
                    },
                );
            }
            Event::NotFinite => self.report(
                site,
                item,
                Fault::NotFinite {
                    is_nan: eval::float(site.operands[0], operands[0]).is_nan(),
                },
            ),
            Event::Uninitialized(used_for) => {
                self.report_uninitialized(site, item, operands[0], used_for)
            }
            Event::UnwrittenAtomic { op, size } => {
                if !matches!(op, Atomic::Store | Atomic::Exchange) {
                    self.report_uninitialized(site, item, operands[2], Use::Atomic);
                }
                let memory = self.memory(item, pointer(operands[0], operands[1]), size.into());
                memory.into_iter().for_each(|memory| memory.mark_written());
            }
            Event::WatchAtomic { op, size } => self.watch_atomic(site, item, op, size, operands),
            Event::Fence => self.watch_fence(item, operands),

            Event::Print(print) => self.print(site, print, item, operands),
            Event::Copy { ty } => {
                let [to, from] = [0, 1].map(|index| self.unpack(item, operands[index]));
                self.copy(site, item, ty, to, from)
            }
            Event::Zero { size } => {
                let to = self.unpack(item, operands[0]);
                if let Some(target) = self.admit(site, item, to, size, true) {
                    self.move_bytes(None, target);
                    self.watch_memory(site, item, target, true);
                }
            }
            Event::AsyncCopy { element_size } => {
                results[0] = self.async_copy(site, item, element_size.into(), operands)
            }
            Event::NameCopies => {
                let events = self.unpack(item, operands[1]);
                self.name_copies(site, item, operands[0], events);
            }
            Event::ReadImage(texel) => self.read_image(site, item, texel, operands, results),
            Event::WriteImage(texel) => self.write_image(site, item, texel, operands),
            Event::SampleImage(sampling) => {
                self.sample_image(site, item, sampling, operands, results)
            }
            Event::QueryImage(query) => {
                results[0] = self.query_image(site, item, query, operands[0]).into()
            }
            Event::Unsupported(ref what) => {
                let Location { file, line, .. } =
                    Location::new(&self.worker.module().sources, site.span);
                self.fail(LaunchError::Unsupported(format!(
                    "{file}:{line}: the launch reached what the emulator cannot run: {what}"
                )));
            }
            Event::Watch { .. } | Event::WarpAccess { .. } | Event::WarpBranch => {
                unreachable!("its lanes are taken together")
            }
            Event::Count(_)
            | Event::Barrier(_)
            | Event::Collective { .. }
            | Event::WaitForCopies
            | Event::Reconverge { .. }
            | Event::Yield
            | Event::Statement
            | Event::Pause
            | Event::Call => {
                unreachable!("{event:?} never reaches the hook")
            }
        }
    }

    fn print(&mut self, site: &Site, print: PrintId, item: u32, operands: &[u64]) {
        let (worker, group, id) = (&*self.worker, &*self.group, self.global_id(item));
        let mut failed = None;
        let mut read = |pointer: u64, into: &mut [u8]| {
            let (pointer, size) = (worker.unpack(item, pointer), into.len() as u64);
            let memory = worker.memory(group, item, pointer, size);
            memory.inspect(|memory| memory.read(into));
            failed = failed.or(memory.is_none().then_some((pointer, size)));
            memory.is_some()
        };
        let printer = &self.setup.printer;
        let mut render = |printed: &mut Printed| {
            printer.render(
                worker.module(),
                print,
                site.span,
                id,
                operands,
                &mut read,
                printed,
            )
        };
        match &mut self.sink {
            Sink::Stream(pending) => pending.print(item, item - group.lane_of(item).1, render),
            Sink::Observer(observer, printed) => {
                printed.clear();
                render(printed);
                observer.print(&printed.text, &printed.records);
            }
        }
        if let Some((pointer, size)) = failed {
            self.admit(site, item, pointer, size, false);
        }
    }

    pub(super) fn fail(&mut self, error: LaunchError) {
        self.setup.failure.get_or_init(|| error);
    }
}

fn pointer(number: u64, offset: u64) -> Pointer {
    Pointer {
        number,
        offset: offset as i64,
    }
}
