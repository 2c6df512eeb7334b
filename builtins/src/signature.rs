//! The types of arguments, and the notation in which the table gives a function's forms.
//!
//! A form reads like a prototype: `Tn(Tn, intn*)`. `T` is each of the family's scalar types, and
//! the suffixes `n` and `m` are each of its widths. `U` and `I` are the unsigned and signed
//! integers of the size of `T`, `W` is the integer of twice its size, and `R` is the type of a
//! comparison.

use std::fmt;

use clstep_ir::types::{ImageShape, Permission};
use clstep_ir::{Scalar, Space};
use smallvec::SmallVec;

/// What overload resolution needs to know of a type. An enum is its underlying scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ArgType {
    Void,
    /// A scalar has one lane.
    Number {
        scalar: Scalar,
        lanes: u8,
    },
    Pointer {
        pointee: Pointee,
        space: Space,
        is_const: bool,
    },
    Image(ImageShape, Permission),
    Sampler,
    Event,
    /// A type that no built-in takes, such as a struct.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pointee {
    Void,
    Number {
        scalar: Scalar,
        lanes: u8,
    },
    /// `atomic_flag` is `Atomic(Int)`.
    Atomic(Scalar),
    Event,
    Other,
}

pub(crate) fn number_name(scalar: Scalar, lanes: u8) -> String {
    if lanes == 1 {
        scalar.name().into()
    } else {
        format!("{}{lanes}", scalar.name())
    }
}

/// The bytes that a scalar or a vector takes in memory.
pub(crate) fn number_size(scalar: Scalar, lanes: u8) -> u64 {
    scalar.size() * u64::from(lanes.next_power_of_two())
}

impl fmt::Display for ArgType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            ArgType::Void => f.write_str("void"),
            ArgType::Number { scalar, lanes } => f.write_str(&number_name(scalar, lanes)),
            ArgType::Pointer {
                pointee,
                space,
                is_const,
            } => {
                if !matches!(space, Space::Private | Space::Generic) {
                    write!(f, "{} ", space.name())?;
                }
                write!(f, "{}{pointee} *", if is_const { "const " } else { "" })
            }
            ArgType::Image(shape, permission) => {
                let access = match permission {
                    Permission::ReadOnly => "read_only",
                    Permission::WriteOnly => "write_only",
                    Permission::ReadWrite => "read_write",
                };
                write!(f, "{access} {}", shape.type_name())
            }
            ArgType::Sampler => f.write_str("sampler_t"),
            ArgType::Event => f.write_str("event_t"),
            ArgType::Other => f.write_str("struct"),
        }
    }
}

impl fmt::Display for Pointee {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Pointee::Void => f.write_str("void"),
            Pointee::Number { scalar, lanes } => f.write_str(&number_name(scalar, lanes)),
            Pointee::Atomic(scalar) => write!(f, "atomic_{}", scalar.name()),
            Pointee::Event => f.write_str("event_t"),
            Pointee::Other => f.write_str("struct"),
        }
    }
}

pub(crate) const NUMBERS: &[Scalar] = {
    use Scalar::*;
    &[
        Char, UChar, Short, UShort, Int, UInt, Long, ULong, Half, Float, Double,
    ]
};
pub(crate) const INTEGERS: &[Scalar] = NUMBERS.split_at(8).0;
pub(crate) const FLOATS: &[Scalar] = NUMBERS.split_at(8).1;
pub(crate) const WIDTHS: &[u8] = &[1, 2, 3, 4, 8, 16];

pub(crate) const SHAPES: [ImageShape; 6] = {
    use ImageShape::*;
    [D1, D1Array, D1Buffer, D2, D2Array, D3]
};

pub(crate) fn integer(size: u64, is_signed: bool) -> Scalar {
    INTEGERS[size.ilog2() as usize * 2 + usize::from(!is_signed)]
}

pub(crate) fn scalar_named(name: &str) -> Option<Scalar> {
    match name {
        "size_t" | "uintptr_t" => Some(Scalar::ULong),
        "ptrdiff_t" | "intptr_t" => Some(Scalar::Long),
        _ => NUMBERS.iter().copied().find(|scalar| scalar.name() == name),
    }
}

/// Splits `float4` into `float` and 4, and `float` into itself and 1.
pub(crate) fn split_lanes(name: &str) -> Option<(&str, u8)> {
    let base = name.trim_end_matches(|c: char| c.is_ascii_digit());
    match &name[base.len()..] {
        "" => Some((base, 1)),
        digits @ ("2" | "3" | "4" | "8" | "16") => Some((base, digits.parse().ok()?)),
        _ => None,
    }
}

/// One choice for the variables of a form.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Binding {
    pub scalar: Scalar,
    pub n: u8,
    pub m: u8,
}

#[derive(Clone, Copy, Debug)]
enum Element {
    Fixed(Scalar),
    Same,
    Unsigned,
    Signed,
    Wider,
    Truth,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Width {
    Fixed(u8),
    N,
    M,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct NumberPattern(Element, Width);

impl NumberPattern {
    fn parse(word: &str) -> NumberPattern {
        let (base, width) = if let Some(base) = word.strip_suffix('n') {
            (base, Width::N)
        } else if let Some(base) = word.strip_suffix('m') {
            (base, Width::M)
        } else {
            let (base, lanes) = split_lanes(word).expect("the table has valid widths");
            (base, Width::Fixed(lanes))
        };
        let element = match base {
            "T" => Element::Same,
            "U" => Element::Unsigned,
            "I" => Element::Signed,
            "W" => Element::Wider,
            "R" => Element::Truth,
            "bool" => Element::Fixed(Scalar::Bool),
            _ => Element::Fixed(scalar_named(base).expect("the table has valid types")),
        };
        NumberPattern(element, width)
    }

    pub fn bind(self, binding: Binding) -> (Scalar, u8) {
        let lanes = match self.1 {
            Width::Fixed(lanes) => lanes,
            Width::N => binding.n,
            Width::M => binding.m,
        };
        let size = binding.scalar.size();
        let scalar = match self.0 {
            Element::Fixed(scalar) => scalar,
            Element::Same => binding.scalar,
            Element::Unsigned => integer(size, false),
            Element::Truth if lanes == 1 => Scalar::Int,
            Element::Signed | Element::Truth => integer(size, true),
            Element::Wider => integer(size * 2, binding.scalar.is_signed()),
        };
        (scalar, lanes)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum PointeePattern {
    /// Written `void`.
    Any,
    Number(NumberPattern),
    Atomic(NumberPattern),
    Event,
}

impl PointeePattern {
    pub fn bind(self, binding: Binding) -> Pointee {
        match self {
            PointeePattern::Any => Pointee::Void,
            PointeePattern::Number(number) => {
                let (scalar, lanes) = number.bind(binding);
                Pointee::Number { scalar, lanes }
            }
            PointeePattern::Atomic(number) => Pointee::Atomic(number.bind(binding).0),
            PointeePattern::Event => Pointee::Event,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Pattern {
    Void,
    Number(NumberPattern),
    /// With no space named, `spaces` is empty and any will do.
    Pointer {
        pointee: PointeePattern,
        spaces: &'static [Space],
        is_const: bool,
    },
    /// `needs` is what the function does with the pixels.
    Image {
        shape: ImageShape,
        needs: Option<Permission>,
    },
    Sampler,
    Event,
}

impl Pattern {
    fn parse(text: &str) -> Pattern {
        let (qualifiers, word) = text.rsplit_once(' ').unwrap_or(("", text));
        let has = |qualifier| qualifiers.split(' ').any(|word| word == qualifier);
        if let Some(word) = word.strip_suffix('*') {
            let pointee = match (word, word.strip_prefix("atomic_")) {
                ("void", _) => PointeePattern::Any,
                ("event_t", _) => PointeePattern::Event,
                (_, Some(word)) => PointeePattern::Atomic(NumberPattern::parse(word)),
                (_, None) => PointeePattern::Number(NumberPattern::parse(word)),
            };
            let spaces: &[Space] = match qualifiers.rsplit(' ').next() {
                Some("global|local") => &[Space::Global, Space::Local],
                Some("global") => &[Space::Global],
                Some("local") => &[Space::Local],
                Some("private") => &[Space::Private],
                _ => &[],
            };
            return Pattern::Pointer {
                pointee,
                spaces,
                is_const: has("const"),
            };
        }
        if let Some(&shape) = SHAPES.iter().find(|shape| shape.type_name() == word) {
            let needs = match qualifiers {
                "read_only" => Some(Permission::ReadOnly),
                "write_only" => Some(Permission::WriteOnly),
                _ => None,
            };
            return Pattern::Image { shape, needs };
        }
        match word {
            "void" => Pattern::Void,
            "sampler_t" => Pattern::Sampler,
            "event_t" => Pattern::Event,
            _ => Pattern::Number(NumberPattern::parse(word)),
        }
    }

    fn has_width(&self, width: Width) -> bool {
        match self {
            Pattern::Number(number)
            | Pattern::Pointer {
                pointee: PointeePattern::Number(number),
                ..
            } => number.1 == width,
            _ => false,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Form {
    pub result: Pattern,
    pub params: SmallVec<[Pattern; 6]>,
}

impl Form {
    pub fn parse(text: &str) -> Form {
        let (result, params) = text
            .split_once('(')
            .expect("a form has a list of parameters");
        let params = params
            .trim_end_matches(')')
            .split(", ")
            .filter(|param| !param.is_empty());
        Form {
            result: Pattern::parse(result),
            params: params.map(Pattern::parse).collect(),
        }
    }

    pub fn bindings(
        &self,
        scalars: &'static [Scalar],
        widths: &'static [u8],
    ) -> impl Iterator<Item = Binding> + use<> {
        let choices = |width| {
            if self.params.iter().any(|param| param.has_width(width)) {
                widths
            } else {
                &[1]
            }
        };
        let (ns, ms) = (choices(Width::N), choices(Width::M));
        scalars.iter().flat_map(move |&scalar| {
            ns.iter()
                .flat_map(move |&n| ms.iter().map(move |&m| Binding { scalar, n, m }))
        })
    }
}
