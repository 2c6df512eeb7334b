//! Macros for debuggers' own expressions: the kernel's, and the work-item functions, which a
//! debugger could not call.
//!
//! DWARF says which macros hold by file and line. A line of a header that is included twice may have
//! two definitions of a macro. The macro is left undefined there, so that gdb gives an error rather
//! than a wrong value, and its script then hands the expression to `cl print`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use clstep_ir::Macro;
use gimli::write::LineProgram;
use gimli::{DW_MACRO_define, DW_MACRO_end_file, DW_MACRO_start_file, DW_MACRO_undef, DwMacro};
use rustc_hash::FxHashSet;

use super::{Symbols, lines};
use crate::machine::layout::QUERIES;

/// Each as `NAME(PARAMETERS) BODY`. They read the table of ids that a register points to.
fn work_item_functions() -> Vec<String> {
    let cell = |index: String| format!("(((unsigned long *)$r14)[{index}])");
    let functions = QUERIES
        .iter()
        .enumerate()
        .map(|(row, (name, has_dimension))| match has_dimension {
            true => format!("get_{name}(d) {}", cell(format!("{} + (d)", row * 3))),
            false => format!("get_{name}() {}", cell((row * 3).to_string())),
        });
    functions.collect()
}

/// Each name's definitions, in order.
type Definitions<'a> = BTreeMap<&'a str, Vec<&'a Macro>>;

/// The generations of macros that the stop points on each line of a file have.
type Lines = BTreeMap<u32, BTreeSet<u32>>;

/// `.debug_macro`, which names files by their numbers in `line_program`.
pub fn section(symbols: &Symbols, line_program: &mut LineProgram) -> Vec<u8> {
    let module = symbols.module();
    let mut definitions = Definitions::new();
    for it in &module.macros {
        definitions.entry(&it.name).or_default().push(it);
    }
    // Most macros have one meaning and hide no variable, and can simply hold everywhere.
    let variables: FxHashSet<&str> = module.variables.values().map(|it| &*it.name).collect();
    let (constant, varying): (Definitions, _) = definitions.into_iter().partition(|(name, all)| {
        !variables.contains(name) && all.iter().all(|it| it.definition == all[0].definition)
    });

    // Version 4, and a flag for the offset of the line table, which follows.
    let mut section = Section(vec![4, 0, 2, 0, 0, 0, 0]);
    for definition in work_item_functions() {
        section.add(DW_MACRO_define, 0, &definition);
    }
    for all in constant.values() {
        section.add(DW_MACRO_define, 0, &all[0].definition);
    }

    let mut files = lines_by_file(symbols);
    let main = files.remove(symbols.main_file()).unwrap_or_default();
    section.start_file(0, line_program, symbols.main_file());
    let end = section.define_by_line(&varying, &main);
    // Each other file is included after the main file's last line, so that it inherits nothing.
    for ((path, lines), included_at) in files.iter().zip(end + 1..) {
        section.start_file(included_at, line_program, path);
        section.define_by_line(&varying, lines);
        section.0.push(DW_MACRO_end_file.0);
    }
    section.0.extend([DW_MACRO_end_file.0, 0]);
    section.0
}

fn lines_by_file(symbols: &Symbols) -> BTreeMap<&Path, Lines> {
    let mut files = BTreeMap::<_, Lines>::new();
    for (id, point) in symbols.points().iter() {
        let (path, line) = symbols.program.locate(point.span);
        let scope = &symbols.module().scopes[symbols.program.naming_point(id).scope];
        let generations = files.entry(path).or_default().entry(line).or_default();
        generations.insert(scope.macro_generation);
    }
    files
}

/// The definition of a name that all these generations share, if they do.
fn shared_definition<'a>(all: &[&'a Macro], generations: &BTreeSet<u32>) -> Option<&'a str> {
    let mut each = generations.iter().map(|generation| {
        let found = all.get(all.partition_point(|it| it.generations.end <= *generation))?;
        found
            .generations
            .contains(generation)
            .then_some(&*found.definition)
    });
    let first = each.next()??;
    each.all(|other| other == Some(first)).then_some(first)
}

struct Section(Vec<u8>);

impl Section {
    /// Gives each line its definitions, and removes them all at the line that it returns.
    fn define_by_line(&mut self, macros: &Definitions, lines: &Lines) -> u64 {
        let end = lines.keys().last().map_or(1, |&last| u64::from(last) + 1);
        let (mut in_force, none) = (vec![None; macros.len()], BTreeSet::new());
        let mut lines: Vec<_> = lines
            .iter()
            .map(|(&line, all)| (line.into(), all))
            .collect();
        lines.dedup_by_key(|(_, generations)| *generations);
        for (line, generations) in lines.into_iter().chain([(end, &none)]) {
            for ((name, all), old) in macros.iter().zip(&mut in_force) {
                let new = shared_definition(all, generations);
                if new == *old {
                    continue;
                }
                if std::mem::replace(old, new).is_some() {
                    self.add(DW_MACRO_undef, line, name);
                }
                if let Some(definition) = new {
                    self.add(DW_MACRO_define, line, definition);
                }
            }
        }
        end
    }

    fn start_file(&mut self, included_at: u64, line_program: &mut LineProgram, path: &Path) {
        let file = lines::add_file(line_program, path);
        let earlier = line_program.files().take_while(|(id, ..)| *id != file);
        self.0.push(DW_MACRO_start_file.0);
        self.number(included_at);
        self.number(earlier.count() as u64 + 1);
    }

    fn add(&mut self, entry: DwMacro, line: u64, text: &str) {
        self.0.push(entry.0);
        self.number(line);
        self.0.extend(text.bytes().filter(|&byte| byte != 0));
        self.0.push(0);
    }

    fn number(&mut self, number: u64) {
        gimli::leb128::write::unsigned(&mut self.0, number).expect("a vector takes any bytes");
    }
}
