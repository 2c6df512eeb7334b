//! One member in pixels: its map with axes, its scale, its plot and its captions.

use std::collections::BTreeMap;

use super::Drawing;
use super::canvas::{BACKGROUND, Canvas, Colour, LETTER_HEIGHT, LETTER_WIDTH, text_width};
use super::panel::{Panel, Shade};
use super::scale::{Key, Scale, colour, fraction, round_step, rounded};
use crate::{Cell, Mark, Picture};

pub const TEXT: Colour = [235, 235, 235];
pub const FAINT: Colour = [165, 165, 175];
pub const MARGIN: i32 = 16;
pub const LINE: i32 = LETTER_HEIGHT + 5;
const PLOT_AREA: Colour = [42, 42, 50];
const PLOT_LINE: Colour = [110, 190, 255];
const TICK: i32 = 4;
const BAR_WIDTH: i32 = 18;
const PLOT_HEIGHT: i32 = 140;
/// The diameter of the ring around a key that is small and alone.
const RING: i32 = 27;
/// A key that is in more cells than this gets no rings.
const MOST_RINGED: usize = 256;

/// What the maps of one page have in common.
pub struct Frame<'a> {
    pub drawing: &'a Drawing<'a>,
    pub shape: &'a [u64],
    /// In cells.
    pub cells: [i32; 2],
    /// In pixels.
    pub cell: [i32; 2],
    pub step: [u64; 2],
}

/// A cell's key, or else its colour.
type Paint = Result<Colour, Key>;

impl Frame<'_> {
    /// Of a map, in pixels.
    pub fn size(&self) -> [i32; 2] {
        [0, 1].map(|axis| self.cells[axis] * self.cell[axis])
    }

    pub fn member(&self, panel: &Panel, plot: Option<&Picture>) -> Canvas {
        let [width, height] = self.size();
        let ticks = |height| {
            panel
                .scale
                .as_ref()
                .map_or(Vec::new(), |it| scale_ticks(it, height))
        };
        let labels = ticks(height).into_iter().chain(ticks(PLOT_HEIGHT));
        let labels = labels.map(|(_, label)| text_width(&label));
        let right = MARGIN + BAR_WIDTH + 2 * TICK + labels.fold(0, i32::max);
        let below = plot.map_or(0, |_| MARGIN + PLOT_HEIGHT + LINE);
        let (mut tile, origin @ [left, top]) =
            self.tile(&panel.title, [right, below], &panel.captions);

        let paints = panel.shades().into_iter().map(|shade| match shade {
            Some(Shade::Level(level)) => Ok(colour(level)),
            Some(Shade::Key(key)) => Err(key),
            None => Ok(BACKGROUND),
        });
        self.map(&mut tile, origin, &Vec::from_iter(paints));
        self.numbers(&mut tile, origin, panel);
        if let Some(Scale {
            range: [low, high], ..
        }) = panel.scale
        {
            let level = |y| match low < high {
                true => 1.0 - f64::from(y - top) / f64::from(height - 1),
                false => 0.5,
            };
            let x = left + width + MARGIN;
            tile.paint([x, top], [BAR_WIDTH, height], |_, y| colour(level(y)));
            label_right(&mut tile, [x + BAR_WIDTH, top], &ticks(height), TEXT);
        }
        if let Some(plot) = plot {
            let top = top + height + MARGIN;
            self.plot(&mut tile, [left, top], plot, panel);
            label_right(&mut tile, [left + width, top], &ticks(PLOT_HEIGHT), FAINT);
        }
        tile
    }

    /// The first three panels as red, green and blue. With `is_alone`, it has their keys' captions.
    pub fn colours(&self, panels: &[Panel], is_alone: bool) -> Canvas {
        let scales = panels[..3].iter().filter_map(|it| it.scale.as_ref());
        let by_end =
            |end: usize| move |a: &&Scale, b: &&Scale| a.range[end].total_cmp(&b.range[end]);
        let ends = scales
            .clone()
            .min_by(by_end(0))
            .zip(scales.max_by(by_end(1)));
        let range = ends.map_or([0.0; 2], |(low, high)| [low.range[0], high.range[1]]);
        let mut captions = Vec::from_iter(ends.map(|(low, high)| {
            let (low, high) = (&low.labels[0], &high.labels[1]);
            match range[0] < range[1] {
                true => (None, format!("{low} is black, and {high} is white")),
                false => (None, format!("all {low}")),
            }
        }));
        let own = panels.iter().flat_map(|panel| &panel.captions);
        captions.extend(own.filter(|(key, _)| is_alone && key.is_some()).cloned());
        let (mut tile, origin) = self.tile("as colours", [0, 0], &captions);

        let paint = |at: usize| {
            let lanes = panels
                .iter()
                .filter_map(|it| Some((it, it.picture.cells[at]?)));
            let keys = lanes
                .clone()
                .filter_map(|(panel, cell)| match panel.shade(cell)? {
                    Shade::Key(key) => Some(key),
                    Shade::Level(_) => None,
                });
            let mut colour = BACKGROUND;
            for (level, value) in colour
                .iter_mut()
                .zip(lanes.filter_map(|(_, cell)| cell.value))
            {
                *level = (fraction(range, value) * 255.0).round() as u8;
            }
            keys.max().map_or(Ok(colour), Err)
        };
        let paints = Vec::from_iter((0..panels[0].picture.cells.len()).map(paint));
        self.map(&mut tile, origin, &paints);
        tile
    }

    /// A tile with all but its map, and the corner at which that goes. It leaves room beside and
    /// below the map.
    fn tile(
        &self,
        title: &str,
        [right, below]: [i32; 2],
        captions: &[(Option<Key>, String)],
    ) -> (Canvas, [i32; 2]) {
        let ([width, height], down) = (self.size(), self.ticks(1));
        let labels = down.iter().map(|(_, label)| text_width(label) + 2 * TICK);
        let left = labels.fold(LETTER_WIDTH, i32::max);
        let top = if title.is_empty() { LINE } else { 2 * LINE } + TICK;
        let texts = captions
            .iter()
            .map(|(_, text)| text.as_str())
            .chain([title]);
        let widest = texts
            .map(|text| LINE + text_width(text))
            .fold(width + right, i32::max);
        let bottom = top + height + below + MARGIN;
        let mut tile = Canvas::new(left + widest, bottom + captions.len() as i32 * LINE);

        tile.text([left, 0], title, TEXT);
        for (x, label) in self.ticks(0) {
            let corner = [
                left + x - text_width(&label) / 2,
                top - TICK - LETTER_HEIGHT,
            ];
            tile.text(corner, &label, FAINT);
            tile.fill([left + x, top - TICK], [1, TICK], FAINT);
        }
        for (y, label) in down {
            let corner = [
                left - 2 * TICK - text_width(&label),
                top + y - LETTER_HEIGHT / 2,
            ];
            tile.text(corner, &label, FAINT);
            tile.fill([left - TICK, top + y], [TICK, 1], FAINT);
        }
        for ((key, caption), y) in captions.iter().zip((bottom..).step_by(LINE as usize)) {
            if let Some(key) = key {
                paint_key(&mut tile, [left, y], [LETTER_HEIGHT; 2], *key);
            }
            tile.text([left + key.map_or(0, |_| LINE), y], caption, TEXT);
        }
        (tile, [left, top])
    }

    /// The labels of one axis, each with its distance from the map's edge.
    fn ticks(&self, axis: usize) -> Vec<(i32, String)> {
        let [width, _] = self.shape[..] else {
            return Vec::new();
        };
        // Wrapped rows are labelled with their first element.
        let unit = if axis == 1 && self.drawing.is_wrapped() {
            width
        } else {
            1
        };
        let (count, step, cell) = (self.shape[axis], self.step[axis], self.cell[axis]);
        let room = [room_for(count), 2 * LINE][axis];
        let tick = |at: u64| {
            (
                (at / step) as i32 * cell + cell / 2,
                (at * unit).to_string(),
            )
        };
        spaced(count, self.size()[axis] / room).map(tick).collect()
    }

    fn corner(&self, [left, top]: [i32; 2], cell: usize) -> [i32; 2] {
        let (column, row) = (cell as i32 % self.cells[0], cell as i32 / self.cells[0]);
        [left + column * self.cell[0], top + row * self.cell[1]]
    }

    fn map(&self, tile: &mut Canvas, origin: [i32; 2], paints: &[Paint]) {
        let mut keyed = BTreeMap::<Key, Vec<[i32; 2]>>::new();
        for (cell, &paint) in paints.iter().enumerate() {
            let corner = self.corner(origin, cell);
            match paint {
                Ok(colour) => tile.fill(corner, self.cell, colour),
                Err(key) => {
                    paint_key(tile, corner, self.cell, key);
                    keyed.entry(key).or_default().push(corner);
                }
            }
        }
        let [width, height] = self.cell;
        let is_near =
            |a: [i32; 2], b: [i32; 2], reach| (0..2).all(|at| (a[at] - b[at]).abs() <= reach);
        for (key, corners) in keyed.iter().filter(|(_, all)| all.len() <= MOST_RINGED) {
            for (at, &corner @ [x, y]) in corners.iter().enumerate() {
                // A patch that does not fit in the ring is seen without one.
                let mut patch = corners.iter().filter(|&&it| is_near(it, corner, RING));
                let fits = patch.all(|&it| is_near(it, corner, RING / 2 - width.max(height)));
                if fits && !corners[..at].iter().any(|&it| is_near(it, corner, RING)) {
                    tile.ring([x + width / 2, y + height / 2], RING as u32, key.colour());
                }
            }
        }
    }

    /// Writes each number in its cell, if there is room for all.
    fn numbers(&self, tile: &mut Canvas, origin: [i32; 2], panel: &Panel) {
        let [width, height] = self.cell;
        let room = ((width - 4) / LETTER_WIDTH) as usize;
        if room < 2 || height < LINE || self.step != [1, 1] {
            return;
        }
        let is_float = panel.scale.as_ref().is_some_and(|it| !it.is_integer);
        let label = |cell: &Option<Cell>| {
            let Some(cell) = cell.filter(|cell| cell.mark != Some(Mark::Unwritten)) else {
                return Some(String::new());
            };
            let element = self
                .drawing
                .array
                .elements(cell.index..cell.index + 1)
                .pop()?;
            let exact = element.numbers[panel.member].text.clone();
            let value = cell.value.filter(|_| is_float);
            let shorter = (2..room)
                .rev()
                .filter_map(|digits| Some(rounded(value?, digits)));
            [exact]
                .into_iter()
                .chain(shorter)
                .find(|it| it.len() <= room)
        };
        let labels: Option<Vec<String>> = panel.picture.cells.iter().map(label).collect();
        for (at, (label, shade)) in labels.iter().flatten().zip(panel.shades()).enumerate() {
            let [x, y] = self.corner(origin, at);
            let corner = [
                x + (width - text_width(label)) / 2,
                y + (height - LETTER_HEIGHT) / 2,
            ];
            let is_dark = matches!(shade, Some(Shade::Level(..0.55)));
            tile.text(corner, label, if is_dark { TEXT } else { BACKGROUND });
        }
    }

    /// The values against their index.
    fn plot(&self, tile: &mut Canvas, [left, top]: [i32; 2], plot: &Picture, panel: &Panel) {
        let (width, length) = (self.size()[0], self.drawing.array.length);
        let x_of = |index: u64| left + (index.min(length) * width as u64 / length) as i32;
        tile.fill([left, top], [width, PLOT_HEIGHT], PLOT_AREA);
        let mut keyed = Vec::new();
        for (cell, at) in plot.cells.iter().flatten().zip(0..) {
            let [start, end] = [at, at + 1].map(|at| x_of(at * plot.step[0]));
            if let Some(Shade::Key(key)) = panel.shade(*cell) {
                keyed.push((key, start, end));
            } else if let Some((range, scale)) = cell.range.zip(panel.scale.as_ref()) {
                let [low, high] = range.map(|value| depth(scale, value, PLOT_HEIGHT - 1));
                tile.fill(
                    [start, top + high],
                    [(end - start).max(1), low - high + 2],
                    PLOT_LINE,
                );
            }
        }
        // Keys are widened, so they come last, and the greatest on top.
        keyed.sort_unstable();
        for (key, start, end) in keyed {
            paint_key(tile, [start, top], [(end - start).max(2), PLOT_HEIGHT], key);
        }
        for index in spaced(length, width / room_for(length)) {
            let (x, label) = ((x_of(index) + x_of(index + 1)) / 2, index.to_string());
            tile.fill([x, top + PLOT_HEIGHT], [1, TICK], FAINT);
            tile.text(
                [x - text_width(&label) / 2, top + PLOT_HEIGHT + TICK],
                &label,
                FAINT,
            );
        }
    }
}

/// What is unwritten is hatched, so that it is not taken for a grey value.
fn paint_key(tile: &mut Canvas, corner: [i32; 2], size: [i32; 2], key: Key) {
    tile.paint(corner, size, |x, y| match key {
        Key::Mark(Mark::Unwritten) if (x + y) % 8 < 2 => key.colour().map(|level| level + 45),
        _ => key.colour(),
    });
}

/// The width that the label of an index below `count` needs.
fn room_for(count: u64) -> i32 {
    text_width(&count.to_string()) + 3 * LETTER_WIDTH
}

/// At most `most` round numbers below `count`, from 0 on.
fn spaced(count: u64, most: i32) -> impl Iterator<Item = u64> {
    let least_step = count.div_ceil(most.max(1) as u64);
    let step = match count.is_multiple_of(16) && !count.is_multiple_of(10) {
        true => least_step.next_power_of_two(),
        false => round_step(least_step as f64) as u64,
    };
    (0..count).step_by(step.max(1) as usize)
}

/// A value's distance from the top of a scale that has this many pixels.
fn depth(scale: &Scale, value: f64, height: i32) -> i32 {
    ((1.0 - scale.fraction(value)) * f64::from(height - 1)).round() as i32
}

/// The ticks whose labels have room, each with its depth.
fn scale_ticks(scale: &Scale, height: i32) -> Vec<(i32, String)> {
    let mut ticks: Vec<(i32, String)> = Vec::new();
    for (value, label) in scale.ticks((height / (2 * LINE)).clamp(2, 10) as u32) {
        let y = depth(scale, value, height);
        if ticks.iter().all(|(other, _)| (y - other).abs() >= LINE) {
            ticks.push((y, label));
        }
    }
    ticks
}

fn label_right(tile: &mut Canvas, [x, top]: [i32; 2], ticks: &[(i32, String)], colour: Colour) {
    for (y, label) in ticks {
        tile.fill([x, top + y], [TICK, 1], FAINT);
        tile.text([x + 2 * TICK, top + y - LETTER_HEIGHT / 2], label, colour);
    }
}
