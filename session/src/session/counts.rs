//! Hands on what launches have counted: to `--inst-counts`, `--coverage` and `clstep profile`.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, Weak};

use anyhow::{Context, Result};
use clstep_findings::Location;
use clstep_ir::{Module, Span, Verified};
use clstep_os as os;
use clstep_profile::{Costs, Coverage, Meter, Sum, Tally};
use clstep_runtime::{Counting, Counts, Launch, Output, Settings, Work, callees_first};
use parking_lot::Mutex;

use super::Session;
use crate::EmulatorFlags;

/// A program that launches more kernels than this has its meters made anew.
const MAX_METERS: usize = 1024;

/// By a module's address and a kernel. The pointer keeps other modules from that address.
type Meters = HashMap<(usize, usize), (Weak<Verified>, Meter)>;

pub(super) struct Tallies {
    coverage: Option<Tally<Coverage>>,
    costs: Option<Tally<Costs>>,
    meters: Mutex<Meters>,
}

impl Tallies {
    pub fn open(flags: &EmulatorFlags) -> Result<Tallies> {
        Ok(Tallies {
            meters: Mutex::default(),
            coverage: flags.coverage.as_deref().map(Tally::new).transpose()?,
            costs: flags.costs.as_deref().map(Tally::new).transpose()?,
        })
    }

    pub fn counting(flags: &EmulatorFlags) -> Counting {
        Counting {
            operations: flags.inst_counts || flags.costs.is_some(),
            coverage: flags.coverage.is_some(),
            costs: flags.costs.is_some(),
        }
    }
}

impl Session {
    /// Enters a program that was built in `--coverage`, so that what never runs shows too.
    pub fn cover(&self, module: &Module) {
        if let Some(tally) = &self.tallies.coverage {
            let mut meter = Meter::new(module, module.functions.keys(), &mut self.locator(module));
            self.check_added(tally, meter.add(&Counts::default(), tally));
        }
    }

    /// Takes a launch's counts.
    pub fn count(&self, launch: &Launch, settings: &Settings, counts: &mut Counts) {
        let (module, counts) = (launch.module(), std::mem::take(counts));
        if self.flags.inst_counts && settings.counting.operations {
            let lines = counts.lines(&module.sources);
            self.text(table(&launch.kernel().title(), &lines).as_bytes());
        }
        self.cover_launch(launch, &counts);
        if let Some(tally) = self
            .tallies
            .costs
            .as_ref()
            .filter(|_| settings.counting.costs)
        {
            let width = launch.warp_width(settings);
            let costs = Costs::of_launch(launch, &counts, width, &mut self.locator(module));
            self.check_added(tally, tally.add(costs.text().as_bytes()).map(drop));
        }
    }

    /// Takes them for `--coverage` alone, which is all that a debugged launch counts for.
    pub fn cover_launch(&self, launch: &Launch, counts: &Counts) {
        let tally = self.tallies.coverage.as_ref();
        let Some(tally) = tally.filter(|_| !counts.points.is_empty()) else {
            return;
        };
        let (module, mut meters) = (launch.program.shared_module(), self.tallies.meters.lock());
        if meters.len() >= MAX_METERS {
            meters.clear();
        }
        let key = (Arc::as_ptr(module).addr(), launch.kernel);
        let (_, meter) = meters.entry(key).or_insert_with(|| {
            let functions = callees_first(module, launch.kernel().function);
            let meter = Meter::new(module, functions, &mut self.locator(module));
            (Arc::downgrade(module), meter)
        });
        self.check_added(tally, meter.add(counts, tally));
    }

    fn check_added<T: Sum>(&self, tally: &Tally<T>, added: io::Result<()>) {
        let added = added.inspect_err(|_| os::abandon_draft(tally.path()));
        let name = || os::draft_target(tally.path()).unwrap_or(tally.path().into());
        self.note_failure(added.with_context(|| format!("cannot write '{}'", name().display())));
    }

    /// Gives a place the user's file if there is one, and else a copy of the text that was compiled.
    fn locator<'a>(&'a self, module: &'a Module) -> impl FnMut(Span) -> (String, u32) + 'a {
        let mut paths = HashMap::new();
        move |span| {
            let position = module.sources.position(span);
            let (path, is_copy) = paths.entry((span.file, position.file)).or_insert_with(|| {
                let compiled = Location::new(&module.sources, span).compiled;
                let compiled = compiled.filter(|_| !Path::new(position.file).is_file());
                match compiled.and_then(|it| self.copies.path_of(&it).ok()) {
                    Some(copy) => (copy, true),
                    None => {
                        let path =
                            std::path::absolute(position.file).unwrap_or(position.file.into());
                        (path.to_string_lossy().into_owned(), false)
                    }
                }
            });
            let physical = module.sources.physical_position(span);
            (
                path.clone(),
                if *is_copy { physical } else { position }.line,
            )
        }
    }
}

fn table(kernel: &str, lines: &[(Location, Work)]) -> String {
    let row = |cells: [String; 3], rest: String| {
        format!(
            "{:>14} {:>14} {:>14}  {rest}\n",
            cells[0], cells[1], cells[2]
        )
    };
    let cells =
        |it: Work| [it.operations, it.bytes_read, it.bytes_written].map(|it| it.to_string());
    let mut table = format!("Counts for kernel '{kernel}':\n");
    table += &row(
        ["operations", "bytes read", "bytes written"].map(String::from),
        "line".into(),
    );
    let mut total = Work::default();
    for (at, work) in lines {
        let line = format!("{}:{}: {:.80}", at.file, at.line, at.line_text.trim());
        table += &row(cells(*work), line);
        total += *work;
    }
    table + &row(cells(total), "total".into())
}
