//! The IR as text, for people and for tests.
//!
//! ```text
//! var0: private int sum
//! fn0 twice -> i32 {
//! b0(v0: i32):
//!     v1: i32 = const 2
//!     v2: i32 = mul v0, v1
//!     return v2
//! }
//! ```

use std::fmt::Write;

use crate::{Edge, Function, Graph, Inst, Module, Op, Terminator, Ty, Value};

pub fn module(module: &Module) -> String {
    let mut text = String::new();
    for (id, variable) in module.variables.iter() {
        let (space, ty) = (variable.space.name(), module.types.name(variable.ty));
        text += format!("{id}: {space} {ty} {}", variable.name).trim_end();
        text.push('\n');
    }
    for (id, body) in module.functions.iter() {
        let is_kernel = module.kernels.iter().any(|kernel| kernel.function == id);
        let _ = write!(
            text,
            "{}{id} {}",
            if is_kernel { "kernel " } else { "" },
            function(body)
        );
    }
    text
}

/// Blocks that nothing reaches are left out.
pub fn function(function: &Function) -> String {
    let mut text = function.name.clone();
    if !function.results.is_empty() {
        text += &format!(
            " -> {}",
            list(&function.results, |&ty| type_name(ty).into())
        );
    }
    text += " {\n";
    for block in Graph::new(function).order {
        let data = &function.blocks[block];
        let _ = writeln!(text, "{block}({}):", typed(function, &data.params));
        for each in &data.insts {
            let _ = writeln!(text, "    {}", inst(function, each));
        }
        let _ = writeln!(text, "    {}", terminator(&data.end));
    }
    text + "}\n"
}

pub fn inst(function: &Function, inst: &Inst) -> String {
    let operation = format!("{} {}", op(&inst.op), list(&inst.args, Value::to_string));
    if inst.results.is_empty() {
        return operation.trim_end().into();
    }
    format!(
        "{} = {}",
        typed(function, &inst.results),
        operation.trim_end()
    )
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
        } => {
            format!("branch {condition}, {}, {}", edge(then), edge(otherwise))
        }
        Terminator::Switch {
            value,
            cases,
            default,
        } => {
            let cases = cases
                .iter()
                .map(|(case, to)| format!("{case}: {}, ", edge(to)));
            format!(
                "switch {value}, {}{}",
                cases.collect::<String>(),
                edge(default)
            )
        }
        Terminator::Return(values) => format!("return {}", list(values, Value::to_string))
            .trim_end()
            .into(),
    }
}

fn op(op: &Op) -> String {
    let volatile = |is_volatile| if is_volatile { ".volatile" } else { "" };
    match op {
        Op::Const(bits @ ..1024) => format!("const {bits}"),
        Op::Const(bits) => format!("const {bits:#x}"),
        Op::Unary(op) => op.name().into(),
        Op::Binary(op) => op.name().into(),
        Op::Compare(op) => op.name().into(),
        Op::Cast(op) => op.name().into(),
        Op::Select => "select".into(),
        Op::Fma => "fma".into(),
        Op::Native(native) => format!("native {}", native.name),
        Op::Address(variable) => format!("address {variable}"),
        Op::Field(offset) => format!("field {offset}"),
        Op::Index {
            stride,
            array: None,
        } => format!("index {stride}"),
        Op::Index {
            stride,
            array: Some(array),
        } => format!("subscript {stride} {}", array.length),
        Op::IsInSpace(space) => format!("is_in {}", space.name()),
        Op::Declare(variable) => format!("declare {variable}"),
        Op::Load(access) => format!("load{} {}", volatile(access.is_volatile), access.align),
        Op::Store(access) => format!("store{} {}", volatile(access.is_volatile), access.align),
        Op::Copy { ty, align } => format!("copy {ty} {align}"),
        Op::Zero(size) => format!("zero {size}"),
        Op::Atomic(op) => format!("atomic {}", op.name()),
        Op::Fence => "fence".into(),
        Op::WorkItem(query) => query.name().into(),
        Op::Barrier(team) => format!("barrier {}", team.name()),
        Op::Collective {
            team,
            pattern,
            combine,
        } => {
            format!(
                "collective {} {} {}",
                team.name(),
                pattern.name(),
                combine.name()
            )
        }
        Op::AsyncCopy { element_size } => format!("async_copy {element_size}"),
        Op::WaitForCopies => "wait_for_copies".into(),
        Op::ReadImage(texel) => format!("read_image {}", texel.name()),
        Op::WriteImage(texel) => format!("write_image {}", texel.name()),
        Op::QueryImage(query) => format!("query_image {}", query.name()),
        Op::Call(callee) => format!("call {callee}"),
        Op::Print(print) => format!("print {print}"),
        Op::Statement(scope) => format!("statement {scope}"),
        Op::Unsupported(what) => format!("unsupported {what:?}"),
        Op::Machine(op) => op.to_string(),
    }
}

fn type_name(ty: Ty) -> &'static str {
    match ty {
        Ty::Bool => "bool",
        Ty::I8 => "i8",
        Ty::I16 => "i16",
        Ty::I32 => "i32",
        Ty::I64 => "i64",
        Ty::F32 => "f32",
        Ty::F64 => "f64",
        Ty::Ptr => "ptr",
    }
}

fn typed(function: &Function, values: &[Value]) -> String {
    list(values, |&value| {
        format!("{value}: {}", type_name(function.values[value]))
    })
}

fn list<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(", ")
}
