//! Reduces an array to the cells of a picture, without losing what stands out.

use std::ops::Range;

use serde::Serialize;

use crate::{Array, Mark, shape};

/// A value stands out if it is this many times further from the mean than those of other cells.
const OUTLIER: f64 = 4.0;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Picture {
    /// In cells.
    pub size: [u32; 2],
    /// How many columns and rows of elements a cell has.
    pub step: [u64; 2],
    /// Of the numbers that are written and finite.
    pub range: Option<[f64; 2]>,
    /// By rows. `None` where there is no element.
    pub cells: Vec<Option<Cell>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Cell {
    /// The mean of its numbers, or the one that stands out from the whole picture.
    pub value: Option<f64>,
    pub range: Option<[f64; 2]>,
    pub mark: Option<Mark>,
    /// The element with the mark, else the one that stands out, else the first.
    pub index: u64,
}

/// Where each element lies in a plane. The slices of a volume lie side by side, in rows.
pub(crate) struct Plane {
    width: u64,
    height: u64,
    slices_across: u64,
    gap: u64,
    /// In elements, gaps included.
    pub size: [u64; 2],
}

impl Plane {
    /// The last size follows from the length.
    pub fn new(shape: &[u64], length: u64) -> Plane {
        let width = shape.first().map_or(length, |&width| width).max(1);
        let rows = length.div_ceil(width).max(1);
        let height = if shape.len() > 2 {
            shape[1].clamp(1, rows)
        } else {
            rows
        };
        let slices = rows.div_ceil(height);
        let across = ((slices * height).div_ceil(width).isqrt() + 1).min(slices);
        let gap = width.max(height).div_ceil(16);
        Plane {
            width,
            height,
            slices_across: across,
            gap,
            size: [
                across * (width + gap) - gap,
                slices.div_ceil(across) * (height + gap) - gap,
            ],
        }
    }

    /// The elements that may lie in these rows.
    fn elements_of(&self, rows: &Range<u64>) -> Range<u64> {
        match self.size == [self.width, self.height] {
            true => rows.start * self.width..rows.end * self.width,
            false => 0..u64::MAX,
        }
    }

    /// An element's place, and how many lie from there to the end of its row.
    fn locate(&self, index: u64) -> ([u64; 2], u64) {
        let (x, row) = (index % self.width, index / self.width);
        let (y, slice) = (row % self.height, row / self.height);
        let left = slice % self.slices_across * (self.width + self.gap);
        let top = slice / self.slices_across * (self.height + self.gap);
        ([left + x, top + y], self.width - x)
    }
}

/// A cell while it is being filled. Each value has the index of its element.
#[derive(Clone, Copy)]
struct Sums {
    first: Option<u64>,
    least: (f64, u64),
    greatest: (f64, u64),
    sum: f64,
    count: u64,
    mark: Option<(Mark, u64)>,
}

impl Sums {
    const EMPTY: Sums = Sums {
        first: None,
        least: (f64::INFINITY, 0),
        greatest: (f64::NEG_INFINITY, 0),
        sum: 0.0,
        count: 0,
        mark: None,
    };

    fn add(&mut self, first: u64, values: &[f64], mark_of: impl Fn(usize) -> Option<Mark>) {
        self.first.get_or_insert(first);
        for (at, &value) in values.iter().enumerate() {
            let index = first + at as u64;
            if !value.is_finite() {
                let mark = mark_of(at).filter(|&mark| self.mark.is_none_or(|(it, _)| it < mark));
                self.mark = mark.map(|mark| (mark, index)).or(self.mark);
                continue;
            }
            if value < self.least.0 {
                self.least = (value, index);
            }
            if value > self.greatest.0 {
                self.greatest = (value, index);
            }
            self.sum += value;
            self.count += 1;
        }
    }

    /// It stays within the range even if the sum has overflowed.
    fn mean(&self) -> f64 {
        let mean = self.sum / self.count as f64;
        mean.max(self.least.0).min(self.greatest.0)
    }

    fn furthest_from(&self, centre: f64) -> (f64, u64) {
        match centre - self.least.0 > self.greatest.0 - centre {
            true => self.least,
            false => self.greatest,
        }
    }
}

fn finish(sums: &[Sums], size: [u32; 2], step: [u64; 2]) -> Picture {
    let filled = sums.iter().filter(|cell| cell.count > 0);
    let count = filled.clone().count() as f64;
    let centre: f64 = filled.clone().map(|cell| cell.mean() / count).sum();
    let distance = |cell: &Sums| (cell.furthest_from(centre).0 - centre).abs();
    let usual: f64 = filled.clone().map(|cell| distance(cell) / count).sum();
    let cell = |sums: &Sums| {
        let (first, has_values) = (sums.first?, sums.count > 0);
        let (value, index) = match has_values && distance(sums) > OUTLIER * usual {
            true => sums.furthest_from(centre),
            false => (sums.mean(), first),
        };
        Some(Cell {
            value: has_values.then_some(value),
            range: has_values.then_some([sums.least.0, sums.greatest.0]),
            mark: sums.mark.map(|(mark, _)| mark),
            index: sums.mark.map_or(index, |(_, index)| index),
        })
    };
    let ranges = filled.clone().map(|cell| [cell.least.0, cell.greatest.0]);
    Picture {
        size,
        step,
        range: ranges.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]),
        cells: sums.iter().map(cell).collect(),
    }
}

impl Array<'_> {
    /// Its shape, but in rows if it has one dimension.
    pub fn picture_shape(&self) -> Vec<u64> {
        match self.shape[..] {
            [length] => shape::wrap(length, [1024; 2]),
            _ => self.shape.clone(),
        }
    }

    /// A picture of at most `size` cells for each of these [members](Array::members). It reads the
    /// whole array, once.
    pub fn reduce(&self, members: &[usize], shape: &[u64], size: [u32; 2]) -> Vec<Picture> {
        self.reduce_region(members, shape, [0..u64::MAX, 0..u64::MAX], size)
    }

    /// The same for some columns and rows. It reads only those rows.
    pub fn reduce_region(
        &self,
        members: &[usize],
        shape: &[u64],
        region: [Range<u64>; 2],
        size: [u32; 2],
    ) -> Vec<Picture> {
        let plane = Plane::new(shape, self.length);
        let [columns, rows] = [0, 1].map(|axis| {
            let end = region[axis].end.clamp(1, plane.size[axis]);
            region[axis].start.min(end - 1)..end
        });
        let extent = [columns.end - columns.start, rows.end - rows.start];
        let step = [0, 1].map(|axis| extent[axis].div_ceil(size[axis].max(1).into()));
        let size = [0, 1].map(|axis| extent[axis].div_ceil(step[axis]) as u32);
        let empty = vec![Sums::EMPTY; size[0] as usize * size[1] as usize];
        let (mut pictures, mut values) = (vec![empty; members.len()], Vec::new());
        self.scan(plane.elements_of(&rows), |piece| {
            for (&member, sums) in members.iter().zip(&mut pictures) {
                let slot = &self.layout.slots[member];
                piece.values(slot, &mut values);
                let mut next = 0;
                while next < values.len() {
                    let ([x, y], in_row) = plane.locate(piece.first + next as u64);
                    let (first, count) = (next, in_row.min((values.len() - next) as u64));
                    next += count as usize;
                    if !rows.contains(&y) {
                        continue;
                    }
                    let (mut from, end) = (x.max(columns.start), (x + count).min(columns.end));
                    let row = ((y - rows.start) / step[1]) as usize * size[0] as usize;
                    let mut column = (from - columns.start) / step[0];
                    while from < end {
                        let to = end.min(columns.start + (column + 1) * step[0]);
                        let at = first + (from - x) as usize;
                        let run = &values[at..][..(to - from) as usize];
                        let mark_of = |within| piece.mark(at + within, slot, run[within]);
                        sums[row + column as usize].add(piece.first + at as u64, run, mark_of);
                        (from, column) = (to, column + 1);
                    }
                }
            }
        });
        Vec::from_iter(pictures.iter().map(|sums| finish(sums, size, step)))
    }
}
