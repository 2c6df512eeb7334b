//! `--print`, `--save` and `--view` in a host program. Each process serves its own launches, and the
//! command gives the files their names once it knows how many there are.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow};
use clstep_buffers::{Array, Drawing, Subject};
use clstep_host::settings::or_exit;
use clstep_host::{SharedState, process};
use clstep_launch::{Arg, Contents, Part, Range, Signature, Snapshot};
use clstep_runtime::{Argument, Kind, Launch, Output};
use clstep_session::Session;
use serde::{Deserialize, Serialize};

/// The requests that some launch has served or failed at, by their position.
const MET_FILE: &str = "met-results";
/// For each kernel that finished a selected launch, the buffers that it has.
const BUFFERS_FILE: &str = "buffers";
/// A message names no more kernels.
const MOST_LISTED: usize = 20;

/// For each kernel that has the buffer of a request, why it lacks the member.
fn refusals_file(position: usize) -> String {
    format!("refused-result-{position}")
}

/// One of the three flags.
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    /// The parameter; for `--view`, all that stands before the `=`.
    pub name: String,
    pub form: Form,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Form {
    Print,
    /// A launch writes the file with its number as the stem, beside this one.
    Save(PathBuf),
    View(PathBuf),
}

static REQUESTS: LazyLock<Vec<Request>> = LazyLock::new(|| {
    let text = std::env::var(Request::VARIABLE).unwrap_or("[]".into());
    or_exit(serde_json::from_str(&text).context(Request::VARIABLE))
});

impl Request {
    /// Holds all requests, as JSON.
    pub const VARIABLE: &str = "CLSTEP_RESULTS";

    pub fn flag(&self) -> &'static str {
        match self.form {
            Form::Print => "--print",
            Form::Save(_) => "--save",
            Form::View(_) => "--view",
        }
    }

    /// Why no launch has met the request at this position, if none has.
    pub fn failure(&self, position: usize, shared: &SharedState) -> Option<String> {
        if shared.lines(MET_FILE).contains(&position.to_string()) {
            return None;
        }
        let mut lines = shared.lines(&refusals_file(position));
        if lines.is_empty() {
            lines = shared.lines(BUFFERS_FILE);
        }
        if lines.len() > MOST_LISTED {
            let rest = lines.split_off(MOST_LISTED);
            lines.push(format!("and {} more kernels", rest.len()));
        }
        Some(match lines.join("\n  ") {
            kernels if kernels.is_empty() => "no selected launch ran to its end".into(),
            kernels => format!("no selected launch has that buffer\n  {kernels}"),
        })
    }

    /// `None` if the launch has no such buffer. What is to be printed goes to `print`.
    fn serve(
        &self,
        position: usize,
        ended: &Ended,
        print: &mut impl FnMut(&Contents) -> Result<()>,
    ) -> Option<Result<()>> {
        let numbered = |path: &PathBuf| {
            let extension = path.extension().unwrap_or_default();
            (path.with_file_name(ended.number.to_string())).with_extension(extension)
        };
        match &self.form {
            Form::Print => ended.with_contents(&self.name, print),
            Form::Save(path) => ended.with_contents(&self.name, &mut |contents| {
                let range = &ended.launch.range;
                let range = Range {
                    global: range.global[..range.dimensions as usize].to_vec(),
                    ..Range::default()
                };
                clstep_launch::save(&numbered(path), contents, &range)
            }),
            Form::View(path) => {
                let mut subject: Subject = self.name.parse().ok()?;
                let array = ended
                    .position(&subject.name)
                    .and_then(|it| Array::of_argument(ended.launch, it));
                let array = array.or_else(|| ended.shared_array(&mut subject))?;
                let drawing = match Drawing::new(array, &subject) {
                    Ok(drawing) => drawing,
                    // Kernels may give one name to buffers of several types.
                    Err(problem) if !subject.member.is_empty() => {
                        ended.note(&refusals_file(position), &problem);
                        return None;
                    }
                    Err(problem) => return Some(Err(anyhow!(problem))),
                };
                let is_tracked = ended.session.settings().checks.has(Kind::Uninitialized);
                let picture = drawing.after(ended.launch, ended.number, is_tracked).png();
                let write = |draft: &std::path::Path| std::fs::write(draft, picture);
                Some(clstep_os::replace_file(&numbered(path), write).map_err(Into::into))
            }
        }
    }
}

/// Whether unwritten bytes will be looked at, and so must be followed through all launches.
pub(crate) fn has_views() -> bool {
    REQUESTS.iter().any(|it| matches!(it.form, Form::View(_)))
}

/// Serves the requests from a selected launch that has run to its end.
pub(crate) fn deliver(session: &Session, launch: &Launch, number: u64) {
    if REQUESTS.is_empty() {
        return;
    }
    let ended = Ended {
        session,
        launch,
        number,
    };
    let (kernel, types) = (&launch.kernel().title(), &launch.module().types);
    let mut heading = Some(format!("launch {number}, {kernel}:\n"));
    let mut print = |contents: &Contents| {
        clstep_os::flush_streams();
        let mut out = BufWriter::with_capacity(1 << 20, Stdout(session));
        out.write_all(heading.take().unwrap_or_default().as_bytes())?;
        contents.print(&mut out, types, io::stdout().is_terminal())?;
        Ok(out.flush()?)
    };
    for (position, request) in REQUESTS.iter().enumerate() {
        let Some(result) = request.serve(position, &ended, &mut print) else {
            continue;
        };
        note_once(MET_FILE, &position.to_string());
        if let Err(error) = result {
            let (flag, name, cause) = (request.flag(), &request.name, error.root_cause());
            process().fail_once(format!("{flag} {name}, in `{kernel}`: {cause}"));
        }
    }
    let buffers = (0..launch.args.len()).filter(|&index| launch.args[index].view().is_some());
    let shared = launch
        .named_shared()
        .map(|(name, ..)| name)
        .take(MOST_LISTED);
    let names = Vec::from_iter(
        buffers
            .map(|index| ended.signature().key(index))
            .chain(shared),
    )
    .join(", ");
    ended.note(
        BUFFERS_FILE,
        if names.is_empty() {
            "no buffers"
        } else {
            &names
        },
    );
}

struct Ended<'a> {
    session: &'a Session,
    launch: &'a Launch,
    number: u64,
}

impl Ended<'_> {
    fn signature(&self) -> Signature<'_> {
        Signature {
            types: &self.launch.module().types,
            kernel: self.launch.kernel(),
            interface: None,
        }
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.signature().position(name).ok()
    }

    /// A member of a shader's block. Its memory is the buffer of the argument with that index.
    fn member(&self, name: &str) -> Option<Part> {
        let arg = |(memory, arg): (usize, &Argument)| match arg {
            Argument::Buffer(view) => Arg::Buffer {
                memory,
                range: 0..view.size,
                access: view.permission,
            },
            _ => Arg::Null,
        };
        let snapshot = Snapshot {
            args: self.launch.args.iter().enumerate().map(arg).collect(),
            ..Snapshot::default()
        };
        self.signature().part(name, &snapshot).ok()
    }

    /// The subject loses the members that belong to the pointer's name.
    fn shared_array(&self, subject: &mut Subject) -> Option<Array<'_>> {
        let whole = format!("{}{}", subject.name, subject.member);
        self.launch
            .named_shared()
            .find_map(|(name, view, element)| {
                let member = whole
                    .strip_prefix(&name)
                    .filter(|it| it.is_empty() || it.starts_with('.'))?;
                subject.member = member.into();
                Some(Array::of_shared(self.launch, name, view, element))
            })
    }

    fn with_contents(
        &self,
        name: &str,
        act: &mut impl FnMut(&Contents) -> Result<()>,
    ) -> Option<Result<()>> {
        let Some(index) = self.position(name) else {
            if let Some(part) = self.member(name) {
                let bytes = self.launch.args[part.memory].view()?.to_vec();
                return Some(act(&part.contents(self.signature().types, &bytes)));
            }
            let (name, view, element) = self.launch.named_shared().find(|it| it.0 == name)?;
            let types = &self.launch.module().types;
            return Some(act(&Contents::of_type(
                name,
                types,
                element,
                &view.to_vec(),
            )));
        };
        let view = self.launch.args[index].view()?;
        let arg = match self.launch.args[index] {
            Argument::Image(_, image) => Arg::Image {
                memory: 0,
                offset: 0,
                image,
            },
            _ => Arg::Buffer {
                memory: 0,
                range: 0..view.size,
                access: view.permission,
            },
        };
        let mut bytes = view.to_vec();
        // An image in a buffer may lack the gap after its last row.
        bytes.resize(arg.window()?.1.end, 0);
        Some(act(&self.signature().contents(index, &arg, &[bytes])?))
    }

    /// Keeps a line about this kernel, for a request that no launch meets.
    fn note(&self, file: &str, text: &str) {
        note_once(file, &format!("{}: {text}", self.launch.kernel().title()));
    }
}

fn note_once(file: &str, line: &str) {
    if process().is_new_message(&format!("{file} {line}")) {
        process().shared.append_line(file, line);
    }
}

/// The session reports its own failures to write.
struct Stdout<'a>(&'a Session);

impl Write for Stdout<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.text(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
