//! Variables, and the first contents of those at program scope.

use std::sync::Arc;

use clstep_ir::address::MAX_VARIABLES;
use clstep_ir::{Initializer, Relocation, Space, Span, TypeId, VarId, Variable};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Translator;
use super::source_types::space_of;
use crate::error::{malformed, unsupported};
use crate::limits::{MAX_ALIGNMENT, MAX_PRIVATE_BYTES, MAX_STATIC_BYTES};
use crate::names::{Decoration, LinkageType, Op, StorageClass};
use crate::{Binary, Constant, Id, Inst, Result, Type};

pub(super) struct Statics {
    /// The variables that a launch or its entry point provides, and that calls hand on.
    pub passed: FxHashSet<Id>,
    /// Whether the module can ask which space a pointer is in.
    tests_spaces: bool,
    /// The copies of constants that are held in memory.
    copies: FxHashMap<Id, VarId>,
    /// Variables get their contents later, since pointers can chain any number of them.
    unfilled: Vec<(VarId, Id, Arc<Type>)>,
}

impl Statics {
    pub fn new(binary: &Binary) -> Statics {
        use StorageClass::*;
        let is_passed = |inst: &Inst| match inst.word(0).ok().and_then(StorageClass::from_u32) {
            Some(Private | Uniform | StorageBuffer | PushConstant) => true,
            Some(UniformConstant) => binary.is_shader(),
            _ => false,
        };
        let variables = binary.globals().filter(|inst| inst.op == Op::Variable);
        let tests = [Op::GenericCastToPtrExplicit, Op::GenericPtrMemSemantics];
        Statics {
            passed: variables.filter(is_passed).map(|it| it.result).collect(),
            tests_spaces: binary.instructions().any(|inst| tests.contains(&inst.op)),
            copies: FxHashMap::default(),
            unfilled: Vec::new(),
        }
    }
}

pub(super) fn unnamed(ty: TypeId, space: Space, align: u32, span: Span) -> Variable {
    Variable {
        name: String::new(),
        ty,
        space,
        align,
        span,
        scope: None,
        is_parameter: false,
        initial: Initializer::default(),
    }
}

impl Translator<'_> {
    pub fn add_variable(&mut self, ty: &Arc<Type>, space: Space, span: Span) -> Result<VarId> {
        let variable = self.describe_variable(ty, space, span)?;
        if self.module.variables.len() >= MAX_VARIABLES as usize {
            unsupported!("a program of more than {MAX_VARIABLES} variables");
        }
        Ok(self.module.variables.push(variable))
    }

    fn describe_variable(&mut self, ty: &Arc<Type>, space: Space, span: Span) -> Result<Variable> {
        ty.require_supported()?;
        let limit = match space {
            Space::Private => MAX_PRIVATE_BYTES,
            _ => MAX_STATIC_BYTES,
        };
        if ty.size > limit {
            unsupported!(
                "a {} variable of more than {} MiB",
                space.name(),
                limit >> 20
            );
        }
        Ok(unnamed(self.ir_type(ty), space, ty.align, span))
    }

    /// The memory for an `OpVariable`, or for the copy of a parameter.
    pub(super) fn add_variable_for(&mut self, inst: Inst, space: Space) -> Result<VarId> {
        let (ty, span) = (self.stored_type(inst)?, self.listed(inst));
        let id = match self
            .program
            .symbols
            .variables
            .get(&(self.unit, inst.result))
        {
            Some(&shared) => {
                self.module.variables[shared] = self.describe_variable(&ty, space, span)?;
                shared
            }
            None => self.add_variable(&ty, space, span)?,
        };
        let variable = &mut self.module.variables[id];
        variable.name = self.binary.name(inst.result).unwrap_or_default().into();
        let align = self.binary.literal(inst.result, Decoration::Alignment);
        if let Some(align) = align.filter(|it| it.is_power_of_two()) {
            variable.align = variable.align.max(align.min(MAX_ALIGNMENT));
        }
        self.origins.variables.insert(inst.result, id);
        Ok(id)
    }

    pub(super) fn stored_type(&self, variable: Inst) -> Result<Arc<Type>> {
        let pointer = self.declarations.ty(variable.result_type)?;
        self.declarations.pointee(pointer)
    }

    /// A variable at program scope, which is made when it is first used.
    pub fn static_variable(&mut self, id: Id) -> Result<VarId> {
        if let Some(&memory) = self.shader.overlaid.get(&id) {
            return Ok(memory);
        }
        let variable = self.declare_static(id);
        self.fill_statics().and(variable)
    }

    /// The variables that the host may read and write by a name, whether or not a kernel uses them.
    pub(super) fn define_host_variables(&mut self) -> Result<()> {
        // icpx still writes the number that the decoration had in a draft.
        const HOST_ACCESS: [u32; 2] = [6147, Decoration::HostAccessINTEL as u32];
        for inst in self.binary.globals().filter(|inst| inst.op == Op::Decorate) {
            if let &[id, decoration, _, ..] = inst.operands
                && HOST_ACCESS.contains(&decoration)
                && self.binary.definition(id)?.op == Op::Variable
            {
                let variable = self.static_variable(id)?;
                (self.module.host_variables).insert(inst.string(3)?.0, variable);
            }
        }
        Ok(())
    }

    /// The memory that holds a large constant.
    pub(super) fn constant_copy(&mut self, id: Id) -> Result<VarId> {
        if let Some(&known) = self.statics.copies.get(&id) {
            return Ok(known);
        }
        let (ty, inst) = (self.declarations.type_of(id)?, self.binary.definition(id)?);
        let variable = self.add_variable(ty, Space::Constant, self.listed(inst))?;
        self.statics.unfilled.push((variable, id, ty.clone()));
        self.fill_statics()?;
        self.statics.copies.insert(id, variable);
        Ok(variable)
    }

    fn declare_static(&mut self, id: Id) -> Result<VarId> {
        let (symbols, place) = (&self.program.symbols, (self.unit, id));
        let imported = symbols.variables.get(&place);
        let imported = imported.filter(|_| !symbols.exports.contains(&place));
        if let Some(&known) = self.origins.variables.get(&id).or(imported) {
            return Ok(known);
        }
        let inst = self.binary.definition(id)?;
        if let Some((name, LinkageType::Import)) = self.binary.linkage(id) {
            let name = name.escape_debug();
            unsupported!("the variable `{name}`, which no module of the program defines");
        }
        let is_constant = self.binary.decoration(id, Decoration::Constant).is_some();
        let space = match StorageClass::from_u32(inst.word(0)?) {
            Some(StorageClass::CrossWorkgroup) if is_constant && !self.statics.tests_spaces => {
                Space::Constant
            }
            Some(
                class @ (StorageClass::CrossWorkgroup
                | StorageClass::Workgroup
                | StorageClass::UniformConstant),
            ) => space_of(class),
            Some(class) => unsupported!("a variable in storage class {class:?} at program scope"),
            None => unsupported!("storage class {}", inst.word(0)?),
        };
        let variable = self.add_variable_for(inst, space)?;
        if let Ok(initializer) = inst.word(1)
            && space != Space::Local
        {
            let ty = self.stored_type(inst)?;
            self.statics.unfilled.push((variable, initializer, ty));
        }
        Ok(variable)
    }

    /// A failure is final, since code may already use the variable that lacks its contents.
    fn fill_statics(&mut self) -> Result<()> {
        while let Some((variable, id, ty)) = self.statics.unfilled.pop() {
            let Some(constant) = self.declarations.constant(id) else {
                malformed!("the initialiser %{id} is no constant");
            };
            let mut initial = Initializer::default();
            if let Err(error) = self.write_constant(&mut initial, 0, &ty, constant) {
                return Err(self.end_with(error));
            }
            self.module.variables[variable].initial = initial;
        }
        Ok(())
    }

    fn write_constant(
        &mut self,
        to: &mut Initializer,
        offset: u64,
        ty: &Type,
        constant: &Constant,
    ) -> Result<()> {
        match *constant {
            Constant::Null | Constant::Undefined => {}
            Constant::Lacking(ref what) => unsupported!("{what}"),
            Constant::Composite(_) | Constant::Repeated(_) => {
                self.spend(ty.child_count().min(usize::MAX as u64) as usize)?;
                for (index, child, at) in ty.children() {
                    self.write_constant(to, offset + at, child, constant.child(index))?;
                }
            }
            Constant::Bits(bits) if ty.child_count() == 0 && ty.size <= 8 => {
                let range = offset as usize..(offset + ty.size) as usize;
                self.program.initial_bytes += range.end.saturating_sub(to.bytes.len()) as u64;
                if self.program.initial_bytes > MAX_STATIC_BYTES {
                    unsupported!("initialisers of more than {} MiB", MAX_STATIC_BYTES >> 20);
                }
                to.bytes.resize(to.bytes.len().max(range.end), 0);
                to.bytes[range].copy_from_slice(&bits.to_le_bytes()[..ty.size as usize]);
            }
            Constant::Address {
                variable,
                offset: addend,
            } if ty.size == 8 => to.pointers.push(Relocation {
                offset,
                target: self.declare_static(variable)?,
                addend,
            }),
            _ => malformed!("an initialiser does not suit its type %{}", ty.id),
        }
        Ok(())
    }
}
