//! A comparison's result, and its forms for people and for programs.

mod comparison;
pub(crate) mod html;

pub use self::comparison::Verdict;
pub(crate) use self::comparison::{Comparison, buffer_reports};
