//! Where a breakpoint that is set as in an editor stops: once for each visit to its line.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{DebugProgram, PointId, PointKind};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Site {
    /// The line's first statement, or the one at a column. A line without code means the next
    /// that has some in the same function.
    Line {
        path: PathBuf,
        line: u32,
        column: Option<u32>,
    },
    /// The first statement of a function.
    Function(String),
}

impl fmt::Display for Site {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Site::Line { path, line, .. } => write!(out, "{}:{line}", path.display()),
            Site::Function(name) => out.write_str(name),
        }
    }
}

impl DebugProgram {
    /// At most one point in each function. A file may define several on one line, or be included twice.
    pub fn points_at(&self, site: &Site) -> Arc<[PointId]> {
        let mut known = self.sites.lock();
        if let Some(points) = known.get(site) {
            return points.clone();
        }
        let points: Arc<[PointId]> = match site {
            Site::Line { path, line, column } => self.first_points_from(path, *line, *column),
            Site::Function(name) => {
                let functions = self.points.functions().iter();
                let named = functions.filter(|(id, _)| {
                    let outer = self.module().functions[*id].name.strip_suffix(name);
                    outer.is_some_and(|outer| outer.is_empty() || outer.ends_with("::"))
                });
                named.map(|(_, points)| points.start.next()).collect()
            }
        };
        known.insert(site.clone(), points.clone());
        points
    }

    /// The points in a file at which a breakpoint can stop, each with its line.
    pub fn points_in(&self, file: &Path) -> Vec<(PointId, u32)> {
        let mut is_file = FxHashMap::default();
        let points = self.points.iter().filter_map(|(id, point)| {
            let (path, line) = self.locate(point.span);
            let is_same = || clstep_os::is_same_file(path, file);
            let can_stop = !matches!(point.kind, PointKind::Entry | PointKind::Return(_));
            (can_stop && *is_file.entry(path).or_insert_with(is_same)).then_some((id, line))
        });
        points.collect()
    }

    /// It counts from 1 in UTF-16 code units, as editors do.
    pub fn column(&self, point: PointId) -> u32 {
        let span = self.points[point].span;
        let file = &self.module().sources[span.file];
        if !file.has_text() {
            return self.module().sources.position(span).column;
        }
        let start = file.line_starts()[file.line_index(span.start)];
        let before = file.text.get(start as usize..span.start as usize);
        before.unwrap_or_default().encode_utf16().count() as u32 + 1
    }

    fn first_points_from(&self, file: &Path, line: u32, column: Option<u32>) -> Arc<[PointId]> {
        let points = self.points_in(file);
        let entry = |&(point, _): &(PointId, u32)| self.points.entry_of(point);
        let functions = points.chunk_by(|one, other| entry(one) == entry(other));
        let firsts = functions.filter_map(|points| {
            let (_, head) = self.locate(self.points[entry(&points[0])].span);
            let start = points.iter().map(|&(_, line)| line).fold(head, u32::min);
            let later = points
                .iter()
                .filter(|&&(_, at)| at >= line && line >= start);
            let first = later.min_by_key(|&&(point, at)| {
                let (own, wanted) = (self.column(point), column.filter(|_| at == line));
                let wanted = wanted.unwrap_or(0);
                // The last to start by the column, or else the first after it.
                (at, own > wanted, own.abs_diff(wanted))
            });
            first.map(|&(point, _)| point)
        });
        firsts.collect()
    }
}
