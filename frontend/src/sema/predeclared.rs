//! The types that OpenCL C names without a keyword. They are made on first use.

use clstep_ir::types::{ImageShape, Permission};
use clstep_ir::{Scalar, Type, TypeId};

use super::{Lowerer, Result};
use crate::location::Loc;
use crate::options::Standard;

enum Predeclared {
    Plain(Type),
    /// A typedef, which keeps its name.
    Alias(Type),
    /// It belongs to the feature that is named.
    Unsupported(&'static str),
}

/// Whether `name` is a type before any declaration.
pub(crate) fn is_builtin_type(name: &str, standard: Standard) -> bool {
    predeclared(name, standard).is_some()
}

fn element(name: &str) -> Option<Scalar> {
    use Scalar::*;
    let elements = [
        Char, UChar, Short, UShort, Int, UInt, Long, ULong, Half, Float, Double,
    ];
    elements.into_iter().find(|scalar| scalar.name() == name)
}

fn predeclared(name: &str, standard: Standard) -> Option<Predeclared> {
    use ImageShape::*;
    use Predeclared::{Alias, Plain, Unsupported};
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    if let Some(scalar) = element(stem) {
        return match &name[stem.len()..] {
            "" => Some(Plain(Type::Scalar(scalar))),
            lanes @ ("2" | "3" | "4" | "8" | "16") => {
                Some(Plain(Type::Vector(scalar, lanes.parse().ok()?)))
            }
            _ => None,
        };
    }
    let shapes = [D1, D1Array, D1Buffer, D2, D2Array, D3];
    if let Some(shape) = shapes.into_iter().find(|shape| shape.type_name() == name) {
        return Some(Plain(Type::Image(shape, Permission::ReadOnly)));
    }
    Some(match name {
        "size_t" | "uintptr_t" => Alias(Type::Scalar(Scalar::ULong)),
        "ptrdiff_t" | "intptr_t" => Alias(Type::Scalar(Scalar::Long)),
        "cl_mem_fence_flags" => Alias(Type::Scalar(Scalar::UInt)),
        "sampler_t" => Plain(Type::Sampler),
        "event_t" => Plain(Type::Event),
        "image2d_depth_t" | "image2d_array_depth_t" => Unsupported("depth images"),
        _ if standard < Standard::Cl2_0 => return None,
        "memory_order" | "memory_scope" => Alias(Type::Scalar(Scalar::UInt)),
        "atomic_flag" => Alias(Type::Atomic(Scalar::Int)),
        "atomic_size_t" | "atomic_uintptr_t" => Alias(Type::Atomic(Scalar::ULong)),
        "atomic_ptrdiff_t" | "atomic_intptr_t" => Alias(Type::Atomic(Scalar::Long)),
        "queue_t" | "ndrange_t" | "clk_event_t" => Unsupported("device-side enqueue"),
        "reserve_id_t" => Unsupported("pipes"),
        _ => {
            let scalar = element(name.strip_prefix("atomic_")?)?;
            Plain(Type::Atomic(
                Some(scalar).filter(|scalar| scalar.size() >= 4)?,
            ))
        }
    })
}

impl Lowerer<'_> {
    pub(super) fn predeclared_type(&mut self, name: &str, loc: Loc) -> Result<TypeId> {
        match predeclared(name, self.dialect.standard) {
            Some(Predeclared::Plain(ty)) => Ok(self.intern(ty)),
            Some(Predeclared::Alias(ty)) => {
                let ty = self.intern(ty);
                Ok(self.intern(Type::Named {
                    name: name.into(),
                    ty,
                    align: None,
                }))
            }
            Some(Predeclared::Unsupported(feature)) => self.fail(
                loc,
                format!("`{name}` needs {feature}, which clstep does not support"),
            ),
            None => self.fail(loc, format!("`{name}` is not a type")),
        }
    }
}
