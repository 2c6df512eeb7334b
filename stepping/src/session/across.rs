//! `cl across`: one expression in every work-item of the group.

use std::fmt::Write;

use clstep_compiler::Mode;

use super::{Frame, Session};
use crate::WorkItem;
use crate::expression::Subject;

impl Session {
    pub(super) fn across(&mut self, frame: Frame, text: &str) -> Result<String, String> {
        let (program, point) = (self.timeline().program(), frame.kernel_point()?);
        let expression = program.compile(text, point, Mode::Value)?;
        let point = program.points().halting_point(point);
        let visits = self.timeline_mut().visits(frame.item, point);
        let visits = visits.map_err(|error| self.fail(error))?;
        let (ahead, behind) = self
            .timeline_mut()
            .look_ahead(point, visits)
            .map_err(|error| error.to_string())?;

        let timeline = self.timeline();
        let show = |private, item| {
            expression.show(&Subject {
                timeline,
                private,
                item,
            })
        };
        let values: Vec<_> = (0..ahead.item_count())
            .map(|item| show(&ahead, item))
            .collect();
        if values.iter().all(Result::is_err) {
            return values[0]
                .clone()
                .map_err(|problem| format!("`{text}`: {problem}"));
        }
        let shows_the_future = values
            .iter()
            .zip(0..)
            .any(|(value, item)| *value != show(timeline.group(), item));
        let problem = values.iter().find_map(|value| value.clone().err());
        let values: Vec<String> = values
            .into_iter()
            .map(|value| value.unwrap_or("?".into()))
            .collect();

        let range = &timeline.launch().range;
        let group_id = range.group_id(ahead.index());
        let mut out = format!("{text} in group {}, by global id:\n", WorkItem(group_id));
        out += &table(
            &values,
            timeline.global_id(0),
            range.group_size(group_id),
            range.dimensions,
        );
        if let Some(problem) = problem {
            let _ = writeln!(out, "?: {problem}");
        }
        if shows_the_future {
            let round = if visits > 1 {
                format!(" for visit {visits}")
            } else {
                String::new()
            };
            let _ = writeln!(
                out,
                "({behind} work-items are behind; shown as they will be when they get here{round})"
            );
        }
        Ok(out)
    }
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
    let widths: Vec<usize> = (0..lines[0].len()).map(width).collect();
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
