//! The protocol's messages, and how they are framed.

use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::path::Path;

use clstep_ir::encoding::printable;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const LONGEST_HEADER: u64 = 1 << 10;
const LONGEST_CONTENT: u64 = 64 << 20;

/// The one thread that is listed while no kernel is stopped.
pub const HOST_THREAD: u32 = 1;

/// A response's body, or a message for the user.
pub type Answer = Result<Value, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub seq: i64,
    pub command: String,
    #[serde(default)]
    pub arguments: Value,
}

impl Request {
    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T, String> {
        let none = json!({});
        let given = Some(&self.arguments).filter(|given| !given.is_null());
        T::deserialize(given.unwrap_or(&none))
            .map_err(|error| format!("bad arguments for `{}`: {error}", self.command))
    }

    pub fn response(&self, answer: Answer) -> Value {
        let mut response = json!({
            "type": "response",
            "request_seq": self.seq,
            "command": self.command,
            "success": answer.is_ok(),
        });
        response["body"] = answer.unwrap_or_else(|problem| {
            let problem = printable(&problem);
            response["message"] = json!(problem);
            // An editor shows other failures where they were asked for, and needs no dialog.
            let needs_dialog = matches!(&*self.command, "launch" | "attach" | "restart");
            json!({ "error": { "id": 1, "format": problem, "showUser": needs_dialog } })
        });
        response
    }

    /// The response of a program that is running.
    pub fn response_while_running(&self) -> Value {
        if self.command == "threads" {
            let threads = [json!({ "id": HOST_THREAD, "name": "running" })];
            return self.response(Ok(json!({ "threads": threads })));
        }
        let mut response = self.response(Err("no kernel is stopped".into()));
        response["message"] = json!("notStopped");
        response
    }

    /// The answer of a program that is stopped outside any kernel.
    pub fn answer_in_host(&self) -> Answer {
        const NAME: &str = "host program";
        Ok(match &*self.command {
            "threads" => json!({ "threads": [{ "id": HOST_THREAD, "name": NAME }] }),
            "stackTrace" => {
                let frame = json!({
                    "id": HOST_THREAD, "name": NAME, "line": 0, "column": 0,
                    "presentationHint": "label",
                });
                let is_paged = self.arguments["startFrame"].as_u64() > Some(0);
                let frames = if is_paged { vec![] } else { vec![frame] };
                json!({ "stackFrames": frames, "totalFrames": 1 })
            }
            "scopes" => json!({ "scopes": [] }),
            "clstep/position" => position_in_host(),
            _ => return Err("no kernel is running".into()),
        })
    }
}

pub fn position_in_host() -> Value {
    json!({ "launch": null, "workItem": null, "group": null, "localId": null })
}

pub fn stopped_in_host() -> Value {
    let body = json!({
        "reason": "pause",
        "description": "Paused before the next launch",
        "threadId": HOST_THREAD,
        "allThreadsStopped": true,
    });
    event("stopped", body)
}

pub fn event(name: &str, body: Value) -> Value {
    json!({ "type": "event", "event": name, "body": body })
}

pub fn continued() -> Value {
    let body = json!({ "threadId": HOST_THREAD, "allThreadsContinued": true });
    event("continued", body)
}

/// An event with clstep's own words for the debug console.
pub fn console(text: &str) -> Value {
    let body = json!({ "category": "console", "output": printable(text) });
    event("output", body)
}

pub fn source(path: &Path) -> Value {
    let name = path.file_name().unwrap_or_default();
    json!({ "name": name.to_string_lossy(), "path": path.to_string_lossy() })
}

/// What the editor has said of itself. clstep's own lines and columns start at 1.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Client {
    lines_start_at1: Option<bool>,
    columns_start_at1: Option<bool>,
    pub path_format: Option<String>,
    pub supports_variable_type: Option<bool>,
    pub supports_invalidated_event: Option<bool>,
}

impl Client {
    /// What to add to the editor's line to get ours.
    pub fn line_offset(&self) -> u32 {
        (self.lines_start_at1 == Some(false)).into()
    }

    /// What to add to the editor's column to get ours.
    pub fn column_offset(&self) -> u32 {
        (self.columns_start_at1 == Some(false)).into()
    }
}

/// The next request; `None` at the end of the input. Other messages are skipped.
pub fn read_request(input: &mut impl BufRead) -> io::Result<Option<Request>> {
    while let Some(length) = read_header(input)? {
        let mut content = vec![0; length as usize];
        input.read_exact(&mut content)?;
        let message: Value = serde_json::from_slice(&content)?;
        if message["type"] == "request" {
            return Ok(Some(serde_json::from_value(message)?));
        }
    }
    Ok(None)
}

/// The length of the content that follows.
fn read_header(input: &mut impl BufRead) -> io::Result<Option<u64>> {
    let invalid = |problem: String| Err(io::Error::new(ErrorKind::InvalidData, problem));
    let mut length = None;
    loop {
        let mut line = String::new();
        if input.take(LONGEST_HEADER).read_line(&mut line)? == 0 {
            return Ok(None);
        }
        match line.trim().split_once(':') {
            Some((key, value)) if key.eq_ignore_ascii_case("Content-Length") => {
                length = value.trim().parse().ok();
                if length.is_none_or(|length| length > LONGEST_CONTENT) {
                    let most = LONGEST_CONTENT >> 20;
                    return invalid(format!("`{}` is no length up to {most} MB", line.trim()));
                }
            }
            Some((key, _)) if key.chars().all(|c| c.is_alphanumeric() || c == '-') => {}
            None if line.trim().is_empty() && length.is_some() => return Ok(length),
            None if line.trim().is_empty() => {}
            _ => return invalid(format!("expected a header, not `{}`", line.trim())),
        }
    }
}

/// Numbers and frames the messages for the editor.
pub struct Writer {
    output: Box<dyn Write + Send>,
    count: i64,
}

impl Writer {
    pub fn new(output: impl Write + Send + 'static) -> Writer {
        Writer {
            output: Box::new(output),
            count: 0,
        }
    }

    /// An editor that has gone is noticed by the end of its input.
    pub fn send(&mut self, mut message: Value) {
        self.count += 1;
        message["seq"] = json!(self.count);
        let content = message.to_string();
        let framed = format!("Content-Length: {}\r\n\r\n{content}", content.len());
        let _ = self.output.write_all(framed.as_bytes());
        let _ = self.output.flush();
    }
}

#[cfg(test)]
mod tests {
    use super::read_request;

    fn commands(mut input: &[u8]) -> Result<Vec<String>, String> {
        let requests = std::iter::from_fn(|| read_request(&mut input).transpose());
        requests
            .map(|request| Ok(request.map_err(|error| error.to_string())?.command))
            .collect()
    }

    #[test]
    fn a_length_counts_bytes_and_only_requests_are_read() {
        let input = [
            r#"{"seq":1,"type":"request","command":"größe"}"#,
            r#"{"seq":2,"type":"response"}"#,
            r#"{"seq":3,"type":"request","command":"next","arguments":{}}"#,
        ]
        .map(|it| format!("content-length: {}\r\nX-Y: z\r\n\r\n{it}", it.len()));
        let commands = commands(input.concat().as_bytes());
        assert_eq!(commands.unwrap(), ["größe", "next"]);
    }

    #[test]
    fn what_is_not_framed_is_refused() {
        let problem = |input: &str| commands(input.as_bytes()).unwrap_err();
        assert_eq!(problem("help\n"), "expected a header, not `help`");
        assert!(problem("{\"seq\": 1}\n").starts_with("expected a header"));
        assert!(problem("Content-Length: 99999999999\r\n\r\n").contains("up to 64 MB"));
    }
}
