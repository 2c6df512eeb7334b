//! GNU attributes.

use super::{Lowerer, Result};
use crate::Target;
use crate::ast::{Attribute, ExprKind, Operand};
use crate::limits::MAX_ALIGNMENT;
use crate::location::Loc;

/// Hints that compilers know, and that change no result.
const HINTS: &[&str] = &[
    "always_inline",
    "annotate",
    "cold",
    "const",
    "convergent",
    "deprecated",
    "endian",
    "fallthrough",
    "flatten",
    "format",
    "hot",
    "may_alias",
    "nodebug",
    "noduplicate",
    "noinline",
    "nonnull",
    "noreturn",
    "nosvm",
    "nothrow",
    "opencl_unroll_hint",
    "optnone",
    "pure",
    "unused",
    "used",
    "visibility",
    "warn_unused_result",
];

/// The alignment of `long16`, which `aligned` gives when it names none.
const NATURAL_ALIGNMENT: u32 = 128;

#[derive(Clone, Copy, Debug)]
pub(super) enum VectorSize {
    Lanes(u64),
    Bytes(u64),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Attributes {
    pub align: Option<u32>,
    pub is_packed: bool,
    pub is_overloadable: bool,

    pub vector: Option<VectorSize>,
    pub required_group_size: Option<[u64; 3]>,
    pub required_sub_group_size: Option<u32>,
    /// Those that `CL_KERNEL_ATTRIBUTES` reports.
    pub of_kernel: Vec<String>,
}

impl Lowerer<'_> {
    pub(super) fn read_attributes(&mut self, list: &[Attribute], into: &mut Attributes) {
        for attribute in list {
            // A faulty attribute leaves its declaration usable.
            let _ = self.read_attribute(attribute, into);
        }
    }

    fn read_attribute(&mut self, attribute: &Attribute, into: &mut Attributes) -> Result<()> {
        let (name, loc) = (self.text(attribute.name.symbol), attribute.name.loc);
        let name = name
            .strip_prefix("__")
            .and_then(|rest| rest.strip_suffix("__"))
            .unwrap_or(name);
        match (name, &attribute.args[..]) {
            ("packed", _) => into.is_packed = true,
            ("overloadable", _) => into.is_overloadable = true,

            ("aligned", []) => into.align = into.align.max(Some(NATURAL_ALIGNMENT)),
            ("aligned", &[align]) => into.align = into.align.max(Some(self.alignment(align, loc)?)),
            ("ext_vector_type", &[lanes]) => {
                into.vector = Some(VectorSize::Lanes(self.positive(lanes, loc)?))
            }
            ("vector_size", &[bytes]) => {
                into.vector = Some(VectorSize::Bytes(self.positive(bytes, loc)?))
            }
            ("reqd_work_group_size" | "work_group_size_hint", &[x, y, z]) => {
                let [x, y, z] = [x, y, z].map(|size| self.positive(size, loc));
                let size @ [x, y, z] = [x?, y?, z?];
                if name == "reqd_work_group_size" {
                    into.required_group_size = Some(size);
                }
                into.of_kernel.push(format!("{name}({x},{y},{z})"));
            }
            ("intel_reqd_sub_group_size" | "reqd_sub_group_size", &[size]) => {
                let size = self.sub_group_size(size, loc)?;
                into.required_sub_group_size = Some(size);
                into.of_kernel.push(format!("{name}({size})"));
            }
            ("qcom_reqd_sub_group_size", &[wave]) => {
                let (word, size) = self.adreno_wave(wave, loc)?;
                into.required_sub_group_size = Some(size);
                into.of_kernel.push(format!("{name}(\"{word}\")"));
            }
            ("vec_type_hint", &[hint]) => {
                let ty = self.operand_type(hint)?.id;
                into.of_kernel.push(format!("{name}({})", self.name(ty)));
            }
            (
                "aligned"
                | "ext_vector_type"
                | "vector_size"
                | "vec_type_hint"
                | "intel_reqd_sub_group_size"
                | "reqd_sub_group_size"
                | "qcom_reqd_sub_group_size",
                _,
            ) => {
                return self.fail(loc, format!("`{name}` takes one argument"));
            }
            ("reqd_work_group_size" | "work_group_size_hint", _) => {
                return self.fail(loc, format!("`{name}` takes three sizes"));
            }
            ("mode" | "address_space" | "alias" | "cleanup", _) => {
                return self.fail(loc, format!("the attribute `{name}` is not supported"));
            }
            _ if HINTS.contains(&name) => {}
            _ => self.warn(loc, format!("the unknown attribute `{name}` is ignored")),
        }
        Ok(())
    }

    fn sub_group_size(&mut self, operand: Operand, loc: Loc) -> Result<u32> {
        let (wanted, sizes) = (self.positive(operand, loc)?, Target::SUB_GROUP_SIZES);
        match sizes.iter().find(|&&size| wanted == u64::from(size)) {
            Some(&size) => Ok(size),
            None => self.fail(loc, format!("a sub-group's size is one of {sizes:?}")),
        }
    }

    /// Qualcomm's attribute names a part of a wave, which has 128 work-items on recent devices.
    fn adreno_wave(&mut self, operand: Operand, loc: Loc) -> Result<(&'static str, u32)> {
        if let Operand::Expr(expr) = operand
            && let ExprKind::String(text) = &self.ast.exprs[expr].kind
            && let Some(wave) = [("half", 64), ("full", 128)]
                .into_iter()
                .find(|(word, _)| word.as_bytes() == text)
        {
            return Ok(wave);
        }
        self.fail(loc, "this attribute takes \"half\" or \"full\"")
    }

    pub(super) fn alignment(&mut self, operand: Operand, loc: Loc) -> Result<u32> {
        if let Operand::Type(_) = operand {
            let ty = self.operand_type(operand)?.id;
            return Ok(self.types().align(ty));
        }
        match self.positive(operand, loc)? {
            align if align.is_power_of_two() && align <= MAX_ALIGNMENT.into() => Ok(align as u32),
            _ => self.fail(
                loc,
                format!("an alignment is a power of two, up to {MAX_ALIGNMENT}"),
            ),
        }
    }

    fn positive(&mut self, operand: Operand, loc: Loc) -> Result<u64> {
        let Operand::Expr(expr) = operand else {
            return self.fail(loc, "this attribute takes a number, not a type");
        };
        match self.constant_integer(expr)? {
            value @ 1.. => Ok(value as u64),
            value => self.fail(
                self.loc(expr),
                format!("this must be positive, but is {value}"),
            ),
        }
    }
}
