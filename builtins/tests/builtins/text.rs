use clstep_builtins::text;
use clstep_ir::Scalar::{Char, Double, Float, Half};
use clstep_ir::types::{Field, Record};
use clstep_ir::{Type, Types};

use crate::support::{from_bits, to_bits};

#[test]
fn numbers_are_short() {
    for (scalar, value, expected) in [
        (Char, -3.0, "-3"),
        (Float, 1.0, "1"),
        (Float, 0.1, "0.1"),
        (Float, -0.0, "-0"),
        (Float, 1e20, "1e20"),
        (Double, 2.5e-7, "2.5e-7"),
        (Double, f64::NEG_INFINITY, "-inf"),
        (Half, 0.1, "0.1"),
        (Half, 65504.0, "65504"),
        (Half, f64::NAN, "nan"),
    ] {
        assert_eq!(text::scalar(scalar, to_bits(scalar, value)), expected);
    }
}

#[test]
fn every_half_reads_back() {
    for bits in (0..=0x7c00).filter(|&bits| !from_bits(Half, bits).is_nan()) {
        assert_eq!(
            to_bits(Half, text::scalar(Half, bits).parse().unwrap()),
            bits
        );
    }
}

#[test]
fn aggregates_skip_their_padding() {
    let mut types = Types::default();
    let element = types.intern(Type::Vector(Char, 3));
    let stride = types.size(element);
    let ty = types.intern(Type::Array {
        element,
        length: 2,
        stride,
    });
    let field = Field {
        name: Some("rows".into()),
        ty,
        qualifiers: Default::default(),
        offset: 4,
    };
    let record = types.records.push(Record {
        fields: vec![field],
        size: 12,
        ..Record::default()
    });
    let record = types.intern(Type::Record(record));
    let bytes = [9, 9, 9, 9, 1, 2, 3, 9, 4, 5, 255, 9];
    assert_eq!(
        text::value(&types, record, &bytes),
        "{rows = {{1, 2, 3}, {4, 5, -1}}}"
    );
}
