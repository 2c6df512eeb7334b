//! Values as text, with floats in the shortest form that reads back exactly.

use std::fmt::{Display, LowerExp};

use clstep_ir::{Scalar, Type, TypeId, Types, eval};
use half::f16;

use crate::image::Sampler;

/// A number from its bits: `-3`, `2.5`, `1e-7`, `inf`, `nan`, `true`.
pub fn scalar(scalar: Scalar, bits: u64) -> String {
    let bits = bits & scalar.ty().mask();
    match scalar {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::Half => float(shortest_for_half(f16::from_bits(bits as u16))),
        Scalar::Float => float(f32::from_bits(bits as u32)),
        Scalar::Double => float(f64::from_bits(bits)),
        _ if scalar.is_signed() => eval::signed(scalar.ty(), bits).to_string(),
        _ => bits.to_string(),
    }
}

fn float(value: impl Copy + Into<f64> + Display + LowerExp) -> String {
    let magnitude = value.into().abs();
    if magnitude.is_nan() {
        "nan".into()
    } else if magnitude == 0.0 || (0.99e-4..1e16).contains(&magnitude) {
        value.to_string()
    } else {
        format!("{value:e}")
    }
}

/// The number with the fewest decimal digits that rounds to this half. Integers stay whole.
fn shortest_for_half(value: f16) -> f64 {
    let exact = value.to_f64();
    let rounded = (0..5).filter_map(|digits| format!("{exact:.digits$e}").parse().ok());
    let mut fitting = rounded.filter(|&short| f16::from_f64(short) == value);
    fitting
        .next()
        .filter(|_| exact.abs() < 2048.0)
        .unwrap_or(exact)
}

/// The number in the first `size` bytes.
pub fn bits(bytes: &[u8], size: u64) -> u64 {
    let bytes = bytes[..size as usize].iter();
    bytes.rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// A value of any type from its bytes: `{1, 2, 3, 4}`, `{size = 3, mode = FAST}`.
///
/// # Panics
/// If there are fewer bytes than the type's size.
pub fn value(types: &Types, ty: TypeId, bytes: &[u8]) -> String {
    value_with(types, ty, bytes, &|_, _| None)
}

/// The same, where `pointer` may know a better text for an address, given the pointee's size.
pub fn value_with(
    types: &Types,
    ty: TypeId,
    bytes: &[u8],
    pointer: &dyn Fn(u64, u64) -> Option<String>,
) -> String {
    let value = |ty, bytes: &[u8]| value_with(types, ty, bytes, pointer);
    let number = |of: Scalar, index: u64| {
        scalar(of, bits(&bytes[(index * of.size()) as usize..], of.size()))
    };
    match *types.resolve(ty) {
        Type::Void => "void".into(),
        Type::Scalar(of) | Type::Atomic(of) => number(of, 0),
        Type::Vector(of, lanes) => braced((0..lanes.into()).map(|lane| number(of, lane))),
        Type::Array {
            element,
            length,
            stride,
        } => braced((0..length).map(|i| value(element, &bytes[(i * stride) as usize..]))),
        Type::Record(record) => braced(types.records[record].fields.iter().map(|field| {
            let text = value(field.ty, &bytes[field.offset as usize..]);
            field
                .name
                .iter()
                .map(|name| format!("{name} = "))
                .collect::<String>()
                + &text
        })),
        Type::Enum(id) => {
            let (declared, text) = (&types.enums[id], number(types.enums[id].underlying, 0));
            let named = declared
                .enumerators
                .iter()
                .find(|(_, value)| value.to_string() == text);
            named.map_or(text, |(name, _)| name.clone())
        }
        Type::Pointer { pointee, .. } => {
            let address = bits(bytes, 8);
            pointer(address, types.size(pointee)).unwrap_or_else(|| format!("{address:#x}"))
        }
        Type::Sampler => Sampler::from_bits(bits(bytes, 4) as u32).to_string(),
        Type::Image(..) | Type::Event => format!("<{}>", types.name(ty)),
        Type::Named { .. } => unreachable!("typedefs were resolved"),
    }
}

fn braced(items: impl Iterator<Item = String>) -> String {
    format!("{{{}}}", items.collect::<Vec<_>>().join(", "))
}
