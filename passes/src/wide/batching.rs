//! Which work-items share a batch, and how each lane then finds its ids.

use clstep_ir::machine::Machine;
use clstep_ir::{Binary, Builder, Cast, Compare, Function, Inst, Op, Query, Team, Ty, Value};

use crate::edit::{self, Aliases, Edit};
use crate::{Event, GroupShape, MAX_WIDE_ID, Packing, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Batching {
    /// Neighbours along x.
    Rows,
    /// Consecutive linear local ids, where rows are too short.
    Runs,
    /// The same, in a *pack* of up to this many small groups, which runs as if it were one group.
    /// The code is given the first group's id, and a linear id that counts through the pack.
    Packs(u32, Packing),
}

/// The batching and its lanes, of which the kernel can afford `most`.
pub fn choose(
    unit: &Unit,
    group: GroupShape,
    most: u32,
    may_pack: bool,
) -> Option<(Batching, u32)> {
    let (width, items) = (group.size[0], group.items());
    if let Some(packing) = group.packing.filter(|_| may_pack) {
        let groups = GroupShape::PACK_ITEMS / items.next_power_of_two();
        return Some((Batching::Packs(groups, packing), most));
    }
    let has_sub_groups = unit.insts().any(|inst| match inst.op {
        Op::Machine(Machine::Wait(event)) => {
            unit.tables.events[event].team() != Some(Team::WorkGroup)
        }
        _ => false,
    });
    // A batch must lie within one sub-group.
    let straddles = has_sub_groups && group.sub_group_size < items;
    let counts = [32, 16, 8, 4].into_iter().filter(|&lanes| {
        lanes <= most && (!straddles || group.sub_group_size.is_multiple_of(lanes))
    });
    let fits_rows = |lanes: u32| {
        !straddles || width == items || width.is_multiple_of(lanes) && group.is_uniform
    };
    let wastes_little = |count: u32, lanes: u32| count.next_multiple_of(lanes) * 3 <= count * 4;
    let mut rows = counts.clone().filter(|&lanes| fits_rows(lanes));
    if let Some(lanes) = rows.clone().find(|&lanes| wastes_little(width, lanes)) {
        return Some((Batching::Rows, lanes));
    }
    if width == items || !group.is_uniform {
        return Some((Batching::Rows, rows.next_back().filter(|_| width > 2)?));
    }
    let thrifty = counts.clone().find(|&lanes| wastes_little(items, lanes));
    let lanes = thrifty.or(counts.min().filter(|_| items > 2))?;
    Some((Batching::Runs, lanes))
}

/// Whether nothing but its ids tells a work-item which group it is in.
pub fn ignores_groups(unit: &Unit) -> bool {
    !unit.insts().any(|inst| match inst.op {
        Op::Machine(Machine::Hook(event)) => {
            matches!(
                unit.tables.events[event],
                Event::AsyncCopy { .. } | Event::WatchAtomic { .. }
            )
        }
        ref op => matches!(op, Op::Machine(Machine::Wait(_))),
    })
}

/// Makes each query name its dimension by a constant. Says whether one did not.
pub fn fix_dimensions(function: &mut Function) -> bool {
    let definitions = edit::definitions(function);
    let is_open = |inst: &&Inst| {
        matches!(inst.op, Op::WorkItem(_))
            && !definitions[inst.args[0]].is_some_and(|it| matches!(it.op, Op::Const(_)))
    };
    let open: Vec<Value> = (function.insts().filter(is_open))
        .map(|inst| inst.results[0])
        .collect();
    if open.is_empty() {
        return false;
    }
    replace_queries(function, |b, query, inst| {
        open.contains(&inst.results[0]).then(|| {
            let beyond = ask(b, query, 3);
            (0..3).fold(beyond, |otherwise, axis| {
                let is_named = b.compare_with(Compare::Eq, inst.args[0], axis as u64);
                let answer = ask(b, query, axis);
                b.select(is_named, answer, otherwise)
            })
        })
    });
    true
}

/// Derives every id that differs between lanes from the linear one, which alone counts them.
pub fn derive_ids(function: &mut Function, group: GroupShape, batching: Batching) {
    let dimensions: rustc_hash::FxHashMap<Value, u64> = (function.insts())
        .filter_map(|inst| match inst.op {
            Op::Const(bits) => Some((inst.results[0], bits)),
            _ => None,
        })
        .collect();
    let packing = match batching {
        Batching::Packs(_, packing) => Some(packing),
        _ => None,
    };
    replace_queries(function, |b, query, inst| {
        let (ids, axis) = (
            &mut Ids { b, group, packing },
            dimensions[&inst.args[0]] as usize,
        );
        match query {
            Query::LocalLinearId => Some(ids.local_linear()),
            _ if axis >= 3 => None,
            Query::LocalId => Some(ids.local(axis)),
            Query::GroupId => Some(ids.group(axis)),
            Query::GlobalId => Some(ids.global(axis)),
            _ => None,
        }
    });
}

fn replace_queries(
    function: &mut Function,
    mut answer: impl FnMut(&mut Builder, Query, &Inst) -> Option<Value>,
) {
    let mut aliases = Aliases::default();
    edit::with_builder(function, |b| {
        for block in b.function.blocks.keys() {
            for inst in b.reopen(block) {
                b.follow(&inst);
                if let Op::WorkItem(query) = inst.op
                    && let Some(value) = answer(b, query, &inst)
                {
                    aliases.set(inst.results[0], value);
                } else {
                    b.keep(inst);
                }
            }
        }
    });
    aliases.apply(function);
}

fn ask(b: &mut Builder, query: Query, axis: usize) -> Value {
    let dimension = b.int(Ty::I32, axis as i64);
    b.value(Op::WorkItem(query), &[dimension], Ty::I64)
}

struct Ids<'a> {
    b: &'a mut Builder,
    group: GroupShape,
    packing: Option<Packing>,
}

impl Ids<'_> {
    /// A digit of the lane's linear id, in 32 bits: `id / unit % count`.
    fn digit(&mut self, unit: u32, count: Option<u32>) -> Value {
        let id = ask(self.b, Query::LocalLinearId, 0);
        let id = self.b.cast(Cast::Truncate, id, Ty::I32);
        let units = self.b.binary_with(Binary::UDiv, id, unit.into());
        count.map_or(units, |count| {
            self.b.binary_with(Binary::URem, units, count.into())
        })
    }

    fn extended(&mut self, id: Value) -> Value {
        self.b.cast(Cast::ZeroExtend, id, Ty::I64)
    }

    fn local_linear(&mut self) -> Value {
        let id = self.digit(1, self.packing.map(|_| self.group.items()));
        self.extended(id)
    }

    fn local(&mut self, axis: usize) -> Value {
        let (unit, count) = (
            self.group.size[..axis].iter().product(),
            self.group.size[axis],
        );
        let wraps = self.packing.is_some() || unit * count < self.group.items() || count == 1;
        let id = self.digit(unit, wraps.then_some(count));
        self.extended(id)
    }

    fn group(&mut self, axis: usize) -> Value {
        let first = ask(self.b, Query::GroupId, axis);
        match self.packing {
            Some(Packing::Along(along)) if along == axis => {
                let more = self.digit(self.group.items(), None);
                let more = self.extended(more);
                self.b.binary(Binary::Add, first, more)
            }
            Some(Packing::Anywhere) => {
                let mut carry = self.digit(self.group.items(), None);
                let mut id = carry;
                for axis in 0..=axis {
                    let [first, count] = [Query::GroupId, Query::NumGroups].map(|query| {
                        let answer = ask(self.b, query, axis);
                        self.b.cast(Cast::Truncate, answer, Ty::I32)
                    });
                    let sum = self.b.binary(Binary::Add, first, carry);
                    carry = self.b.binary(Binary::UDiv, sum, count);
                    id = self.b.binary(Binary::URem, sum, count);
                }
                self.extended(id)
            }
            _ => first,
        }
    }

    fn global(&mut self, axis: usize) -> Value {
        let size = self.group.size[axis];
        // Where groups lie end to end, this form shows that lanes are neighbours.
        let is_linear = self.packing == Some(Packing::Along(axis)) && size == self.group.items();
        let [group, local] = match is_linear {
            true => [(Query::GroupId, axis), (Query::LocalLinearId, 0)]
                .map(|(query, axis)| ask(self.b, query, axis)),
            false => [self.group(axis), self.local(axis)],
        };
        let offset = ask(self.b, Query::GlobalOffset, axis);
        let [group, local, offset] =
            [group, local, offset].map(|part| self.b.cast(Cast::Truncate, part, Ty::I32));
        let before = self.b.binary_with(Binary::Mul, group, size.into());
        let mut first = self.b.binary(Binary::Add, before, offset);
        if self.packing == Some(Packing::Anywhere) {
            // It changes nothing, but shows that the id is small.
            first = self.b.binary_with(Binary::UMin, first, MAX_WIDE_ID);
        }
        let id = self.b.binary(Binary::Add, first, local);
        self.extended(id)
    }
}
