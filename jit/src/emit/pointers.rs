//! Packs and unpacks pointers, and finds their regions. See [`clstep_ir::address`].

use std::mem::offset_of;

use clstep_ir::Inst;
use clstep_ir::address::{Allocation, FOREIGN, MAX_OFFSET, OFFSET_BITS, PRIVATE_ITEM_SHIFT};
use clstep_ir::machine::{Machine, Property};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};

use super::{Emitter, FIXED, scalar_type};
use crate::{Context, Region, TagSlot};

/// Where a [`Region`] lies: an address and an offset from it.
#[derive(Clone, Copy)]
pub struct RegionRef(clif::Value, usize);

impl Emitter<'_, '_> {
    pub(super) fn pointer_op(
        &mut self,
        inst: &Inst,
        op: Machine,
        args: &[clif::Value],
    ) -> clif::Value {
        let known = inst.args.first().and_then(|&number| self.numbers[number]);
        match op {
            Machine::Argument(offset) => {
                let arguments = self.context_field(offset_of!(Context, arguments));
                self.b.ins().load(
                    scalar_type(self.function.values[inst.results[0]]),
                    FIXED,
                    arguments,
                    offset as i32,
                )
            }
            Machine::Number(allocation) => self.b.ins().iconst(I64, i64::from(allocation.number())),
            Machine::Pack => {
                let [least, most] =
                    [-MAX_OFFSET, MAX_OFFSET].map(|end| self.b.ins().iconst(I64, end));
                let offset = self.b.ins().smax(args[1], least);
                let offset = self.b.ins().smin(offset, most);
                let base = self.base_address(args[0], known);
                self.b.ins().iadd(base, offset)
            }
            Machine::NumberOf => self.number_of(args[0]),
            Machine::OffsetOf => {
                let number = self.number_of(args[0]);
                let base = self.base_address(number, None);
                self.b.ins().isub(args[0], base)
            }
            Machine::Describe(property) => {
                let region = self.region(args[0], known);
                self.region_field(
                    region,
                    match property {
                        Property::Space => offset_of!(Region, space),
                        Property::ShadowMask => offset_of!(Region, shadow_mask),
                        Property::MortalBit => offset_of!(Region, mortal_bit),
                        Property::Size => offset_of!(Region, size),
                    },
                )
            }
            _ => unreachable!("the passes leave no {op:?}"),
        }
    }

    /// A tag that the launch's index lacks is its own number, unless the allocation with that
    /// number has been given another tag.
    fn number_of(&mut self, pointer: clif::Value) -> clif::Value {
        let rounded = self.b.ins().iadd_imm_s(pointer, MAX_OFFSET + 1);
        let tag = self.b.ins().ushr_imm_u(rounded, i64::from(OFFSET_BITS));
        let slots = self.context_field(offset_of!(Context, tag_slots));
        let mask = self.context_field(offset_of!(Context, tag_mask));
        let index = self.b.ins().band(tag, mask);
        let at = self.b.ins().imul_imm_u(index, size_of::<TagSlot>() as i64);
        let slot = self.b.ins().iadd(slots, at);
        let [known, number] =
            [offset_of!(TagSlot, tag), offset_of!(TagSlot, number)].map(|field| {
                let value = self.b.ins().load(I32, FIXED, slot, field as i32);
                self.b.ins().uextend(I64, value)
            });
        let is_known = self.b.ins().icmp(IntCC::Equal, known, tag);
        let region = self.region(tag, None);
        let is_retagged = self.region_field(region, offset_of!(Region, address_shift));
        let foreign = self.b.ins().iadd_imm_s(tag, i64::from(FOREIGN));
        let own = self.b.ins().select(is_retagged, foreign, tag);
        self.b.ins().select(is_known, number, own)
    }

    fn base_address(&mut self, number: clif::Value, known: Option<Allocation>) -> clif::Value {
        let base = self.b.ins().ishl_imm_u(number, i64::from(OFFSET_BITS));
        let region = self.region(number, known);
        let [shift, private] = [
            offset_of!(Region, address_shift),
            offset_of!(Region, private),
        ]
        .map(|field| self.region_field(region, field));
        let item = self.linear_id();
        let item = self.b.ins().ishl_imm_u(item, i64::from(PRIVATE_ITEM_SHIFT));
        let item = self.b.ins().band(item, private);
        let base = self.b.ins().iadd(base, shift);
        self.b.ins().iadd(base, item)
    }

    pub(super) fn region(&mut self, number: clif::Value, known: Option<Allocation>) -> RegionRef {
        let regions = self.context_field(offset_of!(Context, regions));
        if let Some(allocation) = known {
            return RegionRef(
                regions,
                self.shared.layout.region(allocation.number().into()) * size_of::<Region>(),
            );
        }
        let last = self
            .b
            .ins()
            .iconst(I64, self.shared.layout.region_of_number.len() as i64 - 1);
        let number = self.b.ins().umin(number, last);
        let (table, at) = (
            self.context_field(offset_of!(Context, region_of_number)),
            self.b.ins().imul_imm_u(number, 4),
        );
        let entry = self.b.ins().iadd(table, at);
        let index = self.b.ins().load(I32, FIXED, entry, 0);
        let index = self.b.ins().uextend(I64, index);
        let at = self.b.ins().imul_imm_u(index, size_of::<Region>() as i64);
        RegionRef(self.b.ins().iadd(regions, at), 0)
    }

    pub(super) fn region_field(
        &mut self,
        RegionRef(address, offset): RegionRef,
        field: usize,
    ) -> clif::Value {
        self.b
            .ins()
            .load(I64, FIXED, address, (offset + field) as i32)
    }
}
