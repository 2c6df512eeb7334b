//! Functions and their instructions.

use cranelift_entity::SecondaryMap;

use super::{clause, flags, list, place, quoted, word_for};
use crate::text::VALUE_TYPES;
use crate::{
    Access, Block, Edge, Function, Graph, Inlined, Inst, Module, Op, Span, Terminator, Ty, TypeId,
    Value, eval,
};

/// A function's code alone, with the ids that it has, for messages and for looking at the passes.
/// Blocks that nothing reaches are left out.
pub fn function(function: &Function) -> String {
    let head = format!("fn {}{}", function.name, results(function));
    let bare = |_, _| String::new();
    let order = Graph::new(function).order;
    format!(
        "{head} {}",
        body(function, order, &|ty| ty.to_string(), &bare)
    )
}

pub fn inst(function: &Function, inst: &Inst) -> String {
    inst_with_types(function, inst, &|ty| ty.to_string())
}

pub fn terminator(terminator: &Terminator) -> String {
    let edge = |edge: &Edge| format!("{}({})", edge.block, list(&edge.args, Value::to_string));
    match terminator {
        Terminator::Open => "open".into(),
        Terminator::Jump(to) => format!("jump {}", edge(to)),
        Terminator::Branch {
            condition,
            then,
            otherwise,
        } => format!("branch {condition}, {}, {}", edge(then), edge(otherwise)),
        Terminator::Switch {
            value,
            cases,
            default,
        } => {
            let cases = cases.iter();
            let cases: String = cases
                .map(|(case, to)| format!("{case}: {}, ", edge(to)))
                .collect();
            format!("switch {value}, {cases}{}", edge(default))
        }
        Terminator::Return(values) if values.is_empty() => "return".into(),
        Terminator::Return(values) => format!("return {}", list(values, Value::to_string)),
    }
}

/// All that follows a function's label and name in a module's text.
pub(super) fn definition(module: &Module, function: &Function, type_name: TypeNames) -> String {
    let origin = |span, inlined: Inlined| match module.inlined_calls[inlined] {
        Some(_) => format!("{} #{inlined}", place(module, span)),
        None => place(module, span),
    };
    let renumbered = renumbered(function);
    format!(
        "{}{}{}{} {}",
        flags(&[
            ("builtin", function.is_builtin),
            ("optimized", function.is_optimized)
        ]),
        results(function),
        clause("returns", function.return_type.map(type_name)),
        place(module, function.span),
        body(&renumbered, renumbered.blocks.keys(), type_name, &origin)
    )
}

type TypeNames<'a> = &'a dyn Fn(TypeId) -> String;

fn results(function: &Function) -> String {
    match &function.results[..] {
        [] => String::new(),
        types => format!(" -> {}", list(types, |&ty| value_type(ty).into())),
    }
}

fn body(
    function: &Function,
    order: impl IntoIterator<Item = Block>,
    types: TypeNames,
    origin: &dyn Fn(Span, Inlined) -> String,
) -> String {
    let mut text = String::from("{\n");
    for block in order {
        let data = &function.blocks[block];
        text += &format!("{block}({}):\n", typed(function, &data.params));
        for inst in &data.insts {
            let operation = inst_with_types(function, inst, types);
            let freedom = inst.freedom.map_or(String::new(), |id| format!(" #{id}"));
            let origin = origin(inst.span, inst.inlined);
            text += &format!("    {operation}{origin}{freedom}\n");
        }
        let origin = origin(data.end_span, data.end_inlined);
        text += &format!("    {}{origin}\n", terminator(&data.end));
    }
    text + "}\n"
}

/// The function without the blocks that nothing reaches, and with its values numbered in order.
fn renumbered(function: &Function) -> Function {
    let graph = Graph::new(function);
    let blocks = function.blocks.keys();
    let reached: Vec<Block> = blocks.filter(|&block| graph.is_reachable(block)).collect();
    let mut copy = function.clone();
    copy.blocks.clear();
    copy.values.clear();
    let mut numbers = SecondaryMap::<Value, Option<Value>>::new();
    let mut number =
        |old: Value| *numbers[old].get_or_insert_with(|| copy.values.push(function.values[old]));
    for &block in &reached {
        let mut data = function.blocks[block].clone();
        let insts = data.insts.iter_mut();
        let operands = insts.flat_map(|inst| inst.args.iter_mut().chain(&mut inst.results));
        for value in data.params.iter_mut().chain(operands) {
            *value = number(*value);
        }
        data.end.replace_uses(&mut number);
        for edge in data.end.edges_mut() {
            edge.block =
                Block::from_u32(reached.partition_point(|&block| block < edge.block) as u32);
        }
        copy.blocks.push(data);
    }
    copy
}

fn inst_with_types(function: &Function, inst: &Inst, types: TypeNames) -> String {
    let result = inst.results.first().map(|&value| function.values[value]);
    let mut text = op(&inst.op, result, types);
    if !inst.args.is_empty() {
        text += &format!(" {}", list(&inst.args, Value::to_string));
    }
    match result {
        Some(_) => format!("{} = {text}", typed(function, &inst.results)),
        None => text,
    }
}

fn op(op: &Op, result: Option<Ty>, type_name: TypeNames) -> String {
    match op {
        Op::Const(bits) => format!("const {}", constant(*bits, result.unwrap_or(Ty::I64))),
        Op::Unary(op) => op.name().into(),
        Op::Binary(op) => op.name().into(),
        Op::Compare(op) => op.name().into(),
        Op::Cast(op) => op.name().into(),
        Op::Select => "select".into(),
        Op::Fma => "fma".into(),
        Op::Native(native) => format!("native {}", quoted(native.name)),
        Op::Address(variable) => format!("address {variable}"),
        Op::Field(offset) => format!("field {offset}"),
        Op::Index { stride, array } => match array {
            Some(it) => format!("subscript {stride} {} {}", it.length, quoted(&it.name)),
            None => format!("index {stride}"),
        },
        Op::Confine { stride, array } => match array {
            Some(it) => format!("confine {stride} {} {}", it.length, quoted(&it.name)),
            None => "unconfine".into(),
        },
        Op::IsInSpace(space) => format!("is_in {}", space.name()),
        Op::Declare(variable) => format!("declare {variable}"),
        Op::Load(it) => format!("load{}", access(it)),
        Op::Store(it) => format!("store{}", access(it)),
        Op::Copy { ty, align } => format!("copy {} {align}", type_name(*ty)),
        Op::Zero(size) => format!("zero {size}"),
        Op::Atomic(op) => format!("atomic {}", op.name()),
        Op::Fence => "fence".into(),
        Op::WorkItem(query) => query.name().into(),
        Op::Barrier(team) => format!("barrier {}", team.name()),
        Op::Collective {
            team,
            pattern,
            combine,
        } => ["collective", team.name(), pattern.name(), combine.name()].join(" "),
        Op::AsyncCopy { element_size } => format!("async_copy {element_size}"),
        Op::WaitForCopies => "wait_for_copies".into(),
        Op::ReadImage(texel) => format!("read_image {}", texel.name()),
        Op::WriteImage(texel) => format!("write_image {}", texel.name()),
        Op::SampleImage(sampling) => format!(
            "sample_image {}{}{}",
            sampling.texel.name(),
            flags(&[("cube", sampling.is_cube), ("compare", sampling.compares)]),
            super::clause("gather", sampling.gathered)
        ),
        Op::BytesLeft => "bytes_left".into(),
        Op::QueryImage(query) => format!("query_image {}", query.name()),
        Op::Call(callee) => format!("call {callee}"),
        Op::IsProbing => "is_probing".into(),
        Op::Print(print) => format!("print {print}"),
        Op::Statement(scope) => format!("statement {scope}"),
        Op::Assert(message) => format!("assert {}", quoted(&**message)),
        Op::Unsupported(what) => format!("unsupported {}", quoted(&**what)),
        Op::Machine(op) => op.to_string(),
    }
}

/// Hexadecimal always stands for bits. Rust prints a float with enough digits to give it back.
fn constant(bits: u64, ty: Ty) -> String {
    match ty {
        _ if ty.is_float() && !eval::float(ty, bits).is_finite() => format!("{bits:#x}"),
        Ty::F32 => format!("{:?}", f32::from_bits(bits as u32)),
        Ty::F64 => format!("{:?}", f64::from_bits(bits)),
        _ if bits < 1024 => bits.to_string(),
        _ => format!("{bits:#x}"),
    }
}

fn access(access: &Access) -> String {
    let words = [
        ("volatile", access.is_volatile),
        ("silent", access.is_silent),
        ("copy", access.is_copy),
        ("speculative", access.is_speculative),
    ];
    format!("{} {}", flags(&words), access.align)
}

fn value_type(ty: Ty) -> &'static str {
    word_for(&VALUE_TYPES, ty)
}

fn typed(function: &Function, values: &[Value]) -> String {
    list(values, |&value| {
        format!("{value}: {}", value_type(function.values[value]))
    })
}
