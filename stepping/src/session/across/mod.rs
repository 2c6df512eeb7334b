//! One expression in every work-item of the group, or of the launch.

mod text;

use std::collections::BTreeMap;
use std::ops::Range;

use clstep_compiler::Mode;
use clstep_runtime::stepping::Status;
use clstep_runtime::{Components, Holder, Launch, NdRange, Summary};

use super::{Frame, Session};
use crate::expression::{Expression, Subject, value_text};
use crate::timeline::{Cut, LONGEST_SURVEY, Survey, Timeline};
use crate::{PointId, WorkItem};

/// A box of global ids.
type Ids = [Range<u64>; 3];

pub struct AcrossQuestion<'a> {
    pub expression: &'a str,
    pub condition: Option<&'a str>,
    pub extent: Extent,
    /// The most cells that the answer holds.
    pub limit: usize,
}

/// The work-items that are asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Those that have not run yet are taken ahead to the frame's line. Shared memory is as it is now.
    Group,
    /// Each is taken as it comes to the frame's line, in the same round of a loop.
    Launch,
    /// The same for those in a box of global ids.
    Window(Ids),
}

pub struct Across {
    pub type_name: String,
    /// The global ids that were asked.
    pub ids: Ids,
    /// The lowest of the work-items that come to the line and meet the condition, with x running fastest.
    pub cells: Vec<Cell>,
    /// How many such work-items there are.
    pub count: u64,
    /// Of all their values.
    pub summary: Summary,
    /// What the user must know to read the values.
    pub notes: Vec<String>,
}

pub struct Cell {
    pub work_item: WorkItem,
    /// As text, or why the expression or the condition has no value here.
    pub value: Result<String, String>,
    /// If it is a scalar.
    pub number: Option<f64>,
}

/// A work-item's value; `None` if it does not meet the condition.
type Answer = Option<Result<Vec<u8>, String>>;

/// A compiled question, with the answers so far.
struct Poll {
    expression: Expression,
    condition: Option<Expression>,
    components: Components,
    launch: u64,
    limit: usize,
    /// By z, y and x.
    lowest: BTreeMap<[u64; 3], Result<Vec<u8>, String>>,
    count: u64,
    summary: Summary,
}

impl Session {
    /// It leaves the session where it is. An [`Interrupt`](crate::Interrupt) cuts it short.
    pub fn across(&mut self, frame: Frame, question: &AcrossQuestion) -> Result<Across, String> {
        let program = self.program().ok_or("no kernel is running")?;
        let point = frame.kernel_point()?;
        let expression = program.compile(question.expression, point, Mode::Value)?;
        let compile = |condition| program.compile(condition, point, Mode::Condition);
        let condition = question.condition.map(compile).transpose()?;
        let point = program.points().halting_point(point);
        let mut poll = Poll::new(
            expression,
            condition,
            self.timeline().number,
            question.limit,
        );

        let (range, group) = (self.timeline().launch().range, self.timeline().group());
        let whole = ids_from(range.offset, range.global);
        let ids = match &question.extent {
            Extent::Group => ids_of_group(&range, group.index()),
            Extent::Launch => whole,
            Extent::Window(window) => overlap(window, &whole),
        };
        let notes = match question.extent {
            Extent::Group => self.ask_group(frame.item, point, &mut poll)?,
            _ => self.ask_launch(frame.item, point, &ids, &mut poll)?,
        };
        Ok(poll.finish(self.timeline().launch(), ids, notes))
    }

    /// Gives the notes.
    fn ask_group(
        &mut self,
        item: u32,
        point: PointId,
        poll: &mut Poll,
    ) -> Result<Vec<String>, String> {
        let visits = self.timeline_mut().visits(item, point);
        let visits = visits.map_err(|error| self.fail(error))?;
        let looked = self.timeline_mut().look_ahead(point, visits);
        let (ahead, behind) = looked.map_err(|error| error.to_string())?;

        let (timeline, mut shows_the_future) = (self.timeline(), false);
        for item in 0..ahead.item_count() {
            let answer = poll.ask(&Subject {
                timeline,
                private: &ahead,
                item,
            });
            shows_the_future |= answer != poll.ask(&Subject::now(timeline, item));
            poll.add(timeline.global_id(item), answer);
        }
        let round = for_visit(visits);
        Ok(Vec::from_iter(shows_the_future.then(|| {
            format!(
                "{behind} work-items are behind; shown as they will be when they get here{round}"
            )
        })))
    }

    /// Gives the notes.
    fn ask_launch(
        &mut self,
        item: u32,
        point: PointId,
        ids: &Ids,
        poll: &mut Poll,
    ) -> Result<Vec<String>, String> {
        let visits = self.timeline_mut().all_visits(item, point);
        let visits = visits.map_err(|error| self.fail(error))?;
        let timeline = self.timeline();
        let (range, own_id) = (timeline.launch().range, timeline.global_id(item));
        // The user may have changed the variables of the work-item that stands there.
        let stands_there = timeline.status(item) == Status::AtStatement
            && timeline.stack(item).first() == Some(&point);
        let own = stands_there.then(|| poll.ask(&Subject::now(timeline, item)));

        let mut meet = |timeline: &Timeline, item| {
            let id = timeline.global_id(item);
            if (0..3).all(|axis| ids[axis].contains(&id[axis])) {
                let own = own.as_ref().filter(|_| id == own_id).cloned();
                poll.add(
                    id,
                    own.unwrap_or_else(|| poll.ask(&Subject::now(timeline, item))),
                );
            }
        };
        let has_group = |group| size(&overlap(ids, &ids_of_group(&range, group))) > 0;
        let cut = self.timeline_mut().survey(Survey {
            point,
            visits,
            has_group: &has_group,
            meet: &mut meet,
        });
        let cut = cut.map_err(|error| self.fail(error))?;

        let line = self.timeline().program().name_line(point);
        let round = for_visit(visits);
        let mut notes = vec![format!("each as it comes to {line}{round}")];
        notes.extend(cut.map(|(group, cut)| {
            let why = match cut {
                Cut::Interrupted => {
                    format!(
                        "it was interrupted, or took over {} s",
                        LONGEST_SURVEY.as_secs()
                    )
                }
                Cut::Deadlocked => "the launch ends in a deadlock before it".into(),
                Cut::Failed(error) => error.to_string(),
            };
            let group = WorkItem(range.group_id(group));
            format!("incomplete: the search stopped at group {group}, since {why}")
        }));
        Ok(notes)
    }
}

impl Poll {
    fn new(
        expression: Expression,
        condition: Option<Expression>,
        launch: u64,
        limit: usize,
    ) -> Poll {
        let (types, ty) = expression.ty();
        let components = Components::of(types, ty);
        Poll {
            summary: Summary::new(&components),
            expression,
            condition,
            components,
            launch,
            limit,
            lowest: BTreeMap::new(),
            count: 0,
        }
    }

    fn ask(&self, subject: &Subject) -> Answer {
        match self.condition.as_ref().map(|it| it.holds(subject)) {
            Some(Ok(false)) => None,
            Some(Err(problem)) => Some(Err(problem)),
            _ => Some(self.expression.bytes(subject)),
        }
    }

    fn add(&mut self, id @ [x, y, z]: [u64; 3], answer: Answer) {
        let Some(value) = answer else {
            return;
        };
        self.count += 1;
        if let Ok(bytes) = &value {
            let holder = Holder::new(self.launch, id);
            self.summary.add(&self.components, bytes, holder);
        }
        self.lowest.insert([z, y, x], value);
        if self.lowest.len() > self.limit {
            self.lowest.pop_last();
        }
    }

    fn finish(self, launch: &Launch, ids: Ids, notes: Vec<String>) -> Across {
        let (types, ty) = self.expression.ty();
        let cells = self.lowest.into_iter().map(|([z, y, x], value)| Cell {
            work_item: WorkItem([x, y, z]),
            number: (value.as_ref().ok()).and_then(|bytes| self.components.number(bytes)),
            value: value.map(|bytes| value_text(launch, types, ty, &bytes)),
        });
        Across {
            type_name: types.name(ty).to_string(),
            ids,
            cells: cells.collect(),
            count: self.count,
            summary: self.summary,
            notes,
        }
    }
}

fn for_visit(visits: u64) -> String {
    match visits {
        1 => String::new(),
        _ => format!(" for visit {visits}"),
    }
}

fn ids_from(first: [u64; 3], size: [u64; 3]) -> Ids {
    [0, 1, 2].map(|axis| first[axis]..first[axis] + size[axis])
}

fn ids_of_group(range: &NdRange, group: u64) -> Ids {
    let size = range.group_size(range.group_id(group));
    ids_from(range.global_id(group, 0), size)
}

fn overlap(a: &Ids, b: &Ids) -> Ids {
    [0, 1, 2].map(|axis| {
        let start = a[axis].start.max(b[axis].start);
        start..a[axis].end.min(b[axis].end).max(start)
    })
}

fn size(ids: &Ids) -> u64 {
    ids.iter().map(|axis| axis.end - axis.start).product()
}
