//! The two sides compiled different text, because a conditional of the preprocessor went both ways.

use anyhow::Result;
use clstep_compiler::Target;
use clstep_ir::Span;
use clstep_launch::{Snapshot, Source};
use clstep_runtime::Location;
use clstep_runtime::Program;

use super::Cause;
use crate::Device;
use crate::compare::case::{Case, Trial, Wrong};
use crate::driver::Placement;

pub(super) fn find(case: &Case, wrong: &Wrong) -> Option<Cause> {
    by_macro(case, wrong).or_else(|| by_branch(case, case.device?).ok()?)
}

/// Gives a macro that the source tests the device's value or, where that is unknown, another.
fn by_macro(case: &Case, wrong: &Wrong) -> Option<Cause> {
    let theirs = case.profile.target();
    case.source
        .tested_macros(case.target)
        .into_iter()
        .find_map(|name| {
            let ours = case.target.macros.get(&name);
            let values = match theirs.macros.get(&name) {
                Some(value) if Some(value) == ours => return None,
                Some(value) => vec![value.clone()],
                None if case.device.is_some() => return None,
                None => vec![Some("1".into()), None],
            };
            let is_known = values.len() == 1;
            let value = values.into_iter().find(|value| {
                let mut target: Target = case.target.clone();
                target.macros.insert(name.clone(), value.clone());
                let program = case
                    .source
                    .compile(&target, &[])
                    .and_then(|built| Ok(Program::new(built.module)?));
                program
                    .and_then(|program| {
                        case.run(&Trial {
                            program,
                            ..case.trial()
                        })
                    })
                    .is_ok_and(|run| {
                        case.wrong(&run).is_empty()
                            || is_known && super::is_most(&case.changes(wrong, &run))
                    })
            })?;
            let setting = value.map_or("undefined".into(), |value| format!("defined as {value}"));
            let message = format!(
                "the two sides compiled different text: on the device, {name} is {setting}"
            );
            let location = directives(case)
                .into_iter()
                .map(|(_, at)| at)
                .find(|at| at.line_text.contains(&name));
            Some(Cause::new("source", location, message).with("macro", &name))
        })
}

/// Has both compilers say which branches of the conditionals they took.
fn by_branch(case: &Case, device: &Device) -> Result<Option<Cause>> {
    let mut directives = directives(case);
    directives.retain(|(span, _)| case.module().sources[span.file].name == case.source.name);
    if directives.is_empty() {
        return Ok(None);
    }
    let (mut text, mut report) = (case.source.text.clone(), String::new());
    for (at, (span, _)) in directives.iter().enumerate().rev() {
        text.insert_str(span.end as usize, &format!("\n#define CLSTEP_TOOK_{at}"));
        report += &format!("#ifdef CLSTEP_TOOK_{at}\nclstep_took[{at}] = 1;\n#endif\n");
    }
    text += &format!("\nkernel void clstep_branches(global uchar *clstep_took) {{\n{report}}}\n");
    let source = Source {
        text,
        ..case.source.clone()
    };
    let snapshot = Snapshot::of_buffers("clstep_branches", 1, [vec![0; directives.len()]]);

    let theirs = device.run(&device.build(&source)?, &snapshot, Placement::Plain)?;
    let program = Program::new(source.compile(case.target, &[])?.module)?;
    let probe = Case {
        snapshot: &snapshot,
        program,
        ..case.clone()
    };
    let ours = probe.run(&probe.trial())?.memories;
    Ok((0..directives.len())
        .find(|&at| ours[0][at] != theirs[0][at])
        .map(|at| {
            let side = if theirs[0][at] == 1 {
                "device's compiler"
            } else {
                "emulator"
            };
            let message =
                format!("the two sides compiled different text: only the {side} takes this branch");
            Cause::new("source", Some(directives[at].1.clone()), message)
        }))
}

/// Each `#if`, `#elif` and `#else`, up to the end of its last line.
fn directives(case: &Case) -> Vec<(Span, Location)> {
    let mut found = Vec::new();
    for (id, file) in case.module().sources.iter() {
        let starts = file.line_starts();
        for (index, &start) in starts.iter().enumerate() {
            let word = file
                .line_text(index)
                .trim_start()
                .strip_prefix('#')
                .map(str::trim_start);
            if word.is_some_and(|word| word.starts_with("if") || word.starts_with("el")) {
                let last = (index..starts.len())
                    .find(|&at| !file.line_text(at).ends_with('\\'))
                    .unwrap_or(index);
                let span = Span {
                    file: id,
                    start,
                    end: starts[last] + file.line_text(last).len() as u32,
                };
                found.push((span, case.locate(span)));
            }
        }
    }
    found
}
