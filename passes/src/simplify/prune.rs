//! Removes values that nothing needs, and block parameters that always get the same value.

use clstep_ir::{Block, Function, Graph, Value};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::edit::Aliases;

pub fn remove_dead_code(function: &mut Function) {
    let mut sources = incoming(function);
    let mut pending = function.params().to_vec();
    for block in function.blocks.values() {
        pending.extend(block.end.operands());
        for inst in &block.insts {
            match inst.op.is_pure() {
                true => sources[inst.results[0]] = inst.args.clone(),
                false => pending.extend(&inst.args),
            }
        }
    }
    let mut is_live = SecondaryMap::<Value, bool>::with_capacity(function.values.len());
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_live[value], true) {
            pending.extend(&sources[value]);
        }
    }
    for block in function.blocks.values_mut() {
        block
            .insts
            .retain(|inst| !inst.op.is_pure() || is_live[inst.results[0]]);
    }
    retain_parameters(function, |param| is_live[param]);
}

/// Assumes that a cycle of parameters brings nothing new, until it is seen to.
pub fn remove_redundant_parameters(function: &mut Function) -> bool {
    let incoming = incoming(function);
    let order = Graph::new(function).order;
    let params: Vec<Value> = order[1..]
        .iter()
        .flat_map(|&block| function.blocks[block].params.clone())
        .collect();
    let mut equal = SecondaryMap::<Value, Option<Value>>::new();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &param in &params {
            if equal[param] == Some(param) {
                continue;
            }
            let resolve = |&arg: &Value| {
                if incoming[arg].is_empty() {
                    Some(arg)
                } else {
                    equal[arg]
                }
            };
            let mut values = incoming[param]
                .iter()
                .filter(|&&arg| arg != param)
                .filter_map(resolve);
            let found = values.next().map(|first| {
                if values.all(|value| value == first) {
                    first
                } else {
                    param
                }
            });
            changed |= std::mem::replace(&mut equal[param], found) != found;
        }
    }
    let mut aliases = Aliases::default();
    let is_kept = |param: Value| equal[param].is_none_or(|value| value == param);
    let mut redundant = params.iter().filter(|&&param| !is_kept(param)).peekable();
    if redundant.peek().is_none() {
        return false;
    }
    redundant.for_each(|&param| aliases.set(param, equal[param].expect("it is not kept")));
    retain_parameters(function, is_kept);
    aliases.apply(function);
    true
}

/// For each block parameter, what the edges pass.
fn incoming(function: &Function) -> SecondaryMap<Value, SmallVec<[Value; 4]>> {
    let mut incoming = SecondaryMap::<Value, SmallVec<_>>::with_capacity(function.values.len());
    for edge in function.blocks.values().flat_map(|block| block.end.edges()) {
        for (&param, &arg) in function.blocks[edge.block].params.iter().zip(&edge.args) {
            incoming[param].push(arg);
        }
    }
    incoming
}

fn retain_parameters(function: &mut Function, keep: impl Fn(Value) -> bool) {
    for block in function.blocks.keys() {
        let mut end = std::mem::take(&mut function.blocks[block].end);
        for edge in end.edges_mut() {
            let mut params = function.blocks[edge.block].params.iter();
            edge.args
                .retain(|_| params.next().is_some_and(|&param| keep(param)));
        }
        function.blocks[block].end = end;
    }
    for (_, data) in function
        .blocks
        .iter_mut()
        .filter(|(block, _)| *block != Block::ENTRY)
    {
        data.params.retain(|param| keep(*param));
    }
}
