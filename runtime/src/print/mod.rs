//! printf and probes: a [`Printer`] makes their text, and a [`Stream`] puts it in order.

mod probe;
mod records;
mod stream;
mod summary;
mod table;

use std::io::Write;
use std::sync::OnceLock;

use clstep_builtins::printf::Format;
use clstep_findings::item;
use clstep_ir::{Module, Print, PrintId, Span};
use serde_json::json;

use crate::Settings;
pub use records::{Records, Series, Summaries};
pub(crate) use stream::{Pending, Stream};
pub use summary::{Components, Holder, Summary};
pub use table::Table;

type GlobalId = [u64; 3];

/// Fills bytes from a kernel's pointer, and says whether they were in bounds.
pub(crate) type Read<'a> = dyn FnMut(u64, &mut [u8]) -> bool + 'a;

/// Output that has not been sent yet.
///
/// A tagged line belongs to one work-item: if another prints before it is ended, it is broken off.
#[derive(Clone, Debug, Default)]
pub(crate) struct Printed {
    pub text: Vec<u8>,
    pub records: Records,
    /// Whose tagged line is not ended.
    open_line: Option<GlobalId>,
    /// If the text starts with a printf's tag: whose it is, and its length.
    first_tag: Option<(GlobalId, usize)>,
}

impl Printed {
    /// Forgets the output, but not that a line is open.
    pub fn clear(&mut self) {
        self.text.clear();
        self.records.clear();
        self.first_tag = None;
    }

    fn size(&self) -> usize {
        self.text.len() + self.records.byte_size()
    }

    fn end_line(&mut self) {
        if self.open_line.take().is_some() {
            self.text.push(b'\n');
        }
    }

    fn push_tagged(&mut self, id: GlobalId, place: &str, text: &[u8]) {
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            if self.open_line != Some(id) {
                self.end_line();
                let is_first = self.text.is_empty();
                let _ = write!(self.text, "{} {place}: ", item(id));
                if is_first {
                    self.first_tag = Some((id, self.text.len()));
                }
            }
            self.text.extend_from_slice(line);
            self.open_line = (!line.ends_with(b"\n")).then_some(id);
        }
    }

    /// Gives what printing straight into this would have.
    fn append(&mut self, later: &Printed) {
        self.records.append(&later.records);
        match later.first_tag {
            _ if later.text.is_empty() => return,
            Some((id, length)) if self.open_line == Some(id) => {
                self.text.extend_from_slice(&later.text[length..]);
            }
            _ => {
                self.end_line();
                self.text.extend_from_slice(&later.text);
            }
        }
        self.open_line = later.open_line;
    }
}

/// Renders the prints of one launch.
#[derive(Clone, Debug)]
pub(crate) struct Printer {
    /// By `PrintId`. Each is prepared when it first runs.
    sites: Vec<OnceLock<Site>>,
    kernel: String,
    settings: Settings,
}

#[derive(Clone, Debug)]
struct Site {
    file: String,
    line: u32,
    /// `FILE:LINE`
    place: String,
    content: Content,
}

#[derive(Clone, Debug)]
enum Content {
    Format(Format),
    Probe(Vec<probe::Expression>),
}

/// One work-item's print.
#[derive(Clone, Copy)]
struct Call<'a> {
    site: &'a Site,
    global_id: GlobalId,
    operands: &'a [u64],
}

impl Site {
    fn new(module: &Module, id: PrintId, span: Span) -> Site {
        let position = module.sources.position(span);
        let (file, line) = (position.file.to_owned(), position.line);
        let place = format!("{file}:{line}");
        let content = match &module.prints[id] {
            Print::Format { format, args } => {
                Content::Format(Format::new(format, args).expect("the build checked the format"))
            }
            Print::Probe { index, values } => Content::Probe(probe::Expression::all(
                &module.types,
                *index,
                &place,
                values,
            )),
        };
        Site {
            file,
            line,
            place,
            content,
        }
    }
}

impl Printer {
    pub fn new(module: &Module, kernel: &str, settings: &Settings) -> Printer {
        Printer {
            sites: vec![OnceLock::new(); module.prints.len()],
            kernel: kernel.into(),
            settings: settings.clone(),
        }
    }

    /// Appends one call's output, unless its work-item is filtered out.
    #[expect(
        clippy::too_many_arguments,
        reason = "they are all that a print event holds"
    )]
    pub fn render(
        &self,
        module: &Module,
        id: PrintId,
        span: Span,
        global_id: GlobalId,
        operands: &[u64],
        read: &mut Read,
        into: &mut Printed,
    ) {
        let filters = &self.settings.only_items;
        if !filters.is_empty() && !filters.iter().any(|it| it.matches(global_id)) {
            return;
        }
        let site = self.sites[id.as_u32() as usize].get_or_init(|| Site::new(module, id, span));
        let call = Call {
            site,
            global_id,
            operands,
        };
        match &site.content {
            Content::Format(format) => self.printf(call, format, read, into),
            Content::Probe(expressions) => self.probe(call, expressions, &module.types, read, into),
        }
    }

    fn printf(&self, call: Call, format: &Format, read: &mut Read, into: &mut Printed) {
        let start = into.text.len();
        let mut strings = Vec::new();
        let mut read_string = |pointer, out: &mut Vec<u8>| {
            let from = out.len();
            read_string(pointer, read, out);
            if self.settings.printf_json {
                strings.push(out[from..].to_vec());
            }
        };
        format.render(call.operands, &mut read_string, &mut into.text);
        if self.settings.printf_json {
            // Reading the strings again would count their faults twice.
            let mut strings = strings.into_iter();
            let values = format.values(call.operands, &mut |_, out| {
                out.extend(strings.next().into_iter().flatten())
            });
            let values = values
                .iter()
                .map(|v| json!({ "type": v.type_name, "value": v.value }));
            let (text, out) = (&into.text[start..], &mut into.records.json);
            self.write_json("printf", call, text, values.collect(), out);
        }
        if self.settings.tag {
            let text = into.text.split_off(start);
            into.push_tagged(call.global_id, &call.site.place, &text);
        }
    }

    fn write_json(
        &self,
        kind: &str,
        call: Call,
        text: &[u8],
        values: serde_json::Value,
        out: &mut Vec<u8>,
    ) {
        let record = json!({
            "version": 1,
            "type": kind,
            "launch": self.settings.launch,
            "kernel": self.kernel,
            "work_item": call.global_id,
            "file": call.site.file,
            "line": call.site.line,
            "text": String::from_utf8_lossy(text),
            "values": values,
        });
        let _ = writeln!(out, "{record}");
    }
}

fn read_string(mut pointer: u64, read: &mut Read, out: &mut Vec<u8>) {
    let mut byte = [0];
    while read(pointer, &mut byte) && byte != [0] {
        out.extend(byte);
        pointer = clstep_ir::address::advance(pointer, 1);
    }
}

#[cfg(test)]
mod tests {
    use clstep_ir::{PrintArg, Probed, Scalar, Type};

    use super::*;

    /// Prints each string with `%s` from the work-item beside it, and probes where it is `?`.
    fn printed(settings: &Settings, calls: &[(u64, &str)]) -> Printed {
        let mut module = Module::default();
        let span = Span {
            file: module.sources.add("k.cl", "\nhere"),
            start: 1,
            end: 5,
        };
        let args = vec![PrintArg::Pointer];
        let printf = module.prints.push(Print::Format {
            format: b"%s".into(),
            args,
        });
        let ty = module.types.intern(Type::Scalar(Scalar::Char));
        let probe = module.prints.push(Print::Probe {
            index: 0,
            values: vec![Probed {
                expression: "c".into(),
                ty,
            }],
        });
        let (printer, mut printed) = (Printer::new(&module, "k", settings), Printed::default());
        for &(x, text) in calls {
            let mut read = |at: u64, into: &mut [u8]| {
                text.as_bytes()
                    .get(at as usize)
                    .map(|&byte| into[0] = byte)
                    .is_some()
            };
            let id = if text == "?" { probe } else { printf };
            printer.render(&module, id, span, [x, 0, 0], &[0], &mut read, &mut printed);
        }
        printed
    }

    #[test]
    fn each_line_has_one_tag_however_the_calls_are_split() {
        let settings = Settings {
            tag: true,
            ..Settings::default()
        };
        let calls = [
            (0, "a"),
            (0, "b\nc"),
            (1, ""),
            (1, "d"),
            (1, "?"),
            (1, "\n"),
        ];
        let expected = "[0,0,0] k.cl:2: ab\n[0,0,0] k.cl:2: c\n\
            [1,0,0] k.cl:2: d\n[1,0,0] k.cl:2: c = 63\n[1,0,0] k.cl:2: \n";
        for split in 0..calls.len() {
            let mut whole = printed(&settings, &calls[..split]);
            whole.append(&printed(&settings, &calls[split..]));
            assert_eq!(String::from_utf8(whole.text).unwrap(), expected);
        }
    }

    #[test]
    fn json_holds_the_calls_of_the_chosen_items() {
        let only_items = vec!["1".parse().unwrap()];
        let settings = Settings {
            printf_json: true,
            only_items,
            ..Settings::default()
        };
        let printed = printed(&settings, &[(0, "no"), (1, "\"yes\"\0no")]);
        assert_eq!(printed.text, b"\"yes\"");
        let expected = json!({
            "version": 1, "type": "printf", "launch": 1, "kernel": "k",
            "work_item": [1, 0, 0], "file": "k.cl", "line": 2,
            "text": "\"yes\"", "values": [{ "type": "string", "value": "\"yes\"" }],
        });
        assert_eq!(
            serde_json::from_slice::<serde_json::Value>(&printed.records.json).unwrap(),
            expected
        );
    }
}
