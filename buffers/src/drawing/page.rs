//! A drawing as a PNG file: a heading, and below it a tile for each member.

use super::Drawing;
use super::canvas::{Canvas, text_width};
use super::tile::{FAINT, Frame, LINE, MARGIN, TEXT};
use crate::reduce::Plane;

const MOST_PANELS: usize = 16;
/// Neither side of a map is shorter, if it has to be stretched for that.
const SHORTEST_SIDE: i32 = 96;

impl Drawing<'_> {
    pub fn png(&self) -> Vec<u8> {
        // The most cells along a side, and the pixels to which fewer are enlarged.
        let (side, pixels) = match self.members.len() {
            _ if self.is_in_colours_alone => (1024, 640),
            1 => (1024, 640),
            2..=4 => (512, 400),
            _ => (320, 320),
        };
        let shape = self.shape_within([side; 2]);
        let plane = Plane::new(&shape, self.array.length).size;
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
        let mut tiles = Vec::new();
        if self.is_in_colours_alone
            || self.array.could_be_pixels() && !self.is_wrapped() && panels.len() > 1
        {
            tiles.push(frame.colours(&panels, self.is_in_colours_alone));
        }
        if !self.is_in_colours_alone {
            let tile = |(at, panel)| frame.member(panel, plots.get(at));
            tiles.extend(panels.iter().enumerate().map(tile));
        }
        let heading = self.heading(&shape, &panels);
        let captions = panels.iter().flat_map(|panel| &panel.captions);
        let words = heading.iter().chain(captions.map(|(_, caption)| caption));
        let description = Vec::from_iter(words.map(String::as_str)).join("\n");
        compose(&heading, &tiles).png(&description)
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
