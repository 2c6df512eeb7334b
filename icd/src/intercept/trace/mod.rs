//! Logs each call as it returns, and keeps a journal for the command's summary.
//!
//! Nothing is buffered, so the log is whole up to a crash.

mod journal;
mod objects;
mod show;
mod timing;
mod tracer;

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clstep_os as os;
use parking_lot::Mutex;

pub(crate) use self::journal::OpenCall;
pub use self::journal::{Entry, Record, Route};
use self::objects::Objects;
use self::show::*;
use self::tracer::Tracer;
use super::{Watcher, query};
use crate::abi::functions::with_functions;
use crate::abi::names::*;
use crate::abi::*;
use crate::core::{Context, Device, Event, Kernel, Memory, Platform, Program, Queue, Sampler};
use crate::host::{Ticket, host};
use crate::settings;

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Trace")]
pub struct TraceFlags {
    /// Log each OpenCL call, as `clstep trace` does on a real device
    #[arg(long, env = "CLSTEP_TRACE", value_parser = BoolishValueParser::new())]
    pub trace: bool,

    /// Write that log to this file instead of stderr
    #[arg(long, value_name = "FILE", env = "CLSTEP_TRACE_OUTPUT")]
    pub trace_output: Option<PathBuf>,

    /// Also write a Chrome trace, which Perfetto opens
    #[arg(long, value_name = "FILE", env = "CLSTEP_TRACE_CHROME")]
    pub trace_chrome: Option<PathBuf>,
}

impl TraceFlags {
    pub fn is_requested(&self) -> bool {
        self.trace || self.trace_output.is_some() || self.trace_chrome.is_some()
    }
}

static TRACER: LazyLock<Mutex<Tracer>> = LazyLock::new(|| settings::or_exit(Tracer::open()).into());

type Arguments<'a> = &'a [(&'static str, &'a dyn Show)];

/// What a function returns, as a trace shows it.
trait Traced: Copy {
    fn code(self) -> Option<i32> {
        None
    }

    fn show(self, objects: &mut Objects) -> Option<String>;

    fn handle(self) -> usize {
        0
    }
}

impl Traced for Status {
    fn code(self) -> Option<i32> {
        Some(self.0)
    }

    fn show(self, _: &mut Objects) -> Option<String> {
        None
    }
}

impl<T: Object> Traced for Id<T> {
    fn show(self, objects: &mut Objects) -> Option<String> {
        Some(objects.add(self))
    }

    fn handle(self) -> usize {
        self.0
    }
}

macro_rules! traced_as_shown {
    ($($type:ty),*) => {$(
        impl Traced for $type {
            fn show(self, objects: &mut Objects) -> Option<String> {
                self.before(objects)
            }
        }
    )*};
}

traced_as_shown!(HostPointer, Opaque, ());

macro_rules! first {
    ($first:expr $(, $rest:expr)*) => {
        $first
    };
}

macro_rules! define_tracing {
    ($(
        $([$reserved:ident: $slots:literal])?
        fn $name:ident($($arg:ident: $type:ty $(= $show:expr)?),* $(; $errcode:ident)?)
            -> $returned:ty $body:block
    )*) => {
        #[allow(clippy::unused_unit)]
        static TRACING: Table = Table {$(
            $($reserved: [0; $slots],)?
            $name: {
                extern "C" fn entry($($arg: $type,)* $($errcode: Out<i32>)?) -> $returned {
                    let arguments: Arguments = &[$((stringify!($arg), &first!($($show,)? $arg))),*];
                    traced(stringify!($name), arguments, first!($(Some($errcode),)? None), |_code| {
                        $(let $errcode = _code;)?
                        (timing::table().$name)($($arg,)* $($errcode)?)
                    })
                }
                entry
            },
        )*};
    };
}

with_functions!(define_tracing);

pub(super) fn table() -> &'static Table {
    LazyLock::force(&TRACER);
    &TRACING
}

/// Makes a call and logs it. `call` is given the room for its error code, if it has one.
fn traced<R: Traced>(
    name: &'static str,
    arguments: Arguments,
    errcode: Option<Out<i32>>,
    call: impl FnOnce(Out<i32>) -> R,
) -> R {
    let thread = os::thread_id();
    let open_call = &host().board.open_calls[thread as usize % host().board.open_calls.len()];
    let mut tracer = TRACER.lock();
    let inputs = listed(arguments, |argument| argument.before(&mut tracer.objects));
    // Before the call, after which another thread may be given the same address.
    if name.starts_with("clRelease") {
        tracer.objects.count(arguments[0].1.amount() as usize, -1);
    }
    drop(tracer);
    let mut text = format!("{name}({inputs})");
    open_call.set(&text);

    let (start, mut code) = (os::monotonic_time(), CL_SUCCESS);
    let result = call(Out::to(&mut code));
    let duration = os::monotonic_time() - start;
    errcode.inspect(|errcode| errcode.set(code));
    open_call.set("");

    let code = result.code().or(errcode.map(|_| code));
    let ticket = crate::host::take_latest_ticket();
    let mut tracer = TRACER.lock();
    text += &conclude(&mut tracer.objects, name, arguments, result, code);
    if let Some(Ticket { number, .. }) = ticket {
        text += &format!("; launch {number}");
    }
    if ticket.is_none_or(|ticket| ticket.is_selected) {
        tracer.write_log(thread, &text);
    }
    if tracer.wants_calls {
        tracer.objects.records.push(Record::Call {
            name: name.into(),
            text,
            start,
            duration,
        });
    }
    match name {
        "clBuildProgram" | "clCompileProgram" => {
            tracer.log_build(thread, arguments[0].1.amount() as usize)
        }
        "clLinkProgram" => tracer.log_build(thread, result.handle()),
        _ => {}
    }
    drop(tracer);
    write_out(thread);
    if ticket.is_some_and(|ticket| ticket.is_last) && Watcher::chosen().is_some() {
        host().stop();
    }
    result
}

/// Logs the launches that have ended, and writes the records that have gathered.
fn write_out(thread: u32) {
    let ended = timing::ended();
    let mut tracer = TRACER.lock();
    for (
        timing::Launched {
            kernel,
            number,
            queue,
            time,
        },
        duration,
    ) in ended
    {
        let shown = Duration::from_nanos(duration);
        tracer.write_log(
            thread,
            &format!("  launch {number}, {kernel}, ran for {shown:.1?}"),
        );
        let queue = tracer.objects.name(queue).replace("(released)", "");
        let ran = Record::Ran {
            kernel,
            launch: number,
            queue,
            start: time,
            duration,
        };
        tracer.objects.records.push(ran);
    }
    tracer.write_journal(thread);
}

/// Takes note of what a call has done, and gives the rest of its line.
fn conclude(
    objects: &mut Objects,
    name: &str,
    arguments: Arguments,
    result: impl Traced,
    code: Option<i32>,
) -> String {
    let failure = code.filter(|&code| code != CL_SUCCESS);
    let mut text = match (result.show(objects), code.map(names::error)) {
        (Some(shown), Some(error)) if failure.is_some() => format!(" = {shown}, {error}"),
        (shown, status) => shown
            .or(status)
            .map_or(String::new(), |it| format!(" = {it}")),
    };
    if let Some(code) = failure {
        objects.records.push(Record::Failed {
            name: name.into(),
            error: names::error(code),
        });
        return text;
    }
    if name.starts_with("clRetain") {
        objects.count(arguments[0].1.amount() as usize, 1);
    }
    objects
        .records
        .extend(traffic(name, arguments, result.handle()));
    let outputs = listed(arguments, |argument| argument.after(objects));
    if !outputs.is_empty() {
        text += &format!("; {outputs}");
    }
    text
}

fn listed(arguments: Arguments, mut show: impl FnMut(&dyn Show) -> Option<String>) -> String {
    let shown = arguments
        .iter()
        .filter_map(|&(name, it)| Some(format!("{name}={}", show(it)?)));
    shown.collect::<Vec<_>>().join(", ")
}

/// The bytes that a call which has succeeded moves, and where to.
fn traffic(name: &str, arguments: Arguments, result: usize) -> Option<Record> {
    let amount = |name| {
        arguments
            .iter()
            .find(|it| it.0 == name)
            .map(|it| it.1.amount())
    };
    let route = match name {
        _ if name.starts_with("clEnqueueWrite") => Route::ToDevice,
        _ if name.starts_with("clEnqueueRead") => Route::ToHost,
        _ if name.starts_with("clEnqueueCopy") => Route::WithinDevice,
        _ if name.starts_with("clEnqueueMap") => Route::Mapped,
        _ if name.starts_with("clCreateBuffer") || name.starts_with("clCreateImage") => {
            let memory = Id::<Memory>::new(result);
            query::value(memory, CL_MEM_FLAGS)
                .filter(|flags: &u64| flags & CL_MEM_COPY_HOST_PTR != 0)?;
            let bytes = query::value::<_, usize>(memory, CL_MEM_SIZE)? as u64;
            return Some(Record::Moved {
                route: Route::ToDevice,
                bytes,
            });
        }
        _ => return None,
    };
    let mut unit = 1_usize;
    if name.contains("Image") {
        let image = Id::new(amount("image").or(amount("src"))? as usize);
        unit = query::value(query::Image(image), CL_IMAGE_ELEMENT_SIZE)?;
    }
    Some(Record::Moved {
        route,
        bytes: amount("size").or(amount("region"))? * unit as u64,
    })
}
