//! What a trace ends with: time by kernel, bytes moved, failed calls and leaked objects.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use clstep_host::trace::{Entry, Record, Transfer};

/// The summary names no more leaked objects than this.
const MAX_LEAKS_NAMED: usize = 20;

#[derive(Default)]
pub struct Summary {
    /// The launches of each kernel, and their time.
    kernels: BTreeMap<String, (u64, Duration)>,
    moved: BTreeMap<Transfer, u64>,
    /// By function and error.
    failures: BTreeMap<(String, String), u64>,
    /// By process and name.
    alive: BTreeSet<(u32, String)>,
}

impl Summary {
    pub fn of(entries: impl Iterator<Item = Entry>) -> Summary {
        let mut summary = Summary::default();
        for Entry {
            process, records, ..
        } in entries
        {
            records
                .into_iter()
                .for_each(|record| summary.add(process, record));
        }
        summary
    }

    fn add(&mut self, process: u32, record: Record) {
        match record {
            Record::Call { .. } => {}
            Record::Failed { name, error } => *self.failures.entry((name, error)).or_default() += 1,
            Record::Ran(run) => {
                let (launches, time) = self.kernels.entry(run.kernel).or_default();
                *launches += 1;
                *time += Duration::from_nanos(run.duration);
            }
            Record::Moved { transfer, bytes } => *self.moved.entry(transfer).or_default() += bytes,
            Record::Created(name) => drop(self.alive.insert((process, name))),
            Record::Released(name) => drop(self.alive.remove(&(process, name))),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let or_none = |is_empty| if is_empty { " none" } else { "" };

        writeln!(
            out,
            "\nSummary\n  time by kernel:{}",
            or_none(self.kernels.is_empty())
        )?;
        let mut kernels: Vec<_> = self.kernels.iter().collect();
        kernels.sort_by_key(|(_, (_, time))| Reverse(*time));
        for (name, (launches, time)) in kernels {
            let plural = if *launches == 1 { "" } else { "es" };
            writeln!(out, "    {time:>9.1?}  {name}, {launches} launch{plural}")?;
        }

        writeln!(out, "  bytes moved:{}", or_none(self.moved.is_empty()))?;
        for (transfer, bytes) in &self.moved {
            let transfer = match transfer {
                Transfer::ToDevice => "host to device",
                Transfer::ToHost => "device to host",
                Transfer::WithinDevice => "within the device",
                Transfer::Mapped => "mapped",
            };
            writeln!(out, "    {bytes:>9}  {transfer}")?;
        }

        writeln!(out, "  failed calls:{}", or_none(self.failures.is_empty()))?;
        for ((name, error), count) in &self.failures {
            writeln!(out, "    {count:>9}  {name}: {error}")?;
        }

        writeln!(out, "  leaked objects:{}", or_none(self.alive.is_empty()))?;
        if !self.alive.is_empty() {
            let names: Vec<_> = self
                .alive
                .iter()
                .take(MAX_LEAKS_NAMED)
                .map(|it| it.1.as_str())
                .collect();
            let rest = if names.len() < self.alive.len() {
                ", ..."
            } else {
                ""
            };
            writeln!(
                out,
                "    {:>9}  {}{rest}",
                self.alive.len(),
                names.join(", ")
            )?;
        }
        Ok(())
    }
}
