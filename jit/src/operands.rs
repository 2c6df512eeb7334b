//! How generated code leaves the hook's operands in the scratch.
//!
//! Most calls are never made, so their code should be short. It stores a value as it holds it, and
//! the hook spreads that over the lanes.

use clstep_ir::{Ty, eval};
use clstep_passes::Spread;

use crate::{Site, lane_size};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Nothing is stored.
    Constant(u64),
    /// Vectors are stored as they are. Otherwise the slot starts with 64 bits, which are the first
    /// lane's or the base, and any index takes its second half.
    Stored(Spread),
}

impl Form {
    pub fn is_uniform(self) -> bool {
        matches!(self, Form::Constant(_) | Form::Stored(Spread::Uniform))
    }
}

impl Site {
    /// Lays the operands out as [`Site::operands`] says.
    pub fn spread_operands(&self, scratch: &mut [u8], lanes: usize) {
        let slots = scratch.chunks_exact_mut(8 * lanes);
        for ((slot, &ty), &form) in slots.zip(&self.operands).zip(&self.forms) {
            let first = u64::from_le_bytes(slot.as_chunks().0[0]);
            let (first, stride) = match form {
                Form::Constant(bits) => (bits, 0),
                Form::Stored(Spread::Uniform) => (first, 0),
                Form::Stored(Spread::Affine(stride)) => (first, stride as u64),
                Form::Stored(Spread::Varying) => continue,
                Form::Stored(Spread::Scaled {
                    stride,
                    is_signed,
                    scale,
                }) => {
                    spread_scaled(slot, first, stride, is_signed, scale);
                    continue;
                }
            };
            let first = if ty == Ty::Bool {
                first.wrapping_neg()
            } else {
                first
            };
            match lane_size(ty) {
                4 => count(&mut slot.as_chunks_mut().0[..lanes], first, stride, |it| {
                    (it as u32).to_le_bytes()
                }),
                _ => count(slot.as_chunks_mut().0, first, stride, u64::to_le_bytes),
            }
        }
    }
}

#[inline(always)]
fn count<T: Copy>(lanes: &mut [T], mut value: u64, stride: u64, bytes: impl Fn(u64) -> T) {
    if stride == 0 {
        return lanes.fill(bytes(value));
    }
    for lane in lanes {
        *lane = bytes(value);
        value = value.wrapping_add(stride);
    }
}

/// No lane's value overwrites the index of a later one.
fn spread_scaled(slot: &mut [u8], base: u64, stride: Option<i64>, is_signed: bool, scale: i64) {
    let lanes = slot.len() / 8;
    let stored = |slot: &[u8], lane: usize| u32::from_le_bytes(slot.as_chunks().0[lanes + lane]);
    let first = stored(slot, 0);
    for lane in 0..lanes {
        let index = match stride {
            Some(stride) => first.wrapping_add((stride * lane as i64) as u32),
            None => stored(slot, lane),
        };
        let index = match is_signed {
            true => eval::signed(Ty::I32, index.into()),
            false => index.into(),
        };
        slot.as_chunks_mut().0[lane] = base.wrapping_add_signed(index * scale).to_le_bytes();
    }
}
