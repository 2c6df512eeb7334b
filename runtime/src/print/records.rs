//! What prints give besides their text.

use serde::{Deserialize, Serialize};

use super::summary::{Components, Summary};

/// What some prints add to the files and the summary that the settings ask for.
#[derive(Clone, Debug, Default, Hash)]
pub struct Records {
    /// A whole line for each print.
    pub json: Vec<u8>,
    /// Whole rows of the [`Table`](super::Table).
    pub rows: Vec<u8>,
    pub summaries: Summaries,
}

impl Records {
    pub fn append(&mut self, later: &Records) {
        self.json.extend_from_slice(&later.json);
        self.rows.extend_from_slice(&later.rows);
        self.summaries.merge(&later.summaries);
    }

    /// About how much memory they take; 0 if there are none.
    pub fn byte_size(&self) -> usize {
        let summaries = self.summaries.iter().map(|(_, it)| it.byte_size());
        self.json.len() + self.rows.len() + summaries.sum::<usize>()
    }

    pub(super) fn clear(&mut self) {
        self.json.clear();
        self.rows.clear();
        self.summaries.0.clear();
    }
}

/// One expression of a probe, in one file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Series {
    /// The probe's index among those of the build.
    pub probe: usize,
    /// The expression's index in the probe.
    pub expression: usize,
    /// `FILE:LINE`
    pub place: String,
    /// Two builds of one file may give the expression different types.
    pub(super) signature: String,
}

/// A summary of each series that has a value, in the series' order.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub struct Summaries(Vec<(Series, Summary)>);

impl Summaries {
    pub fn iter(&self) -> impl Iterator<Item = &(Series, Summary)> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn merge(&mut self, other: &Summaries) {
        for (series, summary) in &other.0 {
            match self.find(series) {
                Ok(at) => self.0[at].1.merge(summary),
                Err(at) => self.0.insert(at, (series.clone(), summary.clone())),
            }
        }
    }

    pub(super) fn of(&mut self, series: &Series, components: &Components) -> &mut Summary {
        let at = self.find(series).unwrap_or_else(|at| {
            let summary = Summary::new(components);
            self.0.insert(at, (series.clone(), summary));
            at
        });
        &mut self.0[at].1
    }

    fn find(&self, series: &Series) -> Result<usize, usize> {
        self.0.binary_search_by(|(known, _)| known.cmp(series))
    }
}
