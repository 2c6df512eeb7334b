//! `cl across [--launch] EXPR [if CONDITION]`, and its answer as text.

use std::fmt::Write;

use clstep_runtime::unflatten;

use super::{Across, AcrossQuestion, Cell, Extent, size};
use crate::{Frame, Session, WorkItem};

const USAGE: &str = "usage: cl across [--launch] EXPR [if CONDITION]";
/// A launch of up to this many work-items is shown whole.
const LARGEST_TABLE: usize = 4096;
/// Of a larger one, and of those that meet a condition, this many are listed.
const LONGEST_LIST: usize = 100;

impl Session {
    pub(in crate::session) fn across_command(
        &mut self,
        frame: Frame,
        line: &str,
    ) -> Result<String, String> {
        let (extent, line) = match line.split_once(char::is_whitespace).unwrap_or((line, "")) {
            ("--launch", rest) => (Extent::Launch, rest.trim()),
            _ => (Extent::Group, line),
        };
        let (expression, condition) = clstep_compiler::split_condition(line)?;
        if expression.is_empty() {
            return Err(USAGE.into());
        }
        let range = self.timeline().launch().range;
        let is_launch = extent == Extent::Launch;
        let (whole, limit) = match is_launch {
            true => (format!("launch {}", self.timeline().number), LARGEST_TABLE),
            false => {
                let group = range.group_id(self.timeline().group().index());
                (format!("group {}", WorkItem(group)), usize::MAX)
            }
        };
        let question = AcrossQuestion {
            expression,
            condition,
            extent,
            limit,
        };
        let across = self.across(frame, &question)?;

        let problems = across.cells.iter().filter_map(|it| it.value.as_ref().err());
        let problems: Vec<&String> = problems.collect();
        if let [problem, ..] = problems[..]
            && problems.len() == across.cells.len()
        {
            return Err(format!("`{line}`: {problem}"));
        }
        let mut out = format!("{line} in {whole}, by global id:\n");
        out += &match condition.is_none() && size(&across.ids) <= limit as u64 {
            true => whole_table(&across, range.dimensions),
            false => list(&across),
        };
        if let Some(problem) = problems.first() {
            let _ = writeln!(out, "?: {problem}");
        }
        if is_launch && across.count > 0 {
            let _ = write!(out, "Summary:\n{}", across.summary);
        }
        for note in &across.notes {
            let _ = writeln!(out, "({note})");
        }
        Ok(out)
    }
}

fn value_text(cell: &Cell) -> String {
    cell.value.as_deref().unwrap_or("?").into()
}

fn list(across: &Across) -> String {
    let cells = across.cells.iter().take(LONGEST_LIST);
    let lines = cells.map(|cell| vec![format!("{}:", cell.work_item), value_text(cell)]);
    let mut out = align(lines.collect());
    let _ = write!(out, "{} of {} work-items", across.count, size(&across.ids));
    if across.count > LONGEST_LIST as u64 {
        let _ = write!(out, "; the first {LONGEST_LIST} are listed");
    }
    out + "\n"
}

fn whole_table(across: &Across, dimensions: u32) -> String {
    let first = across.ids.each_ref().map(|axis| axis.start);
    let sizes = across.ids.each_ref().map(|axis| axis.end - axis.start);
    let mut cells = across.cells.iter().peekable();
    let values = (0..size(&across.ids)).map(|index| {
        let within = unflatten(index, sizes);
        let id = WorkItem([0, 1, 2].map(|axis| first[axis] + within[axis]));
        let cell = cells.next_if(|cell| cell.work_item == id);
        cell.map_or("-".into(), value_text)
    });
    let values: Vec<String> = values.collect();
    let mut out = table(&values, first, sizes, dimensions);
    if across.cells.len() < values.len() {
        out += "-: it does not come here\n";
    }
    out
}

/// Each run of equal things, with a label that gives its ids.
fn runs<T: PartialEq>(things: &[T], first_id: u64) -> impl Iterator<Item = (String, &T)> {
    things.chunk_by(|a, b| a == b).scan(first_id, |id, run| {
        let (first, last) = (*id, *id + run.len() as u64 - 1);
        *id = last + 1;
        Some((
            if first == last {
                first.to_string()
            } else {
                format!("{first}-{last}")
            },
            &run[0],
        ))
    })
}

/// A list for one dimension, a grid for two, and a grid for each plane for three.
fn table(values: &[String], first: [u64; 3], size: [u64; 3], dimensions: u32) -> String {
    if dimensions == 1 {
        return align(
            runs(values, first[0])
                .map(|(ids, value)| vec![ids + ":", value.clone()])
                .collect(),
        );
    }
    let planes: Vec<&[String]> = values.chunks((size[0] * size[1]) as usize).collect();
    let grids = runs(&planes, first[2]).map(|(ids, plane)| {
        let title = if dimensions == 3 {
            format!("z = {ids}\n")
        } else {
            String::new()
        };
        title + &grid(plane, first, size[0] as usize)
    });
    grids.collect()
}

fn grid(values: &[String], first: [u64; 3], width: usize) -> String {
    let rows: Vec<&[String]> = values.chunks(width).collect();
    let rows: Vec<_> = runs(&rows, first[1]).collect();
    let columns: Vec<Vec<&String>> = (0..width)
        .map(|x| rows.iter().map(|(_, row)| &row[x]).collect())
        .collect();
    let mut lines = vec![vec!["y\\x".to_string()]];
    lines.extend(rows.iter().map(|(ids, _)| vec![format!("{ids}:")]));
    for (ids, column) in runs(&columns, first[0]) {
        let cells = [&ids].into_iter().chain(column.iter().copied());
        lines
            .iter_mut()
            .zip(cells)
            .for_each(|(line, cell)| line.push(cell.clone()));
    }
    align(lines)
}

fn align(lines: Vec<Vec<String>>) -> String {
    let width = |column: usize| {
        lines
            .iter()
            .map(|line| line[column].len())
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<usize> = (0..lines.first().map_or(0, Vec::len)).map(width).collect();
    let mut out = String::new();
    for line in &lines {
        out.extend(
            line.iter()
                .zip(&widths)
                .map(|(cell, width)| format!("  {cell:>width$}")),
        );
        out.push('\n');
    }
    out
}

#[cfg(test)]
mod tests {
    use super::table;

    fn texts(values: &str) -> Vec<String> {
        values.split(' ').map(String::from).collect()
    }

    #[test]
    fn equal_neighbours_are_folded() {
        assert_eq!(
            table(&texts("7 7 7 12"), [8, 0, 0], [4, 1, 1], 1),
            "  8-10:   7\n    11:  12\n"
        );
    }

    #[test]
    fn equal_rows_and_columns_are_folded() {
        let grid = table(&texts("1 1 2 1 1 2 3 3 4"), [0, 3, 0], [3, 3, 1], 2);
        assert_eq!(grid, "   y\\x  0-1  2\n  3-4:    1  2\n    5:    3  4\n");
    }
}
