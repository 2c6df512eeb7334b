//! Dispatches and transfers, kept for as long as later work may conflict with them.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::ops::Range;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use clstep_emulator::session;
use clstep_findings::{HazardSide, Touch};
use clstep_host::process;
use clstep_ir::address::Allocation;
use clstep_ir::{Space, Type};
use clstep_launch::{Signature, Snapshot};
use clstep_runtime::{
    Checks, Control, Footprint, Kind, Launch, MAX_GROUP_SIZE, Output, Program, Settings, View,
};
use clstep_session::Prepared;
use clstep_vulkan::{Dispatch, Place};
use rustc_hash::FxHashMap;

use super::footprints::{Footprints, Shape};
use super::ledger::{Reach, Work};
use super::scopes::Use;

/// The latest dispatches keep all their inputs, up to this many bytes.
const MOST_KEPT: usize = 256 << 20;
/// An older one keeps those that decide which bytes it reaches, if they are no more than this.
/// Otherwise it keeps only those bytes, and a finding gives no line for it.
const MOST_KEPT_LONGER: usize = 64 << 10;

/// Some libraries name each buffer with a whole description.
const LONGEST_LABEL: usize = 48;

/// A dispatch that has run to its end on the emulator.
pub struct Finished<'a> {
    pub dispatch: &'a Dispatch,
    /// Arranged for the launch.
    pub snapshot: Rc<Snapshot>,
    pub launch: &'a Launch,
    pub sub_group_size: u32,
}

pub struct Past {
    name: String,
    reaches: Vec<Reach>,
    /// `None` for a transfer.
    run: Option<Run>,
}

struct Run {
    number: u64,
    is_selected: bool,
    program: Arc<Program>,
    sub_group_size: u32,
    /// One for each reach, but for the last if that is of an indirect command.
    bindings: Vec<Binding>,
    memories: Vec<Memory>,
    inputs: RefCell<Inputs>,
    footprint: OnceCell<Option<Rc<Footprint>>>,
    known: Rc<RefCell<Footprints>>,
}

struct Binding {
    /// Its position among the launch's memories.
    argument: usize,
    memory: usize,
    name: String,
}

struct Memory {
    place: Place,
    /// Whether its contents may decide which bytes the dispatch reaches.
    steers: bool,
}

enum Inputs {
    /// With the memories as it leaves them, once they have been needed.
    All(Rc<Snapshot>, OnceCell<Option<Vec<Vec<u8>>>>, Option<Charge>),
    /// The memories that do not steer are empty.
    Steering(Box<Snapshot>),
    None,
}

impl Past {
    pub fn transfer(name: &str, reads: &[Place], writes: &[Place]) -> Past {
        let reaches = [(reads, Use::TransferRead), (writes, Use::TransferWrite)].into_iter();
        let reaches = reaches.flat_map(|(places, how)| {
            places
                .iter()
                .cloned()
                .map(move |place| Reach { place, how })
        });
        Past {
            name: name.into(),
            reaches: reaches.collect(),
            run: None,
        }
    }

    pub fn dispatch(finished: Finished, known: &Rc<RefCell<Footprints>>) -> Past {
        let Finished {
            dispatch,
            snapshot,
            launch,
            sub_group_size,
        } = finished;
        let signature = Signature {
            types: &launch.module().types,
            kernel: launch.kernel(),
            interface: None,
        };
        let memory = |place: &Place| Memory {
            place: place.clone(),
            steers: false,
        };
        let mut memories: Vec<_> = dispatch.places.iter().map(memory).collect();
        let (mut reaches, mut bindings) = (Vec::new(), Vec::new());
        let addressed = FxHashMap::from_iter(snapshot.addressed.iter().map(|it| (it.address, it)));
        let describe = |(allocation, view): (Allocation, Option<View>)| match allocation {
            Allocation::Parameter(index) => {
                let (index, types) = (index as usize, signature.types);
                let (memory, window) = snapshot.args[index].window()?;
                let read = match types.resolve(signature.kernel.params[index].ty) {
                    Type::Pointer {
                        space: Space::Constant,
                        ..
                    } => Use::Uniform,
                    Type::Image(..) => Use::ImageRead,
                    _ => Use::BufferRead,
                };
                Some((
                    memory,
                    window.start as u64,
                    view?.size,
                    read,
                    signature.key(index),
                ))
            }
            Allocation::Shared(index) => {
                let it = addressed.get(&launch.shared.get(index)?.address)?;
                Some((
                    it.memory,
                    it.range.start,
                    view?.size,
                    Use::BufferRead,
                    launch.shared_name(index)?.0,
                ))
            }
            _ => None,
        };
        for (argument, (described, used)) in launch
            .memories()
            .map(describe)
            .zip(launch.uses())
            .enumerate()
        {
            let Some((memory, offset, size, read, name)) = described else {
                continue;
            };
            memories[memory].steers |= used.steers;
            let whole = &memories[memory].place;
            let range = whole.range.start + offset..whole.range.start + offset + size;
            let label = dispatch.names[memory].as_ref();
            let is_telling = |label: &&String| **label != name && label.len() <= LONGEST_LABEL;
            let name = match label.filter(|label| offset == 0 && is_telling(label)) {
                Some(label) => format!("`{name}` (\"{label}\")"),
                None => format!("`{name}`"),
            };
            let uses = [
                used.is_read.then_some(read),
                used.is_written.then_some(Use::ShaderWrite),
            ];
            for how in uses.into_iter().flatten() {
                reaches.push(Reach {
                    place: Place {
                        range: range.clone(),
                        ..*whole
                    },
                    how,
                });
                bindings.push(Binding {
                    argument,
                    memory,
                    name: name.clone(),
                });
            }
        }
        reaches.extend(dispatch.indirect.clone().map(|place| Reach {
            place,
            how: Use::Indirect,
        }));
        Past {
            name: signature.kernel.name.clone(),
            reaches,
            run: Some(Run {
                number: dispatch.launch.numbered.number,
                is_selected: dispatch.launch.numbered.is_selected,
                program: launch.program.clone(),
                sub_group_size,
                bindings,
                memories,
                inputs: Inputs::All(snapshot, OnceCell::new(), None).into(),
                footprint: OnceCell::new(),
                known: known.clone(),
            }),
        }
    }

    pub fn is_selected(&self) -> bool {
        self.run.as_ref().is_some_and(|it| it.is_selected)
    }

    /// The name of the binding through which a shader has used a place's first byte, and its start.
    pub fn binding(&self, how: Use, place: &Place) -> Option<(String, u64)> {
        let (reach, binding) = self.user(how, place)?;
        Some((binding.name.clone(), reach.place.range.start))
    }

    pub fn side(&self, how: Use, place: &Place) -> HazardSide {
        HazardSide {
            name: self.name.clone(),
            launch: self.run.as_ref().map(|it| it.number),
            is_write: how.is_write(),
            is_indirect: how == Use::Indirect,
            stage: how.stage().name(),
            access: how.name(),
            touch: self.touch(how, place),
        }
    }

    fn touch(&self, how: Use, place: &Place) -> Option<Touch> {
        let (run, (reach, binding)) = (self.run.as_ref()?, self.user(how, place)?);
        let offset = place.range.start - reach.place.range.start;
        (run.prepare()?.launch).first_touch(
            &run.settings(),
            binding.argument,
            offset,
            how.is_write(),
        )
    }

    fn user(&self, how: Use, place: &Place) -> Option<(&Reach, &Binding)> {
        let mut all = self
            .reaches
            .iter()
            .zip(&self.run.as_ref()?.bindings)
            .enumerate();
        let holds = |index, is_atomic| {
            (self.runs(index, is_atomic).iter()).any(|run| run.contains(&place.range.start))
        };
        let found = all.find(|&(index, (reach, _))| {
            reach.how == how
                && reach.place.overlaps(place)
                && (holds(index, false) || holds(index, true))
        });
        found.map(|(_, both)| both)
    }

    fn footprint(&self) -> Option<&Footprint> {
        let run = self.run.as_ref()?;
        let find = || {
            // It has ended once, so it needs no limit.
            let footprint = run.prepare().and_then(|it| {
                session()
                    .engine()
                    .footprint(&it.launch, run.sub_group_size, Duration::MAX)
            });
            if footprint.is_none() {
                let reason =
                    anyhow!("a barrier may be missing, but there is no memory to find out");
                process().fail_unchecked(run.number, &self.name, &reason);
            }
            footprint.map(Rc::new)
        };
        let recall = || match run.shape() {
            Some(shape) => (run.known.borrow_mut()).get_or_find(&run.program, shape, find),
            None => find(),
        };
        run.footprint.get_or_init(recall).as_deref()
    }

    /// Drops the inputs that a dry run does not need.
    fn shrink(&self) {
        let Some(run) = &self.run else {
            return;
        };
        let steering = run.memories.iter().filter(|it| it.steers);
        if steering.map(|it| it.place.size()).sum::<u64>() > MOST_KEPT_LONGER as u64 {
            self.footprint();
            run.inputs.replace(Inputs::None);
        } else if let Inputs::All(snapshot, ..) = run.inputs.replace(Inputs::None) {
            let mut snapshot = Rc::unwrap_or_clone(snapshot);
            let memories = snapshot.memories.iter_mut().zip(&run.memories);
            memories
                .filter(|it| !it.1.steers)
                .for_each(|it| it.0.bytes = Vec::new());
            run.inputs.replace(Inputs::Steering(snapshot.into()));
        }
    }
}

impl Work for Past {
    fn reaches(&self) -> &[Reach] {
        &self.reaches
    }

    fn runs(&self, index: usize, is_atomic: bool) -> Vec<Range<u64>> {
        let reach = &self.reaches[index];
        let Some((run, binding)) = self
            .run
            .as_ref()
            .and_then(|it| Some((it, it.bindings.get(index)?)))
        else {
            return Vec::from_iter((!is_atomic).then(|| reach.place.range.clone()));
        };
        let Some(touched) = self.footprint().map(|it| &it[binding.argument]) else {
            return Vec::new();
        };
        let runs = if is_atomic {
            &touched.atomic
        } else {
            &touched.plain
        };
        let start = run.memories[binding.memory].place.range.start;
        let runs = runs[usize::from(reach.how.is_write())].iter();
        runs.map(|run| start + run.start..start + run.end).collect()
    }

    fn agrees_with(&self, earlier: &Past, place: &Place) -> bool {
        let written = |it: &Past| it.run.as_ref()?.written(place);
        !session().settings().uniform_writes
            && earlier.run.is_some()
            && written(self).is_some_and(|bytes| Some(bytes) == written(earlier))
    }
}

impl Run {
    fn settings(&self) -> Settings {
        Settings {
            checks: Checks::BOUNDS.with(Kind::Deadlock),
            sub_group_size: self.sub_group_size,
            ..Settings::default()
        }
    }

    fn shape(&self) -> Option<Shape> {
        let steers = self.memories.iter().map(|it| it.steers);
        match &*self.inputs.borrow() {
            Inputs::All(snapshot, ..) => Shape::of(snapshot, steers, self.sub_group_size),
            Inputs::Steering(snapshot) => Shape::of(snapshot, steers, self.sub_group_size),
            Inputs::None => None,
        }
    }

    fn prepare(&self) -> Option<Prepared> {
        let prepare =
            |snapshot: &Snapshot| Prepared::new(snapshot, &self.program, MAX_GROUP_SIZE).ok();
        match &*self.inputs.borrow() {
            Inputs::All(snapshot, ..) => prepare(snapshot),
            Inputs::Steering(snapshot) => {
                let mut snapshot = snapshot.clone();
                for (memory, own) in snapshot.memories.iter_mut().zip(&self.memories) {
                    memory.bytes.resize(own.place.size() as usize, 0);
                }
                prepare(&snapshot)
            }
            Inputs::None => None,
        }
    }

    /// What it leaves in a place, if that can still be told.
    fn written(&self, place: &Place) -> Option<Vec<u8>> {
        struct Silence;
        impl Output for Silence {
            fn text(&self, _: &[u8]) {}
        }
        let Inputs::All(_, results, _) = &*self.inputs.borrow() else {
            return None;
        };
        let results = results.get_or_init(|| {
            let prepared = self.prepare()?;
            let ran = session().engine().run(
                &prepared.launch,
                &self.settings(),
                &Silence,
                &Control::new(),
            );
            ran.ok().map(|_| prepared.memories())
        });
        let memory = self
            .memories
            .iter()
            .position(|it| it.place.overlaps(place))?;
        let start = place
            .range
            .start
            .checked_sub(self.memories[memory].place.range.start)? as usize;
        let bytes = results.as_ref()?[memory].get(start..start + place.size() as usize);
        bytes.map(<[u8]>::to_vec)
    }
}

/// Bounds the memory of the dispatches that the host has not waited for.
#[derive(Default)]
pub struct Budget {
    /// Oldest first.
    whole: VecDeque<Weak<Past>>,
    size: Rc<Cell<usize>>,
}

/// Counts bytes against the budget for as long as it lives.
struct Charge(Rc<Cell<usize>>, usize);

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.update(|size| size - self.1);
    }
}

impl Budget {
    pub fn admit(&mut self, past: &Rc<Past>) {
        if let Some(run) = &past.run
            && let Inputs::All(snapshot, _, charge) = &mut *run.inputs.borrow_mut()
        {
            let size = snapshot.memories.iter().map(|it| it.bytes.len()).sum();
            self.size.update(|total| total + size);
            *charge = Some(Charge(self.size.clone(), size));
            self.whole.push_back(Rc::downgrade(past));
        }
        // The latest stays whole, since the next command is the likeliest to conflict with it.
        while self.whole.len() > 1
            && let Some(oldest) = (self.whole)
                .pop_front_if(|it| self.size.get() > MOST_KEPT || it.strong_count() == 0)
        {
            oldest.upgrade().inspect(|it| it.shrink());
        }
    }
}
