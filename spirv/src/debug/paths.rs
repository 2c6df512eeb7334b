//! Follows pointers back to the source's variables, to name each array as the source reaches it,
//! such as `tile[y]` or `list->items`.

use std::sync::Arc;

use clstep_ir::{Array, FuncId, Inst, Module, Op, Type, TypeId, Value, VarId};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::extent::Line;

/// How many instructions a path is followed back.
const MAX_STEPS: u32 = 24;

/// A pointer: so many bytes into an lvalue, or into what that points to.
struct Path {
    text: String,
    ty: TypeId,
    offset: u64,
    is_pointee: bool,
}

pub fn name_arrays(module: &mut Module, id: FuncId) {
    let function = &module.functions[id];
    let has_array = |inst: &Inst| {
        matches!(
            inst.op,
            Op::Index { array: Some(_), .. } | Op::Confine { array: Some(_), .. }
        )
    };
    if !function.insts().any(has_array) {
        return;
    }
    let paths = Paths::new(module, id);
    let mut names = SecondaryMap::<Value, Option<String>>::new();
    for inst in function.insts().filter(|it| has_array(it)) {
        names[inst.results[0]] = paths.array(inst, MAX_STEPS).map(|it| it.text);
    }
    let insts = module.functions[id]
        .blocks
        .values_mut()
        .flat_map(|it| &mut it.insts);
    for inst in insts {
        if let Op::Index {
            array: Some(array), ..
        }
        | Op::Confine {
            array: Some(array), ..
        } = &mut inst.op
            && let Some(name) = names[inst.results[0]].take()
        {
            *array = Arc::new(Array {
                length: array.length,
                name,
            });
        }
    }
}

/// A shader's places have no columns. An access to an element gets the place of its variable's name,
/// if the line leaves no doubt.
pub fn place_accesses(module: &mut Module, id: FuncId) {
    let paths = Paths::new(module, id);
    let place = |inst: &Inst| {
        let is_access = matches!(inst.op, Op::Load(_) | Op::Store(_) | Op::Atomic(_));
        let path = is_access.then(|| paths.of(inst.args[0], MAX_STEPS))??;
        let name = path.text.split_once('[')?.0.split('.').next()?;
        let line = Line::around(&module.sources, inst.span).filter(|it| it.whole() == inst.span)?;
        let mut uses = line.occurrences(name);
        let first = uses.next()?;
        // What is assigned stands first.
        let is_sure = uses.next().is_none() || matches!(inst.op, Op::Store(_));
        is_sure.then(|| line.expression(first, true))
    };
    let places: Vec<_> = module.functions[id].insts().map(place).collect();
    let blocks = module.functions[id].blocks.values_mut();
    for (inst, place) in blocks.flat_map(|it| &mut it.insts).zip(places) {
        inst.span = place.unwrap_or(inst.span);
    }
}

struct Paths<'a> {
    module: &'a Module,
    definitions: SecondaryMap<Value, Option<&'a Inst>>,
    /// The variable in which each value is first stored.
    held: FxHashMap<Value, VarId>,
}

impl<'a> Paths<'a> {
    fn new(module: &'a Module, id: FuncId) -> Paths<'a> {
        let mut paths = Paths {
            module,
            definitions: SecondaryMap::new(),
            held: FxHashMap::default(),
        };
        for inst in module.functions[id].insts() {
            inst.results
                .iter()
                .for_each(|&it| paths.definitions[it] = Some(inst));
            if let (Op::Store(_), &[to, value]) = (&inst.op, &inst.args[..])
                && let Some(&Op::Address(holder)) = paths.definitions[to].map(|it| &it.op)
            {
                paths.held.entry(value).or_insert(holder);
            }
        }
        paths
    }

    fn of(&self, pointer: Value, steps: u32) -> Option<Path> {
        let steps = steps.checked_sub(1)?;
        let Some(inst) = self.definitions[pointer] else {
            return self.through(*self.held.get(&pointer)?);
        };
        match inst.op {
            Op::Address(id) => self.variable(id),
            Op::Confine { .. } => self.of(inst.args[0], steps),
            Op::Field(more) => {
                let path = self.of(inst.args[0], steps)?;
                let offset = path.offset.checked_add(more)?;
                Some(Path { offset, ..path })
            }
            Op::Index { stride, .. } => {
                let (index, types) = (self.index(inst.args[1], steps), &self.module.types);
                let base = self.of(inst.args[0], steps)?;
                if index == "0" && !matches!(inst.op, Op::Index { array: Some(_), .. }) {
                    return Some(base);
                }
                if base.is_pointee && base.offset == 0 && types.size(base.ty) == stride {
                    let text = format!("{}[{index}]", base.text);
                    return Some(Path {
                        text,
                        is_pointee: false,
                        ..base
                    });
                }
                let array = self.part(
                    base,
                    |ty| matches!(*ty, Type::Array { stride: own, .. } if own == stride),
                )?;
                let &Type::Array { element: ty, .. } = types.resolve(array.ty) else {
                    return None;
                };
                let text = format!("{}[{index}]", array.text);
                Some(Path { text, ty, ..array })
            }
            Op::Load(_) => {
                let unnamed = || match self.definitions[inst.args[0]]?.op {
                    Op::Address(holder) => self.through(holder),
                    _ => None,
                };
                (self.of(inst.args[0], steps)).map_or_else(unnamed, |it| self.pointee(it))
            }
            _ => None,
        }
    }

    fn variable(&self, id: VarId) -> Option<Path> {
        let variable = &self.module.variables[id];
        (!variable.name.is_empty()).then(|| Path {
            text: variable.name.clone(),
            ty: variable.ty,
            offset: 0,
            is_pointee: false,
        })
    }

    /// What the pointer in a variable points to. For a reference, that has a name of its own.
    fn through(&self, holder: VarId) -> Option<Path> {
        if let Some(named) = self.variable(holder) {
            return self.pointee(named);
        }
        let mut aliases = self.module.aliases.iter().filter(|it| it.1.base == holder);
        let (&id, alias) = aliases.next().filter(|_| aliases.next().is_none())?;
        self.variable(id).filter(|_| alias.offsets == [0, 0])
    }

    fn pointee(&self, path: Path) -> Option<Path> {
        let pointer = self.part(path, |ty| matches!(ty, Type::Pointer { .. }))?;
        let &Type::Pointer { pointee: ty, .. } = self.module.types.resolve(pointer.ty) else {
            return None;
        };
        Some(Path {
            ty,
            is_pointee: true,
            ..pointer
        })
    }

    /// The array that an instruction subscripts or confines a pointer to.
    fn array(&self, inst: &Inst, steps: u32) -> Option<Path> {
        let (Op::Index {
            stride,
            array: Some(array),
        }
        | Op::Confine {
            stride,
            array: Some(array),
        }) = &inst.op
        else {
            return None;
        };
        let wanted = (array.length, *stride);
        let is_it = |ty: &Type| matches!(*ty, Type::Array { length, stride, .. } if (length, stride) == wanted);
        self.part(self.of(inst.args[0], steps)?, is_it)
    }

    /// The outermost member or element that starts where a path points, and whose type suits.
    fn part(&self, mut path: Path, suits: impl Fn(&Type) -> bool) -> Option<Path> {
        let types = &self.module.types;
        while path.offset != 0 || !suits(types.resolve(path.ty)) {
            let (text, ty, start) = match *types.resolve(path.ty) {
                Type::Record(id) => {
                    let record = &types.records[id];
                    let field = record.fields.iter().rfind(|it| it.offset <= path.offset)?;
                    let text = match (&field.name, path.is_pointee) {
                        (None, _) => path.text,
                        (Some(name), true) if path.text == "this" => name.clone(),
                        (Some(name), true) => format!("{}->{name}", path.text),
                        (Some(name), false) => format!("{}.{name}", path.text),
                    };
                    path.is_pointee &= field.name.is_none();
                    (text, field.ty, field.offset)
                }
                Type::Array {
                    element, stride, ..
                } if !path.is_pointee => {
                    let index = path.offset.checked_div(stride)?;
                    (format!("{}[{index}]", path.text), element, index * stride)
                }
                _ => return None,
            };
            (path.text, path.ty, path.offset) = (text, ty, path.offset - start);
        }
        if std::mem::take(&mut path.is_pointee) {
            path.text = format!("(*{})", path.text);
        }
        Some(path)
    }

    /// A number or a variable, or else `...`.
    fn index(&self, mut value: Value, steps: u32) -> String {
        for steps in (0..steps).rev() {
            match self.definitions[value].map(|it| (&it.op, &it.args[..])) {
                Some((&Op::Const(bits), _)) => return (bits as i64).to_string(),
                Some((Op::Cast(_), &[operand])) => value = operand,
                Some((Op::Load(_), &[pointer])) => {
                    let is_number = |ty: &Type| matches!(ty, Type::Scalar(_) | Type::Enum(_));
                    let path = self
                        .of(pointer, steps.min(4))
                        .and_then(|it| self.part(it, is_number));
                    return path.map_or("...".into(), |it| it.text);
                }
                _ => break,
            }
        }
        "...".into()
    }
}
