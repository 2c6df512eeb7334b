//! Numbers as text.
//!
//! No separator is guessed. Commas and semicolons always end a cell, as tabs do in a `.tsv` file,
//! and white space always separates the numbers in a cell. A file that could also mean something
//! else is refused: see [`ambiguity`].

mod ambiguity;

use anyhow::{Context, Result, bail, ensure};
use clstep_builtins::text;
use csv::StringRecord;

use crate::contents::pack;
use crate::{Contents, Layout, number};

/// What programs write in place of a missing value, in lower case.
const MISSING_VALUES: [&str; 7] = ["na", "n/a", "null", "none", "missing", "-", "?"];

/// A line that is not blank, without its comment.
#[derive(Clone, Copy)]
struct Line<'a> {
    number: usize,
    text: &'a str,
}

struct Row<'a> {
    line: Line<'a>,
    cells: StringRecord,
}

/// `separator` is the one that the file's extension stands for.
pub(super) fn decode(text: &str, separator: char, layout: &Layout) -> Result<Vec<u8>> {
    let text = text.replace("\r\n", "\n").replace('\u{2212}', "-");
    let lines: Vec<_> = lines(&text, separator).collect();
    let mut rows = rows(&lines, separator)?.peekable();
    let headers: Vec<_> = std::iter::from_fn(|| rows.next_if(Row::may_be_header)).collect();
    let mut data = &lines[headers.len()..];
    let first = rows.peek().context("it holds no numbers")?;
    let columns = check_headers(&headers, first)?;

    // Spreadsheets end with rows of separators alone.
    while let [rest @ .., last] = data
        && last.text.chars().all(is_separator)
    {
        data = rest;
    }
    if layout.slots.len() == 1 && columns <= 1 {
        ambiguity::check_column(data, layout.slots[0].scalar, separator)?;
    }

    let (mut numbers, mut shapes) = (Vec::new(), Vec::new());
    for row in rows.take(data.len()) {
        let start = numbers.len();
        row.read(layout, &mut numbers)
            .with_context(|| format!("line {}", row.line.number))?;
        shapes.push((numbers.len() - start, row.ends_with_separator()));
    }
    if let Some(short) = find_short_row(&shapes, columns) {
        bail!("line {}: its last value is missing", data[short].number);
    }
    pack(layout, numbers.len(), |at, _| Ok(numbers[at]))
}

fn lines(text: &str, separator: char) -> impl Iterator<Item = Line<'_>> {
    let is_padding = move |c: char| c.is_whitespace() && (c, separator) != ('\t', '\t');
    let numbered = (1..).zip(text.split(['\n', '\r']));
    let lines = numbered.map(move |(number, text)| Line {
        number,
        text: without_comment(text).trim_matches(is_padding),
    });
    lines.filter(|line| !line.text.is_empty())
}

/// A spreadsheet's `#N/A` or `#DIV/0!` is not a comment: it stands where a number should.
fn without_comment(line: &str) -> &str {
    let Some((before, comment)) = line.split_once('#') else {
        return line;
    };
    let word = comment.split(is_separator).next().unwrap_or_default();
    let is_error =
        word == "N/A" || word.ends_with(['!', '?']) && !word.contains(char::is_lowercase);
    if is_error { line } else { before }
}

fn is_separator(c: char) -> bool {
    c == ',' || c == ';' || c.is_whitespace()
}

/// One row for each line.
fn rows<'a>(lines: &[Line<'a>], separator: char) -> Result<impl Iterator<Item = Row<'a>>> {
    let ends_cell = |c| c == ';' || (c, separator) == ('\t', '\t');
    let mut table = String::new();
    for line in lines {
        table.extend(
            line.text
                .chars()
                .map(|c| if ends_cell(c) { ',' } else { c }),
        );
        table.push('\n');
    }
    let mut format = csv::ReaderBuilder::new();
    format.has_headers(false).flexible(true);
    // An open quotation would take the lines after it into one cell.
    if table.contains('"') {
        for (line, cells) in lines
            .iter()
            .zip(format.from_reader(table.as_bytes()).records())
        {
            let is_closed = !cells?.as_slice().contains('\n');
            ensure!(is_closed, "line {}: a quotation is not closed", line.number);
        }
    }
    let records = format
        .from_reader(std::io::Cursor::new(table))
        .into_records();
    Ok(lines.iter().zip(records).map(|(&line, cells)| Row {
        line,
        cells: cells.expect("the text is UTF-8 in memory"),
    }))
}

/// Refuses header rows that may be data, and gives the number of columns that the last one names.
fn check_headers(headers: &[Row], first: &Row) -> Result<usize> {
    let Some(names) = headers.last() else {
        return Ok(0);
    };
    let is_filled = names.words().next().is_some();
    ensure!(is_filled, "line {}: a value is missing", names.line.number);
    ensure!(
        !names.cells[0].trim().is_empty(),
        "its first column has no name, so it may be an index, as pandas writes without `index=False`"
    );
    let is_numeric = |word: &str| {
        let is_hexadecimal = word.chars().all(|c| c.is_ascii_hexdigit());
        is_number(word) || is_hexadecimal && word.starts_with(|c: char| c.is_ascii_digit())
    };
    for row in headers {
        let Line { number, text } = row.line;
        ensure!(
            row.words().count() != first.words().count() || !row.words().any(is_numeric),
            "line {number}: '{text}' could be a header or a row of values; start a header with #, \
             and write hexadecimal numbers with 0x"
        );
    }
    Ok(names.filled_cells().count())
}

/// The first row that lacks its last value. `shapes` has each row's count of numbers, and whether it
/// ends with a separator. Rows may differ in length, as in a long list, unless the short one ends
/// with a separator or the header names more `columns`.
fn find_short_row(shapes: &[(usize, bool)], columns: usize) -> Option<usize> {
    let whole_row = shapes.iter().find(|(_, is_open)| !is_open);
    let expected = whole_row.map_or(columns, |&(count, _)| count.max(columns));
    let is_table = shapes.iter().any(|&(count, _)| count == columns);
    shapes
        .iter()
        .position(|&(count, is_open)| is_open && count < expected || is_table && count < columns)
}

fn is_number(word: &str) -> bool {
    number::parse_float(word).is_ok()
}

/// The words of a cell, without their quotes.
fn words(cell: &str) -> impl Iterator<Item = &str> {
    cell.split_whitespace().map(|word| {
        let quoted = word.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
        quoted.unwrap_or(word)
    })
}

impl Row<'_> {
    fn words(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().flat_map(words)
    }

    fn filled_cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(str::trim).filter(|it| !it.is_empty())
    }

    fn ends_with_separator(&self) -> bool {
        let last = self.cells.iter().next_back();
        last.is_some_and(|cell| cell.trim().is_empty())
    }

    /// Whether it starts with a word, if with anything, and no whole cell is a value.
    fn may_be_header(&self) -> bool {
        let first = self.words().next().unwrap_or_default();
        let unsigned = first.trim_start_matches(['+', '-', '.', '(']);
        let starts_with_value =
            unsigned.starts_with(char::is_numeric) || first.starts_with('#') || is_number(first);
        let is_missing = |cell: &str| MISSING_VALUES.contains(&cell.to_lowercase().as_str());
        let cells = || self.filled_cells().flat_map(|cell| cell.split('\t'));
        let are_all_missing = cells().next().is_some() && cells().all(is_missing);
        !starts_with_value && !are_all_missing && !cells().any(is_number)
    }

    /// Appends the bits of its numbers, each of the type that its place in the buffer gives it.
    fn read(&self, layout: &Layout, numbers: &mut Vec<u64>) -> Result<()> {
        ambiguity::check_row(self)?;
        let filled = self.filled_cells().count();
        let mut cells = self.cells.iter().take(filled);
        ensure!(
            filled > 0 && cells.all(|cell| !cell.trim().is_empty()),
            "a value is missing"
        );
        for word in self.words() {
            let slot = &layout.slots[numbers.len() % layout.slots.len()];
            numbers.push(number::parse(slot.scalar, word)?);
        }
        Ok(())
    }
}

/// One element on each line.
pub(super) fn encode(contents: &Contents, separator: char) -> String {
    let layout = &contents.layout;
    let mut text = String::new();
    for (at, (scalar, bits)) in (1usize..).zip(layout.numbers(&contents.bytes)) {
        text += &text::scalar(scalar, bits);
        let ends_element = at.is_multiple_of(layout.slots.len());
        text.push(if ends_element { '\n' } else { separator });
    }
    text
}

#[cfg(test)]
mod tests;
