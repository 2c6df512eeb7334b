//! Scopes and memory semantics, as the IR's scopes, orders and fence flags.
//!
//! Unoptimised C++ passes them around as variables, so each is computed by code.

use clstep_ir::memory::*;
use clstep_ir::{Binary, Builder, Compare, Team, Ty, Value, Values};

use super::Body;
use crate::error::unsupported;
use crate::names::{MemorySemantics, Scope};
use crate::{Id, Result, scalar};

/// By the value of a [`Scope`].
const SCOPES: [u32; 6] = [
    SCOPE_ALL_DEVICES,
    SCOPE_DEVICE,
    SCOPE_WORK_GROUP,
    SCOPE_SUB_GROUP,
    SCOPE_WORK_ITEM,
    SCOPE_DEVICE,
];

/// Looks up one of at most 16 values below 16.
fn look_up(code: &mut Builder, table: &[u32], index: Value) -> Value {
    let packed = (table.iter().rev()).fold(0, |high, &low| high << 4 | u64::from(low));
    let (packed, index) = (
        code.constant(Ty::I64, packed),
        code.resize(index, Ty::I64, false),
    );
    let distance = scalar::with(code, Binary::Shl, index, 2);
    let lowered = code.binary(Binary::UShr, packed, distance);
    let lowered = code.resize(lowered, Ty::I32, false);
    scalar::with(code, Binary::And, lowered, 0xf)
}

impl Body<'_, '_> {
    /// A function of a 32-bit operand, which is a constant if the operand is.
    fn function_of(&mut self, id: Id, f: impl Fn(&mut Builder, Value) -> Value) -> Result<Value> {
        let Some(bits) = self.t.declarations.integer(id) else {
            let operand = self.integer(id, Ty::I32, false)?;
            return Ok(f(&mut self.code, operand));
        };
        let mut scratch = scalar::scratch();
        let operand = scratch.constant(Ty::I32, bits);
        let result = f(&mut scratch, operand);
        let bits = scalar::evaluate(&scratch, result).expect("it is arithmetic");
        Ok(self.code.constant(Ty::I32, bits))
    }

    pub fn memory_scope(&mut self, scope: Id) -> Result<Value> {
        self.function_of(scope, |code, scope| look_up(code, &SCOPES, scope))
    }

    pub fn memory_order(&mut self, semantics: Id) -> Result<Value> {
        self.order_or(semantics, RELAXED, SEQ_CST)
    }

    /// With the orders that stand for none and for sequential consistency.
    pub(super) fn order_or(&mut self, semantics: Id, none: u32, strongest: u32) -> Result<Value> {
        // Its four bits are Acquire, Release, AcquireRelease and SequentiallyConsistent.
        let orders: [u32; 16] = std::array::from_fn(|bits| match bits {
            0 => none,
            1 => ACQUIRE,
            2 => RELEASE,
            3..8 => ACQ_REL,
            _ => strongest,
        });
        self.function_of(semantics, |code, semantics| {
            let lowered = scalar::with(code, Binary::UShr, semantics, 1);
            let bits = scalar::with(code, Binary::And, lowered, 0xf);
            look_up(code, &orders, bits)
        })
    }

    pub fn fence_flags(&mut self, semantics: Id) -> Result<Value> {
        let classes = [
            (MemorySemantics::WORKGROUP_MEMORY, LOCAL_FENCE),
            (MemorySemantics::CROSS_WORKGROUP_MEMORY, GLOBAL_FENCE),
            (MemorySemantics::UNIFORM_MEMORY, GLOBAL_FENCE),
            (MemorySemantics::IMAGE_MEMORY, IMAGE_FENCE),
        ];
        self.function_of(semantics, |code, semantics| {
            let none = code.constant(Ty::I32, 0);
            classes.iter().fold(none, |flags, &(class, flag)| {
                let distance = class.bits().ilog2() - flag.ilog2();
                let lowered = scalar::with(code, Binary::UShr, semantics, distance.into());
                let own = scalar::with(code, Binary::And, lowered, flag.into());
                code.binary(Binary::Or, flags, own)
            })
        })
    }

    /// Emits code for the team that an execution scope names, or for each that it might.
    pub fn for_team(
        &mut self,
        scope: Id,
        results: &[Ty],
        mut emit: impl FnMut(&mut Self, Team) -> Result<Values>,
    ) -> Result<Values> {
        let Some(known) = self.t.declarations.integer(scope) else {
            let scope = self.integer(scope, Ty::I32, false)?;
            let is_part = scalar::is(&mut self.code, scope, Compare::Eq, Scope::Subgroup as u64);
            return self.either(is_part, results, |body, is_part| {
                emit(
                    body,
                    if is_part {
                        Team::SubGroup
                    } else {
                        Team::WorkGroup
                    },
                )
            });
        };
        match Scope::from_u32(known as u32) {
            Some(Scope::Workgroup) => emit(self, Team::WorkGroup),
            Some(Scope::Subgroup) => emit(self, Team::SubGroup),
            Some(other) => unsupported!("the execution scope {other:?}"),
            None => unsupported!("the execution scope {known}"),
        }
    }
}
