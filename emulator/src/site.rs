//! Where in its own source the host program is.

use std::path::{Path, PathBuf};

use clstep_findings::{Frame, Location};
use clstep_os::{self as os, CodeOwner};

/// How many of the program's frames a finding shows.
const SHOWN: usize = 4;

/// A stack as it was taken. Its lines are looked up only for a finding.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Site {
    Python(String),
    Native(Box<Addresses>),
}

/// Return addresses, innermost first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Addresses {
    all: [usize; 64],
    count: usize,
}

impl Addresses {
    /// It allocates nothing, so a trap may call it.
    pub fn capture() -> Addresses {
        let (mut all, mut count) = ([0; 64], 0);
        let note = |frame: &backtrace::Frame| {
            all[count] = frame.ip() as usize;
            count += 1;
            count < all.len()
        };
        // SAFETY: the system's unwinder serves several threads at once.
        unsafe { backtrace::trace_unsynchronized(note) };
        Addresses { all, count }
    }

    /// Each with its owner, from where the stack first leaves clstep.
    pub fn callers(&self) -> impl Iterator<Item = (usize, CodeOwner)> {
        let owned = |&address| (address, os::code_owner(address));
        let all = self.all[..self.count].iter().map(owned);
        all.skip_while(|&(_, owner)| owner != CodeOwner::Own)
            .skip_while(|&(_, owner)| owner == CodeOwner::Own)
    }
}

impl Site {
    pub fn capture() -> Site {
        Site::python().unwrap_or_else(|| Site::Native(Addresses::capture().into()))
    }

    pub fn python() -> Option<Site> {
        let text = os::python_traceback().filter(|text| text.contains(PYTHON_FRAME))?;
        Some(Site::Python(text))
    }

    /// Those in the program's own files or, if there are none, those in its libraries.
    pub fn frames(&self) -> Vec<Frame> {
        let mut places = match self {
            Site::Python(text) => text.lines().filter_map(python_place).collect(),
            Site::Native(addresses) => native_places(addresses),
        };
        if !places.iter().all(Place::is_in_library) {
            places.retain(|place| !place.is_in_library());
        }
        places.into_iter().take(SHOWN).map(Place::frame).collect()
    }
}

struct Place {
    function: String,
    file: PathBuf,
    line: u32,
}

impl Place {
    fn is_in_library(&self) -> bool {
        const PARTS: [&str; 10] = [
            "-packages/",
            "/lib/python3",
            "/usr/include/",
            "/include/c++/",
            "/include/sycl/",
            "/include/oneapi/",
            "/.cargo/",
            "/rustc/",
            "/vctools/",
            "/VC/Tools/",
        ];
        let file = os::portable_path(&self.file);
        let is_generated = file.starts_with('<') && file != "<string>" && file != "<stdin>";
        is_generated || PARTS.iter().any(|part| file.contains(part))
    }

    fn frame(self) -> Frame {
        let source = self.file.is_file().then(|| std::fs::read(&self.file).ok());
        let source = source.flatten().unwrap_or_default();
        let source = String::from_utf8_lossy(&source);
        let index = (self.line as usize).saturating_sub(1);
        let text = source.lines().nth(index).unwrap_or_default();
        let here = std::env::current_dir().unwrap_or_default();
        let file: &Path = self.file.strip_prefix(here).unwrap_or(&self.file);
        Frame {
            function: self.function,
            location: Location {
                file: os::portable_path(file),
                line: self.line,
                column: text.chars().take_while(|it| it.is_whitespace()).count() as u32 + 1,
                width: text.trim().chars().count() as u32,
                line_text: text.into(),
                compiled: None,
            },
        }
    }
}

fn native_places(addresses: &Addresses) -> Vec<Place> {
    let mut places = Vec::new();
    for (address, owner) in addresses.callers() {
        if owner != CodeOwner::Program {
            continue;
        }
        let known = places.len();
        backtrace::resolve(address as *mut _, |symbol| {
            if let Some((file, line)) = symbol.filename().zip(symbol.lineno()) {
                let name = symbol.name().map(|name| format!("{name:#}"));
                places.push(Place {
                    function: name.unwrap_or_default(),
                    file: file.into(),
                    line,
                });
            }
        });
        if places.len() == known {
            // A return address lies just after its call.
            let found = os::source_line(address.saturating_sub(1));
            places.extend(found.map(
                |os::SourceLine {
                     function,
                     file,
                     line,
                 }| Place {
                    function,
                    file,
                    line,
                },
            ));
        }
    }
    places
}

const PYTHON_FRAME: &str = "  File \"";

/// Reads `  File "app.py", line 7 in main`.
fn python_place(text: &str) -> Option<Place> {
    let (file, rest) = text.strip_prefix(PYTHON_FRAME)?.rsplit_once("\", line ")?;
    let (line, function) = rest.split_once(" in ")?;
    Some(Place {
        function: unescape(function),
        file: unescape(file).into(),
        line: line.parse().ok()?,
    })
}

/// Python writes what is not ASCII as `\xe4`, `\u20ac` or `\U0001f600`.
fn unescape(text: &str) -> String {
    let decode = |part: &str| {
        let digits = 2 << "xuU".find(part.chars().next()?)?;
        let letter = char::from_u32(u32::from_str_radix(part.get(1..=digits)?, 16).ok()?)?;
        Some(format!("{letter}{}", &part[digits + 1..]))
    };
    let mut parts = text.split('\\');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |all, part| {
        all + &decode(part).unwrap_or_else(|| format!("\\{part}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn python_frames_skip_libraries_and_keep_their_names() {
        let text = r#"Stack (most recent call first):
  File "<pyopencl invoker for 'blur'>", line 9 in enqueue
  File "/usr/lib/python3/dist-packages/pyopencl/__init__.py", line 901 in kernel_call
  File "/pl\xe4ce/a\b\u20ac.py", line 12 in <module>
"#;
        let [frame] = &Site::Python(text.into()).frames()[..] else {
            panic!("one frame is the program's");
        };
        let Location { file, line, .. } = &frame.location;
        assert_eq!((&file[..], *line), ("/pl\u{e4}ce/a\\b\u{20ac}.py", 12));
    }
}
