//! Turns what launches have counted into coverage and profiles.
//!
//! - Both are a [`Sum`]: each launch of each process adds its share to one file, a [`Tally`].
//! - It knows nothing of flags, of any API, or of how a source that is no file gets one.

mod costs;
mod coverage;
mod cures;
mod html;
mod meter;
mod tally;
mod text;

pub use costs::{Costs, LineCost};
pub use coverage::Coverage;
pub use meter::Meter;
pub use tally::{Sum, Tally};

/// Gives a place's file, as a path that can be opened, and its line there.
pub type Locate<'a> = dyn FnMut(clstep_ir::Span) -> (String, u32) + 'a;
