//! Cuts a type into the scalars that a copy of it moves.

use clstep_ir::{Ty, Type, TypeId, Types};

use crate::{Piece, Role};

/// The pieces cover every byte of the type, in order.
pub fn pieces_of(types: &Types, ty: TypeId) -> Vec<Piece> {
    let mut pieces = Vec::new();
    add(types, ty, 0, &mut pieces);
    pad_to(types.size(ty) as u32, &mut pieces);
    pieces
}

/// Pieces for bytes of no particular type.
pub fn opaque(size: u32) -> Vec<Piece> {
    let mut pieces = Vec::new();
    pad_to(size, &mut pieces);
    pieces
}

fn add(types: &Types, ty: TypeId, offset: u32, pieces: &mut Vec<Piece>) {
    let mut push = |lane: u32, ty: Ty, role| {
        pad_to(offset, pieces);
        pieces.push(Piece {
            offset: offset + lane * ty.size(),
            ty,
            role,
        });
    };
    match *types.resolve(ty) {
        // Empty structs may nest to any number of members.
        _ if types.size(ty) == 0 => {}
        Type::Scalar(scalar) | Type::Atomic(scalar) => push(0, scalar.ty(), Role::Number),
        Type::Vector(scalar, lanes) => {
            (0..lanes.into()).for_each(|lane| push(lane, scalar.ty(), Role::Number))
        }
        Type::Enum(id) => push(0, types.enums[id].underlying.ty(), Role::Number),
        Type::Sampler => push(0, Ty::I32, Role::Number),
        Type::Event => push(0, Ty::I64, Role::Number),
        Type::Pointer { .. } | Type::Image(..) => push(0, Ty::I64, Role::Pointer),
        Type::Array {
            element,
            length,
            stride,
        } => {
            for index in 0..length {
                add(types, element, offset + (index * stride) as u32, pieces);
            }
        }
        Type::Record(id) if !types.records[id].is_union => {
            for field in &types.records[id].fields {
                add(types, field.ty, offset + field.offset as u32, pieces);
            }
        }
        _ => {}
    }
}

fn pad_to(end: u32, pieces: &mut Vec<Piece>) {
    let mut offset = pieces.last().map_or(0, |last| last.offset + last.ty.size());
    while offset < end {
        let fits = |ty: &Ty| offset.is_multiple_of(ty.size()) && offset + ty.size() <= end;
        let ty = [Ty::I32, Ty::I16].into_iter().find(fits).unwrap_or(Ty::I8);
        pieces.push(Piece {
            offset,
            ty,
            role: Role::Opaque,
        });
        offset += ty.size();
    }
}
