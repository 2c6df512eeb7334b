//! What generated code can count, for coverage and for profiles.

use std::collections::BTreeMap;

use clstep_ir::machine::Machine;
use clstep_ir::{Block, FuncId, Function, Graph, Inlined, Inst, Module, Op, Span, Terminator};
use rustc_hash::FxHashMap;

use crate::{Event, Flavour, Options, Tables};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Counting {
    /// Operations, and the bytes that move.
    pub operations: bool,
    /// How often each [`Point`] is passed.
    pub coverage: bool,
    /// What accesses and branches would cost a warp.
    pub costs: bool,
}

/// What one counter counts, once for each work-item.
#[derive(Clone, Debug)]
pub enum Counted {
    Operation,
    Access {
        size: u64,
        is_write: bool,
        is_local: bool,
    },
    /// Each with what it gains from one count, which may be negative.
    Points(Vec<(Point, i64)>),
}

/// Limits on the size of code leave counters out, so that counting does not change how a kernel runs.
pub(crate) fn is_counter(tables: &Tables, inst: &Inst) -> bool {
    matches!(inst.op, Op::Machine(Machine::Hook(it)) if matches!(tables.events[it], Event::Count(_)))
}

/// Gives points one counter where they have one block and one condition, and nothing waits between them.
pub(crate) fn merge_counters(function: &mut Function, tables: &mut Tables, options: &Options) {
    // In the other flavours a work-item may be left between any two statements.
    if !options.counting.coverage || !matches!(options.flavour, Flavour::Scalar | Flavour::Wide) {
        return;
    }
    for block in function.blocks.values_mut() {
        // By condition, where its first counter is. By that place, the points of the later ones.
        let (mut firsts, mut later) = (FxHashMap::default(), BTreeMap::<_, Vec<_>>::new());
        for inst in std::mem::take(&mut block.insts) {
            if let Some(points) = counted_points(tables, &inst) {
                let first = *firsts.entry(inst.args[0]).or_insert(block.insts.len());
                if first < block.insts.len() {
                    later.entry(first).or_default().extend(points);
                    continue;
                }
            } else if let Op::Machine(Machine::Wait(_) | Machine::Invoke(..)) = inst.op {
                firsts.clear();
            }
            block.insts.push(inst);
        }
        for (first, points) in later {
            let (inst, mut sums) = (&mut block.insts[first], BTreeMap::new());
            let own = counted_points(tables, inst).into_iter().flatten();
            for &(point, gain) in own.chain(&points) {
                *sums.entry(point).or_default() += gain;
            }
            let event = Event::Count(Counted::Points(Vec::from_iter(sums)));
            inst.op = Op::Machine(Machine::Hook(tables.events.push(event)));
        }
    }
}

fn counted_points<'a>(tables: &'a Tables, inst: &Inst) -> Option<&'a [(Point, i64)]> {
    match inst.op {
        Op::Machine(Machine::Hook(event)) => match &tables.events[event] {
            Event::Count(Counted::Points(points)) => Some(points),
            _ => None,
        },
        _ => None,
    }
}

/// A statement of the source, or one way out of a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point {
    pub function: FuncId,
    /// The calls through which it was inlined before the module was made.
    pub inlined: Inlined,
    pub span: Span,
    /// Tells apart the statements that have one span, and the branches.
    pub ordinal: u32,
    pub kind: PointKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PointKind {
    Statement,
    /// By its place in [`Terminator::edges`].
    Edge(u32),
}

/// Whether the block ends with a choice that the source makes as it runs.
pub(crate) fn is_choice(module: &Module, function: FuncId, block: Block) -> bool {
    let function = &module.functions[function];
    let data = &function.blocks[block];
    let (Terminator::Branch { condition: on, .. } | Terminator::Switch { value: on, .. }) =
        data.end
    else {
        return false;
    };
    let definition = data.insts.iter().rfind(|it| it.results.contains(&on));
    !function.is_builtin
        && !definition.is_some_and(|it| matches!(it.op, Op::Const(_) | Op::IsProbing))
        && !is_prologue(function, block)
}

/// Whether the block ends before the first statement. So does the test that has one invocation of a
/// WGSL shader clear the workgroup's memory.
fn is_prologue(function: &Function, block: Block) -> bool {
    let next = |&block: &Block| match &function.blocks[block].end {
        Terminator::Jump(to) => Some(to.block),
        _ => None,
    };
    let is_statement = |inst: &Inst| matches!(inst.op, Op::Statement(_));
    let way = std::iter::successors(Some(Block::ENTRY), next).take(function.blocks.len());
    way.take_while(|&it| !function.blocks[it].insts.iter().any(is_statement))
        .any(|it| it == block)
        && function.first_statement().is_some()
}

/// The points of the user's code in a function, in order of span. A statement has its index in the block,
/// and an edge `None`.
pub fn points(module: &Module, id: FuncId) -> Vec<(Block, Option<usize>, Point)> {
    let (function, sources) = (&module.functions[id], &module.sources);
    if function.first_statement().is_none() {
        return Vec::new();
    }
    let mut places = Vec::new();
    for &block in &Graph::new(function).order {
        let data = &function.blocks[block];
        for (index, inst) in data.insts.iter().enumerate() {
            if let Op::Statement(_) = inst.op {
                places.push((inst.span, inst.inlined, block, Some(index)));
            }
        }
        if is_choice(module, id, block) {
            places.push((data.end_span, data.end_inlined, block, None));
        }
    }
    places.retain(|place| !sources.is_in_library(place.0));
    places.sort();
    let (mut ordinals, mut points) = (BTreeMap::new(), Vec::new());
    for (span, inlined, block, index) in places {
        let next: &mut u32 = ordinals
            .entry((span, inlined, index.is_some()))
            .or_default();
        let ordinal = std::mem::replace(next, *next + 1);
        let point = |kind| Point {
            function: id,
            inlined,
            span,
            ordinal,
            kind,
        };
        match index {
            Some(_) => points.push((block, index, point(PointKind::Statement))),
            None => {
                let edges = 0..function.blocks[block].end.edges().count() as u32;
                points.extend(edges.map(|edge| (block, None, point(PointKind::Edge(edge)))));
            }
        }
    }
    points
}
