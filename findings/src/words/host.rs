//! The words of a host program's faults.

use super::{Words, count};
use crate::{Actor, Fault, Finding, Frame, Held, HostFault, Misuse, Related};

const WAIT: &str =
    "wait for its event with clWaitForEvents, call clFinish, or make the call blocking";

impl From<HostFault> for Finding {
    fn from(fault: HostFault) -> Finding {
        let (message, help) = words(&fault);
        let mut actors: Vec<_> = [&fault.actor].into_iter().chain(&fault.earlier).collect();
        if matches!(fault.misuse, Misuse::Changed { .. }) {
            // The call that found it is not at fault.
            actors.reverse();
        }
        actors.retain(|actor| !actor.stack.is_empty());
        let related = actors.get(1).map_or(Vec::new(), |actor| places(actor));
        let shared = fault.shared.clone();
        let mut finding = Finding {
            kind: fault.misuse.kind(),
            id: 0,
            message,
            stack: actors.first().map_or(Vec::new(), |it| it.stack.clone()),
            work_item: None,
            is_invocation: false,
            count: 1,
            related,
            notes: Vec::new(),
            help,
            fault: Fault::Host(fault.into()),
        };
        if let Some(shared) = shared {
            shared
                .lifetime
                .explain(&format!("`{}`", shared.name), shared.size, &mut finding);
        }
        finding
    }
}

/// Programs often wrap their calls, so the innermost line alone may say little.
fn places(actor: &Actor) -> Vec<Related> {
    let place = |(depth, frame): (usize, &Frame)| Related {
        location: frame.location.clone(),
        message: match actor.function {
            _ if depth > 0 => "called from here".into(),
            Some(_) => format!("{} is here", name(actor)),
            None => "the host writes it here".into(),
        },
    };
    actor.stack.iter().enumerate().take(2).map(place).collect()
}

pub(super) fn words(fault: &HostFault) -> Words {
    let actor = name(&fault.actor);
    let earlier = fault.earlier.as_ref().map(name).unwrap_or_default();
    let shared = fault.shared.as_ref().map(|it| format!("`{}`", it.name));
    let target = shared.as_deref().unwrap_or("a buffer");
    let (message, help) = match fault.misuse {
        Misuse::Unordered {
            writes,
            ref bytes,
            is_one_queue,
        } => {
            let what = match bytes {
                Some(bytes) => {
                    let size = count(bytes.end - bytes.start, "byte");
                    format!("{size} at offset {} of {target}", bytes.start)
                }
                None => "memory of the host".into(),
            };
            let (queue, cure) = match is_one_queue {
                true => (
                    "the same out-of-order queue",
                    "enqueue a barrier between them",
                ),
                false => ("another queue", "call clFinish on its queue first"),
            };
            let [later_verb, earlier_verb] = writes.map(verb);
            (
                format!(
                    "{actor} {later_verb} {what} that {earlier} {earlier_verb} on {queue}, \
                     and nothing orders the two"
                ),
                format!("put the earlier command's event in the later one's wait list, or {cure}"),
            )
        }
        Misuse::Touched { memory, is_write } => (
            format!("{actor} {} {}", verb(is_write), held(memory, &earlier)),
            cure(memory),
        ),
        Misuse::Changed { memory, is_freed } => (
            format!(
                "the host {} {}; {actor} found it so",
                if is_freed {
                    "freed"
                } else {
                    "changed or freed"
                },
                held(memory, &earlier)
            ),
            cure(memory),
        ),
        Misuse::LentChanged { offset } => (
            format!(
                "{actor} reads a CL_MEM_USE_HOST_PTR buffer, \
                 whose array the host changed at byte {offset} without a map"
            ),
            "a device may keep a copy of its own: \
             change the array between clEnqueueMapBuffer and clEnqueueUnmapMemObject, \
             or pass it to clEnqueueWriteBuffer afterwards"
                .into(),
        ),
        Misuse::Mapped {
            is_write,
            is_mapped_for_writing,
        } => (
            format!(
                "{actor} {} bytes that {earlier} has mapped for {}",
                verb(is_write),
                if is_mapped_for_writing {
                    "writing"
                } else {
                    "reading"
                }
            ),
            match shared { Some(_) => "call clEnqueueSVMUnmap before this command".into(), None => "call clEnqueueUnmapMemObject before this command".into() },
        ),
        Misuse::TouchedShared { memory, offset, is_write } => (
format!("{actor} {} byte {offset} of {target}, {}", verb(is_write), held(memory, &earlier)),
cure(memory),
),
Misuse::ChangedShared { memory, offset } => (
format!("the host wrote byte {offset} of {target}, {}; {actor} found it so", held(memory, &earlier)),
cure(memory),
),
Misuse::FreedInUse => (
format!("{actor} frees {target}, which {earlier} uses, before that is waited for"),
"this call does not wait for the device: first wait for the command's event, or call clFinish".into(),
),
Misuse::SharedArray => (
            format!(
                "{actor} uses a CL_MEM_USE_HOST_PTR buffer \
                 whose array is written through another buffer"
            ),
            "a device may keep a copy for each: \
             make one buffer for the array, and sub-buffers for its parts"
                .into(),
        ),
        Misuse::SameImage {
            parameters: [ref first, ref second],
        } => (
            format!(
                "{actor} gets one image as both `{first}` and `{second}`, \
                 whose access qualifiers differ"
            ),
            "write to a second image, or take it once as a `read_write` image".into(),
        ),
    };
    (message, Some(help))
}

fn held(memory: Held, command: &str) -> String {
    match memory {
        Held::Source => format!("the source of a non-blocking {command} before its wait"),
        Held::Destination => format!("the result of a non-blocking {command} before its wait"),
        Held::Mapping => format!("the mapping of a non-blocking {command} before its wait"),
        Held::Unmapped => format!("a mapping after its {command}"),
        Held::Coarse => "which is coarse-grained and not mapped".into(),
        Held::Device => "which is the device's own memory".into(),
        Held::Freed => "which has been freed".into(),
        Held::Awaited => format!("which {command} writes, before that is waited for"),
        Held::Outdated => format!(
            "the array of a CL_MEM_USE_HOST_PTR buffer without a map, \
             after {command} wrote the buffer"
        ),
    }
}

fn cure(memory: Held) -> String {
    match memory {
        Held::Source => format!("the device may still be reading it: first {WAIT}"),
        Held::Coarse => "a device may keep a copy of its own: \
             use it between clEnqueueSVMMap and clEnqueueSVMUnmap, \
             or allocate it with CL_MEM_SVM_FINE_GRAIN_BUFFER"
            .into(),
        Held::Device => {
            "copy to it and from it with commands, or allocate shared memory instead".into()
        }
        Held::Freed => "free it after its last use".into(),
        Held::Awaited => {
            "the data may not be there yet: first wait for the command's event, or for its queue"
                .into()
        }
        Held::Destination | Held::Mapping => format!("the data may not be there yet: first {WAIT}"),
        Held::Unmapped => "unmap after the last use, or map again".into(),
        Held::Outdated => "a device may keep a copy of its own, which no wait brings back: \
             first call clEnqueueMapBuffer or clEnqueueReadBuffer, and wait for that"
            .into(),
    }
}

fn name(actor: &Actor) -> String {
    match (&actor.launch, actor.function) {
        (Some((number, kernel)), _) => format!("launch {number} of `{kernel}`"),
        (None, function) => function.unwrap_or("the host").into(),
    }
}

fn verb(is_write: bool) -> &'static str {
    if is_write { "writes" } else { "reads" }
}
