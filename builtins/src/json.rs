//! Values as JSON. What JSON has no number for is text: `"nan"`, `"inf"`, a pointer.

use clstep_ir::{Scalar, Type, TypeId, Types};
use serde_json::{Map, Number, Value};

use crate::text;

/// By way of text, so that 0.1f is 0.1 and not 0.10000000149.
pub(crate) fn scalar(scalar: Scalar, bits: u64) -> Value {
    let text = text::scalar(scalar, bits);
    let number = match scalar.is_float() {
        true => (text.parse().ok())
            .and_then(Number::from_f64)
            .map(Value::Number),
        false => text.parse().ok(),
    };
    number.unwrap_or(Value::String(text))
}

/// A value of any type from its bytes. Vectors and arrays are lists, and structs are objects.
///
/// # Panics
/// If there are fewer bytes than the type's size.
pub fn value(types: &Types, ty: TypeId, bytes: &[u8]) -> Value {
    let from = |offset: u64| &bytes[offset as usize..];
    let lane = |of: Scalar, index: u64| scalar(of, text::bits(from(index * of.size()), of.size()));
    match *types.resolve(ty) {
        Type::Scalar(of) | Type::Atomic(of) => lane(of, 0),
        Type::Vector(of, lanes) => (0..lanes.into()).map(|index| lane(of, index)).collect(),
        Type::Enum(id) => lane(types.enums[id].underlying, 0),
        Type::Array {
            element,
            length,
            stride,
        } => Value::from_iter((0..length).map(|i| value(types, element, from(i * stride)))),
        Type::Record(record) => {
            let mut members = Map::new();
            for field in &types.records[record].fields {
                match (&field.name, value(types, field.ty, from(field.offset))) {
                    (Some(name), member) => _ = members.insert(name.clone(), member),
                    (None, Value::Object(anonymous)) => members.extend(anonymous),
                    (None, _) => {}
                }
            }
            members.into()
        }
        _ => text::value(types, ty, bytes).into(),
    }
}
