//! Puts each OpenCL call into the trace.

mod extensions;
mod objects;
mod shared;
mod show;
mod timing;

use clstep_host::trace::{Call, Objects, Record, Tracer, Transfer, tracer};
use clstep_host::{InterceptMode, process};

pub(super) use self::extensions::call_extension;
use self::show::*;
use super::extensions::{Extension, Words};
use super::query;
use crate::abi::functions::{with_functions, with_usm_functions};
use crate::abi::names::*;
use crate::abi::*;
use crate::core::{
    Context, Device, Event, Kernel, Memory, Platform, ProgramObject, Queue, Sampler,
};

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
        Some(self.name_new(objects))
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

traced_as_shown!(Opaque, ());

impl Traced for HostPointer {
    fn show(self, objects: &mut Objects) -> Option<String> {
        self.before(objects)
    }

    fn handle(self) -> usize {
        self.0.addr()
    }
}

macro_rules! first {
    ($first:expr $(, $rest:expr)*) => {
        $first
    };
}

macro_rules! define_tracing {
    ($(
        $([$reserved:ident: $slots:literal])?
        fn $name:ident(
            $($arg:ident: $type:ty $([$count:ident])? $(= $show:expr)?),* $(; $errcode:ident)?
        ) -> $returned:ty $body:block
    )*) => {
        #[allow(clippy::unused_unit)]
        static TRACING: Table = Table {$(
            $($reserved: [0; $slots],)?
            $name: {
                unsafe extern "C" fn entry($($arg: $type,)* $($errcode: Out<i32>)?) -> $returned {
                    let call = move |_code: Out<i32>| {
                        $(let $errcode = _code;)?
                        // SAFETY: the arguments are the program's own.
                        unsafe { (timing::table().$name)($($arg,)* $($errcode)?) }
                    };
                    // SAFETY: the specification has the caller give each array's count.
                    $($(let $arg = unsafe { $arg.with_count($count as usize) };)?)*
                    let arguments: Arguments = &[$((stringify!($arg), &first!($($show,)? $arg))),*];
                    let errcode = first!($(Some($errcode),)? None);
                    // SAFETY: these are the arguments of that call.
                    unsafe { traced(stringify!($name), arguments, errcode, call) }
                }
                entry
            },
        )*};
    };
}

with_functions!(define_tracing);

macro_rules! define_usm_tracing {
    ($(
        fn $name:ident(
            $($arg:ident: $type:ty $([$count:ident])? $(= $show:expr)?),* $(; $errcode:ident)?
        ) -> $returned:ty $body:block
    )*) => {
        /// Makes a call and logs it, if it is one of unified shared memory.
        ///
        /// # Safety
        /// The words must be the program's arguments for the function.
        unsafe fn call_usm(extension: &Extension, words: &Words) -> Option<usize> {
            $(if extension.name == stringify!($name) {
                let (mut given, mut result) = (words.iter(), 0);
                // SAFETY: each argument lies in the first bytes of its word, the specification has
                // the caller give each array's count, and so does the result in its own.
                unsafe {
                    $(let $arg: $type = std::mem::transmute_copy(given.next()?);)*
                    let _last = words.len() - given.len();
                    $(let $errcode: Out<i32> = Out::at(words[_last]);)?
                    let call = |_code: Out<i32>| -> $returned {
                        let words = &mut { *words };
                        $(words[_last] = first!(_code.address(), $errcode);)?
                        result = extension.call(words);
                        std::mem::transmute_copy(&result)
                    };
                    $($(let $arg = $arg.with_count($count as usize);)?)*
                    let arguments: Arguments = &[$((stringify!($arg), &first!($($show,)? $arg))),*];
                    traced(stringify!($name), arguments, first!($(Some($errcode),)? None), call);
                }
                return Some(result);
            })*
            None
        }
    };
}

with_usm_functions!(define_usm_tracing);

pub(super) fn table() -> &'static Table {
    // A file that cannot be written ends the program before its first call.
    drop(tracer());
    &TRACING
}

/// Makes a call and logs it. `call` is given the room for its error code, if it has one.
///
/// # Safety
/// If `call` succeeds, it must have written the results among the arguments.
unsafe fn traced<R: Traced>(
    name: &'static str,
    arguments: Arguments,
    errcode: Option<Out<i32>>,
    call: impl FnOnce(Out<i32>) -> R,
) -> R {
    let first_handle = || arguments[0].1.amount();
    let inputs = {
        let objects = &mut tracer().objects;
        let inputs = listed(arguments, |argument| argument.before(objects));
        // Before the call, after which another thread may be given the same handle.
        if name.starts_with("clRelease") {
            objects.release(first_handle());
        }
        inputs
    };

    let mut code = CL_SUCCESS;
    let (result, call) = Call::make(name, &inputs, || call(Out::to(&mut code)));
    errcode.inspect(|errcode| errcode.set(code));
    let code = result.code().or(errcode.map(|_| code));
    let is_last = call.launch.is_some_and(|launch| launch.is_last);

    {
        let tracer = &mut tracer();
        let mut results = conclude(tracer, name, arguments, result, code);
        if code.is_none_or(|code| code == CL_SUCCESS) {
            // SAFETY: the call has succeeded.
            let outputs = listed(arguments, |it| unsafe { it.after(&mut tracer.objects) });
            if !outputs.is_empty() {
                results += &format!("; {outputs}");
            }
        }
        tracer.log_call(call, &results);
        match name {
            "clBuildProgram" | "clCompileProgram" => {
                log_build(tracer, Id::new(first_handle() as usize));
            }
            "clLinkProgram" => log_build(tracer, Id::new(result.handle())),
            _ => {}
        }
    }
    timing::log_ended_launches();
    tracer().flush_records();
    if is_last && InterceptMode::current().is_some() {
        process().stop();
    }
    result
}

fn log_build(tracer: &mut Tracer, program: Id<ProgramObject>) {
    for device in query::list::<_, Id<Device>>(program, CL_PROGRAM_DEVICES) {
        let log = query::text((program, device), CL_PROGRAM_BUILD_LOG);
        if !log.trim().is_empty() {
            let program = program.name(&mut tracer.objects);
            let device = device.name(&mut tracer.objects);
            let log = log.trim_end().replace('\n', "\n    ");
            tracer.log(&format!("  build log of {program} on {device}:\n    {log}"));
        }
    }
}

/// Takes note of what a call has done, and gives the text of what it returned.
fn conclude(
    tracer: &mut Tracer,
    name: &str,
    arguments: Arguments,
    result: impl Traced,
    code: Option<i32>,
) -> String {
    let failure = code.filter(|&code| code != CL_SUCCESS);
    let text = match (result.show(&mut tracer.objects), code.map(names::error)) {
        (Some(shown), Some(error)) if failure.is_some() => format!(" = {shown}, {error}"),
        (shown, status) => shown
            .or(status)
            .map_or(String::new(), |it| format!(" = {it}")),
    };
    if let Some(code) = failure {
        tracer.record(Record::Failed {
            name: name.into(),
            error: names::error(code),
        });
        return text;
    }
    if name.starts_with("clRetain") {
        tracer.objects.retain(arguments[0].1.amount());
    }
    shared::note(name, arguments, result.handle());
    if let Some(moved) = traffic(name, arguments, result.handle()) {
        tracer.record(moved);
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
    let transfer = match name {
        _ if name.starts_with("clEnqueueWrite") => Transfer::ToDevice,
        _ if name.starts_with("clEnqueueRead") => Transfer::ToHost,
        _ if name.starts_with("clEnqueueCopy") => Transfer::WithinDevice,
        "clEnqueueSVMMemcpy" | "clEnqueueMemcpyINTEL" => {
            shared::transfer(amount("dst")?, amount("src")?)
        }
        _ if name.starts_with("clEnqueueMap") || name == "clEnqueueSVMMap" => Transfer::Mapped,
        _ if name.starts_with("clCreateBuffer") || name.starts_with("clCreateImage") => {
            let memory = Id::<Memory>::new(result);
            query::value(memory, CL_MEM_FLAGS)
                .filter(|flags: &u64| flags & CL_MEM_COPY_HOST_PTR != 0)?;
            let bytes = query::value::<_, usize>(memory, CL_MEM_SIZE)? as u64;
            return Some(Record::Moved {
                transfer: Transfer::ToDevice,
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
        transfer,
        bytes: amount("size").or(amount("region"))? * unit as u64,
    })
}
