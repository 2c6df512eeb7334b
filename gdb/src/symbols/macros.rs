//! Macros for debuggers' own expressions: the kernel's, and the work-item functions, which a
//! debugger could not call.

use gimli::{DW_MACRO_define, DW_MACRO_end_file, DW_MACRO_start_file};

use super::Symbols;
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

/// `.debug_macro`, with every macro defined before the first line of the main file.
pub fn section(symbols: &Symbols) -> Vec<u8> {
    // Version 4, and a flag for the offset of the line table, which follows.
    let mut section = vec![4, 0, 2, 0, 0, 0, 0];
    for definition in work_item_functions()
        .into_iter()
        .chain(symbols.program.macros())
    {
        section.extend([DW_MACRO_define.0, 0]);
        section.extend(definition.bytes().filter(|&byte| byte != 0));
        section.push(0);
    }
    section.extend([DW_MACRO_start_file.0, 0, 1, DW_MACRO_end_file.0, 0]);
    section
}
