//! `clstep debug`, driven through the real gdb and lldb.

mod backwards;
mod editors;
mod programs;
mod questions;
mod stepping;
mod stops;
mod support;
mod tutorial;
mod values;
