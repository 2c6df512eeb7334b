//! Pictures for people: a map of each member, coloured by a scale that spans its values.

mod canvas;
mod page;
mod panel;
mod scale;
mod subject;
mod terminal;
mod tile;

use clstep_ir::Scalar;
use clstep_runtime::Launch;

pub use self::canvas::is_drawing;
use self::panel::Panel;
pub use self::scale::colour;
pub use self::subject::Subject;
use crate::{Array, shape};

/// An array with the choice of what is drawn of it.
pub struct Drawing<'a> {
    array: Array<'a>,
    members: Vec<usize>,
    /// The first three members as red, green and blue, without a map of each.
    is_in_colours_alone: bool,
    /// The user's own ends of the scale.
    range: Option<[f64; 2]>,
    /// The shape is the user's, an image's, an array's or the launch's.
    shape: Vec<u64>,
    /// Lines for below the title, such as the moment that it shows.
    pub notes: Vec<String>,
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
        let is_in_colours_alone = array.could_be_pixels() && subject.member == ".rgb";
        let is_wanted = |&member: &usize| {
            if is_in_colours_alone {
                return member < 3;
            }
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
            is_in_colours_alone,
            range: subject.range,
            shape,
            notes: Vec::new(),
        })
    }

    /// Says that it shows the end of a launch, and whether unwritten bytes were followed until then.
    pub fn after(mut self, launch: &Launch, number: u64, is_tracked: bool) -> Drawing<'a> {
        let moment = format!("after launch {number}, {}", launch.kernel().title());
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

    /// The title, and the lines below it.
    fn heading(&self, shape: &[u64], panels: &[Panel]) -> Vec<String> {
        let mut title = format!("{}: {}", self.array.name, self.array.declaration());
        match shape {
            [width, height, slices] => {
                title += &format!(", as {slices} slices of {width}x{height}, from left to right")
            }
            [width, (2..)] if self.array.has_one_subscript() || shape != self.array.shape => {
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
}
