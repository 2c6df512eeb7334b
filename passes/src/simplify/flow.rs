//! Tidies control flow: fewer and longer blocks.

use clstep_ir::{Block, BlockData, Function, Graph, Terminator};

use crate::edit::Aliases;

/// Says whether it changed anything.
pub fn tidy(function: &mut Function) -> bool {
    let skipped = skip_empty_blocks(function);
    let graph = clear_unreachable(function);
    join_chains(function, &graph) | skipped
}

/// Later passes may then walk every block.
pub fn clear_unreachable(function: &mut Function) -> Graph {
    let graph = Graph::new(function);
    for (_, data) in function
        .blocks
        .iter_mut()
        .filter(|(block, _)| !graph.is_reachable(*block))
    {
        *data = BlockData::default();
    }
    graph
}

fn skip_empty_blocks(function: &mut Function) -> bool {
    let mut changed = false;
    let graph = Graph::new(function);
    for &block in graph.order.iter().rev() {
        let mut end = std::mem::take(&mut function.blocks[block].end);
        for edge in end.edges_mut() {
            // Only forwards, so that an empty cycle stays.
            if let BlockData {
                params,
                insts,
                end: Terminator::Jump(next),
                ..
            } = &function.blocks[edge.block]
                && params.is_empty()
                && insts.is_empty()
                && graph.rank(next.block) > graph.rank(edge.block)
            {
                *edge = next.clone();
                changed = true;
            }
        }
        function.blocks[block].end = end;
    }
    changed
}

fn join_chains(function: &mut Function, graph: &Graph) -> bool {
    let mut aliases = Aliases::default();
    let mut changed = false;
    for &block in &graph.order {
        while let Terminator::Jump(edge) = &function.blocks[block].end
            && graph.predecessors[edge.block].len() == 1
        {
            let (next, args): (Block, _) = (edge.block, edge.args.clone());
            let next = std::mem::take(&mut function.blocks[next]);
            next.params
                .iter()
                .zip(args)
                .for_each(|(&param, arg)| aliases.set(param, arg));
            let data = &mut function.blocks[block];
            data.insts.extend(next.insts);
            (data.end, data.end_span, data.end_inlined) =
                (next.end, next.end_span, next.end_inlined);
            changed = true;
        }
    }
    if changed {
        aliases.apply(function);
    }
    changed
}
