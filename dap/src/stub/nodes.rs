//! Values as a tree: what lies within a vector, a struct or an array, and behind a pointer.

use clstep_ir::{Scalar, Type, TypeId, address};
use clstep_stepping::buffers::Array;
use clstep_stepping::{Contents, Frame, Session, Value};

#[derive(Clone)]
pub struct Node {
    pub frame: Frame,
    /// An expression for it. It is empty for what the kernel cannot name.
    pub path: String,
    pub value: Value,
}

/// A row of values of one type: an array, or all from a pointer to the end of its allocation.
pub struct Elements {
    first: Value,
    stride: u64,
    pub length: u64,
}

impl Elements {
    pub fn of(value: &Value, session: &Session) -> Option<Elements> {
        match *value.types.resolve(value.ty) {
            Type::Array {
                element,
                length,
                stride,
            } => Some(Elements {
                first: part(value, element, 0),
                stride,
                length,
            }),
            Type::Pointer { pointee, .. } => {
                let (address, stride) = (bits(value, session)?, value.types.size(pointee));
                let length = (session.pointer(address, stride)?.bytes_left).checked_div(stride)?;
                let first = Value {
                    ty: pointee,
                    contents: Contents::At(address),
                    ..value.clone()
                };
                let has_type = *value.types.resolve(pointee) != Type::Void;
                (has_type && length > 0).then_some(Elements {
                    first,
                    stride,
                    length,
                })
            }
            _ => None,
        }
    }

    pub fn get(&self, index: u64) -> Value {
        part(&self.first, self.first.ty, index * self.stride)
    }
}

/// The lanes of a vector or the members of a struct, by name.
pub fn members(value: &Value) -> Vec<(String, Value)> {
    match *value.types.resolve(value.ty) {
        Type::Vector(scalar, count) => {
            let lane = |index: u8| {
                let name = match count {
                    ..=4 => ["x", "y", "z", "w"][usize::from(index)].into(),
                    _ => format!("s{index:x}"),
                };
                (name, lane(value, scalar, index))
            };
            (0..count).map(lane).collect()
        }
        Type::Record(record) => {
            let fields = value.types.records[record].fields.iter();
            let flattened = fields.flat_map(|field| {
                let member = part(value, field.ty, field.offset);
                match &field.name {
                    Some(name) => vec![(name.clone(), member)],
                    None => members(&member),
                }
            });
            flattened.collect()
        }
        _ => Vec::new(),
    }
}

fn lane(vector: &Value, scalar: Scalar, index: u8) -> Value {
    let mut vector = vector.clone();
    let ty = match vector.types.find(&Type::Scalar(scalar)) {
        Some(ty) => ty,
        None => std::sync::Arc::make_mut(&mut vector.types).intern(Type::Scalar(scalar)),
    };
    part(&vector, ty, u64::from(index) * scalar.size())
}

fn part(whole: &Value, ty: TypeId, offset: u64) -> Value {
    let contents = match &whole.contents {
        &Contents::At(start) => Contents::At(address::advance(start, offset)),
        Contents::Computed(bytes, start) => {
            Contents::Computed(bytes.clone(), start + offset as usize)
        }
    };
    Value {
        types: whole.types.clone(),
        ty,
        contents,
    }
}

/// `None` if they lie out of bounds.
pub fn bytes(value: &Value, size: u64, session: &Session) -> Option<Vec<u8>> {
    match &value.contents {
        &Contents::At(address) => {
            let mut bytes = vec![0; size as usize];
            (session.read(address, &mut bytes) == bytes.len()).then_some(bytes)
        }
        Contents::Computed(bytes, start) => Some(bytes.get(*start..)?.get(..size as usize)?.into()),
    }
}

/// A value of at most eight bytes, as a number.
pub fn bits(value: &Value, session: &Session) -> Option<u64> {
    let bytes = bytes(value, value.types.size(value.ty), session)?;
    let join = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
    Some(bytes.iter().rfold(0, join))
}

/// The pixels of an image.
pub fn image<'a>(value: &Value, session: &'a Session) -> Option<Array<'a>> {
    let Type::Image(..) = value.types.resolve(value.ty) else {
        return None;
    };
    let (allocation, _) = address::split(session.launch()?.by_number(bits(value, session)?));
    let mut arrays = session.buffers().into_iter();
    arrays.find(|array| array.allocation == allocation)
}

impl Node {
    pub fn member(&self, name: &str, value: Value) -> Node {
        self.followed_by(&format!(".{name}"), value)
    }

    pub fn element(&self, index: u64, value: Value) -> Node {
        self.followed_by(&format!("[{index}]"), value)
    }

    fn followed_by(&self, suffix: &str, value: Value) -> Node {
        let path = match &self.path {
            path if path.is_empty() => String::new(),
            path if is_postfix(path) => format!("{path}{suffix}"),
            path => format!("({path}){suffix}"),
        };
        Node {
            frame: self.frame,
            path,
            value,
        }
    }
}

/// Whether an expression surely needs no parentheses before a subscript.
fn is_postfix(text: &str) -> bool {
    let mut depth = 0;
    let is_plain = |c: char| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        depth > 0 || c.is_alphanumeric() || "_.]".contains(c)
    };
    text.chars().all(is_plain)
}
