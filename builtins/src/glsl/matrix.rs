//! Square matrices, whose lanes are their columns one after another.

use crate::lane::{Lane, Lanes};
use crate::precision::STEP_ULP;
use crate::signature::FLOATS;
use crate::table::Family;
use crate::table::geometric::{dot, narrowed, widened};

pub(super) fn find(name: &str) -> Option<Family> {
    let family = match name {
        "determinant" => Family::new(FLOATS, &["T(Tn)"], |s| {
            narrowed(s, [determinant(&widened(s, 0))])
        }),
        "inverse" => Family::new(FLOATS, &["Tn(Tn)"], |s| {
            narrowed(s, inverse(&widened(s, 0)))
        }),
        _ => return None,
    };
    Some(family.widths(&[4, 9, 16]).formula(STEP_ULP))
}

fn determinant<'a>(matrix: &[Lane<'a>]) -> Lane<'a> {
    let side = matrix.len().isqrt();
    if side == 1 {
        return matrix[0];
    }
    let cofactors: Lanes = (0..side).map(|row| cofactor(matrix, 0, row)).collect();
    dot(&matrix[..side], &cofactors)
}

fn cofactor<'a>(matrix: &[Lane<'a>], column: usize, row: usize) -> Lane<'a> {
    let side = matrix.len().isqrt();
    let kept = (0..matrix.len()).filter(|at| at / side != column && at % side != row);
    let minor = determinant(&kept.map(|at| matrix[at]).collect::<Lanes>());
    if (column + row).is_multiple_of(2) {
        minor
    } else {
        -minor
    }
}

fn inverse<'a>(matrix: &[Lane<'a>]) -> Lanes<'a> {
    let (side, determinant) = (matrix.len().isqrt(), determinant(matrix));
    (0..matrix.len())
        .map(|at| cofactor(matrix, at % side, at / side) / determinant)
        .collect()
}
