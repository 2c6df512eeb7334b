//! Puts the calls of functions that were got by address into the trace.

use std::collections::BTreeMap;

use clstep_host::trace::{Call, Objects, Record, tracer};
use clstep_host::{NumberedLaunch, process};
use parking_lot::Mutex;

use super::timing;
use crate::abi::*;
use crate::core::Kernel;
use crate::intercept::extensions::{Extension, Words, status_in};
use crate::intercept::query;

/// The kernels that each command buffer launches.
static RECORDED: Mutex<BTreeMap<usize, Vec<String>>> = Mutex::new(BTreeMap::new());

/// # Safety
/// The words must be the program's arguments for the function.
pub unsafe fn call_extension(extension: &'static Extension, words: &Words) -> usize {
    // SAFETY: by the caller's promise.
    if let Some(result) = unsafe { super::call_usm(extension, words) } {
        return result;
    }
    let name = extension.name.as_str();
    let inputs = handles(name, words, &tracer().objects);
    // SAFETY: by the caller's promise.
    let (result, call) = Call::make(name, &inputs, || unsafe { extension.call(words) });

    let status = returns_status(name).then(|| status_in(result).0);
    let mut results = status.map_or(String::new(), |it| format!(" = {}", names::error(it)));
    let mut is_last = false;
    match (name, status) {
        ("clCreateCommandBufferKHR", _) => {
            RECORDED.lock().remove(&result);
            results = format!(" = {result:#x}");
        }
        ("clCommandNDRangeKernelKHR", Some(CL_SUCCESS)) => {
            let kernel = query::text(Id::<Kernel>::new(words[3]), CL_KERNEL_FUNCTION_NAME);
            RECORDED.lock().entry(words[0]).or_default().push(kernel);
        }
        ("clEnqueueCommandBufferKHR", Some(CL_SUCCESS)) => {
            for kernel in RECORDED.lock().get(&words[2]).into_iter().flatten() {
                let launch = process().number_launch(kernel);
                results += &format!("; launch {}", launch.number);
                is_last |= launch.is_last;
            }
            NumberedLaunch::take_current();
        }
        (_, Some(code)) if code != CL_SUCCESS => {
            let (name, error) = (name.into(), names::error(code));
            tracer().record(Record::Failed { name, error });
        }
        _ => {}
    }
    tracer().log_call(call, &results);
    timing::log_ended_launches();
    tracer().flush_records();
    if is_last {
        process().stop();
    }
    result
}

/// The arguments that are handles, as far as they have kept their places in every version.
fn handles(name: &str, words: &Words, objects: &Objects) -> String {
    let places: &[(&str, usize)] = match name {
        "clCommandNDRangeKernelKHR" => &[("command_buffer", 0), ("kernel", 3)],
        "clEnqueueCommandBufferKHR" => &[("command_buffer", 2)],
        "clCreateCommandBufferKHR" => &[],
        _ if name.contains("clCommand") || name.contains("CommandBuffer") => {
            &[("command_buffer", 0)]
        }
        _ if name.starts_with("clEnqueue") => &[("queue", 0)],
        _ if name.starts_with("clSetKernel") => &[("kernel", 0)],
        _ => &[],
    };
    let shown = places.iter().map(|&(parameter, at)| {
        let known = objects.describe(words[at] as u64);
        format!(
            "{parameter}={}, ",
            known.unwrap_or_else(|| format!("{:#x}", words[at]))
        )
    });
    shown.collect::<String>() + "…"
}

/// By OpenCL's habits of naming.
fn returns_status(name: &str) -> bool {
    let verbs = [
        "clCommand",
        "clEnqueue",
        "clFinalize",
        "clRelease",
        "clRetain",
        "clSet",
        "clUpdate",
    ];
    let gives_pointer = name.starts_with("clEnqueueMap");
    verbs.iter().any(|verb| name.starts_with(verb)) && !gives_pointer || name.contains("Info")
}
