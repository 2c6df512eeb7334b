//! The numbers inside an element of a buffer.

use clstep_builtins::image::Format;
use clstep_ir::{Scalar, Type, TypeId, Types};

use crate::block::Member;

/// Larger elements are taken as plain bytes, so that a layout stays small.
const MAX_ELEMENT_BYTES: u64 = 1 << 20;

/// An element's size, and each number in it. Padding has no slot.
#[derive(Clone, Debug)]
pub struct Layout {
    pub size: usize,
    /// Never empty.
    pub slots: Vec<Slot>,
}

#[derive(Clone, Debug)]
pub struct Slot {
    pub offset: usize,
    pub scalar: Scalar,
    /// What follows the element in an expression that names the number, such as `.position.x`.
    pub member: String,
}

impl Slot {
    /// Its bits, out of bytes that start with its element.
    #[inline]
    pub fn read(&self, element: &[u8]) -> u64 {
        let size = self.scalar.size() as usize;
        let mut bits = [0; 8];
        bits[..size].copy_from_slice(&element[self.offset..][..size]);
        u64::from_le_bytes(bits)
    }

    #[inline]
    pub fn write(&self, element: &mut [u8], bits: u64) {
        let size = self.scalar.size() as usize;
        element[self.offset..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
    }
}

impl Layout {
    pub fn scalar(scalar: Scalar) -> Layout {
        let slots = vec![Slot {
            offset: 0,
            scalar,
            member: String::new(),
        }];
        Layout {
            size: scalar.size() as usize,
            slots,
        }
    }

    /// The layout of a type; bytes for `void` and for a struct that is not defined.
    pub fn of(types: &Types, ty: TypeId) -> Layout {
        let mut layout = Layout {
            size: types.size(ty) as usize,
            slots: Vec::new(),
        };
        if types.size(ty) <= MAX_ELEMENT_BYTES {
            layout.add(types, ty, 0, "");
        }
        if layout.slots.is_empty() {
            Layout::scalar(Scalar::UChar)
        } else {
            layout
        }
    }

    /// A block of `size` bytes that ends in an array of any length, as one element.
    pub(crate) fn with_tail(types: &Types, block: TypeId, tail: &Member, size: usize) -> Layout {
        let mut layout = Layout {
            size,
            slots: Vec::new(),
        };
        if let Type::Array {
            element,
            stride: stride @ 1..,
            ..
        } = *types.resolve(tail.ty)
            && (types.size(block)..=MAX_ELEMENT_BYTES).contains(&(size as u64))
        {
            layout.add(types, block, 0, "");
            let step = stride.max(types.size(element));
            for index in 0..(size as u64).saturating_sub(tail.offset) / step {
                let offset = (tail.offset + index * stride) as usize;
                layout.add(types, element, offset, &format!(".{}[{index}]", tail.path));
            }
        }
        match layout.slots.is_empty() {
            true => Layout::scalar(Scalar::UChar),
            false => layout,
        }
    }

    /// The channels of a pixel, as they are stored.
    pub fn of_pixel(format: Format) -> Layout {
        let scalar = format.stored_scalar();
        let count = format.pixel_size() / scalar.size() as usize;
        let mut layout = Layout {
            size: format.pixel_size(),
            slots: Vec::new(),
        };
        layout.add_lanes(scalar, count, 0, "");
        layout
    }

    /// The type of its numbers, if they all have the same.
    pub fn uniform_scalar(&self) -> Option<Scalar> {
        let first = self.slots[0].scalar;
        self.slots
            .iter()
            .all(|slot| slot.scalar == first)
            .then_some(first)
    }

    /// Each number of each whole element, in order.
    pub fn numbers<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = (Scalar, u64)> + 'a {
        bytes.chunks_exact(self.size).flat_map(|element| {
            self.slots
                .iter()
                .map(|slot| (slot.scalar, slot.read(element)))
        })
    }

    fn add(&mut self, types: &Types, ty: TypeId, offset: usize, member: &str) {
        match *types.resolve(ty) {
            Type::Scalar(scalar) | Type::Atomic(scalar) => {
                self.add_lanes(scalar, 1, offset, member)
            }
            Type::Vector(scalar, lanes) => self.add_lanes(scalar, lanes.into(), offset, member),
            Type::Enum(id) => self.add_lanes(types.enums[id].underlying, 1, offset, member),
            Type::Pointer { .. } => self.add_lanes(Scalar::ULong, 1, offset, member),
            Type::Array {
                element,
                length,
                stride,
            } if stride > 0 => {
                let stride = stride as usize;
                for index in 0..length as usize {
                    self.add(
                        types,
                        element,
                        offset + index * stride,
                        &format!("{member}[{index}]"),
                    );
                }
            }
            // Empty structs may nest to any number of members.
            Type::Record(_) if types.size(ty) == 0 => {}
            Type::Record(id) => {
                let record = &types.records[id];
                // The first of a union's largest members stands for it.
                let largest = record
                    .fields
                    .iter()
                    .rev()
                    .max_by_key(|field| types.size(field.ty));
                let fields = match largest {
                    Some(field) if record.is_union => std::slice::from_ref(field),
                    _ => &record.fields,
                };
                for field in fields {
                    let member = match &field.name {
                        Some(name) => format!("{member}.{name}"),
                        None => member.to_owned(),
                    };
                    self.add(types, field.ty, offset + field.offset as usize, &member);
                }
            }
            _ => {}
        }
    }

    fn add_lanes(&mut self, scalar: Scalar, lanes: usize, offset: usize, member: &str) {
        self.slots.extend((0..lanes).map(|lane| Slot {
            offset: offset + lane * scalar.size() as usize,
            scalar,
            member: match lanes {
                1 => member.to_owned(),
                2..=4 => format!("{member}.{}", &"xyzw"[lane..=lane]),
                _ => format!("{member}.s{lane:x}"),
            },
        }));
    }
}
