//! The range of an array's values, and how many are none.

use std::fmt;

use clstep_builtins::text;
use clstep_ir::Scalar;
use clstep_launch::{Slot, number};
use serde::Serialize;

use crate::scan::Piece;
use crate::{Array, Mark};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    pub all: Statistics,
    /// In the order of [`Array::members`].
    pub members: Vec<Statistics>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Statistics {
    /// Of the numbers that are written and finite.
    pub least: Option<Extreme>,
    pub greatest: Option<Extreme>,
    pub nans: Tally,
    pub infinities: Tally,
    pub unwritten: Tally,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Extreme {
    pub value: f64,
    /// Exact, as `value` is not for a large integer.
    pub text: String,
    /// The first element that has it.
    pub index: u64,
    #[serde(skip)]
    integer: i128,
}

/// The elements that have a mark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub count: u64,
    pub first: Option<u64>,
}

impl Mark {
    pub const ALL: [Mark; 3] = [Mark::Nan, Mark::Infinity, Mark::Unwritten];

    /// `1 NaN`, `12 unwritten`.
    pub fn counted(self, count: u64) -> String {
        let word = match (self, count) {
            (Mark::Nan, 1) => "NaN",
            (Mark::Nan, _) => "NaNs",
            (Mark::Infinity, 1) => "infinity",
            (Mark::Infinity, _) => "infinities",
            (Mark::Unwritten, _) => "unwritten",
        };
        format!("{count} {word}")
    }
}

impl Tally {
    /// `1 NaN: out[7]`, `3 NaNs, first out[7]`.
    pub fn describe(self, mark: Mark, first: &str) -> String {
        let which = if self.count == 1 { ":" } else { ", first" };
        format!("{}{which} {first}", mark.counted(self.count))
    }
}

impl Extreme {
    fn of(piece: &Piece, at: usize, slot: &Slot) -> Extreme {
        let (scalar, bits) = (slot.scalar, piece.bits(at, slot));
        Extreme {
            value: number::to_float(scalar, bits),
            text: text::scalar(scalar, bits),
            index: piece.first + at as u64,
            integer: match scalar.is_float() {
                true => 0,
                false => number::to_integer(scalar, bits),
            },
        }
    }

    fn is_below(&self, other: &Extreme) -> bool {
        (self.value, self.integer) < (other.value, other.integer)
    }
}

impl Statistics {
    pub fn tally(&self, mark: Mark) -> Tally {
        match mark {
            Mark::Nan => self.nans,
            Mark::Infinity => self.infinities,
            Mark::Unwritten => self.unwritten,
        }
    }

    /// `0 to 1.5`, or `all 7`. `None` if no number is written and finite.
    pub fn range_text(&self) -> Option<String> {
        let (least, greatest) = self.least.as_ref().zip(self.greatest.as_ref())?;
        Some(match least.is_below(greatest) {
            true => format!("{} to {}", least.text, greatest.text),
            false => format!("all {}", least.text),
        })
    }

    fn count(&mut self, mark: Mark, index: u64) {
        let tally = match mark {
            Mark::Nan => &mut self.nans,
            Mark::Infinity => &mut self.infinities,
            Mark::Unwritten => &mut self.unwritten,
        };
        tally.count += 1;
        tally.first.get_or_insert(index);
    }

    fn widen(&mut self, extreme: &Extreme) {
        if self.least.as_ref().is_none_or(|it| extreme.is_below(it)) {
            self.least = Some(extreme.clone());
        }
        if self.greatest.as_ref().is_none_or(|it| it.is_below(extreme)) {
            self.greatest = Some(extreme.clone());
        }
    }

    /// Takes in one member of a piece, and sets the bit of each mark in its element's `marks`.
    fn add(&mut self, piece: &Piece, slot: &Slot, values: &[f64], marks: &mut [u8]) {
        let (mut least, mut greatest) = (f64::INFINITY, f64::NEG_INFINITY);
        for (at, &value) in values.iter().enumerate() {
            if value.is_finite() {
                least = if value < least { value } else { least };
                greatest = if value > greatest { value } else { greatest };
            } else if let Some(mark) = piece.mark(at, slot, value) {
                self.count(mark, piece.first + at as u64);
                marks[at] |= 1 << mark as u8;
            }
        }
        // Several 64-bit integers round to one double.
        let is_rounded = matches!(slot.scalar, Scalar::Long | Scalar::ULong);
        let is_new = [
            (least, self.least.as_ref().is_none_or(|it| least < it.value)),
            (
                greatest,
                (self.greatest.as_ref()).is_none_or(|it| greatest > it.value),
            ),
        ];
        for (value, is_new) in is_new.into_iter().filter(|(value, _)| value.is_finite()) {
            let mut holders = (0..values.len()).filter(|&at| values[at] == value);
            let integer = |&at: &usize| number::to_integer(slot.scalar, piece.bits(at, slot));
            let candidates = match is_rounded {
                true => [
                    holders.clone().min_by_key(integer),
                    holders.min_by_key(|at| -integer(at)),
                ],
                false => [is_new.then(|| holders.next()).flatten(), None],
            };
            for at in candidates.into_iter().flatten() {
                self.widen(&Extreme::of(piece, at, slot));
            }
        }
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let marks = Mark::ALL.into_iter().filter_map(|mark| {
            let count = self.tally(mark).count;
            (count > 0).then(|| mark.counted(count))
        });
        let parts = Vec::from_iter(self.range_text().into_iter().chain(marks));
        out.write_str(&parts.join(", "))
    }
}

impl Array<'_> {
    /// The next element with this mark, from `start` on and then from the beginning.
    pub fn find(&self, mark: Mark, start: u64) -> Option<u64> {
        const STRETCH: u64 = 1 << 16;
        let (mut values, start) = (Vec::new(), start.min(self.length));
        let stretches = [start..self.length, 0..start].into_iter().flat_map(|part| {
            let end = part.end;
            part.step_by(STRETCH as usize)
                .map(move |first| first..end.min(first + STRETCH))
        });
        stretches.into_iter().find_map(|stretch| {
            let mut found = Vec::new();
            self.scan(stretch, |piece| {
                for slot in &self.layout.slots {
                    piece.values(slot, &mut values);
                    let has_mark = |(at, &value): (usize, &f64)| {
                        !value.is_finite() && piece.mark(at, slot, value) == Some(mark)
                    };
                    found.extend(
                        values
                            .iter()
                            .enumerate()
                            .position(has_mark)
                            .map(|at| piece.first + at as u64),
                    );
                }
            });
            found.into_iter().min()
        })
    }

    /// It reads the whole array, once.
    pub fn summary(&self) -> Summary {
        let slots = &self.layout.slots;
        let (mut all, mut members) = (
            Statistics::default(),
            vec![Statistics::default(); slots.len()],
        );
        let (mut values, mut marks) = (Vec::new(), Vec::new());
        self.scan(0..self.length, |piece| {
            marks.clear();
            marks.resize(piece.elements().len(), 0);
            for (slot, statistics) in slots.iter().zip(&mut members) {
                piece.values(slot, &mut values);
                statistics.add(piece, slot, &values, &mut marks);
            }
            for (index, &bits) in (piece.first..).zip(&marks).filter(|(_, bits)| **bits != 0) {
                let found = Mark::ALL
                    .into_iter()
                    .filter(|&it| bits & 1 << it as u8 != 0);
                found.for_each(|mark| all.count(mark, index));
            }
        });
        let extremes = members.iter().flat_map(|it| [&it.least, &it.greatest]);
        let mut extremes = Vec::from_iter(extremes.flatten());
        extremes.sort_by_key(|extreme| extreme.index);
        extremes.into_iter().for_each(|extreme| all.widen(extreme));
        Summary { all, members }
    }
}
