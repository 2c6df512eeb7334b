//! Refuses text in which a separator may be part of a number: a decimal comma, as in `2,5`, or a
//! thousands separator, as in `1,234` or `1 234`.

use anyhow::{Result, bail};
use clstep_ir::Scalar;

use super::{Line, Row, is_separator};

/// The no-break and thin spaces that locales put between thousands.
const GROUPING_SPACES: [char; 3] = ['\u{a0}', '\u{2009}', '\u{202f}'];

/// Refuses a file whose every line may be a single number, some with commas in them.
pub(super) fn check_column(lines: &[Line], scalar: Scalar, separator: char) -> Result<()> {
    let with_comma = |line: &&Line| line.text.contains(',');
    let Some(Line { number, text }) = lines.iter().find(with_comma) else {
        return Ok(());
    };
    let is_decimal = |line: &Line| has_decimal_comma(line.text) || line.text.parse::<i64>().is_ok();
    if scalar.is_float() && lines.iter().all(is_decimal) {
        bail!(
            "line {number}: '{text}' could be two numbers or one with a decimal comma; \
             write decimals with a point, or separate numbers with spaces"
        );
    }
    // One line is a list, and a `.csv` file with the same columns in every line is a table.
    let commas = |line: &Line| line.text.matches(',').count();
    let is_table = separator == ',' && lines.iter().all(|line| commas(line) == commas(&lines[0]));
    let is_one_number = |line: &Line| is_grouped(line.text, ',');
    if lines.len() > 1 && !is_table && lines.iter().all(is_one_number) {
        bail!(
            "line {number}: '{text}' could be several numbers or one with a thousands separator; \
             write numbers such as 1234, or separate them with spaces"
        );
    }
    Ok(())
}

/// Refuses a row with a number that a separator would split.
pub(super) fn check_row(row: &Row) -> Result<()> {
    match split_by_comma(row.line.text).or_else(|| split_in_cell(row)) {
        Some(number) => bail!(
            "'{number}' has a decimal comma or a thousands separator; write numbers such as 1234.5"
        ),
        None => Ok(()),
    }
}

/// A comma between digits is suspect wherever something else separates the numbers.
fn split_by_comma(line: &str) -> Option<&str> {
    let line = line.trim_matches(is_separator);
    let has_other_delimiter = line.contains([';', '\t']);
    let parts = line.split([';', '\t', ' ']);
    parts.map(|part| part.trim_matches(',')).find(|part| {
        let is_one_number = || has_decimal_comma(part) || is_grouped(part, ',');
        let is_among_others = part.len() < line.len();
        part.contains(',')
            && (has_other_delimiter || is_among_others && is_one_number() || has_zero_group(part))
    })
}

/// A number within one cell that has a comma or a space in it.
fn split_in_cell<'r>(row: &'r Row) -> Option<&'r str> {
    let is_delimited = row.cells.len() > 1 || row.line.text.matches('"').count() == 2;
    let is_spaced_number = |part: &str| part.contains(' ') && is_grouped(part, ' ');
    let has_grouping_space = |word: &str| {
        word.contains(GROUPING_SPACES) && is_grouped(&word.replace(GROUPING_SPACES, " "), ' ')
    };
    row.filled_cells().find(|cell| {
        // Only a quoted cell can hold a comma.
        cell.contains(',')
            || cell.split_ascii_whitespace().any(has_grouping_space)
            || (is_delimited || cell.contains('\t')) && cell.split('\t').any(is_spaced_number)
    })
}

/// Whether the text is a number such as `1,5` or `1.234,5`.
fn has_decimal_comma(text: &str) -> bool {
    text.split_once(',').is_some_and(|(whole, fraction)| {
        let with_point = format!("{}.{fraction}", whole.replace('.', ""));
        whole.split('.').skip(1).all(|group| group.len() == 3)
            && fraction.starts_with(|c: char| c.is_ascii_digit())
            && with_point.parse::<f64>().is_ok()
    })
}

/// Whether the text is a number with its digits in groups of three: `567`, `1,234` or `12,345.6`.
fn is_grouped(text: &str, separator: char) -> bool {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut groups = whole.trim_start_matches(['+', '-']).split(separator);
    let first = groups.next().unwrap_or_default();
    (starts_thousands(first) || whole.trim_start_matches('-') == "0")
        && groups.all(|group| group.len() == 3 && is_digits(group))
        && is_digits(fraction)
}

/// Whether it has a group that nobody would write as a number of its own, as `1,000.5` has.
fn has_zero_group(text: &str) -> bool {
    let mut pairs = text.split(',').zip(text.split(',').skip(1));
    pairs.any(|(high, low)| {
        let low = low.split('.').next().unwrap_or_default();
        starts_thousands(high.trim_start_matches('-'))
            && low.len() == 3
            && low.starts_with('0')
            && is_digits(low)
    })
}

fn starts_thousands(group: &str) -> bool {
    (1..=3).contains(&group.len()) && is_digits(group) && !group.starts_with('0')
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}
