//! A trace in Chrome's Trace Event format: a track for each host thread and for each queue.

use std::collections::HashMap;
use std::io::{self, Write};

use clstep_host::trace::{Entry, KernelRun, Record};
use serde_json::{Value, json};

/// Tracks are numbered like threads. Those of queues start above any thread's id.
const FIRST_QUEUE_TRACK: usize = 1 << 30;

pub fn write(entries: impl Iterator<Item = Entry>, mut out: impl Write) -> io::Result<()> {
    let mut tracks = HashMap::new();
    let mut separator = "";
    out.write_all(b"{\"traceEvents\": [")?;
    let mut emit =
        |event: Value| write!(out, "{}\n{event}", std::mem::replace(&mut separator, ","));
    for Entry {
        process,
        thread,
        records,
    } in entries
    {
        let slice = |category, name, track: usize, [start, duration]: [u64; 2], details| {
            let [start, duration] =
                [start, duration].map(|nanoseconds| nanoseconds as f64 / 1000.0);
            json!({
                "name": name, "cat": category, "ph": "X", "ts": start, "dur": duration,
                "pid": process, "tid": track, "args": details,
            })
        };
        for record in records {
            match record {
                Record::Call {
                    name,
                    text,
                    start,
                    duration,
                } => {
                    emit(slice(
                        "call",
                        name,
                        thread as usize,
                        [start, duration],
                        json!({ "call": text }),
                    ))?;
                }
                Record::Ran(KernelRun {
                    kernel,
                    launch,
                    queue,
                    start,
                    duration,
                }) => {
                    let next = FIRST_QUEUE_TRACK + tracks.len();
                    let track = *tracks.entry((process, queue.clone())).or_insert(next);
                    if track == next {
                        emit(json!({
                            "name": "thread_name", "ph": "M", "pid": process, "tid": track,
                            "args": { "name": queue },
                        }))?;
                    }
                    emit(slice(
                        "kernel",
                        kernel,
                        track,
                        [start, duration],
                        json!({ "launch": launch }),
                    ))?;
                }
                _ => {}
            }
        }
    }
    out.write_all(b"\n]}\n")?;
    out.flush()
}
