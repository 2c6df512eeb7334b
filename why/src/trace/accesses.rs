//! A shadow's accesses to memory. Each becomes loads and stores of scalars.

use clstep_builtins::image::{Color, Coordinates, Image, Lookup};
use clstep_ir::address::{self, Allocation};
use clstep_ir::{Atomic, Binary, Op, Space, Texel, Ty, eval};
use smallvec::smallvec;

use super::memory::Memory;
use super::shadow::{Data, Datum, Shadow};
use super::{Kind, Slot, Source};
use crate::layout;

fn advanced(pointer: Datum, bytes: u64) -> Datum {
    Datum {
        bits: address::advance(pointer.bits, bytes),
        ..pointer
    }
}

impl Shadow<'_> {
    pub fn access(
        &mut self,
        memory: &mut Memory,
        op: &Op,
        args: &[Datum],
        types: &[Ty],
        results: &[Ty],
    ) -> Data {
        let constant = |bits| smallvec![Datum::constant(bits)];
        match *op {
            Op::Load(_) => return self.load(memory, args[0], results[0], results.len()),
            Op::Store(_) => {
                for (lane, &value) in args[1..].iter().enumerate() {
                    let pointer = advanced(args[0], lane as u64 * u64::from(types[1].size()));
                    self.store(memory, pointer, value, types[1], lane);
                }
            }
            Op::Declare(id) => {
                let slot = memory.slot(memory.pointer(Allocation::Variable(id), self.local), 0);
                memory.forget(
                    slot.address,
                    self.module.types.size(self.module.variables[id].ty),
                );
            }
            Op::Copy { ty, .. } => {
                let size = self.module.types.size(ty);
                let pieces = layout::pieces(&self.module.types, Some(ty), 0..size);
                self.copy(memory, args[0], args[1], &pieces);
            }
            Op::Zero(size) => {
                for (lane, (offset, ty)) in pieces_at(memory, args[0], size).into_iter().enumerate()
                {
                    self.store(
                        memory,
                        advanced(args[0], offset),
                        Datum::constant(0),
                        ty,
                        lane,
                    );
                }
            }
            // Whichever work-item the runtime chose to make the copy, each has asked for all of it.
            Op::AsyncCopy { element_size } => {
                let size = u64::from(element_size);
                let pieces = pieces_at(memory, args[0], size);
                for index in 0..args[2].bits {
                    let [to, from] = [0, 1].map(|side| {
                        advanced(
                            args[side],
                            index.wrapping_mul(args[3 + side].bits).wrapping_mul(size),
                        )
                    });
                    let mut is_inside = |pointer: Datum| {
                        let slot = memory.slot(pointer.bits, 1);
                        memory.read_unstamped(slot.address, &mut [0]).is_some()
                    };
                    // A wrong count may be endless.
                    if !is_inside(to) && !is_inside(from) {
                        break;
                    }
                    self.copy(memory, to, from, &pieces);
                }
                return constant(args[5].bits.max(1));
            }
            Op::Atomic(op) => {
                return smallvec![self.update(memory, op, args[0], &args[3..], results[0])];
            }
            Op::IsInSpace(space) => {
                let allocation = address::split(memory.slot(args[0].bits, 0).address).0;
                return constant((memory.past.space(allocation) == Some(space)).into());
            }
            Op::BytesLeft => {
                let (allocation, offset) = address::split(memory.slot(args[0].bits, 0).address);
                let size = match allocation {
                    Allocation::Parameter(index) => memory.launch.args[index as usize].view(),
                    _ => None,
                };
                return constant(size.map_or(0, |it| it.size).wrapping_sub(offset as u64));
            }
            Op::QueryImage(query) => {
                let (allocation, level) = address::split(args[0].bits);
                let image = memory.past.image(allocation);
                return constant(image.map_or(0, |it| it.query_level(level, query)).into());
            }
            Op::ReadImage(texel) => {
                let at = [2, 3, 4].map(|index| args[index].bits as u32);
                let at = match types[2] {
                    Ty::F32 => Coordinates::Float(at.map(f32::from_bits)),
                    _ => Coordinates::Int(at.map(u32::cast_signed)),
                };
                return self.read_image(memory, texel, args, results[0], |image, fetch| {
                    image.read(texel, args[1].bits as u32, at, fetch).ok()
                });
            }
            Op::SampleImage(sampling) => {
                let sampler = memory.launch.sampler(args[1].bits as u32);
                let lookup = Lookup::of(
                    sampling,
                    &Vec::from_iter(args[2..].iter().map(|it| it.bits)),
                );
                return self.read_image(
                    memory,
                    sampling.texel,
                    args,
                    results[0],
                    |image, fetch| image.sample(sampling.texel, &sampler?, &lookup, fetch).ok(),
                );
            }
            Op::WriteImage(texel) => self.write_image(memory, texel, args, types[4]),
            _ => unreachable!("a verified module has no other operation"),
        }
        Data::new()
    }

    pub fn load(&mut self, memory: &mut Memory, pointer: Datum, ty: Ty, lanes: usize) -> Data {
        let size = ty.size() as usize;
        let first = memory.slot(pointer.bits, size as u8);
        // An access that is partly out of bounds reads nothing at all.
        let is_whole = lanes == 1
            || memory
                .read_unstamped(first.address, &mut vec![0; lanes * size])
                .is_some();
        let pointer = Datum {
            is_stray: pointer.is_stray || !is_whole,
            ..pointer
        };
        let lane =
            |lane: usize| self.load_lane(memory, advanced(pointer, (lane * size) as u64), ty, lane);
        (0..lanes).map(lane).collect()
    }

    fn load_lane(&mut self, memory: &mut Memory, pointer: Datum, ty: Ty, lane: usize) -> Datum {
        let slot = memory.slot(pointer.bits, ty.size() as u8);
        let (bits, source) = match pointer.is_stray {
            true => (0, Source::OutOfBounds),
            false => memory.read(slot, self.local),
        };
        // A temporary is no operand that users know, so the value that it holds stands for it.
        if let Source::Own(store) = source
            && let Kind::Store {
                slot: stored,
                value,
                ..
            } = self.nodes[store].kind
            && stored == slot
            && memory.past.is_temporary(address::split(slot.address).0)
        {
            return Datum {
                bits,
                node: Some(value),
                is_stray: false,
            };
        }
        self.add_load(memory, slot, pointer, (bits, source), ty, lane)
    }

    fn add_load(
        &mut self,
        memory: &Memory,
        slot: Slot,
        pointer: Datum,
        (bits, source): (u64, Source),
        ty: Ty,
        lane: usize,
    ) -> Datum {
        let is_tainted = match source {
            Source::Own(store) => self.nodes[store].is_tainted,
            Source::Earlier => memory.is_blank(slot),
            Source::Unwritten | Source::OutOfBounds => true,
            Source::Other { .. } | Source::Argument => false,
        };
        let pointer = pointer.node.into();
        self.add(
            bits,
            ty,
            lane,
            is_tainted,
            Kind::Load {
                slot,
                pointer,
                source,
            },
        )
    }

    fn store(&mut self, memory: &mut Memory, pointer: Datum, value: Datum, ty: Ty, lane: usize) {
        let slot = memory.slot(pointer.bits, ty.size() as u8);
        let is_constant =
            memory.past.space(address::split(slot.address).0) == Some(Space::Constant);
        let found = memory.read_unstamped(slot.address, &mut [0; 8][..slot.size.into()]);
        if found.is_some() && !pointer.is_stray && !is_constant {
            self.add_store(memory, slot, pointer, value, ty, lane);
        }
    }

    fn add_store(
        &mut self,
        memory: &mut Memory,
        slot: Slot,
        pointer: Datum,
        datum: Datum,
        ty: Ty,
        lane: usize,
    ) {
        let (value, guard) = (self.node(datum, ty), self.guard().into());
        let kind = Kind::Store {
            slot,
            pointer: pointer.node.into(),
            value,
            guard,
        };
        memory.write(slot, datum.bits, self.local, self.nodes.next_key());
        self.add(datum.bits, ty, lane, self.is_tainted(datum), kind);
    }

    fn copy(&mut self, memory: &mut Memory, to: Datum, from: Datum, pieces: &[(u64, Ty)]) {
        for (lane, &(offset, ty)) in pieces.iter().enumerate() {
            let value = self.load_lane(memory, advanced(from, offset), ty, lane);
            self.store(memory, advanced(to, offset), value, ty, lane);
        }
    }

    /// What is stored counts as made from the operand alone: that is this work-item's part in it.
    fn update(
        &mut self,
        memory: &mut Memory,
        op: Atomic,
        pointer: Datum,
        operands: &[Datum],
        ty: Ty,
    ) -> Datum {
        let old = self.load_lane(memory, pointer, ty, 0);
        let Some(&operand) = operands.last() else {
            return old;
        };
        let binary = match op {
            Atomic::CompareExchange if old.bits != operands[0].bits => return old,
            Atomic::Load | Atomic::Store | Atomic::Exchange | Atomic::CompareExchange => None,
            Atomic::Add if ty.is_float() => Some(Binary::FAdd),
            Atomic::Sub if ty.is_float() => Some(Binary::FSub),
            Atomic::Add => Some(Binary::Add),
            Atomic::Sub => Some(Binary::Sub),
            Atomic::And => Some(Binary::And),
            Atomic::Or => Some(Binary::Or),
            Atomic::Xor => Some(Binary::Xor),
            Atomic::SMin => Some(Binary::SMin),
            Atomic::UMin => Some(Binary::UMin),
            Atomic::SMax => Some(Binary::SMax),
            Atomic::UMax => Some(Binary::UMax),
        };
        let bits = match binary {
            Some(extreme @ (Binary::SMin | Binary::SMax)) if ty.is_float() => {
                let (a, b) = (eval::float(ty, old.bits), eval::float(ty, operand.bits));
                let is_better = if extreme == Binary::SMin {
                    b < a
                } else {
                    b > a
                };
                if is_better || a.is_nan() {
                    operand.bits
                } else {
                    old.bits
                }
            }
            Some(binary) => eval::binary(binary, ty, old.bits, operand.bits) & ty.mask(),
            None => operand.bits,
        };
        let node = Some(self.node(operand, ty));
        self.store(
            memory,
            pointer,
            Datum {
                bits,
                node,
                is_stray: false,
            },
            ty,
            0,
        );
        old
    }

    /// Where a filter mixes several pixels, each lane counts as read from the one where it is largest.
    fn read_image(
        &mut self,
        memory: &mut Memory,
        texel: Texel,
        args: &[Datum],
        ty: Ty,
        read: impl FnOnce(&Image, &mut dyn FnMut(u64, &mut [u8])) -> Option<Color>,
    ) -> Data {
        let Some((start, image)) = level_of(memory, args[0].bits) else {
            return smallvec![Datum::default(); 4];
        };
        let mut pixels = Vec::new();
        let color = read(&image, &mut |offset, pixel| {
            memory.read_unstamped(start + offset, pixel);
            let is_whole = pixel.len() == image.format.pixel_size();
            pixels.push((offset, is_whole.then(|| image.format.decode(pixel))));
        });
        let pointer = self.coordinates(&args[2..5]);
        let lane = |(lane, bits): (usize, u32)| {
            let size = |color: Option<[u32; 4]>| color.map(|it| it[lane] << 1);
            let offset = pixels.iter().max_by_key(|it| size(it.1)).map(|it| it.0);
            let Some((offset, (first, size))) =
                offset.zip(layout::channel(image.format, texel, lane))
            else {
                return Datum::constant(bits.into());
            };
            let slot = Slot {
                address: start + offset + first,
                size,
            };
            let source = memory.read(slot, self.local).1;
            self.add_load(memory, slot, pointer, (bits.into(), source), ty, lane)
        };
        color
            .unwrap_or_default()
            .into_iter()
            .enumerate()
            .map(lane)
            .collect()
    }

    fn write_image(&mut self, memory: &mut Memory, texel: Texel, args: &[Datum], ty: Ty) {
        let Some((start, image)) = level_of(memory, args[0].bits) else {
            return;
        };
        let (at, mut pixel) = ([1, 2, 3].map(|index| args[index].bits as i32), None);
        _ = image.write(texel, at, [0; 4], |offset, _| pixel = Some(start + offset));
        let pointer = self.coordinates(&args[1..4]);
        for (lane, &value) in args[4..].iter().enumerate() {
            if let Some((pixel, (first, size))) =
                pixel.zip(layout::channel(image.format, texel, lane))
            {
                self.add_store(
                    memory,
                    Slot {
                        address: pixel + first,
                        size,
                    },
                    pointer,
                    value,
                    ty,
                    lane,
                );
            }
        }
    }

    /// Stands for the pointer of an access to an image.
    fn coordinates(&mut self, at: &[Datum]) -> Datum {
        let operands = [0, 1, 2].map(|axis| at[axis].node.into());
        self.add(0, Ty::Ptr, 0, false, Kind::Operation(operands))
    }
}

/// The address of the mip level that a handle names, and the image from there on.
fn level_of(memory: &Memory, handle: u64) -> Option<(u64, Image)> {
    let (allocation, level) = address::split(handle);
    let whole = memory.past.image(allocation)?;
    let (start, image) = whole.checked_level(level).ok()?;
    Some((
        allocation.base() + start,
        if level == 0 { whole } else { image },
    ))
}

/// The scalars that cover some bytes, by the type of their allocation.
fn pieces_at(memory: &mut Memory, pointer: Datum, size: u64) -> Vec<(u64, Ty)> {
    let (allocation, offset) = memory.past.split(memory.slot(pointer.bits, 0).address);
    let (ty, offset) = (memory.past.element_type(allocation), offset.max(0) as u64);
    layout::pieces(&memory.past.module().types, ty, offset..offset + size)
}
