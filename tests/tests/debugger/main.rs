//! `clstep debug`, driven through the real gdb and lldb.

mod backwards;
mod cl_commands;
mod editors;
mod launches;
mod programs;
mod stepping;
mod stops;
mod support;
mod tutorial;
mod values;
