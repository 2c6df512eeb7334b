//! The machine as gdbstub's target.

use std::convert::Infallible;

use clstep_stepping::Watchpoint;
use gdbstub::arch::{self, Arch};
use gdbstub::common::{Pid, Signal, Tid};
use gdbstub::target::ext::base::BaseOps;
use gdbstub::target::ext::base::multithread::*;
use gdbstub::target::ext::breakpoints::*;
use gdbstub::target::ext::exec_file::{ExecFile, ExecFileOps};
use gdbstub::target::ext::host_io::*;
use gdbstub::target::ext::monitor_cmd::{ConsoleOutput, MonitorCmd, MonitorCmdOps};
use gdbstub::target::ext::thread_extra_info::{ThreadExtraInfo, ThreadExtraInfoOps};
use gdbstub::target::{Target, TargetError, TargetResult};

use crate::machine::layout::{self, Registers};
use crate::machine::{Machine, Resume};

/// The one file that a debugger can fetch, if it was started on none.
const EXECUTABLE_NAME: &[u8] = b"/clstep-machine";
/// gdb takes console output in small packets only.
const CONSOLE_PIECE: usize = 1024;

pub enum VirtualArch {}

impl Arch for VirtualArch {
    type Usize = u64;
    type Registers = Registers;
    type BreakpointKind = usize;
    type RegId = ();
}

impl arch::Registers for Registers {
    type ProgramCounter = u64;

    fn pc(&self) -> u64 {
        self.general[Registers::RIP]
    }

    fn gdb_serialize(&self, write_byte: impl FnMut(Option<u8>)) {
        self.bytes().into_iter().map(Some).for_each(write_byte);
    }

    fn gdb_deserialize(&mut self, _: &[u8]) -> Result<(), ()> {
        Ok(())
    }
}

/// A thread's id is its work-item's linear local id plus one, in every group.
pub fn thread_of(item: u32) -> Tid {
    Tid::MIN.saturating_add(item as usize)
}

pub fn item_of(thread: Tid) -> u32 {
    u32::try_from(thread.get() - 1).unwrap_or(u32::MAX)
}

fn copy_from(source: &[u8], offset: u64, length: usize, into: &mut [u8]) -> usize {
    let rest = usize::try_from(offset)
        .ok()
        .and_then(|offset| source.get(offset..))
        .unwrap_or_default();
    let count = rest.len().min(length).min(into.len());
    into[..count].copy_from_slice(&rest[..count]);
    count
}

impl Machine {
    fn select(&mut self, thread: Tid) -> TargetResult<u32, Machine> {
        let item = Some(item_of(thread)).filter(|&item| item < self.thread_count());
        self.selected = item.ok_or(TargetError::NonFatal)?;
        Ok(self.selected)
    }
}

impl Target for Machine {
    type Arch = VirtualArch;
    type Error = Infallible;

    fn base_ops(&mut self) -> BaseOps<'_, VirtualArch, Infallible> {
        BaseOps::MultiThread(self)
    }

    fn use_rle(&self) -> bool {
        false
    }

    fn support_breakpoints(&mut self) -> Option<BreakpointsOps<'_, Self>> {
        Some(self)
    }

    fn support_monitor_cmd(&mut self) -> Option<MonitorCmdOps<'_, Self>> {
        Some(self)
    }

    fn support_exec_file(&mut self) -> Option<ExecFileOps<'_, Self>> {
        Some(self)
    }

    fn support_host_io(&mut self) -> Option<HostIoOps<'_, Self>> {
        Some(self)
    }
}

impl MultiThreadBase for Machine {
    fn read_registers(&mut self, registers: &mut Registers, thread: Tid) -> TargetResult<(), Self> {
        let item = self.select(thread)?;
        *registers = self.registers(item);
        Ok(())
    }

    /// There is no code to jump to or to call.
    fn write_registers(&mut self, _: &Registers, _: Tid) -> TargetResult<(), Self> {
        Err(TargetError::NonFatal)
    }

    fn read_addrs(
        &mut self,
        address: u64,
        into: &mut [u8],
        thread: Tid,
    ) -> TargetResult<usize, Self> {
        let item = self.select(thread).unwrap_or(0);
        Some(self.read(item, address, into))
            .filter(|&count| count > 0)
            .ok_or(TargetError::NonFatal)
    }

    fn write_addrs(&mut self, address: u64, bytes: &[u8], thread: Tid) -> TargetResult<(), Self> {
        let item = self.select(thread)?;
        self.write(item, address, bytes)
            .then_some(())
            .ok_or(TargetError::NonFatal)
    }

    fn list_active_threads(&mut self, list: &mut dyn FnMut(Tid)) -> Result<(), Infallible> {
        (0..self.thread_count()).map(thread_of).for_each(list);
        Ok(())
    }

    fn is_thread_alive(&mut self, thread: Tid) -> Result<bool, Infallible> {
        Ok(item_of(thread) < self.thread_count())
    }

    fn support_resume(&mut self) -> Option<MultiThreadResumeOps<'_, Self>> {
        Some(self)
    }

    fn support_thread_extra_info(&mut self) -> Option<ThreadExtraInfoOps<'_, Self>> {
        Some(self)
    }
}

impl ThreadExtraInfo for Machine {
    fn thread_extra_info(&self, thread: Tid, into: &mut [u8]) -> Result<usize, Infallible> {
        let item = Some(item_of(thread)).filter(|&item| item < self.thread_count());
        let name = item.map(|item| self.thread_name(item)).unwrap_or_default();
        Ok(copy_from(name.as_bytes(), 0, name.len(), into))
    }
}

/// A step always stays in its work-item, whatever the other threads are told to do.
impl MultiThreadResume for Machine {
    fn resume(&mut self) -> Result<(), Infallible> {
        self.pending.get_or_insert(Resume::Continue(None));
        Ok(())
    }

    fn clear_resume_actions(&mut self) -> Result<(), Infallible> {
        self.pending = None;
        self.continued.clear();
        Ok(())
    }

    fn set_resume_action_continue(
        &mut self,
        thread: Tid,
        _: Option<Signal>,
    ) -> Result<(), Infallible> {
        self.continued.push(item_of(thread));
        Ok(())
    }

    fn support_single_step(&mut self) -> Option<MultiThreadSingleStepOps<'_, Self>> {
        Some(self)
    }

    fn support_range_step(&mut self) -> Option<MultiThreadRangeSteppingOps<'_, Self>> {
        Some(self)
    }

    fn support_scheduler_locking(&mut self) -> Option<MultiThreadSchedulerLockingOps<'_, Self>> {
        Some(self)
    }
}

impl MultiThreadSingleStep for Machine {
    fn set_resume_action_step(&mut self, thread: Tid, _: Option<Signal>) -> Result<(), Infallible> {
        self.set_resume_action_range_step(thread, 0, 0)
    }
}

impl MultiThreadRangeStepping for Machine {
    fn set_resume_action_range_step(
        &mut self,
        thread: Tid,
        start: u64,
        end: u64,
    ) -> Result<(), Infallible> {
        self.pending = Some(Resume::Step(item_of(thread), start..end));
        Ok(())
    }
}

impl MultiThreadSchedulerLocking for Machine {
    fn set_resume_action_scheduler_lock(&mut self) -> Result<(), Infallible> {
        // lldb names every thread when it means all, and a group may have only one.
        if let (&[item], 2..) = (&self.continued[..], self.thread_count()) {
            self.pending.get_or_insert(Resume::Continue(Some(item)));
        }
        Ok(())
    }
}

impl Breakpoints for Machine {
    fn support_sw_breakpoint(&mut self) -> Option<SwBreakpointOps<'_, Self>> {
        Some(self)
    }

    fn support_hw_watchpoint(&mut self) -> Option<HwWatchpointOps<'_, Self>> {
        Some(self)
    }
}

impl SwBreakpoint for Machine {
    fn add_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        self.breakpoints.addresses.insert(address);
        Ok(true)
    }

    fn remove_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        self.breakpoints.addresses.remove(&address);
        Ok(true)
    }
}

fn watchpoint(address: u64, size: u64, kind: WatchKind) -> Watchpoint {
    Watchpoint {
        address,
        size,
        reads: kind != WatchKind::Write,
        writes: kind != WatchKind::Read,
    }
}

impl HwWatchpoint for Machine {
    fn add_hw_watchpoint(
        &mut self,
        address: u64,
        size: u64,
        kind: WatchKind,
    ) -> TargetResult<bool, Self> {
        Ok(self.session.add_watchpoint(watchpoint(address, size, kind)))
    }

    fn remove_hw_watchpoint(
        &mut self,
        address: u64,
        size: u64,
        kind: WatchKind,
    ) -> TargetResult<bool, Self> {
        Ok(self
            .session
            .remove_watchpoint(watchpoint(address, size, kind)))
    }
}

impl MonitorCmd for Machine {
    fn handle_monitor_cmd(
        &mut self,
        line: &[u8],
        mut out: ConsoleOutput<'_>,
    ) -> Result<(), Infallible> {
        for piece in self
            .monitor(&String::from_utf8_lossy(line))
            .as_bytes()
            .chunks(CONSOLE_PIECE)
        {
            out.write_raw(piece);
            out.flush();
        }
        Ok(())
    }
}

impl ExecFile for Machine {
    fn get_exec_file(
        &self,
        _: Option<Pid>,
        offset: u64,
        length: usize,
        into: &mut [u8],
    ) -> TargetResult<usize, Self> {
        Ok(copy_from(EXECUTABLE_NAME, offset, length, into))
    }
}

impl HostIo for Machine {
    fn support_open(&mut self) -> Option<HostIoOpenOps<'_, Self>> {
        Some(self)
    }

    fn support_pread(&mut self) -> Option<HostIoPreadOps<'_, Self>> {
        Some(self)
    }

    fn support_close(&mut self) -> Option<HostIoCloseOps<'_, Self>> {
        Some(self)
    }
}

impl HostIoOpen for Machine {
    fn open(
        &mut self,
        name: &[u8],
        _: HostIoOpenFlags,
        _: HostIoOpenMode,
    ) -> HostIoResult<u32, Self> {
        (name == EXECUTABLE_NAME)
            .then_some(1)
            .ok_or(HostIoError::Errno(HostIoErrno::ENOENT))
    }
}

impl HostIoPread for Machine {
    fn pread(
        &mut self,
        _: u32,
        length: usize,
        offset: u64,
        into: &mut [u8],
    ) -> HostIoResult<usize, Self> {
        Ok(copy_from(&layout::executable(), offset, length, into))
    }
}

impl HostIoClose for Machine {
    fn close(&mut self, _: u32) -> HostIoResult<(), Self> {
        Ok(())
    }
}
