//! A finding that reaches a wrong element.
//!
//! The experiment corrupts what the finding's line stores, returns or decides, in the work-item
//! that met it, and sees whether a wrong element changes. A fault whose effect on a device has no
//! path in the source, such as a write past an end, cannot be followed in this way. It is named
//! when no other finding is.

use clstep_ir::{Binary, Builder, Cast, Compare, Module, Op, Query, Span, Terminator, Ty, Value};
use clstep_runtime::{Checks, Finding, Kind, Location};

use super::cause::Cause;
use crate::experiment::{Case, Mismatches, Run, Trial, program_of, with_builder};

/// `depends_on_order` says that another schedule has already changed the wrong elements.
pub(super) fn find(
    case: &Case,
    ours: &Run,
    wrong: &Mismatches,
    depends_on_order: bool,
) -> Vec<Cause> {
    // A device may read anything where robust access makes an overrun legal.
    let checks = Checks::ALL.without(Kind::Nan);
    let checked = case.run(&Trial {
        checks,
        ..case.trial()
    });
    let findings = checked.as_ref().map_or(&ours.findings, |run| &run.findings);
    // These experiments run without the freedoms, so they are compared with the plain run.
    let mut wrong = Mismatches {
        numbers: wrong.numbers.clone(),
        printed: case.print_difference(ours),
    };
    for (at, bits) in case.bits_in(&wrong, &ours.memories).into_iter().enumerate() {
        wrong.numbers[at].1.ours = bits;
    }

    let reaching = findings.iter().filter(|finding| {
        finding.kind == Kind::DataRace && depends_on_order || reaches(case, finding, &wrong)
    });
    let mut causes: Vec<Cause> = reaching
        .map(|f| Cause::of_finding(f, "this reaches the wrong result"))
        .collect();
    if causes.is_empty() && !depends_on_order {
        let can_change_anything = |finding: &&Finding| match finding.kind {
            Kind::BarrierDivergence | Kind::AsyncCopy => true,
            // A module may give a read and a store of its value the same place.
            Kind::OutOfBounds if case.is_shader() => finding.fault.is_write() == Some(true),
            Kind::OutOfBounds => finding.location().is_some_and(|at| is_write(case, at)),
            _ => false,
        };
        let unbounded = findings.iter().filter(can_change_anything);
        causes.extend(
            unbounded.map(|finding| {
                Cause::of_finding(finding, "on a device this can change any result")
            }),
        );
    }
    causes
}

fn is_write(case: &Case, at: &Location) -> bool {
    case.insts().iter().any(|inst| {
        let writes = matches!(
            inst.op,
            Op::Store(_) | Op::Copy { .. } | Op::Atomic(_) | Op::WriteImage(_)
        );
        writes && case.locate(inst.span) == *at
    })
}

fn reaches(case: &Case, finding: &Finding, wrong: &Mismatches) -> bool {
    let related = finding
        .related
        .iter()
        .filter(|_| finding.kind == Kind::DataRace);
    let lines: Vec<&Location> = finding
        .location()
        .into_iter()
        .chain(related.map(|r| &r.location))
        .collect();
    let changes = |work_item| {
        let program = program_of(corrupt(case.module(), &lines, work_item)).ok()?;
        case.run(&Trial {
            program,
            time_factor: 5,
            ..case.trial()
        })
        .ok()
        .map(|run| case.changes(wrong, &run))
    };
    // If the corrupted kernel never ends, the line controls a loop, and so all that follows it.
    let Some(by_first) = changes(finding.work_item) else {
        return true;
    };
    // The first work-item's fault may be harmless. If the finding is frequent enough to account for
    // the wrong numbers, all work-items are corrupted, and the first wrong number must change.
    let is_frequent = finding.count > 1 && finding.count >= wrong.numbers.len() as u64 / 16;
    by_first.contains(&true)
        || is_frequent && changes(None).is_none_or(|by_all| by_all.first() == Some(&true))
}

/// The module, with these lines giving other values in this work-item, or in all.
fn corrupt(module: &Module, lines: &[&Location], work_item: Option<[u64; 3]>) -> Module {
    let is_on_line = |span: Span| {
        let position = module.sources.position(span);
        lines
            .iter()
            .any(|at| at.line == position.line && at.file == position.file)
    };
    let mut corrupted = module.clone();
    for function in corrupted
        .functions
        .values_mut()
        .filter(|function| !function.is_builtin)
    {
        with_builder(function, |builder| {
            corrupt_lines(builder, is_on_line, work_item)
        });
    }
    corrupted
}

fn corrupt_lines(
    builder: &mut Builder,
    is_on_line: impl Fn(Span) -> bool,
    work_item: Option<[u64; 3]>,
) {
    for block in builder.function.blocks.keys() {
        builder.block = block;
        for mut inst in std::mem::take(&mut builder.function.blocks[block].insts) {
            // The operands before this one are addresses, coordinates and memory orders.
            let first_value = match inst.op {
                Op::Store(_) => 1,
                Op::Atomic(_) => 3,
                Op::WriteImage(_) => 4,
                Op::Print(_) | Op::Call(_) => 0,
                _ => inst.args.len(),
            };
            if first_value < inst.args.len() && is_on_line(inst.span) {
                builder.span = inst.span;
                inst.args[first_value..]
                    .iter_mut()
                    .for_each(|arg| *arg = corrupt_value(builder, *arg, work_item));
            }
            builder.function.blocks[block].insts.push(inst);
        }
        let mut end = std::mem::take(&mut builder.function.blocks[block].end);
        let decided = match &mut end {
            Terminator::Branch {
                condition: value, ..
            }
            | Terminator::Switch { value, .. } => std::slice::from_mut(value),
            Terminator::Return(values) => values,
            _ => &mut [],
        };
        if !decided.is_empty() && is_on_line(builder.function.blocks[block].end_span) {
            decided
                .iter_mut()
                .for_each(|value| *value = corrupt_value(builder, *value, work_item));
        }
        builder.function.blocks[block].end = end;
    }
}

/// A value that differs from this one in the work-item, and is the same elsewhere.
fn corrupt_value(builder: &mut Builder, value: Value, work_item: Option<[u64; 3]>) -> Value {
    let ty = builder.ty(value);
    let changed = match ty {
        Ty::Ptr => return value,
        Ty::F32 | Ty::F64 => {
            let bits = builder.cast(Cast::Bits, value, ty.as_int());
            let exponent = builder.constant(ty.as_int(), 0x41 << (ty.bits() - 8));
            let flipped = builder.binary(Binary::Xor, bits, exponent);
            builder.cast(Cast::Bits, flipped, ty)
        }
        Ty::Bool => builder.unary(clstep_ir::Unary::Not, value),
        _ => {
            let step = builder.constant(ty, 0x1001);
            builder.binary(Binary::Add, value, step)
        }
    };
    (0..)
        .zip(work_item.into_iter().flatten())
        .fold(changed, |changed, (axis, id)| {
            let (axis, id) = (
                builder.constant(Ty::I32, axis),
                builder.constant(Ty::I64, id),
            );
            let here = builder.value(Op::WorkItem(Query::GlobalId), &[axis], Ty::I64);
            let is_it = builder.compare(Compare::Eq, here, id);
            builder.select(is_it, changed, value)
        })
}
