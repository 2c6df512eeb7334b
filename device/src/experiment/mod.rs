//! Runs of one launch on the emulator with something changed, measured against the device's result.

mod addresses;
mod case;
mod edit;
mod padding;
mod printed;
mod shared;
mod writer;

pub(crate) use self::addresses::ensure_no_addresses;
pub(crate) use self::case::{Case, Mismatches, Run, Trial, is_most};
pub use self::edit::uses_sub_groups;
pub(crate) use self::edit::{fresh, program_of, reached_insts, with_builder};
pub(crate) use self::padding::UnlistedData;
pub(crate) use self::printed::{Collector, PrintDifference};
pub(crate) use self::shared::SharedPart;
pub(crate) use self::writer::{Writer, writers};
