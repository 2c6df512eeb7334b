//! What is said about the probes once the last launch has ended.

use std::fmt::Write;
use std::io::{self, IsTerminal};

use clstep_ir::encoding::printable;
use clstep_runtime::{Summaries, Summary};

use crate::EmulatorFlags;

/// Gives the text of `--summary`. Without that flag, it tells a terminal which probes gave nothing.
pub fn sum_up_probes(flags: &EmulatorFlags, summaries: &Summaries) -> Option<String> {
    let mut text = String::new();
    for (index, probe) in flags.probes.iter().enumerate() {
        let condition = probe.condition.as_ref().map(|it| format!(" if {it}"));
        let condition = condition.unwrap_or_default();
        let mut own = summaries.iter().filter(|it| it.0.probe == index).peekable();
        if own.peek().is_none() {
            let _ = write!(text, "{probe}\n{}", Summary::default());
            if !flags.summary && io::stderr().is_terminal() {
                let note = format!("note: no selected work-item met --probe {probe}");
                eprintln!("{}", printable(&note));
            }
        }
        for (series, summary) in own {
            let (place, expression) = (&series.place, &probe.expressions[series.expression]);
            let _ = write!(text, "{place}: {expression}{condition}\n{summary}");
        }
    }
    flags.summary.then(|| printable(&text).into())
}
