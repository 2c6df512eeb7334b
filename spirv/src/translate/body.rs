//! One function on its way into IR: the value of each id, and what translates each instruction.

use std::sync::Arc;

use clstep_ir::{self as ir, Access, Block, Builder, Cast, Compare, Op as IrOp};
use clstep_ir::{Space, Ty, Value, Values, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Translator;
use super::variables::unnamed;
use crate::error::{malformed, unsupported};
use crate::names::{Decoration, Op};
use crate::{Constant, Error, Function, Id, Inst, Kind, Result, Set, Type, scalar, shader};

/// A value as the scalars of [`Type::parts`].
#[derive(Clone, Debug)]
pub(crate) struct Val {
    pub ty: Arc<Type>,
    pub parts: Values,
}

impl Val {
    pub fn new(ty: &Arc<Type>, parts: impl IntoIterator<Item = Value>) -> Val {
        Val {
            ty: ty.clone(),
            parts: parts.into_iter().collect(),
        }
    }

    /// Each lane of a scalar or a vector, with its type.
    pub fn lanes(&self) -> Result<impl ExactSizeIterator<Item = scalar::Lane> + Clone> {
        let number = self.ty.numbers()?.0;
        Ok(self.parts.iter().map(move |&part| (number, part)))
    }
}

pub(crate) struct Body<'t, 'a> {
    pub t: &'t mut Translator<'a>,
    pub code: Builder,
    pub function: &'a Function,
    /// The variables at program scope that it gets from its caller.
    pub(super) passed: Vec<Id>,
    /// That of the deepest function that it calls.
    pub(super) depth: u32,
    values: FxHashMap<Id, Val>,
    /// Its own, and its copies of built-in variables.
    pub(super) variables: FxHashMap<Id, VarId>,
    /// The pointers that are a known distance into a variable.
    pub(super) addresses: FxHashMap<Value, (VarId, u64)>,
    /// How the source reaches the aggregates that access chains point to.
    pub(super) paths: FxHashMap<Id, String>,
    /// The latest load of a vector through each pointer: its block, and the index after it.
    pub(super) vector_loads: FxHashMap<Id, (Values, Block, usize)>,
    undefined: Vec<Value>,
}

impl<'t, 'a> Body<'t, 'a> {
    pub(super) fn new(
        t: &'t mut Translator<'a>,
        function: &'a Function,
        code: ir::Function,
        passed: Vec<Id>,
    ) -> Self {
        Body {
            t,
            code: Builder::new(code),
            function,
            passed,
            depth: 0,
            values: FxHashMap::default(),
            variables: FxHashMap::default(),
            addresses: FxHashMap::default(),
            paths: FxHashMap::default(),
            vector_loads: FxHashMap::default(),
            undefined: Vec::new(),
        }
    }

    pub fn is_optimized(&self) -> bool {
        self.code.function.is_optimized
    }

    /// Constants and addresses are made anew for each use.
    pub fn get(&mut self, id: Id) -> Result<Val> {
        let value = self.get_even_lacking(id)?;
        value.ty.require_supported()?;
        Ok(value)
    }

    /// For what only hands a value on. One of a type that we lack has no parts.
    pub(super) fn get_even_lacking(&mut self, id: Id) -> Result<Val> {
        if let Some(known) = self.values.get(&id) {
            return Ok(known.clone());
        }
        let (binary, declarations) = (self.t.binary, self.t.declarations);
        let ty = declarations.type_of(id)?;
        let constant = declarations.constant(id);
        let parts = match (self.variables.get(&id), constant) {
            (Some(&variable), _) => vec![self.address(variable)],
            (_, None) => malformed!("%{id} is used where it is not defined"),
            _ if matches!(ty.kind, Kind::Lacking(_)) => Vec::new(),
            (_, Some(Constant::Lacking(what))) => unsupported!("{what}"),
            (_, Some(Constant::Undefined)) if ty.is_held_in_memory() => vec![self.temporary(ty)?],
            _ if ty.is_held_in_memory() => {
                let copy = self.t.constant_copy(id)?;
                vec![self.address(copy)]
            }
            (_, Some(constant)) => {
                let mut parts = Vec::new();
                self.constant(ty, constant, &mut parts)?;
                parts
            }
        };
        self.checked(binary.definition(id)?, ty, &parts)
    }

    fn constant(&mut self, ty: &Type, constant: &Constant, parts: &mut Vec<Value>) -> Result<()> {
        match (constant, &ty.parts()[..]) {
            (Constant::Lacking(what), _) => unsupported!("{what}"),
            (Constant::Composite(_) | Constant::Repeated(_), _) => {
                self.t
                    .spend(ty.child_count().min(u32::MAX.into()) as usize)?;
                for (index, child, _) in ty.children() {
                    self.constant(child, constant.child(index), parts)?;
                }
            }
            (Constant::Undefined, types) => {
                parts.extend(types.iter().map(|&it| self.undefined(it)))
            }
            (Constant::Null, types) => parts.extend(self.zeros(types)),
            (&Constant::Bits(bits), &[part]) => parts.push(self.code.constant(part, bits)),
            (&Constant::Address { variable, offset }, &[part @ (Ty::Ptr | Ty::I64)]) => {
                let start = self.address_of_global(variable)?;
                let pointer = self.advance(start, offset);
                parts.push(self.reinterpret(pointer, part));
            }
            _ => malformed!("a constant does not suit its type %{}", ty.id),
        }
        Ok(())
    }

    fn address_of_global(&mut self, id: Id) -> Result<Value> {
        let variable = match self.t.binary.literal(id, Decoration::BuiltIn) {
            _ if let Some(passed) = self.values.get(&id) => return Ok(passed.parts[0]),
            _ if let Some(&own) = self.variables.get(&id) => own,
            Some(_) => self.copy_of_built_in(id)?,
            None => self.t.static_variable(id)?,
        };
        Ok(self.address(variable))
    }

    pub(super) fn address(&mut self, variable: VarId) -> Value {
        let pointer = self.code.address(variable);
        self.addresses.insert(pointer, (variable, 0));
        pointer
    }

    /// The pointer this many bytes on.
    pub fn advance(&mut self, pointer: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let moved = match u64::try_from(bytes) {
            Ok(offset) => self.code.field(pointer, offset),
            Err(_) => {
                let bytes = self.code.int(Ty::I64, bytes);
                self.code.index(pointer, bytes, 1)
            }
        };
        if let Some(&(variable, offset)) = self.addresses.get(&pointer) {
            let offset = offset.wrapping_add_signed(bytes);
            self.addresses.insert(moved, (variable, offset));
        }
        moved
    }

    pub fn reinterpret(&mut self, value: Value, to: Ty) -> Value {
        match self.code.ty(value) == to {
            true => value,
            false => self.code.cast(Cast::Bits, value, to),
        }
    }

    pub fn zeros(&mut self, types: &[Ty]) -> Values {
        types.iter().map(|&ty| self.code.constant(ty, 0)).collect()
    }

    /// Emits code at the end of the entry block, which holds nothing of the module's own.
    pub(super) fn at_entry<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let here = (self.code.block, self.code.span);
        (self.code.block, self.code.span) = (Block::ENTRY, self.code.function.span);
        let result = emit(self);
        (self.code.block, self.code.span) = here;
        result
    }

    /// What is read from a variable that nothing writes, so that the checks follow it.
    pub fn undefined(&mut self, ty: Ty) -> Value {
        if let Some(&known) = self.undefined.iter().find(|&&it| self.code.ty(it) == ty) {
            return known;
        }
        let value = self.at_entry(|body| {
            if ty == Ty::Ptr {
                return body.code.constant(ty, 0);
            }
            let stored = if ty == Ty::Bool { Ty::I8 } else { ty };
            let bytes = body.t.bytes_type(stored.size().into());
            let variable = unnamed(bytes, Space::Private, stored.size(), body.code.span);
            let pointer = body.code.address(body.t.module.variables.push(variable));
            let value = body.code.load(pointer, stored, 1, Access::aligned(1))[0];
            match ty {
                Ty::Bool => scalar::is(&mut body.code, value, Compare::Ne, 0),
                _ => value,
            }
        });
        self.undefined.push(value);
        value
    }

    pub(super) fn is_undefined(&self, value: Value) -> bool {
        self.undefined.contains(&value)
    }

    /// Private memory with no name.
    pub fn temporary(&mut self, ty: &Arc<Type>) -> Result<Value> {
        let variable = self.t.add_variable(ty, Space::Private, self.code.span)?;
        Ok(self.address(variable))
    }

    /// A value of one part.
    pub fn scalar(&mut self, id: Id) -> Result<Value> {
        match self.get(id)?.parts[..] {
            [part] => Ok(part),
            _ => malformed!("%{id} is no scalar"),
        }
    }

    /// An integer in another width.
    pub fn integer(&mut self, id: Id, to: Ty, is_signed: bool) -> Result<Value> {
        let value = self.get(id)?;
        let lane = match (value.ty.numbers()?, &value.parts[..]) {
            ((number, _), &[part]) if number.is_int() => (number, part),
            _ => malformed!("%{id} is no integer"),
        };
        let value = match is_signed {
            true => scalar::signed(&mut self.code, lane),
            false => lane.1,
        };
        Ok(self.code.resize(value, to, is_signed))
    }

    /// A pointer, and the type that it points to.
    pub fn pointer(&mut self, id: Id) -> Result<(Value, Arc<Type>)> {
        let value = self.get(id)?;
        let pointee = self.t.declarations.pointee(&value.ty)?;
        Ok((value.parts[0], pointee))
    }

    pub fn result_type(&self, inst: Inst) -> Result<&'a Arc<Type>> {
        let ty = self.t.declarations.ty(inst.result_type)?;
        ty.require_supported().map(|()| ty)
    }

    /// The value must have the parts of its type.
    pub fn define(&mut self, id: Id, value: Val) {
        self.values.insert(id, value);
    }

    pub(super) fn checked(&self, inst: Inst, ty: &Arc<Type>, parts: &[Value]) -> Result<Val> {
        if !parts.iter().map(|&it| self.code.ty(it)).eq(ty.parts()) {
            malformed!(
                "the operands and the result of {} do not fit together",
                inst.name()
            );
        }
        Ok(Val::new(ty, parts.iter().copied()))
    }

    /// Gives an instruction its result.
    pub fn finish(&mut self, inst: Inst, parts: impl AsRef<[Value]>) -> Result<()> {
        let value = self.checked(inst, self.result_type(inst)?, parts.as_ref())?;
        self.define(inst.result, value);
        Ok(())
    }

    /// Notes the parameters and the values that debug instructions name, and gives their parts.
    pub(super) fn record_named_values(&mut self) -> FxHashSet<Value> {
        let (binary, mut named) = (self.t.binary, FxHashSet::default());
        let extended = binary
            .body(self.function)
            .filter_map(|it| binary.extended(it));
        let described = extended.filter(|it| it.set.is_descriptive());
        let described = described.flat_map(|it| it.operands.iter().copied());
        let parameters = super::kernels::parameters(binary, self.function.id);
        for id in described.chain(parameters.iter().map(|it| it.result)) {
            if let Some(value) = self.values.get(&id) {
                named.extend(&value.parts);
                self.t.origins.values.insert(id, value.parts.clone());
            }
        }
        named
    }

    /// Runs one instruction's translation. If we lack something, a launch that gets there fails.
    pub(super) fn attempt(
        &mut self,
        inst: Inst,
        translate: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.code.span = self.t.listed(inst);
        let before = self.code.function.values.len();
        let outcome = translate(self);
        self.t.spend(self.code.function.values.len() - before)?;
        match outcome {
            _ if let Some(failure) = &self.t.program.failure => Err(failure.clone()),
            Err(Error::Unsupported(what)) => {
                let ty = self.t.declarations.ty(inst.result_type).ok();
                let types = ty.map(|it| it.parts()).unwrap_or_default();
                let parts = self.code.inst(IrOp::Unsupported(what.into()), &[], &types);
                if let Some(ty) = ty {
                    self.define(inst.result, Val::new(ty, parts));
                }
                Ok(())
            }
            Err(Error::Malformed(problem)) => {
                let (name, function) = (inst.name(), self.code.function.name.escape_debug());
                let line = self.t.module.sources.position(self.code.span).line;
                malformed!("{problem} (at {name} in `{function}`, line {line} of the disassembly)")
            }
            other => other,
        }
    }

    /// Any instruction but a phi or a terminator.
    pub(super) fn instruction(&mut self, inst: Inst<'a>) -> Result<()> {
        if !self.t.binary.is_shader() {
            return self.common_instruction(inst);
        }
        let block = self.code.block;
        let start = self.code.function.blocks[block].insts.len();
        if !shader::instruction(self, inst)? {
            self.common_instruction(inst)?;
        }
        shader::qualify(self, inst, (block, start))
    }

    fn common_instruction(&mut self, inst: Inst<'a>) -> Result<()> {
        match inst.op {
            Op::Nop if inst.opcode != 0 => unsupported!("the SPIR-V opcode {}", inst.opcode),
            Op::Nop | Op::SelectionMerge | Op::LoopMerge | Op::LoopControlINTEL => Ok(()),
            Op::Undef => {
                let ty = self.result_type(inst)?;
                let parts: Values = match ty.is_held_in_memory() {
                    true => [self.temporary(ty)?][..].into(),
                    false => ty
                        .parts()
                        .into_iter()
                        .map(|it| self.undefined(it))
                        .collect(),
                };
                self.finish(inst, parts)
            }
            Op::FunctionCall => self.call(inst),
            Op::AssumeTrueKHR => {
                let holds = self.scalar(inst.word(0)?)?;
                let text = "the program assumes a condition that is false";
                self.code.effect(IrOp::Assert(text.into()), &[holds]);
                Ok(())
            }
            Op::ExtInst => match self.t.binary.extended(inst) {
                Some(extended) if extended.set == Set::OpenCl => self.opencl_std(inst, extended),
                Some(extended) => {
                    let set = self.t.binary.string(inst.word(0)?).unwrap_or_default();
                    unsupported!("instruction {} of {}", extended.number, set.escape_debug())
                }
                None => malformed!("it names no set of instructions"),
            },
            _ => {
                let sections = [
                    Self::memory,
                    Self::composite,
                    Self::conversion,
                    Self::atomic,
                    Self::group,
                    Self::image,
                    Self::arithmetic,
                ];
                for section in sections {
                    if section(self, inst)? {
                        return Ok(());
                    }
                }
                self.lacking(inst)
            }
        }
    }

    /// Names the feature, if a type shows which it is.
    fn lacking(&mut self, inst: Inst) -> Result<()> {
        let declarations = self.t.declarations;
        let operands = self.t.binary.ids(inst).map(|id| declarations.type_of(id));
        for ty in operands
            .chain([declarations.ty(inst.result_type)])
            .flatten()
        {
            if let Kind::Lacking(what) = &ty.kind {
                unsupported!("{what} ({})", inst.name());
            }
        }
        unsupported!("{}", inst.name())
    }
}
