//! A launch that is built and has its arguments, from its start to its results.

use std::sync::Arc;

use anyhow::Result;
use clstep_launch::{Snapshot, shell_words};
use clstep_runtime::Program;
use clstep_session::{Origin, Prepared, Session};

use crate::results::Results;

pub struct Loaded {
    pub session: Session,
    pub program: Arc<Program>,
    pub linked: clstep_compiler::Linked,
    pub snapshot: Snapshot,
    pub results: Results,
    /// What people call the kernel.
    pub title: String,
    pub number: u64,
    pub debug_target: String,
}

impl Loaded {
    pub fn origin(&self) -> Origin<'_> {
        Origin {
            launch: self.number,
            kernel: &self.title,
            debug_target: Some(&self.debug_target),
        }
    }

    /// Gives a launch with no local size the one that the emulator would choose.
    pub fn fix_local_size(&mut self) -> Result<()> {
        let prepared = Prepared::new(
            &self.snapshot,
            &self.program,
            self.session.profile().max_work_group_size,
        )?;
        let range = &mut self.snapshot.range;
        range.local = Some(prepared.launch.range.local[..range.global.len()].to_vec());
        Ok(())
    }

    /// Whether the source tests a macro that the session's device defines and the emulator does not.
    pub fn tests_macros(&self) -> bool {
        let profile = self.session.profile();
        let tested = self
            .snapshot
            .source
            .iter()
            .flat_map(|source| source.tested_macros(&profile.target()));
        tested
            .into_iter()
            .any(|name| profile.macros.contains_key(&name))
    }

    pub fn add_debug_words(&mut self, words: [&str; 2]) {
        self.debug_target += &format!(" {}", shell_words(words));
    }

    /// The runtime's launch. It takes the snapshot's memories, so it can be made only once.
    pub fn prepare(&mut self) -> Result<Prepared> {
        let prepared = Prepared::draining(
            &mut self.snapshot,
            &self.program,
            self.session.profile().max_work_group_size,
        )?;
        self.session.check_limits(&prepared.launch)?;
        self.results.drawings(&prepared)?;
        Ok(prepared)
    }

    /// Prints, saves and checks the results, and gives the exit status.
    pub fn finish(&self, prepared: &Prepared, has_findings: bool) -> Result<i32> {
        self.results.draw(self, prepared)?;
        let is_as_expected = self
            .results
            .deliver(self, |memory| prepared.memory(memory))?;
        self.session.finish()?;
        Ok(if has_findings || !is_as_expected {
            self.session.flags().error_status()
        } else {
            0
        })
    }
}
