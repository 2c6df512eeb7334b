//! The line table.

use std::path::Path;

use clstep_stepping::PointKind;
use gimli::write::{Address, FileId, LineProgram, LineString};
use gimli::{Encoding, LineEncoding};

use super::Symbols;

pub fn new_program(encoding: Encoding, main: &Path) -> LineProgram {
    let (folder, name) = split(main);
    LineProgram::new(encoding, LineEncoding::default(), folder, None, name, None)
}

pub fn add_file(program: &mut LineProgram, path: &Path) -> FileId {
    let (folder, name) = split(path);
    let folder = program.add_directory(folder);
    program.add_file(name, folder, None)
}

/// Slots that start at one place share a row: a call comes back in the middle of its line, and
/// all the statements of a macro are one step.
pub fn add_rows(program: &mut LineProgram, symbols: &Symbols) {
    for (_, addresses) in symbols.functions() {
        program.begin_sequence(Some(Address::Constant(addresses.start)));
        let mut previous = None;
        for (index, (address, point)) in symbols.slots(addresses.clone()).enumerate() {
            let ends_prologue = index == 1;
            let start = Some((point.span.file, point.span.start));
            // Without columns, a loop's test and its step start at one place, and yet are two steps.
            let is_apart = point.kind == PointKind::Statement
                && symbols.module().builds.at(point.span).is_precompiled;
            if std::mem::replace(&mut previous, start) == start && !ends_prologue && !is_apart {
                continue;
            }
            let (path, line) = symbols.program.locate(point.span);
            program.row().file = add_file(program, path);
            program.row().line = line.into();
            program.row().address_offset = address - addresses.start;
            program.row().prologue_end = ends_prologue;
            program.generate_row();
        }
        program.end_sequence(addresses.end - addresses.start);
    }
}

fn split(path: &Path) -> (LineString, LineString) {
    let string = |part: &std::ffi::OsStr| LineString::String(part.as_encoded_bytes().into());
    let folder = path.parent().unwrap_or(path).as_os_str();
    (string(folder), string(path.file_name().unwrap_or(folder)))
}
