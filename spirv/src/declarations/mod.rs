//! A module's types and constants, once its specialisation constants have their values.

mod constants;
mod layout;
mod types;

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use self::constants::{Constant, Specializable};
pub use self::types::{Image, Kind, Member, Number, Type};
use crate::error::{malformed, unsupported};
use crate::names::Op;
use crate::{Binary, Id, Result};

/// The little-endian bytes of specialisation constants, by `SpecId`. Any that are not zero are true.
pub type Specialization = BTreeMap<u32, Vec<u8>>;

#[derive(Debug)]
pub struct Declarations<'a> {
    pub binary: &'a Binary,
    types: FxHashMap<Id, Arc<Type>>,
    constants: FxHashMap<Id, Constant>,
}

impl<'a> Declarations<'a> {
    pub fn new(binary: &'a Binary, specialization: &Specialization) -> Result<Declarations<'a>> {
        let mut declarations = Declarations {
            binary,
            types: FxHashMap::default(),
            constants: FxHashMap::default(),
        };
        for inst in binary.globals() {
            match inst.op {
                Op::Nop if inst.result == 0 => {}
                Op::Nop if inst.result_type == 0 => declarations.declare_type(inst)?,
                _ if inst.op.is_type() => declarations.declare_type(inst)?,
                _ if inst.result_type == 0 || binary.is_descriptive(inst) => {}
                _ => declarations.declare_constant(inst, specialization)?,
            }
        }
        Ok(declarations)
    }

    pub fn ty(&self, id: Id) -> Result<&Arc<Type>> {
        match self.types.get(&id) {
            Some(ty) => Ok(ty),
            None => malformed!("%{id} is used as a type, but none has been declared"),
        }
    }

    /// The type of a value.
    pub fn type_of(&self, id: Id) -> Result<&Arc<Type>> {
        match self.binary.definition(id)?.result_type {
            0 => malformed!("%{id} is used as a value, but has no type"),
            ty => self.ty(ty),
        }
    }

    pub fn pointee(&self, pointer: &Type) -> Result<Arc<Type>> {
        pointer.require_supported()?;
        match &pointer.kind {
            Kind::Pointer {
                laid_out: Some(ty), ..
            } => Ok(ty.clone()),
            Kind::Pointer { pointee, .. } => self.ty(*pointee).cloned(),
            _ => malformed!("%{} is no pointer type", pointer.id),
        }
    }

    /// A variable at program scope counts, as its address.
    pub fn constant(&self, id: Id) -> Option<&Constant> {
        self.constants.get(&id)
    }

    /// The zero-extended bits of a constant scalar.
    pub fn integer(&self, id: Id) -> Option<u64> {
        self.constant(id)?.bits()
    }

    pub fn require_integer(&self, id: Id) -> Result<u64> {
        match (self.integer(id), self.constant(id)) {
            (Some(bits), _) => Ok(bits),
            (_, Some(Constant::Lacking(what))) => unsupported!("{what}"),
            _ => malformed!("%{id} is no constant number"),
        }
    }
}
