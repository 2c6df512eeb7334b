//! The footprints of recent dispatches. A program's loop makes the same few again and again, mostly
//! on other buffers, and each needs only one dry run.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use clstep_launch::{Addressed, Arg, Range, Snapshot};
use clstep_runtime::{Footprint, Program};

const MOST_KEPT: usize = 128;
/// Limits on what one of them holds.
const MOST_STEERING_BYTES: usize = 64 << 10;
const MOST_RUNS: usize = 4096;

/// All that decides which bytes a dispatch of some program reaches.
#[derive(PartialEq)]
pub struct Shape {
    sub_group_size: u32,
    range: Range,
    args: Vec<Arg>,
    addressed: Vec<Addressed>,
    /// The contents of the memories that steer it.
    steering: Vec<Vec<u8>>,
}

impl Shape {
    /// `None` if it is too large to keep. `steers` has an answer for each memory.
    pub fn of(
        snapshot: &Snapshot,
        steers: impl Iterator<Item = bool>,
        sub_group_size: u32,
    ) -> Option<Shape> {
        let memories = snapshot.memories.iter().zip(steers);
        let steering = Vec::from_iter(memories.filter(|it| it.1).map(|it| &it.0.bytes));
        let size: usize = steering.iter().map(|bytes| bytes.len()).sum();
        (size <= MOST_STEERING_BYTES).then(|| Shape {
            sub_group_size,
            range: snapshot.range.clone(),
            args: snapshot.args.clone(),
            addressed: snapshot.addressed.clone(),
            steering: steering.into_iter().cloned().collect(),
        })
    }
}

/// The one that was used last comes first.
#[derive(Default)]
pub struct Footprints(VecDeque<(Weak<Program>, Shape, Rc<Footprint>)>);

impl Footprints {
    pub fn get_or_find(
        &mut self,
        program: &Arc<Program>,
        shape: Shape,
        find: impl FnOnce() -> Option<Rc<Footprint>>,
    ) -> Option<Rc<Footprint>> {
        let program = Arc::downgrade(program);
        let known = (self.0.iter()).position(|it| it.0.ptr_eq(&program) && it.1 == shape);
        let known = known.and_then(|index| self.0.remove(index));
        let footprint = known.map(|it| it.2).or_else(find)?;
        let lists = footprint
            .iter()
            .flat_map(|it| it.plain.iter().chain(&it.atomic));
        if lists.map(Vec::len).sum::<usize>() <= MOST_RUNS {
            self.0.push_front((program, shape, footprint.clone()));
            self.0.truncate(MOST_KEPT);
        }
        Some(footprint)
    }
}
