//! Packs and unpacks pointers, and finds their regions. See [`clstep_ir::address`].

use std::mem::offset_of;

use clstep_ir::Inst;
use clstep_ir::address::{
    Allocation, FIRST_SHARED, FOREIGN, MAX_OFFSET, OFFSET_BITS, PRIVATE_ITEM_SHIFT,
};
use clstep_ir::machine::{Machine, Property};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};

use super::{Emitter, FIXED, PLAIN, scalar_type};
use crate::{AddressCache, Cached, Context, LOCATE, Region, TagSlot};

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

    fn number_of(&mut self, pointer: clif::Value) -> clif::Value {
        if !self.shared.unit.shares_memory {
            return self.number_of_tag(pointer);
        }
        let found = self.b.create_block();
        let number = self.b.append_block_param(found, I64);
        for shift in AddressCache::SHIFTS {
            let (is_cached, number) = self.look_in_cache(pointer, shift);
            let next = self.b.create_block();
            self.b
                .ins()
                .brif(is_cached, found, &[number.into()], next, &[]);
            self.b.switch_to_block(next);
        }
        let own = self.number_of_tag(pointer);
        let region = self.region_index(own);
        let is_null = self.b.ins().icmp_imm_u(IntCC::Equal, pointer, 0);
        let is_null = self.b.ins().uextend(I64, is_null);
        let is_doubtful = self.context_field(offset_of!(Context, has_tagged_shared));
        let region = self.b.ins().select(is_doubtful, is_null, region);
        let is_settled = self.b.ins().bor(region, is_null);
        let ask = self.cold_block();
        self.b
            .ins()
            .brif(is_settled, found, &[own.into()], ask, &[]);

        self.b.switch_to_block(ask);
        let located = offset_of!(Context, located);
        self.b
            .ins()
            .store(PLAIN, pointer, self.context, located as i32);
        let [site, lanes] = [LOCATE, 0].map(|it| self.b.ins().iconst(I32, i64::from(it)));
        self.b
            .ins()
            .call(self.trampoline, &[self.context, site, lanes]);
        let answer = self.changing_field(located);
        self.b.ins().jump(found, &[answer.into()]);
        self.b.switch_to_block(found);
        number
    }

    /// Whether a slot of the [`AddressCache`] holds the pointer, and the slot's number.
    fn look_in_cache(&mut self, pointer: clif::Value, shift: u32) -> (clif::Value, clif::Value) {
        let [slots, mask] = [offset_of!(Context, cached), offset_of!(Context, cache_mask)]
            .map(|field| self.changing_field(field));
        let key = self.b.ins().ushr_imm_u(pointer, i64::from(shift));
        let key = self.b.ins().imul_imm_s(key, AddressCache::MIXER as i64);
        let key = self.b.ins().ushr_imm_u(key, 32);
        let index = self.b.ins().band(key, mask);
        let at = self.b.ins().imul_imm_u(index, size_of::<Cached>() as i64);
        let slot = self.b.ins().iadd(slots, at);
        let [start, size, number] = [
            offset_of!(Cached, start),
            offset_of!(Cached, size),
            offset_of!(Cached, number),
        ]
        .map(|field| self.b.ins().load(I64, PLAIN, slot, field as i32));
        let distance = self.b.ins().isub(pointer, start);
        (
            self.b.ins().icmp(IntCC::UnsignedLessThan, distance, size),
            number,
        )
    }

    /// A field of the context that the hook may change.
    fn changing_field(&mut self, offset: usize) -> clif::Value {
        self.b.ins().load(I64, PLAIN, self.context, offset as i32)
    }

    /// A tag that the launch's index lacks is its own number, unless the allocation with that
    /// number has been given another tag.
    fn number_of_tag(&mut self, pointer: clif::Value) -> clif::Value {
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
        let index = self.region_index(tag);
        let regions = self.context_field(offset_of!(Context, regions));
        let region = self.nth_region(regions, index);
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
        let index = self.region_index(number);
        if !self.shared.unit.shares_memory {
            return self.nth_region(regions, index);
        }
        let [regions, count] = [
            offset_of!(Context, regions),
            offset_of!(Context, shared_count),
        ]
        .map(|field| self.changing_field(field));
        let nth = self.b.ins().iadd_imm_s(number, -i64::from(FIRST_SHARED));
        let is_shared = self.b.ins().icmp(IntCC::UnsignedLessThan, nth, count);
        let shared = self
            .b
            .ins()
            .iadd_imm_u(nth, self.shared.layout.allocations.len() as i64);
        let index = self.b.ins().select(is_shared, shared, index);
        self.nth_region(regions, index)
    }

    /// That of null, for any number but those of the layout's allocations.
    fn region_index(&mut self, number: clif::Value) -> clif::Value {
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
        self.b.ins().uextend(I64, index)
    }

    fn nth_region(&mut self, regions: clif::Value, index: clif::Value) -> RegionRef {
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
