//! Which scalars make up a type or a pixel, and what they are called.

use std::ops::Range;

use clstep_builtins::image::Format;
use clstep_ir::{Scalar, Texel, Ty, Type, TypeId, Types};

/// The scalar that starts `offset` bytes into a type, with the members and subscripts that lead to it.
/// Of a union's members, it is the first for which `suits` holds.
pub fn scalar_at(
    types: &Types,
    ty: TypeId,
    offset: u64,
    suits: &dyn Fn(Scalar) -> bool,
    path: &mut String,
) -> Option<Scalar> {
    let scalar = match *types.resolve(ty) {
        Type::Vector(scalar, lanes) => {
            let lane = Some(offset / scalar.size()).filter(|&it| it < lanes.into())?;
            *path += &lane_name(lane as usize, lanes.into());
            return Some(scalar).filter(|&it| offset.is_multiple_of(it.size()) && suits(it));
        }
        Type::Array {
            element, stride, ..
        } => {
            *path += &format!("[{}]", offset.checked_div(stride)?);
            return scalar_at(types, element, offset % stride, suits, path);
        }
        Type::Record(record) => {
            let before = path.len();
            return types.records[record].fields.iter().find_map(|field| {
                let is_open = matches!(types.resolve(field.ty), Type::Array { length: 0, .. });
                let within = offset
                    .checked_sub(field.offset)
                    .filter(|&it| it < types.size(field.ty) || is_open && is_block(types, ty))?;
                path.truncate(before);
                path.extend(field.name.iter().flat_map(|name| [".", name]));
                scalar_at(types, field.ty, within, suits, path)
            });
        }
        Type::Scalar(scalar) | Type::Atomic(scalar) => scalar,
        Type::Enum(id) => types.enums[id].underlying,
        Type::Sampler => Scalar::UInt,
        Type::Pointer { .. } | Type::Image(..) | Type::Event => Scalar::ULong,
        Type::Void | Type::Named { .. } => return None,
    };
    Some(scalar).filter(|&it| offset == 0 && suits(it))
}

/// A buffer holds a shader's block once, however long it is.
pub fn is_block(types: &Types, ty: TypeId) -> bool {
    matches!(*types.resolve(ty), Type::Record(id) if types.records[id].is_block)
}

pub fn lane_name(lane: usize, lanes: usize) -> String {
    match lanes {
        ..=4 => format!(".{}", &"xyzw"[lane..=lane]),
        _ => format!(".s{lane:x}"),
    }
}

/// The scalars of a type with their offsets, in order.
pub fn scalars(types: &Types, ty: TypeId) -> Vec<(u64, Scalar)> {
    let (mut found, mut offset) = (Vec::new(), 0);
    while offset < types.size(ty) {
        let scalar = scalar_at(types, ty, offset, &|_| true, &mut String::new());
        found.extend(scalar.map(|it| (offset, it)));
        offset += scalar.map_or(1, Scalar::size);
    }
    found
}

/// Covers some bytes of a row of elements with their scalars, and the rest with single bytes.
/// Offsets count from the first of the bytes.
pub fn pieces(types: &Types, element: Option<TypeId>, bytes: Range<u64>) -> Vec<(u64, Ty)> {
    let (mut found, mut offset) = (Vec::new(), bytes.start);
    while offset < bytes.end {
        let fits = |scalar: Scalar| offset + scalar.size() <= bytes.end;
        let scalar = element.and_then(|ty| {
            let within = match is_block(types, ty) {
                true => offset,
                false => offset % types.size(ty).max(1),
            };
            scalar_at(types, ty, within, &fits, &mut String::new())
        });
        let ty = scalar.map_or(Ty::I8, Scalar::ty);
        found.push((offset - bytes.start, ty));
        offset += u64::from(ty.size());
    }
    found
}

/// The first byte and the size of the channel that holds a lane of a pixel, if any does.
pub fn channel(format: Format, texel: Texel, lane: usize) -> Option<(u64, u8)> {
    let full = match texel {
        Texel::Byte => return (lane == 0).then_some((0, 1)),
        Texel::Float => [(1f32 / 3.0).to_bits(), (-1f32 / 3.0).to_bits()],
        Texel::Signed | Texel::Unsigned => [u32::MAX; 2],
    };
    let mut changed = [false; 16];
    for bits in full {
        let (mut color, mut pixel) = ([0; 4], [0; 16]);
        color[lane] = bits;
        format.encode(color, &mut pixel);
        (changed.iter_mut().zip(pixel)).for_each(|(is_changed, byte)| *is_changed |= byte != 0);
    }
    let (first, last) = (
        changed.iter().position(|&it| it)?,
        changed.iter().rposition(|&it| it)?,
    );
    Some((first as u64, (last + 1 - first) as u8))
}
