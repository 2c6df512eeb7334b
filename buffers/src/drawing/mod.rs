//! Pictures for people: a map of each member, coloured by a scale that spans its values.

mod canvas;
mod page;
mod subject;
mod terminal;

use clstep_ir::Scalar;
use clstep_runtime::Launch;

pub use self::canvas::is_drawing;
pub use self::subject::Subject;
use crate::reduce::Plane;
use crate::{Array, Mark, Picture, Statistics, shape};

/// The colour of a value that lies this far along the scale, from 0 to 1.
pub fn colour(fraction: f64) -> [u8; 3] {
    let colour = colorous::VIRIDIS.eval_continuous(fraction.clamp(0.0, 1.0));
    colour.into_array()
}

impl Mark {
    /// None of them is near a colour of the scale.
    pub fn colour(self) -> [u8; 3] {
        match self {
            Mark::Nan => [255, 0, 0],
            Mark::Infinity => [255, 255, 255],
            Mark::Unwritten => [140, 140, 140],
        }
    }
}

/// An array with the choice of what is drawn of it.
pub struct Drawing<'a> {
    array: Array<'a>,
    members: Vec<usize>,
    /// The user's own ends of the scale.
    range: Option<[f64; 2]>,
    /// The shape is the user's, an image's, an array's or the launch's.
    shape: Vec<u64>,
    /// Lines for below the title, such as the moment that it shows.
    pub notes: Vec<String>,
}

/// One member, reduced.
struct Panel {
    /// Empty if the array has one member.
    title: String,
    member: usize,
    picture: Picture,
    scale: Option<Scale>,
    /// Its extremes and its marks, in words.
    captions: Vec<(Option<Mark>, String)>,
}

struct Scale {
    range: [f64; 2],
    /// For its two ends.
    labels: [String; 2],
    is_integer: bool,
}

impl Scale {
    fn fraction(&self, value: f64) -> f64 {
        fraction(self.range, value)
    }
}

/// How far along a range a value lies, from 0 to 1.
fn fraction(range: [f64; 2], value: f64) -> f64 {
    // Halved, so that the difference of two doubles cannot overflow.
    let [low, high] = range.map(|end| end / 2.0);
    match low < high {
        true => ((value / 2.0 - low) / (high - low)).clamp(0.0, 1.0),
        false => 0.5,
    }
}

impl<'a> Drawing<'a> {
    /// Fails if the array lacks what the subject asks for. It reads no memory.
    pub fn new(mut array: Array<'a>, subject: &Subject) -> Result<Drawing<'a>, String> {
        let is_bytes = array.element_type == Scalar::UChar.name() && subject.shape.is_empty();
        match (subject.ty, array.per_work_item()) {
            (Some(_), _) if array.image.is_some() => {
                return Err(format!(
                    "'{}' is an image, whose format is its type",
                    array.name
                ));
            }
            (Some((scalar, lanes)), _) => array = array.packed(scalar, lanes),
            // Most likely these are the channels of a pixel.
            (None, Some(lanes @ 3..=4)) if is_bytes => {
                array = array.packed(Scalar::UChar, lanes as u8)
            }
            _ => {}
        }
        if array.length == 0 {
            return Err(format!(
                "'{}' is too small for one {}",
                array.name, array.element_type
            ));
        }
        let names = array.members();
        let is_wanted = |&member: &usize| {
            let rest = names[member].strip_prefix(&subject.member);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let members = Vec::from_iter((0..names.len()).filter(is_wanted));
        if members.is_empty() {
            let known = match names[..] {
                [""] => format!("its elements are of type {}", array.element_type),
                _ => format!("it has {}", names[..names.len().min(32)].join(", ")),
            };
            return Err(format!(
                "'{}' has no member '{}': {known}",
                array.name, subject.member
            ));
        }
        let mut shape = subject.shape.clone();
        match shape.iter().product::<u64>() {
            _ if shape.is_empty() => shape = array.shape.clone(),
            size if size > array.length => {
                let (name, length, asked) = (&array.name, array.length, shape::text(&shape));
                return Err(format!(
                    "'{name}' has {length} elements, too few for :{asked}"
                ));
            }
            size => shape.push(array.length.div_ceil(size)),
        }
        if let [_, _, 1] = shape[..] {
            shape.pop();
        }
        Ok(Drawing {
            array,
            members,
            range: subject.range,
            shape,
            notes: Vec::new(),
        })
    }

    /// Says that it shows the end of a launch, and whether unwritten bytes were followed until then.
    pub fn after(mut self, launch: &Launch, number: u64, is_tracked: bool) -> Drawing<'a> {
        let moment = format!("after launch {number}, {}", launch.kernel().name);
        self.notes.push(moment);
        self.notes
            .extend((!is_tracked).then(|| crate::UNTRACKED.into()));
        self
    }

    fn is_wrapped(&self) -> bool {
        self.shape.len() == 1
    }

    /// The rows in which it is drawn, on a map of this many cells.
    fn shape_within(&self, size: [u32; 2]) -> Vec<u64> {
        match self.is_wrapped() {
            true => shape::wrap(self.array.length, size),
            false => self.shape.clone(),
        }
    }

    fn plane(&self, shape: &[u64]) -> [u64; 2] {
        Plane::new(shape, self.array.length).size
    }

    /// The title, and the lines below it.
    fn heading(&self, shape: &[u64], panels: &[Panel]) -> Vec<String> {
        let mut title = format!("{}: {}", self.array.name, self.array.declaration());
        match shape {
            [width, height, slices] => {
                title += &format!(", as {slices} slices of {width}x{height}, from left to right")
            }
            [width, (2..)] if self.array.image.is_none() => {
                title += &format!(", in rows of {width}")
            }
            _ => {}
        }
        let mut lines = Vec::from_iter([title].into_iter().chain(self.notes.iter().cloned()));
        if let Some([across, down]) = panels
            .first()
            .map(|it| it.picture.step)
            .filter(|&it| it != [1, 1])
        {
            lines.push(format!(
                "each cell is the mean of {across}x{down} elements, unless one stands out"
            ));
        }
        let is_left_out = |&&member: &&usize| panels.iter().all(|panel| panel.member != member);
        if let Some(first) = self.members.iter().find(is_left_out) {
            let (left, member) = (
                self.members.len() - panels.len(),
                self.array.members()[*first],
            );
            lines.push(format!(
                "{left} more members are left out: name one, such as {member}"
            ));
        }
        lines
    }

    /// At most `most` of them. Where some must be left out, those with marks stay.
    fn panels(&self, most: usize, shape: &[u64], size: [u32; 2]) -> Vec<Panel> {
        let statistics = self.array.summary().members;
        let worst_mark = |&member: &usize| {
            let marks = Mark::ALL.into_iter();
            std::cmp::Reverse(
                marks
                    .filter(|&it| statistics[member].tally(it).count > 0)
                    .max(),
            )
        };
        let mut members = self.members.clone();
        members.sort_by_key(worst_mark);
        members.truncate(most);
        members.sort_unstable();
        let pictures = self.array.reduce(&members, shape, size);
        let panels = members.into_iter().zip(pictures);
        Vec::from_iter(
            panels.map(|(member, picture)| self.panel(member, picture, &statistics[member])),
        )
    }

    fn panel(&self, member: usize, picture: Picture, statistics: &Statistics) -> Panel {
        let slot = &self.array.layout.slots[member];
        let place = |index| self.array.place(index) + &slot.member;
        let extremes = statistics.least.as_ref().zip(statistics.greatest.as_ref());
        let is_integer = !slot.scalar.is_float();
        let scale = extremes.map(|(least, greatest)| match self.range {
            Some(range @ [low, high]) => Scale {
                range,
                labels: [
                    format!("{}{low}", if least.value < low { "<= " } else { "" }),
                    format!("{}{high}", if greatest.value > high { ">= " } else { "" }),
                ],
                is_integer,
            },
            None => Scale {
                range: [least.value, greatest.value],
                labels: [least.text.clone(), greatest.text.clone()],
                is_integer,
            },
        });
        let mut captions = Vec::new();
        match extremes {
            Some((least, greatest)) if least.text != greatest.text => {
                for (word, extreme) in [("least", least), ("greatest", greatest)] {
                    let caption = format!("{word} {} = {}", place(extreme.index), extreme.text);
                    captions.push((None, caption));
                }
            }
            _ => captions.extend(statistics.range_text().map(|text| (None, text))),
        }
        for mark in Mark::ALL {
            let tally = statistics.tally(mark);
            if let Some(first) = tally.first {
                let which = if tally.count == 1 { ":" } else { ", first" };
                let caption = format!("{}{which} {}", mark.counted(tally.count), place(first));
                captions.push((Some(mark), caption));
            }
        }
        Panel {
            title: slot.member.clone(),
            member,
            picture,
            scale,
            captions,
        }
    }
}
