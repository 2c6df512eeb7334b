//! The same lowering, for values that differ between the lanes of a batch.
//!
//! A varying value is a list of 128-bit vectors. Types below 32 bits take 32-bit lanes, and are
//! zero-extended; a `Bool` is all ones or zero. The active lanes are the bits of an `I32`.

mod allocations;
mod arithmetic;
mod branches;
mod casts;
mod collectives;
mod conditions;
mod division;
mod half;
mod memory;
mod natives;
mod reach;
mod reset;
mod shifts;
mod waits;
mod words;

use std::mem::offset_of;

use clstep_ir::{Ty, Value};
use clstep_passes::{Spread, Wide};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32X4, F64X2, I8X16, I32, I32X4, I64, I64X2};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use smallvec::{SmallVec, smallvec};

pub(super) use branches::Gate;
pub(super) use conditions::Shortcut;

use super::{Emitter, FIXED, Parts, scalar_type};
use crate::Batch;

fn vector_type(ty: Ty) -> clif::Type {
    match ty {
        Ty::F32 => F32X4,
        Ty::F64 => F64X2,
        Ty::I64 | Ty::Ptr => I64X2,
        _ => I32X4,
    }
}

impl<'b> Emitter<'_, 'b> {
    fn wide(&self) -> &'b Wide {
        self.shared
            .unit
            .wide
            .as_ref()
            .expect("only the wide flavour has values that vary")
    }

    pub(super) fn spread(&self, value: Value) -> Spread {
        self.shared
            .unit
            .wide
            .as_ref()
            .map_or(Spread::Uniform, |wide| wide.spread(value))
    }

    pub(super) fn is_uniform(&self, values: &[Value]) -> bool {
        values
            .iter()
            .all(|&value| self.spread(value) == Spread::Uniform)
    }

    fn lanes(&self) -> usize {
        self.shared.layout.lanes as usize
    }

    pub(super) fn spread_types(&self, ty: Ty, spread: Spread) -> SmallVec<[clif::Type; 8]> {
        let vectors =
            |ty: clif::Type| std::iter::repeat_n(ty, self.lanes() / ty.lane_count() as usize);
        match spread {
            Spread::Uniform | Spread::Affine(_) => smallvec![scalar_type(ty)],
            Spread::Scaled {
                stride: Some(_), ..
            } => smallvec![I64, I32],
            Spread::Scaled { stride: None, .. } => {
                std::iter::once(I64).chain(vectors(I32X4)).collect()
            }
            Spread::Varying => vectors(vector_type(ty)).collect(),
        }
    }

    /// A value in every lane, however it is spread.
    pub(super) fn vectors(&mut self, value: Value) -> Parts {
        let (ty, parts) = (self.function.values[value], self.parts(value));
        if let Some(bits) = self.constant(value) {
            return self.repeat(
                ty,
                if ty == Ty::Bool {
                    bits.wrapping_neg()
                } else {
                    bits
                },
            );
        }
        match self.spread(value) {
            Spread::Uniform => self.splat(ty, parts[0]),
            Spread::Affine(stride) => self.ramp(ty, parts[0], stride),
            Spread::Scaled {
                stride,
                is_signed,
                scale,
            } => {
                let index = stride.map_or_else(
                    || parts[1..].into(),
                    |stride| self.ramp(Ty::I32, parts[1], stride),
                );
                let (index, base) = (
                    self.extend(&index, is_signed),
                    self.splat(Ty::I64, parts[0]),
                );
                let scaled = self.multiply(Ty::I64, &index, scale as u64);
                self.zip(&scaled, &base, |this, a, b| this.b.ins().iadd(a, b))
            }
            Spread::Varying => parts,
        }
    }

    fn splat(&mut self, ty: Ty, scalar: clif::Value) -> Parts {
        let lane = match ty {
            Ty::Bool => self.b.ins().bmask(I32, scalar),
            Ty::I8 | Ty::I16 => self.b.ins().uextend(I32, scalar),
            _ => scalar,
        };
        Parts::from_elem(
            self.b.ins().splat(vector_type(ty), lane),
            self.spread_types(ty, Spread::Varying).len(),
        )
    }

    fn ramp(&mut self, ty: Ty, first: clif::Value, stride: i64) -> Parts {
        let (first, steps) = (
            self.splat(ty, first),
            self.constants(ty, |lane| (lane as i64 * stride) as u64),
        );
        self.zip(&first, &steps, |this, a, b| this.b.ins().iadd(a, b))
    }

    fn repeat(&mut self, ty: Ty, bits: u64) -> Parts {
        self.constants(ty, |_| bits)
    }

    fn constants(&mut self, ty: Ty, lane: impl Fn(usize) -> u64) -> Parts {
        let (vector, size) = (vector_type(ty), crate::lane_size(ty));
        let bytes: Vec<u8> = (0..self.lanes())
            .flat_map(|index| lane(index).to_le_bytes().into_iter().take(size))
            .collect();
        let parts = bytes.chunks(16).map(|bytes| {
            let constant = self.b.func.dfg.constants.insert(bytes.into());
            self.b.ins().vconst(vector, constant)
        });
        parts.collect()
    }

    fn map(
        &mut self,
        parts: &[clif::Value],
        mut emit: impl FnMut(&mut Self, clif::Value) -> clif::Value,
    ) -> Parts {
        parts.iter().map(|&part| emit(self, part)).collect()
    }

    fn zip(
        &mut self,
        a: &[clif::Value],
        b: &[clif::Value],
        mut emit: impl FnMut(&mut Self, clif::Value, clif::Value) -> clif::Value,
    ) -> Parts {
        a.iter().zip(b).map(|(&a, &b)| emit(self, a, b)).collect()
    }

    /// Picks 32-bit words, of which `a` has the first four and `b` the next.
    fn shuffle(
        &mut self,
        a: clif::Value,
        b: clif::Value,
        words: [u8; 4],
        ty: clif::Type,
    ) -> clif::Value {
        let bytes: Vec<u8> = words
            .into_iter()
            .flat_map(|word| 4 * word..4 * word + 4)
            .collect();
        let (pattern, [a, b]) = (
            self.b.func.dfg.immediates.push(bytes.into()),
            [a, b].map(|part| self.reinterpret(part, I8X16)),
        );
        let shuffled = self.b.ins().shuffle(a, b, pattern);
        self.reinterpret(shuffled, ty)
    }

    fn lane(&mut self, ty: Ty, vectors: &[clif::Value], lane: usize) -> clif::Value {
        let each = vector_type(ty).lane_count() as usize;
        let value = self
            .b
            .ins()
            .extractlane(vectors[lane / each], (lane % each) as u8);
        let value = self.resize(value, scalar_type(ty), false);
        if ty == Ty::Bool {
            self.b.ins().band_imm_u(value, 1)
        } else {
            value
        }
    }

    /// Puts together what `emit` gives for each lane.
    fn assemble(&mut self, ty: Ty, mut emit: impl FnMut(&mut Self, usize) -> clif::Value) -> Parts {
        let (vector, mut parts) = (vector_type(ty), Parts::new());
        for lane in 0..self.lanes() {
            let value = emit(self, lane);
            let value = if ty == Ty::Bool {
                self.b.ins().bmask(I32, value)
            } else {
                self.resize(value, vector.lane_type(), false)
            };
            let part = match lane % vector.lane_count() as usize {
                0 => self.b.ins().scalar_to_vector(vector, value),
                index => self.b.ins().insertlane(
                    parts.pop().expect("the vector was begun"),
                    value,
                    index as u8,
                ),
            };
            parts.push(part);
        }
        parts
    }

    /// The lanes in which `Bool` vectors hold, as bits.
    fn bits(&mut self, masks: &[clif::Value]) -> clif::Value {
        let packed = match *masks {
            [a] => a,
            [a, b] => {
                let (words, zero) = (self.b.ins().snarrow(a, b), self.repeat(Ty::I32, 0)[0]);
                let zero = self.reinterpret(zero, self.type_of(words));
                self.b.ins().snarrow(words, zero)
            }
            [a, b, c, d] => {
                let (low, high) = (self.b.ins().snarrow(a, b), self.b.ins().snarrow(c, d));
                self.b.ins().snarrow(low, high)
            }
            _ => {
                let [low, high] = [&masks[..4], &masks[4..]].map(|half| self.bits(half));
                let high = self.b.ins().ishl_imm_u(high, 16);
                return self.b.ins().bor(low, high);
            }
        };
        self.b.ins().vhigh_bits(I32, packed)
    }

    /// The active lanes in which a `Bool` holds.
    pub(super) fn lanes_where(&mut self, condition: Value) -> clif::Value {
        let bits = self.known_lanes(condition).unwrap_or_else(|| {
            let masks = self.vectors(condition);
            self.bits(&masks)
        });
        if self.is_full() {
            bits
        } else {
            self.active_among(bits)
        }
    }

    fn active_among(&mut self, bits: clif::Value) -> clif::Value {
        let active = self.active_lanes();
        self.b.ins().band(bits, active)
    }

    /// The opposite of [`Self::bits`].
    fn masks(&mut self, bits: clif::Value) -> Parts {
        let (bits, own) = (
            self.splat(Ty::I32, bits),
            self.constants(Ty::I32, |lane| 1 << lane),
        );
        self.zip(&bits, &own, |this, bits, own| {
            let bit = this.b.ins().band(bits, own);
            this.b.ins().icmp(IntCC::Equal, bit, own)
        })
    }

    fn blend(
        &mut self,
        masks: &[clif::Value],
        then: &[clif::Value],
        otherwise: &[clif::Value],
    ) -> Parts {
        let masks = if masks.len() < then.len() {
            self.extend(masks, true)
        } else {
            masks.into()
        };
        let parts =
            masks
                .into_iter()
                .zip(then)
                .zip(otherwise)
                .map(|((mask, &then), &otherwise)| {
                    let mask = self.reinterpret(mask, self.type_of(then));
                    self.b.ins().bitselect(mask, then, otherwise)
                });
        parts.collect()
    }

    /// Whether every lane is known to be active here.
    fn is_full(&self) -> bool {
        self.active.is_none() && self.wide().is_filled
    }

    fn every_lane(&self) -> i64 {
        (1 << self.lanes()) - 1
    }

    pub(super) fn active_lanes(&mut self) -> clif::Value {
        self.active.unwrap_or_else(|| self.lanes_of_batch())
    }

    fn lanes_of_batch(&mut self) -> clif::Value {
        match &self.shared.unit.wide {
            Some(wide) if !wide.is_filled => {
                self.b
                    .ins()
                    .load(I32, FIXED, self.batch, offset_of!(Batch, lanes) as i32)
            }
            _ => {
                let every_lane = self.every_lane();
                self.b.ins().iconst(I32, every_lane)
            }
        }
    }

    /// Emits `whole` for when every lane is active, and `part` for when some are not.
    fn whole_or_part(&mut self, whole: impl FnOnce(&mut Self), part: impl FnOnce(&mut Self)) {
        if self.is_full() {
            return whole(self);
        }
        let (active, every_lane) = (self.active_lanes(), self.every_lane());
        let (is_whole, [partial, next]) = (
            self.b.ins().icmp_imm_u(IntCC::Equal, active, every_lane),
            [(); 2].map(|()| self.b.create_block()),
        );
        self.continue_if(is_whole, partial);
        whole(self);
        self.b.ins().jump(next, &[]);
        self.b.switch_to_block(partial);
        part(self);
        self.b.ins().jump(next, &[]);
        self.b.switch_to_block(next);
    }

    /// Emits a loop over the active lanes, lowest first. `emit` is given the lane as an `I64`.
    fn for_each_active(&mut self, emit: impl FnOnce(&mut Self, clif::Value)) {
        let active = self.active_lanes();
        self.for_each_lane(active, emit);
    }

    /// Likewise for some lanes, of which there must be one.
    fn for_each_lane(&mut self, lanes: clif::Value, emit: impl FnOnce(&mut Self, clif::Value)) {
        let (again, done) = (self.b.create_block(), self.b.create_block());
        let left = self.b.append_block_param(again, I32);
        self.b.ins().jump(again, &[lanes.into()]);
        self.b.switch_to_block(again);
        let lane = self.b.ins().ctz(left);
        let lane = self.b.ins().uextend(I64, lane);
        emit(self, lane);
        let below = self.b.ins().iadd_imm_s(left, -1);
        let left = self.b.ins().band(left, below);
        self.b.ins().brif(left, again, &[left.into()], done, &[]);
        self.b.switch_to_block(done);
    }
}
