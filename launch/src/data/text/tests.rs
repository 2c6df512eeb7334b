use clstep_ir::Scalar;

use super::*;

const TXT: char = ' ';
const CSV: char = ',';
const TSV: char = '\t';

fn read(text: &str, separator: char, scalar: Scalar) -> Result<Vec<f64>> {
    let layout = Layout::scalar(scalar);
    let bytes = decode(text, separator, &layout)?;
    let numbers = layout.numbers(&bytes);
    Ok(numbers
        .map(|(scalar, bits)| number::to_float(scalar, bits))
        .collect())
}

#[track_caller]
fn assert_refused(text: &str, separator: char, scalar: Scalar, cause: &str) {
    let error = read(text, separator, scalar).expect_err(text);
    let error = format!("{error:#}");
    assert!(error.contains(cause), "{text:?}: {error}");
}

#[test]
fn separators_headers_and_empty_rows_change_nothing() {
    for text in [
        "1 2.5\n-3 4",
        "1,2.5,\r\n-3,4,\r\n",
        "a;b\n1;2.5\n\n-3;4;\n;\n",
        "Run 7 of the test\n\nx\ty\n1\t2.5\n-3\t4\t\n",
        "A title,\n,\nsensor 1,\"sensor 2, left\"\n1,2.5\n-3,4\n,\n",
        "name,size\n-,m\n1,2.5\n-3,4",
        "Channel 1\n1\n2.5\n\u{2212}3\n4",
        "\"1\",\"2.5\"\r\"-3\",\"4\" # last",
        "\"1\" \"2.5\" \"-3\" \"4\"",
        "1, 2.5, -3, 4",
        "1, 2.5, -3,\n4",
        "1 2.5; -3 4",
        "1\u{a0}2.5\u{2003}-3 4",
        "1 002.5 -3 004",
    ] {
        for separator in [TXT, CSV, TSV] {
            let numbers = read(text, separator, Scalar::Float).expect(text);
            assert_eq!(numbers, [1.0, 2.5, -3.0, 4.0], "{text:?}");
        }
    }
}

#[test]
fn no_value_is_split() {
    for (text, cause) in [
        ("1;2,5\n", "decimal comma"),
        ("1\t2,5\n", "decimal comma"),
        ("1,5 2,5\n", "decimal comma"),
        ("\"1\",\"2,5\"\n", "decimal comma"),
        ("x\n1\n2,5\n", "decimal comma"),
        ("1,000.5\n2,3,4\n", "thousands separator"),
        ("7 1,234,567\n", "thousands separator"),
        ("3;4\u{a0}000\n", "thousands separator"),
        ("4\u{202f}321\n", "thousands separator"),
        ("3;4 321\n", "thousands separator"),
        ("3\t4 321\n", "thousands separator"),
        ("\"4 321\"\n", "thousands separator"),
        ("0.5,\"1,234.5\"\n", "thousands separator"),
    ] {
        for separator in [TXT, CSV, TSV] {
            assert_refused(text, separator, Scalar::Float, cause);
        }
    }
    assert_refused("1,234\n12,345\n567\n", CSV, Scalar::Int, "thousands");
    assert_refused("1,234\n12,345\n", TXT, Scalar::Int, "thousands");
}

#[test]
fn numbers_of_three_digits_are_not_thousands_in_a_list_or_a_table() {
    for (text, separator) in [
        ("1,234\n12,345\n", CSV),
        ("a,b\n1,234\n12,345\n", TXT),
        ("1,234,12,345\n", TXT),
        ("1, 234\n12, 345\n", TXT),
        ("1 234\n12 345\n", TXT),
    ] {
        let numbers = read(text, separator, Scalar::Int).expect(text);
        assert_eq!(numbers, [1.0, 234.0, 12.0, 345.0], "{text:?}");
    }
}

#[test]
fn no_value_is_dropped() {
    for (text, cause) in [
        ("1,,3\n", "missing"),
        ("1\t\t3\n", "missing"),
        ("1\t2\n\t4\n", "line 2: a value is missing"),
        ("count\n1\n\"\"\n3\n", "line 3: a value is missing"),
        ("count\n\"\"\n3\n", "line 2: a value is missing"),
        ("count\n1\n\"\"\n", "line 3: a value is missing"),
        ("x,y\n1,2\n,\n5,6\n", "line 3: a value is missing"),
        ("1.5,\n2.5,3\n", "line 1: its last value is missing"),
        ("x,y\n1,2\n3\n5,6\n", "line 3: its last value is missing"),
        ("x,y\n1,\n3,\n", "line 2: its last value is missing"),
        ("NA\n1\n", "'NA' is not a number"),
        ("count\nn/a\n2\n", "'n/a' is not a number"),
        ("ff 1a\n10 20\n", "a header or a row of values"),
        ("\"title\n1\n2\"\n3\n", "line 1: a quotation is not closed"),
        ("\ta\n0\t1.5\n", "an index"),
        (",a,b\n0,1.5,2.5\n", "an index"),
        ("x,y\n#DIV/0!,2.5\n1.5,2\n", "'#DIV/0!' is not a number"),
        ("1\n2\ntotal\n", "line 3: 'total' is not a number"),
        ("x,y\n", "no numbers"),
    ] {
        assert_refused(text, TSV, Scalar::Float, cause);
    }
}
