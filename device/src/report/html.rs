//! The page of `--html`. Each launch is appended whole, so that several processes can share it.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs;
use std::path::Path;

use anyhow::Result;
use clstep_launch::flags::Tolerance;
use clstep_launch::{Contents, Mismatch, mismatches};
use clstep_session::Origin;
use html_escape::encode_safe as escape;

use super::comparison::{BufferReport, Comparison, Verdict};
use crate::experiment::{Case, Run};

/// The most cells along each side of a map.
const MAP_SIDE: usize = 96;
/// Past this size, a launch that is close gets its headline alone.
const FULL_PAGE: u64 = 8 << 20;
/// A longer source is shown only around its marks.
const WHOLE_SOURCE_LINES: usize = 60;
const CONTEXT_LINES: usize = 8;

pub(crate) fn append(
    path: &Path,
    origin: Origin,
    comparison: &Comparison,
    run: Option<(&Case, &Run)>,
) -> Result<()> {
    let is_detailed = match comparison.verdict {
        Verdict::Identical => false,
        Verdict::Close => fs::metadata(path).is_ok_and(|page| page.len() < FULL_PAGE),
        Verdict::Different | Verdict::Skipped => true,
    };
    let (verdict, headline) = (comparison.verdict.name(), comparison.headline(origin));
    let mut page = format!(
        "<section>\n<h2><span class=\"verdict {verdict}\">{verdict}</span> {}</h2>\n",
        escape(&headline)
    );
    if is_detailed {
        details(&mut page, origin, comparison, run)?;
    }
    clstep_os::Appender::open(path)?.append((page + "</section>\n").as_bytes())?;
    Ok(())
}

fn details(
    page: &mut String,
    origin: Origin,
    comparison: &Comparison,
    run: Option<(&Case, &Run)>,
) -> Result<()> {
    if let Some(reason) = &comparison.reason {
        writeln!(page, "<pre>{}</pre>", escape(reason))?;
    }
    for causes in comparison.causes.chunk_by(|a, b| a.message == b.message) {
        let lines: Vec<_> = causes
            .iter()
            .filter_map(|cause| Some(cause.location.as_ref()?.line.to_string()))
            .collect();
        let lines = match lines.len() {
            0 => String::new(),
            1 => format!(" (line {})", lines[0]),
            _ => format!(" (lines {})", lines.join(", ")),
        };
        writeln!(
            page,
            "<p><b>{}</b>{lines}: {}</p>",
            causes[0].kind.name(),
            escape(&causes[0].message)
        )?;
    }
    if comparison.printed.is_some() {
        writeln!(
            page,
            "<h3>printf</h3>\n<pre>{}</pre>",
            escape(&comparison.printed_lines().join("\n"))
        )?;
    }
    let Some((case, run)) = run else {
        return Ok(());
    };
    let buffers = case
        .contents(&run.memories)
        .into_iter()
        .zip(case.contents(&case.theirs.memories));
    for ((parameter, ours), (_, theirs)) in buffers {
        let is_it = |report: &&BufferReport| {
            report.parameter == parameter && report.difference.elements > 0
        };
        let Some(report) = comparison.buffers.iter().find(is_it) else {
            continue;
        };
        let all = || mismatches(&ours.layout, &ours.bytes, &theirs.bytes);
        writeln!(
            page,
            "<h3>{} <span>{}</span></h3>\n<div class=\"figures\">",
            escape(&report.name),
            report.summary()
        )?;
        map(
            page,
            &ours,
            &case.snapshot.range.global,
            all(),
            case.tolerance,
        )?;
        histogram(page, all(), case.tolerance)?;
        let lines = report
            .lines
            .iter()
            .cloned()
            .chain(report.written_by())
            .chain(report.debug_command(origin));
        writeln!(
            page,
            "</div>\n<pre>{}</pre>",
            escape(&lines.collect::<Vec<_>>().join("\n"))
        )?;
    }
    source(page, case, comparison)
}

fn class(mismatch: &Mismatch, tolerance: Tolerance) -> &'static str {
    if tolerance.accepts(mismatch) {
        "small"
    } else {
        "large"
    }
}

/// The buffer in rows, as wide as its image or its launch where that fits.
fn map(
    page: &mut String,
    contents: &Contents,
    global: &[u64],
    mismatches: impl Iterator<Item = Mismatch>,
    tolerance: Tolerance,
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
    for mismatch in mismatches {
        let cell = cells
            .entry((
                mismatch.index / width / down,
                mismatch.index % width / across,
            ))
            .or_insert("small");
        *cell = class(&mismatch, tolerance).min(*cell);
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
    for wanted in ["small", "large"] {
        let squares = cells.iter().filter(|(_, class)| **class == wanted);
        let path: String = squares
            .map(|((y, x), _)| format!("M{x} {y}h1v1h-1z"))
            .collect();
        write!(page, "<path class=\"{wanted}\" d=\"{path}\"/>")?;
    }
    let scale = if across * down > 1 {
        format!(", {across}×{down} in a cell")
    } else {
        String::new()
    };
    Ok(writeln!(
        page,
        "</svg><figcaption>Rows of {width} elements{scale}.<br><i class=\"key\"></i>equal\
         <i class=\"key small\"></i>within the tolerance<i class=\"key large\"></i>beyond it</figcaption></figure>"
    )?)
}

/// How many numbers are off by how much, in powers of two.
fn histogram(
    page: &mut String,
    mismatches: impl Iterator<Item = Mismatch>,
    tolerance: Tolerance,
) -> Result<()> {
    let mut bins: BTreeMap<(&str, u32), (u64, &str)> = BTreeMap::new();
    for mismatch in mismatches {
        let Mismatch {
            scalar,
            ours,
            theirs,
            ..
        } = mismatch;
        let [ours, theirs] =
            [ours, theirs].map(|bits| clstep_launch::number::to_integer(scalar, bits));
        let (unit, error) = match mismatch.ulp() {
            Some(ulp) => (" ulp", ulp.into()),
            None if scalar.is_float() => ("NaN", 0),
            None => ("", ours.abs_diff(theirs)),
        };
        let power = error
            .checked_sub(1)
            .map_or(0, |less| 1 + u128::BITS - less.leading_zeros());
        let (count, worst) = bins.entry((unit, power)).or_insert((0, "small"));
        (*count, *worst) = (*count + 1, class(&mismatch, tolerance).min(worst));
    }
    let most = bins.values().map(|(count, _)| *count).max().unwrap_or(1);
    page.push_str("<figure><table>");
    for ((unit, power), (count, class)) in bins {
        let label = match power {
            _ if unit == "NaN" => "NaN on one side".into(),
            0..=2 => format!("{power}{unit}"),
            3..=14 => format!("{}–{}{unit}", (1 << (power - 2)) + 1, 1 << (power - 1)),
            _ => format!("up to 2<sup>{}</sup>{unit}", power - 1),
        };
        let width = count * 100 / most;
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

/// Each file that has a cause or a first wrong write, with those lines marked.
fn source(page: &mut String, case: &Case, comparison: &Comparison) -> Result<()> {
    let causes = comparison
        .causes
        .iter()
        .filter_map(|cause| Some((cause.location.as_ref()?, cause.kind.name().to_owned())));
    let writes = comparison.buffers.iter().filter_map(|buffer| {
        Some((
            &buffer.writer.as_ref()?.location,
            format!("writes {}", buffer.name),
        ))
    });
    let marks: Vec<_> = causes.chain(writes).collect();
    let sources = &case.module().sources;
    for (id, file) in sources.iter() {
        let lines: Vec<(u32, Vec<&str>)> = (file.line_starts().iter())
            .map(|&start| {
                let here = sources.position(clstep_ir::Span {
                    file: id,
                    start,
                    end: start,
                });
                let labels = marks
                    .iter()
                    .filter(|(at, _)| at.line == here.line && at.file == here.file);
                let mut labels: Vec<&str> = labels.map(|(_, label)| label.as_str()).collect();
                labels.dedup();
                (here.line, labels)
            })
            .collect();
        let has_mark =
            |lines: &[(u32, Vec<&str>)]| lines.iter().any(|(_, labels)| !labels.is_empty());
        if !has_mark(&lines) {
            continue;
        }
        write!(page, "<h3>{}</h3>\n<pre>", escape(&file.name))?;
        let mut is_in_gap = false;
        for (index, (number, labels)) in lines.iter().enumerate().take(file.text.lines().count()) {
            let around = &lines
                [index.saturating_sub(CONTEXT_LINES)..lines.len().min(index + CONTEXT_LINES + 1)];
            let is_hidden = lines.len() > WHOLE_SOURCE_LINES && !has_mark(around);
            let line = format!(
                "<span class=\"number\">{number}</span>{}",
                escape(file.line_text(index))
            );
            match (std::mem::replace(&mut is_in_gap, is_hidden), is_hidden) {
                (true, true) => {}
                (false, true) => page.push_str("<span class=\"number\">⋮</span>\n"),
                _ if labels.is_empty() => writeln!(page, "{line}")?,
                _ => writeln!(
                    page,
                    "<mark>{line}<b>{}</b></mark>",
                    escape(&labels.join(", "))
                )?,
            }
        }
        page.push_str("</pre>\n");
    }
    Ok(())
}
