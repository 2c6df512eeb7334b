//! A comparison's result, and its forms for people and for programs.

mod comparison;
mod figures;
pub(crate) mod html;

pub(crate) use self::comparison::{Comparison, buffer_reports};
pub use self::comparison::{Judgement, Verdict};
