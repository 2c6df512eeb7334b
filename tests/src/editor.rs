//! The editor's side of the Debug Adapter Protocol.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

pub struct Editor {
    adapter: Child,
    from_adapter: BufReader<ChildStdout>,
    unread: Vec<Value>,
    /// All that the adapter has sent for the editor's console.
    pub console: String,
    requests: u32,
}

impl Editor {
    pub fn start(mut command: Command) -> Editor {
        let mut adapter = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Editor {
            from_adapter: BufReader::new(adapter.stdout.take().unwrap()),
            adapter,
            unread: Vec::new(),
            console: String::new(),
            requests: 0,
        }
    }

    pub fn send(&mut self, command: &str, arguments: Value) {
        self.requests += 1;
        let request = json!({"seq": self.requests, "type": "request", "command": command, "arguments": arguments});
        let (text, mut input) = (request.to_string(), self.adapter.stdin.as_ref().unwrap());
        write!(input, "Content-Length: {}\r\n\r\n{text}", text.len()).unwrap();
    }

    /// The body of the next message that has this `command` or `event`.
    pub fn receive(&mut self, key: &str, name: &str) -> Value {
        loop {
            if let Some(at) = self.unread.iter().position(|it| it[key] == name) {
                return self.unread.remove(at)["body"].take();
            }
            let mut header = String::new();
            while !header.ends_with("\r\n\r\n") {
                assert_ne!(
                    self.from_adapter.read_line(&mut header).unwrap(),
                    0,
                    "{}",
                    self.console
                );
            }
            let mut body = vec![0; header.split(':').nth(1).unwrap().trim().parse().unwrap()];
            self.from_adapter.read_exact(&mut body).unwrap();
            let message: Value = serde_json::from_slice(&body).unwrap();
            assert_ne!(message["success"], false, "{message}\n{}", self.console);
            self.console += message["body"]["output"].as_str().unwrap_or_default();
            self.unread.push(message);
        }
    }

    pub fn ask(&mut self, command: &str, arguments: Value) -> Value {
        self.send(command, arguments);
        self.receive("command", command)
    }

    /// Waits for a stop, and gives its thread and its frame.
    pub fn stop(&mut self) -> (Value, Value) {
        let thread = json!({"threadId": self.receive("event", "stopped")["threadId"]});
        let frame = self.ask("stackTrace", thread.clone())["stackFrames"][0].take();
        (thread, frame)
    }

    pub fn quit(mut self) {
        self.ask("disconnect", json!({}));
        drop(self.adapter.stdin.take());
        assert!(self.adapter.wait().unwrap().success());
    }
}
