//! Says what a costly access or branch does, and how to mend it where that is known.

use clstep_ir::address::Allocation;
use clstep_ir::{Module, Type, TypeId};
use clstep_runtime::{BANK_WIDTH, BANKS, Cost, CostKind, Launch, Price, SECTOR, WarpAccess};

/// The most elements that a row is padded by.
const MAX_PADDING: u64 = 8;
/// A shorter step between work-items is not taken for the length of a row.
const MIN_ROW: u64 = 8;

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
            pad_rows(launch.module(), access, &name)
                .or_else(|| pad_flat_rows(access, &name))
                .or_else(|| skew(access, &name)),
        ),
        _ => uncoalesced(launch, access, &name, verb),
    }
}

fn name(launch: &Launch, allocation: Allocation) -> String {
    let name = match allocation {
        Allocation::Parameter(index) => Some(launch.kernel().params[index as usize].name.clone()),
        Allocation::Variable(id) => Some(launch.module().variables[id].name.clone()),
        Allocation::Shared(index) => launch.shared_name(index).map(|it| it.0),
        Allocation::Null => None,
    };
    let name = name.filter(|it| !it.is_empty());
    name.map_or("the array".into(), |it| format!("`{it}`"))
}

/// The bytes from each work-item's access to the next one's.
fn steps(access: &WarpAccess) -> impl Iterator<Item = u64> {
    (access.offsets.windows(2)).map(|pair| pair[0].abs_diff(pair[1]))
}

/// A warp of a narrow group holds several rows, so only most of its steps are equal.
fn usual_step(access: &WarpAccess) -> Option<u64> {
    let mut steps = Vec::from_iter(steps(access));
    steps.sort_unstable();
    let mut runs = steps.chunk_by(u64::eq);
    Some(runs.find(|equal| 2 * equal.len() >= steps.len())?[0])
}

fn uncoalesced(
    launch: &Launch,
    access: &WarpAccess,
    name: &str,
    verb: &str,
) -> (String, Option<String>) {
    let Some(step) = usual_step(access) else {
        return (
            format!("neighbouring work-items {verb} scattered parts of {name}"),
            None,
        );
    };
    if step > access.size {
        let cure = match stepped_element(launch, access, step) {
            Some(Type::Record(_)) => format!("split {name} into one array for each member"),
            Some(Type::Vector(..)) => format!("{verb} whole vectors, or split {name} into one array for each component"),
            _ => "give neighbours along x neighbouring elements, if need be through a tile in local memory".into(),
        };
        return (
            format!("neighbouring work-items {verb} {name} {step} bytes apart"),
            Some(cure),
        );
    }
    let row = launch.range.local[0] * access.size;
    if row < SECTOR && steps(access).any(|it| it != step) {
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

/// The type of the array's elements, if neighbouring work-items take parts of neighbouring ones.
fn stepped_element<'a>(launch: &'a Launch, access: &WarpAccess, step: u64) -> Option<&'a Type> {
    let types = &launch.module().types;
    let mut ty: TypeId = match access.allocation {
        Allocation::Parameter(index) => {
            match *types.resolve(launch.kernel().params[index as usize].ty) {
                Type::Pointer { pointee, .. } => pointee,
                _ => return None,
            }
        }
        Allocation::Shared(index) => launch.shared_name(index)?.1?,
        _ => return None,
    };
    loop {
        ty = match *types.resolve(ty) {
            Type::Array {
                element, stride, ..
            } if stride == step => return Some(types.resolve(element)),
            Type::Array { element, .. } => element,
            Type::Record(id) if types.records[id].is_block => {
                let mut fields = types.records[id].fields.iter();
                fields.rfind(|it| it.offset <= access.offsets[0])?.ty
            }
            ref element => return (types.size(ty) == step).then_some(element),
        };
    }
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

/// The same for an array whose rows its type does not show.
fn pad_flat_rows(access: &WarpAccess, name: &str) -> Option<String> {
    let (row, size) = (usual_step(access)?, access.size);
    let helps = size >= BANK_WIDTH
        && row >= MIN_ROW * size
        && row % size == 0
        && waste_after(access, |it| it + it / row * size) < access.wasted;
    let length = row / size;
    helps.then(|| {
        format!(
            "pad each row of {name} from {length} to {} elements",
            length + 1
        )
    })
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
