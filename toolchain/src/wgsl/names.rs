//! Lets a debugger see `let` values and parameters. naga names only variables in SPIR-V, so each
//! gets a variable that holds a copy.

use std::collections::HashMap;

use naga::proc::TypeResolution;
use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{
    Block, Expression, Function, Handle, LocalVariable, Module, Statement, Type, UniqueArena,
};

/// For each value that is still to be stored, the pointer to its variable.
type Copies = HashMap<Handle<Expression>, Handle<Expression>>;

/// The module must be validated again afterwards.
pub fn keep_in_variables(module: &mut Module, info: &ModuleInfo) {
    for (handle, function) in module.functions.iter_mut() {
        copy_values(function, &info[handle], &mut module.types);
    }
    for (index, entry) in module.entry_points.iter_mut().enumerate() {
        copy_values(
            &mut entry.function,
            info.get_entry_point(index),
            &mut module.types,
        );
    }
}

fn copy_values(function: &mut Function, info: &FunctionInfo, types: &mut UniqueArena<Type>) {
    let (mut copies, mut prologue) = (Copies::new(), Block::new());
    for (&value, name) in &function.named_expressions {
        let (span, expression) = (
            function.expressions.get_span(value),
            &function.expressions[value],
        );
        let (is_parameter, is_constant) = (
            matches!(expression, Expression::FunctionArgument(_)),
            expression.needs_pre_emit(),
        );
        let ty = match &info[value].ty {
            ty if !ty.inner_with(types).is_constructible(types) => continue,
            TypeResolution::Handle(ty) => *ty,
            TypeResolution::Value(inner) => {
                let (name, inner) = (None, inner.clone());
                types.insert(Type { name, inner }, span)
            }
        };
        let variable = LocalVariable {
            name: Some(name.clone()),
            ty,
            init: Some(value).filter(|_| is_constant && !is_parameter),
        };
        let variable = function.local_variables.append(variable, span);
        let pointer = (function.expressions).append(Expression::LocalVariable(variable), span);
        if is_parameter {
            prologue.push(Statement::Store { pointer, value }, naga::Span::UNDEFINED);
        } else {
            copies.insert(value, pointer);
        }
    }
    add_stores(&mut function.body, &copies);
    // In a block of its own with no lines, so that a step into the function goes past it.
    let mut body = Block::from_vec(vec![Statement::Block(prologue)]);
    body.append(&mut function.body);
    function.body = body;
}

fn add_stores(block: &mut Block, copies: &Copies) {
    for (mut statement, span) in std::mem::take(block).span_into_iter() {
        let (inner, made): (Vec<&mut Block>, Vec<_>) = match &mut statement {
            Statement::Emit(range) => (Vec::new(), range.clone().collect()),
            Statement::Call { result, .. } | Statement::Atomic { result, .. } => {
                (Vec::new(), Vec::from_iter(*result))
            }
            Statement::WorkGroupUniformLoad { result, .. }
            | Statement::SubgroupBallot { result, .. }
            | Statement::SubgroupBallotFindBit { result, .. }
            | Statement::SubgroupGather { result, .. }
            | Statement::SubgroupCollectiveOperation { result, .. } => (Vec::new(), vec![*result]),
            Statement::Block(inner) => (vec![inner], Vec::new()),
            Statement::If { accept, reject, .. } => (vec![accept, reject], Vec::new()),
            Statement::Loop {
                body, continuing, ..
            } => (vec![body, continuing], Vec::new()),
            Statement::Switch { cases, .. } => (
                cases.iter_mut().map(|case| &mut case.body).collect(),
                Vec::new(),
            ),
            _ => Default::default(),
        };
        inner
            .into_iter()
            .for_each(|inner| add_stores(inner, copies));
        block.push(statement, span);
        for value in made {
            if let Some(&pointer) = copies.get(&value) {
                block.push(Statement::Store { pointer, value }, span);
            }
        }
    }
}
