//! Probes as CSV, in the form of RFC 4180.

use std::io::Write;

const FIXED_COLUMNS: [&str; 6] = ["launch", "kernel", "x", "y", "z", "line"];

/// The columns of a table of probes. Probes that have the same expression share its column.
#[derive(Clone, Debug)]
pub struct Table {
    expressions: Vec<String>,
}

impl Table {
    pub fn new<'a>(all: impl IntoIterator<Item = &'a String>) -> Table {
        let mut expressions = Vec::new();
        for expression in all {
            if !expressions.contains(expression) {
                expressions.push(expression.clone());
            }
        }
        Table { expressions }
    }

    pub fn header(&self) -> Vec<u8> {
        let mut titles = Vec::from(FIXED_COLUMNS.map(String::from));
        for expression in &self.expressions {
            // Parentheses keep the meaning, and a spreadsheet takes no formula from them.
            let mut title = expression.clone();
            while titles.contains(&title) || title.starts_with(['=', '+', '-', '@']) {
                title = format!("({title})");
            }
            titles.push(title);
        }
        let mut header = FIXED_COLUMNS.join(",").into_bytes();
        for title in &titles[FIXED_COLUMNS.len()..] {
            push_cell(title, &mut header);
        }
        header.push(b'\n');
        header
    }

    /// Appends a row. `value_of` gives the value of each expression that the probe has.
    pub(super) fn push_row<'a>(
        &self,
        (launch, kernel): (u64, &str),
        [x, y, z]: [u64; 3],
        line: u32,
        value_of: impl Fn(&str) -> Option<&'a str>,
        out: &mut Vec<u8>,
    ) {
        let _ = write!(out, "{launch},{kernel},{x},{y},{z},{line}");
        for expression in &self.expressions {
            push_cell(value_of(expression).unwrap_or_default(), out);
        }
        out.push(b'\n');
    }
}

fn push_cell(text: &str, out: &mut Vec<u8>) {
    // Spreadsheets also part cells at semicolons and tabs.
    let _ = match text.contains([',', '"', '\n', '\r', ';', '\t']) {
        true => write!(out, ",\"{}\"", text.replace('"', "\"\"")),
        false => write!(out, ",{text}"),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn titles_are_distinct_quoted_and_no_formulas() {
        let expressions = ["x", "(x)", "-a", "min(a, b)", "c == '\"'", "x"].map(String::from);
        assert_eq!(
            String::from_utf8(Table::new(&expressions).header()).unwrap(),
            "launch,kernel,x,y,z,line,(x),((x)),(-a),\"min(a, b)\",\"c == '\"\"'\"\n"
        );
    }
}
