//! Says what a costly access or branch does, and how to mend it where that is known.

use clstep_ir::address::Allocation;
use clstep_ir::{Module, Type};
use clstep_runtime::{BANK_WIDTH, BANKS, Cost, CostKind, Launch, Price, SECTOR, WarpAccess};

/// The most elements that a row is padded by.
const MAX_PADDING: u64 = 8;

pub(crate) fn explain(
    launch: &Launch,
    kind: CostKind,
    is_write: bool,
    cost: &Cost,
    width: u32,
) -> (String, Option<String>) {
    let Some(access) = &cost.worst else {
        let cure = format!("have each run of {width} neighbouring work-items take the same side");
        return (
            "a warp's work-items take different sides".into(),
            Some(cure),
        );
    };
    let (name, verb) = (
        name(launch, access.allocation),
        if is_write { "write" } else { "read" },
    );
    match kind {
        CostKind::BankConflict => (
            format!("a warp's work-items {verb} different words of one bank in {name}"),
            pad_rows(launch.module(), access, &name).or_else(|| skew(access, &name)),
        ),
        _ => uncoalesced(launch, access, &name, verb),
    }
}

fn name(launch: &Launch, allocation: Allocation) -> String {
    let name = match allocation {
        Allocation::Parameter(index) => &launch.kernel().params[index as usize].name,
        Allocation::Variable(id) => &launch.module().variables[id].name,
        _ => "",
    };
    match name {
        "" => "its memory".into(),
        _ => format!("`{name}`"),
    }
}

fn uncoalesced(
    launch: &Launch,
    access: &WarpAccess,
    name: &str,
    verb: &str,
) -> (String, Option<String>) {
    // A warp of a narrow group holds several rows, so only most of its steps are equal.
    let steps = access
        .offsets
        .windows(2)
        .map(|pair| pair[0].abs_diff(pair[1]));
    let mut steps: Vec<u64> = steps.collect();
    steps.sort_unstable();
    let usual = steps
        .chunk_by(u64::eq)
        .find(|equal| 2 * equal.len() >= steps.len());
    let Some(step) = usual.map(|equal| equal[0]) else {
        return (
            format!("neighbouring work-items {verb} scattered parts of {name}"),
            None,
        );
    };
    if step > access.size {
        let cure = match record_size(launch, access.allocation) == Some(step) {
            true => format!("split {name} into one array for each member"),
            false => "give neighbours along x neighbouring elements, if need be through a tile in local memory".into(),
        };
        return (
            format!("neighbouring work-items {verb} {name} {step} bytes apart"),
            Some(cure),
        );
    }
    let row = launch.range.local[0] * access.size;
    if row < SECTOR && steps.iter().any(|&it| it != step) {
        let least = SECTOR.div_ceil(access.size);
        let cure = format!("make work-groups at least {least} wide along x");
        return (
            format!("a row of a work-group covers only {row} bytes of {name}"),
            Some(cure),
        );
    }
    let cure = format!("start each warp's part of {name} at a multiple of {SECTOR} bytes");
    (
        format!("a warp's work-items {verb} {name} from the middle of a sector"),
        Some(cure),
    )
}

/// The size of a buffer's elements, if they are structs.
fn record_size(launch: &Launch, allocation: Allocation) -> Option<u64> {
    let (Allocation::Parameter(index), types) = (allocation, &launch.module().types) else {
        return None;
    };
    let mut ty = launch.kernel().params[index as usize].ty;
    while let Type::Pointer { pointee: inner, .. } | Type::Array { element: inner, .. } =
        *types.resolve(ty)
    {
        ty = inner;
    }
    matches!(types.resolve(ty), Type::Record(_)).then(|| types.size(ty))
}

/// What the access would waste if its elements lay elsewhere.
fn waste_after(access: &WarpAccess, moved: impl Fn(u64) -> u64) -> u64 {
    let mut offsets: Vec<u64> = access.offsets.iter().map(|&it| moved(it)).collect();
    offsets.sort_unstable();
    Price::of_banks(&offsets, access.size).wasted
}

/// The least padding of an array's last dimension that helps most.
fn pad_rows(module: &Module, access: &WarpAccess, name: &str) -> Option<String> {
    let Allocation::Variable(id) = access.allocation else {
        return None;
    };
    let (mut ty, mut lengths, mut element_size) = (module.variables[id].ty, Vec::new(), 0);
    while let Type::Array {
        element,
        length,
        stride,
    } = *module.types.resolve(ty)
    {
        lengths.push(length);
        (ty, element_size) = (element, stride);
    }
    let [_, .., last] = &mut lengths[..] else {
        return None;
    };
    let row = (*last * element_size).max(1);
    let waste = |padding| waste_after(access, |it| it + it / row * padding * element_size);
    let (wasted, padding) = (1..=MAX_PADDING).map(|it| (waste(it), it)).min()?;
    *last += padding;
    let shape = String::from_iter(lengths.iter().map(|length| format!("[{length}]")));
    (wasted < access.wasted).then(|| format!("pad {name} to {shape}"))
}

/// A gap after each round of the banks.
fn skew(access: &WarpAccess, name: &str) -> Option<String> {
    let (round, gap) = (BANKS * BANK_WIDTH, access.size.max(BANK_WIDTH));
    let helps = access.size == gap
        && round % gap == 0
        && waste_after(access, |it| it + it / round * gap) < access.wasted;
    helps.then(|| {
        format!(
            "make {name} longer, and keep element i at i + i / {}",
            round / gap
        )
    })
}
