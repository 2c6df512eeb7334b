//! The types that generated programs use.

use std::fmt::{self, Display};
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Signed,
    Unsigned,
    Float,
}

/// A scalar, which has one lane, or a vector.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Number {
    pub class: Class,
    pub bits: u32,
    pub lanes: u32,
}

impl Number {
    pub const INT: Number = Number::scalar(Class::Signed, 32);
    pub const UINT: Number = Number::scalar(Class::Unsigned, 32);

    pub const fn scalar(class: Class, bits: u32) -> Number {
        Number {
            class,
            bits,
            lanes: 1,
        }
    }

    pub fn with_class(self, class: Class) -> Number {
        Number { class, ..self }
    }

    pub fn with_lanes(self, lanes: u32) -> Number {
        Number { lanes, ..self }
    }

    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }

    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }

    /// The type in which C computes with two scalars.
    pub fn common(self, other: Number) -> Number {
        let rank = |it: &Number| (it.is_float(), it.bits, it.class == Class::Unsigned);
        [self, other, Number::INT]
            .into_iter()
            .max_by_key(rank)
            .unwrap()
    }
}

impl Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sign = if self.class == Class::Unsigned {
            "u"
        } else {
            ""
        };
        let name = match (self.is_float(), self.bits) {
            (true, 32) => "float",
            (true, _) => "double",
            (_, 8) => "char",
            (_, 16) => "short",
            (_, 32) => "int",
            _ => "long",
        };
        match self.lanes {
            1 => write!(f, "{sign}{name}"),
            lanes => write!(f, "{sign}{name}{lanes}"),
        }
    }
}

#[derive(Clone, PartialEq, Eq)]
pub enum Type {
    Number(Number),
    Bool,
    Array(Rc<Type>, u32),
    Record(Rc<Record>),
}

/// Its fields are `f0`, `f1` and so on. Those of a union are integers that fill it.
#[derive(PartialEq, Eq)]
pub struct Record {
    pub name: String,
    pub is_union: bool,
    pub fields: Vec<Type>,
}

impl Type {
    /// The declaration of `name`, which may be any declarator.
    pub fn declare(&self, name: &str) -> String {
        match self {
            Type::Number(number) => format!("{number} {name}"),
            Type::Bool => format!("bool {name}"),
            Type::Array(element, length) => element.declare(&format!("{name}[{length}]")),
            Type::Record(record) => format!("{} {name}", record.name),
        }
    }

    pub fn is_array(&self) -> bool {
        matches!(self, Type::Array(..))
    }
}
