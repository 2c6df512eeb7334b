//! Prepares a kernel to run several neighbouring work-items at once, in the lanes of vectors.
//!
//! The function keeps its scalar instructions. This pass says how each value is spread over the
//! lanes, and in which order blocks run when lanes go different ways.

mod flow;
mod obstacles;
mod select;
mod spread;

use clstep_ir::address::Allocation;
use clstep_ir::machine::Machine;
use clstep_ir::{Function, Module, Op, Space, Terminator, Value, VarId};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

pub use flow::{Flow, Step};
pub use select::branches_to_selects;
pub use spread::Spread;

use crate::simplify::{Fact, facts, remove_redundant_parameters};
use crate::{GroupShape, Loops, Unit, known_numbers, loops};

/// Past this many instructions, the time to compile is unlikely to be won back.
const MAX_SIZE: usize = 10_000;
/// Likewise for the vector instructions that more than four lanes would take.
const MAX_VECTORS: usize = 5_000;
/// Lanes may be parked at the end of each edge, and the work grows with the square of that.
const MAX_EDGES: usize = 800;
/// Each lane has a copy of the private variables, and all should stay in the caches.
const MAX_PRIVATE_SIZE: u64 = 64 << 10;

#[derive(Debug)]
pub struct Wide {
    pub lanes: u32,
    /// Whether every batch has a work-item in every lane.
    pub is_filled: bool,
    pub flow: Flow,
    pub spreads: SecondaryMap<Value, Option<Spread>>,
    /// The unit in which each private variable's lanes are interleaved: the size of its elements,
    /// or of the whole if it is accessed in several sizes.
    pub granules: FxHashMap<VarId, u32>,
    facts: SecondaryMap<Value, Option<Fact>>,
}

impl Wide {
    pub fn spread(&self, value: Value) -> Spread {
        self.spreads[value].unwrap_or(Spread::Uniform)
    }

    /// Whether an integer lies between 0 and the greatest `int`, which it does not reach.
    pub fn is_small(&self, value: Value) -> bool {
        spread::is_small(&self.facts, value)
    }
}

/// Leaves the unit as it is if its work-items must run one at a time.
pub fn widen(module: &Module, unit: &mut Unit, group: GroupShape) {
    let original = &unit.functions[&unit.root];
    let Some(lanes) = choose_lanes(module, unit, group.size[0]) else {
        return;
    };
    if unit.functions.len() > 1 || unit.synchronizes || obstacles::in_code(module, unit, original) {
        return;
    }
    let mut function = original.clone();
    if !regularize(&mut function) {
        return;
    }
    let loops = Loops::new(&function);
    let facts = facts(&function, &loops.graph, Some(group));
    let numbers = known_numbers(&function);
    let private = |number: Value| match numbers[number] {
        Some(Allocation::Variable(id)) if module.variables[id].space == Space::Private => Some(id),
        _ => None,
    };
    let (spreads, flow) = spread::analyze(&function, loops.compact_order(), &facts, |number| {
        private(number).is_some()
    });
    let mut granules = FxHashMap::<VarId, u32>::default();
    for inst in function.insts() {
        if let Op::Machine(
            Machine::Read(access) | Machine::Write(access) | Machine::Update(_, access),
        ) = inst.op
            && let Some(variable) = private(inst.args[1])
        {
            let whole = module
                .types
                .size(module.variables[variable].ty)
                .next_multiple_of(8) as u32;
            let low_zeros = facts[inst.args[2]].map_or(0, |fact| fact.low_zeros);
            for piece in &unit.tables.accesses[access].pieces {
                let size = piece.ty.size();
                let is_aligned = low_zeros >= size.ilog2() && piece.offset.is_multiple_of(size);
                let granule = granules.entry(variable).or_insert(size);
                if *granule != size || !is_aligned {
                    *granule = whole;
                }
            }
        }
    }
    let wide = Wide {
        lanes,
        is_filled: group.size[0].is_multiple_of(lanes),
        flow,
        spreads,
        granules,
        facts,
    };
    if !obstacles::in_spreads(&function, &wide) {
        unit.functions.insert(unit.root, function);
        unit.wide = Some(wide);
    }
}

/// More lanes share the cost of what is uniform, and hide latency; fewer make less code.
fn choose_lanes(module: &Module, unit: &Unit, width: u32) -> Option<u32> {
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
        .map(|inst| inst.results.len().max(inst.args.len() / 2).max(1))
        .sum();
    let wastes_little = |lanes: u32| width.next_multiple_of(lanes) * 3 <= width * 4;
    let affordable = |lanes: u32| {
        size <= if lanes == 4 {
            MAX_SIZE
        } else {
            MAX_VECTORS * 4 / lanes as usize
        }
    };
    [16, 8, 4]
        .into_iter()
        .find(|&lanes| wastes_little(lanes) && affordable(lanes))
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
