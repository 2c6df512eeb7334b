//! Tells padding from data that a buffer's element type does not list.
//!
//! A device may leave anything in padding. But the same bytes may be another member of a union, or
//! the items of an open-ended array, or be reached through a cast.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use anyhow::Result;
use clstep_ir::{Op, Scalar, Span, Type, TypeId, Types};
use clstep_launch::{Contents, Layout, Slot};

use super::case::Case;
use super::writer::observe_writes;

/// For each parameter, the bytes outside its layout that differ and are data.
#[derive(Default)]
pub(crate) struct UnlistedData(BTreeMap<usize, Unlisted>);

struct Unlisted {
    /// Counted from the start of the argument.
    bytes: BTreeSet<usize>,
    /// Where they lie in their elements. Each gets a slot after those of the layout.
    offsets: BTreeSet<usize>,
}

impl UnlistedData {
    /// A byte is data if the kernel stores a value in it. A copy of a whole struct also moves
    /// padding, so that counts only under `--exact`, and only where the byte can hold data.
    pub fn find(case: &Case, ours: &[Vec<u8>]) -> Result<UnlistedData> {
        let buffers = case.contents(ours).into_iter();
        let mut differing = Vec::new();
        for ((parameter, ours), (_, theirs)) in buffers.zip(case.contents(&case.theirs.memories)) {
            let (size, gaps) = (ours.layout.size, gaps(&ours.layout));
            let starts = (0..ours.bytes.len()).step_by(size);
            let bytes = starts.flat_map(|start| gaps.iter().map(move |gap| start + gap));
            let differs = |&byte: &usize| ours.bytes[byte] != theirs.bytes[byte];
            if !gaps.is_empty() && ours.bytes != theirs.bytes {
                let bytes: Vec<usize> = bytes.filter(differs).collect();
                differing.extend((!bytes.is_empty()).then_some((parameter, size, bytes)));
            }
        }
        if differing.is_empty() {
            return Ok(UnlistedData::default());
        }

        let memories = differing
            .iter()
            .map(|(parameter, ..)| case.window(*parameter).0);
        let writes = last_writes(case, memories.collect())?;
        let (types, params) = (&case.module().types, &case.signature().kernel.params);
        let mut found = UnlistedData::default();
        for (parameter, size, mut bytes) in differing {
            let (memory, window) = case.window(parameter);
            let can_hold_data = |byte: usize| match params
                .get(parameter)
                .map(|it| types.resolve(it.ty))
            {
                Some(&Type::Pointer { pointee, .. }) => can_hold_data(types, pointee, byte as u64),
                _ => false,
            };
            bytes.retain(|&byte| match writes[&memory][window.start + byte] {
                LastWrite::None => false,
                LastWrite::Whole => case.tolerance.exact && can_hold_data(byte),
                LastWrite::Value => true,
            });
            let offsets = bytes.iter().map(|byte| byte % size).collect();
            let bytes = bytes.into_iter().collect();
            found.0.insert(parameter, Unlisted { bytes, offsets });
        }
        Ok(found)
    }

    /// Gives a parameter's layout a slot for each of these bytes.
    pub(super) fn add_slots(&self, parameter: usize, contents: &mut Contents) {
        let offsets = self.0.get(&parameter).into_iter();
        let slots = offsets.flat_map(|it| &it.offsets).map(|&offset| Slot {
            offset,
            scalar: Scalar::UChar,
            member: format!(", byte {offset}"),
        });
        contents.layout.slots.extend(slots);
    }

    /// Whether a slot that was added for other elements is mere padding in this one.
    pub(super) fn is_padding(
        &self,
        parameter: usize,
        layout: &Layout,
        index: usize,
        slot: usize,
    ) -> bool {
        self.0.get(&parameter).is_some_and(|it| {
            let byte = index * layout.size + layout.slots[slot].offset;
            slot + it.offsets.len() >= layout.slots.len() && !it.bytes.contains(&byte)
        })
    }
}

/// The offsets in an element that no slot covers.
fn gaps(layout: &Layout) -> Vec<usize> {
    let mut is_gap = vec![true; layout.size];
    for slot in &layout.slots {
        is_gap[slot.offset..][..slot.scalar.size() as usize].fill(false);
    }
    (0..layout.size).filter(|&at| is_gap[at]).collect()
}

#[derive(Clone, Copy)]
enum LastWrite {
    None,
    /// Of a whole struct or array.
    Whole,
    Value,
}

/// How each byte of these memories was written last.
fn last_writes(case: &Case, memories: Vec<usize>) -> Result<BTreeMap<usize, Vec<LastWrite>>> {
    let insts = case.insts().into_iter();
    let wholes =
        insts.filter(|it| matches!(it.op, Op::Copy { .. } | Op::Zero(_) | Op::AsyncCopy { .. }));
    let wholes: HashSet<Span> = wholes.map(|inst| inst.span).collect();
    let blank = |&memory: &usize| {
        let size = case.snapshot.memories[memory].bytes.len();
        (memory, vec![LastWrite::None; size])
    };
    let mut writes: BTreeMap<_, _> = memories.iter().map(blank).collect();
    observe_writes(case, &memories, |memory, bytes: Range<usize>, access| {
        let bytes = writes.get_mut(&memory).and_then(|all| all.get_mut(bytes));
        bytes
            .unwrap_or_default()
            .fill(match wholes.contains(&access.span) {
                true => LastWrite::Whole,
                false => LastWrite::Value,
            });
    })?;
    Ok(writes)
}

/// Whether some member covers this byte of an array of `ty`.
fn can_hold_data(types: &Types, ty: TypeId, byte: u64) -> bool {
    let Some(offset) = byte.checked_rem(types.size(ty)) else {
        return false;
    };
    match *types.resolve(ty) {
        Type::Vector(scalar, lanes) => offset < u64::from(lanes) * scalar.size(),
        Type::Array { element, .. } => can_hold_data(types, element, offset),
        Type::Record(id) => types.records[id].fields.iter().any(|field| {
            let within = |byte: u64| byte.checked_sub(field.offset);
            match (types.resolve(field.ty), types.size(field.ty)) {
                (&Type::Array { element, .. }, 0) => {
                    within(byte).is_some_and(|byte| can_hold_data(types, element, byte))
                }
                (_, size) => within(offset)
                    .is_some_and(|byte| byte < size && can_hold_data(types, field.ty, byte)),
            }
        }),
        _ => true,
    }
}
