//! An expression in each work-item of a box.

use clstep_stepping::{AcrossQuestion, Extent};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Debugger;
use crate::wire::{Answer, Request};

/// The most work-items in one answer.
const MOST_VALUES: u64 = 1 << 21;

#[derive(Deserialize)]
struct Arguments {
    expression: String,
    condition: Option<String>,
    scope: Scope,
    origin: Option<[u64; 3]>,
    size: Option<[u64; 3]>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Scope {
    Group,
    Launch,
}

impl Debugger {
    pub(super) fn grid(&mut self, request: &Request) -> Answer {
        let (asked, frame): (Arguments, _) = (request.arguments()?, self.frame_of(request)?);
        let (range, group) = (self.launch()?.range, self.session.group().unwrap_or(0));
        let (first, whole) = match asked.scope {
            Scope::Group => (
                range.global_id(group, 0),
                range.group_size(range.group_id(group)),
            ),
            Scope::Launch => (range.offset, range.global),
        };
        let ids = [0, 1, 2].map(|axis| {
            let start = asked.origin.unwrap_or(first)[axis];
            let end = start.saturating_add(asked.size.unwrap_or(whole)[axis]);
            let within = |id: u64| id.clamp(first[axis], first[axis] + whole[axis]);
            within(start)..within(end)
        });
        let origin = ids.clone().map(|ids| ids.start);
        let size = ids.clone().map(|ids| ids.end - ids.start);
        let count: u64 = size.iter().product();
        if !(1..=MOST_VALUES).contains(&count) {
            return Err(format!(
                "the box has {count} work-items; ask for 1 to {MOST_VALUES} at once"
            ));
        }
        let question = AcrossQuestion {
            expression: &asked.expression,
            condition: asked.condition.as_deref(),
            extent: match asked.scope {
                Scope::Group => Extent::Group,
                Scope::Launch => Extent::Window(ids.clone()),
            },
            limit: MOST_VALUES as usize,
        };
        let across = self.session.across(frame, &question)?;

        let (mut values, mut problem) = (vec![Value::Null; count as usize], None);
        for cell in across.cells {
            let id = cell.work_item.0;
            if (0..3).all(|axis| ids[axis].contains(&id[axis])) {
                let [x, y, z] = [0, 1, 2].map(|axis| id[axis] - origin[axis]);
                let text = cell.value.unwrap_or_else(|why| {
                    problem.get_or_insert(format!("?: {why}"));
                    "?".into()
                });
                values[((z * size[1] + y) * size[0] + x) as usize] = text.into();
            }
        }
        let notes = Vec::from_iter(across.notes.into_iter().chain(problem));
        let mut grid = json!({
            "origin": origin,
            "size": size,
            "whole": { "origin": first, "size": whole },
            "type": across.type_name,
            "note": (!notes.is_empty()).then(|| notes.join("; ")),
        });
        grid["values"] = values.into();
        Ok(grid)
    }
}
