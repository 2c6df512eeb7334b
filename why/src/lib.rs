//! Follows a value back to where it was made.
//!
//! A walk goes from one *definition* to the next: a store, or a function's return. At each it chooses
//! one *operand* of the statement, and asks where that came from: the same work-item, another of the
//! group, an earlier launch, or the host.
//!
//! - Values and writers are exact, since they come from replays. Where a replay differs, that is said.
//! - The choice among operands is a guess at what the user is after, so the others are always named.

mod atomics;
mod choice;
mod definition;
mod explanation;
mod guards;
mod launch;
mod layout;
mod number;
mod path;
mod peers;
mod recurrence;
mod sources;
mod start;
mod subject;
mod trace;
mod walk;
mod words;

use clstep_history::History;
use clstep_runtime::LaunchError;

pub use explanation::{Explanation, MAX_STEPS, Step};
pub use number::Number;
pub use subject::{Progress, Subject};
pub use words::Follow;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What was asked makes no sense for this program.
    #[error("{0}")]
    Question(String),
    #[error(transparent)]
    History(#[from] clstep_history::Error),
    #[error("cannot follow a value through {0}")]
    Unsupported(String),
    #[error(
        "a work-item of launch {0} computes more than {1} values, or its group writes as many: that is the limit that `--max-history` sets"
    )]
    TooLong(u64, usize),
}

impl From<LaunchError> for Error {
    fn from(error: LaunchError) -> Error {
        Error::History(error.into())
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// Whatever stops the walk on its way is among the explanation's gaps.
pub fn explain(history: &mut History, subject: &Subject, follow: &[Follow]) -> Result<Explanation> {
    let _mode = clstep_os::IeeeMode::enter();
    walk::Walk::new(history, follow).explain(subject)
}
