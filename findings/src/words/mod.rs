//! Puts faults into words, with the source's own names.

mod collective;
mod deadlock;
mod hazard;
mod host;
mod names;
mod pointers;
mod race;
mod shader;
mod shared;

use std::collections::BTreeMap;

use clstep_builtins::image::{self, Image};
use clstep_ir::address::Allocation;
use clstep_ir::{Array, FileRole, FuncId, Kernel, Module, Op, Scalar, Space, Ty};
use clstep_passes::Use;

pub use self::shared::{Lifetime, SharedExtent};
use crate::{
    Attempt, CopyMisuse, FailedCall, Fault, Finding, Frame, Kind, Location, MAX_RESTRICTED, Party,
    Reason, Related, Trace,
};

/// How many of the other places a divergence names.
const MAX_PARTIES: usize = 4;

const KEPT_POINTER: &str = "the pointer was kept from an earlier launch: \
                            keep an index instead, and pass the buffer as an argument";

const OPTIMIZED: &str = "this code is optimised, which can move a fault or hide another: \
                         compile it with `-g -O0` to check the source as it is written";

const HOST_POINTER: &str = "a kernel reaches only its arguments, its variables and shared memory: \
                     a pointer to other memory of the host, or a made-up one, is not valid";

/// An executable that is not position-independent starts here, and its heap follows.
const LOWEST_HOST_ADDRESS: i64 = 0x40_0000;

/// What the words of a launch's faults are made from.
pub struct Describer<'a> {
    /// That of the code which ran; a debugger's has more variables than the launch's.
    pub module: &'a Module,
    /// An index into the module's kernels.
    pub kernel: usize,
    pub arguments: Vec<Extent>,
    /// By index, the shared allocations that the faults are about.
    pub shared: BTreeMap<u32, SharedExtent>,
    /// For each axis with several groups, the first global id of the last one.
    pub last_group: [Option<u64>; 3],
    pub global_size: [u64; 3],
}

/// How large an argument is.
pub struct Extent {
    pub size: u64,
    pub image: Option<Image>,
}

/// A message, and what to change.
type Words = (String, Option<String>);

impl From<FailedCall> for Finding {
    fn from(call: FailedCall) -> Finding {
        let (message, help) = failed_call(&call);
        Finding {
            kind: Kind::Api,
            id: 0,
            fault: Fault::Call(call.into()),
            message,
            stack: Vec::new(),
            work_item: None,
            is_invocation: false,
            count: 1,
            related: Vec::new(),
            notes: Vec::new(),
            help,
        }
    }
}

impl Finding {
    /// Counts more repeats, unless counting has stopped.
    pub(crate) fn add_repeats(&mut self, more: u64) {
        let has_stopped = |finding: &Finding| {
            finding.count >= MAX_RESTRICTED
                && matches!(finding.fault, Fault::Forbidden(_, reason) if reason.is_restriction())
        };
        if has_stopped(self) {
            return;
        }
        self.count += more;
        if has_stopped(self) {
            self.count = MAX_RESTRICTED;
            self.message += &format!(" (counting stopped at {MAX_RESTRICTED})");
        }
    }
}

impl Describer<'_> {
    /// The fault was met `count` times, first by `work_item`.
    pub fn finding(
        &self,
        fault: &Fault,
        trace: &Trace,
        work_item: [u64; 3],
        count: u64,
    ) -> Finding {
        let mut related = Vec::new();
        let (message, help) = self.words(fault, work_item, &mut related);
        let frame = |&(function, span): &(FuncId, _)| Frame {
            function: self.module.functions[function].name.clone(),
            location: Location::new(&self.module.sources, span),
        };
        let mut finding = Finding {
            kind: fault.key(trace[0].1).kind,
            fault: fault.clone(),
            id: fault.key(trace[0].1).id(),
            message,
            stack: trace.iter().map(frame).collect(),
            work_item: Some(work_item),
            is_invocation: self.kernel().is_shader(),
            count: 0,
            related,
            notes: Vec::from_iter(self.probe_note(fault, trace)),
            help,
        };
        if self.module.functions[trace[0].0].is_optimized {
            finding.notes.push(OPTIMIZED.into());
        }
        if finding.is_invocation {
            self.for_shader(&mut finding);
        }
        let file = &self.module.sources[trace[0].1.file];
        if file.role == FileRole::Changed {
            let note = "has changed since it was compiled, so its lines are not shown";
            finding.notes.push(format!("{} {note}", file.name));
        }
        finding.add_repeats(count);
        self.identify_shared(&mut finding);
        finding
    }

    /// A probe's code has the place of its statement, which would otherwise get the blame.
    fn probe_note(&self, fault: &Fault, trace: &Trace) -> Option<String> {
        let mut places = trace.to_vec();
        if let Fault::Race(racing) = fault {
            places.extend(racing.sides.iter().flat_map(|side| &side.trace));
        }
        let is_probed = |&(function, span): &(FuncId, _)| {
            let mut insts = self.module.functions[function].insts();
            insts.any(|inst| inst.op == Op::IsProbing && inst.span == span)
        };
        (self.module.has_probes() && places.iter().any(is_probed)).then(|| {
            "this may come from --probe, whose expressions are checked like the kernel's".into()
        })
    }

    fn kernel(&self) -> &Kernel {
        &self.module.kernels[self.kernel]
    }

    fn words(&self, fault: &Fault, work_item: [u64; 3], related: &mut Vec<Related>) -> Words {
        match *fault {
            Fault::OutOfBounds(attempt) => self.out_of_bounds(attempt, work_item),
            Fault::Subscript {
                ref array,
                index,
                is_write,
                ..
            } => subscript(array, index, is_write),
            Fault::MemberOverrun {
                ref array,
                stride,
                offset,
                size,
                is_write,
            } => pointers::member_overrun(array, stride, offset, size, is_write),
            Fault::Forbidden(attempt, reason) => {
                if matches!(reason, Reason::Dangling | Reason::OtherItem) {
                    related.extend(self.declaration(attempt.allocation));
                }
                self.forbidden(attempt, reason)
            }
            Fault::Aliased {
                attempt,
                other,
                other_wrote,
                other_span,
            } => self.aliased(attempt, other, other_wrote, other_span, related),
            Fault::BarrierArguments { other, is_scope } => barrier_arguments(other, is_scope),
            Fault::Deadlock(ref deadlock) => self.deadlock(deadlock, related),
            Fault::Beyond24Bits { operand, is_signed } => beyond_24_bits(operand, is_signed),
            Fault::Misaligned(attempt, align) => self.misaligned(attempt, align),
            Fault::Image(image, fault) => self.image_misuse(image, fault),
            Fault::Uninitialized { origin, used_for } => {
                related.extend(origin.and_then(|origin| self.declaration(origin)));
                self.uninitialized(origin, used_for)
            }
            Fault::Divergence(ref parties) => self.divergence(parties, related),
            Fault::UndefinedResult(used_for) => collective::undefined_result(effect(used_for)),
            Fault::Collective(misuse) => collective::misuse(misuse),
            Fault::Race(ref racing) => self.race(racing, related),
            Fault::AsyncCopy(misuse) => async_copy(misuse),
            Fault::Assertion(ref message) => (message.to_string(), None),
            Fault::DivisionByZero => (
                "integer division by zero".into(),
                Some("test the divisor first: each device gives another result".into()),
            ),
            Fault::Overflow {
                operator,
                operands,
                ty,
            } => overflow(operator, operands, ty),
            Fault::Conversion {
                value,
                to,
                is_signed,
            } => conversion(value, &integer(to, is_signed)),
            Fault::NotFinite { is_nan: true } => (
                "a NaN is made here, from operands that hold none".into(),
                None,
            ),
            Fault::NotFinite { is_nan: false } => (
                "an infinity is made here, from finite operands".into(),
                None,
            ),
            Fault::Timeout { limit } => {
                let seconds = limit.as_secs_f64();
                let message = format!("the launch was still running here after {seconds} s");
                (message, None)
            }
            Fault::Call(ref call) => failed_call(call),
            Fault::Host(ref fault) => host::words(fault),
            Fault::Hazard(ref hazard) => hazard::words(hazard),
        }
    }

    fn misaligned(&self, attempt: Attempt, align: u32) -> Words {
        let Attempt { offset, size, .. } = attempt;
        let (verb, name) = (verb(attempt.is_write), self.name(attempt.allocation));
        let message = format!(
            "{verb} {size} bytes at byte {offset} of {name}, \
             but its type needs a multiple of {align}"
        );
        let help = "access the elements in their own type; \
                    `vloadN` and `vstoreN` need no more alignment than that";
        (message, Some(help.into()))
    }

    fn image_misuse(&self, image: Allocation, fault: image::Fault) -> Words {
        let name = self.name(image);
        if !fault.is_out_of_range() {
            return (format!("undefined use of {name}: {fault}"), None);
        }
        let message = format!("{fault}: {name}{}", self.image_size(image));
        let help = "test the coordinates against the image's size, \
                    or read with a sampler that clamps";
        (message, Some(help.into()))
    }

    fn out_of_bounds(&self, attempt: Attempt, global_id: [u64; 3]) -> Words {
        let (name, size) = (self.name(attempt.allocation), self.size(attempt.allocation));
        let extent = match self
            .element(attempt.allocation)
            .filter(|&ty| !self.is_block(ty))
            .map(|ty| (self.module.types.size(ty), self.type_name(ty)))
        {
            Some((element, ty)) if element > 0 && size.is_multiple_of(element) => {
                format!(
                    "{} of `{ty}` ({})",
                    count(size / element, "element"),
                    count(size, "byte")
                )
            }
            _ => count(size, "byte"),
        };
        let is_in_last_group =
            (0..3).any(|axis| self.last_group[axis].is_some_and(|first| global_id[axis] >= first));
        let help = match self.space(attempt.allocation) {
            Some(Space::Local) if matches!(attempt.allocation, Allocation::Parameter(_)) => {
                Some("the host gives the size of a `local` argument in bytes, not in elements")
            }
            Some(Space::Global) if is_in_last_group && attempt.offset > 0 => Some(
                "this is in one of the last work-groups: \
                 if the global size is rounded up, test each id against the real size",
            ),
            _ => None,
        };
        (
            format!(
                "{} {}, but {name} holds {extent}",
                verb(attempt.is_write),
                self.part(attempt)
            ),
            self.missing_padding(attempt).or(help.map(String::from)),
        )
    }

    fn forbidden(&self, attempt: Attempt, reason: Reason) -> Words {
        let verb = verb(attempt.is_write);
        let which = |what: &str| {
            format!(
                "{verb} {}, but {} {what}",
                self.part(attempt),
                self.name(attempt.allocation)
            )
        };
        let through = |what: &str| format!("{verb} {} through {what}", count(attempt.size, "byte"));
        let kernel = self.module.functions[self.kernel().function].span;
        let is_host_address =
            attempt.offset >= LOWEST_HOST_ADDRESS && self.module.builds.at(kernel).is_precompiled;
        let (message, help) = match reason {
            Reason::Null if attempt.allocation == Allocation::Null && is_host_address => {
                (through("a pointer into no allocation"), Some(HOST_POINTER))
            }
            Reason::Null if attempt.allocation == Allocation::Null => {
                (through("a null pointer"), None)
            }
            Reason::Null => (
                which("is a null pointer"),
                Some("pass a buffer, or test the pointer before using it"),
            ),
            Reason::Wild => (through("a pointer into no allocation"), Some(HOST_POINTER)),
            Reason::Unbound => (
                through("a pointer into memory that this launch was not given"),
                Some(KEPT_POINTER),
            ),
            Reason::Freed if self.shared(attempt.allocation).is_some() => (
                which("has been freed"),
                Some("free it only after the last launch that can reach it has ended"),
            ),
            Reason::Freed => (
                through("a pointer into a buffer that has been freed"),
                Some(KEPT_POINTER),
            ),
            Reason::Dangling => (
                which("no longer exists"),
                Some(
                    "a private variable ends with its block or its function: declare it where the pointer is used",
                ),
            ),
            Reason::OtherItem => (
                which("belongs to another work-item"),
                Some("work-items can share only local and global memory"),
            ),
            Reason::Constant => (which("is in constant memory"), None),
            Reason::ReadOnly => (
                which("is read-only"),
                Some("create it with CL_MEM_READ_WRITE"),
            ),
            Reason::WriteOnly => (
                which("is write-only"),
                Some("create it with CL_MEM_READ_WRITE"),
            ),
            Reason::Mapped if self.shared(attempt.allocation).is_some() => (
                which("is still mapped by the host"),
                Some("call clEnqueueSVMUnmap before the launch"),
            ),
            Reason::Mapped => (
                which("is still mapped by the host"),
                Some("call clEnqueueUnmapMemObject before the launch"),
            ),
            Reason::Released => (
                which("has been released"),
                Some(
                    "a kernel's argument does not keep a buffer alive: release it after the launch",
                ),
            ),
        };
        (message, help.map(String::from))
    }

    fn uninitialized(&self, origin: Option<Allocation>, used_for: Use) -> Words {
        let effect = effect(used_for);
        let Some(origin) = origin else {
            return (format!("an uninitialised value {effect}"), None);
        };
        if self.bare_name(origin).is_empty() {
            let help = "a function that it comes from may end without `return`";
            let has_variables = !self.module.functions[self.kernel().function].is_optimized;
            let help = has_variables.then(|| help.into());
            return (format!("an uninitialised value {effect}"), help);
        }
        let name = self.name(origin);
        let help = match self.space(origin) {
            Some(Space::Private) => format!("give {name} a value on every path that leads here"),
            Some(Space::Local) => "local memory does not start as zero: \
                write it, and pass a barrier, before reading it"
                .into(),
            _ if self.shared(origin).is_some() => "a new allocation does not start as zero: \
                 fill it, or copy to it, before this launch"
                .into(),
            _ if self.holds_structs(origin) => "a new buffer does not start as zero, \
                and a struct that is stored whole takes its unset members along: \
                write each member before it is used"
                .into(),
            _ => "a new buffer does not start as zero: \
                fill it, or write to it, before this launch"
                .into(),
        };
        (
            format!("an uninitialised value from {name} {effect}"),
            Some(help),
        )
    }

    fn divergence(&self, parties: &[Party], related: &mut Vec<Related>) -> Words {
        let members: u32 = parties.iter().map(|party| party.count).sum();
        let mut message = format!(
            "only {} of {members} work-items wait here",
            parties[0].count
        );
        for party in parties[1..].iter().take(MAX_PARTIES) {
            let (who, waits) = match party.count {
                1 => (format!("work-item {}", item(party.first)), "waits"),
                count => (
                    format!("{count}, the first of them {},", item(party.first)),
                    "wait",
                ),
            };
            let Some(&(_, span)) = party.trace.first() else {
                message += &format!("; {who} left the kernel");
                continue;
            };
            let location = Location::new(&self.module.sources, span);
            let place = match party.trace == parties[0].trace {
                true => "here in another iteration of a loop".into(),
                false if span == parties[0].trace[0].1 => "here through another call".into(),
                false => format!("at line {}", location.line),
            };
            message += &format!("; {who} {waits} {place}");
            let differing = party
                .trace
                .iter()
                .find(|frame| !parties[0].trace.contains(frame));
            related.extend(differing.map(|&(_, span)| Related {
                location: Location::new(&self.module.sources, span),
                message: format!("work-item {} waits here", item(party.first)),
            }));
        }
        if parties.len() > 1 + MAX_PARTIES {
            message += "; and so on";
        }
        let help = "all must reach the same barrier: \
                    move it out of the condition, and guard only the work";
        (message, Some(help.into()))
    }
}

fn effect(used_for: Use) -> &'static str {
    match used_for {
        Use::Branch => "decides a branch",
        Use::Address => "decides an address",
        Use::Print => "is printed",
        Use::Store => "is stored to global memory",
        Use::Divisor => "is a divisor",
        Use::Atomic => "takes part in an atomic operation",
    }
}

fn subscript(Array { length, name }: &Array, index: i64, is_write: bool) -> Words {
    let verb = verb(is_write);
    let message = match name.as_str() {
        "" => format!("{verb} element {index} of an array of {length}"),
        _ => format!("{verb} `{name}[{index}]`, but `{name}` is an array of {length}"),
    };
    (
        message,
        Some(format!(
            "the index must lie between 0 and {}",
            length.saturating_sub(1)
        )),
    )
}

fn async_copy(misuse: CopyMisuse) -> Words {
    let together =
        "a copy is the work of the whole group: all must make it, with the same arguments";
    let (message, help) = match misuse {
        CopyMisuse::Differs(other) => (
            format!(
                "this asynchronous copy is not the one that work-item {} made",
                item(other)
            ),
            together,
        ),
        CopyMisuse::Skipped { callers, members } => (
            format!("only {callers} of {members} work-items make this asynchronous copy"),
            together,
        ),
        CopyMisuse::NeverAwaited => (
            "the group ends without waiting for this asynchronous copy".into(),
            "pass its event to `wait_group_events`",
        ),
        CopyMisuse::UnknownEvent => (
            "`wait_group_events` is given an event that no copy made".into(),
            "pass the event that the copy returned",
        ),
        CopyMisuse::ReleasedEvent => (
            "`wait_group_events` is given an event that an earlier wait has released".into(),
            "wait for each event once",
        ),
        CopyMisuse::EventsDiffer(other) => (
            format!(
                "`wait_group_events` is given other events than in work-item {}",
                item(other)
            ),
            "all work-items of the group must wait for the same events",
        ),
    };
    (message, Some(help.into()))
}

fn overflow(operator: char, [left, right]: [i64; 2], ty: Ty) -> Words {
    let ty = integer(ty, true);
    let message = format!("{left} {operator} {right} overflows `{ty}`");
    let help = "use a wider type, or an unsigned one if it is meant to wrap";
    (message, Some(help.into()))
}

fn beyond_24_bits(operand: i64, is_signed: bool) -> Words {
    let range = if is_signed {
        "-2^23 to 2^23 - 1"
    } else {
        "0 to 2^24 - 1"
    };
    let message = format!("{operand} is an operand of a 24-bit product, whose range is {range}");
    let help = "use `*`: beyond that range, `mul24` and `mad24` differ from device to device";
    (message, Some(help.into()))
}

fn barrier_arguments(other: [u64; 3], is_scope: bool) -> Words {
    let what = if is_scope {
        "another scope"
    } else {
        "other flags"
    };
    let message = format!(
        "this barrier is given {what} than in work-item {}",
        item(other)
    );
    let help = "a barrier's arguments must be the same in the whole group";
    (message, Some(help.into()))
}

fn conversion((from, bits): (Ty, u64), to: &str) -> Words {
    let scalar = match from {
        Ty::F32 => Scalar::Float,
        _ => Scalar::Double,
    };
    let value = clstep_builtins::text::scalar(scalar, bits);
    let message = format!("{value} is converted to `{to}`, which cannot hold it");
    let help = format!("`convert_{to}_sat` gives the same result on every device");
    (message, Some(help))
}

fn failed_call(call: &FailedCall) -> Words {
    let FailedCall {
        function,
        code,
        reason,
    } = call;
    (format!("{function} failed with {code}: {reason}"), None)
}

/// A global id as every message writes it.
pub fn item([x, y, z]: [u64; 3]) -> String {
    format!("[{x},{y},{z}]")
}

fn verb(is_write: bool) -> &'static str {
    if is_write { "write to" } else { "read of" }
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn integer(ty: Ty, is_signed: bool) -> String {
    let name = ["char", "short", "int", "long"][ty.size().ilog2() as usize];
    format!("{}{name}", if is_signed { "" } else { "u" })
}
