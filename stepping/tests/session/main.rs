//! Drives sessions as a protocol would, with no debugger.

mod across;
mod inspection;
mod lifecycle;
mod steps;
mod stops;
mod support;
