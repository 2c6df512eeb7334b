//! A drawing as text, for a debugger's console.

use std::fmt::Write;

use clstep_ir::encoding::printable;

use super::Drawing;
use super::panel::{Panel, Shade};
use super::scale::{Key, colour};
use crate::Mark;

const COLUMNS: u32 = 64;
/// From the least value to the greatest.
const SHADES: &[u8] = b".,:-=+*#%@";
const MOST_PANELS: usize = 8;

impl Drawing<'_> {
    /// Shades are characters; or, `in_colour`, the colours of a terminal.
    pub fn text(&self, in_colour: bool) -> String {
        let rows = match self.members.len() {
            1 => 32,
            2..=4 => 16,
            _ => 8,
        };
        let shape = self.shape_within([COLUMNS, rows]);
        let panels = self.panels(MOST_PANELS, &shape, [COLUMNS, rows]);
        let mut out = printable(&self.heading(&shape, &panels).join("\n")).into_owned() + "\n";
        for panel in &panels {
            if !panel.title.is_empty() {
                let _ = writeln!(out, "\n{}", printable(&panel.title));
            }
            // A row is labelled with its first element, or with its y.
            let unit = match shape[..] {
                [width, _] if self.is_wrapped() => Some(width),
                [_, _] => Some(1),
                _ => None,
            };
            write_panel(&mut out, panel, unit, in_colour);
        }
        out
    }
}

fn write_panel(out: &mut String, panel: &Panel, unit: Option<u64>, in_colour: bool) {
    let picture = &panel.picture;
    let [columns, rows] = picture.size;
    let label =
        |row: u64| unit.map_or(String::new(), |it| (row * picture.step[1] * it).to_string());
    let margin = label(u64::from(rows) - 1).len() + 2;
    // A character is twice as high as it is wide.
    let width = if 2 * columns <= COLUMNS { 2 } else { 1 };
    for (shades, row) in panel.shades().chunks(columns as usize).zip(0..) {
        let mut line = format!("{:>margin$} ", label(row));
        line.extend(shades.iter().map(|&shade| match shade {
            Some(Shade::Level(level)) => shaded(level, width, in_colour),
            Some(Shade::Key(key)) => keyed(key, width, in_colour),
            None => " ".repeat(width),
        }));
        let _ = writeln!(out, "{}", line.trim_end());
    }
    let indent = " ".repeat(margin + 1);
    if let Some(scale) = panel.scale.as_ref().filter(|it| it.range[0] < it.range[1]) {
        let steps = (0..SHADES.len()).map(|step| step as f64 / (SHADES.len() - 1) as f64);
        let bar =
            String::from_iter(steps.map(|it| shaded(it, 1 + usize::from(in_colour), in_colour)));
        let [low, high] = &scale.labels;
        let _ = writeln!(out, "{indent}scale: {low} {bar} {high}");
    }
    for (key, caption) in &panel.captions {
        let key = key.map_or(String::new(), |key| keyed(key, 1, in_colour) + "  ");
        let _ = writeln!(out, "{indent}{key}{}", printable(caption));
    }
}

fn shaded(fraction: f64, width: usize, in_colour: bool) -> String {
    match in_colour {
        true => painted(' ', width, colour(fraction)),
        false => {
            let step = (fraction * (SHADES.len() - 1) as f64).round();
            char::from(SHADES[step as usize]).to_string().repeat(width)
        }
    }
}

fn keyed(key: Key, width: usize, in_colour: bool) -> String {
    let letter = match key {
        Key::Mark(Mark::Nan) => 'N',
        Key::Mark(Mark::Infinity) => 'I',
        Key::Mark(Mark::Unwritten) => '?',
        Key::Above => '^',
        Key::Below => 'v',
    };
    match in_colour {
        true => painted(letter, width, key.colour()),
        false => letter.to_string().repeat(width),
    }
}

fn painted(letter: char, width: usize, [red, green, blue]: [u8; 3]) -> String {
    let text = letter.to_string().repeat(width);
    format!("\x1b[30;48;2;{red};{green};{blue}m{text}\x1b[0m")
}
