//! Dot products of four bytes, from `cl_khr_integer_dot_product`.

use clstep_ir::Scalar::{Char, UChar};

use super::family::Family;
use super::integer::add_sat;
use crate::lane::Lanes;
use crate::signature::ArgType;
use crate::site::Site;

/// The result, and the bytes of each factor.
const TYPES: [(&str, [&str; 2]); 4] = [
    ("uint", ["uchar", "uchar"]),
    ("int", ["char", "char"]),
    ("int", ["uchar", "char"]),
    ("int", ["char", "uchar"]),
];

pub(super) fn find(name: &str) -> Option<Family> {
    let name = name.strip_prefix("dot_")?;
    if name == "acc_sat" {
        let forms = TYPES.map(|(sum, [x, y])| format!("{sum}({x}4, {y}4, {sum})"));
        return Some(Family::fixed(&forms, of_vectors));
    }
    let (accumulates, name) =
        (name.strip_prefix("acc_sat_")).map_or((false, name), |it| (true, it));
    let (sum, bytes) = match name.strip_prefix("4x8packed_")? {
        "uu_uint" => ("uint", [UChar, UChar]),
        "ss_int" => ("int", [Char, Char]),
        "us_int" => ("int", [UChar, Char]),
        "su_int" => ("int", [Char, UChar]),
        _ => return None,
    };
    let form = match accumulates {
        true => format!("{sum}(uint, uint, {sum})"),
        false => format!("{sum}(uint, uint)"),
    };
    Some(Family::fixed(&[form], move |s| {
        let byte = |factor: usize, index| (s.scalar(factor) >> (8 * index)).to(bytes[factor]);
        dot(
            s,
            [0, 1].map(|factor| (0..4).map(|index: i64| byte(factor, index)).collect()),
        )
    }))
}

/// Adds the forms for bytes to the `dot` of floats.
pub(super) fn with_bytes(mut family: Family) -> Family {
    let forms = TYPES.map(|(sum, [x, y])| format!("{sum}({x}4, {y}4)"));
    family.forms.extend(forms);
    let of_floats = family.body;
    family.body = Box::new(move |site| match site.call.result {
        ArgType::Number { scalar, .. } if !scalar.is_float() => of_vectors(site),
        _ => of_floats(site),
    });
    family
}

fn of_vectors<'a>(site: &Site<'a>) -> Lanes<'a> {
    dot(site, [site.lanes(0), site.lanes(1)])
}

fn dot<'a>(site: &Site<'a>, [x, y]: [Lanes<'a>; 2]) -> Lanes<'a> {
    let product = |index: usize| x[index].to(site.result().0) * y[index].to(site.result().0);
    let sum = (1..4).fold(product(0), |sum, index| sum + product(index));
    vec![match site.arg_count() {
        3 => add_sat(sum, site.scalar(2)),
        _ => sum,
    }]
}
