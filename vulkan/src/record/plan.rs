//! A recorded dispatch, and how its snapshot is made from what the device has copied.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use anyhow::{Context, Result, ensure};
use clstep_launch::{Addressed, Arg, Outcome, Profile, Snapshot};

use super::resources::{Changeable, Role, Window};
use crate::objects::{Pin, new_id};
use crate::staging::Staged;
use crate::{Dispatch, Launch, Place, Storage};

pub struct Recorded {
    pub name: String,
    pub watch: Watch,
}

pub enum Watch {
    /// No launch of it can be needed.
    Unwanted,
    /// Why it cannot be handed over.
    Refused(String),
    Planned(Box<Plan>),
}

pub struct Plan {
    /// The device sets it once the inputs are copied.
    pub began: Staged,
    /// And this, once the outputs are.
    pub ended: Staged,
    /// Its submits that are not yet handed over.
    pub runs: AtomicU32,
    /// Whether two of them may have used its staging at once.
    pub is_spoiled: AtomicBool,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Copies(Box<Copies>),
    /// Two timestamps, for a trace, and the nanoseconds in their unit.
    Times(Staged, f32),
}

#[derive(Clone)]
pub struct Copies {
    /// Without the bytes that the device copies.
    pub(super) snapshot: Snapshot,
    pub(super) memories: Vec<Memory>,
    pub(super) indirect: Option<(Place, Vec<Staged>)>,
    /// The word of conditional rendering, and whether it is inverted.
    pub(super) condition: Option<(Vec<Staged>, bool)>,
    pub(super) device: Arc<Profile>,
    pub(super) changeable: Vec<Changeable>,
    /// If the shader uses device addresses: when the buffers that have them were listed.
    pub addresses_listed: Option<u64>,
    pub(super) _pins: Vec<Pin>,
}

#[derive(Clone)]
pub(super) struct Memory {
    place: Place,
    name: Option<String>,
    pub parts: Vec<Place>,
    pub before: Vec<Staged>,
    pub after: Vec<Staged>,
}

impl Recorded {
    pub fn plan(&self) -> Option<&Plan> {
        match &self.watch {
            Watch::Planned(plan) => Some(plan),
            _ => None,
        }
    }
}

impl Plan {
    pub(super) fn new(allocate: impl Fn(u64) -> Result<Staged>, content: Content) -> Result<Plan> {
        Ok(Plan {
            began: allocate(4)?,
            ended: allocate(4)?,
            runs: AtomicU32::new(0),
            is_spoiled: AtomicBool::new(false),
            content,
        })
    }

    pub fn clear_markers(&self) {
        self.began.word().store(0, Ordering::Release);
        self.ended.word().store(0, Ordering::Release);
    }

    pub fn has_begun(&self) -> bool {
        self.began.word().load(Ordering::Acquire) != 0
    }

    pub fn has_ended(&self) -> bool {
        self.ended.word().load(Ordering::Acquire) != 0
    }
}

impl Content {
    pub(super) fn staged_mut(&mut self) -> Vec<&mut Staged> {
        let copies = match self {
            Content::Copies(copies) => copies,
            Content::Times(times, _) => return vec![times],
        };
        let lists = (copies.memories.iter_mut()).flat_map(|it| [&mut it.before, &mut it.after]);
        let lists = lists.chain(copies.indirect.as_mut().map(|(_, counts)| counts));
        lists
            .chain(copies.condition.as_mut().map(|(word, _)| word))
            .flatten()
            .collect()
    }
}

/// Gives the snapshot a memory for each group of windows that overlap, and binds the windows.
pub(super) fn bind_windows(snapshot: &mut Snapshot, mut windows: Vec<Window>) -> Vec<Memory> {
    windows.sort_by_key(|window| match &window.parts[..] {
        [place] => Some((place.storage, place.range.start)),
        _ => None,
    });
    let mut memories = Vec::<Memory>::new();
    for Window { role, parts, name } in windows {
        let place = match (&parts[..], &role) {
            ([place], _) => place.clone(),
            (_, Role::Inline(_, bytes)) => lone_place(bytes.len() as u64),
            _ => lone_place(parts.iter().map(Place::size).sum()),
        };
        match memories.last_mut() {
            Some(last) if last.place.overlaps(&place) => {
                last.place.range.end = last.place.range.end.max(place.range.end);
                last.parts = vec![last.place.clone()];
            }
            _ => {
                snapshot.add_memory(Vec::new());
                let (place, before, after) = (place.clone(), Vec::new(), Vec::new());
                memories.push(Memory {
                    place,
                    name: name.clone(),
                    parts,
                    before,
                    after,
                });
            }
        }
        let memory = memories.len() - 1;
        let start = place.range.start - memories[memory].place.range.start;
        let range = start..start + place.size();
        match role {
            Role::Buffer(binding, access) => snapshot.bind(
                binding,
                Arg::Buffer {
                    memory,
                    range,
                    access,
                },
            ),
            Role::Image(binding, offset, image) => {
                let offset = start + offset;
                snapshot.bind(
                    binding,
                    Arg::Image {
                        memory,
                        offset,
                        image,
                    },
                );
            }
            Role::Addressed(address) => snapshot.addressed.push(Addressed {
                address,
                name: name.clone().unwrap_or_default(),
                memory,
                range,
            }),
            Role::Inline(binding, bytes) => {
                snapshot.memories[memory].bytes = bytes;
                let access = clstep_ir::types::Permission::ReadOnly;
                snapshot.bind(
                    binding,
                    Arg::Buffer {
                        memory,
                        range,
                        access,
                    },
                );
            }
        }
    }
    memories
}

/// For bytes that are no one range of any storage.
fn lone_place(size: u64) -> Place {
    Place {
        storage: Storage::Memory(new_id()),
        range: 0..size,
    }
}

impl Copies {
    /// Whether the descriptors are still those whose resources are copied.
    pub fn is_current(&self) -> bool {
        let mut all = self.changeable.iter();
        all.all(|(set, binding, version)| set.lock().version(*binding) == *version)
    }

    /// `late` has the addresses of the buffers that were made after the dispatch was recorded.
    pub fn read_inputs(&self, launch: &Launch, late: &[Range<u64>]) -> Result<Dispatch> {
        let mut snapshot = self.snapshot.clone();
        for (memory, copied) in snapshot.memories.iter_mut().zip(&self.memories) {
            append(&mut memory.bytes, &copied.before)?;
        }
        let values = snapshot.args.iter().filter_map(|arg| match arg {
            Arg::Value(bytes) => Some(bytes),
            _ => None,
        });
        let mut all = snapshot
            .memories
            .iter()
            .map(|memory| &memory.bytes)
            .chain(values);
        ensure!(
            late.is_empty() || !all.any(|bytes| points_into(bytes, late)),
            "it may use the address of a buffer that was made after it was recorded"
        );
        let dispatch = snapshot
            .dispatch
            .as_mut()
            .expect("it was made for a dispatch");
        if let Some((_, counts)) = &self.indirect {
            dispatch.groups = words(counts)?;
        }
        if let Some((word, is_inverted)) = &self.condition
            && (words(word)? == [0]) != *is_inverted
        {
            dispatch.groups = [0; 3];
        }
        Ok(Dispatch {
            launch: launch.clone(),
            snapshot,
            places: self.memories.iter().map(|it| it.place.clone()).collect(),
            names: self.memories.iter().map(|it| it.name.clone()).collect(),
            indirect: self.indirect.as_ref().map(|(place, _)| place.clone()),
            device: self.device.clone(),
        })
    }

    pub fn read_outputs(&self) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        for (memory, copied) in self.snapshot.memories.iter().zip(&self.memories) {
            let mut bytes = memory.bytes.clone();
            append(&mut bytes, &copied.after)?;
            outcome.memories.push(bytes);
        }
        Ok(outcome)
    }
}

fn append(bytes: &mut Vec<u8>, pieces: &[Staged]) -> Result<()> {
    let size: u64 = pieces.iter().map(|piece| piece.size).sum();
    let reserved = bytes.try_reserve_exact(usize::try_from(size)?);
    reserved.with_context(|| format!("there is not enough memory for a copy of {size} bytes"))?;
    pieces
        .iter()
        .for_each(|piece| bytes.extend_from_slice(piece.bytes()));
    Ok(())
}

fn words<const COUNT: usize>(pieces: &[Staged]) -> Result<[u32; COUNT]> {
    let mut bytes = Vec::new();
    append(&mut bytes, pieces)?;
    let words = Vec::from_iter(bytes.as_chunks().0.iter().map(|&it| u32::from_ne_bytes(it)));
    words
        .try_into()
        .ok()
        .context("its counts lie past the end of their buffer")
}

/// Whether any two neighbouring words would, as an address, lie in one of the ranges.
fn points_into(bytes: &[u8], ranges: &[Range<u64>]) -> bool {
    let start = ranges.iter().map(|range| range.start).min().unwrap_or(0);
    let hull = start..ranges.iter().map(|range| range.end).max().unwrap_or(0);
    let mut addresses = bytes
        .array_windows()
        .step_by(4)
        .map(|&it| u64::from_ne_bytes(it));
    addresses
        .any(|address| hull.contains(&address) && ranges.iter().any(|it| it.contains(&address)))
}
