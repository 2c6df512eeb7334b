//! One member of a drawing, ready for any medium.

use std::cmp::Reverse;

use super::Drawing;
use super::scale::{Key, Scale};
use crate::{Cell, Mark, Picture, Statistics};

pub struct Panel {
    /// Empty if the array has one member.
    pub title: String,
    pub member: usize,
    pub picture: Picture,
    /// `None` if no number is written and finite.
    pub scale: Option<Scale>,
    /// Its extremes and its marks, in words.
    pub captions: Vec<(Option<Key>, String)>,
}

#[derive(Clone, Copy)]
pub enum Shade {
    /// How far along the scale.
    Level(f64),
    Key(Key),
}

impl Panel {
    pub fn shade(&self, cell: Cell) -> Option<Shade> {
        if let Some(mark) = cell.mark {
            return Some(Shade::Key(Key::Mark(mark)));
        }
        let scale = self.scale.as_ref()?;
        let level = Shade::Level(scale.fraction(cell.value?));
        Some(scale.key(cell.range?).map_or(level, Shade::Key))
    }

    /// One for each cell.
    pub fn shades(&self) -> Vec<Option<Shade>> {
        Vec::from_iter(self.picture.cells.iter().map(|&cell| self.shade(cell?)))
    }
}

impl Drawing<'_> {
    /// At most `most` of them. Where some must be left out, those with marks stay.
    pub(super) fn panels(&self, most: usize, shape: &[u64], size: [u32; 2]) -> Vec<Panel> {
        let statistics = self.array.summary().members;
        let worst_mark = |&member: &usize| {
            let is_found = |&mark: &Mark| statistics[member].tally(mark).count > 0;
            Reverse(Mark::ALL.into_iter().filter(is_found).max())
        };
        let mut members = self.members.clone();
        members.sort_by_key(worst_mark);
        members.truncate(most);
        members.sort_unstable();
        let pictures = self.array.reduce(&members, shape, size);
        let panel = |(member, picture)| self.panel(member, picture, &statistics[member]);
        members.into_iter().zip(pictures).map(panel).collect()
    }

    fn panel(&self, member: usize, picture: Picture, statistics: &Statistics) -> Panel {
        let slot = &self.array.layout.slots[member];
        let place = |index| self.array.place(index) + &slot.member;
        // An image's and an array's places have the coordinates already.
        let coordinates = |index: u64| match self.shape[..] {
            [width, _] if self.array.has_one_subscript() => {
                format!(", at {},{}", index % width, index / width)
            }
            _ => String::new(),
        };
        let extremes = statistics.least.as_ref().zip(statistics.greatest.as_ref());
        let scale = extremes.map(|extremes| match self.range {
            Some(range) => Scale::given(range, slot.scalar, extremes.into()),
            None => Scale::fitted(&picture, slot.scalar, extremes.into()),
        });
        let mut captions = Vec::new();
        match extremes.zip(scale.as_ref()) {
            Some(((least, greatest), scale)) if least.text != greatest.text => {
                for (word, extreme) in [("least", least), ("greatest", greatest)] {
                    let (key, index) = (scale.key([extreme.value; 2]), extreme.index);
                    let caption = format!(
                        "{}{word} {} = {}{}",
                        key.map_or("", |_| "off the scale; "),
                        place(index),
                        extreme.text,
                        coordinates(index)
                    );
                    captions.push((key, caption));
                }
            }
            _ => captions.extend(statistics.range_text().map(|text| (None, text))),
        }
        for mark in Mark::ALL {
            let tally = statistics.tally(mark);
            if let Some(first) = tally.first {
                let caption = tally.describe(mark, &place(first)) + &coordinates(first);
                captions.push((Some(Key::Mark(mark)), caption));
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
