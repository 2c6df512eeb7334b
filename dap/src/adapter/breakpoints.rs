//! The breakpoints that the editor has asked for. They outlive a restart.

use std::path::PathBuf;

use clstep_stepping::Site;
use serde::Deserialize;

use crate::link::{Breakpoint, Breakpoints, Target};
use crate::wire::{Client, Request};

/// The one exception filter.
pub const FINDINGS: &str = "findings";

#[derive(Default)]
pub struct Wanted {
    pub all: Breakpoints,
    last_id: u32,
    /// Those of `cl break`. An editor adopts them, but never learns their conditions.
    from_console: Vec<u32>,
}

/// A source, function or data breakpoint, as a request has it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Asked {
    line: u32,
    column: Option<u32>,
    name: String,
    data_id: String,
    access_type: Option<String>,
    condition: Option<String>,
    hit_condition: Option<String>,
    log_message: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    source: Source,
    breakpoints: Option<Vec<Asked>>,
    lines: Vec<u32>,
    filters: Vec<String>,
}

#[derive(Default, Deserialize)]
struct Source {
    path: Option<PathBuf>,
}

impl Wanted {
    /// Follows one of the requests that set breakpoints, and gives the ids of those that it lists.
    pub fn set(&mut self, request: &Request, client: &Client) -> Result<Vec<u32>, String> {
        let given: Arguments = request.arguments()?;
        let on_line = |line| Asked {
            line,
            ..Asked::default()
        };
        let lines = given.lines.into_iter().map(on_line);
        let asked = given.breakpoints.unwrap_or_else(|| lines.collect());
        Ok(match &*request.command {
            "setBreakpoints" => {
                let file = given.source.path.ok_or("the source has no path")?;
                let is_replaced = |it: &Target| matches!(it, Target::Code(Site::Line { path, .. }) if *path == file);
                self.replace(is_replaced, asked, |it| {
                    Target::Code(Site::Line {
                        path: file.clone(),
                        line: it.line.saturating_add(client.line_offset()),
                        column: it
                            .column
                            .map(|it| it.saturating_add(client.column_offset())),
                    })
                })
            }
            "setFunctionBreakpoints" => {
                let is_replaced = |it: &Target| matches!(it, Target::Code(Site::Function(_)));
                self.replace(is_replaced, asked, |it| {
                    Target::Code(Site::Function(it.name.trim().into()))
                })
            }
            "setDataBreakpoints" => {
                let is_replaced = |it: &Target| matches!(it, Target::Data { .. });
                self.replace(is_replaced, asked, |it| Target::Data {
                    data_id: it.data_id.clone(),
                    reads: matches!(it.access_type.as_deref(), Some("read" | "readWrite")),
                    writes: it.access_type.as_deref() != Some("read"),
                })
            }
            _ => {
                self.all.ignores_findings = !given.filters.iter().any(|it| it == FINDINGS);
                Vec::new()
            }
        })
    }

    /// Adds the breakpoint of a `cl break` in place of any other at its site. Returns its id, and
    /// whether it is new to the editor.
    pub fn add(&mut self, site: Site, condition: Option<String>) -> (u32, bool) {
        let (list, target) = (&mut self.all.list, Target::Code(site));
        let old = list.extract_if(.., |it| it.target == target).last();
        self.last_id += 1;
        let id = old.as_ref().map_or(self.last_id, |old| old.id);
        list.push(Breakpoint {
            id,
            target,
            condition,
            hit_condition: None,
            log_message: None,
        });
        self.from_console.push(id);
        (id, old.is_none())
    }

    /// A breakpoint that is asked for again keeps its id, and so its count of hits.
    fn replace(
        &mut self,
        is_replaced: impl Fn(&Target) -> bool,
        asked: Vec<Asked>,
        target: impl Fn(&Asked) -> Target,
    ) -> Vec<u32> {
        let list = &mut self.all.list;
        let mut old: Vec<_> = list.extract_if(.., |it| is_replaced(&it.target)).collect();
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let add = |asked: Asked| {
            self.last_id += 1;
            let new = Breakpoint {
                id: self.last_id,
                target: target(&asked),
                condition: given(asked.condition),
                hit_condition: given(asked.hit_condition),
                log_message: given(asked.log_message),
            };
            let is_same = |old: &Breakpoint| {
                let is_adopted = self.from_console.contains(&old.id) && new.condition.is_none();
                (is_adopted || old.condition == new.condition)
                    && (&old.target, &old.hit_condition, &old.log_message)
                        == (&new.target, &new.hit_condition, &new.log_message)
            };
            let known = old.iter().position(is_same);
            let breakpoint = known.map_or(new, |index| old.swap_remove(index));
            let id = breakpoint.id;
            list.push(breakpoint);
            id
        };
        asked.into_iter().map(add).collect()
    }
}
