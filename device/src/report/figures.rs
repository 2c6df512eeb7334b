//! The page's pictures of a buffer's errors. Colour says whether an error is explained, and
//! strength how large it is.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use anyhow::Result;
use clstep_launch::number::{to_float, to_integer};
use clstep_launch::{Contents, Mismatch};

/// The most cells along each side of a map.
const MAP_SIDE: usize = 96;

/// The greatest relative error of each strength but the last.
const STEPS: [f64; 3] = [1e-6, 1e-3, 0.1];
const STEP_NAMES: [&str; 4] = ["up to 10<sup>−6</sup>", "10<sup>−3</sup>", "0.1", "more"];

/// How an error is drawn. Of several in one place, the greatest is shown.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Shade {
    is_wrong: bool,
    strength: usize,
}

impl Shade {
    /// `is_wrong` says that neither the tolerance nor a freedom explains it.
    pub fn of(mismatch: &Mismatch, is_wrong: bool) -> Shade {
        let [ours, theirs] = [mismatch.ours, mismatch.theirs].map(|bits| match mismatch.scalar {
            scalar if scalar.is_float() => to_float(scalar, bits),
            scalar => to_integer(scalar, bits) as f64,
        });
        let error = match mismatch.ulp() {
            Some(0) => 0.0,
            _ => (ours - theirs).abs() / ours.abs().max(theirs.abs()),
        };
        let strength = STEPS.iter().position(|&step| error <= step);
        Shade {
            is_wrong,
            strength: strength.unwrap_or(STEPS.len()),
        }
    }

    fn class(self) -> String {
        let colour = if self.is_wrong { "wrong" } else { "explained" };
        format!("{colour} size{}", self.strength)
    }
}

fn legend() -> String {
    let row = |is_wrong| -> String {
        let keys = STEP_NAMES.iter().enumerate().map(|(strength, name)| {
            let class = Shade { is_wrong, strength }.class();
            format!("<i class=\"key {class}\"></i>{name}")
        });
        keys.collect()
    };
    format!(
        "Grey is equal. Relative errors:<br>{} (explained)<br>{} (not explained)",
        row(false),
        row(true)
    )
}

/// The buffer in rows, as wide as its image or its launch where that fits.
pub(super) fn map(
    page: &mut String,
    contents: &Contents,
    global: &[u64],
    errors: impl Iterator<Item = (Mismatch, Shade)>,
) -> Result<()> {
    let count = contents.count();
    let width = match (contents.extent().as_slice(), global) {
        (&[width, _, ..], _) => width as usize,
        (_, &[width, _, ..]) if count.is_multiple_of(width as usize) => width as usize,
        _ => (2 * count.isqrt()).next_power_of_two().max(32),
    };
    let height = count.div_ceil(width);
    let [across, down] =
        [width, height].map(|length| length.div_ceil(MAP_SIDE).max(width.div_ceil(MAP_SIDE)));
    let mut cells = BTreeMap::new();
    for (mismatch, shade) in errors {
        let cell = cells
            .entry((
                mismatch.index / width / down,
                mismatch.index % width / across,
            ))
            .or_insert(shade);
        *cell = shade.max(*cell);
    }
    let (columns, rows) = (width.div_ceil(across), height.div_ceil(down));
    write!(
        page,
        "<figure><svg viewBox=\"0 0 {columns} {rows}\" preserveAspectRatio=\"xMinYMin\" role=\"img\">"
    )?;
    let last_row = if down == 1 {
        (count - (height - 1) * width).div_ceil(across)
    } else {
        columns
    };
    write!(
        page,
        "<path class=\"equal\" d=\"M0 0H{columns}V{}H{last_row}v1H0z\"/>",
        rows - 1
    )?;
    let mut paths: BTreeMap<Shade, String> = BTreeMap::new();
    for ((y, x), shade) in cells {
        write!(paths.entry(shade).or_default(), "M{x} {y}h1v1h-1z")?;
    }
    for (shade, path) in paths {
        write!(page, "<path class=\"{}\" d=\"{path}\"/>", shade.class())?;
    }
    let scale = if across * down > 1 {
        format!(", {across}×{down} in a cell")
    } else {
        String::new()
    };
    Ok(writeln!(
        page,
        "</svg><figcaption>Rows of {width} elements{scale}. {}</figcaption></figure>",
        legend()
    )?)
}

/// How many numbers are off by how much, in powers of two.
pub(super) fn histogram(
    page: &mut String,
    errors: impl Iterator<Item = (Mismatch, Shade)>,
) -> Result<()> {
    let mut bins: BTreeMap<(&str, u32), (u64, Shade)> = BTreeMap::new();
    for (mismatch, shade) in errors {
        let Mismatch {
            scalar,
            ours,
            theirs,
            ..
        } = mismatch;
        let [ours, theirs] = [ours, theirs].map(|bits| to_integer(scalar, bits));
        let (unit, error) = match mismatch.ulp() {
            Some(ulp) => (" ulp", ulp.into()),
            None if scalar.is_float() => ("NaN", 0),
            None => ("", ours.abs_diff(theirs)),
        };
        let power = error
            .checked_sub(1)
            .map_or(0, |less| 1 + u128::BITS - less.leading_zeros());
        let (count, worst) = bins.entry((unit, power)).or_default();
        (*count, *worst) = (*count + 1, shade.max(*worst));
    }
    let most = bins.values().map(|(count, _)| *count).max().unwrap_or(1);
    page.push_str("<figure><table>");
    for ((unit, power), (count, shade)) in bins {
        let label = match power {
            _ if unit == "NaN" => "NaN on one side".into(),
            0..=2 => format!("{power}{unit}"),
            3..=14 => format!("{}–{}{unit}", (1 << (power - 2)) + 1, 1 << (power - 1)),
            _ => format!("up to 2<sup>{}</sup>{unit}", power - 1),
        };
        let (width, class) = (count * 100 / most, shade.class());
        write!(
            page,
            "<tr><td>{label}<td>{count}<td><div class=\"bar {class}\" style=\"width:{width}%\"></div>"
        )?;
    }
    Ok(writeln!(
        page,
        "</table><figcaption>Histogram of the errors: numbers, by their distance.</figcaption></figure>"
    )?)
}
