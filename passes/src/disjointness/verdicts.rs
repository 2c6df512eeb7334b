//! Remembers what rehearsals have found, since programs repeat their launches.

use std::collections::BTreeMap;

use clstep_ir::address::Allocation;
use rustc_hash::FxHashMap;

use super::fuel::Fuel;
use super::rehearsal::rehearse;
use super::script::Script;
use super::{Claim, Facts};

/// How many kinds of launch one kernel remembers.
const MAX_KINDS: usize = 4096;
/// How many of them may differ only in what is in memory.
const MAX_VARIANTS: usize = 8;
/// A rehearsal that was too costly is tried again when its launch has been repeated this often.
const RETRIES: [u64; 3] = [4, 32, 256];

/// What a rehearsal has read: by allocation, offset and size, the bytes if they could be told.
pub(super) type Readings = BTreeMap<(Allocation, u64, u32), Option<Vec<u8>>>;

/// By the sizes and arguments that a rehearsal depends on.
#[derive(Debug, Default)]
pub(super) struct Verdicts(FxHashMap<Vec<i64>, Vec<Verdict>>);

#[derive(Debug, Default)]
struct Verdict {
    readings: Readings,
    proved: u64,
    launches: u64,
    is_final: bool,
}

impl Verdicts {
    /// Those of the `wanted` claims that hold, as bits.
    pub fn proved(&mut self, script: &Script, claims: &[Claim], wanted: u64, facts: &Facts) -> u64 {
        if self.0.len() == MAX_KINDS {
            self.0.clear();
        }
        let sizes = [facts.global, facts.local, facts.offset]
            .into_iter()
            .flatten();
        let arguments = (script.arguments.iter()).map(|&(at, ty)| facts.argument(at, ty));
        let key = sizes.chain([facts.is_local_open.into(), wanted]);
        let key = key.map(|it| it as i64).chain(arguments).collect();
        let variants = self.0.entry(key).or_default();
        let still_holds = |verdict: &Verdict| {
            let mut readings = verdict.readings.iter();
            readings
                .all(|(&(from, offset, size), bytes)| (facts.read)(from, offset, size) == *bytes)
        };
        let index = variants.iter().position(still_holds).unwrap_or_else(|| {
            variants.truncate(MAX_VARIANTS - 1);
            variants.insert(0, Verdict::default());
            0
        });
        let verdict = &mut variants[index];
        verdict.launches += 1;
        if verdict.launches == 1 || !verdict.is_final && RETRIES.contains(&verdict.launches) {
            let mut fuel = Fuel::new(&facts.ids(), verdict.launches);
            verdict.proved = rehearse(
                script,
                claims,
                wanted,
                facts,
                (&mut fuel, &mut verdict.readings),
            );
            verdict.is_final = !fuel.has_run_out;
        }
        verdict.proved
    }
}
