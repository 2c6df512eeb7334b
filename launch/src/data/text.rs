//! Numbers as text, with any usual separator and an optional header.

use anyhow::{Context, Result, bail, ensure};
use clstep_builtins::text;

use crate::contents::pack;
use crate::{Contents, Layout, number};

/// `separator` is the one that the file's name promises. Only promised tabs can leave a cell empty,
/// since others may just align the columns.
pub(super) fn decode(text: &str, separator: &str, layout: &Layout) -> Result<Vec<u8>> {
    let text = if separator == "\t" {
        &text.replace('\t', ";")
    } else {
        text
    };
    let text = text.replace("\r\n", "\n").replace('\u{2212}', "-");
    let mut rows = (1..)
        .zip(text.split(['\n', '\r']))
        .map(|(line, row)| (line, without_comment(row).trim()))
        .filter(|(_, row)| !row.chars().all(|c| is_separator(c) || c == '"'))
        .peekable();
    let mut header = "";
    while let Some((_, row)) = rows.next_if(|(_, row)| is_header(row)) {
        header = row;
    }
    let rows: Vec<(usize, &str)> = rows.collect();
    ensure!(!rows.is_empty(), "it holds no numbers");
    ensure!(
        !header.trim_start_matches('"').starts_with([',', ';']),
        "its first column has no name, so it may be an index, as pandas writes without `index=False`"
    );

    let may_be_one_column = layout.slots.len() == 1 && !header.contains(',');
    let is_float = layout.slots[0].scalar.is_float();
    if may_be_one_column
        && is_float
        && rows
            .iter()
            .all(|(_, row)| is_decimal_comma(row) || row.parse::<i64>().is_ok())
        && let Some((line, row)) = rows.iter().find(|(_, row)| is_decimal_comma(row))
    {
        bail!(
            "line {line}: '{row}' could be two numbers or one with a decimal comma; \
             write decimals with a point, or separate numbers with spaces"
        );
    }

    let mut words = Vec::new();
    let is_open = |row: &str| row.ends_with([',', ';']);
    let columns = rows
        .iter()
        .find(|(_, row)| !is_open(row))
        .and_then(|(_, row)| split(row).ok());
    for &(line, row) in &rows {
        let fields = split(row).with_context(|| format!("line {line}"))?;
        let is_short = columns
            .as_ref()
            .is_some_and(|columns| fields.len() < columns.len());
        ensure!(
            !(is_open(row) && is_short),
            "line {line}: its last value is missing"
        );
        words.extend(fields.into_iter().map(|word| (line, word)));
    }
    pack(layout, words.len(), |at, scalar| {
        let (line, word) = words[at];
        number::parse(scalar, word).with_context(|| format!("line {line}"))
    })
}

/// A spreadsheet's `#N/A` or `#DIV/0!` is no comment: it stands where a number should.
fn without_comment(row: &str) -> &str {
    let Some((before, comment)) = row.split_once('#') else {
        return row;
    };
    let word = comment.split(is_separator).next().unwrap_or_default();
    let is_error =
        word == "N/A" || word.ends_with(['!', '?']) && !word.contains(char::is_lowercase);
    if is_error { row } else { before }
}

fn is_separator(c: char) -> bool {
    c == ',' || c == ';' || c.is_whitespace()
}

fn unquote(field: &str) -> &str {
    field.trim().trim_matches('"').trim()
}

/// A row of names or a title: it starts with a word, and no whole field is a number.
fn is_header(row: &str) -> bool {
    let is_number = |field| number::parse_float(unquote(field)).is_ok();
    let first = unquote(row.split(is_separator).next().unwrap_or_default());
    let starts_like_a_number = first
        .trim_start_matches(['+', '-', '.', '('])
        .starts_with(|c: char| c.is_numeric())
        || first.starts_with('#')
        || ["NA", "N/A", "NULL", "None"].contains(&row);
    !starts_like_a_number && !is_number(first) && !row.split([',', ';', '\t']).any(is_number)
}

/// Whether the text is a number such as `1,5` or `1.234,5`.
fn is_decimal_comma(text: &str) -> bool {
    text.split_once(',').is_some_and(|(whole, fraction)| {
        let is_grouped = whole.split('.').skip(1).all(|group| group.len() == 3);
        is_grouped
            && fraction.starts_with(|c: char| c.is_ascii_digit())
            && format!("{}.{fraction}", whole.replace('.', ""))
                .parse::<f64>()
                .is_ok()
    })
}

/// Whether the text has thousands that cannot be a number of their own, as in `1,000.5` or `4 050`.
fn is_grouped(text: &str) -> bool {
    let words: Vec<_> = text.split([',', ' ', '\u{a0}', '\u{202f}']).collect();
    let is_digits = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
    words.windows(2).any(|pair| {
        let (high, low) = (
            pair[0].trim_start_matches('-'),
            pair[1].split('.').next().unwrap_or_default(),
        );
        let starts = (1..=3).contains(&high.len()) && is_digits(high) && !high.starts_with('0');
        starts && low.len() == 3 && is_digits(low) && low.starts_with('0')
    })
}

/// The numbers of one row.
fn split(row: &str) -> Result<Vec<&str>> {
    let row = row.trim_end_matches(is_separator);
    // Where something else separates the fields, a comma between digits is inside a number.
    let ambiguous = if row.contains('"') {
        row.split('"')
            .skip(1)
            .step_by(2)
            .find(|field| field.contains(','))
    } else if row.contains([';', '\t']) {
        row.split([';', '\t'])
            .find(|field| field.trim_end_matches(',').contains(',') || is_grouped(field))
    } else if row.split(' ').any(is_grouped) {
        Some(row)
    } else {
        row.split(' ')
            .find(|word| word.len() < row.len() && is_decimal_comma(word))
    };
    if let Some(word) = ambiguous {
        bail!(
            "'{word}' has a decimal comma or a thousands separator; write numbers such as 1234.5"
        );
    }
    let mut words = Vec::new();
    for field in row.split([',', ';']).map(unquote) {
        ensure!(
            !field.is_empty(),
            "a value is missing between two separators"
        );
        words.extend(field.split_whitespace().map(unquote));
    }
    Ok(words)
}

/// One element on each line.
pub(super) fn encode(contents: &Contents, separator: &str) -> String {
    let layout = &contents.layout;
    let mut text = String::new();
    for (at, (scalar, bits)) in (1usize..).zip(layout.numbers(&contents.bytes)) {
        text += &text::scalar(scalar, bits);
        text += if at.is_multiple_of(layout.slots.len()) {
            "\n"
        } else {
            separator
        };
    }
    text
}

#[cfg(test)]
mod tests {
    use clstep_ir::Scalar;

    use super::*;

    fn floats(text: &str) -> Result<Vec<f64>> {
        let layout = Layout::scalar(Scalar::Float);
        let bytes = decode(text, "\t", &layout)?;
        Ok(layout
            .numbers(&bytes)
            .map(|(scalar, bits)| number::to_float(scalar, bits))
            .collect())
    }

    #[test]
    fn separators_headers_and_empty_rows_change_nothing() {
        for text in [
            "1 2.5\n-3 4",
            "1,2.5,\r\n-3,4,\r\n",
            "a;b\n1;2.5\n;\n\n-3;4;\n",
            "Run 7 of the test\n\nx\ty\n1\t2.5\n-3\t4\t\n",
            "\"1\",\"2.5\"\r\"-3\",\"4\" # last",
            "1, 2.5, -3, 4",
            "1 002.5 -3 004",
        ] {
            assert_eq!(floats(text).unwrap(), [1.0, 2.5, -3.0, 4.0], "{text:?}");
        }
    }

    #[test]
    fn ambiguous_text_is_refused() {
        for (text, cause) in [
            ("1;2,5\n", "decimal comma"),
            ("1\t2,5\n", "decimal comma"),
            ("\"1\",\"2,5\"\n", "decimal comma"),
            ("x\n1\n2,5\n", "decimal comma"),
            ("1,,3\n", "missing"),
            ("1\t\t3\n", "missing"),
            ("1,000.5\n2,3,4\n", "thousands separator"),
            ("3;4\u{a0}000\n", "thousands separator"),
            ("NA\n1\n", "'NA' is not a number"),
            ("\ta\n0\t1.5\n", "an index"),
            (",a,b\n0,1.5,2.5\n", "an index"),
            ("1.5,\n2.5,3\n", "line 1: its last value is missing"),
            ("0.5,\"1,234.5\"\n", "thousands separator"),
            ("x,y\n#DIV/0!,2.5\n1.5,2\n", "'#DIV/0!' is not a number"),
            ("1\n2\ntotal\n", "line 3: 'total' is not a number"),
            ("x,y\n", "no numbers"),
        ] {
            let error = format!("{:#}", floats(text).unwrap_err());
            assert!(error.contains(cause), "{text:?}: {error}");
        }
    }
}
