//! The shared allocations of a launch, which are compared like the buffers among its arguments.
//!
//! An allocation has no type. It takes that of an argument which points to it, or else one that
//! fits what the kernel stores in it.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;
use clstep_ir::{Module, Op, Scalar, Span, Ty, Type};
use clstep_launch::Layout;

use super::case::Case;
use super::writer::observe_writes;

/// Where a comparison speaks of parameters, the allocations are numbered from here.
pub(super) const FIRST_SHARED: usize = 1 << 20;
/// How many of the writes to an allocation decide its type.
const SAMPLED_WRITES: usize = 64;

/// The bytes of an allocation that no pointer parameter covers.
pub(crate) struct SharedPart {
    pub name: String,
    pub layout: Layout,
    pub memory: usize,
    pub window: Range<usize>,
    /// Whether an argument gives it its name.
    pub is_named: bool,
}

impl SharedPart {
    pub fn all(case: &Case, ours: &[Vec<u8>]) -> Result<Vec<SharedPart>> {
        let (snapshot, module) = (case.snapshot, case.module());
        if snapshot.addressed.is_empty() {
            return Ok(Vec::new());
        }
        let launch = case.prepare(&case.program)?.launch;
        let addresses = launch.shared.all().into_iter().map(|it| it.address);
        let indices: HashMap<u64, u32> = addresses.zip(0..).collect();
        let windows = Vec::from_iter(snapshot.args.iter().filter_map(|arg| arg.window()));
        let mut parts = Vec::new();
        for (at, it) in snapshot.addressed.iter().enumerate() {
            let Some((name, element)) = indices
                .get(&it.address)
                .and_then(|&it| launch.shared_name(it))
            else {
                continue;
            };
            let (start, end) = (it.range.start as usize, it.range.end as usize);
            let tails = windows
                .iter()
                .filter(|(memory, window)| *memory == it.memory && window.end >= end);
            let window = start..tails.fold(end, |end, (_, window)| end.min(window.start));
            let layout = element.map_or(Layout::scalar(Scalar::UChar), |ty| {
                Layout::of(&module.types, ty)
            });
            if !window.is_empty() {
                parts.push(SharedPart {
                    is_named: name != it.name_at(at),
                    name,
                    layout,
                    memory: it.memory,
                    window,
                });
            }
        }
        guess_layouts(case, ours, &mut parts)?;
        Ok(parts)
    }
}

/// Gives the parts that differ, and are only known as bytes, a layout that fits their writes.
fn guess_layouts(case: &Case, ours: &[Vec<u8>], parts: &mut [SharedPart]) -> Result<()> {
    let mut by_memory: HashMap<usize, Vec<usize>> = HashMap::new();
    for (at, part) in parts.iter().enumerate() {
        let [ours, theirs] =
            [ours, &case.theirs.memories].map(|it| &it[part.memory][part.window.clone()]);
        if part.layout.size == 1 && ours != theirs {
            by_memory.entry(part.memory).or_default().push(at);
        }
    }
    if by_memory.is_empty() {
        return Ok(());
    }
    let (stored, mut writes) = (stored_types(case.module()), vec![Vec::new(); parts.len()]);
    observe_writes(
        case,
        &Vec::from_iter(by_memory.keys().copied()),
        |memory, bytes, access| {
            let mut candidates = by_memory.get(&memory).into_iter().flatten();
            let Some(&at) = candidates.find(|&&at| parts[at].window.contains(&bytes.start)) else {
                return;
            };
            let types = stored.get(&access.span).into_iter().flatten();
            let fitting = types.filter(|ty| access.size.is_multiple_of(ty.size().into()));
            if writes[at].len() < SAMPLED_WRITES
                && let Some(&ty) = fitting.max_by_key(|ty| (ty.is_float(), ty.size()))
            {
                writes[at].push((bytes.start - parts[at].window.start, scalar_of(ty)));
            }
        },
    )?;
    let records = pointed_records(case.module());
    for (part, writes) in parts.iter_mut().zip(writes) {
        let Some(&(_, first)) = writes.first() else {
            continue;
        };
        let (size, plain) = (part.window.len(), Layout::scalar(first));
        let fits = |layout: &&Layout| {
            let has_slot = |&(offset, scalar): &(usize, Scalar)| {
                let mut slots = layout
                    .slots
                    .iter()
                    .filter(|it| it.offset == offset % layout.size);
                slots.any(|it| {
                    it.scalar.size() == scalar.size() && it.scalar.is_float() == scalar.is_float()
                })
            };
            size.is_multiple_of(layout.size) && writes.iter().all(has_slot)
        };
        let single = records.iter().filter(|it| it.size == size);
        if let Some(layout) = single.chain([&plain]).chain(&records).find(fits) {
            part.layout = layout.clone();
        }
    }
    Ok(())
}

/// The types of the values that each place in the source may write.
fn stored_types(module: &Module) -> HashMap<Span, Vec<Ty>> {
    let mut stored: HashMap<Span, Vec<Ty>> = HashMap::new();
    for function in module.functions.values() {
        for inst in function.insts() {
            let types = inst.args.iter().map(|&arg| function.values[arg]);
            let types: Vec<Ty> = match inst.op {
                Op::Store(_) | Op::Atomic(_) => types.skip(1).collect(),
                Op::Call(_) => types.filter(|it| it.is_float()).collect(),
                _ => continue,
            };
            stored.entry(inst.span).or_default().extend(types);
        }
    }
    stored
}

/// The layouts of the structs that the program has pointers to.
fn pointed_records(module: &Module) -> Vec<Layout> {
    let types = &module.types;
    let pointees = types.iter().filter_map(|(_, ty)| match *ty {
        Type::Pointer {
            pointee,
            space: clstep_ir::Space::Global,
            ..
        } => Some(pointee),
        _ => None,
    });
    let records = pointees.filter(|&it| matches!(types.resolve(it), Type::Record(_)));
    records.map(|it| Layout::of(types, it)).collect()
}

fn scalar_of(ty: Ty) -> Scalar {
    match ty {
        Ty::Bool | Ty::I8 => Scalar::UChar,
        Ty::I16 => Scalar::Short,
        Ty::I32 => Scalar::Int,
        Ty::I64 => Scalar::Long,
        Ty::Ptr => Scalar::ULong,
        Ty::F32 => Scalar::Float,
        Ty::F64 => Scalar::Double,
    }
}
