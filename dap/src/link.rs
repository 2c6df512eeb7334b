//! What the adapter and the stub say to each other, as lines of JSON.

use std::io::{BufRead, Write};

use clstep_os::Stream;
use clstep_stepping::Site;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::wire::{Client, Request};

#[derive(Serialize, Deserialize)]
pub enum ToStub {
    /// The first message.
    Start {
        client: Client,
        stops_on_entry: bool,
        is_paused: bool,
    },
    /// All breakpoints, and the request that has changed them with the ids that it must be told of.
    Breakpoints(Breakpoints, Option<(Request, Vec<u32>)>),
    /// The editor has set its first breakpoints, so the launch may run.
    Configured,
    Request(Request),
    /// The answer to [`FromStub::Settle`].
    Settled,
}

#[derive(Serialize, Deserialize)]
pub enum FromStub {
    /// A response or an event for the editor.
    Message(Value),
    /// Asks to be told when the editor has been sent all messages so far.
    Settle,
    /// The request is a `cl break`, for this site and condition.
    Break(Request, Site, Option<String>),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Breakpoints {
    pub list: Vec<Breakpoint>,
    pub ignores_findings: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Breakpoint {
    /// One whose hits are to be counted anew gets a new id.
    pub id: u32,
    pub target: Target,
    pub condition: Option<String>,
    pub hit_condition: Option<String>,
    pub log_message: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Target {
    Code(Site),
    Data {
        data_id: String,
        reads: bool,
        writes: bool,
    },
}

/// How the editor is told of a breakpoint that no program has had code for yet.
pub fn pending(id: u32) -> Value {
    let message = "No kernel with this code has been launched yet.";
    json!({ "id": id, "verified": false, "reason": "pending", "message": message })
}

/// The body of the response to a request that sets breakpoints.
pub fn breakpoints_body(request: &Request, breakpoints: Vec<Value>) -> Value {
    match &*request.command {
        "setExceptionBreakpoints" => json!({}),
        _ => json!({ "breakpoints": breakpoints }),
    }
}

/// A peer that has gone is noticed by whoever reads from it.
pub fn send(mut stream: &Stream, message: &impl Serialize) {
    if let Ok(mut line) = serde_json::to_vec(message) {
        line.push(b'\n');
        let _ = stream.write_all(&line);
    }
}

/// `None` once the peer has gone.
pub fn receive<T: DeserializeOwned>(input: &mut impl BufRead) -> Option<T> {
    let mut line = Vec::new();
    input.read_until(b'\n', &mut line).ok()?;
    serde_json::from_slice(&line).ok()
}
