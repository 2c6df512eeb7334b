//! A finding that reaches a wrong element.
//!
//! The experiment spoils what the finding's line stores, returns or decides, in the work-item that
//! met it, and sees whether a wrong element changes. A fault whose effect on a device has no path
//! in the source, such as a write past an end, cannot be followed so; it is named when nothing
//! else is.

use clstep_ir::{
    Binary, Builder, Cast, Compare, Function, Module, Op, Query, Span, Terminator, Ty, Value,
};
use clstep_runtime::{Checks, Finding, Kind, Location};

use super::{Cause, program_of};
use crate::compare::case::{Case, Run, Trial, Wrong};

/// `depends_on_order` says that another schedule has already changed the wrong elements.
pub(super) fn find(case: &Case, ours: &Run, wrong: &Wrong, depends_on_order: bool) -> Vec<Cause> {
    let checks = Checks::DEFAULT.with(Kind::Conversion).with(Kind::Overflow);
    let checked = case.run(&Trial {
        checks,
        ..case.trial()
    });
    let findings = checked.as_ref().map_or(&ours.findings, |run| &run.findings);
    // What the freedoms moved must not be taken for the experiment's effect.
    let mut wrong = Wrong {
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
        let is_wild = |finding: &&Finding| match finding.kind {
            Kind::BarrierDivergence | Kind::AsyncCopy => true,
            Kind::OutOfBounds => finding.location().is_some_and(|at| is_write(case, at)),
            _ => false,
        };
        let wild = findings.iter().filter(is_wild);
        causes.extend(
            wild.map(|finding| {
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

fn reaches(case: &Case, finding: &Finding, wrong: &Wrong) -> bool {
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
        let program = program_of(spoil(case.module(), &lines, work_item)).ok()?;
        case.run(&Trial {
            program,
            patience: 5,
            ..case.trial()
        })
        .ok()
        .map(|run| case.changes(wrong, &run))
    };
    // A spoiled loop that never ends has decided everything after it.
    let Some(by_first) = changes(finding.work_item) else {
        return true;
    };
    by_first.contains(&true)
        || finding.count > 1
            && finding.count >= wrong.numbers.len() as u64 / 16
            && changes(None).is_none_or(|by_all| by_all.first() == Some(&true))
}

/// The module, with these lines giving other values in this work-item, or in all.
fn spoil(module: &Module, lines: &[&Location], work_item: Option<[u64; 3]>) -> Module {
    let is_on_line = |span: Span| {
        let position = module.sources.position(span);
        lines
            .iter()
            .any(|at| at.line == position.line && at.file == position.file)
    };
    let mut spoiled = module.clone();
    for function in spoiled
        .functions
        .values_mut()
        .filter(|function| !function.is_builtin)
    {
        let mut builder = Builder::new(std::mem::replace(
            function,
            Function::new("", Span::default(), &[], &[]),
        ));
        for block in builder.function.blocks.keys() {
            builder.block = block;
            for mut inst in std::mem::take(&mut builder.function.blocks[block].insts) {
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
                        .for_each(|arg| *arg = other(&mut builder, *arg, work_item));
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
                    .for_each(|value| *value = other(&mut builder, *value, work_item));
            }
            builder.function.blocks[block].end = end;
        }
        *function = builder.function;
    }
    spoiled
}

/// A value that differs from this one in the work-item, and is the same elsewhere.
fn other(builder: &mut Builder, value: Value, work_item: Option<[u64; 3]>) -> Value {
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
