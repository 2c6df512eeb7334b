//! A drawing as a PNG file: a heading, and then each member's map with its axes, scale and captions.

use super::canvas::{BACKGROUND, Canvas, Colour, LETTER_HEIGHT, LETTER_WIDTH, text_width};
use super::{Drawing, Panel, Scale, colour};
use crate::{Cell, Mark, Picture};

const MOST_PANELS: usize = 16;
const TEXT: Colour = [235, 235, 235];
const FAINT: Colour = [165, 165, 175];
const PLOT_AREA: Colour = [42, 42, 50];
const PLOT_LINE: Colour = [110, 190, 255];
const MARGIN: i32 = 16;
const LINE: i32 = LETTER_HEIGHT + 5;
const TICK: i32 = 4;
const BAR_WIDTH: i32 = 18;
const PLOT_HEIGHT: i32 = 140;
/// Neither side of a map is shorter, if it has to be stretched for that.
const SHORTEST_SIDE: i32 = 96;
/// Marks get a ring if there are no more than this, and each is smaller than `RING` pixels.
const MOST_RINGS: usize = 48;
const RING: i32 = 21;

/// What the maps of one page have in common.
struct Frame<'a> {
    drawing: &'a Drawing<'a>,
    shape: &'a [u64],
    /// In cells.
    cells: [i32; 2],
    /// In pixels.
    cell: [i32; 2],
    step: [u64; 2],
}

impl Drawing<'_> {
    pub fn png(&self) -> Vec<u8> {
        // The most cells along a side, and the pixels to which fewer are enlarged.
        let (side, pixels) = match self.members.len() {
            1 => (1024, 640),
            2..=4 => (512, 400),
            _ => (320, 320),
        };
        let shape = self.shape_within([side; 2]);
        let plane = self.plane(&shape);
        let step = plane[0].max(plane[1]).div_ceil(side.into());
        let size = plane.map(|size| size.div_ceil(step).max(size.min(SHORTEST_SIDE as u64)) as u32);
        let panels = self.panels(MOST_PANELS, &shape, size);
        let cells = panels[0].picture.size.map(|size| size as i32);
        let zoom = (pixels / cells[0].max(cells[1])).clamp(1, 128);
        let frame = Frame {
            drawing: self,
            shape: &shape,
            cells,
            cell: cells.map(|count| zoom.max((SHORTEST_SIDE + count - 1) / count)),
            step: panels[0].picture.step,
        };

        let members = Vec::from_iter(panels.iter().map(|panel| panel.member));
        let plots = match self.is_wrapped() && self.array.length > 1 {
            true => self
                .array
                .reduce(&members, &self.shape, [frame.size()[0] as u32, 1]),
            false => Vec::new(),
        };
        let maps = panels
            .iter()
            .enumerate()
            .map(|(at, it)| frame.panel(it, plots.get(at)));
        let tiles = Vec::from_iter(frame.colours(&panels).into_iter().chain(maps));
        let heading = self.heading(&shape, &panels);
        let captions = panels.iter().flat_map(|panel| &panel.captions);
        let words = heading.iter().chain(captions.map(|(_, caption)| caption));
        let description = Vec::from_iter(words.map(String::as_str)).join("\n");
        compose(&heading, &tiles).png(&description)
    }
}

impl Picture {
    /// One pixel for each cell, and nothing else. The scale spans `range`, or else its own.
    pub fn png(&self, range: Option<[f64; 2]>) -> Vec<u8> {
        let [width, height] = self.size.map(|size| size as i32);
        let (mut canvas, range) = (Canvas::new(width, height), range.or(self.range));
        let shade = |cell: Cell| {
            let by_value = || Some(colour(super::fraction(range?, cell.value?)));
            cell.mark.map(Mark::colour).or_else(by_value)
        };
        canvas.paint([0, 0], [width, height], |x, y| {
            let cell = self.cells[(y * width + x) as usize];
            cell.and_then(shade).unwrap_or(BACKGROUND)
        });
        canvas.png("")
    }
}

fn compose(heading: &[String], tiles: &[Canvas]) -> Canvas {
    let columns = match tiles.len() {
        count @ ..=3 => count as i32,
        4 => 2,
        5..=9 => 3,
        _ => 4,
    };
    let rows = (tiles.len() as i32 + columns - 1) / columns;
    let width = tiles.iter().map(|it| it.width).fold(0, i32::max) + MARGIN;
    let height = tiles.iter().map(|it| it.height).fold(0, i32::max) + MARGIN;
    let top = MARGIN + heading.len() as i32 * LINE + MARGIN / 2;
    let widest = heading.iter().map(|line| text_width(line) + MARGIN);
    let mut page = Canvas::new(
        MARGIN + widest.fold(columns * width, i32::max),
        top + rows * height,
    );
    for (line, at) in heading.iter().zip(0..) {
        page.text(
            [MARGIN, MARGIN + at * LINE],
            line,
            if at == 0 { TEXT } else { FAINT },
        );
    }
    for (tile, at) in tiles.iter().zip(0..) {
        page.paste(
            [MARGIN + at % columns * width, top + at / columns * height],
            tile,
        );
    }
    page
}

impl Frame<'_> {
    /// Of a map, in pixels.
    fn size(&self) -> [i32; 2] {
        [0, 1].map(|axis| self.cells[axis] * self.cell[axis])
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
        let room = [text_width(&count.to_string()) + 3 * LETTER_WIDTH, 2 * LINE][axis];
        let ticks = spaced(count, (self.size()[axis] / room) as u64);
        Vec::from_iter(ticks.map(|at| {
            (
                (at / step) as i32 * cell + cell / 2,
                (at * unit).to_string(),
            )
        }))
    }

    /// A tile with its title and axes, and the corner at which its map goes.
    fn tile(&self, title: &str, [right, below]: [i32; 2], least_width: i32) -> (Canvas, [i32; 2]) {
        let ([width, height], down) = (self.size(), self.ticks(1));
        let labels = down.iter().map(|(_, label)| text_width(label) + 2 * TICK);
        let left = labels.fold(LETTER_WIDTH, i32::max);
        let top = if title.is_empty() { LINE } else { 2 * LINE } + TICK;
        let tile_width = left + (width + right).max(least_width).max(text_width(title));
        let mut tile = Canvas::new(tile_width, top + height + below);
        tile.text([left, 0], title, TEXT);
        for (x, label) in self.ticks(0) {
            tile.fill([left + x, top - TICK], [1, TICK], FAINT);
            tile.text(
                [
                    left + x - text_width(&label) / 2,
                    top - TICK - LETTER_HEIGHT,
                ],
                &label,
                FAINT,
            );
        }
        for (y, label) in down {
            tile.fill([left - TICK, top + y], [TICK, 1], FAINT);
            let corner = [
                left - 2 * TICK - text_width(&label),
                top + y - LETTER_HEIGHT / 2,
            ];
            tile.text(corner, &label, FAINT);
        }
        (tile, [left, top])
    }

    fn corner(&self, [left, top]: [i32; 2], cell: usize) -> [i32; 2] {
        let (column, row) = (cell as i32 % self.cells[0], cell as i32 / self.cells[0]);
        [left + column * self.cell[0], top + row * self.cell[1]]
    }

    fn panel(&self, panel: &Panel, plot: Option<&Picture>) -> Canvas {
        let [width, height] = self.size();
        let bar_ticks = panel
            .scale
            .as_ref()
            .map_or(Vec::new(), |it| scale_ticks(it, height));
        let labels = bar_ticks.iter().map(|(_, label)| text_width(label));
        let right = MARGIN + BAR_WIDTH + 2 * TICK + labels.fold(0, i32::max);
        let plot_room = plot.map_or(0, |_| MARGIN + PLOT_HEIGHT + LINE);
        let below = plot_room + MARGIN + panel.captions.len() as i32 * LINE;
        let captions = panel
            .captions
            .iter()
            .map(|(_, text)| LINE + text_width(text));
        let (mut tile, origin @ [left, top]) =
            self.tile(&panel.title, [right, below], captions.fold(0, i32::max));

        self.map(&mut tile, origin, &panel.picture.cells, |cell| {
            Some(colour(
                panel
                    .scale
                    .as_ref()?
                    .fraction(panel.picture.cells[cell]?.value?),
            ))
        });
        self.numbers(&mut tile, origin, panel);
        if let Some(scale) = &panel.scale {
            let x = left + width + MARGIN;
            let is_flat = scale.range[0] == scale.range[1];
            let fraction = |y| {
                if is_flat {
                    0.5
                } else {
                    1.0 - f64::from(y - top) / f64::from(height - 1)
                }
            };
            tile.paint([x, top], [BAR_WIDTH, height], |_, y| colour(fraction(y)));
            for (y, label) in &bar_ticks {
                tile.fill([x + BAR_WIDTH, top + y], [TICK, 1], FAINT);
                tile.text(
                    [x + BAR_WIDTH + 2 * TICK, top + y - LETTER_HEIGHT / 2],
                    label,
                    TEXT,
                );
            }
        }
        if let Some(plot) = plot {
            self.plot(
                &mut tile,
                [left, top + height + MARGIN],
                plot,
                panel.scale.as_ref(),
            );
        }
        for ((mark, caption), at) in panel.captions.iter().zip(0..) {
            let y = top + height + plot_room + MARGIN + at * LINE;
            if let Some(mark) = mark {
                paint_mark(&mut tile, [left, y], [LETTER_HEIGHT; 2], *mark);
            }
            tile.text([left + mark.map_or(0, |_| LINE), y], caption, TEXT);
        }
        tile
    }

    /// `shade` gives the colour of a cell that has no mark.
    fn map(
        &self,
        tile: &mut Canvas,
        origin: [i32; 2],
        cells: &[Option<Cell>],
        shade: impl Fn(usize) -> Option<Colour>,
    ) {
        let mark_of = |cell: usize| cells[cell]?.mark;
        for cell in 0..cells.len() {
            let corner = self.corner(origin, cell);
            match mark_of(cell) {
                Some(mark) => paint_mark(tile, corner, self.cell, mark),
                None => tile.fill(corner, self.cell, shade(cell).unwrap_or(BACKGROUND)),
            }
        }
        for mark in Mark::ALL
            .into_iter()
            .filter(|_| 2 * self.cell[0].min(self.cell[1]) < RING)
        {
            let marked = (0..cells.len()).filter(|&cell| mark_of(cell) == Some(mark));
            let marked = Vec::from_iter(marked.take(MOST_RINGS + 1));
            for &cell in marked.iter().filter(|_| marked.len() <= MOST_RINGS) {
                let [x, y] = self.corner(origin, cell);
                tile.ring(
                    [x + self.cell[0] / 2, y + self.cell[1] / 2],
                    RING as u32,
                    mark.colour(),
                );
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
        let labels = panel
            .picture
            .cells
            .iter()
            .enumerate()
            .filter_map(|(at, cell)| {
                let cell = (*cell)?;
                let number = &self.drawing.array.elements(cell.index..cell.index + 1)[0].numbers
                    [panel.member];
                let is_light = cell
                    .value
                    .zip(panel.scale.as_ref())
                    .is_none_or(|(value, scale)| scale.fraction(value) > 0.55);
                let label = match cell.value {
                    _ if cell.mark == Some(Mark::Unwritten) => Some(String::new()),
                    _ if number.text.len() <= room => Some(number.text.clone()),
                    Some(value) if panel.scale.as_ref().is_some_and(|it| !it.is_integer) => (2
                        ..room)
                        .rev()
                        .map(|digits| rounded(value, digits))
                        .find(|it| it.len() <= room),
                    _ => None,
                };
                Some(label.map(|label| (at, label, is_light)))
            });
        for (at, label, is_light) in labels.collect::<Option<Vec<_>>>().unwrap_or_default() {
            let [x, y] = self.corner(origin, at);
            let corner = [
                x + (width - text_width(&label)) / 2,
                y + (height - LETTER_HEIGHT) / 2,
            ];
            tile.text(corner, &label, if is_light { BACKGROUND } else { TEXT });
        }
    }

    /// The values against their index.
    fn plot(
        &self,
        tile: &mut Canvas,
        [left, top]: [i32; 2],
        plot: &Picture,
        scale: Option<&Scale>,
    ) {
        let (width, length) = (self.size()[0], self.drawing.array.length);
        let x_of = |index: u64| (index.min(length) * width as u64 / length) as i32;
        tile.fill([left, top], [width, PLOT_HEIGHT], PLOT_AREA);
        let mut cells = Vec::from_iter(
            (0..)
                .zip(&plot.cells)
                .filter_map(|(at, it)| Some((at, (*it)?))),
        );
        // Marks are widened, and must not be painted over.
        cells.sort_by_key(|(_, cell)| cell.mark);
        for (at, cell) in cells {
            let [start, end] = [at, at + 1].map(|at| left + x_of(at * plot.step[0]));
            if let Some(mark) = cell.mark {
                paint_mark(
                    tile,
                    [start, top],
                    [(end - start).max(2), PLOT_HEIGHT],
                    mark,
                );
            }
            if let Some((range, scale)) = cell.range.zip(scale).filter(|_| cell.mark.is_none()) {
                let [low, high] = range
                    .map(|it| ((1.0 - scale.fraction(it)) * f64::from(PLOT_HEIGHT - 2)) as i32);
                tile.fill(
                    [start, top + high],
                    [(end - start).max(1), low - high + 2],
                    PLOT_LINE,
                );
            }
        }
        let room = text_width(&length.to_string()) + 3 * LETTER_WIDTH;
        for index in spaced(length, (width / room) as u64) {
            let (x, label) = (
                left + (x_of(index) + x_of(index + 1)) / 2,
                index.to_string(),
            );
            tile.fill([x, top + PLOT_HEIGHT], [1, TICK], FAINT);
            tile.text(
                [x - text_width(&label) / 2, top + PLOT_HEIGHT + TICK],
                &label,
                FAINT,
            );
        }
        for (y, label) in scale.map_or(Vec::new(), |scale| scale_ticks(scale, PLOT_HEIGHT)) {
            tile.fill([left + width, top + y], [TICK, 1], FAINT);
            tile.text(
                [left + width + 2 * TICK, top + y - LETTER_HEIGHT / 2],
                &label,
                FAINT,
            );
        }
    }

    /// The first three lanes as red, green and blue, if the elements could be pixels.
    fn colours(&self, panels: &[Panel]) -> Option<Canvas> {
        let array = &self.drawing.array;
        let is_pixel = matches!(panels.len(), 3 | 4) && panels.len() == array.members().len();
        if !is_pixel || array.has_records() || self.drawing.is_wrapped() {
            return None;
        }
        let scales = panels[..3].iter().filter_map(|panel| panel.scale.as_ref());
        let low = scales
            .clone()
            .min_by(|a, b| a.range[0].total_cmp(&b.range[0]))?;
        let high = scales.max_by(|a, b| a.range[1].total_cmp(&b.range[1]))?;
        let scale = Scale {
            range: [low.range[0], high.range[1]],
            labels: [low.labels[0].clone(), high.labels[1].clone()],
            is_integer: low.is_integer,
        };
        let caption = format!(
            "{} is black, and {} is white",
            scale.labels[0], scale.labels[1]
        );
        let (mut tile, origin) = self.tile("as colours", [0, MARGIN + LINE], text_width(&caption));
        let lanes = |cell: usize| panels.iter().filter_map(move |it| it.picture.cells[cell]);
        let cells =
            (0..panels[0].picture.cells.len()).map(|cell| lanes(cell).max_by_key(|it| it.mark));
        self.map(&mut tile, origin, &Vec::from_iter(cells), |cell| {
            let mut levels =
                lanes(cell).map(|it| Some((scale.fraction(it.value?) * 255.0).round() as u8));
            Some([levels.next()??, levels.next()??, levels.next()??])
        });
        tile.text(
            [origin[0], origin[1] + self.size()[1] + MARGIN],
            &caption,
            TEXT,
        );
        Some(tile)
    }
}

/// What is unwritten is hatched, so that it is not taken for a grey value.
fn paint_mark(tile: &mut Canvas, corner: [i32; 2], size: [i32; 2], mark: Mark) {
    tile.paint(corner, size, |x, y| match mark {
        Mark::Unwritten if (x + y) % 8 < 2 => mark.colour().map(|level| level + 45),
        _ => mark.colour(),
    });
}

/// At most about `most` round numbers below `count`, from 0 on.
fn spaced(count: u64, most: u64) -> impl Iterator<Item = u64> {
    let least_step = count.div_ceil(most.max(1));
    let step = match count.is_multiple_of(16) && !count.is_multiple_of(10) {
        true => least_step.next_power_of_two(),
        false => round_step(least_step as f64) as u64,
    };
    (0..count).step_by(step.max(1) as usize)
}

/// The least of 1, 2 and 5 times a power of ten that is not below `least`.
fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power);
    steps.find(|&step| step >= least).unwrap_or(10.0 * power)
}

/// The two ends and round values between them, each with its distance from the top.
fn scale_ticks(scale: &Scale, height: i32) -> Vec<(i32, String)> {
    let ([low, high], [low_label, high_label]) = (scale.range, scale.labels.clone());
    if low == high {
        return vec![(height / 2, low_label)];
    }
    let mut ticks = vec![(0, high_label), (height - 1, low_label)];
    let count = (height / (3 * LINE)).clamp(2, 8);
    let step = round_step(high / f64::from(count) - low / f64::from(count));
    let step = if scale.is_integer {
        step.max(1.0)
    } else {
        step
    };
    for at in 0..=count {
        let value = ((low / step).ceil() + f64::from(at)) * step;
        let y = ((1.0 - scale.fraction(value)) * f64::from(height - 1)).round() as i32;
        if ticks.iter().all(|(other, _)| (y - other).abs() >= LINE) {
            ticks.push((y, rounded(value, 14)));
        }
    }
    ticks
}

fn rounded(value: f64, digits: usize) -> String {
    let short = format!("{value:.*e}", digits - 1).parse().unwrap_or(value) + 0.0;
    clstep_builtins::text::scalar(clstep_ir::Scalar::Double, f64::to_bits(short))
}
