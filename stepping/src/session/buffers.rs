//! The launch's memory as typed arrays, with `cl buffers` and `cl show`.

use std::fmt::Write;
use std::fs::{self, File};
use std::io::BufReader;
use std::ops::Range;
use std::path::Path;

use clstep_buffers::{Array, Drawing, Mark, Memory, Pointer, Statistics, Subject, is_drawing};
use clstep_compiler::Mode;
use clstep_ir::address::{self, Allocation};
use clstep_ir::{Space, Type, TypeId};

use super::{Frame, Session};
use crate::expression::value_text;
use crate::timeline::Timeline;

/// `cl buffers` gives a line to each member of a struct that has no more.
const MOST_MEMBERS: usize = 16;

/// Of a list or a tree, no more nodes are listed.
const MOST_SHARED: u32 = 100;

/// An allocation at the present moment. A buffer's own record of what is written does not go back
/// in time, so this asks the timeline.
struct Present<'a> {
    timeline: &'a Timeline,
    start: u64,
}

impl Memory for Present<'_> {
    fn read(&self, offset: u64, into: &mut [u8]) {
        let timeline = self.timeline;
        timeline.read(timeline.group(), self.start + offset, into);
    }

    fn unwritten(&self, bytes: Range<u64>) -> Vec<u8> {
        let size = bytes.end - bytes.start;
        self.timeline.unwritten(self.start + bytes.start, size)
    }
}

impl Session {
    /// The launch's buffers, images and local memory, the first shared allocations that it has come
    /// to, and its program's global variables and constant arrays. It reads none of them.
    pub fn buffers(&self) -> Vec<Array<'_>> {
        let Some(launch) = self.launch() else {
            return Vec::new();
        };
        let parameters = (0..launch.args.len() as u32).map(Allocation::Parameter);
        let variables = launch.module().variables.iter().filter(|(_, variable)| {
            let ty = launch.module().types.resolve(variable.ty);
            match variable.space {
                Space::Private => false,
                Space::Constant => matches!(ty, Type::Array { .. }),
                _ => true,
            }
        });
        let variables = variables.map(|(id, _)| Allocation::Variable(id));
        let params = &launch.kernel().params;
        let shared = (0..launch.shared.count().min(MOST_SHARED)).filter(|&index| {
            launch
                .shared_name(index)
                .is_some_and(|(name, _)| params.iter().all(|it| it.name != name))
        });
        Vec::from_iter(
            parameters
                .chain(shared.map(Allocation::Shared))
                .chain(variables)
                .filter_map(|it| self.array(it, 0)),
        )
    }

    /// The whole of what a name, an array or a pointer stands for, with the type that it points to.
    pub fn buffer(&self, frame: Frame, text: &str) -> Result<Array<'_>, String> {
        let program = self.program().ok_or("no kernel is running")?;
        let listed = || {
            let shared = || {
                let index = self
                    .launch()?
                    .shared
                    .all()
                    .iter()
                    .position(|it| *it.name == *text)?;
                self.array(Allocation::Shared(index as u32), 0)
            };
            self.buffers()
                .into_iter()
                .find(|array| array.name == text)
                .or_else(shared)
        };
        let point = frame.kernel_point().map_err(String::from);
        let expression = match point.and_then(|it| program.compile(text, it, Mode::Value)) {
            Ok(expression) => expression,
            Err(problem) => return listed().ok_or_else(|| problem + &self.list_names()),
        };
        let (types, ty) = expression.ty();
        let is_memory = matches!(
            types.resolve(ty),
            Type::Pointer { .. } | Type::Image(..) | Type::Array { .. } | Type::Record(_)
        );
        let pointed = || {
            let (address, _) = expression.place(&self.subject(frame.item)).ok()?;
            let (allocation, _) = address::split(self.launch()?.by_number(address));
            self.array(allocation, frame.item)
        };
        let Some(array) = is_memory.then(pointed).flatten() else {
            let problem = || {
                format!(
                    "`{text}` is no buffer, and points to none{}",
                    self.list_names()
                )
            };
            return listed().ok_or_else(problem);
        };
        // A pointer to a member must not make all the other members look like that one.
        Ok(match array.has_records() && !text.starts_with('(') {
            true => array,
            false => array.cast(types, ty),
        })
    }

    /// `None` unless it points to something of this launch that has a name.
    pub fn pointer(&self, address: u64, pointee_size: u64) -> Option<Pointer> {
        Pointer::of(self.launch()?, address, pointee_size)
    }

    /// A value of one of the present program's types, as `cl print` shows it.
    pub fn value_text(&self, ty: TypeId, bytes: &[u8]) -> String {
        let timeline = self.timeline();
        value_text(
            timeline.launch(),
            &timeline.program().module().types,
            ty,
            bytes,
        )
    }

    /// `cl show`. The arguments are a [`Subject`], and perhaps a PNG file to draw it in.
    pub fn draw(&self, frame: Frame, arguments: &str, in_colour: bool) -> Result<String, String> {
        let (subject, file) = split_file(arguments.trim());
        if subject.is_empty() {
            return Err(format!(
                "usage: cl show BUFFER [FILE.png]{}",
                self.list_names()
            ));
        }
        let subject: Subject = subject.parse()?;
        let mut drawing = Drawing::new(self.buffer(frame, &subject.name)?, &subject)?;
        drawing.notes.extend(self.untracked_note());
        let Some(file) = file else {
            return Ok(drawing.text(in_colour));
        };
        let kernel = &self.timeline().launch().kernel().title();
        let moment = format!("during launch {}, {kernel}", self.timeline().number);
        drawing.notes.insert(0, moment);
        let path = std::path::absolute(file).unwrap_or(file.into());
        write_picture(&path, &drawing.png())
            .map_err(|problem| format!("cannot write '{}': {problem}", path.display()))?;
        Ok(format!("Wrote {}\n", path.display()))
    }

    /// `cl buffers`.
    pub(super) fn list_buffers(&self) -> String {
        let mut rows = vec![["name", "type", "length", "range", ""].map(String::from)];
        rows.extend(self.buffers().iter().flat_map(rows_of));
        if rows.len() == 1 {
            return "This launch has no buffers.\n".into();
        }
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
        let [names, types, lengths, ranges] = [0, 1, 2, 3].map(|it| width(it).unwrap_or(0));
        let mut out = String::new();
        for [name, ty, length, range, marks] in &rows {
            let line =
                format!("{name:names$}  {ty:types$}  {length:>lengths$}  {range:ranges$}  {marks}");
            let _ = writeln!(out, "{}", line.trim_end());
        }
        if let Some(more @ 1..) = self
            .launch()
            .map(|it| it.shared.count().saturating_sub(MOST_SHARED))
        {
            let _ = writeln!(out, "(and {more} more shared allocations)");
        }
        out.extend(self.untracked_note().map(|note| format!("({note})\n")));
        out
    }

    /// `None` unless the kernel can reach it. A private variable is that of `item`.
    fn array(&self, allocation: Allocation, item: u32) -> Option<Array<'_>> {
        let timeline = self.timeline.as_ref().filter(|it| it.has_group())?;
        let variables = &timeline.launch().module().variables;
        let start = match allocation {
            Allocation::Variable(id) => variables.get(id).map(|_| self.address_of(id, item))?,
            _ => allocation.base(),
        };
        let is_reached = self.read(start, &mut [0]) == 1;
        Array::new(timeline.launch(), allocation, Present { timeline, start })
            .filter(|_| is_reached)
    }

    fn list_names(&self) -> String {
        let names = Vec::from_iter(self.buffers().into_iter().map(|array| array.name));
        match names.is_empty() {
            true => String::new(),
            false => format!("; this launch has {}", names.join(", ")),
        }
    }

    fn untracked_note(&self) -> Option<String> {
        (!self.timeline().tracks_unwritten).then(|| clstep_buffers::UNTRACKED.into())
    }
}

/// An array's name, type, length, range and marks; then a struct's members, if they are few.
fn rows_of(array: &Array) -> Vec<[String; 5]> {
    let (summary, members) = (array.summary(), array.members());
    let values = |statistics: &Statistics, member: &str| {
        let marks = Mark::ALL.into_iter().filter_map(|mark| {
            let tally = statistics.tally(mark);
            let first = array.place(tally.first?) + member;
            Some(match tally.count == array.length {
                true => mark.counted(tally.count),
                false => tally.describe(mark, &first),
            })
        });
        (
            statistics.range_text().unwrap_or_default(),
            Vec::from_iter(marks).join("; "),
        )
    };
    let (kind, length) = match array.image {
        Some(image) => {
            let sizes = Vec::from_iter(array.shape.iter().map(u64::to_string));
            (image.shape.type_name(), sizes.join("x"))
        }
        None => (array.space.name(), array.length.to_string()),
    };
    let (name, ty) = (array.name.clone(), format!("{kind} {}", array.element_type));
    if !array.has_records() || members.len() > MOST_MEMBERS || summary.all.least.is_none() {
        let (range, marks) = values(&summary.all, "");
        return vec![[name, ty, length, range, marks]];
    }
    let mut rows = vec![[name, ty, length, String::new(), String::new()]];
    for (member, statistics) in members.iter().zip(&summary.members) {
        let (range, marks) = values(statistics, member);
        rows.push([
            format!("  {member}"),
            String::new(),
            String::new(),
            range,
            marks,
        ]);
    }
    rows
}

/// The file follows the last space or `=`, or stands in quotes.
fn split_file(arguments: &str) -> (&str, Option<&str>) {
    let quoted = arguments
        .strip_suffix('"')
        .and_then(|it| it.rsplit_once('"'));
    match quoted.or_else(|| arguments.rsplit_once([' ', '='])) {
        Some((subject, file)) if file.to_lowercase().ends_with(".png") => {
            (subject.trim_end_matches([' ', '=']), Some(file))
        }
        _ => (arguments, None),
    }
}

/// Any other picture could be an input of the program, so only one of ours is replaced.
fn write_picture(path: &Path, picture: &[u8]) -> Result<(), String> {
    let has_data = fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() > 0);
    if has_data && !File::open(path).is_ok_and(|file| is_drawing(BufReader::new(file))) {
        return Err("clstep did not draw the file that is there; name another".into());
    }
    clstep_os::replace_file(path, |draft| fs::write(draft, picture)).map_err(|it| it.to_string())
}
