//! Which variables an entry point names, reads and writes.
//!
//! A *handle* is a value that leads to a variable: a logical pointer, an image, or an aggregate that
//! holds one. A variable counts as written if any path of handles leads from it to a write.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::names::{Op, StorageClass};
use crate::{Binary, Declarations, Function, Id, Inst, Kind, Set, Type};

#[derive(Default)]
pub(super) struct Uses {
    /// The variables at module scope that the code names.
    pub variables: BTreeSet<Id>,
    /// The pointers and the handles through which something may be read, variables among them.
    pub read: FxHashSet<Id>,
    pub written: FxHashSet<Id>,
    pub prints: bool,
}

struct Search<'a> {
    binary: &'a Binary,
    declarations: &'a Declarations<'a>,
    /// For each handle, those that it may come from. A function stands for what it returns.
    sources: FxHashMap<Id, Vec<Id>>,
    handle_types: FxHashMap<Id, bool>,
    uses: Uses,
}

impl Uses {
    pub fn of(declarations: &Declarations, entry: Id) -> Uses {
        let binary = declarations.binary;
        let mut search = Search {
            binary,
            declarations,
            sources: FxHashMap::default(),
            handle_types: FxHashMap::default(),
            uses: Uses::default(),
        };
        for function in binary.reached_from(entry) {
            let code = binary
                .body(function)
                .filter(|&it| !binary.is_descriptive(it));
            code.for_each(|inst| search.visit(function, inst));
        }
        let Search {
            sources, mut uses, ..
        } = search;
        for reached in [&mut uses.read, &mut uses.written] {
            let mut pending = Vec::from_iter(reached.iter().copied());
            while let Some(id) = pending.pop() {
                let from = sources.get(&id).into_iter().flatten();
                pending.extend(from.filter(|&&it| reached.insert(it)));
            }
        }
        uses
    }
}

impl Search<'_> {
    fn visit(&mut self, function: &Function, inst: Inst) {
        let binary = self.binary;
        let mut ids: Vec<Id> = binary.ids(inst).collect();
        let first_function = binary.functions()[0].range.start;
        let is_global = |it: Inst| it.op == Op::Variable && it.index < first_function;
        let globals = ids
            .iter()
            .filter(|&&id| binary.definition(id).is_ok_and(is_global));
        self.uses.variables.extend(globals);
        self.uses.prints |= binary
            .extended(inst)
            .is_some_and(|it| it.set == Set::DebugPrintf);

        let (reads, writes): (&[Id], &[Id]) = match (inst.op, &ids[..]) {
            (Op::FunctionCall, &[callee, ref args @ ..]) => return self.call(inst, callee, args),
            (Op::ReturnValue, &[value]) => return self.derive(function.id, value),
            (Op::Store, &[pointer, value, ..]) if self.is_handle(value) => {
                return self.derive(pointer, value);
            }
            _ if self.is_handle(inst.result) => return self.pass_on(inst, &ids),
            (Op::Load | Op::AtomicLoad, [pointer, ..]) => (std::slice::from_ref(pointer), &[]),
            (Op::Store | Op::AtomicStore | Op::ImageWrite, [_, ..]) => (&[], &ids[..1]),
            (Op::CopyMemory | Op::CopyMemorySized, [_, _, ..]) => (&ids[1..2], &ids[..1]),
            (Op::ImageRead | Op::ImageSparseRead, _) => (&ids, &[]),
            (op, _) if only_describes(op) => return,
            _ => {
                // An address that is only moved or compared is no access.
                let may_access = inst.op == Op::ExtInst || is_atomic(inst.op);
                ids.retain(|&id| {
                    self.is_handle(id) || may_access && is_address(self.declarations, id)
                });
                (&ids, &ids)
            }
        };
        self.uses.read.extend(reads);
        self.uses.written.extend(writes);
    }

    fn call(&mut self, inst: Inst, callee: Id, args: &[Id]) {
        let binary = self.binary;
        let Ok(function) = binary.function(callee) else {
            return;
        };
        let head = binary.body(function).take_while(|it| it.op != Op::Label);
        let params = head.filter(|it| it.op == Op::FunctionParameter);
        params
            .zip(args)
            .for_each(|(param, &arg)| self.derive(param.result, arg));
        self.sources.entry(inst.result).or_default().push(callee);
    }

    fn pass_on(&mut self, inst: Inst, operands: &[Id]) {
        operands
            .iter()
            .for_each(|&operand| self.derive(inst.result, operand));
        // A handle that is stored in a part of a variable may be loaded through another pointer.
        let class = self
            .declarations
            .ty(inst.result_type)
            .map(|it| it.storage_class());
        if let (Ok(Some(StorageClass::Function | StorageClass::Private)), Some(&base)) =
            (class, operands.first())
        {
            self.derive(base, inst.result);
        }
    }

    fn derive(&mut self, id: Id, from: Id) {
        if self.is_handle(from) {
            self.sources.entry(id).or_default().push(from);
        }
    }

    fn is_handle(&mut self, id: Id) -> bool {
        let declarations = self.declarations;
        declarations
            .type_of(id)
            .is_ok_and(|ty| self.is_handle_type(ty))
    }

    fn is_handle_type(&mut self, ty: &Type) -> bool {
        if let Some(&known) = self.handle_types.get(&ty.id) {
            return known;
        }
        let is_handle = match &ty.kind {
            Kind::Pointer { class, .. } => *class != StorageClass::PhysicalStorageBuffer,
            Kind::Image(_) | Kind::SampledImage(_) => true,
            Kind::Array { element, .. } => self.is_handle_type(element),
            Kind::Struct(members) => members.iter().any(|it| self.is_handle_type(&it.ty)),
            _ => false,
        };
        self.handle_types.insert(ty.id, is_handle);
        is_handle
    }
}

pub(super) fn is_address(declarations: &Declarations, id: Id) -> bool {
    let class = declarations.type_of(id).map(|ty| ty.storage_class());
    class == Ok(Some(StorageClass::PhysicalStorageBuffer))
}

pub(super) fn is_atomic(op: Op) -> bool {
    let core = Op::AtomicLoad as u32..=Op::AtomicXor as u32;
    core.contains(&(op as u32))
        || matches!(
            op,
            Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT
        )
}

/// Whether it asks about a handle without reaching its memory.
fn only_describes(op: Op) -> bool {
    matches!(
        op,
        Op::ArrayLength
            | Op::ImageQuerySize
            | Op::ImageQuerySizeLod
            | Op::ImageQueryLevels
            | Op::ImageQuerySamples
            | Op::PtrEqual
            | Op::PtrNotEqual
            | Op::PtrDiff
    )
}
