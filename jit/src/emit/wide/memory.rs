//! Accesses in lanes: as whole vectors where lanes are neighbours, else lane by lane.

use clstep_ir::{Atomic, Inst, Ty};
use clstep_passes::{Piece, Shape};
use cranelift_codegen::ir::types::{I8X16, I32, I32X4, I64, I64X2};
use cranelift_codegen::ir::{self as clif, InstBuilder, StackSlotData, StackSlotKind};

use super::reach::Reach;
use super::vector_type;
use super::words::{Words, words_of};
use crate::emit::memory::Target;
use crate::emit::{Emitter, PLAIN, Parts, scalar_type};
use crate::{Action, lane_size};

/// The data of an access, or its shadow.
struct Plane {
    /// Of the reach's `first`.
    address: clif::Value,
    /// To be applied to a lane's distance from there: a shadow that is missing has little room.
    reach: Option<clif::Value>,
    /// With their offsets spaced out.
    pieces: Vec<Piece>,
}

impl Emitter<'_, '_> {
    pub(in crate::emit) fn wide_access(&mut self, inst: &Inst) {
        let ((action, shape), number) = (self.action(inst), inst.args[1]);
        let results = if let Some(choices) = self.wide().choices(number) {
            self.access_each_choice(inst, choices)
        } else if self.numbers[number].is_none() && self.wide().may_be_private(number) {
            self.access_by_lane(inst)
        } else if self.is_uniform(&[number]) {
            let target = self.target(number, action, shape);
            self.access_target(inst, target)
        } else {
            let together = |this: &mut Self, slow: &mut Option<clif::Block>| {
                let number = this.common_number(number, slow);
                let target = this.target_of(number, None, action, shape);
                this.access_one_allocation(inst, target, false, slow)
            };
            self.or_else(together, |this| this.access_by_lane(inst))
        };
        self.define_all(&inst.results, &results);
    }

    pub(super) fn access_target(&mut self, inst: &Inst, target: Target) -> Parts {
        let surely = |this: &mut Self| {
            this.or_else(
                |this, slow| this.access_one_allocation(inst, target, false, slow),
                |this| this.access_by_hook(inst),
            )
        };
        let (action, shape) = self.action(inst);
        if matches!(action, Action::Update(..))
            || target.private.is_some()
            || !self.may_be_neighbours(inst, shape)
        {
            return surely(self);
        }
        self.or_else(
            |this, slow| this.access_one_allocation(inst, target, true, slow),
            surely,
        )
    }

    fn access_one_allocation(
        &mut self,
        inst: &Inst,
        target: Target,
        is_guessed: bool,
        slow: &mut Option<clif::Block>,
    ) -> Parts {
        let (action, shape) = self.action(inst);
        let reach = self.reach(inst, shape, target, is_guessed, slow);
        let words = words_of(&shape.pieces, reach.spacing == 1);
        let planes = self.planes(target, shape, &words, &reach);
        let values: Vec<Parts> = inst.args[3..]
            .iter()
            .map(|&value| self.vectors(value))
            .collect();
        match action {
            Action::Read(_) => {
                let read = |plane| {
                    let parts = self.read(plane, &reach);
                    self.split_words(&shape.pieces, &words, &parts)
                };
                planes.iter().flat_map(read).collect()
            }
            Action::Write(_) => {
                let values = self.join_words(&shape.pieces, &words, &values);
                self.write(target, &planes, &reach, &values)
            }
            Action::Update(op, _) => self.update_each(op, target, &planes, &reach, &values),
            _ => unreachable!("it is an access"),
        }
    }

    fn write(
        &mut self,
        target: Target,
        planes: &[Plane],
        reach: &Reach,
        values: &[Parts],
    ) -> Parts {
        let pieces = &planes[0].pieces;
        if is_contiguous(pieces, reach) {
            self.write_contiguous(target, planes, reach, values)
        } else if pieces.len().is_multiple_of(4) && pieces.chunks(4).all(are_adjacent_words) {
            self.write_transposed(planes, reach, values)
        } else if are_packed_pairs(pieces, reach) {
            self.write_pairs(planes, reach, values)
        } else if reach.index.is_none() && self.is_full() && values.len() <= 2 {
            self.write_spaced(planes, reach, values)
        } else {
            self.scatter_writes(planes, reach, values)
        }
    }

    fn planes(
        &mut self,
        target: Target,
        shape: &Shape,
        words: &Words,
        reach: &Reach,
    ) -> Vec<Plane> {
        let planes = self
            .addresses(target, shape, reach.first)
            .into_iter()
            .enumerate()
            .map(|(index, address)| {
                let piece = |piece: &Piece| Piece {
                    offset: piece.offset * reach.spacing as u32,
                    ty: if index == 0 {
                        piece.ty
                    } else {
                        piece.ty.as_int()
                    },
                    ..*piece
                };
                Plane {
                    address,
                    reach: target.shadow_reach.filter(|_| index > 0),
                    pieces: words.iter().map(|(word, _)| piece(word)).collect(),
                }
            });
        planes.collect()
    }

    fn read(&mut self, plane: &Plane, reach: &Reach) -> Parts {
        let (mut parts, mut pieces) = (Parts::new(), &plane.pieces[..]);
        if are_packed_pairs(pieces, reach) {
            let pairs = self.load_vectors(Ty::I64, plane.address, pieces[0].offset);
            for (half, piece) in (0..).zip(pieces) {
                let words = self.halves(&pairs, half);
                parts.extend(self.map(&words, |this, it| {
                    this.reinterpret(it, vector_type(piece.ty))
                }));
            }
            return parts;
        }
        while let [piece, rest @ ..] = pieces {
            if reach.index.is_none() && reach.stride == piece.ty.size().into() {
                parts.extend(self.load_vectors(piece.ty, plane.address, piece.offset));
            } else if let Some((four, rest)) = pieces
                .split_first_chunk::<4>()
                .filter(|(four, _)| are_adjacent_words(*four))
            {
                parts.extend(self.read_transposed(four, plane, reach));
                pieces = rest;
                continue;
            } else {
                parts.extend(self.assemble(piece.ty, |this, lane| {
                    let address = this.lane_address(plane, reach, lane);
                    this.b
                        .ins()
                        .load(scalar_type(piece.ty), PLAIN, address, piece.offset as i32)
                }));
            }
            pieces = rest;
        }
        parts
    }

    /// Loads four words for each lane at once, as for a `float4`.
    fn read_transposed(&mut self, pieces: &[Piece; 4], plane: &Plane, reach: &Reach) -> Parts {
        let mut columns: [Parts; 4] = Default::default();
        for first in (0..self.lanes()).step_by(4) {
            let rows = [0, 1, 2, 3].map(|lane| {
                let address = self.lane_address(plane, reach, first + lane);
                self.b
                    .ins()
                    .load(I32X4, PLAIN, address, pieces[0].offset as i32)
            });
            for ((column, piece), part) in columns.iter_mut().zip(pieces).zip(self.transpose(rows))
            {
                column.push(self.reinterpret(part, vector_type(piece.ty)));
            }
        }
        columns.into_iter().flatten().collect()
    }

    fn write_transposed(&mut self, planes: &[Plane], reach: &Reach, values: &[Parts]) -> Parts {
        let whole = |this: &mut Self| {
            let fours =
                (planes.iter()).flat_map(|plane| plane.pieces.chunks(4).map(move |it| (plane, it)));
            for ((plane, pieces), columns) in fours.zip(values.chunks(4)) {
                for first in (0..this.lanes()).step_by(4) {
                    let rows =
                        this.transpose([0, 1, 2, 3].map(|column| columns[column][first / 4]));
                    for (lane, row) in rows.into_iter().enumerate() {
                        let address = this.lane_address(plane, reach, first + lane);
                        this.b
                            .ins()
                            .store(PLAIN, row, address, pieces[0].offset as i32);
                    }
                }
            }
        };
        self.whole_or_part(whole, |this| {
            drop(this.scatter_writes(planes, reach, values))
        });
        Parts::new()
    }

    fn write_pairs(&mut self, planes: &[Plane], reach: &Reach, values: &[Parts]) -> Parts {
        let whole = |this: &mut Self| {
            for (plane, halves) in planes.iter().zip(values.chunks(2)) {
                let mut pairs = Parts::new();
                for (&low, &high) in halves[0].iter().zip(&halves[1]) {
                    let both = [[0, 4, 1, 5], [2, 6, 3, 7]];
                    pairs.extend(both.map(|words| this.shuffle(low, high, words, I64X2)));
                }
                this.store_vectors(Ty::I64, &pairs, plane.address, plane.pieces[0].offset);
            }
        };
        self.whole_or_part(whole, |this| {
            drop(this.scatter_writes(planes, reach, values))
        });
        Parts::new()
    }

    /// Without a loop, as every lane's address is a constant away.
    fn write_spaced(&mut self, planes: &[Plane], reach: &Reach, values: &[Parts]) -> Parts {
        for lane in 0..self.lanes() {
            let pieces =
                (planes.iter()).flat_map(|plane| plane.pieces.iter().map(move |it| (plane, it)));
            for ((plane, piece), vectors) in pieces.zip(values) {
                let (address, value) = (
                    self.lane_address(plane, reach, lane),
                    self.lane(piece.ty, vectors, lane),
                );
                self.b
                    .ins()
                    .store(PLAIN, value, address, piece.offset as i32);
            }
        }
        Parts::new()
    }

    fn transpose(&mut self, [a, b, c, d]: [clif::Value; 4]) -> [clif::Value; 4] {
        let [low, high] = [[0, 4, 1, 5], [2, 6, 3, 7]]
            .map(|words| [(a, b), (c, d)].map(|(x, y)| self.shuffle(x, y, words, I32X4)));
        [(low, 0), (low, 2), (high, 0), (high, 2)]
            .map(|([x, y], at)| self.shuffle(x, y, [at, at + 1, at + 4, at + 5], I32X4))
    }

    fn lane_address(&mut self, plane: &Plane, reach: &Reach, lane: usize) -> clif::Value {
        let is_whole = plane.reach.is_none();
        let start = match is_whole {
            true => plane.address,
            false => self.b.ins().iconst(I64, 0),
        };
        let place = reach.index.iter().fold(start, |place, (index, scale)| {
            let index = self.lane(Ty::I32, index, lane);
            self.add_scaled(place, index, *scale)
        });
        let place = self.b.ins().iadd_imm_s(place, lane as i64 * reach.stride);
        match is_whole {
            true => place,
            false => self.within(plane, place),
        }
    }

    fn within(&mut self, plane: &Plane, distance: clif::Value) -> clif::Value {
        let distance = (plane.reach).map_or(distance, |reach| self.b.ins().band(distance, reach));
        self.b.ins().iadd(plane.address, distance)
    }

    pub(in crate::emit) fn add_scaled(
        &mut self,
        address: clif::Value,
        index: clif::Value,
        scale: i64,
    ) -> clif::Value {
        let index = self.resize(index, I64, false);
        let bytes = self.b.ins().imul_imm_s(index, scale);
        self.b.ins().iadd(address, bytes)
    }

    fn load_vectors(&mut self, ty: Ty, address: clif::Value, offset: u32) -> Parts {
        let vector = vector_type(ty);
        let each = vector.lane_count() * ty.size();
        let parts = (0..self.lanes() as u32 / vector.lane_count()).map(|part| {
            let offset = (offset + part * each) as i32;
            match ty {
                Ty::I8 => {
                    let bytes = self.b.ins().load(I32, PLAIN, address, offset);
                    let bytes = self.b.ins().scalar_to_vector(I32X4, bytes);
                    let bytes = self.reinterpret(bytes, I8X16);
                    let halves = self.b.ins().uwiden_low(bytes);
                    self.b.ins().uwiden_low(halves)
                }
                Ty::I16 => self.b.ins().uload16x4(PLAIN, address, offset),
                _ => self.b.ins().load(vector, PLAIN, address, offset),
            }
        });
        parts.collect()
    }

    fn store_vectors(
        &mut self,
        ty: Ty,
        vectors: &[clif::Value],
        address: clif::Value,
        offset: u32,
    ) {
        let each = vector_type(ty).lane_count() * ty.size();
        for (index, &part) in vectors.iter().enumerate() {
            let packed = match ty {
                Ty::I8 | Ty::I16 => {
                    let halves = self.b.ins().unarrow(part, part);
                    let (packed, whole) = if ty == Ty::I8 {
                        (self.b.ins().unarrow(halves, halves), I32X4)
                    } else {
                        (halves, I64X2)
                    };
                    let packed = self.reinterpret(packed, whole);
                    self.b.ins().extractlane(packed, 0)
                }
                _ => part,
            };
            self.b.ins().store(
                PLAIN,
                packed,
                address,
                (offset + index as u32 * each) as i32,
            );
        }
    }

    fn write_contiguous(
        &mut self,
        target: Target,
        planes: &[Plane],
        reach: &Reach,
        values: &[Parts],
    ) -> Parts {
        let each = || {
            planes
                .iter()
                .flat_map(|plane| plane.pieces.iter().map(|piece| (plane.address, piece)))
                .zip(values)
        };
        self.whole_or_part(
            |this| {
                each().for_each(|((address, piece), vectors)| {
                    this.store_vectors(piece.ty, vectors, address, piece.offset)
                })
            },
            |this| {
                // Only where no other thread can be writing may the other lanes' bytes be written back.
                if !target.is_exclusive {
                    return drop(this.scatter_writes(planes, reach, values));
                }
                let active = this.active_lanes();
                let masks = this.masks(active);
                for ((address, piece), vectors) in each() {
                    let old = this.load_vectors(piece.ty, address, piece.offset);
                    let new = this.blend(&masks, vectors, &old);
                    this.store_vectors(piece.ty, &new, address, piece.offset);
                }
            },
        );
        Parts::new()
    }

    fn update_each(
        &mut self,
        op: Atomic,
        target: Target,
        planes: &[Plane],
        reach: &Reach,
        values: &[Parts],
    ) -> Parts {
        let ty = planes[0].pieces[0].ty;
        let index = self.spill_index(reach);
        self.for_each_result(ty, values, |this, lane, spilled| {
            let bytes = this.distance(reach, index, lane);
            let address = this.b.ins().iadd(planes[0].address, bytes);
            let operands: Parts = spilled
                .iter()
                .map(|&spilled| this.spilled_lane(ty, spilled, lane))
                .collect();
            this.update(op, scalar_type(ty), address, &operands, target.is_exclusive)
        })
    }

    fn scatter_writes(&mut self, planes: &[Plane], reach: &Reach, values: &[Parts]) -> Parts {
        let spilled: Parts = values.iter().map(|vectors| self.spill(vectors)).collect();
        let index = self.spill_index(reach);
        self.for_each_active(|this, lane| {
            let bytes = this.distance(reach, index, lane);
            let pieces = planes
                .iter()
                .flat_map(|plane| plane.pieces.iter().map(move |piece| (plane, piece)));
            for ((plane, piece), &spilled) in pieces.zip(&spilled) {
                let (address, value) = (
                    this.within(plane, bytes),
                    this.spilled_lane(piece.ty, spilled, lane),
                );
                this.b
                    .ins()
                    .store(PLAIN, value, address, piece.offset as i32);
            }
        });
        Parts::new()
    }

    fn spill_index(&mut self, reach: &Reach) -> Option<(clif::Value, i64)> {
        reach
            .index
            .as_ref()
            .map(|(index, scale)| (self.spill(index), *scale))
    }

    /// How far beyond the reach's `first` a lane reaches.
    fn distance(
        &mut self,
        reach: &Reach,
        index: Option<(clif::Value, i64)>,
        lane: clif::Value,
    ) -> clif::Value {
        let bytes = self.b.ins().imul_imm_s(lane, reach.stride);
        index.into_iter().fold(bytes, |bytes, (spilled, scale)| {
            let index = self.spilled_lane(Ty::I32, spilled, lane);
            self.add_scaled(bytes, index, scale)
        })
    }

    /// Gathers what `emit` gives for each active lane. It is given the lane and the spilled operands.
    pub(super) fn for_each_result(
        &mut self,
        ty: Ty,
        operands: &[Parts],
        emit: impl FnOnce(&mut Self, clif::Value, &[clif::Value]) -> clif::Value,
    ) -> Parts {
        let zeros = self.repeat(ty, 0);
        let (results, spilled): (_, Parts) = (
            self.spill(&zeros),
            operands.iter().map(|vectors| self.spill(vectors)).collect(),
        );
        self.for_each_active(|this, lane| {
            this.lane = Some(lane);
            let result = emit(this, lane, &spilled);
            this.lane = None;
            let address = this.add_scaled(results, lane, lane_size(ty) as i64);
            this.b.ins().store(PLAIN, result, address, 0);
        });
        self.load_lanes(ty, results, 0)
    }

    /// Loads a value's vectors as they are in registers.
    pub(super) fn load_lanes(&mut self, ty: Ty, address: clif::Value, offset: i32) -> Parts {
        let count = self.lanes() * lane_size(ty) / 16;
        let load = |part| (self.b.ins()).load(vector_type(ty), PLAIN, address, offset + 16 * part);
        (0..count as i32).map(load).collect()
    }

    pub(in crate::emit) fn store_lanes(
        &mut self,
        parts: &[clif::Value],
        address: clif::Value,
        offset: i32,
    ) {
        for (index, &part) in (0..).zip(parts) {
            self.b
                .ins()
                .store(PLAIN, part, address, offset + 16 * index);
        }
    }

    /// Puts vectors on the stack, where a loop can pick their lanes.
    pub(super) fn spill(&mut self, vectors: &[clif::Value]) -> clif::Value {
        let slot = self.b.create_sized_stack_slot(StackSlotData::new(
            StackSlotKind::ExplicitSlot,
            16 * vectors.len() as u32,
            4,
        ));
        let address = self.b.ins().stack_addr(I64, slot, 0);
        self.store_lanes(vectors, address, 0);
        address
    }

    pub(super) fn spilled_lane(
        &mut self,
        ty: Ty,
        spilled: clif::Value,
        lane: clif::Value,
    ) -> clif::Value {
        let address = self.add_scaled(spilled, lane, lane_size(ty) as i64);
        self.b.ins().load(scalar_type(ty), PLAIN, address, 0)
    }
}

fn are_adjacent_words(pieces: &[Piece]) -> bool {
    pieces
        .iter()
        .zip(0..)
        .all(|(piece, index)| piece.ty.size() == 4 && piece.offset == pieces[0].offset + 4 * index)
}

fn is_contiguous(pieces: &[Piece], reach: &Reach) -> bool {
    reach.index.is_none() && (pieces.iter()).all(|piece| reach.stride == piece.ty.size().into())
}

/// As in an array of `float2`.
fn are_packed_pairs(pieces: &[Piece], reach: &Reach) -> bool {
    reach.index.is_none() && reach.stride == 8 && pieces.len() == 2 && are_adjacent_words(pieces)
}
