//! A pointer as its buffer and its index.

use std::fmt::Write;

use clstep_ir::address::{self, PRIVATE_ITEM_SHIFT};
use clstep_ir::{Space, Type, TypeId, Types};
use clstep_launch::Layout;
use clstep_runtime::Launch;
use serde::Serialize;

use crate::array::Declared;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Pointer {
    pub buffer: String,
    /// Like `length`, it counts the buffer's own elements.
    pub index: i64,
    pub length: u64,
    /// From the pointer to the buffer's end; 0 if it is outside.
    pub bytes_left: u64,
    /// `&out[5]`, `&ps[3].heat`, `&sum`.
    pub text: String,
}

impl Pointer {
    /// `None` unless it points to something of this launch that has a name. The size of what it
    /// points to tells a struct from its first member.
    pub fn of(launch: &Launch, address: u64, pointee_size: u64) -> Option<Pointer> {
        let (allocation, mut offset) = address::split(launch.by_number(address));
        let declared = Declared::of(launch, launch.module(), allocation)?;
        if declared.space == Space::Private {
            let unused = 64 - PRIVATE_ITEM_SHIFT;
            offset = offset << unused >> unused;
        }
        let stride = declared.stride.unwrap_or(declared.size.max(1));
        let (index, length) = (offset.div_euclid(stride as i64), declared.size / stride);
        let mut text = format!("&{}", declared.name);
        let rest = match declared.stride {
            None if index != 0 => offset,
            subscripted => {
                text.extend(subscripted.map(|_| format!("[{index}]")));
                let within = offset.rem_euclid(stride as i64) as u64;
                let types = &launch.module().types;
                declared.element.map_or(0, |it| {
                    descend(&mut text, types, it, within, pointee_size) as i64
                })
            }
        };
        if rest != 0 {
            let (sign, plural) = (if rest < 0 { '-' } else { '+' }, rest.abs() != 1);
            let _ = write!(
                text,
                " {sign} {} byte{}",
                rest.abs(),
                if plural { "s" } else { "" }
            );
        }
        let bytes_left = u64::try_from(offset).map_or(0, |it| declared.size.saturating_sub(it));
        match offset {
            _ if bytes_left > 0 => {}
            _ if offset as u64 == declared.size => text += " (its end)",
            _ if declared.stride.is_some() => text += &format!(" (outside its {length})"),
            _ => text += " (outside)",
        }
        Some(Pointer {
            buffer: declared.name,
            index,
            length,
            bytes_left,
            text,
        })
    }
}

/// Names the member at `offset` that is as small as the pointee, and gives the bytes left over.
fn descend(text: &mut String, types: &Types, ty: TypeId, offset: u64, pointee_size: u64) -> u64 {
    if offset == 0 && types.size(ty) <= pointee_size {
        return 0;
    }
    let (name, inner, start) = match *types.resolve(ty) {
        Type::Array {
            element,
            stride: stride @ 1..,
            ..
        } => (
            format!("[{}]", offset / stride),
            element,
            offset - offset % stride,
        ),
        Type::Record(id) => {
            let mut fields = types.records[id].fields.iter();
            let holds = |start: u64, ty| (start..start + types.size(ty)).contains(&offset);
            let Some(field) = fields.find(|field| holds(field.offset, field.ty)) else {
                return offset;
            };
            let name = field.name.iter().map(|name| format!(".{name}"));
            (name.collect(), field.ty, field.offset)
        }
        Type::Vector(scalar, _) => {
            let lanes = Layout::of(types, ty).slots;
            let Some(lane) = lanes.get((offset / scalar.size()) as usize) else {
                return offset;
            };
            *text += &lane.member;
            return offset % scalar.size();
        }
        _ => return offset,
    };
    *text += &name;
    descend(text, types, inner, offset - start, pointee_size)
}
