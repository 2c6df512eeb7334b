//! The page of `--html`. Each launch is appended whole, so that several processes can share it.

use std::fmt::Write as _;
use std::fs;
use std::path::Path;

use anyhow::Result;
use clstep_session::Origin;
use html_escape::encode_safe as escape;

use super::comparison::{BufferReport, Comparison, Verdict};
use super::figures::{Shade, histogram, map};
use crate::experiment::{Case, Run};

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
    for causes in comparison
        .explanation
        .causes
        .chunk_by(|a, b| a.message == b.message)
    {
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
    for remark in comparison.remarks() {
        writeln!(page, "<p>{}</p>", escape(&remark))?;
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
        let wrong = &comparison.explanation.wrong;
        let all = || {
            case.mismatches_in(parameter, &ours, &theirs).map(|it| {
                let place = (parameter, it.index, it.slot);
                let found = wrong.binary_search_by_key(&place, |(at, it)| (*at, it.index, it.slot));
                (it, Shade::of(&it, found.is_ok()))
            })
        };
        writeln!(
            page,
            "<h3>{} <span>{}</span></h3>\n<div class=\"figures\">",
            escape(&report.name),
            report.summary()
        )?;
        map(page, &ours, &case.snapshot.range.global, all())?;
        histogram(page, all())?;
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

/// Each file that has a cause or a first wrong write, with those lines marked.
fn source(page: &mut String, case: &Case, comparison: &Comparison) -> Result<()> {
    let causes = comparison
        .explanation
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
