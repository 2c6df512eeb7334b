//! A part of a buffer or an image, as a PNG file with nothing but its pixels.

use base64::prelude::{BASE64_STANDARD, Engine};
use clstep_stepping::buffers::{Array, Cell, Mark, Statistics, Summary, colour};
use serde::Deserialize;
use serde_json::json;

use super::Debugger;
use crate::wire::{Answer, Request};

/// In pixels.
const LONGEST_SIDE: u64 = 1024;
/// No buffer has more elements.
const LONGEST_ROW: u64 = 1 << 40;
/// How many colours of the scale are given, for the editor to blend between.
const SCALE_STOPS: u32 = 9;

#[derive(Deserialize)]
struct Arguments {
    buffer: String,
    /// The length of a row.
    width: u64,
    region: Region,
    member: Option<usize>,
}

#[derive(Deserialize)]
struct Region {
    x: u64,
    y: u64,
    columns: u64,
    rows: u64,
}

impl Debugger {
    pub(super) fn picture(&self, request: &Request) -> Answer {
        let asked: Arguments = request.arguments()?;
        let array = self.array(&asked.buffer)?;
        let (members, Region { x, y, .. }) = (drawn_members(&array, asked.member)?, &asked.region);
        let all_rows = array.length.div_ceil(asked.width.max(1));
        let columns = asked.region.columns.min(asked.width.saturating_sub(*x));
        let rows = asked.region.rows.min(all_rows.saturating_sub(*y));
        if columns == 0 || rows == 0 || asked.width > LONGEST_ROW {
            return Err(format!("that region has no element of `{}`", array.name));
        }
        let step = columns.max(rows).div_ceil(LONGEST_SIDE);
        let size = [columns, rows].map(|extent| extent.div_ceil(step) as u32);
        let (shape, region) = ([asked.width, all_rows], [*x..x + columns, *y..y + rows]);
        let planes = array.reduce_region(&members, &shape, region, size);

        // The range is the whole buffer's, so that a part has the colours of the whole.
        let summary = self.summary(&array);
        let is_in_colour = asked.member.is_none() && has_colours(&array);
        let (range, texts) = match is_in_colour {
            true => (range_of_colours(&summary), &summary.all),
            false => {
                let member = &summary.members[members[0]];
                (range_of(member).unwrap_or_default(), member)
            }
        };
        let pixel = |index: usize| {
            let cells: Option<Vec<Cell>> = planes.iter().map(|it| it.cells[index]).collect();
            cells.map_or([0; 4], |cells| paint(&cells, range, is_in_colour))
        };
        let pixels = Vec::from_iter((0..planes[0].cells.len()).flat_map(pixel));
        let png = encode(&pixels, planes[0].size).map_err(|error| error.to_string())?;
        let stop = |index| hex(colour(f64::from(index) / f64::from(SCALE_STOPS - 1)));
        Ok(json!({
            "png": BASE64_STANDARD.encode(png),
            "width": planes[0].size[0],
            "height": planes[0].size[1],
            "step": step,
            "member": (!is_in_colour).then(|| array.members()[members[0]]),
            "min": texts.least.as_ref().map(|it| &it.text),
            "max": texts.greatest.as_ref().map(|it| &it.text),
            "scale": (!is_in_colour).then(|| Vec::from_iter((0..SCALE_STOPS).map(stop))),
            "nanColor": hex(Mark::Nan.colour()),
            "infinityColor": hex(Mark::Infinity.colour()),
            "unwrittenColor": hex(Mark::Unwritten.colour()),
        }))
    }
}

fn has_colours(array: &Array) -> bool {
    array.image.is_some() && array.members().starts_with(&[".r", ".g", ".b"])
}

/// The first gives the colour. Unless one is asked for, a vector's other lanes add their marks.
fn drawn_members(array: &Array, asked: Option<usize>) -> Result<Vec<usize>, String> {
    match (asked, array.members().len()) {
        (Some(member), count) if member < count => Ok(vec![member]),
        (None, count @ 1..=4) => Ok((0..count).collect()),
        (None, 5..) => Ok(vec![0]),
        (_, count) => Err(format!("`{}` has {count} members", array.name)),
    }
}

fn range_of(statistics: &Statistics) -> Option<[f64; 2]> {
    let (least, greatest) = statistics
        .least
        .as_ref()
        .zip(statistics.greatest.as_ref())?;
    Some([least.value, greatest.value])
}

/// From 0 to 1, unless a channel lies outside that.
fn range_of_colours(summary: &Summary) -> [f64; 2] {
    let channels = summary.members[..3].iter().filter_map(range_of);
    channels.fold([0.0, 1.0], |all, it| [all[0].min(it[0]), all[1].max(it[1])])
}

fn paint(cells: &[Cell], [least, greatest]: [f64; 2], is_in_colour: bool) -> [u8; 4] {
    // Halves, so that no difference overflows.
    let fraction = |cell: &Cell| match cell.value {
        Some(value) if least < greatest => {
            (value / 2.0 - least / 2.0) / (greatest / 2.0 - least / 2.0)
        }
        _ => 0.5,
    };
    let [red, green, blue] = match cells.iter().filter_map(|cell| cell.mark).max() {
        Some(mark) => mark.colour(),
        None if is_in_colour => [0, 1, 2].map(|it| (fraction(&cells[it]) * 255.0).round() as u8),
        None => colour(fraction(&cells[0])),
    };
    [red, green, blue, u8::MAX]
}

fn encode(pixels: &[u8], [width, height]: [u32; 2]) -> Result<Vec<u8>, png::EncodingError> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    writer.finish()?;
    Ok(file)
}

fn hex([red, green, blue]: [u8; 3]) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}
