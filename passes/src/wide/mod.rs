//! Prepares a kernel to run several neighbouring work-items at once, in the lanes of vectors.
//!
//! The function keeps its scalar instructions. This pass says how each value is spread over the
//! lanes, and in which order blocks run when lanes go different ways.

mod batching;
mod flow;
mod guesses;
mod obstacles;
mod privates;
mod retries;
mod select;
mod spread;
mod sub_groups;

use clstep_ir::address::Allocation;
use clstep_ir::{Block, Function, Module, Space, Terminator, Value, VarId};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

pub use batching::Batching;
pub use flow::{Flow, Step};
pub use select::branches_to_selects;
pub use spread::Spread;

use crate::simplify::{Context, Fact, Rules, facts, remove_redundant_parameters, simplify};
use crate::{GroupShape, Loops, Options, Unit, loops};
use privates::Privates;

/// Past this many instructions, the time to compile is unlikely to be won back.
const MAX_SIZE: usize = 10_000;
/// Likewise for the vector instructions that more than four lanes would take.
const MAX_VECTORS: usize = 5_000;
/// A kernel of up to this size has 32 lanes in a large launch. A larger one would gain little.
const MAX_SHORT_SIZE: usize = 250;
/// Lanes may be parked at the end of each edge, and the work grows with the square of that.
const MAX_EDGES: usize = 800;
/// Each lane has a copy of the private variables, and all should stay in the caches.
const MAX_PRIVATE_SIZE: u64 = 64 << 10;

#[derive(Debug)]
pub struct Wide {
    pub lanes: u32,
    pub batching: Batching,
    /// Whether every batch has a work-item in every lane.
    pub is_filled: bool,
    /// Whether some lanes of a batch may have to go on while others wait for them. The runtime then
    /// makes two batches of it.
    pub may_split: bool,
    /// Whether a batch is one sub-group until it is split, and need not wait for it meanwhile.
    pub holds_sub_group: bool,
    pub flow: Flow,
    pub spreads: SecondaryMap<Value, Option<Spread>>,
    /// The unit in which each private variable's lanes are interleaved: the size of its elements,
    /// or of the whole if it is accessed in several sizes, or through a pointer that may point elsewhere.
    pub granules: FxHashMap<VarId, u32>,
    may_be_private: SecondaryMap<Value, bool>,
    choices: privates::Choices,
    likely_strides: SecondaryMap<Value, Option<i64>>,
    facts: SecondaryMap<Value, Option<Fact>>,
}

impl Wide {
    pub fn spread(&self, value: Value) -> Spread {
        self.spreads[value].unwrap_or(Spread::Uniform)
    }

    /// Whether the number that is accessed or packed may be a private variable's.
    pub fn may_be_private(&self, number: Value) -> bool {
        self.may_be_private[number]
    }

    /// The few private variables, and perhaps null, that the number of an access may stand for.
    pub fn choices(&self, number: Value) -> Option<&[Allocation]> {
        self.choices.get(&number).map(|all| &all[..])
    }

    /// By how much an integer grows from lane to lane in most batches.
    pub fn likely_stride(&self, value: Value) -> Option<i64> {
        self.likely_strides[value]
    }

    /// Whether an integer has no bit set beyond the low 32.
    pub fn is_narrow(&self, value: Value) -> bool {
        self.facts[value].is_some_and(|fact| fact.max <= u32::MAX.into())
    }

    /// Whether an integer lies between 0 and the greatest `int`, which it does not reach.
    pub fn is_small(&self, value: Value) -> bool {
        spread::is_small(&self.facts, value)
    }
}

/// Leaves the unit as it is if its work-items must run one at a time.
pub fn widen(module: &Module, options: &Options, unit: &mut Unit, group: GroupShape) {
    let original = &unit.functions[&unit.root];
    let Some(most) = affordable_lanes(module, unit, group) else {
        return;
    };
    if unit.functions.len() > 1 || obstacles::in_code(unit, original) {
        return;
    }
    let is_local = |&each: &Allocation| unit.space(module, each) == Some(Space::Local);
    let may_pack = group.packing.is_some()
        && batching::ignores_groups(unit)
        && !unit.allocations().iter().any(is_local)
        && !Privates::new(module, &unit.tables, original).are_addressed;
    let whole = sub_groups::as_batches(&unit.tables, original, group)
        .filter(|&(_, lanes)| lanes <= 2 * most)
        .and_then(|batching| plan(module, options, unit, group, batching));
    let planned = match whole {
        Some((mut function, mut wide)) => {
            wide.holds_sub_group = true;
            if !wide.may_split {
                sub_groups::remove_waits(&unit.tables, &mut function);
            }
            Some((function, wide))
        }
        None => batching::choose(unit, group, most, may_pack)
            .and_then(|batching| plan(module, options, unit, group, batching)),
    };
    if let Some((function, wide)) = planned {
        unit.functions.insert(unit.root, function);
        unit.wide = Some(wide);
    }
}

/// The kernel's function as it would run in these batches, unless it cannot.
fn plan(
    module: &Module,
    options: &Options,
    unit: &mut Unit,
    group: GroupShape,
    (batching, lanes): (Batching, u32),
) -> Option<(Function, Wide)> {
    let mut function = unit.functions[&unit.root].clone();
    let context = &mut Context {
        module,
        kernel: unit.kernel,
        options,
        tables: &mut unit.tables,
    };
    if batching::fix_dimensions(&mut function) {
        simplify(context, &mut function, Rules::All);
    }
    if batching != Batching::Rows {
        batching::derive_ids(&mut function, group, batching);
        simplify(context, &mut function, Rules::All);
    }
    if !unit.synchronizes {
        retries::skip_repeats(&unit.tables, &mut function);
    }
    if !regularize(&mut function) {
        return None;
    }
    let (tables, loops) = (&unit.tables, Loops::new(&function));
    if obstacles::in_loops(tables, &function, &loops) {
        return None;
    }
    let facts = facts(&function, &loops.graph, Some(group));
    let privates = Privates::new(module, tables, &function);
    let analysis = spread::Analysis {
        function: &function,
        tables,
        facts: &facts,
        privates: &privates,
        group,
        batching,
        lanes,
    };
    let (spreads, flow) = analysis.run(loops.compact_order());
    let splits = |&block: &Block| flow.is_partial(block) && analysis.waits_for_all(block);
    let may_split = flow.order.iter().any(splits);
    let row = match batching {
        Batching::Rows => Some(group.size[0]).filter(|_| group.is_uniform),
        Batching::Runs => Some(group.items()),
        Batching::Packs(..) => None,
    };
    let wide = Wide {
        lanes,
        batching,
        is_filled: !may_split && row.is_some_and(|row| row.is_multiple_of(lanes)),
        may_split,
        holds_sub_group: false,
        likely_strides: guesses::strides(&function, &flow.order, &spreads, &facts, lanes),
        flow,
        spreads,
        granules: privates.granules(module, tables, &function, &facts),
        may_be_private: privates.may_be_private,
        choices: privates.choices,
        facts,
    };
    (!obstacles::in_spreads(tables, &function, &wide)).then_some((function, wide))
}

/// More lanes share the cost of what is uniform, and hide latency; fewer make less code.
fn affordable_lanes(module: &Module, unit: &Unit, group: GroupShape) -> Option<u32> {
    let private_size = |allocation| match allocation {
        Allocation::Variable(id) if module.variables[id].space == Space::Private => {
            module.types.size(module.variables[id].ty)
        }
        _ => 0,
    };
    let function = &unit.functions[&unit.root];
    let edges: usize = function
        .blocks
        .values()
        .map(|block| block.end.edges().count())
        .sum();
    if edges > MAX_EDGES
        || unit
            .allocations()
            .into_iter()
            .map(private_size)
            .sum::<u64>()
            > MAX_PRIVATE_SIZE
    {
        return None;
    }
    // An access costs as much as it has pieces.
    let size: usize = function
        .insts()
        .filter(|inst| !crate::counting::is_counter(&unit.tables, inst))
        .map(|inst| inst.results.len().max(inst.args.len() / 2).max(1))
        .sum();
    let most_size = |lanes: u32| match lanes {
        4 => MAX_SIZE,
        32 if group.is_large => MAX_SHORT_SIZE,
        32 => 0,
        _ => MAX_VECTORS * 4 / lanes as usize,
    };
    [32, 16, 8, 4]
        .into_iter()
        .find(|&lanes| size <= most_size(lanes))
}

/// Gives the function one return, and each loop one latch and its results as block parameters.
fn regularize(function: &mut Function) -> bool {
    let exit = function.add_block(&[]);
    for block in function
        .blocks
        .values_mut()
        .filter(|block| matches!(block.end, Terminator::Return(_)))
    {
        block.end = Terminator::Jump(exit.into());
    }
    function.blocks[exit].end = Terminator::Return(Default::default());
    let found = Loops::new(function);
    if !found.is_reducible {
        return false;
    }
    for &header in &found.headers {
        loops::add_latch(function, &found, header);
    }
    remove_redundant_parameters(function);
    loops::close(function, &Loops::new(function));
    true
}
