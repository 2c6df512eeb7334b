//! Puts probes into a finished module.

use clstep_ir::{
    Block, BlockData, FileId, FuncId, Function, Inlined, Module, Op, ScopeId, Span, Terminator,
    Value,
};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;

use super::ForeignExpressions;
use crate::probe::{Probe, ProbeError};

/// Says what became of each probe. One that names no file is for the files that hold the kernels.
pub fn add_probes(module: &mut Module, probes: &[Probe]) -> Vec<Result<(), ProbeError>> {
    if probes.is_empty() {
        return Vec::new();
    }
    let own_functions = module.kernels.iter().map(|it| module.own_function(it));
    let main_files: FxHashSet<FileId> = own_functions
        .filter_map(|id| Some(module.functions[id].first_statement()?.1.file))
        .collect();
    let mut expressions = ForeignExpressions::new(std::mem::take(module));
    let mut outcomes = vec![Err(ProbeError::NoStatement); probes.len()];
    // Each goes straight after its statement, so the last is added first.
    for (index, probe) in probes.iter().enumerate().rev() {
        for site in sites(expressions.module(), probe, &main_files).iter().rev() {
            let placed = expressions.add_probe(index, probe, site);
            if outcomes[index].is_err() {
                outcomes[index] = placed.map_err(ProbeError::Invalid);
            }
        }
    }
    *module = expressions.linker.module;
    outcomes
}

/// A statement of a module.
struct Site {
    function: FuncId,
    block: Block,
    position: usize,
    scope: ScopeId,
    span: Span,
    inlined: Inlined,
}

/// The first statement on a probe's line, in each function and in each inlined call.
fn sites(module: &Module, probe: &Probe, main_files: &FxHashSet<FileId>) -> Vec<Site> {
    let (mut sites, mut seen) = (Vec::new(), FxHashSet::default());
    for (function, body) in &module.functions {
        for (block, data) in &body.blocks {
            for (position, inst) in data.insts.iter().enumerate() {
                let (span, inlined) = (inst.span, inst.inlined);
                if let Op::Statement(scope) = inst.op
                    && probe.names(&module.sources, span, main_files.contains(&span.file))
                    && seen.insert((function, inlined))
                {
                    sites.push(Site {
                        function,
                        block,
                        position,
                        scope,
                        span,
                        inlined,
                    });
                }
            }
        }
    }
    sites
}

impl ForeignExpressions {
    fn add_probe(&mut self, index: usize, probe: &Probe, site: &Site) -> Result<(), String> {
        let texts = probe.expressions.iter().chain(&probe.condition);
        let texts: Vec<&str> = texts.map(String::as_str).collect();
        let code = self.with_names(&texts, site.scope, site.span, |snippet, mut texts| {
            let rewritten = Probe {
                condition: probe.condition.as_ref().and_then(|_| texts.pop()),
                expressions: texts,
                ..probe.clone()
            };
            snippet.probe_function(index, &rewritten, &probe.expressions, site.span)
        })?;
        insert(&mut self.linker.module.functions[site.function], site, code);
        Ok(())
    }
}

/// Runs `code` after a statement's mark. Blocks stay in the order of the source.
fn insert(function: &mut Function, site: &Site, mut code: Function) {
    let (head, count) = (site.block.index(), code.blocks.len());
    let (first, rest) = (Block::new(head + 1), Block::new(head + 1 + count));
    let first_value = function.values.len();
    function.values.extend(code.values.values().copied());
    let renumber = |value: Value| Value::new(first_value + value.index());
    for data in code.blocks.values_mut() {
        let insts = data.insts.iter_mut().flat_map(|inst| {
            inst.inlined = site.inlined;
            inst.args.iter_mut().chain(&mut inst.results)
        });
        (insts.chain(&mut data.params)).for_each(|value| *value = renumber(*value));
        data.end_inlined = site.inlined;
        data.end.replace_uses(renumber);
        for edge in data.end.edges_mut() {
            edge.block = Block::new(first.index() + edge.block.index());
        }
        if let Terminator::Return(_) = data.end {
            data.end = Terminator::Jump(rest.into());
        }
    }

    let mut blocks: Vec<BlockData> = function.blocks.values_mut().map(std::mem::take).collect();
    let edges = blocks.iter_mut().flat_map(|data| data.end.edges_mut());
    for edge in edges.filter(|edge| edge.block.index() > head) {
        edge.block = Block::new(edge.block.index() + count + 1);
    }
    let before = &mut blocks[head];
    let after = BlockData {
        params: Default::default(),
        insts: before.insts.split_off(site.position + 1),
        end: std::mem::replace(&mut before.end, Terminator::Jump(first.into())),
        end_span: std::mem::replace(&mut before.end_span, site.span),
        end_inlined: std::mem::replace(&mut before.end_inlined, site.inlined),
    };
    let added = code.blocks.values_mut().map(std::mem::take).chain([after]);
    blocks.splice(head + 1..head + 1, added);
    function.blocks = blocks.into_iter().collect();
}
