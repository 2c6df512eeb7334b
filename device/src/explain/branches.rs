//! The two sides compiled different text, because a conditional of the preprocessor went both ways.

use anyhow::Result;
use clstep_compiler::Target;
use clstep_compiler::opencl_c::rewrite;
use clstep_launch::{Snapshot, Source};
use clstep_runtime::Program;

use super::cause::{Cause, CauseKind};
use crate::device::{Device, Placement};
use crate::experiment::{Case, Mismatches, Run, Trial, is_most};

pub(super) fn find(case: &Case, wrong: &Mismatches) -> Option<Cause> {
    let theirs = case.profile.target();
    let mut macros = case.source.tested_macros(case.target).into_iter();
    macros
        .find_map(|name| by_macro(case, wrong, &name, &theirs))
        .or_else(|| by_branch(case, case.device?).ok()?)
}

/// Gives a macro the device's value or, where a capture does not hold that, the likely ones.
fn by_macro(case: &Case, wrong: &Mismatches, name: &str, theirs: &Target) -> Option<Cause> {
    let known = theirs.macros.get(name);
    let values = match known {
        Some(_) if known == case.target.macros.get(name) => return None,
        Some(value) => vec![value.clone()],
        None if case.device.is_some() => return None,
        None => vec![Some("1".into()), None],
    };
    // A guess must reproduce the device. The device's own value need only matter.
    let explains = |run: Run| {
        case.wrong(&run).is_empty() || known.is_some() && is_most(&case.changes(wrong, &run))
    };
    let mut values = values.into_iter();
    let value = values.find(|value| run_with_macro(case, name, value).is_ok_and(explains))?;

    let setting = value.map_or("undefined".into(), |value| format!("defined as {value}"));
    let message =
        format!("the two sides compiled different text: on the device, {name} is {setting}");
    let mut conditionals = rewrite::conditionals(&case.module().sources).into_iter();
    let test = conditionals.find(|it| it.names.iter().any(|tested| tested == name));
    let location = test.map(|it| case.locate(it.span));
    Some(Cause::new(CauseKind::Source, location, message).with("macro", name))
}

fn run_with_macro(case: &Case, name: &str, value: &Option<String>) -> Result<Run> {
    let mut target = case.target.clone();
    target.macros.insert(name.into(), value.clone());
    case.run(&Trial {
        program: Program::new(case.source.compile(&target, &[])?.module)?,
        ..case.trial()
    })
}

/// Has both compilers say which branches of the main file's conditionals they took.
fn by_branch(case: &Case, device: &dyn Device) -> Result<Option<Cause>> {
    let sources = &case.module().sources;
    let mut conditionals = rewrite::conditionals(sources);
    conditionals.retain(|it| sources[it.span.file].name == case.source.name);
    if conditionals.is_empty() || case.source.spirv.is_some() {
        return Ok(None);
    }
    let source = Source {
        text: rewrite::report_branches(&case.source.text, &conditionals),
        ..case.source.clone()
    };
    let snapshot = Snapshot::of_buffers(rewrite::BRANCH_KERNEL, 1, [vec![0; conditionals.len()]]);
    let theirs = &device.build(&source)?.run(&snapshot, Placement::Plain)?[0];
    let program = Program::new(source.compile(case.target, &[])?.module)?;
    let ours = &case.run_helper(program, &snapshot)?[0];

    let Some(at) = (0..conditionals.len()).find(|&at| ours[at] != theirs[at]) else {
        return Ok(None);
    };
    let side = match theirs[at] {
        1 => "device's compiler",
        _ => "emulator",
    };
    let message =
        format!("the two sides compiled different text: only the {side} takes this branch");
    let location = case.locate(conditionals[at].span);
    Ok(Some(Cause::new(CauseKind::Source, Some(location), message)))
}
