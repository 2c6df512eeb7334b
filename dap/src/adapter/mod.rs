//! The half that talks to the editor, and starts and ends what is debugged.

mod breakpoints;
mod configuration;
mod output;
mod process;

use std::ffi::OsString;
use std::io::{self, BufReader, Read, Write};
use std::path::PathBuf;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Weak};
use std::time::Duration;

use clstep_os as os;
use clstep_stepping::Site;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;

use self::breakpoints::{FINDINGS, Wanted};
use self::configuration::Configuration;
use self::process::{News, Process};
use crate::link::{self, FromStub, ToStub};
use crate::wire::{self, Answer, Client, Request, Writer, event};

/// How often the adapter looks whether the process has ended.
const POLL: Duration = Duration::from_millis(10);

/// The command line that the adapter runs.
pub struct Clstep {
    pub executable: PathBuf,
    /// Says what is wrong with the words after the executable's name.
    pub check: fn(&[OsString]) -> Result<(), String>,
}

enum Input {
    Request(Request),
    EditorLeft(io::Result<()>),
    /// It is stale once its process has been dropped.
    Stub(Weak<()>, News),
}

#[derive(Clone)]
struct Editor(Arc<Mutex<Writer>>);

impl Editor {
    fn send(&self, message: Value) {
        self.0.lock().send(message);
    }

    fn answer(&self, request: &Request, answer: Answer) {
        self.send(request.response(answer));
    }
}

struct Adapter {
    clstep: Clstep,
    editor: Editor,
    client: Client,
    inputs: SyncSender<Input>,
    /// It holds the sockets, and the sources that are no files.
    folder: TempDir,
    breakpoints: Wanted,
    is_configured: bool,
    configuration: Option<Configuration>,
    run_count: u32,
    process: Option<Process>,
    /// The `launch` or `restart` that is answered once the kernel has compiled.
    starting: Option<Request>,
    /// The requests for breakpoints that wait for that too, with their ids.
    deferred: Vec<(Request, Vec<u32>)>,
    /// The requests that the stub has yet to answer.
    forwarded: Vec<Request>,
    /// Whether the configuration asks for a stop on entry that has yet to come.
    stops_on_entry: bool,
    /// Whether the editor has paused a program before its first launch, which must then stop.
    is_paused: bool,
}

/// Serves one editor until it leaves. It fails if the input is not the protocol.
pub fn serve(
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
    clstep: Clstep,
) -> io::Result<()> {
    // Bounded, so that a stub cannot log faster than the editor reads.
    let (inputs, received) = sync_channel(16);
    let mut adapter = Adapter {
        clstep,
        editor: Editor(Arc::new(Mutex::new(Writer::new(output)))),
        client: Client::default(),
        inputs: inputs.clone(),
        folder: os::private_folder()?,
        breakpoints: Wanted::default(),
        is_configured: false,
        configuration: None,
        run_count: 0,
        process: None,
        starting: None,
        deferred: Vec::new(),
        forwarded: Vec::new(),
        stops_on_entry: false,
        is_paused: false,
    };
    std::thread::Builder::new().spawn(move || {
        let mut input = BufReader::new(input);
        let ending = loop {
            match wire::read_request(&mut input) {
                Ok(Some(request)) => drop(inputs.send(Input::Request(request))),
                ending => break ending.map(drop),
            }
        };
        let _ = inputs.send(Input::EditorLeft(ending));
    })?;
    loop {
        match received.recv_timeout(POLL) {
            Ok(Input::Request(request)) if request.command == "disconnect" => {
                adapter.end_process();
                // An editor may kill the adapter as soon as it has the answer.
                drop(adapter.folder);
                adapter.editor.answer(&request, Ok(json!({})));
                return Ok(());
            }
            Ok(Input::Request(request)) => adapter.follow(request),
            Ok(Input::Stub(life, news)) if life.strong_count() > 0 => adapter.hear(news),
            Ok(Input::Stub(..)) | Err(_) => adapter.notice_exit(),
            Ok(Input::EditorLeft(ending)) => {
                adapter.end_process();
                return ending;
            }
        }
    }
}

fn capabilities() -> Value {
    let findings = json!({
        "filter": FINDINGS,
        "label": "Findings",
        "description": "Stop where a check finds a fault, before the statement has changed anything",
        "default": true,
    });
    json!({
        "exceptionBreakpointFilters": [findings],
        "supportsBreakpointLocationsRequest": true,
        "supportsClipboardContext": true,
        "supportsConditionalBreakpoints": true,
        "supportsConfigurationDoneRequest": true,
        "supportsDataBreakpoints": true,
        "supportsEvaluateForHovers": true,
        "supportsExceptionInfoRequest": true,
        "supportsFunctionBreakpoints": true,
        "supportsHitConditionalBreakpoints": true,
        "supportsLogPoints": true,
        "supportsRestartRequest": true,
        "supportsSetExpression": true,
        "supportsSetVariable": true,
        "supportsStepBack": true,
        "supportsTerminateRequest": true,
        "supportsValueFormattingOptions": true,
    })
}

impl Adapter {
    fn follow(&mut self, request: Request) {
        let followed = match &*request.command {
            "initialize" => self.initialize(&request),
            "launch" | "restart" => self.start(&request),
            "attach" => Err("clstep cannot attach; use \"request\": \"launch\"".into()),
            "configurationDone" => {
                self.is_configured = true;
                self.editor.answer(&request, Ok(json!({})));
                self.tell_stub(ToStub::Configured);
                Ok(())
            }
            "terminate" => {
                let status = self.end_process();
                self.editor.answer(&request, Ok(json!({})));
                self.announce_end(status);
                Ok(())
            }
            "setBreakpoints"
            | "setFunctionBreakpoints"
            | "setDataBreakpoints"
            | "setExceptionBreakpoints" => self.set_breakpoints(&request),
            _ if self.is_connected() => {
                self.forwarded.push(request.clone());
                self.tell_stub(ToStub::Request(request.clone()));
                Ok(())
            }
            _ => self.answer_without_stub(&request),
        };
        if let Err(problem) = followed {
            self.editor.answer(&request, Err(problem));
        }
    }

    fn initialize(&mut self, request: &Request) -> Result<(), String> {
        self.client = request.arguments()?;
        if self.client.path_format.as_deref() == Some("uri") {
            return Err("clstep takes paths and no URIs: set \"pathFormat\" to \"path\"".into());
        }
        self.editor.answer(request, Ok(capabilities()));
        self.editor.send(event("initialized", json!({})));
        Ok(())
    }

    /// A restart with a bad configuration leaves the old process as it is.
    fn start(&mut self, request: &Request) -> Result<(), String> {
        let configuration = match (&*request.command, &request.arguments["arguments"]) {
            ("launch", _) => Configuration::read(&request.arguments)?,
            (_, Value::Null) => self.configuration.clone().ok_or("nothing was launched")?,
            (_, newer) => Configuration::read(newer)?,
        };
        self.run_count += 1;
        let socket = self.folder.path().join(self.run_count.to_string());
        let command = configuration.command(&self.clstep, &socket)?;
        if self.end_process().is_some() {
            self.editor.send(wire::continued());
        }
        let process = Process::start(command, socket, &self.editor, self.inputs.clone())
            .map_err(|error| format!("cannot run '{}': {error}", configuration.name()))?;
        let body = json!({
            "name": configuration.name(),
            "isLocalProcess": true,
            "startMethod": "launch",
        });
        self.editor.send(event("process", body));
        if configuration.connects_at_once() {
            self.starting = Some(request.clone());
        } else {
            self.editor.answer(request, Ok(json!({})));
        }
        self.stops_on_entry = configuration.stops_on_entry;
        (self.process, self.configuration) = (Some(process), Some(configuration));
        Ok(())
    }

    fn set_breakpoints(&mut self, request: &Request) -> Result<(), String> {
        let ids = self.breakpoints.set(request, &self.client)?;
        if self.is_connected() {
            self.send_breakpoints(Some((request.clone(), ids)));
        } else if self.starting.is_some() {
            self.deferred.push((request.clone(), ids));
        } else {
            self.answer_pending(request, &ids);
        }
        Ok(())
    }

    fn send_breakpoints(&mut self, asked: Option<(Request, Vec<u32>)>) {
        let request = asked.as_ref().map(|(request, _)| request.clone());
        self.forwarded.extend(request);
        self.tell_stub(ToStub::Breakpoints(self.breakpoints.all.clone(), asked));
    }

    fn answer_pending(&self, request: &Request, ids: &[u32]) {
        let breakpoints = ids.iter().map(|&id| link::pending(id)).collect();
        let body = link::breakpoints_body(request, breakpoints);
        self.editor.answer(request, Ok(body));
    }

    /// Answers for a program that has not come to a selected launch, or has ended.
    fn answer_without_stub(&mut self, request: &Request) -> Result<(), String> {
        let is_debugged = self.configuration.as_ref().is_some_and(|it| it.is_debugged);
        let body = match &*request.command {
            "breakpointLocations" => json!({ "breakpoints": [] }),
            "threads" if self.process.is_none() => json!({ "threads": [] }),
            _ if self.process.is_none() => return Err("no program is running".into()),
            "pause" if !is_debugged => return Err("the program runs without debugging".into()),
            "pause" => {
                self.is_paused = true;
                self.editor.answer(request, Ok(json!({})));
                let position = event("clstep/position", wire::position_in_host());
                self.editor.send(position);
                self.editor.send(wire::stopped_in_host());
                return Ok(());
            }
            _ if !self.is_paused => {
                self.editor.send(request.response_while_running());
                return Ok(());
            }
            "continue" => {
                self.is_paused = false;
                json!({ "allThreadsContinued": true })
            }
            // A step ends at the first launch, as the pause does.
            "next" | "stepIn" | "stepOut" => json!({}),
            _ => request.answer_in_host()?,
        };
        self.editor.answer(request, Ok(body));
        Ok(())
    }

    fn hear(&mut self, news: News) {
        let Some(process) = &mut self.process else {
            return;
        };
        process.drain();
        let served = match news {
            News::Connected(stream) => process.connect(stream).map(|()| self.greet_stub()),
            News::Messages(messages) => {
                return messages.into_iter().for_each(|it| self.pass_on(it));
            }
            News::Disconnected => {
                let awaited = process.await_another_stub();
                self.refuse_forwarded();
                awaited
            }
        };
        if let Err(error) = served {
            let text = format!("error: cannot serve the program: {error}\n");
            self.editor.send(wire::console(&text));
            let status = self.end_process();
            self.announce_end(status);
        }
    }

    fn greet_stub(&mut self) {
        if let Some(request) = self.starting.take() {
            self.editor.answer(&request, Ok(json!({})));
        }
        let stops_on_entry = std::mem::take(&mut self.stops_on_entry);
        let is_paused = std::mem::take(&mut self.is_paused);
        self.tell_stub(ToStub::Start {
            client: self.client.clone(),
            stops_on_entry,
            is_paused,
        });
        for asked in std::mem::take(&mut self.deferred) {
            self.send_breakpoints(Some(asked));
        }
        self.send_breakpoints(None);
        if self.is_configured {
            self.tell_stub(ToStub::Configured);
        }
    }

    fn pass_on(&mut self, message: FromStub) {
        match message {
            FromStub::Message(message) => {
                self.forwarded.retain(|it| message["request_seq"] != it.seq);
                self.editor.send(message);
            }
            FromStub::Settle => self.tell_stub(ToStub::Settled),
            FromStub::Break(request, site, condition) => self.add(&request, site, condition),
        }
    }

    /// Follows a `cl break`.
    fn add(&mut self, request: &Request, site: Site, condition: Option<String>) {
        let mut result = format!("Breakpoint at {site}");
        result.extend(condition.iter().map(|it| format!(" if {it}")));
        let (id, is_new) = self.breakpoints.add(site.clone(), condition);
        if let (Site::Line { path, line, .. }, true) = (&site, is_new) {
            let (source, line) = (wire::source(path), line - self.client.line_offset());
            let breakpoint = json!({ "id": id, "verified": true, "source": source, "line": line });
            let body = json!({ "reason": "new", "breakpoint": breakpoint });
            self.editor.send(event("breakpoint", body));
        }
        self.send_breakpoints(None);
        let body = json!({ "result": result, "variablesReference": 0 });
        self.pass_on(FromStub::Message(request.response(Ok(body))));
    }

    fn notice_exit(&mut self) {
        let Some(process) = &mut self.process else {
            return;
        };
        let Some(status) = process.status() else {
            return;
        };
        process.drain();
        let failed = self.starting.take_if(|_| status != 0);
        if let Some(request) = &failed {
            let errors = Some(process.errors()).filter(|it| !it.is_empty());
            let problem = errors.unwrap_or_else(|| format!("it has ended with status {status}"));
            self.editor.answer(request, Err(problem));
        } else if let Some(request) = self.starting.take() {
            self.editor.answer(&request, Ok(json!({})));
        }
        self.end_process();
        if failed.is_none() {
            let text = format!("Exited with status {status}.\n");
            self.editor.send(wire::console(&text));
        }
        self.announce_end(Some(status));
    }

    fn announce_end(&self, status: Option<i32>) {
        if let Some(status) = status {
            let body = json!({ "exitCode": status });
            self.editor.send(event("exited", body));
        }
        self.editor.send(event("terminated", json!({})));
    }

    /// Ends the process, if there is one, and answers all that waits for it. Returns its status.
    fn end_process(&mut self) -> Option<i32> {
        let mut process = self.process.take()?;
        let status = process.end();
        process.drain();
        self.is_paused = false;
        if let Some(request) = self.starting.take() {
            let mut response = request.response(Err("it was ended before it started".into()));
            response["message"] = json!("cancelled");
            response["body"]["error"]["showUser"] = json!(false);
            self.editor.send(response);
        }
        for (request, ids) in std::mem::take(&mut self.deferred) {
            self.answer_pending(&request, &ids);
        }
        self.refuse_forwarded();
        status
    }

    fn refuse_forwarded(&mut self) {
        for request in std::mem::take(&mut self.forwarded) {
            let answer = match &*request.command {
                "threads" => Ok(json!({ "threads": [] })),
                _ => Err("the program has ended".into()),
            };
            self.editor.answer(&request, answer);
        }
    }

    fn is_connected(&self) -> bool {
        self.process.as_ref().is_some_and(Process::is_connected)
    }

    fn tell_stub(&self, message: ToStub) {
        if let Some(process) = &self.process {
            process.send(message);
        }
    }
}
