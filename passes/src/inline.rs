//! Replaces calls by their callees' bodies.

use clstep_ir::machine::Machine;
use clstep_ir::{
    Block, BlockData, Edge, FuncId, Function, Inlined, InlinedCall, Inst, Op, Sources, Span,
    Terminator, Value,
};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use crate::{Event, Tables};

/// The span of a built-in's branches, which are no decisions of the user's.
pub fn inside_builtin() -> Span {
    Span::default()
}

/// Inlines each call for which `choose` gives a body, but not the calls inside those bodies.
/// Says whether there was one.
pub fn inline<'a>(
    caller: &mut Function,
    sources: &Sources,
    tables: &mut Tables,
    mut choose: impl FnMut(FuncId) -> Option<&'a Function>,
) -> bool {
    let mut changed = false;
    for mut block in caller.blocks.keys() {
        let data = std::mem::take(&mut caller.blocks[block]);
        caller.blocks[block].params = data.params;
        for inst in data.insts {
            if let Op::Machine(Machine::Invoke(id, _)) = inst.op
                && let Some(callee) = choose(id)
            {
                block = splice(caller, block, &inst, id, callee, sources, tables);
                changed = true;
            } else {
                caller.blocks[block].insts.push(inst);
            }
        }
        let last = &mut caller.blocks[block];
        (last.end, last.end_span, last.end_inlined) = (data.end, data.end_span, data.end_inlined);
    }
    changed
}

/// Ends `block` with a jump into a copy of the callee, and gives the block that it returns to.
fn splice(
    caller: &mut Function,
    block: Block,
    call: &Inst,
    id: FuncId,
    callee: &Function,
    sources: &Sources,
    tables: &mut Tables,
) -> Block {
    let after = caller.blocks.push(BlockData {
        params: call.results.clone(),
        ..BlockData::default()
    });
    let (first_block, first_value) = (caller.blocks.len(), caller.values.len());
    caller.values.extend(callee.values.values().copied());
    let value = |value: Value| Value::new(first_value + value.index());
    let mut chains = FxHashMap::default();
    let is_users_call = !sources.is_in_library(call.span);
    let is_hidden = |span| callee.is_builtin || is_users_call && sources.is_in_library(span);
    let mut source = |tables: &mut Tables, span, inlined| match is_hidden(span) {
        true => (call.span, call.inlined),
        false => (span, rebase(inlined, call, id, tables, &mut chains)),
    };
    for data in callee.blocks.values() {
        let mut copy = data.clone();
        copy.params
            .iter_mut()
            .for_each(|param| *param = value(*param));
        for inst in &mut copy.insts {
            inst.args
                .iter_mut()
                .chain(&mut inst.results)
                .for_each(|each| *each = value(*each));
            (inst.span, inst.inlined) = source(tables, inst.span, inst.inlined);
            if let Op::Machine(Machine::Invoke(_, call)) = call.op
                && let Op::Machine(Machine::Invoke(_, event) | Machine::Wait(event)) = &mut inst.op
                && (matches!(tables.events[*event], Event::Call)
                    || tables.events[*event].is_of_active())
            {
                *event = tables.inlined_at(*event, call);
            }
        }
        (copy.end_span, copy.end_inlined) = source(tables, copy.end_span, copy.end_inlined);
        if callee.is_builtin || data.end_span == inside_builtin() {
            copy.end_span = inside_builtin();
        }
        copy.end.replace_uses(value);
        copy.end
            .edges_mut()
            .for_each(|edge| edge.block = Block::new(first_block + edge.block.index()));
        if let Terminator::Return(args) = copy.end {
            copy.end = Terminator::Jump(Edge { block: after, args });
        }
        caller.blocks.push(copy);
    }
    let before = &mut caller.blocks[block];
    before.end = Terminator::Jump(Edge {
        block: Block::new(first_block),
        args: call.args.clone(),
    });
    (before.end_span, before.end_inlined) = (call.span, call.inlined);
    after
}

/// A chain within the callee, continued through the call.
fn rebase(
    chain: Inlined,
    call: &Inst,
    callee: FuncId,
    tables: &mut Tables,
    known: &mut FxHashMap<Inlined, Inlined>,
) -> Inlined {
    if let Some(&rebased) = known.get(&chain) {
        return rebased;
    }
    let link = match tables.chains[chain] {
        None => InlinedCall {
            callee,
            span: call.span,
            outer: call.inlined,
        },
        Some(link) => InlinedCall {
            outer: rebase(link.outer, call, callee, tables, known),
            ..link
        },
    };
    *known.entry(chain).or_insert(tables.chains.push(link))
}
