//! What generated code can count, for coverage and for profiles.

use std::collections::BTreeMap;

use clstep_ir::{Block, FuncId, Graph, Inlined, Module, Op, Span, Terminator};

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
#[derive(Clone, Copy, Debug)]
pub enum Counted {
    Operation,
    Access {
        size: u64,
        is_write: bool,
        is_local: bool,
    },
    Point(Point),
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
        if is_choice(module, id, block) && !sources.is_in_library(data.end_span) {
            places.push((data.end_span, data.end_inlined, block, None));
        }
    }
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
