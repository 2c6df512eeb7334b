//! Products of matrices, and their transposes.

use clstep_ir::{Value, Values};

use crate::error::malformed;
use crate::names::Op;
use crate::translate::{Body, Val, numbers};
use crate::{Inst, Kind, Number, Result, scalar};

/// A vector is one column.
struct Matrix {
    number: Number,
    columns: Vec<Vec<Value>>,
}

impl Matrix {
    fn of(value: &Val) -> Result<Matrix> {
        let (number, height) = match &value.ty.kind {
            Kind::Matrix { column, .. } => column.numbers()?,
            _ => value.ty.numbers()?,
        };
        if !number.is_float() {
            malformed!("its operands are no floats");
        }
        let columns = value.parts.chunks(height).map(Vec::from).collect();
        Ok(Matrix { number, columns })
    }

    fn transposed(self) -> Matrix {
        let row = |index| self.columns.iter().map(|column| column[index]).collect();
        let columns = (0..self.columns[0].len()).map(row).collect();
        Matrix { columns, ..self }
    }
}

pub(super) fn arithmetic(body: &mut Body, inst: Inst) -> Result<()> {
    let left = Matrix::of(&body.get(inst.word(0)?)?)?;
    if inst.op == Op::Transpose {
        return body.finish(inst, left.transposed().columns.concat());
    }
    let right = Matrix::of(&body.get(inst.word(1)?)?)?;
    if left.number != right.number {
        malformed!("its operands differ in type");
    }
    let (number, rows, columns) = (left.number, left, right);
    let (rows, columns) = match inst.op {
        Op::MatrixTimesScalar => {
            let lanes = rows.columns.concat().into_iter().map(|lane| vec![lane]);
            (lanes.collect(), columns.columns)
        }
        Op::VectorTimesMatrix => (rows.columns, columns.columns),
        Op::OuterProduct => (rows.transposed().columns, columns.transposed().columns),
        _ => (rows.transposed().columns, columns.columns),
    };
    let mut lanes = Values::new();
    for column in &columns {
        for row in &rows {
            lanes.extend(match (&row[..], &column[..]) {
                (&[a], &[b]) => scalar::apply(
                    &mut body.code,
                    Op::FMul,
                    number,
                    &[(number, a), (number, b)],
                )?,
                _ if row.len() != column.len() => malformed!("its operands differ in size"),
                _ => body
                    .call_glsl("dot", &[row, column].map(|it| numbers(number.scalar(), it)))?
                    .pop(),
            });
        }
    }
    body.finish(inst, lanes)
}
